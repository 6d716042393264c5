from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.dtype cimport ct_dtype
from ctensor._cy.c.tile cimport ct_map_args
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/map/map.h":
    ctypedef enum ct_op_kind:
        CT_VALUE, CT_PREDICATE, CT_SELECT
    ctypedef struct ct_op_info:
        const char *name
        int inputs, cost
        ct_op_kind kind
    const ct_op_info *ct_ops
    const int ct_op_count
    void ct_map_flat(int op, ct_dtype dtype, ct_map_args *args)
    ctypedef struct ct_map_call:
        int op
        ct_dtype dtype
        const ct_view *out
        const ct_view **inputs
    ct_status ct_run_map(const ct_map_call *call)
    ctypedef struct ct_copy_call:
        const ct_view *out
        const ct_view *source
    ct_status ct_run_copy(const ct_copy_call *call)
