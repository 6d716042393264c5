"""The pointwise primitives of `nn.functional`.

Each backward step takes the gradient a, the input b, and then the activation's own numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf, nan

from ctensor import _core
from ctensor._core import IN_PLACE, Pointwise, Tensor, defer_mul, grad_mul, op, parse_floats, parse_number
from ctensor._ops import second_derivatives
from ctensor._ops.arithmetic import WHERE
from ctensor._ops.exponentials import grad_mul_scaled
from ctensor._typing import Number


def _sigmoid_slope(x: Tensor) -> Tensor:
    return x.sigmoid() * (-x).sigmoid()


def _smooth(name: str, kernel: str, second_derivative: Callable[[Tensor], Tensor]) -> Pointwise:
    """Define an activation without numbers, from its kernel and `<kernel>_backward`."""
    backward: Pointwise = Pointwise(
        f"{name}_backward",
        "floats",
        lambda g, b: backward(g, b),
        lambda g, a, b: defer_mul(g, grad_mul(a, second_derivative(b))),
        kernel=f"{kernel}_backward",
    )
    return Pointwise(name, "floats", lambda g, x: backward(g, x), kernel=kernel, rounds_once=True)


GELU = _smooth("gelu", "gelu", second_derivatives.gelu)
GELU_TANH = _smooth("gelu", "gelu_tanh", second_derivatives.gelu_tanh)
SILU = _smooth("silu", "silu", lambda x: grad_mul(_sigmoid_slope(x), 2 - x * (x * 0.5).tanh()))

SOFTPLUS_BACKWARD: Pointwise = Pointwise(
    "softplus_backward",
    "floats",
    lambda g, b, c, d: SOFTPLUS_BACKWARD(g, b, c, d),
    lambda g, a, b, c, d: defer_mul(WHERE(b * c > d, 0, g), grad_mul_scaled(a, _sigmoid_slope(b * c), c)),
)
SOFTPLUS, LOGSIGMOID = (
    Pointwise(name, "floats", lambda g, a, b, c: SOFTPLUS_BACKWARD(g, a, b, c), kernel="softplus", rounds_once=True)
    for name in ("softplus", "logsigmoid")
)

ELU_BACKWARD: Pointwise = Pointwise(
    "elu_backward", "floats", lambda g, b, c: ELU_BACKWARD(g, b, c), lambda g, b, y: defer_mul(WHERE(b > 0, 0, g), y)
)
ELU = Pointwise("elu", "floats", lambda g, a, b: ELU_BACKWARD(g, a, b), rounds_once=True)

LEAKY_RELU_BACKWARD: Pointwise = Pointwise(
    "leaky_relu_backward", "floats", lambda g, b, c: LEAKY_RELU_BACKWARD(g, b, c)
)
LEAKY_RELU = Pointwise("leaky_relu", "floats", lambda g, a, b: LEAKY_RELU_BACKWARD(g, a, b), rounds_once=True)
# The slope is a tensor here.
PRELU_BACKWARD: Pointwise = Pointwise(
    "prelu_backward",
    "floats",
    lambda g, b, c: PRELU_BACKWARD(g, b, c),
    None,
    lambda g, a, b: defer_mul(WHERE(b > 0, 0, g), a),
    kernel="leaky_relu_backward",
)
PRELU = Pointwise(
    "prelu",
    "floats",
    lambda g, a, b: PRELU_BACKWARD(g, a, b),
    lambda g, a: defer_mul(g, WHERE(a > 0, 0, a)),
    kernel="leaky_relu",
)

SELU = _smooth("selu", "selu", lambda x: WHERE(x > 0, 0, x.clamp_max(0).exp() * 1.7580993408473768))
MISH = _smooth("mish", "mish", lambda x: _mish_curvature(x.clamp(-800, 800)))
CELU_BACKWARD: Pointwise = Pointwise(
    "celu_backward",
    "floats",
    lambda g, b, c: CELU_BACKWARD(g, b, c),
    lambda g, b, c, y: defer_mul(WHERE(b > 0, 0, g), y / c),
)
CELU = Pointwise("celu", "floats", lambda g, a, b: CELU_BACKWARD(g, a, b), rounds_once=True)
GLU: Pointwise = Pointwise(
    "glu", "floats", lambda g, b: defer_mul(g, b.sigmoid()), lambda g, a, b: defer_mul(g, a * _sigmoid_slope(b))
)
SOFTSIGN = Pointwise("softsign", "floats", lambda g, x: defer_mul(g, (x.abs() + 1) ** -2))
TANHSHRINK = Pointwise("tanhshrink", "floats", lambda g, x: defer_mul(g, x.tanh().square()))


def _mish_curvature(x: Tensor) -> Tensor:
    softplus, sigmoid = SOFTPLUS(x, 1, inf), x.sigmoid()
    return softplus.cosh() ** -2 * sigmoid * (2 + x * ((-x).sigmoid() - 2 * softplus.tanh() * sigmoid))


# Gives the gradient where the input lies strictly between two bounds. A bound of NaN is none.
BETWEEN: Pointwise = Pointwise("hardtanh_backward", "floats", lambda g, b, c, d: BETWEEN(g, b, c, d))
HARDTANH = Pointwise("hardtanh", "not_bool", lambda g, a, b, c: BETWEEN(g, a, b, c), kernel="clamp", rounds_once=True)
HARDSIGMOID = Pointwise("hardsigmoid", "floats", lambda g, x: BETWEEN(g / 6, x, -3, 3))
HARDSWISH = _smooth("hardswish", "hardswish", lambda x: BETWEEN(x.new_full((), 1 / 3), x, -3, 3))
THRESHOLD: Pointwise = Pointwise("threshold", "floats", lambda g, a, b: BETWEEN(g, a, b, nan), rounds_once=True)
SHRINK_BACKWARD: Pointwise = Pointwise("shrink_backward", "floats", lambda g, b, c: SHRINK_BACKWARD(g, b, c))
HARDSHRINK, SOFTSHRINK = (
    Pointwise(name, "floats", lambda g, a, b: SHRINK_BACKWARD(g, a, b), rounds_once=True)
    for name in ("hardshrink", "softshrink")
)
HUBER = Pointwise("huber", "floats", lambda g, a, b: defer_mul(g, a.clamp(-b, b)))


def activate(primitive: Pointwise, input: Tensor, *numbers: Number, inplace: bool = False) -> Tensor:
    """Run an activation on a floating tensor."""
    name = primitive.name
    parsed = [parse_number(number, name) for number in numbers] if numbers else ()
    if inplace:
        return primitive(parse_floats(input, name), *parsed, out=IN_PLACE)
    return primitive(parse_floats(input, name), *parsed)


def applied(primitive: Pointwise, input: Tensor, *others: Tensor | float, inplace: bool = False) -> Tensor:
    """Run an activation on operands that have been checked, and that may be integers."""
    return primitive(input, *others, out=IN_PLACE if inplace else None)


@op(method=True, out=True)
def hardshrink(input: Tensor, lambd: Number = 0.5) -> Tensor:
    """Replace the values within `lambd` of zero by zero."""
    return activate(HARDSHRINK, input, lambd)


@op(method=True, out=True)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Multiply negative values by `weight`, which has one element, or one for each channel along dim 1."""
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels) or weight.dtype != input.dtype:
        raise RuntimeError(
            f"prelu: expected a vector of 1 or {channels} slopes of {input.dtype} for the shape {tuple(input.shape)}, "
            f"not {weight.dtype} of {tuple(weight.shape)}"
        )
    shape = [weight.numel() if d == 1 else 1 for d in range(input.ndim)]
    return PRELU(parse_floats(input, "prelu"), weight.rename(None).reshape(shape))


@op(inplace_function=True)
def selu(input: Tensor) -> Tensor:
    """Return the scaled `elu` that keeps a mean of 0 and a variance of 1."""
    return activate(SELU, input)


@op(inplace_function=True)
def celu(input: Tensor, alpha: Number = 1.0) -> Tensor:
    """Replace each negative value x by `alpha * (exp(x / alpha) - 1)`."""
    if parse_number(alpha, "celu") == 0:
        raise RuntimeError("celu: alpha must not be zero")
    return activate(CELU, input, alpha)


@op(inplace_function=True)
def threshold(input: Tensor, threshold: Number, value: Number) -> Tensor:
    """Replace the values that are not above `threshold` by `value`."""
    limit, filler = parse_number(threshold, "threshold"), parse_number(value, "threshold")
    if input.dtype == _core.bool:
        raise NotImplementedError("threshold: not defined for bool")
    return THRESHOLD(input, limit, filler) if input.is_floating_point() else input.masked_fill(input <= limit, filler)
