"""The pointwise primitives of `nn.functional`.

Each backward step takes the gradient a, the input b, and then the activation's own numbers.
"""

from __future__ import annotations

from collections.abc import Callable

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
HUBER = Pointwise("huber", "floats", lambda g, a, b: defer_mul(g, a.clamp(-b, b)))


@op(function=False)
def activate(primitive: Pointwise, input: Tensor, *numbers: Number, inplace: bool = False) -> Tensor:
    """Run an activation on a floating tensor."""
    name = primitive.name
    parsed = [parse_number(number, name) for number in numbers] if numbers else ()
    if inplace:
        return primitive(parse_floats(input, name), *parsed, out=IN_PLACE)
    return primitive(parse_floats(input, name), *parsed)
