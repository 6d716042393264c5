// The calls of pooling, channel norms and recurrent steps.
#pragma once

#include "ops/layers/layers.h"
#include "problem.h"

// The operand is an image for the windows, channels of positions for the norms, and one step of sequences for an LSTM.
static void layers(problem p) {
    const int64_t rows = p.rows, width = p.width;
    p.how = CONTIGUOUS;
    const ct_view x = operand(p), small = blank(p.dtype, 5, 7), indices = blank(CT_I64, 5, 7);
    const double scales[] = {(double)rows / 5, (double)width / 7};
    for (int64_t filter = 1; filter <= 8 && rows && width; filter++) {
        const int64_t axes[] = {1, 1, 0, 2, filter, rows, 5, 0, 1, 1, 0, 1, 0, filter, width, 7, 0, 1, 1, 0, 1, 0};
        RUN(ct_weigh_windows(&(ct_layer_call){"", p.dtype, {small.data, x.data}, axes, scales}));
        record(&small);
        if (filter == 1) {
            RUN(ct_max_windows(&(ct_layer_call){"", p.dtype, {small.data, x.data, indices.data}, axes, scales}));
            record(&small), record(&indices);
        }
    }
    for (int last = 0; last < 2 && p.dtype == CT_F32 && rows && width; last++) {
        const int64_t channels = last ? width : rows, sizes[] = {1, channels, last ? rows : width, last, 0};
        const ct_view out = result(p, p.dtype), for_weight = blank(p.dtype, 1, channels);
        char *const mean = blank(CT_F64, 1, channels).data, *const var = blank(CT_F64, 1, channels).data;
        ct_layer_call call = {"", p.dtype, {out.data, x.data, NULL, mean, var}, sizes, scales};
        RUN(ct_standardise(&call));
        record(&out);
        call.arrays[0] = for_weight.data, call.arrays[5] = x.data, call.arrays[6] = out.data;
        call.arrays[7] = blank(p.dtype, 1, channels).data;
        RUN(ct_standardise_backward(&call));
        record(&out), record(&for_weight);
    }
    if (rows && width && width <= 40) {
        const ct_view out = result(p, p.dtype), c = operand(p);
        char *const gates = sample(p.dtype, rows, 4 * width, CONTIGUOUS, p.kind).data;
        char *const weight = sample(p.dtype, 4 * width, width, CONTIGUOUS, ORDINARY).data;
        const int64_t sizes[] = {3, width, 0, rows, rows, 1, rows};
        RUN(ct_recur(&(ct_layer_call){"", p.dtype, {out.data, x.data, c.data, NULL, gates, weight}, sizes}));
        record(&out), record(&c);
    }
    for (int64_t taps = 1; taps <= 4 && rows && width; taps *= 2) {
        const ct_view image = operand(p), grid = sample(p.dtype, 35, 2, CONTIGUOUS, p.kind);
        const ct_view for_image = result(p, p.dtype), for_grid = blank(p.dtype, 35, 2);
        const int64_t sizes[] = {1, 1, 35, taps, rows % 3, width % 2, 2, rows, width};
        RUN(ct_sample_grid(&(ct_layer_call){"", p.dtype, {small.data, image.data, grid.data}, sizes}));
        RUN(ct_sample_grid(&(ct_layer_call){"", p.dtype, {for_grid.data, image.data, grid.data, small.data}, sizes}));
        RUN(ct_sample_grid_transposed(&(ct_layer_call){"", p.dtype, {for_image.data, small.data, grid.data}, sizes}));
        record(&small), record(&for_grid), record(&for_image);
    }
    if (p.dtype == CT_F64 && rows && width && width <= 40) {
        const ct_view total = blank(p.dtype, 1, 1), alpha = result(p, p.dtype), emitted = operand(p);
        int64_t counts[] = {rows, width / 2};
        char may_skip[40] = {[3] = 1, [7] = 1};
        RUN(ct_sum_alignments(
            &(ct_layer_call){"",
                             p.dtype,
                             {total.data, emitted.data, may_skip, (char *)counts, (char *)(counts + 1), alpha.data},
                             (int64_t[]){1, rows, width}}));
        record(&total), record(&alpha);
    }
}
