// The rows of the ops whose formulas are in activation.c, for floats. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

#define CT_ACTIVATION_OPS(X) \
    X(threshold, 3, VALUE, 1) \
    X(hardsigmoid, 1, VALUE, 2) \
    X(hardswish, 1, VALUE, 2) \
    X(hardshrink, 2, VALUE, 1) \
    X(softshrink, 2, VALUE, 1) \
    X(softsign, 1, VALUE, 2) \
    X(tanhshrink, 1, VALUE, 12) \
    X(celu, 2, VALUE, 8) \
    X(selu, 1, VALUE, 5) \
    X(mish, 1, VALUE, 8) \
    X(glu, 2, VALUE, 5) \
    X(hardtanh_backward, 4, VALUE, 1) \
    X(hardswish_backward, 2, VALUE, 2) \
    X(shrink_backward, 3, VALUE, 1) \
    X(celu_backward, 3, VALUE, 5) \
    X(selu_backward, 2, VALUE, 4) \
    X(mish_backward, 2, VALUE, 8)

CT_DECLARE_OPS(activation, CT_ACTIVATION_OPS);
