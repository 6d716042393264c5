from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/sort/search.h":
    ctypedef struct ct_search_call:
        const ct_view *out
        const ct_view *lines
        const ct_view *values
        bint right
    ct_status ct_search(const ct_search_call *call)
