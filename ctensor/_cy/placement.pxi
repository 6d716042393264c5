# Views known by where they lie in memory: `as_strided`, and the history of a base that was written through a view.
#
# Note [Writes through views]. A recorded write to a view gives its base a new node, which takes the written part's
# gradient from the new value and the rest from the old history. The base counts these rewrites. A view that finds
# its own count behind gets a new node as a part of the base. Both need only the two placements, whatever chain of
# views led there.

cdef int64_t NEVER_REFRESHED = -1  # the count of a view that `no_grad` has cut off from its base's history


@cython.final
cdef class Placement:
    """A shape and strides, and an offset in elements. It does not keep the memory alive."""

    cdef ct_view v
    cdef int64_t offset, low, high  # the elements lie in [low, high)

    cdef void lay_over(self, ct_view *view, Tensor memory, int64_t origin) noexcept:
        """Place `view` on `memory`, whose first element stands for offset `origin`."""
        ct_view_copy(view, &self.v)
        view.dtype = memory.v.dtype
        view.data = memory.v.data + (self.offset - origin) * ct_itemsize(view.dtype)

    cdef bint fills_around(self, Placement part) noexcept:
        return ct_is_dense(&self.v) and self.low <= part.low < part.high <= self.high and ct_plainly_distinct(&part.v)

    cdef bint matches(self, Tensor x) noexcept:
        for d in range(self.v.shape.ndim):
            if self.v.shape.size[d] != 1 and self.v.stride[d] != x.v.stride[d]:
                return False
        return True


cdef Placement placement_of(Tensor x):
    cdef Placement place = Placement.__new__(Placement)
    cdef int64_t size = ct_itemsize(x.v.dtype)
    ct_view_copy(&place.v, &x.v)
    ct_byte_extent(&x.v, &place.low, &place.high)
    place.offset = (x.v.data - x.storage.data) // size
    place.low, place.high = place.offset + place.low // size, place.offset + place.high // size
    return place


cdef int add_overlapping(Tensor total, Tensor g) except -1:
    """Add `g` to `total`, whose elements may share addresses, in parts whose elements do not."""
    cdef int shortest = -1, d
    if ct_plainly_distinct(&total.v):
        return add_into(&total.v, g)
    for d in range(total.v.shape.ndim):
        if total.v.shape.size[d] > 1 and total.v.stride[d] == 0:
            return add_overlapping(total.narrow(d, 0, 1), total_over(g, ct_dim_bit(d)))
        if total.v.shape.size[d] > 1 and (shortest < 0 or total.v.shape.size[d] < total.v.shape.size[shortest]):
            shortest = d
    for i in range(total.v.shape.size[shortest]):
        add_overlapping(total.select(shortest, i), g.select(shortest, i))
        PyErr_CheckSignals()
    return 0


cdef Tensor relaid(Tensor g, Placement source, Placement target):
    """Add `g` to zeroed memory as `source` places it, and read that as `target` does. Its adjoint swaps the two."""
    cdef int64_t low = min(source.low, target.low)
    cdef Tensor memory = filled(new_vector(max(source.high, target.high) - low, g.v.dtype, "backward"), 0)
    cdef Tensor written = alias(memory), out = alias(memory)
    source.lay_over(&written.v, memory, low)
    add_overlapping(written, alias(g))
    target.lay_over(&out.v, memory, low)
    if is_tracked(g):
        record(out, "as_strided_backward", relaid_rule, (g,), (), (source, target))
    return out


cdef object relaid_rule(Node node, g, list wanted):
    return relaid(g, node.details[1], node.details[0])


cdef Tensor cover_counts(Placement source, Placement target):
    """Return, for each element of `target`, how many of `source` are at its address."""
    return relaid(filled(new_tensor(&source.v.shape, CT_I64, "backward"), 1), source, target)


@cython.final
cdef class Placed(Deferred):
    """`g` in a part of the input, and zero elsewhere. If the input is dense, adding it costs the part's size."""

    cdef Tensor g
    cdef Placement whole, part

    cdef int add_to(self, Pending target) except -1:
        cdef ct_view window
        if is_recording() or not self.whole.fills_around(self.part):
            spread = relaid(self.g, self.part, self.whole)
            shared = not ct_plainly_distinct(&self.whole.v)
            return add_tensor(target, spread / cover_counts(self.whole, self.whole) if shared else spread)
        cdef Tensor total = writable_total(target)
        if not self.whole.matches(total):
            total = target.total = raw_copy(total, total.v.dtype, &self.whole.v, "backward")
        self.part.lay_over(&window, total, self.whole.offset)
        return add_into(&window, self.g)


cdef Placed placed(Tensor g, Placement whole, Placement part):
    cdef Placed contribution = Placed.__new__(Placed)
    contribution.g, contribution.whole, contribution.part = g, whole, part
    return contribution


cdef object placed_rule(Node node, g, list wanted):
    return placed(g, node.details[0], node.details[1])


cdef int record_placed(Tensor part, Tensor whole) except -1:
    link(part, "as_strided", placed_rule, [whole.node], (placement_of(whole), placement_of(part)))
    return 0


cdef object straying_rule(Node node, g, list wanted):
    """The rule of `as_strided` on a view. What it reads outside that view belongs to the view's base."""
    cdef Placement view, base, part
    view, base, part = node.details
    for_base = wanted[1] and placed(only_where(cover_counts(view, part) == 0, g), base, part)
    return wanted[0] and placed(g, view, part), for_base


cdef int record_strided(Tensor part, Tensor x) except -1:
    cdef Tensor base = base_of(x)
    if base is x or x.rewrites < 0 or placement_of(x).fills_around(placement_of(part)):
        return record_placed(part, x)
    places = placement_of(x), placement_of(base), placement_of(part)
    link(part, "as_strided", straying_rule, [x.node, base.node], places)
    return 0


cdef object write_rule(Node node, g, list wanted):
    cdef bint reusable = is_private(<PyObject *>g)
    cdef Placement whole, part
    whole, part = node.details
    if is_recording() or not whole.fills_around(part):
        return wanted[0] and only_where(cover_counts(part, whole) == 0, g), wanted[1] and relaid(g, whole, part)
    cdef Tensor rest = g if reusable and whole.matches(g) else raw_copy(g, node.dtype, &whole.v, "backward")
    cdef Tensor window = alias(rest)
    part.lay_over(&window.v, rest, whole.offset)
    written = wanted[1] and raw_copy(window, node.dtype, NULL, "backward")
    filled(window, 0)
    return rest, written


cdef object replace_rule(Node node, g, list wanted):
    return wanted[0] and zero_gradient(&node.shape, node.dtype), g


cdef inline Tensor base_of(Tensor x):
    """Return the tensor whose history a write to `x` changes."""
    return x if x.base is None or x.base.storage != x.storage or x.base.v.dtype != x.v.dtype else x.base


cdef inline int64_t sealed_count(Tensor base) noexcept:
    """The count of a view that a custom Function returned. Its node cannot be made again, so it must not go stale."""
    return NEVER_REFRESHED - 1 - base.rewrites


cdef int refresh(Tensor view) except -1:
    """Bring a view's node up to date with its base's."""
    if view.rewrites < NEVER_REFRESHED:
        if view.rewrites != sealed_count(view.base) and base_of(view) is not view:
            raise RuntimeError(
                "a custom Function returned a view of its input, which has since been modified inplace, so the view "
                "has no gradient; return a clone() from the Function"
            )
        return 0
    view.rewrites = view.base.rewrites
    if base_of(view) is not view and view.base.node is not None:
        previous = view.node
        record_placed(view, view.base)
        move_keeper(previous, view.node)
    return 0


cdef inline void move_keeper(Node previous, Node current) noexcept:
    """A tensor that retains its gradient gets that of its newest value."""
    if previous is not None and previous is not current:
        current.keeper, previous.keeper = previous.keeper, None


cdef int rewrite_history(Tensor x, Node value, bint replaces, str op) except -1:
    """Record that `x` now holds `value`, which broadcasts to it. Unless it `replaces` x, it was computed from x."""
    cdef Tensor base = base_of(x)
    cdef Node previous = base.node
    if base is not x:
        link(base, "copy_slices", write_rule, [previous, value], (placement_of(base), placement_of(x)))
    elif replaces or value is None or value.dtype != x.v.dtype:
        link(base, op, replace_rule, [previous, value], None)
    else:
        base.node = value
    move_keeper(previous, base.node)
    base.rewrites += 1
    return 0


cdef int rebase(Tensor x, Tensor value) except -1:
    """Give `x` the history of `value`, which has its shape and whose elements it already holds."""
    return rewrite_history(x, node_of(value), False, "copy")


@_public
def as_strided(Tensor input not None, size, stride, storage_offset=None):
    """Return a view of the input's storage with any shape, strides and offset. It must lie within that storage."""
    cdef ct_shape shape
    parse_shape(&shape, parse_size(size, "as_strided"), "as_strided")
    steps = [parse_int(step, "as_strided") for step in parse_size(stride, "as_strided")]
    if len(steps) != shape.ndim:
        raise RuntimeError(f"as_strided: the shape {shape_tuple(&shape)} and the strides {stride} differ in length")
    offset = input.storage_offset() if storage_offset is None else <object>parse_int(storage_offset, "as_strided")
    reaches = [(length - 1) * step for length, step in zip(shape_tuple(&shape), steps)]
    first = last = offset
    for reach in reaches:
        first, last = first + min(reach, 0), last + max(reach, 0)
    capacity = input.storage.bytes // ct_itemsize(input.v.dtype)
    cdef bint empty = ct_numel(&shape) == 0
    if offset < 0 or (not empty and (first < 0 or last >= capacity)):
        raise RuntimeError(
            f"as_strided: shape {shape_tuple(&shape)}, strides {tuple(steps)} and offset {offset} are out of bounds "
            f"for a storage of {capacity} elements"
        )
    cdef Tensor out = view_of(input)
    ct_shape_copy(&out.v.shape, &shape)
    out.v.data = input.storage.data + <int64_t>min(offset, capacity) * ct_itemsize(input.v.dtype)
    for d in range(shape.ndim):
        out.v.stride[d] = max(min(steps[d], capacity), -capacity)  # a longer one is never followed, but could overflow
    if is_tracked(input):
        record_strided(out, input)
    return out


def _whole_storage(Tensor x not None):
    """Return the storage that `x` looks into, as bytes."""
    cdef Tensor out = blank(None)
    share(out, x)
    out.v.data, out.v.dtype = x.storage.data, CT_U8
    out.v.shape.ndim, out.v.shape.size[0], out.v.stride[0] = 1, x.storage.bytes, 1
    return out
