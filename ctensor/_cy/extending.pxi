# Where Python code enters the backward pass: hooks, custom functions and anomaly detection.

cdef object find_origin = None  # in anomaly mode, a function that describes the calling line
cdef bint checks_nan = False


@cython.final
cdef class Extras:
    """What few nodes have. It is kept apart so that the others pay one test for all of it."""

    cdef dict hooks
    cdef object origin


cdef Extras extras_of(Node node):
    if node.extras is None:
        node.extras = Extras.__new__(Extras)
        node.extras.hooks = {}
    return node.extras


# Hooks


cdef Node required_node(Tensor x, str op):
    cdef Node node = node_of(x)
    if node is None:
        raise RuntimeError(f"{op}: the tensor does not require grad, so it has no gradient")
    return node


def _hooks_of(Tensor x not None):
    return extras_of(required_node(x, "register_hook")).hooks


cdef int run_hooks(Pending pending) except -1:
    if pending.total is None or not (pending.is_goal or pending.has_work):
        return 0
    cdef Node node = pending.node
    cdef Tensor g
    for hook in list(node.extras.hooks.values()):
        result = hook(pending.total)
        if result is not None:
            g = parse_tensor(result, "the result of a hook")
            if g.v.dtype != node.dtype or not ct_same_shape(&g.v.shape, &node.shape):
                raise RuntimeError(
                    f"backward: a hook turned a gradient of {dtype_name(node.dtype)} and shape "
                    f"{shape_tuple(&node.shape)} into one of {dtype_name(g.v.dtype)} and shape {shape_of(g)}"
                )
            pending.total = unnamed(g)
    return 0


@_method
def retain_grad(Tensor self not None):
    """Have `backward` fill this tensor's `.grad`, although it is no leaf."""
    required_node(self, "retain_grad").keeper = weak_reference(self)


def _retains_grad(Tensor self not None):
    """Whether this tensor is no leaf, and `retain_grad` has been called on it."""
    return has_history(self) and self.node.keeper is not None


attach("retains_grad", property(_retains_grad))

# Custom functions. A call is one node, whose gradient is a dict from the positions of its outputs to theirs. Each
# output has a node of its own, whose only input is the call.


@cython.final
cdef class OutputGradient(Deferred):
    cdef Tensor g
    cdef object position

    cdef int add_to(self, Pending target) except -1:
        if target.total is None:
            target.total = {}
        earlier = target.total.get(self.position)
        target.total[self.position] = self.g if earlier is None else apply2(ADD, earlier, self.g)
        return 0


cdef object output_rule(Node node, g, list wanted):
    cdef OutputGradient gradient = OutputGradient.__new__(OutputGradient)
    gradient.g, gradient.position = g, node.details
    return gradient


cdef object function_rule(Node node, g, list wanted):
    cdef tuple gradients = tuple(node.details(node, g))
    cdef Tensor gradient
    assert len(gradients) == len(wanted)
    for i in range(len(wanted)):
        if wanted[i] is not None and gradients[i] is not None:
            gradient = parse_tensor(gradients[i], node.op)
            if not ct_broadcasts_to(input_shape(node, i), &gradient.v.shape):
                raise RuntimeError(
                    f"{node.op}: returned a gradient of shape {shape_of(gradient)} for input {i}, "
                    f"of shape {shape_tuple(input_shape(node, i))}"
                )
    return gradients


def _record_call(str name not None, tuple arguments not None, backward):
    """Return the node of a call. `backward(node, gradients)` is to return a gradient or None for each argument."""
    return record(blank(None), name, function_rule, arguments, (), backward)


def _as_output(Tensor value not None, Node call not None, position, tuple arguments not None=()):
    """Return the elements of `value` as an output of `call`."""
    assert call.rule == function_rule and is_float(value.v.dtype)
    cdef Tensor out = alias(value)
    link(out, call.op, output_rule, [call], position)
    for x in arguments:  # a write to a view of an argument would replace this history by the argument's
        if is_tracked(x) and (<Tensor>x).storage == out.storage:
            out.base, out.rewrites = base_of(x), sealed_count(base_of(x))
    return out


def _overwritten(Tensor x not None, Tensor value not None, str name not None):
    """Record that a call has written `value`, one of its outputs, to its argument `x`. Return `x`."""
    check_writable(x, name)
    check_fits(x, &value.v.shape, value.v.dtype, name)
    mark_written(x)
    if needs_recording(x, value):
        rebase(x, value)
    return x


def _keep_saved(Node call not None, values):
    assert call.rule == function_rule
    call.saved = [save(value, None) for value in values]


def _load_saved(Node call not None, Py_ssize_t index):
    value = load(call, index)
    return named_like(value, (<Saved>call.saved[index]).tensor) if isinstance(value, Tensor) else value


# Anomaly detection


def _swap_anomaly_mode(describe_caller, bint check_nan):
    global find_origin, checks_nan
    previous = find_origin, checks_nan
    find_origin, checks_nan = describe_caller, check_nan
    return previous


@_function
def is_anomaly_enabled():
    """Tell whether `autograd.detect_anomaly` is in force."""
    return find_origin is not None


@_function
def is_anomaly_check_nan_enabled():
    """Tell whether anomaly detection, when it is in force, looks for NaN gradients."""
    return checks_nan or find_origin is None


cdef str describe_origin(Node node):
    if node.extras is None or node.extras.origin is None:
        return f"{node.op} was called outside detect_anomaly, so its line is not known"
    return f"{node.op} was called here:\n{node.extras.origin}"


cdef int run_watched(Pending pending, bint retain) except -1:
    """Run a node in anomaly mode."""
    cdef Node node = pending.node
    cdef list wanted = pending.wanted
    try:
        run_node(pending, retain)
    except Exception:
        warn(f"Error detected in {node.name()}. {describe_origin(node)}", stacklevel=1)
        raise
    for i in range(len(wanted) if checks_nan else 0):
        total = None if wanted[i] is None else (<Pending>wanted[i]).total
        if isinstance(total, Tensor) and total.isnan().any():
            raise RuntimeError(
                f"backward: Function '{node.name()}' returned nan values for its input {i}. {describe_origin(node)}"
            )
    return 0
