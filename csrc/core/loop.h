// The iterator: nested loops over several operands at once, in memory order, a tile at a time.
#pragma once

#include "core/view.h"

enum { CT_MAX_OPERANDS = 5, CT_MAX_AXES = CT_MAX_DIMS + 2 };

typedef struct {
    int64_t size;
    int64_t tile;                    // how many indices one step covers
    int64_t stride[CT_MAX_OPERANDS]; // in bytes; zero for an absent operand
} ct_axis;

typedef struct {
    int ndim;
    char *data[CT_MAX_OPERANDS];
    ct_axis axis[CT_MAX_AXES]; // innermost first
} ct_loop;

typedef struct {
    char *data[CT_MAX_OPERANDS]; // the first element of the tile
    int64_t index[CT_MAX_AXES];
} ct_cursor;

// Loops over the dims of `shape` that are not in `skip`. Operands broadcast to `shape`, and may be NULL.
void ct_loop_init(ct_loop *loop, const ct_shape *shape, ct_dims skip, int count, const ct_view *const operands[]);
// Adds an outermost axis with zero strides.
ct_axis *ct_loop_append(ct_loop *loop, int64_t size);
// Sorts the axes by the largest stride of the first `leaders` operands, and merges those that run on from each other.
// At least two axes remain, if need be of size 1.
void ct_loop_simplify(ct_loop *loop, int leaders);
// The innermost axis of at least `size`, or else the longest.
int ct_loop_long_axis(const ct_loop *loop, int64_t size);
int64_t ct_loop_tiles(const ct_loop *loop);
// The width of the strips that give each of `threads` a share of axis `a`, if the other axes' tiles are too few for
// that. Whole rows are fastest, and strips narrower than `least` would gain nothing.
int64_t ct_loop_strip(const ct_loop *loop, int a, int threads, int64_t least);

// The largest stride magnitude of the first `leaders` operands.
CT_INLINE int64_t ct_axis_reach(const ct_axis *axis, int leaders) {
    int64_t reach = 0;
    for (int i = 0; i < leaders; i++)
        reach = ct_max(reach, ct_abs(axis->stride[i]));
    return reach;
}

void ct_cursor_seek(ct_cursor *cursor, const ct_loop *loop, int64_t tile);

CT_INLINE void ct_cursor_next(ct_cursor *cursor, const ct_loop *loop) {
    for (int a = 0; a < loop->ndim; a++) {
        const ct_axis *axis = &loop->axis[a];
        bool wraps = axis->tile >= axis->size - cursor->index[a];
        int64_t move = wraps ? -cursor->index[a] : axis->tile;
        cursor->index[a] += move;
        for (int i = 0; i < CT_MAX_OPERANDS; i++)
            cursor->data[i] = (char *)((intptr_t)cursor->data[i] + move * axis->stride[i]); // may be NULL + 0
        if (!wraps)
            return;
    }
}

// The size of the present tile along axis `a`.
CT_INLINE int64_t ct_cursor_extent(const ct_cursor *cursor, const ct_loop *loop, int a) {
    return ct_min(loop->axis[a].tile, loop->axis[a].size - cursor->index[a]);
}
