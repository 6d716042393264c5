// The kernels of convolutions. Most work on buffers whose channels are adjacent, with a channel to a lane.
//
// Note [Conv order]: a result is a sum, in order, of chains, and then of the bias. A chain starts at zero and takes up
// to CT_CONV_CHAIN terms, each by one FMA. The terms of a pixel go by input channel and then by tap, and a chain also
// ends with each slab of channels. Those of a weight go by pixel, a block at a time, and the blocks are summed in parts
// that are then added in order. Slabs, the weight's blocks and its parts follow from the shapes alone. So neither the
// target, the threads nor the strides change a bit, and a pixel does not depend on the rest of the batch.
//
// Note [Winograd]: a 3x3 layer with enough channels takes F(2x2, 3x3), which needs 16 products for 4 pixels instead of
// 36. Its tiles start at even coordinates, and a pixel depends only on its own window. Its differences can turn an inf
// into NaN, or overflow, so a result that is not finite is replaced by the direct one.
#pragma once

#include "core/dispatch.h"

enum { CT_CONV_CHAIN = 128 };

// out[i][j] = the sum over k of a[row_at[i] + term_at[k]] * b[k][j]. All offsets and steps are in bytes.
typedef struct {
    int64_t rows, columns, depth; // `columns` is a whole number of vectors, and at most a panel
    const char *a;
    const int64_t *row_at, *term_at;
    const char *b;
    char *out;
    int64_t step;         // between the rows of `b`, and of `out`
    const char *bias;     // may be NULL
    bool continues;       // `out` holds the sum of the earlier chains
    const char *ahead[2]; // for one row of planes: memory to prefetch, as much of each as there are columns
} ct_conv_product;

// Small squares of rows of channels.
typedef struct {
    char *data;
    int64_t step, down, across; // bytes between squares, and within one
    const int64_t *at;          // if present, the offset of each square, in place of `step`
} ct_squares;

// Transforms `count` squares of `width` channels, a whole number of vectors. One that ends a computation adds `bias`,
// which may be NULL, and tells whether all its results are finite.
typedef bool (*ct_winograd_transform)(const ct_squares *to, const ct_squares *from, int64_t count, int64_t width,
                                      const char *bias);

typedef struct {
    int64_t lanes, panel; // elements in a vector, and in the widest row of `b`

    void (*multiply)(const ct_conv_product *);
    void (*multiply_lanes)(const ct_conv_product *);        // column j reads the j-th element from that place in `a`
    void (*add)(char *to, const char *from, int64_t count); // like the next, of a whole number of vectors

    // The rest are absent for integers.
    // This one has pixels for columns: out[row_at[i] + j] = the sum over k of a[term_at[k] + j] * b[k][i], + bias[i].
    void (*multiply_planes)(const ct_conv_product *);
    void (*replace_nonfinite)(char *to, const char *from, int64_t count);
    ct_winograd_transform spread_input, spread_weight, spread_output; // from 4x4, 3x3 and 2x2 to 4x4
    ct_winograd_transform gather_output, gather_weight;               // from 4x4 to 2x2 and 3x3
} ct_conv_kernels;

typedef struct {
    const ct_conv_kernels *conv[CT_DTYPE_COUNT];
} ct_conv_table;

extern const ct_conv_table ct_conv_tables[CT_ISA_COUNT];
