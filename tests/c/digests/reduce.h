// The calls of reductions.
#pragma once

#include "ops/reduce/reduce.h"
#include "problem.h"

static void reductions(problem p) {
    const bool is_float = ct_is_float(p.dtype);
    const ct_view x = operand(p), factor = operand(p);
    for (ct_dims dims = 1; dims <= 3; dims++) {
        const int64_t rows = dims & 1 ? 1 : p.rows, width = dims & 2 ? 1 : p.width;
        for (ct_reduction_op op = CT_SUM; op <= CT_MAX; op++) {
            const bool widens = !is_float && op < CT_MIN && p.how % 2;
            const ct_dtype dtype = widens ? CT_I64 : p.dtype;
            const ct_view out = blank(dtype, rows, width), positions = blank(CT_I64, rows, width);
            ct_reduction call = {op, dtype, dims, &x, .out = &out};
            if (op == CT_MEAN && !is_float)
                continue;
            RUN(ct_reduce(&call));
            record(&out);
            call.factor = op == CT_SUM && is_float ? &factor : NULL;
            call.positions = op >= CT_MIN && dims < 3 ? &positions : NULL;
            RUN(ct_reduce(&call));
            record(&out), record(&positions);
            if ((call.squares = call.factor)) {
                RUN(ct_reduce(&call));
                record(&out);
            }
        }
    }
}
