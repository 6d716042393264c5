// The calls of scans.
#pragma once

#include "ops/scan/scan.h"
#include "problem.h"

static void scans(problem p) {
    const ct_dtype dtype = ct_is_float(p.dtype) ? p.dtype : CT_I64;
    const ct_view a = operand(p), b = operand(p), out = result(p, dtype);
    const ct_view positions = result(p, CT_I64), second = result(p, dtype);
    for (int way = 0; way < 4; way++) {
        for (ct_scan_op op = 0; op < CT_SCAN_OP_COUNT; op++) {
            ct_scan_call call = {op, dtype, way % 2, way / 2, &a, op > CT_LOGCUMSUMEXP ? &b : NULL, &out};
            if (op == CT_CUMMAX || op == CT_CUMMIN || op == CT_SOFTMAX_PREPARE)
                call.second_out = op == CT_SOFTMAX_PREPARE ? &second : &positions;
            if (op == CT_REPEAT_LEADERS || op == CT_SUM_TO_LEADERS || op == CT_SOFTMAX_SPREAD)
                call.a = op == CT_SOFTMAX_SPREAD ? &second : &positions; // what an earlier op has left
            if (!CT_CURRENT_TABLE(scan)->scan[dtype]->op[op].rows)
                continue;
            RUN(ct_scan(&call));
            record(&out);
            if (call.second_out)
                record(call.second_out);
        }
    }
}
