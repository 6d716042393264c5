# Undoing a broadcast: summing a gradient down to its operand's shape, with the rule's last product fused in.


cdef Tensor summed_to(Tensor x, const ct_shape *shape):
    if ct_same_shape(&x.v.shape, shape):
        return x
    if not ct_broadcasts_to(shape, &x.v.shape):
        raise RuntimeError(f"sum_to_size: the shape {shape_tuple(shape)} does not broadcast to {shape_of(x)}")
    cdef Tensor total = total_over(x, ct_broadcast_dims(&x.v.shape, shape))
    cdef ct_dims added = ct_all_dims(total.v.shape.ndim - shape.ndim)
    if not added:
        return total
    return squeezed(total, added) if is_watched(total) else drop_reduced(total, added, False)


cdef Tensor summed_products(Tensor g, factor, const ct_shape *shape, bint is_followed):
    """Return `summed_to(grad_mul(g, factor), shape)`, rounded once. Unless it is followed, no product is stored."""
    cdef MapPlan plan
    cdef ct_view full
    cdef PyObject *operands[2]
    operands[:] = [<PyObject *>g, <PyObject *>factor]
    plan_map(&plan, GRAD_MUL, operands)
    if is_followed or not ct_broadcasts_to(shape, &plan.shape):
        return converted(summed_to(apply(GRAD_MUL, widened(g), widened(factor)), shape), plan.dtype)
    ct_view_copy(&full, &g.v)
    ct_view_expand(&full, &plan.shape)
    cdef ct_dims dims = ct_broadcast_dims(&plan.shape, shape)
    ct_collapse_dims(&plan.shape, dims)
    cdef Tensor out = uninitialised(&plan.shape, plan.dtype, "sum_to_size")
    cdef ct_reduction call = ct_reduction(CT_SUM, plan.dtype, dims, &full, plan.views[1], &out.v, NULL, False)
    launch_reduction(call, "sum_to_size", out, g, factor)
    return drop_reduced(out, ct_all_dims(out.v.shape.ndim - shape.ndim), False)


@cython.final
@cython.no_gc
cdef class MulGrad(Deferred):
    """`grad_mul(g, factor)`, left for the engine to fuse into the sum that undoes a broadcast."""

    cdef Tensor g
    cdef object factor
    cdef Tensor divisor  # optional; it has the operand's shape, so it can wait until after the sum

    cdef int add_to(self, Task target) except -1:
        cdef const ct_shape *shape = &target.node.shape
        cdef Tensor total
        if not ct_same_shape(&self.g.v.shape, shape):
            total = summed_products(self.g, self.factor, shape, needs_primitives())
        elif leads_to_expansion(target) and self.can_pass(target.node):
            # To apply a view's rule to both operands is to apply it to their product.
            factor = apply_rule(target, expanded(self.factor, shape))
            return defer_mul(apply_rule(target, self.g), factor).add_to(target.wanted[0])
        else:
            total = summed_to(apply(GRAD_MUL, self.g, self.factor), shape)
        return add_tensor(target, total if self.divisor is None else apply(GRAD_DIV, total, self.divisor))

    cdef bint can_pass(self, Node view) except -1:
        if self.divisor is not None or not isinstance(self.factor, Tensor) or needs_primitives():
            return False
        return self.g.v.dtype == (<Tensor>self.factor).v.dtype == view.dtype


cpdef MulGrad defer_mul(Tensor g, factor, Tensor divisor=None):
    """The contribution `g * factor / divisor`."""
    cdef MulGrad product = MulGrad.__new__(MulGrad)
    product.g, product.factor, product.divisor = g, factor, divisor
    return product


cdef bint leads_to_expansion(Task view) except -1:
    """Tell whether a gradient, which nobody else sees or adds to, is only permuted before a broadcast is undone."""
    for _ in range(4):  # a bound, since a MulGrad recurses along the chain
        if view.sources != 1 or view.is_goal or not view.has_work or view.node.extras is not None:
            break
        if view.node.primitive is EXPAND:
            return not ct_same_shape(&view.node.shape, input_shape(view.node, 0))
        if view.node.primitive is not AXES or view.node.shape.ndim != input_shape(view.node, 0).ndim:
            break
        view = view.wanted[0]
    return False


@op(function=False)
def grad_mul_sum(weight: Tensor, value: Tensor, size: Ints) -> Tensor:
    """Return `grad_mul(weight, value).sum_to_size(size)`."""
    cdef ct_shape shape
    parse_shape(&shape, size, "sum_to_size")
    return summed_products(weight, value, &shape, needs_primitives() or is_watched(weight) or is_watched(value))


@op(function=False, method=True, out=True)
def sum_to_size(self: Tensor, *sizes: Sizes, size: Ints | None = None) -> Tensor:
    """Sum over the dims along which the given shape would have to be broadcast to match this tensor."""
    cdef ct_shape shape
    parse_shape(&shape, spread(sizes, size, "sum_to_size"), "sum_to_size")
    return summed_to(self, &shape) if self.v.shape.ndim or shape.ndim else total_over(self, 0)
