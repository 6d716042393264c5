# Named dims: how names are checked, looked up and carried. The methods that only rearrange them are in _ops/names.py.
#
# Note [Names]. `parse_dim` turns a name into a position before any op sees it. A result made by `alias`, or by
# `new_tensor` with its origin's number of dims, starts with the origin's names; one made by `view_of` starts with none.
# The backward pass never sees a name: `load` and `add_tensor` take them off, and a finished gradient gets its tensor's.


cdef tuple names_of(Tensor x):
    return x.labels if x.labels is not None and len(x.labels) == x.v.shape.ndim else (None,) * x.v.shape.ndim


cdef Tensor with_names(Tensor out, names):
    """Name a tensor that nobody else holds yet. `names` may be None, and is trusted."""
    out.labels = None if names is None or names.count(None) == len(names) else tuple(names)
    return out


cdef inline Tensor with_names_of(Tensor out, Tensor x):
    """Give `out` the names of `x`, whose dims are its last ones."""
    return out if x.labels is None else with_names(out, (None,) * (out.v.shape.ndim - x.v.shape.ndim) + names_of(x))


cdef list names_without(Tensor x, ct_dims dims):
    return [name for d, name in enumerate(names_of(x)) if not ct_has_dim(dims, d)]


cdef object repeated_name(names):
    for name in names:
        if name is not None and names.count(name) > 1:
            return name
    return None


cdef tuple parse_names(names, int ndim, str op):
    if names is None:
        return None
    if not is_sequence(names):
        raise TypeError(f"{op}: names must be a tuple of strings and Nones, not {type(names).__name__}")
    names = tuple(names)
    for name in names:
        if name is not None and type(name) is not str:
            raise TypeError(f"{op}: a name must be a string or None, not {type(name).__name__}")
        if name is not None and not name.isidentifier():
            raise RuntimeError(f"{op}: the name {name!r} is not a valid identifier")
    if len(names) != ndim:
        raise RuntimeError(f"{op}: the names {names} do not match a tensor of {ndim} dims")
    if repeated_name(names) is not None:
        raise RuntimeError(f"{op}: the names {names} have the duplicate {repeated_name(names)!r}")
    return names


cdef int position_of(Tensor x, name, str op) except -1:
    if name not in names_of(x):
        raise RuntimeError(f"{op}: name {name!r} not found in a tensor with the names {names_of(x)}")
    return names_of(x).index(name)


cdef tuple unify(tuple a, tuple b, str op):
    """Pair two tuples of names from the right, as broadcasting pairs dims. Either may be None."""
    if a is None or b is None or a == b:
        return b if a is None else a
    cdef list names = []
    for left, right in zip((None,) * (len(b) - len(a)) + a, (None,) * (len(a) - len(b)) + b):
        if left != right and left is not None and right is not None:
            raise RuntimeError(
                f"{op}: cannot broadcast dims {a} and {b}: {left!r} and {right!r} are at the same position from the "
                "right but do not match"
            )
        names.append(right if left is None else left)
    if repeated_name(names) is not None:
        raise RuntimeError(
            f"{op}: Misaligned dims {a} and {b}: {repeated_name(names)!r} is at different positions from the right"
        )
    return tuple(names)


cdef tuple broadcast_names(PyObject **operands, int count, int ndim, str op):
    """Return the names of a result with `ndim` dims that the operands, tensors or not, broadcast to; or None."""
    cdef tuple names = None
    for i in range(count):
        if isinstance(<object>operands[i], Tensor) and (<Tensor>operands[i]).labels is not None:
            names = unify(names, names_of(<Tensor>operands[i]), op)
    return None if names is None else (None,) * (ndim - len(names)) + names


cdef tuple names_after_write(Tensor x, source, str op):
    cdef PyObject *operands[2]
    operands[:] = [<PyObject *>x, <PyObject *>source]
    return broadcast_names(operands, 2, x.v.shape.ndim, op)


cdef list axes_by_span(const ct_shape *shape):
    """Describe each dim by the elements before it and its size. A reshape keeps the axes whose span it keeps."""
    return [(ct_reduced_count(shape, ct_all_dims(d)), shape.size[d]) for d in range(shape.ndim)]


cdef list names_after_reshape(Tensor x, const ct_shape *shape):
    cdef list old = axes_by_span(&x.v.shape), new = axes_by_span(shape), names = []
    for d, span in enumerate(new):
        kept = old.count(span) == new.count(span)  # dims of size 1 can share a span
        names.append(names_of(x)[old.index(span) + d - new.index(span)] if kept else None)
    return names


cdef Tensor renamed(Tensor x, tuple names):
    cdef Tensor out = with_names(view_of(x), names)
    if is_tracked(x):
        record(out, "rename", pass_through, (x,))
    return note(out, "alias", (x,)) if is_tracing() else out


cdef inline Tensor unnamed(Tensor x):
    return x if x.labels is None else renamed(x, None)


cdef inline Tensor named_like(Tensor gradient, Tensor x):
    return gradient if gradient is None or x.labels is None else renamed(gradient, names_of(x))


cdef int set_names(Tensor x, names, str op) except -1:
    with_names(x, parse_names(names, x.v.shape.ndim, op))
    if x.gradient is not None:
        x.gradient.labels = x.labels
    return 0


@_operation
def _renamed(Tensor x not None, names, str op):
    """Return a view with the given names, or with none."""
    return renamed(x, parse_names(names, x.v.shape.ndim, op))


@_method
def has_names(Tensor self not None):
    """Tell whether any dim has a name."""
    return self.labels is not None
