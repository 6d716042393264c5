// A matrix product whose left operand is read through two tables of offsets, so that patches are never copied out.
// A chain of `b` stays in the first-level cache while the strips of rows pass it. See Note [Conv order].
#include "ops/conv/kernels.h"
#include "simd/simd.h"
#if ELEM_IS_FLOAT
#include "ops/conv/kernels/planes.h"
#include "ops/conv/kernels/winograd.h"
#endif

enum {
    TILE_VECTORS = VEC_BYTES == 64 ? 4 : 2,
    PANEL = VEC_BYTES == 64 ? TILE_VECTORS * LANES : CT_CACHE_LINE / ELEM_SIZE,
    TALLEST = 8,
};

CT_INLINE vec multiply_add(vec a, vec b, vec c) {
#if ELEM_IS_FLOAT
    return v_fma(a, b, c);
#else
    return a * b + c;
#endif
}

// As many rows as the registers hold, or as it takes to hide the latency of an FMA.
CT_INLINE int strip_height(int vectors) { return vectors == TILE_VECTORS ? 6 : TALLEST; }

// One chain of one tile, which stays in registers.
CT_INLINE void tile(const ct_conv_product *p, int64_t row, int rows, int vectors, bool is_lanewise) {
    vec sums[TALLEST][TILE_VECTORS];
    const char *a[TALLEST], *b = p->b;
    const int64_t step = p->step;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        a[i] = p->a + p->row_at[row + i];
        __asm__("" : "+r"(a[i])); // or the compiler would add the three parts of each address in the loop
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[i][v] = v_zero();
    }
    const int64_t *term = p->term_at, *end = term + p->depth;
    do {
        const int64_t at = *term;
        vec weights[TILE_VECTORS];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            weights[v] = v_load((const elem *)b + v * LANES);
        UNROLLED
        for (int i = 0; i < rows; i++) {
            const elem *x = (const elem *)(a[i] + at);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[i][v] = multiply_add(is_lanewise ? v_load(x + v * LANES) : v_splat(*x), weights[v], sums[i][v]);
        }
        b += step;
    } while (++term < end);

    char *out = p->out + row * step;
    const elem *bias = (const elem *)p->bias;
    if (p->continues) {
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[i][v] += v_load((elem *)(out + i * step) + v * LANES);
        }
    }
    if (bias) {
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[i][v] += v_load(bias + v * LANES);
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            v_store((elem *)(out + i * step) + v * LANES, sums[i][v]);
    }
}

// One chain of all rows. Integers are too rare to be worth the code of taller tiles.
CT_INLINE void strips(const ct_conv_product *p, int vectors, bool is_lanewise) {
    int64_t row = 0;
    if (ELEM_IS_FLOAT && !is_lanewise) {
        // Two middling strips are quicker than a whole one and a very low one.
        for (const int height = strip_height(vectors); p->rows - row == height || p->rows - row > height + 2;
             row += height)
            tile(p, row, height, vectors, false);
        for (; p->rows - row >= 4; row += 4)
            tile(p, row, 4, vectors, false);
    }
    for (; ELEM_IS_FLOAT && p->rows - row >= 3; row += 3)
        tile(p, row, 3, vectors, is_lanewise);
    for (; row < p->rows; row++)
        tile(p, row, 1, vectors, is_lanewise);
}

#define DEFINE_STRIPS(vectors) \
    static void strips_of_##vectors(const ct_conv_product *p) { strips(p, vectors, false); } \
    static void lanewise_strips_of_##vectors(const ct_conv_product *p) { strips(p, vectors, true); }
DEFINE_STRIPS(1)
DEFINE_STRIPS(2)
#if VEC_BYTES == 64
DEFINE_STRIPS(3)
DEFINE_STRIPS(4)
#endif

static void (*const STRIPS[TILE_VECTORS][2])(const ct_conv_product *) = {
    {strips_of_1, lanewise_strips_of_1},
    {strips_of_2, lanewise_strips_of_2},
#if VEC_BYTES == 64
    {strips_of_3, lanewise_strips_of_3},
    {strips_of_4, lanewise_strips_of_4},
#endif
};

CT_INLINE void chains(const ct_conv_product *p, bool is_lanewise) {
    ct_conv_product part = *p;
    for (int64_t first = 0; first < p->depth; first += CT_CONV_CHAIN) {
        part.depth = ct_min(CT_CONV_CHAIN, p->depth - first);
        part.term_at = p->term_at + first;
        part.continues = p->continues || first > 0;
        for (int64_t column = 0; column < p->columns; column += TILE_VECTORS * LANES) {
            const int64_t at = column * ELEM_SIZE;
            part.a = is_lanewise ? p->a + at : p->a;
            part.b = p->b + first * p->step + at;
            part.out = p->out + at;
            part.bias = p->bias && first + part.depth == p->depth ? p->bias + at : NULL;
            STRIPS[ct_min(TILE_VECTORS, (p->columns - column) / LANES) - 1][is_lanewise](&part);
        }
    }
}

static void multiply(const ct_conv_product *p) { chains(p, false); }
static void multiply_lanes(const ct_conv_product *p) { chains(p, true); }

static void add(char *to, const char *from, int64_t count) {
    for (int64_t at = 0; at < count * ELEM_SIZE; at += LANES * ELEM_SIZE)
        v_store(to + at, v_load(to + at) + v_load(from + at));
}

CT_EXPORT_KERNELS(conv) = {
    LANES,
    PANEL,
    multiply,
    multiply_lanes,
    add,
#if ELEM_IS_FLOAT
    multiply_planes,
    replace_nonfinite,
    spread_input,
    spread_weight,
    spread_output,
    gather_output,
    gather_weight,
#endif
};
