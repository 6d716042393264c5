# Copies, casts and fills.


cdef int copy_elements(const ct_view *to, const ct_view *source, str op, bint interruptible=True) except -1:
    cdef ct_copy_call call = ct_copy_call(to, source)
    cdef Unlocked state = unlock(ct_numel(&to.shape), interruptible)
    return relock(state, ct_run_copy(&call), op)


cdef inline void scalar_view(ct_view *view, void *element, ct_dtype dtype) noexcept:
    view.data, view.dtype, view.shape.ndim = <char *>element, dtype, 0


cdef Tensor filled(Tensor out, number, str op="fill"):
    cdef ct_scalar element
    cdef ct_view scalar
    store_exactly(&element, out.v.dtype, number, op)
    if is_tracing() and out.storage.references == 1:
        return note(out, "fill", (), (load_number(&element, out.v.dtype),))
    scalar_view(&scalar, &element, out.v.dtype)
    copy_elements(&out.v, &scalar, op)
    return out


cdef Tensor zeros_for(Tensor x):
    return filled(new_tensor(&x.v.shape, x.v.dtype, "zeros", None, &x.v), 0)


cdef Tensor zero_gradient(const ct_shape *shape, ct_dtype dtype):
    return filled(new_tensor(shape, dtype, "backward"), 0)


cdef Tensor raw_copy(Tensor x, ct_dtype dtype, const ct_view *model, str op):
    """Copy without recording."""
    cdef Tensor out = new_tensor(&x.v.shape, dtype, op, x, model)
    if is_tracing():
        return note(out, "copy", (x,))
    copy_elements(&out.v, &x.v, op)
    return out


cdef Tensor copy_with_layout(Tensor x, ct_dtype dtype, const ct_view *model):
    cdef str op = "clone" if dtype == x.v.dtype else "to_copy"
    cdef Tensor out = raw_copy(x, dtype, model, op)
    if is_float(dtype) and is_tracked(x):
        record(out, op, pass_through, (x,))
    return out


cdef inline Tensor copied(Tensor x, ct_dtype dtype, bint preserve_layout):
    return copy_with_layout(x, dtype, &x.v if preserve_layout else NULL)


cdef inline Tensor converted(Tensor x, ct_dtype dtype):
    return x if x.v.dtype == dtype else copied(x, dtype, True)


cdef inline Tensor as_contiguous(Tensor x):
    return x if ct_is_contiguous(&x.v) else copied(x, x.v.dtype, False)


cdef inline object widened(operand):
    """Return a 16-bit floating tensor in float32, and anything else as it is."""
    return converted(operand, CT_F32) if isinstance(operand, Tensor) and is_half((<Tensor>operand).v.dtype) else operand


@_public
def clone(Tensor input not None, *, memory_format=None):
    """Return a copy, through which gradients flow."""
    return copied(input, input.v.dtype, parse_preserves(memory_format, True, "clone"))


@_method
def contiguous(Tensor self not None, *, memory_format=None):
    """Return the tensor itself if it is contiguous, or else a contiguous copy."""
    if parse_preserves(memory_format, False, "contiguous") and not ct_is_contiguous(&self.v):
        raise RuntimeError("contiguous: preserve_format contradicts it")
    return as_contiguous(self)


@_method
def to(Tensor self not None, *args, dtype=None, device=None, non_blocking=False, copy=False, memory_format=None):
    """Return the tensor in another dtype, or itself if nothing changes and `copy` is not set.

    The forms are `to(dtype)`, `to(device, dtype)` and `to(other)`. Floats saturate to integers, and NaN gives 0.
    """
    rest = list(args)
    if rest and (rest[0] is None or isinstance(rest[0], (str, _types.device))):
        device = either(device, rest.pop(0), None, "to")
    if rest and not isinstance(rest[0], type(True)):
        target = rest.pop(0)
        dtype = either(dtype, target.dtype if isinstance(target, Tensor) else target, None, "to")
    if len(rest) > 2:
        raise TypeError("to: too many arguments")
    parse_flag(rest[0] if rest else non_blocking, "to")  # on the CPU every copy has finished when it returns
    check_device(device)
    cdef ct_dtype wanted = parse_dtype(dtype, self.v.dtype, "to")
    cdef bint preserves = parse_preserves(memory_format, True, "to")
    cdef bint must_copy = parse_flag(rest[1] if len(rest) == 2 else copy, "to")
    if must_copy or wanted != self.v.dtype or not (preserves or ct_is_contiguous(&self.v)):
        return copied(self, wanted, preserves)
    return self


@_method
def cpu(Tensor self not None, memory_format=None):
    """Return the tensor itself, unless `memory_format` calls for a copy."""
    return self if memory_format is None else to(self, memory_format=memory_format)


@_method
def cuda(Tensor self not None, device=None, non_blocking=False):
    """Raise an error: ctensor computes on the CPU."""
    check_device("cuda")


@_method
def type_as(Tensor self not None, Tensor other not None):
    """Return the tensor in the dtype of `other`."""
    return converted(self, other.v.dtype)


@_method
def as_subclass(Tensor self not None, cls):
    """Return a view that is an instance of the subclass `cls`."""
    cdef Tensor out = instance_of(cls)
    share(out, self)
    record_alias(out, self)
    return out


cdef int record_alias(Tensor out, Tensor x) except -1:
    """Make `out`, which shares the elements of `x`, a view of it."""
    set_base(out, x)
    out.labels = x.labels
    if is_tracked(x):
        record(out, "alias", pass_through, (x,))
    if is_tracing():
        note(out, "alias", (x,))
    return 0


cdef define_cast(str name, ct_dtype dtype):
    def cast(Tensor self not None, *, memory_format=None):
        return converted(self, dtype) if memory_format is None else to(self, DTYPES[dtype], memory_format=memory_format)

    attach(name, named(cast, name, f"Return the tensor as {dtype_name(dtype)}."))


for _code, _name in enumerate("bool byte char short int long half bfloat16 float double".split()):
    define_cast(_name, _code)
