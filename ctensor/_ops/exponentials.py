"""Exponentials, logarithms, powers, and the hyperbolic and logistic functions."""

from __future__ import annotations

from math import nan
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._core import (
    Pointwise,
    Tensor,
    binary,
    defer_mul,
    grad_div,
    grad_mul,
    is_tracked,
    op,
    parse_number,
    parse_operand,
    unary,
    widened,
)
from ctensor._ops.arithmetic import CLAMP, HYPOT, SQRT, WHERE, dtype_name, in_dtype_of, require_floats
from ctensor._typing import Number, Operand

_LN_2, _LOG2_E, _LOG10_E = 0.6931471805599453, 1.4426950408889634, 0.4342944819032518

# `grad_mul` of a gradient and a derivative, times a number.
grad_mul_scaled: Pointwise = Pointwise(
    "grad_mul_scaled", "floats", lambda g, b, c: grad_mul_scaled(g, b, c), lambda g, a, c: grad_mul_scaled(g, a, c)
)

# Exponentials and logarithms

EXP = unary(
    Pointwise("exp", "floats", lambda g, y: defer_mul(g, y), rounds_once=True), "Return e to the power of `input`."
)
unary(Pointwise("exp2", "floats", lambda g, y: grad_mul_scaled(g, y, _LN_2)), "Return 2 to the power of `input`.")
unary(Pointwise("expm1", "floats", lambda g, x: defer_mul(g, EXP(x))), "Return `exp(input) - 1`, accurate near 0.")
LOG = unary(Pointwise("log", "floats", lambda g, x: grad_div(g, x), rounds_once=True), "Return the natural logarithm.")
unary(Pointwise("log2", "floats", lambda g, x: grad_div(g * _LOG2_E, x)), "Return the logarithm to base 2.")
unary(Pointwise("log10", "floats", lambda g, x: grad_div(g * _LOG10_E, x)), "Return the logarithm to base 10.")
unary(Pointwise("log1p", "floats", lambda g, x: grad_div(g, x + 1)), "Return `log(1 + input)`, accurate near 0.")
XLOGY = binary(
    Pointwise(
        "xlogy",
        "floats",
        lambda g, a, b: defer_mul(WHERE((a == 0) & (b <= 0), 0, g), LOG(in_dtype_of(g, b))),
        lambda g, a, b: defer_mul(g, grad_div(a, b)),
    ),
    "Return `input * log(other)`, which is 0 where `input` is 0 unless `other` is NaN.",
)

# exp(a) / (exp(a) + exp(b)), from the operands, since their logaddexp is rounded.
LOGADDEXP_SLOPE = Pointwise(
    "logaddexp_slope", "floats", lambda g, y: SIGMOID_BACKWARD(g, y), lambda g, y: SIGMOID_BACKWARD(-g, y)
)
LOGADDEXP = Pointwise(
    "logaddexp",
    "floats",
    lambda g, a, b: defer_mul(g, LOGADDEXP_SLOPE(a, b)),
    lambda g, a, b: defer_mul(g, LOGADDEXP_SLOPE(b, a)),
)


@op(method=True, out=True)
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """Return `log(exp(input) + exp(other))`, without overflow."""
    require_floats(input, other, "logaddexp")
    return LOGADDEXP(input, other)


LOGADDEXP2 = Pointwise(
    "logaddexp2",
    "floats",
    lambda g, a, b: defer_mul(g, _binary_share(in_dtype_of(g, a), in_dtype_of(g, b))),
    lambda g, a, b: defer_mul(g, _binary_share(in_dtype_of(g, b), in_dtype_of(g, a))),
)


def _binary_share(own: Tensor, other: Tensor) -> Tensor:
    """Return `2**own / (2**own + 2**other)`. Equal infinities are 0 apart."""
    return (WHERE((own == other) & own.isinf(), 0, own - other) * _LN_2).sigmoid()


@op(method=True, out=True)
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """Return `log2(2**input + 2**other)`, without overflow."""
    require_floats(input, other, "logaddexp2")
    return LOGADDEXP2(input, other)


LDEXP: Pointwise = binary(
    Pointwise("ldexp", "floats", lambda g, b: LDEXP(g, b), lambda g, a, b: grad_mul_scaled(g, LDEXP(a, b), _LN_2)),
    "Return `input * 2**other`. That power itself need not fit the dtype.",
)
BINARY_EXPONENT = Pointwise("frexp", "floats", kernel="binary_exponent")


class MantissaAndExponent(NamedTuple):
    """The result of `frexp`."""

    mantissa: Tensor
    exponent: Tensor


@op(method=True, out=True)
def frexp(input: Tensor) -> MantissaAndExponent:
    """Return `(mantissa, exponent)`, the inverse of `ldexp`: magnitudes in [0.5, 1), and int32 powers of two."""
    exponent = BINARY_EXPONENT(_core.parse_floats(input, "frexp").detach())
    return MantissaAndExponent(LDEXP(input, -exponent), exponent.int())


# Powers

INTEGER_POW = Pointwise("pow", "not_bool", kernel="integer_pow", minds_wrapping=True)
POW: Pointwise = Pointwise(
    "pow",
    "floats",
    lambda g, a, b: _base_gradient(g, a, b),
    lambda g, a, b, y: defer_mul(WHERE((b == 0) & (a == 0), 0, g), XLOGY(y, a)),
)
FIRST_POWER = Pointwise("pow", "floats", lambda g, a: _base_gradient(g, a, 1), kernel="mul")
_CHEAP_POWERS: dict[float, Pointwise] = {
    2: Pointwise("pow", "floats", lambda g, x: _base_gradient(g, x, 2), kernel="square"),
    3: Pointwise("pow", "floats", lambda g, x: _base_gradient(g, x, 3), kernel="cube"),
    4: Pointwise("pow", "floats", lambda g, x: _base_gradient(g, x, 4), kernel="fourth_power"),
    -2: Pointwise("pow", "floats", lambda g, x: _base_gradient(g, x, -2), kernel="reciprocal_square"),
    -1: unary(
        Pointwise("reciprocal", "floats", lambda g, y: grad_mul_scaled(g, _power(y, 2), -1)), "Return `1 / input`."
    ),
    0.5: SQRT,
    -0.5: unary(
        Pointwise("rsqrt", "floats", lambda g, y: grad_mul_scaled(g, _power(y, 3), -0.5)), "Return `1 / sqrt(input)`."
    ),
}


def _base_gradient(g: Tensor, base: Tensor, exponent: Tensor | float) -> Any:
    """Return the contribution of `base ** exponent` to its base. It is 0 for an exponent of 0, even at a base of 0."""
    if isinstance(exponent, Tensor):
        exponent = in_dtype_of(g, exponent)
        return defer_mul(g, grad_mul(exponent, POW(base, exponent - 1)))
    if is_tracked(base):  # even a constant stays a function of the base, so that every higher derivative exists
        if exponent == 0:
            return grad_mul(_power(base, 0) * 0, g)
        return grad_mul_scaled(g, _power(base, exponent - 1), exponent)
    if exponent == 0:
        return g.new_zeros(base.shape)
    return g if exponent == 1 else grad_mul_scaled(g, base if exponent == 2 else _power(base, exponent - 1), exponent)


def _power(base: Tensor | float, exponent: Tensor | float) -> Tensor:
    dtype = _core.result_type(base, exponent)
    if isinstance(exponent, Tensor) or not isinstance(base, Tensor):
        return (POW if dtype.is_floating_point else INTEGER_POW)(base, exponent)
    if exponent == 1:
        return FIRST_POWER(base, exponent) if is_tracked(base) else base * exponent
    if dtype.is_floating_point:
        cheap = _CHEAP_POWERS.get(exponent)
        return POW(base, exponent) if cheap is None else cheap(base)
    if exponent < 0:
        raise RuntimeError("pow: integers cannot be raised to a negative integer power; cast to a floating dtype")
    if not _core.dtype_holds(dtype, exponent):
        raise RuntimeError(f"pow: the exponent overflows {dtype_name(dtype)}")
    if dtype == _core.bool:
        return base | True
    return base * base if exponent == 2 and dtype == base.dtype else INTEGER_POW(base, exponent)


@op(name="pow", method=True, inplace=True, out=True)
def _pow(input: Operand, exponent: Operand) -> Tensor:
    """Raise `input` to the power of `exponent`. Either may be a number; -2, -1, -0.5, 0.5, 1, 2, 3 and 4 are cheap."""
    if type(exponent) is int and exponent == 2 and isinstance(input, Tensor) and input.dtype.is_floating_point:
        return _CHEAP_POWERS[2](input)  # by far the commonest
    base = parse_operand(input, "pow")
    result = _power(base, parse_operand(exponent, "pow"))
    return result if isinstance(base, Tensor) else result.contiguous()  # as in PyTorch


@op(method=True, out=True)
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """Return `input ** exponent`, computed in float64 and of that dtype."""
    base, power = (parse_operand(x, "float_power") for x in (input, exponent))
    if not isinstance(base, Tensor) and not isinstance(power, Tensor):
        raise TypeError("float_power: at least one operand must be a tensor")
    return _pow(*(x.double() if isinstance(x, Tensor) else float(x) for x in (base, power)))


@op(function=False, method=True)
def float_power_(self: Tensor, exponent: Operand) -> Tensor:
    """The in-place form of `float_power`, for a float64 tensor."""
    if self.dtype != _core.float64:
        raise RuntimeError(f"float_power_: the result is float64, but the tensor is {dtype_name(self.dtype)}")
    return self.pow_(parse_operand(exponent, "float_power_"))


@op(method=True, inplace=True, out=True)
def square(input: Tensor) -> Tensor:
    """Return `input ** 2`."""
    return _power(input, 2)


# Hyperbolic and logistic functions. A backward step takes the gradient and the result.

TANH_BACKWARD: Pointwise = Pointwise(
    "tanh_backward", "floats", lambda g, b: TANH_BACKWARD(g, b), lambda g, a, b: defer_mul(g, grad_mul_scaled(a, b, -2))
)
SIGMOID_BACKWARD: Pointwise = Pointwise(
    "sigmoid_backward",
    "floats",
    lambda g, b: SIGMOID_BACKWARD(g, b),
    lambda g, a, b: defer_mul(g, grad_mul_scaled(a, 0.5 - b, 2)),
)
unary(Pointwise("sinh", "floats", lambda g, x: defer_mul(g, x.cosh())), "Return the hyperbolic sine.")
unary(Pointwise("cosh", "floats", lambda g, x: defer_mul(g, x.sinh())), "Return the hyperbolic cosine.")
unary(Pointwise("tanh", "floats", lambda g, y: TANH_BACKWARD(g, y), rounds_once=True), "Return the hyperbolic tangent.")
# The first two rules form no square, which would overflow long before the derivative underflows.
unary(
    Pointwise("asinh", "floats", lambda g, x: grad_div(g, HYPOT(x, 1))),
    "Return the inverse hyperbolic sine.",
    "arcsinh",
)
unary(
    Pointwise("acosh", "floats", lambda g, x: grad_div(g, SQRT(x - 1) * SQRT(x + 1))),
    "Return the inverse hyperbolic cosine.",
    "arccosh",
)
unary(
    Pointwise("atanh", "floats", lambda g, x: grad_div(g, (1 - x) * (1 + x))),
    "Return the inverse hyperbolic tangent.",
    "arctanh",
)
unary(
    Pointwise("sigmoid", "floats", lambda g, y: SIGMOID_BACKWARD(g, y), rounds_once=True),
    "Return `1 / (1 + exp(-input))`.",
)
LOGIT = Pointwise("logit", "floats", lambda g, x, y: grad_div(g, WHERE(y == y, x * (1 - x), nan)))


@op(method=True, inplace=True, out=True)
def logit(input: Tensor, eps: Number | None = None) -> Tensor:
    """Return `log(input / (1 - input))`, the inverse of `sigmoid`. With `eps`, first clamp to [eps, 1 - eps]."""
    margin = -1.0 if eps is None else float(parse_number(eps, "logit"))
    if margin < 0:
        return LOGIT(input)
    x = widened(input)  # in 16 bits, 1 - eps may round to 1
    clamped = CLAMP(x, margin, 1 - margin)
    # As in PyTorch, if the bounds cross, the lower one is tried first.
    result = LOGIT(WHERE(x < margin, margin, clamped) if margin > 0.5 else clamped)
    return result if x is input else result.to(input.dtype)
