from ctensor._cy.c.base cimport CT_MAX_DIMS, ct_dims, ct_status
from ctensor._cy.c.view cimport ct_shape, ct_view

cdef extern from "ops/index/transfer.h":
    ctypedef enum ct_transfer:
        CT_GATHER, CT_ASSIGN, CT_ACCUMULATE, CT_MULTIPLY
    ctypedef struct ct_selection:
        ct_shape shape
        int follows[CT_MAX_DIMS]
        ct_dims indexed
        ct_view positions
    ctypedef struct ct_transfer_call:
        ct_transfer how
        const ct_view *table
        const ct_selection *selection
        const ct_view *picked
    ct_status ct_transfer_elements(const ct_transfer_call *call)
