# What a cached graph depends on, as _compile/guards.py has found it. These run at every call.


cpdef tuple _signature(Tensor x):
    """Return all that a trace can learn about a tensor."""
    cdef int64_t[2 + 2 * CT_MAX_DIMS] fields
    cdef int ndim = x.v.shape.ndim, d
    fields[0], fields[1] = x.v.dtype, node_of(x) is not None
    for d in range(ndim):
        fields[2 + 2 * d], fields[3 + 2 * d] = x.v.shape.size[d], x.v.stride[d]
    return (<char *>fields)[:(2 + 2 * ndim) * sizeof(int64_t)], x.labels, type(x)


def _call_key(tuple tensors not None):
    """Return the modes, the signatures, and which tensors are one object; or None unless all are tensors."""
    cdef list key = [default_dtype << 2 | grad_disabled << 1 | in_inference]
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
