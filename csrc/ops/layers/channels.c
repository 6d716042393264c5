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
    double *mean, *var;                    // of each group
    double *first, *second;                // of each plane, which is a channel of a sample
    double *shift, *slope, *offset, *gain; // likewise; but if a group spans the batch, the first sample's serve all
    int64_t columns;                       // that are totalled at a time, with the channels last
    int64_t groups, members, step;         // a group is `members` planes that are `step` apart
    const ct_channels_kernels *kernels;
} norm_job;

static int64_t first_plane(const norm_job *job, int64_t group) { return job->s.groups ? group * job->members : group; }
static int64_t first_channel(const norm_job *job, int64_t group) { return first_plane(job, group) % job->s.channels; }
static int64_t coefficients_in_group(const norm_job *job) { return job->s.groups ? job->members : 1; }
static double weight_of(const norm_job *job, int64_t channel) { return job->weight ? job->weight[channel] : 1; }
// See Note [Zero gradient].
static double grad_mul(double gradient, double derivative) { return gradient != 0 ? gradient * derivative : 0; }

static ct_channel_block block_at(const norm_job *job, int64_t element, int64_t plane, int64_t rows, int64_t columns) {
    const int64_t own = job->s.groups ? plane : plane % job->s.channels;
    return (ct_channel_block){
        .rows = rows,
        .columns = columns,
        .step = job->s.channels_last ? job->s.channels : job->s.positions,
        .channels_last = job->s.channels_last,
        .x = job->x + element,
        .g = job->g ? job->g + element : NULL,
        .shift = job->shift + own,
        .slope = job->slope + own,
        .offset = job->offset + own,
        .gain = job->gain + own,
    };
}

static void choose_shift(const norm_job *job, int64_t group) {
    const int64_t plane = first_plane(job, group), channel = first_channel(job, group);
    const float x =
        job->x[job->s.channels_last ? (plane - channel) * job->s.positions + channel : plane * job->s.positions];
    const double shift = job->g ? job->mean[group] : __builtin_isfinite(x) ? x : 0;
    for (int64_t i = 0; i < coefficients_in_group(job); i++)
        job->shift[plane + i] = shift;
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
    for (int64_t at = plane, own = channel; at < plane + coefficients_in_group(job); at++, own++) {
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
        sum += grad_mul(job->first[at], weight_of(job, own));
        products += grad_mul(job->second[at], weight_of(job, own));
    }
    const double slope = grad_mul(products / count, -rstd * rstd), offset = grad_mul(sum / count, -rstd);
    for (int64_t at = plane, own = channel; at < plane + coefficients_in_group(job); at++, own++)
        job->slope[at] = slope, job->offset[at] = offset, job->gain[at] = rstd * weight_of(job, own);
}

// The planes from `plane` on, up to `end` or the end of their sample.
static ct_channel_block planes_at(const norm_job *job, int64_t plane, int64_t end) {
    const int64_t count = ct_min(end - plane, job->s.channels - plane % job->s.channels);
    return block_at(job, plane * job->s.positions, plane, count, job->s.positions);
}

// An item of these two is a plane; or with the channels last, some columns or some rows of a sample.
static ct_status total_blocks(const void *shared, int64_t begin, int64_t end) {
    const norm_job *job = shared;
    const ct_channels s = job->s;
    if (!s.channels_last) {
        for (ct_channel_block block; begin < end; begin += block.rows) {
            block = planes_at(job, begin, end);
            job->kernels->totals(&block, job->first + begin, job->second + begin);
        }
        return CT_OK;
    }
    for (int64_t i = begin, each = ct_ceil_div(s.channels, job->columns); i < end; i++) {
        const int64_t sample = i / each, column = i % each * job->columns, plane = sample * s.channels + column;
        const ct_channel_block block = block_at(job, sample * s.channels * s.positions + column, plane, s.positions,
                                                ct_min(job->columns, s.channels - column));
        job->kernels->totals(&block, job->first + plane, job->second + plane);
    }
    return CT_OK;
}

static ct_status map_blocks(const void *shared, int64_t begin, int64_t end) {
    const norm_job *job = shared;
    const ct_channels s = job->s;
    if (!s.channels_last) {
        for (ct_channel_block block; begin < end; begin += block.rows) {
            block = planes_at(job, begin, end);
            job->kernels->affine(&block, job->out + begin * s.positions);
        }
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

// Likewise each sample, if its groups are its own.
static ct_status whole_samples(const void *shared, int64_t begin, int64_t end) {
    const norm_job *job = shared;
    const ct_channels s = job->s;
    const int64_t totals = s.channels_last ? ct_ceil_div(s.channels, job->columns) : s.channels;
    const int64_t maps = s.channels_last ? ct_ceil_div(s.positions, ROWS_AT_ONCE) : s.channels;
    for (int64_t sample = begin; sample < end; sample++) {
        for (int64_t group = sample * s.groups; group < (sample + 1) * s.groups; group++)
            choose_shift(job, group);
        total_blocks(job, sample * totals, (sample + 1) * totals);
        for (int64_t group = sample * s.groups; group < (sample + 1) * s.groups; group++)
            (job->g ? settle_backward : settle_forward)(job, group);
        if (job->out)
            map_blocks(job, sample * maps, (sample + 1) * maps);
    }
    return CT_OK;
}

// Narrower blocks, down to a cache line, if the threads could not share the widest evenly.
static int64_t choose_columns(const ct_channels *s) {
    int64_t columns = CT_CHANNEL_BLOCK;
    for (const int threads = ct_num_threads(); columns > CT_CACHE_LINE / (int64_t)sizeof(float); columns /= 2) {
        const int64_t blocks = s->samples * ct_ceil_div(s->channels, columns);
        if (blocks % threads == 0 || blocks >= 4 * threads)
            break;
    }
    return columns;
}

static ct_status pass_by_pass(const norm_job *job) {
    const ct_channels s = job->s;
    const int64_t width = s.channels_last ? job->columns : 1;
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
    const int64_t planes = s.samples * s.channels,
                  spacing = ct_round_up(planes, 512) + 40; // so that the arrays differ in their cache sets
    const int64_t bytes = 6 * spacing * (int64_t)sizeof(double);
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
        .second = scratch + spacing,
        .shift = scratch + 2 * spacing,
        .slope = scratch + 3 * spacing,
        .offset = scratch + 4 * spacing,
        .gain = scratch + 5 * spacing,
        .columns = choose_columns(&s),
        .groups = s.groups ? s.samples * s.groups : s.channels,
        .members = s.groups ? s.channels / s.groups : s.samples,
        .step = s.groups ? 1 : s.channels,
        .kernels = CT_CURRENT_TABLE(layers)->channels[CT_F32],
    };
    const bool by_groups = !s.channels_last && job.groups >= 2 * ct_num_threads() && s.positions >= SHORT_PLANE;
    const bool by_samples = s.groups && (s.samples % ct_num_threads() == 0 || s.samples >= 4 * ct_num_threads());
    const ct_status status = by_groups    ? ct_parallel(job.groups, 4 * job.members * s.positions, whole_groups, &job)
                             : by_samples ? ct_parallel(s.samples, 4 * s.channels * s.positions, whole_samples, &job)
                                          : pass_by_pass(&job);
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

// A row is a plane; or with the channels last, a position.
static ct_status rescale_rows(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    char *const *arrays = call->arrays;
    const ct_rescaling rescaling = {*(const ct_channels *)call->integers,
                                    (float *)arrays[0],
                                    (float *)arrays[1],
                                    (float *)arrays[2],
                                    (float *)arrays[3],
                                    (float *)arrays[4]};
    CT_CURRENT_TABLE(layers)->channels[CT_F32]->rescale(&rescaling, begin, end);
    return CT_OK;
}

ct_status ct_rescale(const ct_layer_call *call) {
    const ct_channels *s = (const ct_channels *)call->integers;
    const int64_t rows = s->channels_last ? s->positions : s->channels, columns = s->channels * s->positions / rows;
    return ct_parallel(s->samples * rows, columns, rescale_rows, call);
}
