from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.random cimport ct_stream
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/attention/attention.h":
    enum:
        CT_ATTENTION_OPERANDS, CT_ATTENDED_GRAD
    ctypedef struct ct_attention_call:
        const ct_view *operands[CT_ATTENTION_OPERANDS]
        double scale, dropout
        bint is_causal
        ct_stream stream
    ct_status ct_attend(const ct_attention_call *call)
    ct_status ct_attend_backward(const ct_attention_call *call)
