"""Reading and writing by an index tensor or a mask."""

from __future__ import annotations

from math import prod
from typing import Any

from ctensor import _core
from ctensor._core import (
    IN_PLACE,
    IndexRangeError,
    Selection,
    Task,
    Tensor,
    built_in_primitive,
    elements_along,
    gathered,
    op,
    parse_flag,
    parse_number,
    parse_tensor,
    scattered,
    slices_along,
    widened,
)
from ctensor._ops.arithmetic import WHERE, dtype_name, only_where
from ctensor._typing import Dim, Flag, Number, Out, TensorList

_INT_INDEX_DTYPES = (_core.int8, _core.int16, _core.int32, _core.int64)  # uint8 is a mask

# Reading


@op(method=True, out=True, axis="dim")
def gather(input: Tensor, dim: Dim | None = None, index: Tensor | None = None, *, sparse_grad: bool = False) -> Tensor:
    """Return a tensor shaped like `index`; for `dim=1`, `out[i, j, k] = input[i, index[i, j, k], k]`."""
    if parse_flag(sparse_grad, "gather"):
        raise NotImplementedError("gather: there are no sparse tensors, so sparse_grad must be False")
    return gathered(input, elements_along(input, dim, index, "gather"), "gather")


@op(method=True, out=True, axis="dim")
def index_select(input: Tensor, dim: Dim | None = None, index: Tensor | None = None) -> Tensor:
    """Return a copy of the slices along `dim` at the entries of the vector `index`."""
    return gathered(input, slices_along(input, dim, index, "index_select"), "index_select")


@op(method=True, out=True)
def take(input: Tensor, index: Tensor) -> Tensor:
    """Return a tensor shaped like `index`, which counts through the elements of `input` in row-major order."""
    return gathered(input, _core.elements_in_order(input, index, "take"), "take")


@op(method=True, out=True, axis="dim")
def take_along_dim(input: Tensor, indices: Tensor, dim: Dim | None = None) -> Tensor:
    """Gather along `dim`, with the other dims broadcast. Without `dim`, both tensors are flattened first."""
    name = "take_along_dim"
    if dim is None:
        return gathered(input, _core.elements_in_order(input, indices.flatten(), name), name)
    d = _core.parse_dim(input, dim, name)
    pairs = [pair for k, pair in enumerate(zip(input.shape, indices.shape, strict=False)) if k != d]
    if input.ndim != indices.ndim or any(a != b and 1 not in (a, b) for a, b in pairs):
        raise RuntimeError(
            f"{name}: the shapes {tuple(input.shape)} and {tuple(indices.shape)} do not match beside dim {d}"
        )
    sizes = [b if a == 1 else a for a, b in pairs]
    sizes[d:d] = [-1] if input.ndim else []
    input = input.expand(sizes)
    return gathered(input, elements_along(input, d, indices.expand(sizes), name, True), name)


def _check_mask(x: Tensor, mask: Tensor, name: str) -> tuple[int, ...]:
    """Return the shape that the two broadcast to."""
    if mask.dtype is not _core.bool:
        raise RuntimeError(f"{name}: the mask must be bool, not {dtype_name(mask.dtype)}")
    try:
        return _core.broadcast_shapes(x.shape, mask.shape)
    except RuntimeError:
        raise RuntimeError(
            f"{name}: a mask of shape {tuple(mask.shape)} does not broadcast with a tensor of {tuple(x.shape)}"
        ) from None


@op(method=True, out=True)
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return a vector of the elements where `mask` holds, in row-major order. The two broadcast together."""
    name = "masked_select"
    shape = _check_mask(input, mask, name)
    x = input.expand(shape)
    return gathered(x, _core.parse_key(x, (mask.expand(shape),), name), name)


@op(method=True, out=True)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Return the indices of the non-zero elements in row-major order: a row for each, or a vector for each dim."""
    if not parse_flag(as_tuple, "nonzero"):
        return _core.true_coordinates(input, True, "nonzero")
    if input.ndim <= 1:
        return (_core.true_positions(input, "nonzero"),)
    return _core.true_coordinates(input, False, "nonzero").unbind()


@op(method=True, out=True)
def argwhere(input: Tensor) -> Tensor:
    """Return a matrix with the indices of one non-zero element in each row, in row-major order."""
    return _core.true_coordinates(input, True, "nonzero")


# Writing


def _survivors(table: Tensor, selection: Selection) -> Tensor:
    """Tell which picked elements are the last to be assigned to their place."""
    turns = _core.arange(prod(selection.shape)).view(selection.shape)
    places = _core.empty(table.shape, dtype=_core.int64)  # read only where it is written
    return gathered(scattered(None, "assign", places, selection, turns, "backward"), selection, "backward") == turns


@built_in_primitive("scatter").define_vjp
def _scatter_vjp(task: Task, g: Tensor) -> Any:
    selection, how, _ = task.params
    if how == "multiply":
        raise NotImplementedError(f"{task.op}: reduce='multiply' has no gradient; use scatter_reduce with 'prod'")
    for_table, for_source = g, gathered(g, selection, "scatter_backward") if task.wants(2) else None
    if how == "assign" and task.wants(0):
        for_table = scattered(None, "assign", g, selection, g.new_zeros(()), "scatter_backward", True)
    if how == "assign" and for_source is not None and selection.may_repeat:
        for_source = only_where(_survivors(g, selection), for_source)
    return for_table, None, for_source


def _named(name: str, out: Out) -> str:
    return f"{name}_" if out is IN_PLACE else name


def _fill_value(value: Number | None, x: Tensor, name: str) -> Tensor:
    """Return a number or a 0-d tensor as a 0-d tensor of the dtype of `x`."""
    if not isinstance(value, Tensor):
        return _core.number_as_tensor(parse_number(value, name), x.dtype, name)
    if value.ndim:
        raise RuntimeError(f"{name}: the value must be a number or a 0-d tensor, not of shape {tuple(value.shape)}")
    return value.to(x.dtype)


def _corner(source: Tensor, index: Any, name: str) -> Tensor:
    """Return the corner of `source` that has the shape of `index`."""
    if source.shape == index.shape:
        return source
    _core.check_covers(source, "a source", index, None, name)
    if index.numel() == 0:
        return source.flatten()[:0].reshape(index.shape)
    return source[tuple(slice(size) for size in (index.shape or (1,))[: source.ndim])].reshape(index.shape)


@op(method=True, inplace=True, direct=True, axis="dim")
def scatter(
    input: Tensor,
    dim: Dim | None = None,
    index: Tensor | None = None,
    src: Number | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
    out: Out = None,
) -> Tensor:
    """Return a copy with `src`, a tensor or a number, put where `gather` reads.

    Of several elements for one place, the last in row-major order stays, unless `reduce` is "add" or "multiply".
    """
    name = _named("scatter", out)
    if (src is None) == (value is None):
        raise TypeError(f"{name}: expected either src or value")
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError(f"{name}: reduce must be 'add' or 'multiply', not {reduce!r}")
    selection = elements_along(input, dim, index, name)
    if isinstance(src, Tensor):
        source = _corner(src, index, name)
    else:
        source = _fill_value(value if src is None else src, input, name)
    return scattered(out, reduce or "assign", input, selection, source, name)


@op(method=True, inplace=True, direct=True, axis="dim")
def scatter_add(
    input: Tensor, dim: Dim | None = None, index: Tensor | None = None, src: Tensor | None = None, *, out: Out = None
) -> Tensor:
    """Return a copy with `src` added, in order, where `gather` reads."""
    name = _named("scatter_add", out)
    selection = elements_along(input, dim, index, name)
    return scattered(out, "add", input, selection, _corner(parse_tensor(src, name), index, name), name)


def _slices(x: Tensor, selection: Selection, source: Tensor | None, name: str) -> Tensor:
    slices = parse_tensor(source, name)
    if slices.dtype is not x.dtype:
        raise RuntimeError(f"{name}: the source must be {dtype_name(x.dtype)} too, not {dtype_name(slices.dtype)}")
    if slices.shape != selection.shape:
        raise IndexRangeError(
            f"{name}: these indices along dim {selection.place} of a tensor of shape {tuple(x.shape)} need a source "
            f"of shape {selection.shape}, not {tuple(slices.shape)}"
        )
    return slices


@op(method=True, inplace=True, direct=True, axis="dim")
def index_add(
    input: Tensor,
    dim: Dim | None = None,
    index: Tensor | None = None,
    source: Tensor | None = None,
    *,
    alpha: Number = 1,
    out: Out = None,
) -> Tensor:
    """Return a copy with `alpha * source` added where `index_select` reads."""
    name = _named("index_add", out)
    factor, selection = parse_number(alpha, name), slices_along(input, dim, index, name)
    slices = _slices(input, selection, source, name)
    if factor == 1:
        return scattered(out, "add", input, selection, slices, name)
    if (wide := widened(input)) is input:
        slices = slices * (
            factor if input.is_floating_point() or input.is_complex() else _fill_value(factor, input, name)
        )
        return scattered(out, "add", input, selection, slices, name)
    total = scattered(None, "add", wide, selection, widened(slices) * factor, name)  # so no product is rounded first
    return _core.served(out, input, total.to(input.dtype), name)


@op(method=True, inplace=True, direct=True, axis="dim")
def index_copy(
    input: Tensor, dim: Dim | None = None, index: Tensor | None = None, source: Tensor | None = None, *, out: Out = None
) -> Tensor:
    """Return a copy with `source` put where `index_select` reads."""
    name = _named("index_copy", out)
    selection = slices_along(input, dim, index, name)
    return scattered(out, "assign", input, selection, _slices(input, selection, source, name), name)


@op(method=True, inplace=True, direct=True, axis="dim")
def index_fill(
    input: Tensor, dim: Dim | None = None, index: Tensor | None = None, value: Number | None = None, *, out: Out = None
) -> Tensor:
    """Return a copy with `value` put where `index_select` reads."""
    name = _named("index_fill", out)
    if index is not None and index.numel() and index.dtype not in (_core.int64, _core.int32):
        raise IndexError(f"{name}: the index must be int64 or int32, not {dtype_name(index.dtype)}")
    selection = slices_along(input, dim, index, name, True)
    return scattered(out, "assign", input, selection, _fill_value(value, input, name), name, True)


@op(method=True, inplace=True, direct=True)
def masked_fill(input: Tensor, mask: Tensor, value: Number, *, out: Out = None) -> Tensor:
    """Return a copy with `value` wherever the bool tensor `mask` holds."""
    name = _named("masked_fill", out)
    _check_mask(input, mask, name)
    if out is IN_PLACE:
        _core.check_writable(input, name)
    result = WHERE(mask, _fill_value(value, input, name), input, out=out)
    return result.contiguous() if out is None else result


@op(method=True, inplace=True, direct=True)
def index_put(
    input: Tensor, indices: TensorList, values: Tensor, accumulate: Flag = False, *, out: Out = None
) -> Tensor:
    """Return a copy with `values` put, or added, where `input[indices]` reads."""
    name = _named("index_put", out)
    if not isinstance(indices, tuple | list):
        raise TypeError(f"{name}: the indices must be a tuple of tensors, not {type(indices).__name__}")
    key = tuple([parse_tensor(index, name) for index in indices])
    if not key:
        raise RuntimeError(f"{name}: there is no index")
    how = "add" if parse_flag(accumulate, name) else "assign"
    # Tensors that stand for ints would select a view. A leading True makes the key advanced, and adds a dim of size 1.
    are_ints = all(index.ndim == 0 and index.dtype in _INT_INDEX_DTYPES for index in key)
    return _core.put_at_key(out, how, input, (True, *key) if are_ints else key, values, name)
