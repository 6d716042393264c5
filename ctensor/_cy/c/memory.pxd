from libc.stdint cimport int64_t

cdef extern from "core/memory.h":
    ctypedef struct ct_memory_stats:
        int64_t in_use, peak, cached
    void ct_empty_cache()
    int64_t ct_fail_allocation(int64_t nth)
    bint ct_outgrows_cache(int64_t elements, int64_t bytes)
    ct_memory_stats ct_get_memory_stats()
    void ct_reset_memory_peak()
