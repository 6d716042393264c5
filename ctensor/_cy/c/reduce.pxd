from ctensor._cy.c.base cimport ct_dims, ct_status
from ctensor._cy.c.dtype cimport ct_dtype
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/reduce/reduce.h":
    enum:
        CT_CHUNK
    ctypedef enum ct_reduction_op:
        CT_SUM, CT_MEAN, CT_PROD, CT_MIN, CT_MAX
    ctypedef struct ct_reduction:
        ct_reduction_op op
        ct_dtype dtype
        ct_dims dims
        const ct_view *x
        const ct_view *factor
        const ct_view *out
        const ct_view *positions
        bint squares
    ct_status ct_reduce(const ct_reduction *reduction)
