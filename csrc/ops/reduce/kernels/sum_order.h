// Note [Sum order]: the order of a floating-point sum depends on its length alone.
//
// - Up to CT_SHORT_RUN = 32 terms are added by halving (i with i + 16, then i + 8, ...) in their own precision.
// - In a longer run, term i belongs to lane i mod 16, whatever the hardware's width. In each block of 128 a lane adds
//   its 8 terms by halving, and adds that to a float64 accumulator. The lanes are then folded by halving.
// - A run longer than CT_CHUNK is cut into chunks, and their float64 totals are summed in this same order.
//
// A float32 term passes through at most 5 float32 roundings, 6 in a mean, so the error is within 3 eps of the sum of
// magnitudes. In float64 the tree is as shallow as NumPy's pairwise one. Absent terms count as 0, and a zero sum is +0.
//
// The sums here take their terms from a callback, which is inlined, so any kernel can sum any expression in this order.
#pragma once

#include "ops/reduce/kernels.h"
#include "simd/wide.h"

enum { SUM_LANES = 16, SUM_TREE = 8, SUM_BLOCK = SUM_LANES * SUM_TREE };

// Term `i` of a vector of sums, or terms i to i + n of one sum. Lanes from `n` on may hold anything.
typedef vec (*term_fn)(const void *terms, int64_t i, int64_t n);

// Adds, by halving, the up to 8 terms first, first + spacing, ... that lie before `end`. The first one does.
// They are read in ascending order: any other halves the speed of the hardware's prefetcher.
CT_INLINE vec sum_tree(term_fn term, const void *terms, int64_t first, int64_t spacing, int64_t end, int64_t n) {
    vec v[SUM_TREE / 2] = {term(terms, first, n)};
    KEEP_ORDER(v[0]);
    UNROLLED
    for (int k = 1; k < SUM_TREE; k++) {
        if (first + k * spacing >= end)
            break;
        vec next = term(terms, first + k * spacing, n);
        v[k % 4] = k < 4 ? next : v[k % 4] + next;
        KEEP_ORDER(v[k % 4]);
    }
    return (v[0] + v[2]) + (v[1] + v[3]);
}

// A vector of sums of `length` <= CT_SHORT_RUN terms each.
CT_INLINE vec sum_short(term_fn term, const void *terms, int64_t length, int64_t n) {
    if (length <= SUM_TREE)
        return sum_tree(term, terms, 0, 1, length, n);
    vec quarters[4];
    NOT_UNROLLED
    for (int q = 0; q < 4; q++)
        quarters[q] = sum_tree(term, terms, q, 4, length, n);
    return (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
}

CT_INLINE vec stored_term(const void *vectors, int64_t i, int64_t n) { return ((const vec *)vectors)[i]; }

CT_INLINE dvec fold_to_vector(wide_vec lanes[SUM_LANES / LANES]) {
    dvec parts[SUM_LANES / DLANES];
    UNROLLED
    for (int p = 0; p < SUM_LANES / DLANES; p++)
        parts[p] = lanes[p / WIDE_PARTS].part[p % WIDE_PARTS];
    UNROLLED
    for (int half = SUM_LANES / DLANES / 2; half > 0; half /= 2) {
        UNROLLED
        for (int p = 0; p < half; p++)
            parts[p] += parts[p + half];
    }
    return parts[0];
}

CT_INLINE double fold_lanes(wide_vec lanes[SUM_LANES / LANES]) { return d_total(fold_to_vector(lanes)); }

CT_INLINE void add_whole_block(wide_vec lanes[SUM_LANES / LANES], term_fn term, const void *terms, int64_t first) {
    UNROLLED_4
    for (int v = 0; v < SUM_LANES / LANES; v++) {
        int64_t i = first + v * LANES;
        lanes[v] = w_add(lanes[v], w_from(sum_tree(term, terms, i, SUM_LANES, i + SUM_BLOCK, LANES)));
    }
}

// Adds the last terms of a chunk, fewer than a block, and gives its total.
CT_INLINE double end_chunk(wide_vec lanes[SUM_LANES / LANES], term_fn term, const void *terms, int64_t first,
                           int64_t end) {
    if (first < end) {
        vec rest[SUM_BLOCK / LANES]; // the last block, padded
        int64_t filled = 0;
        for (; first + LANES <= end; first += LANES)
            rest[filled++] = term(terms, first, LANES);
        if (LANES > 1 && first < end)
            rest[filled++] = v_select(m_first(end - first), term(terms, first, (end - first) & (LANES - 1)), v_zero());
        UNROLLED_4
        for (int v = 0; v < SUM_LANES / LANES; v++)
            if (v < filled)
                lanes[v] = w_add(lanes[v], w_from(sum_tree(stored_term, rest, v, SUM_LANES / LANES, filled, LANES)));
    }
    return fold_lanes(lanes);
}

// One sum of `length` adjacent terms: a chunk.
CT_INLINE double sum_chunk(term_fn term, const void *terms, int64_t length) {
    wide_vec lanes[SUM_LANES / LANES] = {0};
    int64_t first = 0;
    for (; first + SUM_BLOCK <= length; first += SUM_BLOCK)
        add_whole_block(lanes, term, terms, first);
    return end_chunk(lanes, term, terms, first, length);
}
