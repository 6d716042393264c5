#include "ops/index/transfer.h"

#include "core/complex.h"
#include "core/loop.h"
#include "core/memory.h"
#include "core/pool.h"
#include "ops/index/positions.h"
#include "ops/map/map.h"

enum { ORDER, PICKED, TABLE, POSITIONS, OPERANDS }; // ORDER has no elements: its strides only sort the axes
enum {
    TILE = 16384,
    OWNED_ROW_BYTES = 64,       // a shorter row takes hardly longer to move than to skip
    SHORTEST_COLUMN_SHARE = 64, // elements; with fewer, threads would keep writing to the same cache lines
    STRETCH = 64,               // tiles
    BY_POSITION = -1,
};

typedef struct {
    ct_loop loop;
    ct_transfer_args args;
    void (*kernel)(const ct_transfer_args *);
    int64_t lowest, span; // of the positions
    int shared_axis;      // how a scatter is cut into `parts`: along this axis, or BY_POSITION
    int64_t parts;
} plan;

// Only a tile of whole rows has several, so tiles keep the order of the elements.
static void set_tiles(ct_loop *loop) {
    ct_axis *axis = loop->axis;
    axis[0].tile = ct_min(axis[0].size, TILE);
    axis[1].tile = ct_min(ct_min(axis[1].size, TILE / axis[0].tile), CT_MAX_TRANSFER_ROWS);
}

CT_INLINE ct_matrix tile_of(const ct_cursor *at, const ct_loop *loop, int operand) {
    return (ct_matrix){at->data[operand], loop->axis[1].stride[operand], loop->axis[0].stride[operand]};
}

static ct_status run_tiles(const void *job, int64_t begin, int64_t end) {
    const plan *p = job;
    ct_transfer_args args = p->args;
    ct_cursor at;
    for (ct_cursor_seek(&at, &p->loop, begin); begin < end; begin++, ct_cursor_next(&at, &p->loop)) {
        args.width = ct_cursor_extent(&at, &p->loop, 0);
        args.rows = ct_cursor_extent(&at, &p->loop, 1);
        args.picked = tile_of(&at, &p->loop, PICKED);
        args.table = tile_of(&at, &p->loop, TABLE);
        args.positions = tile_of(&at, &p->loop, POSITIONS);
        p->kernel(&args);
    }
    if (args.stream)
        ct_end_streams();
    return CT_OK;
}

// The work in one element: one with a position of its own is a scalar load and store, and often a cache miss.
static int64_t element_cost(const plan *p) {
    return p->loop.axis[0].stride[POSITIONS] || p->loop.axis[0].size < 8 ? 8 : 2;
}

static ct_status gather(plan *p, int64_t count, int64_t itemsize) {
    const ct_axis *axis = p->loop.axis;
    p->args.stream = axis[0].size * itemsize % CT_CACHE_LINE == 0 &&
                     (uintptr_t)p->loop.data[PICKED] % CT_CACHE_LINE == 0 && ct_outgrows_cache(count, 2 * itemsize);
    return ct_parallel(ct_loop_tiles(&p->loop), element_cost(p) * axis[0].tile * axis[1].tile, run_tiles, p);
}

CT_INLINE int64_t part_start(int64_t length, int64_t parts, int64_t part) {
    return length / parts * part + ct_min(part, length % parts);
}

// Runs all tiles in order. See Note [Cancelling].
static ct_status run_stretches(const plan *p) {
    for (int64_t begin = 0, tiles = ct_loop_tiles(&p->loop); begin < tiles; begin += STRETCH) {
        CT_TRY(begin ? ct_checkpoint() : CT_OK);
        CT_TRY(run_tiles(p, begin, ct_min(begin + STRETCH, tiles)));
    }
    return CT_OK;
}

static ct_status scatter_parts(const void *job, int64_t begin, int64_t end) {
    plan p = *(const plan *)job;
    if (p.parts == 1)
        return run_stretches(&p);
    int64_t length = p.shared_axis == BY_POSITION ? p.span : p.loop.axis[p.shared_axis].size;
    int64_t first = part_start(length, p.parts, begin), count = part_start(length, p.parts, end) - first;
    if (p.shared_axis == BY_POSITION) {
        p.args.first_owned = p.lowest + first;
        p.args.owned = count < length ? count : 0;
    } else {
        ct_axis *axis = &p.loop.axis[p.shared_axis];
        for (int i = PICKED; i < OPERANDS; i++)
            p.loop.data[i] += first * axis->stride[i];
        axis->size = count;
        set_tiles(&p.loop);
    }
    return run_stretches(&p);
}

static void consider_sharing(plan *p, int axis, int64_t most_parts) {
    int64_t parts = ct_min(most_parts, ct_num_threads());
    if (parts > p->parts) {
        p->shared_axis = axis;
        p->parts = parts;
    }
}

// See Note [Scatter order].
static ct_status scatter(plan *p, int64_t count, int64_t itemsize) {
    const ct_axis *axis = p->loop.axis;
    p->parts = 1;
    for (int a = p->loop.ndim - 1; a > 0; a--)
        if (axis[a].stride[TABLE])
            consider_sharing(p, a, axis[a].size);
    if (axis[0].stride[POSITIONS] == 0 && axis[0].size >= OWNED_ROW_BYTES / itemsize)
        consider_sharing(p, BY_POSITION, p->span);
    if (axis[0].stride[TABLE])
        consider_sharing(p, 0, axis[0].size / SHORTEST_COLUMN_SHARE);
    int64_t cost = ct_min(count / p->parts, INT32_MAX) * element_cost(p);
    return ct_parallel(p->parts, cost, scatter_parts, p);
}

// Follows the memory of `picked`, unless that would break Note [Scatter order].
static void choose_order(ct_view *order, const ct_selection *selection, const ct_view *picked) {
    order->data = NULL;
    order->dtype = CT_U8;
    ct_shape_copy(&order->shape, &selection->shape);
    ct_set_strides_like(order, 1, &picked);
    int64_t previous = INT64_MAX;
    for (int d = 0; d < order->shape.ndim; d++) {
        if (selection->follows[d] != CT_NO_DIM || order->shape.size[d] == 1)
            continue;
        if (order->stride[d] > previous) {
            ct_set_contiguous_strides(order);
            return;
        }
        previous = order->stride[d];
    }
}

static ct_status run(plan *p, ct_transfer how, const ct_view *table, const ct_selection *selection,
                     const ct_view *picked, const ct_view *positions) {
    ct_view order, frame;
    choose_order(&order, selection, picked);
    frame.data = table->data;
    frame.dtype = table->dtype;
    ct_shape_copy(&frame.shape, &selection->shape);
    for (int d = 0; d < frame.shape.ndim; d++)
        frame.stride[d] = selection->follows[d] == CT_NO_DIM ? 0 : table->stride[selection->follows[d]];
    ct_loop_init(&p->loop, &frame.shape, 0, OPERANDS, (const ct_view *[]){&order, picked, &frame, positions});
    ct_loop_simplify(&p->loop, 1);
    set_tiles(&p->loop);

    int64_t itemsize = ct_itemsize(table->dtype);
    ct_dtype same_size = itemsize == 2 ? CT_I16 : itemsize == 1 ? CT_U8 : table->dtype;
    if (itemsize > 2 && !ct_is_signed(same_size))
        same_size = itemsize == 4 ? CT_I32 : CT_I64;
    p->kernel = CT_CURRENT_TABLE(index)->indexing[same_size]->transfer[how];
    return (how == CT_GATHER ? gather : scatter)(p, ct_numel(&frame.shape), itemsize);
}

// Sums and products in bool or a storage dtype are made in a wider one, and rounded once.
static ct_status scatter_widened(ct_transfer how, const ct_view *table, const ct_selection *selection,
                                 const ct_view *picked) {
    ct_dtype dtype = table->dtype == CT_BOOL ? CT_I64 : ct_compute_dtype(table->dtype);
    ct_view wide_table, wide_picked;
    wide_picked.data = NULL;
    ct_status status = ct_temporary_new(&wide_table, dtype, &table->shape, table);
    status = status ? status : ct_temporary_new(&wide_picked, dtype, &picked->shape, picked);
    status = status ? status : ct_copy(&wide_table, table);
    status = status ? status : ct_copy(&wide_picked, picked);
    status = status ? status : ct_transfer_elements(&(ct_transfer_call){how, &wide_table, selection, &wide_picked});
    status = status ? status : ct_copy(table, &wide_table);
    ct_temporary_free(&wide_table);
    ct_temporary_free(&wide_picked);
    return status;
}

// A complex64 moves as one word. Otherwise the two parts are a further dim, which follows the table's.
static __attribute__((noinline)) ct_status transfer_complex(const ct_transfer_call *call) {
    ct_view table = *call->table, picked = *call->picked;
    ct_selection selection = *call->selection;
    const int ndim = selection.shape.ndim;
    if (table.dtype == CT_C64 && call->how <= CT_ASSIGN) {
        table.dtype = picked.dtype = CT_I64;
    } else if (call->how == CT_MULTIPLY || ct_max(ndim, table.shape.ndim) == CT_MAX_DIMS) {
        return CT_UNSUPPORTED;
    } else if (!ct_shape_fits(&selection.shape, 2)) {
        return CT_OVERFLOW;
    } else {
        selection.follows[ndim] = table.shape.ndim;
        selection.shape.size[selection.shape.ndim++] = 2;
        ct_view_unsqueeze(&selection.positions, selection.positions.shape.ndim);
        ct_view_as_real(&table);
        ct_view_as_real(&picked);
    }
    return ct_transfer_elements(&(ct_transfer_call){call->how, &table, &selection, &picked});
}

ct_status ct_transfer_elements(const ct_transfer_call *call) {
    const ct_transfer how = call->how;
    const ct_view *table = call->table, *picked = call->picked;
    const ct_selection *selection = call->selection;
    if (ct_numel(&selection->shape) == 0)
        return CT_OK;
    if (ct_is_complex(table->dtype))
        return transfer_complex(call);
    if (how > CT_ASSIGN && (table->dtype == CT_BOOL || !ct_is_computed(table->dtype)))
        return scatter_widened(how, table, selection, picked);

    const ct_view *positions = &selection->positions;
    int64_t itemsize = ct_itemsize(table->dtype);
    ct_view indexed, offsets;
    ct_view_copy(&indexed, table);
    ct_view_squeeze(&indexed, ~selection->indexed);
    ct_shape flat;
    flat.ndim = 1;
    flat.size[0] = ct_numel(&indexed.shape);
    plan p;
    if (ct_view_reshape(&indexed, &flat)) {
        p.args = (ct_transfer_args){.scale = indexed.stride[0] * itemsize};
        p.lowest = 0;
        p.span = flat.size[0];
        return run(&p, how, table, selection, picked, positions);
    }

    // No one stride runs through the indexed dims, so offsets stand in for the positions.
    int64_t low, high;
    ct_byte_extent(&indexed, &low, &high);
    p.args = (ct_transfer_args){.scale = itemsize};
    p.lowest = low / itemsize;
    p.span = (high - low) / itemsize;
    CT_TRY(ct_temporary_new(&offsets, CT_I64, &positions->shape, NULL));
    ct_status status =
        ct_offsets((int64_t *)offsets.data, (const int64_t *)positions->data, ct_numel(&positions->shape), &indexed);
    status = status ? status : run(&p, how, table, selection, picked, &offsets);
    ct_temporary_free(&offsets);
    return status;
}
