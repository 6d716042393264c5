"""Ops that reverse, rotate, repeat or mask elements. Each is a few views and a copy, so none has a rule of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import SupportsIndex

from ctensor import _core
from ctensor._arguments import holds_everywhere, size_from_data
from ctensor._core import Tensor, cat, op, parse_dim, parse_dims, parse_int, parse_tensor, spread
from ctensor._ops.ranges import arange
from ctensor._types import contiguous_format
from ctensor._typing import Dim, Dims, DTypeLike


def _integers(arguments: tuple[object, ...], keyword: object, op: str) -> list[int]:
    return [parse_int(value, op) for value in spread(arguments, keyword, op)]


def _dense_copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=contiguous_format)


def _named_as(out: Tensor, x: Tensor) -> Tensor:
    return out.rename_(*x.names) if x.has_names() else out


def _check_ndim(x: Tensor, least: int, op: str) -> None:
    if parse_tensor(x, op).ndim < least:
        raise RuntimeError(f"{op}: expected at least {least} dims, not shape {tuple(x.shape)}")


@op(method=True, out=True, axis="dims")
def flip(input: Tensor, *which: Dims, dims: Dims | None = None) -> Tensor:
    """Return a copy that is reversed along `dims`. A slice with step -1 gives a view instead."""
    given = [value for value in (which[0] if len(which) == 1 else which or None, dims) if value is not None]
    if len(given) != 1:
        raise TypeError("flip: expected the dims once")
    chosen = parse_dims(input, given[0], "flip")
    return input[tuple(slice(None, None, -1 if chosen >> d & 1 else 1) for d in range(input.ndim))].clone()


@op(method=True, out=True)
def fliplr(input: Tensor) -> Tensor:
    """Return a copy that is reversed along dim 1."""
    _check_ndim(input, 2, "fliplr")
    return flip(input, 1)


@op(method=True, out=True)
def flipud(input: Tensor) -> Tensor:
    """Return a copy that is reversed along dim 0."""
    _check_ndim(input, 1, "flipud")
    return flip(input, 0)


@op(function=False, method=True)
def __reversed__(self: Tensor) -> Tensor:
    return flip(self, 0)


@op(method=True, out=True)
def rot90(input: Tensor, k: SupportsIndex = 1, dims: Sequence[Dim] = (0, 1)) -> Tensor:
    """Return a copy that is turned by `k` right angles, from the first of two `dims` towards the second."""
    _check_ndim(input, 2, "rot90")
    if parse_dims(input, dims, "rot90").bit_count() != 2 or not isinstance(dims, tuple | list):
        raise RuntimeError(f"rot90: expected two dims, not {dims}")
    turns = parse_int(k, "rot90") % 4
    if turns == 0:
        return _dense_copy(input)
    flipped = flip(input, [dims[1], dims, dims[0]][turns - 1])
    return flipped.transpose(dims[0], dims[1]) if turns % 2 else flipped


@op(method=True, out=True, axis="dims")
def roll(input: Tensor, shifts: SupportsIndex | Sequence[SupportsIndex], dims: Dims | None = None) -> Tensor:
    """Shift along `dims`, and bring what leaves one end in at the other. Without dims, shift the flattened tensor."""
    steps = _integers((shifts,), None, "roll")
    listed = dims if isinstance(dims, tuple | list) else () if dims is None else (dims,)
    if not listed and len(steps) == 1:
        return _named_as(roll(input.reshape(-1), steps, 0).view_as(input), input)
    if not steps or len(steps) != len(listed):
        raise RuntimeError(f"roll: expected a shift for each dim, not shifts {shifts} and dims {dims}")
    positions = [parse_dim(input, dim, "roll") for dim in listed]
    for step, d in zip(steps, positions, strict=True):
        size = input.size(d)
        wrapped = step % max(size, 1)
        input = cat(input.split_with_sizes([size - wrapped, wrapped], d)[::-1], d)
    return input


def _tiled(x: Tensor, counts: list[int], op: str) -> Tensor:
    if len(counts) < x.ndim or any(count < 0 for count in counts):
        raise RuntimeError(f"{op}: expected a count of 0 or more for each dim of shape {tuple(x.shape)}, not {counts}")
    x = x[(None,) * (len(counts) - x.ndim)]
    shape = [count * size for count, size in zip(counts, x.shape, strict=True)]
    # Each dim becomes two, (count, size). Those of size 1 are left out, or 17 dims would be too many.
    pairs = [pair for count, size in zip(counts, x.shape, strict=True) for pair in ((1, count), (size, size))]
    pairs = [pair for pair in pairs if pair[1] != 1]
    return _named_as(_dense_copy(x.view([old for old, _ in pairs]).expand([new for _, new in pairs])).view(shape), x)


@op(function=False, method=True, out=True)
def repeat(
    self: Tensor, *counts: SupportsIndex | Sequence[SupportsIndex], repeats: Sequence[SupportsIndex] | None = None
) -> Tensor:
    """Return copies of the whole tensor side by side, so many along each dim. Extra counts add leading dims."""
    return _tiled(self, _integers(counts, repeats, "repeat"), "repeat")


@op(method=True, out=True)
def tile(
    input: Tensor, *counts: SupportsIndex | Sequence[SupportsIndex], dims: Sequence[SupportsIndex] | None = None
) -> Tensor:
    """Like `Tensor.repeat`, but leading dims may be left without a count."""
    given = _integers(counts, dims, "tile")
    return _tiled(input, [1] * (input.ndim - len(given)) + given, "tile")


def _repeated_positions(counts: Tensor, output_size: int | None) -> Tensor:
    """Return `counts[0]` zeros, then `counts[1]` ones, and so on."""
    if counts.ndim != 1:
        raise RuntimeError(f"repeat_interleave: expected a vector of repeats, not shape {tuple(counts.shape)}")
    if counts.dtype not in (_core.int32, _core.int64):
        raise NotImplementedError(f"repeat_interleave: repeats must be int32 or int64, not {counts.dtype}")
    ends = counts.cumsum(0)
    if not holds_everywhere((counts >= 0) & (ends >= 0)):
        raise RuntimeError("repeat_interleave: a repeat is negative, or their sum overflows 64 bits")
    if ends.is_meta and output_size is not None:
        return counts.new_empty(parse_int(output_size, "repeat_interleave"))
    total = size_from_data(counts.sum(), "repeat_interleave")
    steps = ends.new_zeros(total + 1).index_add(0, ends, ends.new_ones(1).expand_as(ends))
    return steps[:-1].cumsum(0, dtype=counts.dtype)


@op(method=True, out=True, axis="dim")
def repeat_interleave(
    input: Tensor,
    repeats: SupportsIndex | None = None,
    dim: SupportsIndex | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each index of `dim`, by default of the flattened tensor: all equally often, or as a vector says.

    Given that vector alone, return the repeated indices themselves.
    """
    op = "repeat_interleave"
    if dim is None:
        x, d = input.reshape(-1), 0
    else:
        x, d = input, parse_dim(input, dim, op)
    size = x.size(d)
    if repeats is None:
        if dim is not None:
            raise TypeError(f"{op}: a dim was given, but no repeats")
        out = _repeated_positions(input, output_size)
    elif isinstance(repeats, Tensor):
        if repeats.ndim > 1 or repeats.numel() not in (1, size):
            raise RuntimeError(f"{op}: repeats of shape {tuple(repeats.shape)} do not fit dim {d} of {tuple(x.shape)}")
        out = x.index_select(d, _repeated_positions(repeats.expand(size), output_size))
    else:
        count = parse_int(repeats, op)
        if count < 0:
            raise RuntimeError(f"{op}: repeats must not be negative, but is {count}")
        out = _dense_copy(x.unsqueeze(d + 1).expand(*x.shape[: d + 1], count, *x.shape[d + 1 :])).flatten(d, d + 1)
    if output_size is not None and parse_int(output_size, op) != out.size(d):
        raise RuntimeError(f"{op}: output_size is {output_size}, but the repeats add up to {out.size(d)}")
    return _named_as(out, x)


def _triangle(x: Tensor, diagonal: SupportsIndex, lower: bool, op: str) -> Tensor:
    _check_ndim(x, 2, op)
    height, width = x.shape[-2:]
    offset = max(-height, min(parse_int(diagonal, op), width))
    if x.numel() == 0:
        return x.clone()
    edges, columns = arange(offset, offset + height)[:, None], arange(width)
    return _core.where(columns <= edges if lower else columns >= edges, x, x.new_zeros(())).contiguous()


@op(method=True, inplace=True, out=True)
def tril(input: Tensor, diagonal: SupportsIndex = 0) -> Tensor:
    """Return the matrices in the last two dims with zeros above `diagonal`. A positive one lies above the main."""
    return _triangle(input, diagonal, True, "tril")


@op(method=True, inplace=True, out=True)
def triu(input: Tensor, diagonal: SupportsIndex = 0) -> Tensor:
    """Return the matrices in the last two dims with zeros below `diagonal`. A positive one lies above the main."""
    return _triangle(input, diagonal, False, "triu")


def _lower_count(rows: int, columns: int, diagonal: int) -> int:
    """Count what `tril` keeps: an endless triangle, less its parts above and to the right of the matrix."""

    def triangle(side: int) -> int:
        return max(side, 0) * (side + 1) // 2

    side = rows + diagonal
    return triangle(side) - triangle(diagonal) - triangle(side - columns) + triangle(diagonal - columns)


def _triangle_indices(
    row: SupportsIndex, col: SupportsIndex, offset: SupportsIndex, lower: bool, op: str, dtype: DTypeLike | None
) -> Tensor:
    everywhere = _core.ones(row, col, dtype=_core.bool)
    kept = _triangle(everywhere, offset, lower, op)
    if not kept.is_meta:
        return kept.nonzero().T.contiguous().to(dtype=dtype)
    (rows, columns), diagonal = kept.shape, parse_int(offset, op)
    count = _lower_count(rows, columns, diagonal) if lower else _lower_count(columns, rows, -diagonal)
    return kept.new_empty(2, count, dtype=_core.int64).to(dtype=dtype)


@op(factory=True, out=True)
def tril_indices(
    row: SupportsIndex, col: SupportsIndex, offset: SupportsIndex = 0, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the rows and, below them, the columns of the elements that `tril` keeps in a matrix of this size."""
    return _triangle_indices(row, col, offset, True, "tril_indices", dtype)


@op(factory=True, out=True)
def triu_indices(
    row: SupportsIndex, col: SupportsIndex, offset: SupportsIndex = 0, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the rows and, below them, the columns of the elements that `triu` keeps in a matrix of this size."""
    return _triangle_indices(row, col, offset, False, "triu_indices", dtype)


@op(method=True, out=True)
def diag(input: Tensor, diagonal: SupportsIndex = 0) -> Tensor:
    """Return a matrix with a vector on its `diagonal`, or a copy of that diagonal of a matrix."""
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag: expected a vector or a matrix, not shape {tuple(input.shape)}")
    return input.diag_embed(diagonal) if input.ndim == 1 else input.diagonal(diagonal).clone()


@op(method=True, out=True)
def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's main diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, not shape {tuple(input.shape)}")
    if input.dtype == _core.bool:
        raise NotImplementedError("trace: not defined for bool")
    return input.diagonal().sum()


@op(method=True, out=True, axis="dim")
def diff(
    input: Tensor,
    n: SupportsIndex = 1,
    dim: SupportsIndex = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return each element less the one before it along `dim`, `n` times over, after joining the given ends."""
    _check_ndim(input, 1, "diff")
    order, d = parse_int(n, "diff"), parse_dim(input, dim, "diff")
    if order < 0:
        raise RuntimeError(f"diff: the order must not be negative, but is {order}")
    if order and (prepend is not None or append is not None):
        input = cat([parse_tensor(x, "diff") for x in (prepend, input, append) if x is not None], d)
    if order == 0 or order >= input.size(d) or input.numel() == 0:
        return input.narrow(d, 0, max(input.size(d) - order, 0)).clone()
    dtype = input.dtype
    if order > 1 and dtype in (_core.float16, _core.bfloat16):
        input = input.float()  # so that the result is rounded once
    for _ in range(order):
        length = input.size(d) - 1
        later, earlier = input.narrow(d, 1, length), input.narrow(d, 0, length)
        input = later ^ earlier if input.dtype == _core.bool else later - earlier
    return input.to(dtype)
