# The primitives as a compiled graph calls them: with the dtypes and dims that the trace noted.


def _replay_map(Pointwise op not None, DType dtype not None, *operands):
    cdef PyObject *pointers[CT_MAX_INPUTS]
    assert len(operands) == op.inputs
    for i in range(op.inputs):
        pointers[i] = <PyObject *>operands[i]
    return apply_general(op, pointers, dtype.code)


def _replay_axes(Tensor x not None, tuple order not None):
    """Dim d of the result is dim `order[d]` of `x`, or is new if that is None. The dims left out have size 1."""
    cdef ct_shape shape
    cdef list kept = [d for d in order if d is not None]
    shape.ndim = len(order)
    for d in range(shape.ndim):
        shape.size[d] = 1 if order[d] is None else x.v.shape.size[<int>order[d]]
    if len(kept) > 1 and kept != sorted(kept):
        x = permuted(x, (*kept, *[d for d in range(x.v.shape.ndim) if d not in kept]))
    assert ct_numel(&shape) == numel_of(x)
    return reshaped(x, &shape)


def _replay_reduce(int kind, ct_dims dims, DType dtype not None, str op, Tensor x not None):
    return reduced(<ct_reduction_op>kind, x, dims, True, dtype.code, op)


def _replay_along(str op, details, ct_dims dims, Tensor x not None, *others):
    """Run what `note_along` noted. Reduced dims are kept."""
    listed = [d for d in range(x.v.shape.ndim) if ct_has_dim(dims, d)]
    if op in ("softmax_backward", "log_softmax_backward"):
        return softmax_backward(others[0], x, (dims, op != "softmax_backward"))
    if op in ("softmax", "log_softmax"):
        return shares(CT_SOFTMAX if op == "softmax" else CT_LOG_SOFTMAX, x, dims)
    if op == "deviations":
        return deviations(x, dims)
    if op in ("norm_1", "norm_2"):
        return _norm(x, op == "norm_2", listed, True, "norm")
    if isinstance(details[0], Normalisation):
        how, has_weight, has_bias = details
        return normalise(how, x, others[0] if has_weight else None, others[len(others) - 1] if has_bias else None)
    keywords, part = details
    result = getattr(Tensor, op)(x, listed[0] if len(listed) == 1 else listed, **dict(keywords))
    return result if part is None else result[part]


def _laid_out(Tensor x not None, tuple strides, bint copies):
    """Return `x`, or a copy, with dense `strides`; or if they are None, with any that repeat no element."""
    cdef ct_view model
    ct_view_copy(&model, &x.v)
    for d in range(model.shape.ndim):
        if strides is not None:
            model.stride[d] = strides[d]
        copies |= model.shape.size[d] > 1 and (model.stride[d] != x.v.stride[d] or model.stride[d] == 0)
    return copy_with_layout(x, x.v.dtype, &model) if copies else x


def _checked_index(Tensor index not None, tuple shape not None, int dim, bint wraps, str op):
    """Return an index into `dim` of a tensor of `shape` as int64 without negatives, or raise as indexing would."""
    cdef Selection selection = Selection.__new__(Selection)
    parse_shape(&selection.table_shape, shape, op)
    set_positions(selection, [(index, ct_dim_bit(dim))], 0, wraps, op)
    return broadcast_if_needed(selection.positions, &index.v.shape, op)


def _assign(Tensor x not None, Tensor value not None):
    return assign(x, value, "copy_")


def _run_calls(list calls not None, list slots not None, list outputs not None):
    """Make each call: a function, the slots that it reads, the slot or slice that it writes, and the slots to clear."""
    cdef list read, finished
    for function, read, written, finished in calls:
        slots[written] = function(*[slots[i] for i in read])
        for i in finished:
            slots[i] = None
    return [slots[i] for i in outputs]
