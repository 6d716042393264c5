// The regularised incomplete gamma functions P(a, x) and Q = 1 - P, in float64. docs/accuracy.md has measured errors.
//
// One of the two is computed, as a multiple of x^a exp(-x) / gamma(a + 1), and the other is 1 less that. No expansion
// waits to converge: its length follows from the lane's own a and x, and is at most 116 steps.
#pragma once

#include "math/log.h"
#include "math/long_exponent.h"
#include "math/normal.h"

#define LARGE_SHAPE 12

// factor exp(exponent)
typedef struct {
    vec factor;
    v_pair exponent;
} long_product;

// log(gamma(1 + t)), for |t| <= 1/2.
CT_COLD vec lgamma1p(vec t) { return v_fma(t, t, -t) * POLYNOMIAL(t, LGAMMA_AT_1); }

// r - 1 - log(r), for r = x / a. Near 1 its terms cancel, and then a magnifies what is left.
CT_COLD v_pair gamma_rate(vec a, vec x) {
    vec r = v_max(v_splat(0x1p-1000), x / a),
        lost = v_select(v_gt(r, v_splat(0x1p-1000)), v_fma(-r, a, x) / x, v_zero());
    v_pair rate = pair_sum(pair_sum(pair_of(r), pair_of(v_splat(-1))), pair_times(long_log(r), v_splat(-1)));
    return pair_sum(rate, pair_of(lost * v_fma(lost, v_splat(0.5), r - 1)));
}

// x^a exp(-x) / gamma(a + 1), for finite positive operands. For a large a, the exponent is -a gamma_rate(a, x).
CT_COLD long_product poisson_term(vec a, vec x) {
    mask small = v_lt(a, v_splat(LARGE_SHAPE));
    long_product term = {a, pair_of(a)};
    if (!m_all(small)) {
        term.factor = v_exp_nonpositive(-stirling_excess(a)) / (SQRT_2_PI * v_sqrt(a));
        term.exponent = pair_times(gamma_rate(a, x), -a);
    }
    if (!m_any(small))
        return term;
    vec steps = v_select(small, v_rint(a), v_zero()), t = v_select(small, a - steps, v_zero()), rising = v_splat(1);
    for (double k = 1; m_any(v_ge(steps, v_splat(k))); k++)
        rising = v_select(v_ge(steps, v_splat(k)), rising * (t + k), rising);
    v_pair power = pair_sum(pair_times(long_log(x), a), pair_of(-x)), own = pair_sum(power, pair_of(-lgamma1p(t)));
    return (long_product){v_select(small, 1 / rising, term.factor),
                          {v_select(small, own.high, term.exponent.high), v_select(small, own.low, term.exponent.low)}};
}

// P over the Poisson term: 1 + x / (a + 1) (1 + x / (a + 2) (1 + ...)).
CT_INLINE vec lower_series(mask wanted, vec a, vec x) {
    vec steps = v_select(wanted, 20 + 3 * v_min(x, v_splat(LARGE_SHAPE)), v_zero()), sum = v_splat(1);
    for (double k = 20 + 3 * LARGE_SHAPE; k > 0; k--)
        if (m_any(v_ge(steps, v_splat(k))))
            sum = v_select(v_ge(steps, v_splat(k)), v_fma(x / (a + k), sum, v_splat(1)), sum);
    return sum;
}

// Q over the Poisson term, for x >= 1: Legendre's continued fraction, from the bottom up.
CT_INLINE vec upper_fraction(mask wanted, vec a, vec x) {
    vec steps = v_select(wanted, 16 + 100 / x, v_zero()), gap = x - a, rest = v_zero();
    for (double k = 116; k > 0; k--)
        if (m_any(v_ge(steps, v_splat(k))))
            rest = v_select(v_ge(steps, v_splat(k)), k * ((a - k) / (gap + (2 * k + 1) + rest)), rest);
    return a / (gap + 1 + rest);
}

// Q for a and x below 1, where 1 - P would cancel: 1 - x^a / gamma(a + 1) (1 + a sum((-x)^k / (k! (a + k)))).
CT_INLINE vec upper_near_origin(vec a, vec x) {
    vec sum = v_zero(), steps = v_rint(a), t = a - steps;
    NOT_UNROLLED
    for (double k = 19; k > 0; k--)
        sum = x * (1 / k) * (1 / (a + k) - sum);
    vec excess = v_expm1(v_fma(a, v_log(x), -v_fma(steps, v_log1p(t), lgamma1p(t))));
    return v_fma(a * sum, 1 + excess, -excess);
}

// Temme's uniform expansion, for a large a and |eta| <= 1: Q = erfc(eta sqrt(a / 2)) / 2 + the Poisson term times this.
// Each coefficient follows from the one two places on, by an integration by parts.
CT_INLINE vec uniform_correction(vec a, vec eta) {
    vec inverse = 1 / a, sum = v_zero(), next = v_zero(), after_next = v_zero();
    NOT_UNROLLED
    for (int n = (int)(sizeof UNIFORM_SERIES / sizeof(double)) - 1; n > 0; n--) {
        vec coefficient = v_fma((n + 1.0) * inverse, after_next, v_splat(UNIFORM_SERIES[n]));
        sum = v_fma(sum, eta, coefficient);
        after_next = next;
        next = coefficient;
    }
    return sum;
}

CT_INLINE mask is_ordinary(vec x) { return m_and(v_gt(x, v_zero()), v_isfinite(x)); }

// Q if `upper`, or else P.
CT_COLD vec incomplete_gamma(bool upper, vec a, vec x) {
    const vec one = v_splat(1);
    mask ordinary = m_and(is_ordinary(a), is_ordinary(x)), is_upper = v_ge(x, v_max(a, one));
    long_product term = poisson_term(a, x);
    vec eta = v_sqrt(v_abs(term.exponent.high) / a * 2), factor = one;
    mask uniform = m_and(ordinary, m_and(v_ge(a, v_splat(LARGE_SHAPE)), v_le(eta, one)));
    mask by_fraction = m_and(m_and(ordinary, m_not(uniform)), is_upper);
    mask by_series = m_and(m_and(ordinary, m_not(uniform)), m_not(is_upper));
    if (m_any(by_series))
        factor = term.factor * lower_series(by_series, a, x);
    if (m_any(by_fraction))
        factor = v_select(by_fraction, term.factor * upper_fraction(by_fraction, a, x), factor);
    if (m_any(uniform)) {
        vec sign = v_select(is_upper, one, -one), leading = 0.5 * erfcx_nonnegative(v_sqrt(v_abs(term.exponent.high)));
        factor = v_select(uniform, v_fma(sign * term.factor, uniform_correction(a, sign * eta), leading), factor);
    }
    vec tail = v_min(one, times_exp(factor, term.exponent));
    vec result = v_select(upper ? is_upper : m_not(is_upper), tail, 1 - tail);
    mask near_origin = m_and(by_series, v_lt(a, one));
    if (upper && m_any(near_origin))
        result = v_select(near_origin, upper_near_origin(a, x), result);
    // At 0 and infinity the larger operand decides.
    mask defined = m_and(m_and(v_ge(a, v_zero()), v_ge(x, v_zero())), v_ne(a, x));
    vec limit = v_select(upper ? v_lt(x, a) : v_gt(x, a), one, v_zero());
    return v_select(ordinary, result, v_select(defined, limit, v_splat(__builtin_nanf(""))));
}

CT_INLINE vec v_igamma(vec a, vec x) { return incomplete_gamma(false, a, x); }
CT_INLINE vec v_igammac(vec a, vec x) { return incomplete_gamma(true, a, x); }

// x^(a - 1) exp(-x) / gamma(a), the derivative of P in x.
CT_INLINE vec v_gamma_density(vec a, vec x) {
    long_product term = poisson_term(a, x);
    vec density = times_exp(term.factor * a, pair_sum(term.exponent, pair_times(long_log(x), v_splat(-1))));
    density = v_select(v_lt(term.exponent.high, v_splat(-0x1p12)), v_zero(), density);
    vec at_zero = v_select(v_lt(a, v_splat(1)), v_splat(__builtin_inff()), v_or_zero(v_eq(a, v_splat(1)), a));
    vec limit = v_or_zero(m_and(v_eq(x, v_zero()), v_gt(a, v_zero())), at_zero);
    limit = v_select(m_and(v_ge(a, v_zero()), v_ge(x, v_zero())), limit, v_splat(__builtin_nanf("")));
    return v_select(m_and(is_ordinary(a), is_ordinary(x)), density, limit);
}
