from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/map/sequence.h":
    ctypedef enum ct_sequence_kind:
        CT_ARANGE_INT, CT_ARANGE_FLOAT, CT_LINSPACE, CT_LINSPACE_INT
    ctypedef struct ct_sequence_call:
        ct_sequence_kind kind
        const ct_view *out
        int64_t int_a, int_b
        double a, b
    ct_status ct_sequence(const ct_sequence_call *call)
