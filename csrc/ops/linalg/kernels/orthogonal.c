// QR, the symmetric eigenproblem and the SVD. Vectors are rows here, so that each lies along memory. A
// complex matrix is reduced to a real tridiagonal or bidiagonal one; see Note [Complex reflectors].
#include "ops/linalg/kernels/complex_reductions.h"
#include "ops/linalg/kernels/jacobi.h"
#include "ops/linalg/kernels/reflectors.h"
#include "ops/linalg/kernels/rotations.h"
#include "ops/linalg/kernels/tridiagonal.h"

typedef ct_status (*one_matrix)(const ct_matrix_group *, int member, void *scratch);

static ct_status each_matrix(const ct_matrix_group *g, one_matrix run, int64_t scratch_elements) {
    const int64_t bytes = scratch_elements * ELEM_SIZE + CT_CACHE_LINE;
    void *scratch = ct_alloc(bytes);
    ct_status status = scratch ? CT_OK : CT_NO_MEMORY;
    for (int i = 0; i < g->count && status == CT_OK; i++)
        status = run(g, i, scratch);
    ct_free(scratch, bytes);
    return status;
}

// The elements that `count` complex reflectors need, each of `length` numbers. Real ones stay in their matrix.
CT_INLINE int64_t reflector_scratch(const ct_matrix_group *g, int64_t count, int64_t length) {
    return g->parts == 2 ? 4 * count * length : 0;
}

static ct_status qr_of(const ct_matrix_group *g, int member, void *scratch) {
    const int parts = g->parts;
    const int64_t n = g->n, k = ct_min(g->m, n), length = parts * g->m, count = parts * k;
    elem *tau = scratch, *diagonal = tau + count, *rest = diagonal + k + reflector_scratch(g, k, g->m);
    const ct_block a = rows_at(g->data[0][member], length), h = parts == 2 ? rows_at(diagonal + k, length) : a;
    // Only a matrix near overflow is scaled, and only a little, so that its tiny columns survive.
    const elem factor = largest_magnitude(a.data, length * n) > BY_PRECISION(0x1p104f, 0x1p1000) ? 0x1p-24f : 1;
    if (factor != 1)
        scale(a.data, factor, length * n);
    for (int64_t start = 0; start < count; start += PANEL) {
        const int64_t end = ct_min(start + PANEL, count), end_row = end / parts;
        for (int64_t j = start, row = start / parts; j < end; j += parts, row++) {
            diagonal[row] = make_reflectors(from(h, j, j), entry(a, row, j), length - j, tau + j, parts);
            reflect_in_turn(from(a, row + 1, j), end_row - row - 1, length - j, from(h, j, j), tau + j, parts, false);
            if (length > DOT_RUN)
                CT_TRY(ct_checkpoint());
        }
        CT_TRY(reflect_by_panel(from(a, end_row, start), n - end_row, length - start, from(h, start, start),
                                tau + start, end - start, false, rest));
    }
    if (g->r) {
        set_identity(g->data[1][member], g->r, length, parts);
        CT_TRY(expand_reflectors(rows_at(g->data[1][member], length), g->r, length, h, tau, count, parts, rest));
    }
    for (int64_t j = 0; j < k; j++) {
        memset(entry(a, j, parts * j), 0, (size_t)((length - parts * j) * ELEM_SIZE));
        *entry(a, j, parts * j) = diagonal[j];
    }
    if (factor != 1)
        divide(a.data, factor, length * n);
    return CT_OK;
}

// A^T, which becomes R^T; and the first rows of Q^T: none, or at least min(m, n).
static ct_status qr(const ct_matrix_group *g) {
    const int64_t k = ct_min(g->m, g->n);
    if (g->r > g->m || (g->r && g->r < k))
        return CT_UNSUPPORTED;
    const int64_t panel = panel_scratch(ct_max(g->n, g->r), g->parts * g->m);
    return each_matrix(g, qr_of, 3 * k + reflector_scratch(g, k, g->m) + panel);
}

static void fill_with_nan(elem *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        x[i] = __builtin_nanf("");
}

// Scales by a power of two to about 1. Returns the factor, or 0 if an element is not finite.
static elem normalise(elem *a, int64_t count) {
    const elem factor = normaliser(largest_magnitude(a, count));
    scale(a, factor, count);
    return is_finite(a, count) ? factor : 0;
}

// Makes the rows of `a` the columns of the symmetric or Hermitian matrix whose lower triangle it holds.
static void mirror(ct_block a, int64_t n, int parts) {
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++)
            *entry(a, j, parts * i) = *entry(a, i, parts * j);
        for (int64_t j = 0; parts == 2 && j <= i; j++) {
            const elem imaginary = j < i ? *entry(a, i, 2 * j + 1) : 0;
            *entry(a, j, 2 * i + 1) = imaginary, *entry(a, i, 2 * j + 1) = -imaginary;
        }
    }
}

static ct_status eigh_of(const ct_matrix_group *g, int member, void *scratch) {
    const int parts = g->parts;
    const int64_t n = g->n, length = parts * n;
    const vectors v = {g->data[2][member], parts * g->r}, none = {v.data, 0};
    double *d = scratch, *e = d + n;
    elem *values = g->data[1][member], *tau = (elem *)(e + n), *rest = tau + length + reflector_scratch(g, n, n);
    const ct_block a = rows_at(g->data[0][member], length);
    const ct_block h = parts == 2 ? rows_at(tau + length, length) : from(a, 0, 1);
    int32_t *info = g->data[3][member];
    mirror(a, n, parts);
    const elem factor = normalise(a.data, n * length);
    if ((*info = factor == 0)) {
        fill_with_nan(values, n);
        fill_with_nan(v.data, g->r * length);
        return CT_OK;
    }
    CT_TRY(parts == 2 ? tridiagonalise_complex(a, n, d, e, h, tau, rest) : tridiagonalise(a, n, d, e, tau, rest));
    if (g->r) {
        set_identity(v.data, n, length, parts);
        CT_TRY(expand_reflectors(from(rows_at(v.data, length), 1, parts), n - 1, length - parts, h, tau, length - parts,
                                 parts, rest));
    }
    CT_TRY(diagonalise(tridiagonal_step, d, e, n, v, none, info));
    sort_with_vectors(d, n, 1, v, none);
    for (int64_t i = 0; i < n; i++)
        values[i] = (elem)(d[i] / factor);
    return CT_OK;
}

// A matrix, whose lower triangle is read and which is spoiled; the values, ascending; all vectors or none; and `info`.
static ct_status eigh(const ct_matrix_group *g) {
    if (g->r && g->r != g->n)
        return CT_UNSUPPORTED;
    const int64_t n = g->n;
    if (n > JACOBI_SIDE || g->parts == 2)
        return each_matrix(g, eigh_of, 12 * n + reflector_scratch(g, n, n) + panel_scratch(g->r, g->parts * n));
    small_eighs(g);
    return CT_OK;
}

// Applies to the columns of `a` the reflector whose vector is u.
static void reflect_columns(ct_block a, int64_t rows, int64_t count, const elem *u, elem tau, elem *sum) {
    memset(sum, 0, (size_t)(count * ELEM_SIZE));
    for (int64_t i = 0; i < rows; i++)
        add_scaled(sum, u[i], entry(a, i, 0), count);
    for (int64_t i = 0; i < rows; i++)
        add_scaled(entry(a, i, 0), -tau * u[i], sum, count);
}

typedef struct {
    ct_block rows;
    elem *tau;
} reflector_set;

// Makes `a`, of n rows, lower bidiagonal, by reflectors `along` its rows and `across` them.
static ct_status bidiagonalise(ct_block a, int64_t n, int64_t length, int parts, double *d, double *e,
                               reflector_set along, reflector_set across, elem *scratch) {
    for (int64_t row = 0, j = 0; row < n; row++, j += parts) {
        const int64_t below = n - row - 1, count = length - j - parts;
        const ct_block h = from(along.rows, j, j), g = from(across.rows, j, j);
        d[row] = make_reflectors(h, entry(a, row, j), length - j, along.tau + j, parts);
        if (!below)
            break;
        reflect_in_turn(from(a, row + 1, j), below, length - j, h, along.tau + j, parts, false);
        elem *u = g.data;
        for (int64_t i = 0; i < below; i++) { // the column's conjugate
            u[parts * i + parts - 1] = -*entry(a, row + 1 + i, j + parts - 1);
            u[parts * i] = *entry(a, row + 1 + i, j);
        }
        e[row] = make_reflectors(g, u, parts * below, across.tau + j, parts);
        if (parts == 2)
            reflect_complex_columns(from(a, row + 1, j + 2), below, count, g, across.tau[j], scratch);
        else
            reflect_columns(from(a, row + 1, j + 1), below, count, u, across.tau[j], scratch);
        if (below > PANEL || length > DOT_RUN)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}

static ct_status svd_of(const ct_matrix_group *g, int member, void *scratch) {
    const int parts = g->parts;
    const int64_t n = g->n, length = parts * g->m, count = parts * n;
    const vectors longer = {g->data[2][member], g->r ? length : 0}, shorter = {g->data[3][member], parts * g->k};
    double *d = scratch, *e = d + n;
    elem *values = g->data[1][member], *tau = (elem *)(e + n), *spare = tau + (2 + count) * count;
    elem *rest = spare + reflector_scratch(g, n, g->m);
    const ct_block a = rows_at(g->data[0][member], length);
    const reflector_set along = {parts == 2 ? rows_at(spare, length) : a, tau};
    const reflector_set across = {rows_at(tau + 2 * count, count), tau + count};
    int32_t *info = g->data[4][member];
    const elem factor = normalise(a.data, n * length);
    if ((*info = factor == 0)) {
        fill_with_nan(values, n);
        fill_with_nan(longer.data, g->r * length);
        fill_with_nan(shorter.data, g->k * count);
        return CT_OK;
    }
    CT_TRY(bidiagonalise(a, n, length, parts, d, e, along, across, rest));
    set_identity(longer.data, g->r, length, parts);
    set_identity(shorter.data, g->k, count, parts);
    if (g->r)
        CT_TRY(expand_reflectors(rows_at(longer.data, length), g->r, length, along.rows, tau, count, parts, rest));
    if (g->k)
        CT_TRY(expand_reflectors(from(rows_at(shorter.data, count), 1, parts), n - 1, count - parts, across.rows,
                                 across.tau, count - parts, parts, rest));
    for (int64_t i = 1; parts == 2 && i < g->k * count; i += 2)
        shorter.data[i] = 0 - shorter.data[i];
    CT_TRY(diagonalise(bidiagonal_step, d, e, n, longer, shorter, info));
    for (int64_t i = 0; i < n; i++) {
        if (d[i] < 0)
            scale(longer.data + i * longer.length, -1, longer.length);
        d[i] = __builtin_fabs(d[i]);
    }
    sort_with_vectors(d, n, -1, longer, shorter);
    for (int64_t i = 0; i < n; i++)
        values[i] = (elem)(d[i] / factor);
    return CT_OK;
}

// A matrix of n <= m rows, which is spoiled; the values, descending; the right vectors and the left ones, each either
// none or at least n; and `info`.
static ct_status svd(const ct_matrix_group *g) {
    const int64_t m = g->m, n = g->n;
    if (n > m || g->r > m || (g->r && g->r < n) || (g->k && g->k != n))
        return CT_UNSUPPORTED;
    const int64_t count = g->parts * n, length = g->parts * m;
    const int64_t reflectors = (2 + count) * count + reflector_scratch(g, n, m);
    return each_matrix(g, svd_of, 4 * n + reflectors + 2 * length + panel_scratch(ct_max(g->r, g->k), length));
}

CT_EXPORT_KERNELS(orthogonal) = {qr, eigh, svd};
