// QR, the symmetric eigenproblem and the SVD. Vectors are rows here, so that each lies along memory.
#include "ops/linalg/kernels/jacobi.h"
#include "ops/linalg/kernels/reflectors.h"
#include "ops/linalg/kernels/rotations.h"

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

static ct_status qr_of(const ct_matrix_group *g, int member, void *scratch) {
    const int64_t m = g->m, n = g->n, count = ct_min(m, n);
    const ct_block a = rows_at(g->data[0][member], m);
    elem *tau = scratch, *diagonal = tau + count, *rest = diagonal + count;
    // Only a matrix near overflow is scaled, and only a little, so that its tiny columns survive.
    const elem factor = largest_magnitude(a.data, m * n) > BY_PRECISION(0x1p104f, 0x1p1000) ? 0x1p-24f : 1;
    if (factor != 1)
        scale(a.data, factor, m * n);
    for (int64_t start = 0; start < count; start += PANEL) {
        const int64_t end = ct_min(start + PANEL, count);
        for (int64_t j = start; j < end; j++) {
            diagonal[j] = make_reflector(entry(a, j, j), m - j, &tau[j]);
            reflect_rows(from(a, j + 1, j), end - j - 1, entry(a, j, j), tau[j], m - j);
            if (m > DOT_RUN)
                CT_TRY(ct_checkpoint());
        }
        CT_TRY(reflect_by_panel(from(a, end, start), n - end, m - start, from(a, start, start), tau + start,
                                end - start, false, rest));
    }
    if (g->r) {
        set_identity(g->data[1][member], g->r, m);
        CT_TRY(expand_reflectors(rows_at(g->data[1][member], m), g->r, m, a, tau, count, rest));
    }
    for (int64_t j = 0; j < count; j++)
        *entry(a, j, j) = diagonal[j];
    if (factor != 1)
        divide(a.data, factor, m * n);
    return CT_OK;
}

// A^T, whose lower triangle becomes R^T; and the first rows of Q^T: none, or at least min(m, n).
static ct_status qr(const ct_matrix_group *g) {
    if (g->r > g->m || (g->r && g->r < ct_min(g->m, g->n)))
        return CT_UNSUPPORTED;
    return each_matrix(g, qr_of, 2 * g->n + panel_scratch(ct_max(g->n, g->r), g->m));
}

static void fill_with_nan(elem *x, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        x[i] = __builtin_nanf("");
}

// Scales by a power of two to about 1. Returns the factor, or 0 if an element is not finite.
static elem normalise(elem *a, int64_t count) {
    const elem factor = normaliser(largest_magnitude(a, count));
    scale(a, factor, count);
    return __builtin_isfinite(dot(a, a, count)) ? factor : 0;
}

CT_INLINE void subtract_two_at(elem *row, vec s, const elem *x, vec t, const elem *y, int64_t at, int64_t n) {
    v_store_n(row + at, v_fma(-s, v_load_n(x + at, n), v_fma(-t, v_load_n(y + at, n), v_load_n(row + at, n))), n);
}

// Each step subtracts v w^T + w v^T. That is put off until the next step reads the rows, so they are fetched once.
static ct_status tridiagonalise(ct_block a, int64_t n, double *d, double *e, elem *tau, elem *w, elem *next_w) {
    for (int64_t j = 0; j < n; j++) {
        const int64_t count = n - j - 1;
        const elem *v = entry(a, ct_max(j - 1, 0), 0);
        elem *next_v = entry(a, j, j + 1);
        if (j)
            FOR_EACH_VECTOR(count + 1, subtract_two_at, next_v - 1, v_splat(v[j]), w + j, v_splat(w[j]), v + j);
        d[j] = *entry(a, j, j);
        if (!count)
            break;
        e[j] = make_reflector(next_v, count, &tau[j]);
        for (int64_t i = j + 1; i <= n; i++) { // the dot lags by a row, whose stores have then landed
            if (j && i < n)
                FOR_EACH_VECTOR(count, subtract_two_at, entry(a, i, j + 1), v_splat(v[i]), w + j + 1, v_splat(w[i]),
                                v + j + 1);
            if (i > j + 1)
                next_w[i - 1] = tau[j] * dot(entry(a, i - 1, j + 1), next_v, count);
        }
        add_scaled(next_w + j + 1, -tau[j] / 2 * dot(next_w + j + 1, next_v, count), next_v, count);
        elem *old = w;
        w = next_w, next_w = old;
        if (count > PANEL)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}

static ct_status eigh_of(const ct_matrix_group *g, int member, void *scratch) {
    const int64_t n = g->n;
    const ct_block a = rows_at(g->data[0][member], n);
    const vectors v = {g->data[2][member], g->r}, none = {v.data, 0};
    double *d = scratch, *e = d + n;
    elem *values = g->data[1][member], *tau = (elem *)(e + n), *rest = tau + n;
    int32_t *info = g->data[3][member];
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++)
            *entry(a, j, i) = *entry(a, i, j);
    const elem factor = normalise(a.data, n * n);
    if ((*info = factor == 0)) {
        fill_with_nan(values, n);
        fill_with_nan(v.data, g->r * n);
        return CT_OK;
    }
    CT_TRY(tridiagonalise(a, n, d, e, tau, rest, rest + n));
    if (g->r) {
        set_identity(v.data, n, n);
        CT_TRY(expand_reflectors(from(rows_at(v.data, n), 1, 1), n - 1, n - 1, from(a, 0, 1), tau, n - 1, rest));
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
    if (g->n > JACOBI_SIDE)
        return each_matrix(g, eigh_of, 7 * g->n + panel_scratch(g->r, g->n));
    small_eighs(g);
    return CT_OK;
}

// Makes `a`, of n <= m rows, lower bidiagonal. The reflectors of its columns go to the rows of `across`.
static ct_status bidiagonalise(ct_block a, int64_t n, int64_t m, double *d, double *e, elem *tau, ct_block across,
                               elem *across_tau, elem *sum) {
    for (int64_t j = 0; j < n; j++) {
        const int64_t below = n - j - 1, count = m - j - 1;
        d[j] = make_reflector(entry(a, j, j), m - j, &tau[j]);
        if (!below)
            break;
        reflect_rows(from(a, j + 1, j), below, entry(a, j, j), tau[j], m - j);
        elem *u = entry(across, j, j);
        for (int64_t i = 0; i < below; i++)
            u[i] = *entry(a, j + 1 + i, j);
        e[j] = make_reflector(u, below, &across_tau[j]);
        memset(sum, 0, (size_t)(count * ELEM_SIZE));
        for (int64_t i = 0; i < below; i++)
            add_scaled(sum, u[i], entry(a, j + 1 + i, j + 1), count);
        for (int64_t i = 0; i < below; i++)
            add_scaled(entry(a, j + 1 + i, j + 1), -across_tau[j] * u[i], sum, count);
        if (below > PANEL)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}

static ct_status svd_of(const ct_matrix_group *g, int member, void *scratch) {
    const int64_t m = g->m, n = g->n;
    const vectors longer = {g->data[2][member], g->r ? m : 0}, shorter = {g->data[3][member], g->k};
    double *d = scratch, *e = d + n;
    elem *values = g->data[1][member], *tau = (elem *)(e + n), *across_tau = tau + n, *rest = across_tau + n + n * n;
    const ct_block a = rows_at(g->data[0][member], m), across = rows_at(across_tau + n, n);
    int32_t *info = g->data[4][member];
    const elem factor = normalise(a.data, n * m);
    if ((*info = factor == 0)) {
        fill_with_nan(values, n);
        fill_with_nan(longer.data, g->r * m);
        fill_with_nan(shorter.data, g->k * n);
        return CT_OK;
    }
    CT_TRY(bidiagonalise(a, n, m, d, e, tau, across, across_tau, rest));
    set_identity(longer.data, g->r, m);
    set_identity(shorter.data, g->k, n);
    if (g->r)
        CT_TRY(expand_reflectors(rows_at(longer.data, m), g->r, m, a, tau, n, rest));
    if (g->k)
        CT_TRY(expand_reflectors(from(rows_at(shorter.data, n), 1, 1), n - 1, n - 1, across, across_tau, n - 1, rest));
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
    return each_matrix(g, svd_of, (6 + n) * n + m + panel_scratch(ct_max(g->r, g->k), m));
}

CT_EXPORT_KERNELS(orthogonal) = {qr, eigh, svd};
