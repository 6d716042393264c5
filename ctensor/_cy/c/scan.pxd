from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.dtype cimport ct_dtype
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/scan/scan.h":
    ctypedef enum ct_scan_op:
        CT_CUMSUM, CT_CUMPROD, CT_CUMMAX, CT_CUMMIN, CT_LOGCUMSUMEXP
        CT_REPEAT_LEADERS, CT_SUM_TO_LEADERS, CT_TIMES_PREFIX, CT_RECUR_INCLUSIVE, CT_RECUR_EXCLUSIVE
        CT_SOFTMAX_AVERAGE, CT_SOFTMAX_PREPARE, CT_SOFTMAX_SPREAD
    ctypedef struct ct_scan_call:
        ct_scan_op op
        ct_dtype dtype
        int dim
        bint reverse
        const ct_view *a
        const ct_view *b
        const ct_view *out
        const ct_view *second_out
    ct_status ct_scan(const ct_scan_call *call)
