// The rows of the ops whose formulas are in special.c, for floats. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

#define CT_SPECIAL_OPS(X) \
    X(erf, 1, VALUE, 6) \
    X(erfc, 1, VALUE, 8) \
    X(lgamma, 1, VALUE, 16) \
    X(digamma, 1, VALUE, 12) \
    X(trigamma, 1, VALUE, 10) \
    X(ndtr, 1, VALUE, 8) \
    X(erfinv, 1, VALUE, 14) \
    X(ndtri, 1, VALUE, 14) \
    X(entr, 1, VALUE, 8) \
    X(xlog1py, 2, VALUE, 8) \
    X(sinc, 1, VALUE, 8) \
    X(gelu, 1, VALUE, 6) \
    X(gelu_tanh, 1, VALUE, 6) \
    X(erf_slope, 1, VALUE, 4) \
    X(normal_density, 1, VALUE, 8) \
    X(gelu_backward, 2, VALUE, 6) \
    X(gelu_tanh_backward, 2, VALUE, 7)

CT_DECLARE_OPS(special, CT_SPECIAL_OPS);
