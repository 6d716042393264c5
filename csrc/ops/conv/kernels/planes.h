// The product with a pixel to a lane, for layers whose channels would leave most lanes idle. It takes the same terms in
// the same order as the one with a channel to a lane, so the choice between them changes no bit.
#pragma once

#include "ops/conv/kernels.h"
#include "simd/simd.h"

enum { MOST_PLANES = 4, LONGEST_RUN = 8 }; // of a tile; the run counts vectors

// One chain of one tile, which starts `at` bytes into the planes.
CT_INLINE void plane_tile(const ct_conv_product *p, int64_t row, int64_t at, int rows, int vectors) {
    vec sums[MOST_PLANES][LONGEST_RUN];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[i][v] = v_zero();
    }
    const int prefetched = rows == 1 ? vectors * LANES * ELEM_SIZE : 0;
    UNROLLED
    for (int line = 0; line < prefetched; line += CT_CACHE_LINE) {
        prefetch(p->ahead[0], at + line);
        prefetch(p->ahead[1], at + line);
    }
    const char *a = p->a + at, *b = p->b + row * ELEM_SIZE;
    for (int64_t k = 0; k < p->depth; k++, b += p->step) {
        const elem *pixels = (const elem *)(a + p->term_at[k]);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            vec x = v_load(pixels + v * LANES);
            if (rows > 1)
                KEEP_ORDER(x); // or each row would load it again, across two cache lines
            UNROLLED
            for (int i = 0; i < rows; i++)
                sums[i][v] = v_fma(x, v_splat(((const elem *)b)[i]), sums[i][v]);
        }
    }
    const bool continues = p->continues;
    const elem *bias = (const elem *)p->bias;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        elem *out = (elem *)(p->out + p->row_at[row + i] + at);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            vec sum = continues ? sums[i][v] + v_load(out + v * LANES) : sums[i][v];
            v_store(out + v * LANES, bias ? sum + v_splat(bias[row + i]) : sum);
        }
    }
}

CT_INLINE void plane_tiles(const ct_conv_product *p, int64_t row, int rows) {
    const int vectors = rows == 1 ? LONGEST_RUN : VEC_BYTES == 64 || rows == 2 ? 4 : 6 - rows;
    int64_t column = 0;
    for (; column + vectors * LANES <= p->columns; column += vectors * LANES)
        plane_tile(p, row, column * ELEM_SIZE, rows, vectors);
    for (; column < p->columns; column += LANES)
        plane_tile(p, row, column * ELEM_SIZE, rows, 1);
}

static void multiply_planes(const ct_conv_product *p) {
    ct_conv_product part = *p;
    for (int64_t first = 0; first < p->depth; first += CT_CONV_CHAIN) {
        part.depth = ct_min(CT_CONV_CHAIN, p->depth - first);
        part.term_at = p->term_at + first;
        part.b = p->b + first * p->step;
        part.continues = p->continues || first > 0;
        part.bias = first + part.depth == p->depth ? p->bias : NULL;
        int64_t row = 0;
        for (; p->rows - row >= MOST_PLANES; row += MOST_PLANES)
            plane_tiles(&part, row, MOST_PLANES);
        if (p->rows - row == 3)
            plane_tiles(&part, row, 3);
        else if (p->rows - row == 2)
            plane_tiles(&part, row, 2);
        else if (p->rows - row == 1)
            plane_tiles(&part, row, 1);
    }
}
