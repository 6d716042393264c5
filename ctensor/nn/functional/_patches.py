"""`unfold` and `fold`, which turn an image's patches into columns and back. Each is the other's gradient."""

from __future__ import annotations

from itertools import product
from math import prod
from typing import NamedTuple

from ctensor import _families
from ctensor._core import Primitive, Tensor, bool as bool_, op, view_windows, widened
from ctensor._ops.convolution import Shape, parse_per_dim
from ctensor._ops.strided import padded
from ctensor._typing import Sizes


class _Patches(NamedTuple):
    """Each field has an entry for the height and one for the width."""

    image: Shape
    kernel: Shape
    dilation: Shape
    padding: Shape
    stride: Shape
    grid: Shape  # how many patches there are


def _parse_patches(image: Shape, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes, name: str) -> _Patches:
    taps, gaps = parse_per_dim(kernel, 2, 1, "kernel_size", name), parse_per_dim(dilation, 2, 1, "dilation", name)
    borders, steps = parse_per_dim(padding, 2, 0, "padding", name), parse_per_dim(stride, 2, 1, "stride", name)
    count = tuple((image[d] + 2 * borders[d] - (taps[d] - 1) * gaps[d] - 1) // steps[d] + 1 for d in range(2))
    if min(count) < 1:
        raise RuntimeError(
            f"{name}: a kernel of {taps} with dilation {gaps} is larger than an image of {image} with padding {borders}"
        )
    if prod(image[d] + 2 * borders[d] for d in range(2)) >> 63:
        raise RuntimeError(f"{name}: the size of an image of {image} with padding {borders} overflows 64 bits")
    return _Patches(image, taps, gaps, borders, steps, count)


def _windows(x: Tensor, p: _Patches) -> Tensor:
    """View a padded image by its patches: its last dims become the two of the kernel and the two of their count."""
    for d, dim in enumerate((x.ndim - 2, x.ndim - 1)):
        x = view_windows(x, dim, (p.kernel[d] - 1) * p.dilation[d] + 1, p.stride[d])[..., :: p.dilation[d]]
    return x.movedim((-2, -1), (-4, -3))


def _to_columns(x: Tensor, p: _Patches) -> Tensor:
    borders = (0,) * (x.ndim - 2) + p.padding
    windows = _windows(padded(x.rename(None), borders, borders, 0) if any(borders) else x.rename(None), p)
    columns = x.new_empty(*x.shape[:-3], x.size(-3) * prod(p.kernel), prod(p.grid))
    columns.view(windows.shape).copy_(windows)
    return columns


def _to_image(columns: Tensor, p: _Patches) -> Tensor:
    """Patches overlap, so they are added a tap at a time."""
    outer = (*columns.shape[:-2], columns.size(-2) // prod(p.kernel))
    total = columns.new_zeros(*outer, *(size + 2 * border for size, border in zip(p.image, p.padding, strict=True)))
    windows = _windows(total, p)
    patches = columns.rename(None).reshape(windows.shape)
    for row, column in product(*map(range, p.kernel)) if total.numel() and not total.is_meta else ():
        windows[..., row, column, :, :].add_(patches[..., row, column, :, :])
    if not any(p.padding):
        return total
    return total.narrow(-2, p.padding[0], p.image[0]).narrow(-1, p.padding[1], p.image[1]).clone()


_UNFOLD: Primitive = Primitive(
    "im2col", _families.OPAQUE, _to_columns, lambda task, g: _FOLD.run((widened(g),), task.params)
)
_FOLD: Primitive = Primitive("col2im", _families.OPAQUE, _to_image, lambda task, g: _UNFOLD.run((g,), task.params))


# Both take any number of leading dims.
_UNFOLD.batch = _FOLD.batch = lambda call: call.run(call.operands, *call.params)


def _check(x: Tensor, ndim: int, name: str) -> None:
    if x.ndim not in (ndim, ndim + 1) or 0 in x.shape[-ndim:]:
        raise RuntimeError(f"{name}: expected {ndim} non-empty dims and perhaps a batch, not shape {tuple(x.shape)}")
    if not x.dtype.is_floating_point and x.dtype != bool_:
        raise NotImplementedError(f"{name}: not defined for {x.dtype}")


@op(module="nn.functional")
def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """Copy each patch of `([batch,] channels, height, width)` into a column of `([batch,] channels * taps, count)`."""
    _check(input, 3, "unfold")
    patches = _parse_patches(tuple(input.shape[-2:]), kernel_size, dilation, padding, stride, "unfold")
    return _UNFOLD.run((input,), (patches,), "unfold")


@op(module="nn.functional")
def fold(
    input: Tensor, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Add each column into its patch of an image of `output_size`. It is the transpose of `unfold`."""
    _check(input, 2, "fold")
    image = parse_per_dim(output_size, 2, 0, "output_size", "fold")
    patches = _parse_patches(image, kernel_size, dilation, padding, stride, "fold")
    if input.size(-2) % prod(patches.kernel) or input.size(-1) != prod(patches.grid):
        raise RuntimeError(
            f"fold: expected a multiple of {prod(patches.kernel)} rows and {prod(patches.grid)} columns, one for each "
            f"of {patches.grid} patches, not shape {tuple(input.shape)}"
        )
    return _FOLD.run((widened(input),), (patches,), "fold").to(input.dtype)
