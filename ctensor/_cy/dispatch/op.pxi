# An op is a typed function with declared traits. The stub and the reference are written from the registry here.

from types import FunctionType

cdef dict OPS = {}  # the functions and the methods, by name
all_ops = []


@cython.final
cdef class Op:
    """What `@op` makes of a function. Its attributes are that decorator's arguments."""

    cdef void *vectorcall
    cdef readonly object implementation
    cdef readonly str name, module, axis
    cdef readonly tuple aliases
    cdef readonly bint function, method, out, direct, keepdims, factory, view, bypasses_overrides
    cdef readonly Op in_place, out_of_place  # each form knows the other
    cdef dict tensor_parameters              # of a Python function: whether None will do for each
    cdef uint64_t tensor_positions           # a bit for each of those that may be given by position
    cdef dict __dict__

    def __cinit__(self, implementation, str name):
        self.vectorcall, self.implementation, self.name = <void *>call_op, implementation, name
        self.aliases, self.tensor_parameters = (), {}
        self.__name__, self.__qualname__, self.__doc__ = name, name, implementation.__doc__

    def __get__(self, instance, owner):
        return self if instance is None else PyMethod_New(self, instance)

    def __call__(self, /, *args, **kwargs):
        return call_in_full(self, args, kwargs)

    def __repr__(self):
        return f"<ctensor function {self.name}>"

    def __reduce__(self):
        return self.__qualname__  # in `__module__`

    @property
    def __signature__(self):
        from ctensor._signatures import signature_of
        return signature_of(self)

    def run(self, tuple args not None, dict kwargs not None):
        """Make a call that a mode has taken."""
        return call_with_keywords(self, args, dict(kwargs))


def op(
    *, bint function=True, bint method=False, bint inplace=False, bint inplace_function=False, bint out=False,
    bint direct=False, bint view=False, bint factory=False, str axis=None, bint keepdims=False, str aliases="",
    str name=None, str module=None, bint bypasses_overrides=False,
):
    """Make a typed function an op. An argument that is annotated as `Tensor` or `Tensor | None` is checked.

    function, method: whether it is `ct.name`, and whether it is `Tensor.name`. Each of `aliases` is too.
    inplace: it has the method `name_`, which writes to its first argument. With `inplace_function`, so has `ct`.
    out: it takes `out=`, and its result is then copied there.
    direct: the function takes `out` itself, to spare that copy. It passes it on, without looking, to a primitive.
    view: its result is a view, so its in-place form changes which elements the tensor stands for.
    factory: it takes `device`, `names`, `requires_grad`, `layout` and `pin_memory`, and has a keyword `dtype`.
    axis, keepdims: the parameter that NumPy's `axis=` stands for; and whether `keepdims=` stands for `keepdim`.
    name: its name, if the function cannot have that since it is a builtin's.
    module: the public module, such as "nn.functional", that imports it. It is then no member of `ct` itself.
    bypasses_overrides: no `__torch_function__` sees it, so one may call it on its own arguments.
    """
    def define(implementation):
        cdef Op defined = Op(implementation, name or implementation.__name__), writer
        defined.function, defined.method, defined.module = function and module is None, method, module
        defined.out, defined.direct, defined.view, defined.factory = out or direct, direct, view, factory
        defined.axis, defined.keepdims, defined.aliases = axis, keepdims, tuple(aliases.split())
        defined.bypasses_overrides = bypasses_overrides
        if isinstance(implementation, FunctionType):  # Cython checks those of its own functions
            find_tensor_parameters(defined)
            implementation.__qualname__ = defined.name  # which Python's errors about arguments quote
        if inplace or inplace_function:
            writer = Op(lambda *args, **kwargs: call_in_place(defined, args, kwargs), f"{defined.name}_")
            writer.__doc__ = f"The in-place form of `{defined.name}`."
            writer.aliases = tuple([f"{other}_" for other in defined.aliases])
            writer.function, writer.method = inplace_function, True
            defined.in_place, writer.out_of_place = writer, defined
            publish(writer)
        return publish(defined)

    return define


cdef Op publish(Op op):
    for name in (op.name, *op.aliases):
        if op.function:
            OPS[name] = export(name, op)
        if op.method:
            OPS[name] = attach(name, op)
    if op.function or op.method or op.module is not None:
        op.__module__ = "ctensor" if op.module is None else f"ctensor.{op.module}"
        op.__qualname__ = f"Tensor.{op.name}" if op.method and not op.function else op.name
        all_ops.append(op)
    else:
        op.__module__ = op.implementation.__module__
    return op


cdef tuple positional_parameters(Op op):
    code = op.implementation.__code__
    return code.co_varnames[:code.co_argcount]


cdef int find_tensor_parameters(Op op) except -1:
    for name, annotation in op.implementation.__annotations__.items():
        if name != "return" and (annotation is Tensor or annotation in ("Tensor", "Tensor | None")):
            op.tensor_parameters[name] = annotation == "Tensor | None"
    for position, name in enumerate(positional_parameters(op)):
        op.tensor_positions |= <uint64_t>(name in op.tensor_parameters) << <int>position
    return 0


cdef Op any_op = Op(op, "op")
enable_vectorcall(any_op, &any_op.vectorcall, True)
