// A linear layer on int8 weights. See Note [Int8 products]. A lane holds a group of one output's weights.
#include "ops/matmul/int8.h"
#include "core/convert.h"
#include "ops/matmul/kernels.h"
#include "simd/simd.h"

enum {
    STRIP = VEC_BYTES == 64 ? 6
    : LANES > 1             ? 4
                            : 1,      // the rows of a tile
    BLOCKS = VEC_BYTES == 64 ? 4 : 1, // and its blocks of outputs
    BLOCK_VECTORS = CT_INT8_BLOCK / LANES,
    VECTORS = BLOCKS * BLOCK_VECTORS,
    GROUP_BYTES = CT_INT8_BLOCK * CT_INT8_GROUP,
};

// add_products(sums, weights, x) adds the four products in each lane, with WEIGHT_OFFSET added to every weight.
#if VEC_BYTES == 64 && defined(__AVX512F__)
enum { WEIGHT_OFFSET = 128 }; // one operand of the instruction is unsigned

// The driver has checked that the CPU has VNNI.
CT_INLINE ivec add_products(ivec sums, ivec weights, ivec x) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights ^ (ielem)0x80808080), "v"(x));
    return sums;
}
#else
enum { WEIGHT_OFFSET = 0 };

CT_INLINE ivec add_products(ivec sums, ivec weights, ivec x) {
#if VEC_BYTES == 32
    // The weight's sign moves to x, which is never -128. Then a pair is at most 2 * 128 * 127, and does not saturate.
    const __m256i w = (__m256i)weights;
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8((__m256i)x, w));
    sums += (ivec)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    KEEP_ORDER(sums);
#elif VEC_BYTES == 16
    const int8x16_t w = (int8x16_t)weights, factors = (int8x16_t)x;
    const int16x8_t low = vmull_s8(vget_low_s8(w), vget_low_s8(factors)), high = vmull_high_s8(w, factors);
    sums += (ivec)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
#else
    UNROLLED
    for (int shift = 0; shift < 32; shift += 8)
        sums += ((ivec)((uvec)weights << shift) >> 24) * ((ivec)((uvec)x << shift) >> 24);
#endif
    return sums;
}
#endif

CT_INLINE vec as_floats(ivec sums) {
#if LANES > 1
    return __builtin_convertvector(sums, vec);
#else
    return (vec)sums;
#endif
}

// The loops are plain, for the compiler to vectorise.
static ct_int8_row quantise(int8_t *restrict to, const float *restrict x, int64_t depth) {
    int32_t largest_bits = 0, total = 0;
    for (int64_t k = 0; k < depth; k++) {
        const int32_t bits = (int32_t)(ct_float_bits(x[k]) & INT32_MAX);
        largest_bits = bits > largest_bits ? bits : largest_bits;
    }
    const float largest = ct_bits_float((uint32_t)largest_bits);
    const int64_t count = largest > 0 && largest <= FLT_MAX ? depth : 0;
    const float boost = largest < 0x1p-64f ? 0x1p64f : 1, factor = 127 / (largest * boost); // which stays finite
    for (int64_t k = 0; k < count; k++) {
        // Floats near this one are whole numbers, so the addition rounds.
        const int32_t whole = (int32_t)(ct_float_bits(x[k] * boost * factor + 0x1.8p23f) - ct_float_bits(0x1.8p23f));
        to[k] = (int8_t)whole;
        total += whole;
    }
    for (int64_t k = count; k < ct_round_up(depth, CT_INT8_GROUP); k++)
        to[k] = 0;
    return (ct_int8_row){largest <= FLT_MAX ? largest / 127 : __builtin_nanf(""), total};
}

CT_INLINE void finish_vector(const ct_int8_args *p, ivec sums[][VECTORS], int64_t row, int rows, int64_t column, int v,
                             int64_t count) {
    const vec scale = v_load_n(p->scale + column, count);
    const vec bias = p->bias ? v_load_n(p->bias + column, count) : v_zero();
    UNROLLED
    for (int i = 0; i < rows; i++) {
        const ct_int8_row of_row = p->of_rows[row + i];
        const vec sum = as_floats(sums[i][v] - WEIGHT_OFFSET * of_row.total);
        v_store_n(p->out + (row + i) * p->out_step + column, v_fma(sum * scale, v_splat(of_row.scale), bias), count);
    }
}

// A tile that reaches past the last block computes that one again, and stores nothing of it.
CT_INLINE void tile(const ct_int8_args *args, int64_t row, int64_t column, int rows) {
    const ct_int8_args p = *args;
    const int64_t step = p.groups * CT_INT8_GROUP, last = (p.columns - 1) / CT_INT8_BLOCK * CT_INT8_BLOCK;
    const int8_t *blocks[BLOCKS], *x = p.x + row * step;
    ivec sums[STRIP][VECTORS];
    UNROLLED
    for (int b = 0; b < BLOCKS; b++) {
        blocks[b] = p.weight + ct_min(column + b * CT_INT8_BLOCK, last) * step;
        UNROLLED
        for (int i = 0; i < rows; i++)
            prefetch(p.out + (row + i) * p.out_step, (column + b * CT_INT8_BLOCK) * ELEM_SIZE);
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < VECTORS; v++)
            sums[i][v] = i_splat(0);
    }
    for (int64_t at = 0; at < p.groups * GROUP_BYTES; at += GROUP_BYTES, x += CT_INT8_GROUP) {
        ivec weights[VECTORS];
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            const int8_t *group = blocks[v / BLOCK_VECTORS] + at;
            memcpy(&weights[v], group + v % BLOCK_VECTORS * sizeof(ivec), sizeof(ivec));
            if (rows < STRIP && v % BLOCK_VECTORS == 0) // a low strip is the last, so the next weights are due
                prefetch(group, BLOCKS * CT_INT8_BLOCK * step);
        }
        UNROLLED
        for (int i = 0; i < rows; i++) {
            ielem group;
            memcpy(&group, x + i * step, sizeof group);
            UNROLLED
            for (int v = 0; v < VECTORS; v++)
                sums[i][v] = add_products(sums[i][v], weights[v], i_splat(group));
        }
    }
    UNROLLED
    for (int v = 0; v < VECTORS; v++) {
        const int64_t count = p.columns - column - v * LANES;
        if (count >= LANES)
            finish_vector(&p, sums, row, rows, column + v * LANES, v, LANES);
        else if (count > 0)
            finish_vector(&p, sums, row, rows, column + v * LANES, v, count);
    }
}

#define DEFINE_TILE(rows) \
    static void tile_of_##rows(const ct_int8_args *p, int64_t row, int64_t column) { \
        if (rows <= STRIP) \
            tile(p, row, column, rows); \
    }
DEFINE_TILE(1)
DEFINE_TILE(2)
DEFINE_TILE(3)
DEFINE_TILE(4)
DEFINE_TILE(5)
DEFINE_TILE(6)

static void (*const TILES[])(const ct_int8_args *, int64_t, int64_t) = {
    NULL, tile_of_1, tile_of_2, tile_of_3, tile_of_4, tile_of_5, tile_of_6,
};

static void multiply(const ct_int8_args *p) {
    for (int64_t column = 0; column < p->columns; column += BLOCKS * CT_INT8_BLOCK)
        for (int64_t row = 0; row < p->rows; row += STRIP)
            TILES[ct_min(STRIP, p->rows - row)](p, row, column);
}

CT_EXPORT_KERNELS(int8) = {quantise, multiply};
