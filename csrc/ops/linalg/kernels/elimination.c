// Cholesky, LU and triangular solves. A large matrix is halved until its parts are SMALL, so most work is in products.
#include "ops/linalg/kernels/lanes.h"

enum { WIDE = 4, FEW_COLUMNS = 8, WHOLE_SQUARE = 64 };

CT_INLINE int64_t first_half(int64_t n) { return ct_round_up(n / 2, SMALL); }

// Triangular solves

// The row that substitution reaches at `step`.
CT_INLINE int64_t row_at(int64_t step, int64_t n, int options) { return options & CT_UPPER ? n - 1 - step : step; }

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

// b = t^-1 b, for a triangle `t` of n x n.
static ct_status solve_block(ct_block t, ct_block b, int64_t n, int64_t columns, int options) {
    if (n <= SMALL) {
        substitute(t, b, n, columns, options);
        return CT_OK;
    }
    const int64_t half = first_half(n), early = options & CT_UPPER ? half : 0, late = half - early;
    const int64_t count = options & CT_UPPER ? n - half : half;
    CT_TRY(solve_block(from(t, early, early), from(b, early, 0), count, columns, options));
    CT_TRY(subtract_product(from(b, late, 0), from(t, late, early), from(b, early, 0), n - count, columns, count));
    return solve_block(from(t, late, late), from(b, late, 0), n - count, columns, options);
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

// The right-hand sides, which become the solution; and the triangle. CT_UPPER describes it after any transposition.
static ct_status solve_triangular(const ct_matrix_group *g) {
    if (g->m <= SMALL && g->n <= FEW_COLUMNS && g->count > 1) {
        substitute_in_lanes(g);
        return CT_OK;
    }
    for (int i = 0; i < g->count && g->n; i++) {
        const ct_block t = rows_at(g->data[1][i], g->m), b = rows_at(g->data[0][i], g->n);
        CT_TRY(solve_block(g->options & CT_TRANSPOSED ? transposed(t) : t, b, g->m, g->n, g->options));
    }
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

// a -= u^T u, in the upper triangle at least.
static ct_status subtract_gram(ct_block a, ct_block u, int64_t n, int64_t depth) {
    if (n <= WHOLE_SQUARE)
        return subtract_product(a, transposed(u), u, n, n, depth);
    const int64_t half = ct_round_up(n / 2, WHOLE_SQUARE);
    CT_TRY(subtract_gram(a, u, half, depth));
    CT_TRY(subtract_product(from(a, 0, half), transposed(u), from(u, 0, half), half, n - half, depth));
    return subtract_gram(from(a, half, half), from(u, 0, half), n - half, depth);
}

static ct_status cholesky_block(ct_block whole, int64_t start, int64_t n, int32_t *info) {
    const ct_block a = from(whole, start, start);
    if (n <= SMALL) {
        const int64_t failed = cholesky_corner(a, n);
        *info = *info || !failed ? *info : (int32_t)(start + failed);
        return CT_OK;
    }
    const int64_t half = first_half(n);
    CT_TRY(cholesky_block(whole, start, half, info));
    CT_TRY(solve_block(transposed(a), from(a, 0, half), half, n - half, 0));
    CT_TRY(subtract_gram(from(a, half, half), from(a, 0, half), n - half, half));
    return cholesky_block(whole, start + half, n - half, info);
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

// A matrix whose upper triangle is that of U^T U, which becomes U; and the order of the first minor that is not
// positive.
static ct_status cholesky(const ct_matrix_group *g) {
    if (g->n <= SMALL)
        small_choleskys(g);
    for (int i = 0; g->n > SMALL && i < g->count; i++) {
        const ct_block a = rows_at(g->data[0][i], g->n);
        *(int32_t *)g->data[1][i] = 0;
        CT_TRY(cholesky_block(a, 0, g->n, g->data[1][i]));
        for (int64_t row = 1; row < g->n; row++)
            memset(entry(a, row, 0), 0, (size_t)(row * ELEM_SIZE));
    }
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
                chosen = v_select(v_gt(v_abs(a[i * n + j]), largest), v_splat((elem)(i + 1)), chosen);
                largest = v_max(v_abs(a[i * n + j]), largest);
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

typedef struct {
    ct_block a;
    int64_t m, n;
    bool pivoting;
    int32_t *pivots, *info;
    elem *panel; // up to SMALL columns, each along memory
} lu_state;

static int64_t position_of_largest(const elem *x, int64_t count) {
    const vec largest = v_splat(largest_magnitude(x, count));
    for (int64_t at = 0; at < count; at += LANES) {
        const uint64_t found = m_bits(v_eq(v_abs(v_load_n(x + at, count - at)), largest));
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

static ct_status lu_columns(const lu_state *s, int64_t start, int64_t width) {
    if (width <= SMALL) {
        lu_panel(s, start, width);
        return CT_OK;
    }
    const int64_t half = first_half(width), rest = width - half;
    const ct_block a = from(s->a, start, start);
    CT_TRY(lu_columns(s, start, half));
    CT_TRY(solve_block(a, from(a, 0, half), half, rest, CT_UNIT_DIAGONAL));
    CT_TRY(subtract_product(from(a, half, half), from(a, half, 0), from(a, 0, half), s->m - start - half, rest, half));
    return lu_columns(s, start + half, rest);
}

// A matrix, which becomes L and U; the row, from 1, that each was exchanged with; and the first zero pivot, from 1.
// The option is whether to pivot.
static ct_status lu(const ct_matrix_group *g) {
    const int64_t m = g->m, n = g->n, bytes = (m + 2 * SMALL) * ct_min(g->k, SMALL) * ELEM_SIZE;
    if (g->k != ct_min(m, n) || m > INT32_MAX)
        return CT_UNSUPPORTED;
    if (ct_max(m, n) <= SMALL || !g->k) {
        small_lus(g);
        return CT_OK;
    }
    elem *panel = ct_alloc(bytes);
    ct_status status = panel ? CT_OK : CT_NO_MEMORY;
    for (int i = 0; i < g->count && status == CT_OK; i++) {
        const lu_state s = {rows_at(g->data[0][i], n), m, n, g->options, g->data[1][i], g->data[2][i], panel};
        *s.info = 0;
        status = lu_columns(&s, 0, g->k);
        if (status == CT_OK && n > m)
            status = solve_block(s.a, from(s.a, 0, m), m, n - m, CT_UNIT_DIAGONAL);
    }
    ct_free(panel, bytes);
    return status;
}

// A matrix, whose rows are exchanged; and the pivots that say how. The option is whether to undo the exchanges.
static ct_status swap_rows(const ct_matrix_group *g) {
    for (int64_t step = 0; step < g->k; step++)
        for (int i = 0; i < g->count; i++) {
            const int64_t row = g->options ? g->k - 1 - step : step, n = g->n;
            const int64_t other = (int64_t)((const int32_t *)g->data[1][i])[row] - 1;
            if (other < 0 || ct_max(row, other) >= g->m)
                return CT_OUT_OF_RANGE;
            elem *x = (elem *)g->data[0][i] + row * n, *y = (elem *)g->data[0][i] + other * n;
            if (n == 1) {
                const elem old = *x;
                *x = *y, *y = old;
            } else {
                exchange(x, y, n);
            }
        }
    return CT_OK;
}

// The cofactors of an upper triangle, and that triangle. There is no division, so it may be singular: the adjugate of
// [[U, u], [0, d]] is [[d adj(U), -adj(U) u], [0, det(U)]].
static ct_status triangle_cofactors(const ct_matrix_group *g) {
    for (int i = 0; i < g->count; i++) {
        const ct_block out = rows_at(g->data[0][i], g->n), u = rows_at(g->data[1][i], g->n);
        double determinant = 1;
        for (int64_t k = 0; k < g->n; determinant *= *entry(u, k, k), k++) {
            if (g->n > SMALL)
                CT_TRY(ct_checkpoint());
            memset(entry(out, k, 0), 0, (size_t)(g->n * ELEM_SIZE));
            for (int64_t j = 0; j < k; j++) {
                add_scaled(entry(out, k, 0), -*entry(u, j, k), entry(out, j, 0), j + 1);
                scale(entry(out, j, 0), *entry(u, k, k), j + 1);
            }
            *entry(out, k, k) = (elem)determinant;
        }
    }
    return CT_OK;
}

CT_EXPORT_KERNELS(elimination) = {cholesky, lu, swap_rows, solve_triangular, triangle_cofactors};
