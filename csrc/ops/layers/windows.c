// Pooling and resampling: a pass for each axis, over a few planes at a time, so that what lies between passes is
// cached. A plane that is too large for that is taken in *bands* along its first axis.
#include "core/memory.h"
#include "core/pool.h"
#include "ops/layers/kernels.h"
#include "ops/layers/layers.h"

enum { MAX_AXES = 3, BLOCK_ELEMENTS = 1 << 14, NARROW_BELOW = 8, FEWEST_STAGED_ROWS = 3 };
enum { BAND_ELEMENTS = 1 << 16, BAND_WINDOWS = 2 }; // with fewer windows, too many inputs would be in two bands

typedef struct {
    ct_window_pass pass;
    const ct_windows_kernels *kernels;
    int64_t rows, itemsize;
} pass_job;

typedef struct {
    const ct_layer_call *call;
    int count;
    ct_taps taps[MAX_AXES];
    pass_job passes[MAX_AXES];       // for one plane, and without their arrays
    int64_t planes, block;           // in all, and at a time
    int64_t inputs, outputs, buffer; // elements of a plane; the last is the most that is held outside the result
    int64_t buffer_row;              // the same at one position of the first axis
    int64_t band, bands;             // outputs of the first axis at a time, and how many such parts a plane has
} windows_job;

// Outputs [begin, end) of the first axis, and the inputs [low, high) that they read.
typedef struct {
    int64_t begin, end, low, high;
} band;

static band band_at(const windows_job *job, int64_t index) {
    const ct_taps *taps = &job->taps[0];
    if (job->bands == 1)
        return (band){0, taps->outputs, 0, taps->inputs};
    band b = {index * job->band, ct_min((index + 1) * job->band, taps->outputs), taps->inputs - 1, 0};
    for (const ct_window *w = taps->windows + b.begin; w < taps->windows + b.end; w++)
        if (w->count)
            b.low = ct_min(b.low, w->first), b.high = ct_max(b.high, w->first + (w->count - 1) * taps->dilation + 1);
    b.high = ct_max(b.high, b.low + 1);
    return b;
}

static ct_status run_wide(const void *shared, int64_t begin, int64_t end) {
    const pass_job *job = shared;
    job->kernels->wide(&job->pass, begin, end);
    return CT_OK;
}

static ct_status run_narrow(const void *shared, int64_t begin, int64_t end) {
    const pass_job *job = shared;
    const ct_window_pass *pass = &job->pass;
    const int64_t row = (pass->taps->inputs + pass->taps->outputs) * pass->inner * (pass->out_indices ? 2 : 1);
    const int64_t bytes = row * CT_STAGED_ROWS * job->itemsize;
    char *scratch = ct_alloc(bytes);
    if (!scratch)
        return CT_NO_MEMORY;
    job->kernels->narrow(pass, begin * CT_STAGED_ROWS, ct_min(end * CT_STAGED_ROWS, job->rows), scratch);
    ct_free(scratch, bytes);
    return CT_OK;
}

static ct_status run_pass(const pass_job *job) {
    const ct_taps *taps = job->pass.taps;
    const int64_t cost = job->pass.inner * (1 + taps->windows[taps->outputs / 2].count);
    if (job->pass.inner < NARROW_BELOW && job->rows >= FEWEST_STAGED_ROWS)
        return ct_parallel(ct_ceil_div(job->rows, CT_STAGED_ROWS), CT_STAGED_ROWS * taps->outputs * cost, run_narrow,
                           job);
    return ct_parallel(job->rows * taps->outputs, cost, run_wide, job);
}

// `scratch` is two buffers of values, and then two of indices, which the passes use in turn.
static ct_status run_block(const windows_job *job, int64_t first, int64_t planes, band b, char *scratch,
                           int64_t bytes) {
    const int64_t itemsize = ct_itemsize(job->call->dtype), output_row = job->outputs / job->taps[0].outputs;
    const int64_t from = first * job->inputs + b.low * (job->inputs / job->taps[0].inputs);
    const int64_t to = first * job->outputs + b.begin * output_row;
    char *x = job->call->arrays[1] + from * itemsize, *found = NULL;
    int64_t *indices = (int64_t *)job->call->arrays[2];
    int64_t whole = job->taps[0].inputs, part = b.high - b.low; // of the first axis
    ct_taps taps = job->taps[0];
    taps.windows += b.begin, taps.outputs = b.end - b.begin;
    for (int i = 0; i < job->count; i++) {
        pass_job step = job->passes[i];
        if (step.pass.taps == &job->taps[0]) {
            step.pass.taps = &taps, step.pass.skipped = b.low;
            whole = job->taps[0].outputs, part = taps.outputs;
        } else {
            step.rows = step.rows / whole * part;
        }
        step.rows *= planes;
        step.pass.x = x, step.pass.x_indices = found;
        x = i == job->count - 1 ? job->call->arrays[0] + to * itemsize : scratch + i * bytes;
        found = indices ? scratch + (2 + i % 2) * bytes : NULL;
        step.pass.out = x, step.pass.out_indices = found;
        CT_TRY(run_pass(&step));
    }
    for (int64_t i = 0, count = indices ? planes * taps.outputs * output_row : 0; i < count; i++)
        indices[to + i] = ct_max(itemsize == 4 ? ((int32_t *)found)[i] : ((int64_t *)found)[i], -1);
    return CT_OK;
}

static ct_status run_blocks(const void *shared, int64_t begin, int64_t end) {
    const windows_job *job = shared;
    const int64_t bytes = ct_round_up(job->block * job->buffer * ct_itemsize(job->call->dtype) + 1, CT_CACHE_LINE);
    const int64_t all = bytes * (job->call->arrays[2] ? 4 : ct_max(job->count - 1, 1));
    char *scratch = ct_alloc(all);
    ct_status status = scratch ? CT_OK : CT_NO_MEMORY;
    for (int64_t i = begin; i < end && status == CT_OK; i++) {
        const int64_t first = i / job->bands * job->block, planes = ct_min(job->block, job->planes - first);
        status = run_block(job, first, planes, band_at(job, i % job->bands), scratch, bytes);
    }
    ct_free(scratch, all);
    return status;
}

// Sums shrink from the first axis on and grow from the last, so that the last, whose rows may need transposing, is
// passed while the data is smallest. Maxima start from the last, so that a tie goes to the lowest flat index.
static void plan_passes(windows_job *job, int64_t channels, bool is_max) {
    int order[MAX_AXES], placed = 0;
    int64_t length[MAX_AXES];
    job->inputs = channels;
    for (int d = 0; d < job->count; d++) {
        job->inputs *= length[d] = job->taps[d].inputs;
        if (!is_max && job->taps[d].outputs <= length[d])
            order[placed++] = d;
    }
    for (int d = job->count - 1; d >= 0; d--)
        if (is_max || job->taps[d].outputs > length[d])
            order[placed++] = d;
    for (int i = 0; i < placed; i++) {
        const int axis = order[i];
        pass_job *step = &job->passes[i];
        *step = (pass_job){{&job->taps[axis], channels, is_max, 1},
                           CT_CURRENT_TABLE(layers)->windows[job->call->dtype],
                           1,
                           ct_itemsize(job->call->dtype)};
        for (int d = 0; d < axis; d++)
            step->rows *= length[d];
        for (int d = axis + 1; d < job->count; d++)
            step->pass.inner *= length[d], step->pass.index_step *= job->taps[d].inputs;
        length[axis] = job->taps[axis].outputs;
        job->outputs = step->rows * length[axis] * step->pass.inner;
        if (i < placed - 1 || job->call->arrays[2]) {
            job->buffer = ct_max(job->buffer, job->outputs);
            job->buffer_row = ct_max(job->buffer_row, job->outputs / length[0]);
        }
    }
}

// A narrow pass needs many rows for its lanes, so without channels there are no bands.
static void plan_bands(windows_job *job, int64_t channels, int64_t plane) {
    const ct_taps *taps = &job->taps[0];
    if (channels < NARROW_BELOW || job->count == 1 || plane < 2 * BAND_ELEMENTS)
        return;
    const double span = (double)taps->windows[taps->outputs / 2].count * (double)taps->dilation;
    const double share = BAND_WINDOWS * span / (double)taps->inputs;
    if (share > 0.5)
        return;
    const int64_t least = (int64_t)(share * (double)taps->outputs) + 1;
    job->band = ct_ceil_div(taps->outputs, ct_max(ct_min(plane / BAND_ELEMENTS, taps->outputs / least), 1));
    job->bands = ct_ceil_div(taps->outputs, job->band);
    int64_t rows = job->band;
    for (int64_t i = 0; i < job->bands; i++) {
        const band b = band_at(job, i);
        rows = ct_max(rows, b.high - b.low);
    }
    job->buffer = ct_min(job->buffer, rows * job->buffer_row);
}

static ct_status run_windows(const ct_layer_call *call, bool is_max) {
    const ct_windows *windows = (const ct_windows *)call->integers;
    windows_job job = {call, (int)windows->axis_count, .planes = windows->planes, .bands = 1};
    ct_status status = CT_CURRENT_TABLE(layers)->windows[call->dtype] ? CT_OK : CT_UNSUPPORTED;
    for (int d = 0; d < job.count && status == CT_OK; d++)
        status = ct_taps_new(&job.taps[d], &windows->axes[d], call->reals[d], windows->transposed, call->dtype);
    if (status == CT_OK) {
        plan_passes(&job, windows->channels, is_max);
        const int64_t plane = ct_max(job.inputs, job.outputs);
        job.block = ct_min(ct_max(BLOCK_ELEMENTS / plane, job.count == 1 ? CT_STAGED_ROWS : 1), job.planes);
        plan_bands(&job, windows->channels, plane);
        const int64_t blocks = ct_ceil_div(job.planes, job.block) * job.bands;
        // With few blocks, the threads share each pass instead.
        status = blocks < 2 * ct_num_threads()
                     ? run_blocks(&job, 0, blocks)
                     : ct_parallel(blocks, 2 * job.block * plane / job.bands, run_blocks, &job);
    }
    for (int d = 0; d < job.count; d++)
        ct_taps_free(&job.taps[d]);
    return status;
}

ct_status ct_weigh_windows(const ct_layer_call *call) { return run_windows(call, false); }
ct_status ct_max_windows(const ct_layer_call *call) { return run_windows(call, true); }

static ct_status scatter_planes(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    const int64_t channels = call->integers[1], count = call->integers[2], positions = call->integers[3];
    const int64_t row = channels * ct_itemsize(call->dtype);
    for (int64_t i = begin; i < end; i++)
        CT_CURRENT_TABLE(layers)->windows[call->dtype]->scatter(
            call->arrays[0] + i * positions * row, call->arrays[1] + i * count * row,
            (const int64_t *)call->arrays[2] + i * count * channels, count, channels, positions);
    return CT_OK;
}

ct_status ct_scatter_maxima(const ct_layer_call *call) {
    const int64_t *n = call->integers;
    return ct_parallel(n[0], n[1] * (8 * n[2] + n[3]), scatter_planes, call);
}
