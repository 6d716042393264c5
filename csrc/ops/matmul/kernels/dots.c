// A few rows times columns that each lie along memory, as in a linear layer. The columns are read once, where they lie,
// and transposed in registers. Each then has a lane, so its terms go in the order of Note [Matmul order].
#include "ops/matmul/kernels/finish.h"
#include "ops/matmul/kernels/formats.h"
#include "ops/matmul/kernels/spaced.h"

enum {
    MOST_ROWS = 8,
    MOST_VECTORS = 4,
    MOST_SUMS = 8,
    LEAD = 8192, // the least distance of a prefetch, in bytes
};

// A chain waits for each of its FMAs, so fewer rows take more vectors of columns at a time.
CT_INLINE int vectors_for(int rows, ct_format format) {
    if (VEC_BYTES == 64)
        return rows <= 4 ? 2 : 1;
    return rows == 1 && (LANES == 1 || has_pairs(format)) ? 4 : rows <= 4 ? 2 : 1;
}

// One chain of a tile.
typedef struct {
    const elem *x[MOST_ROWS];
    const char *b;
    int64_t stride, depth;
    const char *ahead; // memory to prefetch in order, as much as the chain reads
} chain;

// Takes terms from `k` on, of `count` <= LANES columns.
CT_INLINE void add_edge(vec sums[], const chain *c, const char *b, int64_t k, int64_t count, int rows,
                        ct_format format) {
    for (; k < c->depth; k += LANES) {
        vec terms[LANES];
        const int64_t depth = ct_min(LANES, c->depth - k);
        load_any_edge(terms, b + k * size_in(format), c->stride, depth, count, format);
        for (int64_t t = 0; t < depth; t++) {
            UNROLLED
            for (int i = 0; i < rows; i++)
                sums[i] = v_fma(v_splat(c->x[i][k + t]), terms[t], sums[i]);
        }
    }
}

// Leaves the chain of row i and vector v in `out[v * rows + i]`.
CT_INLINE void run_tile(vec out[], const chain *c, int rows, int vectors, ct_format format) {
    const int terms = step_terms(format);
    const int64_t stride = c->stride, step_bytes = vectors * LANES * terms * size_in(format);
    const char *ahead = c->ahead;
    vec sums[MOST_SUMS];
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        sums[i] = v_zero();
    int64_t k = 0;
    for (; k + terms <= c->depth; k += terms, ahead += step_bytes) {
        vec words[MOST_VECTORS][LANES];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            load_step(words[v], c->b + v * LANES * stride + k * size_in(format), stride, format);
        UNROLLED_32
        for (int t = 0; t < terms; t++) {
            UNROLLED
            for (int v = 0; v < vectors; v++) {
                const int64_t at = (t * vectors + v) * LANES * size_in(format);
                if (LANES > 1 && at % CT_CACHE_LINE == 0)
                    prefetch(ahead, at);
                const vec term = term_of(words[v], t, format);
                UNROLLED
                for (int i = 0; i < rows; i++) {
                    sums[v * rows + i] = v_fma(v_splat(c->x[i][k + t]), term, sums[v * rows + i]);
                    KEEP_ORDER(sums[v * rows + i]);
                }
            }
        }
    }
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        out[i] = sums[i];
    for (int v = 0; k < c->depth && v < vectors; v++) {
        for (int64_t at = 0; at < LANES * (c->depth - k) * size_in(format); at += CT_CACHE_LINE)
            prefetch(ahead, v * LANES * (c->depth - k) * size_in(format) + at);
        add_edge(out + v * rows, c, c->b + v * LANES * stride, k, LANES, rows, format);
    }
}

// The same for fewer columns than a tile has.
CT_INLINE void run_edge_tile(vec out[], const chain *c, int64_t columns, int rows, ct_format format) {
    for (int64_t j = 0; j < columns; j += LANES, out += rows) {
        vec sums[MOST_ROWS];
        UNROLLED
        for (int i = 0; i < rows; i++)
            sums[i] = v_zero();
        add_edge(sums, c, c->b + j * c->stride, 0, ct_min(LANES, columns - j), rows, format);
        UNROLLED
        for (int i = 0; i < rows; i++)
            out[i] = sums[i];
    }
}

// All the chains of `columns` columns from `column` on. `p` has at most `rows` rows; the last stands in for the rest.
CT_INLINE void run_columns(const ct_matmul_args *p, int64_t column, int64_t columns, int rows, ct_format format) {
    const int64_t width = vectors_for(rows, format) * LANES, size = size_in(format);
    for (const int64_t end = column + columns; column < end; column += width) {
        const char *b = ct_element_at(p->b, 0, column);
        const int64_t count = ct_min(width, end - column), lead = ct_max(width * p->b.stride, LEAD);
        for (int64_t first = 0; first < p->depth; first += CT_CHAIN) {
            chain c;
            UNROLLED
            for (int i = 0; i < rows; i++)
                c.x[i] = (const elem *)ct_element_at(p->a, ct_min(i, p->rows - 1), first);
            c.b = b + first * size;
            c.stride = p->b.stride;
            c.depth = ct_min(CT_CHAIN, p->depth - first);
            c.ahead = (const char *)((intptr_t)b + (c.stride == p->depth * size ? lead + first * size * width : 0));
            vec sums[MOST_SUMS];
            if (count == width)
                run_tile(sums, &c, rows, vectors_for(rows, format), format);
            else
                run_edge_tile(sums, &c, count, rows, format);
            ct_matmul_args ending = {.out = p->out, .bias = p->bias, .continues = p->continues || first > 0};
            if (first + c.depth < p->depth)
                ending.bias.data = NULL;
            for (int64_t j = 0; j < count; j += LANES)
                for (int64_t i = 0; i < (rows == 1 ? 1 : p->rows); i++)
                    finish(&ending, i, column + j, sums[j / LANES * rows + i], count - j);
        }
    }
}

#define DEFINE_ROWS(rows) \
    static void rows_##rows(const ct_matmul_args *p, int64_t column, int64_t columns) { \
        WITH_FORMAT(p->b_format, run_columns, p, column, columns, rows); \
    }
DEFINE_ROWS(1)
DEFINE_ROWS(2)
DEFINE_ROWS(4)
DEFINE_ROWS(8)

// One row times one column, with a chain in each lane. This is for columns that are too few to fill the lanes.
CT_INLINE void run_chains_in_lanes(const ct_matmul_args *p, int64_t column, ct_format format) {
    const elem *x = (const elem *)p->a.data;
    const char *b = ct_element_at(p->b, 0, column);
    const int64_t size = size_in(format);
    elem *out = (elem *)p->out.data + column;
    for (int64_t first = 0; first < p->depth;) {
        const int64_t count = ct_max(1, ct_min(LANES, (p->depth - first) / CT_CHAIN));
        const int64_t end = ct_min(first + CT_CHAIN, p->depth);
        vec sums = v_zero();
        for (int64_t k = first; count > 1 && k < end; k += LANES) {
            vec left[LANES], right[LANES];
            load_any_edge(left, (const char *)(x + k), CT_CHAIN * ELEM_SIZE, LANES, count, CT_AS_COMPUTED);
            load_any_edge(right, b + k * size, CT_CHAIN * size, LANES, count, format);
            UNROLLED
            for (int t = 0; t < LANES; t++)
                sums = v_fma(left[t], right[t], sums);
        }
        if (count == 1) {
            elem sum = 0;
            for (int64_t k = first; k < end; k++)
                sum = LIBM(fma)(x[k], element_in(b + k * size, format), sum);
            sums = v_splat(sum);
        }
        elem total = p->continues || first > 0 ? *out + v_lane(sums, 0) : v_lane(sums, 0);
        for (int lane = 1; lane < count; lane++)
            total += v_lane(sums, lane);
        *out = total;
        first += count * CT_CHAIN;
    }
    if (p->bias.data)
        *out += *(const elem *)ct_element_at(p->bias, 0, column);
}

static void one_row(const ct_matmul_args *p) {
    const int64_t rest = p->columns % LANES, chains = p->depth / CT_CHAIN;
    const bool by_chains = rest * (ct_ceil_div(chains, LANES) * CT_CHAIN + p->depth % CT_CHAIN) <= p->depth;
    const int64_t in_lanes = by_chains ? p->columns - rest : p->columns;
    const int64_t done = try_spaced_columns(p);
    if (done < in_lanes)
        rows_1(p, done, in_lanes - done);
    for (int64_t column = in_lanes; column < p->columns; column++)
        WITH_FORMAT(p->b_format, run_chains_in_lanes, p, column);
}

__attribute__((noinline)) static void one_strided_row(const ct_matmul_args *args) {
    elem gathered[CT_DOT_CHAIN];
    for (int64_t first = 0; first < args->depth; first += CT_DOT_CHAIN) {
        ct_matmul_args p = ct_matmul_terms(args, first, CT_DOT_CHAIN);
        for (int64_t k = 0; k < p.depth; k++)
            gathered[k] = *(const elem *)ct_element_at(p.a, 0, k);
        p.a = (ct_matrix){(char *)gathered, 0, ELEM_SIZE};
        one_row(&p);
    }
}

static void dots(const ct_matmul_args *args) {
    if (args->rows == 1) {
        (args->a.stride == ELEM_SIZE ? one_row : one_strided_row)(args);
        return;
    }
    // If the rows take several passes, the later ones find these columns in the cache.
    const int64_t width = args->rows <= MOST_ROWS ? args->columns : CT_PANEL_BYTES / ELEM_SIZE;
    for (int64_t column = 0; column < args->columns; column += width) {
        for (int64_t row = 0; row < args->rows; row += MOST_ROWS) {
            const ct_matmul_args p = ct_matmul_block(args, row, MOST_ROWS, column, width);
            (p.rows > 4 ? rows_8 : p.rows > 2 ? rows_4 : p.rows > 1 ? rows_2 : rows_1)(&p, 0, p.columns);
        }
    }
}

// The inner product of two vectors, which is the exception in Note [Matmul order].

enum { DOT_LANES = CT_CACHE_LINE / ELEM_SIZE, DOT_VECTORS = DOT_LANES / LANES };

// Takes the next `length` terms. Missing terms count as zeros.
CT_INLINE void add_dealt_terms(vec sums[DOT_VECTORS], const elem *x, const elem *y, int64_t length) {
    UNROLLED
    for (int v = 0; v < DOT_VECTORS; v++) {
        const int64_t n = ct_max(0, length - v * LANES);
        sums[v] = v_fma(v_load_n(x + v * LANES, n), v_load_n(y + v * LANES, n), sums[v]);
    }
}

CT_INLINE vec added(vec a, vec b) { return a + b; }

static void inner(const ct_matmul_args *args) {
    elem gathered[CT_DOT_CHAIN];
    for (int64_t first = 0; first < args->depth; first += CT_DOT_CHAIN) {
        const ct_matmul_args p = ct_matmul_terms(args, first, CT_DOT_CHAIN);
        const elem *x = p.a.stride == ELEM_SIZE ? (const elem *)p.a.data : gathered, *y = (const elem *)p.b.data;
        if (x == gathered)
            for (int64_t k = 0; k < p.depth; k++)
                gathered[k] = *(const elem *)ct_element_at(p.a, 0, k);
        vec sums[DOT_VECTORS];
        UNROLLED
        for (int v = 0; v < DOT_VECTORS; v++)
            sums[v] = v_zero();
        int64_t k = 0;
        for (; k + DOT_LANES <= p.depth; k += DOT_LANES) {
            prefetch(y + k, 8 * CT_CACHE_LINE);
            add_dealt_terms(sums, x + k, y + k, DOT_LANES);
        }
        if (k < p.depth)
            add_dealt_terms(sums, x + k, y + k, p.depth - k);
        UNROLLED
        for (int half = DOT_VECTORS / 2; half > 0; half /= 2) {
            UNROLLED
            for (int v = 0; v < half; v++)
                sums[v] += sums[v + half];
        }
        finish(&p, 0, 0, v_fold(sums[0], added), 1);
    }
}

CT_EXPORT_KERNELS(dots) = {dots, inner};
