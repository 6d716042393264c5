# The functions that make a tensor from nothing, or from data.


@cython.final
cdef class Options:
    """The keyword arguments that every factory takes."""

    cdef str op
    cdef object dtype, names
    cdef bint requires_grad

    cdef ct_dtype dtype_or(self, ct_dtype default) except? CT_DTYPE_COUNT:
        return parse_dtype(self.dtype, default, self.op)

    cdef Tensor finish(self, Tensor out):
        if self.names is not None:
            set_names(out, self.names, self.op)
        set_requires_grad(out, self.requires_grad)
        return out


cdef Options parse_options(dict keywords, str op):
    cdef Options options = Options.__new__(Options)
    options.op = op
    for name, value in keywords.items():
        if name == "dtype":
            options.dtype = value
        elif name == "names":
            options.names = value
        elif name == "requires_grad":
            options.requires_grad = parse_flag(value, op)
        elif name == "device":
            check_device(value)
        elif name == "layout" or name == "pin_memory":
            if value is not None and value is not (_types.strided if name == "layout" else False):
                raise RuntimeError(f"{op}: {name}={value!r} is not supported")
        else:
            raise TypeError(f"{op}() got an unexpected keyword argument {name!r}")
    return options


cdef Tensor constant(tuple sizes, value, ct_dtype dtype, Options options, const ct_view *model=NULL):
    """Return a tensor full of `value`, or uninitialised if that is None."""
    cdef ct_shape shape
    parse_shape(&shape, sizes, options.op)
    cdef Tensor out = new_tensor(&shape, options.dtype_or(dtype), options.op, None, model)
    return options.finish(out if value is None else filled(out, value, options.op))


cdef Tensor constant_like(Tensor x, value, memory_format, Options options):
    cdef bint preserves = parse_preserves(memory_format, True, options.op)
    if options.names is None:
        options.names = x.labels
    return constant(shape_of(x), value, x.v.dtype, options, &x.v if preserves else NULL)


cdef define_constant(str name, value, str what):
    cdef str like_name = f"{name}_like", new_name = f"new_{name}"

    def plain(*sizes, size=None, **options):
        if value is None and parse_preserves(options.pop("memory_format", None), False, name):
            raise RuntimeError(f"{name}: there is no tensor whose memory format could be preserved")
        return constant(spread(sizes, size, name), value, default_dtype, parse_options(options, name))

    def like(input, *, memory_format=None, **options):
        return constant_like(parse_tensor(input, like_name), value, memory_format, parse_options(options, like_name))

    def new(Tensor self not None, *sizes, size=None, **options):
        return constant(spread(sizes, size, new_name), value, self.v.dtype, parse_options(options, new_name))

    options = "It takes `dtype`, `device`, `names` and `requires_grad`."
    _function(named(plain, name, f"Return {what} of the given shape. {options}"))
    _function(named(like, like_name, f"Return {what} with the shape, dtype and layout of `input`. {options}"))
    _method(named(new, new_name, f"Return {what} of the given shape, with this tensor's dtype. {options}"))


define_constant("empty", None, "an uninitialised tensor")
define_constant("zeros", 0, "zeros")
define_constant("ones", 1, "ones")


@_function
def full(size, fill_value, **options):
    """Return a tensor full of `fill_value`, whose type decides the dtype unless `dtype` is given."""
    value = parse_number(fill_value, "full")
    return constant(parse_size(size, "full"), value, number_dtype(value), parse_options(options, "full"))


@_function
def full_like(Tensor input not None, fill_value, *, memory_format=None, **options):
    """Return a tensor full of `fill_value`, with the shape, dtype and layout of `input`."""
    value = parse_number(fill_value, "full_like")
    return constant_like(input, value, memory_format, parse_options(options, "full_like"))


@_method
def new_full(Tensor self not None, size, fill_value, **options):
    """Return a tensor full of `fill_value`, with this tensor's dtype."""
    value = parse_number(fill_value, "new_full")
    return constant(parse_size(size, "new_full"), value, self.v.dtype, parse_options(options, "new_full"))


@_function
def tensor(data, **options):
    """Return a copy of `data`, without history: a number, nested sequences, a NumPy array or a tensor."""
    cdef Options parsed = parse_options(options, "tensor")
    return parsed.finish(tensor_from_data(data, parsed.dtype_or(NO_DTYPE), "tensor"))


@_method
def new_tensor_op(Tensor self not None, data, **options):
    """Return a copy of `data` with this tensor's dtype."""
    cdef Options parsed = parse_options(options, "new_tensor")
    return parsed.finish(tensor_from_data(data, parsed.dtype_or(self.v.dtype), "new_tensor"))


@_function
def as_tensor(data, dtype=None, device=None):
    """Return `data` as a tensor, sharing its memory and keeping its history where possible."""
    check_device(device)
    data = normalised(data, "as_tensor", parse_dtype(dtype, NO_DTYPE, "as_tensor"))
    if isinstance(data, Tensor):
        return converted(data, parse_dtype(dtype, (<Tensor>data).v.dtype, "as_tensor"))
    return tensor_from_data(data, parse_dtype(dtype, NO_DTYPE, "as_tensor"), "as_tensor")


@_function
def arange(start=None, end=None, step=1, **options):
    """Return the values from `start` (by default 0) up to but not including `end`, `step` apart."""
    cdef Options parsed = parse_options(options, "arange")
    if end is None:
        start, end = None, start
    start, end, step = [parse_number(value, "arange") for value in (0 if start is None else start, end, step)]
    cdef bint whole = isinstance(start, int) and isinstance(end, int) and isinstance(step, int)
    cdef ct_dtype dtype = parsed.dtype_or(CT_I64 if whole else default_dtype)
    if dtype == CT_BOOL:
        raise NotImplementedError("arange: not defined for bool")
    if not whole and not is_float(dtype):
        exact = [as_int_if_whole(value) for value in (start, end, step)]
        if all([isinstance(value, int) and holds(CT_I64, value) for value in exact]):
            (start, end, step), whole = exact, True
    if not whole and not (c_isfinite(start) and c_isfinite(end) and c_isfinite((end - start) / (step or 1))):
        raise RuntimeError(f"arange: the range from {start} to {end} by {step} is not finite")
    if step == 0 or (end != start and (end < start) != (step < 0)):
        raise RuntimeError(f"arange: a step of {step} does not lead from {start} to {end}")
    count = -((start - end) // step) if whole else int(<object>c_ceil((end - start) / step))
    cdef Tensor out = new_vector(count, dtype, "arange")
    cdef int64_t first = parse_int(+start, "arange") if whole else 0, gap = parse_int(+step, "arange") if whole else 0
    cdef double real_first = start, real_gap = step
    cdef ct_sequence_call call = ct_sequence_call(
        CT_ARANGE_INT if whole else CT_ARANGE_FLOAT, &out.v, first, gap, real_first, real_gap
    )
    cdef Unlocked state = unlock(numel_of(out))
    status = ct_sequence(&call)
    relock(state, status, "arange")
    return parsed.finish(out)


cdef object parse_end(value, ct_dtype dtype):
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"linspace: an end must be a number or a 0-d tensor, not of shape {shape_of(value)}")
    value = parse_number(value, "linspace")
    if ct_kind_of(dtype) != CT_KIND_INT:
        return value
    if not (abs(value) < 2.0 ** 64 and holds(dtype, int(value))):
        raise RuntimeError(f"linspace: the end {value} overflows {dtype_name(dtype)}")
    return as_int_if_whole(value)


@_function
def linspace(start, end, steps, **options):
    """Return `steps` evenly spaced values from `start` to `end`, both included."""
    cdef Options parsed = parse_options(options, "linspace")
    cdef ct_dtype dtype = parsed.dtype_or(default_dtype)
    start, end = parse_end(start, dtype), parse_end(end, dtype)
    cdef bint whole = ct_kind_of(dtype) == CT_KIND_INT and isinstance(start, int) and isinstance(end, int)
    cdef int64_t first = start if whole else 0, last = end if whole else 0
    cdef double real_first = start, real_last = end
    cdef Tensor out = new_vector(steps, dtype, "linspace")
    cdef ct_sequence_call call = ct_sequence_call(
        CT_LINSPACE_INT if whole else CT_LINSPACE, &out.v, first, last, real_first, real_last
    )
    cdef Unlocked state = unlock(numel_of(out))
    status = ct_sequence(&call)
    relock(state, status, "linspace")
    return parsed.finish(out)


@_function
def eye(n, m=None, **options):
    """Return an `n` by `m` matrix with ones on its diagonal and zeros elsewhere."""
    cdef Tensor out = constant((n, n if m is None else m), 0, default_dtype, parse_options(options, "eye"))
    cdef Tensor diagonal = alias(out)
    diagonal.v.stride[0] += 1
    diagonal.v.shape.ndim, diagonal.v.shape.size[0] = 1, min(out.v.shape.size[0], out.v.shape.size[1])
    filled(diagonal, 1)
    return out
