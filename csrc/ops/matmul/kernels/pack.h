// Packing, which absorbs the strides of a product's operands.
#pragma once

#include "ops/matmul/kernels.h"
#include "simd/simd.h"

// A tile of the result stays in registers. It is a *strip* of rows of `a` times a *panel* of columns of `b`.
enum {
    STRIP = 6,
    TALL_STRIP = 8, // for a panel of one vector, which needs more rows to hide the latency of an FMA
    PANEL_VECTORS = VEC_BYTES == 64 ? 4 : 2,
    PANEL = PANEL_VECTORS * LANES,
    ROWS_AHEAD = 8, // how far packing prefetches, where each row is a short run of memory
};

CT_INLINE elem element_at(ct_matrix m, int64_t row, int64_t column) {
    return *(const elem *)ct_element_at(m, row, column);
}

// A packed panel has rows of PANEL elements, but the last panel's are only as many whole vectors as it needs.
CT_INLINE int64_t panel_width(int64_t columns_left) {
    return ct_min(PANEL, (columns_left + LANES - 1) / LANES * LANES);
}

// Packs one vector's worth of columns, of which `count` exist, from any strides.
static void pack_lanes(elem *to, int64_t width, ct_matrix b, int64_t depth, int64_t count) {
    int64_t k = 0;
    if (b.stride == ELEM_SIZE) {
        for (; k < depth; k++)
            v_store(to + k * width, v_load_n(b.data + k * b.step, count));
    } else if (b.stride == 0) {
        for (; k < depth; k++)
            v_store(to + k * width, v_splat(element_at(b, k, 0)));
    }
#if HAS_SHUFFLES
    enum { LINE = CT_CACHE_LINE / ELEM_SIZE };
    for (; b.step == ELEM_SIZE && count == LANES && k + GROUP_LANES <= depth; k += GROUP_LANES) {
        vec rows[GROUP_LANES];
        v_load_columns(b.data + k * ELEM_SIZE, b.stride, rows);
        UNROLLED
        for (int i = 0; i < GROUP_LANES; i++)
            v_store(to + (k + i) * width, rows[i]);
        UNROLLED
        for (int i = 0; i < GROUPS; i++) // over a cache line of k, this reaches each of the next LANES columns
            prefetch(b.data + k * ELEM_SIZE, (LANES + k % LINE / GROUP_LANES * LANES / 4 + i % LANES) * b.stride);
    }
#endif
    for (int64_t rest = k; rest < depth; rest++)
        v_store(to + rest * width, v_zero());
    for (int64_t j = 0; j < count; j++)
        for (int64_t rest = k; rest < depth; rest++)
            to[rest * width + j] = element_at(b, rest, j);
}

// Copies whole panels out of rows that lie along memory, a few rows at a time so that both sides move in runs.
static void copy_panels(elem *to, ct_matrix b, int64_t depth, int64_t columns) {
    for (int64_t first = 0; first < depth; first += ROWS_AHEAD) {
        int64_t end = ct_min(first + ROWS_AHEAD, depth);
        for (int64_t j = 0; j < columns; j += PANEL) {
            for (int64_t k = first; k < end; k++) {
                const elem *from = (const elem *)(b.data + k * b.step) + j;
                prefetch(from, ROWS_AHEAD * b.step);
                UNROLLED
                for (int v = 0; v < PANEL; v += LANES)
                    v_store(to + j * depth + k * PANEL + v, v_load(from + v));
            }
        }
    }
}

// The panel that starts at column j goes to `to + j * depth`.
static void pack_panels(elem *to, ct_matrix b, int64_t depth, int64_t columns) {
    int64_t j = b.stride == ELEM_SIZE ? columns / PANEL * PANEL : 0;
    if (j)
        copy_panels(to, b, depth, j);
    for (; j < columns; j += LANES) {
        int64_t panel = j / PANEL * PANEL;
        pack_lanes(to + panel * depth + (j - panel), panel_width(columns - panel), ct_matrix_from(b, 0, j), depth,
                   ct_min(LANES, columns - j));
    }
}

// For an `a` whose columns lie along memory. The strip that starts at row i goes to `to + i * (depth + 1)`, column
// after column. Moving 8 elements is quicker than moving 6, and the excess lands where the next column will.
static void pack_strips(elem *to, ct_matrix a, int64_t rows, int64_t depth) {
    for (int64_t k = 0; k < depth; k++) {
        const elem *from = (const elem *)(a.data + k * a.stride);
        elem *strip = to + k * STRIP;
        for (int64_t i = 0; i <= rows; i += CT_CACHE_LINE / ELEM_SIZE)
            prefetch(from + i, ROWS_AHEAD * a.stride);
        int64_t i = 0;
        for (; i + 8 <= rows; i += STRIP, strip += STRIP * (depth + 1)) {
            UNROLLED
            for (int v = 0; v < 8; v += LANES)
                v_store_n(strip + v, v_load_n(from + i + v, 8), 8);
        }
        for (; i + STRIP <= rows; i += STRIP, strip += STRIP * (depth + 1))
            memcpy(strip, from + i, STRIP * ELEM_SIZE);
        UNROLLED
        for (int rest = 0; rest < STRIP - 1; rest++)
            if (i + rest < rows)
                strip[rest] = from[i + rest];
    }
}
