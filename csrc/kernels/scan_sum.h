// The running sum of floats, in float64.
//
// One addition after another would leave a single line waiting for the adder. So a line is cut into blocks of 8. A
// block's own running sums come from a tree: for halves of 1, 2 and 4, each upper half adds the last of its lower half.
// The last result before the block is then added to each. As in the plain order, a zero term repeats the result before
// it, and a positive term never lowers it.
#pragma once

#include "kernels/scan_walk.h"

enum { SUM_BLOCK = 8, BLOCK_DVECS = SUM_BLOCK / DLANES, SUM_STRIDE = LANES > SUM_BLOCK ? LANES : SUM_BLOCK };

CT_INLINE int last_of_lower_half(int i, int half) { return (i & -half) - 1; }

#if HAS_SHUFFLES
// Lane i is lane index[i] of `d`. The indices are repeated for each of a double's WIDE_PARTS elements.
CT_INLINE vec pick_doubles(dvec d, ivec index) {
    return v_shuffle((vec)d, (index * WIDE_PARTS + (i_iota() & (WIDE_PARTS - 1))) & (LANES - 1));
}

CT_INLINE dvec last_lane(dvec d) { return (dvec)pick_doubles(d, i_splat(DLANES - 1)); }

CT_INLINE dvec sum_lanes(dvec d) {
    const ivec lane = i_iota() >> (WIDE_PARTS - 1);
    UNROLLED
    for (int half = 1; half < DLANES; half *= 2)
        d += (dvec)v_select(i_lt(i_splat(0), lane & half), pick_doubles(d, (lane & -half) - 1), v_zero());
    return d;
}
#else
CT_INLINE dvec last_lane(dvec d) { return d; }
CT_INLINE dvec sum_lanes(dvec d) { return d; }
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
    UNROLLED
    for (int i = 0; i < BLOCK_DVECS; i++)
        block[i] += *total;
    *total = last_lane(block[BLOCK_DVECS - 1]);
}

CT_INLINE void sum_along(const ct_scan_args *args, int64_t row, dvec *total, int64_t done, int64_t n) {
    dvec sums[SUM_STRIDE / DLANES];
    UNROLLED
    for (int at = 0; at < SUM_STRIDE; at += LANES)
        v_widen(at < n ? load_next(args, CT_SCAN_A, row, done + at, ct_min(n - at, LANES)) : v_zero(),
                sums + at / DLANES);
    UNROLLED
    for (int at = 0; at < SUM_STRIDE; at += SUM_BLOCK)
        sum_block_along(sums + at / DLANES, total);
    UNROLLED
    for (int at = 0; at < SUM_STRIDE; at += LANES)
        if (at < n)
            store_next(args, CT_SCAN_OUT, row, done + at, ct_min(n - at, LANES), v_narrow(sums + at / DLANES));
}

static void cumsum_rows(const ct_scan_args *shared) {
    const ct_scan_args copy = *shared, *args = &copy; // which no store can alias
    for (int64_t row = 0; row < args->count; row++) {
        dvec total = d_splat(args->fresh ? 0 : *carried(args, 0, row));
        int64_t done = 0;
        for (; done + SUM_STRIDE <= args->length; done += SUM_STRIDE)
            sum_along(args, row, &total, done, SUM_STRIDE);
        if (done < args->length)
            sum_along(args, row, &total, done, (args->length - done) & (SUM_STRIDE - 1));
        memcpy(carried(args, 0, row), &total, sizeof(double));
    }
}

CT_INLINE void sum_block_across(const ct_scan_args *args, int64_t done, int64_t rows, int64_t at, int64_t n) {
    const wvec zero = widened(v_zero()), total = args->fresh && done == 0 ? zero : w_load(carried(args, 0, at));
    wvec sums[SUM_BLOCK];
    UNROLLED
    for (int i = 0; i < SUM_BLOCK; i++)
        sums[i] = i < rows ? widened(v_load_n(tile_row(args, CT_SCAN_A, place(args, done + i)) + at, n)) : zero;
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
            v_store_n(tile_row(args, CT_SCAN_OUT, place(args, done + i)) + at, narrowed(w_add(total, sums[i])), n);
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
