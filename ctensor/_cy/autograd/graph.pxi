# The autograd graph: nodes, what they save, and how a primitive is recorded.

from weakref import ref as weak_reference


@cython.final
@cython.freelist(256)
cdef class Node:
    """A value in the autograd graph, and the primitive that made it."""

    cdef Primitive primitive  # None for a leaf
    cdef tuple params
    cdef str op
    cdef tuple inputs   # a Node, or None, for each operand
    cdef tuple saved    # by slot: Saved tensors, numbers and Nones; None once freed
    cdef object owner   # a weak reference to the tensor whose `.grad` receives this value's gradient
    cdef Extras extras  # usually None
    cdef readonly uint64_t _sequence  # a node is always younger than its inputs
    cdef ct_dtype dtype
    cdef ct_shape shape

    def __init__(self):
        raise TypeError("nodes are made by ops")

    def __dealloc__(self):
        if process.free_depth >= MAX_FREE_DEPTH:  # see `release_link`
            awaiting_free.append((self.inputs, self.saved, self.params, self.extras))
            return
        process.free_depth += 1
        self.inputs = self.saved = self.params = self.extras = None
        finish_freeing()

    def name(self):
        """Return the name of the backward step, such as "MulBackward0"."""
        if self.primitive is CALL_OUTPUT and self.inputs:
            return self.inputs[0].name()
        if self.primitive is CALL:
            return f"{self.op}Backward"
        return "AccumulateGrad" if self.primitive is None else f"{self.op.title().replace('_', '')}Backward0"

    @property
    def next_functions(self):
        """The nodes of the op's operands, each paired with 0."""
        return tuple([(node, 0) for node in self.inputs or ()])

    def __repr__(self):
        return f"<{self.name()}>"


@cython.final
cdef class Extras:
    """What few nodes have. It is kept apart so that the others pay one test for all of it."""

    cdef dict hooks
    cdef object origin  # in anomaly mode, the line that made the node


cdef Extras extras_of(Node node):
    if node.extras is None:
        node.extras = Extras.__new__(Extras)
        node.extras.hooks = {}
    return node.extras


@cython.final
@cython.freelist(256)
cdef class Saved:
    cdef Tensor tensor
    cdef uint64_t version
    cdef int output  # the position of the result that it is, or -1. A result is kept without its node: no cycle forms.


cdef inline bint is_grad_on() noexcept:
    return not thread.grad_disabled and not thread.in_inference


cpdef inline bint is_recording() noexcept:
    return is_grad_on() and not thread.in_primitive


cpdef inline bint needs_primitives() noexcept:
    """Tell whether a gradient must be made of primitives, since autograd or a mode is following it."""
    return is_recording() or is_observed()


cdef inline Node node_of(Tensor x):
    if x.base is not None and x.rewrites != x.base.rewrites and x.rewrites != NEVER_REFRESHED:
        refresh(x)
    return x.node


cdef inline Node input_node(operand):
    return node_of(<Tensor>operand) if isinstance(operand, Tensor) else None


cdef inline bint has_history(Tensor x) except -1:
    return node_of(x) is not None and x.node.primitive is not None


cpdef inline bint is_tracked(operand) except -1:
    """Tell whether an op on `operand`, which may be a number or None, is to be recorded."""
    return input_node(operand) is not None and is_recording()


cdef Node new_node(Tensor value):
    cdef Node node = Node.__new__(Node)
    process.nodes_made += 1
    node._sequence, node.dtype, node.saved = process.nodes_made, value.v.dtype, ()
    ct_shape_copy(&node.shape, &value.v.shape)
    return node


cdef Node link(Tensor out, Primitive primitive, tuple inputs, tuple params, str op):
    """Give `out` a new node."""
    cdef Node node = new_node(out)
    node.primitive, node.inputs, node.params, node.op = primitive, inputs, params, op
    if find_origin is not None:
        extras_of(node).origin = find_origin()
    out.node = node
    return node


cdef int record(result, Primitive primitive, tuple operands, tuple params, str op) except -1:
    """Enter a primitive's result into the graph, and save what the gradients of its tracked operands read."""
    cdef tuple results = <tuple>result if type(result) is tuple else None
    cdef Tensor out = <Tensor>result if results is None else <Tensor>results[0]
    cdef Py_ssize_t count = len(operands), slots = count + (1 if results is None else len(results)), i, slot
    cdef uint32_t reads = 0
    if not ct_is_differentiable(out.v.dtype):
        return 0
    cdef tuple inputs = PyTuple_New(count)
    for i in range(count):  # `finish` has brought their nodes up to date
        operand = <object>PyTuple_GET_ITEM(operands, i)
        source = (<Tensor>operand).node if isinstance(operand, Tensor) else None
        set_tuple_item(inputs, i, source)
        reads |= primitive.read_masks[i] if source is not None and i < MAX_READERS else 0
    cdef Node node = link(out if primitive.outputs == 1 else Tensor.__new__(Tensor), primitive, inputs, params, op)
    for i in range(primitive.outputs if primitive.outputs > 1 else 0):
        link_output(results[i], node, i)
    cdef tuple saved = PyTuple_New(slots if reads else 0)
    for i in range(len(saved)):
        slot = i if i < count else i - slots
        if slot >= MAX_READERS or not reads & slot_bit(slot):
            set_tuple_item(saved, i, None)
        elif slot >= 0:
            set_tuple_item(saved, i, save(<object>PyTuple_GET_ITEM(operands, slot), -1))
        else:
            set_tuple_item(saved, i, save(without_history(out if slot == -1 else results[~slot]), ~slot))
    node.saved = saved
    return 0


cdef object save(value, int output):
    if not isinstance(value, Tensor):
        return value
    cdef Saved saved = Saved.__new__(Saved)
    saved.tensor, saved.version, saved.output = <Tensor>value, (<Tensor>value).storage.version, output
    return saved


cdef inline bint is_stale(Saved saved) noexcept:
    return saved.tensor.storage.version != saved.version


cdef int check_not_freed(Node node) except -1:
    if node.saved is None:
        raise RuntimeError(
            f"backward: the graph was freed at {node.op} by an earlier backward pass, so it cannot be run a second "
            "time; pass retain_graph=True to the first"
        )
    return 0


cdef object load(Node node, Py_ssize_t slot):
    """Return what is saved in a slot, or None if no wanted gradient reads it."""
    check_not_freed(node)
    item = node.saved[slot] if node.saved else None
    if type(item) is not Saved:
        return item
    cdef Saved saved = <Saved>item
    if is_stale(saved):
        raise RuntimeError(
            f"backward: the gradient of {node.op} needs its {'input' if saved.output < 0 else 'output'} of shape "
            f"{shape_of(saved.tensor)}, which has been modified by an inplace operation since (version "
            f"{saved.tensor.storage.version}, expected {saved.version})"
        )
    if not 0 <= saved.output < node.primitive.outputs or not is_recording():
        return unnamed(saved.tensor)
    cdef Tensor output = without_history(saved.tensor)
    if node.primitive.outputs == 1:
        output.node = node
    else:
        link_output(output, node, saved.output)
    return output


cdef inline const ct_shape *input_shape(Node node, Py_ssize_t index) except NULL:
    return &(<Node?>node.inputs[index]).shape


# The views that autograd itself needs


cdef object pass_through(Task task, g):
    return g


cdef inline Tensor view_of(Tensor x):
    return with_base(alias(x), x)


cdef inline Tensor with_base(Tensor view, Tensor x):
    view.base = x if x.base is None else x.base
    view.rewrites = NEVER_REFRESHED if node_of(x) is not None and not is_grad_on() else x.rewrites
    return view


cpdef Tensor aliased(Tensor x, cls, names, str op="alias"):
    """Return a view of all of `x` with the given class and names."""
    cdef Tensor out = with_names(with_base(share(instance_of(cls), x), x), names)
    return finish(out, ALIAS, (x,), (cls, names), op)


cdef inline Tensor unnamed(Tensor x):
    return x if x.dim_names is None else aliased(x, type(x) if x.traits == SPREADS_CLASS else Tensor, None, "rename")


cpdef Tensor named_like(Tensor gradient, Tensor x):
    if gradient is None or x.dim_names is None:
        return gradient
    return aliased(gradient, type(gradient), names_of(x), "rename")


cdef inline Tensor detached(Tensor x):
    return finish(alias(x), DETACH, (x,)) if is_watched(x) else alias(x)


cdef inline Tensor without_history(Tensor x):
    """Return the same elements as a plain, unnamed tensor. A graph that a mode keeps is not cut."""
    cdef Tensor out = alias(x)
    if is_observed():
        replacement = current_mode().observe(ALIAS, out, (x,), (Tensor, None), "alias")
        out = out if replacement is None else replacement
        out.node, out.base, out.rewrites = None, None, 0
    return out


cdef Primitive ALIAS = built_in("alias", families.ALIAS, aliased, pass_through)
cdef Primitive DETACH = built_in("detach", families.POINTWISE, lambda x: detached(x), NULL, (), 0)
