# Views that step along two dims at once, diagonals and sliding windows, and the ops that put them back.


cdef void to_diagonal(ct_view *view, int64_t offset, int rows, int columns) noexcept:
    """Replace two dims by their diagonal, as the last dim."""
    cdef int64_t height = view.shape.size[rows], width = view.shape.size[columns]
    offset = max(-height, min(offset, width))
    cdef int64_t top = max(-offset, 0), left = max(offset, 0), length = min(height - top, width - left)
    cdef int64_t stride = view.stride[rows] + view.stride[columns]
    if length and ct_numel(&view.shape):
        view.data += (top * view.stride[rows] + left * view.stride[columns]) * ct_itemsize(view.dtype)
    ct_view_squeeze(view, ct_dim_bit(rows) | ct_dim_bit(columns))
    append_dim(view, length, stride)


cdef inline void append_dim(ct_view *view, int64_t size, int64_t stride) noexcept:
    view.shape.size[view.shape.ndim], view.stride[view.shape.ndim] = size, stride
    view.shape.ndim += 1


cdef Tensor diagonal_of(Tensor x, tuple place):
    """`place` holds the offset and the two dims."""
    cdef Tensor out = view_of(x)
    to_diagonal(&out.v, place[0], place[1], place[2])
    if x.labels is not None:
        with_names(out, [*names_without(x, ct_dim_bit(place[1]) | ct_dim_bit(place[2])), None])
    if is_tracked(x):
        record(out, "diagonal", diagonal_rule, (x,), (), place)
    return out


cdef Tensor on_diagonal(Tensor x, const ct_shape *shape, tuple place):
    """Return zeros of `shape`, with `x` on a diagonal."""
    cdef Tensor out = filled(new_tensor(shape, x.v.dtype, "diag_embed", x), 0)
    cdef ct_view line
    ct_view_copy(&line, &out.v)
    to_diagonal(&line, place[0], place[1], place[2])
    copy_elements(&line, &x.v, "diag_embed")
    if x.labels is not None:
        batch = iter(names_of(x))
        with_names(out, [None if d in place[1:] else next(batch) for d in range(shape.ndim)])
    if is_tracked(x):
        record(out, "diag_embed", diag_embed_rule, (x,), (), place)
    return out


cdef object diagonal_rule(Node node, g, list wanted):
    return on_diagonal(g, input_shape(node, 0), node.details)


cdef object diag_embed_rule(Node node, g, list wanted):
    return diagonal_of(g, node.details)


cdef tuple diagonal_place(offset, int rows, int columns, str op):
    if rows == columns:
        raise RuntimeError(f"{op}: the two dims must differ, but both are {rows}")
    return parse_int(offset, op), rows, columns


@_public
def diagonal(Tensor input not None, offset=0, dim1=0, dim2=1):
    """Return a view without `dim1` and `dim2`, and with their diagonal as its last dim. `offset` > 0 lies above."""
    cdef int rows = parse_dim(input, dim1, "diagonal"), columns = parse_dim(input, dim2, "diagonal")
    return diagonal_of(input, diagonal_place(offset, rows, columns, "diagonal"))


@_public
def diag_embed(Tensor input not None, offset=0, dim1=-2, dim2=-1):
    """Return square matrices along the result's `dim1` and `dim2`, with the input's last dim on a diagonal."""
    cdef int rows = parse_new_dim(input, dim1, "diag_embed"), columns = parse_new_dim(input, dim2, "diag_embed")
    cdef tuple place = diagonal_place(offset, rows, columns, "diag_embed")
    cdef list sizes = list(shape_of(input))
    cdef ct_shape shape
    side = sizes.pop() + max(place[0], -place[0])
    sizes.insert(min(rows, columns), side)
    sizes.insert(max(rows, columns), side)
    parse_shape(&shape, tuple(sizes), "diag_embed")
    return on_diagonal(input, &shape, place)


# Sliding windows


cdef void to_windows(ct_view *view, int dim, int64_t size, int64_t step) noexcept:
    if view.shape.ndim == 0:
        append_dim(view, size, 1)
        return
    append_dim(view, size, view.stride[dim])
    view.shape.size[dim] = (view.shape.size[dim] - size) // step + 1
    if view.shape.size[dim] > 1:
        view.stride[dim] *= step


cdef Tensor unfolded(Tensor x, tuple windows):
    """`windows` holds the dim, the size and the step."""
    cdef Tensor out = view_of(x)
    to_windows(&out.v, windows[0], windows[1], windows[2])
    check_shape(&out.v.shape, "unfold")
    if x.labels is not None:
        with_names(out, (*names_of(x), None))
    if is_tracked(x):
        record(out, "unfold", unfold_rule, (x,), (), windows)
    return out


cdef object unfold_rule(Node node, g, list wanted):
    cdef int dim = node.details[0], last = node.shape.ndim - 1
    cdef int64_t size = node.details[1], step = node.details[2]
    cdef Tensor part, total = zero_gradient(input_shape(node, 0), ct_compute_dtype(node.dtype))
    cdef ct_view target
    cdef Ranges ranges
    # Windows overlap, so they are added in parts that do not: one window, or `step` columns of all, whichever is more.
    cdef bint by_window = node.shape.size[dim] < size // step
    cdef int along = dim if by_window else last
    cdef int64_t length = 1 if by_window else step, left = node.shape.size[along] if ct_numel(&node.shape) else 0
    select_all(&ranges, &node.shape)
    while left:
        ranges.start[along], ranges.lengths.size[along] = node.shape.size[along] - left, min(length, left)
        left -= ranges.lengths.size[along]
        ct_view_copy(&target, &total.v)
        to_windows(&target, dim, size, step)
        restrict(&target, &ranges)
        part = alias(g)
        restrict(&part.v, &ranges)
        add_into(&target, part)
        PyErr_CheckSignals()
    if is_tracked(g):
        record(total, "unfold_backward", fold_rule, (g,), (), node.details)
    return total


cdef object fold_rule(Node node, g, list wanted):
    return unfolded(g, node.details)


@_method
def unfold(Tensor self not None, dimension, size, step):
    """Return a view of the windows of `size` along `dimension`, `step` apart. A new last dim runs over a window."""
    cdef int dim = parse_dim(self, dimension, "unfold")
    cdef int64_t length = parse_int(size, "unfold"), gap = parse_int(step, "unfold")
    check_ndim(self.v.shape.ndim + 1, "unfold")
    if not 0 <= length <= (self.v.shape.size[dim] if self.v.shape.ndim else 1):
        raise RuntimeError(f"unfold: a window of {length} does not fit dim {dim} of shape {shape_of(self)}")
    if gap <= 0:
        raise RuntimeError(f"unfold: the step must be positive, not {gap}")
    return unfolded(self, (dim, length, gap))
