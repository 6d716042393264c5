# `__torch_function__`: how a subclass of Tensor, or any other class, takes over the ops that are called on it.


cpdef object without_overrides(function, tuple args, dict kwargs):
    cdef bint previous = thread.overrides_disabled
    thread.overrides_disabled = True
    try:
        return function(*args, **kwargs)
    finally:
        thread.overrides_disabled = previous


cdef object as_class(result, cls):
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else result.as_subclass(cls)
    if not is_sequence(result):
        return result
    items = [as_class(item, cls) for item in result]
    return tuple_new(type(result), items) if isinstance(result, tuple) else items


def __torch_function__(cls, func, types, args=(), kwargs=None):
    """Run `func`, and return its tensors as instances of `cls`. A subclass overrides this to see each op on it."""
    for other in types:
        if not issubclass(cls, other):
            return NotImplemented
    result = without_overrides(func, tuple(args), dict(kwargs or {}))
    return as_class(result, cls) if cls._keeps_class else result


attach("__torch_function__", classmethod(__torch_function__))


cpdef bint overrides_ops(cls) except -1:
    handler = getattr(cls, "__torch_function__", None)
    return handler is not None and getattr(handler, "__func__", None) is not __torch_function__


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


cdef object call_overriders(func, list overriders, tuple args, dict kwargs):
    cdef tuple types = tuple([type(value) for value in overriders])
    for value in overriders:
        result = value.__torch_function__(func, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(f"{func.__name__}: no __torch_function__ of the types {types} implements it")
