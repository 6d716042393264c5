// The inverse hyperbolic functions. Each is the logarithm of an expression that is near 1 where the result is small, so
// the expression is kept as a pair. Then little is added to the logarithm's own error.
#pragma once

#include "math/log.h"

// From here on x + sqrt(x^2 +- 1) is 2 x, to well within the precision, and the square may overflow.
#define FAR_FROM_ONE ((elem)0x1p28)

// log((high + low) 2^doublings), for a `high` from 1 up, or NaN. `low` is within a few of its ULPs, and is 0 from 2^60
// on.
CT_INLINE vec log_from_one_up(v_pair x, vec doublings) {
    vec e, m = v_split(x.high, &e);
    v_pair f = v_exact_sum(m - 1, x.low * v_power_of_two(-v_min(e, v_splat(60))));
    vec tail = log_tail(f.high) + v_fma(-f.high, f.low, f.low); // f.low / (1 + f.high), nearly
    e += doublings;
    return v_fma(e, v_splat(LN2), f.high + v_fma(v_or_zero(v_isfinite(e), e), v_splat(LN2_LOW), tail));
}

// 1 + x, for x >= 0.
CT_INLINE v_pair one_plus(v_pair x) {
    v_pair sum = v_exact_sum(v_max(v_splat(1), x.high), v_min(v_splat(1), x.high));
    return (v_pair){sum.high, sum.low + x.low};
}

// log(x + sqrt(square)), for x >= 0 and a square of x^2 +- 1.
CT_INLINE vec log_with_root(vec x, v_pair square) {
    vec root = v_sqrt(square.high);
    vec root_low = v_or_zero(v_gt(root, v_zero()), (v_fma(-root, root, square.high) + square.low) / (2 * root));
    v_pair sum = v_exact_sum(v_max(x, root), v_min(x, root));
    mask near = v_lt(x, v_splat(FAR_FROM_ONE));
    return log_from_one_up((v_pair){v_select(near, sum.high, x), v_or_zero(near, sum.low + root_low)},
                           v_select(near, v_zero(), v_splat(1)));
}

CT_INLINE vec v_asinh(vec x) { return v_copysign(log_with_root(v_abs(x), one_plus(v_exact_product(x, x))), x); }

CT_INLINE vec v_acosh(vec x) {
    v_pair square = v_exact_product(x, x), less_one = v_exact_sum(square.high, v_splat(-1));
    vec result = log_with_root(x, v_exact_sum(less_one.high, less_one.low + square.low));
    return v_select(v_ge(x, v_splat(1)), result, v_splat(__builtin_nanf("")));
}

// log(1 + 2 |x| / (1 - |x|)) / 2
CT_INLINE vec v_atanh(vec x) {
    vec size = v_abs(x);
    v_pair gap = v_exact_sum(v_splat(1), -size);
    vec ratio = 2 * size / gap.high, rest = v_fma(-ratio, gap.low, v_fma(-ratio, gap.high, 2 * size));
    vec inside = log_from_one_up(one_plus((v_pair){ratio, rest / gap.high}), v_zero()) * (elem)0.5;
    vec outside = v_select(v_eq(size, v_splat(1)), v_splat(__builtin_inff()), v_splat(__builtin_nanf("")));
    return v_copysign(v_select(v_lt(size, v_splat(1)), inside, outside), x);
}
