#include "ops/map/map.h"

#include "core/complex.h"
#include "core/convert.h"
#include "core/loop.h"
#include "core/memory.h"
#include "core/pool.h"
#include "ops/tiles/feed.h"

enum {
    SMALL = 4096,         // elements; below this, planning costs more than it can save
    DIRECT_TILE = 8192,   // elements in a tile that needs no staging
    LARGEST_TILE = 65536, // memory idles between direct tiles, so they grow while each thread still gets many
    STAGED_TILE = 1024,   // few enough that every operand's buffer stays in the L1 cache
    CROSS_TILE = 64,      // the side of a tile that some operand crosses the other way
    REUSE = 16,
    SHORT_RUN = 4, // adjacent elements; fewer are moved faster by shuffles
    NARROW = 24,   // rows shorter than this are flattened rather than looped over
};

// Operand 0 is the output. A tile's columns are the loop's axis 0, and its rows are axis `row_axis`.
typedef struct {
    const ct_tiles_table *kernels;
    ct_map_kernel kernel; // absent for a plain copy
    int operands;
    ct_loop loop;
    int row_axis;
    ct_feed feed[CT_MAX_OPERANDS];
    bool flatten, stream;
    ct_pattern pattern[CT_MAX_INPUTS];
} map_job;

static void run_tile(const map_job *job, ct_stage stages[], const ct_cursor *at) {
    const ct_feed *feeds = job->feed;
    int64_t rows = ct_cursor_extent(at, &job->loop, job->row_axis), width = ct_cursor_extent(at, &job->loop, 0);
    if (!job->kernel) {
        ct_matrix to = {at->data[0], feeds[0].step, feeds[0].stride},
                  from = {at->data[1], feeds[1].step, feeds[1].stride};
        const ct_move_kernels *moves = ct_moves(job->kernels, feeds[0].stored);
        (job->stream ? moves->stream : moves->copy)(to, from, rows, width);
        return;
    }
    ct_map_args args;
    args.ahead = NULL;
    args.rows = job->flatten ? 1 : rows;
    args.width = job->flatten ? rows * width : width;
    args.out = ct_feed_target(&feeds[0], &stages[0], at->data[0], width);
    uintptr_t alignment = (uintptr_t)args.out.data | (uintptr_t)(args.rows > 1 ? args.out.step : 0);
    args.stream = job->stream && !stages[0].buffer && alignment % CT_CACHE_LINE == 0;
    for (int i = 1; i < job->operands; i++)
        args.in[i - 1] = ct_feed_read(&feeds[i], &stages[i], at->data[i], rows, width);
    job->kernel(&args);
    ct_feed_write(&feeds[0], &stages[0], at->data[0], rows, width);
}

static ct_status run_tiles(const void *shared, int64_t begin, int64_t end) {
    const map_job *job = shared;
    ct_stage stages[CT_MAX_OPERANDS];
    ct_status status = CT_OK;
    int opened = 0;
    for (; job->kernel && opened < job->operands && status == CT_OK; opened++)
        status = ct_stage_open(&stages[opened], &job->feed[opened], job->loop.axis[job->row_axis].tile,
                               job->loop.axis[0].tile);
    ct_cursor at;
    ct_cursor_seek(&at, &job->loop, begin);
    for (int64_t tile = begin; tile < end && status == CT_OK; tile++, ct_cursor_next(&at, &job->loop))
        run_tile(job, stages, &at);
    while (opened-- > 0)
        ct_stage_close(&stages[opened]);
    if (job->stream)
        ct_end_streams();
    return status;
}

// The axis that some input would rather have innermost than axis 0, or 0 if they all agree with the output.
static int crossing_axis(const map_job *job) {
    const ct_axis *axes = job->loop.axis;
    for (int i = 1; i < job->operands; i++) {
        int fastest = 0;
        for (int a = 1; a < job->loop.ndim; a++)
            if (axes[a].stride[i] && ct_abs(axes[a].stride[i]) < ct_abs(axes[fastest].stride[i]))
                fastest = a;
        bool is_reused = axes[1].stride[i] == 0 && axes[1].size >= REUSE; // one staged row serves a whole tile
        if (fastest && !is_reused)
            return fastest;
    }
    return 0;
}

// Merges the small innermost axes into axis 0, as far as the output allows, and describes each input by a pattern.
static void merge_narrow_axes(map_job *job) {
    ct_axis *axes = job->loop.axis;
    int merged = 0;
    int64_t width = 1;
    for (int i = 1; i < job->operands; i++)
        job->pattern[i - 1].offset[0] = 0;
    for (; merged < job->loop.ndim - 1; width *= axes[merged++].size) {
        if (axes[merged].size > CT_PATTERN_WIDTH / width || axes[merged].stride[0] != axes[0].stride[0] * width)
            break;
        for (int i = 1; i < job->operands; i++) {
            int64_t *offset = job->pattern[i - 1].offset;
            for (int64_t c = width; c < width * axes[merged].size; c++)
                offset[c] = offset[c - width] + axes[merged].stride[i];
            if (axes[merged].stride[i] != axes[0].stride[i] * width)
                job->feed[i].pattern = &job->pattern[i - 1];
        }
    }
    axes[0].size = width;
    for (int a = 1; a < merged; a++)
        axes[a].size = 1;
    job->row_axis = merged;
}

// Short rows that have to be staged are gathered by shuffles where they can be.
static void plan_patterns(map_job *job, int64_t elements) {
    int64_t rows = job->loop.axis[job->row_axis].tile, width = job->loop.axis[0].size;
    for (int i = 1; i < job->operands; i++) {
        ct_feed *feed = &job->feed[i];
        ct_pattern *pattern = &job->pattern[i - 1];
        pattern->width = width;
        pattern->step = feed->step;
        pattern->has_shuffles = false;
        bool is_run =
            feed->stride == ct_itemsize(feed->stored) && (width >= SHORT_RUN || feed->step == width * feed->stride);
        bool is_scalar = feed->stride == 0 && feed->step == 0;
        if (elements >= SMALL && rows > 1 && (feed->pattern || !(is_run || is_scalar)))
            ct_moves(job->kernels, feed->stored)->plan_shuffles(pattern);
        if (pattern->has_shuffles)
            feed->pattern = pattern;
    }
}

// Whether flat rows would cost next to no copying: every operand's rows follow each other, or are the same for long.
static bool flattens_freely(const map_job *job) {
    const ct_axis *axes = job->loop.axis;
    for (int i = 0; i < job->operands; i++) {
        bool is_dense = axes[0].stride[i] == ct_itemsize(job->feed[i].stored) &&
                        axes[1].stride[i] == axes[0].size * axes[0].stride[i];
        if (!is_dense && axes[1].stride[i])
            return false;
    }
    return axes[0].size <= CT_PATTERN_WIDTH && axes[0].size * axes[1].size >= 64 * STAGED_TILE && job->kernel;
}

static void plan_tiles(map_job *job, int64_t elements) {
    ct_axis *axes = job->loop.axis;
    int crossing = crossing_axis(job);
    job->row_axis = 1;
    job->flatten = (axes[0].size < NARROW && elements > 8 * axes[0].size) || flattens_freely(job);
    if (job->flatten)
        merge_narrow_axes(job);
    if (crossing > job->row_axis)
        job->row_axis = crossing;
    ct_axis *columns = &axes[0], *rows = &axes[job->row_axis];

    bool direct = true, stages_once = true;
    for (int i = 0; i < job->operands; i++) {
        job->feed[i].step = rows->stride[i];
        job->feed[i].stride = columns->stride[i];
        job->feed[i].form |= job->flatten ? CT_DENSE : 0;
        bool is_direct = ct_feed_is_direct(&job->feed[i], rows->size, columns->size);
        direct &= is_direct;
        stages_once &= is_direct || (job->flatten && !rows->stride[i]);
    }
    int64_t budget = direct ? DIRECT_TILE : stages_once ? 2 * STAGED_TILE : STAGED_TILE;
    while (direct && budget < LARGEST_TILE && elements >= 16 * budget * ct_num_threads())
        budget *= 2;
    if (crossing && !job->flatten) {
        budget = CROSS_TILE * CROSS_TILE;
        columns->tile = ct_min(columns->size, budget / ct_min(rows->size, CROSS_TILE) / CROSS_TILE * CROSS_TILE);
    } else {
        columns->tile = ct_min(columns->size, budget);
    }
    int64_t fitting_rows = budget / columns->tile;
    rows->tile = ct_min(rows->size, job->flatten ? ct_round_up(fitting_rows, 16) : fitting_rows);
    if (job->flatten)
        plan_patterns(job, elements);
}

// The common case, without an iterator: each input has the output's own dense layout, or is a single element.
static bool is_flat(const ct_view *const operands[], const ct_dtype computed[], int count, ct_map_args *args) {
    for (int i = 0; i < count; i++) {
        bool splat = i > 0 && operands[i]->shape.ndim == 0;
        if (operands[i]->dtype != computed[i] || !(splat || ct_same_strides(operands[i], operands[0])))
            return false;
        *(i ? &args->in[i - 1] : &args->out) = (ct_tile){operands[i]->data, 0, splat};
    }
    return (args->width = ct_dense_count(operands[0])) > 0;
}

static void run_flat(ct_map_kernel kernel, ct_map_args *args) {
    args->rows = 1;
    args->stream = false;
    args->ahead = NULL;
    args->out.step = 0;
    for (int i = 0; i < CT_MAX_INPUTS; i++)
        args->in[i].step = 0;
    kernel(args);
}

static int64_t bytes_touched(const ct_view *const operands[], int count) {
    int64_t total = 0, low, high;
    for (int i = 0; i < count; i++) {
        ct_byte_extent(operands[i], &low, &high);
        total += ct_min(high - low, ct_numel(&operands[i]->shape) * ct_itemsize(operands[i]->dtype));
    }
    return total;
}

static ct_status run(ct_map_kernel kernel, int cost, bool is_copy, int count, const ct_view *const operands[],
                     const ct_dtype computed[]) {
    const ct_view *out = operands[0];
    int64_t elements = ct_numel(&out->shape);
    if (elements == 0)
        return CT_OK;
    ct_map_args flat;
    if (elements <= SMALL && is_flat(operands, computed, count, &flat) && !(is_copy && flat.in[0].splat)) {
        run_flat(kernel, &flat);
        return CT_OK;
    }

    map_job job;
    job.kernels = CT_CURRENT_TABLE(tiles);
    job.operands = count;
    job.stream = elements > SMALL && ct_outgrows_cache(bytes_touched(operands, count), 1);
    for (int i = 0; i < count; i++) {
        job.feed[i] =
            (ct_feed){job.kernels, operands[i]->dtype, computed[i], .form = i && !is_copy ? CT_SPLAT_OK : CT_ROWS};
        job.stream &= i == 0 || operands[i]->data != out->data; // in place, the lines are in cache already
    }
    ct_loop_init(&job.loop, &out->shape, 0, count, operands);
    ct_loop_simplify(&job.loop, 1);
    job.kernel = is_copy && computed[0] == computed[1] ? NULL : kernel;
    plan_tiles(&job, elements);
    if (job.feed[1].pattern)
        job.kernel = kernel;
    ct_axis *rows = &job.loop.axis[job.row_axis];
    if (!job.kernel && job.flatten) // a plain copy has no buffer to fit
        rows->tile = ct_min(rows->size, rows->tile * (DIRECT_TILE / STAGED_TILE));
    int64_t tile = job.loop.axis[0].tile * rows->tile;
    if (cost == 1 && ct_itemsize(computed[0]) == 1 && ct_itemsize(computed[1]) == 1) // a vector holds more bytes
        tile /= 4;
    return ct_parallel(ct_loop_tiles(&job.loop), tile * cost, run_tiles, &job);
}

void ct_map_flat(int op, ct_dtype dtype, ct_map_args *args) { run_flat(ct_find_map_kernel(op, dtype), args); }

// The engine adds up gradients of one dtype. Any other op on complex elements has been made of real ones by now.
static __attribute__((noinline)) ct_status add_complex(const ct_map_call *call) {
    ct_view views[3];
    for (int i = 0; i < 3; i++) {
        ct_view_copy(&views[i], i ? call->inputs[i - 1] : call->out);
        if (!ct_is_complex(views[i].dtype) || views[i].shape.ndim == CT_MAX_DIMS)
            return CT_UNSUPPORTED;
        ct_view_as_real(&views[i]);
    }
    return ct_map(call->op, ct_part_dtype(call->dtype), &views[0], (const ct_view *[]){&views[1], &views[2]});
}

ct_status ct_run_map(const ct_map_call *call) {
    if (ct_is_complex(call->dtype) || ct_is_complex(call->out->dtype))
        return call->op == ct_common_ops.add ? add_complex(call) : CT_UNSUPPORTED;
    const ct_op_info *info = &ct_ops[call->op];
    const ct_dtype dtype = ct_compute_dtype(call->dtype);
    ct_map_kernel kernel = ct_find_map_kernel(call->op, dtype);
    if (!kernel)
        return CT_UNSUPPORTED;
    const ct_view *operands[CT_MAX_OPERANDS] = {call->out};
    ct_dtype computed[CT_MAX_OPERANDS] = {info->kind == CT_PREDICATE ? CT_BOOL : dtype};
    for (int i = 0; i < info->inputs; i++) {
        if (ct_is_complex(call->inputs[i]->dtype))
            return CT_UNSUPPORTED;
        operands[i + 1] = call->inputs[i];
        computed[i + 1] = info->kind == CT_SELECT && i == 0 ? CT_BOOL : dtype;
    }
    return run(kernel, info->cost, false, info->inputs + 1, operands, computed);
}

// A cast to a real dtype keeps the real part, and one to bool asks whether either part is not zero.
static __attribute__((noinline)) ct_status copy_complex(const ct_view *out, const ct_view *source) {
    const bool to_complex = ct_is_complex(out->dtype), from_complex = ct_is_complex(source->dtype);
    ct_view to, from, imaginary;
    ct_view_copy(&to, out);
    ct_view_copy(&from, source);
    if (to.dtype == CT_C64 && from.dtype == CT_C64) {
        to.dtype = from.dtype = CT_I64;
        return ct_copy(&to, &from);
    }
    if (to_complex && from_complex && to.shape.ndim < CT_MAX_DIMS && from.shape.ndim < CT_MAX_DIMS) {
        ct_view_as_real(&to);
        ct_view_as_real(&from);
        return ct_copy(&to, &from);
    }
    if (from_complex) {
        ct_view_copy(&imaginary, source);
        ct_view_part(&imaginary, true);
        ct_view_part(&from, false);
    }
    if (to.dtype == CT_BOOL)
        return ct_map(ct_common_ops.maximum, CT_BOOL, out, (const ct_view *[]){&from, &imaginary});
    if (!to_complex)
        return ct_copy(out, &from);
    ct_view_part(&to, false);
    CT_TRY(ct_copy(&to, &from));
    to.data += ct_itemsize(to.dtype);
    return from_complex ? ct_copy(&to, &imaginary) : ct_fill(&to, 0);
}

ct_status ct_run_copy(const ct_copy_call *call) {
    const ct_view *out = call->out, *source = call->source;
    if (ct_is_complex(out->dtype) || ct_is_complex(source->dtype))
        return ct_numel(&out->shape) ? copy_complex(out, source) : CT_OK;
    return run(ct_cast_kernel(CT_CURRENT_TABLE(tiles), out->dtype, source->dtype), 1, true, 2,
               (const ct_view *[]){out, source}, (ct_dtype[]){out->dtype, source->dtype});
}

ct_status ct_fill(const ct_view *out, double value) {
    ct_scalar element;
    ct_store_float(&element, out->dtype, value);
    ct_view scalar;
    scalar.data = (char *)&element;
    scalar.dtype = out->dtype;
    scalar.shape.ndim = 0;
    return ct_copy(out, &scalar);
}
