// Reductions over any dims of any layout, and their fusion with a product, which is what undoes a broadcast.
#pragma once

#include <stdatomic.h>

#include "core/view.h"
#include "ops/reduce/kernels.h"

typedef enum { CT_SUM, CT_MEAN, CT_PROD, CT_MIN, CT_MAX } ct_reduction_op;

// The results have the input's dims, with size 1 along the reduced ones, and any dtype.
typedef struct {
    ct_reduction_op op;
    ct_dtype dtype; // the input is cast to this first
    ct_dims dims;
    const ct_view *x;
    const ct_view *factor;    // optional, for a floating sum: terms are x times this, by Note [Zero gradient]
    const ct_view *out;       // may be absent if there are positions
    const ct_view *positions; // optional, for an extreme over at most one dim; int64
    bool squares;             // with a factor: terms are the square of x minus it, instead
} ct_reduction;

// `factor` broadcasts to `x`. An extreme needs at least one element to each result.
ct_status ct_reduce(const ct_reduction *reduction);

// A reduction whose terms arrive a tile at a time. If `overflowed` gets set, the caller does it all once more.
typedef struct {
    atomic_bool *overflowed;
    bool is_second_try; // the terms are scaled down, and only the results that are not finite are replaced
} ct_split_sum;

// Leaves an unrounded partial result: of the wide dtype for a sum or a mean, and of the compute dtype for an extreme.
ct_status ct_reduce_part(const ct_reduction *part, const ct_split_sum *split);
// Reduces partial results that stand for `count` terms. If each is a chunk, the bits are those of ct_reduce.
ct_status ct_reduce_parts(const ct_reduction *parts, int64_t count, const ct_split_sum *split);
