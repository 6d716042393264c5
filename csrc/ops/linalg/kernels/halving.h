// Cholesky, LU and triangular solves, for real and complex matrices alike. A matrix is halved until its parts are no
// larger than LEAF, so most work is in products. The transpose of a complex matrix is here its conjugate transpose.
//
// The including file defines LEAF; `number`, which is PARTS elements; and the functions that are declared below.
#pragma once

#include "ops/linalg/kernels/rows.h"

typedef struct {
    ct_block a;
    int64_t m, n;
    bool pivoting;
    int32_t *pivots, *info;
    elem *panel; // room for LEAF columns
} lu_state;

CT_INLINE number number_of(elem real);
CT_INLINE number conjugate(number x);
CT_INLINE number times(number x, number y);
CT_INLINE number less_product(number total, number x, number y);
// out -= a @ b. Only `a` may be transposed.
static ct_status update(ct_block out, ct_block a, ct_block b, int64_t rows, int64_t columns, int64_t depth);
// The leaves of `solve_block`, `cholesky_block` and `lu_columns`.
static void substitute(ct_block t, ct_block b, int64_t n, int64_t columns, int options);
static int64_t cholesky_corner(ct_block a, int64_t n);
static void lu_panel(const lu_state *s, int64_t start, int64_t width);
// The kernel, which ends in `solve_each_triangle` or takes a faster way.
static ct_status solve_triangular(const ct_matrix_group *g);

enum { WHOLE_SQUARE = 64 };

CT_INLINE ct_block matrix_at(void *data, int64_t columns) { return (ct_block){data, PARTS * columns, PARTS}; }
CT_INLINE number *number_at(ct_block a, int64_t i, int64_t j) { return (number *)entry(a, i, j); }
CT_INLINE int64_t first_half(int64_t n) { return ct_round_up(n / 2, LEAF); }

// Triangular solves

// The row that substitution reaches at `step`.
CT_INLINE int64_t row_at(int64_t step, int64_t n, int options) { return options & CT_UPPER ? n - 1 - step : step; }

// b = t^-1 b, for a triangle `t` of n x n.
static ct_status solve_block(ct_block t, ct_block b, int64_t n, int64_t columns, int options) {
    if (n <= LEAF) {
        substitute(t, b, n, columns, options);
        return CT_OK;
    }
    const int64_t half = first_half(n), early = options & CT_UPPER ? half : 0, late = half - early;
    const int64_t count = options & CT_UPPER ? n - half : half;
    CT_TRY(solve_block(from(t, early, early), from(b, early, 0), count, columns, options));
    CT_TRY(update(from(b, late, 0), from(t, late, early), from(b, early, 0), n - count, columns, count));
    return solve_block(from(t, late, late), from(b, late, 0), n - count, columns, options);
}

// The right-hand sides, which become the solution; and the triangle. CT_UPPER describes it after any transposition.
static ct_status solve_each_triangle(const ct_matrix_group *g) {
    for (int i = 0; i < g->count && g->n; i++) {
        const ct_block t = matrix_at(g->data[1][i], g->m), b = matrix_at(g->data[0][i], g->n);
        CT_TRY(solve_block(g->options & CT_TRANSPOSED ? transposed(t) : t, b, g->m, g->n, g->options));
    }
    return CT_OK;
}

// Cholesky

// a -= u^T u, in the upper triangle at least.
static ct_status subtract_gram(ct_block a, ct_block u, int64_t n, int64_t depth) {
    if (n <= WHOLE_SQUARE)
        return update(a, transposed(u), u, n, n, depth);
    const int64_t half = ct_round_up(n / 2, WHOLE_SQUARE);
    CT_TRY(subtract_gram(a, u, half, depth));
    CT_TRY(update(from(a, 0, half), transposed(u), from(u, 0, half), half, n - half, depth));
    return subtract_gram(from(a, half, half), from(u, 0, half), n - half, depth);
}

static ct_status cholesky_block(ct_block whole, int64_t start, int64_t n, int32_t *info) {
    const ct_block a = from(whole, start, start);
    if (n <= LEAF) {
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

// A matrix whose upper triangle is that of U^T U, which becomes U; and the order of the first minor that is not
// positive.
static ct_status cholesky_by_halving(const ct_matrix_group *g) {
    for (int i = 0; i < g->count; i++) {
        const ct_block a = matrix_at(g->data[0][i], g->n);
        *(int32_t *)g->data[1][i] = 0;
        CT_TRY(cholesky_block(a, 0, g->n, g->data[1][i]));
        for (int64_t row = 1; row < g->n; row++)
            memset(entry(a, row, 0), 0, (size_t)row * sizeof(number));
    }
    return CT_OK;
}

// LU

static ct_status lu_columns(const lu_state *s, int64_t start, int64_t width) {
    if (width <= LEAF) {
        lu_panel(s, start, width);
        return CT_OK;
    }
    const int64_t half = first_half(width), rest = width - half;
    const ct_block a = from(s->a, start, start);
    CT_TRY(lu_columns(s, start, half));
    CT_TRY(solve_block(a, from(a, 0, half), half, rest, CT_UNIT_DIAGONAL));
    CT_TRY(update(from(a, half, half), from(a, half, 0), from(a, 0, half), s->m - start - half, rest, half));
    return lu_columns(s, start + half, rest);
}

// A matrix, which becomes L and U; the row, from 1, that each was exchanged with; and the first zero pivot, from 1.
// The option is whether to pivot.
static ct_status lu_by_halving(const ct_matrix_group *g, elem *panel) {
    const int64_t m = g->m, n = g->n;
    if (g->k != ct_min(m, n) || m > INT32_MAX)
        return CT_UNSUPPORTED;
    for (int i = 0; i < g->count; i++) {
        const lu_state s = {matrix_at(g->data[0][i], n), m, n, g->options, g->data[1][i], g->data[2][i], panel};
        *s.info = 0;
        CT_TRY(lu_columns(&s, 0, g->k));
        if (n > m && m)
            CT_TRY(solve_block(s.a, from(s.a, 0, m), m, n - m, CT_UNIT_DIAGONAL));
    }
    return CT_OK;
}

static ct_status swap_by(const ct_matrix_group *g, void *const *pivots, int64_t steps, bool undo) {
    for (int64_t step = 0; step < steps; step++)
        for (int i = 0; i < g->count; i++) {
            const int64_t row = undo ? steps - 1 - step : step, n = g->n;
            const int64_t other = (int64_t)((const int32_t *)pivots[i])[row] - 1;
            if (other < 0 || ct_max(row, other) >= g->m)
                return CT_OUT_OF_RANGE;
            number *x = (number *)g->data[0][i] + row * n, *y = (number *)g->data[0][i] + other * n;
            if (n == 1) {
                const number old = *x;
                *x = *y, *y = old;
            } else {
                exchange((elem *)x, (elem *)y, PARTS * n);
            }
        }
    return CT_OK;
}

// A matrix, whose rows are exchanged; and the pivots that say how. The option is whether to undo the exchanges.
static ct_status swap_rows(const ct_matrix_group *g) { return swap_by(g, g->data[1], g->k, g->options); }

// x = P L^-T x, for the operands of `lu_solve`.
static ct_status undo_elimination(ct_matrix_group *g) {
    g->options = CT_TRANSPOSED | CT_UPPER | CT_UNIT_DIAGONAL;
    CT_TRY(solve_triangular(g));
    return swap_by(g, g->data[2], g->m, true);
}

// The right-hand sides, which become the solution; L and U; and the pivots. The option is whether to transpose.
static ct_status lu_solve(const ct_matrix_group *g) {
    ct_matrix_group step = *g;
    step.options = g->options ? CT_TRANSPOSED : CT_UNIT_DIAGONAL;
    if (!g->options)
        CT_TRY(swap_by(g, g->data[2], g->m, false));
    CT_TRY(solve_triangular(&step));
    step.options = CT_UPPER;
    return g->options ? undo_elimination(&step) : solve_triangular(&step);
}

// Determinants

// Takes a power of two out of `z` if it is far from 1, and returns the exponent.
CT_INLINE int take_exponent(double z[2]) {
    const double re = __builtin_fabs(z[0]), im = __builtin_fabs(z[1]), size = re > im ? re : im;
    int exponent = 0;
    if ((size > 0x1p200 && size <= DBL_MAX) || (size < 0x1p-200 && size > 0)) {
        __builtin_frexp(size, &exponent);
        z[0] = __builtin_ldexp(z[0], -exponent), z[1] = __builtin_ldexp(z[1], -exponent);
    }
    return exponent;
}

// The product keeps its exponent apart, so it cannot overflow on the way. A zero comes out positive.
static void determinant_of(elem *out, ct_block lu, const int32_t *pivots, int64_t n, bool sign_only) {
    double z[2] = {1, 0};
    int64_t exponent = 0;
    for (int64_t k = 0; k < n; k++) {
        const double parity = pivots[k] == k + 1 ? 1 : -1;
        double d[2] = {parity * *entry(lu, k, k), PARTS == 2 ? parity * entry(lu, k, k)[PARTS - 1] : 0};
        exponent += take_exponent(d);
        const double re = __builtin_fma(z[0], d[0], -z[1] * d[1]);
        z[1] = PARTS == 2 ? __builtin_fma(z[0], d[1], z[1] * d[0]) : 0, z[0] = re;
        exponent += take_exponent(z);
    }
    const double size = __builtin_sqrt(__builtin_fma(z[0], z[0], z[1] * z[1]));
    for (int part = 0; part < PARTS; part++) {
        const double x = z[part], sign = size == 0 ? 0 : PARTS == 1 && __builtin_isinf(x) ? (x > 0 ? 1 : -1) : x / size;
        out[part] = (elem)(sign_only ? sign : __builtin_ldexp(x, (int)ct_max(-9999, ct_min(exponent, 9999)))) + 0;
    }
}

// The determinant; L and U; and the pivots. The option is whether to give only its sign.
static ct_status determinant(const ct_matrix_group *g) {
    for (int i = 0; i < g->count; i++)
        determinant_of(g->data[0][i], matrix_at(g->data[1][i], g->n), g->data[2][i], g->n, g->options);
    return CT_OK;
}

// The transposed adjugate of U, times the sign of the permutation. There is no division, so U may be singular: the
// adjugate of [[U, u], [0, d]] is [[d adj(U), -adj(U) u], [0, det(U)]].
static ct_status cofactors_by_bordering(ct_block out, ct_block u, const int32_t *pivots, int64_t n) {
    bool is_odd = false;
    for (int64_t k = 0; k < n; k++)
        is_odd ^= pivots[k] != k + 1;
    number leading = number_of(is_odd ? -1 : 1);
    for (int64_t k = 0; k < n; k++) {
        const number pivot = conjugate(*number_at(u, k, k));
        number *row = memset(number_at(out, k, 0), 0, (size_t)n * sizeof(number));
        for (int64_t j = 0; j < k; j++) {
            number *earlier = number_at(out, j, 0);
            const number above = conjugate(*number_at(u, j, k));
            for (int64_t c = 0; c <= j; c++) {
                row[c] = less_product(row[c], above, earlier[c]);
                earlier[c] = times(earlier[c], pivot);
            }
        }
        row[k] = leading;
        leading = times(leading, pivot);
        if (n > WHOLE_SQUARE)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}

// The conjugate cofactors; L and U; and the pivots. Bordering goes through the leading minors, which may leave the
// range of floats though the determinant does not. So det(A) U^-T is tried first.
static ct_status cofactors(const ct_matrix_group *g) {
    const int64_t n = g->n;
    for (int i = 0; i < g->count && n; i++) {
        const ct_block out = matrix_at(g->data[0][i], n), u = matrix_at(g->data[1][i], n);
        number whole;
        determinant_of((elem *)&whole, u, g->data[2][i], n, false);
        const bool is_normal = __builtin_isnormal(largest_magnitude((elem *)&whole, PARTS));
        if (is_normal) {
            memset(out.data, 0, (size_t)(n * n) * sizeof(number));
            for (int64_t k = 0; k < n; k++)
                *number_at(out, k, k) = conjugate(whole);
            CT_TRY(solve_block(transposed(u), out, n, n, 0));
        }
        if (!is_normal || !is_finite(out.data, PARTS * n * n))
            CT_TRY(cofactors_by_bordering(out, u, g->data[2][i], n));
    }
    ct_matrix_group rest = *g;
    rest.m = n;
    return undo_elimination(&rest);
}
