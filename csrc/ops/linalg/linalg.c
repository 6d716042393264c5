#include "ops/linalg/linalg.h"

#include <string.h>

#include "core/loop.h"
#include "core/pool.h"
#include "ops/matmul/matmul.h"

enum { GROUPED_SIDE = 16 }; // threads take larger matrices singly

typedef struct {
    ct_linalg_kernel kernel;
    ct_matrix_group sizes;
    ct_loop batch;
    int64_t matrices, group;
} linalg_job;

ct_status ct_block_product(ct_dtype dtype, bool subtracts, ct_block out, ct_block a, ct_block b, int64_t rows,
                           int64_t columns, int64_t depth) {
    const ct_block blocks[] = {out, a, b};
    const int64_t sizes[][2] = {{rows, columns}, {rows, depth}, {depth, columns}};
    ct_view views[3];
    for (int i = 0; i < 3; i++) {
        ct_view *v = &views[i];
        v->data = blocks[i].data, v->dtype = dtype, v->shape.ndim = 2;
        v->shape.size[0] = sizes[i][0], v->shape.size[1] = sizes[i][1];
        v->stride[0] = blocks[i].step, v->stride[1] = blocks[i].stride;
    }
    return ct_matmul(&(ct_matmul_call){
        .out = &views[0], .a = &views[1], .b = &views[2], .update = subtracts ? CT_SUBTRACT_FROM : CT_OVERWRITE});
}

static ct_status run_groups(const void *shared, int64_t begin, int64_t end) {
    const linalg_job *job = shared;
    ct_matrix_group group = job->sizes;
    ct_cursor cursor;
    ct_cursor_seek(&cursor, &job->batch, begin * job->group);
    for (int64_t item = begin; item < end; item++) {
        group.count = (int)ct_min(job->group, job->matrices - item * job->group);
        for (int member = 0; member < group.count; member++, ct_cursor_next(&cursor, &job->batch))
            for (int i = 0; i < CT_LINALG_OPERANDS; i++)
                group.data[i][member] = cursor.data[i];
        CT_TRY(job->kernel(&group));
    }
    return CT_OK;
}

// Reads the sizes that one operand's `letters` name, and leaves its batch dims in `view`. Tells whether it fits.
static bool take_core_dims(ct_view *view, const char *letters, int rank, int parts, ct_matrix_group *sizes) {
    if (view->shape.ndim < rank + parts - 1)
        return false;
    const bool is_empty = ct_numel(&view->shape) == 0;
    if (parts == 2 && (view->shape.size[--view->shape.ndim] != 2 || view->stride[view->shape.ndim] != 1))
        return false;
    for (int64_t dense = parts; rank-- > 0;) {
        const int d = --view->shape.ndim;
        const char letter = letters[rank];
        int64_t *size = letter == 'm' ? &sizes->m : letter == 'n' ? &sizes->n : letter == 'k' ? &sizes->k : &sizes->r;
        if ((*size >= 0 && *size != view->shape.size[d]) ||
            (!is_empty && view->shape.size[d] > 1 && view->stride[d] != dense))
            return false;
        dense *= *size = view->shape.size[d];
    }
    return true;
}

static bool plan(linalg_job *job, const ct_linalg_call *call, const char *signature) {
    ct_view batches[CT_LINALG_OPERANDS];
    const ct_view *views[CT_LINALG_OPERANDS] = {0};
    const int parts = call->options & CT_COMPLEX ? 2 : 1;
    job->sizes = (ct_matrix_group){-1, -1, -1, -1, call->options & ~(CT_CHECK_INFO | CT_COMPLEX), .parts = parts};
    for (int i = 0; i < call->count; i++) {
        const bool is_integer = *signature == '#', is_real = is_integer || *signature == '~';
        const int rank = (int)strcspn(signature += is_real, ",");
        ct_view_copy(&batches[i], call->operands[i]);
        views[i] = &batches[i];
        if (batches[i].dtype != (is_integer ? CT_I32 : batches[0].dtype) ||
            !take_core_dims(&batches[i], signature, rank, is_real ? 1 : parts, &job->sizes) ||
            !ct_same_shape(&batches[i].shape, &batches[0].shape) || (signature[rank] == 0) != (i == call->count - 1))
            return false;
        signature += rank + 1;
    }
    job->matrices = ct_numel(&batches[0].shape);
    if (job->matrices) {
        ct_loop_init(&job->batch, &batches[0].shape, 0, CT_LINALG_OPERANDS, views);
        ct_loop_simplify(&job->batch, 1);
    }
    return true;
}

ct_status ct_linalg(const ct_linalg_call *call) {
    const ct_dtype dtype = call->operands[0]->dtype;
    const char *signature = NULL;
    linalg_job job;
    if (dtype != CT_F32 && dtype != CT_F64)
        return CT_UNSUPPORTED;
    ct_linalg_table table = *CT_CURRENT_TABLE(linalg);
    if (call->options & CT_COMPLEX) {
        table.elimination[dtype] = table.complex_elimination[dtype];
        table.matrix_exp[dtype] = NULL, table.distances[dtype] = NULL;
    }
#define FIND(op, file, letters) \
    if (!signature && table.file[dtype] && !strcmp(call->name, #op)) \
        signature = letters, job.kernel = table.file[dtype]->op;
    CT_LINALG_OPS(FIND)
    if (!signature || !plan(&job, call, signature))
        return CT_UNSUPPORTED;

    const int64_t n = job.sizes.n, m = job.sizes.m < 0 ? n : job.sizes.m;
    job.group = ct_max(m, n) <= GROUPED_SIDE ? CT_LINALG_GROUP : 1;
    const double depth = (double)ct_max(ct_max(m, job.sizes.k), job.sizes.r);
    const double cost =
        (double)(job.group * job.sizes.parts * job.sizes.parts) * (64 + (double)m * (double)n * (8 + depth / 4));
    const int64_t groups = ct_ceil_div(job.matrices, job.group);
    CT_TRY(ct_parallel(groups, cost < 0x1p50 ? (int64_t)cost : (int64_t)1 << 50, run_groups, &job));
    const int32_t *info = (const int32_t *)call->operands[call->count - 1]->data;
    for (int64_t i = 0; call->options & CT_CHECK_INFO && i < job.matrices; i++)
        if (info[i])
            return CT_OUT_OF_RANGE;
    return CT_OK;
}
