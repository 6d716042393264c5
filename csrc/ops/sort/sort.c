#include "ops/sort/sort.h"

#include "core/loop.h"
#include "core/pool.h"
#include "ops/sort/sort_line.h"
#include "ops/tiles/feed.h"

enum { X, VALUES, POSITIONS, OPERANDS };

enum {
    TILE = 2048,           // elements in a bundle of short lines
    MANY_LINES = 8,        // fewer would leave too many lanes idle
    CROSSING_LINES = 16,   // lines that are staged together if they lie side by side, to use whole cache lines
    SHARED_LINE = 1 << 16, // from this length, the threads can share one line
    LONG_LINE = 1 << 22,   // from this length, staging a line at once would delay Ctrl-C
    PIECE = 4096,          // elements of such a line that are staged at a time
    COST = 32,             // of one element, in ct_parallel's units
};

// No memory holds a longer line, and below it no count of bytes overflows.
static const int64_t MAX_LENGTH = (int64_t)1 << 54;

// A bundle is some lines that are neighbours along `axis`.
typedef struct {
    const ct_sort_call *call;
    ct_loop loop;
    int axis;
    ct_feed feed[OPERANDS];
    int64_t length[OPERANDS]; // zero for an absent result
} sort_job;

static int64_t first_rank(const ct_sort_call *call, const ct_sorter *sorter, ct_sort_line line) {
    if (call->op == CT_RANKS)
        return call->first;
    int64_t numbers = sorter->length - (line.is_float ? sorter->kernels->count_nans(&line, sorter->length) : 0);
    return call->op == CT_MEDIAN && numbers < sorter->length ? numbers : ct_max(numbers - 1, 0) / 2;
}

static ct_tile from_row(ct_tile tile, int64_t row) {
    return (ct_tile){tile.data ? tile.data + row * tile.step : NULL, tile.step};
}

static ct_sort_line line_at(const sort_job *job, ct_tile x, int64_t row) {
    return (ct_sort_line){from_row(x, row).data, ct_is_float(job->feed[X].computed), job->call->descending};
}

static void sort_side_by_side(const sort_job *job, const ct_sorter *sorter, const ct_tile tile[], int64_t rows) {
    ct_short_lines args = {.step = tile[X].step, .length = job->length[X], .count = job->length[POSITIONS]};
    for (int64_t done = 0; done < rows; done += args.rows) {
        args.rows = ct_min(rows - done, CT_SHORT_LINES);
        args.line = line_at(job, tile[X], done);
        args.values = from_row(tile[VALUES], done);
        args.positions = from_row(tile[POSITIONS], done);
        for (int64_t r = 0; r < args.rows; r++)
            args.first[r] = first_rank(job->call, sorter, line_at(job, tile[X], done + r));
        sorter->kernels->sort_short_lines(&args);
    }
}

static ct_status sort_one_by_one(const sort_job *job, const ct_sorter *sorter, const ct_tile tile[], int64_t rows) {
    for (int64_t r = 0; r < rows; r++) {
        ct_sort_line line = line_at(job, tile[X], r);
        CT_TRY(ct_sort_ranks(sorter, &line, first_rank(job->call, sorter, line), job->length[POSITIONS],
                             from_row(tile[VALUES], r).data, (int64_t *)from_row(tile[POSITIONS], r).data));
    }
    return CT_OK;
}

// Fills the stage of X, or empties that of a result. See Note [Cancelling].
static ct_status move_in_pieces(const sort_job *job, int operand, const ct_stage *stage, char *origin, int64_t rows) {
    const ct_feed *feed = &job->feed[operand];
    int64_t length = job->length[operand];
    for (int64_t first = 0; first < length; first += PIECE) {
        for (int64_t r = 0; r < rows; r++) {
            char *staged = stage->buffer + (r * length + first) * ct_itemsize(feed->computed);
            char *stored = origin + r * feed->step + first * feed->stride;
            ct_stage piece = {staged, feed->stored == feed->computed ? staged : stage->uncast};
            if (operand == X)
                ct_feed_stage(feed, &piece, stored, 1, ct_min(PIECE, length - first));
            else
                ct_feed_unstage(feed, &piece, stored, 1, ct_min(PIECE, length - first));
        }
        CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}

static bool needs_pieces(const sort_job *job, const ct_stage stages[], int operand) {
    return job->length[operand] >= LONG_LINE && stages[operand].buffer;
}

static ct_status sort_bundle(const sort_job *job, const ct_sorter *sorter, ct_stage stages[], const ct_cursor *at) {
    int64_t rows = ct_cursor_extent(at, &job->loop, job->axis);
    ct_tile tile[OPERANDS];
    for (int i = X; i < OPERANDS; i++)
        tile[i] = ct_feed_target(&job->feed[i], &stages[i], at->data[i], job->length[i]);
    if (needs_pieces(job, stages, X))
        CT_TRY(move_in_pieces(job, X, &stages[X], at->data[X], rows));
    else
        tile[X] = ct_feed_read(&job->feed[X], &stages[X], at->data[X], rows, job->length[X]);
    if (job->length[X] <= CT_SHORT_LINE && rows >= MANY_LINES)
        sort_side_by_side(job, sorter, tile, rows);
    else
        CT_TRY(sort_one_by_one(job, sorter, tile, rows));
    for (int i = VALUES; i < OPERANDS; i++) {
        if (needs_pieces(job, stages, i))
            CT_TRY(move_in_pieces(job, i, &stages[i], at->data[i], rows));
        else
            ct_feed_write(&job->feed[i], &stages[i], at->data[i], rows, job->length[i]);
    }
    return CT_OK;
}

static ct_status sort_bundles(const void *shared, int64_t begin, int64_t end) {
    const sort_job *job = shared;
    ct_sorter sorter;
    ct_stage stages[OPERANDS] = {0};
    ct_dtype keys = ct_itemsize(job->feed[X].computed) == 4 ? CT_I32 : CT_I64;
    ct_status status = ct_sorter_open(&sorter, keys, job->length[X]);
    for (int i = 0; i < OPERANDS && status == CT_OK; i++)
        if (job->length[i])
            status = ct_stage_open(&stages[i], &job->feed[i], job->loop.axis[job->axis].tile, job->length[i]);
    ct_cursor at;
    ct_cursor_seek(&at, &job->loop, begin);
    for (int64_t bundle = begin; bundle < end && status == CT_OK; bundle++, ct_cursor_next(&at, &job->loop))
        status = sort_bundle(job, &sorter, stages, &at);
    for (int i = 0; i < OPERANDS; i++)
        ct_stage_close(&stages[i]);
    ct_sorter_close(&sorter);
    return status;
}

// As a job of one item, which leaves the pool free to share each line.
static ct_status sort_all_bundles(const void *job, int64_t begin, int64_t end) {
    return sort_bundles(job, 0, ct_loop_tiles(&((const sort_job *)job)->loop));
}

// Positions are as wide as keys, so a very long line needs wide keys.
static ct_dtype sorted_as(ct_dtype dtype, int64_t length) {
    if (ct_itemsize(ct_compute_dtype(dtype)) == 8 || length > INT32_MAX)
        return ct_wide_dtype(dtype);
    return ct_is_float(dtype) ? CT_F32 : CT_I32;
}

ct_status ct_sort(const ct_sort_call *call) {
    const ct_view *views[OPERANDS] = {call->x, call->values, call->positions};
    const ct_shape *shape = &call->x->shape;
    const int64_t length = shape->ndim ? shape->size[call->dim] : 1;
    if (ct_numel(&call->positions->shape) == 0)
        return CT_OK;
    if (length > MAX_LENGTH)
        return CT_NO_MEMORY;

    sort_job job = {call};
    ct_loop_init(&job.loop, shape, ct_dim_bit(call->dim), OPERANDS, views);
    ct_loop_simplify(&job.loop, OPERANDS);
    ct_axis *across = &job.loop.axis[job.axis = length <= TILE ? ct_loop_long_axis(&job.loop, MANY_LINES) : 0];
    int64_t rows = TILE / length;
    for (int i = 0; i < OPERANDS; i++) {
        if (!views[i])
            continue;
        ct_dtype stored = views[i]->dtype, computed = i == POSITIONS ? CT_I64 : sorted_as(stored, length);
        int64_t stride = ct_broadcast_stride(views[i], ct_max(shape->ndim, 1), call->dim) * ct_itemsize(stored);
        job.feed[i] = (ct_feed){CT_CURRENT_TABLE(tiles), stored, computed, across->stride[i], stride};
        job.length[i] = shape->ndim ? views[i]->shape.size[call->dim] : 1;
        if (across->stride[i] && ct_abs(across->stride[i]) < ct_abs(stride))
            rows = ct_max(rows, ct_min(CROSSING_LINES, ct_ceil_div(across->size, ct_num_threads())));
    }
    across->tile = ct_max(1, ct_min(rows, across->size));
    int64_t bundles = ct_loop_tiles(&job.loop);
    if (length >= SHARED_LINE && bundles < ct_num_threads())
        return ct_parallel(1, length * COST, sort_all_bundles, &job);
    return ct_parallel(bundles, ct_min(across->tile * length, MAX_LENGTH) * COST, sort_bundles, &job);
}
