// The calls of line ops.
#pragma once

#include "ops/lines/lines.h"
#include "problem.h"

static void lines(problem p) {
    const ct_view x = operand(p), g = operand(p), out = result(p, p.dtype), saved = result(p, p.dtype);
    ct_view parameters[4]; // the weight, the bias and their gradients
    for (int i = 0; i < 4; i++) {
        parameters[i] = sample(p.dtype, 1, p.width, CONTIGUOUS, ORDINARY);
        ct_view_squeeze(&parameters[i], ct_dim_bit(0));
    }
    for (int dim = 0; dim < 2; dim++) {
        const ct_view first = resized(p, p.dtype, dim, 1), second = resized(p, p.dtype, dim, 1);
        for (ct_line_op op = 0; op < CT_LINE_OP_COUNT; op++) {
            const bool reduces = op <= CT_NANMEAN || op == CT_LOGSUMEXP;
            const bool normalises = op >= CT_LAYER_NORM && op <= CT_RMS_NORM_BACKWARD;
            const bool has_grads = op == CT_LAYER_NORM_BACKWARD || op == CT_RMS_NORM_BACKWARD;
            ct_line_call call = {op, p.dtype, ct_dim_bit(dim), normalises ? 1e-5 : 1, &x};
            call.g = has_grads || op >= CT_SOFTMAX_BACKWARD ? &g : NULL;
            *(reduces ? &call.result : &call.out) = reduces ? &first : &out;
            call.second_result = op <= CT_STD ? &second : NULL;
            call.weight = normalises && dim ? &parameters[0] : NULL;
            call.bias = op == CT_LAYER_NORM && dim ? &parameters[1] : NULL;
            call.weight_grad = has_grads && dim ? &parameters[2] : NULL;
            call.bias_grad = op == CT_LAYER_NORM_BACKWARD && dim ? &parameters[3] : NULL;
            if (op == CT_BIAS_BACKWARD) // it has no kernel of its own
                continue;
            if (op >= CT_SOFTMAX_BACKWARD) {
                const ct_line_op forward = op == CT_SOFTMAX_BACKWARD ? CT_SOFTMAX : CT_LOG_SOFTMAX;
                RUN(ct_run_lines(&(ct_line_call){forward, p.dtype, call.dims, .x = &x, .out = &saved}));
                call.x = &saved;
            }
            RUN(ct_run_lines(&call));
            record(reduces ? &first : &out), record(&second);
            for (int i = 2; has_grads && i < 4; i++)
                record(&(ct_view){parameters[i].data, p.dtype, {2, {1, p.width}}, {0, 1}});
        }
    }
}
