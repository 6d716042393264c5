"""Copies of a tensor in which a view, or what an index selects, has been replaced."""

from __future__ import annotations

from collections.abc import Callable

from ctensor import _core
from ctensor._core import Tensor, op, parse_dim, parse_flag, parse_int
from ctensor._ops.scattering import scatter_reduce
from ctensor._typing import Dim, Int, Ints


def _write(window: Tensor, src: Tensor, op: str) -> None:
    if window.shape != src.shape:
        raise RuntimeError(f"{op}: src has shape {tuple(src.shape)}, but what it replaces {tuple(window.shape)}")
    window.copy_(src)


def _replaced(input: Tensor, view: Callable[[Tensor], Tensor], src: Tensor, op: str) -> Tensor:
    # A copy that `vmap` batches if it batches either operand.
    out = _core.where(_core.tensor(True), input, src.new_zeros((), dtype=input.dtype))
    _write(view(out), src, op)
    return out


@op(method=True, out=True)
def slice_scatter(
    input: Tensor, src: Tensor, dim: Dim = 0, start: Int | None = None, end: Int | None = None, step: Int = 1
) -> Tensor:
    """Return a copy with `src` in place of the slice `start:end:step` of `dim`."""
    key = (*[slice(None)] * parse_dim(input, dim, "slice_scatter"), slice(start, end, step))
    return _replaced(input, lambda x: x[key], src, "slice_scatter")


@op(method=True, out=True)
def select_scatter(input: Tensor, src: Tensor, dim: Dim, index: Int) -> Tensor:
    """Return a copy with `src` in place of `input.select(dim, index)`."""
    d, at = parse_dim(input, dim, "select_scatter"), parse_int(index, "select_scatter")
    return _replaced(input, lambda x: x.select(d, at), src, "select_scatter")


@op(method=True, out=True)
def diagonal_scatter(input: Tensor, src: Tensor, offset: Int = 0, dim1: Dim = 0, dim2: Dim = 1) -> Tensor:
    """Return a copy with `src` in place of `input.diagonal(offset, dim1, dim2)`."""
    op = "diagonal_scatter"
    place = parse_int(offset, op), parse_dim(input, dim1, op), parse_dim(input, dim2, op)
    return _replaced(input, lambda x: x.diagonal(*place), src, op)


@op(method=True, out=True)
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Ints, stride: Ints, storage_offset: Int | None = None
) -> Tensor:
    """Return a copy with `src` in place of `input.as_strided(size, stride, storage_offset)`."""
    if not _core.placement_of(input).is_distinct or min(input.stride(), default=0) < 0:
        input = input.contiguous()
    window = input.detach().as_strided(size, stride, storage_offset)
    memory = input.new_zeros(max(_core.placement_of(x).high for x in (input, window)) + 1)
    out = memory.as_strided(input.shape, input.stride(), input.storage_offset()).copy_(input)
    _write(memory.as_strided(size, stride, window.storage_offset()), src, "as_strided_scatter")
    return out.clone()


@op(out=True)
def fill(input: Tensor, value: float) -> Tensor:
    """Return a tensor like `input` that is full of `value`."""
    return input.masked_fill(_core.tensor(True), _core.parse_number(value, "fill"))


@op(method=True, inplace=True, out=True)
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Return a copy with the elements of `source` put, or added, where `take` reads."""
    if index.dtype != _core.int64 or source.dtype != input.dtype:
        raise RuntimeError(
            f"put: expected an int64 index and a source of {input.dtype}, not {index.dtype} and {source.dtype}"
        )
    if index.numel() != source.numel():
        raise IndexError(f"put: the index has shape {tuple(index.shape)}, but the source {tuple(source.shape)}")
    how, places = "add" if parse_flag(accumulate, "put") else "assign", _core.elements_in_order(input, index, "put")
    return _core.scattered(None, how, input, places, source.reshape(index.shape), "put")


@op(method=True, inplace=True, out=True)
def index_reduce(
    input: Tensor, dim: Dim, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Like `index_add`, but slices are reduced by "prod", "mean", "amax" or "amin", as in `scatter_reduce`."""
    op = "index_reduce"
    d = parse_dim(input, dim, op)
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(f"{op}: reduce must be 'prod', 'mean', 'amax' or 'amin', not {reduce!r}")
    if index.ndim > 1:
        raise IndexError(f"{op}: the index must be a vector, not of shape {tuple(index.shape)}")
    shape = [index.numel() if k == d else size for k, size in enumerate(input.shape)]
    if list(source.shape) != shape or source.dtype != input.dtype or (not shape and index.numel() != 1):
        raise RuntimeError(
            f"{op}: expected a source of {input.dtype} and shape {tuple(shape)} for {index.numel()} indices, not of "
            f"{source.dtype} and {tuple(source.shape)}"
        )
    places = index.reshape([size if k == d else 1 for k, size in enumerate(shape)]).expand(shape)
    return scatter_reduce(input, d, places, source, reduce, include_self=parse_flag(include_self, op))
