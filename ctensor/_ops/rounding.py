"""Rounding to integers, stepping between floats, and replacing the values that are not finite."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Pointwise, Tensor, op, parse_floats, parse_int, parse_number, unary
from ctensor._limits import finfo
from ctensor._ops.arithmetic import only_where, require_floats
from ctensor._typing import Int, Number

unary(Pointwise("floor", "numbers"), "Round down.")
unary(Pointwise("ceil", "numbers"), "Round up.")
unary(Pointwise("trunc", "numbers"), "Round towards zero.", "fix")
ROUND = Pointwise("round", "numbers")
ROUND_SCALED = Pointwise("round", "floats", kernel="round_scaled")
FRAC = Pointwise("frac", "floats", lambda g: g, rounds_once=True)
NAN_TO_NUM = Pointwise("nan_to_num", "floats", lambda g, x: only_where(x.isfinite(), g), rounds_once=True)


@op(name="round", method=True, inplace=True, out=True)
def _round(input: Tensor, *, decimals: Int = 0) -> Tensor:
    """Round to the nearest integer, or to `decimals` places, which may be negative. Ties go to the even digit."""
    places = parse_int(decimals, "round")
    if places == 0:
        return ROUND(input)
    scale = float(f"1e{abs(places)}")
    return ROUND_SCALED(parse_floats(input, "round"), scale if places > 0 else 1, 1 if places > 0 else scale)


@op(method=True, inplace=True, out=True)
def frac(input: Tensor) -> Tensor:
    """Return what `trunc` cuts off."""
    return FRAC(parse_floats(input, "frac"))


@op(method=True, inplace=True, out=True)
def nan_to_num(
    input: Tensor, nan: Number | None = 0.0, posinf: Number | None = None, neginf: Number | None = None
) -> Tensor:
    """Replace NaN, inf and -inf; by default with 0 and the dtype's largest and smallest values."""
    largest = finfo(input.dtype).max if input.dtype.is_floating_point else 0
    for_nan, high, low = (
        default if given is None else parse_number(given, "nan_to_num")
        for given, default in ((nan, 0), (posinf, largest), (neginf, -largest))
    )
    return NAN_TO_NUM(input, for_nan, high, low) if input.dtype.is_floating_point else input.clone()


def _nextafter_with(kernel: str) -> Pointwise:
    return Pointwise("nextafter", "floats", lambda g, a, b: only_where(a != b, g), kernel=kernel, rounds_once=True)


NEXTAFTER = _nextafter_with("nextafter")
# A 16-bit op computes in float32, whose next value would round back to the same one.
_NARROW_NEXTAFTER = {
    _core.float16: _nextafter_with("nextafter_float16"),
    _core.bfloat16: _nextafter_with("nextafter_bfloat16"),
}


@op(method=True, inplace=True, out=True)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """Return the next value of the dtype after `input`, in the direction of `other`."""
    require_floats(input, other, "nextafter")
    dtype = _core.result_type(input, other)
    return _NARROW_NEXTAFTER.get(dtype, NEXTAFTER)(input.to(dtype), other.to(dtype))
