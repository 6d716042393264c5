# Copies and casts.


cdef Tensor copy_with_layout(Tensor x, ct_dtype dtype, const ct_view *model):
    cdef str op = "clone" if dtype == x.v.dtype else "to_copy"
    cdef Tensor out = raw_copy(x, dtype, model, op)
    return finish(out, COPY, (x,), (DTYPES[dtype], model != NULL), op) if is_watched(x) else out


cdef inline Tensor copied(Tensor x, ct_dtype dtype, bint preserves_layout):
    return copy_with_layout(x, dtype, &x.v if preserves_layout else NULL)


cdef Primitive COPY = built_in(
    "copy", families.POINTWISE, lambda x, dtype, preserves: copied(x, (<DType?>dtype).code, preserves), pass_through
)


cdef inline Tensor converted(Tensor x, ct_dtype dtype):
    return x if x.v.dtype == dtype else copied(x, dtype, True)


cpdef inline object widened(operand):
    """Return a 16-bit floating tensor in float32, and anything else as it is."""
    return converted(operand, CT_F32) if isinstance(operand, Tensor) and is_half((<Tensor>operand).v.dtype) else operand


cdef Tensor moved(Tensor x, bint to_meta, ct_dtype dtype, bint preserves_layout):
    return on_device(to_meta, COPY.run, ((x,), (DTYPES[dtype], preserves_layout)), {})


@op(method=True, out=True)
def clone(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return a copy, through which gradients flow."""
    if parse_channels_last(memory_format, input.v.shape.ndim, "clone"):
        return _layouts.channels_last_copy(input)
    return copied(input, input.v.dtype, parse_preserves(memory_format, True, "clone"))


@op(function=False, method=True)
def contiguous(self: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return the tensor itself if it is contiguous, or else a contiguous copy."""
    if parse_channels_last(memory_format, self.v.shape.ndim, "contiguous"):
        return self if _layouts.is_dense_channels_last(self) else _layouts.channels_last_copy(self)
    if parse_preserves(memory_format, False, "contiguous") and not ct_is_contiguous(&self.v):
        raise RuntimeError("contiguous: preserve_format contradicts it")
    return self if ct_is_contiguous(&self.v) else copied(self, self.v.dtype, False)


@op(function=False, method=True)
def to(
    self: Tensor, *args: Any, dtype: DTypeLike | None = None, device: Device | None = None, non_blocking: Flag = False,
    copy: Flag = False, memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Return the tensor in another dtype or on another device, or itself if nothing changes and `copy` is not set.

    The forms are `to(dtype)`, `to(device, dtype)` and `to(other)`. Floats saturate to integers, and NaN gives 0.
    """
    if len(args) == 1 and type(args[0]) is DType and dtype is None:
        dtype = args[0]
    elif args:
        device, dtype, non_blocking, copy = _arguments.bind_to_arguments(args, device, dtype, non_blocking, copy)
    parse_flag(non_blocking, "to")  # on the CPU every copy has finished when it returns
    cdef ct_dtype wanted = parse_dtype_code(dtype, self.v.dtype, "to")
    cdef bint preserves = parse_preserves(memory_format, True, "to")
    cdef bint must_copy = parse_flag(copy, "to")
    if parse_channels_last(memory_format, self.v.shape.ndim, "to"):
        out = to(self, dtype=dtype, device=device)
        is_ready = _layouts.has_channels_last(out) and not (must_copy and out is self)
        return out if is_ready else _layouts.channels_last_copy(out)
    if device is not None and names_meta(device) != is_meta(self):
        return moved(self, not is_meta(self), wanted, preserves)
    if must_copy or wanted != self.v.dtype or not (preserves or ct_is_contiguous(&self.v)):
        return copied(self, wanted, preserves)
    return self


cdef define_cast(str name, ct_dtype dtype):
    def cast(self: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
        return converted(self, dtype) if memory_format is None else to(self, DTYPES[dtype], memory_format=memory_format)

    cast.__doc__ = f"Return the tensor as {dtype_name(dtype)}."
    op(name=name, function=False, method=True)(cast)


for _code, _name in enumerate("bool byte char short int long half bfloat16 float double".split()):
    define_cast(_name, _code)
define_cast("cfloat", CT_C64)
define_cast("cdouble", CT_C128)
