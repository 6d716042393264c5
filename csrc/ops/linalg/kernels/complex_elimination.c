// The leaves of halving.h for complex matrices. Their products are real ones.
#include "ops/linalg/kernels/rows.h"

enum { PARTS = 2, LEAF = 8 };

typedef struct {
    elem re, im;
} number;

#include "ops/linalg/kernels/halving.h"

CT_INLINE number number_of(elem real) { return (number){real, 0}; }
CT_INLINE number conjugate(number x) { return (number){x.re, -x.im}; }

CT_INLINE number times(number x, number y) {
    return (number){LIBM(fma)(x.re, y.re, -x.im * y.im), LIBM(fma)(x.re, y.im, x.im * y.re)};
}

CT_INLINE number less_product(number total, number x, number y) {
    return (number){LIBM(fma)(-x.re, y.re, LIBM(fma)(x.im, y.im, total.re)),
                    LIBM(fma)(-x.re, y.im, LIBM(fma)(-x.im, y.re, total.im))};
}

// Divides `count` numbers, which are `step` apart, by Smith's ratio, so no square is formed. A number over itself is
// exactly 1, and hence two equal rows give a pivot of exactly zero.
static void divide_numbers(number *x, int64_t step, int64_t count, number divisor) {
    const bool is_turned = LIBM(fabs)(divisor.im) > LIBM(fabs)(divisor.re);
    const elem larger = is_turned ? divisor.im : divisor.re, smaller = is_turned ? -divisor.re : divisor.im;
    const elem ratio = smaller / larger, squares = LIBM(fma)(ratio, ratio, 1);
    for (; count--; x += step) {
        const elem re = (is_turned ? x->im : x->re) / larger, im = (is_turned ? -x->re : x->im) / larger;
        *x = (number){LIBM(fma)(im, ratio, re) / squares, LIBM(fma)(-re, ratio, im) / squares};
    }
}

CT_INLINE void subtract_multiple(number *restrict y, number factor, const number *restrict x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] = less_product(y[i], factor, x[i]);
}

// a b = Re(a) b + Im(a) (i b), where the rows of b and of the result count as real rows of twice the length.
static ct_status update(ct_block out, ct_block a, ct_block b, int64_t rows, int64_t columns, int64_t depth) {
    const int64_t length = 2 * columns, bytes = depth * length * ELEM_SIZE;
    elem *turned = ct_alloc(bytes);
    if (!turned)
        return CT_NO_MEMORY;
    for (int64_t k = 0; k < depth; k++)
        multiply_complex(turned + k * length, entry(b, k, 0), 0, a.is_transposed ? -1 : 1, columns);
    const ct_block result = rows_at(out.data, out.step), imaginary = {(elem *)a.data + 1, a.step, a.stride};
    ct_status status = subtract_product(result, a, rows_at(b.data, b.step), rows, length, depth);
    if (status == CT_OK)
        status = subtract_product(result, imaginary, rows_at(turned, length), rows, length, depth);
    ct_free(turned, bytes);
    return status;
}

CT_INLINE number value_at(ct_block t, int64_t i, int64_t j) {
    return t.is_transposed ? conjugate(*number_at(t, i, j)) : *number_at(t, i, j);
}

static void substitute(ct_block t, ct_block b, int64_t n, int64_t columns, int options) {
    for (int64_t step = 0; step < n; step++) {
        const int64_t i = row_at(step, n, options);
        for (int64_t earlier = 0; earlier < step; earlier++) {
            const int64_t j = row_at(earlier, n, options);
            subtract_multiple(number_at(b, i, 0), value_at(t, i, j), number_at(b, j, 0), columns);
        }
        if (!(options & CT_UNIT_DIAGONAL))
            divide_numbers(number_at(b, i, 0), 1, columns, value_at(t, i, i));
    }
}

static ct_status solve_triangular(const ct_matrix_group *g) { return solve_each_triangle(g); }

// The imaginary part of the diagonal is not read.
static int64_t cholesky_corner(ct_block a, int64_t n) {
    int64_t failed = 0;
    for (int64_t i = 0; i < n; i++) {
        number *row = number_at(a, i, 0);
        failed = failed || row[i].re > 0 ? failed : i + 1;
        const elem root = LIBM(sqrt)(row[i].re);
        row[i] = number_of(root);
        for (int64_t j = i + 1; j < n; j++)
            row[j] = (number){row[j].re / root, row[j].im / root};
        for (int64_t below = i + 1; below < n; below++)
            subtract_multiple(number_at(a, below, below), conjugate(row[below]), row + below, n - below);
    }
    return failed;
}

// As in LAPACK, the pivot is the largest in |re| + |im|.
static void lu_panel(const lu_state *s, int64_t start, int64_t width) {
    for (int64_t j = start, end = start + width; j < end; j++) {
        int64_t chosen = j;
        elem largest = 0;
        for (int64_t i = j; i < (s->pivoting ? s->m : j + 1); i++) {
            const elem size = LIBM(fabs)(number_at(s->a, i, j)->re) + LIBM(fabs)(number_at(s->a, i, j)->im);
            if (size > largest || size != size)
                largest = size, chosen = i;
        }
        s->pivots[j] = (int32_t)(chosen + 1);
        exchange(entry(s->a, j, 0), entry(s->a, chosen, 0), 2 * s->n);
        const number *pivot = number_at(s->a, j, j);
        if (largest == 0 && !*s->info)
            *s->info = (int32_t)(j + 1);
        if (largest != 0 && j + 1 < s->m)
            divide_numbers(number_at(s->a, j + 1, j), s->n, s->m - j - 1, *pivot);
        for (int64_t i = j + 1; i < s->m; i++)
            subtract_multiple(number_at(s->a, i, j + 1), *number_at(s->a, i, j), pivot + 1, end - j - 1);
    }
}

static ct_status lu(const ct_matrix_group *g) { return lu_by_halving(g, NULL); }

CT_EXPORT_KERNELS(complex_elimination) = {cholesky_by_halving, lu,       swap_rows, solve_triangular, lu_solve,
                                          determinant,         cofactors};
