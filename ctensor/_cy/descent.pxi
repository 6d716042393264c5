# The steps of ct.optim. Each takes a row for every parameter: (progress, parameter, gradient, *state).


cdef int check_descent(tuple row, ct_optim_rule rule, str op) except -1:
    cdef Tensor x, parameter
    if not (CT_SQUARES if rule == CT_ADAM else CT_GRADIENT) < len(row) - 1 <= CT_OPTIM_OPERANDS:
        raise TypeError(f"{op}: the wrong number of operands")
    parameter = parse_tensor(row[1], op)
    for i in range(len(row) - 1):
        x = parse_tensor(row[i + 1], op)
        if not is_float(x.v.dtype) or not ct_same_shape(&x.v.shape, &parameter.v.shape):
            raise RuntimeError(
                f"{op}: a parameter of shape {shape_of(parameter)} needs a floating gradient and state of that shape, "
                f"not {dtype_name(x.v.dtype)} of shape {shape_of(x)}"
            )
        if i != CT_GRADIENT:
            check_writable(x, op)
    if rule == CT_ADAM:
        x = parse_tensor(row[0], op)
        check_writable(x, op)
        if numel_of(x) != 1 or not is_float(x.v.dtype) or not ct_load_float(x.v.data, x.v.dtype) >= 0:
            raise RuntimeError(f"{op}: the count of steps must be one floating value of at least 0, not {x}")
    return 0


cdef int descend(tuple row, ct_optim_options descent, str op) except -1:
    """Step one parameter. Its progress is Adam's count of steps, or whether SGD's momentum has started."""
    cdef ct_view views[CT_OPTIM_OPERANDS]
    cdef int64_t steps = 0
    cdef int count = len(row) - 1
    cdef Tensor x, gradient = apart_or_same(row[1], row[2])
    cdef Tensor counter = row[0] if descent.rule == CT_ADAM else None
    if counter is not None:
        steps = <int64_t>min(ct_load_float(counter.v.data, counter.v.dtype), 1e18) + 1
        ct_store_int(counter.v.data, counter.v.dtype, steps)
        mark_written(counter)
    elif row[0] is False:
        descent.dampening = 0
    for i in range(count):
        x = gradient if i == CT_GRADIENT else row[i + 1]
        ct_view_copy(&views[i], &x.v)
        if i != CT_GRADIENT:
            mark_written(x)
    cdef ct_optim_call call = ct_optim_call(descent, steps, count, &views[0])
    cdef Unlocked state = unlock(numel_of(gradient), False)
    return relock(state, ct_optim_step(&call), op)


cdef int descend_all(list rows, ct_optim_options descent, str op) except -1:
    """Check every parameter, and then step them."""
    cdef tuple held = tuple(rows)
    cdef uint64_t checked_at = rebindings
    for row in held:
        check_descent(row, descent.rule, op)
    for row in held:
        if rebindings != checked_at:  # by another thread, while a kernel ran
            check_descent(row, descent.rule, op)
        descend(row, descent, op)
    return 0


def _check_step(list rows not None, bint is_adam):
    """Raise what a step of these rows would, and change nothing."""
    for row in tuple(rows):
        check_descent(row, CT_ADAM if is_adam else CT_SGD, "Adam" if is_adam else "SGD")


def _sgd_step(list rows not None, lr, weight_decay, maximize, momentum, dampening, nesterov):
    descent = ct_optim_options(CT_SGD, maximize, nesterov, False, lr, weight_decay, momentum, dampening, 0, 0)
    descend_all(rows, descent, "SGD")


def _adam_step(list rows not None, lr, weight_decay, maximize, double beta1, beta2, eps, decoupled):
    descent = ct_optim_options(CT_ADAM, maximize, False, decoupled, lr, weight_decay, beta1, beta1, beta2, eps)
    descend_all(rows, descent, "Adam")
