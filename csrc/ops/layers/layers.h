// Pooling, resampling, normalisation by channel and recurrent layers.
//
// These drivers work on dense arrays, which ctensor/nn/functional/_launch.py prepares, so they share one kind of call.
// Each says below what its arrays and integers are. An array in brackets may be NULL. No result is empty.
#pragma once

#include "core/dtype.h"

enum { CT_LAYER_ARRAYS = 10 };

typedef struct {
    const char *driver; // the name of one below, without its prefix
    ct_dtype dtype;
    char *arrays[CT_LAYER_ARRAYS];
    const int64_t *integers;
    const double *reals;
} ct_layer_call;

ct_status ct_run_layer(const ct_layer_call *call);

// Arrays: out, x, [int64 indices]; each is (planes, one to three axes, channels). Integers: a ct_windows. Reals: the
// scale of each axis. The first gives each window's weighted sum, or the transpose of that map; the second its maximum.
ct_status ct_weigh_windows(const ct_layer_call *call);
ct_status ct_max_windows(const ct_layer_call *call);
// Arrays: out, values, int64 indices. Integers: planes, channels, positions in `values`, positions in `out`.
// Adds the values to zeros at their indices, in order. One whose index is out of range is dropped.
ct_status ct_scatter_maxima(const ct_layer_call *call);

// Integers: a ct_sampling. Arrays: out, x, grid; or the grid's gradient, x, grid, the gradient of out.
ct_status ct_sample_grid(const ct_layer_call *call);
// Arrays: the gradient of x, that of out, grid.
ct_status ct_sample_grid_transposed(const ct_layer_call *call);

// Integers: a ct_channels. Reals: eps. The mean and the variance of each group are float64, and the rest float32.
// Arrays: out, x, [weight], mean, variance, [bias]. It writes the mean and the variance.
ct_status ct_standardise(const ct_layer_call *call);
// Arrays: the weight's gradient, x, [weight], mean, variance, the gradient of out, [that of x], that of the bias.
ct_status ct_standardise_backward(const ct_layer_call *call);
// Integers: a ct_channels. Arrays of float32: out, x, and each channel's mean, scale and [bias].
ct_status ct_rescale(const ct_layer_call *call);

// Integers: a ct_sequences. The states h and c are (batch, hidden) and are updated. The others have a row for each
// element of each step, as a packed sequence has.
// Arrays: out, h, [c], [kept], the input's part of the gates, weight, [bias].
ct_status ct_recur(const ct_layer_call *call);
// Arrays: the gradients of the input's part, h, [c] and [the hidden part]; that of out, weight, kept.
ct_status ct_recur_backward(const ct_layer_call *call);

// Integers: sequences, steps, states. Arrays: the total of each sequence, what each state emits at each step, whether
// a path may skip to each state (bool), each sequence's counts of steps and of labels (int64), and alpha, which is
// written too. Or the gradient of what is emitted, the same five, the totals, and their gradient. Floats are float64.
ct_status ct_sum_alignments(const ct_layer_call *call);
