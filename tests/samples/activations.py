"""The piecewise activations, and the rarer smooth ones."""

import numpy as np
from helpers.data import FLOATS, NUMBERS, anything

from samples.exponentials import FLOATS_ONLY, on_floats, sigmoid
from samples.pointwise import pointwise
from samples.spec import Call, Dim, Fails, Op, T, floating


def wide(rng, shape, dtype):
    """Beyond the kinks at -3, 3 and 6."""
    return anything(rng, shape, dtype) * np.array(4 if dtype in FLOATS else 1, dtype)


def activation(name, reference, *arguments, errors=(), **options):
    calls = [Call(T(37, values=wide), *args) for args in arguments or [()]]
    return pointwise(name, reference, calls, errors, **{**FLOATS_ONLY, **options})


def hardsigmoid(x):
    return np.clip(x + 3, 0, 6) / 6


def celu(x, alpha=1):
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


def selu(x):
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))


def threshold(x, limit, value):
    return np.where(x <= limit, value, x)


def tanhshrink(x):
    series = x**3 * np.polyval([62 / -2835, 17 / 315, 2 / -15, 1 / 3], x * x)
    return np.where(abs(x) < 0.02, series, np.longdouble(x) - np.tanh(np.longdouble(x))).astype("float64")


def prelu(x, weight):
    return np.where(x > 0, x, x * weight.reshape(-1, *[1] * (x.ndim - 2)))


def glu(x, dim=-1):
    values, gates = np.split(x, 2, dim)
    return values * sigmoid(gates)


F = "nn.functional."
EXACT = {"dtypes": NUMBERS, "refusal": RuntimeError, "eps": 0}

OPS = [
    activation(F + "hardtanh", lambda x, low, high: np.clip(x, low, high), (0, 2), (1, 5), **EXACT,
               errors=[Fails(ValueError, T(3), 1, 0)]),
    activation(F + "relu6", lambda x: np.clip(x, 0, 6), **EXACT),
    # PyTorch's slope is rounded to float32, so gradients are compared with it through `hardswish`.
    activation(F + "hardsigmoid", hardsigmoid, differentiable=False),
    activation(F + "hardswish", lambda x: np.maximum(x, -3) * hardsigmoid(x)),
    activation(F + "mish", lambda x: np.maximum(x, -1e5) * np.tanh(np.logaddexp(x, 0))),
    activation("hardshrink", lambda x, lambd=0.5: np.where(abs(x) <= lambd, 0, x), (), (2,)),
    activation(F + "softshrink", lambda x, lambd=0.5: x - np.clip(x, -lambd, lambd), (), (2,),
               errors=[Fails(RuntimeError, T(3), -1)]),
    activation(F + "softsign", on_floats(lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x)))),
               dtypes=NUMBERS, result=floating),
    activation(F + "tanhshrink", on_floats(tanhshrink), dtypes=NUMBERS, result=floating),
    *(activation(home + "selu", selu) for home in (F, "ctensor.")),
    *(activation(home + "celu", celu, (), (0.5,)) for home in (F, "ctensor.")),
    *(activation(home + "threshold", threshold, (1, 7), **EXACT) for home in (F, "ctensor.")),
    activation(F + "rrelu", lambda x, low, high: np.where(x > 0, x, x * (low + high) / 2), (0.25, 0.5),
               errors=[Fails(RuntimeError, T(3), 0.5, 0.25)]),
    Op("prelu", prelu, [Call(T(2, 3, 4), T(3)), Call(T(5), T(1))], [Fails(RuntimeError, T(2, 3), T(2))], **FLOATS_ONLY),
    Op(F + "glu", glu, [Call(T(3, 10)), Call(T(4, 3), Dim(0))], [Fails(RuntimeError, T(3))], **FLOATS_ONLY),
]  # fmt: skip
