"""Windows of `M` points. With `sym=False` one is periodic: the symmetric one of `M + 1` points, without its last.

Each is computed in float64 from the distance to its middle, so it is exactly symmetric, and is rounded once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from math import pi

import ctensor
from ctensor import _core
from ctensor._core import Tensor, float32, float64, op, parse_dtype, parse_flag, parse_int, parse_number
from ctensor._typing import DTypeLike, Int, Number

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine", "general_hamming", "hamming", "hann",
    "kaiser", "nuttall",
]  # fmt: skip

_window_op = op(module="signal.windows", factory=True)


def _window(name: str, M: Int, sym: bool, dtype: DTypeLike | None, shape: Callable[[Tensor, float], Tensor]) -> Tensor:
    """`shape(offsets, reach)` takes each point's offset from the middle, and that of the ends."""
    count, result = parse_int(M, name), parse_dtype(dtype, _core.get_default_dtype(), name)
    if count < 0 or result not in (float32, float64):
        raise ValueError(f"{name}: expected a length of 0 or more and float32 or float64, not {count} and {result}")
    reach = (count - 1 if parse_flag(sym, name) or count == 1 else count) / 2
    return shape(_core.arange(count, dtype=float64) - reach, reach).to(result)


def _cosine_sum(name: str, M: Int, sym: bool, dtype: DTypeLike | None, weights: list[float]) -> Tensor:
    def shape(offsets: Tensor, reach: float) -> Tensor:
        if not reach:
            return _core.ones_like(offsets)
        return sum((weight * (offsets / reach * (k * pi)).cos() for k, weight in enumerate(weights)), offsets * 0)

    return _window(name, M, sym, dtype, shape)


def _positive(value: Number, parameter: str, name: str) -> float:
    if not (number := parse_number(value, name)) > 0:
        raise ValueError(f"{name}: {parameter} must be positive, not {number}")
    return number


@_window_op
def general_cosine(M: Int, *, a: Collection[Number], sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return the sum of `a[k] * cos(k * x)`, for x from -pi to pi."""
    if not isinstance(a, Collection):
        raise TypeError(f"general_cosine: the weights must be a sequence, not {type(a).__name__}")
    if not (weights := [parse_number(weight, "general_cosine") for weight in a]):
        raise ValueError("general_cosine: there must be at least one weight")
    return _cosine_sum("general_cosine", M, sym, dtype, weights)


@_window_op
def general_hamming(M: Int, *, alpha: Number = 0.54, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return `general_cosine` with the weights `alpha` and `1 - alpha`."""
    weight = parse_number(alpha, "general_hamming")
    return _cosine_sum("general_hamming", M, sym, dtype, [weight, 1 - weight])


@_window_op
def hamming(M: Int, *, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Hamming's window."""
    return _cosine_sum("hamming", M, sym, dtype, [0.54, 0.46])


@_window_op
def hann(M: Int, *, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Hann's window."""
    return _cosine_sum("hann", M, sym, dtype, [0.5, 0.5])


@_window_op
def blackman(M: Int, *, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Blackman's window."""
    return _cosine_sum("blackman", M, sym, dtype, [0.42, 0.5, 0.08])


@_window_op
def nuttall(M: Int, *, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Nuttall's window of four terms, which has the lowest side lobes of those."""
    return _cosine_sum("nuttall", M, sym, dtype, [0.3635819, 0.4891775, 0.1365995, 0.0106411])


@_window_op
def bartlett(M: Int, *, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Bartlett's triangular window."""
    return _window("bartlett", M, sym, dtype, lambda offsets, reach: 1 - offsets.abs() / (reach or 1))


@_window_op
def cosine(M: Int, *, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return half a period of a cosine, whose zeros lie half a point beyond the ends."""
    return _window("cosine", M, sym, dtype, lambda offsets, reach: (offsets * pi / (2 * reach + 1)).cos())


@_window_op
def gaussian(M: Int, *, std: Number = 1.0, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return a Gaussian with a peak of 1, and a standard deviation of `std` points."""
    width = _positive(std, "std", "gaussian")
    return _window("gaussian", M, sym, dtype, lambda offsets, reach: ((offsets / width).square() / -2).exp())


@_window_op
def exponential(
    M: Int, *, center: Number | None = None, tau: Number = 1.0, sym: bool = True, dtype: DTypeLike | None = None
) -> Tensor:
    """Return a window that falls by a factor of e every `tau` points away from `center`, by default its middle."""
    decay = _positive(tau, "tau", "exponential")
    if center is not None and parse_flag(sym, "exponential"):
        raise ValueError("exponential: a symmetric window takes no center")

    def shape(offsets: Tensor, reach: float) -> Tensor:
        distances = offsets if center is None else offsets + reach - parse_number(center, "exponential")
        return (distances.abs() / -decay).exp()

    return _window("exponential", M, sym, dtype, shape)


@_window_op
def kaiser(M: Int, *, beta: Number = 12.0, sym: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Kaiser's window, which narrows as `beta` grows."""
    if not (peak := parse_number(beta, "kaiser")) >= 0:
        raise ValueError(f"kaiser: beta must not be negative, but is {peak}")

    def shape(offsets: Tensor, reach: float) -> Tensor:
        x = ((reach - offsets) * (reach + offsets)).sqrt() / reach * peak if reach else offsets + peak
        return ctensor.special.i0e(x) / ctensor.special.i0e(x.new_full((), peak)) * (x - peak).exp()  # i0 overflows

    return _window("kaiser", M, sym, dtype, shape)
