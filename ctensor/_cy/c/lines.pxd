from ctensor._cy.c.base cimport ct_dims, ct_status
from ctensor._cy.c.dtype cimport ct_dtype
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/lines/lines.h":
    ctypedef enum ct_line_op:
        CT_VAR, CT_STD, CT_NORM_1, CT_NORM_2, CT_NANSUM, CT_NANMEAN, CT_DEVIATIONS
        CT_LAYER_NORM, CT_RMS_NORM, CT_LAYER_NORM_BACKWARD, CT_RMS_NORM_BACKWARD, CT_BIAS_BACKWARD
        CT_LOGSUMEXP, CT_SOFTMAX, CT_LOG_SOFTMAX, CT_SOFTMAX_BACKWARD, CT_LOG_SOFTMAX_BACKWARD
    ctypedef struct ct_line_call:
        ct_line_op op
        ct_dtype dtype
        ct_dims dims
        double constant
        const ct_view *x
        const ct_view *g
        const ct_view *out
        const ct_view *result
        const ct_view *second_result
        const ct_view *weight
        const ct_view *bias
        const ct_view *weight_grad
        const ct_view *bias_grad
    ct_status ct_run_lines(const ct_line_call *call)
