# Sharing memory with other array libraries, through DLPack. The protocol is in _interop/dlpack.py.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid


cdef int dlpack_code(ct_dtype dtype) noexcept:
    if ct_is_complex(dtype):
        return DL_COMPLEX
    if ct_is_float(dtype):
        return DL_BFLOAT if dtype == CT_BF16 else DL_FLOAT
    return DL_BOOL if dtype == CT_BOOL else DL_INT if ct_is_signed(dtype) else DL_UINT


cdef dict FROM_DLPACK = {
    (dlpack_code(code), 8 * ct_itemsize(code), 1): code for code in range(<int>CT_DTYPE_COUNT)
}


DLPACK_CPU, DLPACK_MAJOR = DL_CPU, DL_MAJOR


def make_capsule(Tensor source not None, bint versioned, bint copies):
    """Describe the memory of `source`, or of a contiguous copy of it."""
    require_values(source, "__dlpack__")
    mode = swap_mode(None)
    cdef Tensor x
    try:
        x = raw_copy(source, source.v.dtype, NULL, "__dlpack__") if copies else alias(source)
    finally:
        swap_mode(mode)
    for d in range(x.v.shape.ndim):
        if x.v.stride[d] < 0 and (x.v.shape.size[d] <= 1 or not numel_of(x)):
            x.v.stride[d] = 1  # no step is ever taken along it
    cdef dl_tensor described = dl_tensor(
        x.v.data, DL_CPU, 0, x.v.shape.ndim, dlpack_code(x.v.dtype), 8 * ct_itemsize(x.v.dtype), 1,
        &x.v.shape.size[0], &x.v.stride[0], 0,  # Cython would copy a bare array into the pointer
    )
    cdef uint64_t flags = DL_IS_COPY if copies else DL_READ_ONLY if x.storage.read_only else 0
    return dl_new_capsule(described, x.storage, versioned, flags)


cdef inline bint is_aligned(const ct_view *view) noexcept:
    return <uintptr_t>view.data % min(ct_itemsize(view.dtype), 8) == 0


cdef Tensor realigned(Tensor x, str op):
    """Move the bytes under a tensor to an address that kernels can read."""
    cdef Tensor out = Tensor.__new__(Tensor)
    ct_view_copy(&out.v, &x.v)
    allocate_bytes(out, x.storage.bytes, op)
    memcpy(out.storage.data, x.storage.data, x.storage.bytes)
    out.v.data += x.v.data - x.storage.data
    return out


cdef int view_of_dlpack(ct_view *view, const dl_tensor *source, bint must_share, str op) except -1:
    """Check another library's description of its memory, as far as that can be done."""
    if source.device_type != DL_CPU:
        raise BufferError(f"{op}: the memory is on a device of DLPack type {source.device_type}, not on the CPU")
    cdef tuple kind = (source.code, source.bits, source.lanes)
    if kind not in FROM_DLPACK:
        raise BufferError(f"{op}: ctensor has no dtype for DLPack's (code, bits, lanes) of {kind}")
    check_ndim(source.ndim, op)
    if source.ndim < 0 or (source.ndim and not source.shape):
        raise BufferError(f"{op}: the capsule has no shape")
    parse_shape(&view.shape, tuple([source.shape[d] for d in range(source.ndim)]), op)
    view.data, view.dtype = source.data + source.byte_offset, FROM_DLPACK[kind]
    ct_set_contiguous_strides(view)
    if ct_numel(&view.shape) == 0:
        view.data = NO_STORAGE.data
    elif not source.data:
        raise BufferError(f"{op}: the data is missing")
    elif must_share and not is_aligned(view):
        raise BufferError(f"{op}: copy=False, but the data is not aligned")
    elif source.strides:
        for d in range(source.ndim):
            view.stride[d] = source.strides[d]
    reach = sum([abs(<object>view.stride[d]) * max(view.shape.size[d] - 1, 1) for d in range(source.ndim)])
    if (reach + 1) * ct_itemsize(view.dtype) > INT64_MAX or not ct_shape_fits(&view.shape, ct_itemsize(view.dtype)):
        raise BufferError(f"{op}: the extent of the tensor of shape {shape_tuple(&view.shape)} overflows 64 bits")
    return 0


cdef Tensor consume_capsule(capsule, bint legacy_is_read_only, bint must_share, str op):
    """Return a tensor that owns the capsule's memory. A capsule that is refused stays unused."""
    cdef ct_view view
    cdef dl_versioned *header
    if PyCapsule_IsValid(capsule, DL_LEGACY):
        view_of_dlpack(&view, &(<dl_legacy *>PyCapsule_GetPointer(capsule, DL_LEGACY)).tensor, must_share, op)
        return wrap_foreign(&view, legacy_is_read_only, dl_take_over(capsule, False))
    if not PyCapsule_IsValid(capsule, DL_VERSIONED):
        raise RuntimeError(f"{op}: expected an unused DLPack capsule; each can be consumed only once")
    header = <dl_versioned *>PyCapsule_GetPointer(capsule, DL_VERSIONED)
    if header.major != DL_MAJOR:
        raise BufferError(f"{op}: the capsule is of DLPack {header.major}, not {DL_MAJOR}")
    view_of_dlpack(&view, &header.tensor, must_share, op)
    return wrap_foreign(&view, header.flags & DL_READ_ONLY != 0, dl_take_over(capsule, True))


def from_capsule(capsule, bint legacy_is_read_only, bint must_share, bint copies):
    cdef Tensor x = consume_capsule(capsule, legacy_is_read_only, must_share, "from_dlpack")
    if not is_aligned(&x.v):
        x, copies = realigned(x, "from_dlpack"), True
    return raw_copy(x, x.v.dtype, &x.v, "from_dlpack") if copies else x
