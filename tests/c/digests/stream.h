// The calls of several families, on large results.
#pragma once

#include "ops/index/transfer.h"
#include "ops/lines/lines.h"
#include "problem.h"

// Results that outgrow the cache, and so are streamed.
static void streams(void) {
    enum { ROWS = 2753, WIDTH = 1024 };
    const ct_view row = sample(CT_F32, 1, WIDTH, CONTIGUOUS, ORDINARY), x = blank(CT_F32, ROWS, WIDTH);
    const ct_view column = sample(CT_F32, ROWS, 1, CONTIGUOUS, ORDINARY), out = blank(CT_F32, ROWS, WIDTH);
    ct_view edge = out; // recording it all would take longer than the rest
    edge.shape.size[1] = 35;
    RUN(ct_map(ct_common_ops.mul, CT_F32, &x, (const ct_view *[]){&row, &column}));
    RUN(ct_map(ct_common_ops.add, CT_F32, &out, (const ct_view *[]){&x, &x}));
    record(&edge);
    RUN(ct_run_lines(&(ct_line_call){CT_RMS_NORM, CT_F32, ct_dim_bit(1), 1e-5, &x, .out = &out}));
    record(&edge);
    const ct_selection rows = {x.shape, {CT_NO_DIM, 1}, ct_dim_bit(0), indices(ROWS, 1, ROWS)};
    RUN(ct_transfer_elements(&(ct_transfer_call){CT_GATHER, &x, &rows, &out}));
    record(&edge);
    free_samples();
}
