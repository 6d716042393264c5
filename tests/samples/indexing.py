"""Gathers, scatters and masks."""

import functools
import operator

import numpy as np
from numpy import s_

from samples.spec import Call, Dim, Fails, Fixed, Op, T, index

X, VECTOR = T(3, 4, 5), T(6)


def indices(*shape, low=0, high=3, dtype="int64"):
    """An index tensor with values in `range(low, high)`."""
    return Fixed(
        *shape, values=lambda rng, shape, dtype: np.asarray(rng.integers(low, high, shape, dtype)), dtype=dtype
    )


def distinct(*shape, dim):
    """A permutation of `range(shape[dim])` along `dim`. PyTorch's gradient of an assignment needs that."""
    return Fixed(*shape, values=lambda rng, shape, dtype: rng.random(shape).argsort(dim), dtype="int64")


def mask(*shape):
    return Fixed(*shape, dtype="bool")


def places(x, dim, index):
    grid = list(np.indices(index.shape))
    grid[dim] = index
    return tuple(grid)


def gather(x, dim, index):
    return np.atleast_1d(x)[places(x, dim, np.atleast_1d(index))].reshape(index.shape)


def index_put(x, key, values, accumulate=False):
    out = x.copy()
    if accumulate:
        np.add.at(out, key, values)
    else:
        out[key] = values
    return out


def scatter(x, dim, index, src=None, value=None, reduce=None):
    src = np.asarray(value if src is None else src).astype(x.dtype)
    corner = src[tuple(map(slice, index.shape))] if src.ndim else src
    return index_put(x, places(x, dim, index), corner, reduce == "add")


def put_slices(x, dim, index, source, alpha=1, accumulate=False):
    values = np.asarray(source).astype(x.dtype) * np.asarray(alpha).astype(x.dtype)
    return index_put(x, (slice(None),) * (dim % x.ndim) + (index,), values, accumulate)


def index_select(x, dim, index):
    return x.take(index.ravel(), dim) if x.ndim else x


def take_along_dim(x, index, dim=None):
    return np.take_along_axis(x, index.ravel() if dim is None else index, dim)


def masked_select(x, mask):
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


def masked_fill(x, mask, value):
    return np.where(mask, np.asarray(value).astype(x.dtype), x)


def nonzero(x, as_tuple=False):
    return np.atleast_1d(x).nonzero() if as_tuple else np.argwhere(x)


BEYOND, BELOW, REAL = indices(1, 1, 1, low=5, high=6), indices(1, 1, 1, low=-1, high=0), T(1, 1, 1)
BAD_ELEMENTS = [(RuntimeError, 2, BEYOND), (RuntimeError, 0, BELOW), (RuntimeError, 0, REAL), (IndexError, 3, BEYOND),
                (RuntimeError, 0, indices(2, 2)), (RuntimeError, 0, indices(1, 5, 1))]  # fmt: skip
GATHERS = [Call(X, Dim(1), indices(3, 7, 5)), Call(X, Dim(0), indices(2, 3, 4)), Call(T(), Dim(0), indices(3, high=1)),
           Call(X, Dim(-1), indices(3, 4, 2, dtype="int32")), Call(VECTOR, Dim(0), indices()),
           Call(X, Dim(1), indices(3, 0, 5))]  # fmt: skip
SCATTERS = [Call(X, Dim(1), distinct(3, 4, 5, dim=1), X), Call(X, Dim(-1), distinct(2, 3, 2, dim=2), T(2, 3, 2)),
            Call(X, Dim(0), indices(2, 4, 5), 1), Call(X, Dim(0), indices(2, 4, 5), value=0),
            Call(X, Dim(0), indices(0, 4, 5), T(0, 4, 5))]  # fmt: skip
SUMS = [Call(X, Dim(1), indices(3, 7, 5), T(3, 7, 5)), Call(X, Dim(-1), indices(2, 3, 4, dtype="int32"), T(2, 3, 4)),
        Call(X, Dim(0), indices(4, 4, 5), T(4, 4, 5)), Call(VECTOR, Dim(0), indices(9), T(9))]  # fmt: skip
CORNERS = [Call(X, Dim(-1), distinct(2, 3, 2, dim=2), X)]  # PyTorch has no gradient for a source that is too large
BAD_SCATTERS = [*(Fails(error, X, dim, i, X) for error, dim, i in BAD_ELEMENTS),
                Fails(RuntimeError, X, 0, indices(2, 2, 2), T(2, 2, 1)),
                Fails(RuntimeError, X, 0, indices(2, 2, 2), T(2, 2, 2, dtype="int32"))]  # fmt: skip
SELECTS = [Call(X, Dim(0), indices(5)), Call(X, Dim(1), indices(2, dtype="int32")), Call(X, Dim(-1), indices(7)),
           Call(X, Dim(1), indices()), Call(X, Dim(1), indices(0)), Call(T(), Dim(0), indices(1, high=1))]  # fmt: skip
BAD_SELECTS = [Fails(IndexError, X, 0, indices(1, low=3, high=4)), Fails(IndexError, X, 0, indices(1, 1)),
               Fails(IndexError, X, 0, indices(1, low=-1, high=0)), Fails(RuntimeError, X, 0, T(1))]  # fmt: skip
SLICE_SUMS = [Call(X, Dim(0), indices(5), T(5, 4, 5)), Call(X, Dim(-1), indices(4), T(3, 4, 4), alpha=2)]
SLICE_COPIES = [Call(X, Dim(1), distinct(3, dim=0), T(3, 3, 5)), Call(VECTOR, Dim(0), distinct(4, dim=0), T(4))]
BAD_SOURCES = [Fails(RuntimeError, X, 0, indices(2), T(2, 4, 1)), Fails(IndexError, X, 0, indices(1, 1), T(1, 4, 5))]
FILLS = [Call(X, Dim(1), indices(2, low=-4), 1), Call(X, Dim(0), distinct(2, dim=0), T())]
BAD_FILLS = [Fails(RuntimeError, X, 0, indices(1), T(1)), Fails(IndexError, X, 0, T(1), 1)]
PUTS = [Call(X, (distinct(2, dim=0),), T(4, 1)), Call(X, (mask(3, 4),), T(5)), Call(VECTOR, (indices(),), T()),
        Call(X, (indices(6, 1), indices(3, low=-4)), T(6, 3, 5), accumulate=True)]  # fmt: skip
KEYS = [
    *(Call(X, key) for key in [indices(2, 4, low=-3), mask(3, 4, 5), mask(3), [2, 0, 2], [], [True, False, True]]),
    *(Call(X, key) for key in [s_[:, indices(6)], s_[..., mask(5)], s_[indices(2, 1), 1:, indices(3)]]),
    *(Call(X, key) for key in [s_[None, ::2, mask(4, 5)], s_[:, np.array([3, 1]), None, [0]], True, s_[:, False]]),
    Call(T(), True),
]  # fmt: skip
BAD_KEYS = [Fails(IndexError, X, key) for key in [[3], s_[:, [-5]], s_[[0, 1], [0, 1, 2]], mask(4), T(2), ([0],) * 4]]
SEARCHES = [Call(X), Call(VECTOR), Call(T()), Call(T(0, 3)), Call(mask(5, 7))]
STEPWISE = {"eps": 4, "stays_in_range": False}
# Only the last value for a place stays, and so has a gradient. PyTorch gives one to all.
REPEATED_SCATTERS = [Call(X, Dim(1), indices(3, 7, 5), T(3, 7, 5)), Call(VECTOR, Dim(0), indices(9), T(9))]
REPEATED_COPIES = [Call(X, Dim(1), indices(7), T(3, 7, 5))]
REPEATED_FILLS = [Call(X, Dim(1), indices(7, low=-4), T())]
REPEATED_PUTS = [Call(X, (indices(7),), T(7, 4, 1)), Call(X, (indices(6, 1), indices(3, low=-4)), T(3, 5))]
search = functools.partial(Op, result=index, differentiable=False)

OPS = [
    Op("gather", gather, GATHERS, [Fails(error, X, dim, i) for error, dim, i in BAD_ELEMENTS]),
    Op("scatter", scatter, SCATTERS, BAD_SCATTERS, beyond_torch=CORNERS + REPEATED_SCATTERS),
    Op("scatter_add", functools.partial(scatter, reduce="add"), SUMS, BAD_SCATTERS, beyond_torch=CORNERS, **STEPWISE),
    Op("index_select", index_select, SELECTS, BAD_SELECTS),
    Op("index_add", functools.partial(put_slices, accumulate=True), SLICE_SUMS, BAD_SOURCES, **STEPWISE),
    Op("index_copy", put_slices, SLICE_COPIES, BAD_SOURCES, beyond_torch=REPEATED_COPIES),
    Op("index_fill", put_slices, FILLS, BAD_FILLS, beyond_torch=REPEATED_FILLS),
    Op("index_put", index_put, PUTS, [Fails(RuntimeError, X, (indices(2),), T(3, 4, 5))], beyond_torch=REPEATED_PUTS,
       **STEPWISE),
    Op("take", np.take, [Call(X, indices(2, 6, low=-60, high=60)), Call(T(), indices(high=1))],
       [Fails(IndexError, VECTOR, indices(1, low=6, high=7))]),
    Op("take_along_dim", take_along_dim,
       [Call(X, indices(3, 1, 2), Dim(2)), Call(T(1, 4), indices(3, 2, low=-4), Dim(1)), Call(X, indices(2, 2))],
       [Fails(RuntimeError, X, indices(2), 0), Fails(RuntimeError, X, indices(1, 2, 1), 0)]),
    Op("masked_select", masked_select, [Call(X, mask(3, 4, 5)), Call(X, mask(4, 1)), Call(VECTOR, mask(3, 6))],
       [Fails(RuntimeError, X, X), Fails(RuntimeError, X, mask(4))]),
    Op("masked_fill", masked_fill, [Call(X, mask(3, 4, 5), 1), Call(X, mask(4, 1), T()), Call(VECTOR, mask(3, 6), 0)],
       [Fails(RuntimeError, X, X, 1), Fails(RuntimeError, X, mask(4), 1), Fails(RuntimeError, X, mask(5), T(1))]),
    Op("x[advanced]", operator.getitem, KEYS, BAD_KEYS, via=lambda library, x, key: x[key]),
    search("nonzero", nonzero, [*SEARCHES, Call(X, as_tuple=True), Call(T(), as_tuple=True)]),
    search("argwhere", np.argwhere, SEARCHES),
    search("where(x)", np.where, [Call(VECTOR), Call(mask(5, 7))], via=lambda library, x: library.where(x)),
    search("count_nonzero", np.count_nonzero, [*SEARCHES, Call(X, Dim(1)), Call(X, Dim((0, 2)))]),
]  # fmt: skip
