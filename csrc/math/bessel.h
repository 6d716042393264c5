// The modified Bessel functions of orders 0 and 1, in float64. docs/accuracy.md has measured errors.
#pragma once

#include "math/cold.h"
#include "math/exp.h"
#include "math/statistical_coefficients.h"

#define BESSEL_FAR_FROM 7

// I(a) / a^order, for a below BESSEL_FAR_FROM. A rough slope undoes the rounding of a^2, which would cost 3 ULP.
CT_COLD vec bessel_near(int order, vec a) {
    vec z = a * a, sum = order ? POLYNOMIAL(z, I1_NEAR) : POLYNOMIAL(z, I0_NEAR);
    return v_fma(sum, v_fma(a, a, -z) / (2 * a + (1.5 + 3 * order)), sum);
}

// I(a), for a >= 0; if `scaled`, times exp(-a).
CT_COLD vec bessel(int order, bool scaled, vec a) {
    mask is_near = v_lt(a, v_splat(BESSEL_FAR_FROM));
    vec near = a;
    if (m_any(is_near)) {
        vec limited = v_min(v_splat(BESSEL_FAR_FROM), a);
        near = bessel_near(order, limited) * (order ? limited : v_splat(1));
        near = scaled ? near * v_exp_nonpositive(-limited) : near;
    }
    if (m_all(is_near))
        return near;
    vec limited = scaled ? a : v_min(v_splat(EXP_LIMIT), a), u = 1 / limited - 0.0625, n;
    vec far = (order ? POLYNOMIAL(u, I1_FAR) : POLYNOMIAL(u, I0_FAR)) / v_sqrt(limited);
    if (!scaled) {
        vec unscaled = v_exp_unscaled(limited, &n);
        far = v_scale(far * unscaled, n);
    }
    return v_select(is_near, near, far);
}

CT_INLINE vec v_i0(vec x) { return bessel(0, false, v_abs(x)); }
CT_INLINE vec v_i0e(vec x) { return bessel(0, true, v_abs(x)); }
CT_INLINE vec v_i1(vec x) { return v_copysign(bessel(1, false, v_abs(x)), x); }
CT_INLINE vec v_i1e(vec x) { return v_copysign(bessel(1, true, v_abs(x)), x); }

// i0e(a) - i1e(a) at a = |x|, which is minus the derivative of i0e. Far out, the difference would cancel.
CT_INLINE vec v_bessel_gap(vec x) {
    vec a = v_abs(x), u = 1 / a;
    vec near = v_fma(-a, bessel_near(1, a), bessel_near(0, a)) * v_exp_nonpositive(-a);
    return v_select(v_lt(a, v_splat(BESSEL_FAR_FROM)), near, POLYNOMIAL(u - 0.0625, BESSEL_GAP_FAR) * u / v_sqrt(a));
}
