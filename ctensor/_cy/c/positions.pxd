from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport ct_status
from ctensor._cy.c.view cimport ct_shape, ct_view

cdef extern from "ops/index/positions.h":
    ctypedef struct ct_census:
        int64_t count
    ctypedef struct ct_locate_call:
        const ct_view *positions
        const ct_view *index
        int64_t size
        bint wraps, is_first
    ct_status ct_locate(const ct_locate_call *call)
    ctypedef struct ct_count_call:
        ct_census *census
        const ct_view *mask
    ct_status ct_count_true(const ct_count_call *call)
    ctypedef struct ct_find_call:
        const ct_census *census
        int64_t *positions
    ct_status ct_find_true(const ct_find_call *call)
    ctypedef struct ct_coordinates_call:
        int64_t *out
        const int64_t *positions
        int64_t count
        const ct_shape *shape
    ct_status ct_coordinates(const ct_coordinates_call *call)
