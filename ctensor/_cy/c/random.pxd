from libc.stdint cimport int64_t, uint64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_view

cdef extern from "ops/random/random.h":
    ctypedef struct ct_stream:
        uint64_t seed, block
    ctypedef enum ct_distribution:
        CT_UNIFORM, CT_NORMAL, CT_EXPONENTIAL, CT_BERNOULLI
    ctypedef enum ct_draw_kind:
        CT_DRAW_REALS, CT_DRAW_INTEGERS, CT_DRAW_PERMUTATION
    ctypedef struct ct_draw:
        ct_draw_kind kind
        ct_distribution distribution
        double a, b
        int64_t lowest, highest
    uint64_t ct_draw_blocks(const ct_draw *draw, const ct_view *out)
    ctypedef struct ct_draw_call:
        const ct_draw *draw
        const ct_view *out
        ct_stream stream
    ct_status ct_run_draw(const ct_draw_call *call)
