from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/linalg/linalg.h":
    enum:
        CT_LINALG_OPERANDS
    ctypedef struct ct_linalg_call:
        const char *name
        int options
        int count
        const ct_view *operands[CT_LINALG_OPERANDS]
    ct_status ct_linalg(const ct_linalg_call *call)
