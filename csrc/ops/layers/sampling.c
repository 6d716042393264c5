// grid_sample and its gradients. Threads share out runs of places; but for the input's gradient, in which the places
// add to a pixel in order, they share out the planes.
#include <string.h>

#include "core/pool.h"
#include "ops/layers/kernels.h"
#include "ops/layers/layers.h"

enum { PLANES_AT_ONCE = 8 }; // that share the work of finding the corners

CT_INLINE const ct_sampling *sampling_of(const ct_layer_call *call) { return (const ct_sampling *)call->integers; }
CT_INLINE int64_t runs_of(const ct_sampling *s) { return ct_ceil_div(s->places, CT_SAMPLED_RUN); }

static int64_t run_cost(const ct_sampling *s, int64_t channels) {
    return CT_SAMPLED_RUN * (channels + 4) * ((int64_t)8 << s->dims * (s->taps / 2));
}

// Run `index` of a sample, from one channel on. `y` and `x` are the positions of those arrays.
static ct_sampled_run run_at(const ct_layer_call *call, int y, int x, int64_t sample, int64_t channel, int64_t index) {
    const ct_sampling *s = sampling_of(call);
    const int64_t itemsize = ct_itemsize(call->dtype), first = index * CT_SAMPLED_RUN;
    const int64_t pixels = s->lengths[0] * s->lengths[1] * (s->dims == 3 ? s->lengths[2] : 1);
    const int64_t plane = sample * s->channels + channel, in_grid = (sample * s->places + first) * s->dims * itemsize;
    return (ct_sampled_run){
        .sampling = s,
        .count = ct_min(CT_SAMPLED_RUN, s->places - first),
        .channels = s->channels - channel,
        .pixels = pixels,
        .y = call->arrays[y] + (plane * s->places + first) * itemsize,
        .x = call->arrays[x] + plane * pixels * itemsize,
        .grid = call->arrays[2] + in_grid,
        .grid_gradient = call->arrays[3] ? call->arrays[0] + in_grid : NULL,
    };
}

static ct_status read_runs(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    const ct_sampling_kernels *kernels = CT_CURRENT_TABLE(layers)->sampling[call->dtype];
    for (int64_t i = begin, runs = runs_of(sampling_of(call)); i < end; i++) {
        const ct_sampled_run run = run_at(call, call->arrays[3] ? 3 : 0, 1, i / runs, 0, i % runs);
        (run.grid_gradient ? kernels->find_grid_gradient : kernels->sample)(&run);
    }
    return CT_OK;
}

ct_status ct_sample_grid(const ct_layer_call *call) {
    const ct_sampling *s = sampling_of(call);
    return ct_parallel(s->samples * runs_of(s), run_cost(s, s->channels), read_runs, call);
}

static ct_status add_to_planes(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    const ct_sampling *s = sampling_of(call);
    for (int64_t i = begin, each = ct_ceil_div(s->channels, PLANES_AT_ONCE); i < end; i++)
        for (int64_t index = 0; index < runs_of(s); index++) {
            ct_sampled_run run = run_at(call, 1, 0, i / each, i % each * PLANES_AT_ONCE, index);
            run.channels = ct_min(run.channels, PLANES_AT_ONCE);
            if (index == 0)
                memset(run.x, 0, (size_t)(run.channels * run.pixels * ct_itemsize(call->dtype)));
            CT_CURRENT_TABLE(layers)->sampling[call->dtype]->add_input_gradient(&run);
            if (index % 256 == 255)
                CT_TRY(ct_checkpoint());
        }
    return CT_OK;
}

ct_status ct_sample_grid_transposed(const ct_layer_call *call) {
    const ct_sampling *s = sampling_of(call);
    return ct_parallel(s->samples * ct_ceil_div(s->channels, PLANES_AT_ONCE),
                       runs_of(s) * run_cost(s, ct_min(s->channels, PLANES_AT_ONCE)), add_to_planes, call);
}
