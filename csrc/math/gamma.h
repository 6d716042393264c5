// The logarithm of the gamma function, and its first two derivatives. docs/accuracy.md has measured errors.
//
// Branches only skip work that no lane needs, so an element's bits do not depend on its neighbours.
#pragma once

#include "math/log.h"
#include "math/special_coefficients.h"

#define STIRLING_FROM 7.5f

// |sin(pi t)| / pi, for |t| <= 1/2.
CT_INLINE vec sine_over_pi(vec t) {
    vec z = t * t;
    return v_abs(v_fma(t * z, POLYNOMIAL(z, SINPI_TAIL), t));
}

// sin(pi x) / (pi x). The angle is reduced exactly, so it is 0 at the integers and accurate beside them.
CT_INLINE vec v_sinc(vec x) {
    vec a = v_min(v_splat((elem)0x1p60), v_abs(x)), half = a * (elem)0.5, size = sine_over_pi(a - v_rint(a)) / a;
    mask negative = v_gt(half - v_floor(half), v_splat(0.5));
    return v_select(v_eq(a, v_zero()), v_splat(1), v_select(negative, -size, size));
}

// (y - 1/2) (log(y) - 1) + ... The 1 comes off before the logarithm is rounded.
CT_INLINE vec stirling(vec y) {
    vec e, f = v_split(y, &e) - 1, inverse = 1 / y;
    vec logarithm = v_fma(e, v_splat(LN2), v_splat(-1)) + (f + v_fma(e, v_splat(LN2_LOW), log_tail(f)));
    vec rest = v_fma(inverse, POLYNOMIAL(inverse * inverse, STIRLING_TAIL), v_splat((elem)0.41893853320467274178));
    return v_fma(y - (elem)0.5, logarithm, rest);
}

// lgamma(y) = the result + log(factor), for y >= 1/2. Below STIRLING_FROM, the recurrence leads to the nearer zero.
CT_INLINE vec lgamma_but_for_factor(vec y, vec t, vec *factor) {
    mask small = v_lt(y, v_splat(STIRLING_FROM));
    vec at_one = v_fma(t, t, -t) * POLYNOMIAL(t, LGAMMA_AT_1), at_two = t * POLYNOMIAL(t, LGAMMA_AT_2);
    vec steps = v_select(small, y - t, v_zero());
    vec result = v_select(v_lt(steps, v_splat(2)), at_one, at_two);
    *factor = v_splat(1);
    for (elem k = 2; m_any(v_gt(steps, v_splat(k))); k++)
        *factor = v_select(v_gt(steps, v_splat(k)), *factor * (t + k), *factor);
    return m_all(small) ? result : v_select(small, result, stirling(y));
}

// Within 1/2 of zero, gamma(x) = gamma(1 + x) / x. Further left, |gamma(-y)| = pi / (y |sin(pi y)| gamma(y)).
CT_INLINE vec v_lgamma(vec x) {
    vec y = v_abs(x), factor;
    mask central = v_le(y, v_splat(0.5)), reflected = v_lt(x, v_splat(-0.5));
    vec t = v_select(central, x, y - v_rint(y));
    vec result = lgamma_but_for_factor(y, t, &factor);
    factor = v_select(central, y, factor);
    if (m_any(reflected))
        factor = v_select(reflected, factor * y * sine_over_pi(t), factor);
    vec logarithm = v_log(factor);
    result = v_select(reflected, -result, result) + v_select(m_or(central, reflected), -logarithm, logarithm);
    const vec infinity = v_splat(__builtin_inff());
    return v_select(m_or(v_eq(factor, v_zero()), v_eq(y, infinity)), infinity, result);
}

// The derivatives are taken at 1 + b, with this exact b >= 0. Below 1, the recurrence or the reflection leads there.
CT_INLINE vec offset_from_one(vec x) { return v_select(v_lt(x, v_splat(1)), v_abs(x), x - 1); }

// The positive zero of digamma, less 1.
#define DIGAMMA_ROOT BY_PRECISION(0x1.d8b618p-2f, 0x1.d8b618d5af8fep-2)
#define DIGAMMA_ROOT_LOW BY_PRECISION(0x1.ab5f2p-27f, -0x1.1e563779a1f5bp-56)

// pi cot(pi x), and NaN at the integers.
CT_INLINE vec pi_cotangent(vec x) {
    vec t = x - v_rint(x);
    return v_select(v_eq(t, v_zero()), v_splat(__builtin_nanf("")), v_fma(t, POLYNOMIAL(t * t, COTPI_TAIL), 1 / t));
}

CT_INLINE vec v_digamma(vec x) {
    vec b = offset_from_one(x), y = b + (elem)0.5, w = 1 / (y * y);
    vec near = ((b - DIGAMMA_ROOT) - DIGAMMA_ROOT_LOW) * POLYNOMIAL(b - (elem)0.5, DIGAMMA_NEAR);
    vec result = v_select(v_lt(b, v_splat(1)), near, v_fma(w, POLYNOMIAL(w, DIGAMMA_FAR), v_log(y)));
    mask below_one = v_lt(x, v_splat(1)), negative = v_lt(x, v_zero());
    if (!m_any(below_one))
        return result;
    vec pole = m_any(negative) ? v_select(negative, pi_cotangent(x), 1 / x) : 1 / x;
    return v_select(below_one, result - pole, result);
}

CT_INLINE vec v_trigamma(vec x) {
    vec b = offset_from_one(x), inverse = 1 / (b + (elem)0.5), w = inverse * inverse;
    vec far = v_fma(inverse * w, POLYNOMIAL(w, TRIGAMMA_FAR), inverse);
    vec result = v_select(v_lt(b, v_splat(1)), POLYNOMIAL(b - (elem)0.5, TRIGAMMA_NEAR), far);
    mask below_one = v_lt(x, v_splat(1)), negative = v_lt(x, v_zero());
    if (!m_any(below_one))
        return result;
    vec pole = 1 / v_select(negative, sine_over_pi(x - v_rint(x)), x);
    return v_select(below_one, v_fma(pole, pole, v_select(negative, -result, result)), result);
}
