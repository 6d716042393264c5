// The rows of the ops whose formulas are in pointwise.c. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

// For every dtype.
#define CT_NUMBER_OPS(X) \
    X(neg, 1, VALUE, 1) \
    X(abs, 1, VALUE, 1) \
    X(sign, 1, VALUE, 1) \
    X(relu, 1, VALUE, 1) \
    X(floor, 1, VALUE, 1) \
    X(ceil, 1, VALUE, 1) \
    X(trunc, 1, VALUE, 1) \
    X(round, 1, VALUE, 1) \
    X(isnan, 1, PREDICATE, 1) \
    X(isinf, 1, PREDICATE, 1) \
    X(isfinite, 1, PREDICATE, 1) \
    X(isposinf, 1, PREDICATE, 1) \
    X(isneginf, 1, PREDICATE, 1) \
    X(signbit, 1, PREDICATE, 1) \
    X(add, 2, VALUE, 1) \
    X(sub, 2, VALUE, 1) \
    X(mul, 2, VALUE, 1) \
    X(add_scaled, 3, VALUE, 1) \
    X(addcmul, 4, VALUE, 1) \
    X(floor_divide, 2, VALUE, 6) \
    X(trunc_divide, 2, VALUE, 4) \
    X(remainder, 2, VALUE, 4) \
    X(fmod, 2, VALUE, 4) \
    X(minimum, 2, VALUE, 1) \
    X(maximum, 2, VALUE, 1) \
    X(fmin, 2, VALUE, 1) \
    X(fmax, 2, VALUE, 1) \
    X(heaviside, 2, VALUE, 1) \
    X(clamp, 3, VALUE, 1) \
    X(where, 3, SELECT, 1) \
    X(eq, 2, PREDICATE, 1) \
    X(ne, 2, PREDICATE, 1) \
    X(lt, 2, PREDICATE, 1) \
    X(le, 2, PREDICATE, 1) \
    X(gt, 2, PREDICATE, 1) \
    X(ge, 2, PREDICATE, 1)

// For integers and bool.
#define CT_INTEGER_OPS(X) \
    X(integer_pow, 2, VALUE, 8) \
    X(gcd, 2, VALUE, 32) \
    X(lcm, 2, VALUE, 32) \
    X(logical_not, 1, VALUE, 1) \
    X(bitwise_not, 1, VALUE, 1) \
    X(bitwise_and, 2, VALUE, 1) \
    X(bitwise_or, 2, VALUE, 1) \
    X(bitwise_xor, 2, VALUE, 1) \
    X(bitwise_left_shift, 2, VALUE, 1) \
    X(bitwise_right_shift, 2, VALUE, 1)

// For int64, which holds the bits of a complex64.
#define CT_PAIR_OPS(X) X(mul_complex64, 2, VALUE, 1)

// For floats.
#define CT_FLOAT_OPS(X) \
    X(sqrt, 1, VALUE, 2) \
    X(frac, 1, VALUE, 1) \
    X(copysign, 2, VALUE, 1) \
    X(hypot, 2, VALUE, 4) \
    X(nextafter, 2, VALUE, 3) \
    X(nextafter_float16, 2, VALUE, 3) \
    X(nextafter_bfloat16, 2, VALUE, 3) \
    X(div, 2, VALUE, 2) \
    X(addcdiv, 4, VALUE, 2) \
    X(lerp, 3, VALUE, 1) \
    X(round_scaled, 3, VALUE, 2) \
    X(nan_to_num, 4, VALUE, 1) \
    X(huber, 2, VALUE, 1) \
    X(finite_or, 2, VALUE, 1) \
    X(grad_mul, 2, VALUE, 1) \
    X(grad_div, 2, VALUE, 2) \
    X(relu_backward, 2, VALUE, 1) \
    X(maximum_backward, 3, VALUE, 1)

// For floats: two or three of the cheap ops in one pass, each rounded as usual. A fused kernel uses them.
#define CT_COMPOUND_OPS(X) \
    X(mul_add, 3, VALUE, 1) \
    X(mul_sub, 3, VALUE, 1) \
    X(mul_sub_from, 3, VALUE, 1) \
    X(add_mul, 3, VALUE, 1) \
    X(sub_mul, 3, VALUE, 1) \
    X(sub_square, 2, VALUE, 1) \
    X(grad_mul_add, 3, VALUE, 1) \
    X(add_products, 4, VALUE, 1) \
    X(sub_products, 4, VALUE, 1) \
    X(where_lt, 4, VALUE, 1) \
    X(where_le, 4, VALUE, 1) \
    X(where_gt, 4, VALUE, 1) \
    X(where_ge, 4, VALUE, 1)

#define CT_POINTWISE_OPS(X) CT_NUMBER_OPS(X) CT_INTEGER_OPS(X) CT_PAIR_OPS(X) CT_FLOAT_OPS(X) CT_COMPOUND_OPS(X)

CT_DECLARE_OPS(pointwise, CT_POINTWISE_OPS);
