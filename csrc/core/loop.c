#include "core/loop.h"

void ct_loop_init(ct_loop *loop, const ct_shape *shape, ct_dims skip, int count, const ct_view *const operands[]) {
    loop->ndim = 0;
    for (int i = 0; i < CT_MAX_OPERANDS; i++)
        loop->data[i] = i < count && operands[i] ? operands[i]->data : NULL;
    for (int d = shape->ndim - 1; d >= 0; d--) {
        if (ct_has_dim(skip, d) || shape->size[d] == 1)
            continue;
        ct_axis *axis = ct_loop_append(loop, shape->size[d]);
        for (int i = 0; i < count; i++)
            if (operands[i])
                axis->stride[i] = ct_broadcast_stride(operands[i], shape->ndim, d) * ct_itemsize(operands[i]->dtype);
    }
}

ct_axis *ct_loop_append(ct_loop *loop, int64_t size) {
    ct_axis *axis = &loop->axis[loop->ndim++];
    *axis = (ct_axis){.size = size, .tile = 1};
    return axis;
}

// An axis along which nothing moves goes outermost.
static uint64_t sort_key(const ct_axis *axis, int leaders) { return (uint64_t)ct_axis_reach(axis, leaders) - 1; }

static bool runs_on(const ct_axis *inner, const ct_axis *outer) {
    for (int i = 0; i < CT_MAX_OPERANDS; i++)
        if (outer->stride[i] != inner->stride[i] * inner->size)
            return false;
    return true;
}

void ct_loop_simplify(ct_loop *loop, int leaders) {
    ct_axis *axes = loop->axis;
    for (int a = 1; a < loop->ndim; a++) {
        for (int at = a; at > 0 && sort_key(&axes[at], leaders) < sort_key(&axes[at - 1], leaders); at--) {
            ct_axis inner = axes[at];
            axes[at] = axes[at - 1];
            axes[at - 1] = inner;
        }
    }
    int kept = 0;
    for (int a = 0; a < loop->ndim; a++) {
        if (kept > 0 && runs_on(&axes[kept - 1], &axes[a]))
            axes[kept - 1].size *= axes[a].size;
        else if (axes[a].size != 1)
            axes[kept++] = axes[a];
    }
    for (loop->ndim = kept; loop->ndim < 2;)
        ct_loop_append(loop, 1);
}

int ct_loop_long_axis(const ct_loop *loop, int64_t size) {
    int longest = 0;
    for (int a = 0; a < loop->ndim && loop->axis[longest].size < size; a++)
        if (loop->axis[a].size > loop->axis[longest].size)
            longest = a;
    return longest;
}

int64_t ct_loop_tiles(const ct_loop *loop) {
    int64_t tiles = 1;
    for (int a = 0; a < loop->ndim; a++)
        tiles *= ct_ceil_div(loop->axis[a].size, loop->axis[a].tile);
    return tiles;
}

int64_t ct_loop_strip(const ct_loop *loop, int a, int threads, int64_t least) {
    const int64_t size = loop->axis[a].size, others = ct_loop_tiles(loop) / ct_ceil_div(size, loop->axis[a].tile);
    const int64_t wanted = others % threads == 0 || others >= 4 * threads ? 1 : threads;
    return ct_ceil_div(size, ct_max(1, ct_min(wanted, size / least)));
}

void ct_cursor_seek(ct_cursor *cursor, const ct_loop *loop, int64_t tile) {
    for (int i = 0; i < CT_MAX_OPERANDS; i++)
        cursor->data[i] = loop->data[i];
    for (int a = 0; a < loop->ndim; a++) {
        const ct_axis *axis = &loop->axis[a];
        cursor->index[a] = 0;
        if (tile == 0)
            continue;
        int64_t tiles = ct_ceil_div(axis->size, axis->tile);
        cursor->index[a] = tile % tiles * axis->tile;
        tile /= tiles;
        for (int i = 0; i < CT_MAX_OPERANDS; i++)
            if (cursor->data[i])
                cursor->data[i] += cursor->index[a] * axis->stride[i];
    }
}
