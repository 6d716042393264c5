from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/fft/fft.h":
    ctypedef struct ct_fft_call:
        const ct_view *out
        const ct_view *input "in"
        int dim
        bint inverse
        double scale
        double edge_scale
    ct_status ct_fft(const ct_fft_call *call)
    void ct_forget_fft_plans()
