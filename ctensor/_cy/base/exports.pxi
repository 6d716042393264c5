# How a name reaches the package and the Tensor class, and the words that signatures are written in.

__all__ = []

# Cython checks an argument that is annotated as a Tensor. These it leaves to the parsers, whose errors name the op.
# ctensor/_typing.py says what each stands for.
ctypedef object Any
ctypedef object Device
ctypedef object Dim
ctypedef object Dims
ctypedef object DTypeLike
ctypedef object Flag
ctypedef object Int
ctypedef object Ints
ctypedef object MemoryFormat
ctypedef object Number
ctypedef object Operand
ctypedef object Out
ctypedef object Real
ctypedef object Sizes
ctypedef object TensorList
ctypedef object Tensors
ctypedef object Text


cpdef export(str name, value):
    """Make `value` the package's `name`."""
    globals()[name] = value
    __all__.append(name)
    return value


def public(function):
    """Export a function that takes no tensors, and so need not be an op."""
    return export(function.__name__, function)


cpdef attach(str name, value):
    """Make `value` a member of Tensor, which Python would not allow."""
    (<dict>type_dict(Tensor))[name] = value
    PyType_Modified(Tensor)
    return value
