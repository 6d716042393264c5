"""Pointwise functions that are composed of other ops, and so have neither a kernel nor a rule of their own."""

from __future__ import annotations

from math import inf, pi

from ctensor import _core
from ctensor._core import Tensor, op, parse_tensor
from ctensor._ops.arithmetic import where
from ctensor._ops.norms import vector_norm
from ctensor._typing import Number
from ctensor.autograd import no_grad

_INTEGER_OF_SIZE = {2: _core.int16, 4: _core.int32, 8: _core.int64}
_LOG_2 = 0.6931471805599453
_HUGE = 1 << 28  # from here on, x * x + 1 rounds to x * x in float64


def _floating(x: Tensor, op: str) -> Tensor:
    return x if parse_tensor(x, op).is_floating_point() else x.to(_core.get_default_dtype())


def _paired(a: Tensor, b: Tensor, op: str) -> tuple[Tensor, ...]:
    """Return the operands in their common dtype and shape."""
    dtype = _core.result_type(parse_tensor(a, op), parse_tensor(b, op))
    try:
        return tuple(_core.broadcast_tensors(a.to(dtype), b.to(dtype)))
    except RuntimeError:
        raise RuntimeError(f"{op}: the shapes {tuple(a.shape)} and {tuple(b.shape)} do not broadcast") from None


@op(method=True, out=True)
def isposinf(input: Tensor) -> Tensor:
    """Tell which elements are inf."""
    return parse_tensor(input, "isposinf") == inf


@op(method=True, out=True)
def isneginf(input: Tensor) -> Tensor:
    """Tell which elements are -inf."""
    return parse_tensor(input, "isneginf") == -inf


@op(method=True, out=True)
def signbit(input: Tensor) -> Tensor:
    """Tell which elements have a minus sign, as -0 has."""
    x = parse_tensor(input, "signbit").detach()
    return (x.view(_INTEGER_OF_SIZE[x.itemsize]) if x.is_floating_point() else x) < 0


@op(method=True, inplace=True, out=True)
def copysign(input: Tensor, other: Number) -> Tensor:
    """Return the magnitudes of `input` with the signs of `other`."""
    if not isinstance(other, Tensor):
        input = _floating(input, "copysign")
        other = input.new_full((), -1 if signbit(_core.full((), other, dtype=_core.float64)) else 1)
    sizes, signs = _paired(input, other, "copysign")
    sizes = abs(_floating(sizes, "copysign"))
    result = where(signbit(other), -sizes, sizes)
    return where(_core.tensor(True), result, signs) if signs.requires_grad else result  # whose gradient is zero


@op(method=True, inplace=True, out=True)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`. Nothing overflows unless the result does."""
    a, b = _paired(input, other, "hypot")
    if _core.parse_floats(a, "hypot").itemsize == 2:
        return hypot(input.to(a.dtype).float(), other.to(a.dtype).float()).to(a.dtype)
    return where(a.isinf() | b.isinf(), inf, vector_norm(_core.stack([a, b]), dim=0))


@op(method=True, out=True)
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Return the larger of each pair. Unlike in `maximum`, NaN loses."""
    a, b = _paired(input, other, "fmax")
    return where((a >= b) | b.isnan(), a, b)


@op(method=True, out=True)
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of each pair. Unlike in `minimum`, NaN loses."""
    a, b = _paired(input, other, "fmin")
    return where((a <= b) | b.isnan(), a, b)


@op(method=True, inplace=True, out=True)
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 1 where `input` is positive, `values` where it is zero, and 0 elsewhere."""
    x, at_zero = _paired(input, values, "heaviside")
    if input.dtype != values.dtype:
        raise RuntimeError(f"heaviside: the dtypes {input.dtype} and {values.dtype} differ")
    return where(x == 0, at_zero, x > 0)


@op(method=True, inplace=True, out=True)
def deg2rad(input: Tensor) -> Tensor:
    """Convert degrees to radians."""
    return _floating(input, "deg2rad") * (pi / 180)


@op(method=True, inplace=True, out=True)
def rad2deg(input: Tensor) -> Tensor:
    """Convert radians to degrees."""
    return _floating(input, "rad2deg") * (180 / pi)


def _moderate_asinh(x: Tensor, square: Tensor, tail: Tensor | float = 0) -> Tensor:
    """Return `asinh(x + tail)`, given the square of that, for x in [0, _HUGE]."""
    return (x + (square / (1 + (1 + square).sqrt()) + tail)).log1p()


@op(method=True, inplace=True, out=True)
def asinh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic sine."""
    input = _floating(input, "asinh")
    sign = where(signbit(input), -1, 1)
    x = input.double() * sign  # `abs` would lose the gradient at 0
    return (where(x > _HUGE, x.log() + _LOG_2, _moderate_asinh(x, x * x)) * sign).to(input.dtype)


@op(method=True, inplace=True, out=True)
def acosh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    input = _floating(input, "acosh")
    x = input.double()
    square = (x - 1) * 0.5  # acosh(x) = 2 asinh(sqrt(square))
    root = square.sqrt()
    with no_grad():  # what the root lost by rounding; the square of a float32 is exact
        head = root.float().double()
        tail = ((square - head * head - (root - head) * (root + head)) / (root * 2)).nan_to_num()
    return where(x > _HUGE, x.log() + _LOG_2, _moderate_asinh(root, square, tail) * 2).to(input.dtype)


@op(method=True, inplace=True, out=True)
def atanh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    input = _floating(input, "atanh")
    x = input.double()
    return ((x.log1p() - (-x).log1p()) * 0.5).to(input.dtype)
