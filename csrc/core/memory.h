// Cache-line-aligned blocks, with a bounded cache of freed ones so that temporaries do not page-fault.
// ct_alloc and ct_free are safe to call from any thread. The caller serialises the rest (Python does, by the GIL).
#pragma once

#include "core/base.h"

typedef struct {
    int64_t in_use, peak, cached;
} ct_memory_stats;

// Returns NULL when memory has run out.
void *ct_alloc(int64_t bytes);
// `bytes` is what ct_alloc was asked for. `block` may be NULL.
void ct_free(void *block, int64_t bytes);

// The same for blocks of CT_TINY bytes, without the lock, which would be a tenth of a small op.
enum { CT_TINY = 4 * CT_CACHE_LINE };
void *ct_alloc_tiny(void);
void ct_free_tiny(void *block);

void ct_empty_cache(void);
// For tests: makes the `nth` allocation from now fail, or none if it is 0. Returns what was left of the last count.
int64_t ct_fail_allocation(int64_t nth);

// Whether an op on this many elements, with `bytes` of each in all its operands, should write past the cache.
bool ct_outgrows_cache(int64_t elements, int64_t bytes);

// Ends a task that wrote past the cache, so that other threads see what it wrote.
CT_INLINE void ct_end_streams(void) {
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
}

ct_memory_stats ct_get_memory_stats(void);
void ct_reset_memory_peak(void);
