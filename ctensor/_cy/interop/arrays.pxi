# Sharing memory with NumPy, and through the buffer protocol. The ops are in _interop/arrays.py.

cdef dict FROM_NUMPY = {np.dtype(dtype_name(code)): code for code in range(<int>CT_DTYPE_COUNT) if code != CT_BF16}
cdef dict TO_NUMPY = {code: dtype.str for dtype, code in FROM_NUMPY.items()}


cdef Tensor wrap_foreign(const ct_view *view, bint read_only, owner):
    """Return a tensor over memory that `owner` keeps alive."""
    cdef int64_t low, high
    cdef Tensor out = Tensor.__new__(Tensor)
    ct_byte_extent(view, &low, &high)
    cdef ct_storage *storage = ct_storage_wrap(view.data + low, high - low, read_only, <void *>owner, release_link)
    if not storage:
        raise MemoryError
    Py_INCREF(owner)
    ct_view_copy(&out.v, view)
    out.storage = storage
    return finish(out, CONSTANT, ())


cpdef Tensor share_array(array, str op):
    """Return a tensor over the memory of a NumPy array, or raise ValueError with the reason that there can be none."""
    cdef Py_buffer buffer
    cdef ct_view view
    cdef int d
    if not array.dtype.isnative:
        raise ValueError(f"{op}: the array's byte order is not this machine's; ct.tensor() makes a converted copy")
    if array.dtype not in FROM_NUMPY:
        raise TypeError(f"{op}: ctensor has no dtype for NumPy's {array.dtype}; convert the array with astype()")
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    try:
        check_ndim(buffer.ndim, op)
        view.data, view.dtype, view.shape.ndim = <char *>buffer.buf, FROM_NUMPY[array.dtype], buffer.ndim
        if ct_itemsize(view.dtype) != buffer.itemsize:
            raise TypeError(f"{op}: the array's buffer does not match its dtype")
        for d in range(buffer.ndim):
            view.shape.size[d], view.stride[d] = buffer.shape[d], buffer.strides[d] // buffer.itemsize
            if buffer.strides[d] % buffer.itemsize and buffer.shape[d] > 1:
                raise ValueError(f"{op}: the array's strides are no multiple of its item size; ct.tensor() copies it")
        if <uintptr_t>buffer.buf % min(buffer.itemsize, 8) and buffer.len:
            raise ValueError(f"{op}: the array's data is not aligned; ct.tensor() copies it")
        return wrap_foreign(&view, buffer.readonly, array)
    finally:
        PyBuffer_Release(&buffer)


cdef Tensor tensor_from_array(array, str op):
    """Share an array's memory if that is possible, or else copy it."""
    try:
        return share_array(array, op)
    except ValueError:
        return share_array(np.array(array, dtype=array.dtype.newbyteorder("=")), op)


@cython.final
cdef class ArrayOwner:
    """Describes a tensor's memory to NumPy, and keeps it alive as the array's base."""

    cdef Tensor tensor
    cdef readonly dict __array_interface__


def as_array(Tensor x not None):
    require_values(x, "numpy")
    cdef ArrayOwner owner = ArrayOwner.__new__(ArrayOwner)
    owner.tensor = alias(x)
    owner.__array_interface__ = {
        "version": 3,
        "typestr": TO_NUMPY[x.v.dtype],
        "data": (<uintptr_t>x.v.data, x.storage.read_only != 0),
        "shape": shape_of(x),
        "strides": tuple([x.v.stride[d] * ct_itemsize(x.v.dtype) for d in range(x.v.shape.ndim)]),
    }
    return np.asarray(owner)


def wrap_array(array):
    """Return a tensor of an array's elements, or None if we lack its dtype."""
    return tensor_from_array(array, "__array_wrap__") if type(array) is ndarray and array.dtype in FROM_NUMPY else None


cdef int lend_buffer(Tensor x, Py_buffer *buffer, int flags) except -1:
    """Serve the buffer protocol. The lender is an array, which keeps the memory even if `x` is given another."""
    clear_lender(buffer)  # Cython has put None there
    try:
        return PyObject_GetBuffer(x.numpy(), buffer, flags)
    except (RuntimeError, TypeError, ValueError) as error:
        raise BufferError(f"cannot lend the memory of a tensor of shape {shape_of(x)}: {error}") from None
