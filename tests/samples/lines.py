"""Statistics, softmax, normalisation, rounding and closeness."""

import numpy as np
import scipy.special
from helpers.data import FLOATS, NUMBERS, anything, edges, nonzero

from samples.pointwise import PREDICATE, pointwise, unary
from samples.reductions import BAD_DIM, BAD_DIMS, mean, over, reduction
from samples.spec import Call, Dim, Fails, Op, T, floating, same, widened

X = T(3, 4, 5)
ONE_DIM = [*(Call(X, dim=Dim(dim)) for dim in (1, 0, -1)), Call(T(37), Dim(0)), Call(T(0, 3), Dim(1))]
DIMS = [*ONE_DIM, Call(X, Dim(1), keepdim=True), Call(X, Dim((0, 2))), Call(T(2, 3, 2, 4), Dim((3, 1)), keepdim=True)]
LONE = [Call(T(3, 1), Dim(1)), Call(T(), Dim(0))]
SPREADS = [*DIMS, Call(X), Call(X, False), Call(X, Dim(1), False, True), Call(X, Dim(2), correction=1.5)]


def spread(root, with_mean=False):
    def reference(x, dim=None, unbiased=True, keepdim=False, correction=None):
        dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
        count = np.sum(np.ones_like(x), dim, keepdims=keepdim) - (unbiased if correction is None else correction)
        variance = np.sum((x - mean(x, dim, True)) ** 2, dim, keepdims=keepdim) / np.maximum(count, 0)
        result = np.sqrt(variance) if root else variance
        return (result, mean(x, dim, keepdim)) if with_mean else result

    return reference


def norm(x, ord=2, dim=None, keepdim=False):
    if ord in (0, np.inf, -np.inf):
        return over({0: np.sum, np.inf: np.max, -np.inf: np.min}[ord])(abs(x) if ord else 1.0 * (x != 0), dim, keepdim)
    return over(np.sum)(abs(x) ** ord, dim, keepdim) ** (1 / ord)


def logsumexp(x, dim=None, keepdim=False):
    return np.log(over(np.sum)(np.exp(1.0 * x), dim, keepdim))


def log_softmax(x, dim):
    return x - logsumexp(x, dim, True)


def normalisation(centres):
    def reference(x, shape, weight=None, bias=None, eps=1e-5):
        dims = tuple(range(-len(shape), 0))
        x = x - mean(x, dims, True) * centres
        return x / np.sqrt(mean(x * x, dims, True) + eps) * (1 if weight is None else weight) + (
            0 if bias is None else bias
        )

    return reference


def function(name):
    return lambda library, *args, **kwargs: getattr(library, name)(*args, **kwargs)


def rounded(x, decimals=0):
    return np.round(x, decimals)


def nan_to_num(x, nan=0.0, posinf=None, neginf=None):
    return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)


AWAY = T(3, 4, 5, values=nonzero)
ORDERS = [Call(AWAY, order, Dim(1)) for order in (1, 3, 0.5, -1, -2.5, np.inf, -np.inf)] + [Call(AWAY, 3), Call(AWAY)]
NORMS = [Call(X, dim=Dim(dim)) for dim in (1, 0, (0, 2))] + [Call(T(), dim=Dim(0)), Call(T(2, 0), dim=Dim(1))]
WEIGHTED = [Call(T(4, 5), (5,), T(5), eps=0.1), Call(T(2, 37), (37,), eps=1e-3), Call(X, (4, 5), T(4, 5), eps=1e-5),
            Call(T(5), (5,), T(5), eps=1e-5), Call(T(0, 5), (5,), T(5), eps=1e-5)]  # fmt: skip
BIASED = [Call(X, (5,), T(5), T(5)), Call(T(3, 35), (35,), T(35), T(35)), Call(X, (4, 5), None, T(4, 5))]
BAD_SHAPES = [Fails(RuntimeError, T(2, 3), (2,)), Fails(RuntimeError, T(2, 3), ()),
              Fails(RuntimeError, T(2, 3), (3,), T(2)), Fails(TypeError, T(2, 3), 3)]  # fmt: skip
EDGES = [Call(T(41, values=edges))]
SEVERAL = [ONE_DIM[-1], Call(X, Dim((0, 2))), Call(X, Dim((1, 2))), Call(X, Dim(()))]
STATISTIC = {"dtypes": FLOATS, "eps": 4}
PAIR = {**STATISTIC, "result": (same, same)}
SOFTMAX = {**STATISTIC, "reads_result": True}

OPS = [
    reduction("var", spread(False), SPREADS, BAD_DIMS, **STATISTIC),
    reduction("std", spread(True), SPREADS, BAD_DIMS, **STATISTIC),
    Op("var_mean", spread(False, True), SPREADS, BAD_DIMS, via=function("var_mean"), **PAIR),
    Op("std_mean", spread(True, True), SPREADS, BAD_DIMS, via=function("std_mean"), **PAIR),
    reduction("linalg.vector_norm", norm, NORMS, **STATISTIC),
    Op("norm", norm, [*ORDERS, *NORMS], [Fails(RuntimeError, T(2, 3), "sum")], **STATISTIC),
    reduction("logsumexp", logsumexp, DIMS + LONE, BAD_DIMS, beyond_torch=[Call(X)], result=floating, eps=4),
    reduction("nansum", over(np.nansum), [*DIMS, *LONE, Call(X)], BAD_DIMS, result=widened, eps=16),
    reduction("nanmean", over(mean), [*DIMS, *LONE, Call(X)], BAD_DIMS, **STATISTIC),
    Op("softmax", lambda x, dim: np.exp(log_softmax(x, dim)), ONE_DIM[:-1] + LONE, BAD_DIM, beyond_torch=SEVERAL,
       **SOFTMAX),
    Op("log_softmax", log_softmax, ONE_DIM[:-1] + LONE, BAD_DIM, beyond_torch=SEVERAL, **SOFTMAX),
    Op("nn.functional.softmax", lambda x, dim: scipy.special.softmax(x, dim), ONE_DIM[:2], BAD_DIM, **SOFTMAX),
    Op("nn.functional.log_softmax", log_softmax, ONE_DIM[:2], BAD_DIM, **SOFTMAX),
    Op("nn.functional.layer_norm", normalisation(True), BIASED + WEIGHTED, BAD_SHAPES, **STATISTIC),
    Op("nn.functional.rms_norm", normalisation(False), WEIGHTED, BAD_SHAPES, **STATISTIC),
    *(pointwise(name, getattr(np, name), unary(), dtypes=NUMBERS) for name in ("floor", "ceil", "trunc")),
    pointwise("round", rounded, unary(), dtypes=NUMBERS),
    Op("round to decimals", rounded, [Call(T(3, 5), decimals=d) for d in (1, 2, -1)], via=function("round"),
       **STATISTIC),
    pointwise("frac", lambda x: x - np.trunc(x), unary(), dtypes=FLOATS),
    *(pointwise(name, getattr(np, name), unary() + EDGES, **PREDICATE) for name in ("isnan", "isinf", "isfinite")),
    pointwise("nan_to_num", nan_to_num, [*unary(anything), Call(T(3, 5), 1.0, 2.0, neginf=3.0)]),
    Op("isclose", np.isclose, [Call(T(9, 1, values=edges), T(9, values=edges)), Call(T(4, 5), T(5), 0.3, 0.4),
       Call(T(30, 1, values=edges), T(30, values=edges), equal_nan=True)], **PREDICATE),
]  # fmt: skip
