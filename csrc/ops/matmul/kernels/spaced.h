// One row times columns that lie end to end. Each lane works through some columns of its own, so it reads one long run
// of memory, which can be prefetched just ahead and straight into the first-level cache. See Note [Matmul order].
#pragma once

#include "ops/matmul/kernels.h"
#include "simd/simd.h"

#if VEC_BYTES == 64
enum {
    RUN_LEAD = 320,       // that of a prefetch along each run
    NEAR_BYTES = 1 << 20, // this much stays in the second-level cache
};

// Half of a *step*; see formats.h. Each of the two halves prefetches half of the runs.
CT_INLINE void load_half_step(vec words[LANES / 2], const char *p, int64_t stride, int half) {
    UNROLLED
    for (int j = 0; j < GROUP_LANES; j++, p += stride) {
        KEEP_RUNNING(p);
        v_load_group_pairs(p, GROUP_LANES * stride, &words[j], &words[GROUP_LANES + j]);
        UNROLLED
        for (int g = 0; g < 2; g++)
            prefetch(p, (2 * half + g) * GROUP_LANES * stride + RUN_LEAD);
    }
    v_transpose_in_groups(words);
    v_transpose_in_groups(words + GROUP_LANES);
}

// Takes LANES terms in two halves, since the whole steps of two vectors would not fit the registers.
CT_INLINE void add_spaced_terms(vec sums[], const elem *x, const char *b, int64_t stride, int vectors) {
    UNROLLED
    for (int half = 0; half < 2; half++, x += LANES / 2, b += VEC_BYTES / 2) {
        vec words[2][LANES / 2];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            load_half_step(words[v], b + v * LANES * stride, stride, half);
        UNROLLED
        for (int t = 0; t < LANES / 2; t++) {
            UNROLLED
            for (int v = 0; v < vectors; v++) {
                sums[v] = v_fma(v_splat(x[t]), words[v][t], sums[v]);
                KEEP_ORDER(sums[v]);
            }
        }
    }
}

// Takes as many columns as fill whole tiles, and returns how many that is.
CT_INLINE int64_t run_spaced_columns(const ct_matmul_args *p, int vectors) {
    const int width = vectors * LANES;
    const int64_t spacing = (p->columns / width - 1) | 1, stride = spacing * p->b.stride;
    const elem *x = (const elem *)p->a.data;
    for (int64_t column = 0; column < spacing; column++) {
        const char *b = ct_element_at(p->b, 0, column);
        elem *out = (elem *)p->out.data + column;
        vec totals[2] = {0};
        for (int64_t first = 0; first < p->depth; first += CT_CHAIN) {
            vec sums[2] = {0};
            for (int64_t k = first; k < ct_min(first + CT_CHAIN, p->depth); k += LANES)
                add_spaced_terms(sums, x + k, b + k * ELEM_SIZE, stride, vectors);
            for (int v = 0; v < vectors; v++)
                totals[v] = first > 0 ? totals[v] + sums[v] : sums[v];
        }
        for (int j = 0; j < width; j++)
            out[j * spacing] = ((elem *)totals)[j];
    }
    return spacing * width;
}

// Returns how many columns it has done. Spacing was measured to pay only where a load takes a whole cache line and
// needs no widening. Memory serves one vector of runs faster than two, and so does any cache but the nearest if the
// runs are a multiple of 2 KiB apart and compete for its sets. Otherwise two are faster, since their FMAs overlap.
static int64_t try_spaced_columns(const ct_matmul_args *p) {
    const bool runs_compete = p->b.stride % 2048 == 0;
    if (p->continues || p->b_format != CT_AS_COMPUTED || p->depth < CT_CHAIN || p->depth % LANES ||
        p->columns < 16 * LANES || p->b.stride != p->depth * ELEM_SIZE ||
        (runs_compete && p->columns * p->b.stride <= NEAR_BYTES))
        return 0;
    const int64_t done = runs_compete || p->b_is_far ? run_spaced_columns(p, 1) : run_spaced_columns(p, 2);
    for (int64_t j = 0; p->bias.data && j < done; j++)
        ((elem *)p->out.data)[j] += *(const elem *)ct_element_at(p->bias, 0, j);
    return done;
}
#else
static int64_t try_spaced_columns(const ct_matmul_args *p) { return 0; }
#endif
