# What a gradient rule is given, what it gives for one operand, and how the engine adds that to the operand's gradient.
#
# A contribution is None, a tensor that the operand broadcasts to, or a Deferred: a description that lets the engine
# skip a full-size temporary.


@cython.final
@cython.no_gc  # nothing that a task holds leads back to it
@cython.freelist(256)
cdef class Task:
    """A node's part in one backward pass. Its methods serve the rules that are written in Python."""

    cdef readonly Node node
    cdef readonly uint64_t sequence
    cdef list wanted   # the Task of each input that leads to a goal, or None
    cdef object total  # the gradient so far
    cdef int sources   # how many contributions may come
    cdef bint is_goal, has_work

    @property
    def params(self):
        return self.node.params

    @property
    def primitive(self):
        return self.node.primitive

    @property
    def op(self):
        return self.node.op

    def wants(self, Py_ssize_t operand):
        return self.wanted[operand] is not None

    def load(self, Py_ssize_t slot):
        """Return a saved operand, counting from 0, or a saved result, counting from -1 down."""
        return load(self.node, slot)

    def shape_of(self, Py_ssize_t operand):
        """Return the shape of an operand that is wanted."""
        return shape_tuple(input_shape(self.node, operand))

    def dtype_of(self, Py_ssize_t operand):
        return DTYPES[(<Node?>self.node.inputs[operand]).dtype]


@cython.no_gc
cdef class Deferred:
    cdef int add_to(self, Task target) except -1:
        raise NotImplementedError


cdef bint is_private(PyObject *held_once) noexcept:
    """Tell whether a tensor's one holder may write to it or give it away: nobody else can see its memory."""
    if reference_count(held_once) != 1:
        return False
    cdef Tensor x = <Tensor>held_once
    cdef int holders = 1 + (x.base is not None and reference_count(<PyObject *>x.base) == 1)
    return x.storage.references == holders and x.storage.owner == NULL and x.node is None and ct_is_dense(&x.v)


cdef int add_tensor(Task target, Tensor g) except -1:
    g = unnamed(g)
    if g.v.dtype != target.node.dtype or not ct_same_shape(&g.v.shape, &target.node.shape):
        g = converted(summed_to(g, &target.node.shape), target.node.dtype)
    if target.total is None:
        target.total = g
    elif not needs_primitives() and is_private(<PyObject *>target.total):
        add_into(target.total, g)
    else:
        target.total = apply(ADD, target.total, g)
    return 0


cdef int add_into(Tensor total, Tensor g) except -1:
    """Add in place, unseen by autograd and the modes."""
    if not ct_broadcasts_to(&g.v.shape, &total.v.shape):
        raise RuntimeError(f"backward: a gradient of shape {shape_of(g)} does not fit {shape_of(total)}")
    cdef const ct_view *inputs[2]
    inputs[:] = [&total.v, &g.v]
    cdef ct_map_call call = ct_map_call(ADD.code, total.v.dtype, &total.v, &inputs[0])
    return launch(<void *>ct_run_map, &call, numel_of(g), OVERWRITES, "backward", total, g)


cdef Tensor writable_total(Task target):
    """Return the gradient so far, zeros if there is none, as a tensor that may be added to in place."""
    if target.total is None:
        target.total = filled(&target.node.shape, target.node.dtype, 0, "backward")
    elif not is_private(<PyObject *>target.total):
        target.total = copied(target.total, target.node.dtype, True)
    return target.total


cdef inline int contribute(Task target, contribution) except -1:
    if isinstance(contribution, Deferred):
        return (<Deferred>contribution).add_to(target)
    return 0 if contribution is None else add_tensor(target, <Tensor?>contribution)
