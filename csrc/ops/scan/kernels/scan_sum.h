// The running sum of floats, in float64.
//
// One addition after another would leave a single line waiting for the adder. So a line is cut into blocks of 8. A
// block's own running sums come from a tree: for halves of 1, 2 and 4, each upper half adds the last of its lower half.
// The last result before the block is then added to each. As in the plain order, a zero term repeats the result before
// it, and a positive term never lowers it.
#pragma once

#include "ops/scan/kernels/scan_walk.h"

enum { SUM_BLOCK = 8, BLOCK_DVECS = SUM_BLOCK / DLANES, SUM_STRIDE = LANES > SUM_BLOCK ? LANES : SUM_BLOCK };
enum { SUM_AHEAD = 4 * CT_CACHE_LINE / sizeof(elem) };
enum { SUM_BATCH = 8 * DLANES }; // elements of a line whose blocks are summed side by side

CT_INLINE int last_of_lower_half(int i, int half) { return (i & -half) - 1; }

#if DLANES == 1
CT_INLINE dvec last_lane(dvec d) { return d; }
CT_INLINE dvec sum_lanes(dvec d) { return d; }
#else
CT_INLINE dvec last_lane(dvec d) { return d_splat(d[DLANES - 1]); }

// For halves of `half` lanes: the last of each lower half in its upper half, and zeros elsewhere.
#define LOWER_LAST(i, half) (i & half ? DLANES + (i & -half) - 1 : i)
#define ADD_LOWER_LASTS(d, half) d += D_SHUFFLE2(d_splat(0), d, LOWER_LAST, half)

CT_INLINE dvec sum_lanes(dvec d) {
    ADD_LOWER_LASTS(d, 1);
    if (DLANES > 2)
        ADD_LOWER_LASTS(d, 2);
    if (DLANES > 4)
        ADD_LOWER_LASTS(d, 4);
    return d;
}
#endif

// Every lane of `total` holds the last result.
CT_INLINE void sum_block_along(dvec block[BLOCK_DVECS], dvec *total) {
    UNROLLED
    for (int i = 0; i < BLOCK_DVECS; i++)
        block[i] = sum_lanes(block[i]);
    UNROLLED
    for (int half = 1; half < BLOCK_DVECS; half *= 2) {
        UNROLLED
        for (int i = 0; i < BLOCK_DVECS; i++)
            if (i & half)
                block[i] += last_lane(block[last_of_lower_half(i, half)]);
    }
    const dvec before = *total;
    *total += last_lane(block[BLOCK_DVECS - 1]); // so the next block waits for one addition, and for no shuffle
    UNROLLED
    for (int i = 0; i < BLOCK_DVECS; i++)
        block[i] += before;
}

// The next n <= `size` elements of a row. `size` is a constant number of whole blocks and whole vectors.
CT_INLINE void sum_along(const ct_scan_args *args, int64_t row, dvec *total, int64_t done, int64_t n, int size) {
    dvec sums[SUM_BATCH / DLANES];
    UNROLLED
    for (int at = 0; at < size; at += LANES) {
        if (!args->reverse && at + LANES <= n)
            v_load_widened(tile_row(args, CT_SCAN_A, row) + done + at, sums + at / DLANES);
        else
            v_widen(at < n ? load_next(args, CT_SCAN_A, row, done + at, ct_min(n - at, LANES)) : v_zero(),
                    sums + at / DLANES);
    }
    UNROLLED
    for (int at = 0; at < size; at += SUM_BLOCK)
        sum_block_along(sums + at / DLANES, total);
    UNROLLED
    for (int at = 0; at < size; at += LANES)
        if (at < n)
            store_next(args, CT_SCAN_OUT, row, done + at, ct_min(n - at, LANES), v_narrow(sums + at / DLANES));
}

CT_INLINE void sum_rows(ct_scan_args args, bool reverse) {
    args.reverse = reverse; // now a constant, so that no branch parts the blocks of a batch
    for (int64_t row = 0; row < args.count; row++) {
        dvec total = d_splat(args.fresh ? 0 : *carried(&args, 0, row));
        int64_t done = 0;
        for (; done + SUM_BATCH <= args.length; done += SUM_BATCH) {
            prefetch_next(&args, row, done, SUM_BATCH);
            sum_along(&args, row, &total, done, SUM_BATCH, SUM_BATCH);
        }
        for (; done + SUM_STRIDE <= args.length; done += SUM_STRIDE)
            sum_along(&args, row, &total, done, SUM_STRIDE, SUM_STRIDE);
        if (done < args.length)
            sum_along(&args, row, &total, done, (args.length - done) & (SUM_STRIDE - 1), SUM_STRIDE);
        memcpy(carried(&args, 0, row), &total, sizeof(double));
    }
}

INTERLEAVED static void cumsum_rows(const ct_scan_args *args) {
    if (args->reverse)
        sum_rows(*args, true);
    else
        sum_rows(*args, false);
}

CT_INLINE void sum_block_across(const ct_scan_args *args, int64_t done, int64_t rows, int64_t at, int64_t n) {
    const wide_vec zero = w_from(v_zero()), total = args->fresh && done == 0 ? zero : w_load(carried(args, 0, at));
    wide_vec sums[SUM_BLOCK];
    UNROLLED
    for (int i = 0; i < SUM_BLOCK; i++)
        sums[i] =
            i < rows ? w_from(v_load_n(address_across(args, CT_SCAN_A, done + i, at, SUM_AHEAD, SUM_BLOCK), n)) : zero;
    UNROLLED
    for (int half = 1; half < SUM_BLOCK; half *= 2) {
        UNROLLED
        for (int i = 0; i < SUM_BLOCK; i++)
            if (i & half)
                sums[i] = w_add(sums[i], sums[last_of_lower_half(i, half)]);
    }
    UNROLLED
    for (int i = 0; i < SUM_BLOCK; i++)
        if (i < rows)
            v_store_n(address_across(args, CT_SCAN_OUT, done + i, at, SUM_AHEAD, SUM_BLOCK),
                      w_narrow(w_add(total, sums[i])), n);
    w_store(carried(args, 0, at), w_add(total, sums[SUM_BLOCK - 1]));
}

static void cumsum_columns(const ct_scan_args *shared) {
    const ct_scan_args copy = *shared, *args = &copy;
    int64_t done = 0;
    for (; done + SUM_BLOCK <= args->length; done += SUM_BLOCK)
        FOR_EACH_VECTOR(args->count, sum_block_across, args, done, SUM_BLOCK);
    if (done < args->length)
        FOR_EACH_VECTOR(args->count, sum_block_across, args, done, (args->length - done) & (SUM_BLOCK - 1));
}
