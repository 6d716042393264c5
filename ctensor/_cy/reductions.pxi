# The reduction primitive, the reductions made from it, and their gradient rules.


cdef Tensor new_reduced(Tensor x, ct_dims dims, ct_dtype dtype, str op):
    """Return an uninitialised result that still has `dims`, with size 1."""
    cdef ct_shape shape
    ct_shape_copy(&shape, &x.v.shape)
    ct_collapse_dims(&shape, dims)
    return new_tensor(&shape, dtype, op, x)


cdef inline Tensor drop_reduced(Tensor out, ct_dims dims, bint keepdim):
    if not keepdim:
        if out.labels is not None:
            with_names(out, names_without(out, dims))
        ct_view_squeeze(&out.v, dims)
        if is_tracing():
            note(out, "drop_dims", (), (dims,))
    return out


cdef int run_reduction(ct_reduction reduction, str op) except -1:
    if is_tracing():
        return 0
    cdef Unlocked state = unlock(ct_numel(&reduction.x.shape))
    return relock(state, ct_reduce(&reduction), op)


cdef int check_has_extreme(Tensor x, ct_dims dims, error, str op) except -1:
    if ct_reduced_count(&x.v.shape, dims) == 0:
        raise error(f"{op}: there is no extreme along an empty dim of shape {shape_of(x)}")
    return 0


cdef Tensor reduced(ct_reduction_op kind, Tensor x, ct_dims dims, bint keepdim, ct_dtype dtype, str op):
    if kind == CT_PROD and is_tracked(x):
        keep_whole()  # its gradient is made of scans, which no fused kernel holds
    cdef Tensor out = new_reduced(x, dims, dtype, op)
    run_reduction(ct_reduction(kind, dtype, dims, &x.v, NULL, &out.v, NULL, False), op)
    if is_tracing():
        note(out, "reduce", (x,), (op, kind, dims))
    drop_reduced(out, dims, keepdim)
    if is_tracked(x) and is_float(dtype):
        if kind == CT_SUM or kind == CT_MEAN:
            record(out, op, sum_rule if kind == CT_SUM else mean_rule, (x,), (), dims)
        elif kind == CT_PROD:
            record(out, op, prod_rule, (x,), (x,), dims)
        else:
            record(out, op, extreme_rule, (x,), (x, out), dims)
    return out


cdef inline Tensor total_over(Tensor x, ct_dims dims):
    return reduced(CT_SUM, x, dims, True, x.v.dtype if is_float(x.v.dtype) else CT_I64, "sum")


cdef Tensor with_reduced_dims(Node node, Tensor result):
    """Return a reduction's result, or its gradient, in the shape that keepdim gives. `details` holds the dims."""
    cdef ct_shape shape
    ct_shape_copy(&shape, input_shape(node, 0))
    ct_collapse_dims(&shape, node.details)
    return result if result.v.shape.ndim == shape.ndim else reshaped(result, &shape)


cdef object sum_rule(Node node, g, list wanted):
    return expanded(with_reduced_dims(node, converted(g, (<Node>node.inputs[0]).dtype)), input_shape(node, 0))


cdef object mean_rule(Node node, g, list wanted):
    return sum_rule(node, g / ct_reduced_count(input_shape(node, 0), node.details), wanted)


cdef object extreme_rule(Node node, g, list wanted):
    x = load(node, 0)
    ties = (x == with_reduced_dims(node, load(node, 1))) | (x != x)
    return only_where(ties, with_reduced_dims(node, widened(g)) / total_over(ties, node.details))


cdef object prod_rule(Node node, g, list wanted):
    from ctensor._ops.matmul import products_of_others
    cdef Tensor x = load(node, 0)
    others = products_of_others(x, [d for d in range(x.v.shape.ndim) if ct_has_dim(node.details, d)])
    return times(over_lines(node, g), others)


# Undoing a broadcast


cdef ct_dims broadcast_dims(const ct_shape *full, const ct_shape *shape) noexcept:
    cdef int added = full.ndim - shape.ndim
    cdef ct_dims dims = ct_all_dims(added)
    for d in range(shape.ndim):
        if shape.size[d] != full.size[d + added]:
            dims |= ct_dim_bit(d + added)
    return dims


cdef Tensor summed_to(Tensor x, const ct_shape *shape):
    if ct_same_shape(&x.v.shape, shape):
        return x
    if not ct_broadcasts_to(shape, &x.v.shape):
        raise RuntimeError(f"sum_to_size: the shape {shape_tuple(shape)} does not broadcast to {shape_of(x)}")
    cdef Tensor total = total_over(x, broadcast_dims(&x.v.shape, shape))
    if total.v.shape.ndim == shape.ndim:
        return total
    cdef ct_dims added = ct_all_dims(total.v.shape.ndim - shape.ndim)
    return drop_reduced(total, added, False) if total.node is None else squeezed(total, added)


cdef Tensor sum_of_products(Tensor g, factor, const ct_shape *shape):
    """Return `summed_to(grad_mul(g, factor), shape)` without making the products. It is not recorded."""
    cdef Call call
    cdef ct_view full
    cdef PyObject *operands[2]
    operands[:] = [<PyObject *>g, <PyObject *>factor]
    prepare(&call, CHAIN, operands)
    if not ct_broadcasts_to(shape, &call.shape):
        return summed_to(apply2(CHAIN, g, factor), shape)  # which raises
    ct_view_copy(&full, &g.v)
    ct_view_expand(&full, &call.shape)
    cdef ct_dims dims = broadcast_dims(&call.shape, shape)
    ct_collapse_dims(&call.shape, dims)
    cdef Tensor out = new_tensor(&call.shape, call.dtype, "sum_to_size")
    run_reduction(ct_reduction(CT_SUM, call.dtype, dims, &full, call.views[1], &out.v, NULL, False), "sum_to_size")
    return drop_reduced(out, ct_all_dims(out.v.shape.ndim - shape.ndim), False)


@_operation
def _weighted_sum(Tensor weight not None, Tensor value not None, tuple size not None):
    """Return `_weighted(weight, value).sum_to_size(size)`, without making the products unless they are recorded."""
    cdef ct_shape shape
    parse_shape(&shape, size, "sum_to_size")
    if is_recording() or is_tracing() or weight.labels is not None or value.labels is not None:
        return summed_to(apply2(CHAIN, weight, value), &shape)
    return sum_of_products(weight, value, &shape)


@_method
def sum_to_size(Tensor self not None, *sizes, size=None):
    """Sum over the dims along which the given shape would have to be broadcast to match this tensor."""
    cdef ct_shape shape
    parse_shape(&shape, spread(sizes, size, "sum_to_size"), "sum_to_size")
    return summed_to(self, &shape) if self.v.shape.ndim or shape.ndim else total_over(self, 0)


# Sums, products and truth


cdef define_accumulation(str name, ct_reduction_op kind, str doc):
    def accumulation(input, dim=None, keepdim=False, *, dtype=None, axis=None, keepdims=None):
        cdef Tensor x = parse_tensor(input, name)
        cdef ct_dims dims = parse_dims(x, either(dim, axis, None, name), name)
        cdef ct_dtype result = parse_dtype(dtype, x.v.dtype if kind == CT_MEAN or is_float(x.v.dtype) else CT_I64, name)
        if kind == CT_MEAN and not is_float(result):
            raise RuntimeError(f"mean: expected a floating tensor, or a floating dtype=, not {dtype_name(result)}")
        return reduced(kind, x, dims, parse_keepdim(keepdim, keepdims, name), result, name)

    synonyms(named(accumulation, name, doc), name)


define_accumulation("sum", CT_SUM, "Sum over `dim`: one dim, several, or by default all. Integers sum to int64.")
define_accumulation("mean", CT_MEAN, "Average over `dim`: one dim, several, or by default all.")
define_accumulation("prod", CT_PROD, "Multiply over `dim`: one dim, several, or by default all.")


cdef define_extreme(str name, ct_reduction_op kind, bint is_truth, str doc):
    def extreme(input, dim=None, keepdim=False, *, axis=None, keepdims=None):
        cdef Tensor x = parse_tensor(input, name), out
        cdef ct_dims dims = parse_dims(x, either(dim, axis, None, name), name)
        cdef bint keep = parse_keepdim(keepdim, keepdims, name)
        if not is_truth:
            check_has_extreme(x, dims, RuntimeError if dim is None and axis is None else IndexError, name)
            return reduced(kind, x, dims, keep, x.v.dtype, name)
        if numel_of(x):
            out = reduced(kind, x, dims, keep, CT_BOOL, name)
        else:
            out = drop_reduced(filled(new_reduced(x, dims, CT_BOOL, name), kind == CT_MIN), dims, keep)
        return converted(out, CT_U8) if x.v.dtype == CT_U8 else out

    synonyms(named(extreme, name, doc), name)


define_extreme("amax", CT_MAX, False, "Return the maximum over `dim`, by default all. Ties share the gradient.")
define_extreme("amin", CT_MIN, False, "Return the minimum over `dim`, by default all. Ties share the gradient.")
define_extreme("any", CT_MAX, True, "Tell whether any element along `dim`, by default all, is non-zero.")
define_extreme("all", CT_MIN, True, "Tell whether every element along `dim`, by default all, is non-zero.")
