# What _compile needs beside the primitives: stand-ins, the loop that runs a program, and the check of its guards.


def _active_tracer():
    return current_mode() if current_mode() is not None and current_mode().takes_calls else None


def _stand_in(shape, DType dtype not None):
    """Return zeros that take no memory until they are written."""
    cdef Tensor out = Tensor.__new__(Tensor)
    parse_shape(&out.v.shape, tuple(shape), "compile")
    out.v.dtype = dtype.code
    ct_set_contiguous_strides(&out.v)
    cdef ct_storage *storage = ct_storage_reserve(numel_of(out) * ct_itemsize(dtype.code))
    if not storage:
        raise MemoryError(f"compile: there is no address space to trace a tensor of shape {shape_of(out)}")
    out.storage, out.v.data = storage, storage.data
    return out


def _become(Tensor x not None, Tensor real not None):
    """Give a tensor that was made while tracing the elements and the history that it stood for."""
    cdef Node node = node_of(real)
    keep_until_idle(alias(x), x.storage.bytes)
    ct_storage_release(x.storage)
    x.storage = ct_storage_retain(real.storage)
    take_view(x, &real.v)
    x.node, x.base, x.rewrites = node, real.base, real.rewrites
    if node is not None and node.owner is not None:
        node.owner = weak_reference(x)


def _laid_out(Tensor x not None, tuple strides, bint copies):
    """Return `x`, or a copy, with dense `strides`; or if they are None, with any that repeat no element."""
    cdef ct_view model
    ct_view_copy(&model, &x.v)
    for d in range(model.shape.ndim):
        if strides is not None:
            model.stride[d] = strides[d]
        copies |= model.shape.size[d] > 1 and (model.stride[d] != x.v.stride[d] or model.stride[d] == 0)
    return copy_with_layout(x, x.v.dtype, &model) if copies else x


def _run_calls(list calls not None, list slots not None, list outputs not None):
    """Make each call: a function, the slots that it reads, the slot or slice that it writes, and the slots to clear."""
    cdef list read, finished
    for function, read, written, finished in calls:
        slots[written] = function(*[slots[i] for i in read])
        for i in finished:
            slots[i] = None
    return [slots[i] for i in outputs]


cpdef tuple _signature(Tensor x):
    """Return all that a trace can learn about a tensor."""
    cdef int64_t[2 + 2 * CT_MAX_DIMS] fields
    cdef int ndim = x.v.shape.ndim, d
    fields[0], fields[1] = x.v.dtype, node_of(x) is not None
    for d in range(ndim):
        fields[2 + 2 * d], fields[3 + 2 * d] = x.v.shape.size[d], x.v.stride[d]
    return (<char *>fields)[:(2 + 2 * ndim) * sizeof(int64_t)], x.dim_names, type(x), is_meta(x)


def _call_key(tuple tensors not None):
    """Return the modes, the signatures, and which tensors are one object; or None unless all are tensors."""
    cdef list key = [process.default_dtype, thread.defaults_to_meta, thread.grad_disabled, thread.in_inference]
    cdef dict seen = {} if len(tensors) > 8 else None
    cdef Py_ssize_t i, first
    for i in range(len(tensors)):
        if not isinstance(tensors[i], Tensor):
            return None
        first = 0 if seen is None else seen.setdefault(id(tensors[i]), i)
        while tensors[first] is not tensors[i]:
            first += 1
        key.append(_signature(<Tensor>tensors[i]) if first == i else first)
    return tuple(key)


cdef inline bint is_same_value(a, b) except -1:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and repr(a) == repr(b))


def _unchanged(list items not None, list cells not None, list lengths not None, list tensors not None):
    """Check lists of (dict, key, value), (cell, value), (container, length) and (tensor, signature)."""
    for mapping, key, value in items:
        if not is_same_value(mapping.get(key), value):
            return False
    for cell, value in cells:
        if not is_same_value(cell.cell_contents, value):
            return False
    for container, length in lengths:
        if len(container) != length:
            return False
    for x, signature in tensors:
        if _signature(<Tensor?>x) != signature:
            return False
    return True
