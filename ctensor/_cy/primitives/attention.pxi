# The launcher of fused attention. Its primitives are in nn/functional/_fused_attention.py.


def reserve_blocks(uint64_t count, str op):
    """Skip `count` blocks of the default generator's stream, and return its state before that."""
    cdef ct_stream start = take_blocks(None, count, op)
    return start.seed, start.block


def launch_attention(
    tuple inputs not None, tuple shapes not None, Tensor model, DType dtype not None, double scale, bint is_causal,
    double dropout, tuple stream not None,
):
    """Return results of `shapes`, the first laid out like `model`. They follow `inputs` as the call's operands."""
    cdef str op = "scaled_dot_product_attention"
    cdef ct_view views[CT_ATTENTION_OPERANDS]  # copies, which no other thread can change after the driver's checks
    cdef ct_attention_call call
    cdef ct_shape shape
    cdef Tensor x
    cdef int64_t elements = 0
    results = ()
    for sizes in shapes:
        parse_shape(&shape, sizes, op)
        is_alike = not results and model is not None and ct_same_shape(&model.v.shape, &shape)
        results += (uninitialised(&shape, dtype.code, op, &model.v if is_alike else NULL),)
    call.scale, call.is_causal, call.dropout, call.stream = scale, is_causal, dropout, ct_stream(stream[0], stream[1])
    operands = inputs + results
    for i in range(CT_ATTENTION_OPERANDS):
        x = operands[i] if i < len(operands) else None
        call.operands[i] = NULL
        if x is not None:
            ct_view_copy(&views[i], &x.v)
            call.operands[i], elements = &views[i], max(elements, min(numel_of(x), UNLOCK_FROM) * 16)
    driver = <void *>ct_attend_backward if len(inputs) > CT_ATTENDED_GRAD else <void *>ct_attend
    launch(driver, &call, elements, NEW_RESULT, op, results[0], inputs)
    return results
