# Views that select: ints, slices, None and `...`.

# Evenly spaced indices along every dim of a tensor. An int is a range of length 1.
ctypedef struct Ranges:
    ct_shape lengths
    int64_t start[CT_MAX_DIMS]
    int64_t step[CT_MAX_DIMS]


@cython.final
cdef class Window:
    cdef Ranges ranges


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


cdef object int_index(item):
    if isinstance(item, Tensor):
        keep_whole()  # the result's shape does not depend on its value
    return index_of(item)


cdef Tensor sliced(Tensor x, const Ranges *ranges, ct_dims dropped=0, ct_dims inserted=0):
    """Return the ranges of `x`, less its dims in `dropped`, and with new dims at the positions in `inserted`."""
    cdef Tensor out = view_of(x)
    cdef Window window
    restrict(&out.v, ranges)
    if dropped:
        ct_view_squeeze(&out.v, dropped)
    for d in range(CT_MAX_DIMS if inserted else 0):
        if ct_has_dim(inserted, d):
            ct_view_unsqueeze(&out.v, d)
    if x.labels is not None:
        kept = iter(names_without(x, dropped))
        with_names(out, [None if ct_has_dim(inserted, d) else next(kept) for d in range(out.v.shape.ndim)])
    if is_tracked(x):
        window = Window.__new__(Window)
        window.ranges = ranges[0]
        record(out, "select" if dropped else "slice", slice_rule, (x,), (), window)
    return note(out, "slice", (x,), (as_ranges(ranges),)) if is_tracing() else out


@cython.final
cdef class Patch(Deferred):
    """`g` inside a window, and zero elsewhere. Adding it costs the window's size, not the input's."""

    cdef Tensor g
    cdef Window window

    cdef int add_to(self, Pending target) except -1:
        cdef Node earlier = input_node(target.total) if is_recording() else None
        if earlier is not None:  # without its history the total may be private, and then need not be copied
            target.total = alias(target.total)
        cdef Tensor whole = writable_total(target)
        cdef ct_view part
        ct_view_copy(&part, &whole.v)
        restrict(&part, &self.window.ranges)
        add_into(&part, self.g)
        if earlier is not None or is_tracked(self.g):
            link(whole, "slice_backward", patch_rule, [node_of(self.g), earlier], self.window)
        return 0


cdef object slice_rule(Node node, g, list wanted):
    cdef Patch patch = Patch.__new__(Patch)
    patch.window = node.details
    patch.g = reshaped(g, &patch.window.ranges.lengths)
    return patch


cdef object patch_rule(Node node, g, list wanted):
    return None if wanted[0] is None else crop_rule(node, g, wanted), g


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
    cdef uint64_t before = rebindings
    PySlice_Unpack(item, &start, &stop, &step)
    check_not_rebound(before)
    ranges.lengths.size[dim] = PySlice_AdjustIndices(ranges.lengths.size[dim], &start, &stop, step)
    ranges.start[dim], ranges.step[dim] = start, step
    return 0


cdef inline bint is_int_index(item) except -1:
    if type(item) is int:
        return True
    if isinstance(item, Tensor):
        view = &(<Tensor>item).v  # a uint8 one is a mask
        return view.shape.ndim == 0 and ct_kind_of(view.dtype) == CT_KIND_INT and ct_is_signed(view.dtype)
    if isinstance(item, ndarray):
        return item.ndim == 0 and item.dtype.kind in "iu"
    return PyIndex_Check(item) and not isinstance(item, (type(True), np.bool_))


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


@_public
def select(Tensor input not None, dim=None, index=None, *, axis=None):
    """Return the view at `index` along `dim`, without that dim."""
    cdef int d = parse_real_dim(input, either(dim, axis, None, "select"), "select")
    cdef Ranges ranges
    select_all(&ranges, &input.v.shape)
    select_index(&ranges, d, parse_int(index, "select"), "select")
    return sliced(input, &ranges, ct_dim_bit(d))


@_public
def narrow(Tensor input not None, dim=None, start=None, length=None, *, axis=None):
    """Return the view of `length` indices along `dim`, from `start` on."""
    if isinstance(start, Tensor) and (ct_kind_of((<Tensor>start).v.dtype) != CT_KIND_INT or numel_of(start) != 1):
        raise RuntimeError(f"narrow: start must be one integer, not {start.dtype} of shape {shape_of(start)}")
    if input.v.shape.ndim == 0:
        raise RuntimeError("narrow: a 0-d tensor has no dim to narrow")
    cdef int d = parse_dim(input, either(dim, axis, None, "narrow"), "narrow")
    cdef int64_t first = parse_int(start, "narrow"), count = parse_int(length, "narrow"), size = input.v.shape.size[d]
    if not -size <= first <= size:
        raise IndexError(f"narrow: start {first} is out of range for dim {d}, of size {size}")
    first += size if first < 0 else 0
    if not 0 <= count <= size - first:
        raise RuntimeError(f"narrow: {count} indices from {first} on do not fit dim {d}, of size {size}")
    cdef Ranges ranges
    select_all(&ranges, &input.v.shape)
    ranges.start[d], ranges.lengths.size[d] = first, count
    return sliced(input, &ranges)
