from ctensor._cy.c.base cimport c_bool, ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "core/overlap.h":
    bint ct_may_overlap(const ct_view *a, const ct_view *b)
    bint ct_same_elements(const ct_view *out, const ct_view *source)
    bint ct_plainly_distinct(const ct_view *view)
    ct_status ct_overlaps_itself(const ct_view *view, c_bool *overlaps)
