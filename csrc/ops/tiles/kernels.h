// The kernels that cast and move tiles.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

typedef struct {
    ct_map_kernel to_from[CT_DTYPE_COUNT][CT_DTYPE_COUNT]; // these take no splat
} ct_cast_kernels;

// In bytes. Only whole cache lines are streamed, and shorter rows have too few, unless they are aligned.
enum { CT_STREAMED_ROW = 1024 };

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

// The columns from `begin` to `end` of a joined matrix, which come from rows of adjacent elements.
typedef struct {
    char *data;
    int64_t step; // bytes from row to row
    int64_t begin, end;
} ct_band;

// Part of a joined matrix, and the bands from the first that reaches into it to the last of all.
typedef struct {
    int64_t top, rows, left, right;
    const ct_band *bands, *bands_end;
    bool stream;
} ct_joined_tile;

typedef struct {
    void (*copy)(ct_matrix to, ct_matrix from, int64_t rows, int64_t width);
    void (*stream)(ct_matrix to, ct_matrix from, int64_t rows, int64_t width); // likewise, but long rows skip the cache
    void (*join)(const ct_matrix *to, const ct_joined_tile *);
    void (*plan_shuffles)(ct_pattern *);
    void (*gather)(char *dense, const char *from, const ct_pattern *, int64_t rows);
} ct_move_kernels;

typedef struct {
    const ct_cast_kernels *cast[CT_DTYPE_COUNT];
    const ct_move_kernels *move[CT_DTYPE_COUNT];
} ct_tiles_table;

extern const ct_tiles_table ct_tiles_tables[CT_ISA_COUNT];

CT_INLINE const ct_move_kernels *ct_moves(const ct_tiles_table *kernels, ct_dtype dtype) {
    int64_t size = ct_itemsize(dtype);
    return kernels->move[size == 4 ? CT_F32 : size == 8 ? CT_F64 : size == 2 ? CT_I16 : CT_U8];
}

CT_INLINE ct_map_kernel ct_cast_kernel(const ct_tiles_table *kernels, ct_dtype to, ct_dtype from) {
    return kernels->cast[CT_U8]->to_from[to][from];
}
