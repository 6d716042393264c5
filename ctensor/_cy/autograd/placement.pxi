# Views known by where they lie in memory, and the history of a base that was written through a view.
#
# Note [Writes through views]. A recorded write to a view gives its base a new node, which takes the written part's
# gradient from the new value and the rest from the old history. The base counts these rewrites. A view that finds
# its own count behind gets a new node as a part of the base. Both need only the two placements, whatever chain of
# views led there. The rules here serve the plain case; those for any placements are in _ops/strided.py.

cdef int64_t NEVER_REFRESHED = -1  # the count of a view that `no_grad` has cut off from its base's history


@cython.final
cdef class Placement:
    """A shape and strides, and an offset in elements. It does not keep the memory alive."""

    cdef ct_view v
    cdef readonly int64_t offset, low, high  # the elements lie in [low, high)

    @property
    def shape(self):
        return shape_tuple(&self.v.shape)

    @property
    def strides(self):
        return strides_of(&self.v)

    @property
    def is_distinct(self):
        """Whether it is plain that no two elements share an address."""
        return ct_plainly_distinct(&self.v)

    cdef Tensor over(self, Tensor memory, int64_t origin):
        """Return this place in `memory`, whose first element stands for offset `origin`."""
        cdef Tensor out = alias(memory)
        ct_view_copy(&out.v, &self.v)
        out.v.dtype = memory.v.dtype
        out.v.data = memory.v.data + (self.offset - origin) * ct_itemsize(memory.v.dtype)
        return out

    cdef bint fills_around(self, Placement part) noexcept:
        return ct_is_dense(&self.v) and self.low <= part.low < part.high <= self.high and ct_plainly_distinct(&part.v)

    cdef bint matches(self, Tensor x) noexcept:
        for d in range(self.v.shape.ndim):
            if self.v.shape.size[d] != 1 and self.v.stride[d] != x.v.stride[d]:
                return False
        return True


cpdef Placement placement_of(Tensor x):
    cdef Placement place = Placement.__new__(Placement)
    cdef int64_t size = ct_itemsize(x.v.dtype)
    ct_view_copy(&place.v, &x.v)
    ct_byte_extent(&x.v, &place.low, &place.high)
    place.offset = offset_of(x)
    place.low, place.high = place.offset + place.low // size, place.offset + place.high // size
    return place


@cython.final
cdef class StridedGrad(Deferred):
    """`g` in a part of a dense operand, and zero elsewhere. Adding it costs the part's size."""

    cdef Tensor g
    cdef Placement whole, part

    cdef int add_to(self, Task target) except -1:
        cdef Tensor total = writable_total(target)
        if not self.whole.matches(total):
            total = target.total = raw_copy(total, total.v.dtype, &self.whole.v, "backward")
        return add_into(self.part.over(total, self.whole.offset), self.g)


cdef object strided_rule(Task task, g):
    cdef StridedGrad gradient = StridedGrad.__new__(StridedGrad)
    gradient.g, gradient.whole, gradient.part = g, task.node.params[0], task.node.params[1]
    if needs_primitives() or task.wanted[1] is not None or not gradient.whole.fills_around(gradient.part):
        return STRIDED.vjp(task, g)
    return gradient


cdef object write_to_view_rule(Task task, g):
    cdef bint reusable = is_private(<PyObject *>g)
    cdef Placement whole = task.node.params[0], part = task.node.params[1]
    if needs_primitives() or not whole.fills_around(part):
        return WRITE_TO_VIEW.vjp(task, g)
    cdef Tensor rest = g if reusable and whole.matches(g) else raw_copy(g, task.node.dtype, &whole.v, "backward")
    cdef Tensor window = part.over(rest, whole.offset)
    written = task.wanted[1] and raw_copy(window, task.node.dtype, NULL, "backward")
    fill_elements(window, 0, NEW_RESULT, "backward")
    return rest, written


cdef object write_rule(Task task, g):
    return task.wanted[0] and filled(&task.node.shape, task.node.dtype, 0, "backward"), g


cdef Tensor strided(Tensor x, Tensor base, Placement whole, Placement part, Placement whole_base):
    """Return `part` of the memory in which `x` is `whole`. What lies outside `x` belongs to `base`, if given."""
    return finish(with_base(part.over(x, whole.offset), x), STRIDED, (x, base), (whole, part, whole_base))


# A write has the operands (the tensor before, the value), and changes the first.
cdef Primitive WRITE = built_in("write", families.POINTWISE, lambda x, value: assign(x, value, "copy_"), write_rule)
cdef Primitive WRITE_TO_VIEW = built_in("copy_slices", None, None, write_to_view_rule)
cdef Primitive STRIDED = built_in(
    "as_strided", families.STRIDED, lambda x, base, a, b, c: strided(x, base, a, b, c), strided_rule
)


cdef inline Tensor base_of(Tensor x):
    """Return the tensor whose history a write to `x` changes."""
    if x.base is None or x.base.storage != x.storage:
        return x
    return x.base if ct_part_dtype(x.base.v.dtype) == ct_part_dtype(x.v.dtype) else x


cdef inline int64_t sealed_count(Tensor base) noexcept:
    """The count of a view that a custom Function returned. Its node cannot be made again, so it must not go stale."""
    return NEVER_REFRESHED - 1 - base.rewrites


cdef int refresh(Tensor view) except -1:
    """Bring a view's node up to date with its base's."""
    cdef Tensor whole, part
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
        whole, part = view.base, view
        if whole.v.dtype != part.v.dtype:
            whole, part = real_twin(whole, whole.node), real_twin(view, None)
        link(part, STRIDED, (whole.node, None), (placement_of(whole), placement_of(part), None), "as_strided")
        if part is not view:
            take_history(view, part)
        move_owner(previous, view.node)
    return 0


cdef inline void move_owner(Node previous, Node current) noexcept:
    """A tensor that retains its gradient gets that of its newest value."""
    if previous is not None and previous is not current:
        current.owner, previous.owner = previous.owner, None


cdef int rewrite_history(Tensor x, Node value, bint replaces, str op) except -1:
    """Record that `x` now holds `value`, which broadcasts to it. Unless it `replaces` x, it was computed from x."""
    cdef Tensor base = base_of(x)
    cdef Node previous = base.node
    cdef Tensor whole, part
    if base.v.dtype != x.v.dtype:  # one is complex, so the write is recorded between their real twins
        whole, part = real_twin(base, previous), real_twin(x, link(alias(x), WRITE, (None, value), (), op))
        link(whole, WRITE_TO_VIEW, (whole.node, part.node), (placement_of(whole), placement_of(part)), "copy_slices")
        take_history(base, whole)
    elif base is not x:
        link(base, WRITE_TO_VIEW, (previous, value), (placement_of(base), placement_of(x)), "copy_slices")
    elif replaces or value is None or value.dtype != x.v.dtype:
        link(base, WRITE, (previous, value), (), op)
    else:
        base.node = value
    move_owner(previous, base.node)
    base.rewrites += 1
    return 0
