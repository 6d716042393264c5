// The matrix products within a block of attention. See Note [Attention order].
#pragma once

#include "ops/attention/kernels.h"
#include "simd/simd.h"

// A tile of sums stays in registers. One of up to FLAT_ROWS rows is MOST_VECTORS wide on every target.
enum { TILE_ROWS = 6, FLAT_ROWS = 3, MOST_VECTORS = 4, TILE_VECTORS = VEC_BYTES == 64 || VEC_BYTES == 16 ? 4 : 2 };

enum { KEYS_AHEAD = 32 };

#define EACH(i, count) \
    UNROLLED \
    for (int i = 0; i < (count); i++)

CT_INLINE elem *row_of(ct_tile tile, int64_t row) { return (elem *)(tile.data + row * tile.step); }

// Into the second-level cache.
CT_INLINE void prefetch_far(const void *p, int64_t ahead) {
    __builtin_prefetch((const void *)((intptr_t)p + ahead), 0, 2);
}

// Prefetches the upcoming rows in step with the tiles of a panel, since bursts would stall.
CT_INLINE void prefetch_share(const ct_chain_product *p, int64_t done[2], const int64_t share[2]) {
    EACH(i, 2) {
        const ct_upcoming_rows next = p->upcoming[i];
        for (const int64_t end = ct_min(done[i] + share[i], next.rows); done[i] < end; done[i]++)
            for (int64_t at = 0; at < next.bytes; at += CT_CACHE_LINE)
                prefetch_far((const void *)next.address, done[i] * next.step + at);
    }
}

// See Note [Careful attention].
CT_INLINE vec careful_fma(vec a, vec b, vec sum) {
    return v_select(m_or(v_eq(a, v_zero()), v_eq(b, v_zero())), sum, v_fma(a, b, sum));
}

CT_INLINE vec merged(vec total, vec its_share, vec sum, vec share, bool careful) {
    return careful ? careful_fma(sum, share, v_grad_mul(its_share, total)) : v_fma(sum, share, total * its_share);
}

// Each of the `vectors` has `n` lanes.
CT_INLINE void multiply_tile(const ct_chain_product *p, int64_t row, int rows, int64_t column, int vectors, int64_t n,
                             bool careful) {
    vec sums[TILE_ROWS][MOST_VECTORS];
    EACH(r, rows)
        EACH(v, vectors)
            sums[r][v] = v_zero();
    const char *a = p->a.data + row * p->a.step, *b = p->b.data + column * ELEM_SIZE;
    const int64_t a_step = p->a.step, a_stride = p->a.stride, b_step = p->b.step;
    for (int64_t left = p->terms; left > 0; left--, a += a_stride, b += b_step) {
        vec right[MOST_VECTORS];
        if (LANES > 1 && rows <= FLAT_ROWS) // so few rows wait for memory, not for arithmetic
            EACH(line, (int)(vectors * sizeof(vec) / CT_CACHE_LINE))
                prefetch_far(b, KEYS_AHEAD * b_step + line * CT_CACHE_LINE);
        EACH(v, vectors)
            right[v] = v_load_n(b + v * sizeof(vec), n);
        EACH(r, rows) {
            const vec x = v_splat(*(const elem *)(a + r * a_step));
            EACH(v, vectors)
                sums[r][v] = careful ? careful_fma(x, right[v], sums[r][v]) : v_fma(x, right[v], sums[r][v]);
        }
    }
    const ct_tile out = {(char *)(row_of(p->out, row) + column), p->out.step};
    if (p->ending == CT_MERGE_CHAINS) {
        const elem *shares = (const elem *)p->shares + column;
        EACH(v, vectors) {
            const vec its_share = v_load(shares + v * LANES), share = v_load(shares + CT_QUERY_TILE + v * LANES);
            EACH(r, rows) {
                elem *to = row_of(out, r) + v * LANES;
                v_store_n(to, merged(v_load_n(to, n), its_share, sums[r][v], share, careful), n);
            }
        }
    } else if (p->ending == CT_ADD_CHAINS) {
        EACH(r, rows)
            EACH(v, vectors)
                v_store_n(row_of(out, r) + v * LANES, v_load_n(row_of(out, r) + v * LANES, n) + sums[r][v], n);
    } else {
        EACH(r, rows)
            EACH(v, vectors)
                v_store_n(row_of(out, r) + v * LANES, sums[r][v], n);
    }
}

// Eight rows go as two fours, since two rows alone would wait for their chains.
CT_INLINE void multiply_panel(const ct_chain_product *p, int64_t column, int vectors, int64_t n, bool careful) {
    int64_t row = 0, done[2] = {0}, share[2] = {0};
    const bool prefetches =
        LANES > 1 && !column && p->rows >= 2 * TILE_ROWS && p->upcoming[0].rows + p->upcoming[1].rows;
    for (int i = 0; prefetches && i < 2; i++)
        share[i] = ct_ceil_div(p->upcoming[i].rows, p->rows / TILE_ROWS - 1);
    for (; !careful && p->rows - row >= TILE_ROWS && p->rows - row != 8; row += TILE_ROWS) {
        if (prefetches)
            prefetch_share(p, done, share);
        multiply_tile(p, row, TILE_ROWS, column, vectors, n, careful);
    }
    for (; p->rows - row >= 4; row += 4)
        multiply_tile(p, row, 4, column, vectors, n, careful);
    for (; row < p->rows; row++)
        multiply_tile(p, row, 1, column, vectors, n, careful);
}

static void multiply(const ct_chain_product *p) {
    int64_t column = 0;
    if (p->careful) {
        for (; column < p->columns; column += LANES)
            multiply_panel(p, column, 1, ct_min(LANES, p->columns - column), true);
        return;
    }
    for (; p->rows <= FLAT_ROWS && p->columns - column >= MOST_VECTORS * LANES; column += MOST_VECTORS * LANES)
        EACH(r, FLAT_ROWS)
            if (p->rows == r + 1)
                multiply_tile(p, 0, r + 1, column, MOST_VECTORS, LANES, false);
    for (; p->columns - column >= TILE_VECTORS * LANES; column += TILE_VECTORS * LANES)
        multiply_panel(p, column, TILE_VECTORS, LANES, false);
    for (; TILE_VECTORS > 2 && p->columns - column >= 2 * LANES; column += 2 * LANES)
        multiply_panel(p, column, 2, LANES, false);
    for (; p->columns - column >= LANES; column += LANES)
        multiply_panel(p, column, 1, LANES, false);
    if (LANES > 1 && column < p->columns)
        multiply_panel(p, column, 1, (p->columns - column) & (LANES - 1), false);
}

// Few queries would not fill the lanes, so the keys go there, transposed in registers.

enum { SCORED_TOGETHER = 4 };

// Adds the terms [at, at + n) to the scores of `count` keys. The lanes beyond those repeat the last.
CT_INLINE void score_square(vec sums[], int rows, ct_tile queries, ct_tile keys, int64_t count, int64_t at, int64_t n) {
    vec square[LANES];
    EACH(j, LANES)
        square[j] = v_load_n(row_of(keys, ct_min(j, count - 1)) + at, n);
#if VEC_BYTES
    EACH(j, (int)(LANES * sizeof(vec) / CT_CACHE_LINE)) // in the order of memory, if the keys are adjacent
        prefetch_far(keys.data, KEYS_AHEAD * keys.step + at * LANES * ELEM_SIZE + j * CT_CACHE_LINE);
    v_transpose(square);
#endif
    EACH(d, LANES)
        if (d < n)
            EACH(r, rows)
                sums[r] = v_fma(v_splat(row_of(queries, r)[at + d]), square[d], sums[r]);
}

CT_INLINE void score_keys(elem *scores, int rows, ct_tile queries, ct_tile keys, int64_t width, int64_t first,
                          int64_t count) {
    vec sums[SCORED_TOGETHER];
    EACH(r, rows)
        sums[r] = v_zero();
    keys.data += first * keys.step;
    FOR_EACH_VECTOR(width, score_square, sums, rows, queries, keys, count);
    EACH(r, rows)
        v_store(scores + r * CT_KEY_BLOCK + first, sums[r]);
}

static void score_few(const ct_score_block *block, ct_tile queries, ct_tile keys, int64_t width) {
    for (int64_t first = 0; first < block->queries; first += SCORED_TOGETHER) {
        elem *scores = (elem *)block->scores + first * CT_KEY_BLOCK;
        const ct_tile some = {(char *)row_of(queries, first), queries.step};
        switch (block->queries - first) {
        case 1: FOR_EACH_VECTOR(block->keys, score_keys, scores, 1, some, keys, width); break;
        case 2: FOR_EACH_VECTOR(block->keys, score_keys, scores, 2, some, keys, width); break;
        case 3: FOR_EACH_VECTOR(block->keys, score_keys, scores, 3, some, keys, width); break;
        default: FOR_EACH_VECTOR(block->keys, score_keys, scores, SCORED_TOGETHER, some, keys, width);
        }
    }
}
