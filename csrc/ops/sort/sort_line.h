// Finds some ranks of one line's stable order. A long line is shared out among the threads, if they are free.
#pragma once

#include "ops/sort/kernels.h"

typedef struct {
    const ct_order_kernels *kernels;
    int64_t length, itemsize;
    ct_entries entries, spare; // each with room for the line
} ct_sorter;

// Pair it with ct_sorter_close, even if it fails. `keys` is CT_I32, which holds lengths up to INT32_MAX, or CT_I64.
ct_status ct_sorter_open(ct_sorter *sorter, ct_dtype keys, int64_t length);
void ct_sorter_close(ct_sorter *sorter);

// Writes the elements of ranks [first, first + count), unless `values` is NULL, and their positions. `count` > 0.
ct_status ct_sort_ranks(const ct_sorter *sorter, const ct_sort_line *line, int64_t first, int64_t count, char *values,
                        int64_t *positions);
