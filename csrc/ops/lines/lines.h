// Statistics, softmax and normalisation over any dims of any layout. kernels.h lists the ops.
#pragma once

#include "core/view.h"
#include "ops/lines/kernels.h"

// All but `x` are present only where the op has them, and each may have any dtype.
typedef struct {
    ct_line_op op;
    ct_dtype dtype; // floating
    ct_dims dims;   // those that a line runs over
    double constant;
    const ct_view *x, *g, *out;             // of one shape; if it is empty, nothing is written
    const ct_view *result, *second_result;  // with size 1 along `dims`
    const ct_view *weight, *bias;           // with the sizes of `dims`, which must then be the last ones
    const ct_view *weight_grad, *bias_grad; // likewise, and contiguous
} ct_line_call;

ct_status ct_run_lines(const ct_line_call *call);
