// The logarithm: x = 2^e (1 + f) with f in [-1/4, 1/2), so log(x) = e ln 2 + log1p(f).
#pragma once

#include "math/exp.h"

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

// The rounded 1 + x only chooses e; f comes from x itself.
CT_INLINE vec v_log1p(vec x) {
    vec e;
    v_split(1 + x, &e);
    vec unit = v_scale(v_splat(1), -e);
    vec f = v_select(v_isfinite(e), v_fma(x, unit, unit - 1), v_zero());
    return v_copysign(log_of_parts(e, f), x);
}
