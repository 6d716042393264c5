"""Views with unusual strides (diagonals, sliding windows, `as_strided`), and the steps that are their gradients."""

from __future__ import annotations

from typing import Any

from ctensor import _core, _families
from ctensor._arguments import parse_size
from ctensor._core import (
    Placement,
    Primitive,
    Task,
    Tensor,
    built_in_primitive,
    op,
    parse_dim,
    parse_int,
    parse_new_dim,
    view_diagonal,
    view_windows,
)
from ctensor._ops.arithmetic import only_where
from ctensor._typing import Dim, Int, Ints, Number

Shape = tuple[int, ...]

# Diagonals. The params are the offset and the two dims; for the embedding, after the result's shape.


def _diagonal_dims(old: Shape, new: Shape, offset: int, rows: int, columns: int) -> list[int | None]:
    return [*(d for d in range(len(old)) if d not in (rows, columns)), None]


def _embedded_dims(old: Shape, new: Shape, shape: Shape, offset: int, rows: int, columns: int) -> list[int | None]:
    batch = iter(range(len(old)))
    return [None if d in (rows, columns) else next(batch) for d in range(len(new))]


def _on_diagonal(x: Tensor, shape: Shape, offset: int, rows: int, columns: int) -> Tensor:
    out = x.new_zeros(shape)
    view_diagonal(out, offset, rows, columns).copy_(x)
    return out


DIAGONAL: Primitive = Primitive(
    "diagonal",
    _families.FromFirst(_diagonal_dims).batched_by(lambda size, offset, i, j: (offset, i + 1, j + 1)),
    view_diagonal,
    lambda task, g: DIAG_EMBED.run((g,), (task.shape_of(0), *task.params)),
)
DIAG_EMBED: Primitive = Primitive(
    "diag_embed",
    _families.FromFirst(_embedded_dims).batched_by(
        lambda size, shape, offset, i, j: ((size, *shape), offset, i + 1, j + 1)
    ),
    _on_diagonal,
    lambda task, g: DIAGONAL.run((g,), task.params[1:]),
)


def _diagonal_place(offset: Int, rows: int, columns: int, name: str) -> tuple[int, int, int]:
    if rows == columns:
        raise RuntimeError(f"{name}: the two dims must differ, but both are {rows}")
    return parse_int(offset, name), rows, columns


@op(method=True)
def diagonal(input: Tensor, offset: Int = 0, dim1: Dim = 0, dim2: Dim = 1) -> Tensor:
    """Return a view without `dim1` and `dim2`, and with their diagonal as its last dim. `offset` > 0 lies above."""
    place = _diagonal_place(offset, parse_dim(input, dim1, "diagonal"), parse_dim(input, dim2, "diagonal"), "diagonal")
    return DIAGONAL.run((input,), place)


@op(method=True, out=True)
def diag_embed(input: Tensor, offset: Int = 0, dim1: Dim = -2, dim2: Dim = -1) -> Tensor:
    """Return square matrices along the result's `dim1` and `dim2`, with the input's last dim on a diagonal."""
    rows, columns = parse_new_dim(input, dim1, "diag_embed"), parse_new_dim(input, dim2, "diag_embed")
    place, sizes = _diagonal_place(offset, rows, columns, "diag_embed"), list(input.shape)
    side = sizes.pop() + abs(place[0])
    sizes.insert(min(rows, columns), side)
    sizes.insert(max(rows, columns), side)
    return DIAG_EMBED.run((input,), (tuple(sizes), *place))


# Sliding windows. The params are the dim, the size and the step; for the fold, after the result's shape.


def _fold(g: Tensor, shape: Shape, dim: int, size: int, step: int) -> Tensor:
    """Windows overlap, so they are added in parts that do not: one window, or `step` columns of all."""
    total = g.new_zeros(shape, dtype=_core.compute_dtype(g.dtype))
    along, length = (dim, 1) if g.shape[dim] < size // step else (-1, step)
    windows = view_windows(total, dim, size, step)
    for start in range(0, g.shape[along] if g.numel() else 0, length):
        count = min(length, g.shape[along] - start)
        windows.narrow(along, start, count).add_(g.narrow(along, start, count))
    return total


UNFOLD: Primitive = Primitive(
    "unfold",
    _families.FromFirst(lambda old, new, *params: [*range(len(old)), None]),
    view_windows,
    lambda task, g: FOLD.run((g,), (task.shape_of(0), *task.params)),
)
FOLD: Primitive = Primitive(
    "unfold_backward", _families.OPAQUE, _fold, lambda task, g: UNFOLD.run((g,), task.params[1:])
)


@op(function=False, method=True)
def unfold(self: Tensor, dimension: Dim, size: Int, step: Int) -> Tensor:
    """Return a view of the windows of `size` along `dimension`, `step` apart. A new last dim runs over a window."""
    length, gap, dim = parse_int(size, "unfold"), parse_int(step, "unfold"), parse_dim(self, dimension, "unfold")
    if not 0 <= length <= (self.shape[dim] if self.ndim else 1):
        raise RuntimeError(f"unfold: a window of {length} does not fit dim {dim} of shape {tuple(self.shape)}")
    if gap <= 0:
        raise RuntimeError(f"unfold: the step must be positive, not {gap}")
    return UNFOLD.run((self,), (dim, length, gap))


# Constant borders. The params are the widths before and after each dim, and the value.


def _inside(shape: Shape, before: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(before, shape, strict=True))


def _with_borders(x: Tensor, before: Shape, after: Shape, value: float) -> Tensor:
    out = x.new_full([sum(sizes) for sizes in zip(before, x.shape, after, strict=True)], value)
    out[_inside(x.shape, before)] = x
    return out


PAD = Primitive(
    "pad",
    _families.FromFirst(lambda old, new, *params: range(len(old))),
    _with_borders,
    lambda task, g: g[_inside(task.shape_of(0), task.params[0])],
)


def padded(x: Tensor, before: Shape, after: Shape, value: Number) -> Tensor:
    """Return `x` with borders of `value`, whose widths are given for every dim."""
    return PAD.run((x,), (before, after, _core.parse_number(value, "pad")))


@op(out=True)
def constant_pad_nd(input: Tensor, pad: Ints, value: Number = 0) -> Tensor:
    """Return `nn.functional.pad(input, pad, value=value)`."""
    widths = [parse_int(width, "constant_pad_nd") for width in parse_size(pad, "constant_pad_nd")]
    return with_constant_borders(input, widths, _core.parse_number(value, "constant_pad_nd"), "constant_pad_nd")


def cropped(x: Tensor, d: int, before: int, after: int, op: str = "pad") -> Tensor:
    """Apply the negative widths."""
    start, length = max(-before, 0), x.size(d) + min(before, 0) + min(after, 0)
    if length < 0:
        raise RuntimeError(f"{op}: ({before}, {after}) removes more than all of dim {d} of shape {tuple(x.shape)}")
    return x if length == x.size(d) else x.narrow(d, start, length)


def with_constant_borders(x: Tensor, widths: list[int], value: Number, op: str) -> Tensor:
    """`widths` holds a pair for each of the last dims, from the last one back. A negative width crops."""
    kept = x.ndim - len(widths) // 2
    if len(widths) % 2 or kept < 0:
        raise RuntimeError(f"{op}: expected two widths for each padded dim of shape {tuple(x.shape)}, not {widths}")
    before, after = [0] * kept + widths[-2::-2], [0] * kept + widths[::-2]
    for d in range(kept, x.ndim):
        x = cropped(x, d, before[d], after[d], op)
    return padded(x, tuple(max(n, 0) for n in before), tuple(max(n, 0) for n in after), value)


# Any placements. See Note [Writes through views].


@op(method=True, inplace=True, view=True)
def as_strided(input: Tensor, size: Ints, stride: Ints, storage_offset: Int | None = None) -> Tensor:
    """Return a view of the input's storage with any shape, strides and offset. It must lie within that storage."""
    sizes, steps = (tuple([parse_int(n, "as_strided") for n in parse_size(ns, "as_strided")]) for ns in (size, stride))
    if len(steps) != len(sizes):
        raise RuntimeError(f"as_strided: the shape {sizes} and the strides {steps} differ in length")
    offset = input.storage_offset() if storage_offset is None else parse_int(storage_offset, "as_strided")
    return _core.view_strided(input, sizes, steps, offset)


def _add_overlapping(total: Tensor, g: Tensor) -> None:
    """Add `g` to `total`, whose elements may share addresses, in parts whose elements do not."""
    long_dims = [d for d, size in enumerate(total.shape) if size > 1]
    if _core.placement_of(total).is_distinct:
        total.add_(g)
    elif repeated := [d for d in long_dims if total.stride(d) == 0]:
        _add_overlapping(total.narrow(repeated[0], 0, 1), _core.total_over(g, 1 << repeated[0]))
    else:
        shortest = min(long_dims, key=total.size)
        for i in range(total.size(shortest)):
            _add_overlapping(total.select(shortest, i), g.select(shortest, i))


def _restride(g: Tensor, source: Placement, target: Placement) -> Tensor:
    low = min(source.low, target.low)
    memory = g.new_zeros(max(source.high, target.high) - low)
    _add_overlapping(memory.as_strided(source.shape, source.strides, source.offset - low), g)
    return memory.as_strided(target.shape, target.strides, target.offset - low).detach()


RESTRIDE: Primitive = Primitive(
    "as_strided_backward", _families.OPAQUE, _restride, lambda task, g: restride(g, *reversed(task.params))
)


def restride(g: Tensor, source: Placement, target: Placement) -> Tensor:
    """Add `g` to zeroed memory as `source` places it, and read that as `target` does. Its adjoint swaps the two."""
    return RESTRIDE.run((g,), (source, target))


def _cover_counts(source: Placement, target: Placement) -> Tensor:
    """Return, for each element of `target`, how many of `source` are at its address."""
    return restride(_core.ones(source.shape, dtype=_core.int64), source, target)


def _placed(g: Tensor, whole: Placement, part: Placement) -> Tensor:
    spread = restride(g, part, whole)
    return spread if whole.is_distinct else spread / _cover_counts(whole, whole)


@built_in_primitive("as_strided").define_vjp
def _strided_vjp(task: Task, g: Tensor) -> Any:
    """What lies outside the first operand belongs to the second, its base."""
    view, part, base = task.params
    return (
        _placed(g, view, part) if task.wants(0) else None,
        _placed(only_where(_cover_counts(view, part) == 0, g), base, part) if task.wants(1) else None,
    )


@built_in_primitive("copy_slices").define_vjp
def _write_to_view_vjp(task: Task, g: Tensor) -> Any:
    whole, part = task.params
    return (
        only_where(_cover_counts(part, whole) == 0, g) if task.wants(0) else None,
        restride(g, whole, part) if task.wants(1) else None,
    )
