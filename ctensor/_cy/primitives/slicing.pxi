# Views that select: ints, slices, None and `...`.

# Evenly spaced indices along every dim of a tensor. An int is a range of length 1.
ctypedef struct Ranges:
    ct_shape lengths
    int64_t start[CT_MAX_DIMS]
    int64_t step[CT_MAX_DIMS]


@cython.final
cdef class Window:
    """The params of a slice: the ranges, the dims that are then dropped, and the result's dims that are new."""

    cdef Ranges ranges
    cdef readonly ct_dims dropped, inserted

    def as_ranges(self):
        return as_ranges(&self.ranges)

    def key(self):
        return ranges_key(&self.ranges), self.dropped, self.inserted

    def with_batch(self, int64_t size):
        """Return the window for each of `size` tensors along a new first dim."""
        cdef Window other = Window.__new__(Window)
        with_first_dim(&other.ranges, &self.ranges, size)
        other.dropped, other.inserted = self.dropped << 1, self.inserted << 1
        return other


cdef int with_first_dim(Ranges *out, const Ranges *ranges, int64_t size) except -1:
    check_ndim(ranges.lengths.ndim + 1, "vmap")
    out.lengths.ndim, out.lengths.size[0], out.start[0], out.step[0] = ranges.lengths.ndim + 1, size, 0, 1
    for d in range(ranges.lengths.ndim):
        out.lengths.size[d + 1] = ranges.lengths.size[d]
        out.start[d + 1], out.step[d + 1] = ranges.start[d], ranges.step[d]
    return 0


cdef tuple ranges_key(const Ranges *ranges):
    cdef int ndim = ranges.lengths.ndim
    return shape_tuple(&ranges.lengths), int_tuple(ranges.start, ndim), int_tuple(ranges.step, ndim)


cdef inline void select_all(Ranges *ranges, const ct_shape *shape) noexcept:
    ranges.lengths.ndim = shape.ndim
    for d in range(shape.ndim):
        ranges.lengths.size[d], ranges.start[d], ranges.step[d] = shape.size[d], 0, 1


cdef inline void restrict(ct_view *view, const Ranges *ranges) noexcept:
    ct_view_slice(view, &ranges.lengths, ranges.start, ranges.step)


cdef tuple as_ranges(const Ranges *ranges):
    steps = [ranges.step[d] if ranges.lengths.size[d] > 1 else 1 for d in range(ranges.lengths.ndim)]
    return tuple([
        range(ranges.start[d], ranges.start[d] + step * ranges.lengths.size[d], step) for d, step in enumerate(steps)
    ])


cdef Tensor sliced(Tensor x, const Ranges *ranges, ct_dims dropped=0, ct_dims inserted=0):
    cdef Tensor out = view_of(x)
    restrict(&out.v, ranges)
    if dropped:
        ct_view_squeeze(&out.v, dropped)
    for d in range(CT_MAX_DIMS if inserted else 0):
        if ct_has_dim(inserted, d):
            ct_view_unsqueeze(&out.v, d)
    if not is_watched(x):
        return out
    cdef Window window = Window.__new__(Window)
    window.ranges, window.dropped, window.inserted = ranges[0], dropped, inserted
    return finish(out, SLICE, (x,), (window,), "select" if dropped else "slice")


def _sliced(Tensor x not None, Window window not None):
    cdef int kept = x.v.shape.ndim - (<object>window.dropped).bit_count()
    check_ndim(kept + (<object>window.inserted).bit_count(), "vmap")
    return sliced(x, &window.ranges, window.dropped, window.inserted)


def _add_in_window(Tensor total not None, Tensor g not None, Window window not None):
    cdef Tensor part = alias(total)
    restrict(&part.v, &window.ranges)
    add_into(part, g)
    return total


@cython.final
cdef class SliceGrad(Deferred):
    """`g` inside a window, and zero elsewhere. Adding it costs the window's size, not the operand's."""

    cdef Tensor g
    cdef Window window

    cdef int add_to(self, Task target) except -1:
        if is_observed():
            total = writable_total(target) if target.total is None else target.total
            target.total = SLICE_ADD.run((total, self.g), (self.window,))
            return 0
        cdef Node earlier = input_node(target.total) if is_recording() else None
        if earlier is not None:  # without its history the total may be private, and then need not be copied
            target.total = alias(target.total)
        total = _add_in_window(writable_total(target), self.g, self.window)
        if earlier is not None or is_tracked(self.g):
            link(total, SLICE_ADD, (earlier, node_of(self.g)), (self.window,), SLICE_ADD.name)
        return 0


cdef object slice_rule(Task task, g):
    cdef SliceGrad gradient = SliceGrad.__new__(SliceGrad)
    gradient.window = task.node.params[0]
    gradient.g = reshaped(g, &gradient.window.ranges.lengths)
    return gradient


cdef Primitive SLICE = built_in("slice", families.SLICE, _sliced, slice_rule)
cdef Primitive SLICE_ADD = Primitive(
    "slice_backward",
    families.SLICE_ADD,
    lambda total, g, window: _add_in_window(clone(total), g, window),
    lambda task, g: (g, sliced(g, &(<Window>task.params[0]).ranges) if task.wants(1) else None),
)


cdef inline int select_index(Ranges *ranges, int dim, index, str op) except -1:
    cdef int overflow = 0
    cdef int64_t size = ranges.lengths.size[dim], position = PyLong_AsLongLongAndOverflow(index, &overflow)
    if overflow or not -size <= position < size:
        shown = "beyond 64 bits" if overflow else position
        raise IndexError(f"{op}: index {shown} is out of range for dim {dim}, of size {size}")
    ranges.start[dim], ranges.lengths.size[dim] = position + size if position < 0 else position, 1
    return 0


cdef inline int select_slice(Ranges *ranges, int dim, item) except -1:
    cdef Py_ssize_t start, stop, step
    if is_plain_slice(<PyObject *>item, ranges.lengths.size[dim], &start, &stop, &step):
        ranges.start[dim], ranges.step[dim] = start, step
        ranges.lengths.size[dim] = stop - start if step == 1 else <uint64_t>(stop - start + step - 1) // <uint64_t>step
        return 0
    cdef uint64_t before = process.rebindings
    PySlice_Unpack(item, &start, &stop, &step)
    check_not_rebound(before)
    ranges.lengths.size[dim] = PySlice_AdjustIndices(ranges.lengths.size[dim], &start, &stop, step)
    ranges.start[dim], ranges.step[dim] = start, step
    return 0


cdef inline bint is_int_index(item) except -1:
    if type(item) is int:
        return True
    if isinstance(item, Tensor):
        if type((<Tensor>item).stands_for) is tuple:  # under `vmap`, each sample has its own
            return False
        dtype = (<Tensor>item).v.dtype  # uint8 is a mask
        return (<Tensor>item).v.shape.ndim == 0 and ct_kind_of(dtype) == CT_KIND_INT and dtype != CT_U8
    if isinstance(item, ndarray):
        return item.ndim == 0 and item.dtype.kind in "iu"
    return PyIndex_Check(item) and not isinstance(item, (type(True), np.bool_))


cdef object int_index(item):
    if not isinstance(item, Tensor):
        return index_of(item)
    return 0 if is_meta(<Tensor>item) else only_element(item, "index")  # the result's shape does not depend on it


cdef Tensor basic_index(Tensor x, tuple key, int consumed):
    """Apply ints, slices, None and at most one `...`. The ints and slices number `consumed`."""
    cdef Ranges ranges
    cdef ct_dims dropped = 0, inserted = 0
    cdef int dim = 0, kept = 0, skipped = x.v.shape.ndim - consumed
    if skipped < 0:
        raise IndexError(f"index: {consumed} indices are too many for a tensor of shape {shape_of(x)}")
    select_all(&ranges, &x.v.shape)
    for item in key:
        if type(item) is slice:
            select_slice(&ranges, dim, item)
            dim, kept = dim + 1, kept + 1
        elif item is None:
            check_ndim(kept + 1, "index")
            inserted |= ct_dim_bit(kept)
            kept += 1
        elif item is Ellipsis:
            dim, kept, skipped = dim + skipped, kept + skipped, 0
        else:
            select_index(&ranges, dim, item if type(item) is int else int_index(item), "index")
            dropped |= ct_dim_bit(dim)
            dim += 1
    check_ndim(kept + skipped, "index")
    return sliced(x, &ranges, dropped, inserted)


def cut(Tensor x not None, int dim, list lengths not None, int64_t start=0, bint drops_dim=False):
    """Return consecutive views along `dim`. The caller has checked that they fit."""
    cdef Ranges ranges
    cdef list pieces = []
    select_all(&ranges, &x.v.shape)
    ranges.start[dim] = start
    for length in lengths:
        ranges.lengths.size[dim] = length
        check_unchanged(ranges.lengths.size[dim] <= x.v.shape.size[dim] - ranges.start[dim], x, ct_dim_bit(dim))
        pieces.append(sliced(x, &ranges, ct_dim_bit(dim) if drops_dim else 0))
        ranges.start[dim] += ranges.lengths.size[dim]
        PyErr_CheckSignals()
    return tuple(pieces)


@op(method=True, axis="dim")
def select(input: Tensor, dim: Dim | None = None, index: Int | None = None) -> Tensor:
    """Return the view at `index` along `dim`, without that dim."""
    cdef int d = parse_real_dim(input, dim, "select")
    cdef Ranges ranges
    select_all(&ranges, &input.v.shape)
    select_index(&ranges, d, parse_int(index, "select"), "select")
    return sliced(input, &ranges, ct_dim_bit(d))
