"""Resizing images, and shuffling their pixels and channels."""

from __future__ import annotations

from collections.abc import Sequence
from math import floor, isfinite, prod

from ctensor import _core
from ctensor._core import Tensor, op, parse_flag, parse_floats, parse_int, parse_number
from ctensor._layouts import channels_last_copy, has_channels_last
from ctensor._types import contiguous_format
from ctensor._typing import Sizes
from ctensor.nn.functional._windows import Axis, Filter, weighted_sums

# For each mode: the count of dims that it resizes, if only one will do; its filter; and its filter with antialiasing.
_MODES: dict[str, tuple[int | None, Filter | None, Filter | None]] = {
    "nearest": (None, Filter.NEAREST, None),
    "nearest-exact": (None, Filter.NEAREST_EXACT, None),
    "area": (None, Filter.ADAPTIVE, None),
    "linear": (1, Filter.LINEAR, None),
    "bilinear": (2, Filter.LINEAR, Filter.SMOOTH_LINEAR),
    "trilinear": (3, Filter.LINEAR, None),
    "bicubic": (2, Filter.CUBIC, Filter.SMOOTH_CUBIC),
    "lanczos": (2, None, Filter.SMOOTH_LANCZOS),
}


def _parse_filter(x: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> Filter:
    count, *filters = _MODES.get(mode, (0, None, None))
    if x.ndim not in (3, 4, 5) or count not in (None, x.ndim - 2):
        raise NotImplementedError(f"interpolate: there is no mode {mode!r} for an input of shape {tuple(x.shape)}")
    if (chosen := filters[antialias]) is None:
        raise ValueError(f"interpolate: mode {mode!r} cannot have antialias={antialias}")
    if (count is None and align_corners is not None) or (mode == "lanczos" and align_corners):
        raise ValueError(f"interpolate: mode {mode!r} cannot have align_corners={align_corners}")
    return Filter(chosen)


def _for_each_dim(value: object, x: Tensor, role: str) -> Sequence[object]:
    values = value if isinstance(value, tuple | list) else [value] * (x.ndim - 2)
    if len(values) != x.ndim - 2:
        raise ValueError(f"interpolate: {role} {value} does not fit the last dims of the shape {tuple(x.shape)}")
    return values


@op(module="nn.functional")
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dims after the batch and the channels, to `size` or by `scale_factor`.

    The modes are "nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic" and "lanczos". With
    `align_corners` the first and last pixels keep their centres. `antialias` averages over what shrinking would skip.
    """
    name, lengths = "interpolate", input.shape[2:]
    kind = _parse_filter(input, mode, align_corners, parse_flag(antialias, name))
    aligns = align_corners is not None and parse_flag(align_corners, name)
    if (size is None) == (scale_factor is None) or (size is not None and recompute_scale_factor):
        raise ValueError(f"{name}: give either size or scale_factor, and recompute_scale_factor only with the latter")
    if size is None:
        factors = [parse_number(factor, name) for factor in _for_each_dim(scale_factor, input, "scale_factor")]
        sizes = [floor(n * f) if isfinite(n * f) else 0 for n, f in zip(lengths, factors, strict=True)]
    else:
        factors, sizes = [], [parse_int(n, name) for n in _for_each_dim(size, input, "size")]
    if min(*sizes, *input.shape[1:]) < 1 or max(sizes) >= 2**63:
        raise RuntimeError(f"{name}: cannot resize the shape {tuple(input.shape)} to {sizes}")
    axes = []
    for d, (old, new) in enumerate(zip(lengths, sizes, strict=True)):
        scale = 1 / factors[d] if factors and not recompute_scale_factor else old / new
        axes.append(Axis(kind, old, new, aligns, scale=(old - 1) / max(new - 1, 1) * (new > 1) if aligns else scale))
    if input.dtype == _core.uint8 and mode != "area":  # an image, whose values float32 holds exactly
        return weighted_sums(input.float(), tuple(axes), name).round().clamp(0, 255).to(input.dtype)
    return weighted_sums(parse_floats(input, name), tuple(axes), name)


@op(module="nn.functional")
def upsample(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The older name of `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


@op(module="nn.functional")
def upsample_nearest(
    input: Tensor, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
) -> Tensor:
    """`interpolate` in the mode "nearest"."""
    return interpolate(input, size, scale_factor)


@op(module="nn.functional")
def upsample_bilinear(
    input: Tensor, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
) -> Tensor:
    """`interpolate` in the mode "bilinear", with `align_corners`."""
    return interpolate(input, size, scale_factor, "bilinear", True)


def _rearranged(x: Tensor, split: Sequence[int], order: Sequence[int], merged: Sequence[int]) -> Tensor:
    """Split the last dims, permute them, and merge them again, into a new tensor of the same memory format."""
    batch = x.shape[: x.ndim - len(merged)]
    moved = x.reshape(*batch, *split).permute(*range(len(batch)), *(len(batch) + d for d in order))
    out = moved.clone(memory_format=contiguous_format).view(*batch, *merged)
    return channels_last_copy(out) if x.ndim == 4 and has_channels_last(x) else out


@op(module="nn.functional")
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn (..., C r r, H, W) into (..., C, H r, W r)."""
    r = parse_int(upscale_factor, "pixel_shuffle")
    if input.ndim < 3 or r < 1 or input.size(-3) % (r * r):
        raise RuntimeError(f"pixel_shuffle: a factor of {r} does not fit the channels of shape {tuple(input.shape)}")
    c, h, w = input.size(-3) // (r * r), *input.shape[-2:]
    return _rearranged(input, (c, r, r, h, w), (0, 3, 1, 4, 2), (c, h * r, w * r))


@op(module="nn.functional")
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Turn (..., C, H r, W r) into (..., C r r, H, W)."""
    r = parse_int(downscale_factor, "pixel_unshuffle")
    if input.ndim < 3 or r < 1 or input.size(-2) % r or input.size(-1) % r:
        raise RuntimeError(f"pixel_unshuffle: a factor of {r} does not fit the images of shape {tuple(input.shape)}")
    c, h, w = input.size(-3), input.size(-2) // r, input.size(-1) // r
    return _rearranged(input, (c, h, r, w, r), (0, 2, 4, 1, 3), (c * r * r, h, w))


@op(module="nn.functional")
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Cut the channels of (N, C, ...) into `groups`, and interleave those."""
    count = parse_int(groups, "channel_shuffle")
    if input.ndim < 3 or count < 1 or input.size(1) % count:
        raise RuntimeError(f"channel_shuffle: {count} groups do not fit the channels of shape {tuple(input.shape)}")
    return _rearranged(input, (count, input.size(1) // count, prod(input.shape[2:])), (1, 0, 2), input.shape[1:])
