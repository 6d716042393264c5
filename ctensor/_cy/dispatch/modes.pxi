# Modes, and the meta device.
#
# Note [Modes]. Under a mode, a thread's ops give their results no memory, and `launch` skips their kernels. So shapes,
# dtypes, names, strides and errors always come from the ordinary code. The meta device does no more than that. Any
# other mode observes: `finish` tells it of each primitive, whose results are its *stand-ins*, and it finds their values
# in a way of its own.


cdef class Mode:
    """The base of the modes."""

    cpdef observe(self, Primitive primitive, result, tuple operands, tuple params, str op):
        """Hear of `primitive.run(operands, params)`. Return None, or what the caller is to get, recorded already."""

    cpdef bint write(self, Tensor x, source, uint64_t newer_than, str op) except -1:
        """Hear of a `write_to`. Tell whether it is dealt with, its history included."""
        return False

    cpdef before_read(self, Tensor x, str op):
        """Hear that the values of `x` are about to reach Python."""

    cpdef settle(self, Tensor x):
        """Give `x` its lasting node and memory, since Python is about to see or change those."""

    cpdef step_aside(self, str reason):
        """Return the mode for work that is no list of primitives. A `reason` says why it cannot be part of a graph."""
        return self

    def holds_everywhere(self, condition):
        """Check the values of an argument."""
        return True if condition.all() else False

    def apply_function(self, function, args):
        """Run a custom Function."""
        return eagerly(function._apply, (args,))


cdef Mode META_MODE = Mode()
cdef str NO_VALUES = "the tensor has no values here: it is a sample of a `vmap`, or belongs to an unfinished `compile`"


cpdef inline Mode current_mode():
    return <Mode>thread.mode if process.watchers and thread.mode else None


cpdef Mode swap_mode(Mode mode):
    """Set the calling thread's mode, which the caller must keep alive, and return the previous one."""
    cdef Mode previous = current_mode()
    process.watchers += (mode is not None) - (previous is not None)
    process.quiet_watchers += (mode is not None and mode is not META_MODE)
    process.quiet_watchers -= (previous is not None and previous is not META_MODE)
    thread.mode = NULL if mode is None else <PyObject *>mode
    return previous


cdef inline bint is_observed() noexcept:
    return process.watchers and thread.mode and thread.mode != <PyObject *>META_MODE and not thread.in_primitive


cdef inline int settle(Tensor x) except -1:
    if is_observed():
        current_mode().settle(x)
    return 0


cpdef int interrupt(str reason) except -1:
    """Have the mode finish what it has put off, since state that no primitive describes is about to be used."""
    if is_observed():
        current_mode().step_aside(reason)
    return 0


cpdef object eagerly(function, tuple args, str reason=None):
    """Call `function` after an `interrupt`, and without the mode if that can step aside."""
    if not is_observed():
        return function(*args)
    previous = swap_mode(current_mode().step_aside(reason))
    try:
        return function(*args)
    finally:
        swap_mode(previous)


cdef int require_object(Tensor x, str op) except -1:
    """Call this before giving the storage of `x` to another object, or taking it away."""
    settle(x)
    if is_stand_in(x):
        raise RuntimeError(f"{op}: {NO_VALUES}")
    return 0


cdef int require_values(Tensor x, str op) except -1:
    """Call this before reading elements from Cython."""
    if is_observed():
        current_mode().before_read(x, op)
    if is_meta(x):
        raise NotImplementedError(f"{op}: a meta tensor has a shape but no values")
    return require_object(x, op)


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
    interrupt(None)
    process.default_dtype = (<DType>d).code
