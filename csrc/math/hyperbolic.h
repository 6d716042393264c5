// The hyperbolic functions.
#pragma once

#include "math/exp.h"

// With |x| = n ln 2 + r and u = 4^-n, sinh |x| and cosh x are 2^(n - 1) ((1 -+ u) cosh r + (1 +- u) sinh r).
// Scaling last keeps the results finite beyond the point where exp(x) overflows.
typedef struct {
    vec n, u;
    vec r;         // its exact leading part
    vec sinh_rest; // the hyperbolic sine of all of r, less that part
    vec cosh_rest; // the cosine, less 1
} hyperbolic_parts;

CT_INLINE hyperbolic_parts reduce_hyperbolic(vec x) {
    vec size = v_min(v_splat(EXP_LIMIT), v_abs(x)), n = v_nearest_multiple(size, LOG2_E);
    vec high = v_fma(n, v_splat(-LN2), size), low = n * -LN2_LOW, r = high + low, z = r * r;
    vec u = v_power_of_two(-2 * v_min(n, v_splat(32)));
    return (hyperbolic_parts){n, u, high, v_fma(r * z, POLYNOMIAL(z, SINH_TAIL), low), z * POLYNOMIAL(z, COSH_TAIL)};
}

CT_INLINE vec v_sinh(vec x) {
    hyperbolic_parts p = reduce_hyperbolic(x);
    vec sum = v_fma(1 + p.u, p.r, 1 - p.u) + v_fma(1 - p.u, p.cosh_rest, (1 + p.u) * p.sinh_rest);
    return v_copysign(v_scale(sum, p.n - 1), x);
}

CT_INLINE vec v_cosh(vec x) {
    hyperbolic_parts p = reduce_hyperbolic(x);
    vec rest = v_fma(1 + p.u, p.cosh_rest, (1 - p.u) * p.sinh_rest);
    return v_scale(v_select(v_eq(p.n, v_zero()), 2 + rest, 1 + (v_fma(1 - p.u, p.r, rest) + p.u)), p.n - 1);
}

// With |x| = n ln(2) / 2 + r and t = tanh r, exp(2 |x|) = 2^n (1 + t) / (1 - t), and tanh |x| = 1 - 2 / (that + 1).
// This cancels for results below 1/2. There n is 0 and t is the result, so one polynomial serves both ranges.
CT_INLINE vec v_tanh(vec x) {
    vec size = v_min(v_splat(20), v_abs(x));
    mask far = v_gt(size, v_splat((elem)0.55));
    vec shifted = v_fma(size, v_splat(2 * LOG2_E), v_splat(ROUNDING_SHIFT));
    vec n = v_or_zero(far, shifted - ROUNDING_SHIFT);
    vec r = v_fma(n, v_splat(-LN2 / 2), size), z = r * r; // the quotient damps what LN2_LOW would add
    vec t = v_fma(r * z, POLYNOMIAL(z, TANH_TAIL), r);
    vec quotient = (1 - t) / v_fma(1 + t, v_scale_normal(v_splat(1), shifted), 1 - t);
    return v_xor(v_select(far, v_fma(quotient, v_splat(-2), v_splat(1)), t), v_bits(x) & SIGN_BIT);
}
