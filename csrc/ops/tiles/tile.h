// The pieces of operands that kernels take, in every family.
#pragma once

#include "core/base.h"

// Rows of adjacent elements, or, if `splat`, rows that each repeat their first element.
typedef struct {
    char *data;
    int64_t step; // bytes from one row to the next
    bool splat;
} ct_tile;

// A matrix with any strides, in bytes.
typedef struct {
    char *data;
    int64_t step, stride; // between rows, and between columns
} ct_matrix;

CT_INLINE char *ct_element_at(ct_matrix m, int64_t row, int64_t column) {
    return m.data + row * m.step + column * m.stride;
}

// The part of a matrix, which may be absent, from an element on.
CT_INLINE ct_matrix ct_matrix_from(ct_matrix m, int64_t row, int64_t column) {
    return (ct_matrix){m.data ? ct_element_at(m, row, column) : NULL, m.step, m.stride};
}

CT_INLINE ct_matrix ct_matrix_transposed(ct_matrix m) { return (ct_matrix){m.data, m.stride, m.step}; }

enum { CT_MAX_INPUTS = 4 };

// For a pointwise op or a cast.
typedef struct {
    int64_t rows, width;
    ct_tile out, in[CT_MAX_INPUTS]; // `out` may be the same memory as an input
    bool stream;                    // the rows of `out` are aligned, and the op is too big for the cache
    const char *ahead;              // if present, memory to prefetch in place of `out`, which is in cache
    int64_t pace;                   // the bytes of that to cover for each CT_PACE_UNIT elements
} ct_map_args;

enum { CT_PACE_UNIT = 256 };

typedef void (*ct_map_kernel)(const ct_map_args *);
