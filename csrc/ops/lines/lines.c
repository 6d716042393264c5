// Runs the steps of a line op, tile by tile, as line_plan.c has laid them out.
#include <string.h>

#include "core/memory.h"
#include "core/pool.h"
#include "ops/lines/line_plan.h"
#include "ops/map/map.h"
#include "ops/reduce/reduce.h"

enum { COST = 3 }; // of an element in a sweep or in a cheap op, in additions

// What one thread needs to sweep.
typedef struct {
    ct_stage full[2][FULL_OPERANDS], parameter[2];
    double *totals; // spare ones; the start of a block of `bytes` that also holds the scratch in `args`
    int64_t bytes;
    ct_sweep_args args;
} workspace;

// A tile, and the step that it has reached.
typedef struct {
    const ct_line_plan *plan;
    const ct_line_step *step;
    ct_cursor at;
    ct_lines lines; // its totals are the first of each span's
    int64_t group;
} tile_job;

static int64_t pitch_of(const ct_line_plan *plan) { return ct_round_up(ct_tile_lines(plan), CT_LINE_LANES); }
static int64_t totals_size(const ct_line_plan *plan) { return CT_LINE_TOTALS * pitch_of(plan); }
static int64_t kept_lines(const ct_line_plan *plan, int64_t lines) { return ((lines - 1) >> plan->kept_shift) + 1; }

static int most_totals(const ct_line_plan *plan) {
    int most = 0;
    for (const ct_line_step *step = plan->steps; ct_is_step(step); step++)
        most = (int)ct_max(most, step->totals);
    return most;
}

// Pair it with close_workspace, even if it fails.
static ct_status open_workspace(workspace *w, const ct_line_plan *plan) {
    int64_t count = ct_tile_lines(plan), length = ct_piece_length(plan);
    int64_t totals = ct_round_up(ct_max(totals_size(plan), plan->partials[0] || plan->partials[1] ? length : 0), 8);
    int64_t doubles =
        totals + (plan->by_rows || plan->lanes == 1 ? 0 : plan->lanes * most_totals(plan) * pitch_of(plan));
    *w = (workspace){.bytes =
                         doubles * 8 + (plan->keeps ? kept_lines(plan, count) * length * ct_itemsize(plan->dtype) : 0)};
    if (!(w->totals = ct_alloc(w->bytes)))
        return CT_NO_MEMORY;
    memset(w->totals, 0, (size_t)doubles * 8); // the padding is computed on, and garbage could be slow
    w->args.pitch = pitch_of(plan);
    w->args.lanes = plan->lanes;
    w->args.is_one_lane = plan->splits_lanes;
    w->args.kept_shift = plan->kept_shift;
    w->args.lane_totals = w->totals + totals;
    w->args.kept.data = plan->keeps ? (char *)(w->totals + doubles) : NULL;
    for (int rows = 0; rows < 2; rows++)
        for (int i = 0; i < FULL_OPERANDS; i++)
            if (plan->full[rows][i].kernels)
                CT_TRY(ct_stage_open(&w->full[rows][i], &plan->full[rows][i], rows ? count : length,
                                     rows ? length : count));
    for (int i = 0; i < 2; i++)
        if (plan->parameter[i].kernels)
            CT_TRY(ct_stage_open(&w->parameter[i], &plan->parameter[i], 1, length));
    return CT_OK;
}

static void close_workspace(workspace *w) {
    for (int rows = 0; rows < 2; rows++)
        for (int i = 0; i < FULL_OPERANDS; i++)
            ct_stage_close(&w->full[rows][i]);
    for (int i = 0; i < 2; i++)
        ct_stage_close(&w->parameter[i]);
    ct_free(w->totals, w->bytes);
    ct_end_streams();
}

static void combine(int op, double *into, double *from, int64_t count) {
    ct_tile total = {(char *)into, 0, false};
    ct_find_map_kernel(op, CT_F64)(&(ct_map_args){1, count, total, {total, {(char *)from, 0, false}}});
}

static void combine_totals(const tile_job *job, double *into, double *from) {
    int op = job->step->traits & CT_FINDS_PEAK ? ct_common_ops.maximum : ct_common_ops.add;
    combine(op, into, from, job->step->totals * job->lines.pitch);
}

// Sums the piece's terms over its lines, and adds that to the group's. See Note [Parameter gradients].
static void add_to_parameter_grads(const tile_job *job, workspace *w, const ct_cursor *piece) {
    const ct_sweep_args *args = &w->args;
    const ct_line_plan *plan = job->plan;
    const ct_sum_kernels *sums = CT_CURRENT_TABLE(reduce)->sum[plan->dtype];
    int64_t position = job->group;
    for (int a = plan->positions.ndim - 1; a >= 0; a--)
        position = position * plan->positions.axis[a].size + piece->index[a];
    for (int i = 0; i < 2; i++) {
        if (!plan->partials[i])
            continue;
        int64_t count = i ? args->count : kept_lines(plan, args->count);
        ct_reduce_args terms = {count,     args->length, i ? args->g : args->kept,
                                w->totals, .divisor = 1, .wide_out = true};
        (plan->writes_rows ? sums->columns : sums->rows)(&terms);
        combine(ct_common_ops.add, plan->partials[i] + position, w->totals, args->length);
    }
}

static void sweep_piece(const tile_job *job, workspace *w, const ct_cursor *piece, double *totals) {
    const ct_line_plan *plan = job->plan;
    const ct_line_step *step = job->step;
    const bool writes = step->traits & CT_WRITES, by_rows = writes ? plan->writes_rows : plan->by_rows;
    const ct_feed *feeds = plan->full[by_rows];
    ct_stage *stages = w->full[by_rows];
    int64_t count = job->lines.count, length = ct_cursor_extent(piece, &plan->positions, 0);
    if (plan->splits_lanes)
        length = ct_ceil_div(plan->length - piece->index[1], CT_LINE_LANES);
    int64_t rows = by_rows ? count : length, width = by_rows ? length : count;
    char *origin[FULL_OPERANDS];
    for (int i = 0; i < FULL_OPERANDS; i++)
        origin[i] = plan->lines.data[i] ? job->at.data[i] + (piece->data[i] - plan->positions.data[i]) : NULL;
    ct_sweep_args *args = &w->args;
    args->count = count;
    args->length = length;
    args->stats = job->lines.stats;
    args->totals = totals;
    args->kept.step = width * ct_itemsize(plan->dtype);
    if (step->rows)
        args->x = ct_feed_read(&feeds[X], &stages[X], origin[X], rows, width);
    if (step->traits & CT_READS_G)
        args->g = ct_feed_read(&feeds[G], &stages[G], origin[G], rows, width);
    if (plan->call->weight)
        args->weight = ct_feed_read(&plan->parameter[0], &w->parameter[0], piece->data[WEIGHT], 1, length).data;
    if (plan->call->bias)
        args->bias = ct_feed_read(&plan->parameter[1], &w->parameter[1], piece->data[BIAS], 1, length).data;
    if (feeds[OUT].kernels) {
        args->out = ct_feed_target(&feeds[OUT], &stages[OUT], origin[OUT], width);
        args->stream = plan->streams;
    }
    if (plan->keeps_in_out)
        args->kept = args->out;
    const bool prefetches = writes ? plan->prefetches[OUT] : step == plan->prefetching_step;
    args->upcoming[0] = prefetches ? origin[writes ? OUT : X] + plan->ahead : NULL;
    args->upcoming[1] = prefetches && plan->prefetches[G] ? origin[G] + plan->ahead : args->upcoming[0];

    if (step->rows)
        (by_rows ? step->rows : step->columns)(args);
    if (!writes)
        return;
    if (feeds[OUT].kernels)
        ct_feed_write(&feeds[OUT], &stages[OUT], origin[OUT], rows, width);
    add_to_parameter_grads(job, w, piece);
}

static void sweep_spans(const tile_job *job, workspace *w, int64_t begin, int64_t end) {
    const ct_line_plan *plan = job->plan;
    int64_t last = job->step->traits & CT_FIRST_ONLY ? 1 : plan->pieces;
    ct_cursor piece;
    ct_cursor_seek(&piece, &plan->positions, begin * plan->pieces_per_span);
    for (int64_t span = begin; span < end; span++) {
        double *totals = job->lines.totals + span * CT_LINE_TOTALS * job->lines.pitch;
        int64_t count = ct_min(plan->pieces_per_span, last - span * plan->pieces_per_span);
        for (int64_t i = 0; i < count; i++, ct_cursor_next(&piece, &plan->positions)) {
            sweep_piece(job, w, &piece, i ? w->totals : totals);
            if (i && job->step->totals)
                combine_totals(job, totals, w->totals);
        }
    }
}

static ct_status sweep_spans_task(const void *shared, int64_t begin, int64_t end) {
    const tile_job *job = shared;
    workspace w;
    ct_status status = open_workspace(&w, job->plan);
    if (status == CT_OK)
        sweep_spans(job, &w, begin, end);
    close_workspace(&w);
    return status;
}

static ct_status run_step(tile_job *job, workspace *w) {
    const ct_line_plan *plan = job->plan;
    const ct_line_step *step = job->step;
    int64_t spans = step->traits & CT_FIRST_ONLY ? 1 : step->totals || step->traits ? plan->spans : 0;
    if (plan->splits_lines && spans > 1)
        CT_TRY(ct_parallel(spans, plan->length / spans * job->lines.count * COST, sweep_spans_task, job));
    else
        sweep_spans(job, w, 0, spans);
    const int64_t size = CT_LINE_TOTALS * job->lines.pitch;
    for (int64_t half; step->totals && spans > 1; spans = half) {
        half = ct_is_softmax_kin(plan->call->op) ? (int64_t)1 << (63 - __builtin_clzll(spans - 1)) : (spans + 1) / 2;
        for (int64_t span = half; span < spans; span++)
            combine_totals(job, job->lines.totals + (span - half) * size, job->lines.totals + span * size);
    }
    if (step->settle)
        step->settle(&job->lines);
    return CT_OK;
}

static void deliver_results(const tile_job *job, ct_stage stages[2]) {
    for (int i = 0; i < 2 && job->plan->result[i].kernels; i++) {
        const ct_feed *feed = &job->plan->result[i];
        char *origin = job->at.data[RESULT + i];
        memcpy(ct_feed_target(feed, &stages[i], origin, job->lines.count).data,
               job->lines.totals + i * job->lines.pitch, (size_t)job->lines.count * sizeof(double));
        ct_feed_write(feed, &stages[i], origin, 1, job->lines.count);
    }
}

static ct_status run_tiles(tile_job *job, workspace *w, ct_stage results[2], int64_t begin, int64_t end) {
    const ct_line_plan *plan = job->plan;
    ct_cursor_seek(&job->at, &plan->lines, begin);
    for (int64_t tile = begin; tile < end; tile++, ct_cursor_next(&job->at, &plan->lines)) {
        job->lines.count = ct_cursor_extent(&job->at, &plan->lines, plan->line_axis);
        job->group = plan->tiles_per_group == 1 ? tile : tile / plan->tiles_per_group;
        for (int i = 0; i < 2; i++)
            if (plan->partials[i] && tile == job->group * plan->tiles_per_group)
                memset(plan->partials[i] + job->group * plan->length, 0, (size_t)plan->length * sizeof(double));
        for (job->step = plan->steps; ct_is_step(job->step); job->step++)
            CT_TRY(run_step(job, w));
        deliver_results(job, results);
    }
    return CT_OK;
}

static ct_status run_groups(const void *shared, int64_t begin, int64_t end) {
    const ct_line_plan *plan = shared;
    int64_t totals = plan->spans * totals_size(plan), bytes = (totals + CT_LINE_STATS * pitch_of(plan)) * 8;
    tile_job job;
    job.plan = plan;
    job.lines = (ct_lines){0, pitch_of(plan), (double)plan->length, plan->call->constant, ct_alloc(bytes)};
    if (!job.lines.totals)
        return CT_NO_MEMORY;
    job.lines.stats = (double *)memset(job.lines.totals, 0, (size_t)bytes) + totals;
    workspace w;
    ct_stage results[2] = {0};
    ct_status status = open_workspace(&w, plan);
    for (int i = 0; i < 2 && status == CT_OK && plan->result[i].kernels; i++)
        status = ct_stage_open(&results[i], &plan->result[i], 1, ct_tile_lines(plan));
    if (status == CT_OK)
        status = run_tiles(&job, &w, results, begin * plan->tiles_per_group,
                           ct_min(end * plan->tiles_per_group, plan->tiles));
    for (int i = 0; i < 2; i++)
        ct_stage_close(&results[i]);
    close_workspace(&w);
    ct_free(job.lines.totals, bytes);
    return status;
}

ct_status ct_run_lines(const ct_line_call *call) {
    if (ct_numel(&call->x->shape) == 0)
        return CT_OK;
    ct_line_plan plan;
    ct_plan_lines(&plan, call);
    const ct_view *grads[2] = {call->weight_grad, call->bias_grad};
    ct_view partials[2];
    ct_status status = CT_OK;
    for (int i = 0; i < 2; i++) {
        partials[i].data = NULL;
        if (grads[i] && status == CT_OK)
            status = ct_temporary_new(&partials[i], CT_F64, &(ct_shape){2, {plan.groups, plan.length}}, NULL);
        plan.partials[i] = (double *)partials[i].data;
    }
    int64_t elements = ct_min(ct_numel(&call->x->shape) / plan.groups, INT64_MAX / COST);
    if (status == CT_OK)
        status = plan.splits_lines ? run_groups(&plan, 0, plan.groups)
                                   : ct_parallel(plan.groups, elements * COST, run_groups, &plan);
    for (int i = 0; i < 2; i++) {
        if (grads[i] && status == CT_OK) {
            ct_view total = {grads[i]->data, grads[i]->dtype, {2, {1, plan.length}}, {0, 1}};
            status = ct_reduce(&(ct_reduction){CT_SUM, CT_F64, ct_dim_bit(0), &partials[i], .out = &total});
        }
        ct_temporary_free(&partials[i]);
    }
    return status;
}
