# Elements in and out: NumPy arrays, nested lists and Python numbers.

cdef dict FROM_NUMPY = {np.dtype(dtype_name(code)): code for code in range(<int>CT_DTYPE_COUNT) if code != CT_BF16}
cdef dict TO_NUMPY = {code: dtype.str for dtype, code in FROM_NUMPY.items()}


cdef Tensor wrap_foreign(const ct_view *view, bint read_only, owner):
    """Return a tensor over memory that `owner` keeps alive."""
    cdef int64_t low, high
    cdef Tensor out = blank(None)
    ct_byte_extent(view, &low, &high)
    cdef ct_storage *storage = ct_storage_wrap(view.data + low, high - low, read_only, <void *>owner, release_link)
    if not storage:
        raise MemoryError
    Py_INCREF(owner)
    ct_view_copy(&out.v, view)
    out.storage = storage
    return note(out, "capture", ()) if is_tracing() else out


cdef Tensor share_array(array, str op):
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
        if <uintptr_t>buffer.buf % buffer.itemsize and buffer.len:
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


@_function
def from_numpy(array, /):
    """Return a tensor that shares the memory of a NumPy array, whatever its strides."""
    if not isinstance(array, ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(array).__name__}")
    return share_array(array, "from_numpy")


@cython.final
cdef class ArrayOwner:
    """Describes a tensor's memory to NumPy, and keeps it alive as the array's base."""

    cdef Tensor tensor
    cdef readonly dict __array_interface__


@_method
def numpy(Tensor self not None, *, force=False):
    """Return a NumPy array that shares the tensor's memory. One that requires a gradient needs `force` or `detach`."""
    if is_tracked(self) and not force:
        raise RuntimeError("numpy: the tensor requires grad, which an array cannot carry; use tensor.detach().numpy()")
    if self.v.dtype not in TO_NUMPY:
        raise TypeError(f"numpy: NumPy has no {dtype_name(self.v.dtype)}; use tensor.float().numpy()")
    before_reading("numpy")
    cdef ArrayOwner owner = ArrayOwner.__new__(ArrayOwner)
    owner.tensor = blank(None)
    share(owner.tensor, self)
    owner.__array_interface__ = {
        "version": 3,
        "typestr": TO_NUMPY[self.v.dtype],
        "data": (<uintptr_t>self.v.data, self.storage.read_only != 0),
        "shape": shape_of(self),
        "strides": tuple([self.v.stride[d] * ct_itemsize(self.v.dtype) for d in range(self.v.shape.ndim)]),
    }
    return np.asarray(owner)


@_method
def __array__(Tensor self not None, dtype=None, copy=None):
    array = self.numpy()
    if copy is False and dtype is not None and array.dtype != dtype:
        raise ValueError(f"a tensor of {array.dtype} cannot become an array of {np.dtype(dtype)} without a copy")
    return array.astype(array.dtype if dtype is None else dtype, copy=copy is True)


@_method
def __array_wrap__(Tensor self not None, array, context=None, return_scalar=False):
    """Make the result of a NumPy ufunc a tensor, as PyTorch does, if we have its dtype."""
    if type(array) is ndarray and array.dtype in FROM_NUMPY:
        return tensor_from_array(array, "__array_wrap__")
    return array[()] if return_scalar else array


cdef int lend_buffer(Tensor x, Py_buffer *buffer, int flags) except -1:
    """Serve the buffer protocol. The lender is an array, which keeps the memory even if `x` is given another."""
    clear_lender(buffer)  # Cython has put None there
    try:
        return PyObject_GetBuffer(x.numpy(), buffer, flags)
    except (RuntimeError, TypeError, ValueError) as error:
        raise BufferError(f"cannot lend the memory of a tensor of shape {shape_of(x)}: {error}") from None


@_method
def item(Tensor self not None):
    """Return the only element as a Python number."""
    return only_element(self, "item")


cdef object nested_list(const ct_view *view, int dim, const char *data):
    if dim == view.shape.ndim:
        return load_number(data, view.dtype)
    cdef int64_t step = view.stride[dim] * ct_itemsize(view.dtype), i
    cdef list items = [None] * view.shape.size[dim]  # fails at once if it is too long
    PyErr_CheckSignals()
    for i in range(view.shape.size[dim]):
        items[i] = nested_list(view, dim + 1, data + i * step)
    return items


@_method
def tolist(Tensor self not None):
    """Return the elements as nested lists of Python numbers."""
    before_reading("tolist")
    cdef Tensor x = alias(self)
    return nested_list(&x.v, 0, x.v.data)


# Nested sequences


cdef object normalised(data, str op, ct_dtype wanted=NO_DTYPE):
    """Return `data` as a Python number, a tensor, a tuple or a list. `wanted` is the dtype that it is to be cast to."""
    if isinstance(data, (Tensor, tuple, list)) or type(data) is float or isinstance(data, int):
        return data
    if hasattr(data, "__array__") or isinstance(data, memoryview):
        array = np.asarray(data)
        if wanted != NO_DTYPE and array.dtype.kind == "u" and array.itemsize > 1:  # we have no such dtype
            array = array.astype(np.float64 if is_float(wanted) else np.int64)
        return tensor_from_array(array, op)
    if isinstance(data, float):
        return data
    if isinstance(data, (str, bytes, dict)) or not hasattr(data, "__len__") or not hasattr(data, "__getitem__"):
        error = RuntimeError if wanted == NO_DTYPE and not isinstance(data, (str, bytes)) else TypeError  # as PyTorch
        raise error(f"{op}: cannot make a tensor from {type(data).__name__}")
    return list(data)


cdef inline object normalised_item(item, str op, ct_dtype wanted):
    """As in PyTorch, a tensor of one element inside a sequence counts as a number, whatever its shape."""
    if isinstance(item, Tensor) and numel_of(item) == 1:
        return squeezed(alias(item), ct_all_dims((<Tensor>item).v.shape.ndim))
    return normalised(item, op, wanted)


cdef ct_dtype infer_shape(ct_shape *shape, data, ct_dtype wanted, str op) except? CT_DTYPE_COUNT:
    """Find the shape, and a first guess at the dtype, by following the first item of each level."""
    sizes = []
    while is_sequence(data):
        if len(sizes) == CT_MAX_DIMS:
            raise ValueError(f"{op}: the data is nested more than {CT_MAX_DIMS} deep")
        sizes.append(len(data))
        data = normalised_item(data[0], op, wanted) if len(data) else 0.0
    parse_shape(shape, (*sizes, *(data.shape if isinstance(data, Tensor) else ())), op)
    return (<Tensor>data).v.dtype if isinstance(data, Tensor) else number_dtype(data)


cdef int fill_nested(const ct_view *out, int dim, char *p, data, ct_dtype *needed, str op) except -1:
    """Store `data` at `p`. If `needed` is given, raise it to the dtype that the data calls for."""
    cdef ct_view block
    cdef Tensor source
    data = normalised_item(data, op, NO_DTYPE if needed else out.dtype)
    if is_number(data) and dim == out.shape.ndim:
        if not needed and is_float(out.dtype) and not holds(CT_I64, data):
            data = float(data)
        if needed:
            needed[0] = ct_promote(needed[0], number_dtype(data))
        return 0 if needed and needed[0] != out.dtype else store_exactly(p, out.dtype, data, op)
    if is_sequence(data) and dim < out.shape.ndim and len(data) == out.shape.size[dim]:
        PyErr_CheckSignals()
        for i in range(out.shape.size[dim]):
            fill_nested(out, dim + 1, p + i * out.stride[dim] * ct_itemsize(out.dtype), data[i], needed, op)
        return 0
    ct_view_copy(&block, out)
    ct_view_squeeze(&block, ct_all_dims(dim))
    block.data = p
    if isinstance(data, Tensor) and ct_same_shape(&(<Tensor>data).v.shape, &block.shape):
        source = data
        if needed:
            needed[0] = ct_promote(needed[0], source.v.dtype)
        return copy_elements(&block, &source.v, op)
    found = "a number" if is_number(data) else f"length {len(data)}" if is_sequence(data) else f"shape {shape_of(data)}"
    error = TypeError if is_number(data) or dim == out.shape.ndim else ValueError
    raise error(f"{op}: the data is ragged: at dim {dim}, expected shape {shape_tuple(&block.shape)} but found {found}")


cdef Tensor tensor_from_data(data, ct_dtype dtype, str op):
    """Copy nested sequences of numbers, arrays and tensors. With NO_DTYPE, the data decides the dtype."""
    cdef ct_shape shape
    cdef Tensor out = None
    data = normalised(data, op, dtype)
    if isinstance(data, Tensor):
        out = blank(None)
        share(out, data)
        out.labels = (<Tensor>data).labels
        return raw_copy(out, out.v.dtype if dtype == NO_DTYPE else dtype, &out.v, op)
    cdef ct_dtype needed = infer_shape(&shape, data, dtype, op)
    while out is None or (dtype == NO_DTYPE and out.v.dtype != needed):
        out = new_tensor(&shape, needed if dtype == NO_DTYPE else dtype, op)
        fill_nested(&out.v, 0, out.v.data, data, &needed if dtype == NO_DTYPE else NULL, op)
    return out


cdef Tensor legacy_tensor(tuple args, ct_dtype dtype):
    """Serve `Tensor(2, 3)`, which is uninitialised, `Tensor([1, 2])` and `Tensor(tensor)`."""
    cdef ct_shape shape
    if len(args) == 1 and isinstance(args[0], Tensor):
        return args[0]
    if len(args) == 1 and not isinstance(args[0], (Size, int, float, numpy_scalar)):
        return tensor_from_data(args[0], dtype, "Tensor")
    parse_shape(&shape, spread(args, None, "Tensor"), "Tensor")
    return new_tensor(&shape, dtype, "Tensor")


def _legacy_tensor(tuple args not None, DType dtype not None):
    return legacy_tensor(args, dtype.code)
