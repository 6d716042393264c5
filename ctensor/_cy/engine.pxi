# The backward pass. It keeps its state to itself, so passes may nest, and threads may share leaves.

from operator import attrgetter

cdef object by_sequence = attrgetter("sequence")


cdef Pending pending_for(Node node, dict table, list found):
    cdef Pending pending = table.get(node)
    if pending is None:
        pending = table[node] = Pending.__new__(Pending)
        pending.node, pending.sequence = node, node._sequence
        found.append(pending)
    pending.sources += 1
    return pending


cdef list plan(list roots, list goals, dict table):
    """Return the nodes behind `roots`, oldest first, each knowing which of its inputs lead to a goal.

    Without `goals`, every node whose tensor keeps its gradient is one.
    """
    cdef list order = []
    cdef Pending pending, source
    cdef Py_ssize_t visited = 0, i
    cdef uint64_t oldest = min([(<Node>goal)._sequence for goal in goals]) if goals else 0
    for root in roots:
        pending_for(root, table, order)
    while visited < len(order):
        pending = order[visited]
        visited += 1
        pending.is_goal = goals is None and pending.node.keeper is not None
        if pending.node.rule and pending.sequence > oldest:
            pending.wanted = [None if x is None else pending_for(x, table, order) for x in pending.node.inputs]
    for goal in goals or ():
        if goal in table:
            (<Pending>table[goal]).is_goal = True
    order.sort(key=by_sequence)
    for pending in order:
        for i in range(0 if pending.wanted is None else len(pending.wanted)):
            source = pending.wanted[i]
            if source is not None and (source.is_goal or source.has_work or goals is None):
                pending.has_work = True
            else:
                pending.wanted[i] = None
        if pending.has_work:
            check_not_freed(pending.node)
    return order


cdef int run_node(Pending pending, bint retain) except -1:
    cdef Node node = pending.node
    cdef list wanted = pending.wanted
    g = pending.total
    if not pending.is_goal:
        pending.total = None
    contributions = None if g is None else node.rule(node, g, wanted)
    g = pending.wanted = None
    if not retain and node.saved:
        node.saved = None
    if not is_sequence(contributions):
        return contribute(wanted[0], contributions)
    for i in range(len(wanted)):
        if wanted[i] is not None:
            contribute(wanted[i], contributions[i])
    return 0


cdef Tensor seed_for(Tensor output, seed, str op):
    if seed is None:
        if numel_of(output) != 1:
            raise RuntimeError(f"{op}: an output of shape {shape_of(output)} is no scalar, so it needs a gradient")
        return filled(new_tensor(&output.v.shape, output.v.dtype, op), 1)
    if not ct_same_shape(&parse_tensor(seed, op).v.shape, &output.v.shape):
        raise RuntimeError(f"{op}: a gradient of shape {shape_of(seed)} does not fit an output of {shape_of(output)}")
    return seed


cdef list nodes_of(tuple tensors, str role, str op):
    if not tensors:
        raise RuntimeError(f"{op}: there is no {role}")
    nodes = [node_of(parse_tensor(x, op)) for x in tensors]
    if None in nodes:
        raise RuntimeError(f"{op}: {role} {nodes.index(None)} does not require grad")
    return nodes


cdef tuple tensor_tuple(tensors):
    return (tensors,) if isinstance(tensors, Tensor) else tuple(tensors)


cdef dict run_backward(tuple outputs, seeds, list goals, retain_graph, bint create_graph, str op):
    """Return a map from nodes to their Pending, in which each goal's total is its gradient."""
    cdef list roots = nodes_of(outputs, "output", op)
    seeds = (None,) * len(outputs) if seeds is None else tensor_tuple(seeds)
    if len(seeds) != len(outputs):
        raise RuntimeError(f"{op}: got {len(seeds)} gradients for {len(outputs)} outputs")
    seeds = [seed_for(output, seed, op) for output, seed in zip(outputs, seeds)]
    cdef bint retain = create_graph if retain_graph is None else retain_graph
    cdef dict table = {}
    cdef list order = plan(roots, goals, table)
    cdef Pending pending
    cdef bint previous = _swap_grad_enabled(create_graph)
    try:
        for root, seed in zip(roots, seeds):
            add_tensor(table[root], seed)
        for pending in reversed(order):
            if pending.node.extras is not None:
                run_hooks(pending)
            if pending.has_work:
                if find_origin is None:
                    run_node(pending, retain)
                else:
                    run_watched(pending, retain)
                PyErr_CheckSignals()
    finally:
        _swap_grad_enabled(previous)
        for pending in order:  # after a failure these links could be a chain too long to free by recursion
            pending.wanted = None
    return table


cdef Tensor as_own_gradient(Pending pending, Tensor x):
    """Return a total as a `.grad` for `x`: laid out like it, and sharing memory with nothing."""
    cdef ct_view wanted
    cdef const ct_view *model = &x.v
    ct_view_copy(&wanted, model)
    ct_set_strides_like(&wanted, ct_is_dense(model), &model)
    cdef bint reusable = is_private(<PyObject *>pending.total)
    cdef Tensor total = pending.total
    for d in range(wanted.shape.ndim):
        reusable &= wanted.shape.size[d] == 1 or total.v.stride[d] == wanted.stride[d]
    return with_names_of(alias(total) if reusable else copy_with_layout(total, x.v.dtype, &wanted), x)


cdef int accumulate(Tensor x, Pending pending) except -1:
    if x is None or pending is None or pending.total is None:
        return 0
    if not ct_same_shape(&x.v.shape, &pending.node.shape):
        raise RuntimeError(f"backward: a tensor of shape {shape_tuple(&pending.node.shape)} has become {shape_of(x)}")
    if x.gradient is None:
        total = as_own_gradient(pending, x)
        if x.gradient is None:  # still: copying may have let another thread in
            x.gradient = total
            return 0
    with gradient_lock:
        add_to_gradient(x, pending)
    return 0


cdef int add_to_gradient(Tensor x, Pending pending) except -1:
    cdef Tensor gradient = x.gradient
    if gradient is None:  # reset while we waited for the lock
        x.gradient = as_own_gradient(pending, x)
    elif is_recording() or gradient.node is not None or gradient.storage.read_only or not ct_is_dense(&gradient.v):
        x.gradient = apply2(ADD, gradient, pending.total)
    else:
        total = pending.total if (<Tensor>pending.total).storage != gradient.storage else as_own_gradient(pending, x)
        mark_written(gradient)
        add_into(&gradient.v, total)
    return 0


# A fork waits for it: the child would otherwise get half a sum, and a lock that nobody will release.
cdef object gradient_lock = threading.RLock()
os.register_at_fork(
    before=gradient_lock.acquire, after_in_parent=gradient_lock.release, after_in_child=gradient_lock._at_fork_reinit
)


def _backward(tensors, grad_tensors=None, retain_graph=None, create_graph=False, *, inputs=None):
    """Add the gradients of `tensors` to the `.grad` of the leaves behind them, or of `inputs` alone.

    `grad_tensors` weights the outputs, and may be left out for scalars. The pass frees the graph unless
    `retain_graph`; with `create_graph` it is itself recorded, for higher derivatives.
    """
    end_trace("it calls `backward`")
    cdef tuple receivers = None if inputs is None else tensor_tuple(inputs)
    cdef list goals = None if inputs is None else nodes_of(receivers, "input", "backward")
    cdef dict table = run_backward(tensor_tuple(tensors), grad_tensors, goals, retain_graph, create_graph, "backward")
    cdef Pending pending
    cdef bint previous = _swap_grad_enabled(create_graph)
    try:
        if goals is not None:
            for node, x in dict(zip(goals, receivers)).items():
                accumulate(x, table.get(node))
            return
        for pending in table.values():
            if pending.is_goal and pending.node.keeper is not None:
                accumulate(pending.node.keeper(), pending)
                pending.total = None
    finally:
        _swap_grad_enabled(previous)


def _grad(
    outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, only_inputs=True, allow_unused=None,
    *, materialize_grads=False,
):
    """Return the gradients of `outputs` with respect to each of `inputs`, leaving every `.grad` alone.

    An input that the outputs do not depend on is an error, or gets None with `allow_unused`, or zeros with
    `materialize_grads`. The other arguments are as for `backward`.
    """
    if not only_inputs:
        raise NotImplementedError("grad: only_inputs must be True; `backward` fills the `.grad` of the other leaves")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True contradicts allow_unused=False")
    if not is_tracing():  # inside an op, it is the tracer itself that differentiates
        end_trace("it calls `autograd.grad`")
    cdef tuple tensors = tensor_tuple(inputs)
    cdef list goals = nodes_of(tensors, "input", "grad")
    cdef dict table = run_backward(tensor_tuple(outputs), grad_outputs, goals, retain_graph, create_graph, "grad")
    cdef Pending pending
    gradients = []
    for x, node in zip(tensors, goals):
        pending = table.get(node)
        if pending is None and not (allow_unused or materialize_grads):
            raise RuntimeError(f"grad: input {len(gradients)} was not used in the graph; see allow_unused")
        total = None if pending is None else pending.total
        if total is None and (materialize_grads or (pending is not None and not allow_unused)):
            total = zeros_for(x)
            set_requires_grad(total, create_graph)
        gradients.append(named_like(total, x))
    return tuple(gradients)


named(_backward, "backward")
named(_grad, "grad")


@_method
def backward(Tensor self not None, gradient=None, retain_graph=None, create_graph=False, inputs=None):
    """Add this tensor's gradient to the `.grad` of the leaves behind it. See `ct.autograd.backward`."""
    _backward(self, None if gradient is None else (gradient,), retain_graph, create_graph, inputs=inputs)
