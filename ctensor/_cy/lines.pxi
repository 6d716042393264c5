# The line primitive. A line is the elements that differ only along some dims.


cdef inline const ct_view *view_or_null(Tensor x) noexcept:
    return NULL if x is None else &x.v


cdef ct_line_call line_call(ct_line_op kind, Tensor x, ct_dims dims, ct_dtype dtype, double constant=0) noexcept:
    return ct_line_call(kind, dtype, dims, constant, &x.v, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)


cdef int run_lines(const ct_line_call *call, str op) except -1:
    if is_tracing():
        return 0
    cdef Unlocked state = unlock(ct_numel(&call.x.shape))
    return relock(state, ct_run_lines(call), op)


cdef Tensor mapped_lines(ct_line_op kind, Tensor x, ct_dims dims, str op, Tensor g=None):
    """Run an op that has a result for each element. It is not recorded. As in PyTorch, the result is contiguous."""
    cdef Tensor out = new_tensor(&x.v.shape, x.v.dtype, op, x)
    cdef ct_line_call call = line_call(kind, x, dims, x.v.dtype)
    call.g, call.out = view_or_null(g), &out.v
    run_lines(&call, op)
    return note_along(out, op, (x,) if g is None else (x, g), dims, None, kind) if is_tracing() else out


cdef Tensor reduced_lines(ct_line_op kind, Tensor x, ct_dims dims, bint keepdim, ct_dtype dtype, double empty, str op):
    """Run an op that has a result for each line, which is `empty` if the line is. It is not recorded."""
    cdef Tensor out = new_reduced(x, dims, dtype, op)
    cdef ct_line_call call = line_call(kind, x, dims, dtype)
    call.result = &out.v
    run_lines(&call, op)
    if is_tracing() and kind in (CT_NORM_1, CT_NORM_2):
        note_collapse(out, "norm_1" if kind == CT_NORM_1 else "norm_2", x, dims, None, kind)
    elif is_tracing():
        keywords = KEEPDIM if kind == CT_LOGSUMEXP else (*KEEPDIM, ("dtype", DTYPES[dtype]))
        note_collapse(out, op, x, dims, (keywords, None), kind)
    return drop_reduced(out if numel_of(x) else filled(out, empty), dims, keepdim)


cdef inline Tensor mean_over(Tensor x, ct_dims dims):
    return reduced(CT_MEAN, x, dims, True, x.v.dtype, "mean")


cdef Tensor over_lines(Node node, g):
    """Return the gradient of a reduction's result, repeated along each line of its input."""
    return expanded(with_reduced_dims(node, g), input_shape(node, 0))
