"""Linear algebra. Results whose signs are free are combined into ones that are unique."""

import numpy as np
from helpers.data import DTYPES, FLOATS, NUMBERS

from samples.spec import Call, Fails, Fixed, Op, T, index, same, widened

TAKE_16_BITS = "matrix_exp matmul multi_dot vecdot cross vander cdist lu_unpack"
NEED_FULL_RANK = "cholesky solve inv inverse lu_factor tensorinv tensorsolve matrix_power"


def regular(rng, shape, dtype):
    """Well conditioned, with distinct singular values, and positive definite if square."""
    values = rng.uniform(-0.4, 0.4, shape)
    if len(shape) > 1:
        values += np.eye(*shape[-2:]) * (2 + np.arange(shape[-1]))
    return values.astype(dtype)


def pivoted(rng, shape, dtype):
    values = regular(rng, shape, dtype)
    return np.ascontiguousarray(np.roll(values, 1, -2)) if len(shape) > 1 else values


def last_rows(rng, shape, dtype):
    return np.full(shape, shape[-1], dtype)


def A(*shape):
    return Fixed(*shape, values=pivoted)


def D(*shape):
    return Fixed(*shape, values=regular)


def adjoint_of(a):
    return a.swapaxes(-1, -2).conj()


def symmetric(a):
    a = a.rename(None) if any(getattr(a, "names", ())) else a
    return a + adjoint_of(a)


def row(name, reference, calls, errors=(), **options):
    defaults = {"dtypes": FLOATS, "eps": 64, "keeps_zero": False, "rounds_once": False, "stays_in_range": False}
    short = name.rpartition(".")[2]
    defaults |= {"takes_16_bits": short in TAKE_16_BITS.split(), "needs_full_rank": short in NEED_FULL_RANK.split()}
    return Op(name, reference, calls, errors, **{**defaults, **options})


def find(library, path):
    return getattr(library.linalg if "." in path else library, path.rpartition(".")[2])


def through(path, reference, calls, errors=(), before=lambda a: a, after=lambda y: y, **options):
    """The op, with `before` applied to its first argument and `after` to its result."""

    options["chains_ops"] = True

    def via(library, a, *args, **kwargs):
        return after(find(library, path)(before(a), *args, **kwargs))

    return row(
        path, lambda a, *args, **kwargs: reference(before(a), *args, **kwargs), calls, errors, via=via, **options
    )


def first(results):
    return results[0]


def triangle(a, upper, unit=False):
    part = np.triu(a, int(unit)) if upper else np.tril(a, -int(unit))
    return part + unit * np.eye(*a.shape[-2:])


def cholesky(a, upper=False):
    return adjoint_of(np.linalg.cholesky(a)) if upper else np.linalg.cholesky(a)


def gram(factor, upper):
    t = triangle(factor, upper)
    return adjoint_of(t) @ t if upper else t @ adjoint_of(t)


def solve(a, b, left=True):
    if 1 < b.ndim < a.ndim:  # NumPy 1 would take it for a batch of vectors
        b = b[(None,) * (a.ndim - b.ndim)]
    return np.linalg.solve(a, b) if left else adjoint_of(np.linalg.solve(adjoint_of(a), adjoint_of(b)))


def solve_triangular(a, b, upper, left=True, unitriangular=False):
    return solve(triangle(a, upper, unitriangular), b, left)


def lu_factor(a):
    a, pivots = a.copy(), np.zeros((*a.shape[:-2], min(a.shape[-2:])), "int32")
    for *batch, j in np.ndindex(pivots.shape):
        m = a[tuple(batch)]
        chosen = j + abs(m[j:, j]).argmax()
        m[[j, chosen]], pivots[(*batch, j)] = m[[chosen, j]], chosen + 1
        m[j + 1 :, j] /= m[j, j]
        m[j + 1 :, j + 1 :] -= np.outer(m[j + 1 :, j], m[j, j + 1 :])
    return a, pivots


def unpack(packed, pivots):
    k, p = pivots.shape[-1], np.tile(np.eye(packed.shape[-2]), (*packed.shape[:-2], 1, 1))
    for *batch, j in np.ndindex(pivots.shape):
        m, chosen = p[tuple(batch)], pivots[(*batch, j)] - 1
        m[:, [j, chosen]] = m[:, [chosen, j]]
    return p, triangle(packed[..., :k], False, True), np.triu(packed[..., :k, :])


def lu_solve(packed, pivots, b, left=True, adjoint=False):
    p, lower, upper = unpack(packed, pivots)
    return solve(adjoint_of(p @ lower @ upper) if adjoint else p @ lower @ upper, b, left)


def squared_vectors(results):
    return results[0], results[1] * results[1].conj()


def squared_singular_vectors(results):
    return results[0] * results[0].conj(), results[1], results[2] * results[2].conj()


def thin_svd(a, transpose=False):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return squared_singular_vectors((u, s, adjoint_of(vh) if transpose else vh))


def matrix_exp(a):
    return sum(np.linalg.matrix_power(a, k) / np.prod(np.arange(1.0, k + 1)) for k in range(40))


def cdist(x, y, p=2):
    return np.linalg.norm(x[..., None, :] - y[..., None, :, :], p, -1)


def vander(x, N=None):
    return x[..., None] ** np.arange(N or x.shape[-1])


def orders(shape, *values):
    return [Call(A(*shape), value) for value in values]


SQUARES = [Call(A(2, 3, 3)), Call(A(1, 1))]
DEFINITE = [Call(D(2, 3, 3)), Call(D(3, 3), upper=True)]
SHAPES = [Call(A(2, 3, 3)), Call(A(4, 2)), Call(A(2, 3))]
NO_MATRIX = [Fails(RuntimeError, T(3))]
NOT_SQUARE = [Fails(RuntimeError, T(2, 3))]
MISMATCH = [Fails(RuntimeError, A(3, 3), T(2, 2))]
SYSTEMS = [Call(A(2, 3, 3), T(3, 2)), Call(A(3, 3), T(3)), Call(A(3, 3), T(2, 1, 3), left=False)]
PIVOTS = Fixed(3, values=last_rows, dtype="int32")

OPS = [
    *(through(name, cholesky, DEFINITE, before=symmetric) for name in ("linalg.cholesky", "cholesky")),
    through("linalg.cholesky_ex", cholesky, DEFINITE, before=symmetric, after=first),
    through("cholesky_inverse", lambda t, upper=False: np.linalg.inv(gram(t, upper)), DEFINITE[:1],
            before=lambda t: t.tril() if hasattr(t, "tril") else t),
    row("cholesky_solve", lambda b, t, upper=False: solve(gram(t, upper), b),
        [Call(T(2, 3, 2), D(3, 3)), Call(T(3, 1), D(3, 3), True)],
        via=lambda lib, b, t, upper=False: lib.cholesky_solve(b, (lib.triu if upper else lib.tril)(t), upper),
        chains_ops=True),
    row("linalg.solve", solve, SYSTEMS, MISMATCH),
    through("linalg.solve_ex", solve, SYSTEMS[:1], after=first),
    row("linalg.solve_triangular", solve_triangular,
        [Call(D(2, 3, 3), T(3, 2), upper=True), Call(D(3, 3), T(2, 3), upper=False, left=False, unitriangular=True)]),
    through("triangular_solve", lambda b, a, transpose: solve(np.triu(a).T if transpose else np.triu(a), b),
            [Call(T(3, 2), D(3, 3), transpose=flag) for flag in (False, True)], after=first),
    *(row(name, np.linalg.inv, SQUARES, NOT_SQUARE) for name in ("linalg.inv", "inverse")),
    through("linalg.inv_ex", np.linalg.inv, SQUARES[:1], after=first),
    *(row(name, np.linalg.det, SQUARES, NOT_SQUARE) for name in ("linalg.det", "det")),
    *(row(name, np.linalg.slogdet, SQUARES, NOT_SQUARE, result=(same, same)) for name in ("linalg.slogdet", "slogdet")),
    row("logdet", lambda a: np.log(np.linalg.det(a)), DEFINITE[:1], NOT_SQUARE),
    row("linalg.lu_factor", lu_factor, SHAPES, NO_MATRIX, result=(same, lambda dtype: "int32")),
    *(through(name, lambda a: lu_factor(a)[0], SHAPES[:1], after=first) for name in ("linalg.lu_factor_ex", "lu")),
    through("linalg.lu", lambda a: unpack(*lu_factor(a))[1:], SHAPES, after=lambda y: y[1:], result=(same, same)),
    through("lu_unpack", lambda *factors: unpack(*factors)[1:], [Call(T(3, 4), PIVOTS)], after=lambda y: y[1:],
            result=(same, same), dtypes=DTYPES),
    row("linalg.lu_solve", lu_solve,
        [Call(D(3, 3), PIVOTS, T(2, 3, 2)), Call(D(3, 3), PIVOTS, T(3, 1), adjoint=True),
         Call(D(3, 3), PIVOTS, T(2, 3), left=False)]),
    row("lu_solve", lambda b, packed, pivots: lu_solve(packed, pivots, b), [Call(T(3, 2), D(3, 3), PIVOTS)]),
    row("linalg.tensorinv", np.linalg.tensorinv, [Call(A(3, 3), 1)], [Fails(RuntimeError, T(2, 3), 1)]),
    row("linalg.tensorsolve", np.linalg.tensorsolve, [Call(A(3, 3), T(3)), Call(A(3, 3), T(3), (0,))]),
    *(row(name, np.linalg.qr, SHAPES, NO_MATRIX, result=(same, same)) for name in ("linalg.qr", "qr")),
    through("linalg.eigh", lambda a: squared_vectors(np.linalg.eigh(a)), DEFINITE[:1], before=symmetric,
            after=squared_vectors, result=(same, same)),
    through("linalg.eigvalsh", np.linalg.eigvalsh, [Call(D(2, 3, 3)), Call(D(3, 3), "U")], before=symmetric),
    through("linalg.svd", lambda a, full: thin_svd(a), [Call(*call.args, False) for call in SHAPES],
            after=squared_singular_vectors, result=(same, same, same)),
    through("svd", lambda a: thin_svd(a, True), SHAPES[1:2], after=squared_singular_vectors, result=(same, same, same)),
    row("linalg.svdvals", lambda a: np.linalg.svd(a, compute_uv=False), SHAPES, NO_MATRIX),
    *(row(name, np.linalg.pinv, SHAPES, NO_MATRIX) for name in ("linalg.pinv", "pinverse")),
    through("linalg.lstsq", lambda a, b: np.linalg.pinv(a) @ b, [Call(A(2, 4, 2), T(2, 4, 3)), Call(A(2, 3), T(2))],
            MISMATCH, after=first),
    row("linalg.matrix_rank", np.linalg.matrix_rank, SHAPES, NO_MATRIX, result=index, differentiable=False),
    row("linalg.cond", np.linalg.cond, orders((2, 3, 3), None, -2), [Fails(RuntimeError, T(2, 3), 1)],
        beyond_torch=orders((3, 3), 1, "fro")),  # PyTorch's backward raises for these
    row("linalg.matrix_norm", lambda a, order: np.linalg.norm(a, order, (-2, -1)),
        orders((2, 3, 2), "nuc", "fro", 2, -2, 1, -np.inf), NO_MATRIX),
    *(row(name, matrix_exp, [Call(T(2, 3, 3)), Call(T(1, 1))], NOT_SQUARE)
      for name in ("linalg.matrix_exp", "matrix_exp")),
    *(row(name, np.linalg.matrix_power, orders((2, 3, 3), -2, 0, 1, 5), [Fails(RuntimeError, T(2, 3), 2)])
      for name in ("linalg.matrix_power", "matrix_power")),
    row("linalg.multi_dot", np.linalg.multi_dot, [Call([T(2, 3), T(3, 4), T(4, 1)]), Call([T(3), T(3, 2), T(2)])],
        [Fails(RuntimeError, [T(2, 2)]), Fails(RuntimeError, [T(2, 3), T(2, 3)])], dtypes=NUMBERS),
    row("linalg.matmul", np.matmul, [Call(T(2, 3), T(3, 2))], dtypes=NUMBERS),
    row("linalg.vecdot", lambda x, y, dim=-1: (x.conj() * y).sum(dim),
        [Call(T(2, 3), T(3)), Call(T(2, 3), T(2, 3), dim=0)]),
    row("linalg.cross", lambda x, y, dim=-1: np.cross(x, y, axis=dim),
        [Call(T(2, 3), T(1, 3)), Call(T(3, 2), T(3, 2), dim=0)], [Fails(RuntimeError, T(2), T(2))], dtypes=NUMBERS),
    row("linalg.vander", vander, [Call(T(2, 3)), Call(T(3), N=2)], dtypes=NUMBERS, result=widened),
    Op("linalg.diagonal", lambda a, offset=0: np.diagonal(a, offset, -2, -1),
       [Call(T(2, 3, 4)), Call(T(3, 3), offset=1)], kind="view"),
    through("cdist", cdist, [Call(T(2, 3, 4), T(2, 4)), *(Call(T(3, 2), T(2, 2), p) for p in (0, 1, 3, np.inf))],
            [Fails(RuntimeError, T(2, 3), T(2, 2))], stays_in_range=True),
]  # fmt: skip
