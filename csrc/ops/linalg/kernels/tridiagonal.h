// The reduction of a symmetric matrix to a tridiagonal one.
//
// Each step subtracts v w^T + w v^T, where w comes from the matrix times v. The subtraction is put off until the next
// step's product, so the matrix is fetched once a step. And only its upper triangle is, in squares of DOT_CHAINS.
#pragma once

#include "ops/linalg/kernels/reflectors.h"

enum { SWEPT_ROWS = 4 };

// Each has an element for every column. `next_v` is zero in the columns that are done.
typedef struct {
    elem *v, *w, *next_v, *product;
} step_vectors;

// Updates DOT_CHAINS columns of some rows, and adds their terms of the product. `mirrored` also adds those of the
// elements across the diagonal.
CT_INLINE void sweep_columns(ct_block a, step_vectors s, int64_t row, int rows, int64_t at, int64_t count,
                             bool mirrored, const vec factors[][3], vec chains[][DOT_VECTORS]) {
    for (int i = 0; i < DOT_VECTORS && count > 0; i++, at += LANES, count -= LANES) {
        const vec v = v_load_n(s.v + at, count), w = v_load_n(s.w + at, count), next = v_load_n(s.next_v + at, count);
        vec product = v_load_n(s.product + at, count);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            elem *place = entry(a, row + r, at);
            const vec x = v_fma(-factors[r][0], w, v_fma(-factors[r][1], v, v_load_n(place, count)));
            v_store_n(place, x, count);
            chains[r][i] = v_fma(x, next, chains[r][i]);
            product = v_fma(x, factors[r][2], product);
        }
        if (mirrored)
            v_store_n(s.product + at, product, count);
    }
}

// The rows lie in one square on the diagonal, which is kept whole.
CT_INLINE void sweep_rows(ct_block a, step_vectors s, int64_t row, int rows, int64_t n, elem *dots) {
    vec factors[SWEPT_ROWS][3], chains[SWEPT_ROWS][DOT_VECTORS] = {0};
    UNROLLED
    for (int r = 0; r < rows; r++) {
        factors[r][0] = v_splat(s.v[row + r]), factors[r][1] = v_splat(s.w[row + r]);
        factors[r][2] = v_splat(s.next_v[row + r]);
    }
    const int64_t first = row - row % DOT_CHAINS;
    int64_t at = first;
    for (; at + DOT_CHAINS <= n; at += DOT_CHAINS)
        sweep_columns(a, s, row, rows, at, DOT_CHAINS, at > first, factors, chains);
    sweep_columns(a, s, row, rows, at, n - at, at > first, factors, chains);
    UNROLLED
    for (int r = 0; r < rows; r++)
        dots[row + r] = total_of_chains(chains[r]);
}

// The scratch has 5 n elements.
static ct_status tridiagonalise(ct_block a, int64_t n, double *d, double *e, elem *tau, elem *scratch) {
    memset(scratch, 0, (size_t)(4 * n * ELEM_SIZE));
    step_vectors s = {scratch, scratch + n, scratch + 2 * n, scratch + 3 * n};
    elem *dots = scratch + 4 * n;
    for (int64_t j = 0; j < n; j++) {
        const int64_t count = n - j - 1;
        subtract_two(entry(a, j, j), s.v[j], s.w + j, s.w[j], s.v + j, count + 1);
        d[j] = *entry(a, j, j);
        if (!count)
            break;
        e[j] = make_reflector(entry(a, j, j + 1), count, &tau[j]);
        elem *v = memcpy(s.next_v + j + 1, entry(a, j, j + 1), (size_t)(count * ELEM_SIZE)), *w = s.product + j + 1;
        s.next_v[j] = s.next_v[ct_max(j - 1, 0)] = 0;
        memset(s.product, 0, (size_t)(n * ELEM_SIZE));
        for (int64_t row = j + 1; row < n;)
            if (row % SWEPT_ROWS == 0 && row + SWEPT_ROWS <= n)
                sweep_rows(a, s, row, SWEPT_ROWS, n, dots), row += SWEPT_ROWS;
            else
                sweep_rows(a, s, row++, 1, n, dots);
        add_scaled(w, 1, dots + j + 1, count);
        scale(w, tau[j], count);
        add_scaled(w, -tau[j] / 2 * dot(w, v, count), v, count);
        s = (step_vectors){s.next_v, s.product, s.v, s.w};
        if (count > PANEL)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}
