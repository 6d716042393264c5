# The backward pass. It keeps its state to itself, so passes may nest, and threads may share leaves.

from operator import attrgetter

cdef object by_sequence = attrgetter("sequence")


cdef Task task_for(Node node, dict table, list found):
    cdef Task task = <Task>table.get(node)
    if task is None:
        task = table[node] = Task.__new__(Task)
        task.node, task.sequence = node, node._sequence
        found.append(task)
    task.sources += 1
    return task


@cython.boundscheck(False)
@cython.wraparound(False)
cdef list plan(list roots, list goals, dict table, uint64_t mark):
    """Return a task for each node behind `roots`, oldest first, each knowing which of its inputs lead to a goal.

    Without `goals`, every node whose tensor keeps its gradient is one.
    """
    cdef list order = []
    cdef Task task, source
    cdef Py_ssize_t visited = 0, i
    cdef uint64_t oldest = min([(<Node>goal)._sequence for goal in goals]) if goals else 0
    oldest = max(oldest, mark)
    for root in roots:
        task_for(root, table, order)
    while visited < len(order):
        task = <Task>order[visited]
        visited += 1
        task.is_goal = goals is None and task.node.owner is not None
        if task.node.primitive is not None and task.sequence > oldest:
            task.wanted = [None] * len(task.node.inputs)
            for i in range(len(task.wanted)):
                if task.node.inputs[i] is not None:
                    task.wanted[i] = task_for(<Node>task.node.inputs[i], table, order)
    for goal in goals or ():
        if goal in table:
            (<Task>table[goal]).is_goal = True
    order.sort(key=by_sequence)
    for task in order:
        for i in range(0 if task.wanted is None else len(task.wanted)):
            source = <Task>task.wanted[i]
            if source is not None and (source.is_goal or source.has_work or goals is None):
                task.has_work = True
            else:
                task.wanted[i] = None
        if task.has_work:
            check_not_freed(task.node)
    return order


cdef inline object apply_rule(Task task, g):
    cdef Primitive primitive = task.node.primitive
    if primitive.rule:
        return primitive.rule(task, g)
    return primitive.vjp(task, g if primitive.outputs == 1 else tuple([g.get(i) for i in range(primitive.outputs)]))


cdef int run_task(Task task, bint retain) except -1:
    cdef list wanted = task.wanted
    g = task.total
    if not task.is_goal:
        task.total = None
    contributions = None if g is None else apply_rule(task, g)
    g = task.wanted = None
    if not retain and task.node.saved:
        task.node.saved = None
    if not is_sequence(contributions):
        return contribute(wanted[0], contributions)
    for i in range(len(wanted)):
        if wanted[i] is not None:
            contribute(wanted[i], contributions[i])
    return 0


cdef int run_hooks(Task task) except -1:
    cdef Node node = task.node
    cdef Tensor g
    for hook in list(node.extras.hooks.values()):
        result = hook(task.total)
        g = task.total if result is None else parse_tensor(result, "the result of a hook")
        if g.v.dtype != node.dtype or not ct_same_shape(&g.v.shape, &node.shape):  # by `unsqueeze_` or `.data` too
            raise RuntimeError(
                f"backward: a hook turned a gradient of {dtype_name(node.dtype)} and shape "
                f"{shape_tuple(&node.shape)} into one of {dtype_name(g.v.dtype)} and shape {shape_of(g)}"
            )
        task.total = unnamed(g)
    return 0


cdef int run_in_anomaly_mode(Task task, bint retain) except -1:
    cdef Node node = task.node
    cdef list wanted = task.wanted
    if node.extras is None or node.extras.origin is None:
        origin = f"{node.op} was called outside detect_anomaly, so its line is not known"
    else:
        origin = f"{node.op} was called here:\n{node.extras.origin}"
    try:
        run_task(task, retain)
    except Exception:
        warn(f"Error detected in {node.name()}. {origin}", stacklevel=1)
        raise
    for i in range(len(wanted) if process.checks_nan else 0):
        total = None if wanted[i] is None else (<Task>wanted[i]).total
        if isinstance(total, Tensor) and has_memory(total) and total.isnan().any():
            raise RuntimeError(f"backward: Function '{node.name()}' returned nan values for its input {i}. {origin}")
    return 0


cdef Tensor seed_for(Tensor output, seed, str op):
    if seed is None:
        if numel_of(output) != 1:
            raise RuntimeError(f"{op}: an output of shape {shape_of(output)} is no scalar, so it needs a gradient")
        if ct_is_complex(output.v.dtype):
            raise RuntimeError(f"{op}: a complex output is no real scalar, so it needs a gradient")
        return filled(&output.v.shape, output.v.dtype, 1, op)
    if not ct_same_shape(&parse_tensor(seed, op).v.shape, &output.v.shape):
        raise RuntimeError(f"{op}: a gradient of shape {shape_of(seed)} does not fit an output of {shape_of(output)}")
    if ct_is_complex((<Tensor>seed).v.dtype) != ct_is_complex(output.v.dtype):
        raise RuntimeError(f"{op}: a gradient of {seed.dtype} does not fit an output of {output.dtype}")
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


cdef dict run_backward(
    tuple outputs, seeds, list goals, retain_graph, bint create_graph, str op, uint64_t mark=0
):
    """Return a map from nodes to their tasks, in which each goal's total is its gradient.

    The nodes before `mark` are left to another pass, which runs their rules and hooks.
    """
    cdef list roots = nodes_of(outputs, "output", op)
    if process.watchers and len({is_meta(output) for output in outputs}) > 1:
        raise NotImplementedError(f"{op}: one pass cannot start from both a meta tensor and a tensor on the CPU")
    seeds = (None,) * len(outputs) if seeds is None else tensor_tuple(seeds)
    if len(seeds) != len(outputs):
        raise RuntimeError(f"{op}: got {len(seeds)} gradients for {len(outputs)} outputs")
    seeds = [seed_for(output, seed, op) for output, seed in zip(outputs, seeds)]
    cdef bint retain = create_graph if retain_graph is None else retain_graph
    cdef dict table = {}
    cdef list order = plan(roots, goals, table, mark)
    cdef Task task
    cdef bint previous = _swap_grad_enabled(create_graph)
    try:
        for root, seed in zip(roots, seeds):
            add_tensor(table[root], seed)
        for task in reversed(order):
            if task.node.extras is not None and task.total is not None and (task.is_goal or task.has_work):
                run_hooks(task) if task.sequence > mark else 0
            if task.has_work:
                run_task(task, retain) if find_origin is None else run_in_anomaly_mode(task, retain)
                PyErr_CheckSignals()
    finally:
        _swap_grad_enabled(previous)
        for task in order:  # after a failure these links could be a chain too long to free by recursion
            task.wanted = None
    return table


def gradients_of(outputs, tuple inputs not None, seeds, retain_graph, create_graph):
    """Serve `autograd.grad`. For each input, return whether the graph reaches it, and its gradient or None."""
    cdef list goals = nodes_of(inputs, "input", "grad")
    cdef dict table = run_backward(tensor_tuple(outputs), seeds, goals, retain_graph, create_graph, "grad")
    return [(True, (<Task>table[node]).total) if node in table else (False, None) for node in goals]
