# Making tensor objects: of the right class, over shared memory or over new memory.


cdef Tensor instance_of(cls):
    if not isinstance(cls, type) or not issubclass(cls, Tensor):
        raise TypeError(f"expected a subclass of Tensor, not {cls!r}")
    return (<object>Tensor).__new__(cls)


cdef inline Tensor blank(Tensor origin):
    """Return a tensor without memory, of the class that a result computed from `origin` (maybe None) should have."""
    if origin is None or type(origin) is Tensor or not origin._keeps_class:
        return Tensor.__new__(Tensor)
    return instance_of(type(origin))


cdef inline void share(Tensor blank_tensor, Tensor x) noexcept:
    ct_view_copy(&blank_tensor.v, &x.v)
    blank_tensor.storage = ct_storage_retain(x.storage)


cdef inline Tensor alias(Tensor x):
    """Return the same elements without the history."""
    cdef Tensor out = blank(x)
    share(out, x)
    out.labels = x.labels
    return note(out, "alias", (x,)) if is_tracing() else out


cdef int allocate(Tensor out, str op) except -1:
    """Give memory to a blank tensor whose dtype, shape and dense strides are set."""
    if not ct_shape_fits(&out.v.shape, ct_itemsize(out.v.dtype)):
        raise RuntimeError(f"{op}: the size of a tensor of shape {shape_of(out)} overflows 64 bits")
    if is_tracing():
        return reserve(out, op)
    return allocate_bytes(out, numel_of(out) * ct_itemsize(out.v.dtype), op)


cdef inline int allocate_bytes(Tensor out, int64_t size, str op) except -1:
    cdef ct_storage *storage = ct_storage_new(size)
    if not storage:
        raise MemoryError(f"{op}: cannot allocate {size} bytes for a tensor of shape {shape_of(out)}")
    out.storage, out.v.data = storage, storage.data
    return 0


cdef Tensor new_tensor(const ct_shape *shape, ct_dtype dtype, str op, Tensor origin=None, const ct_view *model=NULL):
    """Return an uninitialised tensor, with strides in the order of `model` or else contiguous."""
    cdef Tensor out = blank(origin)
    out.v.dtype = dtype
    ct_shape_copy(&out.v.shape, shape)
    if origin is not None and origin.labels is not None and origin.v.shape.ndim == shape.ndim:
        out.labels = origin.labels
    if model:
        ct_set_strides_like(&out.v, 1, &model)
    else:
        ct_set_contiguous_strides(&out.v)
    allocate(out, op)
    return out


cdef Tensor new_vector(length, ct_dtype dtype, str op):
    cdef ct_shape shape
    parse_shape(&shape, (length,), op)
    return new_tensor(&shape, dtype, op)


cdef Tensor scalar_tensor(number, ct_dtype dtype, str op):
    cdef ct_shape shape
    shape.ndim = 0
    cdef Tensor out = new_tensor(&shape, dtype, op)
    store_exactly(out.v.data, dtype, number, op)
    return note(out, "fill", (), (load_number(out.v.data, dtype),)) if is_tracing() else out
