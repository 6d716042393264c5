# Named dims: how names are checked and looked up.
#
# Note [Names]. `parse_dim` turns a name into a position before any primitive sees it. `finish` names each result, by
# the rule of the primitive's family. The backward pass never sees a name: `load` and `add_tensor` take them off, and a
# finished gradient gets its tensor's.

from ctensor import _families as families


cdef tuple names_of(Tensor x):
    if x.dim_names is not None and len(x.dim_names) == x.v.shape.ndim:
        return x.dim_names
    return (None,) * x.v.shape.ndim


cdef Tensor with_names(Tensor out, names):
    """Name a tensor that nobody else holds yet. `names` may be None, and is trusted."""
    out.dim_names = None if names is None or names.count(None) == len(names) else tuple(names)
    return out


cpdef tuple parse_names(names, int ndim, str op):
    return None if names is None else families.checked_names(names, ndim, op)


cdef int position_of(Tensor x, name, str op) except -1:
    if name not in names_of(x):
        raise RuntimeError(f"{op}: name {name!r} not found in a tensor with the names {names_of(x)}")
    return names_of(x).index(name)


cdef int set_names(Tensor x, names, str op) except -1:
    with_names(x, parse_names(names, x.v.shape.ndim, op))
    if x.gradient is not None:
        x.gradient.dim_names = x.dim_names
    return 0
