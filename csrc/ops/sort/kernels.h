// What the sort driver may ask of kernels.
//
// Note [Sort keys]: an element is sorted as an *entry*: a signed integer key that orders as the element does, and its
// position in the line, an integer of the same width. Both zeros have one key, and all NaNs the largest. A descending
// sort inverts the keys. Every step keeps equal keys in the order of their positions, so there is one right answer,
// however the work is split and whichever steps a target takes.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

enum {
    CT_FEW_ENTRIES = 1024, // the most that a sorting network takes
    CT_GROUP_UNIT = 16,    // a whole number of vectors on any target
    CT_SHORT_LINE = 32,
    CT_SHORT_LINES = 32, // per call
};

typedef struct {
    char *keys, *positions;
} ct_entries;

// Adjacent elements, as wide as the keys that they stand for.
typedef struct {
    const char *data;
    bool is_float, descending;
} ct_sort_line;

// A key falls in bin (key - low) >> shift.
typedef struct {
    int64_t low;
    int shift;
} ct_bins;

// Short lines, which are sorted side by side, one to a lane.
typedef struct {
    ct_sort_line line; // the first
    int64_t step, rows, length;
    int64_t first[CT_SHORT_LINES], count; // the ranks that are wanted of each
    ct_tile values, positions;            // `values.data` may be NULL
} ct_short_lines;

typedef struct {
    void (*sort_short_lines)(const ct_short_lines *);

    int64_t (*count_nans)(const ct_sort_line *, int64_t length);
    // These three read elements [begin, end), and write from the start of `to`.
    void (*encode)(ct_entries to, const ct_sort_line *, int64_t begin, int64_t end);
    // The least key in each of `groups` disjoint sets of elements; that is a multiple of CT_GROUP_UNIT, and fits.
    void (*least_of_groups)(ct_entries to, const ct_sort_line *, int64_t begin, int64_t end, int64_t groups);
    // Encodes only the elements whose keys are at most `limit`, and returns their number.
    int64_t (*encode_up_to)(ct_entries to, const ct_sort_line *, int64_t begin, int64_t end, int64_t limit);
    // `values` may be NULL.
    void (*decode)(char *values, int64_t *positions, ct_entries from, int64_t count, const ct_sort_line *);

    // Returns the largest key minus the least, which goes to `low`.
    uint64_t (*span)(ct_entries, int64_t count, int64_t *low);
    void (*add_to_bins)(int64_t counts[], ct_entries, int64_t count, ct_bins);
    // Moves each entry to `next[bucket_of[its bin]]++`.
    void (*distribute)(ct_entries to, ct_entries from, int64_t count, ct_bins, const uint16_t bucket_of[],
                       int64_t next[]);
    // Sorts 1 to CT_FEW_ENTRIES entries. `to` may be `from`.
    void (*sort_few)(ct_entries to, ct_entries from, int64_t count);
} ct_order_kernels;

typedef struct {
    // Sorts `count` words in place. They are aligned to a cache line, and have room for CT_FEW_ENTRIES.
    void (*sort)(int32_t *words, int64_t count);
} ct_network_kernels;

typedef struct {
    const ct_order_kernels *order[CT_DTYPE_COUNT];
    const ct_network_kernels *network[CT_DTYPE_COUNT];
} ct_sort_table;

extern const ct_sort_table ct_sort_tables[CT_ISA_COUNT];

CT_INLINE int ct_bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }
