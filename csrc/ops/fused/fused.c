#include "ops/fused/fused.h"

#include "core/memory.h"
#include "core/pool.h"
#include "ops/lines/lines.h"
#include "ops/map/map.h"
#include "ops/reduce/reduce.h"

enum { RESULT, INPUT, PARTIALS, TILE_PARTIAL, OPERANDS = 1 + CT_MAX_INPUTS };
enum { NARROW = 24 }; // shorter rows go to ct_map, which flattens them

typedef struct {
    const ct_fused *plan;
    char *const *buffers;
    ct_split_sum sums;
} fused_job;

// A map on tiles of one size whose rows its kernel takes as they lie. Planning each as ct_map does would cost as much
// as a cheap kernel.
typedef struct {
    ct_map_kernel kernel; // absent for any other step
    ct_map_args args;
    int64_t planes, plane_step[OPERANDS];
} direct_map;

typedef struct {
    const fused_job *job;
    char *scratch;
    direct_map *maps; // one for each step, right for `size`
    int64_t start[CT_MAX_DIMS], size[CT_MAX_DIMS];
} tile;

static bool is_collapsed(const ct_step *step, int operand, int dim) {
    bool is_input = operand == INPUT || (step->terms != CT_PLAIN_TERMS && operand == step->operands - 1);
    return step->kind >= CT_LINE_RESULT_STEP && !is_input && ct_has_dim(step->dims, dim);
}

CT_INLINE char *address_in_tile(const ct_step *step, int i, const tile *at) {
    const ct_step_operand *operand = &step->operand[i];
    if (operand->home != CT_IN_MEMORY)
        return operand->home == CT_IN_PLACE ? (char *)&operand->number : at->scratch + operand->at;
    int64_t offset = 0;
    for (int d = 0; d < step->shape.ndim; d++) {
        int a = step->axis[d];
        if (a != CT_WHOLE)
            offset += operand->stride[d] *
                      (is_collapsed(step, i, d) ? at->start[a] / at->job->plan->axis[a].span : at->start[a]);
    }
    return at->job->buffers[operand->at] + offset * ct_itemsize(operand->dtype);
}

static void view_operands(ct_view views[], const ct_step *step, const tile *at) {
    for (int i = 0; i < step->operands; i++) {
        views[i].data = address_in_tile(step, i, at);
        views[i].dtype = step->operand[i].dtype;
        views[i].shape.ndim = step->shape.ndim;
        for (int d = 0; d < step->shape.ndim; d++) {
            int64_t size = step->axis[d] == CT_WHOLE ? step->shape.size[d] : at->size[step->axis[d]];
            views[i].shape.size[d] = is_collapsed(step, i, d) ? 1 : size;
            views[i].stride[d] = step->operand[i].stride[d];
        }
    }
}

static bool all_run_on(const ct_view views[], int count, int inner, int64_t length, int outer) {
    for (int i = 0; i < count; i++)
        if (views[i].stride[outer] != views[i].stride[inner] * length)
            return false;
    return true;
}

static ct_tile *tile_of(ct_map_args *args, int operand) {
    return operand == RESULT ? &args->out : &args->in[operand - 1];
}

static ct_map_kernel plan_direct_map(direct_map *map, const ct_step *step, const tile *at) {
    ct_view views[OPERANDS];
    int inner = step->shape.ndim - 1, d = inner - 1;
    if (step->kind != CT_MAP_STEP || inner < 0 || step->operand[RESULT].stride[inner] != 1)
        return NULL;
    if (at->job->plan->steps == 1) // it is not tiled, so ct_map shares it among the threads
        return NULL;
    view_operands(views, step, at);
    const int64_t *size = views[RESULT].shape.size;
    ct_map_args *args = &map->args;
    *args = (ct_map_args){.rows = 1, .width = size[inner], .pace = step->ahead.pace};
    while (d >= 0 && (size[d] == 1 || all_run_on(views, step->operands, inner, args->width, d)))
        args->width *= size[d--];
    int row_dim = d, plane_dim = -1;
    for (; d >= 0; d--) {
        if (plane_dim < 0 && all_run_on(views, step->operands, row_dim, args->rows, d))
            args->rows *= size[d];
        else if (size[d] > 1 && plane_dim >= 0)
            return NULL;
        else if (size[d] > 1)
            plane_dim = d;
    }
    map->planes = plane_dim < 0 ? 1 : size[plane_dim];
    ct_op_kind kind = ct_ops[step->op].kind;
    for (int i = 0; i < step->operands; i++) {
        const int64_t *stride = views[i].stride, bytes = ct_itemsize(views[i].dtype);
        bool is_bool = i == RESULT ? kind == CT_PREDICATE : i == INPUT && kind == CT_SELECT;
        if (views[i].dtype != (is_bool ? CT_BOOL : ct_compute_dtype(step->dtype)) || (stride[inner] & ~1))
            return NULL;
        *tile_of(args, i) = (ct_tile){NULL, row_dim < 0 ? 0 : stride[row_dim] * bytes, stride[inner] == 0};
        map->plane_step[i] = plane_dim < 0 ? 0 : stride[plane_dim] * bytes;
    }
    bool is_narrow = args->width < NARROW && args->rows > 1;
    return is_narrow ? NULL : ct_find_map_kernel(step->op, ct_compute_dtype(step->dtype));
}

static void run_direct_map(direct_map *map, const ct_step *step, const tile *at) {
    ct_map_args *args = &map->args;
    uintptr_t ahead = (uintptr_t)at->job->buffers[step->ahead.buffer] + step->ahead.offset;
    for (int a = 0; a < at->job->plan->axes && args->pace; a++)
        ahead += at->start[a] * step->ahead.stride[a];
    args->ahead = args->pace ? (const char *)ahead : NULL;
    for (int64_t plane = 0; plane < map->planes; plane++) {
        for (int i = 0; i < step->operands; i++)
            tile_of(args, i)->data = address_in_tile(step, i, at) + plane * map->plane_step[i];
        args->stream = step->streams && ((uintptr_t)args->out.data | args->out.step) % CT_CACHE_LINE == 0;
        map->kernel(args);
    }
}

static ct_reduction reduction_of(const ct_step *step, const ct_view views[], const ct_view *out) {
    const ct_view *factor = step->terms == CT_PLAIN_TERMS ? NULL : &views[step->operands - 1];
    return (ct_reduction){step->op, step->dtype, step->dims, &views[INPUT],
                          factor,   out,         NULL,       step->terms == CT_SQUARED_DIFFERENCES};
}

static ct_status add_to_partials(const ct_step *step, const ct_view views[], const tile *at) {
    bool starts_span = true;
    for (int d = 0; d < step->shape.ndim; d++)
        if (ct_has_dim(step->dims, d) && step->axis[d] != CT_WHOLE)
            starts_span &= at->start[step->axis[d]] % at->job->plan->axis[step->axis[d]].span == 0;
    const ct_view *partials = &views[PARTIALS], *out = starts_span ? partials : &views[TILE_PARTIAL];
    ct_reduction part = reduction_of(step, views, out);
    CT_TRY(ct_reduce_part(&part, &at->job->sums));
    int combine = step->op == CT_MIN   ? ct_common_ops.minimum
                  : step->op == CT_MAX ? ct_common_ops.maximum
                                       : ct_common_ops.add;
    return starts_span ? CT_OK : ct_map(combine, partials->dtype, partials, (const ct_view *[]){partials, out});
}

static ct_status run_step(const ct_step *step, const tile *at) {
    ct_view views[OPERANDS];
    view_operands(views, step, at);
    const ct_view *result = &views[RESULT], *x = &views[INPUT], *g = step->operands > 2 ? &views[2] : NULL;
    switch (step->kind) {
    case CT_MAP_STEP:
        return ct_map(step->op, step->dtype, result, (const ct_view *[]){x, &views[2], &views[3], &views[4]});
    case CT_COPY_STEP: return ct_copy(result, x);
    case CT_LINE_STEP:
        return ct_run_lines(&(ct_line_call){step->op, step->dtype, step->dims, step->constant, x, g, result});
    case CT_LINE_RESULT_STEP:
        return ct_run_lines(&(ct_line_call){step->op, step->dtype, step->dims, step->constant, x, .result = result});
    case CT_LOCATE_STEP:
        return ct_reduce(&(ct_reduction){step->op, x->dtype, step->dims, x, NULL, g ? result : NULL, g ? g : result});
    case CT_REDUCE_STEP: {
        ct_reduction whole = reduction_of(step, views, result);
        return ct_reduce(&whole);
    }
    default: return add_to_partials(step, views, at);
    }
}

static ct_status run_tile(tile *at, bool is_first) {
    const ct_fused *plan = at->job->plan;
    bool is_resized = is_first;
    for (int a = 0; a < plan->axes; a++) {
        int64_t size = ct_min(plan->axis[a].tile, plan->axis[a].size - at->start[a]);
        is_resized = is_resized || size != at->size[a];
        at->size[a] = size;
    }
    for (int s = 0; s < plan->steps; s++) {
        if (is_resized)
            at->maps[s].kernel = plan_direct_map(&at->maps[s], &plan->step[s], at);
        if (at->maps[s].kernel)
            run_direct_map(&at->maps[s], &plan->step[s], at);
        else
            CT_TRY(run_step(&plan->step[s], at));
    }
    return CT_OK;
}

static ct_status run_task(tile *at, int64_t task, bool is_first) {
    const ct_fused *plan = at->job->plan;
    int64_t first[CT_MAX_DIMS];
    for (int a = 0; a < plan->axes; a++) {
        int64_t spans = ct_ceil_div(plan->axis[a].size, plan->axis[a].span);
        at->start[a] = first[a] = task % spans * plan->axis[a].span;
        task /= spans;
    }
    for (int64_t tiles = 1;; tiles++, is_first = false) {
        CT_TRY(run_tile(at, is_first));
        if (tiles % 64 == 0) // see Note [Cancelling]
            CT_TRY(ct_checkpoint());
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
    int64_t bytes = job->plan->scratch_bytes + job->plan->steps * sizeof(direct_map);
    at.scratch = ct_alloc(bytes);
    at.maps = at.scratch ? (direct_map *)(at.scratch + job->plan->scratch_bytes) : NULL;
    ct_status status = at.scratch ? CT_OK : CT_NO_MEMORY;
    for (int64_t task = begin; task < end && status == CT_OK; task++)
        status = run_task(&at, task, task == begin);
    ct_free(at.scratch, bytes);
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

ct_status ct_run_fused(const ct_fused_call *call) {
    atomic_bool overflowed = false;
    fused_job job = {call->plan, call->buffers, {&overflowed, false}};
    CT_TRY(run_all(&job));
    job.sums.is_second_try = true;
    return overflowed ? run_all(&job) : CT_OK;
}
