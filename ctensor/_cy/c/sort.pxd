from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/sort/sort.h":
    ctypedef enum ct_sort_op:
        CT_RANKS, CT_MEDIAN, CT_NANMEDIAN
    ctypedef struct ct_sort_call:
        ct_sort_op op
        int dim
        bint descending
        int64_t first
        const ct_view *x
        const ct_view *values
        const ct_view *positions
    ct_status ct_sort(const ct_sort_call *call)
