#include "ops/scan/scan.h"

#include "core/loop.h"
#include "core/pool.h"
#include "ops/tiles/feed.h"

enum {
    FULL_WIDTH = 16,         // this many lines fill a vector on any target
    FEW_LINES = 6,           // fewer leave so many lanes idle that they are faster as rows
    SHORT_LINE = 32,         // up to this length, any axis with many lines is better than the nearest one
    STAGED_TILE = 2048,      // elements
    DIRECT_ROWS = 1 << 14,   // elements in a bundle of rows that need no staging
    STRIP_COST = 6144,       // the least work in a row of a strip, whose ends go back and forth between cores
    LONGEST_PIECE = 1 << 20, // elements; see Note [Cancelling]
};

// A bundle is some lines that are neighbours along `axis`. One thread scans it from end to end, a piece at a time.
typedef struct {
    ct_scan_kernel kernel;
    bool by_rows, reverse;
    ct_axis line; // its tile is the piece
    ct_loop loop;
    int axis;
    int64_t together;               // bundles that one thread takes, because they are too narrow to share
    ct_feed feed[CT_SCAN_OPERANDS]; // in use if they have kernels
} scan_job;

static void scan_piece(const scan_job *job, ct_stage stages[], const ct_cursor *at, ct_scan_args *args) {
    int64_t rows = job->by_rows ? args->count : args->length, width = job->by_rows ? args->length : args->count;
    char *origin[CT_SCAN_OPERANDS];
    for (int i = 0; i < CT_SCAN_OPERANDS; i++) {
        if (!job->feed[i].kernels)
            continue;
        origin[i] = at->data[i] + args->first * job->line.stride[i];
        args->tile[i] = i < CT_SCAN_OUT ? ct_feed_read(&job->feed[i], &stages[i], origin[i], rows, width)
                                        : ct_feed_target(&job->feed[i], &stages[i], origin[i], width);
    }
    job->kernel(args);
    for (int i = CT_SCAN_OUT; i < CT_SCAN_OPERANDS; i++)
        if (job->feed[i].kernels)
            ct_feed_write(&job->feed[i], &stages[i], origin[i], rows, width);
}

static ct_status scan_bundle(const scan_job *job, ct_stage stages[], const ct_cursor *at) {
    ct_scan_carry carry;
    ct_scan_args args = {.count = ct_cursor_extent(at, &job->loop, job->axis), .carry = &carry};
    args.reverse = job->reverse;
    for (int64_t done = 0, unchecked = 0; done < job->line.size; done += args.length) {
        args.length = ct_min(job->line.tile, job->line.size - done);
        args.first = job->reverse ? job->line.size - done - args.length : done;
        args.fresh = done == 0;
        scan_piece(job, stages, at, &args);
        if ((unchecked += args.length * args.count) >= LONGEST_PIECE) {
            CT_TRY(ct_checkpoint());
            unchecked = 0;
        }
    }
    return CT_OK;
}

static ct_status scan_bundles(const void *shared, int64_t begin, int64_t end) {
    const scan_job *job = shared;
    int64_t count = job->loop.axis[job->axis].tile, length = job->line.tile;
    int64_t rows = job->by_rows ? count : length, width = job->by_rows ? length : count;
    ct_status status = CT_OK;
    ct_stage stages[CT_SCAN_OPERANDS];
    for (int i = 0; i < CT_SCAN_OPERANDS; i++) {
        stages[i].buffer = NULL;
        if (status == CT_OK && job->feed[i].kernels)
            status = ct_stage_open(&stages[i], &job->feed[i], rows, width);
    }
    ct_cursor at;
    begin *= job->together, end *= job->together;
    ct_cursor_seek(&at, &job->loop, begin);
    for (int64_t bundle = begin; bundle < end && status == CT_OK; bundle++, ct_cursor_next(&at, &job->loop))
        status = scan_bundle(job, stages, &at);
    for (int i = 0; i < CT_SCAN_OPERANDS; i++)
        if (stages[i].buffer)
            ct_stage_close(&stages[i]);
    return status;
}

static void choose_direction(scan_job *job, const ct_scan_pair *pair) {
    job->axis = job->line.size <= SHORT_LINE ? ct_loop_long_axis(&job->loop, FULL_WIDTH) : 0;
    const ct_axis *across = &job->loop.axis[job->axis];
    bool lies_in_rows = ct_abs(job->line.stride[CT_SCAN_OUT]) < ct_abs(across->stride[CT_SCAN_OUT]);
    if (lies_in_rows)
        job->by_rows = job->line.size > pair->transposes_up_to || across->size < FULL_WIDTH / 2;
    else
        job->by_rows = across->size < FEW_LINES && job->line.size > across->size;
}

static void choose_tile(scan_job *job, int cost) {
    ct_axis *line = &job->line, *across = &job->loop.axis[job->axis];
    bool direct = true, crosses = false;
    for (int i = 0; i < CT_SCAN_OPERANDS; i++) {
        ct_feed *feed = &job->feed[i];
        if (!feed->kernels)
            continue;
        feed->step = (job->by_rows ? across : line)->stride[i];
        feed->stride = (job->by_rows ? line : across)->stride[i];
        direct &= ct_feed_is_direct(feed, 2, (job->by_rows ? line : across)->size);
        crosses |= feed->step && ct_abs(feed->step) < ct_abs(feed->stride);
    }
    int64_t count = (direct ? DIRECT_ROWS : STAGED_TILE) / line->size;
    const bool in_strips = !job->by_rows && !crosses;
    if (in_strips) {
        int64_t strip = ct_loop_strip(&job->loop, job->axis, ct_num_threads(), STRIP_COST / cost);
        count = ct_max(count, ct_ceil_div(strip, ct_ceil_div(strip, direct ? CT_SCAN_LINES : 256)));
    }
    count = !job->by_rows || crosses ? ct_round_up(ct_max(count, 1), FULL_WIDTH) : ct_max(count, 1);
    across->tile = ct_min(count, ct_min(across->size, CT_SCAN_LINES));
    bool is_narrow = in_strips && job->axis == 0 && across->size < 2 * STRIP_COST / cost;
    job->together = is_narrow ? ct_ceil_div(across->size, across->tile) : 1;
    line->tile = ct_min(line->size, ct_round_up((direct ? LONGEST_PIECE : STAGED_TILE) / across->tile, CT_SCAN_UNIT));
}

ct_status ct_scan(const ct_scan_call *call) {
    const ct_tiles_table *kernels = CT_CURRENT_TABLE(tiles);
    const ct_dtype dtype = ct_is_float(call->dtype) ? ct_compute_dtype(call->dtype) : CT_I64;
    const ct_scan_pair *pair = &CT_CURRENT_TABLE(scan)->scan[dtype]->op[call->op];
    const ct_view *views[CT_SCAN_OPERANDS] = {call->a, call->b, call->out, call->second_out};
    const ct_shape *shape = &call->out->shape;
    if (!pair->rows)
        return CT_UNSUPPORTED;
    if (ct_numel(shape) == 0)
        return CT_OK;

    scan_job job;
    job.reverse = call->reverse;
    job.line = (ct_axis){.size = shape->ndim ? shape->size[call->dim] : 1};
    for (int i = 0; i < CT_SCAN_OPERANDS; i++) {
        job.feed[i] = (ct_feed){views[i] ? kernels : NULL, views[i] ? views[i]->dtype : dtype, dtype, .form = CT_ROWS};
        if (views[i] && shape->ndim)
            job.line.stride[i] = ct_broadcast_stride(views[i], shape->ndim, call->dim) * ct_itemsize(views[i]->dtype);
    }
    if (call->op == CT_CUMMAX || call->op == CT_CUMMIN)
        job.feed[CT_SCAN_SECOND_OUT].computed = CT_I64;
    if (call->op == CT_REPEAT_LEADERS || call->op == CT_SUM_TO_LEADERS)
        job.feed[CT_SCAN_A].computed = CT_I64;
    ct_loop_init(&job.loop, shape, ct_dim_bit(call->dim), CT_SCAN_OPERANDS, views);
    ct_loop_simplify(&job.loop, CT_SCAN_OPERANDS);
    choose_direction(&job, pair);
    choose_tile(&job, pair->cost);
    job.kernel = job.by_rows ? pair->rows : pair->columns;
    int64_t elements = job.together * job.loop.axis[job.axis].tile * job.line.size;
    return ct_parallel(ct_loop_tiles(&job.loop) / job.together, elements * pair->cost, scan_bundles, &job);
}
