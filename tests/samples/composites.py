"""The functions that are composed of other ops in Python, and some small pointwise ones."""

import numpy as np
from helpers.data import FLOATS, few_values, positive

from samples.exponentials import on_floats, probabilities
from samples.indexing import indices, mask, places
from samples.pointwise import MISMATCH, PREDICATE, binary, pointwise, unary
from samples.spec import Call, Dim, Fails, Fixed, Op, T, floating, same


def above_one(rng, shape, dtype):
    return np.asarray(positive(rng, shape, dtype) + 1).astype(dtype)


def masked_scatter(x, mask, source):
    out, mask = x.copy(), np.broadcast_to(mask, x.shape)
    out[mask] = source.ravel()[: mask.sum()]
    return out


def scatter_reduce(x, dim, index, src, reduce, include_self=True):
    groups, out = {}, x.copy()
    for position in np.ndindex(index.shape):
        groups.setdefault(tuple(axis[position] for axis in places(x, dim, index)), []).append(src[position])
    for place, values in groups.items():
        out[place] = getattr(np, reduce)([x[place]] * include_self + values)
    return out


def quantile(x, q, dim=None, keepdim=False, interpolation="linear"):
    return np.quantile(x, q, dim, method=interpolation, keepdims=keepdim)


def norm(x, ord=None, dim=None, keepdim=False):
    return np.linalg.norm(x, ord, dim, keepdim)


X, MATRIX = T(3, 4, 5), T(3, 4)
SCATTERED = (MATRIX, Dim(0), indices(4, 3), T(4, 3))
UNTIED = Fixed(3, 4, 5)  # PyTorch orders the ties of a long line differently
QUANTILES = [
    Call(X, 0.3, Dim(1)), Call(UNTIED, 0.7), Call(X, 1, Dim(-1), True), Call(UNTIED, 0.5, keepdim=True), Call(T(), 0.5),
    *(Call(X, 0.4, Dim(2), interpolation=how) for how in ("lower", "higher", "nearest", "midpoint")),
]  # fmt: skip
BAD_QUANTILES = [
    Fails(RuntimeError, X, 1.5), Fails(RuntimeError, T(0), 0.5), Fails(RuntimeError, X, 0.5, interpolation="up"),
    Fails(IndexError, X, 0.5, 3),
]  # fmt: skip

OPS = [
    *(pointwise(name, getattr(np, name), unary(), **PREDICATE) for name in ("isposinf", "isneginf", "signbit")),
    *(pointwise(name, on_floats(getattr(np, name)), unary(), result=floating, eps=1)
      for name in ("deg2rad", "rad2deg")),
    *(pointwise(name, getattr(np, name), binary(), MISMATCH) for name in ("fmax", "fmin")),
    pointwise("asinh", on_floats(np.arcsinh), unary(), result=floating, eps=2),
    pointwise("acosh", on_floats(np.arccosh), unary(above_one), result=floating, eps=2),
    pointwise("atanh", on_floats(np.arctanh), unary(probabilities), result=floating, eps=2),
    pointwise("copysign", on_floats(np.copysign), binary(right=(-0.0, 2)), MISMATCH, result=floating),
    pointwise("hypot", np.hypot, [Call(Fixed(3, 5), T(3, 5))], MISMATCH, beyond_torch=binary(),  # NaN gradient at 0
              dtypes=FLOATS, refusal=NotImplementedError, eps=2),
    pointwise("heaviside", on_floats(np.heaviside), binary(few_values), MISMATCH, differentiable=False),
    Op("rot90", lambda x, k=1, dims=(0, 1): np.rot90(x, k, dims),
       [Call(X), *(Call(X, k, Dim((2, 0))) for k in range(-1, 4))],
       [Fails(RuntimeError, T(3)), Fails(RuntimeError, X, 1, (0, 0)), Fails(RuntimeError, X, 1, (0, 1, 2))]),
    Op("aminmax", lambda x, dim=None, keepdim=False: (x.min(dim, keepdims=keepdim), x.max(dim, keepdims=keepdim)),
       [Call(X), Call(X, dim=Dim(1), keepdim=True)], result=(same, same)),
    *(Op(name, quantile, QUANTILES, BAD_QUANTILES, dtypes=FLOATS, eps=16) for name in ("quantile", "nanquantile")),
    Op("masked_scatter", masked_scatter, [Call(MATRIX, mask(3, 4), T(2, 7)), Call(MATRIX, mask(4), T(12))],
       [Fails(RuntimeError, X, mask(3, 4, 5), T(1)), Fails(RuntimeError, MATRIX, MATRIX, X)]),
    Op("scatter_reduce", scatter_reduce, [Call(*SCATTERED, how) for how in ("sum", "amax", "amin")],
       [Fails(RuntimeError, *SCATTERED, "all"), Fails(RuntimeError, MATRIX, 0, indices(4, 3), T(2, 2), "sum")],
       beyond_torch=[Call(*SCATTERED[:3], T(5, 4), how, include_self=False) for how in ("sum", "amax", "amin")],
       eps=4),
    Op("linalg.norm", norm,
       [Call(X), Call(T(5), 3), Call(X, 1, Dim(1), True), Call(MATRIX, "fro"),
        *(Call(X, order, Dim((2, 0))) for order in (1, -1, np.inf, -np.inf))],
       [Fails(RuntimeError, X, 1), Fails(RuntimeError, T(3), "fro")], dtypes=FLOATS, eps=4),
    Op("nn.functional.softmin", lambda x, dim: np.exp(-x) / np.exp(-x).sum(dim, keepdims=True), [Call(X, Dim(1))],
       dtypes=FLOATS, eps=4, reads_result=True),
    Op("dist", lambda x, y, p=2: np.linalg.norm((x - y).ravel(), p), [Call(X, T(5)), Call(X, X, 3)],
       dtypes=FLOATS, eps=4),
]  # fmt: skip
