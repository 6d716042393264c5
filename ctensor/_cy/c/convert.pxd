from libc.stdint cimport int64_t

from ctensor._cy.c.dtype cimport ct_dtype

cdef extern from "core/convert.h":
    int64_t ct_load_int(const void *p, ct_dtype dtype)
    double ct_load_float(const void *p, ct_dtype dtype)
    void ct_store_int(void *p, ct_dtype dtype, int64_t x)
    void ct_store_float(void *p, ct_dtype dtype, double x)
