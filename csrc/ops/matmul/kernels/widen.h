// Packing a 16-bit `b`, which is widened on the way. Its rows or its columns lie along memory.
#pragma once

#include "ops/matmul/kernels/formats.h"
#include "ops/matmul/kernels/pack.h"

// Packs one vector's worth of columns that lie along memory, of which `count` exist.
CT_INLINE void widen_columns(elem *to, int64_t width, ct_matrix b, int64_t depth, int64_t count, ct_format format) {
    const int terms = step_terms(format);
    int64_t k = 0;
    for (; count == LANES && k + terms <= depth; k += terms) {
        vec words[LANES];
        load_step(words, b.data + k * b.step, b.stride, format);
        UNROLLED_32
        for (int t = 0; t < terms; t++)
            v_store(to + (k + t) * width, term_of(words, t, format));
        for (int j = 0; k * size_in(format) % CT_CACHE_LINE == 0 && j < LANES; j++)
            prefetch(b.data + k * b.step, (LANES + j) * b.stride);
    }
    for (; k < depth; k += LANES) {
        vec edge[LANES];
        load_any_edge(edge, b.data + k * b.step, b.stride, ct_min(LANES, depth - k), count, format);
        for (int64_t t = 0; t < ct_min(LANES, depth - k); t++)
            v_store(to + (k + t) * width, edge[t]);
    }
}

CT_INLINE void widen_panels_in(elem *to, ct_matrix b, int64_t depth, int64_t columns, ct_format format) {
    const bool by_rows = b.stride == size_in(format);
    const int64_t at_once = by_rows ? ROWS_AHEAD : depth;
    for (int64_t first = 0; first < depth; first += at_once) {
        for (int64_t j = 0; j < columns; j += LANES) {
            const int64_t panel = j / PANEL * PANEL, width = panel_width(columns - panel);
            elem *lanes = to + panel * depth + (j - panel);
            if (!by_rows)
                widen_columns(lanes, width, ct_matrix_from(b, 0, j), depth, ct_min(LANES, columns - j), format);
            for (int64_t k = first; by_rows && k < ct_min(first + at_once, depth); k++) {
                prefetch(ct_element_at(b, k, j), ROWS_AHEAD * b.step);
                v_store(lanes + k * width, load_in(ct_element_at(b, k, j), columns - j, format));
            }
        }
    }
}

// Like pack_panels.
static void widen_panels(elem *to, ct_matrix b, int64_t depth, int64_t columns, ct_format format) {
    if (format == CT_AS_FLOAT16)
        widen_panels_in(to, b, depth, columns, CT_AS_FLOAT16);
    else
        widen_panels_in(to, b, depth, columns, CT_AS_BFLOAT16);
}
