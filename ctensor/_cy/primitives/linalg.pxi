# The launcher of the factorisations. Their primitives are in ctensor/linalg/.


def launch_linalg(bytes kernel not None, int options, tuple operands not None, str op not None):
    """Run a kernel of ops/linalg/. The first operand, and any other that it writes to, is a new tensor."""
    cdef ct_linalg_call call
    assert 0 < len(operands) <= CT_LINALG_OPERANDS
    call.name, call.options, call.count = kernel, options, len(operands)
    cdef int64_t elements = 0
    for i in range(call.count):
        call.operands[i] = &parse_tensor(operands[i], op).v
        elements = max(elements, numel_of(operands[i]))
    launch(<void *>ct_linalg, &call, 8 * min(elements, UNLOCK_FROM), NEW_RESULT, op, operands[0], operands)
