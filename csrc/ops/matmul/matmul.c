#include "ops/matmul/matmul.h"

#include "core/loop.h"
#include "core/memory.h"
#include "core/pool.h"
#include "ops/map/map.h"
#include "ops/matmul/kernels.h"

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
};

// The result is cut into blocks, each of which is one call of the kernel. By Note [Matmul order] the cuts change no
// bit, so they may follow the thread count.
typedef struct {
    ct_matmul_args whole; // the first matrix of the batch
    ct_matmul_kernel kernel, add_chain;
    int64_t itemsize, chain;
    bool packs;
    const ct_loop *batch;
    int64_t matrices;
    int64_t block_rows, block_columns, row_blocks, column_blocks;
    char *chains; // if present, each chain's value goes here
} plan;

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

static void run_blocks(const plan *p, int64_t begin, int64_t end, char *scratch) {
    int64_t blocks = p->row_blocks * p->column_blocks, block = begin < blocks ? begin : begin % blocks;
    ct_cursor cursor;
    if (p->matrices > 1)
        ct_cursor_seek(&cursor, p->batch, begin / blocks);
    for (int64_t item = begin; item < end; item++) {
        ct_matmul_args args = p->whole;
        args.scratch = scratch;
        ct_matrix *operands[OPERANDS] = {&args.out, &args.a, &args.b, &args.bias};
        for (int i = 0; p->matrices > 1 && i < OPERANDS; i++)
            if (operands[i]->data)
                operands[i]->data += cursor.data[i] - p->batch->data[i];
        if (blocks > 1)
            args = ct_matmul_block(&args, block / p->column_blocks * p->block_rows, p->block_rows,
                                   block % p->column_blocks * p->block_columns, p->block_columns);
        p->kernel(&args);
        if (++block == blocks && p->matrices > 1) {
            block = 0;
            ct_cursor_next(&cursor, p->batch);
        }
    }
}

static void run_chains(const plan *p, int64_t begin, int64_t end, char *scratch) {
    for (int64_t chain = begin; chain < end; chain++) {
        ct_matmul_args args = ct_matmul_terms(&p->whole, chain * p->chain, p->chain);
        int64_t step = args.columns * p->itemsize;
        args.out = (ct_matrix){p->chains + chain * args.rows * step, step, p->itemsize};
        args.bias.data = NULL;
        args.continues = false;
        args.scratch = scratch;
        p->kernel(&args);
    }
}

static ct_status run_range(const void *job, int64_t begin, int64_t end) {
    const plan *p = job;
    _Alignas(CT_CACHE_LINE) char on_stack[STACK_SCRATCH];
    int64_t bytes = p->packs ? ct_matmul_scratch(p->block_columns, p->whole.depth, p->itemsize) : 0;
    char *scratch = bytes <= STACK_SCRATCH ? on_stack : ct_alloc(bytes);
    if (!scratch)
        return CT_NO_MEMORY;
    (p->chains ? run_chains : run_blocks)(p, begin, end, scratch);
    if (scratch != on_stack)
        ct_free(scratch, bytes);
    return CT_OK;
}

// Cuts the result into at least the given numbers of near-equal blocks, if it is large enough.
static void cut(plan *p, int64_t row_blocks, int64_t column_blocks) {
    int64_t rows = p->whole.rows, columns = p->whole.columns;
    p->block_rows = row_blocks == 1 ? rows : ct_round_up(ct_ceil_div(rows, row_blocks), 2);
    p->block_columns = column_blocks == 1 ? columns : ct_round_up(ct_ceil_div(columns, column_blocks), 16);
    p->row_blocks = ct_ceil_div(rows, p->block_rows);
    p->column_blocks = ct_ceil_div(columns, p->block_columns);
}

// Takes the largest blocks that fit the cache, and then cuts their longer side until the threads have equal shares.
static void choose_blocks(plan *p, int64_t threads) {
    int64_t rows = p->whole.rows, columns = p->whole.columns, height = BLOCK_ROWS, width = BLOCK_COLUMNS;
    if (p->packs && rows > CT_FEW_ROWS)
        width = ct_min(width, ct_matmul_width(p->whole.depth, p->itemsize));
    if (p->kernel == multiply_integers)
        height = width = INTEGER_SIDE;
    int64_t row_blocks = ct_ceil_div(rows, height), column_blocks = ct_ceil_div(columns, width);
    for (cut(p, row_blocks, column_blocks); threads > 1; cut(p, row_blocks, column_blocks)) {
        int64_t items = p->matrices * row_blocks * column_blocks;
        if (items % threads == 0 || items >= 8 * threads ||
            cost_of(p->block_rows, p->block_columns, p->whole.depth) < 2 * SHARE_COST)
            return;
        if (p->block_rows >= p->block_columns)
            row_blocks++;
        else
            column_blocks++;
    }
}

static ct_status share_out_blocks(plan *p) {
    choose_blocks(p, ct_num_threads());
    const ct_matmul_args whole = p->whole;
    int64_t slab = CT_DOT_CHAIN;
    if (whole.depth > slab)
        slab *= ct_ceil_div(SLAB_COST, cost_of(p->block_rows, p->block_columns, slab));
    for (int64_t first = 0; first < whole.depth; first += p->whole.depth) {
        p->whole = ct_matmul_terms(&whole, first, slab);
        int64_t cost = cost_of(p->block_rows, p->block_columns, p->whole.depth);
        CT_TRY(ct_parallel(p->matrices * p->row_blocks * p->column_blocks, cost, run_range, p));
    }
    return CT_OK;
}

// For a small result of long sums: the threads compute the chains, and the caller adds them in order.
static ct_status share_out_chains(plan *p) {
    const ct_matmul_args whole = p->whole;
    int64_t bytes = whole.rows * whole.columns * p->itemsize;
    int64_t at_once = ct_min(CHAINS_BYTES / bytes, ct_ceil_div(whole.depth, p->chain));
    if (!(p->chains = ct_alloc(at_once * bytes)))
        return CT_NO_MEMORY;
    cut(p, 1, 1);
    ct_status status = CT_OK;
    for (int64_t first = 0; first < whole.depth && status == CT_OK; first += p->whole.depth) {
        p->whole = ct_matmul_terms(&whole, first, at_once * p->chain);
        int64_t count = ct_ceil_div(p->whole.depth, p->chain);
        status = ct_parallel(count, cost_of(whole.rows, whole.columns, p->chain), run_range, p);
        for (int64_t chain = 0; chain < count && status == CT_OK; chain++) {
            ct_matmul_args args = ct_matmul_terms(&p->whole, chain * p->chain, p->chain);
            args.a.data = p->chains + chain * bytes;
            p->add_chain(&args);
        }
    }
    ct_free(p->chains, at_once * bytes);
    return status;
}

static bool has_long_sums(const plan *p) {
    const ct_matmul_args *w = &p->whole;
    // A sum of scaled rows may be wide: cut by chains, each thread reads whole rows.
    bool is_narrow = ct_max(w->rows, w->columns) <= CT_CHAIN || (!p->packs && p->chain == CT_CHAIN);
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
static void transpose_column(ct_matmul_args *w, ct_loop *batch, int64_t itemsize) {
    if (w->columns > 1 || w->rows == 1 || w->out.step != itemsize || (w->bias.step && w->bias.step != itemsize))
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
}

static void choose_kernel(plan *p, ct_dtype dtype) {
    const ct_matmul_kernels *kernels = CT_CURRENT_TABLE(matmul)->matmul[dtype];
    const ct_matmul_args *w = &p->whole;
    p->chain = CT_CHAIN;
    if (!kernels) {
        p->kernel = multiply_integers;
        return;
    }
    p->add_chain = kernels->add_chain;
    if (w->rows == 1 && w->b.step == p->itemsize && w->b.stride != p->itemsize) {
        p->kernel = kernels->dots;
        p->chain = CT_DOT_CHAIN;
    } else if (w->rows == 1 && w->b.stride == p->itemsize) {
        p->kernel = kernels->row_sums;
    } else {
        p->kernel = kernels->general;
        p->packs = true;
    }
}

static ct_matrix matrix_of(const ct_view *view) {
    if (!view)
        return (ct_matrix){0};
    int64_t itemsize = ct_itemsize(view->dtype);
    return (ct_matrix){view->data, ct_broadcast_stride(view, 2, 0) * itemsize,
                       ct_broadcast_stride(view, 2, 1) * itemsize};
}

// The operands have a dtype that there is a kernel for, and no size is zero.
static ct_status multiply(const ct_view *const views[OPERANDS]) {
    const ct_view *out = views[OUT];
    int ndim = out->shape.ndim;
    ct_loop batch;
    plan p = {.itemsize = ct_itemsize(out->dtype), .batch = &batch, .matrices = 1};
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
        transpose_column(&p.whole, &batch, p.itemsize);
        fold_into_rows(&p.whole, &batch.axis[0]);
        p.matrices = ct_loop_tiles(&batch);
    }
    transpose_column(&p.whole, &batch, p.itemsize);
    choose_kernel(&p, out->dtype);
    return has_long_sums(&p) ? share_out_chains(&p) : share_out_blocks(&p);
}

// Copies `view` into a temporary of `dtype`. What it repeats is copied once, and repeated by `repeated`.
static ct_status stage(ct_view *temporary, ct_view *repeated, const ct_view *view, ct_dtype dtype, bool keep_order) {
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

ct_status ct_matmul(const ct_matmul_call *call) {
    const ct_view *out = call->out, *a = call->a, *b = call->b, *bias = call->bias;
    if (call->update != CT_OVERWRITE)
        return CT_UNSUPPORTED;
    if (ct_numel(&out->shape) == 0)
        return CT_OK;
    if (a->shape.size[a->shape.ndim - 1] == 0)
        return bias ? ct_copy(out, bias) : ct_fill(out, 0);

    ct_dtype dtype = ct_is_float(out->dtype) ? ct_compute_dtype(out->dtype) : CT_I64;
    const ct_view *views[OPERANDS] = {out, a, b, bias};
    bool is_bias_spread = bias && (uint64_t)ct_broadcast_stride(bias, 1, 0) > 1;
    if (dtype == out->dtype && !is_bias_spread)
        return multiply(views);

    ct_view temporaries[OPERANDS], staged[OPERANDS];
    ct_status status = CT_OK;
    for (int i = 0; i < OPERANDS; i++) {
        temporaries[i].data = NULL;
        if (status != CT_OK || !views[i] || (dtype == out->dtype && i != BIAS))
            continue;
        status = i == OUT ? ct_temporary_new(&temporaries[i], dtype, &out->shape, NULL)
                          : stage(&temporaries[i], &staged[i], views[i], dtype, i != BIAS);
        views[i] = i == OUT ? &temporaries[i] : &staged[i];
    }
    if (status == CT_OK)
        status = multiply(views);
    if (status == CT_OK && views[OUT] != out)
        status = ct_copy(out, views[OUT]);
    for (int i = 0; i < OPERANDS; i++)
        ct_temporary_free(&temporaries[i]);
    return status;
}

int64_t ct_spin_fmas(ct_dtype dtype, int64_t rounds) { return CT_CURRENT_TABLE(matmul)->matmul[dtype]->spin(rounds); }
