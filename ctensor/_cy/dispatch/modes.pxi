# Modes, and the meta device.
#
# Note [Modes]. A mode changes what the ops of one thread do, through three places that every op passes: the door may
# hand it the call, `launch` may skip the kernel, and `finish` may tell it of the primitive. So shapes, dtypes, names,
# strides and errors always come from the ordinary code. The meta device is the mode that only skips.


cdef class Mode:
    """The base of the modes. A subclass sets the flags, and overrides the methods that those switch on."""

    cdef public bint takes_calls    # `call` runs each op
    cdef public bint skips_kernels  # results get no memory
    cdef public bint observes       # `observe` hears of each primitive
    cdef public bint reserves       # results get address space, which reads as zeros, although kernels are skipped

    def call(self, op, args, kwargs):
        """Run a public op."""
        raise NotImplementedError

    def observe(self, primitive, results, operands, params):
        """Hear that `results` are those of `primitive.run(operands, params)`."""

    def before_read(self, op):
        """Hear that the values of a tensor are about to reach Python."""

    def interrupt(self, reason):
        """Hear that Python is about to read or change state which no primitive describes."""


cdef Mode META_MODE = Mode()
META_MODE.skips_kernels = True


cpdef inline Mode current_mode():
    return <Mode>thread.mode if process.watchers and thread.mode else None


cpdef Mode swap_mode(Mode mode):
    """Set the calling thread's mode, which the caller must keep alive, and return the previous one."""
    cdef Mode previous = current_mode()
    process.watchers += (mode is not None) - (previous is not None)
    thread.mode = NULL if mode is None else <PyObject *>mode
    return previous


cdef inline bint is_observed() noexcept:
    return process.watchers and thread.mode and (<Mode>thread.mode).observes and not thread.in_primitive


cdef inline bint skips_kernels() noexcept:
    return process.watchers and thread.mode and (<Mode>thread.mode).skips_kernels


cpdef int interrupt(str reason) except -1:
    if current_mode() is not None:
        current_mode().interrupt(reason)
    return 0


cdef int require_values(Tensor x, str op) except -1:
    """Call this before reading elements from Cython."""
    if current_mode() is not None:
        current_mode().before_read(op)
    if is_meta(x):
        raise NotImplementedError(f"{op}: a meta tensor has a shape but no values")
    return 0


cdef object only_element(Tensor x, str op, error=RuntimeError):
    if numel_of(x) != 1:
        raise error(f"{op}: expected a tensor of one element, not one of shape {shape_of(x)}")
    require_values(x, op)
    return load_number(x.v.data, x.v.dtype)


cdef object on_device(bint meta, function, tuple args, dict kwargs):
    """Call `function`, with its results on the meta device or else on the CPU."""
    if meta == (current_mode() is META_MODE):
        return function(*args, **kwargs)
    if meta:
        interrupt("it uses the meta device")
    previous = swap_mode(META_MODE if meta else None)
    try:
        return function(*args, **kwargs)
    finally:
        swap_mode(previous)


def swap_default_device(bint meta):
    """Choose whether the calling thread's factories default to the meta device, and tell whether they did."""
    cdef bint previous = thread.defaults_to_meta
    process.watchers += meta - previous
    thread.defaults_to_meta = meta
    return previous


@public
def set_default_dtype(d: Any, /) -> None:
    """Set the dtype of a tensor made from Python floats, and of a floating result of integers, for all threads."""
    if type(d) is not DType or not ct_is_float((<DType>d).code):
        raise TypeError(f"set_default_dtype: expected a floating dtype, not {d!r}")
    interrupt("it calls `set_default_dtype`")
    process.default_dtype = (<DType>d).code
