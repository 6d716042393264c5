// The normal distribution's tails, and erfcx, in float64. docs/accuracy.md has measured errors.
#pragma once

#include "math/cold.h"
#include "math/erf.h"
#include "math/log.h"
#include "math/statistical_coefficients.h"

#define SQRT_HALF 0x1.6a09e667f3bcdp-1
#define SQRT_2_OVER_PI 0.79788456080286535588

// Maps [0, inf] to [-1/2, 1/2].
CT_INLINE vec compressed(vec a) {
    vec limited = v_min(v_splat(0x1p100), a);
    return limited / (limited + 4) - 0.5;
}

CT_COLD vec erfcx_nonnegative(vec a) {
    return v_fma(POLYNOMIAL(compressed(a), ERFCX_TAIL), v_splat(0.5), v_splat(0.5)) / (a + 0.5);
}

// Minus the derivative of erfcx. As 2 / sqrt(pi) - 2 a erfcx(a), it would cancel.
CT_COLD vec erfcx_descent(vec a) { return (1 + POLYNOMIAL(compressed(a), ERFCX_SLOPE_TAIL)) / (a + 1) / (a + 1); }

// factor exp(rate a^2), for a >= 0 and a factor near 1. Beyond 39 it is zero or infinite for any rate in use.
CT_COLD vec times_gaussian(vec factor, double rate, vec a) {
    vec limited = v_min(v_splat(39), a), n, unscaled = exp_of_product(limited * rate, limited, v_splat(-0.0), &n);
    return v_scale(factor * unscaled, v_within(n, 1200));
}

CT_INLINE vec v_erfcx(vec x) {
    vec right = erfcx_nonnegative(v_abs(x));
    mask left = v_lt(x, v_zero());
    return m_any(left) ? v_select(left, times_gaussian(v_splat(2), 1, v_abs(x)) - right, right) : right;
}

CT_INLINE vec v_erfcx_slope(vec x) {
    vec right = -erfcx_descent(v_abs(x));
    mask left = v_lt(x, v_zero());
    return m_any(left) ? v_select(left, v_fma(4 * x, times_gaussian(v_splat(1), 1, v_abs(x)), right), right) : right;
}

// On the left ndtr(x) = erfcx(-x / sqrt(2)) exp(-x^2 / 2) / 2, whose logarithm needs no exponential.
CT_INLINE vec v_log_ndtr(vec x) {
    vec a = v_abs(x), scaled = 0.5 * erfcx_nonnegative(a * SQRT_HALF);
    mask left = v_le(x, v_zero());
    vec result = m_any(left) ? v_fma(-0.5 * a, a, v_log(scaled)) : x;
    return m_all(left) ? result : v_select(left, result, v_log1p(-times_gaussian(scaled, -0.5, a)));
}

// The density over ndtr.
CT_COLD vec v_log_ndtr_slope(vec x) {
    vec a = v_abs(x), scaled = erfcx_nonnegative(a * SQRT_HALF);
    vec right = times_gaussian(v_splat(SQRT_2_OVER_PI / 2), -0.5, a) / (1 - times_gaussian(0.5 * scaled, -0.5, a));
    return v_select(v_le(x, v_zero()), SQRT_2_OVER_PI / scaled, right);
}

// -slope (x + slope). On the left that sum would cancel, and is a multiple of the derivative of erfcx.
CT_INLINE vec v_log_ndtr_curvature(vec x) {
    x = v_within(x, 0x1p40);
    vec z = v_abs(x) * SQRT_HALF, slope = v_log_ndtr_slope(x);
    return -slope * v_select(v_le(x, v_zero()), SQRT_HALF * erfcx_descent(z) / erfcx_nonnegative(z), x + slope);
}
