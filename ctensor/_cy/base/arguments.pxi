# Parsing of the arguments that many ops share, in Cython or in Python. Every dim of every op goes through `parse_dim`.

from ctensor import _arguments


cdef inline int check_not_rebound(uint64_t before) except -1:
    """An op has read shapes by the time that it calls an argument's `__index__`, which could change them."""
    if process.rebindings != before:
        raise RuntimeError("a tensor's shape or memory was replaced inside an argument's __index__")
    return 0


cdef object index_of(value):
    cdef uint64_t before = process.rebindings
    value = PyNumber_Index(value)
    check_not_rebound(before)
    return value


cpdef inline int64_t parse_int(value, str op) except? -1:
    cdef int overflow = 0
    cdef int64_t result = small_natural(<PyObject *>value)
    if result >= 0:
        return result
    if type(value) is not int:
        if value is True or value is False or not PyIndex_Check(value):
            raise TypeError(f"{op}: expected an int, not {type(value).__name__}")
        value = index_of(value)
    result = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow:
        raise RuntimeError(f"{op}: an int overflows 64 bits")
    return result


cpdef inline bint parse_flag(value, str op) except -1:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise TypeError(f"{op}: expected True or False, not {type(value).__name__}")
    return value


cpdef object parse_number(value, str op):
    """Return a Python number from one, from a NumPy scalar or from a 0-d tensor or array."""
    if isinstance(value, Tensor) and value.requires_grad and not thread.grad_disabled and not thread.in_inference:
        raise TypeError(f"{op}: expected a number, not a tensor that requires grad, which would get none; detach it")
    if isinstance(value, (Tensor, numpy_scalar, ndarray)) and value.ndim == 0:
        value = value.item()
    if not is_number(value):
        raise TypeError(f"{op}: expected a number, not {type(value).__name__}")
    return value


cpdef inline Tensor parse_tensor(value, str op):
    if not isinstance(value, Tensor):
        raise TypeError(f"{op}: expected a tensor, not {type(value).__name__}")
    return <Tensor>value


cpdef Tensor parse_floats(value, str op):
    cdef Tensor x = parse_tensor(value, op)
    if not ct_is_float(x.v.dtype):
        raise NotImplementedError(f"{op}: not defined for {dtype_name(x.v.dtype)}; cast to a floating dtype")
    return x


cdef object try_operand(value):
    """Return `value` as a tensor or a Python number, or None if it is neither those nor NumPy's."""
    if isinstance(value, Tensor) or is_number(value):
        return value
    if isinstance(value, numpy_scalar):
        value = value.item()
        return value if is_number(value) else None
    if not isinstance(value, ndarray):
        return None
    if type(value) is not ndarray and np.ma.is_masked(value):
        raise TypeError("an operand: a tensor cannot carry the mask of a masked array; use array.filled()")
    return tensor_from_array(value, "an operand")


cpdef inline object parse_operand(value, str op):
    operand = try_operand(value)
    if operand is None:
        raise TypeError(f"{op}: expected a tensor or a number, not {type(value).__name__}")
    return operand


cdef inline bint is_scalar(value) noexcept:
    return not isinstance(value, Tensor) and isinstance(value, (float, int, complex, numpy_scalar))


cdef inline bint is_sequence(value) noexcept:
    return isinstance(value, (tuple, list))


cdef bint holds_complex(value, int depth=2) except -1:
    """Tell whether `value` is a complex tensor, number, dtype or array, or has one within `depth` levels."""
    if value is None or type(value) is int or type(value) is float:
        return False
    if isinstance(value, Tensor):
        return ct_is_complex((<Tensor>value).v.dtype)
    if type(value) is DType:
        return ct_is_complex((<DType>value).code)
    if is_sequence(value):
        for item in value if depth else ():
            if holds_complex(item, depth - 1):
                return True
        return False
    if value is True or value is False or type(value) is str:
        return False
    if isinstance(value, (ndarray, numpy_scalar)):
        return value.dtype.kind == "c"
    return value is complex or isinstance(value, complex)


cdef inline tuple as_tuple(value):
    """Return the items of a tuple or list, or `value` alone. A copy, since parsing an item may change a list."""
    return value if type(value) is tuple else tuple(value) if is_sequence(value) else (value,)


cpdef inline tuple spread(tuple arguments, keyword, str op):
    """Return the items of `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    if (keyword is None) == (len(arguments) == 0):
        raise TypeError(f"{op}: expected the sizes or dims once, as ints or as one sequence")
    return as_tuple(keyword) if keyword is not None else as_tuple(arguments[0]) if len(arguments) == 1 else arguments


cdef inline int check_ndim(Py_ssize_t ndim, str op) except -1:
    if ndim > CT_MAX_DIMS:
        raise RuntimeError(f"{op}: a tensor has at most {CT_MAX_DIMS} dims, not {ndim}")
    return 0


cdef int parse_sizes(ct_shape *shape, tuple sizes, str op) except -1:
    """Read sizes without checking them, for the ops in which -1 has a meaning."""
    check_ndim(len(sizes), op)
    shape.ndim = len(sizes)
    for d in range(shape.ndim):
        shape.size[d] = parse_int(sizes[d], op)
    return 0


cdef inline int check_shape(const ct_shape *shape, str op) except -1:
    for d in range(shape.ndim):
        if shape.size[d] < 0:
            raise RuntimeError(f"{op}: the shape {shape_tuple(shape)} has a negative size")
    if not ct_shape_fits(shape, 1):
        raise RuntimeError(f"{op}: the number of elements in the shape {shape_tuple(shape)} overflows 64 bits")
    return 0


cdef int parse_shape(ct_shape *shape, tuple sizes, str op) except -1:
    parse_sizes(shape, sizes, op)
    return check_shape(shape, op)


cdef inline int parse_position(dim, int count, str op) except -1:
    """Return `dim`, which may count from the end, as one of `count` positions."""
    cdef int64_t position = parse_int(dim, op)
    if not -count <= position < count:
        raise IndexError(f"{op}: dim {position} is out of range; expected {-count} to {count - 1}")
    return position + count if position < 0 else position


cpdef inline int parse_dim(Tensor x, dim, str op) except -1:
    """Return a dim of `x`, or its name, as a position. A 0-d tensor accepts 0 and -1, although it has no such dim."""
    return position_of(x, dim, op) if isinstance(dim, str) else parse_position(dim, max(x.v.shape.ndim, 1), op)


cpdef int parse_real_dim(Tensor x, dim, str op) except -1:
    if x.v.shape.ndim == 0:
        raise IndexError(f"{op}: a 0-d tensor has no dim {dim!r}")
    return parse_dim(x, dim, op)


cpdef inline int parse_new_dim(Tensor x, dim, str op) except -1:
    """Return where to insert a dim. A name means just before that dim."""
    return position_of(x, dim, op) if isinstance(dim, str) else parse_position(dim, x.v.shape.ndim + 1, op)


cpdef int64_t parse_dim_mask(Tensor x, dim, str op) except -1:
    """Return one dim as a ct_dims, which is empty for a 0-d tensor."""
    return ct_dim_bit(parse_dim(x, dim, op)) & ct_all_dims(x.v.shape.ndim)


cpdef int64_t parse_dims(Tensor x, dims, str op) except -1:
    """Return one dim or a sequence of dims as a ct_dims, which has a bit for each. None is all of them."""
    cdef ct_dims chosen = 0
    cdef int dim
    if dims is None:
        return ct_all_dims(x.v.shape.ndim)
    if not is_sequence(dims):
        return parse_dim_mask(x, dims, op)
    for item in as_tuple(dims):
        dim = parse_dim(x, item, op)
        if ct_has_dim(chosen, dim):
            raise RuntimeError(f"{op}: dim {dim} is repeated in {dims}")
        chosen |= ct_dim_bit(dim)
    return chosen & ct_all_dims(x.v.shape.ndim)


cpdef bint names_meta(device) except -1:
    """Tell whether a device is "meta". Any other but the CPU, or None, is an error."""
    return device is not None and device is not CPU and device != "cpu" and _types.is_meta_device(device)


cdef bint parse_preserves(memory_format, bint default, str op) except -1:
    """Tell whether a new tensor keeps its model's order of strides, rather than being contiguous."""
    if memory_format is None:
        return default
    if not isinstance(memory_format, _types.memory_format):
        raise TypeError(f"{op}: memory_format must be one such as ct.contiguous_format or ct.channels_last")
    return memory_format is _types.preserve_format


cdef int channels_last_rank(memory_format) except -1:
    """Return the number of dims that a channels-last format is for, or 0 for anything else."""
    if memory_format is None:
        return 0
    return 4 if memory_format is _types.channels_last else 5 if memory_format is _types.channels_last_3d else 0


cdef bint parse_channels_last(memory_format, int ndim, str op) except -1:
    """Tell whether a new tensor of `ndim` dims is to be channels-last."""
    cdef int rank = channels_last_rank(memory_format)
    if rank and rank != ndim:
        raise RuntimeError(f"{op}: {memory_format} is for tensors of {rank} dims, not {ndim}")
    return rank != 0


cdef const ct_view *channels_last_model(ct_view *model, const ct_shape *shape) noexcept:
    """Make `model` a view without elements whose strides have that format's order."""
    ct_shape_copy(&model.shape, shape)
    for d in range(shape.ndim):
        model.stride[d] = 1 if d == 1 else 1 + shape.ndim - d
    return model
