// The inverse of the error function, and the normal distribution's quantiles. docs/accuracy.md has measured errors.
#pragma once

#include "math/cold.h"
#include "math/log.h"
#include "math/statistical_coefficients.h"

#define SQRT_2 BY_PRECISION(0x1.6a09e6p+0f, 0x1.6a09e667f3bcdp+0)
#define SQRT_2_LOW BY_PRECISION(0x1.9fcef4p-26f, -0x1.bdd3413b26456p-54)

// erfinv(t) times `scale`, given 1 - |t| and 1 - t^2 as well: in a tail, t itself may have rounded to 1.
CT_COLD vec scaled_erfinv(v_pair t, vec distance, vec complement, elem scale, elem scale_low) {
    mask in_tail = v_lt(distance, v_splat(0x1p-10f));
    vec w = -v_log(v_select(in_tail, distance, complement)), ratio = POLYNOMIAL(w - 2, ERFINV_CENTRAL);
    if (m_any(in_tail)) {
        vec root = v_sqrt(w), tail = v_fma(root, POLYNOMIAL(1 / v_sqrt(root) - 0.375f, ERFINV_TAIL), root);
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
    return scaled_erfinv(t, 2 * v_min(p, 1 - p), 4 * v_fma(-p, p, p), SQRT_2, SQRT_2_LOW);
}
