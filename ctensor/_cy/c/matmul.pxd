from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.dtype cimport ct_dtype
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/matmul/matmul.h":
    ctypedef enum ct_update:
        CT_OVERWRITE, CT_ADD_TO, CT_SUBTRACT_FROM
    ctypedef struct ct_matmul_call:
        const ct_view *out
        const ct_view *a
        const ct_view *b
        const ct_view *bias
        ct_update update
        bint is_inner_product
    ct_status ct_matmul(const ct_matmul_call *call)
    int64_t ct_spin_fmas(ct_dtype dtype, int64_t rounds) nogil

cdef extern from "ops/matmul/int8.h":
    ctypedef struct ct_int8_call:
        const ct_view *out
        const ct_view *x
        const ct_view *weight
        const ct_view *scale
        const ct_view *bias
    bint ct_int8_accepts(const ct_int8_call *call)
    ct_status ct_int8_linear(const ct_int8_call *call)
