// Cholesky, LU and triangular solves of real matrices: small ones in lanes, and the leaves of halving.h.
#include "ops/linalg/kernels/lanes.h"

enum { PARTS = 1, LEAF = SMALL, WIDE = 4, FEW_COLUMNS = 8 };

typedef elem number;

#include "ops/linalg/kernels/halving.h"

CT_INLINE number number_of(elem real) { return real; }
CT_INLINE number conjugate(number x) { return x; }
CT_INLINE number times(number x, number y) { return x * y; }
CT_INLINE number less_product(number total, number x, number y) { return LIBM(fma)(-x, y, total); }

static ct_status update(ct_block out, ct_block a, ct_block b, int64_t rows, int64_t columns, int64_t depth) {
    return subtract_product(out, a, b, rows, columns, depth);
}

// Triangular solves

CT_INLINE void substitute_at(ct_block t, ct_block b, int64_t n, int options, int vectors, int64_t at, int64_t width) {
    vec solved[SMALL][WIDE];
    for (int64_t step = 0; step < n; step++) {
        const int64_t i = row_at(step, n, options);
        elem *row = entry(b, i, 0) + at;
        vec x[WIDE];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            x[v] = v_load_n(row + v * LANES, width);
        for (int64_t j = 0; j < step; j++) {
            const vec factor = v_splat(*entry(t, i, row_at(j, n, options)));
            UNROLLED
            for (int v = 0; v < vectors; v++)
                x[v] = v_fma(-factor, solved[j][v], x[v]);
        }
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            solved[step][v] = options & CT_UNIT_DIAGONAL ? x[v] : x[v] / *entry(t, i, i);
            v_store_n(row + v * LANES, solved[step][v], width);
        }
    }
}

static __attribute__((noinline)) void substitute(ct_block t, ct_block b, int64_t n, int64_t columns, int options) {
    int64_t at = 0;
    for (; at + WIDE * LANES <= columns; at += WIDE * LANES)
        substitute_at(t, b, n, options, WIDE, at, LANES);
    for (; at < columns; at += LANES)
        substitute_at(t, b, n, options, 1, at, columns - at);
}

// It has the arithmetic of `substitute`, so a column's bits do not depend on which of the two it meets.
static __attribute__((noinline)) void substitute_in_lanes(const ct_matrix_group *g) {
    const int64_t n = g->m, columns = g->n, down = g->options & CT_TRANSPOSED ? 1 : n, across = n + 1 - down;
    vec t[SMALL * SMALL], b[SMALL * FEW_COLUMNS];
    EACH_LANE_SET(g) {
        load_lanes(b, g->data[0] + first, lanes, n * columns);
        load_lanes(t, g->data[1] + first, lanes, n * n);
        for (int64_t step = 0; step < n; step++) {
            const int64_t i = row_at(step, n, g->options);
            for (int64_t c = 0; c < columns; c++) {
                vec x = b[i * columns + c];
                for (int64_t earlier = 0; earlier < step; earlier++) {
                    const int64_t j = row_at(earlier, n, g->options);
                    x = v_fma(-t[i * down + j * across], b[j * columns + c], x);
                }
                b[i * columns + c] = g->options & CT_UNIT_DIAGONAL ? x : x / t[i * n + i];
            }
        }
        store_lanes(b, g->data[0] + first, lanes, n * columns);
    }
}

static ct_status solve_triangular(const ct_matrix_group *g) {
    if (g->m > SMALL || g->n > FEW_COLUMNS || g->count == 1)
        return solve_each_triangle(g);
    substitute_in_lanes(g);
    return CT_OK;
}

// Cholesky

static vec cholesky_in_lanes(vec *a, int64_t n) {
    vec info = v_zero();
    for (int64_t i = 0; i < n; i++) {
        vec *row = a + i * n;
        info = note_failure(info, m_not(v_gt(row[i], v_zero())), i);
        row[i] = v_sqrt(row[i]);
        for (int64_t j = 0; j < n; j++)
            row[j] = j < i ? v_zero() : j > i ? row[j] / row[i] : row[j];
        for (int64_t below = i + 1; below < n; below++)
            for (int64_t j = below; j < n; j++)
                a[below * n + j] = v_fma(-row[below], row[j], a[below * n + j]);
    }
    return info;
}

static __attribute__((noinline)) int64_t cholesky_corner(ct_block a, int64_t n) {
    vec work[SMALL * SMALL];
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n; j++)
            work[i * n + j] = v_splat(*entry(a, i, j));
    const vec info = cholesky_in_lanes(work, n);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n; j++)
            *entry(a, i, j) = v_lane(work[i * n + j], 0);
    return (int64_t)v_lane(info, 0);
}

static __attribute__((noinline)) void small_choleskys(const ct_matrix_group *g) {
    vec work[SMALL * SMALL];
    EACH_LANE_SET(g) {
        load_lanes(work, g->data[0] + first, lanes, g->n * g->n);
        const vec info = cholesky_in_lanes(work, g->n);
        store_lanes(work, g->data[0] + first, lanes, g->n * g->n);
        store_integer_lanes(&info, g->data[1] + first, lanes, 1);
    }
}

static ct_status cholesky(const ct_matrix_group *g) {
    if (g->n > SMALL)
        return cholesky_by_halving(g);
    small_choleskys(g);
    return CT_OK;
}

// LU

static __attribute__((noinline)) void small_lus(const ct_matrix_group *g) {
    const int64_t m = g->m, n = g->n;
    vec a[SMALL * SMALL], pivots[SMALL];
    EACH_LANE_SET(g) {
        load_lanes(a, g->data[0] + first, lanes, m * n);
        vec info = v_zero();
        for (int64_t j = 0; j < g->k; j++) {
            vec *row = a + j * n, largest = v_abs(row[j]), chosen = v_splat((elem)(j + 1));
            for (int64_t i = j + 1; g->options && i < m; i++) {
                const vec size = v_abs(a[i * n + j]);
                chosen = v_select(m_or(v_gt(size, largest), v_isnan(size)), v_splat((elem)(i + 1)), chosen);
                largest = v_max(size, largest);
            }
            for (int64_t i = j + 1; i < m; i++) {
                const mask here = v_eq(chosen, v_splat((elem)(i + 1)));
                if (m_any(here))
                    exchange_where(here, row, a + i * n, n);
            }
            const mask singular = v_eq(row[j], v_zero());
            pivots[j] = chosen;
            info = note_failure(info, singular, j);
            for (int64_t i = j + 1; i < m; i++) {
                const vec factor = a[i * n + j] /= v_select(singular, v_splat(1), row[j]);
                for (int64_t c = j + 1; c < n; c++)
                    a[i * n + c] = v_fma(-factor, row[c], a[i * n + c]);
            }
        }
        store_lanes(a, g->data[0] + first, lanes, m * n);
        store_integer_lanes(pivots, g->data[1] + first, lanes, g->k);
        store_integer_lanes(&info, g->data[2] + first, lanes, 1);
    }
}

// A NaN comes before zeros, which would be taken for a singular matrix.
static int64_t position_of_largest(const elem *x, int64_t count) {
    const vec largest = v_splat(largest_magnitude(x, count));
    for (int64_t at = 0; at < count; at += LANES) {
        const vec sizes = v_abs(v_load_n(x + at, count - at));
        const uint64_t found = m_bits(v_lane(largest, 0) > 0 ? v_eq(sizes, largest) : v_isnan(sizes));
        if (found && at + __builtin_ctzll(found) < count)
            return at + __builtin_ctzll(found);
    }
    return 0;
}

static void copy_block(ct_block to, ct_block source, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            *entry(to, i, j) = *entry(source, i, j);
}

// Whole rows are exchanged at once, which suits the updates that are still to come as well as those that are done.
static void lu_panel(const lu_state *s, int64_t start, int64_t width) {
    const int64_t height = s->m - start;
    const ct_block panel = {s->panel, 1, ct_round_up(height, SMALL) | SMALL}; // an odd multiple spreads over the cache
    copy_block(panel, from(s->a, start, start), height, width);
    for (int64_t j = 0; j < width; j++) {
        elem *column = entry(panel, j, j);
        const int64_t chosen = j + (s->pivoting ? position_of_largest(column, height - j) : 0);
        s->pivots[start + j] = (int32_t)(start + chosen + 1);
        exchange(entry(s->a, start + j, 0), entry(s->a, start + chosen, 0), s->n);
        for (int64_t c = 0; c < width; c++) {
            const elem old = *entry(panel, j, c);
            *entry(panel, j, c) = *entry(panel, chosen, c);
            *entry(panel, chosen, c) = old;
        }
        if (*column != 0)
            divide(column + 1, *column, height - j - 1);
        else if (!*s->info)
            *s->info = (int32_t)(start + j + 1);
        for (int64_t c = j + 1; c < width; c++)
            add_scaled(entry(panel, j + 1, c), -*entry(panel, j, c), column + 1, height - j - 1);
    }
    copy_block(from(s->a, start, start), panel, height, width);
}

static ct_status lu(const ct_matrix_group *g) {
    if (g->k == ct_min(g->m, g->n) && (ct_max(g->m, g->n) <= SMALL || !g->k)) {
        small_lus(g);
        return CT_OK;
    }
    const int64_t bytes = (g->m + 2 * SMALL) * ct_min(g->k, SMALL) * ELEM_SIZE;
    elem *panel = ct_alloc(bytes);
    const ct_status status = panel ? lu_by_halving(g, panel) : CT_NO_MEMORY;
    ct_free(panel, bytes);
    return status;
}

CT_EXPORT_KERNELS(elimination) = {cholesky, lu, swap_rows, solve_triangular, lu_solve, determinant, cofactors};
