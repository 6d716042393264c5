"""Exponentials, logarithms, powers and the activations made of them."""

import operator

import numpy as np
from helpers.data import FLOATS, NUMBERS, few_values, nonzero, positive

from samples.pointwise import MISMATCH, binary, pointwise, symbol, unary
from samples.spec import Call, Fails, Op, T, floating

ELEMENTARY = {"result": floating, "eps": 2}
FLOATS_ONLY = {"dtypes": FLOATS, "refusal": NotImplementedError, "eps": 4}


def probabilities(rng, shape, dtype):
    return rng.uniform(0.1, 0.9, shape).astype(dtype) if dtype in FLOATS else few_values(rng, shape, dtype)


def on_floats(function):
    """NumPy would compute a function of bools in float16."""
    return lambda *args, **kwargs: function(*(x * 1.0 for x in args), **kwargs)


def power(x, y):
    return np.power(x * 1, y * 1)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def logit(x, eps=None):
    x = x if eps is None else np.where(x < eps, eps, np.minimum(x, 1 - eps))
    return np.where(x < 0.25, np.log(x / (1 - x)), np.log1p((2 * x - 1) / (1 - x)))


def xlogy(x, y):
    return np.where((x == 0) & (y == y), 0, x * np.log(y))


def softplus(x, beta=1, threshold=20):
    return np.where(x * beta > threshold, x, np.logaddexp(x * beta, 0) / beta)


def elementary(name, reference, calls, errors=()):
    reads_result = name in ("exp", "exp2", "tanh", "sigmoid", "rsqrt", "reciprocal", "tan")
    return pointwise(name, on_floats(reference), calls, errors, reads_result=reads_result, **ELEMENTARY)


def activation(name, reference, *options):
    calls = [*unary(), *(Call(T(37), **keywords) for keywords in options)]
    return pointwise(f"nn.functional.{name}", reference, calls, **FLOATS_ONLY)


EXPONENTS = (0, 1, 2, 3, 4, 5, 2.0, 0.5, -0.5, -1.0, -2.0, 1.7)
NEGATIVE_POWER = Fails(RuntimeError, T(3, dtype="int64"), -1)
POWERS = {"dtypes": NUMBERS, "eps": 2, "reads_result": True}

OPS = [
    *(elementary(name, getattr(np, name), unary()) for name in ("exp", "exp2", "expm1", "sinh", "cosh", "tanh")),
    *(elementary(name, getattr(np, name), unary(positive)) for name in ("log", "log2", "log10", "log1p")),
    elementary("rsqrt", lambda x: 1 / np.sqrt(x), unary(positive)),
    elementary("reciprocal", lambda x: 1 / x, unary(nonzero)),
    elementary("sigmoid", sigmoid, unary()),
    elementary("logit", logit, [*unary(probabilities), Call(T(37), eps=0.25), Call(T(37), eps=0.75)]),
    elementary("xlogy", xlogy, binary(positive, (3, 1.5)), MISMATCH),
    pointwise("logaddexp", np.logaddexp, binary(), MISMATCH, **FLOATS_ONLY),
    pointwise("square", lambda x: (x * 1) * x, unary(), result=lambda dtype: "int64" if dtype == "bool" else dtype),
    pointwise("pow", power, binary(positive), [*MISMATCH, NEGATIVE_POWER], **POWERS),
    symbol("x ** y", operator.pow, power, binary(positive, EXPONENTS, (2, 1.5)), [NEGATIVE_POWER], **POWERS),
    activation("softplus", softplus, {"beta": 2.5, "threshold": 3}, {"beta": -0.5}),
    activation("logsigmoid", lambda x: -np.logaddexp(-x, 0)),
    activation("silu", lambda x: np.maximum(x, -1e5) * sigmoid(x)),
    activation("elu", lambda x, alpha=1: np.where(x > 0, x, alpha * np.expm1(x)), {"alpha": 0.3}),
    activation("leaky_relu", lambda x, negative_slope=0.01: np.where(x > 0, x, negative_slope * x),
               {"negative_slope": -2}),
    Op("nn.functional.relu", lambda x: np.maximum(x, 0), [Call(T(7))], dtypes=NUMBERS),
    Op("nn.functional.sigmoid", on_floats(sigmoid), [Call(T(7))], reads_result=True, **ELEMENTARY),
    Op("nn.functional.tanh", on_floats(np.tanh), [Call(T(7))], reads_result=True, **ELEMENTARY),
]  # fmt: skip
