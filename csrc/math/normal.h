// The normal distribution's tails and quantiles, in float64. docs/accuracy.md has measured errors.
#pragma once

#include "math/cold.h"
#include "math/erf.h"
#include "math/log.h"
#include "math/statistical_coefficients.h"

#define SQRT_HALF 0x1.6a09e667f3bcdp-1
#define SQRT_HALF_LOW -0x1.bdd3413b26456p-55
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

// erfinv(t) times `scale`, given 1 - |t| and 1 - t^2 as well: in a tail, t itself may have rounded to 1.
CT_COLD vec scaled_erfinv(v_pair t, vec distance, vec complement, double scale, double scale_low) {
    mask in_tail = v_lt(distance, v_splat(0x1p-10));
    vec w = -v_log(v_select(in_tail, distance, complement)), ratio = POLYNOMIAL(w - 2, ERFINV_CENTRAL);
    if (m_any(in_tail)) {
        vec root = v_sqrt(w), tail = v_fma(root, POLYNOMIAL(1 / v_sqrt(root) - 0.375, ERFINV_TAIL), root);
        ratio = v_select(in_tail, tail, ratio);
        t = (v_pair){v_select(in_tail, v_copysign(v_splat(1), t.high), t.high), v_select(in_tail, v_zero(), t.low)};
    }
    v_pair scaled = v_exact_product(t.high, v_splat(scale));
    vec low = v_fma(t.low, v_splat(scale), v_fma(t.high, v_splat(scale_low), scaled.low));
    return v_copysign(v_select(v_isfinite(w), v_fma(scaled.high, ratio, low * ratio), w), t.high);
}

CT_INLINE vec v_erfinv(vec t) {
    return scaled_erfinv((v_pair){t, v_zero()}, 1 - v_abs(t), v_fma(-t, t, v_splat(1)), 1, 0);
}

// sqrt(2) erfinv(2 p - 1)
CT_INLINE vec v_ndtri(vec p) {
    v_pair t = v_exact_sum(v_splat(-1), 2 * p);
    return scaled_erfinv(t, 2 * v_min(p, 1 - p), 4 * v_fma(-p, p, p), 2 * SQRT_HALF, 2 * SQRT_HALF_LOW);
}
