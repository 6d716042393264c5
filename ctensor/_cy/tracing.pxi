# Where `ct.compile` listens. The rest of it is the package _compile.
#
# Note [Tracing]. While a thread traces, each public op goes through its tracer's `call`, which first runs it INSIDE.
# There a result gets address space but no memory, and a primitive that the graph can hold skips its kernel and
# `note`s what it would have computed. So shapes, dtypes, names, strides and errors come from the ordinary code. Any
# other kernel raises NotTraceable; the tracer then REHEARSES the op on zeros to learn its shapes, and keeps it whole.


cpdef enum _Stage:
    _NOT_TRACING, _BETWEEN_OPS, _INSIDE, _REHEARSING

cdef int tracing_threads = 0  # spares the others a thread-local read


class _NotTraceable(BaseException):
    """The op must be kept whole. With a reason, no graph can hold it at all."""


def _swap_tracer(tracer, int stage):
    """Set the calling thread's tracer and stage, and return the previous pair."""
    global trace_stage, thread_tracer, tracing_threads
    previous = <object>thread_tracer if trace_stage else None, trace_stage
    tracing_threads += (stage != _NOT_TRACING) - (trace_stage != _NOT_TRACING)
    trace_stage, thread_tracer = stage, <PyObject *>tracer
    return previous


def _is_in_trace():
    return tracing_threads != 0 and trace_stage != _NOT_TRACING


def _active_tracer():
    """Return the tracer of the Python code that is running, or None."""
    return <object>thread_tracer if is_between_ops() else None


cdef inline bint is_between_ops() noexcept:
    return tracing_threads and trace_stage == _BETWEEN_OPS


cdef inline bint is_tracing() noexcept:
    return tracing_threads and trace_stage == _INSIDE


cdef object trace_call(function, tuple args, dict kwargs=None):
    return (<object>thread_tracer).call(function, args, kwargs or {})


cdef Tensor note(Tensor out, str primitive, tuple operands, tuple details=()):
    getattr(<object>thread_tracer, primitive)(out, operands, *details)
    return out


cdef Tensor note_along(Tensor out, str op, tuple operands, ct_dims dims, details, int line=-1):
    """Note an op that treats all dims but `dims` as a batch. `_replay_along` runs it; `line` is its ct_line_op."""
    return note(out, "along", operands, (op, details, dims, False, line, 0))


cdef tuple KEEPDIM = (("keepdim", True),)  # among the keywords that `_replay_along` calls an op with


cdef Tensor note_collapse(Tensor out, str op, Tensor x, ct_dims dims, details, int line=-1, double constant=0):
    """Likewise, for an op that leaves `dims` with size 1."""
    return note(out, "along", (x,), (op, details, dims, True, line, constant))


cdef int keep_whole() except -1:
    """Leave an op that is being traced, before it touches an element."""
    if tracing_threads and trace_stage in (_BETWEEN_OPS, _INSIDE):
        raise _NotTraceable
    return 0


cdef int end_trace(str reason) except -1:
    """Have the rest of the traced function run eagerly, on real values."""
    if is_tracing():
        raise _NotTraceable(reason)
    if is_between_ops():
        (<object>thread_tracer).give_up(reason)
    return 0


cdef int before_reading(str op) except -1:
    """An op may read a number from its argument. The traced function itself may not."""
    return keep_whole() if is_tracing() else end_trace(f"`{op}` reads a tensor's value") if tracing_threads else 0


cdef int reserve(Tensor out, str op) except -1:
    cdef ct_storage *storage = ct_storage_reserve(numel_of(out) * ct_itemsize(out.v.dtype))
    if not storage:
        raise MemoryError(f"{op}: there is no address space to trace a tensor of shape {shape_of(out)}")
    out.storage, out.v.data = storage, storage.data
    return 0


def _stand_in(shape, DType dtype not None):
    """Return zeros that take no memory until they are written."""
    cdef Tensor out = blank(None)
    parse_shape(&out.v.shape, tuple(shape), "compile")
    out.v.dtype = dtype.code
    ct_set_contiguous_strides(&out.v)
    reserve(out, "compile")
    return out


def _geometry(Tensor x not None):
    """Return the storage's identity, the offset, the shape, the strides and the dtype."""
    strides = tuple([x.v.stride[d] for d in range(x.v.shape.ndim)])
    offset = (x.v.data - x.storage.data) // ct_itemsize(x.v.dtype)
    return <uintptr_t>x.storage, offset, shape_of(x), strides, DTYPES[x.v.dtype]


def _is_tracked(x):
    return is_tracked(x)


def _become(Tensor x not None, Tensor real not None):
    """Give a tensor that was made while tracing the elements and the history that it stood for."""
    cdef Node node = node_of(real)
    cdef Tensor old = alias(x)
    keep_until_idle(old)
    ct_storage_release(x.storage)
    x.storage = ct_storage_retain(real.storage)
    take_view(x, &real.v)
    x.node, x.base, x.rewrites = node, real.base, real.rewrites
    if node is not None and node.keeper is not None:
        node.keeper = weak_reference(x)
