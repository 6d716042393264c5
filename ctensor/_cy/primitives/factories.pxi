# Tensors that are made from nothing: constants, and the launcher of the ranges in _ops/ranges.py.


cdef Tensor filled(const ct_shape *shape, ct_dtype dtype, value, str op, const ct_view *model=NULL, Tensor like=None):
    """Return a tensor full of `value`, or uninitialised if that is None. Under `vmap` it has a batch if `like` has."""
    cdef Tensor out = uninitialised(shape, dtype, op, model)
    if value is not None and shape.ndim == 0 and not process.watchers:
        store_exactly(out.v.data, dtype, value, op)
    elif value is not None:
        fill_elements(out, value, NEW_RESULT, op)
    if not is_observed():
        return out
    params = shape_of(out), DTYPES[dtype], value
    replacement = current_mode().observe(FILL, out, () if like is None else (like,), params, op)
    return out if replacement is None else replacement


cdef Tensor scalar_tensor(number, ct_dtype dtype, str op):
    cdef ct_shape shape
    shape.ndim = 0
    return filled(&shape, dtype, number, op)


def number_as_tensor(number, DType dtype not None, str op):
    return scalar_tensor(number, dtype.code, op)


def result_like(Tensor x not None, DType dtype not None, bint keeps_layout):
    """Return an uninitialised result for a launcher to fill."""
    return uninitialised(&x.v.shape, dtype.code, "empty", &x.v if keeps_layout else NULL)


cpdef Tensor constant(tuple sizes, value, dtype, DType default, str op, Tensor like=None):
    cdef ct_shape shape
    parse_shape(&shape, sizes, op)
    return filled(&shape, parse_dtype_code(dtype, default.code, op), value, op, NULL, like)


cpdef Tensor constant_like(Tensor x, value, dtype, memory_format, str op):
    cdef const ct_view *model = &x.v if parse_preserves(memory_format, True, op) else NULL
    cdef ct_view order
    if parse_channels_last(memory_format, x.v.shape.ndim, op):
        model = channels_last_model(&order, &x.v.shape)
    return with_names(filled(&x.v.shape, parse_dtype_code(dtype, x.v.dtype, op), value, op, model, x), x.dim_names)


cdef Primitive FILL = built_in(
    "fill", families.FILL, lambda *args: constant(args[-3], args[-1], args[-2], args[-2], "fill"), NULL, (), 0
)
# Values that come from outside. Only modes hear of it, and it cannot be run again.
cdef Primitive CONSTANT = built_in("constant", families.OPAQUE, None, NULL, (), 0)


cdef define_constant(str name, value, str what):
    cdef str like_name = f"{name}_like", new_name = f"new_{name}"

    def plain(*sizes: Sizes, size: Ints | None = None, dtype: DTypeLike | None = None) -> Tensor:
        return constant(spread(sizes, size, name), value, dtype, DTYPES[process.default_dtype], name)

    def like(input: Tensor, *, memory_format: MemoryFormat | None = None, dtype: DTypeLike | None = None) -> Tensor:
        return constant_like(input, value, dtype, memory_format, like_name)

    def new(self: Tensor, *sizes: Sizes, size: Ints | None = None, dtype: DTypeLike | None = None) -> Tensor:
        return constant(spread(sizes, size, new_name), value, dtype, DTYPES[self.v.dtype], new_name, self)

    plain.__doc__ = f"Return {what} of the given shape."
    like.__doc__ = f"Return {what} with the shape, dtype and layout of `input`."
    new.__doc__ = f"Return {what} of the given shape, with this tensor's dtype."
    if value is not None:
        op(name=name, factory=True, out=True)(plain)
    op(name=like_name, factory=True, out=True)(like)
    op(name=new_name, factory=True, function=False, method=True)(new)


define_constant("empty", None, "an uninitialised tensor")
define_constant("zeros", 0, "zeros")
define_constant("ones", 1, "ones")


@op(factory=True, out=True)
def empty(
    *sizes: Sizes, size: Ints | None = None, memory_format: MemoryFormat | None = None, dtype: DTypeLike | None = None
) -> Tensor:
    """Return an uninitialised tensor of the given shape."""
    if parse_preserves(memory_format, False, "empty"):
        raise RuntimeError("empty: there is no tensor whose memory format could be preserved")
    cdef Tensor out = constant(spread(sizes, size, "empty"), None, dtype, DTYPES[process.default_dtype], "empty")
    return constant_like(out, None, None, memory_format, "empty") if channels_last_rank(memory_format) else out


def launch_sequence(str op not None, length, DType dtype not None, a, b):
    """Return an `arange` from a by b, or a `linspace` from a to b. It is exact if both are ints."""
    cdef Tensor out = uninitialised_vector(length, dtype.code, op)
    cdef bint whole = isinstance(a, int) and isinstance(b, int)
    cdef ct_sequence_call call = ct_sequence_call(CT_ARANGE_FLOAT, &out.v, a if whole else 0, b if whole else 0, a, b)
    if op == "linspace":
        call.kind = CT_LINSPACE_INT if whole else CT_LINSPACE
    elif whole:
        call.kind = CT_ARANGE_INT
    launch(<void *>ct_sequence, &call, numel_of(out), NEW_RESULT, op, out)
    return out
