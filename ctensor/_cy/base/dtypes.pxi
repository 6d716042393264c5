# The dtype objects, Python numbers as elements, and promotion.

import numpy as np

cdef object ndarray = np.ndarray, numpy_scalar = np.generic
cdef ct_dtype NO_DTYPE = CT_DTYPE_COUNT


@cython.final
cdef class DType:
    """The type of a tensor's elements, such as `ct.float32`."""

    cdef ct_dtype code
    cdef str name

    __module__ = "ctensor._core"  # or pickle would name whichever module it first finds the dtype in

    def __init__(self):
        raise TypeError("dtypes cannot be created; use ct.float32 and the like")

    @property
    def is_floating_point(self):
        return ct_is_float(self.code)

    @property
    def is_complex(self):
        return ct_is_complex(self.code)

    @property
    def is_signed(self):
        return ct_is_signed(self.code)

    @property
    def itemsize(self):
        return ct_itemsize(self.code)

    def to_real(self):
        """Return the dtype of the parts of a complex element, or a real dtype itself."""
        return DTYPES[ct_part_dtype(self.code)]

    def to_complex(self):
        """Return the complex dtype of this one's precision."""
        if not ct_is_differentiable(self.code):
            raise RuntimeError(f"to_complex: {self.name} has no complex counterpart")
        return DTYPES[ct_complex_dtype(self.code)]

    def __repr__(self):
        return f"{_types.shown_package}.{self.name}"

    def __reduce__(self):
        return self.name


cdef DType define_dtype(int code, str names):
    cdef DType dtype = DType.__new__(DType)
    dtype.code, dtype.name = <ct_dtype>code, names.split("=")[0]
    for name in names.split("="):
        export(name, dtype)
    return dtype


cdef str DTYPE_NAMES = (  # in the order of ct_dtype
    "bool uint8 int8 int16=short int32=int int64=long float16=half bfloat16 float32=float float64=double "
    "uint16 uint32 uint64 complex64=cfloat complex128=cdouble"
)
cdef tuple DTYPES = tuple([define_dtype(code, names) for code, names in enumerate(DTYPE_NAMES.split())])
export("dtype", DType)


cdef inline bint is_half(ct_dtype dtype) noexcept:
    return ct_is_float(dtype) and not ct_is_computed(dtype)


cdef object complex_forms():
    """Return the package that computes with complex numbers. It is imported at its first use."""
    global complex_package
    if complex_package is None:
        from ctensor import _complex
        complex_package = _complex
    return complex_package


cdef inline str dtype_name(ct_dtype dtype):
    return (<DType>DTYPES[dtype]).name


cdef ct_dtype parse_dtype_code(dtype, ct_dtype default, str op) except? CT_DTYPE_COUNT:
    if dtype is None:
        return default
    if type(dtype) is DType:
        return (<DType>dtype).code
    if dtype is float or dtype is int or dtype is type(True):
        return CT_F64 if dtype is float else CT_I64 if dtype is int else CT_BOOL
    if dtype is complex:
        return CT_C128
    raise TypeError(f"{op}: dtype must be a ctensor dtype, such as ct.float32, not {dtype!r}")


def parse_dtype(dtype, DType default not None, str op):
    return DTYPES[parse_dtype_code(dtype, default.code, op)]


def compute_dtype(DType dtype not None):
    return DTYPES[ct_compute_dtype(dtype.code)]


@public
def get_default_dtype() -> DType:
    """Return the dtype of a tensor made from Python floats."""
    return DTYPES[process.default_dtype]


@public
def promote_types(type1: DType, type2: DType) -> DType:
    """Return the smallest dtype that is of at least the size and the kind of both."""
    return DTYPES[ct_promote(type1.code, type2.code)]


cdef inline bint is_number(value) noexcept:
    return isinstance(value, (float, int, complex))


cdef inline ct_dtype number_dtype(number) noexcept:
    if isinstance(number, float):
        return process.default_dtype
    if not isinstance(number, int):
        return ct_complex_dtype(process.default_dtype)
    return CT_BOOL if number is True or number is False else CT_I64


cdef int store_complex(void *p, ct_dtype dtype, number, str op) except -1:
    cdef ct_dtype part = ct_part_dtype(dtype)
    cdef double real = number.real, imaginary = number.imag
    if imaginary != 0 and part == dtype and dtype != CT_BOOL:
        raise RuntimeError(f"{op}: the complex number {number} does not fit {dtype_name(dtype)}")
    ct_store_float(p, part, real != 0 or imaginary != 0 if dtype == CT_BOOL else real)
    if part != dtype:
        ct_store_float(<char *>p + ct_itemsize(part), part, imaginary)
    return 0


cdef inline int store_number(void *p, ct_dtype dtype, number, str op) except -1:
    """Store a Python number as a cast would."""
    cdef int overflow = 0
    cdef int64_t whole
    if isinstance(number, float):
        ct_store_float(p, dtype, <double>number)
        return 0
    if not isinstance(number, int) and isinstance(number, complex):
        return store_complex(p, dtype, number, op)
    whole = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow:
        ct_store_int(p, dtype, whole)
    elif dtype == CT_U64 and holds(dtype, number):
        ct_store_int(p, dtype, number - 2 - INT64_MAX - INT64_MAX)  # the int64 of the same bits
    elif ct_is_differentiable(dtype) and overflow > 0 and number.bit_length() <= 64:
        ct_store_float(p, dtype, <double>number)
    else:
        raise OverflowError(f"{op}: the number does not fit in 64 bits")
    return 0


cdef bint holds(ct_dtype dtype, number) except -1:
    """Tell whether `number` is within the range of an integer dtype. Other dtypes hold everything."""
    if ct_kind_of(dtype) != CT_KIND_INT or isinstance(number, (float, complex)):
        return True
    if dtype == CT_U64:
        return number >= 0 and number.bit_length() <= 64
    cdef int overflow = 0
    cdef int64_t whole = PyLong_AsLongLongAndOverflow(number, &overflow)
    cdef ct_scalar element
    ct_store_int(&element, dtype, whole)
    return not overflow and ct_load_int(&element, dtype) == whole


def dtype_holds(DType dtype not None, number):
    return holds(dtype.code, number)


def rounded_to(DType dtype not None, double number):
    cdef ct_scalar element
    ct_store_float(&element, dtype.code, number)
    return ct_load_float(&element, dtype.code)


cdef int store_exactly(void *p, ct_dtype dtype, number, str op) except -1:
    """Store a Python number that must not wrap around. As in PyTorch, a small negative one may go into uint8."""
    if not holds(dtype, number) and not (dtype == CT_U8 and -256 < number < 0):
        raise RuntimeError(f"{op}: the number overflows {dtype_name(dtype)}")
    return store_number(p, dtype, number, op)


cdef inline object load_number(const void *p, ct_dtype dtype):
    if ct_is_float(dtype):
        return ct_load_float(p, dtype)
    if ct_is_complex(dtype):
        return complex(ct_load_float(p, dtype), ct_load_float(<const char *>p + ct_itemsize(dtype) // 2, dtype))
    if dtype == CT_BOOL:
        return ct_load_int(p, dtype) != 0
    if dtype == CT_U64:
        return <uint64_t>ct_load_int(p, dtype)
    return ct_load_int(p, dtype)


# Note [uint64]: it is computed in int64. That has the right bits for moves, casts, equality and arithmetic that wraps
# around, but the wrong order from 2^63 on. So whatever depends on order, division included, is handed to this module.
cdef object unsigned_forms():
    from ctensor._ops import uint64 as module
    return module


cdef ct_dtype common_dtype(PyObject **operands, int count) noexcept:
    """Promote tensors and numbers. Dims outrank 0-d, which outranks a number, unless the lower is of a higher kind."""
    cdef ct_dtype[3] by_rank = [NO_DTYPE, NO_DTYPE, NO_DTYPE]
    cdef ct_dtype dtype, result = NO_DTYPE
    cdef int rank, i
    for i in range(count):
        if isinstance(<object>operands[i], Tensor):
            dtype, rank = (<Tensor>operands[i]).v.dtype, (<Tensor>operands[i]).v.shape.ndim == 0
        else:
            dtype, rank = number_dtype(<object>operands[i]), 2
        by_rank[rank] = dtype if by_rank[rank] == NO_DTYPE else ct_promote(by_rank[rank], dtype)
    for rank in range(3):
        dtype = by_rank[rank]
        if dtype != NO_DTYPE and (result == NO_DTYPE or ct_kind_of(dtype) > ct_kind_of(result)):
            result = ct_complex_dtype(result) if result != NO_DTYPE and ct_is_float(result) else dtype
    return result


cdef ct_dtype pair_dtype(a, b) noexcept:
    cdef PyObject *operands[2]
    operands[:] = [<PyObject *>a, <PyObject *>b]
    return common_dtype(operands, 2)
