from ctensor._cy.c.view cimport ct_view

cdef extern from "core/complex.h":
    void ct_view_as_real(ct_view *view)
    bint ct_has_pairs(const ct_view *view, const char *storage)
    void ct_view_as_complex(ct_view *view)
