// The logistic function and its kin. They take the exponential of -|x| alone, which cannot overflow.
#pragma once

#include "math/log.h"

CT_INLINE vec exp_of_minus_abs(vec x) { return v_exp_nonpositive(-v_abs(x)); }

CT_INLINE vec v_sigmoid(vec x) {
    vec e = exp_of_minus_abs(x);
    return v_select(v_gt(x, v_zero()), v_splat(1), e) / (1 + e);
}

// log(1 + exp(x)) - max(x, 0)
CT_INLINE vec v_softplus_excess(vec x) { return v_log1p(exp_of_minus_abs(x)); }

// x sigmoid(x). It is scaled last, since it is still normal where the sigmoid is not.
CT_INLINE vec v_silu(vec x) {
    vec n, unscaled = v_exp_unscaled(v_max(v_splat(-EXP_LIMIT), -v_abs(x)), &n);
    unscaled = unless_vanishing(unscaled, -v_abs(x), EXP_LIMIT);
    mask negative = v_lt(x, v_zero());
    vec numerator = v_select(negative, v_max(v_splat(-EXP_LIMIT), x) * unscaled, x);
    return v_scale(numerator / (1 + v_scale_down(unscaled, n)), v_select(negative, n, v_zero()));
}

// log(x / (1 - x)). The rounded quotient only chooses e; f comes from a difference, which keeps its digits near 1/2.
CT_INLINE vec v_logit(vec x) {
    v_pair rest = v_exact_sum(v_splat(1), -x);
    vec e;
    v_split(x / rest.high, &e);
    vec f = ((v_scale(x, -e) - rest.high) - rest.low) / rest.high;
    return log_of_parts(e, v_select(v_isfinite(e), f, v_zero()));
}
