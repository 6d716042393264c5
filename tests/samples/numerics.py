"""Small numerical composites: integrals, derivatives, covariances, distances and products of vectors."""

import numpy as np
import scipy
from helpers.data import FLOATS, INTEGERS, NUMBERS, positive

from samples.exponentials import FLOATS_ONLY, on_floats
from samples.pointwise import MISMATCH, pointwise
from samples.spec import Call, Dim, Fails, Fixed, Op, T, floating, index, same


def rising(rng, shape, dtype):
    return np.cumsum(positive(rng, shape, dtype), -1).astype(dtype)


def large(rng, shape, dtype):
    """Above the others, since PyTorch's differences of uint8 wrap around."""
    return positive(rng, shape, dtype) + 10


def mode(x, dim=-1):
    values = scipy.stats.mode(x * 1, dim, keepdims=True).mode
    return values.squeeze(dim), x.shape[dim] - 1 - np.flip(x == values, dim).argmax(dim)


def renorm(x, p, dim, maxnorm):
    norms = np.linalg.norm(x, p, 1 - dim, keepdims=True)
    return np.where(norms > maxnorm, x * maxnorm / (norms + 1e-7), x)


def cosine_similarity(a, b, dim=1):
    return (a * b).sum(dim) / np.linalg.norm(a, axis=dim) / np.linalg.norm(b, axis=dim)


MATRIX, PAIR = T(3, 5), [Call(T(37), T(37)), Call(T(3, 1), T(5))]
INTEGRALS = [Call(MATRIX), Call(MATRIX, Fixed(5, values=rising)), Call(MATRIX, dx=0.5, dim=Dim(0))]
SUMS = {"dtypes": NUMBERS, "result": floating, "eps": 8, "stays_in_range": False}
ON_FLOATS = {"dtypes": FLOATS, "eps": 8}

OPS = [
    *(pointwise(name, reference, PAIR, MISMATCH, dtypes=INTEGERS, differentiable=False)
      for name, reference in (("gcd", np.gcd), ("lcm", lambda a, b: abs(np.lcm(a, b))))),
    pointwise("logaddexp2", np.logaddexp2, PAIR, MISMATCH, **FLOATS_ONLY),
    Op("ldexp", on_floats(lambda x, n: x * 2**n), [Call(T(37), Fixed(37))], result=floating, eps=2),
    Op("frexp", np.frexp, [Call(T(37, values=positive))], dtypes=FLOATS, result=(same, lambda dtype: "int32")),
    Op("float_power", np.float_power, [Call(T(37, values=positive), 1.5), Call(T(7, values=positive), Fixed(7))],
       result=lambda dtype: "float64", eps=2, rounds_once=False),
    Op("ctensor.rsub", lambda x, y, alpha=1: y - alpha * x, [Call(MATRIX, T(5)), Call(MATRIX, 3, alpha=2)],
       dtypes=NUMBERS, eps=1),
    Op("addbmm", lambda c, a, b, beta=1, alpha=1: beta * c + alpha * (a @ b).sum(0),
       [Call(MATRIX, T(2, 3, 4), T(2, 4, 5)), Call(MATRIX, T(2, 3, 4), T(2, 4, 5), beta=2, alpha=3)],
       [Fails(RuntimeError, MATRIX, T(2, 3, 4), T(4, 2, 5))], dtypes=NUMBERS, eps=16, keeps_zero=False,
       stays_in_range=False),
    Op("addr", lambda c, a, b: c + np.outer(a, b), [Call(MATRIX, T(3), T(5))],
       [Fails(RuntimeError, MATRIX, T(5), T(3))], eps=4, stays_in_range=False),
    Op("cross", lambda a, b, dim: np.cross(a, b, axis=dim), [Call(MATRIX, MATRIX, Dim(0))],
       [Fails(RuntimeError, MATRIX, MATRIX, 1)], dtypes=NUMBERS, eps=4),
    Op("renorm", renorm, [Call(MATRIX, 2, Dim(0), 2.5), Call(MATRIX, 3, Dim(1), 1.5)],
       [Fails(RuntimeError, T(3), 2, 0, 1)], **ON_FLOATS),
    Op("ctensor.trapezoid", lambda y, x=None, dx=1, dim=-1: scipy.integrate.trapezoid(y, x, dx, dim), INTEGRALS,
       [Fails(RuntimeError, MATRIX, T(3))], **SUMS),
    Op("ctensor.cumulative_trapezoid",
       lambda y, x=None, dx=1, dim=-1: scipy.integrate.cumulative_trapezoid(y, x, dx, dim), INTEGRALS, **SUMS),
    Op("ctensor.gradient",
       lambda y, dim, spacing=(1,), edge_order=1: np.gradient(y, *spacing, axis=dim, edge_order=edge_order),
       [Call(MATRIX, dim=Dim(0)), Call(MATRIX, dim=Dim(1), spacing=[Fixed(5, values=rising)], edge_order=2)],
       [Fails(RuntimeError, T(1), dim=0)], **{**SUMS, "dtypes": NUMBERS[1:]}),
    Op("cov", lambda x, correction=1: np.cov(x, ddof=correction), [Call(MATRIX), Call(T(5), correction=0)],
       [Fails(RuntimeError, T(2, 2, 2))], dtypes=NUMBERS, result=floating, eps=8, keeps_zero=False),
    Op("corrcoef", np.corrcoef, [Call(MATRIX)], dtypes=NUMBERS, result=floating, eps=8, keeps_zero=False),
    Op("mode", mode, [Call(MATRIX), Call(MATRIX, Dim(0))], [Fails(IndexError, T(3, 0))], result=(same, index)),
    # The first calls have no number of bins, for which a test of odd arguments would put billions.
    Op("histc", lambda x, bins=100, *ends: np.histogram(x, bins, ends or None)[0],
       [Call(MATRIX), Call(MATRIX, 4, -1, 1)],
       [Fails(RuntimeError, MATRIX, 0), Fails(RuntimeError, MATRIX, 4, 1, 0)], dtypes=FLOATS, differentiable=False),
    Op("histogram", lambda x, bins=100, density=False: np.histogram(x, bins, density=density),
       [Call(MATRIX), Call(MATRIX, Fixed(4, values=rising), density=True)],
       [Fails(RuntimeError, MATRIX, 0)], result=(same, same), differentiable=False, **ON_FLOATS,
       rounds_once=False),  # it counts between the edges that it returns, which are rounded
    Op("ctensor.cosine_similarity", cosine_similarity, [Call(MATRIX, MATRIX), Call(MATRIX, T(3, 1), Dim(0))],
       **ON_FLOATS),
    Op("ctensor.pairwise_distance", lambda a, b, p=2: np.linalg.norm(a - b + 1e-6, p, -1),
       [Call(T(3, 5, values=large), MATRIX), Call(T(3, 5, values=large), T(5), 1)], dtypes=NUMBERS, result=floating,
       eps=8),
    Op("ctensor.pdist", lambda x, p=2: scipy.spatial.distance.pdist(x, "minkowski", p=p),
       [Call(MATRIX), Call(MATRIX, 3)], [Fails(RuntimeError, T(3))], **ON_FLOATS),
    Op("ctensor.bilinear", lambda a, b, w, bias: np.einsum("ni,kij,nj->nk", a, w, b) + bias,
       [Call(T(2, 3), T(2, 4), T(5, 3, 4), T(5))], [Fails(RuntimeError, T(2, 3), T(2, 4), T(5, 4, 3), T(5))],
       dtypes=NUMBERS, eps=32, keeps_zero=False, stays_in_range=False),
]  # fmt: skip
