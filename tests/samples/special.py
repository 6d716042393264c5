"""The error function, the gamma function and GELU."""

import numpy as np
from helpers.data import FLOATS, positive
from scipy import special

from samples.exponentials import FLOATS_ONLY, elementary, on_floats, sigmoid
from samples.pointwise import pointwise, unary
from samples.spec import Call, Fails, Op, T, floating


def between_poles(rng, shape, dtype):
    if dtype not in FLOATS:
        return positive(rng, shape, dtype)
    return np.asarray(rng.integers(-4, 10, shape) + rng.uniform(0.3, 0.7, shape)).astype(dtype)


def lgamma(x):
    return np.where(np.isinf(x), np.inf, special.gammaln(x))


def gelu(x, approximate="none"):
    share = special.ndtr(x) if approximate == "none" else sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))
    return np.maximum(x, -1e5) * share


def gelu_tanh(library, x):
    return library.nn.functional.gelu(x, approximate="tanh")


def far_digamma(library, x):
    return library.digamma(x + 50)


COMPOSITE = {"result": floating, "eps": 4}
BAD_FORMS = [Fails(RuntimeError, T(3), approximate="sigmoid"), Fails(TypeError, T(3), approximate=True)]

OPS = [
    elementary("erf", special.erf, unary()),
    elementary("erfc", special.erfc, unary()),
    pointwise("lgamma", on_floats(lgamma), unary(between_poles), **COMPOSITE),
    # PyTorch's trigamma has only 9 digits at small arguments, so gradients are compared with it at large ones.
    # ops/test_special.py compares them with mpmath everywhere.
    pointwise("digamma", on_floats(special.digamma), unary(between_poles), differentiable=False, **COMPOSITE),
    Op(
        "digamma(x + 50)", lambda x: special.digamma(x + 50.0), unary(), via=far_digamma, **COMPOSITE, rounds_once=False
    ),
    pointwise("nn.functional.gelu", gelu, [*unary(), Call(T(37), approximate="none")], BAD_FORMS, **FLOATS_ONLY),
    pointwise("gelu tanh", lambda x: gelu(x, "tanh"), unary(), via=gelu_tanh, **FLOATS_ONLY),
]
