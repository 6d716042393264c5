"""Sampling images at given places: a fused primitive, and the composite that gives its higher derivatives."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, op, parse_flag, parse_floats, parse_int, where
from ctensor._families import OPAQUE
from ctensor.nn.functional._launch import batch_as_samples, dense, gradients_by_reference, launch
from ctensor.nn.functional._precision import widened

_TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}
_PADDINGS = ("zeros", "border", "reflection")  # in the order of `ct_grid_padding`


def _parse_alignment(align_corners: bool | None, name: str) -> bool:
    if align_corners is None:
        warnings.warn(f"{name}: align_corners was not given, and is taken as False", stacklevel=3)
    return align_corners is not None and parse_flag(align_corners, name)


def _folded_in(place: Tensor, length: int, padding_mode: str, aligns: bool) -> Tensor:
    """Move coordinates from beyond the border to the pixels that stand for them. One that is clipped has no slope."""
    if padding_mode == "zeros":
        return place
    if padding_mode == "reflection" and (span := length - aligns):
        edge = 0 if aligns else -0.5
        offset = (place - edge).remainder(2 * span)
        place = where(offset < span, offset, 2 * span - offset) + edge
    return where(place > 0, where(place < length - 1, place, length - 1), 0)


def _cubic_weights(t: Tensor) -> list[Tensor]:
    near = [(1.25 * x - 2.25) * x * x + 1 for x in (t, 1 - t)]
    return [-0.75 * t * (1 - t) * (1 - t), *near, -0.75 * (1 - t) * t * t]


def _taps(
    coordinate: Tensor, length: int, mode: str, padding_mode: str, aligns: bool
) -> list[tuple[Tensor, Tensor, Tensor | None]]:
    """Along one dim: the index of each tap, whether it lies inside, and its weight."""
    place = (coordinate + 1) / 2 * (length - 1) if aligns else ((coordinate + 1) * length - 1) / 2
    if mode != "bicubic":
        place = _folded_in(place, length, padding_mode, aligns)
    if padding_mode != "reflection":  # nothing changes further out, and infinity has no fraction
        place = place.clamp(-4, length + 3)
    if mode == "nearest":
        pixels: list[tuple[Tensor, Tensor | None]] = [(place.detach().round(), None)]
    elif mode == "bilinear":
        left = place.detach().floor()
        pixels = [(left, left + 1 - place), (left + 1, place - left)]
    else:
        left = place.detach().floor()
        weights = _cubic_weights(place - left)
        pixels = [(_folded_in(left + (i - 1), length, padding_mode, aligns), weights[i]) for i in range(4)]
    inside = [(pixel >= 0) & (pixel < length) for pixel, _ in pixels]
    return [(where(ok, pixel, 0).long(), ok, weight) for (pixel, weight), ok in zip(pixels, inside, strict=True)]


def _reference(x: Tensor, grid: Tensor, mode: str, padding_mode: str, aligns: bool) -> tuple[Tensor]:
    lengths, flat = x.shape[2:], x.flatten(2)
    coordinates = grid.flatten(1, -2).unsqueeze(1).unbind(-1)[::-1]
    taps = [_taps(own, length, mode, padding_mode, aligns) for own, length in zip(coordinates, lengths, strict=True)]
    terms = []
    for corner in product(*taps):
        index, inside, weight = corner[0]
        for (own_index, own_inside, own_weight), length in zip(corner[1:], lengths[1:], strict=True):
            index, inside = index * length + own_index, inside & own_inside
            weight = None if weight is None or own_weight is None else weight * own_weight
        values = where(inside, flat.gather(2, index.expand(-1, x.size(1), -1)), 0)
        terms.append(values if weight is None else values * weight)
    total = sum(terms[1:], terms[0])
    if mode == "nearest" and grid.requires_grad:  # its gradient is zero, not absent
        total = where(inside | ~inside, total, coordinates[0])
    return (total.view(*x.shape[:2], *grid.shape[1:-1]),)


def _launch(driver: str, arrays: tuple[Tensor, ...], x: Tensor, mode: str, padding_mode: str, aligns: bool) -> Tensor:
    """Write the first array and return it. The third is the grid."""
    channels, places = x.size(1), prod(arrays[2].shape[1:-1])
    if not len(x) * channels * places:
        return arrays[0].zero_()
    sizes = (len(x), channels, places, _TAPS[mode], _PADDINGS.index(padding_mode), aligns)
    launch(driver, arrays, (*sizes, x.ndim - 2, *x.shape[2:]), work=len(x) * channels * places)
    return arrays[0]


def _dense_operands(x: Tensor, grid: Tensor, mode: str) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Return them, and the shape of the result."""
    x, grid = x.detach(), grid.detach()
    dtype = _core.compute_dtype(parse_floats(x, "grid_sample").dtype)
    if not _shapes_fit(x, grid, mode) or prod(x.shape[2:]) >= 2 ** (8 * dtype.itemsize - 1):
        raise RuntimeError(f"a tensor has changed its shape during an op; it now has shape {tuple(x.shape)}")
    return x.to(dtype).contiguous(), grid.to(dtype).contiguous(), (*x.shape[:2], *grid.shape[1:-1])


def _forward(x: Tensor, grid: Tensor, *settings: Any) -> Tensor:
    x, grid, shape = _dense_operands(x, grid, settings[0])
    return _launch("sample_grid", (x.new_empty(shape), x, grid), x, *settings)


def _backward(g: Tensor, x: Tensor, grid: Tensor, position: int, *settings: Any) -> Tensor:
    """Return the gradient of the operand at `position`."""
    x, grid, shape = _dense_operands(x, grid, settings[0])
    g, gradient = dense(g, x.dtype, shape), x.new_empty((x, grid)[position].shape)
    if position == 0:
        return _launch("sample_grid_transposed", (gradient, g, grid), x, *settings)
    return _launch("sample_grid", (gradient, x, grid, g), x, *settings)


def _vjp(task: Task, g: Tensor) -> Any:
    if _core.is_grad_enabled():
        return gradients_by_reference(task, _reference, 2, (g,))
    operands = (g, task.load(0), task.load(1))
    return [_BACKWARD.run(operands, (i, *task.params)) if task.wants(i) else None for i in range(2)]


_SAMPLE = Primitive("sample_grid", OPAQUE, _forward, _vjp, ((0, 1),) * 2)
_BACKWARD = Primitive("sample_grid_backward", OPAQUE, _backward, outputs=0)
_SAMPLE.batch = _BACKWARD.batch = batch_as_samples


def _shapes_fit(x: Tensor, grid: Tensor, mode: str) -> bool:
    has_rank = x.ndim == grid.ndim and (x.ndim == 4 or (x.ndim == 5 and mode != "bicubic"))
    return has_rank and (grid.size(0), grid.size(-1)) == (x.size(0), x.ndim - 2) and 0 not in x.shape[2:]


@op(module="nn.functional")
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Sample images or volumes at the places in `grid`, whose last dim is (x, y) or (x, y, z), each from -1 to 1.

    `mode` is "bilinear", "nearest" or "bicubic". Beyond the image lie "zeros", its "border", or its "reflection".
    """
    name = "grid_sample"
    if mode not in _TAPS or padding_mode not in _PADDINGS:
        raise ValueError(f"{name}: there is no mode {mode!r} with padding_mode {padding_mode!r}")
    aligns, x, places = _parse_alignment(align_corners, name), widened(input, name), widened(grid, name)
    if not _shapes_fit(input, grid, mode) or grid.dtype != input.dtype:
        raise RuntimeError(
            f"{name}: cannot sample {input.dtype} of shape {tuple(input.shape)} at a grid of {grid.dtype} of shape "
            f"{tuple(grid.shape)} in mode {mode!r}"
        )
    if prod(x.shape[2:]) >= 2**31:  # an offset is as wide as an element
        x, places = x.double(), places.double()
    out: Tensor = _SAMPLE.run((x, places), (mode, padding_mode, aligns), name)
    return out.to(input.dtype)


@op(module="nn.functional")
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """Return the grid for `grid_sample` that maps a result of shape `size` by matrices of (2, 3) or (3, 4)."""
    name = "affine_grid"
    aligns, sizes = _parse_alignment(align_corners, name), [parse_int(n, name) for n in size]
    count = len(sizes) - 2
    if count not in (2, 3):
        raise NotImplementedError(f"{name}: size must have 4 or 5 dims, not {sizes}")
    if not theta.dtype.is_floating_point or theta.shape[1:] != (count, count + 1) or min(sizes) < 1:
        raise ValueError(f"{name}: theta of {theta.dtype} of shape {tuple(theta.shape)} does not fit the size {sizes}")
    if theta.size(0) != sizes[0]:
        raise RuntimeError(f"{name}: theta has a batch of {theta.size(0)}, but size is {sizes}")
    columns = widened(theta, name).view(sizes[0], *[1] * count, count, count + 1).unbind(-1)
    grid = columns[-1]
    for d, length in enumerate(sizes[2:]):
        steps = _core.arange(1 - length, length, 2, device=theta.device).to(grid.dtype) / max(length - aligns, 1)
        grid = grid + steps.view(length, *[1] * (count - d)) * columns[count - 1 - d]
    return grid.contiguous().to(theta.dtype)
