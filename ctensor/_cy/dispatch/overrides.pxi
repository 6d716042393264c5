# `__torch_function__`: how a subclass of Tensor, or any other class, takes over the ops that are called on it.
# The default handler is in _ops/subclasses.py.


cpdef object without_overrides(function, tuple args, dict kwargs):
    cdef bint previous = thread.overrides_disabled
    thread.overrides_disabled = True
    try:
        return function(*args, **kwargs)
    finally:
        thread.overrides_disabled = previous


cpdef bint is_pytorchs(function) except -1:
    """PyTorch asks by the same protocol. Its handlers and ours would pass each other's functions back and forth."""
    home = getattr(getattr(function, "__objclass__", function), "__module__", None)
    return type(function) is not Op and isinstance(home, str) and home.partition(".")[0] == "torch"


cpdef bint overrides_ops(cls) except -1:
    handler = getattr(cls, "__torch_function__", None)
    if handler is None or getattr(handler, "__func__", None) is Tensor.__torch_function__.__func__:
        return False
    return not is_pytorchs(handler)


cdef int traits_of(cls) except -1:
    return OVERRIDES_OPS if overrides_ops(cls) else SPREADS_CLASS if cls._keeps_class else 0


cdef list find_overriders(values, bint foreign, list found, int depth=2):
    """Add one instance of each overriding class to `found`, a subclass before its bases. Return `found`.

    Objects that are no tensors count only if `foreign`.
    """
    for value in values:
        if is_sequence(value):
            if depth:
                find_overriders(value, foreign, found, depth - 1)
        elif (<Tensor>value).traits == OVERRIDES_OPS if isinstance(value, Tensor) else (
            foreign and overrides_ops(type(value))
        ):
            if type(value) not in [type(other) for other in found]:
                bases = [i for i, other in enumerate(found) if isinstance(value, type(other))]
                found.insert(bases[0] if bases else len(found), value)
    return found
