// One pass of a reduction: runs of at most a chunk along one dim. It picks the kernel and the tiles from the strides.
#pragma once

#include <stdatomic.h>

#include "ops/reduce/kernels.h"
#include "ops/reduce/reduce.h"

#define CT_SHRINK 0x1p-64

typedef struct {
    ct_reduction_op op;
    ct_dtype dtype; // a compute dtype
    int dim;
    const ct_view *x, *factor, *out, *positions;
    double divisor;
    bool keeps_wide; // the results are partial: do not round them
    bool squares;    // see ct_reduction
    bool shrinks;    // multiply each term by CT_SHRINK
    atomic_bool *overflowed;
} ct_pass;

// Reduces `runs` runs of `length`, which start `spacing` apart, from run number `first` on.
// Run i's result goes to index i of the outputs' dim.
ct_status ct_run_pass(const ct_pass *pass, int64_t first, int64_t runs, int64_t spacing, int64_t length);

// Does a whole small reduction of runs of `length`, if the kernel can take it as it lies. Tells whether it did.
bool ct_try_small_pass(const ct_pass *pass, ct_dims dims, int64_t length);
