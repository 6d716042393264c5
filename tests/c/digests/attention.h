// The calls of attention.
#pragma once

#include "ops/attention/attention.h"
#include "problem.h"

// The rows are the keys, and there are as many queries as the keys are wide.
static void attentions(problem p) {
    const int64_t queries = ct_min(p.width, 70), keys = p.rows, width = p.width;
    const ct_view q = sample(p.dtype, queries, width, CONTIGUOUS, ORDINARY), k = operand(p), v = operand(p);
    const ct_view mask = sample(CT_BOOL, queries, keys, CONTIGUOUS, ORDINARY), stats = blank(p.dtype, queries, 2);
    const ct_view out = blank(p.dtype, queries, width), of_q = blank(p.dtype, queries, width);
    const ct_view of_k = blank(p.dtype, keys, width), of_v = blank(p.dtype, keys, width);
    for (int causal = 0; causal < 2; causal++) {
        ct_attention_call call = {{&q, &k, &v, causal ? NULL : &mask, NULL, &out, &stats, &q, &of_q, &of_k, &of_v},
                                  0.25,
                                  causal * 0.1,
                                  causal};
        RUN(ct_attend(&call));
        RUN(ct_attend_backward(&call));
        record(&out), record(&of_q), record(&of_k), record(&of_v);
    }
}
