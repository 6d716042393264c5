"""The pointwise functions. They differ from ctensor's own mainly in that a 0-d tensor promotes like any other."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import ctensor as ct
from ctensor._core import Tensor
from ctensor.array_api._dtypes import Scalar, result_type
from ctensor.array_api._naming import named

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]  # fmt: skip

Operand: TypeAlias = Tensor | Scalar


def _operands(x1: Operand, x2: Operand) -> list[Any]:
    """Ops promote two tensors that have dims as the standard does, and without a copy."""
    if isinstance(x1, Tensor) and isinstance(x2, Tensor) and x1.dtype != x2.dtype and not (x1.ndim and x2.ndim):
        return [x.to(result_type(x1, x2)) for x in (x1, x2)]
    return [x1, x2]


def _as_tensor(value: Operand, other: Operand) -> Tensor:
    return value if isinstance(value, Tensor) else ct.tensor(value, dtype=result_type(value, other), device="cpu")


def _unary(op: Callable[..., Tensor], name: str = "") -> Callable[[Tensor], Tensor]:
    def function(x: Tensor, /) -> Tensor:
        return op(x)

    return named(function, op, name)


def _binary(
    op: Callable[..., Tensor], name: str = "", takes_numbers: bool = True
) -> Callable[[Operand, Operand], Tensor]:
    def function(x1: Operand, x2: Operand, /) -> Tensor:
        return op(*_operands(x1, x2)) if takes_numbers else op(*_operands(_as_tensor(x1, x2), _as_tensor(x2, x1)))

    return named(function, op, name)


abs = _unary(ct.abs)
acos = _unary(ct.acos)
acosh = _unary(ct.acosh)
asin = _unary(ct.asin)
asinh = _unary(ct.asinh)
atan = _unary(ct.atan)
atanh = _unary(ct.atanh)
bitwise_invert = _unary(ct.bitwise_not, "bitwise_invert")
ceil = _unary(ct.ceil)
conj = _unary(ct.conj)
cos = _unary(ct.cos)
cosh = _unary(ct.cosh)
exp = _unary(ct.exp)
expm1 = _unary(ct.expm1)
floor = _unary(ct.floor)
imag = _unary(ct.imag)
isfinite = _unary(ct.isfinite)
isinf = _unary(ct.isinf)
isnan = _unary(ct.isnan)
log = _unary(ct.log)
log10 = _unary(ct.log10)
log1p = _unary(ct.log1p)
log2 = _unary(ct.log2)
logical_not = _unary(ct.logical_not)
negative = _unary(ct.neg, "negative")
positive = _unary(ct.positive)
real = _unary(ct.real)
reciprocal = _unary(ct.reciprocal)
signbit = _unary(ct.signbit)
sin = _unary(ct.sin)
sinh = _unary(ct.sinh)
sqrt = _unary(ct.sqrt)
square = _unary(ct.square)
tan = _unary(ct.tan)
tanh = _unary(ct.tanh)
trunc = _unary(ct.trunc)

add = _binary(ct.add)
atan2 = _binary(ct.atan2)
bitwise_and = _binary(ct.bitwise_and)
bitwise_left_shift = _binary(ct.bitwise_left_shift)
bitwise_or = _binary(ct.bitwise_or)
bitwise_right_shift = _binary(ct.bitwise_right_shift)
bitwise_xor = _binary(ct.bitwise_xor)
copysign = _binary(ct.copysign, takes_numbers=False)
divide = _binary(ct.div, "divide")
equal = _binary(ct.eq, "equal")
greater = _binary(ct.gt, "greater")
greater_equal = _binary(ct.ge, "greater_equal")
hypot = _binary(ct.hypot, takes_numbers=False)
less = _binary(ct.lt, "less")
less_equal = _binary(ct.le, "less_equal")
logaddexp = _binary(ct.logaddexp, takes_numbers=False)
logical_and = _binary(ct.logical_and)
logical_or = _binary(ct.logical_or)
logical_xor = _binary(ct.logical_xor)
maximum = _binary(ct.maximum)
minimum = _binary(ct.minimum)
multiply = _binary(ct.mul, "multiply")
nextafter = _binary(ct.nextafter, takes_numbers=False)
not_equal = _binary(ct.ne, "not_equal")
pow = _binary(ct.pow)
remainder = _binary(ct.remainder)
subtract = _binary(ct.sub, "subtract")


def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """Divide and round down. With an infinite operand that is `floor(x1 / x2)`, where `//` follows Python."""
    quotient = ct.floor_divide(*_operands(x1, x2))
    if not quotient.is_floating_point():
        return quotient
    return ct.where(isinf(_as_tensor(x1, quotient)) | isinf(_as_tensor(x2, quotient)), divide(x1, x2), quotient)


def round(x: Tensor, /) -> Tensor:
    """Round to the nearest whole number, or each part of a complex one. A tie goes to the even."""
    return ct.complex(x.real.round(), x.imag.round()) if ct.is_complex(x) else x.round()


def sign(x: Tensor, /) -> Tensor:
    """Return `x` over its magnitude, or 0 for 0. NaN stays."""
    if ct.is_complex(x):
        return ct.where(x == 0, 0, x.sgn())  # without the signs of zeros
    return ct.where(x.isnan(), x, x.sign()) if x.is_floating_point() else x.sign()


def clip(x: Tensor, /, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    """Return `x` within the bounds, in its own dtype."""
    return ct.clone(x) if min is None and max is None else ct.clamp(x, min, max).to(x.dtype)


def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1` where `condition` holds, and `x2` elsewhere."""
    first, second = _operands(x1, x2)
    return ct.where(condition, first, second)  # type: ignore[no-any-return]
