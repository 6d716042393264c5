"""The primitives of QR, the symmetric eigenproblem and the SVD, and their gradients.

The kernels keep vectors as rows, so the results that hold them as columns are column-major.
"""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor
from ctensor._families import MATRIX_BATCH
from ctensor.linalg._checks import launch, launch_checked, shrinking, sizes_of
from ctensor.linalg._elimination import by_columns, divided, integers, workspace

Gradients = tuple[Tensor | None, ...]
_DIVERGED = "the iteration failed to converge; does the matrix hold NaN or inf?"


def _empty(x: Tensor, *sizes: int) -> Tensor:
    return x.new_empty((*sizes_of(x)[:-2], *sizes))


def _empty_values(x: Tensor, count: int) -> Tensor:
    return x.new_empty((*sizes_of(x)[:-2], count), dtype=x.dtype.to_real())


def _without_phases(turn: Tensor) -> Tensor:
    """Drop the imaginary diagonal. It turns the phases of vectors, which are arbitrary and count as constants."""
    return turn.tril(-1) + turn.triu(1) if turn.is_complex() else turn


def _ratio(g: Tensor, gap: Tensor) -> Tensor:
    """Divide, with 0 for 0 / 0: a repeated value does no harm if nothing depends on its vectors."""
    return g / _core.where((gap == 0) & (g == 0), 1, gap)


def _qr(a: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    m, n = sizes_of(a)[-2:]
    k = m if mode == "complete" else min(m, n)
    work, q = workspace(a.mT), _empty(a, 0 if mode == "r" else k, m)
    if work.numel() or q.numel():
        launch(b"qr", 0, (work, q), "qr")
    return by_columns(q), by_columns(work if k == m else workspace(work[..., :k]))


def _qr_vjp(task: Task, g: Gradients) -> Tensor:
    (mode,), (m, n) = task.params, task.shape_of(0)[-2:]
    if mode == "complete" and m > n:
        raise RuntimeError("linalg.qr: the complete Q of a tall matrix is not unique, so it has no gradient")
    q, r = QR.run((task.load(0),), ("reduced",)) if mode == "r" else (task.load(-1), task.load(-2))
    of_q = _core.zeros_like(q) if g[0] is None or mode == "r" else g[0]
    of_r, k = _core.zeros_like(r) if g[1] is None else g[1], min(m, n)
    outside = []
    if n > k:  # those columns of R are Q.mH times those of A
        of_q, outside = of_q + q @ (r[..., k:] @ of_r[..., k:].mH), [q @ of_r[..., k:]]
    overlap = r[..., :k] @ of_r[..., :k].mH - of_q.mH @ q
    middle = overlap.tril(-1) + overlap.tril(-1).mH + overlap.real.tril().triu()  # the diagonal of R stays real
    leading = divided(r[..., :k], (of_q + q @ middle).mH, upper=True).mH
    return _core.cat([leading, *outside], -1)


QR = Primitive("qr", MATRIX_BATCH, _qr, _qr_vjp, ((0, -1, -2),), outputs=2)


def _eigh(a: Tensor, upper: bool, op: str, with_vectors: bool = True) -> tuple[Tensor, Tensor]:
    n = a.size(-1)
    values, vectors = _empty_values(a, n), _empty(a, n * with_vectors, n)
    launch_checked(b"eigh", 0, (workspace(a.mH if upper else a), values, vectors, integers(a)), op, _DIVERGED)
    return values, by_columns(vectors)


def _eigh_vjp(task: Task, g: Gradients) -> Tensor:
    values, vectors = task.load(-1), task.load(-2)
    of_values = _core.zeros_like(values) if g[0] is None else g[0]
    if g[1] is None:
        return (vectors * of_values.unsqueeze(-2)) @ vectors.mH
    turn = vectors.mH @ g[1]
    middle = _ratio(_without_phases(turn - turn.mH) / 2, values.unsqueeze(-2) - values.unsqueeze(-1))
    return vectors @ (middle + of_values.diag_embed()) @ vectors.mH


def _eigvalsh_vjp(task: Task, g: Tensor) -> Tensor:
    vectors: Tensor = EIGH.run((task.load(0),), task.params)[1]
    return (vectors * g.unsqueeze(-2)) @ vectors.mH


EIGH = Primitive("eigh", MATRIX_BATCH, _eigh, _eigh_vjp, ((-1, -2),), outputs=2)
EIGVALSH = Primitive(
    "eigvalsh", MATRIX_BATCH, lambda a, upper, op: _eigh(a, upper, op, False)[0], _eigvalsh_vjp, ((0,),)
)


def _wide_svd(a: Tensor, full: bool, op: str, with_vectors: bool) -> tuple[Tensor, ...]:
    """Return U.mT, S and Vh. A long matrix goes through QR, so that the rotations work on short rows."""
    n, m = sizes_of(a)[-2:]
    if m >= 2 * n + 32:
        factor = shrinking(a)
        q, r = _qr(a.mT * factor, "r" if not with_vectors else "complete" if full else "reduced")
        left, values, right = _wide_svd(r[..., :n, :].mT, False, op, with_vectors)
        if with_vectors:
            right = right @ q.mT[..., :n, :]
        return left, values / factor[..., 0], _core.cat([right, q.mT[..., n:, :]], -2) if full else right
    left, right = _empty(a, n * with_vectors, n), _empty(a, (m if full else n) * with_vectors, m)
    values = _empty_values(a, n)
    launch_checked(b"svd", 0, (workspace(a), values, right, left, integers(a)), op, _DIVERGED)
    return left, values, right


def _svd(a: Tensor, full: bool, op: str, with_vectors: bool = True) -> tuple[Tensor, ...]:
    is_tall = a.size(-2) > a.size(-1)
    shorter, values, longer = _wide_svd(a.mT if is_tall else a, full, op, with_vectors)
    left, right = (longer, shorter) if is_tall else (shorter, longer)
    return by_columns(left), values, right


def _svd_vjp(task: Task, g: Gradients) -> Tensor:
    """The vectors that `full_matrices` adds are arbitrary, and count as constants."""
    s, (m, n) = task.load(-2), task.shape_of(0)[-2:]
    k, across, down = min(m, n), s.unsqueeze(-2), s.unsqueeze(-1)
    u, vh = task.load(-1)[..., :k], task.load(-3)[..., :k, :]
    of_s = _core.zeros_like(s) if g[1] is None else g[1]
    if g[0] is None and g[2] is None:
        return (u * of_s.unsqueeze(-2)) @ vh
    of_u = _core.zeros_like(u) if g[0] is None else g[0][..., :k]
    of_vh = _core.zeros_like(vh) if g[2] is None else g[2][..., :k, :]
    left, right = u.mH @ of_u, vh @ of_vh.mH
    left_turn, right_turn = (left - left.mH) / 2, (right - right.mH) / 2
    middle = _ratio(_without_phases(left_turn + right_turn), across - down)
    middle = middle + _ratio(left_turn - right_turn, across + down) + of_s.diag_embed()
    if m > k:
        return (u @ middle + _ratio(of_u - u @ left, across)) @ vh
    return u @ (middle @ vh + _ratio(of_vh - right.mH @ vh, down) if n > k else middle @ vh)


def _svdvals_vjp(task: Task, g: Tensor) -> Tensor:
    u, _, vh = SVD.run_all((task.load(0),), (False, *task.params))
    return (u * g.unsqueeze(-2)) @ vh


SVD = Primitive("svd", MATRIX_BATCH, _svd, _svd_vjp, ((-1, -2, -3),), outputs=3)
SVDVALS = Primitive("svdvals", MATRIX_BATCH, lambda a, op: _svd(a, False, op, False)[1], _svdvals_vjp, ((0,),))

# These two take a matrix with its constant decomposition, in which a value that is cut off has become inf. Their rule
# holds wherever the rank is constant, while that of the SVD fails at repeated values.


def _pinv_rule(a: Tensor, p: Tensor, g: Tensor) -> Tensor:
    """It forms no square of the longer side, and no product of more factors of `p` than the result has."""
    if a.shape[-2] < a.shape[-1]:
        return _pinv_rule(a.mH, p.mH, g.mH).mH
    inner = p @ g.mH
    return (g.mH - a @ inner) @ (p @ p.mH) + p.mH @ (inner - inner @ (p @ a) - inner.mH)


def _least_squares_vjp(task: Task, g: Tensor) -> Gradients:
    a = task.load(0)
    p = PINV.run((a, task.load(1), task.load(2), task.load(3)))
    return _pinv_rule(a, p, g @ task.load(4).mH) if task.wants(0) else None, None, None, None, p.mH @ g


PINV = Primitive(
    "pinv",
    MATRIX_BATCH,
    lambda a, u, s, vh: (vh.mH / s.unsqueeze(-2)) @ u.mH,
    lambda task, g: (_pinv_rule(task.load(0), task.load(-1), g), None, None, None),
    ((0, -1),),
)
LEAST_SQUARES = Primitive(
    "lstsq",
    MATRIX_BATCH,
    lambda a, u, s, vh, b: vh.mH @ ((u.mH @ b) / s.unsqueeze(-1)),
    _least_squares_vjp,
    ((0, 1, 2, 3, 4), (), (), (), (0, 1, 2, 3)),
)
