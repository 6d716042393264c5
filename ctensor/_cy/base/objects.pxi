# Tensor objects over shared memory, and what can be asked of any tensor.

# Where the elements of every meta tensor and of every stand-in would start. No memory can lie here, so a stray access
# faults.
cdef char *META_ADDRESS = <char *>(<uintptr_t>1 << 60)
cdef char *STAND_IN_ADDRESS = <char *>(<uintptr_t>1 << 61)


cdef inline bint is_meta(Tensor x) noexcept:
    return x.storage.data == META_ADDRESS


cdef inline bint is_stand_in(Tensor x) noexcept:
    return x.storage.data == STAND_IN_ADDRESS


cpdef inline bint has_memory(Tensor x) noexcept:
    return not is_meta(x) and not is_stand_in(x)


cdef inline int64_t numel_of(Tensor x) noexcept:
    return ct_numel(&x.v.shape)


cdef inline int64_t size_along(Tensor x, int dim) noexcept:
    """Here a 0-d tensor counts as a vector of one element."""
    return x.v.shape.size[dim] if x.v.shape.ndim else 1


cdef tuple int_tuple(const int64_t *values, int count):
    cdef tuple items = PyTuple_New(count)
    for i in range(count):
        set_tuple_item(items, i, values[i])
    return items


cdef inline tuple shape_tuple(const ct_shape *shape):
    return int_tuple(shape.size, shape.ndim)


cdef inline tuple shape_of(Tensor x):
    return shape_tuple(&x.v.shape)


cdef inline tuple strides_of(const ct_view *view):
    return int_tuple(view.stride, view.shape.ndim)


cdef inline int64_t offset_of(Tensor x) noexcept:
    return (x.v.data - x.storage.data) // ct_itemsize(x.v.dtype)


cdef inline const ct_view *view_or_null(Tensor x) noexcept:
    return NULL if x is None else &x.v


cdef inline void scalar_view(ct_view *view, ct_scalar *element, ct_dtype dtype) noexcept:
    view.data, view.dtype, view.shape.ndim = <char *>element, dtype, 0


cdef Tensor instance_of(cls):
    """Return a tensor without memory."""
    if not isinstance(cls, type) or not issubclass(cls, Tensor):
        raise TypeError(f"expected a subclass of Tensor, not {cls!r}")
    return (<object>Tensor).__new__(cls)


cdef inline Tensor share(Tensor blank, Tensor x):
    """Give a tensor without memory the elements of `x`, and return it."""
    ct_view_copy(&blank.v, &x.v)
    blank.storage = ct_storage_retain(x.storage)
    return blank


cdef inline Tensor alias(Tensor x):
    """Return the same elements as a plain tensor, without history or names. No mode hears of it."""
    return share(Tensor.__new__(Tensor), x)
