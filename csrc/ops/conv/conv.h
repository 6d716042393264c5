// Convolution in one to three dims, its transpose and its weight's gradient, on any strides. See Note [Conv order].
#pragma once

#include "core/view.h"

// The three derivatives of one form, the sum of output[n, o, i] * weight[o, c, t] * input[n, c, j] over all indices
// with j = i * stride + t * dilation - padding. Each computes one of the three from the other two.
typedef enum { CT_CONV_OUTPUT, CT_CONV_INPUT, CT_CONV_WEIGHT } ct_conv_result;

typedef struct {
    ct_conv_result result;
    const ct_view *output, *input, *weight;
    const ct_view *bias; // may be NULL; added along the channels of the output or the input
    int64_t groups;
    int64_t stride[3], padding[3], dilation[3]; // from the first spatial dim on; the padding is that before the start
} ct_conv_call;

// All are float32, float64 or int64. The input is zero beyond its ends, so the spatial sizes need not fit each other.
// Returns CT_OUT_OF_RANGE if the other sizes disagree. The result shares no element with an operand.
ct_status ct_convolve(const ct_conv_call *call);
