// Matrix products. A strip of `a` stays in the first-level cache while the panels of `b` stream past it from the
// second. Either operand is read where it lies unless its strides would waste the cache. See Note [Matmul order].
#include "ops/matmul/kernels/pack.h"
#include "ops/matmul/kernels/peak.h"
#include "ops/matmul/kernels/row.h"
#include "ops/matmul/kernels/widen.h"

enum { COMPACT_BYTES = 16 << 10 }; // an operand that spans no more than this gains nothing by packing

// Where the panels of `b` are. The last, if it is not whole, is always packed, so that its loads need no mask.
typedef struct {
    const char *first, *last;
    int64_t step, advance;  // of the whole panels: bytes between rows, and from one to the next
    const char *next_strip; // what a tall strip prefetches: the next rows of a dense `a`, or else anything
} panels;

CT_INLINE void finish_tile(const ct_matmul_args *p, vec sums[][PANEL_VECTORS], int64_t column, int rows, int vectors) {
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            finish(p, i, column + v * LANES, sums[i][v], LANES);
    }
}

// Finishes the last columns, which do not fill a vector. It is shared by all tiles, which keeps them small.
__attribute__((noinline)) static void finish_edge(const ct_matmul_args *args, const vec sums[], int rows) {
    const ct_matmul_args p = {.out = args->out, .continues = args->continues, .bias = args->bias};
    int64_t count = args->columns % LANES, column = args->columns - count;
    for (int i = 0; i < rows; i++)
        finish(&p, i, column, sums[i], count);
}

// One chain of one tile. If `is_edge`, its last vector is partial.
CT_INLINE void tile(const ct_matmul_args *p, const char *b, int64_t b_step, const char *next_strip, int64_t column,
                    int rows, int vectors, bool is_edge) {
    vec sums[TALL_STRIP][PANEL_VECTORS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        prefetch(p->out.data + i * p->out.step, (column + vectors * LANES - 1) * ELEM_SIZE);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[i][v] = v_zero();
    }
    const char *a = p->a.data;
    int64_t a_step = p->a.step, a_stride = p->a.stride;
    UNROLLED_4
    for (int64_t k = p->depth; k > 0; k--, a += a_stride, b += b_step) {
        vec row[PANEL_VECTORS];
        if (rows == TALL_STRIP)
            prefetch(next_strip, (p->depth - k) * TALL_STRIP * ELEM_SIZE);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            row[v] = v_load((const elem *)b + v * LANES);
        UNROLLED
        for (int i = 0; i < rows; i++) {
            vec factor = v_splat(*(const elem *)(a + i * a_step));
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[i][v] = v_fma(factor, row[v], sums[i][v]);
        }
    }
    int whole = is_edge ? vectors - 1 : vectors;
    // No store can alias these copies, so they stay in registers; and the common cases lose their tests.
    if (p->bias.data)
        finish_tile(&(ct_matmul_args){.out = p->out, .continues = p->continues, .bias = p->bias}, sums, column, rows,
                    whole);
    else if (p->continues)
        finish_tile(&(ct_matmul_args){.out = p->out, .continues = true}, sums, column, rows, whole);
    else
        finish_tile(&(ct_matmul_args){.out = p->out}, sums, column, rows, whole);
    if (is_edge) {
        vec edge[TALL_STRIP];
        UNROLLED
        for (int i = 0; i < rows; i++)
            edge[i] = sums[i][vectors - 1];
        finish_edge(p, edge, rows);
    }
}

// Runs the columns from `column` on, if they take this many vectors.
CT_INLINE void last_tile(const ct_matmul_args *p, const panels *b, int64_t column, int rows, int vectors) {
    int64_t count = p->columns - column - (vectors - 1) * LANES;
    if (count == LANES && vectors < PANEL_VECTORS)
        tile(p, b->last, vectors * LANES * ELEM_SIZE, b->next_strip, column, rows, vectors, false);
    else if (count > 0 && count < LANES)
        tile(p, b->last, vectors * LANES * ELEM_SIZE, b->next_strip, column, rows, vectors, true);
}

CT_INLINE void strip_of(const ct_matmul_args *p, const panels *b, int rows) {
    int64_t column = 0;
    for (const char *panel = b->first; rows <= STRIP && column + PANEL <= p->columns; panel += b->advance) {
        tile(p, panel, b->step, NULL, column, rows, PANEL_VECTORS, false);
        column += PANEL;
    }
    last_tile(p, b, column, rows, 1);
    if (rows <= STRIP) {
        last_tile(p, b, column, rows, 2);
#if VEC_BYTES == 64
        last_tile(p, b, column, rows, 3);
        last_tile(p, b, column, rows, 4);
#endif
    }
}

#define DEFINE_STRIP(rows) \
    static void strip_of_##rows(const ct_matmul_args *p, const panels *b) { strip_of(p, b, rows); }
DEFINE_STRIP(1)
DEFINE_STRIP(2)
DEFINE_STRIP(3)
DEFINE_STRIP(4)
DEFINE_STRIP(5)
DEFINE_STRIP(6)
DEFINE_STRIP(8)

// One chain of a strip, across all the panels. By the strip's height.
static void (*const STRIPS[])(const ct_matmul_args *, const panels *) = {
    NULL, strip_of_1, strip_of_2, strip_of_3, strip_of_4, strip_of_5, strip_of_6, NULL, strip_of_8,
};

// Two middling strips are quicker than a whole one and a very low one, which would wait on its FMAs.
CT_INLINE int64_t strip_height(int64_t rows_left, int64_t columns) {
    if (columns <= LANES && rows_left >= TALL_STRIP)
        return TALL_STRIP;
    return rows_left <= STRIP ? rows_left : rows_left < STRIP + 4 ? (rows_left + 1) / 2 : STRIP;
}

static panels lay_out_panels(const ct_matmul_args *p) {
    int64_t whole = p->columns / PANEL * PANEL;
    elem *packed = (elem *)p->scratch;
    bool is_dense = p->b.step == PANEL * ELEM_SIZE;
    const bool is_widened = size_in(p->b_format) != ELEM_SIZE;
    if (!is_widened && p->b.stride == ELEM_SIZE && (is_dense || p->depth * ct_abs(p->b.step) <= COMPACT_BYTES)) {
        if (whole < p->columns)
            pack_panels(packed, ct_matrix_from(p->b, 0, whole), p->depth, p->columns - whole);
        return (panels){p->b.data, p->scratch, p->b.step, PANEL * ELEM_SIZE, p->scratch};
    }
    if (is_widened)
        widen_panels(packed, p->b, p->depth, p->columns, p->b_format);
    else
        pack_panels(packed, p->b, p->depth, p->columns);
    return (panels){p->scratch, (char *)(packed + whole * p->depth), PANEL * ELEM_SIZE, p->depth * PANEL * ELEM_SIZE,
                    p->scratch};
}

CT_INLINE void aim_at_row(ct_matmul_args *strip, const ct_matmul_args *p, int64_t row) {
    strip->a.data = ct_element_at(p->a, row, 0);
    strip->out.data = ct_element_at(p->out, row, 0);
    strip->bias.data = ct_matrix_from(p->bias, row, 0).data;
}

// One chain of the whole product.
static void multiply_chain(const ct_matmul_args *p) {
    panels b = lay_out_panels(p);
    ct_matmul_args strip = *p;
    if (p->a.step != ELEM_SIZE || p->depth * ct_abs(p->a.stride) <= COMPACT_BYTES || p->columns <= PANEL) {
        for (int64_t i = 0, height; i < p->rows; i += height) {
            height = strip_height(p->rows - i, p->columns);
            aim_at_row(&strip, p, i);
            STRIPS[height](&strip, &b);
        }
        return;
    }
    elem *packed = (elem *)p->scratch + p->depth * ct_round_up(p->columns, LANES);
    strip.a.stride = STRIP * ELEM_SIZE;
    for (int64_t i = 0; i < p->rows; i += STRIP) {
        if (i % CT_PACKED_ROWS == 0)
            pack_strips(packed, ct_matrix_from(p->a, i, 0), ct_min(CT_PACKED_ROWS, p->rows - i), p->depth);
        aim_at_row(&strip, p, i);
        strip.a.data = (char *)(packed + i % CT_PACKED_ROWS * (p->depth + 1));
        STRIPS[ct_min(STRIP, p->rows - i)](&strip, &b);
    }
}

// A product of one panel, whose result may have any strides. Each strip takes all its chains in turn, so that the rows
// of `a` are read from end to end.
static void multiply_narrow(const ct_matmul_args *p) {
    elem sums[TALL_STRIP][PANEL];
    int64_t step = panel_width(p->columns) * ELEM_SIZE;
    pack_panels((elem *)p->scratch, p->b, p->depth, p->columns);
    ct_matmul_args strip = {.columns = p->columns, .a = p->a, .out = {(char *)sums, sizeof sums[0], ELEM_SIZE}};
    for (int64_t row = 0, height; row < p->rows; row += height) {
        height = strip_height(p->rows - row, p->columns);
        for (int64_t j = 0; p->continues && j < p->columns; j++)
            for (int64_t i = 0; i < height; i++)
                sums[i][j] = element_at(p->out, row + i, j);
        for (int64_t k = 0; k < p->depth; k += CT_CHAIN) {
            strip.a.data = ct_element_at(p->a, row, k);
            strip.depth = ct_min(CT_CHAIN, p->depth - k);
            strip.continues = p->continues || k > 0;
            const char *panel = p->scratch + k * step;
            const char *next_strip = row + height < p->rows ? ct_element_at(p->a, row + height, 0) : panel;
            STRIPS[height](&strip, &(panels){panel, panel, step, 0, next_strip + k * TALL_STRIP * ELEM_SIZE});
        }
        ct_matrix out = ct_matrix_from(p->out, row, 0), bias = ct_matrix_from(p->bias, row, 0);
        for (int64_t j = 0; j < p->columns; j++)
            for (int64_t i = 0; i < height; i++)
                *(elem *)ct_element_at(out, i, j) = bias.data ? sums[i][j] + element_at(bias, i, j) : sums[i][j];
    }
}

static void general(const ct_matmul_args *args) {
    // A few rows times a wide matrix: packing it would cost more than the arithmetic.
    if (args->rows <= CT_FEW_ROWS && args->b.stride == size_in(args->b_format) && args->columns >= 4 * PANEL &&
        args->depth * ct_abs(args->b.step) > COMPACT_BYTES) {
        row_sums(args);
        return;
    }
    // A few rows times a transposed matrix: it is cheaper to transpose the rows and the result than the matrix.
    bool transposes = args->b_format == CT_AS_COMPUTED && args->rows <= PANEL && args->rows < args->columns &&
                      args->b.step == ELEM_SIZE && args->b.stride != ELEM_SIZE && args->depth >= 8 * args->rows;
    const ct_matmul_args p = transposes ? ct_matmul_transposed(args) : *args;
    int64_t depth = transposes ? CT_PANELS_BYTES / (PANEL * ELEM_SIZE) : CT_CHAIN;
    int64_t width = ct_matmul_width(p.depth, ELEM_SIZE);
    for (int64_t column = 0; column < p.columns; column += width) {
        const ct_matmul_args block = ct_matmul_block(&p, 0, p.rows, column, width);
        for (int64_t first = 0; first < p.depth; first += depth) {
            ct_matmul_args part = ct_matmul_terms(&block, first, depth);
            (transposes ? multiply_narrow : multiply_chain)(&part);
        }
    }
}

CT_EXPORT_KERNELS(matmul) = {general, row_sums, add_chain, spin};
