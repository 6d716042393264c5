// Shares out the signals of a batch, in groups. See Note [Fourier order].
#include "ops/fft/fft.h"

#include <string.h>

#include "core/loop.h"
#include "core/memory.h"
#include "core/pool.h"
#include "ops/fft/long_signal.h"

enum { OUT, IN, POINT_COST = 8 };

typedef struct {
    ct_fft_task task;
    const ct_fft_kernels *kernels;
    ct_loop batch;
    bool completes;          // `out` is the whole spectrum of a real signal
    int64_t run, group;      // no group reaches across the end of a run of so many signals
    int64_t item, reals[2];  // the bytes of an element, and the elements of a line
    ct_fft_lines pattern[2]; // with their step and gap
    int64_t staged_bytes[2]; // between the contiguous copies of long lines, or 0 if they need none
} fft_job;

// Finds the lines of a group, and leaves the cursor after them.
static void take_lines(const fft_job *job, ct_cursor *cursor, int64_t group, ct_fft_lines lines[2]) {
    const int64_t first = group % ct_ceil_div(job->run, job->group) * job->group;
    const int count = (int)ct_min(job->group, job->run - first);
    const ct_axis *inner = &job->batch.axis[0];
    const bool is_even = cursor->index[0] + count <= inner->size;
    for (int side = OUT; side <= IN; side++) {
        lines[side].count = count;
        lines[side].spacing = is_even ? inner->stride[side] / job->item : 0;
        for (int i = 0; is_even && i < count; i++)
            lines[side].start[i] = cursor->data[side] + i * inner->stride[side];
        if (is_even)
            cursor->data[side] = lines[side].start[count - 1];
    }
    if (is_even) {
        cursor->index[0] += count - 1;
        ct_cursor_next(cursor, &job->batch);
    }
    for (int i = 0; !is_even && i < count; i++, ct_cursor_next(cursor, &job->batch))
        lines[OUT].start[i] = cursor->data[OUT], lines[IN].start[i] = cursor->data[IN];
}

static ct_status long_signals(const fft_job *job, const ct_fft_lines lines[2], char *scratch) {
    ct_fft_lines dense[2] = {lines[OUT], lines[IN]};
    char *stage = scratch + ct_long_fft_scratch(&job->task);
    for (int side = OUT; side <= IN; side++) {
        dense[side].step = 2, dense[side].gap = 1, dense[side].spacing = 0;
        for (int i = 0; job->staged_bytes[side] && i < lines[side].count; i++, stage += job->staged_bytes[side])
            dense[side].start[i] = stage;
    }
    if (job->staged_bytes[IN])
        job->kernels->copy_lines(&dense[IN], &lines[IN], job->reals[IN]);
    for (int i = 0; i < lines[IN].count; i++)
        CT_TRY(ct_long_fft(&job->task, dense[OUT].start[i], dense[IN].start[i], scratch));
    if (job->staged_bytes[OUT])
        job->kernels->copy_lines(&lines[OUT], &dense[OUT], job->reals[OUT]);
    return CT_OK;
}

static ct_status run_groups(const void *shared, int64_t begin, int64_t end) {
    const fft_job *job = shared;
    const bool is_short = ct_fft_is_short(job->task.plan);
    const int64_t work_bytes = ct_fft_work_bytes(job->task.plan->columns.n);
    const int64_t staged_bytes = job->group * (job->staged_bytes[OUT] + job->staged_bytes[IN]);
    const int64_t bytes = is_short ? work_bytes : ct_long_fft_scratch(&job->task) + staged_bytes;
    const int64_t groups_in_run = ct_ceil_div(job->run, job->group);
    char *scratch = ct_alloc(bytes);
    if (!scratch)
        return CT_NO_MEMORY;
    // The points after the last one are multiplied in idle lanes. Subnormal leftovers there would be slow.
    if (!is_short)
        memset(scratch, 0, (size_t)work_bytes);
    ct_fft_lines lines[2] = {job->pattern[OUT], job->pattern[IN]};
    ct_cursor cursor;
    ct_cursor_seek(&cursor, &job->batch, begin / groups_in_run * job->run + begin % groups_in_run * job->group);
    ct_status status = CT_OK;
    for (int64_t group = begin; group < end && status == CT_OK; group++) {
        take_lines(job, &cursor, group, lines);
        if (is_short)
            job->kernels->short_signals(&job->task, &lines[OUT], &lines[IN], scratch);
        else
            status = long_signals(job, lines, scratch);
        if (job->completes && status == CT_OK)
            job->kernels->complete(&lines[OUT], job->task.length);
    }
    ct_free(scratch, bytes);
    return status;
}

// Finds the kind and the length, and tells whether the call is a valid one.
static bool describe(ct_fft_task *task, const ct_fft_call *call) {
    const ct_shape *out = &call->out->shape, *in = &call->in->shape;
    const int last = in->ndim - 1, dim = call->dim;
    const ct_dtype dtype = call->in->dtype;
    if ((dtype != CT_F32 && dtype != CT_F64) || call->out->dtype != dtype || out->ndim != in->ndim || dim < 0 ||
        dim >= last || ct_max(out->size[last], in->size[last]) != 2 || ct_min(out->size[last], in->size[last]) < 1)
        return false;
    for (int d = 0; d < last; d++)
        if (d != dim && out->size[d] != in->size[d])
            return false;
    task->kind = in->size[last] == 1 ? CT_FFT_FROM_REAL : out->size[last] == 1 ? CT_FFT_TO_REAL : CT_FFT_COMPLEX;
    task->length = (task->kind == CT_FFT_TO_REAL ? out : in)->size[dim];
    const int64_t bins = (task->kind == CT_FFT_TO_REAL ? in : out)->size[dim];
    return task->length > 0 && ((task->kind != CT_FFT_TO_REAL && bins == task->length) ||
                                (task->kind != CT_FFT_COMPLEX && bins == task->length / 2 + 1));
}

static ct_status run_batch(fft_job *job, const ct_fft_call *call) {
    const ct_view *views[2] = {call->out, call->in};
    const int last = call->in->shape.ndim - 1;
    const bool is_short = ct_fft_is_short(job->task.plan);
    ct_loop_init(&job->batch, &call->out->shape, ct_dim_bit(call->dim) | ct_dim_bit(last), 2, views);
    ct_loop_simplify(&job->batch, 2);
    const int64_t signals = ct_loop_tiles(&job->batch), inner = job->batch.axis[0].size;
    const int64_t half = job->task.length / 2 + 1;
    job->completes = job->task.kind == CT_FFT_FROM_REAL && call->out->shape.size[call->dim] > half;
    bool is_strided = false;
    for (int side = OUT; side <= IN; side++) {
        const ct_view *view = views[side];
        const int64_t stride = view->stride[call->dim], parts = view->shape.size[last];
        ct_fft_lines *lines = &job->pattern[side];
        *lines =
            (ct_fft_lines){.step = parts == 1 ? 2 * stride : stride, .gap = parts == 1 ? stride : view->stride[last]};
        job->reals[side] = parts * (parts == 2 && job->task.kind != CT_FFT_COMPLEX ? half : job->task.length);
        const bool is_dense = lines->step == 2 && lines->gap == 1;
        // An odd number of cache lines keeps the copies out of each other's cache sets.
        job->staged_bytes[side] =
            is_dense ? 0 : ct_round_up(job->reals[side] * job->item, CT_CACHE_LINE) | CT_CACHE_LINE;
        is_strided |= !is_dense;
    }
    // Strided lines are read fast only side by side, so their groups keep to the innermost axis.
    job->run = is_strided && inner >= CT_FFT_GROUP / 4 ? inner : signals;
    job->group = is_short || is_strided ? ct_min(CT_FFT_GROUP, job->run) : 1;
    const int64_t groups = signals / job->run * ct_ceil_div(job->run, job->group);
    const int64_t size = job->task.plan->size;
    return ct_parallel(groups, job->group * POINT_COST * (size > job->task.plan->n ? 3 * size : size), run_groups, job);
}

ct_status ct_fft(const ct_fft_call *call) {
    fft_job job;
    job.task = (ct_fft_task){.inverse = call->inverse, .scale = call->scale, .edge_scale = call->edge_scale};
    if (!describe(&job.task, call))
        return CT_UNSUPPORTED;
    if (ct_numel(&call->out->shape) == 0)
        return CT_OK;
    const ct_dtype dtype = call->in->dtype;
    const bool is_packed = job.task.kind != CT_FFT_COMPLEX && job.task.length % 2 == 0;
    ct_fft_plan *plan;
    CT_TRY(ct_take_fft_plan(&plan, dtype, job.task.length >> is_packed, is_packed));
    job.task.plan = plan, job.kernels = CT_CURRENT_TABLE(fft)->fft[dtype], job.item = ct_itemsize(dtype);
    const ct_status status = run_batch(&job, call);
    ct_return_fft_plan(plan);
    return status;
}
