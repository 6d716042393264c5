# New tensors. Under a mode they get no memory.


cdef void forget_meta_storage(void *owner) noexcept:
    process.watchers -= 1


cdef void forget_stand_in_storage(void *owner) noexcept:
    process.watchers -= 1
    process.quiet_watchers -= 1


cdef ct_storage *storage_without_memory(bint meta, int64_t size) noexcept:
    cdef ct_storage *storage
    if meta:
        storage = ct_storage_wrap(META_ADDRESS, size, False, NULL, forget_meta_storage)
    else:
        storage = ct_storage_wrap(STAND_IN_ADDRESS, size, False, NULL, forget_stand_in_storage)
    process.watchers += storage != NULL
    process.quiet_watchers += storage != NULL and not meta
    return storage


cdef inline int allocate_bytes(Tensor out, int64_t size, str op) except -1:
    if process.watchers and thread.mode:
        return give_storage(out, storage_without_memory(thread.mode == <PyObject *>META_MODE, size), size, op)
    return give_storage(out, ct_storage_new(size), size, op)


cdef inline int give_storage(Tensor out, ct_storage *storage, int64_t size, str op) except -1:
    if not storage:
        raise MemoryError(f"{op}: cannot allocate {size} bytes for a tensor of shape {shape_of(out)}")
    out.storage, out.v.data = storage, storage.data
    return 0


cdef Tensor allocate(Tensor out, str op):
    """Give memory to a tensor whose dtype, shape and dense strides are set, and return it."""
    if not ct_shape_fits(&out.v.shape, ct_itemsize(out.v.dtype)):
        raise RuntimeError(f"{op}: the size of a tensor of shape {shape_of(out)} overflows 64 bits")
    allocate_bytes(out, numel_of(out) * ct_itemsize(out.v.dtype), op)
    return out


cdef Tensor uninitialised(const ct_shape *shape, ct_dtype dtype, str op, const ct_view *model=NULL):
    """Return a new tensor, with strides in the order of `model` or else contiguous."""
    cdef Tensor out = Tensor.__new__(Tensor)
    out.v.dtype = dtype
    ct_shape_copy(&out.v.shape, shape)
    if model:
        ct_set_strides_like(&out.v, 1, &model)
    else:
        ct_set_contiguous_strides(&out.v)
    return allocate(out, op)


cdef Tensor uninitialised_vector(length, ct_dtype dtype, str op):
    cdef ct_shape shape
    parse_shape(&shape, (length,), op)
    return uninitialised(&shape, dtype, op)


cdef Tensor uninitialised_reduction(Tensor x, ct_dims dims, ct_dtype dtype, str op):
    """Return a result that still has `dims`, with size 1, as kernels take it. `drop_reduced` follows the launch."""
    cdef ct_shape shape
    ct_shape_copy(&shape, &x.v.shape)
    ct_collapse_dims(&shape, dims)
    return uninitialised(&shape, dtype, op)


cdef inline Tensor drop_reduced(Tensor out, ct_dims dims, bint keepdim):
    if not keepdim and out is not None:
        ct_view_squeeze(&out.v, dims)
    return out
