"""Joining, cutting, rearranging, padding and diagonals."""

import functools

import numpy as np
from helpers.data import NUMBERS

from samples.spec import Call, Dim, Fails, Op, T, same, widened

view = functools.partial(Op, kind="view")
two_views = functools.partial(view, result=(same, same))
X, M, V = T(2, 3, 4), T(3, 4), T(5)


def function(name):
    """For an op that is no method."""
    return lambda library, *args, **kwargs: getattr(library, name)(*args, **kwargs)


def cat(tensors, dim=0):
    return np.concatenate([x for x in tensors if x.shape != (0,)] or tensors, dim)


def split(x, sizes, dim=0):
    return np.split(x, range(sizes, x.shape[dim], sizes) if isinstance(sizes, int) else np.cumsum(sizes)[:-1], dim)


def chunk(x, chunks, dim=0):
    return split(x, -(-x.shape[dim] // chunks), dim) if x.shape[dim] else [x] * chunks


def unfold(x, dim, size, step):
    if x.ndim == 0:
        return x[None][:size]
    windows = np.lib.stride_tricks.sliding_window_view(x, size, dim)
    return windows.take(range(0, x.shape[dim] - size + 1, step), dim % x.ndim)


def diag_embed(x, offset=0, dim1=-2, dim2=-1):
    side, along = x.shape[-1] + abs(offset), np.arange(x.shape[-1])
    out = np.zeros((*x.shape[:-1], side, side), x.dtype)
    out[..., along + max(-offset, 0), along + max(offset, 0)] = x
    return np.moveaxis(out, (-2, -1), (dim1, dim2))


def diff(x, n=1, dim=-1, **ends):
    return np.diff(x, n, dim, **ends)


def pad(x, widths, mode="constant", value=0):
    pairs = [(0, 0)] * (x.ndim - len(widths) // 2) + list(zip(widths[-2::-2], widths[::-2], strict=True))
    crop = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in pairs)
    grown = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if mode == "circular":
        return np.pad(x[crop], grown, "wrap")
    if mode == "constant":
        return np.pad(x[crop], grown, constant_values=value)
    return np.pad(x, grown, {"reflect": "reflect", "replicate": "edge"}[mode])[crop]


def padding(mode, calls, errors=(), **options):
    return Op(f"pad {mode}", lambda x, widths: pad(x, widths, mode), calls, errors, **options,
              via=lambda library, x, widths: library.nn.functional.pad(x, widths, mode))  # fmt: skip


CATS = [Call([M, T(2, 4)]), Call((X, T(2, 1, 4), T(2, 0, 4), X), Dim(1)), Call([M, T(3, 1)], dim=Dim(-1)), Call([V]),
        Call([M, T(0), M], Dim(1)), Call([T(0), T(0)]), Call([T(0, 2), T(0, 3)], Dim(1))]  # fmt: skip
BAD_CATS = [Fails(RuntimeError, [M, T(3, 5)]), Fails(RuntimeError, [M, V]), Fails(RuntimeError, [T(), T()]),
            Fails(IndexError, [M, M], 2), Fails(ValueError, []), Fails(TypeError, M),
            Fails(TypeError, [M, 1])]  # fmt: skip
STACKS = [Call([M, M]), Call([M, M, M], 1), Call((M, M), dim=-1), Call([T(), T()]), Call([T(0), T(0)], 1)]
BAD_STACKS = [Fails(RuntimeError, [M, T(4, 3)]), Fails(IndexError, [M], 3), Fails(RuntimeError, [])]
PILES = [Call([M, M]), Call([V, V]), Call([T(), T()]), Call([X, X])]
RANKS = [Call(V), Call(T()), Call(M), Call(X)]
SIZES = [Call(X, [1, 3], Dim(2)), Call(X, [1, 0, 2], Dim(1)), Call(X, (2,)), Call(T(0, 2), [0, 0])]
BAD_SIZES = [Fails(RuntimeError, X, [1, 2]), Fails(RuntimeError, X, [3, -1]), Fails(RuntimeError, T(), [1])]
SPLITS = [Call(X, 3, Dim(-1)), Call(X, 1), Call(X, 9, dim=Dim(1)), Call(T(0, 2), 2), *SIZES]
WINDOWS = [Call(X, Dim(2), 2, 1), Call(T(9), Dim(0), 5, 2), Call(T(9, 2), Dim(0), 2, 3), Call(X, Dim(-2), 3, 1),
           Call(T(9), Dim(0), 7, 1), Call(V, Dim(0), 0, 2), Call(T(), Dim(0), 1, 1)]  # fmt: skip
DIAGONALS = [Call(M), Call(M, 2), Call(M, -1), Call(M, 9), Call(X, 1, Dim(2), Dim(0)), Call(X, -1, Dim(-2), Dim(-1))]
TRIANGLES = [Call(M), Call(X, 1), Call(M, -1), Call(M, 9), Call(M, -9), Call(T(0, 3))]
COUNTS = [Call(M, (2, 3)), Call(M, (2, 1, 2)), Call(T(), (3,)), Call(T(), ()), Call(M, (0, 2)), Call(T(1, 2), (3, 1))]
BORDERS = [Call(X, (1, 2)), Call(X, (3, 0, 1, 2)), Call(M, (-1, 2)), Call(M, (2, -1)), Call(T(1, 2, 2, 2), (1,) * 6)]
BAD_BORDERS = [Fails(NotImplementedError, V, (1, 1)), Fails(RuntimeError, X, (1,))]
# The first call of a row is also run with counts of 2**31, so where a count sets the result's size it is empty.
EMPTY = T(0, 3)

OPS = [
    Op("cat", cat, CATS, BAD_CATS, via=function("cat")),
    Op("stack", lambda tensors, dim=0: np.stack(tensors, dim), STACKS, BAD_STACKS, via=function("stack")),
    *(Op(name, getattr(np, name), PILES, [Fails(RuntimeError, []), Fails(RuntimeError, [M, X])], via=function(name))
      for name in ("hstack", "vstack", "dstack", "column_stack")),
    *(Op(name, getattr(np, name), RANKS, via=function(name), kind="view")
      for name in ("atleast_1d", "atleast_2d", "atleast_3d")),
    Op("meshgrid", lambda *vectors, indexing: np.stack(np.meshgrid(*vectors, indexing=indexing)),
       [Call(V, T(2), indexing="ij"), Call(V, T(2), T(), indexing="xy"), Call(V, indexing="xy")],
       [Fails(RuntimeError, M, indexing="ij"), Fails(RuntimeError, V, indexing="ji")],
       via=lambda library, *vectors, indexing: library.stack(library.meshgrid(*vectors, indexing=indexing))),
    two_views("split", split, SPLITS, [*BAD_SIZES, Fails(RuntimeError, X, 0), Fails(IndexError, X, 1, 3)]),
    two_views("split_with_sizes", split, SIZES, BAD_SIZES),
    two_views("chunk", chunk, [Call(X, 2, Dim(1)), Call(X, 3, Dim(-1)), Call(X, 5), Call(EMPTY, 2)],
         [Fails(RuntimeError, X, 0), Fails(RuntimeError, T(), 1)]),
    two_views("tensor_split", lambda x, cuts=2, dim=0: np.array_split(x, cuts, dim),
         [Call(X), Call(X, 3, Dim(2)), Call(X, 5, Dim(1)), Call(V, [1, 3]), Call(V, (3, 1, -1, 9)), Call(V, [])],
         [Fails(RuntimeError, X, 0), Fails(RuntimeError, T(), 1)],
         via=lambda library, x, cuts=2, dim=0: library.tensor_split(x, cuts, dim)),
    two_views("unbind", lambda x, dim=0: list(np.moveaxis(x, dim, 0)),
         [Call(X, Dim(0)), Call(V), Call(X, dim=Dim(-1))],
         [Fails(IndexError, X, 3), Fails(IndexError, T())]),
    view("Tensor.unfold", unfold, WINDOWS, [Fails(RuntimeError, V, 0, *args) for args in [(6, 1), (2, 0), (-1, 1)]]),
    view("diagonal", np.diagonal, DIAGONALS, [Fails(RuntimeError, M, 0, 1, -1), Fails(IndexError, V)]),
    Op("diag_embed", diag_embed, [Call(M), Call(V, 2), Call(M, -1, 2, 0), Call(T(0), 1)],
       [Fails(RuntimeError, M, 0, 1, 1), Fails(IndexError, M, 0, 3)]),
    Op("diag", np.diag, [Call(M, 1), Call(M, -5), Call(V), Call(V, -2)], [Fails(RuntimeError, X)]),
    Op("trace", np.trace, [Call(M), Call(EMPTY)], [Fails(RuntimeError, X)], dtypes=NUMBERS, result=widened, eps=4),
    Op("tril", np.tril, TRIANGLES, [Fails(RuntimeError, V)]),
    Op("triu", np.triu, TRIANGLES, [Fails(RuntimeError, V)]),
    Op("flip", np.flip, [Call(X, Dim((0, 2))), Call(X, Dim((-2,))), Call(X, Dim(())), Call(EMPTY, Dim((0, 1)))],
       [Fails(RuntimeError, X, (0, 0)), Fails(IndexError, X, (3,))]),
    Op("fliplr", np.fliplr, [Call(X)], [Fails(RuntimeError, V)]),
    Op("flipud", np.flipud, [Call(X), Call(V)], [Fails(RuntimeError, T())]),
    Op("roll", np.roll, [Call(X, 1, Dim(2)), Call(X, (-4, 9), Dim((1, 2))), Call(X, 5), Call(X, (1, 1), Dim((1, 1))),
                         Call(X, 0, Dim(0)), Call(EMPTY, 1, Dim(0)), Call(T(), 1)],
       [Fails(RuntimeError, X, (1, 2)), Fails(RuntimeError, X, 1, (0, 1)), Fails(IndexError, X, 1, 3)]),
    Op("Tensor.repeat", np.tile, [Call(EMPTY, (2, 2)), *COUNTS], [Fails(RuntimeError, M, n) for n in [(2,), (1, -1)]]),
    Op("tile", np.tile, [Call(EMPTY, (2,)), Call(M, (2,)), *COUNTS], [Fails(RuntimeError, M, (-1,))]),
    Op("repeat_interleave", np.repeat, [Call(EMPTY, 2, Dim(1)), Call(X, 2, Dim(1)), Call(M, 3), Call(M, 0, Dim(-1))],
       [Fails(RuntimeError, M, -1), Fails(IndexError, M, 2, 2)]),
    Op("diff", diff, [Call(X), Call(X, 2, Dim(1)), Call(V, 0), Call(V, 7), Call(M, prepend=T(3, 1), append=T(3, 2))],
       [Fails(RuntimeError, T()), Fails(RuntimeError, V, -1), Fails(RuntimeError, M, prepend=T(2, 1))], eps=8),
    padding("constant", [Call(T(0, 0, 3), (1, 1)), *BORDERS, Call(V, (0, 0)), Call(T(0), (1, 2))],
            [Fails(RuntimeError, X, (1,)), Fails(RuntimeError, V, (1, 1, 1, 1)), Fails(RuntimeError, V, (-3, -3))]),
    Op("nn.functional.pad", pad, [Call(M, (1, 2), "constant", 1), Call(V, (2, 0), value=1)],
       [Fails(RuntimeError, M, (1, 1), "reflect", 1), Fails(NotImplementedError, M, (1, 1), "mirror")]),
    padding("reflect", BORDERS, [*BAD_BORDERS, Fails(RuntimeError, M, (4, 0))], dtypes=NUMBERS),
    padding("replicate", [*BORDERS, Call(M, (6, 5))], BAD_BORDERS, dtypes=NUMBERS),
    padding("circular", [*BORDERS, Call(M, (4, 4))], [*BAD_BORDERS, Fails(RuntimeError, M, (5, 0))]),
]  # fmt: skip
