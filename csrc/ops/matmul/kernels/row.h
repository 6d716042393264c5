// One row, or a few, times a matrix. The matrix is hardly reused, so it is read where it lies, in memory order.
#pragma once

#include "ops/matmul/kernels.h"
#include "simd/simd.h"

enum {
    DOT_LANES = CT_CACHE_LINE / ELEM_SIZE,
    DOT_VECTORS = DOT_LANES / LANES,
    DOTS_AT_ONCE = LANES > 1 ? 4 : 1,
    DOT_AHEAD = 512, // bytes
    ROWS_AT_ONCE = 8,
    ROW_SUMS = (16 << 10) / ELEM_SIZE, // the unfinished chains, which stay in the first-level cache
};

// Ends a chain for `count` elements of one row of the result.
CT_INLINE void finish(const ct_matmul_args *p, int64_t row, int64_t column, vec chain, int64_t count) {
    elem *out = (elem *)(p->out.data + row * p->out.step) + column;
    if (p->continues)
        chain = v_load_n(out, count) + chain;
    if (p->bias.data) {
        const char *bias = ct_element_at(p->bias, row, column);
        chain += p->bias.stride ? v_load_n(bias, count) : v_splat(*(const elem *)bias);
    }
    v_store_n(out, chain, count);
}

CT_INLINE void finish_from(const ct_matmul_args *p, int64_t row, const elem *chains, int64_t at, int64_t count) {
    finish(p, row, at, v_load_n(chains + at, count), count);
}

static void add_chain(const ct_matmul_args *args) {
    const ct_matmul_args p = *args;
    for (int64_t i = 0; i < p.rows; i++)
        FOR_EACH_VECTOR(p.columns, finish_from, &p, i, (const elem *)p.a.data + i * p.columns);
}

// Dots

// Takes the next `length` terms of `count` dots. Missing terms count as zeros.
CT_INLINE void add_dot_terms(vec sums[][DOT_VECTORS], const elem *x, const char *b, int64_t stride, int count,
                             int64_t length) {
    UNROLLED
    for (int v = 0; v < DOT_VECTORS; v++) {
        int64_t n = ct_max(0, length - v * LANES);
        vec factor = v_load_n(x + v * LANES, n);
        UNROLLED
        for (int j = 0; j < count; j++)
            sums[j][v] = v_fma(factor, v_load_n((const elem *)(b + j * stride) + v * LANES, n), sums[j][v]);
    }
}

// Leaves each of `count` dots folded down to one vector, at every `step` places of `dots`.
CT_INLINE void start_dots(vec dots[], int step, const elem *x, const char *b, int64_t stride, int64_t depth,
                          int count) {
    vec sums[DOTS_AT_ONCE][DOT_VECTORS];
    UNROLLED
    for (int j = 0; j < count; j++) {
        UNROLLED
        for (int v = 0; v < DOT_VECTORS; v++)
            sums[j][v] = v_zero();
    }
    int64_t k = 0;
    for (; k + DOT_LANES <= depth; k += DOT_LANES) {
        UNROLLED
        for (int j = 0; j < count; j++)
            prefetch(b + j * stride + k * ELEM_SIZE, DOT_AHEAD);
        add_dot_terms(sums, x + k, b + k * ELEM_SIZE, stride, count, DOT_LANES);
    }
    if (k < depth)
        add_dot_terms(sums, x + k, b + k * ELEM_SIZE, stride, count, depth - k);
    UNROLLED
    for (int j = 0; j < count; j++) {
        UNROLLED
        for (int half = DOT_VECTORS / 2; half > 0; half /= 2) {
            UNROLLED
            for (int v = 0; v < half; v++)
                sums[j][v] += sums[j][v + half];
        }
        dots[j * step] = sums[j][0];
    }
}

// Lane j of the result is the fold of dots[j].
CT_INLINE vec fold_each(vec dots[LANES]) {
#if HAS_SHUFFLES
    v_transpose(dots);
#endif
    UNROLLED
    for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLLED
        for (int j = 0; j < half; j++)
            dots[j] += dots[j + half];
    }
    return dots[0];
}

// Each of the dots that run at once works through its own `spacing` columns, so that each reads one long run of memory.
static void spaced_dots(const ct_matmul_args *p, const elem *x, int64_t spacing) {
    for (int64_t at = 0; at < spacing; at += LANES) {
        vec dots[DOTS_AT_ONCE * LANES];
        for (int j = 0; j < LANES; j++)
            start_dots(dots + j, LANES, x, ct_element_at(p->b, 0, at + j), spacing * p->b.stride, p->depth,
                       DOTS_AT_ONCE);
        for (int run = 0; run < DOTS_AT_ONCE; run++)
            finish(p, 0, at + run * spacing, fold_each(dots + run * LANES), LANES);
    }
}

// The columns from `first` on. A dot on its own waits for its FMAs, so these too go several at once if they can.
static void last_dots(const ct_matmul_args *p, const elem *x, int64_t first) {
    for (int64_t at = first; at < p->columns; at += LANES) {
        int64_t count = ct_min(LANES, p->columns - at), j = 0;
        vec dots[LANES] = {0};
        for (; j + DOTS_AT_ONCE <= count; j += DOTS_AT_ONCE)
            start_dots(dots + j, 1, x, ct_element_at(p->b, 0, at + j), p->b.stride, p->depth, DOTS_AT_ONCE);
        for (; j < count; j++)
            start_dots(dots + j, 1, x, ct_element_at(p->b, 0, at + j), p->b.stride, p->depth, 1);
        finish(p, 0, at, fold_each(dots), count);
    }
}

static void dots(const ct_matmul_args *args) {
    elem gathered[CT_DOT_CHAIN];
    for (int64_t first = 0; first < args->depth; first += CT_DOT_CHAIN) {
        const ct_matmul_args p = ct_matmul_terms(args, first, CT_DOT_CHAIN);
        const elem *x = p.a.stride == ELEM_SIZE ? (const elem *)p.a.data : gathered;
        if (x == gathered)
            for (int64_t k = 0; k < p.depth; k++)
                gathered[k] = *(const elem *)ct_element_at(p.a, 0, k);
        int64_t spacing = p.columns / (DOTS_AT_ONCE * LANES) * LANES;
        spaced_dots(&p, x, spacing);
        last_dots(&p, x, DOTS_AT_ONCE * spacing);
    }
}

// Sums of scaled rows

CT_INLINE void add_scaled(elem *chains, const vec x[], const char *b, int64_t step, int rows, int64_t ahead, int64_t at,
                          int64_t n) {
    vec sum = v_load(chains + at);
    prefetch((const elem *)b + at, ahead);
    UNROLLED
    for (int k = 0; k < rows; k++)
        sum = v_fma(x[k], v_load_n((const elem *)(b + k * step) + at, n), sum);
    v_store(chains + at, sum);
}

// Adds `rows` rows of `b` to every row's chains. The pass for each row of `a` prefetches another of the next rows.
CT_INLINE void add_scaled_rows(const ct_matmul_args *p, elem *chains, int64_t width, int64_t first, int rows) {
    for (int64_t i = 0; i < p->rows; i++) {
        vec x[ROWS_AT_ONCE];
        UNROLLED
        for (int k = 0; k < rows; k++)
            x[k] = v_splat(*(const elem *)ct_element_at(p->a, i, first + k));
        FOR_EACH_VECTOR(p->columns, add_scaled, chains + i * width, x, p->b.data + first * p->b.step, p->b.step, rows,
                        (rows + i) * p->b.step);
    }
}

static void row_sums(const ct_matmul_args *args) {
    _Alignas(CT_CACHE_LINE) elem chains[ROW_SUMS];
    int64_t most = args->rows == 1 ? ROW_SUMS : ROW_SUMS / CT_FEW_ROWS;
    for (int64_t column = 0; column < args->columns; column += most) {
        const ct_matmul_args block = ct_matmul_block(args, 0, args->rows, column, most);
        int64_t width = ct_round_up(block.columns, LANES);
        for (int64_t first = 0; first < block.depth; first += CT_CHAIN) {
            const ct_matmul_args p = ct_matmul_terms(&block, first, CT_CHAIN);
            memset(chains, 0, (size_t)(p.rows * width * ELEM_SIZE));
            int64_t k = 0;
            for (; k + ROWS_AT_ONCE <= p.depth; k += ROWS_AT_ONCE)
                add_scaled_rows(&p, chains, width, k, ROWS_AT_ONCE);
            for (; k < p.depth; k++)
                add_scaled_rows(&p, chains, width, k, 1);
            for (int64_t i = 0; i < p.rows; i++)
                FOR_EACH_VECTOR(p.columns, finish_from, &p, i, chains + i * width);
        }
    }
}
