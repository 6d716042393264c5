"""NumPy's ways to join and split, made of `cat` and `narrow`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal, SupportsIndex

from ctensor import _core
from ctensor._core import Tensor, cat, op, parse_dim, parse_int, parse_tensor
from ctensor._typing import Sizes, TensorList


def _as_1d(x: Tensor) -> Tensor:
    return x if x.ndim else x[None]


def _as_2d(x: Tensor) -> Tensor:
    return x if x.ndim >= 2 else _as_1d(x)[None]


def _as_3d(x: Tensor) -> Tensor:
    return x if x.ndim >= 3 else _as_2d(x)[..., None]


def _as_columns(x: Tensor) -> Tensor:
    return x if x.ndim >= 2 else _as_1d(x)[:, None]


def _each(lift: Callable[[Tensor], Tensor], tensors: object, op: str) -> tuple[Tensor, ...]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"{op}: expected a tuple or list of tensors, not {type(tensors).__name__}")
    return tuple(lift(parse_tensor(x, op)) for x in tensors)


def _at_least(lift: Callable[[Tensor], Tensor], arguments: tuple[object, ...], op: str) -> Tensor | tuple[Tensor, ...]:
    given = arguments[0] if len(arguments) == 1 else arguments
    return lift(given) if isinstance(given, Tensor) else _each(lift, given, op)


@op()
def atleast_1d(*tensors: Tensor | TensorList) -> Tensor | tuple[Tensor, ...]:
    """Return each tensor, a 0-d one as a view of shape (1,)."""
    return _at_least(_as_1d, tensors, "atleast_1d")


@op()
def atleast_2d(*tensors: Tensor | TensorList) -> Tensor | tuple[Tensor, ...]:
    """Return each tensor, one of fewer than two dims as a view of shape (1, n)."""
    return _at_least(_as_2d, tensors, "atleast_2d")


@op()
def atleast_3d(*tensors: Tensor | TensorList) -> Tensor | tuple[Tensor, ...]:
    """Return each tensor, one of fewer than three dims as a view of shape (m, n, 1)."""
    return _at_least(_as_3d, tensors, "atleast_3d")


def _pieces(lift: Callable[[Tensor], Tensor], tensors: TensorList, op: str) -> tuple[Tensor, ...]:
    pieces = _each(lift, tensors, op)
    if not pieces:
        raise RuntimeError(f"{op}: expected at least one tensor")
    return pieces


@op(out=True)
def hstack(tensors: TensorList) -> Tensor:
    """Join tensors along dim 1, or vectors end to end."""
    pieces = _pieces(_as_1d, tensors, "hstack")
    return cat(pieces, 0 if pieces[0].ndim == 1 else 1)


@op(out=True, aliases="row_stack")
def vstack(tensors: TensorList) -> Tensor:
    """Join tensors along dim 0. A vector counts as one row."""
    return cat(_pieces(_as_2d, tensors, "vstack"), 0)


@op(out=True)
def dstack(tensors: TensorList) -> Tensor:
    """Join tensors along dim 2, after `atleast_3d`."""
    return cat(_pieces(_as_3d, tensors, "dstack"), 2)


@op(out=True)
def column_stack(tensors: TensorList) -> Tensor:
    """Join tensors along dim 1. A vector counts as one column."""
    return cat(_pieces(_as_columns, tensors, "column_stack"), 1)


@op(method=True, axis="dim")
def tensor_split(
    input: Tensor,
    indices_or_sections: SupportsIndex | Sequence[SupportsIndex] | None = None,
    dim: SupportsIndex = 0,
    *,
    sections: SupportsIndex | None = None,
    indices: Sequence[SupportsIndex] | None = None,
) -> tuple[Tensor, ...]:
    """Return views along `dim`: that many, as equal as can be, or those between the given indices."""
    op = "tensor_split"
    d = parse_dim(input, dim, op)
    if input.ndim == 0:
        raise RuntimeError(f"{op}: a 0-d tensor has no dim to split")
    given = [value for value in (indices_or_sections, sections, indices) if value is not None]
    if len(given) != 1:
        raise TypeError(f"{op}: expected either a number of sections or indices")
    cuts = given[0]
    if isinstance(cuts, Tensor):
        if cuts.dtype != _core.int64 or cuts.ndim > 1:
            raise RuntimeError(f"{op}: expected int64 of at most one dim, not {cuts.dtype} of {tuple(cuts.shape)}")
        cuts = cuts.tolist()
    if isinstance(cuts, tuple | list):
        bounds = [0, *(parse_int(index, op) for index in cuts), input.size(d)]
        return tuple(input[(*[slice(None)] * d, slice(start, stop))] for start, stop in pairwise(bounds))
    count = parse_int(cuts, op)
    if count <= 0:
        raise RuntimeError(f"{op}: expected a positive number of sections, not {count}")
    length, longer = divmod(input.size(d), count)
    return input.split_with_sizes([length + 1] * longer + [length] * (count - longer), d)


def _define_split(name: str, dim: int, least_dims: int, doc: str) -> None:
    def function(input: Tensor, indices_or_sections: Sizes) -> tuple[Tensor, ...]:
        if input.ndim < least_dims:
            raise RuntimeError(f"{name}: expected at least {least_dims} dims, not the shape {tuple(input.shape)}")
        d = min(dim, input.ndim - 1)
        if isinstance(indices_or_sections, tuple | list):
            return tensor_split(input, [parse_int(index, name) for index in indices_or_sections], d)
        count = parse_int(indices_or_sections, name)
        if count <= 0 or input.size(d) % count:
            raise RuntimeError(f"{name}: dim {d} of shape {tuple(input.shape)} has no {count} equal sections")
        return tensor_split(input, count, d)

    function.__doc__ = f"Return views along {doc}: that many equal ones, or those between the given indices."
    op(name=name, method=True)(function)


_define_split("vsplit", 0, 2, "dim 0")
_define_split("hsplit", 1, 1, "dim 1, or along a vector")
_define_split("dsplit", 2, 3, "dim 2")


@op()
def meshgrid(*tensors: Tensor | TensorList, indexing: Literal["ij", "xy"] | None = None) -> tuple[Tensor, ...]:
    """Return each vector as a view that is repeated along the dims of the others. "xy" swaps the first two dims."""
    is_listed = len(tensors) == 1 and not isinstance(tensors[0], Tensor)
    vectors = _each(_as_1d, tensors[0] if is_listed else tensors, "meshgrid")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing must be 'ij' or 'xy', not {indexing!r}")
    if not vectors or any(x.ndim > 1 or x.dtype != vectors[0].dtype for x in vectors):
        found = [(tuple(x.shape), x.dtype) for x in vectors]
        raise RuntimeError(f"meshgrid: expected one or more vectors of one dtype, not {found}")
    last = len(vectors) - 1
    grids = _core.broadcast_tensors(*(x[(*[None] * d, ..., *[None] * (last - d))] for d, x in enumerate(vectors)))
    return tuple(grid.transpose(0, 1) for grid in grids) if indexing == "xy" and last else grids
