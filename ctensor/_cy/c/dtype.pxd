from libc.stdint cimport int64_t

cdef extern from "core/dtype.h":
    ctypedef enum ct_dtype:
        CT_BOOL, CT_U8, CT_I8, CT_I16, CT_I32, CT_I64, CT_F16, CT_BF16, CT_F32, CT_F64, CT_U16, CT_U32, CT_U64,
        CT_C64, CT_C128, CT_DTYPE_COUNT
    ctypedef enum ct_kind:
        CT_KIND_BOOL, CT_KIND_INT, CT_KIND_FLOAT, CT_KIND_COMPLEX
    ctypedef struct ct_scalar:
        pass
    int64_t ct_itemsize(ct_dtype dtype)
    ct_kind ct_kind_of(ct_dtype dtype)
    bint ct_is_float(ct_dtype dtype)
    bint ct_is_complex(ct_dtype dtype)
    bint ct_is_signed(ct_dtype dtype)
    bint ct_is_differentiable(ct_dtype dtype)
    bint ct_is_computed(ct_dtype dtype)
    ct_dtype ct_compute_dtype(ct_dtype dtype)
    ct_dtype ct_part_dtype(ct_dtype dtype)
    ct_dtype ct_complex_dtype(ct_dtype dtype)
    ct_dtype ct_promote(ct_dtype a, ct_dtype b)
