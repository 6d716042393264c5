// The logarithm: x = 2^e (1 + f) with f in [-1/4, 1/2), so log(x) = e ln 2 + log1p(f).
#pragma once

#include "math/exact.h"
#include "math/exp.h"

#define LOG10_E BY_PRECISION(0x1.bcb7b2p-2f, 0x1.bcb7b1526e50ep-2)
#define LOG10_E_LOW BY_PRECISION(-0x1.5b235ep-27f, 0x1.95355baaafad3p-57)
// Short enough that its product with any exponent is exact.
#define LOG10_2 BY_PRECISION(0x1.3442p-2f, 0x1.34413509f78p-2)
#define LOG10_2_LOW BY_PRECISION(-0x1.95ec1p-19f, 0x1.fef311f12b358p-46)

// log1p(f) - f. In float64 a division is cheaper than the 12 terms that it saves: log1p(f) = 2 atanh(f / (2 + f)).
CT_INLINE vec log_tail(vec f) {
#if ELEM_IS(f32)
    return f * f * POLYNOMIAL(f, LOG_TAIL);
#else
    vec s = f / (2 + f), z = s * s;
    return s * v_fma(z, POLYNOMIAL(z, LOG_TAIL), -f);
#endif
}

// An infinite or NaN e passes through. LN2_LOW is a twentieth of an ULP in float32, and is left out.
CT_INLINE vec log_of_parts(vec e, vec f) {
    vec tail = BY_PRECISION(log_tail(f), v_fma(e, v_splat(LN2_LOW), log_tail(f)));
    return v_fma(e, v_splat(LN2), f + tail);
}

CT_INLINE vec v_log(vec x) {
    vec e, f = v_split(x, &e) - 1;
    return log_of_parts(e, f);
}

CT_INLINE mask has_ordinary_log1p(vec x) { return m_and(v_gt(x, v_splat(-1)), v_lt(x, v_splat((elem)0x1p120))); }

// The rounded 1 + x only chooses e; f comes from x itself.
CT_INLINE vec v_log1p_ordinary(vec x) {
    vec e;
    v_split_normal(1 + x, &e);
    vec unit = v_power_of_two(-e);
    return v_copysign(log_of_parts(e, v_fma(x, unit, unit - 1)), x);
}

CT_INLINE vec v_log1p(vec x) {
    if (__builtin_expect(m_all(has_ordinary_log1p(x)), true))
        return v_log1p_ordinary(x);
    vec e;
    v_split(1 + x, &e);
    vec unit = v_scale(v_splat(1), -e);
    vec f = v_select(v_isfinite(e), v_fma(x, unit, unit - 1), v_zero());
    return v_copysign(log_of_parts(e, f), x);
}

// A logarithm in another base, given those of 2 and of e. The leading terms are summed without loss, so that a power
// of the base gives an integer.
CT_INLINE vec log_in_base(vec x, elem of_2, elem of_2_low, elem of_e, elem of_e_low) {
    vec e, f = v_split(x, &e) - 1;
    v_pair linear = v_exact_product(f, v_splat(of_e)), sum = v_exact_sum(e * of_2, linear.high);
    vec low = v_fma(e, v_splat(of_2_low), v_fma(f, v_splat(of_e_low), linear.low + sum.low));
    return v_select(v_isfinite(e), sum.high + v_fma(log_tail(f), v_splat(of_e), low), e);
}

CT_INLINE vec v_log2(vec x) { return log_in_base(x, 1, 0, LOG2_E, LOG2_E_LOW); }
CT_INLINE vec v_log10(vec x) { return log_in_base(x, LOG10_2, LOG10_2_LOW, LOG10_E, LOG10_E_LOW); }
