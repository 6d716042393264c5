from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/map/join.h":
    ctypedef struct ct_join_call:
        const ct_view *out
        int dim
        int64_t count
        const ct_view **pieces
    ct_status ct_join(const ct_join_call *call)
