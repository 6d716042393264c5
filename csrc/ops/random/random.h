// Fills a contiguous view with random values. See Note [Random stream].
#pragma once

#include "core/view.h"
#include "ops/random/kernels.h"

typedef enum { CT_DRAW_REALS, CT_DRAW_INTEGERS, CT_DRAW_PERMUTATION } ct_draw_kind; // a permutation is int64

typedef struct {
    ct_draw_kind kind;
    ct_distribution distribution; // reals
    double a, b;                  // reals: the two ends; the mean and the deviation; the rate; the probability
    int64_t lowest, highest;      // integers: both can occur
} ct_draw;

// How many blocks of the stream the draw uses.
uint64_t ct_draw_blocks(const ct_draw *draw, const ct_view *out);

typedef struct {
    const ct_draw *draw;
    const ct_view *out;
    ct_stream stream; // where the draw starts
} ct_draw_call;

ct_status ct_run_draw(const ct_draw_call *call);
