# Sorting, selection by rank, and the binary search that `_ops/searching.py` builds on.


cdef int run_sort(ct_sort_call call, str op) except -1:
    cdef Unlocked state = unlock(ct_numel(&call.x.shape))
    return relock(state, ct_sort(&call), op)


cdef tuple leading_ranks(Tensor x, int dim, int64_t count, bint descending, bint with_values, str op):
    """Return the first `count` values of each sorted line, and their positions."""
    cdef ct_shape shape
    ct_shape_copy(&shape, &x.v.shape)
    shape.size[dim] = count
    cdef const ct_view *model = &x.v if op == "sort" or op == "argsort" else NULL
    cdef Tensor positions = new_tensor(&shape, CT_I64, op, x, model)
    cdef Tensor values = new_tensor(&shape, x.v.dtype, op, x, model) if with_values else None
    cdef const ct_view *out = &values.v if with_values else NULL
    run_sort(ct_sort_call(CT_RANKS, dim, descending, 0, &x.v, out, &positions.v), op)
    if with_values and is_tracked(x):
        record(values, op, ranks_rule, (x,), (positions,), dim)
    return values, positions


cdef object ranks_rule(Node node, g, list wanted):
    return zero_gradient(input_shape(node, 0), node.dtype).scatter_add(node.details, load(node, 0), g)


cdef tuple sorted_lines(input, dim, axis, descending, stable, bint with_values, str op):
    cdef Tensor x = parse_tensor(input, op)
    cdef int along = parse_dim(x, either(dim, axis, -1, op), op)
    if stable is not None:
        parse_flag(stable, op)
    return leading_ranks(x, along, size_along(x, along), parse_flag(descending, op), with_values, op)


@_public
def sort(input, dim=-1, descending=False, *, stable=False, axis=None):
    """Sort along `dim`, and return `(values, indices)`. NaN is the largest value. The sort is always stable."""
    return tuple_new(ValuesAndIndices, sorted_lines(input, dim, axis, descending, stable, True, "sort"))


@_public
def argsort(input, dim=-1, descending=False, *, stable=False, axis=None):
    """Return the indices that sort along `dim`. NaN is the largest value. The sort is always stable."""
    return sorted_lines(input, dim, axis, descending, stable, False, "argsort")[1]


@_public
def msort(input):
    """Return the values sorted along the first dim."""
    return sorted_lines(input, 0, None, False, None, True, "sort")[0]


@_public
def topk(input, k, dim=-1, largest=True, sorted=True, *, axis=None):
    """Return the `k` largest or smallest along `dim` as `(values, indices)`: the first `k` of a stable sort.

    They are in order even if `sorted` is False.
    """
    cdef Tensor x = parse_tensor(input, "topk")
    cdef int along = parse_dim(x, either(dim, axis, -1, "topk"), "topk")
    cdef int64_t count = parse_int(k, "topk")
    parse_flag(sorted, "topk")
    if not 0 <= count <= size_along(x, along):
        raise RuntimeError(f"topk: k={count} is out of range for dim {along} of shape {shape_of(x)}")
    if x.v.dtype == CT_BOOL:
        raise RuntimeError("topk: not defined for bool")
    return tuple_new(ValuesAndIndices, leading_ranks(x, along, count, parse_flag(largest, "topk"), True, "topk"))


# One rank of each line


cdef tuple one_rank(ct_sort_op kind, Tensor x, dim, int64_t k, bint keepdim, str op):
    """Return the value and the position of each line's median or, for CT_RANKS, of its `k`th smallest."""
    cdef int along = parse_dim(x, dim, op)
    cdef ct_dims dims = ct_dim_bit(along) & ct_all_dims(x.v.shape.ndim)
    if size_along(x, along) == 0:
        raise IndexError(f"{op}: there is nothing to select along the empty dim {along} of shape {shape_of(x)}")
    if not 1 <= k <= size_along(x, along):
        raise RuntimeError(f"{op}: k={k} is out of range for dim {along} of shape {shape_of(x)}; it counts from 1")
    if x.v.dtype == CT_BOOL:
        raise NotImplementedError(f"{op}: not defined for bool")
    cdef Tensor values = new_reduced(x, dims, x.v.dtype, op), positions = new_reduced(x, dims, CT_I64, op)
    run_sort(ct_sort_call(kind, along, False, k - 1, &x.v, &values.v, &positions.v), op)
    drop_reduced(values, dims, keepdim)
    drop_reduced(positions, dims, keepdim)
    if is_tracked(x):
        record(values, op, located_rule, (x,), (positions,), dims)
    return values, positions


@_public
def kthvalue(input, k, dim=-1, keepdim=False, *, axis=None, keepdims=None):
    """Return the `k`th smallest along `dim`, counting from 1, as `(values, indices)`: that of a stable sort."""
    cdef str op = "kthvalue"
    cdef bint keep = parse_keepdim(keepdim, keepdims, op)
    found = one_rank(CT_RANKS, parse_tensor(input, op), either(dim, axis, -1, op), parse_int(k, op), keep, op)
    return tuple_new(ValuesAndIndices, found)


cdef Tensor median_of_all(ct_sort_op kind, Tensor x, bint keepdim, str op):
    cdef ct_dims dims = ct_all_dims(x.v.shape.ndim)
    cdef Tensor out = new_reduced(x, dims, x.v.dtype, op), middle
    if numel_of(x):
        middle = one_rank(kind, reshape_to_sizes(alias(x), (numel_of(x),), op, True), 0, 1, False, op)[0]
        copy_elements(&out.v, &middle.v, op)
    elif is_float(x.v.dtype):
        filled(out, NAN)
    else:
        raise RuntimeError(f"{op}: an empty tensor of {dtype_name(x.v.dtype)} has no median, and cannot hold NaN")
    drop_reduced(out, dims, keepdim)
    if is_tracked(x):
        record(out, op, median_rule, (x,), (x, out))
    return out


cdef object median_rule(Node node, g, list wanted):
    x, middle = load(node, 0), load(node, 1)
    ties = (x == middle) | ((x != x) & (middle != middle))
    return only_where(ties, g / ties.sum())


cdef define_median(str name, ct_sort_op kind, str about_nan):
    def median(input, dim=None, keepdim=False, *, axis=None, keepdims=None):
        cdef Tensor x = parse_tensor(input, name)
        cdef bint keep = parse_keepdim(keepdim, keepdims, name)
        dim = either(dim, axis, None, name)
        if dim is None:
            return median_of_all(kind, x, keep, name)
        return tuple_new(ValuesAndIndices, one_rank(kind, x, dim, 1, keep, name))

    synonyms(named(median, name, (
        "Return the median of all elements, whose ties share the gradient; or `(values, indices)` along `dim`. Of two "
        f"middle values it is the lower. {about_nan}"
    )), name)


define_median("median", CT_MEDIAN, "Any NaN gives NaN.")
define_median("nanmedian", CT_NANMEDIAN, "NaNs are left out, unless there is nothing else.")


@_operation
def _search(Tensor lines not None, Tensor values not None, bint right, str op):
    """Return where `values` belong in the sorted `lines`, as int64. They are compared in their common dtype."""
    cdef int last = lines.v.shape.ndim - 1
    if last < 0 or (last and (values.v.shape.ndim != last + 1 or shape_of(lines)[:last] != shape_of(values)[:last])):
        raise RuntimeError(
            f"{op}: the sorted tensor must have one dim, or differ from the values in its last size alone; the shapes "
            f"are {shape_of(lines)} and {shape_of(values)}"
        )
    cdef ct_dtype dtype = ct_promote(ct_compute_dtype(ct_promote(lines.v.dtype, values.v.dtype)), CT_I32)
    cdef Tensor out = new_tensor(&values.v.shape, CT_I64, op, values)
    if lines.v.dtype != dtype or not ct_is_contiguous(&lines.v):
        lines = raw_copy(lines, dtype, NULL, op)
    if values.v.dtype != dtype or not ct_is_contiguous(&values.v):
        values = raw_copy(values, dtype, NULL, op)
    cdef ct_search_call call = ct_search_call(&out.v, &lines.v, &values.v, right)
    cdef Unlocked state = unlock(numel_of(out))
    relock(state, ct_search(&call), op)
    return out
