"""Tensors that are laid out from others, or in which a part is replaced."""

import itertools

import numpy as np
import scipy.linalg
from helpers.data import few_values

from samples.composites import scatter_reduce
from samples.indexing import indices
from samples.spec import Call, Dim, Fails, Op, T, index


def replaced(x, key, src):
    out = x.copy()
    out[key] = src
    return out


def slice_scatter(x, src, dim=0, start=None, end=None, step=1):
    return replaced(x, (*[slice(None)] * dim, slice(start, end, step)), src)


def diagonal_scatter(x, src, offset=0):
    return replaced(x, np.eye(*x.shape, offset, bool), src)


def put(x, index, source, accumulate=False):
    out = x.flatten()
    np.add.at(out, index, source) if accumulate else out.put(index, source)
    return out.reshape(x.shape)


def index_reduce(x, dim, index, source, reduce):
    return scatter_reduce(x, dim, np.broadcast_to(index, source.shape), source, reduce)


def combinations(x, r=2, with_replacement=False):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return np.array(list(choose(x, r)), x.dtype).reshape(-1, r)


def nonzero_static(x, size, fill_value=-1):
    return np.concatenate([np.argwhere(x), np.full((size, x.ndim), fill_value)])[:size]


MATRIX, X = T(3, 4), T(4, 2, 6)

OPS = [
    Op("slice_scatter", slice_scatter, [Call(MATRIX, T(3, 2), Dim(1), 1, None, 2), Call(MATRIX, MATRIX)],
       [Fails(RuntimeError, MATRIX, T(4))]),
    Op("select_scatter", lambda x, src, dim, at: replaced(x, (slice(None), at), src), [Call(MATRIX, T(3), Dim(1), -1)],
       [Fails(IndexError, MATRIX, T(3), 1, 4)]),
    Op("diagonal_scatter", diagonal_scatter, [Call(MATRIX, T(3)), Call(MATRIX, T(2), -1)],
       [Fails(RuntimeError, MATRIX, T(4))]),
    Op("ctensor.fill", np.full_like, [Call(MATRIX, 1)]),
    Op("put", put, [Call(MATRIX, indices(5, high=12), T(5), True)],
       [Fails(IndexError, MATRIX, indices(5, high=12), T(4))], eps=2),
    Op("index_reduce", index_reduce, [Call(MATRIX, Dim(1), indices(5, high=4), T(3, 5), "amax")],
       [Fails(RuntimeError, MATRIX, 1, indices(5, high=4), T(3, 5), "sum")]),
    Op("ctensor.block_diag", scipy.linalg.block_diag, [Call(MATRIX, T(2), T(1, 1))], [Fails(RuntimeError, X)]),
    Op("diagflat", np.diagflat, [Call(T(2, 2)), Call(T(3), -1)]),
    Op("ctensor.cartesian_prod", lambda *xs: np.array(list(itertools.product(*xs))), [Call(T(3), T(2), T(2))],
       [Fails(RuntimeError, MATRIX, T(2))]),
    Op("ctensor.combinations", combinations, [Call(T(4)), Call(T(3), 3, True), Call(T(3), 3)],
       [Fails(RuntimeError, MATRIX)]),
    Op("ctensor.constant_pad_nd", lambda x, pad, value: np.pad(x[:, 1:], ((0, 0), (0, 2)), constant_values=value),
       [Call(MATRIX, (-1, 2), 1)], [Fails(RuntimeError, MATRIX, (1,))]),
    *(Op(f"nonzero_static(size={size})", lambda x, size=size: nonzero_static(x, size),
         [Call(T(3, 4, values=few_values))], via=lambda library, x, size=size: x.nonzero_static(size=size),
         result=index, differentiable=False)
      for size in (3, 14)),
    *(Op(name, getattr(np, name), [Call(X, 2), Call(X, [1, 3])], [Fails(RuntimeError, X, 5)], kind="view",
         result=(lambda dtype: dtype,) * 2)
      for name in ("hsplit", "vsplit", "dsplit")),
]  # fmt: skip
