"""The primitives that stand on Cholesky and LU, and their gradients.

Some take a matrix together with its factors. The factors are constants, and the rule is written in the matrix, so
no derivative of any order factorises again. A `checker` is the name of the op that raises if a matrix fails, or None.
`transposed` stands for the conjugate transpose.
"""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, defer_mul
from ctensor._families import MATRIX_BATCH
from ctensor._types import contiguous_format
from ctensor.linalg._checks import launch, launch_checked, over, sizes_of

_UPPER, _UNIT_DIAGONAL, _TRANSPOSED = 1, 2, 4  # as in ops/linalg/kernels.h
_SINGULAR = "the matrix is singular: pivot {} is zero"


def workspace(x: Tensor) -> Tensor:
    """Return a copy for a kernel to work in."""
    return x.clone(memory_format=contiguous_format)


def row_major(x: Tensor) -> Tensor:
    """Return `x` with each matrix contiguous. A batch that repeats such matrices is not copied."""
    return x if x.stride()[-2:] == (x.size(-1), 1) else x.contiguous()


def _adjacent(pivots: Tensor) -> Tensor:
    return pivots if pivots.stride(-1) == 1 else pivots.contiguous()


def by_columns(x: Tensor) -> Tensor:
    """Transpose what a kernel has made, into a result that is no view."""
    return x.mT.detach()


def integers(x: Tensor, *sizes: int) -> Tensor:
    """Return uninitialised int32, of `sizes` for each matrix of `x`."""
    return x.new_empty((*sizes_of(x)[:-2], *sizes), dtype=_core.int32)


def identity(x: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """Return an identity for each matrix of `x`. It is a view of one."""
    columns = rows if columns is None else columns
    if 0 in sizes_of(x)[:-2]:
        return x.new_empty((*sizes_of(x)[:-2], rows, columns))
    one = _core.eye(rows, columns, dtype=x.dtype, device=x.device)
    return over(sizes_of(x)[:-2], one)


def _substitute(x: Tensor, t: Tensor, upper: bool, unit: bool, transposed: bool) -> Tensor:
    options = _UPPER * (upper != transposed) | _UNIT_DIAGONAL * unit | _TRANSPOSED * transposed
    if t.stride(-2) == 1 and not t.is_complex():  # read it where it lies, which changes no bit
        t, options = t.mT, options ^ _TRANSPOSED
    if x.numel():
        launch(b"solve_triangular", options, (x, row_major(t)), "solve_triangular")
    return x


def _swap(x: Tensor, pivots: Tensor, undo: bool) -> Tensor:
    try:
        if x.numel():
            launch(b"swap_rows", undo, (x, _adjacent(pivots)), "pivots")
    except IndexError:
        raise RuntimeError(f"the pivots of an LU factorisation must be rows from 1 to {x.shape[-2]}") from None
    return x


def divided(t: Tensor, b: Tensor, upper: bool, unit: bool = False, transposed: bool = False) -> Tensor:
    """Return `inv(T) @ b`, or `inv(T).mH @ b`, for one triangle T of `t`."""
    result: Tensor = SOLVE_TRIANGULAR.run((over(sizes_of(b)[:-2], t), b), (upper, unit, transposed))
    return result


def swapped(x: Tensor, pivots: Tensor, undo: bool) -> Tensor:
    """Return `P.mH @ x`, or with `undo` `P @ x`, for the permutation P of `A = P @ L @ U`."""
    result: Tensor = SWAP_ROWS.run((x, over(sizes_of(x)[:-2], pivots, 1)), (undo,))
    return result


def _triangular_vjp(task: Task, g: Tensor) -> tuple[Tensor | None, Tensor]:
    upper, unit, transposed = task.params
    of_b = divided(task.load(0), g, upper, unit, not transposed)
    if not task.wants(0):
        return None, of_b
    of_t = -task.load(-1) @ of_b.mH if transposed else -of_b @ task.load(-1).mH
    return of_t.triu(int(unit)) if upper else of_t.tril(-int(unit)), of_b


SOLVE_TRIANGULAR = Primitive(
    "solve_triangular",
    MATRIX_BATCH,
    lambda t, b, *params: _substitute(workspace(b), t, *params),
    _triangular_vjp,
    ((0, -1), (0,)),
)
SWAP_ROWS = Primitive(
    "swap_rows",
    MATRIX_BATCH,
    lambda x, pivots, undo: _swap(workspace(x), pivots, undo),
    lambda task, g: (swapped(g, task.load(1), not task.params[0]), None),
    ((1,),),
)


def _cholesky(a: Tensor, upper: bool, checker: str | None) -> tuple[Tensor, Tensor]:
    factor, info = workspace(a if upper else a.mT), integers(a)
    cause = "the matrix is not positive-definite: its leading minor of order {} is not positive"
    launch_checked(b"cholesky", 0, (factor, info), checker, cause)
    return factor if upper else by_columns(factor), info


def _cholesky_vjp(task: Task, g: Tensor) -> Tensor:
    """The gradient is for a change that keeps the matrix symmetric, or Hermitian."""
    u, g = (task.load(-1), g.mH) if task.params[0] else (task.load(-1).mH, g)
    half = (u @ g).tril() / 2
    return divided(u, divided(u, half.mH + half.tril(-1), upper=True).mH, upper=True)


CHOLESKY = Primitive("cholesky", MATRIX_BATCH, _cholesky, _cholesky_vjp, ((-1,),))


def _lu(a: Tensor, pivoting: bool, checker: str | None) -> tuple[Tensor, ...]:
    results = workspace(a), integers(a, min(sizes_of(a)[-2:])), integers(a)
    cause = _SINGULAR if pivoting else "pivot {} is zero, and pivot=False allows no other"
    launch_checked(b"lu", pivoting, results, checker, cause)
    return results


def triangles(lu: Tensor) -> tuple[Tensor, Tensor]:
    """Return the L and the U that are packed in `lu`."""
    k = min(lu.shape[-2:])
    return lu[..., :k].tril(-1) + identity(lu, lu.shape[-2], k), lu[..., :k, :].triu()


def _lu_vjp(task: Task, g: Tensor) -> Tensor:
    """What lies outside the leading square is a triangular solve with that square's factors."""
    lu, (m, n) = task.load(-1), g.shape[-2:]
    k = min(m, n)
    square, of_square, outside = lu[..., :k, :k], g[..., :k, :k], []
    if n > k:
        outside = [divided(square, g[..., k:], upper=False, unit=True, transposed=True)]
        of_square = of_square - (outside[0] @ lu[..., k:].mH).tril(-1)
    elif m > k:
        outside = [divided(square, g[..., k:, :].mH, upper=True).mH]
        of_square = of_square - (lu[..., k:, :].mH @ outside[0]).triu()
    lower, upper = triangles(square)
    middle = (lower.mH @ of_square).tril(-1) + (of_square @ upper.mH).triu()
    middle = divided(square, divided(square, middle.mH, upper=True).mH, upper=False, unit=True, transposed=True)
    return swapped(_core.cat([middle, *outside], -1 if n > k else -2), task.load(-2), undo=True)


LU = Primitive("lu_factor", MATRIX_BATCH, _lu, _lu_vjp, ((-1, -2),))


def _solve(a: Tensor, lu: Tensor, pivots: Tensor, b: Tensor, transposed: bool) -> Tensor:
    x = workspace(b)
    launch(b"lu_solve", transposed, (x, row_major(lu), _adjacent(pivots)), "solve")
    return x


def solved(a: Tensor, lu: Tensor, pivots: Tensor, b: Tensor, transposed: bool) -> Tensor:
    """Return `inv(a) @ b`, or `inv(a).mH @ b`."""
    batch = sizes_of(b)[:-2]
    result: Tensor = SOLVE.run((over(batch, a), over(batch, lu), over(batch, pivots, 1), b), (transposed,))
    return result


def _solution_gradients(task: Task, g: Tensor, lu: Tensor, pivots: Tensor) -> tuple[Tensor | None, Tensor]:
    transposed = task.params[0]
    of_b = solved(task.load(0), lu, pivots, g, not transposed)
    if not task.wants(0):
        return None, of_b
    return -task.load(-1) @ of_b.mH if transposed else -of_b @ task.load(-1).mH, of_b


def _solve_vjp(task: Task, g: Tensor) -> tuple[Tensor | None, ...]:
    of_a, of_b = _solution_gradients(task, g, task.load(1), task.load(2))
    return of_a, None, None, of_b


def _factor_and_solve(a: Tensor, b: Tensor | None, transposed: bool, checker: str | None) -> tuple[Tensor, ...]:
    """None stands for the identity."""
    sizes = sizes_of(a)
    lu, x = workspace(a), a.new_zeros(sizes) if b is None else workspace(b)
    if b is None:
        x.diagonal(0, -2, -1).fill_(1)
    pivots, info = a.new_empty(sizes[:-1], dtype=_core.int32), a.new_empty(sizes[:-2], dtype=_core.int32)
    launch_checked(b"lu", True, (lu, pivots, info), checker, _SINGULAR)
    launch(b"lu_solve", transposed, (x, lu, pivots), "solve")
    return x, lu, pivots, info


SOLVE = Primitive("solve", MATRIX_BATCH, _solve, _solve_vjp, ((0, 1, 2, -1), (), (), (0, 1, 2)))
# LU and SOLVE in one step, since a small system's time is all in the calls.
FACTOR_AND_SOLVE = Primitive(
    "solve",
    MATRIX_BATCH,
    _factor_and_solve,
    lambda task, g: _solution_gradients(task, g, task.load(-2), task.load(-3)),
    ((0, -1, -2, -3), (0, -2, -3)),
)


def _transposed_inverse(task: Task) -> Tensor:
    a = task.load(0)
    return solved(a, task.load(1), task.load(2), identity(a, a.shape[-1]), transposed=True)


def _det(a: Tensor, lu: Tensor, pivots: Tensor, sign_only: bool = False) -> Tensor:
    result = lu.new_empty(sizes_of(lu)[:-2])
    launch(b"determinant", sign_only, (result, row_major(lu), _adjacent(pivots)), "det")
    return result


def _slogdet(a: Tensor, lu: Tensor, pivots: Tensor) -> tuple[Tensor, Tensor]:
    return _det(a, lu, pivots, sign_only=True), lu.diagonal(0, -2, -1).abs().log().sum(-1)


def _times(g: Tensor, x: Tensor) -> object:
    """Multiply each matrix by its number."""
    return g[..., None, None] * x if x.is_complex() else defer_mul(g[..., None, None], x)


def _slogdet_vjp(task: Task, g: tuple[Tensor | None, Tensor | None]) -> tuple[object, ...]:
    """A complex sign turns with the imaginary part of the logarithm."""
    of_sign, of_log = g
    if of_sign is not None and of_sign.is_complex():
        of_angle = (of_sign * task.load(-1).conj()).imag
        of_log = _core.complex(_core.zeros_like(of_angle) if of_log is None else of_log, of_angle)
    return _core.zeros_like(task.load(0)) if of_log is None else _times(of_log, _transposed_inverse(task)), None, None


def _cofactors(a: Tensor, lu: Tensor, pivots: Tensor) -> Tensor:
    x = lu.new_empty(lu.shape)
    launch(b"cofactors", 0, (x, row_major(lu), _adjacent(pivots)), "det")
    return x


def _cofactors_vjp(task: Task, g: Tensor) -> tuple[Tensor | None, ...]:
    """Only this, the second derivative of `det`, needs an inverse."""
    cofactors, inverse = task.load(-1), _transposed_inverse(task)
    return (g.conj() * inverse).sum((-2, -1), True) * cofactors - cofactors @ g.mH @ inverse, None, None


def _det_vjp(task: Task, g: Tensor) -> tuple[object, ...]:
    return _times(g, COFACTORS.run((task.load(0), task.load(1), task.load(2)))), None, None


SLOGDET = Primitive("slogdet", MATRIX_BATCH, _slogdet, _slogdet_vjp, ((0, 1, 2, -1),), outputs=2)
COFACTORS = Primitive("cofactors", MATRIX_BATCH, _cofactors, _cofactors_vjp, ((0, 1, 2, -1),))
DET = Primitive("det", MATRIX_BATCH, _det, _det_vjp, ((0, 1, 2),))
