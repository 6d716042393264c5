# What a gradient rule gives for one input, and how the engine adds it to that input's gradient.
#
# A contribution is None, a tensor that the input broadcasts to, or a Deferred: a description that lets the engine
# skip a full-size temporary.


@cython.final
cdef class Pending:
    """A node's part in one backward pass."""

    cdef Node node
    cdef readonly uint64_t sequence
    cdef list wanted   # the Pending of each input that leads to a goal, or None
    cdef object total  # the gradient so far
    cdef int sources   # how many contributions may come
    cdef bint is_goal, has_work


cdef class Deferred:
    cdef int add_to(self, Pending target) except -1:
        raise NotImplementedError


@cython.final
cdef class Product(Deferred):
    """`g` times `factor`, by Note [Zero gradient]. The multiplication is fused into the sum that undoes a broadcast."""

    cdef Tensor g
    cdef object factor
    cdef Tensor divisor  # optional; it has the input's shape, so it can wait until after the sum

    cdef int add_to(self, Pending target) except -1:
        cdef const ct_shape *shape = &target.node.shape
        cdef Tensor total
        cdef bint is_full = ct_same_shape(&self.g.v.shape, shape)
        if is_full and leads_to_expansion(target) and self.can_pass(target.node):
            return self.through(target).add_to(target.wanted[0])
        if is_full or is_recording():
            total = summed_to(apply2(CHAIN, self.g, self.factor), shape)
        else:
            total = sum_of_products(self.g, self.factor, shape)
        return add_tensor(target, total if self.divisor is None else apply2(CHAIN_DIV, total, self.divisor))

    cdef bint can_pass(self, Node view) except -1:
        if self.divisor is not None or not isinstance(self.factor, Tensor) or is_recording():
            return False
        return self.g.v.dtype == (<Tensor>self.factor).v.dtype == view.dtype

    cdef Product through(self, Pending view):
        """Apply a view's rule to both operands, which is to apply it to their product."""
        cdef Node node = view.node
        factor = expanded(self.factor, &node.shape)
        return times(node.rule(node, self.g, view.wanted), node.rule(node, factor, view.wanted))


cdef bint leads_to_expansion(Pending view) except -1:
    """Tell whether a gradient, which nobody else sees or adds to, is only permuted before a broadcast is undone."""
    for _ in range(4):  # a bound, since a product recurses along the chain
        if view.sources != 1 or view.is_goal or not view.has_work or view.node.extras is not None:
            break
        if view.node.rule == pass_through:
            return not ct_same_shape(&view.node.shape, input_shape(view.node, 0))
        if view.node.rule != permute_rule and view.node.rule != transpose_rule:
            break
        view = view.wanted[0]
    return False


cdef Product times(Tensor g, factor, Tensor divisor=None):
    cdef Product product = Product.__new__(Product)
    product.g, product.factor, product.divisor = g, factor, divisor
    return product


cdef bint is_private(PyObject *held_once) noexcept:
    """Tell whether a tensor's one holder may write to it or give it away: nobody else can see its memory."""
    if reference_count(held_once) != 1:
        return False
    cdef Tensor x = <Tensor>held_once
    cdef int holders = 1 + (x.base is not None and reference_count(<PyObject *>x.base) == 1)
    return x.storage.references == holders and x.storage.owner == NULL and x.node is None and ct_is_dense(&x.v)


cdef int add_tensor(Pending target, Tensor g) except -1:
    if g.labels is not None:
        g = unnamed(g)
    if g.v.dtype != target.node.dtype or not ct_same_shape(&g.v.shape, &target.node.shape):
        g = converted(summed_to(g, &target.node.shape), target.node.dtype)
    if target.total is None:
        target.total = g
    elif not is_recording() and is_private(<PyObject *>target.total):
        add_into(&(<Tensor>target.total).v, g)
    else:
        target.total = apply2(ADD, target.total, g)
    return 0


cdef int add_into(const ct_view *total, Tensor g) except -1:
    if not ct_broadcasts_to(&g.v.shape, &total.shape):
        raise RuntimeError(f"backward: a gradient of shape {shape_of(g)} does not fit {shape_tuple(&total.shape)}")
    cdef const ct_view *inputs[2]
    inputs[:] = [total, &g.v]
    cdef ct_map_call call = ct_map_call(ADD.code, total.dtype, total, &inputs[0])
    cdef Unlocked state = unlock(numel_of(g), False)
    return relock(state, ct_run_map(&call), "backward")


cdef Tensor writable_total(Pending target):
    """Return the gradient so far, zeros if there is none, as a tensor that may be added to in place."""
    if target.total is None:
        target.total = zero_gradient(&target.node.shape, target.node.dtype)
    elif not is_private(<PyObject *>target.total):
        target.total = copied(target.total, target.node.dtype, True)
    return target.total


cdef inline int contribute(Pending target, contribution) except -1:
    if isinstance(contribution, Deferred):
        return (<Deferred>contribution).add_to(target)
    return 0 if contribution is None else add_tensor(target, <Tensor?>contribution)
