"""QR, eigenvalues and singular values, and what stands on them."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import DType, Tensor, op, parse_flag
from ctensor._limits import finfo
from ctensor._ops.norms import linalg_norm
from ctensor._typing import Dim
from ctensor.linalg import _results
from ctensor.linalg._checks import holds_vectors, matrices, over, right_sides, run_checked, shrinking, unnamed
from ctensor.linalg._elimination import identity
from ctensor.linalg._orthogonal import EIGH, EIGVALSH, LEAST_SQUARES, PINV, QR, SVD, SVDVALS
from ctensor.linalg._solving import checked_inverse, checked_lu

Tolerance = float | Tensor | None


@op(module="linalg", out=True)
def qr(A: Tensor, mode: str = "reduced") -> _results.QR:
    """Return `(Q, R)`: orthonormal columns and an upper triangle. Q is square in mode "complete", and empty in "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = QR.run((matrices(A, "linalg.qr"),), (mode,))
    return _results.QR(q.reshape(0) if mode == "r" else q, r)


def _reads_upper(triangle: str, name: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{name}: UPLO must be 'L' or 'U', not {triangle!r}")
    return triangle in ("U", "u")


@op(module="linalg", out=True)
def eigh(input: Tensor, UPLO: str = "L") -> _results.Eigenpairs:
    """Return the ascending `eigenvalues` and the `eigenvectors` (columns) from one triangle of a Hermitian matrix."""
    name = "linalg.eigh"
    results = run_checked(EIGH, (matrices(input, name, square=True),), (_reads_upper(UPLO, name), name))
    return _results.Eigenpairs._make(results)


@op(module="linalg", out=True)
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """Return the eigenvalues of `eigh`, with the same bits."""
    name = "linalg.eigvalsh"
    values: Tensor = run_checked(EIGVALSH, (matrices(input, name, square=True),), (_reads_upper(UPLO, name), name))
    return values


def _refuse_driver(driver: str | None, name: str) -> None:
    if driver is not None:
        raise RuntimeError(f"{name}: driver={driver!r} chooses among routines for GPUs; leave it out")


@op(module="linalg", out=True)
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> _results.SVD:
    """Return `(U, S, Vh)` with `U @ diag(S) @ Vh == A` and S descending. With `full_matrices`, U and Vh are square."""
    name = "linalg.svd"
    _refuse_driver(driver, name)
    return _results.SVD._make(run_checked(SVD, (matrices(A, name),), (parse_flag(full_matrices, name), name)))


def singular_values(a: Tensor, name: str) -> Tensor:
    values: Tensor = run_checked(SVDVALS, (matrices(a, name),), (name,))
    return values


@op(module="linalg", out=True)
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """Return the singular values of `svd`, with the same bits."""
    _refuse_driver(driver, "linalg.svdvals")
    return singular_values(A, "linalg.svdvals")


def _significant(values: Tensor, a: Tensor, factor: Tensor, atol: Tolerance, rtol: Tolerance, name: str) -> Tensor:
    """Tell which values of `a * factor` exceed both tolerances. The default `rtol` yields to a positive `atol`."""

    def column(tolerance: float | Tensor) -> Tensor:
        if isinstance(tolerance, complex) or (isinstance(tolerance, Tensor) and tolerance.is_complex()):
            raise RuntimeError(f"{name}: a tolerance must be real")
        if isinstance(tolerance, Tensor):
            return unnamed(tolerance).detach().double().unsqueeze(-1)
        return values.new_full((1,), _core.parse_number(tolerance, name), dtype=_core.float64)

    absolute, sizes = column(0 if atol is None else atol), values.abs().double()
    relative = (absolute <= 0).double() * (finfo(a.dtype).eps * max(a.shape[-2:])) if rtol is None else column(rtol)
    largest = sizes.amax(-1, True) if sizes.shape[-1] else sizes
    return sizes > _core.maximum(absolute * factor[..., 0], relative * largest)


def _only_one(old: Tolerance, atol: Tolerance, rtol: Tolerance, old_name: str, name: str) -> None:
    if old is not None and (atol is not None or rtol is not None):
        raise TypeError(f"{name}: give either {old_name}, or atol and rtol")


@op(module="linalg", out=True)
def matrix_rank(
    input: Tensor, tol: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None
) -> Tensor:
    """Count the singular values above `max(atol, rtol * largest)`. By default `rtol` is eps times the longer side."""
    name = "linalg.matrix_rank"
    _only_one(tol, atol, rtol, "tol", name)
    a = matrices(input, name, square=parse_flag(hermitian, name)).detach()
    factor = shrinking(a)
    values = run_checked(EIGVALSH, (a * factor,), (False, name)) if hermitian else singular_values(a * factor, name)
    atol, rtol = (atol, rtol) if tol is None else (tol, 0)
    return _significant(values, a, factor, atol, rtol, name).sum(-1)


@op(module="linalg", out=True)
def pinv(
    input: Tensor, rcond: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None
) -> Tensor:
    """Return the pseudoinverse, from the singular values that `matrix_rank` counts. `rcond` is `rtol`."""
    name = "linalg.pinv"
    _only_one(rcond, atol, rtol, "rcond", name)
    a = matrices(input, name, square=parse_flag(hermitian, name))
    a = a * (factor := shrinking(a))
    if hermitian:
        s, u = run_checked(EIGH, (a.detach(),), (False, name))
        vh = u.mH
    else:
        u, s, vh = run_checked(SVD, (a.detach(),), (False, name))
    s = _core.where(_significant(s, a, factor, atol, rtol if rcond is None else rcond, name), s, inf)
    batch = s.shape[:-1]
    result: Tensor = PINV.run((over(batch, a), over(batch, u), s, over(batch, vh)))
    return result * factor


@op(module="linalg", out=True)
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> _results.LeastSquares:
    """Return the shortest `solution` that minimises `norm(input @ solution - b)`, by the SVD.

    `driver` says which of `residuals`, `rank` and `singular_values` are filled. "gels" cuts off only zeros.
    """
    name, driver = "linalg.lstsq", "gelsy" if driver is None else driver
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"{name}: driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', not {driver!r}")
    a = matrices(input, name)
    if not 0 <= a.ndim - b.ndim <= 1:
        raise RuntimeError(f"{name}: b must have as many dims as shape {tuple(a.shape)} or one fewer, not {b.ndim}")
    is_vector, (m, n) = holds_vectors(a, b), a.shape[-2:]
    b = right_sides(a, b.unsqueeze(-1) if is_vector else b, True, name)
    batch, factor = b.shape[:-2], shrinking(a)
    a, b = a * factor, b * factor
    u, s, vh = run_checked(SVD, (a.detach(),), (False, name))
    if rcond is not None and _core.parse_number(rcond, name) < 0:
        rcond = finfo(a.dtype).eps / 2
    kept = over(batch, _significant(s, a, factor, None, 0 if driver == "gels" else rcond, name), 1)
    x = LEAST_SQUARES.run((over(batch, a), over(batch, u), _core.where(kept, s, inf), over(batch, vh), b))
    has_residuals = m > n and (driver == "gels" or (driver != "gelsy" and holds_everywhere(kept)))
    return _results.LeastSquares(
        x.squeeze(-1) if is_vector else x,
        ((a @ x - b) / factor).abs().square().sum(-2) if has_residuals else x.real.reshape(-1)[:0].clone(),
        s.new_empty(0, dtype=_core.int64) if driver == "gels" else kept.sum(-1),
        over(batch, s / factor[..., 0], 1).clone() if driver in ("gelsd", "gelss") else s.new_empty(0),
    )


@op(module="linalg", out=True, axis="dim", keepdims=True)
def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[Dim] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """Return a norm of the matrices along two dims: "fro", "nuc", or that of order 1, 2 or inf, or their negatives."""
    if input.ndim < 2 or not isinstance(dim, tuple | list) or len(dim) != 2:
        raise RuntimeError(f"linalg.matrix_norm: expected two dims of a tensor, not {dim} of {tuple(input.shape)}")
    return linalg_norm(input, ord, tuple(dim), keepdim, dtype=dtype)


@op(module="linalg", out=True)
def cond(input: Tensor, p: float | str | None = None) -> Tensor:
    """Return the condition number in the matrix norm `p`, by default 2."""
    name = "linalg.cond"
    if p not in (None, "fro", "nuc", 1, -1, 2, -2, inf, -inf):
        raise RuntimeError(f"{name}: there is no matrix norm of order {p!r}")
    a = matrices(input, name, square=p not in (None, 2, -2))
    if 0 in a.shape[-2:]:
        return a.real.sum((-2, -1))
    a = a * shrinking(a)
    if p is None or p in (2, -2):
        s = singular_values(a, name)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    is_regular = checked_lu(a.detach(), True, False, name).info == 0
    a = _core.where(is_regular[..., None, None], a, identity(a, a.shape[-1]))  # which keeps NaN out of the gradient
    return _core.where(is_regular, matrix_norm(a, p) * matrix_norm(checked_inverse(a, False, name).inverse, p), inf)
