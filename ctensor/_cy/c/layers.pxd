from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.dtype cimport ct_dtype

cdef extern from "ops/layers/layers.h":
    enum:
        CT_LAYER_ARRAYS
    ctypedef struct ct_layer_call:
        const char *driver
        ct_dtype dtype
        char *arrays[CT_LAYER_ARRAYS]
        const int64_t *integers
        const double *reals
    ct_status ct_run_layer(const ct_layer_call *call)
