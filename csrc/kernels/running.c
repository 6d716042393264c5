// Reductions that run left to right in the wide type: products, and sums of integers. The compiler vectorises them.
//
// A product has no row kernel. Lanes would multiply every 16th factor, and so overflow on [big, small, big, small, ...]
// where no prefix does. Its driver cuts a long row into short chunks instead, and takes those as columns.
#include "kernels/kernels.h"
#include "simd/simd.h"

CT_INLINE bool run_columns(const ct_reduce_args *args, bool multiply) {
    const int64_t count = args->count;
    wide *restrict totals = args->out;
    for (int64_t i = 0; i < count; i++)
        totals[i] = multiply;
    for (int64_t r = 0; r < args->length; r++) {
        const elem *restrict row = (const elem *)(args->x.data + r * args->x.step);
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            totals[i] = multiply ? totals[i] * row[i] : totals[i] + row[i];
    }
    return false;
}

static bool product_columns(const ct_reduce_args *args) { return run_columns(args, true); }

#if ELEM_IS_FLOAT
CT_EXPORT_KERNELS(running) = {.product.columns = product_columns};
#else
static bool sum_columns(const ct_reduce_args *args) { return run_columns(args, false); }

static bool sum_rows(const ct_reduce_args *args) {
    for (int64_t r = 0; r < args->count; r++) {
        const elem *row = (const elem *)(args->x.data + r * args->x.step);
#if ELEM_IS(u8)
        int32_t total = 0; // enough for a chunk, and x86 has an instruction for it
#else
        wide total = 0;
#endif
        for (int64_t i = 0; i < args->length; i++)
            total += row[i];
        ((wide *)args->out)[r] = total;
    }
    return false;
}

CT_EXPORT_KERNELS(running) = {.product.columns = product_columns, .integer_sum = {sum_rows, sum_columns}};
#endif
