// Along one axis, which inputs each output reads, and with what weights. One table serves a pooling or a resampling,
// and its transpose serves the gradient.
#pragma once

#include "core/dtype.h"

// In the order of `Filter` in ctensor/nn/functional/_windows.py. Up to CT_NEAREST_EXACT, a window's weights are equal.
typedef enum {
    CT_SLIDING,
    CT_ADAPTIVE,
    CT_NEAREST,
    CT_NEAREST_EXACT,
    CT_LINEAR,
    CT_CUBIC,
    CT_SMOOTH_LINEAR, // these three widen as they shrink an image, which is antialiasing
    CT_SMOOTH_CUBIC,
    CT_SMOOTH_LANCZOS,
} ct_filter;

typedef struct {
    int64_t filter, inputs, outputs;
    int64_t align_corners;
    int64_t size, stride, padding, dilation, counts_padding; // of a sliding window
} ct_axis;

typedef struct {
    int64_t planes, channels, transposed, axis_count;
    ct_axis axes[];
} ct_windows;

typedef union {
    float f32;
    double f64;
    int64_t i64;
} ct_weight;

typedef struct {
    int64_t first, count;
    const ct_weight *weights;
} ct_window;

typedef struct {
    int64_t inputs, outputs, dilation;
    int64_t weight_step; // 0 if the taps of a window share a weight
    ct_window *windows;
    ct_weight *weights;
    int64_t weight_count;
} ct_taps;

// `scale` is the inputs to an output; for a sliding window it is the divisor, or 0 for the count of taps. Integers are
// summed with weights of 1. A dilated window has no transpose. ct_taps_free is due even after a failure.
ct_status ct_taps_new(ct_taps *taps, const ct_axis *axis, double scale, bool transposed, ct_dtype dtype);
void ct_taps_free(ct_taps *taps);
