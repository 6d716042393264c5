#include "ops/matmul/matmul.h"

#include "core/loop.h"
#include "core/memory.h"
#include "core/pool.h"
#include "ops/map/map.h"
#include "ops/matmul/kernels.h"
#include "ops/matmul/staging.h"

enum { OUT, A, B, BIAS, OPERANDS };

enum {
    BLOCK_ROWS = 1536, // enough to make packing cheap
    BLOCK_COLUMNS = 4096,
    INTEGER_SIDE = 64,      // the plain loop is so much slower that a full block would hold up Ctrl-C
    SLAB_COST = 1 << 24,    // the least work in a block between two looks at the cancel flag
    SHARE_COST = 1 << 16,   // the least work that is worth a block of its own
    SMALL_RESULT = 1 << 13, // up to this many elements, threads may share out the chains and not the result
    CHAINS_BYTES = 1 << 20,
    STACK_SCRATCH = 32 << 10,
    STAGED_ROWS = 384, // of a block whose operands are packed, or whose sums are finished in a buffer
    STAGED_COLUMNS = 1024,
    PART_BYTES = 256 << 10, // of `b`, packed at a time
    DOT_ROWS = 8,           // up to so many rows, and twice that for 16 bits, it pays to transpose `b` in registers
    DOT_SIDE = 64,          // if it has so many rows and columns
    SMALL_MATRIX = 1024,    // elements; smaller matrices are cast a whole batch at once
};

// The result is cut into blocks, each of which is one call of the kernel. By Note [Matmul order] the cuts change no
// bit, so they may follow the thread count.
typedef struct {
    ct_matmul_args whole; // the first matrix of the batch
    ct_matmul_kernel kernel, add_chain;
    int64_t itemsize, chain;
    bool needs_scratch;
    bool reads_columns; // the kernel runs down each column of `b` from end to end
    const ct_loop *batch;
    int64_t matrices;
    int64_t block_rows, block_columns, row_blocks, column_blocks;
    char *chains;            // if present, each chain's value goes here
    int64_t first_chain;     // of those
    struct staging *staging; // absent if the kernel takes everything as it lies
} plan;

// See Note [Packing step].
typedef struct staging {
    ct_packer a, b;
    ct_delivery out;
    int64_t part_terms, part_columns; // what one call of the kernel covers
} staging;

// One thread's memory. All but the first are for staging.
typedef struct {
    char *scratch;
    ct_stage a, b;
    ct_delivery_buffers out;
} workspace;

static void multiply_integers(const ct_matmul_args *p) {
    for (int64_t i = 0; i < p->rows; i++) {
        int64_t *out = (int64_t *)ct_element_at(p->out, i, 0);
        for (int64_t j = 0; j < p->columns; j++)
            out[j] = (p->continues ? out[j] : 0) + (p->bias.data ? *(int64_t *)ct_element_at(p->bias, i, j) : 0);
        for (int64_t k = 0; k < p->depth; k++) {
            int64_t factor = *(int64_t *)ct_element_at(p->a, i, k);
            for (int64_t j = 0; j < p->columns; j++)
                out[j] += factor * *(int64_t *)ct_element_at(p->b, k, j);
        }
    }
}

// In the pool's units. A small block's time goes into reading its operands.
static int64_t cost_of(int64_t rows, int64_t columns, int64_t depth) {
    double area = (double)rows * (double)columns;
    double cost = (double)depth * (area / 8 + (double)rows + (double)columns) + area + 256;
    return cost < 0x1p60 ? (int64_t)cost : (int64_t)1 << 60;
}

// Runs the kernel on `block` a part at a time, and packs each. The block starts at this row, column and term of
// `whole`.
static ct_status multiply_parts(const plan *p, workspace *w, const ct_matmul_args *whole, const ct_matmul_args *block,
                                int64_t row, int64_t column, int64_t term) {
    const staging *s = p->staging;
    for (int64_t k = 0; k < block->depth; k += s->part_terms) {
        if (k > 0)
            CT_TRY(ct_checkpoint());
        ct_matmul_args slab = ct_matmul_terms(block, k, s->part_terms);
        if (s->a.pack)
            slab.a = s->a.pack(&s->a, &w->a, whole->a, (ct_region){row, slab.rows, term + k, slab.depth});
        for (int64_t j = 0; j < slab.columns; j += s->part_columns) {
            ct_matmul_args part = ct_matmul_block(&slab, 0, slab.rows, j, s->part_columns);
            if (s->b.pack)
                part.b = s->b.pack(&s->b, &w->b, whole->b, (ct_region){term + k, part.depth, column + j, part.columns});
            p->kernel(&part);
        }
    }
    return CT_OK;
}

static ct_status run_staged_block(const plan *p, workspace *w, const ct_matmul_args *whole, int64_t row,
                                  int64_t column) {
    ct_matmul_args block = ct_matmul_block(whole, row, p->block_rows, column, p->block_columns);
    char *out = block.out.data;
    block.out = ct_delivery_target(&p->staging->out, &w->out, out, block.columns);
    CT_TRY(multiply_parts(p, w, whole, &block, row, column, 0));
    ct_deliver(&p->staging->out, &w->out, out, block.rows, block.columns);
    return CT_OK;
}

static ct_status run_blocks(const plan *p, workspace *w, int64_t begin, int64_t end) {
    int64_t blocks = p->row_blocks * p->column_blocks, block = begin < blocks ? begin : begin % blocks;
    ct_cursor cursor;
    if (p->matrices > 1)
        ct_cursor_seek(&cursor, p->batch, begin / blocks);
    for (int64_t item = begin; item < end; item++) {
        ct_matmul_args args = p->whole;
        args.scratch = w->scratch;
        ct_matrix *operands[OPERANDS] = {&args.out, &args.a, &args.b, &args.bias};
        for (int i = 0; p->matrices > 1 && i < OPERANDS; i++)
            if (operands[i]->data)
                operands[i]->data += cursor.data[i] - p->batch->data[i];
        int64_t row = block ? block / p->column_blocks * p->block_rows : 0;
        int64_t column = block ? block % p->column_blocks * p->block_columns : 0;
        if (p->staging) {
            CT_TRY(run_staged_block(p, w, &args, row, column));
        } else {
            if (blocks > 1)
                args = ct_matmul_block(&args, row, p->block_rows, column, p->block_columns);
            p->kernel(&args);
        }
        if (++block == blocks && p->matrices > 1) {
            block = 0;
            ct_cursor_next(&cursor, p->batch);
        }
    }
    return CT_OK;
}

static ct_status run_chains(const plan *p, workspace *w, int64_t begin, int64_t end) {
    for (int64_t chain = begin; chain < end; chain++) {
        int64_t term = (p->first_chain + chain) * p->chain;
        ct_matmul_args args = ct_matmul_terms(&p->whole, term, p->chain);
        int64_t step = args.columns * p->itemsize;
        args.out = (ct_matrix){p->chains + chain * args.rows * step, step, p->itemsize};
        args.bias.data = NULL;
        args.continues = false;
        args.scratch = w->scratch;
        if (p->staging)
            CT_TRY(multiply_parts(p, w, &p->whole, &args, 0, 0, term));
        else
            p->kernel(&args);
    }
    return CT_OK;
}

static ct_status run_items(const plan *p, workspace *w, int64_t begin, int64_t end) {
    return (p->chains ? run_chains : run_blocks)(p, w, begin, end);
}

static ct_status run_staged_items(const plan *p, char *scratch, int64_t begin, int64_t end) {
    const staging *s = p->staging;
    const int64_t terms = ct_min(s->part_terms, p->whole.depth);
    workspace w = {scratch};
    ct_status status = ct_open_packer(&s->a, &w.a, p->block_rows, terms);
    status = status ? status : ct_open_packer(&s->b, &w.b, terms, ct_min(s->part_columns, p->block_columns));
    status = status || p->chains ? status : ct_open_delivery(&s->out, &w.out, p->block_rows, p->block_columns);
    status = status ? status : run_items(p, &w, begin, end);
    ct_stage_close(&w.a);
    ct_stage_close(&w.b);
    ct_close_delivery(&w.out);
    return status;
}

static ct_status run_range(const void *job, int64_t begin, int64_t end) {
    const plan *p = job;
    _Alignas(CT_CACHE_LINE) char on_stack[STACK_SCRATCH];
    int64_t bytes = p->needs_scratch ? ct_matmul_scratch(p->block_columns, p->whole.depth, p->itemsize) : 0;
    workspace w;
    if (!(w.scratch = bytes <= STACK_SCRATCH ? on_stack : ct_alloc(bytes)))
        return CT_NO_MEMORY;
    ct_status status = p->staging ? run_staged_items(p, w.scratch, begin, end) : run_items(p, &w, begin, end);
    if (w.scratch != on_stack)
        ct_free(w.scratch, bytes);
    return status;
}

// Cuts the result into at least the given numbers of near-equal blocks, if it is large enough.
static void cut(plan *p, int64_t row_blocks, int64_t column_blocks) {
    int64_t rows = p->whole.rows, columns = p->whole.columns, unit = p->reads_columns ? 32 : 16;
    p->block_rows = row_blocks == 1 ? rows : ct_round_up(ct_ceil_div(rows, row_blocks), 2);
    p->block_columns = column_blocks == 1 ? columns : ct_round_up(ct_ceil_div(columns, column_blocks), unit);
    p->row_blocks = ct_ceil_div(rows, p->block_rows);
    p->column_blocks = ct_ceil_div(columns, p->block_columns);
}

// Takes the largest blocks that fit the cache, and then cuts their longer side until the threads have equal shares.
static void choose_blocks(plan *p, int64_t threads) {
    int64_t rows = p->whole.rows, columns = p->whole.columns, height = BLOCK_ROWS, width = BLOCK_COLUMNS;
    if (p->needs_scratch && rows > CT_FEW_ROWS)
        width = ct_min(width, ct_matmul_width(p->whole.depth, p->itemsize));
    if (p->staging && rows > CT_FEW_ROWS && !p->reads_columns) { // a packed `a` is made again for each block of columns
        height = STAGED_ROWS;
        width = p->staging->a.pack ? STAGED_COLUMNS : ct_min(width, STAGED_COLUMNS / 2);
    }
    if (p->kernel == multiply_integers)
        height = width = INTEGER_SIDE;
    int64_t row_blocks = ct_ceil_div(rows, height), column_blocks = ct_ceil_div(columns, width);
    for (cut(p, row_blocks, column_blocks); threads > 1; cut(p, row_blocks, column_blocks)) {
        int64_t items = p->matrices * row_blocks * column_blocks;
        if (items % threads == 0 || items >= 8 * threads ||
            cost_of(p->block_rows, p->block_columns, p->whole.depth) < 2 * SHARE_COST)
            return;
        if (p->block_rows >= p->block_columns && !p->reads_columns)
            row_blocks++;
        else
            column_blocks++;
    }
}

static ct_status share_out_blocks(plan *p) {
    choose_blocks(p, ct_num_threads());
    const ct_matmul_args whole = p->whole;
    int64_t slab = p->staging ? whole.depth : CT_DOT_CHAIN; // a staged block looks at the cancel flag itself
    if (whole.depth > slab)
        slab *= ct_ceil_div(SLAB_COST, cost_of(p->block_rows, p->block_columns, slab));
    for (int64_t first = 0; first < whole.depth; first += p->whole.depth) {
        p->whole = ct_matmul_terms(&whole, first, slab);
        int64_t cost = cost_of(p->block_rows, p->block_columns, p->whole.depth);
        CT_TRY(ct_parallel(p->matrices * p->row_blocks * p->column_blocks, cost, run_range, p));
    }
    return CT_OK;
}

// The threads compute `at_once` chains at a time, and the caller adds them to `out` in order.
static ct_status add_up_chains(plan *p, ct_matrix out, int64_t at_once) {
    ct_matmul_args whole = p->whole;
    whole.out = out;
    const int64_t total = ct_ceil_div(whole.depth, p->chain);
    for (p->first_chain = 0; p->first_chain < total; p->first_chain += at_once) {
        int64_t count = ct_min(at_once, total - p->first_chain);
        CT_TRY(ct_parallel(count, cost_of(whole.rows, whole.columns, p->chain), run_range, p));
        for (int64_t chain = 0; chain < count; chain++) {
            ct_matmul_args args = ct_matmul_terms(&whole, (p->first_chain + chain) * p->chain, p->chain);
            args.a.data = p->chains + chain * whole.rows * whole.columns * p->itemsize;
            p->add_chain(&args);
        }
    }
    return CT_OK;
}

static ct_status add_up_and_deliver_chains(plan *p, int64_t at_once) {
    const ct_matmul_args *w = &p->whole;
    const ct_delivery *delivery = &p->staging->out;
    ct_delivery_buffers buffers;
    ct_status status = ct_open_delivery(delivery, &buffers, w->rows, w->columns);
    if (status == CT_OK)
        status = add_up_chains(p, ct_delivery_target(delivery, &buffers, w->out.data, w->columns), at_once);
    if (status == CT_OK)
        ct_deliver(delivery, &buffers, w->out.data, w->rows, w->columns);
    ct_close_delivery(&buffers);
    return status;
}

// For a small result of long sums.
static ct_status share_out_chains(plan *p) {
    int64_t bytes = p->whole.rows * p->whole.columns * p->itemsize;
    int64_t at_once = ct_min(CHAINS_BYTES / bytes, ct_ceil_div(p->whole.depth, p->chain));
    if (!(p->chains = ct_alloc(at_once * bytes)))
        return CT_NO_MEMORY;
    cut(p, 1, 1);
    ct_status status = p->staging ? add_up_and_deliver_chains(p, at_once) : add_up_chains(p, p->whole.out, at_once);
    ct_free(p->chains, at_once * bytes);
    return status;
}

static bool has_long_sums(const plan *p) {
    const ct_matmul_args *w = &p->whole;
    // A single row takes several of a column's chains at once.
    if (p->reads_columns && p->chain == CT_CHAIN && w->rows == 1)
        return false;
    // A sum of scaled rows may be wide: cut by chains, each thread reads whole rows.
    bool is_narrow = ct_max(w->rows, w->columns) <= CT_CHAIN || (!p->needs_scratch && !p->reads_columns);
    return p->add_chain && p->matrices == 1 && w->depth >= 8 * p->chain && ct_num_threads() > 1 && is_narrow &&
           w->rows * w->columns <= SMALL_RESULT && cost_of(w->rows, w->columns, w->depth) >= 2 * SHARE_COST;
}

// Matrices that share `b`, and whose rows run on from each other, are one taller matrix.
static void fold_into_rows(ct_matmul_args *w, ct_axis *axis) {
    ct_matrix *operands[OPERANDS] = {&w->out, &w->a, NULL, &w->bias};
    for (int i = 0; i < OPERANDS; i++)
        if (i == B ? axis->stride[i] != 0 : w->rows > 1 && axis->stride[i] != w->rows * operands[i]->step)
            return;
    for (int i = 0; i < OPERANDS && w->rows == 1; i++)
        if (i != B)
            operands[i]->step = axis->stride[i];
    w->rows *= axis->size;
    axis->size = 1;
}

// A single column is computed as a single row.
static void transpose_column(ct_matmul_args *w, ct_loop *batch, ct_dtype stored[OPERANDS], int64_t itemsize) {
    if (w->columns > 1 || w->rows == 1 || (w->bias.step && w->bias.step != itemsize))
        return;
    *w = ct_matmul_transposed(w);
    for (int d = 0; d < batch->ndim; d++) {
        int64_t *stride = batch->axis[d].stride, of_a = stride[A];
        stride[A] = stride[B];
        stride[B] = of_a;
    }
    char *of_a = batch->data[A];
    batch->data[A] = batch->data[B];
    batch->data[B] = of_a;
    ct_dtype dtype_of_a = stored[A];
    stored[A] = stored[B];
    stored[B] = dtype_of_a;
}

// Kernels widen a 16-bit `b` themselves, if its rows or its columns lie along memory.
static ct_format format_of(ct_matrix b, ct_dtype stored, ct_dtype dtype) {
    if (dtype != CT_F32 || (b.step != 2 && b.stride != 2))
        return CT_AS_COMPUTED;
    return stored == CT_F16 ? CT_AS_FLOAT16 : stored == CT_BF16 ? CT_AS_BFLOAT16 : CT_AS_COMPUTED;
}

static void choose_kernel(plan *p, const ct_dtype stored[OPERANDS], ct_dtype dtype, bool is_inner_product) {
    const ct_matmul_table *table = CT_CURRENT_TABLE(matmul);
    const ct_matmul_kernels *kernels = table->matmul[dtype];
    ct_matmul_args *w = &p->whole;
    p->chain = CT_CHAIN;
    if (!kernels) {
        p->kernel = multiply_integers;
        return;
    }
    p->add_chain = kernels->add_chain;
    const int64_t b_itemsize = ct_itemsize(stored[B]);
    const bool by_columns = w->b.step == b_itemsize && w->b.stride != b_itemsize;
    if (is_inner_product && by_columns) {
        p->kernel = table->dots[dtype]->inner;
        p->chain = CT_DOT_CHAIN;
        p->reads_columns = true;
        return;
    }
    w->b_format = format_of(w->b, stored[B], dtype);
    const bool has_few_rows = w->rows <= (w->b_format == CT_AS_COMPUTED ? DOT_ROWS : 2 * DOT_ROWS) &&
                              w->a.stride == ct_itemsize(stored[A]) && w->columns >= DOT_SIDE && w->depth >= DOT_SIDE;
    if (by_columns && (w->rows == 1 || has_few_rows)) {
        p->kernel = table->dots[dtype]->dots;
        w->b_is_far = ct_outgrows_cache(ct_min(w->columns, INT32_MAX) * ct_min(w->depth, INT32_MAX), b_itemsize);
        p->reads_columns = true;
    } else if (w->rows == 1 && w->b.stride == b_itemsize) {
        p->kernel = kernels->row_sums;
    } else {
        p->kernel = kernels->general;
        p->needs_scratch = true;
    }
}

// A part of `b` is as deep as one chain, or deeper where that makes its runs of memory longer.
static void plan_staging(plan *p, staging *s, const ct_dtype stored[OPERANDS], ct_dtype dtype, ct_update update) {
    const ct_matmul_args *w = &p->whole;
    ct_plan_cast(&s->a, w->a, stored[A], dtype);
    ct_plan_cast(&s->b, w->b, w->b_format == CT_AS_COMPUTED ? stored[B] : dtype, dtype);
    ct_plan_delivery(&s->out, w->out, stored[OUT], dtype, update);
    if (p->reads_columns || !(s->a.pack || s->b.pack))
        s->part_terms = CT_DOT_CHAIN;
    else
        s->part_terms = s->b.by_columns && w->rows <= STAGED_ROWS / 4 ? 4 * CT_CHAIN : CT_CHAIN;
    int64_t fitting = PART_BYTES / (ct_min(s->part_terms, w->depth) * p->itemsize),
            panel = CT_PANEL_BYTES / p->itemsize;
    s->part_columns = !s->b.pack ? w->columns : fitting > panel ? fitting / panel * panel : fitting;
    p->staging = s;
}

static ct_matrix matrix_of(const ct_view *view) {
    if (!view)
        return (ct_matrix){0};
    int64_t itemsize = ct_itemsize(view->dtype);
    return (ct_matrix){view->data, ct_broadcast_stride(view, 2, 0) * itemsize,
                       ct_broadcast_stride(view, 2, 1) * itemsize};
}

// No size is zero. The bias has the dtype `dtype`, and its columns are adjacent or all the same.
static ct_status multiply(const ct_view *const views[OPERANDS], ct_dtype dtype, const ct_matmul_call *call) {
    const ct_view *out = views[OUT];
    const ct_update update = call->update;
    int ndim = out->shape.ndim;
    ct_loop batch;
    ct_dtype stored[OPERANDS] = {out->dtype, views[A]->dtype, views[B]->dtype};
    plan p = {.itemsize = ct_itemsize(dtype), .batch = &batch, .matrices = 1};
    p.whole = (ct_matmul_args){
        .rows = out->shape.size[ndim - 2],
        .columns = out->shape.size[ndim - 1],
        .depth = views[A]->shape.size[views[A]->shape.ndim - 1],
        .a = matrix_of(views[A]),
        .b = matrix_of(views[B]),
        .out = matrix_of(out),
        .bias = matrix_of(views[BIAS]),
    };
    batch.ndim = 0;
    batch.data[A] = batch.data[B] = NULL;
    if (ndim > 2) {
        ct_loop_init(&batch, &out->shape, ct_dim_bit(ndim - 2) | ct_dim_bit(ndim - 1), OPERANDS, views);
        ct_loop_simplify(&batch, 1);
        fold_into_rows(&p.whole, &batch.axis[0]);
        transpose_column(&p.whole, &batch, stored, p.itemsize);
        fold_into_rows(&p.whole, &batch.axis[0]);
        p.matrices = ct_loop_tiles(&batch);
    }
    transpose_column(&p.whole, &batch, stored, p.itemsize);
    choose_kernel(&p, stored, dtype, call->is_inner_product);
    staging s;
    bool has_gaps = p.whole.columns > 1 && p.whole.out.stride != p.itemsize;
    bool casts_b = stored[B] != dtype && p.whole.b_format == CT_AS_COMPUTED;
    if (stored[OUT] != dtype || stored[A] != dtype || casts_b || has_gaps || update != CT_OVERWRITE)
        plan_staging(&p, &s, stored, dtype, update);
    return has_long_sums(&p) ? share_out_chains(&p) : share_out_blocks(&p);
}

// Copies `view` into a temporary of `dtype`. What it repeats is copied once, and repeated by `repeated`.
static ct_status copy_whole(ct_view *temporary, ct_view *repeated, const ct_view *view, ct_dtype dtype,
                            bool keep_order) {
    ct_view_copy(repeated, view);
    for (int d = 0; d < view->shape.ndim; d++)
        if (view->stride[d] == 0)
            repeated->shape.size[d] = 1;
    CT_TRY(ct_temporary_new(temporary, dtype, &repeated->shape, keep_order ? repeated : NULL));
    CT_TRY(ct_copy(temporary, repeated));
    ct_view_copy(repeated, temporary);
    ct_view_expand(repeated, &view->shape);
    return CT_OK;
}

static bool has_small_matrices(const ct_view *view) {
    const int64_t *size = view->shape.size + view->shape.ndim;
    return size[-1] * size[-2] < SMALL_MATRIX;
}

static ct_status multiply_then_cast(const ct_view *const views[OPERANDS], ct_dtype dtype, const ct_matmul_call *call) {
    ct_view sums;
    ct_status status = ct_temporary_new(&sums, dtype, &views[OUT]->shape, NULL);
    status = status ? status : multiply((const ct_view *[]){&sums, views[A], views[B], views[BIAS]}, dtype, call);
    status = status ? status : ct_copy(views[OUT], &sums);
    ct_temporary_free(&sums);
    return status;
}

// Whether an operand is copied whole before the product, and not packed during it.
static bool is_copied_first(const ct_view *const views[OPERANDS], int i, ct_dtype dtype, bool is_inner_product) {
    const ct_view *view = views[i];
    if (i == BIAS)
        return view && (view->dtype != dtype || (uint64_t)ct_broadcast_stride(view, 1, 0) > 1);
    // By Note [Matmul order] an inner product's sums follow the layout. For a cast operand, that is its dense copy's.
    const bool has_gaps = is_inner_product && view->stride[view->shape.ndim - (i == A ? 1 : 2)] != 1;
    return view->dtype != dtype && (has_small_matrices(view) || has_gaps);
}

static ct_status multiply_no_terms(const ct_matmul_call *call) {
    const ct_view *out = call->out, *bias = call->bias;
    if (call->update == CT_OVERWRITE)
        return bias ? ct_copy(out, bias) : ct_fill(out, 0);
    const int op = call->update == CT_ADD_TO ? ct_common_ops.add : ct_common_ops.sub;
    return bias ? ct_map(op, out->dtype, out, (const ct_view *[]){out, bias}) : CT_OK;
}

ct_status ct_matmul(const ct_matmul_call *call) {
    const ct_view *views[OPERANDS] = {call->out, call->a, call->b, call->bias};
    if (ct_numel(&call->out->shape) == 0)
        return CT_OK;
    if (call->a->shape.size[call->a->shape.ndim - 1] == 0)
        return multiply_no_terms(call);

    const ct_dtype dtype = ct_is_float(call->out->dtype) ? ct_compute_dtype(call->out->dtype) : CT_I64;
    ct_view temporaries[OPERANDS], copies[OPERANDS];
    ct_status status = CT_OK;
    for (int i = A; i < OPERANDS; i++) {
        temporaries[i].data = NULL;
        if (status == CT_OK && is_copied_first(views, i, dtype, call->is_inner_product)) {
            status = copy_whole(&temporaries[i], &copies[i], views[i], dtype, i != BIAS);
            views[i] = &copies[i];
        }
    }
    bool casts_last = call->out->dtype != dtype && call->update == CT_OVERWRITE && has_small_matrices(call->out);
    if (status == CT_OK)
        status = casts_last ? multiply_then_cast(views, dtype, call) : multiply(views, dtype, call);
    for (int i = A; i < OPERANDS; i++)
        if (temporaries[i].data)
            ct_temporary_free(&temporaries[i]);
    return status;
}

int64_t ct_spin_fmas(ct_dtype dtype, int64_t rounds) { return CT_CURRENT_TABLE(matmul)->matmul[dtype]->spin(rounds); }
