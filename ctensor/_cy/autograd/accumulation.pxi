# `backward`: a pass whose gradients are added to the `.grad` of the leaves.

# A fork waits for it: the child would otherwise get half a sum, and a lock that nobody will release.
cdef object gradient_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=gradient_lock.acquire, after_in_parent=gradient_lock.release)
    os.register_at_fork(after_in_child=gradient_lock._at_fork_reinit)


cdef Tensor as_own_gradient(Task task, Tensor x):
    """Return a total as a `.grad` for `x`: laid out like it, and sharing memory with nothing."""
    cdef ct_view wanted
    cdef const ct_view *model = &x.v
    ct_view_copy(&wanted, model)
    ct_set_strides_like(&wanted, ct_is_dense(model), &model)
    cdef bint reusable = is_private(<PyObject *>task.total)
    cdef Tensor total = task.total
    for d in range(wanted.shape.ndim):
        reusable &= wanted.shape.size[d] == 1 or total.v.stride[d] == wanted.stride[d]
    return with_names(detached(total) if reusable else copy_with_layout(total, x.v.dtype, &wanted), x.dim_names)


cdef int accumulate(Tensor x, Task task) except -1:
    if x is None or task is None or task.total is None:
        return 0
    if not ct_same_shape(&x.v.shape, &task.node.shape):
        raise RuntimeError(f"backward: a tensor of shape {shape_tuple(&task.node.shape)} has become {shape_of(x)}")
    if is_meta(task.total) and not is_meta(x):  # a meta tensor has no values to add
        return 0
    if x.gradient is None:
        total = as_own_gradient(task, x)
        if x.gradient is None:  # still: copying may have let another thread in
            x.gradient = total
            return 0
    with gradient_lock:
        add_to_gradient(x, task)
    return 0


cdef int add_to_gradient(Tensor x, Task task) except -1:
    cdef Tensor gradient = x.gradient
    if gradient is None:  # reset while we waited for the lock
        x.gradient = as_own_gradient(task, x)
    elif needs_primitives() or gradient.node is not None or gradient.storage.read_only or not ct_is_dense(&gradient.v):
        x.gradient = apply(ADD, gradient, task.total)
    else:
        total = task.total if (<Tensor>task.total).storage != gradient.storage else as_own_gradient(task, x)
        mark_written(gradient)
        add_into(gradient, total)
    return 0


def autograd_backward(
    tensors: Tensors, grad_tensors: Any = None, retain_graph: Flag | None = None, create_graph: Flag | None = False, *,
    inputs: Tensors | None = None,
) -> None:
    """The pass of `ct.autograd.backward`.

    It fills every `.grad` only at its end, so a pass that fails changes none.
    """
    if is_observed():
        eagerly(add_gradients, (tensors, grad_tensors, retain_graph, create_graph, inputs), "it calls `backward`")
    else:
        add_gradients(tensors, grad_tensors, retain_graph, create_graph, inputs)


cpdef add_gradients(tensors, grad_tensors, retain_graph, create_graph, inputs):
    if is_observed():
        raise RuntimeError("backward: `.grad` cannot be filled inside vmap; use ct.func.grad or autograd.grad")
    cdef tuple receivers = None if inputs is None else tensor_tuple(inputs)
    cdef list goals = None if inputs is None else nodes_of(receivers, "input", "backward")
    cdef dict table = run_backward(tensor_tuple(tensors), grad_tensors, goals, retain_graph, create_graph, "backward")
    cdef Task task
    cdef bint previous = _swap_grad_enabled(create_graph)
    try:
        if goals is not None:
            for node, x in dict(zip(goals, receivers)).items():
                accumulate(x, table.get(node))
            return
        for task in table.values():
            if task.is_goal and task.node.owner is not None:
                accumulate(task.node.owner(), task)
                task.total = None
    finally:
        _swap_grad_enabled(previous)
