// x^y = exp(y log x). The exponential magnifies an error in its argument up to 745 times, so that is kept as a pair.
#pragma once

#include "math/exact.h"
#include "math/exp.h"

#define THIRD BY_PRECISION(0x1.555556p-2f, 0x1.5555555555555p-2)
#define THIRD_LOW BY_PRECISION(-0x1.555556p-27f, 0x1.5555555555555p-56)

// atanh(f / (2 + f)), which is log1p(f) / 2, for 1 + f between sqrt(1/2) and sqrt(2). `low` may be 2^-12 of `high`.
CT_INLINE v_pair half_log1p_pair(vec f) {
    v_pair divisor = v_exact_sum(v_splat(2), f);
    vec inverse = 1 / divisor.high, s = f * inverse;
    vec s_low = v_fma(-s, divisor.low, v_fma(-s, divisor.high, f)) * inverse;
    v_pair square = v_exact_product(s, s), cube = v_exact_product(s, square.high);
    v_pair third = v_exact_product(cube.high, v_splat(THIRD)), sum = v_exact_sum(s, third.high);
    vec z = square.high, slope = v_fma(z, z, z) + 1;
    vec low = v_fma(v_fma(s, square.low, cube.low), v_splat(THIRD), v_fma(cube.high, v_splat(THIRD_LOW), third.low));
    low = v_fma(s_low, slope, low + sum.low);
    return (v_pair){sum.high, v_fma(cube.high * z, POLYNOMIAL(z, ATANH_TAIL), low)};
}

// log(x), to 10 more bits than a float has. `low` is unspecified unless `high` is finite.
CT_INLINE v_pair log_pair(vec x) {
    vec e, m = v_split(x, &e);
    mask halves = v_gt(m, v_splat((elem)1.41421356));
    e = v_select(halves, e + 1, e);
    v_pair half = half_log1p_pair(v_select(halves, m * (elem)0.5, m) - 1);
    v_pair octaves = v_exact_product(e, v_splat(LN2)), sum = v_exact_sum(octaves.high, 2 * half.high);
    sum = v_exact_sum(sum.high, v_fma(half.low, v_splat(2), v_fma(e, v_splat(LN2_LOW), octaves.low + sum.low)));
    return (v_pair){v_select(v_isfinite(e), sum.high, e), sum.low};
}

// Only the last addition loses much, so that a power which a float can hold, such as 10^3, is exact.
CT_INLINE vec exp_of_pair(v_pair x) {
    vec limited = v_within(x.high, EXP_LIMIT), n = v_nearest_multiple(limited, LOG2_E);
    vec high = v_fma(n, v_splat(-LN2), limited);
    vec low = v_fma(n, v_splat(-LN2_LOW), v_select(v_eq(limited, x.high), x.low, v_zero())), r = high + low;
    v_pair leading = v_exact_sum(v_splat(1), high);
    vec unscaled = leading.high + v_fma(r * r, POLYNOMIAL(r, EXPM1_TAIL), leading.low + low);
    return v_scale(unless_vanishing(unscaled, limited, EXP_LIMIT), n);
}

// The special cases are those of C's pow.
CT_INLINE vec v_pow(vec x, vec y) {
    v_pair log = log_pair(v_abs(x)), product = v_exact_product(y, log.high);
    vec result = exp_of_pair((v_pair){product.high, v_fma(y, log.low, product.low)});
    result = v_select(m_or(v_eq(y, v_zero()), v_eq(v_abs(x), v_splat(1))), v_splat(1), result);
    if (!m_any(i_lt(v_bits(x), i_splat(0))))
        return result;
    vec half = y * (elem)0.5;
    mask whole = v_eq(v_rint(y), y), odd = m_and(whole, v_ne(v_rint(half), half));
    mask undefined = m_and(m_not(whole), m_and(v_lt(x, v_zero()), v_isfinite(x)));
    return v_select(undefined, v_splat(__builtin_nanf("")), v_select(odd, v_copysign(result, x), result));
}
