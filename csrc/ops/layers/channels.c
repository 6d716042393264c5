// Batch, group and instance normalisation. Forward and backward alike take sums over each channel of each sample,
// settle those of a group into coefficients, and map each channel by its own.
//
// Forward, the sums are shifted by the group's first element, so cancellation costs at most log2(count) of the 29 bits
// that float64 has to spare.
#include "core/memory.h"
#include "core/pool.h"
#include "ops/layers/kernels.h"
#include "ops/layers/layers.h"

enum { ROWS_AT_ONCE = 64 };

typedef struct {
    ct_channels s;
    double eps;
    const float *x, *g, *weight, *bias;
    float *out;
    double *mean, *var;                                     // of each group
    double *first, *second, *shift, *slope, *offset, *gain; // of each plane, which is a channel of a sample
    int64_t groups, members, step;                          // a group is `members` planes that are `step` apart
    const ct_channels_kernels *kernels;
} norm_job;

static int64_t first_plane(const norm_job *job, int64_t group) { return job->s.groups ? group * job->members : group; }
static int64_t first_channel(const norm_job *job, int64_t group) { return first_plane(job, group) % job->s.channels; }
static double weight_of(const norm_job *job, int64_t channel) { return job->weight ? job->weight[channel] : 1; }
// See Note [Zero gradient].
static double grad_mul(double gradient, double derivative) { return gradient != 0 ? gradient * derivative : 0; }

static ct_channel_block block_at(const norm_job *job, int64_t element, int64_t plane, int64_t rows, int64_t columns) {
    return (ct_channel_block){
        .rows = rows,
        .columns = columns,
        .step = job->s.channels_last ? job->s.channels : job->s.positions,
        .channels_last = job->s.channels_last,
        .x = job->x + element,
        .g = job->g ? job->g + element : NULL,
        .shift = job->shift + plane,
        .slope = job->slope + plane,
        .offset = job->offset + plane,
        .gain = job->gain + plane,
    };
}

static void choose_shift(const norm_job *job, int64_t group) {
    const int64_t plane = first_plane(job, group), channel = first_channel(job, group);
    const float x =
        job->x[job->s.channels_last ? (plane - channel) * job->s.positions + channel : plane * job->s.positions];
    const double shift = job->g ? job->mean[group] : __builtin_isfinite(x) ? x : 0;
    for (int64_t i = 0; i < job->members; i++)
        job->shift[plane + i * job->step] = shift;
}

static void settle_forward(const norm_job *job, int64_t group) {
    const int64_t plane = first_plane(job, group), channel = first_channel(job, group);
    const double count = (double)(job->members * job->s.positions);
    double sum = 0, squares = 0;
    for (int64_t i = 0, at = plane; i < job->members; i++, at += job->step)
        sum += job->first[at], squares += job->second[at];
    const double offset = sum / count, spread = squares / count - offset * offset;
    const double mean = job->mean[group] = job->shift[plane] + offset;
    const double rstd = 1 / __builtin_sqrt((job->var[group] = spread < 0 ? 0 : spread) + job->eps);
    for (int64_t i = 0, at = plane, own = channel; i < job->members; i++, at += job->step, own += job->s.groups != 0) {
        job->shift[at] = mean;
        job->slope[at] = rstd * weight_of(job, own);
        job->offset[at] = job->bias ? job->bias[own] : 0;
    }
}

// Leaves each plane's share of the gradients of the bias and the weight in `first` and `second`.
static void settle_backward(const norm_job *job, int64_t group) {
    const int64_t plane = first_plane(job, group), channel = first_channel(job, group);
    const double count = (double)(job->members * job->s.positions);
    const double rstd = 1 / __builtin_sqrt(job->var[group] + job->eps);
    double sum = 0, products = 0;
    for (int64_t i = 0, at = plane, own = channel; i < job->members; i++, at += job->step, own += job->s.groups != 0) {
        job->second[at] = grad_mul(job->second[at], rstd);
        job->gain[at] = rstd * weight_of(job, own);
        sum += grad_mul(job->first[at], weight_of(job, own));
        products += grad_mul(job->second[at], weight_of(job, own));
    }
    const double slope = grad_mul(products / count, -rstd * rstd), offset = grad_mul(sum / count, -rstd);
    for (int64_t i = 0, at = plane; i < job->members; i++, at += job->step)
        job->slope[at] = slope, job->offset[at] = offset;
}

// An item of these two is a plane; or with the channels last, some columns or some rows of a sample.
static ct_status total_blocks(const void *shared, int64_t begin, int64_t end) {
    const norm_job *job = shared;
    const ct_channels s = job->s;
    if (!s.channels_last) {
        const ct_channel_block block = block_at(job, begin * s.positions, begin, end - begin, s.positions);
        job->kernels->totals(&block, job->first + begin, job->second + begin);
        return CT_OK;
    }
    for (int64_t i = begin, each = ct_ceil_div(s.channels, CT_CHANNEL_BLOCK); i < end; i++) {
        const int64_t sample = i / each, column = i % each * CT_CHANNEL_BLOCK, plane = sample * s.channels + column;
        const ct_channel_block block = block_at(job, sample * s.channels * s.positions + column, plane, s.positions,
                                                ct_min(CT_CHANNEL_BLOCK, s.channels - column));
        job->kernels->totals(&block, job->first + plane, job->second + plane);
    }
    return CT_OK;
}

static ct_status map_blocks(const void *shared, int64_t begin, int64_t end) {
    const norm_job *job = shared;
    const ct_channels s = job->s;
    if (!s.channels_last) {
        const ct_channel_block block = block_at(job, begin * s.positions, begin, end - begin, s.positions);
        job->kernels->affine(&block, job->out + begin * s.positions);
        return CT_OK;
    }
    for (int64_t i = begin, each = ct_ceil_div(s.positions, ROWS_AT_ONCE); i < end; i++) {
        const int64_t sample = i / each, row = i % each * ROWS_AT_ONCE, at = (sample * s.positions + row) * s.channels;
        const ct_channel_block block =
            block_at(job, at, sample * s.channels, ct_min(ROWS_AT_ONCE, s.positions - row), s.channels);
        job->kernels->affine(&block, job->out + at);
    }
    return CT_OK;
}

// Takes each group through both passes while it is in the cache.
static ct_status whole_groups(const void *shared, int64_t begin, int64_t end) {
    const norm_job *job = shared;
    for (int64_t group = begin; group < end; group++) {
        const int64_t plane = first_plane(job, group), stop = plane + job->members * job->step;
        choose_shift(job, group);
        for (int64_t at = plane; at < stop; at += job->step)
            total_blocks(job, at, at + 1);
        (job->g ? settle_backward : settle_forward)(job, group);
        for (int64_t at = plane; at < stop && job->out; at += job->step)
            map_blocks(job, at, at + 1);
    }
    return CT_OK;
}

static ct_status pass_by_pass(const norm_job *job) {
    const ct_channels s = job->s;
    const int64_t width = s.channels_last ? CT_CHANNEL_BLOCK : 1;
    for (int64_t group = 0; group < job->groups; group++)
        choose_shift(job, group);
    CT_TRY(ct_parallel(s.samples * ct_ceil_div(s.channels, width), 2 * width * s.positions, total_blocks, job));
    for (int64_t group = 0; group < job->groups; group++)
        (job->g ? settle_backward : settle_forward)(job, group);
    if (!job->out)
        return CT_OK;
    if (s.channels_last)
        return ct_parallel(s.samples * ct_ceil_div(s.positions, ROWS_AT_ONCE), 2 * ROWS_AT_ONCE * s.channels,
                           map_blocks, job);
    return ct_parallel(s.samples * s.channels, 2 * s.positions, map_blocks, job);
}

static ct_status standardise(const ct_layer_call *call, bool is_backward) {
    enum { SHORT_PLANE = 256 }; // below this, a plane here and a plane there would defeat the prefetcher
    const ct_channels s = *(const ct_channels *)call->integers;
    const int64_t planes = s.samples * s.channels, bytes = 6 * planes * (int64_t)sizeof(double);
    double *scratch = ct_alloc(bytes);
    if (!scratch)
        return CT_NO_MEMORY;
    char *const *arrays = call->arrays;
    const norm_job job = {
        .s = s,
        .eps = call->reals[0],
        .x = (float *)arrays[1],
        .g = is_backward ? (float *)arrays[5] : NULL,
        .weight = (float *)arrays[2],
        .bias = is_backward ? NULL : (float *)arrays[5],
        .out = (float *)arrays[is_backward ? 6 : 0],
        .mean = (double *)arrays[3],
        .var = (double *)arrays[4],
        .first = scratch,
        .second = scratch + planes,
        .shift = scratch + 2 * planes,
        .slope = scratch + 3 * planes,
        .offset = scratch + 4 * planes,
        .gain = scratch + 5 * planes,
        .groups = s.groups ? s.samples * s.groups : s.channels,
        .members = s.groups ? s.channels / s.groups : s.samples,
        .step = s.groups ? 1 : s.channels,
        .kernels = CT_CURRENT_TABLE(layers)->channels[CT_F32],
    };
    const bool by_groups = !s.channels_last && job.groups >= 2 * ct_num_threads() && s.positions >= SHORT_PLANE;
    const ct_status status =
        by_groups ? ct_parallel(job.groups, 4 * job.members * s.positions, whole_groups, &job) : pass_by_pass(&job);
    for (int64_t channel = 0; channel < s.channels && is_backward && status == CT_OK; channel++) {
        double for_weight = 0, for_bias = 0;
        for (int64_t at = channel; at < planes; at += s.channels)
            for_weight += job.second[at], for_bias += job.first[at];
        ((float *)arrays[0])[channel] = (float)for_weight, ((float *)arrays[7])[channel] = (float)for_bias;
    }
    ct_free(scratch, bytes);
    return status;
}

ct_status ct_standardise(const ct_layer_call *call) { return standardise(call, false); }
ct_status ct_standardise_backward(const ct_layer_call *call) { return standardise(call, true); }
