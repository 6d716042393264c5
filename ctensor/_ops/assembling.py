"""Tensors that are laid out from others: blocks, tuples of elements, and coordinates."""

from __future__ import annotations

from math import comb, prod

from ctensor import _core
from ctensor._core import Tensor, cat, op, parse_flag, parse_int, parse_tensor
from ctensor._ops.searching import search
from ctensor._ops.stacking import meshgrid
from ctensor._ops.strided import diag_embed, padded
from ctensor._typing import Int, Sizes


@op(out=True)
def block_diag(*tensors: Tensor) -> Tensor:
    """Return a matrix with the given ones along its diagonal, and zeros elsewhere. A vector counts as one row."""
    shapes = [tuple(parse_tensor(x, "block_diag").shape) for x in tensors]
    if any(len(shape) > 2 for shape in shapes):
        raise RuntimeError(f"block_diag: expected at most 2 dims, not the shapes {shapes}")
    blocks = [x if x.ndim == 2 else x.reshape(1, x.numel()) for x in tensors]
    bands, before, after = [], 0, sum(block.size(1) for block in blocks)
    for block in blocks:
        after -= block.size(1)
        bands.append(padded(block, (0, before), (0, after), 0))
        before += block.size(1)
    return cat(bands) if bands else _core.empty(1, 0)


@op(method=True, out=True)
def diagflat(input: Tensor, offset: Int = 0) -> Tensor:
    """Return a matrix with all the elements of `input` on a diagonal."""
    return diag_embed(input.reshape(-1), parse_int(offset, "diagflat"))


@op(out=True)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Return a row for each way to take one element from each vector. A single vector is returned as it is."""
    found = [(parse_tensor(x, "cartesian_prod").ndim, x.dtype) for x in tensors]
    if not tensors or set(found) != {(1, tensors[0].dtype)}:
        raise RuntimeError(f"cartesian_prod: expected vectors of one dtype; the dims and dtypes are {found}")
    return tensors[0] if len(tensors) == 1 else _core.stack(meshgrid(*tensors), -1).flatten(0, -2)


@op(out=True)
def combinations(input: Tensor, r: Int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each choice of `r` elements of a vector, in the order of `itertools.combinations`."""
    op = "combinations"
    length, gap = parse_int(r, op), int(not parse_flag(with_replacement, op))
    if input.ndim != 1 or length < 0:
        raise RuntimeError(f"{op}: expected a vector and r >= 0, not the shape {tuple(input.shape)} and r={length}")
    choices = len(input) - gap * (length - 1)  # for each place, once room is left for the others
    if length == 0 or choices <= 0:
        return input[:0].reshape((0, length) if length else 0).clone()
    # Taking `gap * place` from each index leaves the rows that never fall. The places are filled from the left.
    count = comb(choices + length - 1, length) if min(choices - 1, length) < 64 else 2**63
    if count * length >= 2**60:
        raise RuntimeError(f"{op}: the choices of {length} from {len(input)} elements are too many")
    rows = _core.arange(choices)[:, None]
    for place in range(1, length if choices > 1 else 0):
        allowed = rows[:, -1:] <= _core.arange(choices)
        parents, following = nonzero_static(allowed, size=comb(choices + place, place + 1)).unbind(1)
        rows = cat([rows[parents], following[:, None]], 1)
    return input[rows + gap * _core.arange(length)]


def _coordinates(positions: Tensor, sizes: list[int]) -> list[Tensor]:
    return [positions // prod(sizes[d + 1 :]) % size for d, size in enumerate(sizes)]


@op()
def unravel_index(indices: Tensor, shape: Sizes) -> tuple[Tensor, ...]:
    """Return, for each dim of `shape`, the coordinates of the row-major positions `indices`, which wrap around."""
    op = "unravel_index"
    if indices.is_floating_point() or indices.dtype == _core.bool:
        raise TypeError(f"{op}: expected integer indices, not {indices.dtype}")
    sizes = [parse_int(size, op) for size in _core.spread((shape,), None, op)]
    if min(sizes, default=0) < 0:
        raise ValueError(f"{op}: the shape {tuple(sizes)} has a negative size")
    return tuple(_coordinates(indices.long(), sizes if indices.numel() else [1] * len(sizes)))


@op(method=True, out=True)
def nonzero_static(input: Tensor, *, size: Int, fill_value: Int = -1) -> Tensor:
    """Return the first `size` rows of `nonzero`, and then rows of `fill_value`. No shape depends on the data."""
    op = "nonzero_static"
    rows, filler = parse_int(size, op), parse_int(fill_value, op)
    if rows < 0:
        raise RuntimeError(f"{op}: size must not be negative, as {rows} is")
    if input.numel() == 0 or input.ndim == 0:
        return input.new_full((rows, input.ndim), filler, dtype=_core.int64)
    positions = search((input != 0).reshape(-1).cumsum(0), _core.arange(rows), True, op)
    found = _core.stack(_coordinates(positions, list(input.shape)), 1)
    return found.masked_fill((positions == input.numel())[:, None], filler)
