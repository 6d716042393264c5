// The two passes of batch, group and instance normalisation, forward and backward.
#include "core/pool.h"
#include "ops/layers/kernels.h"
#include "ops/layers/layers.h"

enum { ROWS_AT_ONCE = 64 };

static const float *floats_at(const char *array, int64_t at) { return array ? (const float *)array + at : NULL; }
static const double *doubles_at(const char *array, int64_t at) { return array ? (const double *)array + at : NULL; }

// The block that starts at an element, and at a channel counted through all samples.
static ct_channel_block block_at(const ct_layer_call *call, int64_t element, int64_t channel, int64_t rows,
                                 int64_t columns) {
    const ct_channels *shape = (const ct_channels *)call->integers;
    char *const *arrays = call->arrays;
    return (ct_channel_block){
        .rows = rows,
        .columns = columns,
        .step = shape->channels_last ? shape->channels : shape->positions,
        .channels_last = shape->channels_last,
        .x = floats_at(arrays[1], element),
        .g = floats_at(arrays[2], element),
        .shift = doubles_at(arrays[3], channel),
        .slope = doubles_at(arrays[4], channel),
        .offset = doubles_at(arrays[5], channel),
        .gain = doubles_at(arrays[6], channel),
    };
}

static const ct_channels_kernels *kernels(void) { return CT_CURRENT_TABLE(layers)->channels[CT_F32]; }

static ct_status total_blocks(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    const ct_channels s = *(const ct_channels *)call->integers;
    double *first = (double *)call->arrays[0], *second = first + s.samples * s.channels;
    if (!s.channels_last) {
        const ct_channel_block block = block_at(call, begin * s.positions, begin, end - begin, s.positions);
        kernels()->totals(&block, first + begin, second + begin);
    }
    for (int64_t i = begin, each = ct_ceil_div(s.channels, CT_CHANNEL_BLOCK); i < end && s.channels_last; i++) {
        const int64_t sample = i / each, column = i % each * CT_CHANNEL_BLOCK, channel = sample * s.channels + column;
        const ct_channel_block block = block_at(call, sample * s.channels * s.positions + column, channel, s.positions,
                                                ct_min(CT_CHANNEL_BLOCK, s.channels - column));
        kernels()->totals(&block, first + channel, second + channel);
    }
    return CT_OK;
}

ct_status ct_channel_totals(const ct_layer_call *call) {
    const ct_channels s = *(const ct_channels *)call->integers;
    const int64_t width = s.channels_last ? CT_CHANNEL_BLOCK : 1;
    return ct_parallel(s.samples * ct_ceil_div(s.channels, width), 2 * width * s.positions, total_blocks, call);
}

static ct_status affine_blocks(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    const ct_channels s = *(const ct_channels *)call->integers;
    float *out = (float *)call->arrays[0];
    if (!s.channels_last) {
        const ct_channel_block block = block_at(call, begin * s.positions, begin, end - begin, s.positions);
        kernels()->affine(&block, out + begin * s.positions);
    }
    for (int64_t i = begin, each = ct_ceil_div(s.positions, ROWS_AT_ONCE); i < end && s.channels_last; i++) {
        const int64_t sample = i / each, row = i % each * ROWS_AT_ONCE, at = (sample * s.positions + row) * s.channels;
        const ct_channel_block block =
            block_at(call, at, sample * s.channels, ct_min(ROWS_AT_ONCE, s.positions - row), s.channels);
        kernels()->affine(&block, out + at);
    }
    return CT_OK;
}

ct_status ct_channel_affine(const ct_layer_call *call) {
    const ct_channels s = *(const ct_channels *)call->integers;
    if (s.channels_last)
        return ct_parallel(s.samples * ct_ceil_div(s.positions, ROWS_AT_ONCE), 2 * ROWS_AT_ONCE * s.channels,
                           affine_blocks, call);
    return ct_parallel(s.samples * s.channels, 2 * s.positions, affine_blocks, call);
}
