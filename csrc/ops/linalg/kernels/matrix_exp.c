// The exponential of a matrix: halve it until its norm is at most 1, sum the Taylor series, and square back.
#include "ops/linalg/kernels/rows.h"

// The series is a polynomial in A^POWERS whose coefficients are sums of the lower powers. What is left out is below
// 1 / 12! or 1 / 20!.
enum { POWERS = 4, TERMS = BY_PRECISION(12, 20) };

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
        CT_TRY(multiply(rows_at(power[p], n), rows_at(power[p - 1], n), rows_at(power[1], n), n, n, n));
    for (int term = 1; term < TERMS; term++)
        coefficients[term] = coefficients[term - 1] / term;

    memset(sum, 0, (size_t)(count * ELEM_SIZE));
    for (int term = TERMS - POWERS;; term -= POWERS) {
        for (int p = POWERS - 1; term >= 0 && p > 0; p--)
            add_scaled(sum, (elem)coefficients[term + p], power[p], count);
        for (int64_t i = 0; term >= 0 && i < n; i++)
            sum[i * n + i] += (elem)coefficients[term];
        if (term <= 0 && squarings-- == 0)
            break;
        CT_TRY(multiply(rows_at(next, n), rows_at(sum, n), rows_at(term > 0 ? power[POWERS] : sum, n), n, n, n));
        elem *old = sum;
        sum = next, next = old;
    }
    memmove(result, sum, (size_t)(count * ELEM_SIZE));
    return CT_OK;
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
