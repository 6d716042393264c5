"""The functions that reshape, join and index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import ctensor as ct
from ctensor._core import Tensor, parse_tensor
from ctensor.array_api._dtypes import isdtype, promoted

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip", "moveaxis", "permute_dims",
    "repeat", "reshape", "roll", "squeeze", "stack", "take", "take_along_axis", "tile", "unstack",
]  # fmt: skip

Axes: TypeAlias = int | tuple[int, ...]


def axes_of(axis: Axes | None, x: Tensor, op: str, added: int = 0) -> list[int]:
    """Return axes of `x`, or of a result with `added` more, counted from the first. None stands for all."""
    ndim = parse_tensor(x, op).ndim + added
    axes = range(ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    if not all(-ndim <= each < ndim for each in axes):
        raise IndexError(f"{op}: the axis {axis} is out of range for {ndim} dims")
    if len({each % ndim for each in axes}) < len(axes):
        raise ValueError(f"{op}: an axis is repeated in {axis}")
    return [each % ndim for each in axes]


def only_axis(axis: int | None, x: Tensor, op: str) -> int:
    """Return the axis counted from the first. It may be left out for a vector."""
    if axis is None and parse_tensor(x, op).ndim != 1:
        raise ValueError(f"{op}: a tensor of {x.ndim} dims needs an axis")
    return axes_of(axis, x, op)[0]


def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Return views of the tensors in their common shape."""
    return tuple(ct.broadcast_tensors(*arrays))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape that all of `shapes` broadcast to."""
    try:
        return tuple(ct.broadcast_shapes(*shapes))
    except RuntimeError as error:
        raise ValueError(str(error)) from None


def broadcast_to(x: Tensor, /, shape: tuple[int, ...]) -> Tensor:
    """Return a view of `x` in `shape`."""
    return ct.broadcast_to(x, shape)


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join the tensors along `axis`, or if that is None, their elements."""
    return ct.cat([ct.flatten(x) for x in arrays]) if axis is None else ct.cat(arrays, axis)


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join the tensors along a new axis."""
    return ct.stack(promoted("stack", *arrays), axis)


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `axis`, as views."""
    return tuple(ct.unbind(x, axis))


def expand_dims(x: Tensor, /, axis: Axes = 0) -> Tensor:
    """Return a view with a dim of size 1 at each of the result's axes `axis`."""
    for each in sorted(axes_of(axis, x, "expand_dims", len(axis) if isinstance(axis, tuple | list) else 1)):
        x = x.unsqueeze(each)
    return x


def squeeze(x: Tensor, /, axis: Axes) -> Tensor:
    """Return a view without the dims `axis`, which must have size 1."""
    axes = axes_of(axis, x, "squeeze")
    if any(x.shape[each] != 1 for each in axes):
        raise ValueError(f"squeeze: the axis {axis} of the shape {tuple(x.shape)} does not have size 1")
    return x.squeeze(axes)


def flip(x: Tensor, /, *, axis: Axes | None = None) -> Tensor:
    """Reverse the elements along `axis`, or along every axis."""
    return ct.flip(x, axes_of(axis, x, "flip"))


def moveaxis(x: Tensor, source: Axes, destination: Axes, /) -> Tensor:
    """Return a view with the axes `source` at `destination`."""
    return ct.movedim(x, source, destination)


def permute_dims(x: Tensor, /, axes: tuple[int, ...]) -> Tensor:
    """Return a view with the axes in that order."""
    return ct.permute(x, axes)


def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or each element."""
    return ct.repeat_interleave(x, repeats.long() if isinstance(repeats, Tensor) else repeats, axis)


def reshape(x: Tensor, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Tensor:
    """Return the elements in `shape`. `copy` demands a copy, or forbids one."""
    x = parse_tensor(x, "reshape")
    if copy is not False:
        return (x.clone(memory_format=ct.contiguous_format) if copy else x).reshape(shape)
    try:
        return x.view(shape)
    except RuntimeError as error:
        raise ValueError(f"reshape: with copy=False, {error}") from None


def roll(x: Tensor, /, shift: Axes, *, axis: Axes | None = None) -> Tensor:
    """Shift the elements round along `axis`, or in row-major order. One shift serves for several axes."""
    if axis == ():
        return ct.clone(x)
    return ct.roll(x, (shift,) * len(axis) if isinstance(axis, tuple) and isinstance(shift, int) else shift, axis)


def tile(x: Tensor, repetitions: tuple[int, ...], /) -> Tensor:
    """Repeat the whole of `x` along each axis."""
    return ct.tile(x, repetitions)


def _positions(indices: Tensor, size: int, op: str) -> Tensor:
    """Return the indices counted from the start, as int64."""
    if not isdtype(parse_tensor(indices, op).dtype, "integral"):
        raise TypeError(f"{op}: expected integer indices, not {indices.dtype}")
    wide = indices.long()
    return ct.where((wide < 0) & (wide >= -size), wide + size, wide)


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """Return the slices at `indices` along `axis`."""
    axis = only_axis(axis, x, "take")
    return x[(slice(None),) * axis + (_positions(indices, x.shape[axis], "take"),)]


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the elements at `indices` in each line along `axis`."""
    axis = only_axis(axis, x, "take_along_axis")
    return ct.take_along_dim(x, _positions(indices, x.shape[axis], "take_along_axis"), axis)
