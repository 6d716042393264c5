"""The channels-last memory formats, in which dim 1 has the shortest stride. They are no more than orders of strides."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctensor._types import contiguous_format

if TYPE_CHECKING:
    from ctensor._core import Tensor


def is_dense_channels_last(x: Tensor) -> bool:
    """Tell whether `x` would be contiguous if its channels were its last dim."""
    expected = 1
    for d in (1, *range(x.ndim - 1, 1, -1), 0):
        if x.size(d) != 1 and x.stride(d) != expected:
            return False
        expected *= max(x.size(d), 1)
    return True


def has_channels_last(x: Tensor) -> bool:
    """Tell whether a result that keeps the format of `x`, which may have gaps, is to be channels-last."""
    strides = x.stride()
    if len(strides) not in (4, 5) or not 0 < strides[1] < strides[2]:
        return False
    rising = [strides[1], *strides[:1:-1], strides[0]]
    return rising == sorted(rising)


def channels_last_copy(x: Tensor) -> Tensor:
    """Return a copy in that format, through which gradients flow."""
    return x.movedim(1, -1).clone(memory_format=contiguous_format).movedim(-1, 1)
