"""Searching in sorted tensors, and what is made from sorting and searching: membership, unique values and counts."""

from __future__ import annotations

from math import inf
from typing import Any

from ctensor import _core, _families
from ctensor._arguments import holds_everywhere, size_from_data
from ctensor._core import (
    Primitive,
    Tensor,
    cat,
    int64,
    launch_search,
    op,
    parse_dim,
    parse_flag,
    parse_int,
    parse_tensor,
)
from ctensor._typing import Dim

SEARCH = Primitive("search", _families.FromFirst(lambda old, new, *params: range(len(old))), launch_search, outputs=0)


def search(lines: Tensor, values: Tensor, right: bool, op: str) -> Tensor:
    """Return where `values` belong in the sorted `lines`, as int64."""
    return SEARCH.run((values, lines), (right, op))


def _in_common_dtype(tensor: Tensor, other: Tensor | float, op: str) -> tuple[Tensor, Tensor]:
    """Promote as arithmetic does, except that an int is never wrapped, nor rounded to meet a number."""
    if isinstance(other, float) and other.is_integer() and abs(other) < 2**63 and not tensor.is_floating_point():
        other = int(other)
    if tensor.dtype is _core.uint64 and isinstance(other, int | float) and other % 1 == 0 and 0 <= other < 2**64:
        other = tensor.new_full((), int(other))
    elif tensor.dtype is _core.uint64 and isinstance(other, int):
        other = inf if other > 0 else -inf  # it lies beyond every element
    dtype = _core.result_type(tensor, other)
    if isinstance(other, float) and not tensor.is_floating_point():
        dtype = _core.float64
    if not dtype.is_floating_point:
        dtype = _core.promote_types(tensor.dtype, _core.as_tensor(other).dtype)
    dtypes = tensor.dtype, getattr(other, "dtype", tensor.dtype)
    if _core.uint64 in dtypes and not dtype.is_floating_point and any(each.is_signed for each in dtypes):
        raise RuntimeError(f"{op}: no integer dtype holds both uint64 and signed values; cast one of them")
    if dtype == _core.bool:
        raise NotImplementedError(f"{op}: not defined for bool")
    return tensor.detach().to(dtype), _core.as_tensor(other, dtype).detach()


def _places(lines: Tensor, values: Tensor | float, out_int32: bool, right: bool, op: str) -> Tensor:
    places = search(*_in_common_dtype(lines, values, op), parse_flag(right, op), op)
    if not parse_flag(out_int32, op):
        return places
    if lines.shape[-1] >= 2**31:
        raise RuntimeError(f"{op}: out_int32 cannot hold the indices into shape {tuple(lines.shape)}")
    return places.int()


@op(out=True)
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each of `input` would be inserted into the last dim of `sorted_sequence` to keep it sorted.

    The place is before any equals, or after them if `right` or `side="right"`. NaN is the largest value. `sorter`
    holds the indices that sort a sequence that is not in order.
    """
    op = "searchsorted"
    lines = sorted_sequence
    if side not in (None, "left", "right") or (parse_flag(right, op) and side == "left"):
        raise RuntimeError(f"{op}: side must be 'left' or 'right', and agree with right={right}; it is {side!r}")
    if sorter is not None:
        if parse_tensor(sorter, op).dtype != int64 or sorter.shape != lines.shape:
            raise RuntimeError(
                f"{op}: sorter must be int64 of shape {tuple(lines.shape)}, not {sorter.dtype} of {tuple(sorter.shape)}"
            )
        if not holds_everywhere((sorter >= 0) & (sorter < lines.size(-1))):
            raise RuntimeError(f"{op}: an index in sorter is out of range for shape {tuple(lines.shape)}")
        lines = lines.gather(-1, sorter)
    return _places(lines, input, out_int32, right or side == "right", op)


@op(out=True)
def bucketize(input: Tensor | float, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """Return, for each of `input`, how many of the sorted `boundaries` are less, or if `right` not greater."""
    if boundaries.ndim != 1:
        raise RuntimeError(f"bucketize: boundaries must have one dim, not the shape {tuple(boundaries.shape)}")
    return _places(boundaries, input, out_int32, right, "bucketize")


@op(out=True)
def isin(
    elements: Tensor | float, test_elements: Tensor | float, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Tell whether each of `elements` equals any of `test_elements`, or if `invert` none.

    `assume_unique` is a promise that the result does not depend on.
    """
    op = "isin"
    parse_flag(assume_unique, op)
    if isinstance(elements, Tensor):
        elements, tests = _in_common_dtype(elements, test_elements, op)
    else:
        tests, elements = _in_common_dtype(parse_tensor(test_elements, op), elements, op)
    if tests.numel() == 0:
        return _core.full(elements.shape, parse_flag(invert, op))
    tests = tests.flatten().msort()
    nearest = tests.take(search(tests[:-1], elements, False, op))
    return nearest != elements if parse_flag(invert, op) else nearest == elements


def _lexicographic_order(rows: Tensor, op: str) -> Tensor:
    """Return the indices that sort the rows of a matrix. Each round merges pairs of columns into one of their ranks."""
    count, columns = len(rows), rows.detach().T
    if count * count >= 2**63:
        raise RuntimeError(f"{op}: {count} slices are too many to sort")
    while len(columns) > 1:
        ranks = search(columns.sort().values, columns, False, op)
        paired = len(ranks) // 2 * 2
        columns = cat([ranks[:paired:2] * count + ranks[1:paired:2], ranks[paired:]])
    return columns[0].argsort()


def _optional_dim(x: Tensor, dim: Dim | None, op: str) -> int | None:
    return None if dim is None else parse_dim(x, dim, op)


def _distinct(x: Tensor, dim: int | None, sorts: bool, return_inverse: bool, return_counts: bool, op: str) -> Any:
    """Return the first of each run of equal elements, or of equal slices along `dim`, and what else is asked for."""
    return_inverse, return_counts = parse_flag(return_inverse, op), parse_flag(return_counts, op)
    items, along = (x.flatten(), 0) if dim is None else (x, dim)
    if items.ndim == 0:
        raise IndexError(f"{op}: a tensor without dims has no dim {dim}")
    count = items.shape[along]
    if count and items.numel() == 0:
        raise RuntimeError(f"{op}: the slices along dim {dim} of shape {tuple(x.shape)} are empty")

    order = None
    if sorts and items.ndim == 1:
        items, order = items.sort()
    elif sorts and count:
        order = _lexicographic_order(items.movedim(along, 0).flatten(1), op)
        items = items.index_select(along, order)
    slices = items.movedim(along, 0)
    differs = slices[1:] != slices[:-1]
    if slices.ndim > 1:
        differs = differs.flatten(1).any(1)
    starts = cat([differs.new_ones(min(count, 1)), differs]).nonzero().flatten()

    results = [items.index_select(along, starts)]
    if return_inverse:
        inverse = cat([starts[:1], differs.cumsum(0)])
        if order is not None:
            inverse = inverse.scatter(0, order, inverse)
        results.append(inverse.view(x.shape).rename(*x.names) if dim is None else inverse)
    if return_counts:
        results.append(cat([starts, starts.new_full((1,), count)])[1:] - starts)
    return results[0] if len(results) == 1 else tuple(results)


@op(method=True, out=True, axis="dim")
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: Dim | None = None,
) -> Any:
    """Return the distinct elements, or slices along `dim`, in order even if `sorted` is False. No NaN equals another.

    With `return_inverse` a tuple also holds each input's index in the result, and with `return_counts` how often each
    result occurs.
    """
    op = "unique"
    parse_flag(sorted, op)
    return _distinct(input, _optional_dim(input, dim, op), True, return_inverse, return_counts, op)


@op(method=True, out=True, axis="dim")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: Dim | None = None
) -> Any:
    """Return the first of each run of equal elements, or of equal slices along `dim`. The flags are as for `unique`."""
    op = "unique_consecutive"
    return _distinct(input, _optional_dim(input, dim, op), False, return_inverse, return_counts, op)


@op(method=True, out=True)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count how often each non-negative integer occurs in a vector, or sum its `weights`, in order and in float64."""
    op = "bincount"
    if input.is_floating_point() or input.dtype == _core.bool:
        raise NotImplementedError(f"{op}: expected an integer tensor, not one of {input.dtype}")
    if (weights is not None and parse_tensor(weights, op).shape != input.shape) or input.ndim != 1:
        shapes = [tuple(x.shape) for x in (input, weights) if x is not None]
        raise RuntimeError(f"{op}: expected a vector, and weights of its length if any; the shapes are {shapes}")
    if (minlength := parse_int(minlength, op)) < 0 or (len(input) and not holds_everywhere(input.min() >= 0)):
        raise RuntimeError(f"{op}: neither minlength nor an element may be negative")
    length = max(minlength, size_from_data(input.max(), op) + 1 if len(input) else 0)
    terms = _core.ones(1, dtype=int64).expand(len(input)) if weights is None else weights.double()
    totals = terms.new_zeros(length).scatter_add(0, input.long(), terms)
    return totals.float() if weights is not None and weights.dtype == _core.float32 else totals
