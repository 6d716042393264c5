# The steps of ct.optim. Each takes a row for every parameter: (progress, parameter, gradient, *state).


cdef int check_row(tuple row, bint is_adam, str op) except -1:
    cdef Tensor x, parameter
    if not (CT_SQUARES if is_adam else CT_GRADIENT) < len(row) - 1 <= CT_OPTIM_OPERANDS:
        raise TypeError(f"{op}: the wrong number of operands")
    parameter = parse_tensor(row[1], op)
    for i in range(len(row) - 1):
        x = parse_tensor(row[i + 1], op)
        if not ct_is_float(x.v.dtype) or not ct_same_shape(&x.v.shape, &parameter.v.shape):
            raise RuntimeError(
                f"{op}: a parameter of shape {shape_of(parameter)} needs a floating gradient and state of that shape, "
                f"not {dtype_name(x.v.dtype)} of shape {shape_of(x)}"
            )
        if i != CT_GRADIENT:
            check_writable(x, op)
    if process.watchers and not is_meta(parameter) and holds_meta(row):
        raise NotImplementedError(f"{op}: a parameter on the CPU has its gradient or state on the meta device")
    if process.watchers and holds_stand_in(row):
        raise RuntimeError(f"{op}: {NO_VALUES}")
    if is_adam and not is_meta(parameter):
        x = parse_tensor(row[0], op)
        check_writable(x, op)
        if numel_of(x) != 1 or not ct_is_float(x.v.dtype) or not ct_load_float(x.v.data, x.v.dtype) >= 0:
            raise RuntimeError(f"{op}: the count of steps must be one floating value of at least 0, not {x}")
    return 0


cdef int step_row(tuple row, ct_optim_options options, str op) except -1:
    """Step one parameter. Its progress is Adam's count of steps, or whether SGD's momentum has started."""
    cdef ct_view views[CT_OPTIM_OPERANDS]
    cdef int64_t steps = 0
    cdef int count = len(row) - 1
    cdef Tensor x, gradient = apart_or_same(row[1], row[2])
    cdef Tensor counter = row[0] if options.rule == CT_ADAM else None
    if counter is not None:
        steps = <int64_t>min(ct_load_float(counter.v.data, counter.v.dtype), 1e18) + 1
        ct_store_int(counter.v.data, counter.v.dtype, steps)
        mark_written(counter)
    elif row[0] is False:
        options.dampening = 0
    for i in range(count):
        x = gradient if i == CT_GRADIENT else row[i + 1]
        ct_view_copy(&views[i], &x.v)
        if i != CT_GRADIENT:
            mark_written(x)
    cdef ct_optim_call call = ct_optim_call(options, steps, count, &views[0])
    return launch(<void *>ct_optim_step, &call, numel_of(gradient), OVERWRITES, op, row[1], row)


def _check_step(rows, bint is_adam):
    """Raise what a step of these rows would, and change nothing."""
    interrupt(None)
    for row in tuple(rows):
        check_row(row, is_adam, "Adam" if is_adam else "SGD")


cdef int optim_step(tuple rows, ct_optim_options options, str op) except -1:
    cdef uint64_t checked_at = process.rebindings
    _check_step(rows, options.rule == CT_ADAM)
    mode = swap_mode(None)
    try:
        for row in rows:
            if process.rebindings != checked_at:  # by another thread, while a kernel ran
                check_row(row, options.rule == CT_ADAM, op)
            if not is_meta(row[1]):
                step_row(row, options, op)
    finally:
        swap_mode(mode)
    return 0


def _sgd_step(list rows not None, lr, weight_decay, maximize, momentum, dampening, nesterov):
    options = ct_optim_options(CT_SGD, maximize, nesterov, False, lr, weight_decay, momentum, dampening, 0, 0)
    optim_step(tuple(rows), options, "SGD")


def _adam_step(list rows not None, lr, weight_decay, maximize, double beta1, beta2, eps, decoupled):
    options = ct_optim_options(CT_ADAM, maximize, False, decoupled, lr, weight_decay, beta1, beta1, beta2, eps)
    optim_step(tuple(rows), options, "Adam")
