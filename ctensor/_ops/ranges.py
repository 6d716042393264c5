"""Evenly spaced values, and the identity matrix."""

from __future__ import annotations

from math import ceil, isfinite

from ctensor import _core, _families
from ctensor._arguments import holds_everywhere
from ctensor._core import DType, Primitive, Tensor, dtype_holds, int64, op, parse_dtype, parse_int, parse_number
from ctensor._limits import iinfo
from ctensor._ops.arithmetic import dtype_name
from ctensor._typing import DTypeLike, Int, Number

SEQUENCE = Primitive("sequence", _families.OPAQUE, _core.launch_sequence, outputs=0)


def _int_if_whole(number: float) -> float:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _is_integer_dtype(dtype: DType) -> bool:
    return not dtype.is_floating_point and dtype is not _core.bool


@op(factory=True, out=True)
def arange(
    start: Number | None = None, end: Number | None = None, step: Number = 1, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the values from `start` (by default 0) up to but not including `end`, `step` apart."""
    if end is None:
        start, end = None, start
    first = 0 if start is None else parse_number(start, "arange")
    last, gap = parse_number(end, "arange"), parse_number(step, "arange")
    whole = isinstance(first, int) and isinstance(last, int) and isinstance(gap, int)
    result = parse_dtype(dtype, int64 if whole else _core.get_default_dtype(), "arange")
    if result is _core.bool:
        raise NotImplementedError("arange: not defined for bool")
    if not whole and not result.is_floating_point:
        exact = [_int_if_whole(number) for number in (first, last, gap)]
        if all(isinstance(number, int) and dtype_holds(int64, number) for number in exact):
            (first, last, gap), whole = exact, True
    if not whole and not (isfinite(first) and isfinite(last) and isfinite((last - first) / (gap or 1))):
        raise RuntimeError(f"arange: the range from {first} to {last} by {gap} is not finite")
    if gap == 0 or (last != first and (last < first) != (gap < 0)):
        raise RuntimeError(f"arange: a step of {gap} does not lead from {first} to {last}")
    params: tuple[float, DType, float, float]
    if whole:
        params = -((first - last) // gap), result, parse_int(+first, "arange"), parse_int(+gap, "arange")
    else:
        params = ceil((last - first) / gap), result, float(first), float(gap)
    return SEQUENCE.run((), ("arange", *params))


def _parse_end(value: Number, dtype: DType) -> float:
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"linspace: an end must be a number or a 0-d tensor, not of shape {tuple(value.shape)}")
    end = parse_number(value, "linspace")
    if not _is_integer_dtype(dtype):
        return float(end)
    if not (abs(end) < 2.0**64 and dtype_holds(dtype, int(end))):
        raise RuntimeError(f"linspace: the end {end} overflows {dtype_name(dtype)}")
    return _int_if_whole(end)


@op(factory=True, out=True)
def linspace(start: Number, end: Number, steps: Int, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return `steps` evenly spaced values from `start` to `end`, both included."""
    result = parse_dtype(dtype, _core.get_default_dtype(), "linspace")
    params = "linspace", parse_int(steps, "linspace"), result, _parse_end(start, result), _parse_end(end, result)
    return SEQUENCE.run((), params)


def _whole_powers(base: float, exponents: Tensor, powers: Tensor, dtype: DType) -> Tensor:
    """Truncate `powers`. Those of an integer to whole exponents are computed anew, since float64 rounds them."""
    limits = iinfo(dtype)
    if not holds_everywhere((powers.trunc() >= limits.min) & (powers < float(limits.max + 1))):
        raise RuntimeError(f"logspace: a power of {base} is not in the range of {dtype}")
    if not (abs(base) < 2**63 and base == int(base)):
        return powers
    is_whole = (exponents == exponents.trunc()) & (exponents >= 0)
    return _core.where(is_whole, _core.pow(int(base), exponents.long()), powers.long())


@op(factory=True, out=True)
def logspace(start: Number, end: Number, steps: Int, base: float = 10.0, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return `base` to the powers `linspace(start, end, steps)`."""
    result = parse_dtype(dtype, _core.get_default_dtype(), "logspace")
    exponents = linspace(start, end, steps, dtype=_core.float64)
    powers = _core.pow(base, exponents)
    return (_whole_powers(base, exponents, powers, result) if _is_integer_dtype(result) else powers).detach().to(result)


@op(factory=True, out=True)
def eye(n: Int, m: Int | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return an `n` by `m` matrix with ones on its diagonal and zeros elsewhere."""
    sizes = parse_int(n, "eye"), parse_int(n if m is None else m, "eye")
    return EYE.run((), (sizes, parse_dtype(dtype, _core.get_default_dtype(), "eye")))


def _identity(sizes: tuple[int, int], dtype: DType) -> Tensor:
    if min(sizes) < 0:
        raise RuntimeError(f"eye: the shape {sizes} has a negative size")
    out = _core.zeros(sizes, dtype=dtype)
    _core.view_diagonal(out, 0, 0, 1).fill_(1)
    return out


EYE = Primitive("eye", _families.OPAQUE, _identity, outputs=0)
