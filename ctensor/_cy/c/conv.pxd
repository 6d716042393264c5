from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/conv/conv.h":
    ctypedef enum ct_conv_result:
        CT_CONV_OUTPUT, CT_CONV_INPUT, CT_CONV_WEIGHT
    ctypedef struct ct_conv_call:
        ct_conv_result result
        const ct_view *output
        const ct_view *input
        const ct_view *weight
        const ct_view *bias
        int64_t groups
        int64_t stride[3]
        int64_t padding[3]
        int64_t dilation[3]
    ct_status ct_convolve(const ct_conv_call *call)
