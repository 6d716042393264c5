// The rows of the ops whose formulas are in exponential.c, for floats. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

#define CT_EXPONENTIAL_OPS(X) \
    X(exp, 1, VALUE, 3) \
    X(exp2, 1, VALUE, 3) \
    X(expm1, 1, VALUE, 4) \
    X(log, 1, VALUE, 3) \
    X(log2, 1, VALUE, 5) \
    X(log10, 1, VALUE, 5) \
    X(log1p, 1, VALUE, 5) \
    X(xlogy, 2, VALUE, 4) \
    X(logaddexp, 2, VALUE, 8) \
    X(logaddexp_slope, 2, VALUE, 4) \
    X(logaddexp2, 2, VALUE, 8) \
    X(ldexp, 2, VALUE, 8) \
    X(binary_exponent, 1, VALUE, 8) \
    X(pow, 2, VALUE, 16) \
    X(square, 1, VALUE, 1) \
    X(cube, 1, VALUE, 1) \
    X(fourth_power, 1, VALUE, 1) \
    X(reciprocal, 1, VALUE, 2) \
    X(reciprocal_square, 1, VALUE, 4) \
    X(rsqrt, 1, VALUE, 5) \
    X(sinh, 1, VALUE, 5) \
    X(cosh, 1, VALUE, 5) \
    X(tanh, 1, VALUE, 5) \
    X(asinh, 1, VALUE, 10) \
    X(acosh, 1, VALUE, 10) \
    X(atanh, 1, VALUE, 10) \
    X(sigmoid, 1, VALUE, 4) \
    X(logit, 1, VALUE, 6) \
    X(softplus, 3, VALUE, 8) \
    X(silu, 1, VALUE, 5) \
    X(elu, 2, VALUE, 5) \
    X(leaky_relu, 2, VALUE, 1) \
    X(grad_mul_scaled, 3, VALUE, 1) \
    X(tanh_backward, 2, VALUE, 1) \
    X(sigmoid_backward, 2, VALUE, 1) \
    X(softplus_backward, 4, VALUE, 5) \
    X(silu_backward, 2, VALUE, 6) \
    X(elu_backward, 3, VALUE, 4) \
    X(leaky_relu_backward, 3, VALUE, 1)

CT_DECLARE_OPS(exponential, CT_EXPONENTIAL_OPS);
