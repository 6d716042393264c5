#include "drivers/fused.h"

#include "core/memory.h"
#include "core/pool.h"
#include "core/target.h"
#include "drivers/lines.h"
#include "drivers/map.h"
#include "drivers/reduce.h"

enum { RESULT, INPUT, PARTIALS, TILE_PARTIAL, OPERANDS = 1 + CT_MAX_INPUTS };
enum { NARROW = 24 }; // shorter rows go to ct_map, which flattens them

typedef struct {
    const ct_fused *plan;
    char *const *buffers;
    bool streams;
    ct_split_sum sums;
} fused_job;

typedef struct {
    const fused_job *job;
    const ct_kernels *kernels;
    char *scratch;
    int64_t start[CT_MAX_DIMS];
} tile;

static bool is_collapsed(const ct_step *step, int operand) {
    return step->kind >= CT_LINE_RESULT_STEP && operand != INPUT;
}

static void view_in_tile(ct_view *view, const ct_step *step, int i, const tile *at) {
    const ct_step_operand *operand = &step->operand[i];
    int64_t offset = 0;
    view->dtype = operand->dtype;
    view->shape.ndim = step->shape.ndim;
    for (int d = 0; d < step->shape.ndim; d++) {
        bool collapsed = is_collapsed(step, i) && ct_has_dim(step->dims, d);
        int64_t size = step->shape.size[d];
        if (step->axis[d] != CT_WHOLE) {
            const ct_tiled_axis *axis = &at->job->plan->axis[step->axis[d]];
            int64_t start = at->start[step->axis[d]];
            size = ct_min(axis->tile, size - start);
            offset += (collapsed ? start / axis->span : start) * operand->stride[d];
        }
        view->shape.size[d] = collapsed ? 1 : size;
        view->stride[d] = operand->stride[d];
    }
    view->data = operand->home == CT_IN_PLACE     ? (char *)&operand->at
                 : operand->home == CT_IN_SCRATCH ? at->scratch + operand->at
                                                  : at->job->buffers[operand->at] + offset * ct_itemsize(view->dtype);
}

static bool all_run_on(const ct_view views[], int count, int inner, int64_t length, int outer) {
    for (int i = 0; i < count; i++)
        if (views[i].stride[outer] != views[i].stride[inner] * length)
            return false;
    return true;
}

// Planning a tile as ct_map does would cost as much as a cheap kernel. Most are rows that a kernel takes as they lie.
static bool map_directly(const ct_step *step, const ct_view views[], const tile *at) {
    const ct_op_info *info = &ct_ops[step->op];
    const int64_t *size = views[RESULT].shape.size;
    int inner = step->shape.ndim - 1, d = inner - 1;
    if (inner < 0 || views[RESULT].stride[inner] != 1)
        return false;
    ct_map_args args = {.rows = 1, .width = size[inner]};
    while (d >= 0 && (size[d] == 1 || all_run_on(views, step->operands, inner, args.width, d)))
        args.width *= size[d--];
    int row_dim = d, outer = -1;
    for (; d >= 0; d--) {
        if (outer < 0 && all_run_on(views, step->operands, row_dim, args.rows, d))
            args.rows *= size[d];
        else if (size[d] > 1 && outer >= 0)
            return false;
        else if (size[d] > 1)
            outer = d;
    }
    for (int i = 0; i < step->operands; i++) {
        bool is_bool = i == RESULT ? info->kind == CT_PREDICATE : i == INPUT && info->kind == CT_SELECT;
        if (views[i].dtype != (is_bool ? CT_BOOL : ct_compute_dtype(step->dtype)) || (views[i].stride[inner] & ~1))
            return false;
    }
    if (args.width < NARROW && args.rows > 1)
        return false;
    ct_map_kernel kernel = ct_find_map_kernel(at->kernels, step->op, ct_compute_dtype(step->dtype));
    for (int64_t k = 0; kernel && k < (outer < 0 ? 1 : size[outer]); k++) {
        for (int i = 0; i < step->operands; i++) {
            int64_t bytes = ct_itemsize(views[i].dtype);
            *(i == RESULT ? &args.out : &args.in[i - 1]) =
                (ct_tile){views[i].data + (k ? k * views[i].stride[outer] * bytes : 0),
                          row_dim < 0 ? 0 : views[i].stride[row_dim] * bytes, views[i].stride[inner] == 0};
        }
        args.stream = at->job->streams && step->is_last_use &&
                      ((uintptr_t)args.out.data | (uintptr_t)args.out.step) % CT_CACHE_LINE == 0;
        kernel(&args);
    }
    return kernel != NULL;
}

static ct_status add_to_partials(const ct_step *step, const ct_view views[], const tile *at) {
    bool starts_span = true;
    for (int d = 0; d < step->shape.ndim; d++)
        if (ct_has_dim(step->dims, d) && step->axis[d] != CT_WHOLE)
            starts_span &= at->start[step->axis[d]] % at->job->plan->axis[step->axis[d]].span == 0;
    const ct_view *partials = &views[PARTIALS], *out = starts_span ? partials : &views[TILE_PARTIAL];
    CT_TRY(
        ct_reduce_part(&(ct_reduction){step->op, step->dtype, step->dims, &views[INPUT], .out = out}, &at->job->sums));
    ct_op combine = step->op == CT_MIN ? CT_OP_minimum : step->op == CT_MAX ? CT_OP_maximum : CT_OP_add;
    return starts_span ? CT_OK : ct_map(combine, partials->dtype, partials, (const ct_view *[]){partials, out});
}

static ct_status run_step(const ct_step *step, const tile *at) {
    ct_view views[OPERANDS];
    for (int i = 0; i < step->operands; i++)
        view_in_tile(&views[i], step, i, at);
    const ct_view *result = &views[RESULT], *x = &views[INPUT], *g = step->operands > 2 ? &views[2] : NULL;
    switch (step->kind) {
    case CT_MAP_STEP:
        if (map_directly(step, views, at))
            return CT_OK;
        return ct_map(step->op, step->dtype, result, (const ct_view *[]){x, &views[2], &views[3], &views[4]});
    case CT_COPY_STEP: return ct_copy(result, x);
    case CT_LINE_STEP:
        return ct_run_lines(&(ct_line_call){step->op, step->dtype, step->dims, step->constant, x, g, result});
    case CT_LINE_RESULT_STEP:
        return ct_run_lines(&(ct_line_call){step->op, step->dtype, step->dims, step->constant, x, .result = result});
    case CT_REDUCE_STEP: return ct_reduce(&(ct_reduction){step->op, step->dtype, step->dims, x, .out = result});
    default: return add_to_partials(step, views, at);
    }
}

static ct_status run_task(tile *at, int64_t task) {
    const ct_fused *plan = at->job->plan;
    int64_t first[CT_MAX_DIMS];
    for (int a = 0; a < plan->axes; a++) {
        int64_t spans = ct_ceil_div(plan->axis[a].size, plan->axis[a].span);
        at->start[a] = first[a] = task % spans * plan->axis[a].span;
        task /= spans;
    }
    for (;;) {
        for (int s = 0; s < plan->steps; s++)
            CT_TRY(run_step(&plan->step[s], at));
        int a = 0;
        for (; a < plan->axes; a++) {
            at->start[a] += plan->axis[a].tile;
            if (at->start[a] < ct_min(first[a] + plan->axis[a].span, plan->axis[a].size))
                break;
            at->start[a] = first[a];
        }
        if (a == plan->axes)
            return CT_OK;
    }
}

static ct_status run_tasks(const void *shared, int64_t begin, int64_t end) {
    const fused_job *job = shared;
    tile at;
    at.job = job;
    at.kernels = ct_current_kernels();
    at.scratch = ct_alloc(job->plan->scratch_bytes);
    ct_status status = at.scratch ? CT_OK : CT_NO_MEMORY;
    for (int64_t task = begin; task < end && status == CT_OK; task++)
        status = run_task(&at, task);
    ct_free(at.scratch, job->plan->scratch_bytes);
    if (job->streams)
        ct_end_streams();
    return status;
}

static ct_status finish_reduction(const fused_job *job, const ct_step *step) {
    ct_view views[2];
    for (int i = 0; i < 2; i++) {
        const ct_step_operand *operand = &step->operand[i ? PARTIALS : RESULT];
        views[i] = (ct_view){job->buffers[operand->at], operand->dtype, step->shape};
        for (int d = 0; d < step->shape.ndim; d++) {
            bool is_split = i && step->axis[d] != CT_WHOLE;
            views[i].stride[d] = operand->stride[d];
            if (ct_has_dim(step->dims, d))
                views[i].shape.size[d] =
                    is_split ? ct_ceil_div(step->shape.size[d], job->plan->axis[step->axis[d]].span) : 1;
        }
    }
    ct_reduction total = {step->op, step->dtype, step->dims, &views[1], .out = &views[0]};
    return ct_reduce_parts(&total, ct_reduced_count(&step->shape, step->dims), &job->sums);
}

static ct_status run_all(const fused_job *job) {
    const ct_fused *plan = job->plan;
    int64_t tasks = 1;
    for (int a = 0; a < plan->axes; a++)
        tasks *= ct_ceil_div(plan->axis[a].size, plan->axis[a].span);
    CT_TRY(ct_parallel(tasks, plan->cost, run_tasks, job));
    for (int s = 0; s < plan->steps; s++)
        if (plan->step[s].kind == CT_SPLIT_REDUCE_STEP)
            CT_TRY(finish_reduction(job, &plan->step[s]));
    return CT_OK;
}

ct_status ct_run_fused(const ct_fused *plan, char *const buffers[]) {
    atomic_bool overflowed = false;
    fused_job job = {plan, buffers, ct_outgrows_cache(plan->buffer_bytes, 1), {&overflowed, false}};
    CT_TRY(run_all(&job));
    job.sums.is_second_try = true;
    return overflowed ? run_all(&job) : CT_OK;
}
