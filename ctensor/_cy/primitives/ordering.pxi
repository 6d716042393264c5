# The launchers of the scans, the sorts and the binary search. Their primitives are in _ops/scans.py and sorting.py.

cdef dict SCANS = {
    "cumsum": CT_CUMSUM, "cumprod": CT_CUMPROD, "cummax": CT_CUMMAX, "cummin": CT_CUMMIN,
    "logcumsumexp": CT_LOGCUMSUMEXP, "repeat_leaders": CT_REPEAT_LEADERS, "sum_to_leaders": CT_SUM_TO_LEADERS,
    "times_prefix": CT_TIMES_PREFIX, "recur_inclusive": CT_RECUR_INCLUSIVE, "recur_exclusive": CT_RECUR_EXCLUSIVE,
    "softmax_average": CT_SOFTMAX_AVERAGE, "softmax_prepare": CT_SOFTMAX_PREPARE, "softmax_spread": CT_SOFTMAX_SPREAD,
}
cdef dict SORTS = {"ranks": CT_RANKS, "median": CT_MEDIAN, "nanmedian": CT_NANMEDIAN}


cdef inline int only_dim(ct_dims dims) noexcept:
    """Return the dim of a mask that has at most one. A 0-d tensor's is 0."""
    cdef int dim = 0
    while dims >> dim > 1:
        dim += 1
    return dim


def launch_scan(
    str kernel not None, DType dtype not None, ct_dims dims, bint reverse, Tensor a not None, Tensor b,
    Tensor out not None, Tensor second_out=None,
):
    """Scan `a`, and `b` if the kernel takes it, in `dtype`. Return `out`, which is a new tensor of that shape."""
    if dtype.code == CT_U64 and kernel in ("cummax", "cummin"):
        keys = unsigned_forms().keys_of(a)
        best = launch_scan(kernel, DTYPES[CT_I64], dims, reverse, keys, None, keys.clone(), second_out)
        return unsigned_forms().values_of(best)
    for other in (b, out, second_out):
        check_unchanged(other is None or ct_same_shape(&a.v.shape, &(<Tensor>other).v.shape), a, dims)
    cdef ct_scan_call call = ct_scan_call(
        SCANS[kernel], dtype.code, only_dim(dims), reverse, &a.v, view_or_null(b), &out.v, view_or_null(second_out)
    )
    launch(<void *>ct_scan, &call, numel_of(out), NEW_RESULT, kernel, out, a, b)
    return out


def launch_sort(
    str kernel not None, Tensor x not None, ct_dims dims, bint descending, int64_t first, int64_t count,
    bint with_values, bint keeps_layout, bint keepdim=True,
):
    """Return `count` ranks of each line from `first` on, or its median: the values if asked for, and the positions."""
    cdef int dim = only_dim(dims)
    cdef ct_shape shape
    if x.v.dtype == CT_U64:
        keys = unsigned_forms().keys_of(x)
        picked = launch_sort(kernel, keys, dims, descending, first, count, with_values, keeps_layout, keepdim)
        return unsigned_forms().restored(picked)
    check_unchanged((dims != 0) == (x.v.shape.ndim != 0) and 0 <= count <= size_along(x, dim) - first, x, dims)
    ct_shape_copy(&shape, &x.v.shape)
    shape.size[dim] = count
    cdef const ct_view *model = &x.v if keeps_layout else NULL
    cdef Tensor positions = uninitialised(&shape, CT_I64, "sort", model)
    cdef Tensor values = uninitialised(&shape, x.v.dtype, "sort", model) if with_values else None
    cdef ct_sort_op kind = SORTS[kernel]
    cdef ct_sort_call call = ct_sort_call(kind, dim, descending, first, &x.v, view_or_null(values), &positions.v)
    launch(<void *>ct_sort, &call, numel_of(x), NEW_RESULT, "sort", positions, x)
    drop_reduced(positions, dims, keepdim)
    return (drop_reduced(values, dims, keepdim), positions) if with_values else positions


def launch_search(Tensor values not None, Tensor lines not None, bint right, str op):
    """Return where `values` belong in the sorted `lines`, as int64. They are compared in their common dtype."""
    cdef int last = lines.v.shape.ndim - 1
    if last < 0 or (last and (values.v.shape.ndim != last + 1 or shape_of(lines)[:last] != shape_of(values)[:last])):
        raise RuntimeError(
            f"{op}: the sorted tensor must have one dim, or differ from the values in its last size alone; the shapes "
            f"are {shape_of(lines)} and {shape_of(values)}"
        )
    cdef ct_dtype dtype = ct_promote(ct_compute_dtype(ct_promote(lines.v.dtype, values.v.dtype)), CT_I32)
    if CT_U64 in (lines.v.dtype, values.v.dtype) and not ct_is_float(dtype):
        lines, values = unsigned_forms().keys_of(lines), unsigned_forms().keys_of(values)
    cdef Tensor out = uninitialised(&values.v.shape, CT_I64, op)
    if lines.v.dtype != dtype or not ct_is_contiguous(&lines.v):
        lines = raw_copy(lines, dtype, NULL, op)
    if values.v.dtype != dtype or not ct_is_contiguous(&values.v):
        values = raw_copy(values, dtype, NULL, op)
    cdef ct_search_call call = ct_search_call(&out.v, &lines.v, &values.v, right)
    launch(<void *>ct_search, &call, numel_of(out), NEW_RESULT, op, out, lines, values)
    return out
