# The launchers of the line kernels, and softmax. A line is the elements that differ only along some dims.

LINE_KERNELS = {
    "var": CT_VAR, "std": CT_STD, "norm_1": CT_NORM_1, "norm_2": CT_NORM_2, "nansum": CT_NANSUM, "nanmean": CT_NANMEAN,
    "deviations": CT_DEVIATIONS, "logsumexp": CT_LOGSUMEXP, "softmax": CT_SOFTMAX, "log_softmax": CT_LOG_SOFTMAX,
    "softmax_backward": CT_SOFTMAX_BACKWARD, "log_softmax_backward": CT_LOG_SOFTMAX_BACKWARD,
}


cdef inline ct_line_call line_call(ct_line_op kind, Tensor x, ct_dims dims, ct_dtype dtype, double constant) noexcept:
    return ct_line_call(kind, dtype, dims, constant, &x.v, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)


cpdef Tensor launch_line_map(str kernel, Tensor x, ct_dims dims, Tensor g=None):
    """Run a kernel that has a result for each element. As in PyTorch, the result is contiguous."""
    check_unchanged(ct_is_float(x.v.dtype) and (g is None or ct_same_shape(&g.v.shape, &x.v.shape)), x, dims)
    cdef Tensor out = uninitialised(&x.v.shape, x.v.dtype, kernel)
    cdef ct_line_call call = line_call(LINE_KERNELS[kernel], x, dims, x.v.dtype, 0)
    call.g, call.out = view_or_null(g), &out.v
    launch(<void *>ct_run_lines, &call, numel_of(x), NEW_RESULT, kernel, out, x, g)
    return out


def launch_line_reduction(
    str kernel not None, empty, Tensor x not None, ct_dims dims, bint keepdim, DType dtype not None, double constant=0,
    bint with_mean=False,
):
    """Run a kernel that has a result for each line, which is `empty` if the line is; `with_mean`, two results."""
    check_unchanged(ct_is_float(dtype.code), x, dims)
    cdef Tensor out = uninitialised_reduction(x, dims, dtype.code, kernel)
    cdef Tensor mean = uninitialised_reduction(x, dims, dtype.code, kernel) if with_mean else None
    cdef ct_line_call call = line_call(LINE_KERNELS[kernel], x, dims, dtype.code, constant)
    call.result, call.second_result = &out.v, view_or_null(mean)
    launch(<void *>ct_run_lines, &call, numel_of(x), NEW_RESULT, kernel, out, x)
    for result in () if numel_of(x) else (out, mean)[:1 + with_mean]:
        fill_elements(result, empty, NEW_RESULT, kernel)
    drop_reduced(out, dims, keepdim)
    return (out, drop_reduced(mean, dims, keepdim)) if with_mean else out


cdef Tensor along_lines(Primitive primitive, Tensor x, ct_dims dims, Tensor g=None):
    cdef Tensor out = launch_line_map(primitive.name, x, dims, g)
    return finish(out, primitive, (x,) if g is None else (x, g), (dims,)) if is_watched(x) or is_watched(g) else out


cdef object softmax_rule(Task task, g):
    return along_lines(PRIMITIVES[f"{task.node.primitive.name}_backward"], load(task.node, -1), task.node.params[0], g)


cdef define_softmax(str name, str doc):
    """Its backward step takes the result and the gradient. That step's own rule is in _ops/second_derivatives.py."""
    def function(input: Tensor, dim: Dims | None = None, dtype: DTypeLike | None = None) -> Tensor:
        if dim is None:
            raise TypeError(f"{name}: expected a dim, or several")
        cdef ct_dims dims = parse_dims(input, dim, name)
        x = parse_floats(converted(input, parse_dtype_code(dtype, input.v.dtype, name)), name)
        return along_lines(forward, x, dims)

    forward = built_in(name, families.ALONG, lambda x, dims: along_lines(forward, x, dims), softmax_rule, ((-1,),))
    backward = built_in(
        f"{name}_backward", families.ALONG, lambda y, g, dims: along_lines(backward, y, dims, g), NULL, ((0, 1), (0,))
    )
    function.__doc__ = doc
    op(name=name, method=True, out=True, axis="dim")(function)


define_softmax("softmax", "Return `exp(input)` over its sum along one dim or several. A line of -inf gives zeros.")
define_softmax("log_softmax", "Return the logarithm of `softmax`, without underflow.")
