# The autograd graph: nodes, what they save, and how an op records itself.

from weakref import ref as weak_reference

# Turns the gradient `g` of a node's output into a contribution (see contributions.pxi) for its only input, or into
# a sequence with one for each. It computes none for an input whose entry in `wanted` is None. A rule is written in
# tensor ops, so that it can be differentiated again, and it never undoes a broadcast or a cast: the engine does.
ctypedef object (*Rule)(Node node, g, list wanted)

cdef uint64_t nodes_made = 0

cdef enum:
    MAX_FREE_DEPTH = 64

cdef list NOTHING_SAVED = []
cdef int free_depth = 0
cdef list awaiting_free = []


cdef void release_link(void *link) noexcept:
    """Drop a reference that may head a long chain, such as a `.grad` or the array that owns a tensor's memory."""
    global free_depth
    if free_depth >= MAX_FREE_DEPTH:
        awaiting_free.append(<object>link)
    free_depth += 1
    Py_DECREF(<object>link)
    finish_freeing()


cdef inline void finish_freeing() noexcept:
    global free_depth
    while free_depth == 1 and awaiting_free:
        awaiting_free.pop()
    free_depth -= 1


@cython.final
cdef class Node:
    """A value in the autograd graph, and the op that made it."""

    cdef Rule rule       # NULL for a leaf
    cdef str op
    cdef list inputs     # a Node, or None, for each operand
    cdef list saved      # Saved tensors, numbers and Nones; None once freed
    cdef object details  # whatever else the rule needs
    cdef object keeper   # a weak reference to the tensor whose `.grad` receives this value's gradient
    cdef Extras extras   # usually None
    cdef readonly uint64_t _sequence  # a node is always younger than its inputs
    cdef ct_dtype dtype
    cdef ct_shape shape

    def __init__(self):
        raise TypeError("nodes are made by ops")

    def __dealloc__(self):
        # Freeing a long chain by recursion would overflow the C stack, so deep links wait in a list.
        global free_depth
        if free_depth >= MAX_FREE_DEPTH:
            awaiting_free.append((self.inputs, self.saved, self.details, self.extras))
            return
        free_depth += 1
        self.inputs = self.saved = self.details = self.extras = None
        finish_freeing()

    def name(self):
        """Return the name of the backward step, such as "MulBackward0"."""
        if self.rule == function_rule or self.rule == output_rule or self.rule == fused_rule:
            return f"{self.op}Backward"
        return f"{self.op.title().replace('_', '')}Backward0" if self.rule else "AccumulateGrad"

    @property
    def next_functions(self):
        """The nodes of the op's operands, each paired with 0."""
        return tuple([(node, 0) for node in self.inputs or ()])

    def __repr__(self):
        return f"<{self.name()}>"


@cython.final
@cython.freelist(64)
cdef class Saved:
    cdef Tensor tensor
    cdef uint64_t version
    cdef bint is_output  # then `tensor` is an alias without the node, which would form a cycle


cdef inline bint is_recording() noexcept:
    return not grad_disabled and not in_inference


cdef inline Node node_of(Tensor x):
    if x.base is not None and x.rewrites != x.base.rewrites and x.rewrites != NEVER_REFRESHED:
        refresh(x)
    return x.node


cdef inline bint has_history(Tensor x) except -1:
    return node_of(x) is not None and x.node.rule != NULL


cdef inline bint is_tracked(operand) except -1:
    """Tell whether an op on `operand`, which may be a number or None, is to be recorded."""
    return isinstance(operand, Tensor) and node_of(<Tensor>operand) is not None and is_recording()


cdef Node new_node(Tensor value):
    global nodes_made
    cdef Node node = Node.__new__(Node)
    nodes_made += 1
    node._sequence, node.dtype, node.saved = nodes_made, value.v.dtype, NOTHING_SAVED
    ct_shape_copy(&node.shape, &value.v.shape)
    return node


cdef object save(value, Tensor output):
    if not isinstance(value, Tensor):
        return value
    cdef Saved saved = Saved.__new__(Saved)
    saved.is_output = value is output
    saved.tensor = alias(output) if saved.is_output else value
    saved.version = saved.tensor.storage.version
    return saved


cdef inline Node input_node(operand):
    return node_of(<Tensor>operand) if isinstance(operand, Tensor) else None


cdef Node link(Tensor out, str op, Rule rule, list inputs, details):
    cdef Node node = new_node(out)
    node.op, node.rule, node.inputs, node.details = op, rule, inputs, details
    if find_origin is not None:
        extras_of(node).origin = find_origin()
    out.node = node
    return node


cdef Node record(Tensor out, str op, Rule rule, tuple operands, tuple keep=(), details=None):
    """Make `out` the result of `op` in the graph. The rule gets the items of `keep` back from `load`."""
    cdef Node node = link(out, op, rule, [input_node(x) for x in operands], details)
    if keep:
        node.saved = [save(value, out) for value in keep]
    return node


cdef inline bint is_stale(Saved saved) noexcept:
    return saved.tensor.storage.version != saved.version


cdef int check_not_freed(Node node) except -1:
    if node.saved is None:
        raise RuntimeError(
            f"backward: the graph was freed at {node.op} by an earlier backward pass, so it cannot be run a second "
            "time; pass retain_graph=True to the first"
        )
    return 0


cdef object load(Node node, Py_ssize_t index):
    check_not_freed(node)
    item = node.saved[index]
    if type(item) is not Saved:
        return item
    cdef Saved saved = <Saved>item
    if is_stale(saved):
        raise RuntimeError(
            f"backward: the gradient of {node.op} needs its {'output' if saved.is_output else 'input'} of shape "
            f"{shape_of(saved.tensor)}, which has been modified by an inplace operation since (version "
            f"{saved.tensor.storage.version}, expected {saved.version})"
        )
    if not saved.is_output or not is_recording():
        return unnamed(saved.tensor)
    cdef Tensor output = with_names(alias(saved.tensor), None)
    output.node = node
    return output


cdef inline const ct_shape *input_shape(Node node, Py_ssize_t index) except NULL:
    return &(<Node?>node.inputs[index]).shape


cdef int set_requires_grad(Tensor x, bint wanted) except -1:
    if wanted == (node_of(x) is not None):
        return 0
    if has_history(x):
        raise RuntimeError("requires_grad: only a leaf's flag can be changed; use detach() to leave the graph")
    if wanted and not ct_is_differentiable(x.v.dtype):
        raise RuntimeError(f"requires_grad: only floating tensors have gradients, not {dtype_name(x.v.dtype)} ones")
    if wanted:
        x.base, x.rewrites = None, 0  # a leaf's history is its own, and its views follow that
        x.node = new_node(x)
        x.node.keeper = weak_reference(x)
        if dict_field(x)[0] and "_idle_hooks" in x.__dict__:
            extras_of(x.node).hooks = x.__dict__.pop("_idle_hooks")
    else:
        if x.node.extras is not None:  # a leaf keeps its hooks while it is frozen
            x._idle_hooks = x.node.extras.hooks
        x.node.keeper = None
        x.node = None
    return 0


cdef int set_gradient(Tensor x, value) except -1:
    cdef Tensor gradient = None if value is None else parse_tensor(value, "grad")
    if gradient is x:
        raise RuntimeError("grad: a tensor cannot be its own gradient")
    if gradient is not None and (gradient.v.dtype != x.v.dtype or not ct_same_shape(&gradient.v.shape, &x.v.shape)):
        raise RuntimeError(
            f"grad: expected {dtype_name(x.v.dtype)} of shape {shape_of(x)}, "
            f"not {dtype_name(gradient.v.dtype)} of shape {shape_of(gradient)}"
        )
    x.gradient = gradient
    return 0


@_method
def requires_grad_(Tensor self not None, requires_grad=True):
    """Set whether ops on this leaf are recorded for autograd, and return it."""
    set_requires_grad(self, parse_flag(requires_grad, "requires_grad_"))
    return self


@_public
def detach(Tensor input not None):
    """Return a tensor that shares the elements but not the autograd history."""
    return alias(input)


@_function
def is_grad_enabled():
    """Tell whether the calling thread has recording switched on."""
    return not grad_disabled


@_function
def is_inference_mode_enabled():
    """Tell whether the calling thread is inside `inference_mode`."""
    return in_inference != 0


cpdef bint _swap_grad_enabled(bint enabled) noexcept:
    global grad_disabled
    cdef bint previous = not grad_disabled
    grad_disabled = not enabled
    return previous


def _swap_inference(bint enabled):
    global in_inference
    cdef bint previous = in_inference
    in_inference = enabled
    return previous
