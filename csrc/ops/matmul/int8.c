#include "ops/matmul/int8.h"

#include "core/memory.h"
#include "core/pool.h"
#include "ops/matmul/kernels.h"

enum {
    BLOCK_ROWS = 96, // quantised at a time, and then kept in the cache
    BLOCK_COLUMNS = 4096,
    COLUMN_UNIT = 4 * CT_INT8_BLOCK, // the widest tile
};

typedef struct {
    const ct_int8_kernels *kernels;
    const float *x;
    ct_int8_args whole;
    int64_t depth, block_rows, block_columns, column_blocks;
} plan;

static int64_t last_size(const ct_view *view) { return view->shape.size[view->shape.ndim - 1]; }

static bool is_dense_as(const ct_view *view, ct_dtype dtype) {
    return view->dtype == dtype && view->shape.ndim > 0 && ct_is_contiguous(view);
}

static bool has_one_for_each(const ct_view *view, int64_t columns) {
    return is_dense_as(view, CT_F32) && view->shape.ndim == 1 && last_size(view) == columns;
}

bool ct_int8_accepts(const ct_int8_call *call) {
    if (!is_dense_as(call->x, CT_F32) || !is_dense_as(call->out, CT_F32) || !is_dense_as(call->weight, CT_I8))
        return false;
    const int64_t depth = last_size(call->x), columns = last_size(call->out);
    const ct_shape packed = {
        4, {ct_ceil_div(columns, CT_INT8_BLOCK), ct_ceil_div(depth, CT_INT8_GROUP), CT_INT8_BLOCK, CT_INT8_GROUP}};
    ct_shape result = call->x->shape;
    result.size[result.ndim - 1] = columns;
    return depth <= CT_INT8_MAX_DEPTH && ct_same_shape(&call->weight->shape, &packed) &&
           ct_same_shape(&call->out->shape, &result) && has_one_for_each(call->scale, columns) &&
           (!call->bias || has_one_for_each(call->bias, columns));
}

static ct_status run_blocks(const void *job, int64_t begin, int64_t end) {
    const plan *p = job;
    const ct_int8_args *whole = &p->whole;
    const int64_t step = whole->groups * CT_INT8_GROUP, bytes = p->block_rows * step + 1;
    int8_t *quantised = ct_alloc(bytes);
    if (!quantised)
        return CT_NO_MEMORY;
    ct_int8_row rows[BLOCK_ROWS];
    for (int64_t item = begin; item < end; item++) {
        const int64_t row = item / p->column_blocks * p->block_rows,
                      column = item % p->column_blocks * p->block_columns;
        ct_int8_args block = *whole;
        block.rows = ct_min(p->block_rows, whole->rows - row);
        block.columns = ct_min(p->block_columns, whole->columns - column);
        for (int64_t i = 0; (item == begin || column == 0) && i < block.rows; i++)
            rows[i] = p->kernels->quantise(quantised + i * step, p->x + (row + i) * p->depth, p->depth);
        block.x = quantised;
        block.of_rows = rows;
        block.weight += column * step;
        block.scale += column;
        block.bias = whole->bias ? whole->bias + column : NULL;
        block.out += row * whole->out_step + column;
        p->kernels->multiply(&block);
    }
    ct_free(quantised, bytes);
    return CT_OK;
}

static const ct_int8_kernels *current_kernels(void) {
    ct_isa isa = ct_current_isa();
#ifdef __x86_64__
    if (isa == CT_ISA_avx512 && !__builtin_cpu_supports("avx512vnni"))
        isa = CT_ISA_avx2;
#endif
    return ct_matmul_tables[isa].int8[CT_F32];
}

ct_status ct_int8_linear(const ct_int8_call *call) {
    if (ct_numel(&call->out->shape) == 0)
        return CT_OK;
    const int64_t columns = last_size(call->out), rows = ct_numel(&call->out->shape) / columns;
    plan p = {current_kernels(), (const float *)call->x->data, .depth = last_size(call->x)};
    p.whole = (ct_int8_args){
        .rows = rows,
        .columns = columns,
        .groups = call->weight->shape.size[1],
        .weight = (const int8_t *)call->weight->data,
        .scale = (const float *)call->scale->data,
        .bias = call->bias ? (const float *)call->bias->data : NULL,
        .out = (float *)call->out->data,
        .out_step = columns,
    };
    // Threads that share a block of rows each quantise it, so they share columns only where the rows are few.
    const int64_t threads = ct_num_threads(), row_blocks = ct_ceil_div(rows, BLOCK_ROWS);
    const int64_t shares = row_blocks >= 4 * threads || row_blocks % threads == 0 ? 1 : threads;
    p.block_rows = ct_ceil_div(rows, row_blocks);
    p.block_columns =
        ct_round_up(ct_ceil_div(columns, ct_round_up(ct_ceil_div(columns, BLOCK_COLUMNS), shares)), COLUMN_UNIT);
    p.column_blocks = ct_ceil_div(columns, p.block_columns);
    const int64_t cost = p.block_columns * (p.block_rows + p.depth * (p.block_rows + 8) / 32);
    return ct_parallel(ct_ceil_div(rows, p.block_rows) * p.column_blocks, cost, run_blocks, &p);
}
