from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/optim/optim.h":
    enum:
        CT_GRADIENT, CT_SQUARES, CT_OPTIM_OPERANDS
    ctypedef enum ct_optim_rule:
        CT_SGD, CT_ADAM
    ctypedef struct ct_optim_options:
        ct_optim_rule rule
        bint maximize, nesterov, decoupled
        double lr, weight_decay, momentum, dampening, beta2, eps
    ctypedef struct ct_optim_call:
        ct_optim_options options
        int64_t steps
        int count
        const ct_view *operands
    ct_status ct_optim_step(const ct_optim_call *call)
