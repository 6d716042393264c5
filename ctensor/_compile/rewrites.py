"""The rewrites. Each returns an equal value that takes no more work, or None if it does not apply.

An index is a Slice or a Take. It passes views for free. It passes a computation only if that pays, which `lift_indices`
decides from all the computation's users.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from math import prod

from ctensor._compile.computations import AlongDims, Copy, Map, Matmul, Take, taken
from ctensor._compile.graph import Graph, Value, in_order
from ctensor._compile.views import Axes, Detach, Expand, Reshape, Slice, expanded, reshaped, sliced, with_axes

Rewrite = Callable[[Value], Value | None]


def is_index(value: Value) -> bool:
    return isinstance(value.op, Slice | Take)


def indexed_dims(index: Value) -> list[int]:
    if isinstance(index.op, Slice):
        return [d for d, size in enumerate(index.inputs[0].shape) if index.op.ranges[d] != range(size)]
    assert isinstance(index.op, Take)
    return list(index.op.dims)


def applied(index: Value, x: Value, dims: Collection[int]) -> Value:
    """Apply `index` to `x`, an operand of what it indexes, along `dims`. Where `x` is broadcast it stays as it is."""
    sizes = index.inputs[0].shape
    if isinstance(index.op, Slice):
        ranges = index.op.ranges
        return settled(
            sliced(x, [ranges[d] if d in dims and n == sizes[d] else range(n) for d, n in enumerate(x.shape)])
        )
    assert isinstance(index.op, Take)
    indices = {d: positions for d, positions in zip(index.op.dims, index.inputs[1:], strict=True) if d in dims}
    return settled(taken(x, indices, index.op.dims[0]))


def as_indexed(x: Value, index: Value) -> Value:
    """Broadcast, once and at the end, along the dims where every operand has dropped the index."""
    return expanded(x, index.op.shape(index.inputs))


# Rewrites that always pay


def drop_index_of_unit_dim(value: Value) -> Value | None:
    """`x[zeros]` is a broadcast of x, if that dim has size 1. The index has been checked by then."""
    if not isinstance(value.op, Take) or all(value.inputs[0].shape[d] != 1 for d in value.op.dims):
        return None
    return as_indexed(applied(value, value.inputs[0], value.op.dims), value)


def merge_views(value: Value) -> Value | None:
    """Two views of one kind are one view, or none."""
    op, x = value.op, value.inputs[0] if value.inputs else value
    if not op.is_view or type(op) is not type(x.op):
        return None
    if isinstance(op, Slice):
        return sliced(x, op.ranges)
    if isinstance(op, Axes):
        return with_axes(x, op.order)
    return x if isinstance(op, Detach) else (expanded if isinstance(op, Expand) else reshaped)(x, value.shape)


def index_through_broadcast(value: Value) -> Value | None:
    if not is_index(value) or not isinstance(value.inputs[0].op, Expand) or not value.inputs[0].numel:
        return None
    return as_indexed(applied(value, value.inputs[0].inputs[0], indexed_dims(value)), value)


def index_through_detach(value: Value) -> Value | None:
    if not is_index(value) or not isinstance(value.inputs[0].op, Detach):
        return None
    return Detach()(settled(value.with_inputs((value.inputs[0].inputs[0], *value.inputs[1:]))))


def index_through_axes(value: Value) -> Value | None:
    if not is_index(value) or not isinstance(axes := value.inputs[0].op, Axes):
        return None
    x = value.inputs[0].inputs[0]
    place = {d: source for d, source in enumerate(axes.order) if source is not None}
    if isinstance(value.op, Slice):
        ranges = {source: value.op.ranges[d] for d, source in place.items()}
        inner = sliced(x, [ranges.get(d, range(1)) for d in range(len(x.shape))])
    else:  # a new dim has size 1, so its index has been dropped
        dims = indexed_dims(value)
        inner = taken(x, {place[d]: index for d, index in zip(dims, value.inputs[1:], strict=True)}, place[dims[0]])
    return as_indexed(with_axes(settled(inner), axes.order), value)


def slice_through_reshape(value: Value) -> Value | None:
    """A slice passes along a dim that is kept, and if it has no step, along the first part of a split one."""
    if not isinstance(value.op, Slice) or not isinstance(value.inputs[0].op, Reshape) or not value.numel:
        return None
    whole, x = value.inputs[0], value.inputs[0].inputs[0]
    starts = {prod(x.shape[:d]): d for d in range(len(x.shape))}
    ends = {prod(whole.shape[: d + 1]) for d in range(len(whole.shape))}
    inner, outer = [range(size) for size in x.shape], list(value.op.ranges)
    sizes = list(whole.shape)
    for d in indexed_dims(value):
        before, indices = prod(whole.shape[:d]), outer[d]
        source = starts.get(before)
        if source is None or before * x.shape[source] not in ends or x.shape[source] % whole.shape[d]:
            continue
        run = x.shape[source] // whole.shape[d]
        if run == 1 or indices.step == 1 or len(indices) == 1:
            inner[source] = indices if run == 1 else range(indices[0] * run, (indices[-1] + 1) * run)
            sizes[d], outer[d] = len(indices), range(len(indices))
    if outer == list(value.op.ranges) and tuple(sizes) == whole.shape:
        return None
    return sliced(reshaped(settled(sliced(x, inner)), tuple(sizes)), outer)


def slice_through_merged_dims(value: Value) -> Value | None:
    """Where a reshape has merged dims, the first of them is narrowed to the part that the slice reaches."""
    if not isinstance(value.op, Slice) or not isinstance(value.inputs[0].op, Reshape) or not value.numel:
        return None
    whole, x = value.inputs[0], value.inputs[0].inputs[0]
    starts = {prod(x.shape[:d]): d for d in range(len(x.shape))}
    for d in indexed_dims(value):
        source, indices = starts.get(prod(whole.shape[:d])), value.op.ranges[d]
        if source is None or whole.shape[d] % x.shape[source]:
            continue
        run = whole.shape[d] // x.shape[source]
        first, last = sorted((indices[0] // run, indices[-1] // run))
        if last + 1 - first < x.shape[source]:
            inner, outer, sizes = [range(size) for size in x.shape], list(value.op.ranges), list(whole.shape)
            inner[source], sizes[d] = range(first, last + 1), (last + 1 - first) * run
            outer[d] = range(indices.start - first * run, indices.stop - first * run, indices.step)
            return sliced(reshaped(settled(sliced(x, inner)), tuple(sizes)), outer)
    return None


def take_through_reshape(value: Value) -> Value | None:
    """Picks pass along dims that are kept."""
    if not isinstance(value.op, Take) or not isinstance(value.inputs[0].op, Reshape) or not value.inputs[0].numel:
        return None
    whole, x = value.inputs[0], value.inputs[0].inputs[0]
    kept = {(prod(x.shape[:d]), size): d for d, size in enumerate(x.shape)}
    places = [(prod(whole.shape[:d]), whole.shape[d]) for d in value.op.dims]
    if not all(place in kept and place[1] > 1 for place in places):
        return None
    inner = Take(tuple([kept[place] for place in places]))(x, *value.inputs[1:])
    return reshaped(settled(inner), value.shape)


def broadcast_after_axes(value: Value) -> Value | None:
    if not isinstance(value.op, Axes) or not isinstance(value.inputs[0].op, Expand):
        return None
    return expanded(with_axes(value.inputs[0].inputs[0], value.op.order), value.shape)


def broadcast_after_pointwise(value: Value) -> Value | None:
    """Compute at the small shape."""
    if not isinstance(value.op, Map | Copy | Detach) or not value.numel:
        return None
    small = tuple([x.inputs[0] if isinstance(x.op, Expand) else x for x in value.inputs])
    return None if small == value.inputs else expanded(value.op(*small), value.op.shape(value.inputs))


FREE_REWRITES: list[Rewrite] = [
    drop_index_of_unit_dim,
    merge_views,
    index_through_broadcast,
    index_through_detach,
    index_through_axes,
    slice_through_reshape,
    slice_through_merged_dims,
    take_through_reshape,
    broadcast_after_axes,
    broadcast_after_pointwise,
]


def settled(value: Value) -> Value:
    """Apply the free rewrites to `value` until none applies."""
    if isinstance(value.op, Take) or any(x.op.is_view for x in value.inputs):
        for rewrite in FREE_REWRITES:
            if (better := rewrite(value)) is not None:
                return settled(better)
    return value


# Lifting an index in front of a computation


def lift_through_pointwise(index: Value) -> Value | None:
    source, dims = index.inputs[0], indexed_dims(index)
    if not isinstance(source.op, Map | Copy):
        return None
    return as_indexed(source.op(*[applied(index, x, dims) for x in source.inputs]), index)


def lift_through_batch_dims(index: Value) -> Value | None:
    """An index along the dims that the op works on stays outside."""
    source = index.inputs[0]
    if not isinstance(op := source.op, AlongDims):
        return None
    inside = [d for d in indexed_dims(index) if d not in op.dims]
    if not inside or (isinstance(index.op, Take) and inside != indexed_dims(index)):
        return None
    result = op(*[applied(index, x, inside) if x.shape == source.inputs[0].shape else x for x in source.inputs])
    return applied(index, result, op.dims) if isinstance(index.op, Slice) else result


def lift_through_matmul(index: Value) -> Value | None:
    """Rows come from the left operand, columns from the right, and the batch from both."""
    source, dims = index.inputs[0], indexed_dims(index)
    rows, columns = len(source.shape) - 2, len(source.shape) - 1
    if not isinstance(source.op, Matmul) or (isinstance(index.op, Take) and dims == [rows, columns]):
        return None
    a, b, *bias = source.inputs
    left, right = applied(index, a, set(dims) - {columns}), applied(index, b, set(dims) - {rows})
    result = source.op(left, right, *[applied(index, x, dims) for x in bias])
    return as_indexed(result, index)


def lift_through_take(index: Value) -> Value | None:
    """An index along the picks applies to the indices. A slice along the other dims applies to the table."""
    source = index.inputs[0]
    if not isinstance(op := source.op, Take):
        return None
    table, *indices = source.inputs
    if isinstance(index.op, Take):
        if index.op.dims != op.dims[:1]:
            return None
        return op(table, *[settled(Take((0,))(x, index.inputs[1])) for x in indices])
    assert isinstance(index.op, Slice)
    picks = [settled(sliced(x, [index.op.ranges[op.dims[0]]])) for x in indices]
    return as_indexed(op(applied(index, table, set(indexed_dims(index)) - set(op.dims)), *picks), index)


LIFTS: list[Rewrite] = [lift_through_pointwise, lift_through_batch_dims, lift_through_matmul, lift_through_take]


MOST_COPIES = 4  # of one computation, for slices that lie close together


def _hull(ranges: Collection[range]) -> range:
    return range(min(min(r[0], r[-1]) for r in ranges), max(max(r[0], r[-1]) for r in ranges) + 1)


def _lifted_together(source: Value, slices: dict[Value, tuple[range, ...]]) -> dict[Value, Value] | None:
    """Lift one slice around all, or a stencil would have one more copy at each step. Return None if they lie apart."""
    hull = [_hull(ranges) for ranges in zip(*slices.values(), strict=True)]
    around = Slice(hull)(source)
    if around.numel > 2 * sum(prod(map(len, ranges)) for ranges in set(slices.values())):
        return None
    if around.numel == source.numel or (lifted := _first_lift(around)) is None:
        return {}
    return {
        user: sliced(
            lifted, [range(r.start - h.start, r.stop - h.start, r.step) for r, h in zip(ranges, hull, strict=True)]
        )
        for user, ranges in slices.items()
    }


def _first_lift(index: Value) -> Value | None:
    return next((new for lift in LIFTS if (new := lift(index)) is not None), None)


def _lifted(source: Value, users: list[Value | None], old: Collection[Value]) -> dict[Value, Value]:
    """Return a replacement for each user, if all are indices, and together they take no more work than before."""
    slices = {x: x.op.ranges for x in users if x is not None and isinstance(x.op, Slice) and x.numel}
    is_crowded = len(set(slices.values())) > MOST_COPIES and all(user in slices for user in users)
    if is_crowded and (together := _lifted_together(source, slices)) is not None:
        return together
    replacements: dict[Value, Value] = {}
    distinct: dict[object, Value] = {}
    budget = source.work
    for user in users:
        if user is None or not is_index(user) or source in user.inputs[1:]:
            return {}
        if user.key() not in distinct:
            if (lifted := _first_lift(user)) is None:
                return {}
            distinct[user.key()] = lifted
            budget += user.work
        replacements[user] = distinct[user.key()]
    given = {x for user in replacements for x in user.inputs}
    made = in_order(distinct.values(), lambda value: () if value in old or value in given else value.inputs)
    cost = {value.key(): value.work for value in made if value not in old and value not in given}
    return replacements if sum(cost.values()) <= budget else {}


def lift_indices(graph: Graph) -> dict[Value, Value]:
    """Return replacements that move indices towards the inputs. One sweep takes each as far as it goes."""
    old = set(graph.values)
    users: dict[Value, list[Value | None]] = defaultdict(list)
    replacements: dict[Value, Value] = {}
    for root in (*graph.outputs, *graph.effects):
        users[root].append(None)
    for value in reversed(graph.values):
        if value not in users:
            continue
        lifted = _lifted(value, users[value], old)
        replacements.update(lifted)
        made = in_order(lifted.values(), lambda x: () if x in old else x.inputs)
        for user in [x for x in made if x not in old] if lifted else [value]:
            for x in user.inputs:
                users[x].append(user)
    return replacements


def rebuilt(graph: Graph, replacements: dict[Value, Value]) -> Graph:
    """Make the replacements, and apply the free rewrites."""
    new: dict[Value, Value] = {}
    roots = [*graph.effects, *graph.outputs]
    for value in in_order(roots, lambda x: (replacements[x],) if x in replacements else x.inputs):
        if value in replacements:
            new[value] = new[replacements[value]]
        else:
            new[value] = settled(value.with_inputs(tuple([new[x] for x in value.inputs])))
    return graph.mapped(new)


def merge_duplicates(graph: Graph) -> Graph:
    """Compute each common subexpression once."""
    new: dict[Value, Value] = {}
    known: dict[object, Value] = {}
    for value in graph.values:
        merged = value.with_inputs(tuple([new[x] for x in value.inputs]))
        new[value] = known.setdefault(merged.key(), merged)
    return graph.mapped(new)


def optimised(graph: Graph) -> Graph:
    """Rewrite until nothing changes. That ends, since each lift brings an index nearer to the inputs."""
    graph = merge_duplicates(rebuilt(graph, {}))
    while any(map(is_index, graph.values)) and (replacements := lift_indices(graph)):
        graph = merge_duplicates(rebuilt(graph, replacements))
    return graph
