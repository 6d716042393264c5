# The object that an op is. ctensor/_registry.py has the decorator `@op`, which makes and publishes it.


@cython.final
cdef class Op:
    """What `@op` makes of a function. Its attributes are that decorator's arguments; the door reads those below."""

    cdef void *vectorcall
    cdef readonly object implementation
    cdef readonly str name
    cdef public bint direct, view, factory, bypasses_overrides, takes_complex
    cdef public bint copies_out            # the door takes `out=`, and copies the result there
    cdef public Op out_of_place            # of an in-place form
    cdef public dict tensor_parameters     # of a Python function: whether None will do for each
    cdef public uint64_t tensor_positions  # a bit for each of those that may be given by position
    cdef dict __dict__

    def __cinit__(self, implementation, str name):
        self.vectorcall, self.implementation, self.name = <void *>call_op, implementation, name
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
        """Make a call that has passed the door."""
        return call_with_keywords(self, args, dict(kwargs))

    def run_in_place(self, /, *args, **kwargs):
        """The function of this op's in-place form."""
        return call_in_place(self, args, kwargs)


cdef Op any_op = Op(print, "any_op")
enable_vectorcall(any_op, &any_op.vectorcall, True)  # this changes the class, and so every op

from ctensor._registry import all_ops, op, ops_by_name  # only now, since that module imports the class
