"""The arithmetic that is not the operators' own: remainders, signs, roots, extremes, choices and fused steps."""

from __future__ import annotations

import math
from warnings import warn

from ctensor import _core
from ctensor._core import (
    Pointwise,
    Tensor,
    binary,
    defer_mul,
    grad_div,
    op,
    parse_number,
    parse_operand,
    unary,
)
from ctensor._typing import Number, Operand, Out


def is_inexact(dtype: _core.DType) -> bool:
    """Tell whether a dtype is floating or complex."""
    return dtype.is_floating_point or dtype.is_complex


def require_floats(a: Operand, b: Operand, name: str) -> None:
    """Raise unless the operands promote to a floating or complex dtype."""
    if not is_inexact(dtype := _core.result_type(a, b)):
        raise NotImplementedError(f"{name}: not defined for {dtype_name(dtype)}; cast to a floating dtype")


def in_dtype_of(g: Tensor, operand: Tensor | float) -> Tensor:
    """Return an operand as a tensor of the gradient's dtype, so that a function of it alone is as precise."""
    return operand.to(g.dtype) if isinstance(operand, Tensor) else g.new_full((), operand)


def dtype_name(dtype: _core.DType) -> str:
    """Return "float32" and the like, for error messages."""
    return str(dtype).partition(".")[2]


binary(
    Pointwise("remainder", "division", lambda g: g, lambda g, a, b: defer_mul(g, -_core.floor_divide(a, b))),
    "Return the remainder that has the divisor's sign, as `%` does.",
)
FMOD: Pointwise = binary(  # its quotient is not trunc(a / b), which may have been rounded up to an integer
    Pointwise("fmod", "division", lambda g: g, lambda g, a, b: defer_mul(g, ((FMOD(a, b) - a) / b).round())),
    "Return the remainder that has the dividend's sign.",
)
binary(Pointwise("gcd", "bits"), "Return the greatest common divisor of integers.")
binary(Pointwise("lcm", "bits"), "Return the least common multiple of integers.")
SIGN = unary(Pointwise("sign", "any"), "Return -1, 0 or 1 by the sign, and 0 for NaN; `z / abs(z)` if complex.", "sgn")
unary(
    Pointwise("abs", "numbers", lambda g, x: defer_mul(g, SIGN(x)), rounds_once=True),
    "Return the absolute value.",
    "absolute",
)
SQRT: Pointwise = unary(
    Pointwise("sqrt", "floats", lambda g, y: grad_div(g, y + y), rounds_once=True), "Return the square root."
)
RELU_BACKWARD: Pointwise = Pointwise("relu_backward", "floats", lambda g, b: RELU_BACKWARD(g, b))
unary(
    Pointwise("relu", "numbers", lambda g, y: RELU_BACKWARD(g, y), rounds_once=True), "Replace negative values by zero."
)


@op(method=True, out=True)
def positive(input: Tensor) -> Tensor:
    """Return the tensor itself."""
    if input.dtype == _core.bool:
        raise RuntimeError("positive: not defined for bool")
    return input


@op(out=True)
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Return `other - alpha * input`."""
    return _core.sub(parse_operand(other, "rsub"), input, alpha=parse_number(alpha, "rsub"))


unary(Pointwise("signbit", "any"), "Tell which elements have a minus sign, as -0 has.")
COPYSIGN: Pointwise = Pointwise(
    "copysign", "floats", lambda g, a, b: defer_mul(g, SIGN(a) * SIGN(COPYSIGN(a, b))), rounds_once=True
)


@op(method=True, inplace=True, direct=True)
def copysign(input: Tensor, other: Operand, *, out: Out = None) -> Tensor:
    """Return the magnitudes of `input` with the signs of `other`."""
    signs = other if isinstance(other, Tensor) else math.copysign(1, parse_number(other, "copysign"))
    return COPYSIGN(input, signs, out=out)


def _cosine(leg: Tensor, other_leg: Tensor) -> Tensor:
    """Return `leg / hypot(leg, other_leg)`, and 0 at the origin. Scaling the legs keeps that length in range."""
    scale = leg.detach().abs().maximum(other_leg.detach().abs())
    leg, other_leg = grad_div(leg, scale), grad_div(other_leg, scale)
    return grad_div(leg, HYPOT(leg, other_leg))


HYPOT: Pointwise = Pointwise(
    "hypot",
    "floats",
    lambda g, a, b: defer_mul(g, _cosine(in_dtype_of(g, a), in_dtype_of(g, b))),
    lambda g, a, b: defer_mul(g, _cosine(in_dtype_of(g, b), in_dtype_of(g, a))),
)


@op(method=True, inplace=True, direct=True)
def hypot(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`. Nothing overflows unless the result does."""
    require_floats(input, other, "hypot")
    return HYPOT(input, other, out=out)


# Several steps in one pass

ADDCMUL = Pointwise(
    "addcmul", "any", lambda g: g, lambda g, c, d: defer_mul(g * d, c), lambda g, b, d: defer_mul(g * d, b)
)
ADDCDIV = Pointwise(
    "addcdiv", "floats", lambda g: g, lambda g, c, d: grad_div(g * d, c), lambda g, b, c, d: defer_mul(g * d, b / c, -c)
)
LERP = Pointwise(
    "lerp",
    "floats",
    lambda g, c: defer_mul(g, 1 - c),
    lambda g, c: defer_mul(g, c),
    lambda g, a, b: defer_mul(g, b - a),
)


@op(method=True, inplace=True, direct=True)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Out = None) -> Tensor:
    """Return `input + value * tensor1 * tensor2`, in one pass."""
    factor = parse_number(value, "addcmul")
    if not (is_inexact(input.dtype) or is_inexact(tensor1.dtype) or is_inexact(tensor2.dtype)):
        if input.dtype == tensor1.dtype == tensor2.dtype == _core.bool:
            raise NotImplementedError("addcmul: not defined for bool alone")
        factor = int(factor)
    return ADDCMUL(input, tensor1, tensor2, factor, out=out)


@op(method=True, inplace=True, direct=True)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Out = None) -> Tensor:
    """Return `input + value * tensor1 / tensor2`, in one pass."""
    require_floats(tensor1, tensor2, "addcdiv")
    return ADDCDIV(input, tensor1, tensor2, parse_number(value, "addcdiv"), out=out)


@op(method=True, inplace=True, direct=True)
def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Out = None) -> Tensor:
    """Return `input + weight * (end - input)`, which is exact at weights of 0 and 1."""
    require_floats(input, end, "lerp")
    return LERP(input, end, parse_operand(weight, "lerp"), out=out)


# Choosing

WHERE: Pointwise = Pointwise(
    "where", "any", None, lambda g, a: WHERE(a, g, 0), lambda g, a: WHERE(a, 0, g), rounds_once=True
)


def only_where(condition: Tensor, g: Tensor) -> Tensor:
    """Return `g` where `condition` holds, and 0 elsewhere."""
    return WHERE(condition, g, 0)


@op(out=True)
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Tensor:
    """Return `input` where the bool tensor `condition` holds, and `other` elsewhere; or without them, its indices."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)  # type: ignore[return-value]
    if condition.dtype is not _core.bool:
        if condition.dtype is not _core.uint8:
            raise RuntimeError(f"where: the condition must be bool, not {dtype_name(condition.dtype)}")
        warn("where: a uint8 condition is deprecated; use a bool one", stacklevel=2)
        condition = condition.bool()
    return WHERE(condition, parse_operand(input, "where"), parse_operand(other, "where"))


@op(name="where", function=False, method=True, out=True)
def _where_method(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """Return this tensor where `condition` holds, and `other` elsewhere."""
    return where(condition, self, other)


# Takes the gradient and two operands. It gives the gradient where the first is the larger, and half of it at a tie.
IF_LARGER: Pointwise = Pointwise("maximum_backward", "floats", lambda g, b, c: IF_LARGER(g, b, c))


def _choice(name: str, domain: str, kernel: str, *rules: _core.PointwiseRule) -> Pointwise:
    return Pointwise(name, domain, *rules, kernel=kernel, rounds_once=True, minds_wrapping=True)


binary(
    _choice("maximum", "any", "maximum", lambda g, a, b: IF_LARGER(g, a, b), lambda g, a, b: IF_LARGER(g, b, a)),
    "Return the larger of each pair. NaN wins, and +0 is above -0.",
    inplace=False,
)
binary(
    _choice("minimum", "any", "minimum", lambda g, a, b: IF_LARGER(g, b, a), lambda g, a, b: IF_LARGER(g, a, b)),
    "Return the smaller of each pair. NaN wins, and -0 is below +0.",
    inplace=False,
)
FMAX = Pointwise(
    "fmax",
    "any",
    lambda g, a, b: WHERE((a >= b) | b.isnan(), g, 0),
    lambda g, a, b: WHERE((a >= b) | b.isnan(), 0, g),
    rounds_once=True,
)
FMIN = Pointwise(
    "fmin",
    "any",
    lambda g, a, b: WHERE((a <= b) | b.isnan(), g, 0),
    lambda g, a, b: WHERE((a <= b) | b.isnan(), 0, g),
    rounds_once=True,
)
HEAVISIDE = Pointwise("heaviside", "any", None, lambda g, a: only_where(a == 0, g), rounds_once=True)


@op(method=True, direct=True)
def fmax(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor:
    """Return the larger of each pair. Unlike in `maximum`, NaN loses."""
    return FMAX(input, other, out=out)


@op(method=True, direct=True)
def fmin(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor:
    """Return the smaller of each pair. Unlike in `minimum`, NaN loses."""
    return FMIN(input, other, out=out)


@op(method=True, inplace=True, out=True)
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 1 where `input` is positive, `values` where it is zero, and 0 elsewhere."""
    if input.dtype != values.dtype:
        raise RuntimeError(f"heaviside: the dtypes {input.dtype} and {values.dtype} differ")
    return HEAVISIDE(input.detach(), values)


# Unlike `maximum`, a clamp gives the whole gradient at a tie to its input.
CLAMP_MIN = _choice("clamp", "any", "maximum", lambda g, a, b: WHERE(a >= b, g, 0), lambda g, a, b: WHERE(a < b, g, 0))
CLAMP_MAX = _choice("clamp", "any", "minimum", lambda g, a, b: WHERE(a <= b, g, 0), lambda g, a, b: WHERE(a > b, g, 0))
CLAMP = _choice(
    "clamp",
    "not_bool",
    "clamp",
    lambda g, a, b, c: only_where((a >= b) & (a <= c), g),
    lambda g, a, b, c: only_where((a < b) & (b < c), g),
    lambda g, a, b, c: only_where((a > c) | (c < b), g),
)


def _parse_bound(x: Tensor, bound: Operand | None) -> Tensor | float:
    parsed = parse_operand(bound, "clamp")
    if type(parsed) is int and not _core.dtype_holds(x.dtype, parsed):
        raise RuntimeError(f"clamp: a bound overflows {dtype_name(x.dtype)}")
    return parsed


@op(method=True, inplace=True, direct=True, aliases="clip")
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Out = None) -> Tensor:
    """Limit the values to [min, max]. Either bound may be a number, a tensor or absent. If they cross, `max` wins."""
    if min is None and max is None:
        raise RuntimeError("clamp: at least one of min and max is needed")
    if min is None:
        return CLAMP_MAX(input, _parse_bound(input, max), out=out)
    if max is None:
        return CLAMP_MIN(input, _parse_bound(input, min), out=out)
    return CLAMP(input, _parse_bound(input, min), _parse_bound(input, max), out=out)


@op(method=True, inplace=True, direct=True)
def clamp_min(input: Tensor, min: Operand, *, out: Out = None) -> Tensor:
    """Raise the values to at least `min`."""
    return CLAMP_MIN(input, _parse_bound(input, min), out=out)


@op(method=True, inplace=True, direct=True)
def clamp_max(input: Tensor, max: Operand, *, out: Out = None) -> Tensor:
    """Lower the values to at most `max`."""
    return CLAMP_MAX(input, _parse_bound(input, max), out=out)
