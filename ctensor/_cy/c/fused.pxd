from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport CT_MAX_DIMS, ct_dims, ct_status
from ctensor._cy.c.dtype cimport ct_dtype, ct_scalar
from ctensor._cy.c.tile cimport CT_MAX_INPUTS
from ctensor._cy.c.view cimport ct_shape

cdef extern from "ops/fused/fused.h":
    enum:
        CT_WHOLE
    ctypedef struct ct_tiled_axis:
        int64_t size, tile, span
    ctypedef enum ct_home:
        CT_IN_MEMORY, CT_IN_SCRATCH, CT_IN_PLACE
    ctypedef enum ct_step_kind:
        CT_MAP_STEP, CT_COPY_STEP, CT_LINE_STEP, CT_LINE_RESULT_STEP
        CT_REDUCE_STEP, CT_SPLIT_REDUCE_STEP, CT_LOCATE_STEP
    ctypedef enum ct_terms:
        CT_PLAIN_TERMS, CT_GRAD_MUL_TERMS, CT_SQUARED_DIFFERENCES
    ctypedef struct ct_step_operand:
        ct_home home
        int64_t at
        ct_dtype dtype
        int64_t stride[CT_MAX_DIMS]
        ct_scalar number
    ctypedef struct ct_lookahead:
        int buffer
        int64_t pace, offset
        int64_t stride[CT_MAX_DIMS]
    ctypedef struct ct_step:
        ct_step_kind kind
        int op
        ct_dtype dtype
        ct_dims dims
        ct_terms terms
        double constant
        bint streams
        ct_shape shape
        int axis[CT_MAX_DIMS]
        ct_lookahead ahead
        int operands
        ct_step_operand operand[1 + CT_MAX_INPUTS]
    ctypedef struct ct_fused:
        int axes, steps
        ct_tiled_axis axis[CT_MAX_DIMS]
        ct_step *step
        int64_t scratch_bytes, cost
    ctypedef struct ct_fused_call:
        const ct_fused *plan
        char **buffers
    ct_status ct_run_fused(const ct_fused_call *call)
