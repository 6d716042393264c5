# Steps with several results, and the custom functions of autograd/function.py, which are such steps.
#
# The step is one node, whose gradient is a dict from the positions of its results to theirs. Each result has a node of
# its own, whose only input is the step.


@cython.final
cdef class OutputGrad(Deferred):
    cdef Tensor g
    cdef object position

    cdef int add_to(self, Task target) except -1:
        if target.total is None:
            target.total = {}
        earlier = target.total.get(self.position)
        target.total[self.position] = self.g if earlier is None else apply(ADD, earlier, self.g)
        return 0


cdef object output_rule(Task task, g):
    cdef OutputGrad gradient = OutputGrad.__new__(OutputGrad)
    gradient.g, gradient.position = g, task.node.params[0]
    return gradient


cdef object call_rule(Task task, g):
    cdef tuple gradients = tuple(task.node.params[0](task, g))
    assert len(gradients) == len(task.wanted)
    return gradients


# These two are only ever linked into the graph, and never run.
cdef Primitive CALL = built_in("call", None, None, call_rule)
cdef Primitive CALL_OUTPUT = built_in("call_output", None, None, output_rule)


cdef inline Node link_output(Tensor out, Node step, position):
    return link(out, CALL_OUTPUT, (step,), (position,), step.op)


cpdef Node record_call(str name, tuple arguments, backward):
    """Return the node of a call. `backward(task, gradients)` is to return a gradient or None for each argument.

    An argument may be given as its node.
    """
    cdef tuple inputs = tuple([x if type(x) is Node else input_node(x) for x in arguments])
    return link(Tensor.__new__(Tensor), CALL, inputs, (backward,), name)


def as_output(Tensor value not None, Node call not None, position, tuple arguments not None=()):
    """Return the elements of `value` as an output of `call`."""
    assert call.primitive is CALL and ct_is_differentiable(value.v.dtype)
    cdef Tensor out = detached(value)
    link_output(out, call, position)
    for x in arguments:  # a write to a view of an argument would replace this history by the argument's
        if is_tracked(x) and (<Tensor>x).storage == out.storage:
            out.base, out.rewrites = base_of(x), sealed_count(base_of(x))
    return out


def record_overwrite(Tensor x not None, Tensor value not None, str name not None):
    """Record that a call has written `value`, one of its outputs, to its argument `x`. Return `x`."""
    check_writable(x, name)
    check_fits(x, &value.v.shape, value.v.dtype, name)
    mark_written(x)
    if needs_recording(x, value):
        rewrite_history(x, node_of(value), False, "copy")
    return x


cpdef int keep_saved(Node call, values) except -1:
    assert call.primitive is CALL
    call.saved = tuple([save(value, -1) for value in values])
    return 0


def load_saved(Node call not None, Py_ssize_t index):
    """Return what `keep_saved` was given, with its names."""
    value = load(call, index)
    return named_like(value, (<Saved>call.saved[index]).tensor) if isinstance(value, Tensor) else value
