// The kernels of the ops that look at a whole line before they give a result: statistics, softmax, normalisation.
//
// Such an op is a short list of steps. A step sweeps over the lines, which may gather totals for each line and may
// write a result for each element, and then settles those totals into the stats that the next sweep reads.
//
// Note [Line order]: a line's totals depend on its length alone. Term i goes to lane i mod 16, or to the only lane if
// there are at most CT_SHORT_RUN terms. A lane adds up bands of 8 terms, and adds the bands in float64; the lanes are
// then folded by halving. An only lane that sums float32 terms in float64 throughout needs no bands. A line longer than
// CT_CHUNK is cut into pieces, whose totals the driver adds.
//
// softmax and its kin keep their bits when -inf is appended. So they always have 16 lanes, and their pieces are added
// by halving from a power of two.
#pragma once

#include "core/dispatch.h"
#include "ops/reduce/kernels.h"

enum { CT_LINE_TOTALS = 4, CT_LINE_STATS = 7, CT_LINE_STEPS = 4, CT_LINE_LANES = 16 };

typedef enum {
    // In moments.c. The first two give the mean as a second result.
    CT_VAR,
    CT_STD,
    CT_NORM_1,
    CT_NORM_2,
    CT_NANSUM,
    CT_NANMEAN,
    CT_DEVIATIONS, // x minus its exact mean
    CT_LAYER_NORM,
    CT_RMS_NORM,
    CT_LAYER_NORM_BACKWARD,
    CT_RMS_NORM_BACKWARD,
    CT_BIAS_BACKWARD, // for when only the bias needs a gradient
    // In softmax.c. The backward ops take the forward result as x.
    CT_LOGSUMEXP,
    CT_SOFTMAX,
    CT_SOFTMAX_TWICE, // the same bits; the driver's choice when the exponentials would not stay in cache
    CT_LOG_SOFTMAX,
    CT_SOFTMAX_BACKWARD,
    CT_LOG_SOFTMAX_BACKWARD,
    CT_LINE_OP_COUNT,
} ct_line_op;

CT_INLINE bool ct_is_softmax_kin(ct_line_op op) { return op >= CT_LOGSUMEXP; }

// What is known of some lines. An array has `pitch` entries to a row, a multiple of 16, of which `count` matter.
typedef struct {
    int64_t count, pitch;
    double length;   // of a whole line
    double constant; // a variance's correction, or a normalisation's eps
    double *totals;  // [CT_LINE_TOTALS][pitch]; the last step leaves an op's per-line results here
    void *stats;     // [CT_LINE_STATS][pitch] elements
} ct_lines;

// One piece of those lines. A row kernel has a line in each row of the tiles; a column kernel, one in each column.
typedef struct {
    int64_t count, pitch, length;
    ct_tile x, g, out, kept;   // `kept` is scratch that lasts from sweep to sweep
    int kept_shift;            // in a row kernel, 2^kept_shift rows share one of `kept`
    const void *weight, *bias; // optional; an element for each position
    const void *stats;
    double *totals;
    int lanes;               // for a column kernel: 1 or CT_LINE_LANES
    bool is_one_lane;        // for a column kernel with one: the rows are a lane of longer lines
    double *lane_totals;     // room for that many times `totals`
    const char *upcoming[2]; // optional, to be prefetched: two inputs whose rows lie as x's do, or one output
    int64_t fetched;         // 0; a kernel counts the bytes in its own copy
    bool stream;             // the op is too big for the cache
} ct_sweep_args;

typedef void (*ct_sweep_kernel)(const ct_sweep_args *);

enum { CT_READS_G = 1, CT_WRITES = 2, CT_FINDS_PEAK = 4, CT_FIRST_ONLY = 8 };

typedef struct {
    ct_sweep_kernel rows, columns; // may be absent
    int totals;                    // how many the sweep gathers
    unsigned traits;
    void (*settle)(const ct_lines *); // may be absent
} ct_line_step;

typedef struct {
    ct_line_step steps[CT_LINE_OP_COUNT][CT_LINE_STEPS + 1]; // ends at a step with neither traits, totals nor `settle`
} ct_moments_kernels, ct_softmax_kernels;

typedef struct {
    const ct_moments_kernels *moments[CT_DTYPE_COUNT];
    const ct_softmax_kernels *softmax[CT_DTYPE_COUNT];
} ct_lines_table;

extern const ct_lines_table ct_lines_tables[CT_ISA_COUNT];
