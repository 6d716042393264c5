from libc.stdint cimport uint32_t

cdef extern from "core/base.h":
    enum:
        CT_MAX_DIMS, CT_NO_DIM, CT_CACHE_LINE
    ctypedef bint c_bool "bool"
    ctypedef enum ct_status:
        CT_OK, CT_NO_MEMORY, CT_OVERFLOW, CT_UNSUPPORTED, CT_CANCELLED, CT_OUT_OF_RANGE
    ctypedef uint32_t ct_dims
    bint ct_has_dim(ct_dims dims, int dim)
    ct_dims ct_dim_bit(int dim)
    ct_dims ct_all_dims(int ndim)
