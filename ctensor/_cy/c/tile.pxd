from libc.stdint cimport int64_t

cdef extern from "ops/tiles/tile.h":
    enum:
        CT_MAX_INPUTS, CT_PACE_UNIT
    ctypedef struct ct_tile:
        char *data
        bint splat
    ctypedef struct ct_map_args:
        int64_t width
        ct_tile out
        ct_tile inputs "in"[CT_MAX_INPUTS]
