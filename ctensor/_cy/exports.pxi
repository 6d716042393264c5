# How a function becomes public. Most are written once, and serve both as `ct.f(x)` and as `x.f()`.
#
# One whose name is a builtin's is defined as `sum_op`, so that the builtin keeps its meaning in the extension.

__all__ = []


cdef export(str name, value):
    value = globals()[name] = as_operation(value)
    __all__.append(name)
    return value


cdef attach(str name, value):
    value = (<dict>TYPE_DICT(Tensor))[name] = as_operation(value)
    PyType_Modified(Tensor)
    return value


cdef named(f, str name, doc=None):
    f.__name__ = f.__qualname__ = name
    if doc is not None:
        f.__doc__ = doc
    return f


def _function(f):
    """Export `f` from the package."""
    return export(f.__name__.removesuffix("_op"), named(f, f.__name__.removesuffix("_op")))


def _operation(f):
    """Let a function of a Python module take `out=`."""
    return as_operation(f)


def _method(f):
    """Make `f` a method of Tensor."""
    return attach(f.__name__.removesuffix("_op"), named(f, f.__name__.removesuffix("_op")))


def _public(f):
    """Make `f` both a function of the package and a method of Tensor."""
    return _method(_function(f))


cdef synonyms(f, str names):
    for name in names.split():
        f = attach(name, export(name, f))
    return f
