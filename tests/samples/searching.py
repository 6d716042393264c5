"""Searching, membership, unique values and counts."""

import numpy as np
from helpers.data import INTEGERS, NUMBERS, anything, few_values

from samples.spec import Call, Dim, Fails, Op, T, boolean, index


def ascending(rng, shape, dtype):
    return np.sort(anything(rng, shape, dtype))


def searchsorted(lines, values, out_int32=False, right=False, side=None):
    lines, values = lines[..., None, :] if lines.ndim > 1 else lines, np.asarray(values)[..., None]
    return (lines <= values if right or side == "right" else lines < values).sum(-1)


def unique(x, return_inverse=False, return_counts=False, dim=None):
    return np.unique(x, return_inverse=return_inverse, return_counts=return_counts, axis=dim)


def unique_consecutive(x, dim=None):
    slices = x.ravel() if dim is None else np.moveaxis(x, dim, 0)
    kept = [i for i in range(len(slices)) if i == 0 or np.any(slices[i] != slices[i - 1])]
    return np.take(x, np.array(kept, int), dim)


LINE, LINES, FEW = T(9, values=ascending), T(3, 6, values=ascending), T(12, 2, values=few_values)
BINS = T(20, values=few_values)
FLAT = {"differentiable": False}

OPS = [
    Op("searchsorted()", searchsorted,
       [Call(LINE, T(2, 11)), Call(LINES, T(3, 9), right=True), Call(LINE, 1, side="right"), Call(T(0), T(2)),
        Call(LINE, T(0, 2, dtype="int64")), Call(LINE, T(), out_int32=True), Call(LINE, T(5, dtype="float64"))],
       [Fails(RuntimeError, LINES, T(2, 6)), Fails(RuntimeError, LINES, 1), Fails(RuntimeError, T(), T(2)),
        Fails(RuntimeError, LINE, 1, side="left", right=True), Fails(RuntimeError, LINE, 1, side="up"),
        Fails(RuntimeError, LINE, 1, sorter=T(9)), Fails(TypeError, LINE, "1")],
       via=lambda lib, *args, **kwargs: lib.searchsorted(*args, **kwargs), dtypes=NUMBERS, result=index, **FLAT),
    Op("bucketize()", lambda x, line, **options: searchsorted(line, x, **options),
       [Call(T(4, 5), LINE), Call(T(4, 5), LINE, right=True, out_int32=True), Call(1, LINE)],
       [Fails(RuntimeError, T(3, 6), LINES)],
       via=lambda lib, *args, **kwargs: lib.bucketize(*args, **kwargs), dtypes=NUMBERS, result=index, **FLAT),
    Op("isin()", np.isin, [Call(FEW, T(2, 1, values=few_values)), Call(FEW, T(), invert=True)],
       [Fails(TypeError, 1, 1)], beyond_torch=[Call(FEW, 1), Call(1, FEW)],  # which PyTorch refuses for bool
       via=lambda lib, *args, **kwargs: lib.isin(*args, **kwargs), dtypes=NUMBERS, result=boolean, **FLAT),
    Op("unique", unique,
       [Call(FEW), Call(FEW, return_counts=True), Call(FEW, dim=Dim(0)), Call(T(3, 4), dim=Dim(1), return_counts=True),
        Call(BINS, return_inverse=True), Call(T(0)), Call(T())],
       [Fails(IndexError, FEW, dim=2), Fails(IndexError, T(), dim=0), Fails(RuntimeError, T(3, 0), dim=0)], **FLAT),
    Op("unique_consecutive", unique_consecutive, [Call(FEW), Call(FEW, dim=Dim(0)), Call(T(0))],
       [Fails(IndexError, FEW, dim=2)], **FLAT),
    Op("bincount", np.bincount,
       [Call(BINS), Call(BINS, minlength=5), Call(BINS, T(20, dtype="float32")), Call(BINS, T(20, dtype="int32"))],
       [Fails(RuntimeError, FEW), Fails(RuntimeError, T(50)), Fails(RuntimeError, BINS, T(3)),
        Fails(RuntimeError, BINS, minlength=-1), Fails(TypeError, BINS, minlength=1.5)],
       dtypes=INTEGERS, result=index, eps=1, **FLAT),
]  # fmt: skip
