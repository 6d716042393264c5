// The sums over all alignments that ctc_loss needs. Threads share out the sequences.
//
// `alpha` is the log of the probability of all paths that reach a state at a step, and `beta` that of all ways on from
// there. The gradient of the total in what a state emits at a step is the share of the paths that pass through it.
#include <string.h>

#include "core/memory.h"
#include "core/pool.h"
#include "ops/layers/kernels.h"
#include "ops/layers/layers.h"

enum { MARGIN = 16 }; // on both sides of a row of scratch, for whole vectors and their neighbours
enum { RESULT, EMITTED, MAY_SKIP, STEPS, LABELS, ALPHA, TOTAL, UPSTREAM };

typedef struct {
    int64_t steps, states, width; // the states in use, and those in a row of the arrays
    double *total, *alpha;
    const double *emitted;
    double *now, *next, *may_skip; // scratch
    const ct_alignments_kernels *kernels;
} sequence;

static ct_status sum_paths(const sequence *s) {
    s->now[0] = 0; // before the first step there is one path, at the first blank
    for (int64_t t = 0; t < s->steps; t++) {
        s->kernels->arrive(s->next, s->now, s->may_skip, -1, s->states);
        for (int64_t i = 0; i < s->states; i++)
            s->alpha[t * s->width + i] = s->now[i] = s->next[i] + s->emitted[t * s->width + i];
        if (t % 256 == 255)
            CT_TRY(ct_checkpoint());
    }
    s->kernels->arrive(s->next, s->now + s->states - 1, &s->may_skip[s->states], -1, 1); // the last blank or label
    *s->total = s->next[0];
    return CT_OK;
}

static ct_status share_paths(const sequence *s, double g, double *gradient) {
    s->now[s->states - 1] = 0;
    for (int64_t t = s->steps - 1; t >= 0; t--) {
        s->kernels->arrive(s->next, s->now, s->may_skip + 2, 1, s->states);
        s->kernels->find_shares(gradient + t * s->width, s->alpha + t * s->width, s->next, *s->total, g, s->states);
        for (int64_t i = 0; i < s->states; i++)
            s->now[i] = s->next[i] + s->emitted[t * s->width + i];
        if (t % 256 == 255)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}

static ct_status run_sequence(const ct_layer_call *call, int64_t n, double *scratch, int64_t row) {
    double *const gradient = call->arrays[UPSTREAM] ? (double *)call->arrays[RESULT] : NULL;
    const int64_t most_steps = call->integers[1], width = call->integers[2], at = n * most_steps * width;
    const sequence s = {
        .steps = ct_max(ct_min(((const int64_t *)call->arrays[STEPS])[n], most_steps), 0),
        .states = 2 * ct_max(ct_min(((const int64_t *)call->arrays[LABELS])[n], (width - 1) / 2), 0) + 1,
        .width = width,
        .total = (double *)call->arrays[gradient ? TOTAL : RESULT] + n,
        .alpha = (double *)call->arrays[ALPHA] + at,
        .emitted = (double *)call->arrays[EMITTED] + at,
        .now = scratch + MARGIN,
        .next = scratch + MARGIN + row,
        .may_skip = scratch + MARGIN + 2 * row,
        .kernels = CT_CURRENT_TABLE(layers)->alignments[CT_F64],
    };
    for (int64_t i = -MARGIN; i < s.states + MARGIN; i++) {
        s.now[i] = -__builtin_inf();
        s.may_skip[i] = i >= 0 && i < s.states && call->arrays[MAY_SKIP][n * width + i];
    }
    memset(gradient ? gradient + at : s.alpha, 0, (size_t)(most_steps * width) * sizeof(double));
    if (!gradient)
        return sum_paths(&s);
    // See Note [Zero gradient]. Without any path the total is -inf, whatever is emitted.
    const double g = ((const double *)call->arrays[UPSTREAM])[n];
    return g == 0 || *s.total == -__builtin_inf() ? CT_OK : share_paths(&s, g, gradient + at);
}

static ct_status run_sequences(const void *shared, int64_t begin, int64_t end) {
    const ct_layer_call *call = shared;
    const int64_t row = call->integers[2] + 2 * MARGIN, bytes = 3 * row * (int64_t)sizeof(double);
    double *scratch = ct_alloc(bytes);
    ct_status status = scratch ? CT_OK : CT_NO_MEMORY;
    for (int64_t n = begin; n < end && status == CT_OK; n++)
        status = run_sequence(call, n, scratch, row);
    ct_free(scratch, bytes);
    return status;
}

ct_status ct_sum_alignments(const ct_layer_call *call) {
    return ct_parallel(call->integers[0], 32 * call->integers[1] * call->integers[2], run_sequences, call);
}
