"""Pointwise functions that are composed of other ops, and so have neither a kernel nor a rule of their own."""

from __future__ import annotations

from math import inf, pi
from typing import TYPE_CHECKING, Any, SupportsIndex

from ctensor import _core
from ctensor._core import Tensor, _in_place, _method, _tensor, where
from ctensor._limits import iinfo
from ctensor._ops.norms import vector_norm
from ctensor.autograd import no_grad

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ctensor._core import _Number, _Options

_INTEGER_OF_SIZE = {2: _core.int16, 4: _core.int32, 8: _core.int64}
_INTEGERS = (_core.uint8, _core.int8, _core.int16, _core.int32, _core.int64)
_LOG_2 = 0.6931471805599453
_HUGE = 1 << 28  # from here on, x * x + 1 rounds to x * x in float64


def _floating(x: Tensor, op: str) -> Tensor:
    return x if _tensor(x, op).is_floating_point() else x.to(_core.get_default_dtype())


def _paired(a: Tensor, b: Tensor, op: str) -> tuple[Tensor, ...]:
    """Return the operands in their common dtype and shape."""
    dtype = _core.result_type(_tensor(a, op), _tensor(b, op))
    try:
        return tuple(_core.broadcast_tensors(a.to(dtype), b.to(dtype)))
    except RuntimeError:
        raise RuntimeError(f"{op}: the shapes {tuple(a.shape)} and {tuple(b.shape)} do not broadcast") from None


@_method
def isposinf(input: Tensor) -> Tensor:
    """Tell which elements are inf."""
    return _tensor(input, "isposinf") == inf


@_method
def isneginf(input: Tensor) -> Tensor:
    """Tell which elements are -inf."""
    return _tensor(input, "isneginf") == -inf


@_method
def signbit(input: Tensor) -> Tensor:
    """Tell which elements have a minus sign, as -0 has."""
    x = _tensor(input, "signbit").detach()
    return (x.view(_INTEGER_OF_SIZE[x.itemsize]) if x.is_floating_point() else x) < 0


@_method
def copysign(input: Tensor, other: _Number) -> Tensor:
    """Return the magnitudes of `input` with the signs of `other`."""
    if not isinstance(other, Tensor):
        input = _floating(input, "copysign")
        other = input.new_full((), -1 if signbit(_core.full((), other, dtype=_core.float64)) else 1)
    sizes, signs = _paired(input, other, "copysign")
    sizes = abs(_floating(sizes, "copysign"))
    result = where(signbit(other), -sizes, sizes)
    return where(_core.tensor(True), result, signs) if signs.requires_grad else result  # whose gradient is zero


@_method
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`. Nothing overflows unless the result does."""
    a, b = _paired(input, other, "hypot")
    if _core._floats(a, "hypot").itemsize == 2:
        return hypot(input.to(a.dtype).float(), other.to(a.dtype).float()).to(a.dtype)
    return where(a.isinf() | b.isinf(), inf, vector_norm(_core.stack([a, b]), dim=0))


@_method
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Return the larger of each pair. Unlike in `maximum`, NaN loses."""
    a, b = _paired(input, other, "fmax")
    return where((a >= b) | b.isnan(), a, b)


@_method
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of each pair. Unlike in `minimum`, NaN loses."""
    a, b = _paired(input, other, "fmin")
    return where((a <= b) | b.isnan(), a, b)


@_method
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 1 where `input` is positive, `values` where it is zero, and 0 elsewhere."""
    x, at_zero = _paired(input, values, "heaviside")
    if input.dtype != values.dtype:
        raise RuntimeError(f"heaviside: the dtypes {input.dtype} and {values.dtype} differ")
    return where(x == 0, at_zero, x > 0)


@_method
def deg2rad(input: Tensor) -> Tensor:
    """Convert degrees to radians."""
    return _floating(input, "deg2rad") * (pi / 180)


@_method
def rad2deg(input: Tensor) -> Tensor:
    """Convert radians to degrees."""
    return _floating(input, "rad2deg") * (180 / pi)


def _moderate_asinh(x: Tensor, square: Tensor, tail: Tensor | float = 0) -> Tensor:
    """Return `asinh(x + tail)`, given the square of that, for x in [0, _HUGE]."""
    return (x + (square / (1 + (1 + square).sqrt()) + tail)).log1p()


@_method
def asinh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic sine."""
    input = _floating(input, "asinh")
    sign = where(signbit(input), -1, 1)
    x = input.double() * sign  # `abs` would lose the gradient at 0
    return (where(x > _HUGE, x.log() + _LOG_2, _moderate_asinh(x, x * x)) * sign).to(input.dtype)


@_method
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


@_method
def atanh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    input = _floating(input, "atanh")
    x = input.double()
    return ((x.log1p() - (-x).log1p()) * 0.5).to(input.dtype)


def _whole_powers(base: float, exponents: Tensor, powers: Tensor, dtype: Any) -> Tensor:
    """Truncate `powers`. Those of an integer to whole exponents are computed anew, since float64 rounds them."""
    limits = iinfo(dtype)
    if not ((powers.trunc() >= limits.min) & (powers < float(limits.max + 1))).all():
        raise RuntimeError(f"logspace: a power of {base} is not in the range of {dtype}")
    if not (abs(base) < 2**63 and base == int(base)):
        return powers
    is_whole = (exponents == exponents.trunc()) & (exponents >= 0)
    return where(is_whole, _core.pow(int(base), exponents.long()), powers.long())


def logspace(
    start: _Number, end: _Number, steps: SupportsIndex, base: float = 10.0, **options: Unpack[_Options]
) -> Tensor:
    """Return `base` to the powers `linspace(start, end, steps)`."""
    dtype = options["dtype"] = options.get("dtype") or _core.get_default_dtype()
    exponents = _core.linspace(start, end, steps, dtype=_core.float64)
    powers = _core.pow(base, exponents)
    if dtype is int or dtype in _INTEGERS:
        powers = _whole_powers(base, exponents, powers, _core.int64 if dtype is int else dtype)
    return _core.tensor(powers, **options)


for _operation in (copysign, hypot, heaviside, deg2rad, rad2deg, asinh, acosh, atanh):
    _in_place(_operation)
