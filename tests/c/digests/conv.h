// The calls of convolutions.
#pragma once

#include "ops/conv/conv.h"
#include "problem.h"

// A matrix as one image, with a channel in each row; or as filters, with an output in each.
static ct_view unflattened(ct_view matrix, int64_t first, int64_t second, int64_t height, int64_t width) {
    RUN(ct_view_reshape(&matrix, &(ct_shape){4, {first, second, height, width}}) ? CT_OK : CT_UNSUPPORTED);
    return matrix;
}

// Winograd if there are enough channels, depthwise, strided, and with few outputs.
static void convolutions(problem p) {
    const int64_t channels = p.rows, height = p.width % 2 ? 1 : 2, width = p.width / height;
    for (int variant = 0; variant < 4 && channels < 100; variant++) {
        const int64_t groups = variant == 1 ? channels : 1, outputs = variant == 3 ? 3 : channels;
        const int64_t inputs = channels / groups, stride = variant == 2 ? 2 : 1, across = ct_ceil_div(width, stride);
        for (ct_conv_result result = CT_CONV_OUTPUT; result <= CT_CONV_WEIGHT; result++) {
            const ct_view matrices[] = {
                sample(p.dtype, outputs, height * across, CONTIGUOUS, ORDINARY),
                result == CT_CONV_INPUT ? blank(p.dtype, p.rows, p.width) : operand(p),
                sample(p.dtype, outputs, inputs * 9, CONTIGUOUS, ORDINARY),
            };
            const ct_view y = unflattened(matrices[0], 1, outputs, height, across);
            const ct_view x = unflattened(matrices[1], 1, channels, height, width);
            const ct_view weight = unflattened(matrices[2], outputs, inputs, 3, 3);
            RUN(ct_convolve(&(ct_conv_call){result, &y, &x, &weight, NULL, groups, {1, stride}, {1, 1}, {1, 1}}));
            record(&matrices[result]);
            free_samples();
        }
    }
}
