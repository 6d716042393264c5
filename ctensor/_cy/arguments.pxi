# Parsing of the arguments that many ops share. Every dim of every op goes through `parse_dim`.

cdef object Size = _types.Size, tuple_new = tuple.__new__


cdef inline int check_not_rebound(uint64_t before) except -1:
    """An op has read shapes by the time that it calls an argument's `__index__`, which could change them."""
    if rebindings != before:
        raise RuntimeError("a tensor's shape or memory was replaced inside an argument's __index__")
    return 0


cdef object index_of(value):
    cdef uint64_t before = rebindings
    value = PyNumber_Index(value)
    check_not_rebound(before)
    return value


cdef inline int64_t parse_int(value, str op) except? -1:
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


cdef inline bint parse_flag(value, str op) except -1:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise TypeError(f"{op}: expected True or False, not {type(value).__name__}")
    return value


cdef inline object either(value, synonym, default, str op):
    """Merge an argument with its NumPy spelling (`axis`, `keepdims`), which is None if absent."""
    if synonym is None:
        return value
    if value is not default:
        raise TypeError(f"{op}: an argument was given under both its PyTorch name and its NumPy name")
    return synonym


cdef inline bint parse_keepdim(keepdim, keepdims, str op) except -1:
    return parse_flag(either(keepdim, keepdims, False, op), op)


cdef inline bint is_sequence(value) noexcept:
    return isinstance(value, (tuple, list))


cdef inline tuple as_tuple(value):
    """Return the items of a tuple or list, or `value` alone. A copy, since parsing an item may change a list."""
    return value if type(value) is tuple else tuple(value) if is_sequence(value) else (value,)


cdef inline tuple spread(tuple arguments, keyword, str op):
    """Return the ints of `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    if (keyword is None) == (len(arguments) == 0):
        raise TypeError(f"{op}: expected the sizes or dims once, as ints or as one sequence")
    return as_tuple(keyword) if keyword is not None else as_tuple(arguments[0]) if len(arguments) == 1 else arguments


cdef tuple parse_size(size, str op):
    if not is_sequence(size):
        raise TypeError(f"{op}: size must be a tuple of ints, not {type(size).__name__}")
    return tuple(size)


cdef tuple shape_tuple(const ct_shape *shape):
    return tuple([shape.size[d] for d in range(shape.ndim)])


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


cdef inline int parse_dim(Tensor x, dim, str op) except -1:
    """Return a dim of `x`, or its name, as a position. A 0-d tensor accepts 0 and -1, although it has no such dim."""
    return position_of(x, dim, op) if isinstance(dim, str) else parse_position(dim, max(x.v.shape.ndim, 1), op)


cdef int parse_real_dim(Tensor x, dim, str op) except -1:
    if x.v.shape.ndim == 0:
        raise IndexError(f"{op}: a 0-d tensor has no dim {dim!r}")
    return parse_dim(x, dim, op)


cdef inline int parse_new_dim(Tensor x, dim, str op) except -1:
    """Return where to insert a dim. A name means just before that dim."""
    return position_of(x, dim, op) if isinstance(dim, str) else parse_position(dim, x.v.shape.ndim + 1, op)


cdef int64_t parse_dims(Tensor x, dims, str op) except -1:
    """Return one dim or a sequence of dims as a ct_dims. None is all of them."""
    cdef ct_dims every = ct_all_dims(x.v.shape.ndim), chosen = 0
    cdef int dim
    if dims is None:
        return every
    if not is_sequence(dims):
        return ct_dim_bit(parse_dim(x, dims, op)) & every
    for item in as_tuple(dims):
        dim = parse_dim(x, item, op)
        if ct_has_dim(chosen, dim):
            raise RuntimeError(f"{op}: dim {dim} is repeated in {dims}")
        chosen |= ct_dim_bit(dim)
    return chosen & every


cdef inline int check_device(device) except -1:
    if device is not None:
        _types.device(device)
    return 0


cdef bint parse_preserves(memory_format, bint default, str op) except -1:
    """Tell whether a new tensor keeps its model's order of strides, rather than being contiguous."""
    if memory_format is None:
        return default
    if not isinstance(memory_format, _types.memory_format):
        raise TypeError(f"{op}: memory_format must be ct.contiguous_format or ct.preserve_format")
    return memory_format is _types.preserve_format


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


cdef inline object parse_operand(value, str op):
    operand = try_operand(value)
    if operand is None:
        raise TypeError(f"{op}: expected a tensor or a number, not {type(value).__name__}")
    return operand


cdef inline Tensor parse_tensor(value, str op):
    if not isinstance(value, Tensor):
        raise TypeError(f"{op}: expected a tensor, not {type(value).__name__}")
    return <Tensor>value


cdef Tensor parse_floats(value, str op):
    cdef Tensor x = parse_tensor(value, op)
    if not is_float(x.v.dtype):
        raise NotImplementedError(f"{op}: not defined for {dtype_name(x.v.dtype)}; cast to a floating dtype")
    return x


cdef int require_floats(a, b, str op) except -1:
    if not is_float(pair_dtype(a, b)):
        raise NotImplementedError(f"{op}: not defined for {dtype_name(pair_dtype(a, b))}; cast to a floating dtype")
    return 0


# The same parsers, for the ops that are written in Python.


def _dim(x, dim, str op, axis=None, default=None):
    return parse_dim(parse_tensor(x, op), either(dim, axis, default, op), op)


def _dims(x, dims, str op):
    cdef ct_dims chosen = parse_dims(parse_tensor(x, op), dims, op)
    return [d for d in range(CT_MAX_DIMS) if ct_has_dim(chosen, d)]


def _merge_aliases(dim, axis, keepdim, keepdims, str op):
    return either(dim, axis, None, op), parse_keepdim(keepdim, keepdims, op)


def _flag(value, str op):
    return parse_flag(value, op)


def _integer(value, str op):
    return parse_int(value, op)


def _integers(tuple arguments not None, keyword, str op):
    return [parse_int(value, op) for value in spread(arguments, keyword, op)]


def _number(value, str op):
    return parse_number(value, op)


def _tensor(value, str op):
    return parse_tensor(value, op)


def _floats(value, str op):
    return parse_floats(value, op)
