// Products of huge and tiny factors, in float64. Their logarithms are summed as pairs, and exp is taken once.
#pragma once

#include "math/cold.h"
#include "math/pow.h"
#include "math/statistical_coefficients.h"

#define SQRT_2_PI 2.50662827463100050242

CT_INLINE v_pair pair_of(vec x) { return (v_pair){x, v_zero()}; }

// Of any two sizes, but finite.
CT_COLD v_pair pair_sum(v_pair a, v_pair b) {
    vec sum = a.high + b.high, part = sum - a.high;
    return v_exact_sum(sum, ((a.high - (sum - part)) + (b.high - part)) + (a.low + b.low));
}

CT_INLINE v_pair pair_times(v_pair a, vec factor) {
    v_pair product = v_exact_product(a.high, factor);
    return (v_pair){product.high, v_fma(a.low, factor, product.low)};
}

CT_COLD v_pair long_log(vec x) { return log_pair(x); }

// factor exp(x), for a factor >= 0. Neither overflows or underflows alone.
CT_COLD vec times_exp(vec factor, v_pair x) {
    vec limited = v_within(x.high, 2 * EXP_LIMIT), n = v_nearest_multiple(limited, LOG2_E), e;
    vec low = v_fma(n, v_splat(-LN2_LOW), v_select(v_eq(limited, x.high), x.low, v_zero()));
    vec unscaled = v_split(factor, &e) * exp_reduced(v_fma(n, v_splat(-LN2), limited) + low);
    return v_select(v_isfinite(e), v_scale(unscaled, v_within(n + e, 1200)), factor);
}

// log(gamma(a + 1) / (sqrt(2 pi a) (a / e)^a)), for a >= 12.
CT_INLINE vec stirling_excess(vec a) { return POLYNOMIAL(1 / (a * a), STIRLING_SERIES) / a; }
