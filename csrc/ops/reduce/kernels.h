// What the reduction driver may ask of kernels.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

enum {
    CT_CHUNK = 2048,       // the longest run that one kernel call reduces
    CT_SHORT_RUN = 32,     // sums up to this length have an order and kernels of their own
    CT_PRODUCT_CHUNK = 64, // the same for a product; see kernels/sequential.c
    CT_MAX_RESULTS = 2048, // per call
};

// A row kernel reduces each of `count` rows of `length`. A column kernel reduces `length` rows to one of `count`.
typedef struct {
    int64_t length, count;
    ct_tile x;
    void *out;

    ct_tile factor; // sums: if present, sum x times factor by Note [Zero gradient]; only then may either be a splat
    bool squares;   // sums: instead, sum the square of x minus factor
    double divisor; // sums
    bool wide_out;  // sums: `out` is of the wide dtype, as it always is for the sequential kernels

    bool largest;       // extremes: the maximum, not the minimum
    int64_t *positions; // extremes: if present, where each first occurs

    bool is_far; // x is unlikely to be in cache
} ct_reduce_args;

// Short rows take so many instructions that few of their loads are in flight at once.
CT_INLINE void ct_prefetch_short_rows(const ct_reduce_args *args, int64_t first, int64_t rows) {
    const bool is_wanted = args->is_far && args->x.step <= 512; // wider gaps would fetch much that is never read
    for (int64_t at = 0; is_wanted && at < rows * args->x.step; at += CT_CACHE_LINE)
        __builtin_prefetch((const void *)((intptr_t)args->x.data + first * args->x.step + at + 4096));
}

// Returns true if a sum came out infinite or NaN.
typedef bool (*ct_reduce_kernel)(const ct_reduce_args *);

typedef struct {
    ct_reduce_kernel rows, columns;
    ct_reduce_kernel short_rows;    // only of sums: for rows of 2 to CT_SHORT_RUN with no gaps, and no `squares`
    ct_reduce_kernel reversed_rows; // only of sums, with no factor: each row descends in memory from its start
} ct_reduce_kernels;

typedef ct_reduce_kernels ct_sum_kernels, ct_extreme_kernels;

typedef struct {
    ct_reduce_kernels prod, integer_sum;
} ct_sequential_kernels;

typedef struct {
    const ct_sum_kernels *sum[CT_DTYPE_COUNT];
    const ct_extreme_kernels *extreme[CT_DTYPE_COUNT];
    const ct_sequential_kernels *sequential[CT_DTYPE_COUNT];
} ct_reduce_table;

extern const ct_reduce_table ct_reduce_tables[CT_ISA_COUNT];
