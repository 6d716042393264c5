// What drivers may ask of kernels. Each family is one .c file, compiled once per target and element type.
#pragma once

#include "core/dtype.h"
#include "kernels/ops.h"

// X(family, element type), for every compilation. The build reads this list too. bool shares u8's kernels.
// clang-format off
#define CT_KERNEL_BUILDS(X) \
    X(cast, u8) \
    X(move, u8) X(move, i16) X(move, f32) X(move, f64) \
    X(indexing, u8) X(indexing, i16) X(indexing, i32) X(indexing, i64) X(indexing, f32) X(indexing, f64) \
    X(pointwise, u8) X(pointwise, i32) X(pointwise, i64) X(pointwise, f32) X(pointwise, f64) \
    X(extreme, u8) X(extreme, i32) X(extreme, i64) X(extreme, f32) X(extreme, f64) \
    X(running, u8) X(running, i32) X(running, i64) X(running, f32) X(running, f64) \
    X(philox, i64) X(distribution, f32) X(distribution, f64) \
    X(descent, f32) X(descent, f64) \
    X(sum, f32) X(sum, f64) \
    X(product, f32) X(product, f64) \
    X(order, i32) X(order, i64) X(network, i32) \
    X(moments, f32) X(moments, f64) X(softmax, f32) X(softmax, f64) \
    X(exponential, f32) X(exponential, f64) \
    X(trigonometric, f32) X(trigonometric, f64) \
    X(special, f32) X(special, f64) \
    X(scan, i64) X(scan, f32) X(scan, f64)
// clang-format on

// Rows of adjacent elements, or, if `splat`, rows that each repeat their first element.
typedef struct {
    char *data;
    int64_t step; // bytes from one row to the next
    bool splat;
} ct_tile;

// Pointwise

typedef struct {
    int64_t rows, width;
    ct_tile out, in[CT_MAX_INPUTS]; // `out` may be the same memory as an input
    bool stream;                    // the rows of `out` are aligned, and the op is too big for the cache
    const char *ahead;              // if present, memory to prefetch in place of `out`, which is in cache
    int64_t pace;                   // the bytes of that to cover for each CT_PACE_UNIT elements
} ct_map_args;

enum { CT_PACE_UNIT = 256 };

typedef void (*ct_map_kernel)(const ct_map_args *);

typedef struct {
    ct_map_kernel op[CT_OP_COUNT];
} ct_pointwise_kernels, ct_exponential_kernels, ct_trigonometric_kernels, ct_special_kernels;

typedef struct {
    ct_map_kernel to_from[CT_DTYPE_COUNT][CT_DTYPE_COUNT]; // these take no splat
} ct_cast_kernels;

// Moves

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

CT_INLINE ct_matrix ct_matrix_turned(ct_matrix m) { return (ct_matrix){m.data, m.stride, m.step}; }

enum { CT_PATTERN_WIDTH = 128 };

// Short rows whose elements lie at arbitrary offsets, which is what several small dims flatten to.
typedef struct {
    int64_t width, step;
    int64_t offset[CT_PATTERN_WIDTH]; // like `step`, in bytes
    bool has_shuffles;
    struct {
        int64_t first, span; // the bytes to skip, and the elements to load
        int64_t index[8];
    } shuffle[CT_PATTERN_WIDTH]; // a vector's worth of rows is `width` vectors, each made by one shuffle
} ct_pattern;

typedef struct {
    void (*copy)(ct_matrix to, ct_matrix from, int64_t rows, int64_t width);
    void (*plan_shuffles)(ct_pattern *);
    void (*gather)(char *dense, const char *from, const ct_pattern *, int64_t rows);
} ct_move_kernels;

typedef struct ct_indexing_kernels ct_indexing_kernels; // in indexing.h

// Reductions

enum {
    CT_CHUNK = 2048,       // the longest run that one kernel call reduces
    CT_SHORT_RUN = 32,     // sums up to this length always go to the column kernel
    CT_MAX_RESULTS = 2048, // per call
};

// A row kernel reduces each of `count` rows of `length`. A column kernel reduces `length` rows to one of `count`.
typedef struct {
    int64_t length, count;
    ct_tile x;
    void *out;

    ct_tile factor; // sums: if present, sum x times factor by Note [Zero gradient]; only then may either be a splat
    bool squares;   // sums: instead, sum the square of x minus factor
    double divisor; // sums
    bool wide_out;  // sums: `out` is of the wide dtype, as it always is for the running kernels

    bool largest;       // extremes: the maximum, not the minimum
    int64_t *positions; // extremes: if present, where each first occurs
} ct_reduce_args;

// Returns true if a sum came out infinite or NaN.
typedef bool (*ct_reduce_kernel)(const ct_reduce_args *);

typedef struct {
    ct_reduce_kernel rows, columns;
} ct_reduce_kernels;

typedef ct_reduce_kernels ct_sum_kernels, ct_extreme_kernels;

typedef struct {
    ct_reduce_kernels product, integer_sum;
} ct_running_kernels;

typedef struct ct_product_kernels ct_product_kernels; // in product.h

typedef struct ct_philox_kernels ct_philox_kernels; // in random.h
typedef struct ct_distribution_kernels ct_distribution_kernels;

typedef struct ct_descent_kernels ct_descent_kernels; // in descent.h

typedef struct ct_scan_kernels ct_scan_kernels; // in scan.h

typedef struct ct_line_kernels ct_moments_kernels, ct_softmax_kernels; // in lines.h

typedef struct ct_order_kernels ct_order_kernels; // in order.h
typedef struct ct_network_kernels ct_network_kernels;

// One target's kernels, by dtype.
typedef struct {
    const ct_cast_kernels *cast[CT_DTYPE_COUNT];
    const ct_move_kernels *move[CT_DTYPE_COUNT];
    const ct_indexing_kernels *indexing[CT_DTYPE_COUNT];
    const ct_pointwise_kernels *pointwise[CT_DTYPE_COUNT];
    const ct_exponential_kernels *exponential[CT_DTYPE_COUNT];
    const ct_trigonometric_kernels *trigonometric[CT_DTYPE_COUNT];
    const ct_special_kernels *special[CT_DTYPE_COUNT];
    const ct_extreme_kernels *extreme[CT_DTYPE_COUNT];
    const ct_running_kernels *running[CT_DTYPE_COUNT];
    const ct_philox_kernels *philox[CT_DTYPE_COUNT];
    const ct_distribution_kernels *distribution[CT_DTYPE_COUNT];
    const ct_descent_kernels *descent[CT_DTYPE_COUNT];
    const ct_sum_kernels *sum[CT_DTYPE_COUNT];
    const ct_product_kernels *product[CT_DTYPE_COUNT];
    const ct_order_kernels *order[CT_DTYPE_COUNT];
    const ct_network_kernels *network[CT_DTYPE_COUNT];
    const ct_moments_kernels *moments[CT_DTYPE_COUNT];
    const ct_softmax_kernels *softmax[CT_DTYPE_COUNT];
    const ct_scan_kernels *scan[CT_DTYPE_COUNT];
} ct_kernels;

// The index into those tables for arithmetic on a compute dtype.
CT_INLINE ct_dtype ct_kernel_dtype(ct_dtype dtype) { return dtype == CT_BOOL ? CT_U8 : dtype; }

CT_INLINE const ct_move_kernels *ct_moves(const ct_kernels *kernels, ct_dtype dtype) {
    int64_t size = ct_itemsize(dtype);
    return kernels->move[size == 4 ? CT_F32 : size == 8 ? CT_F64 : size == 2 ? CT_I16 : CT_U8];
}

CT_INLINE ct_map_kernel ct_cast_kernel(const ct_kernels *kernels, ct_dtype to, ct_dtype from) {
    return kernels->cast[CT_U8]->to_from[to][from];
}

#define CT_KERNELS_NAME_(family, target, type) ct_##family##_##target##_##type
#define CT_KERNELS_NAME(family, target, type) CT_KERNELS_NAME_(family, target, type)
// Ends a kernel file: CT_EXPORT_KERNELS(sum) = {...};
#define CT_EXPORT_KERNELS(family) const ct_##family##_kernels CT_KERNELS_NAME(family, CT_TARGET, CT_ELEM)
