"""Pooling over one, two or three dims. Each kind is written once, and defined for each count of dims."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, prod
from typing import Any, TypeVar

from ctensor import _core
from ctensor._core import Tensor, op, parse_flag, parse_floats, parse_int
from ctensor._typing import Sizes
from ctensor.nn.functional._launch import parse_ints
from ctensor.nn.functional._precision import widened
from ctensor.nn.functional._windows import Axes, Axis, Filter, maxima, weighted_sums

_F = TypeVar("_F", bound=Callable[..., Any])
_OutputSize = int | Sequence[int | None]


def _for_each_rank(stem: str, define: Callable[[int, str], _F], out: bool = False) -> tuple[_F, _F, _F]:
    """Return the ops `<stem>1d`, `2d` and `3d`, of which `define(count of dims, name)` makes the functions."""
    names = {n: f"{stem}{n}d" for n in (1, 2, 3)}
    one, two, three = (op(module="nn.functional", name=name, out=out)(define(n, name)) for n, name in names.items())
    return one, two, three


def _pooled_lengths(x: Tensor, count: int, name: str) -> tuple[int, ...]:
    if x.ndim - count not in (1, 2) or 0 in x.shape[-count - 1 :]:
        raise RuntimeError(
            f"{name}: expected channels and {count} more dims, none of them empty, after an optional batch, "
            f"not the shape {tuple(x.shape)}"
        )
    if x.dtype == _core.bool:
        raise NotImplementedError(f"{name}: not defined for bool")
    return tuple(x.shape[-count:])


def _parse_windows(count: int, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, name: str) -> Any:
    sizes = parse_ints(kernel_size, count, "kernel_size", name)
    is_default = stride is None or (isinstance(stride, tuple | list) and not stride)
    strides = sizes if is_default else parse_ints(stride, count, "stride", name)
    paddings = parse_ints(padding, count, "padding", name)
    if min(*sizes, *strides) < 1 or min(paddings) < 0 or max(*sizes, *strides, *paddings) >= 2**31:
        raise RuntimeError(
            f"{name}: kernel_size {sizes} and stride {strides} must be positive, padding {paddings} not negative, and "
            "all below 2**31"
        )
    return sizes, strides, paddings


def _sliding(
    x: Tensor, count: int, windows: Any, dilation: Sizes, ceil_mode: bool, name: str, counts_padding: bool = False
) -> Axes:
    lengths, rounds_up = _pooled_lengths(x, count, name), parse_flag(ceil_mode, name)
    dilations, axes = parse_ints(dilation, count, "dilation", name), []
    for length, size, stride, padding, step in zip(lengths, *windows, dilations, strict=True):
        if not 0 < step < 2**31:
            raise RuntimeError(f"{name}: dilation {dilations} must be positive and below 2**31")
        if padding > size // 2:
            raise RuntimeError(f"{name}: padding {windows[2]} must be at most half of kernel_size {windows[0]}")
        outputs = (length + 2 * padding - (size - 1) * step - 1 + (stride - 1) * rounds_up) // stride + 1
        outputs -= rounds_up and (outputs - 1) * stride >= length + padding  # no window starts in the far padding
        if outputs < 1:
            raise RuntimeError(
                f"{name}: a window of {windows[0]} with dilation {dilations} is larger than the input of shape "
                f"{tuple(x.shape)} with padding {windows[2]}"
            )
        axes.append(Axis(Filter.SLIDING, length, outputs, False, size, stride, padding, step, counts_padding))
    return tuple(axes)


def _adaptive(x: Tensor, count: int, output_size: _OutputSize, name: str) -> Axes:
    if count > 1 and x.ndim <= count and isinstance(output_size, tuple | list):  # PyTorch's type of error
        raise ValueError(f"{name}: the shape {tuple(x.shape)} has too few dims for the output_size {output_size}")
    lengths = _pooled_lengths(parse_floats(x, name), count, name)
    sizes = output_size if isinstance(output_size, tuple | list) else (parse_int(output_size, name),) * count
    outputs = [n if size is None else parse_int(size, name) for n, size in zip(lengths, sizes, strict=False)]
    if len(sizes) != count or not 0 <= min(outputs) <= max(outputs) < 2**31:
        raise RuntimeError(
            f"{name}: output_size must be one int or {count} of them, from 0 to 2**31, not {output_size}"
        )
    return tuple(Axis(Filter.ADAPTIVE, *pair) for pair in zip(lengths, outputs, strict=True))


def _max_pool(count: int, name: str) -> Callable[..., Any]:
    def max_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """Return the maximum of each window; with `return_indices`, also its flat index in the pooled dims."""
        windows = _parse_windows(count, kernel_size, stride, padding, name)
        axes = _sliding(input, count, windows, dilation, ceil_mode, name)
        return maxima(input, axes, parse_flag(return_indices, name), name)

    return max_pool


def _avg_pool(count: int, name: str) -> Callable[..., Tensor]:
    def avg_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """Return the mean of each window, or its sum over `divisor_override`. The padding is zeros."""
        windows = _parse_windows(count, kernel_size, stride, padding, name)
        axes = _sliding(input, count, windows, 1, ceil_mode, name, parse_flag(count_include_pad, name))
        divisor = None if divisor_override is None else parse_int(divisor_override, name)
        if divisor == 0:
            raise RuntimeError(f"{name}: divisor_override must not be zero")
        if input.dtype == _core.int64:
            divisors = _window_counts(input, axes) if divisor is None else divisor
            return weighted_sums(input, axes, name).div(divisors, rounding_mode="trunc")
        if divisor is not None:  # the first axis carries it
            axes = tuple(axis._replace(scale=1.0 if d else float(divisor)) for d, axis in enumerate(axes))
        return weighted_sums(parse_floats(input, name), axes, name)

    return avg_pool


def _window_counts(x: Tensor, axes: Axes) -> Tensor:
    counts = x.new_ones(())
    for axis in axes:
        starts = _core.arange(axis.outputs, device=x.device) * axis.stride - axis.padding
        margin = axis.padding * axis.counts_padding
        counts = counts.unsqueeze(-1) * (
            (starts + axis.size).clamp_max(axis.inputs + margin) - starts.clamp_min(-margin)
        )
    return counts


def _lp_pool(count: int, name: str) -> Callable[..., Tensor]:
    def lp_pool(
        input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> Tensor:
        """Return `sum(x ** norm_type) ** (1 / norm_type)` for each window. One that is cut short is scaled up."""
        x, order = widened(input, name), _core.parse_number(norm_type, name)
        windows = _parse_windows(count, kernel_size, stride, 0, name)
        axes = _sliding(x, count, windows, 1, ceil_mode, name)
        if order == 0:
            raise ValueError(f"{name}: norm_type must not be zero")
        if abs(order) == inf:
            largest: Tensor = maxima(x.abs() if order > 0 else -x.abs(), axes, False, name)
            return largest.abs().to(input.dtype)
        sums = weighted_sums(x.double() ** order, axes, name) * prod(windows[0])  # float32's powers would overflow
        is_zero = sums == 0  # where the root has no slope
        roots = _core.where(is_zero, 0 if order > 0 else inf, _core.where(is_zero, 1, sums) ** (1 / order))
        return roots.to(input.dtype)

    return lp_pool


def _adaptive_avg_pool(count: int, name: str) -> Callable[..., Tensor]:
    def adaptive_avg_pool(input: Tensor, output_size: _OutputSize) -> Tensor:
        """Return the means of windows that cut the last dims into `output_size`, where None keeps a length."""
        axes = _adaptive(input, count, output_size, name)
        if input.has_names() or any(axis.outputs != 1 for axis in axes):
            return weighted_sums(input, axes, name)
        pixels = prod(input.shape[-count:])  # along one dim, a mean has the same bits in every layout
        return input.reshape(*input.shape[:-count], *[1] * (count - 1), pixels).mean(-1, keepdim=True)

    return adaptive_avg_pool


def _adaptive_max_pool(count: int, name: str) -> Callable[..., Any]:
    def adaptive_max_pool(input: Tensor, output_size: _OutputSize, return_indices: bool = False) -> Any:
        """Return the maxima of windows that cut the last dims into `output_size`, and perhaps their flat indices."""
        return maxima(input, _adaptive(input, count, output_size, name), parse_flag(return_indices, name), name)

    return adaptive_max_pool


def _max_unpool(count: int, name: str) -> Callable[..., Tensor]:
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Put the results of max pooling back at their indices, among zeros."""
        windows = _parse_windows(count, kernel_size, stride, padding, name)
        pooled = _pooled_lengths(parse_floats(input, name), count, name)
        if indices.dtype != _core.int64 or indices.shape != input.shape:
            raise RuntimeError(
                f"{name}: expected int64 indices of shape {tuple(input.shape)}, not {indices.dtype} of shape "
                f"{tuple(indices.shape)}"
            )
        usual = [(n - 1) * stride + size - 2 * pad for n, size, stride, pad in zip(pooled, *windows, strict=True)]
        lengths = usual if output_size is None else [parse_int(n, name) for n in output_size]
        lengths = lengths[2:] if len(lengths) == count + 2 else lengths
        if len(lengths) != count or any(
            n < 0 or abs(n - middle) >= stride for n, middle, stride in zip(lengths, usual, windows[1], strict=True)
        ):
            raise ValueError(f"{name}: output_size {lengths} must be within a stride of {usual}, and not negative")
        flat = input.new_zeros((*input.shape[:-count], prod(lengths)))
        return flat.scatter(-1, indices.flatten(-count), input.flatten(-count)).view(*flat.shape[:-1], *lengths)

    return max_unpool


max_pool1d, max_pool2d, max_pool3d = _for_each_rank("max_pool", _max_pool)
avg_pool1d, avg_pool2d, avg_pool3d = _for_each_rank("avg_pool", _avg_pool, out=True)
lp_pool1d, lp_pool2d, lp_pool3d = _for_each_rank("lp_pool", _lp_pool)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _for_each_rank("adaptive_avg_pool", _adaptive_avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _for_each_rank("adaptive_max_pool", _adaptive_max_pool)
max_unpool1d, max_unpool2d, max_unpool3d = _for_each_rank("max_unpool", _max_unpool)
