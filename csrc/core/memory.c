#include "core/memory.h"

#include <stdatomic.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/os.h"

#ifdef __SANITIZE_ADDRESS__ // The sanitizer must see every block come and go, at its exact size.
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

enum {
    CACHE_LIMIT = SANITIZED ? 0 : 512 << 20,
    MAP_FROM = 256 << 10, // larger blocks bypass malloc, so that releasing them really returns them
    CLASS_COUNT = 4 * 64,
    SPARE_BLOCKS = 128,
};
static const int64_t LARGEST_BLOCK = (int64_t)1 << 60;

typedef struct free_block {
    struct free_block *next;
    int64_t size;
} free_block;

static struct {
    atomic_flag locked;
    ct_memory_stats stats;
    uint64_t clock;
    int64_t until_failure; // see ct_fail_allocation
    struct {
        free_block *first;
        uint64_t last_freed;
    } classes[CLASS_COUNT];
} cache = {.locked = ATOMIC_FLAG_INIT};

static void lock(void) {
    while (atomic_flag_test_and_set_explicit(&cache.locked, memory_order_acquire))
        ct_os_yield();
}

static void unlock(void) { atomic_flag_clear_explicit(&cache.locked, memory_order_release); }

// A child must not inherit the lock from a thread that it does not have.
__attribute__((constructor)) static void guard_fork(void) { ct_os_at_fork(lock, unlock, unlock); }

// Rounds `size` up to its class. There are four classes to each doubling, so at most a fifth is wasted.
static int size_class(int64_t *size) {
    uint64_t last = (uint64_t)ct_max(*size, 4 * CT_CACHE_LINE) - 1;
    int shift = 61 - __builtin_clzll(last);
    if (!SANITIZED)
        *size = (int64_t)((last >> shift) + 1) << shift;
    return 4 * shift + (int)(last >> shift & 3);
}

static void *system_alloc(int64_t size) { return size < MAP_FROM || SANITIZED ? ct_os_alloc(size) : ct_os_map(size); }

static void system_free(void *block, int64_t size) {
    if (size < MAP_FROM || SANITIZED)
        ct_os_free(block);
    else
        ct_os_unmap(block, size);
}

// Releases blocks, from the class that has been idle longest, until at most `limit` bytes are cached.
static void shrink_cache(int64_t limit) {
    while (cache.stats.cached > limit) {
        int oldest = -1;
        for (int c = 0; c < CLASS_COUNT; c++)
            if (cache.classes[c].first &&
                (oldest < 0 || cache.classes[c].last_freed < cache.classes[oldest].last_freed))
                oldest = c;
        while (cache.classes[oldest].first && cache.stats.cached > limit) {
            free_block *block = cache.classes[oldest].first;
            cache.classes[oldest].first = block->next;
            cache.stats.cached -= block->size;
            system_free(block, block->size);
        }
    }
}

void *ct_alloc(int64_t bytes) {
    if (bytes < 0 || bytes > LARGEST_BLOCK)
        return NULL;
    int c = size_class(&bytes);
    lock();
    free_block *block = cache.classes[c].first;
    if (cache.until_failure && --cache.until_failure == 0) {
        block = NULL;
    } else if (block) {
        cache.classes[c].first = block->next;
        cache.stats.cached -= bytes;
    } else if (!(block = system_alloc(bytes))) {
        shrink_cache(0);
        block = system_alloc(bytes);
    }
    if (block) {
        cache.stats.in_use += bytes;
        cache.stats.peak = ct_max(cache.stats.peak, cache.stats.in_use);
    }
    unlock();
    return block;
}

void ct_free(void *block, int64_t bytes) {
    if (!block)
        return;
    int c = size_class(&bytes);
    bool keep = !SANITIZED && bytes <= CACHE_LIMIT;
    lock();
    cache.stats.in_use -= bytes;
    if (keep) {
        shrink_cache(CACHE_LIMIT - bytes);
        *(free_block *)block = (free_block){cache.classes[c].first, bytes};
        cache.classes[c].first = block;
        cache.classes[c].last_freed = ++cache.clock;
        cache.stats.cached += bytes;
    }
    unlock();
    if (!keep)
        system_free(block, bytes);
}

// To the cache these are in use, so they go back before it is looked at.
static struct {
    void *blocks[SPARE_BLOCKS];
    int count;
    bool is_off; // while allocations are counted
} spare;

void *ct_alloc_tiny(void) { return spare.count ? spare.blocks[--spare.count] : ct_alloc(CT_TINY); }

void ct_free_tiny(void *block) {
    if (!SANITIZED && spare.count < SPARE_BLOCKS && !spare.is_off)
        spare.blocks[spare.count++] = block;
    else
        ct_free(block, CT_TINY);
}

static void return_spare_blocks(void) {
    while (spare.count)
        ct_free(spare.blocks[--spare.count], CT_TINY);
}

void ct_empty_cache(void) {
    return_spare_blocks();
    lock();
    shrink_cache(0);
    unlock();
    ct_os_trim_heap();
}

int64_t ct_fail_allocation(int64_t nth) {
    return_spare_blocks();
    spare.is_off = nth;
    lock();
    int64_t left = cache.until_failure;
    cache.until_failure = nth;
    unlock();
    return left;
}

// Beyond this size, five eighths of the last level of cache, a result only pushes the inputs out.
static int64_t cache_room = 20 << 20;

#ifdef __x86_64__
// Intel's large caches are shared by so many cores that one never gets the whole.
__attribute__((constructor)) static void measure_cache(void) {
    __builtin_cpu_init();
    const bool is_intel = __builtin_cpu_is("intel");
    unsigned kind, geometry, last_set, flags;
    for (unsigned i = 0; i < 8 && __get_cpuid_count(is_intel ? 4 : 0x8000001d, i, &kind, &geometry, &last_set, &flags);
         i++) {
        const int64_t ways = (geometry >> 22) + 1, partitions = (geometry >> 12 & 0x3ff) + 1;
        const int64_t bytes = ways * partitions * ((geometry & 0xfff) + 1) * (last_set + 1);
        if ((kind >> 5 & 7) == 3) // the level
            cache_room = ct_min(bytes / 8 * 5, is_intel ? 14 << 20 : 1 << 30);
    }
}
#endif

bool ct_outgrows_cache(int64_t elements, int64_t bytes) {
    return elements >= cache_room || elements * bytes >= cache_room;
}

ct_memory_stats ct_get_memory_stats(void) {
    return_spare_blocks();
    lock();
    ct_memory_stats stats = cache.stats;
    unlock();
    return stats;
}

void ct_reset_memory_peak(void) {
    return_spare_blocks();
    lock();
    cache.stats.peak = cache.stats.in_use;
    unlock();
}
