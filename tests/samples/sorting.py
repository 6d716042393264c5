"""Sorting and selection by rank. PyTorch leaves the order of ties open in `topk` and `kthvalue`."""

import numpy as np
from helpers.data import NUMBERS

from samples.spec import Call, Dim, Fails, Op, T, index, same


def stable_order(x, dim, descending=False):
    """An ascending sort of the reversed line, reversed, is a stable descending one."""
    if not descending:
        return np.argsort(x, dim, kind="stable")
    return x.shape[dim] - 1 - np.flip(np.argsort(np.flip(x, dim), dim, kind="stable"), dim)


def topk(x, k, dim=-1, largest=True, sorted=True):
    if x.ndim == 0:
        return x, np.array(0)
    order = stable_order(x, dim, largest)[(slice(None),) * (dim % x.ndim) + (slice(k),)]
    return np.take_along_axis(x, order, dim), order


def sort(x, dim=-1, descending=False, stable=False):
    return topk(x, None, dim, descending)


def at_ranks(x, ranks, dim, keepdim):
    if x.ndim == 0:
        return sort(x)
    found = (np.take_along_axis(part, ranks, dim) for part in sort(x, dim))
    return tuple(part if keepdim else part.squeeze(dim) for part in found)


def kthvalue(x, k, dim=-1, keepdim=False):
    return at_ranks(x, np.full((1,) * x.ndim, k - 1), dim, keepdim)


def median(x, dim=None, keepdim=False, skips_nan=False):
    if dim is None:
        return median(x.ravel(), 0, skips_nan=skips_nan)[0]
    numbers = np.sum(x == x, dim, keepdims=True)
    middle = np.maximum(numbers - 1, 0) // 2
    return at_ranks(x, np.where(skips_nan | np.all(x == x, dim, keepdims=True), middle, numbers), dim, keepdim)


def nanmedian(x, dim=None, keepdim=False):
    return median(x, dim, keepdim, skips_nan=True)


X = T(3, 5, 4)
SORTS = [
    Call(X, dim=Dim(1), stable=True), Call(X, dim=Dim(0), descending=True, stable=True), Call(T(37), stable=True),
    Call(T(4, 1), Dim(1), True), Call(T(0, 3), Dim(0)), Call(T(0, 3), Dim(1)), Call(T(), Dim(-1)),
]  # fmt: skip
MEDIANS = [
    Call(X, Dim(1)), Call(X, dim=Dim(-1), keepdim=True), Call(T(38), Dim(0)), Call(X), Call(T(0, 3), Dim(1)),
    Call(T(), Dim(0)), Call(T()),
]  # fmt: skip
BAD_DIM = [Fails(IndexError, X, 3), Fails(IndexError, T(), 1), Fails(TypeError, X, 1.0), Fails(TypeError, X, (0, 1))]
NO_MEDIAN = [*BAD_DIM, Fails(IndexError, T(2, 0), 1)]
PAIR = {"result": (same, index)}

OPS = [
    Op("sort", sort, SORTS, BAD_DIM, **PAIR),
    Op("argsort", lambda *args, **kwargs: sort(*args, **kwargs)[1], SORTS, BAD_DIM, result=index, differentiable=False),
    Op("msort", lambda x: sort(x, 0)[0], [Call(X), Call(T(0, 2)), Call(T())]),
    Op("topk", topk, [Call(T(3, 1), 1, Dim(1)), Call(X, 0, Dim(1)), Call(T(0, 3), 2), Call(T(), 1)],
       [Fails(RuntimeError, X, 5), Fails(RuntimeError, X, -1), Fails(IndexError, X, 1, 3), Fails(TypeError, X, 1.0)],
       beyond_torch=[Call(X, 2, Dim(1)), Call(X, 3, dim=Dim(0), largest=False), Call(T(70), 3, sorted=False)],
       dtypes=NUMBERS, **PAIR),
    Op("kthvalue", kthvalue, [Call(T(3, 1), 1, Dim(1)), Call(T(0, 3), 2)],
       [Fails(RuntimeError, X, 5), Fails(RuntimeError, X, 0), Fails(IndexError, T(2, 0), 1), Fails(TypeError, X)],
       beyond_torch=[Call(X, 2, Dim(1)), Call(X, 3, dim=Dim(0), keepdim=True), Call(T(70), 3), Call(T(), 1)],
       dtypes=NUMBERS, **PAIR),
    Op("median", median, MEDIANS, NO_MEDIAN, dtypes=NUMBERS, **PAIR),
    Op("nanmedian", nanmedian, MEDIANS, NO_MEDIAN, dtypes=NUMBERS, **PAIR),
]  # fmt: skip
