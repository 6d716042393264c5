// The calls of random draws.
#pragma once

#include "ops/random/random.h"
#include "problem.h"

static void draws(problem p) {
    const ct_view out = result(p, p.dtype), integers = result(p, CT_I64);
    const ct_stream from = {random_bits(), UINT32_MAX - 5}; // the counter carries
    for (ct_distribution distribution = 0; distribution < CT_DISTRIBUTION_COUNT; distribution++) {
        RUN(ct_run_draw(&(ct_draw_call){&(ct_draw){CT_DRAW_REALS, distribution, 0.25, 3}, &out, from}));
        record(&out);
    }
    for (ct_draw_kind kind = CT_DRAW_INTEGERS; kind <= CT_DRAW_PERMUTATION; kind++) {
        RUN(ct_run_draw(&(ct_draw_call){&(ct_draw){kind, .lowest = -3, .highest = 1000}, &integers, from}));
        record(&integers);
    }
}
