// One row, or a few, times a row-major matrix. That is hardly reused, so it is read where it lies, in memory order.
#pragma once

#include "ops/matmul/kernels/finish.h"
#include "ops/matmul/kernels/formats.h"

enum {
    ROWS_AT_ONCE = 8,
    ROW_SUMS = (16 << 10) / ELEM_SIZE, // the unfinished chains, which stay in the first-level cache
};

CT_INLINE void finish_from(const ct_matmul_args *p, int64_t row, const elem *chains, int64_t at, int64_t count) {
    finish(p, row, at, v_load_n(chains + at, count), count);
}

static void add_chain(const ct_matmul_args *args) {
    const ct_matmul_args p = *args;
    for (int64_t i = 0; i < p.rows; i++)
        FOR_EACH_VECTOR(p.columns, finish_from, &p, i, (const elem *)p.a.data + i * p.columns);
}

CT_INLINE void add_scaled(elem *chains, const vec x[], const char *b, int64_t step, int rows, int64_t ahead,
                          ct_format format, int64_t at, int64_t n) {
    vec sum = v_load(chains + at);
    b += at * size_in(format);
    prefetch(b, ahead);
    UNROLLED
    for (int k = 0; k < rows; k++)
        sum = v_fma(x[k], load_in(b + k * step, n, format), sum);
    v_store(chains + at, sum);
}

// Adds `rows` rows of `b` to every row's chains. The pass for each row of `a` prefetches another of the next rows.
CT_INLINE void add_scaled_rows(const ct_matmul_args *p, elem *chains, int64_t width, int64_t first, int rows,
                               ct_format format) {
    for (int64_t i = 0; i < p->rows; i++) {
        vec x[ROWS_AT_ONCE];
        UNROLLED
        for (int k = 0; k < rows; k++)
            x[k] = v_splat(*(const elem *)ct_element_at(p->a, i, first + k));
        FOR_EACH_VECTOR(p->columns, add_scaled, chains + i * width, x, p->b.data + first * p->b.step, p->b.step, rows,
                        (rows + i) * p->b.step, format);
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
                WITH_FORMAT(p.b_format, add_scaled_rows, &p, chains, width, k, ROWS_AT_ONCE);
            for (; k < p.depth; k++)
                WITH_FORMAT(p.b_format, add_scaled_rows, &p, chains, width, k, 1);
            for (int64_t i = 0; i < p.rows; i++)
                FOR_EACH_VECTOR(p.columns, finish_from, &p, i, chains + i * width);
        }
    }
}
