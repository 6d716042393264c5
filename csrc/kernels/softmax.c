// softmax, log_softmax and logsumexp.
//
// Rounding x - max would cost up to 64 ULP in its exponential. So where the maximum is moderate, nothing is subtracted
// from x, and the maximum comes off the result's exponent instead. Where it is large, x - max is exact if it matters.
#include "kernels/sweep.h"
#include "math/log.h"

enum { MAXIMUM, SHIFT, TOP, TOP_EXPONENT, FACTOR, FACTOR_LOW, LOG_SUM };
enum { G_SUM };

#define MODERATE (2 * EXP_LIMIT)
#define LARGEST BY_PRECISION(FLT_MAX, DBL_MAX)

// A NaN is passed over here, and shows in the sum.
CT_INLINE void maximum(const site *s, tally *t) { t->narrow[0] = v_max(load_x(s), t->narrow[0]); }
SWEEP(maximum, PEAK, 1)

static void settle_maximum(const ct_lines *shared) {
    const ct_lines l = *shared;
    for (int64_t at = 0; at < l.count; at += LANES) {
        vec largest = v_narrow(w_load(l.totals + at).part) + 0; // which zero won depends on the layout
        mask moderate = v_lt(v_abs(largest), v_splat(MODERATE));
        vec top = v_select(moderate, largest, v_zero());
        v_store(stats_of(&l, MAXIMUM) + at, largest);
        v_store(stats_of(&l, SHIFT) + at, v_select(moderate, v_zero(), v_within(largest, LARGEST)));
        v_store(stats_of(&l, TOP) + at, top);
        v_store(stats_of(&l, TOP_EXPONENT) + at, v_nearest_multiple(top, LOG2_E));
    }
}

// exp(x) / 2^top_exponent, for x <= top. What would underflow is made zero first, since underflow is slow on x86.
CT_INLINE vec exp_below(vec x, vec top, vec top_exponent) {
    vec floor = top - EXP_LIMIT, n, unscaled = v_exp_unscaled(v_max(floor, x), &n);
    return v_scale_down(v_select(v_le(x, floor), v_zero(), unscaled), n - top_exponent);
}

CT_INLINE vec term(const site *s, vec x) { return exp_below(x, s->stat[TOP], s->stat[TOP_EXPONENT]); }
CT_INLINE vec shifted(const site *s) { return load_x(s) - s->stat[SHIFT]; }

// softmax. A +inf makes its line NaN, and a line of -inf gives zeros.

CT_INLINE void sum_terms(const site *s, tally *t) {
    vec e = term(s, shifted(s));
    if (s->args->kept.data)
        keep(s, e);
    t->narrow[0] += e;
}
SWEEP(sum_terms, NARROW_SUMS, 1)

// The reciprocal is kept as two floats, so that a lone term gives exactly 1.
static void settle_reciprocal(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l) {
        double sum = stats_of(&l, MAXIMUM)[i] > LARGEST ? __builtin_nan("") : l.totals[i];
        double reciprocal = 1 / (sum == 0 ? 1 : sum);
        elem rounded = stats_of(&l, FACTOR)[i] = (elem)reciprocal;
        stats_of(&l, FACTOR_LOW)[i] = (elem)(__builtin_fma(-sum, rounded, 1) * reciprocal);
    }
}

CT_INLINE void put_share(const site *s, vec e) { put(s, v_fma(e, s->stat[FACTOR], e * s->stat[FACTOR_LOW])); }
CT_INLINE void share_kept(const site *s, tally *t) { put_share(s, load_kept(s)); }
CT_INLINE void share_again(const site *s, tally *t) { put_share(s, term(s, shifted(s))); }
SWEEP(share_kept, WIDE_SUMS, 0)
SWEEP(share_again, WIDE_SUMS, 0)

// The logarithms. The maximum's terms are counted apart, so that small ones are not lost beside them.

CT_INLINE void sum_others(const site *s, tally *t) {
    vec x = shifted(s);
    mask is_top = v_ge(x, s->stat[TOP]);
    t->narrow[0] += v_select(is_top, v_zero(), term(s, x));
    t->narrow[1] = v_select(is_top, t->narrow[1] + 1, t->narrow[1]);
}
SWEEP(sum_others, NARROW_SUMS, 2)

// log(sum(exp(x - max))); 0 for a line of -inf.
CT_INLINE vec log_sum(const ct_lines *l, int64_t at) {
    vec top = v_load(stats_of(l, TOP) + at), largest = exp_below(top, top, v_load(stats_of(l, TOP_EXPONENT) + at));
    vec others = v_narrow(w_load(totals_of(l, 0) + at).part), tops = v_narrow(w_load(totals_of(l, 1) + at).part);
    return v_log1p(others / largest + v_max(tops - 1, v_zero()));
}

static void settle_logsumexp(const ct_lines *shared) {
    const ct_lines l = *shared;
    for (int64_t at = 0; at < l.count; at += LANES)
        w_store(l.totals + at, w_from(v_load(stats_of(&l, MAXIMUM) + at) + log_sum(&l, at)));
}

static void settle_log_sum(const ct_lines *shared) {
    const ct_lines l = *shared;
    for (int64_t at = 0; at < l.count; at += LANES) {
        vec largest = v_load(stats_of(&l, MAXIMUM) + at);
        v_store(stats_of(&l, LOG_SUM) + at,
                v_select(v_gt(largest, v_splat(LARGEST)), v_splat(__builtin_nanf("")), log_sum(&l, at)));
        v_store(stats_of(&l, MAXIMUM) + at, v_within(largest, LARGEST));
    }
}

CT_INLINE void log_share(const site *s, tally *t) { put(s, (load_x(s) - s->stat[MAXIMUM]) - s->stat[LOG_SUM]); }
SWEEP(log_share, WIDE_SUMS, 0)

// Backward, where x is the forward result. See Note [Zero gradient].

CT_INLINE void sum_products(const site *s, tally *t) { t->narrow[0] += v_chain(load_g(s), load_x(s)); }
CT_INLINE void sum_g(const site *s, tally *t) { t->narrow[0] += load_g(s); }
SWEEP(sum_products, NARROW_SUMS, 1)
SWEEP(sum_g, NARROW_SUMS, 1)

static void settle_g_sum(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l)
    stats_of(&l, G_SUM)[i] = (elem)l.totals[i];
}

CT_INLINE void share_backward(const site *s, tally *t) { put(s, v_chain(load_g(s) - s->stat[G_SUM], load_x(s))); }
CT_INLINE void log_share_backward(const site *s, tally *t) {
    put(s, load_g(s) - v_chain(s->stat[G_SUM], exp_below(load_x(s), v_zero(), v_zero())));
}
SWEEP(share_backward, WIDE_SUMS, 0)
SWEEP(log_share_backward, WIDE_SUMS, 0)

#define FIND_MAXIMUM STEP(maximum, 0, settle_maximum)
#define BACKWARD(gather, result) STEP(gather, CT_READS_G, settle_g_sum), STEP(result, CT_READS_G | CT_WRITES, NULL)

CT_EXPORT_KERNELS(softmax) = {{
    [CT_LOGSUMEXP] = {FIND_MAXIMUM, STEP(sum_others, 0, settle_logsumexp)},
    [CT_SOFTMAX] = {FIND_MAXIMUM, STEP(sum_terms, 0, settle_reciprocal), STEP(share_kept, CT_WRITES, NULL)},
    [CT_SOFTMAX_TWICE] = {FIND_MAXIMUM, STEP(sum_terms, 0, settle_reciprocal), STEP(share_again, CT_WRITES, NULL)},
    [CT_LOG_SOFTMAX] = {FIND_MAXIMUM, STEP(sum_others, 0, settle_log_sum), STEP(log_share, CT_WRITES, NULL)},
    [CT_SOFTMAX_BACKWARD] = {BACKWARD(sum_products, share_backward)},
    [CT_LOG_SOFTMAX_BACKWARD] = {BACKWARD(sum_g, log_share_backward)},
}};
