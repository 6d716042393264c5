// The kernels of matrix products.
//
// Note [Matmul order]: an element of a product is a sum, in order, of chains, and then of the bias. A chain starts
// at zero and takes CT_CHAIN terms in order, each by one FMA. So tiles, packing and threads change no bit.
// A single row has the bits that it has among many. The exception is the inner product of two vectors, if the second
// lies along memory. There a chain is CT_DOT_CHAIN terms, dealt in turn to as many lanes as fill a cache line, which
// are then folded by halving.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

enum {
    CT_CHAIN = 256,
    CT_DOT_CHAIN = 4096,
    CT_PANELS_BYTES = 256 << 10, // the packed part of `b`, which is to stay in the second-level cache
    CT_PANEL_BYTES = 256,        // a multiple of every target's panel width
    CT_FEW_ROWS = 4,             // these hardly reuse `b`, so long runs of it matter more than the cache
    CT_PACKED_ROWS = 48,         // of `a`, at a time
};

// How `b` is stored. A 16-bit one goes with float32, and its rows or its columns lie along memory.
typedef enum { CT_AS_COMPUTED, CT_AS_FLOAT16, CT_AS_BFLOAT16 } ct_format;

typedef struct {
    int64_t rows, columns, depth; // all positive
    ct_matrix a, b;
    ct_matrix out;  // its columns are adjacent
    ct_matrix bias; // may be absent; its columns are adjacent or all the same
    bool continues; // `out` holds the sum of the earlier chains
    char *scratch;  // for `general`: ct_matmul_scratch bytes, aligned to a cache line
    ct_format b_format;
    bool b_is_far; // the whole of `b` outgrows the cache
} ct_matmul_args;

typedef void (*ct_matmul_kernel)(const ct_matmul_args *);

typedef struct {
    ct_matmul_kernel general;
    ct_matmul_kernel row_sums;  // one row; the rows of `b` lie along memory
    ct_matmul_kernel add_chain; // takes `a`, which is dense, as the value of the next chain

    int64_t (*spin)(int64_t rounds); // see ct_spin_fmas
} ct_matmul_kernels;

// For these, the columns of `b` lie along memory.
typedef struct {
    ct_matmul_kernel dots;  // a few rows, which lie along memory too unless there is only one
    ct_matmul_kernel inner; // two vectors
} ct_dots_kernels;

// What is known of a quantised row. See Note [Int8 products].
typedef struct {
    float scale;
    int32_t total; // of its elements
} ct_int8_row;

typedef struct {
    int64_t rows, columns, groups;
    const int8_t *x, *weight; // a row of `x` is a whole number of groups
    const ct_int8_row *of_rows;
    const float *scale, *bias; // `bias` may be NULL
    float *out;
    int64_t out_step; // in elements
} ct_int8_args;

typedef struct {
    ct_int8_row (*quantise)(int8_t *to, const float *x, int64_t depth); // fills the last group with zeros
    void (*multiply)(const ct_int8_args *);
} ct_int8_kernels;

typedef struct {
    const ct_matmul_kernels *matmul[CT_DTYPE_COUNT];
    const ct_dots_kernels *dots[CT_DTYPE_COUNT];
    const ct_int8_kernels *int8[CT_DTYPE_COUNT];
} ct_matmul_table;

extern const ct_matmul_table ct_matmul_tables[CT_ISA_COUNT];

// The same product, as the transpose of b's transpose times a's.
CT_INLINE ct_matmul_args ct_matmul_transposed(const ct_matmul_args *p) {
    ct_matmul_args transposed = *p;
    transposed.rows = p->columns;
    transposed.columns = p->rows;
    transposed.a = ct_matrix_transposed(p->b);
    transposed.b = ct_matrix_transposed(p->a);
    transposed.out = ct_matrix_transposed(p->out);
    transposed.bias = ct_matrix_transposed(p->bias);
    return transposed;
}

// Narrows a product to a block of its result, of at most these many rows and columns.
CT_INLINE ct_matmul_args ct_matmul_block(const ct_matmul_args *p, int64_t row, int64_t rows, int64_t column,
                                         int64_t columns) {
    ct_matmul_args block = *p;
    block.rows = ct_min(rows, p->rows - row);
    block.columns = ct_min(columns, p->columns - column);
    block.a = ct_matrix_from(p->a, row, 0);
    block.b = ct_matrix_from(p->b, 0, column);
    block.out = ct_matrix_from(p->out, row, column);
    block.bias = ct_matrix_from(p->bias, row, column);
    return block;
}

// Narrows a product to at most `depth` terms from `first` on. Only the last such part adds the bias.
CT_INLINE ct_matmul_args ct_matmul_terms(const ct_matmul_args *p, int64_t first, int64_t depth) {
    ct_matmul_args part = *p;
    part.depth = ct_min(depth, p->depth - first);
    part.a = ct_matrix_from(p->a, 0, first);
    part.b = ct_matrix_from(p->b, first, 0);
    part.continues |= first > 0;
    if (first + part.depth < p->depth)
        part.bias.data = NULL;
    return part;
}

// The most columns of `b` that are packed at a time.
CT_INLINE int64_t ct_matmul_width(int64_t depth, int64_t itemsize) {
    return CT_PANELS_BYTES / (int32_t)(ct_min(depth, CT_CHAIN) * CT_PANEL_BYTES) * (CT_PANEL_BYTES / (int32_t)itemsize);
}

// Room for the panels of `b`, and after them for the strips of `a`.
CT_INLINE int64_t ct_matmul_scratch(int64_t columns, int64_t depth, int64_t itemsize) {
    int64_t panels = ct_min(depth, CT_PANELS_BYTES) * (columns * itemsize + CT_PANEL_BYTES);
    return ct_min(panels, CT_PANELS_BYTES) + (ct_min(depth, CT_CHAIN) + 2) * CT_PACKED_ROWS * itemsize;
}
