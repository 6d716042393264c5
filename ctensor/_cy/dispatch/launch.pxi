# The one way into a C driver: the GIL, Ctrl-C, status codes, and tensors without memory.

ctypedef ct_status (*Driver)(const void *call) noexcept nogil

cdef enum:
    UNLOCK_FROM = 1 << 15  # elements; below this, handing the GIL over costs more than the op

cdef enum Target:
    NEW_RESULT  # Ctrl-C may stop the kernel, since its result is then thrown away
    OVERWRITES  # it may not, or the tensor would be left half written


cdef c_bool signal_raised() noexcept:
    cdef PyGILState_STATE state = PyGILState_Ensure()
    cdef bint raised = check_signals() != 0  # the exception stays set until `launch` passes it on
    PyGILState_Release(state)
    return raised


cdef ct_status run_unlocked(Driver driver, const void *call, Target target) noexcept:
    # Only the main thread handles signals. Another that polled would wait for the GIL in vain, and at exit Python
    # would end it there, while workers still use the job on its stack.
    cdef bint polls = target == NEW_RESULT and PyThread_get_thread_ident() == process.main_thread
    cdef ct_poll outer_poll = ct_set_poll(&signal_raised if polls else <ct_poll>NULL)
    cdef ct_status status
    process.running_kernels += 1
    thread.running_kernels += 1
    if process.waiting_threads:
        status = driver(call)
    else:
        with nogil:
            status = driver(call)
    process.running_kernels -= 1
    thread.running_kernels -= 1
    ct_set_poll(outer_poll)
    return status


cdef bint holds_tensor_at(char *address, value, int depth=2) except -1:
    """Tell whether `value` is a tensor whose storage starts there, or a sequence with one within `depth` levels."""
    if isinstance(value, Tensor):
        return (<Tensor>value).storage.data == address
    for item in value if depth and is_sequence(value) else ():
        if holds_tensor_at(address, item, depth - 1):
            return True
    return False


cdef inline bint holds_meta(value) except -1:
    return holds_tensor_at(META_ADDRESS, value)


cdef inline bint holds_stand_in(value) except -1:
    return holds_tensor_at(STAND_IN_ADDRESS, value)


cdef bint is_skipped(str op, Tensor out, a, b, c) except -1:
    if is_stand_in(out) and not thread.mode:
        raise RuntimeError(f"{op}: {NO_VALUES}")
    if not has_memory(out):
        return True
    if holds_meta((a, b, c)):
        raise NotImplementedError(f"{op}: a meta tensor has no values to put into a tensor on the CPU")
    if holds_stand_in((a, b, c)):
        raise RuntimeError(f"{op}: {NO_VALUES}")
    return False


cdef inline bint moves_complex(void *driver) noexcept:
    """Tell whether a driver looks for complex elements itself. See Note [Complex numbers]."""
    return driver in (<void *>ct_run_map, <void *>ct_run_copy, <void *>ct_join, <void *>ct_transfer_elements)


cdef inline int launch(
    void *driver, const void *call, int64_t elements, Target target, str op, Tensor out, a=None, b=None, c=None
) except -1:
    """Run `driver(call)`, which writes to `out` and reads a, b and c: tensors, sequences of them, or anything else.

    A call of many `elements` runs without the GIL. One whose result has no memory does not run at all.
    """
    if not moves_complex(driver) and (holds_complex(out) or holds_complex(a) or holds_complex(b) or holds_complex(c)):
        raise NotImplementedError(f"{op}: not defined for complex tensors")
    if process.watchers and is_skipped(op, out, a, b, c):
        return 0
    cdef ct_status status
    if elements < UNLOCK_FROM:
        status = (<Driver>driver)(call)
    else:
        status = run_unlocked(<Driver>driver, call, target)
        if status == CT_CANCELLED:
            return -1
        if not process.running_kernels:
            process.kept_bytes = 0
            del kept_for_kernels[:]
    return 0 if status == CT_OK else raise_status(status, op)


cdef inline int check_unchanged(bint holds, Tensor x, ct_dims dims=0) except -1:
    """Check again what a Python op has checked for its launcher. Another thread may have rebound `x` since."""
    if not holds or dims & ~ct_all_dims(x.v.shape.ndim):
        raise RuntimeError(f"a tensor has changed its shape or dtype during an op; it now has shape {shape_of(x)}")
    return 0


cdef int copy_elements(Tensor out, Tensor source, Target target, str op) except -1:
    """Broadcast and cast `source` into `out`."""
    cdef ct_copy_call call = ct_copy_call(&out.v, &source.v)
    return launch(<void *>ct_run_copy, &call, numel_of(out), target, op, out, source)


cdef int fill_elements(Tensor out, number, Target target, str op) except -1:
    cdef ct_scalar element
    cdef ct_view source
    cdef ct_copy_call call = ct_copy_call(&out.v, &source)
    store_exactly(&element, out.v.dtype, number, op)
    scalar_view(&source, &element, out.v.dtype)
    return launch(<void *>ct_run_copy, &call, numel_of(out), target, op, out)


cdef Tensor raw_copy(Tensor x, ct_dtype dtype, const ct_view *model, str op):
    """Return a plain copy, of which neither autograd nor a mode hears."""
    cdef Tensor out = uninitialised(&x.v.shape, dtype, op, model)
    copy_elements(out, x, NEW_RESULT, op)
    return out
