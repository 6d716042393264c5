// The draws that take a varying number of random words: gamma, Poisson, binomial and von Mises.
//
// Note [Keyed draws]: each element takes one uniform float64 from Note [Random stream], its key, and is then a plain
// pointwise function of that and its parameters. The key seeds a SplitMix64 sequence (Steele et al., "Fast splittable
// pseudorandom number generators"). Attempt n of a method reads the same words of it in every lane, and a lane keeps
// the first value that it accepts, so an element does not depend on its neighbours. Invalid parameters give NaN.
#include "math/circular.h"
#include "math/gamma.h"
#include "ops/map/kernels/keyed_draws_ops.h"
#include "ops/map/kernels/map_loop.h"

#define OUT_OF_LINE static __attribute__((noinline))
#define NOT_A_NUMBER v_splat(__builtin_nan(""))

// Every method accepts more than 6 attempts in 10, so all of these fail less than once in 10^25 draws.
enum { ATTEMPTS = 64, MOST_TERMS = 256 };

CT_INLINE uvec scrambled(uvec z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

CT_INLINE uvec seeded(vec key) { return scrambled((uvec)v_bits(key)); }
CT_INLINE uvec next_word(uvec *state) { return scrambled(*state += 0x9e3779b97f4a7c15u); }

// The leading 52 bits as a fraction, centred so that neither 0 nor 1 occurs.
CT_INLINE vec open_fraction(uvec word) { return v_from_bits(v_bits(v_splat(1)) | (ivec)(word >> 12)) - (1 - 0x1p-53); }
CT_INLINE vec next_uniform(uvec *state) { return open_fraction(next_word(state)); }

// The sine of a uniform angle, or after one more quarter its cosine. The lowest bits choose the quadrant.
CT_INLINE vec sine_of_word(uvec word, uelem quarters) {
    return sine_of_reduced(word + quarters, (open_fraction(word) - 0.5) * HALF_PI);
}

OUT_OF_LINE vec logarithm(vec x) { return v_log(x); }
OUT_OF_LINE vec log_one_plus(vec x) { return v_log1p(x); }
OUT_OF_LINE vec exponential(vec x) { return v_exp(x); }

// The logarithm of a standard gamma value, which stays finite where a small shape makes the value underflow. The method
// is Marsaglia and Tsang's ("A simple method for generating gamma variables").
OUT_OF_LINE vec op_log_gamma_draw(vec key, vec shape) {
    uvec state = seeded(key);
    const mask valid = v_gt(shape, v_zero()), small = v_lt(shape, v_splat(1));
    const vec boost = next_uniform(&state), d = v_select(small, shape + 1, shape) - 1.0 / 3, c = 1 / (3 * v_sqrt(d));
    vec kept = v_zero();
    mask pending = m_and(valid, v_isfinite(shape));
    for (int attempt = 0; attempt < ATTEMPTS && m_any(pending); attempt++) {
        vec radius = v_sqrt(-2 * logarithm(next_uniform(&state))), z = radius * sine_of_word(next_word(&state), 0);
        vec t = c * z, log_root = log_one_plus(t);
        // d (1 - v + log(v)) + z^2 / 2 at v = (1 + t)^3, with the terms that cancel taken out.
        vec series = -0.75 * (t * t) * (t * t), direct = 3 * (log_root - t) + t * t * (1.5 - t);
        vec bound = d * v_select(v_lt(v_abs(t), v_splat(0x1p-16)), series, direct);
        mask accepted = m_and(pending, v_lt(logarithm(next_uniform(&state)), bound));
        kept = v_select(accepted, 3 * log_root, kept);
        pending = m_and(pending, m_not(accepted));
    }
    vec result = logarithm(d) + kept;
    if (m_any(small)) // gamma(a) = gamma(a + 1) u^(1 / a)
        result = v_select(small, result + logarithm(boost) / shape, result);
    return v_select(valid, result, NOT_A_NUMBER);
}

// For a large shape a, and y = log(x / a), the slope s solves a (e^y - 1) s = y + log(a) - digamma(a) + ds/dy. Row k
// has the Taylor coefficients in y of its term in 1 / a^(k + 1); the first is y / (e^y - 1).
#define ASYMPTOTIC_FROM 50
// clang-format off
static const double SLOPE_TERMS[][11] = {
    {1, -1.0 / 2, 1.0 / 12, 0, -1.0 / 720, 0, 1.0 / 30240, 0, -8.2671957672e-7, 0, 2.0876756988e-8},
    {1.0 / 6, -1.0 / 12, 1.0 / 120, 1.0 / 360, -1.0 / 2016, -1.0 / 10080, 1.0 / 43200, 3.30688e-6, -9.39454e-7},
    {1.0 / 60, 0, -1.0 / 210, 1.0 / 840, 1.0 / 5040, -1.0 / 10080, -4.20875e-6, 5.71188e-6},
    {-1.0 / 105, 1.0 / 120, -1.0 / 560, -1.0 / 1680, 3.02128e-4, 6.31313e-6, -2.41541e-5},
    {-1.0 / 280, 0, 1.80375e-3, -7.21501e-4},
};
// clang-format on

// The derivative of log(x) in the shape a, at a fixed quantile: -(dP/da) / (x density(x)). The series of P gives the
// sum over k of x^k (digamma(a + k + 1) - log(x)) / (a (a + 1) ... (a + k)). Its terms cancel in the upper tail, by
// about as much as a draw there is rare.
OUT_OF_LINE vec op_log_gamma_slope(vec shape, vec log_x) {
    const mask large = v_ge(shape, v_splat(ASYMPTOTIC_FROM));
    vec far = v_zero(), sum = v_zero();
    if (m_any(large)) {
        const vec y = log_x - logarithm(shape), inverse = 1 / shape;
        NOT_UNROLLED
        for (int k = sizeof SLOPE_TERMS / sizeof *SLOPE_TERMS; k--;)
            far = (far + POLYNOMIAL(y, SLOPE_TERMS[k])) * inverse;
    }
    if (!m_all(large)) {
        const vec x = exponential(log_x), negligible = 0x1p-56 / shape;
        vec term = 1 / shape, weight = v_digamma(shape + 1) - log_x;
        mask pending = m_not(large);
        for (int k = 1; k < MOST_TERMS && m_any(pending); k++) {
            sum = v_select(pending, v_fma(term, weight, sum), sum);
            vec inverse = 1 / (shape + (double)k);
            term = v_or_zero(pending, term * (x * inverse));
            weight += inverse;
            pending = m_and(pending, v_gt(term, negligible));
        }
    }
    return v_select(large, far, sum);
}

// Counts with a smaller mean are drawn by inversion.
#define REJECTION_FROM 10

// Walks up from 0, whose probability is `chance`. That of k + 1 is (top - step k) / (k + 1) times that of k.
OUT_OF_LINE vec count_by_inversion(vec key, mask pending, vec chance, vec top, vec step) {
    uvec state = seeded(key);
    vec rest = next_uniform(&state), count = v_zero();
    for (double k = 0; k < MOST_TERMS && m_any(pending); k++) {
        rest -= chance;
        chance = v_or_zero(pending, chance * ((top - step * k) * (1 / (k + 1))));
        pending = m_and(v_gt(rest, v_zero()), v_gt(chance, v_splat(0x1p-64)));
        count += v_or_zero(pending, v_splat(1));
    }
    return count;
}

// The logarithm of a Poisson probability, around Stirling's formula at m = k + 1, so that no large terms cancel.
OUT_OF_LINE vec log_poisson(vec k, vec mean) {
    const vec m = k + 1, excess = m - mean, inverse = 1 / m, log_m = logarithm(m);
    const double half_log_two_pi = 0.91893853320467274178;
    vec rest = v_fma(inverse, POLYNOMIAL(inverse * inverse, STIRLING_TAIL), v_splat(half_log_two_pi));
    const mask small = m_and(v_gt(m, v_zero()), v_lt(m, v_splat(STIRLING_FROM)));
    if (m_any(small)) {
        vec factorial = v_splat(1);
        for (double factor = 2; factor < STIRLING_FROM; factor++)
            factorial = v_select(v_ge(k, v_splat(factor)), factorial * factor, factorial);
        rest = v_select(small, logarithm(factorial) - (m - 0.5) * log_m + m, rest);
    }
    return (excess - k * log_one_plus(excess / mean)) - (0.5 * log_m + rest);
}

// A hat of Hormann's transformed rejection ("The transformed rejection method for generating Poisson random variables",
// and "The generation of binomial random variates"), over the counts of a Poisson distribution with that `mean`. If
// `is_binomial`, they are weighted by the Poisson probability that the rest of the `trials` are `failures` on average.
typedef struct {
    vec a, b, centre, log_height, mean, trials, failures;
    bool is_binomial;
} count_hat;

CT_INLINE vec log_weight(const count_hat *hat, vec k) {
    vec own = log_poisson(k, hat->mean);
    return hat->is_binomial ? own + log_poisson(hat->trials - k, hat->failures) : own;
}

OUT_OF_LINE vec count_by_rejection(vec key, mask pending, const count_hat *hat) {
    uvec state = seeded(key);
    vec count = v_floor(hat->centre);
    pending = m_and(pending, v_lt(hat->mean, v_splat(0x1p104))); // beyond, the deviation is less than an ULP
    for (int attempt = 0; attempt < ATTEMPTS && m_any(pending); attempt++) {
        vec u = next_uniform(&state) - 0.5, inverse = 1 / (0.5 - v_abs(u));
        vec k = v_floor((2 * hat->a * inverse + hat->b) * u + hat->centre);
        vec level = hat->log_height + logarithm(next_uniform(&state) / (hat->a * inverse * inverse + hat->b));
        mask inside = m_and(pending, m_and(v_ge(k, v_zero()), v_le(k, hat->trials)));
        mask accepted = m_and(inside, v_le(level, log_weight(hat, k)));
        count = v_select(accepted, k, count);
        pending = m_and(pending, m_not(accepted));
    }
    return count;
}

OUT_OF_LINE vec op_poisson_draw(vec key, vec rate) {
    const mask large = v_ge(rate, v_splat(REJECTION_FROM)), small = m_and(v_ge(rate, v_zero()), m_not(large));
    vec count = NOT_A_NUMBER;
    if (m_any(small))
        count = v_select(small, count_by_inversion(key, small, exponential(-rate), rate, v_zero()), count);
    if (m_any(large)) {
        const vec b = 0.931 + 2.53 * v_sqrt(rate), log_height = logarithm(1.1239 + 1.1328 / (b - 3.4));
        const count_hat hat = {0.02483 * b - 0.059, b, rate + 0.43, log_height, rate, v_splat(__builtin_inf())};
        count = v_select(large, count_by_rejection(key, large, &hat), count);
    }
    return count;
}

// It counts the rarer of the two outcomes.
OUT_OF_LINE vec op_binomial_draw(vec key, vec trials, vec chance) {
    const mask flipped = v_gt(chance, v_splat(0.5));
    const vec p = v_select(flipped, 1 - chance, chance), q = 1 - p, mean = trials * p;
    const mask valid = m_and(m_and(v_ge(trials, v_zero()), v_isfinite(trials)), v_ge(p, v_zero()));
    const mask large = m_and(valid, v_ge(mean, v_splat(REJECTION_FROM))), small = m_and(valid, m_not(large));
    vec count = NOT_A_NUMBER;
    if (m_any(small)) {
        const vec none = exponential(trials * log_one_plus(-p)), odds = p / q;
        count = v_select(small, count_by_inversion(key, small, none, trials * odds, odds), count);
    }
    if (m_any(large)) {
        const vec deviation = v_sqrt(mean * q), b = 1.15 + 2.53 * deviation;
        count_hat hat = {0.0248 * b + 0.01 * p - 0.0873, b, mean + 0.5, v_zero(), mean, trials, trials - mean, true};
        hat.log_height = logarithm((2.83 + 5.1 / b) * deviation) + log_weight(&hat, v_floor(mean + p));
        count = v_select(large, count_by_rejection(key, large, &hat), count);
    }
    return v_select(flipped, trials - count, count);
}

// The tangent of half a von Mises angle. A Cauchy value of scale 1 / sqrt(1 + 4 kappa) is proposed for it. The ratio of
// the two densities is then e^-z (1 + 2 z), for z = 2 kappa sin(angle / 2)^2, which is largest at z = 1/2.
OUT_OF_LINE vec op_von_mises_draw(vec key, vec kappa) {
    uvec state = seeded(key);
    const mask valid = v_ge(kappa, v_zero());
    const vec scale = 0.5 / v_sqrt(0.25 + kappa);
    vec kept = v_zero();
    mask pending = m_and(valid, v_isfinite(kappa));
    for (int attempt = 0; attempt < ATTEMPTS && m_any(pending); attempt++) {
        uvec turn = next_word(&state);
        vec t = scale * (sine_of_word(turn, 0) / sine_of_word(turn, 1)), z = 2 * (kappa * t * t) / (1 + t * t);
        mask accepted = m_and(pending, v_lt(next_uniform(&state), (0.5 + z) * exponential(0.5 - z)));
        kept = v_select(accepted, t, kept);
        pending = m_and(pending, m_not(accepted));
    }
    return v_select(valid, kept, NOT_A_NUMBER);
}

CT_KEYED_DRAWS_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(keyed_draws) = {{CT_KEYED_DRAWS_OPS(MAP_ENTRY)}};
