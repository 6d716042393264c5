# The door that every call of an op passes, operators included.
#
# It serves `out=`, `axis=`, `keepdims=`, the factories' options, the in-place forms and the complex ones. While anyone
# watches, it is also where a subclass overrides a call, and where the device of the results is chosen.

cdef object IN_PLACE_MARK = object()  # as `out`: write to the first argument, and record the write
IN_PLACE = IN_PLACE_MARK
cdef frozenset DOOR_KEYWORDS = frozenset("out axis keepdims device names requires_grad layout pin_memory".split())
cdef tuple ONLY_OUT = ("out",)


cdef inline bint needs_door() noexcept:
    return process.watchers != process.quiet_watchers


cdef PyObject *call_op(PyObject *op, PyObject **args, size_t flagged_count, PyObject *keywords) except NULL:
    """Pass the commonest calls straight to the function, and the others to `call_in_full`."""
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count), i
    cdef PyObject *returned
    cdef bint is_plain = not needs_door() and has_plain_arguments(<Op>op, args, count, keywords)
    if is_plain:
        if process.watchers and not thread.op:
            thread.op = op
            returned = pass_on(<Op>op, args, count, keywords)
            thread.op = NULL
        else:
            returned = pass_on(<Op>op, args, count, keywords)
        if returned:
            return returned
    error = pending_type_error() if is_plain else None
    cdef tuple positional = tuple([<object>args[i] for i in range(count)])
    cdef dict named = {name: <object>args[count + i] for i, name in enumerate(<tuple>keywords if keywords else ())}
    result = recover(<Op>op, positional, named, error) if is_plain else call_in_full(<Op>op, positional, named)
    Py_INCREF(result)
    return <PyObject *>result


cdef inline bint has_plain_arguments(Op op, PyObject **args, Py_ssize_t count, PyObject *keywords) except -1:
    for i in range(min(count, 64) if op.tensor_positions else 0):
        if op.tensor_positions >> i & 1 and not isinstance(<object>args[i], Tensor):
            return False
    for name in <tuple>keywords if keywords else ():
        if name in DOOR_KEYWORDS or name in op.tensor_parameters:
            return False
    for i in range(0 if op.takes_complex else count + (len(<tuple>keywords) if keywords else 0)):
        if type(<object>args[i]) is not int and holds_complex(<object>args[i]):  # sizes and dims skip the call
            return False
    return True


cdef inline PyObject *pass_on(Op op, PyObject **args, Py_ssize_t count, PyObject *keywords) noexcept:
    """Call the function. The in-place form of a `direct` op calls that op's, with the mark as `out`."""
    cdef PyObject *with_out[3]
    if op.out_of_place is None or not op.out_of_place.direct or keywords or not 1 <= count <= 2:
        return raw_vectorcall(<PyObject *>op.implementation, args, count, keywords)
    if op.out_of_place.tensor_positions:
        return raw_vectorcall(<PyObject *>op.implementation, args, count, keywords)
    with_out[0], with_out[1] = args[0], args[count - 1]
    with_out[count] = <PyObject *>IN_PLACE_MARK
    return raw_vectorcall(<PyObject *>op.out_of_place.implementation, with_out, count, <PyObject *>ONLY_OUT)


cdef object pending_type_error():
    """Return the exception that is set if it is a TypeError, and raise any other."""
    try:
        raise_pending()
    except TypeError as error:
        return error


cdef object recover(Op op, tuple args, dict kwargs, error):
    """An argument of the wrong type may override the op. Or else the error is raised, with the op's name in it."""
    cdef list overriders = []
    if not thread.op and not thread.overrides_disabled:
        find_overriders(kwargs.values(), True, find_overriders(args, True, overriders))
    if overriders:
        return _arguments.call_overriders(op, overriders, args, kwargs)
    _arguments.name_op_in_error(op, error)
    raise error


cdef object call_in_full(Op op, tuple args, dict kwargs):
    cdef list overriders
    cdef PyObject *outer = thread.op
    if needs_door() and not thread.in_primitive:
        if not outer and not thread.overrides_disabled and not op.bypasses_overrides:
            overriders = find_overriders(kwargs.values(), False, find_overriders(args, False, []))
            if overriders:
                return _arguments.call_overriders(op, overriders, args, kwargs)
    cdef object meta = chosen_device(op, args, kwargs)
    thread.op = outer if outer else <PyObject *>op
    try:
        if meta is None:
            return call_with_keywords(op, args, dict(kwargs))
        return on_device(meta, op.run, (args, kwargs), {})
    except TypeError as error:
        failure = error
    finally:
        thread.op = outer
    try:
        return recover(op, args, kwargs, failure)
    finally:
        failure = None  # its traceback holds the arguments


def within_op(function, tuple args not None):
    """Call `function` as an op would: neither an override nor the default device applies."""
    cdef PyObject *outer = thread.op
    thread.op = <PyObject *>any_op
    try:
        return function(*args)
    finally:
        thread.op = outer


cdef object chosen_device(Op op, tuple args, dict kwargs):
    """Tell whether the results are to be meta tensors, or return None if that is as the caller has it."""
    if op.factory and kwargs.get("device") is not None:
        return names_meta(kwargs["device"])
    if not needs_door():
        return None
    if holds_meta(args) or holds_meta(tuple(kwargs.values())):
        return True
    if op.factory and thread.defaults_to_meta and not thread.op and not (args and isinstance(args[0], Tensor)):
        return True
    return None


cdef object call_with_keywords(Op op, tuple args, dict kwargs):
    """Call the function, and serve the keywords that it does not know. `kwargs` is used up."""
    if "axis" in kwargs or "keepdims" in kwargs:
        args = _arguments.rename_numpy_keywords(op, args, kwargs)
    if op.tensor_parameters:
        for name, value in (*zip(op.positional_parameters, args), *kwargs.items()):
            if name in op.tensor_parameters and not isinstance(value, Tensor):
                if value is not None or not op.tensor_parameters[name]:
                    raise TypeError(f"{op.name}: expected a tensor as {name}, not {type(value).__name__}")
    out = kwargs.pop("out", None) if op.copies_out else None
    if op.factory and out is not None and kwargs.get("dtype") is None:
        kwargs["dtype"] = parse_tensor(out, op.name).dtype
    function = op.implementation
    if not op.takes_complex and (holds_complex(args) or (kwargs and holds_complex(tuple(kwargs.values())))):
        function = complex_forms().form_of(op, (*args, *kwargs.values()))
    result = call_factory(op, function, args, kwargs) if op.factory else function(*args, **kwargs)
    return result if out is None else deliver(out, result, op.name)


cdef Tensor call_factory(Op op, function, tuple args, dict kwargs):
    kwargs.pop("device", None)
    layout, pin_memory, names = kwargs.pop("layout", None), kwargs.pop("pin_memory", None), kwargs.pop("names", None)
    cdef bint requires_grad = parse_flag(kwargs.pop("requires_grad", False), op.name)
    if layout is not None or pin_memory is not None:
        _arguments.check_factory_options(layout, pin_memory, op.name)
    cdef Tensor out = function(*args, **kwargs)
    if names is not None:
        set_names(out, names, op.name)
    if requires_grad:
        set_requires_grad(out, True)
    return out


cdef object call_in_place(Op op, tuple args, dict kwargs):
    """Serve the in-place form of `op`."""
    cdef str name = op.in_place.name
    if "out" in kwargs:
        raise TypeError(f"{name}() got an unexpected keyword argument 'out'")
    cdef Tensor x = parse_tensor(args[0] if args else kwargs.get("input"), name)
    if op.direct:
        kwargs["out"] = IN_PLACE_MARK
        return call_with_keywords(op, args, kwargs)
    return (become_view if op.view else update)(x, op, args, kwargs)


cdef object operate(str name, a, b):
    """Serve a binary operator."""
    left, right = try_operand(a), try_operand(b)
    if left is not None and right is not None:
        return (<dict>ops_by_name)[name](left, right)
    if thread.op or thread.overrides_disabled or not overrides_ops(type(a if left is None else b)):
        return NotImplemented
    return _arguments.call_overriders((<dict>ops_by_name)[name], find_overriders((a, b), True, []), (a, b), {})
