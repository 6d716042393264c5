# The door that every public function and method is called through. It serves `out=` for those that do not,
# and hands the call to the tracer if there is one.

cdef object IN_PLACE = object()  # as `out`: write to the first argument, and record the write
# Views, casts and metadata make no new result to deliver. Nor do the `new_` methods take `out=`, nor in-place ones.
cdef frozenset TAKE_NO_OUT = frozenset(
    "view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze permute transpose swapaxes t movedim "
    "expand expand_as broadcast_to broadcast_tensors as_strided select narrow diagonal unfold split split_with_sizes "
    "tensor_split chunk unbind detach contiguous as_subclass refine_names align_to align_as "
    "to type type_as cpu cuda bool byte char short int long half bfloat16 float double as_tensor from_numpy "
    "from_dlpack new numpy item tolist size stride dim numel element_size storage_offset data_ptr is_contiguous "
    "is_floating_point is_complex is_tensor has_names broadcast_shapes backward retain_grad register_hook".split()
)


@cython.final
cdef class Operation:
    cdef void *vectorcall
    cdef object function
    cdef bint serves_out, is_factory
    cdef dict __dict__

    def __cinit__(self, function):
        self.vectorcall, self.function = <void *>call_operation, function
        code = function.__code__
        self.serves_out = "out" in code.co_varnames[:code.co_argcount + code.co_kwonlyargcount]
        self.serves_out |= "rename_map" in code.co_varnames  # where a keyword is a dim's name
        self.is_factory = "options" in code.co_varnames and code.co_flags & 8  # it takes **options
        self.__wrapped__ = function
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(self, name, getattr(function, name))

    def __get__(self, instance, owner):
        return self if instance is None else PyMethod_New(self, instance)

    def __call__(self, /, *args, **kwargs):
        return call_in_full(self, args, kwargs)

    def __repr__(self):
        return f"<ctensor function {self.__name__}>"

    def __reduce__(self):
        from ctensor._pickling import reduce_function

        return reduce_function(self)


cdef PyObject *call_operation(PyObject *self, PyObject **args, size_t count, PyObject *keywords) except NULL:
    if not tracing_threads and (keywords == NULL or "out" not in <tuple>keywords):
        returned = raw_vectorcall(<PyObject *>(<Operation>self).function, args, count, keywords)
        if returned == NULL:
            raise_as(<Operation>self)
        return returned
    cdef Py_ssize_t positional = PyVectorcall_NARGS(count), i
    result = call_in_full(
        <Operation>self,
        tuple([<object>args[i] for i in range(positional)]),
        {name: <object>args[positional + i] for i, name in enumerate(<tuple>keywords if keywords else ())},
    )
    Py_INCREF(result)
    return <PyObject *>result


cdef int raise_as(Operation operation) except -1:
    try:
        raise_pending()
    except TypeError as error:
        raise blamed_on(operation, error)
    return 0


cdef object blamed_on(Operation operation, error):
    """Cython's errors about arguments name the function as it was defined, often a shared closure, or not at all."""
    cdef str message = str(error), defined = f"{operation.function.__code__.co_name}() "
    if message.startswith(defined):
        error.args = (f"{operation.__name__}() {message.removeprefix(defined)}",)
    elif message.startswith("Argument '"):
        error.args = (f"{operation.__name__}: a{message[1:]}",)
    return error


cdef object call_in_full(Operation operation, tuple args, dict kwargs):
    if is_between_ops():
        return trace_call(operation, args, kwargs)
    try:
        return call_with_out(operation, args, kwargs)
    except TypeError as error:
        raise blamed_on(operation, error)


cdef object call_with_out(Operation operation, tuple args, dict kwargs):
    cdef str op = operation.__name__
    if "out" in kwargs and not operation.serves_out and (op in TAKE_NO_OUT or op.startswith("new_") or op[-1] == "_"):
        raise TypeError(f"{op}() got an unexpected keyword argument 'out'")
    out = None if operation.serves_out else kwargs.pop("out", None)
    if out is None:
        return operation.function(*args, **kwargs)
    if out is IN_PLACE:
        return update(parse_tensor(args[0], op), operation.function, args, kwargs, f"{op}_")
    if operation.is_factory and kwargs.get("dtype") is None:
        kwargs["dtype"] = parse_tensor(out, op).dtype
    return deliver(out, operation.function(*args, **kwargs), op)


cdef Operation any_operation = Operation(lambda: None)
enable_vectorcall(any_operation, &any_operation.vectorcall)


cdef object as_operation(value):
    """Wrap a function. Anything else passes."""
    return Operation(value) if hasattr(value, "__code__") else value
