// The exponential of a matrix: halve it until its norm is at most 1, sum the Taylor series, and square back.
#include "ops/linalg/kernels/rows.h"

// The series is a polynomial in A^POWERS whose coefficients are sums of the lower powers. What is left out is below
// 1 / 12! or 1 / 20!.
enum { POWERS = 4, TERMS = BY_PRECISION(12, 20) };

enum { TINY_SIDE = 5 }; // up to here, calling the product driver would cost more than the sums

static ct_status product(elem *out, elem *a, elem *b, int64_t n) {
    if (n > TINY_SIDE)
        return multiply(rows_at(out, n), rows_at(a, n), rows_at(b, n), n, n, n);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) {
            elem total = 0;
            for (int64_t k = 0; k < n; k++)
                total = LIBM(fma)(a[i * n + k], b[k * n + j], total);
            out[i * n + j] = total;
        }
    return CT_OK;
}

// Squares I + x, `squarings` times, into x. A 1 is kept apart in `ones` while its element of x is small, or that would
// be rounded away: a fast mode of the matrix asks for many squarings, and a slow one then starts very near 1.
static ct_status square_back(elem *x, int64_t n, int squarings, elem *square, elem *ones) {
    for (int64_t i = 0; i < n; i++)
        ones[i] = 1;
    for (;; squarings--) {
        for (int64_t i = 0; i < n; i++)
            if (!squarings || LIBM(fabs)(x[i * n + i]) > 0.5f)
                x[i * n + i] += ones[i], ones[i] = 0;
        if (!squarings)
            return CT_OK;
        CT_TRY(product(square, x, x, n));
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j < n; j++) {
                const elem weight = ones[i] + ones[j];
                x[i * n + j] = LIBM(fma)(weight, weight == 0 ? 0 : x[i * n + j], square[i * n + j]);
            }
    }
}

static ct_status exponential_of(elem *result, int64_t n, elem *scratch) {
    const int64_t count = n * n;
    elem *power[POWERS + 1], *sum = result, *next = scratch + POWERS * count;
    for (int p = 1; p <= POWERS; p++)
        power[p] = scratch + (p - 1) * count;
    double norm = 0, coefficients[TERMS] = {1}; // the largest sum of a row, over 2^32 so that it cannot overflow
    for (int64_t i = 0; i < n; i++) {
        double row = 0;
        for (int64_t j = 0; j < n; j++)
            row += __builtin_fabs(result[i * n + j]) * 0x1p-32;
        norm = row > norm || row != row ? row : norm;
    }
    int squarings = 0;
    double factor = __builtin_isfinite(norm) ? 1 : __builtin_nan("");
    for (; norm * factor > 0x1p-32; factor /= 2)
        squarings++;
    for (int64_t i = 0; i < count; i++)
        power[1][i] = (elem)(result[i] * factor);
    for (int p = 2; p <= POWERS; p++)
        CT_TRY(product(power[p], power[p - 1], power[1], n));
    for (int term = 1; term < TERMS; term++)
        coefficients[term] = coefficients[term - 1] / term;

    memset(sum, 0, (size_t)(count * ELEM_SIZE));
    for (int term = TERMS - POWERS;; term -= POWERS) {
        for (int p = POWERS - 1; p > 0; p--)
            add_scaled(sum, (elem)coefficients[term + p], power[p], count);
        if (!term)
            break;
        for (int64_t i = 0; i < n; i++)
            sum[i * n + i] += (elem)coefficients[term];
        CT_TRY(product(next, sum, power[POWERS], n));
        elem *old = sum;
        sum = next, next = old;
    }
    memmove(result, sum, (size_t)(count * ELEM_SIZE));
    return square_back(result, n, squarings, power[1], power[2]);
}

// A matrix, which becomes its exponential: all NaN if it is not finite.
static ct_status exponential(const ct_matrix_group *g) {
    const int64_t bytes = (POWERS + 1) * g->n * g->n * ELEM_SIZE;
    elem *scratch = ct_alloc(bytes);
    ct_status status = scratch ? CT_OK : CT_NO_MEMORY;
    for (int i = 0; i < g->count && status == CT_OK; i++)
        status = exponential_of(g->data[0][i], g->n, scratch);
    ct_free(scratch, bytes);
    return status;
}

CT_EXPORT_KERNELS(matrix_exp) = {exponential};
