// Distances between two sets of points, and their gradient. Both come from the differences themselves, so they do not
// cancel when the points are far from the origin. A sum is of chains of CHAIN terms, which add up in order.
#include "ops/linalg/kernels/rows.h"

enum { CHAIN = 64, ROWS = 8 };

typedef struct {
    const ct_matrix_group *g;
    int member;
} one_pair;

CT_INLINE vec accumulate(int metric, vec total, vec difference) {
    if (metric == CT_EUCLIDEAN)
        return v_fma(difference, difference, total);
    if (metric == CT_DIFFERING)
        return total + v_or_zero(v_ne(difference, v_zero()), v_splat(1));
    return metric == CT_MANHATTAN ? total + v_abs(difference) : v_maximum(total, v_abs(difference));
}

// For the pairs whose squares overflow or underflow.
static __attribute__((noinline)) elem rescaled_distance(const elem *x, const elem *y, int64_t y_step, int64_t count) {
    elem largest = 0;
    for (int64_t k = 0; k < count; k++) {
        const elem size = LIBM(fabs)(x[k] - y[k * y_step]);
        largest = size > largest ? size : largest;
    }
    const double factor = normaliser(largest);
    double total = 0;
    for (int64_t k = 0; k < count && largest > 0; k++) {
        const double difference = (x[k] - y[k * y_step]) * factor;
        total += difference * difference;
    }
    return (elem)(__builtin_sqrt(total) / factor);
}

CT_INLINE void distance_tile(const one_pair *p, int metric, int64_t row, int64_t at) {
    const int64_t n = p->g->n, depth = p->g->k, rows = ct_min(ROWS, p->g->m - row), width = ct_min(LANES, n - at);
    const elem *y = (const elem *)p->g->data[2][p->member] + at, *x[ROWS];
    vec totals[ROWS] = {0};
    for (int i = 0; i < ROWS; i++)
        x[i] = (const elem *)p->g->data[1][p->member] + (row + ct_min(i, rows - 1)) * depth;
    for (int64_t start = 0; start < depth; start += CHAIN) {
        vec chains[ROWS] = {0};
        for (int64_t k = start; k < ct_min(start + CHAIN, depth); k++) {
            const vec others = v_load_n(y + k * n, width);
            UNROLLED
            for (int i = 0; i < ROWS; i++)
                chains[i] = accumulate(metric, chains[i], x[i][k] - others);
        }
        UNROLLED
        for (int i = 0; i < ROWS; i++)
            totals[i] = metric == CT_LARGEST_DIFFERENCE ? v_maximum(totals[i], chains[i]) : totals[i] + chains[i];
    }
    for (int i = 0; i < rows; i++) {
        elem *out = (elem *)p->g->data[0][p->member] + (row + i) * n + at;
        v_store_n(out, metric == CT_EUCLIDEAN ? v_sqrt(totals[i]) : totals[i], width);
        const mask tiny = v_lt(totals[i], v_splat(BY_PRECISION(0x1p-100f, 0x1p-960)));
        const mask unsafe = m_and(m_or(tiny, v_eq(totals[i], v_splat(__builtin_inff()))), m_first(width));
        for (uint64_t bits = metric == CT_EUCLIDEAN ? m_bits(unsafe) : 0; bits; bits &= bits - 1)
            out[__builtin_ctzll(bits)] = rescaled_distance(x[i], y + __builtin_ctzll(bits), n, depth);
    }
}

static ct_status distance_rows(const void *job, int64_t begin, int64_t end) {
    const one_pair *p = job;
    for (int64_t row = begin * ROWS; row < end * ROWS; row += ROWS)
        for (int64_t at = 0; at < p->g->n; at += LANES)
            if (p->g->options == CT_EUCLIDEAN)
                distance_tile(p, CT_EUCLIDEAN, row, at);
            else if (p->g->options == CT_MANHATTAN)
                distance_tile(p, CT_MANHATTAN, row, at);
            else
                distance_tile(p, p->g->options == CT_DIFFERING ? CT_DIFFERING : CT_LARGEST_DIFFERENCE, row, at);
    return CT_OK;
}

static ct_status difference_rows(const void *job, int64_t begin, int64_t end) {
    const one_pair *p = job;
    const int64_t n = p->g->n, depth = p->g->k;
    elem *out = p->g->data[0][p->member];
    const elem *x = p->g->data[1][p->member], *y = p->g->data[2][p->member];
    for (int64_t row = begin * ROWS; row < end * ROWS; row += ROWS)
        for (int64_t at = 0; at < depth; at += LANES) {
            const int64_t rows = ct_min(ROWS, p->g->m - row), width = depth - at;
            const elem *weights[ROWS];
            vec own[ROWS], totals[ROWS] = {0};
            for (int i = 0; i < ROWS; i++) {
                own[i] = v_load_n(x + (row + ct_min(i, rows - 1)) * depth + at, width);
                weights[i] = (const elem *)p->g->data[3][p->member] + (row + ct_min(i, rows - 1)) * n;
            }
            for (int64_t start = 0; start < n; start += CHAIN) {
                vec chains[ROWS] = {0};
                for (int64_t j = start; j < ct_min(start + CHAIN, n); j++) {
                    const vec other = v_load_n(y + j * depth + at, width);
                    UNROLLED
                    for (int i = 0; i < ROWS; i++)
                        chains[i] = v_fma(v_splat(weights[i][j]), own[i] - other, chains[i]);
                }
                UNROLLED
                for (int i = 0; i < ROWS; i++)
                    totals[i] += chains[i];
            }
            for (int i = 0; i < rows; i++)
                v_store_n(out + (row + i) * depth + at, totals[i], width);
        }
    return CT_OK;
}

static ct_status each_pair(const ct_matrix_group *g, ct_task task) {
    for (int i = 0; i < g->count; i++)
        CT_TRY(ct_parallel(ct_ceil_div(g->m, ROWS), g->n * (g->k + 16) * 2, task, &(one_pair){g, i}));
    return CT_OK;
}

// The distances; one set of points, as rows; and the other, as columns. The option is the metric.
static ct_status distances(const ct_matrix_group *g) { return each_pair(g, distance_rows); }

// The sums over j of w[i, j] (x[i] - y[j]); x; y; and w.
static ct_status weighted_differences(const ct_matrix_group *g) { return each_pair(g, difference_rows); }

CT_EXPORT_KERNELS(distances) = {distances, weighted_differences};
