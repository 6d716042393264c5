"""The primitives of pooling and resampling: the weighted sum, or the maximum, of windows over the last dims."""

from __future__ import annotations

from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, float64, int64, op, where
from ctensor._families import ALONG
from ctensor._layouts import has_channels_last
from ctensor.nn.functional._launch import dense, launch, new_result


class Filter(IntEnum):
    """How an output finds its inputs. The order is that of `ct_filter`."""

    SLIDING, ADAPTIVE, NEAREST, NEAREST_EXACT, LINEAR, CUBIC, SMOOTH_LINEAR, SMOOTH_CUBIC, SMOOTH_LANCZOS = range(9)


class Axis(NamedTuple):
    """The windows along one dim: a `ct_axis`, and its scale."""

    filter: Filter
    inputs: int
    outputs: int
    align_corners: bool = False
    size: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    counts_padding: bool = False
    scale: float = 0.0  # inputs to an output; or for a sliding window, a divisor in place of the count


Axes = tuple[Axis, ...]


def _planes(x: Tensor, count: int, channels_last: bool) -> tuple[int, int]:
    """Return the number of planes of `count` dims, and how many channels each interleaves."""
    return (x.size(0), x.size(1)) if channels_last else (prod(x.shape[:-count]), 1)


def _fold(driver: str, x: Tensor, axes: Axes, transposed: bool = False, indexed: bool = False) -> Any:
    x = x.detach()
    lengths = [axis.inputs for axis in axes], [axis.outputs for axis in axes]
    before, after = ((*x.shape[: -len(axes)], *own) for own in (lengths[::-1] if transposed else lengths))
    channels_last = x.ndim == len(axes) + 2 and has_channels_last(x)
    out = new_result(x, after, channels_last)
    indices = new_result(x, after, channels_last, int64) if indexed else None
    if out.numel() and x.numel():
        integers = [
            *_planes(x, len(axes), channels_last),
            transposed,
            len(axes),
            *(n for axis in axes for n in axis[:-1]),
        ]
        launch(driver, (out, dense(x, x.dtype, before, channels_last), indices), integers, [a.scale for a in axes])
    else:
        out.zero_()
    return (out, indices) if indexed else out


def _scatter(values: Tensor, indices: Tensor, dims: int, lengths: tuple[int, ...]) -> Tensor:
    values = values.detach()
    channels_last = values.ndim == len(lengths) + 2 and has_channels_last(indices)
    out = new_result(values, (*values.shape[: -len(lengths)], *lengths), channels_last)
    arrays = [dense(x, dtype, values.shape, channels_last) for x, dtype in ((values, out.dtype), (indices, int64))]
    if out.numel():
        planes = _planes(values, len(lengths), channels_last)
        launch("scatter_maxima", (out, *arrays), (*planes, prod(values.shape[-len(lengths) :]), prod(lengths)))
    return out


def _weigh_vjp(task: Task, g: Tensor) -> Any:
    dims, axes, transposed = task.params
    return _WEIGH.run((g,), (dims, axes, not transposed))


def _max_vjp(task: Task, g: Tensor) -> Any:
    dims, axes = task.params
    indices = task.load(-2) if task.primitive is _INDEXED_MAX else _INDEXED_MAX.run((task.load(0),), task.params)[1]
    return _SCATTER.run((g, indices), (dims, tuple(axis.inputs for axis in axes)))


def _scatter_vjp(task: Task, g: Tensor) -> Any:
    indices, first = task.load(1), -len(task.params[1])
    picked = g.flatten(first).gather(-1, indices.flatten(first).clamp_min(0)).view(indices.shape)
    return where(indices >= 0, picked, 0), None


_WEIGH = Primitive("weigh_windows", ALONG, lambda x, dims, *rest: _fold("weigh_windows", x, *rest), _weigh_vjp)
_MAX = Primitive("max_windows", ALONG, lambda x, dims, axes: _fold("max_windows", x, axes), _max_vjp, ((0,),))
_INDEXED_MAX = Primitive(
    "indexed_max_windows", ALONG, lambda x, dims, axes: _fold("max_windows", x, axes, indexed=True), _max_vjp, ((-2,),)
)
_SCATTER = Primitive("scatter_maxima", ALONG, _scatter, _scatter_vjp, ((1,),))


def _prepared(x: Tensor, axes: Axes) -> tuple[Tensor, int]:
    """Return `x` in a dtype that has kernels, and the mask of the dims of `axes`."""
    dtype = _core.compute_dtype(x.dtype) if x.dtype.is_floating_point else int64
    return x.to(dtype), (1 << x.ndim) - (1 << x.ndim - len(axes))


@op(function=False)
def weighted_sums(x: Tensor, axes: Axes, name: str) -> Tensor:
    """Return the weighted sum of each window. Integers have weights of 1."""
    wide, dims = _prepared(x, axes)
    sums: Tensor = _WEIGH.run((wide,), (dims, axes, False), name)
    return sums.to(x.dtype)


@op(function=False)
def maxima(x: Tensor, axes: Axes, with_indices: bool, name: str) -> Any:
    """Return the maximum of each window, and perhaps its flat index among the dims of `axes`."""
    wide, dims = _prepared(x, axes)
    if not with_indices and not (x.requires_grad and _core.is_grad_enabled()):
        return _MAX.run((wide,), (dims, axes), name).to(x.dtype)
    if wide.itemsize == 4 and prod(axis.inputs for axis in axes) >= 2**31:  # an index is as wide as an element
        wide = wide.to(float64)
    values, indices = _INDEXED_MAX.run((wide,), (dims, axes), name)
    return (values.to(x.dtype), indices) if with_indices else values.to(x.dtype)
