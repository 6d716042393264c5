"""Views, basic indexing and copies."""

import functools
import operator

import numpy as np
from numpy import s_

from samples.spec import Call, Dim, Fails, Op, T

view = functools.partial(Op, kind="view")
X, ONES = T(2, 3, 4), T(1, 3, 1, 2)


def expand(x, sizes):
    old = (None,) * (len(sizes) - x.ndim) + x.shape
    return np.broadcast_to(x, [was if size == -1 else size for size, was in zip(sizes, old, strict=True)])


def flatten(x, start_dim=0, end_dim=-1):
    shape = x.shape or (1,)
    start, stop = start_dim % len(shape), end_dim % len(shape) + 1
    return x.reshape(*shape[:start], int(np.prod(shape[start:stop])), *shape[stop:])


def unflatten(x, dim, sizes):
    return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim % x.ndim + 1 :])


def squeeze(x, dim=None):
    dims = range(x.ndim) if dim is None else np.atleast_1d(dim)
    return x.squeeze(tuple(d for d in dims if x.ndim and x.shape[d] == 1))


def narrow(x, dim, start, length):
    return x.take(np.arange(start, start + length), dim)


def swap(x, a, b):
    return x.swapaxes(a, b) if x.ndim else x


def attribute(name):
    return lambda library, x: getattr(x, name)


WHOLE = [Call(X), Call(T()), Call(T(0, 3))]
PERMUTATIONS = [*(Call(X, Dim(dims)) for dims in [(2, 0, 1), (-1, 0, -2), (0, 1, 2)]), Call(T(), Dim(())),
                Call(T(2, 1, 3, 2, 2), Dim((4, 2, 0, 1, 3))), Call(T(0, 2), Dim((1, 0)))]  # fmt: skip
BAD_PERMUTATIONS = [Fails(RuntimeError, X, (0, 1)), Fails(RuntimeError, X, (0, 1, 1)),
                    Fails(RuntimeError, X, (0, 2, -1)), Fails(IndexError, X, (0, 1, 3))]  # fmt: skip
SWAPS = [Call(X, Dim(0), Dim(2)), Call(X, Dim(-1), Dim(1)), Call(X, Dim(1), Dim(1)), Call(T(), Dim(0), Dim(-1))]
BAD_SWAPS = [Fails(IndexError, X, 0, 3), Fails(IndexError, X, -4, 0)]
MOVES = [Call(X, Dim(0), Dim(2)), Call(X, Dim(-1), Dim(0)), Call(T(2, 3, 4, 2), Dim((0, 3)), Dim((2, 0)))]
BAD_MOVES = [Fails(IndexError, X, 3, 0), Fails(RuntimeError, X, (0, 0), (1, 2)), Fails(RuntimeError, X, (0, 1), (2,)),
             Fails(RuntimeError, X, (0, 1), (2, 2))]  # fmt: skip
EXPANSIONS = [Call(ONES, (2, 3, 4, 2)), Call(T(3, 1), (2, -1, 4)), Call(T(), (2, 3)), Call(T(3, 1), (3, 0)),
              Call(X, (2, 3, 4)), Call(T(3), (1, 1, 3))]  # fmt: skip
BAD_EXPANSIONS = [Fails(RuntimeError, T(2, 3), size) for size in [(4, 3), (3,), (-1, 2, 3), (2, 1), (2, -2)]]
SHAPES = [*(Call(X, shape) for shape in [(4, 6), (-1,), (2, -1, 1, 2)]), Call(T(1), ()), Call(T(), (1, -1)),
          Call(T(0, 3), (3, 0, 5)), Call(T(0, 3), (-1, 2))]  # fmt: skip
BAD_SHAPES = [*(Fails(RuntimeError, X, shape) for shape in [(5, 5), (-1, 5), (-1, -1), (-2, -12), (0, -1)]),
              Fails(RuntimeError, T(0, 3), (0, -1)), Fails(TypeError, X, (4.0, 6))]  # fmt: skip
FLATTENINGS = [*WHOLE, Call(X, Dim(1)), Call(X, Dim(0), Dim(-2)), Call(X, start_dim=Dim(1), end_dim=Dim(1))]
SPLITS = [Call(X, Dim(2), (2, 2)), Call(X, Dim(-2), (1, -1, 1)), Call(T(12), Dim(0), (2, 3, 2))]
BAD_SPLITS = [Fails(RuntimeError, X, 2, (3, 2)), Fails(RuntimeError, X, 2, ()), Fails(IndexError, X, 3, (1, 1))]
SQUEEZES = [Call(ONES), *(Call(ONES, Dim(dim)) for dim in [0, -2, 1, (0, 2), (0, 1)]), Call(T(), Dim(0))]
RANGES = [Call(X, Dim(2), 1, 2), Call(X, Dim(-2), -2, 2), Call(X, Dim(0), 0, 2), Call(X, Dim(1), 3, 0)]
BAD_RANGES = [Fails(RuntimeError, X, 1, 2, 2), Fails(RuntimeError, X, 1, 0, -1), Fails(IndexError, X, 1, 4, 0),
              Fails(IndexError, X, 3, 0, 1), Fails(RuntimeError, T(), 0, 0, 1)]  # fmt: skip
SELECTIONS = [Call(X, Dim(1), 2), Call(X, Dim(-1), -4), Call(T(3), Dim(0), 1)]
BAD_SELECTIONS = [*(Fails(IndexError, X, *args) for args in [(1, 3), (1, -4), (3, 0)]), Fails(IndexError, T(), 0, 0)]
INDICES = [
    *(Call(X, i) for i in [s_[1], s_[-1, 2, -3], s_[:, 1:], s_[..., ::3]]),
    *(Call(X, i) for i in [s_[None, 1, ..., None], s_[:, None, 1::2, -1]]),
    *(Call(X, i) for i in [s_[...], s_[()], s_[5:], s_[:, 2:1], s_[-9:9, :-1], s_[np.int64(1), : np.int32(2)]]),
    *(Call(T(), i) for i in [s_[...], s_[None], s_[()]]),
]  # fmt: skip
BACKWARDS = [Call(X, i) for i in [s_[::-1], s_[..., ::-3], s_[1, 2:0:-1, -2::-2], s_[:, 9:-9:-1], s_[:, 0:2:-1]]]
BAD_INDICES = [*(Fails(IndexError, X, i) for i in [s_[2], s_[0, -4], s_[0, 0, 0, 0], s_[1.0]]),
               Fails(IndexError, T(), 0), Fails(ValueError, X, s_[::0]), Fails(TypeError, X, s_[0.5:])]  # fmt: skip

OPS = [
    view("permute", np.transpose, PERMUTATIONS, BAD_PERMUTATIONS),
    view("transpose", swap, SWAPS, BAD_SWAPS),
    view("swapaxes", swap, SWAPS, BAD_SWAPS),
    view("movedim", np.moveaxis, MOVES, BAD_MOVES),
    view("x.T", np.transpose, [Call(T(3, 4)), Call(T(0, 2))], via=attribute("T")),
    view("x.mT", lambda x: x.swapaxes(-1, -2), [Call(X), Call(T(3, 4))], [Fails(RuntimeError, T(3))],
         via=attribute("mT")),
    view("Tensor.expand", expand, EXPANSIONS, BAD_EXPANSIONS),
    view("broadcast_to", expand, EXPANSIONS, BAD_EXPANSIONS),
    # Whether `view` succeeds depends on the layout, so this row makes its input dense; ops/test_views.py has the rest.
    view("view", np.reshape, SHAPES, BAD_SHAPES, via=lambda library, x, shape: x.contiguous().view(shape)),
    view("reshape", np.reshape, SHAPES, BAD_SHAPES),
    view("flatten", flatten, FLATTENINGS, [Fails(RuntimeError, X, 2, 1), Fails(IndexError, X, 3)]),
    view("unflatten", unflatten, SPLITS, BAD_SPLITS),
    view("squeeze", squeeze, SQUEEZES, [Fails(IndexError, ONES, 4), Fails(RuntimeError, ONES, (0, 0))]),
    view("unsqueeze", np.expand_dims, [Call(X, 1), Call(X, -1), Call(X, 3), Call(X, -4), Call(T(), 0)],
         [Fails(IndexError, X, 4), Fails(IndexError, X, -5)]),
    view("narrow", narrow, RANGES, BAD_RANGES),
    view("select", lambda x, dim, i: x.take(i, dim), SELECTIONS, BAD_SELECTIONS),
    view("x[index]", operator.getitem, INDICES, BAD_INDICES, beyond_torch=BACKWARDS, via=lambda library, x, i: x[i]),
    view("detach", np.copy, WHOLE, differentiable=False),
    view("Tensor.contiguous", np.copy, WHOLE),
    Op("clone", np.copy, WHOLE),
]  # fmt: skip
