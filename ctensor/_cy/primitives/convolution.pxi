# The launcher of the convolutions in _ops/convolution.py.


def launch_convolution(
    Tensor output, Tensor input, Tensor weight, Tensor bias, geometry, tuple sizes not None, bint channels_last
):
    """Return the one of `output`, `input` and `weight` that is None. Its shape is `sizes`."""
    cdef ct_conv_call call
    cdef ct_shape shape
    cdef ct_view model
    cdef str op = geometry.op
    cdef Tensor a, b
    a, b = [x for x in (output, input, weight) if x is not None]
    parse_shape(&shape, sizes, op)
    cdef const ct_view *layout = channels_last_model(&model, &shape) if channels_last else NULL
    cdef Tensor out = uninitialised(&shape, a.v.dtype, op, layout)
    call.result = CT_CONV_OUTPUT if output is None else CT_CONV_INPUT if input is None else CT_CONV_WEIGHT
    call.output = &out.v if output is None else &output.v
    call.input = &out.v if input is None else &input.v
    call.weight = &out.v if weight is None else &weight.v
    call.bias, call.groups = view_or_null(bias), geometry.groups
    for d in range(min(len(geometry.stride), 3)):
        call.stride[d], call.dilation[d] = geometry.stride[d], geometry.dilation[d]
        call.padding[d] = geometry.padding[d]
    cdef double terms = <double>ct_numel(&call.output.shape) * ct_numel(&call.weight.shape)
    cdef int64_t work = UNLOCK_FROM if terms >= 64.0 * UNLOCK_FROM else numel_of(out)
    launch(<void *>ct_convolve, &call, work, NEW_RESULT, op, out, a, b, bias)
    return out
