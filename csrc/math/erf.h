// The error function and the activations made of it. docs/accuracy.md has measured errors.
#pragma once

#include "math/exp.h"
#include "math/special_coefficients.h"

// ln 2 in so few bits that its product with any exponent is exact, and the rest of it.
#define LN2_SHORT BY_PRECISION(0x1.62e4p-1f, 0x1.62e42fefa4p-1)
#define LN2_SHORT_LOW BY_PRECISION(0x1.7f7d1cp-20f, -0x1.8432a1b0e2634p-43)

// Beyond these, each function's tail has underflowed to zero.
#define ERFC_LIMIT BY_PRECISION(10.1f, 27.3)
#define ERF_SLOPE_LIMIT BY_PRECISION(10.3f, 27.4)
#define GELU_LIMIT BY_PRECISION(14.5f, 38.7)
#define GELU_SLOPE_LIMIT BY_PRECISION(14.6f, 38.8)
#define GELU_TANH_LIMIT BY_PRECISION(11, 21.6)

// Lanes beyond a limit compute on 0 instead. On Intel's CPUs one lane that underflows slows a vector tenfold.
CT_INLINE vec zero_beyond(elem limit, vec x, vec value) {
    return v_select(v_gt(v_abs(x), v_splat(limit)), v_zero(), value);
}

// exp(a b + small) / 2^n. The product is not rounded while it is large: exp would magnify that error by a b.
CT_INLINE vec exp_of_product(vec a, vec b, vec small, vec *n) {
    *n = v_nearest_multiple(v_fma(a, b, small), LOG2_E);
    return exp_reduced(v_fma(*n, v_splat(-LN2_SHORT_LOW), v_fma(a, b, *n * -LN2_SHORT) + small));
}

CT_INLINE vec v_erf(vec x) {
    vec a = v_min(v_splat(BY_PRECISION(4, 6)), v_abs(x));
    vec near = v_fma(a, POLYNOMIAL(a * a, ERF_NEAR), a);
    vec far = 1 - v_exp_nonpositive(POLYNOMIAL(a - 1, ERF_FAR));
    return v_copysign(v_select(v_lt(a, v_splat(1)), near, far), x);
}

CT_INLINE vec v_erfc(vec x) {
    vec near = v_fma(-x, POLYNOMIAL(x * x, ERF_NEAR), 1 - x);
    vec a = zero_beyond(ERFC_LIMIT, x, v_abs(x)), d = a + 2, n;
    vec unscaled = exp_of_product(-a, a, POLYNOMIAL(a / d - (elem)0.5625, ERFC_EXPONENT), &n) / d;
    vec far = zero_beyond(ERFC_LIMIT, x, v_scale(unscaled, n));
    return v_select(v_lt(v_abs(x), v_splat(0.5)), near, v_select(v_lt(x, v_zero()), 2 - far, far));
}

CT_INLINE vec v_erf_slope(vec x) {
    vec a = zero_beyond(ERF_SLOPE_LIMIT, x, x), n;
    vec unscaled = exp_of_product(-a, a, v_splat((elem)0.12078223763524522235), &n); // log(2 / sqrt(pi))
    return zero_beyond(ERF_SLOPE_LIMIT, x, v_scale_down(unscaled, n));
}

// Note [GELU by its tail]: either form is x F(x) with F(x) + F(-x) = 1. So with a = |x| it is max(x, 0) - a F(-a), in
// which nothing cancels. Likewise, the slope at a is 1 minus the slope at -a.
CT_INLINE vec positive_part(vec x) { return v_max(v_splat(-0.0), x); }
CT_INLINE vec slope_from_left(vec x, vec left) { return v_select(v_lt(x, v_zero()), left, 1 - left); }

// One quotient is both the polynomial's argument and the factor before exp, and its rounding cancels between the two.
CT_INLINE vec v_gelu(vec x) {
    vec a = zero_beyond(GELU_LIMIT, x, v_abs(x)), s = a / v_fma(a, v_splat(1.25), v_splat(3.75)), n;
    vec unscaled = exp_of_product(a * (elem)-0.5, a, POLYNOMIAL(s - (elem)0.375, GELU_EXPONENT), &n);
    return v_fma(-s, v_scale(unscaled, n), positive_part(x));
}

// Away from 0, it shares GELU's polynomial.
CT_INLINE vec v_ndtr(vec x) {
    vec z = x * (elem)0.70710678118654752440, half = z * (elem)0.5;
    vec near = v_fma(half, POLYNOMIAL(z * z, ERF_NEAR), half) + (elem)0.5;
    vec a = zero_beyond(GELU_LIMIT, x, v_abs(x)), d = v_fma(a, v_splat(1.25), v_splat(3.75)), n;
    vec unscaled = exp_of_product(a * (elem)-0.5, a, POLYNOMIAL(a / d - (elem)0.375, GELU_EXPONENT), &n) / d;
    vec far = slope_from_left(x, zero_beyond(GELU_LIMIT, x, v_scale(unscaled, n)));
    return v_select(v_lt(v_abs(x), v_splat(0.625)), near, far);
}

CT_INLINE vec v_normal_density(vec x) {
    vec a = zero_beyond(GELU_LIMIT, x, x), n;
    vec unscaled = exp_of_product(a * (elem)-0.5, a, v_splat((elem)-0.91893853320467274178), &n); // -log(sqrt(2 pi))
    return zero_beyond(GELU_LIMIT, x, v_scale_down(unscaled, n));
}

CT_INLINE vec v_gelu_slope(vec x) {
    const vec density_at_zero = v_splat((elem)0.39894228040143267794);
    vec a = zero_beyond(GELU_SLOPE_LIMIT, x, v_abs(x)), s = a / (a + 4), n;
    vec factor = v_fma(s, POLYNOMIAL(s - (elem)0.5, MILLS_TAIL), v_fma(-density_at_zero, a, v_splat(0.5)));
    vec unscaled = exp_of_product(a * (elem)-0.5, a, v_splat(-0.0), &n);
    return slope_from_left(x, zero_beyond(GELU_SLOPE_LIMIT, x, v_scale(factor * unscaled, n)));
}

// The tanh form is x sigmoid(x (LINEAR + CUBIC x^2)). LINEAR is short, so that it comes off that sum exactly.
#define GELU_LINEAR BY_PRECISION(0x1.98846p+0f, 0x1.9884533d4364p+0)
#define GELU_LINEAR_LOW BY_PRECISION(-0x1.985794p-21f, 0x1.08d0fcb3c500cp-48)
#define GELU_CUBIC BY_PRECISION(0x1.2444f2p-4f, 0x1.2444f2a4d8b4bp-4)
#define GELU_CUBIC_LOW BY_PRECISION(0x1.49b16ap-29f, -0x1.6c843a29d1c7p-61)

// exp(-a (LINEAR + CUBIC a^2)) / 2^n
CT_INLINE vec gelu_tanh_odds(vec a, vec *n) {
    const vec cubic = v_splat(GELU_CUBIC);
    vec z = a * a, rate = v_fma(cubic, z, v_splat(GELU_LINEAR));
    vec low = v_fma(cubic, v_fma(a, a, -z), v_fma(z, v_splat(GELU_CUBIC_LOW), v_splat(GELU_LINEAR_LOW)));
    return exp_of_product(-a, rate, -a * (v_fma(cubic, z, GELU_LINEAR - rate) + low), n);
}

CT_INLINE vec v_gelu_tanh(vec x) {
    vec a = zero_beyond(GELU_TANH_LIMIT, x, v_abs(x)), n, odds = gelu_tanh_odds(a, &n);
    return positive_part(x) - v_scale(a * odds / (1 + v_scale_down(odds, n)), n);
}

CT_INLINE vec v_gelu_tanh_slope(vec x) {
    vec a = zero_beyond(GELU_TANH_LIMIT, x, v_abs(x)), n, odds = gelu_tanh_odds(a, &n);
    vec rate = v_fma(a * a, v_splat(3 * GELU_CUBIC), v_splat(GELU_LINEAR + GELU_LINEAR_LOW));
    vec total = 1 + v_scale_down(odds, n);
    vec left = v_scale(odds * v_fma(-a, rate, total) / (total * total), n);
    return slope_from_left(x, zero_beyond(GELU_TANH_LIMIT, x, left));
}
