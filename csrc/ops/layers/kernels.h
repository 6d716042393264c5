// The inner loops of pooling, resampling, normalisation by channel and recurrent layers.
#pragma once

#include "core/dispatch.h"
#include "ops/layers/taps.h"

// Note [Window order]: windows are separable, so they are taken one axis at a time, in an order that depends only on
// the lengths of the axes. Along one, a result is a chain of FMAs over its taps; if it has more than CT_TAP_CHAIN, it
// is a compensated sum of such chains. Lanes never mix, so they may hold channels, columns or rows.
enum { CT_TAP_CHAIN = 8, CT_STAGED_ROWS = 16 };

// One axis: (rows, taps->inputs, inner) becomes (rows, taps->outputs, inner).
typedef struct {
    const ct_taps *taps;
    int64_t inner;
    bool is_max;
    int64_t index_step; // of this axis, in a flat index
    int64_t skipped;    // inputs that come before `x`
    char *x, *out;
    char *x_indices, *out_indices; // integers as wide as an element. Either may be NULL
} ct_window_pass;

typedef struct {
    // Results [begin, end) of rows * taps->outputs, with `inner` in the lanes.
    void (*wide)(const ct_window_pass *, int64_t begin, int64_t end);
    // Rows [begin, end), with rows in the lanes. `scratch` holds the values and indices of CT_STAGED_ROWS, in and out.
    void (*narrow)(const ct_window_pass *, int64_t begin, int64_t end, char *scratch);
    void (*scatter)(char *out, const char *values, const int64_t *indices, int64_t count, int64_t channels,
                    int64_t positions);
} ct_windows_kernels;

// Note [Channel order]: the positions of one channel of one sample are dealt in turn to CT_CHANNEL_LANES float64 sums,
// which are then added in order. That is so whether the channels or the positions are adjacent in memory.
enum { CT_CHANNEL_LANES = 16 };

typedef struct {
    int64_t samples, channels, positions, channels_last;
    int64_t groups; // of each sample; or 0, and then a group is one channel of all samples
} ct_channels;

// A matrix whose rows are `step` apart. Each row is a channel; or with `channels_last`, each column is.
typedef struct {
    int64_t rows, columns, step;
    bool channels_last;
    const float *x, *g;
    const double *shift, *slope, *offset, *gain;
} ct_channel_block;

enum { CT_CHANNEL_BLOCK = 64 }; // the most columns that `totals` takes with `channels_last`

typedef struct {
    ct_channels s;
    float *out;
    const float *x, *mean, *scale, *bias; // the last may be NULL
} ct_rescaling;

typedef struct {
    // With d = x - shift: the sums of d and d d; or if there is a g, of g and g d.
    void (*totals)(const ct_channel_block *, double *first, double *second);
    // out = (x - shift) slope + offset + g gain.
    void (*affine)(const ct_channel_block *, float *out);
    // out = (x - mean) scale + bias in float32, for rows [begin, end) of the whole batch.
    void (*rescale)(const ct_rescaling *, int64_t begin, int64_t end);
} ct_channels_kernels;

typedef enum { CT_RNN_TANH, CT_RNN_RELU, CT_GRU, CT_LSTM, CT_CELL_COUNT } ct_cell;

// The gates of a cell, and the vectors that it keeps for its gradient, of which the first is the hidden state before.
CT_INLINE int64_t ct_cell_gates(ct_cell cell) { return cell == CT_LSTM ? 4 : cell == CT_GRU ? 3 : 1; }
CT_INLINE int64_t ct_cell_kept(ct_cell cell) { return cell == CT_LSTM ? 7 : cell == CT_GRU ? 5 : 2; }

// One step of one sequence. Backward, all but `kept` are the gradients of what they name.
typedef struct {
    int64_t hidden;
    char *from_input, *from_hidden; // the two parts of the gates
    char *h, *c, *out, *kept;
    const char *bias; // of a GRU's hidden part
} ct_cell_step;

typedef struct {
    void (*forward[CT_CELL_COUNT])(const ct_cell_step *);
    void (*backward[CT_CELL_COUNT])(const ct_cell_step *);
} ct_cells_kernels;

typedef enum { CT_PAD_ZEROS, CT_PAD_BORDER, CT_PAD_REFLECTION } ct_grid_padding;

typedef struct {
    int64_t samples, channels, places;
    int64_t taps; // along each axis: 1, 2 or 4, for nearest, linear or cubic. There are at most 16 in all
    int64_t padding, align_corners;
    int64_t dims, lengths[]; // two or three. An integer as wide as an element can count the pixels of a plane
} ct_sampling;

enum { CT_SAMPLED_RUN = 64 };

// Up to CT_SAMPLED_RUN places of one sample. `y` is the result, or its gradient; `x` is the input, or its gradient.
typedef struct {
    const ct_sampling *sampling;
    int64_t count, channels, pixels;
    char *y, *x, *grid, *grid_gradient;
} ct_sampled_run;

typedef struct {
    void (*sample)(const ct_sampled_run *);
    void (*add_input_gradient)(const ct_sampled_run *);
    void (*find_grid_gradient)(const ct_sampled_run *);
} ct_sampling_kernels;

typedef struct {
    // The log of the sum of exp(from[i]), exp(from[i + back]) and, if may_skip[i], exp(from[i + 2 back]). All three
    // arrays have room for whole vectors.
    void (*arrive)(double *out, const double *from, const double *may_skip, int64_t back, int64_t count);
    // g exp(alpha + beta - total). Only `beta` has room for whole vectors.
    void (*find_shares)(double *out, const double *alpha, const double *beta, double total, double g, int64_t count);
} ct_alignments_kernels;

typedef struct {
    const ct_windows_kernels *windows[CT_DTYPE_COUNT];
    const ct_channels_kernels *channels[CT_DTYPE_COUNT];
    const ct_cells_kernels *cells[CT_DTYPE_COUNT];
    const ct_sampling_kernels *sampling[CT_DTYPE_COUNT];
    const ct_alignments_kernels *alignments[CT_DTYPE_COUNT];
} ct_layers_table;

extern const ct_layers_table ct_layers_tables[CT_ISA_COUNT];
