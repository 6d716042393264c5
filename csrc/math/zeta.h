// The Hurwitz zeta function, and the polygamma functions made of it, in float64. docs/accuracy.md has measured errors.
#pragma once

#include "math/log.h"
#include "math/long_exponent.h"

enum { ZETA_TERMS = 9, ZETA_CORRECTIONS = sizeof EULER_MACLAURIN / sizeof(double), EXACT_FACTORIALS_TO = 22 };

// (1 + k / q)^-s. Its relative error grows with its logarithm, but then it counts for little beside the first term, 1.
CT_INLINE vec zeta_term(vec s, vec q, double k) { return v_exp_nonpositive(-s * v_log1p(k / q)); }

// The same without that error, for the term that the integral is a multiple of: near s = 1 that outweighs the rest.
CT_INLINE vec precise_zeta_term(vec s, vec q, double k) {
    v_pair base = pair_sum(pair_of(v_splat(1)), pair_of(v_min(v_splat(0x1p1000), k / q)));
    return times_exp(v_splat(1), pair_times(pair_sum(long_log(base.high), pair_of(base.low / base.high)), -s));
}

// factor exp(exponent) zeta(s, q), for s > 1 and q > 0: some terms, and the Euler-Maclaurin formula for the rest.
CT_COLD vec zeta_positive(vec s, vec q, vec factor, v_pair exponent) {
    vec w = q + (double)ZETA_TERMS, inverse = 1 / w, corrections = v_zero();
    NOT_UNROLLED
    for (int j = ZETA_CORRECTIONS - 1; j >= 0; j--) {
        vec ratio = ((s + (2.0 * j + 1)) * inverse) * ((s + (2.0 * j + 2)) * inverse);
        corrections = v_fma(corrections, ratio, v_splat(EULER_MACLAURIN[j]));
    }
    vec last = precise_zeta_term(s, q, ZETA_TERMS),
        sum = v_grad_mul(last, v_fma(corrections, s * inverse, v_splat(0.5)));
    NOT_UNROLLED
    for (int k = ZETA_TERMS - 1; k > 0; k--)
        sum += zeta_term(s, q, k);
    // The integral is about q times as large as a term. So a large q is divided out, and goes into the power.
    mask large = v_gt(q, v_splat(0x1p50));
    vec unit = v_select(large, q, v_splat(1));
    sum = (1 + sum) / unit + v_grad_mul(last, w / unit / (s - 1));
    vec result = times_exp(factor * sum, pair_sum(exponent, pair_times(long_log(q), v_select(large, 1 - s, -s))));
    return v_select(v_isfinite(q), result, 1 / q);
}

// The same for any q. If that is negative s must be an integer, and the negative terms are the difference of two zetas.
CT_COLD vec zeta_times(vec s, vec q, vec factor, v_pair exponent) {
    const vec infinity = v_splat(__builtin_inff());
    s = v_min(v_splat(0x1p1000), s);
    mask left = v_le(q, v_zero());
    vec result = zeta_positive(s, v_select(left, q - v_floor(q), q), factor, exponent);
    if (!m_any(left))
        return result;
    vec near = zeta_positive(s, v_ceil(q) - q, factor, exponent), beyond = zeta_positive(s, 1 - q, factor, exponent);
    mask even = v_eq(v_rint(0.5 * s), 0.5 * s), symmetric = v_eq(q - v_floor(q), v_splat(0.5));
    vec both = v_select(even, (near - beyond) + result, v_select(symmetric, v_zero(), result - near) + beyond);
    both = v_select(v_eq(v_rint(s), s), both, v_splat(__builtin_nanf("")));
    return v_select(left, v_select(m_and(v_eq(v_floor(q), q), v_eq(s, s)), infinity, both), result);
}

CT_INLINE vec v_zeta(vec s, vec q) {
    vec otherwise = v_select(v_eq(s, v_splat(1)), v_splat(__builtin_inff()), v_splat(__builtin_nanf("")));
    return v_select(v_gt(s, v_splat(1)), zeta_times(s, q, v_splat(1), pair_of(v_zero())), otherwise);
}

// (-1)^(n + 1) n! zeta(n + 1, x), for an integer n >= 1.
CT_INLINE vec v_polygamma(vec x, vec n) {
    mask exact = v_le(n, v_splat(EXACT_FACTORIALS_TO));
    vec factor = v_splat(1), steps = v_select(exact, n, v_zero());
    v_pair exponent = pair_of(v_zero());
    for (double k = 2; m_any(v_ge(steps, v_splat(k))); k++)
        factor = v_select(v_ge(steps, v_splat(k)), factor * k, factor);
    if (!m_all(exact)) {
        v_pair stirling = pair_sum(pair_times(long_log(n), n + 0.5), v_exact_sum(-n, stirling_excess(n)));
        exponent = (v_pair){v_select(exact, v_zero(), stirling.high), v_select(exact, v_zero(), stirling.low)};
        factor = v_select(exact, factor, v_splat(SQRT_2_PI));
    }
    vec size = zeta_times(n + 1, x, factor, exponent);
    return v_select(v_eq(v_rint(0.5 * n), 0.5 * n), -size, size);
}
