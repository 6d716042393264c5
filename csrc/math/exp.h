// The exponential: x = n ln 2 + r with |r| <= ln(2) / 2, so exp(x) = 2^n exp(r). docs/accuracy.md has measured errors.
#pragma once

#include "math/exponential_coefficients.h"
#include "math/polynomial.h"

// Each _LOW is what rounding took from the constant before it.
#define LN2 BY_PRECISION(0x1.62e43p-1f, 0x1.62e42fefa39efp-1)
#define LN2_LOW BY_PRECISION(-0x1.05c61p-29f, 0x1.abc9e3b39803fp-56)
#define LOG2_E BY_PRECISION(0x1.715476p+0f, 0x1.71547652b82fep+0)
#define LOG2_E_LOW BY_PRECISION(0x1.4ae0cp-26f, 0x1.777d0ffda0d24p-56)

// Beyond this, exp(x) and x exp(x) are zero or infinite.
#define EXP_LIMIT BY_PRECISION(120.0f, 770.0)
// Within this, exp(x) is normal.
#define EXP_NORMAL_LIMIT BY_PRECISION(87.0f, 708.0)

// Limits x to [-limit, limit]. In this order, NaN passes.
CT_INLINE vec v_within(vec x, elem limit) { return v_min(v_splat(limit), v_max(v_splat(-limit), x)); }

// The integer nearest to x * factor, which must be below 2^22.
CT_INLINE vec v_nearest_multiple(vec x, elem factor) {
    return v_fma(x, v_splat(factor), v_splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
}

CT_INLINE vec exp_reduced(vec r) { return v_fma(v_fma(POLYNOMIAL(r, EXP_TAIL), r, v_splat(1)), r, v_splat(1)); }

CT_INLINE vec exp_remainder(vec x, vec n) { return v_fma(n, v_splat(-LN2_LOW), v_fma(n, v_splat(-LN2), x)); }

// exp(x) / 2^n, between 0.7 and 1.42, for |x| <= EXP_LIMIT. A product with it can be scaled last, and so not underflow.
CT_INLINE vec v_exp_unscaled(vec x, vec *n) {
    *n = v_nearest_multiple(x, LOG2_E);
    return exp_reduced(exp_remainder(x, *n));
}

// v_exp is within 0.9 ULP. v_exp_nonpositive gives the same bits, sooner, for x <= 0 or NaN.
#if HAS_SCALE_INSTRUCTION

// By Note [Slow underflow], results that round to zero are not computed.
CT_INLINE vec v_exp_nonpositive(vec x) {
    vec n, unscaled = v_exp_unscaled(x, &n);
    return v_scale_or_zero(v_not_lt(x, v_splat(BY_PRECISION(-104.0f, -745.2))), unscaled, n);
}

CT_INLINE vec v_exp(vec x) { return v_exp_nonpositive(v_min(v_splat(EXP_LIMIT), x)); }

#else

CT_INLINE vec v_exp_nonpositive(vec x) {
    vec n, unscaled = v_exp_unscaled(v_max(v_splat(-EXP_LIMIT), x), &n);
    return v_scale_down(unscaled, n);
}

CT_INLINE vec v_exp(vec x) {
    vec n;
    if (__builtin_expect(m_all(v_lt(v_abs(x), v_splat(EXP_NORMAL_LIMIT))), true))
        return v_scale_normal(v_exp_unscaled(x, &n), v_fma(x, v_splat(LOG2_E), v_splat(ROUNDING_SHIFT)));
    vec unscaled = v_exp_unscaled(v_within(x, EXP_LIMIT), &n);
    return v_scale(unscaled, n);
}

#endif

// Zero where `x` has reached -limit, and so a result made of `unscaled` is zero anyway. See Note [Slow underflow].
CT_INLINE vec unless_vanishing(vec unscaled, vec x, elem limit) {
    return HAS_SCALE_INSTRUCTION ? v_select(v_le(x, v_splat(-limit)), v_zero(), unscaled) : unscaled;
}

CT_INLINE vec exp2_reduced(vec r) { return v_fma(POLYNOMIAL(r, EXP2_TAIL), r, v_splat(1)); }

CT_INLINE vec v_exp2(vec x) {
    x = v_within(x, EXP_LIMIT * LOG2_E);
    vec n = v_nearest_multiple(x, 1);
    return v_scale(unless_vanishing(exp2_reduced(x - n), x, EXP_LIMIT * LOG2_E), n);
}

// 2^n (1 - 2^-n + expm1(r)). The leading part of r is exact, and is added first, since that is where terms cancel.
CT_INLINE vec v_expm1(vec x) {
    vec limited = v_min(v_splat(EXP_LIMIT), v_max(v_splat(-40), x)), n = v_nearest_multiple(limited, LOG2_E);
    vec high = v_fma(n, v_splat(-LN2), limited), low = n * -LN2_LOW, r = high + low;
    vec leading = (1 - v_power_of_two(-v_min(n, v_splat(64)))) + high;
    return v_copysign(v_scale(leading + v_fma(r * r, POLYNOMIAL(r, EXPM1_TAIL), low), n), x);
}
