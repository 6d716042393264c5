// softmax, log_softmax and logsumexp.
//
// Rounding x - max would cost up to 64 ULP in its exponential. So where the maximum is moderate, nothing is subtracted
// from x, and the maximum comes off the result's exponent instead. Where it is large, x - max is exact if it matters.
#include "math/log.h"
#include "ops/lines/kernels/sweep.h"

enum { MAXIMUM, SHIFT, TOP, FLOOR, ROUNDER, FACTOR, FACTOR_LOW, LOG_SUM = FACTOR };
enum { G_SUM };

#define MODERATE (2 * EXP_LIMIT)
#define LARGEST BY_PRECISION(FLT_MAX, DBL_MAX)
enum { TOP_FIELD = EXPONENT_BIAS + 64 }; // the exponent field of the maximum's term

// A NaN is passed over here, and shows in the sum.
CT_INLINE void maximum(const site *s, tally *t) { t->narrow[0] = v_max(load_x(s), t->narrow[0]); }
SWEEP(maximum, PEAK, 1)

static void settle_maximum(const ct_lines *shared) {
    const ct_lines l = *shared;
    for (int64_t at = 0; at < l.count; at += LANES) {
        vec largest = w_narrow(w_load(l.totals + at)) + 0; // which zero won depends on the layout
        mask moderate = v_lt(v_abs(largest), v_splat(MODERATE));
        vec top = v_select(moderate, largest, v_zero());
        v_store(stats_of(&l, MAXIMUM) + at, largest);
        v_store(stats_of(&l, SHIFT) + at, v_select(moderate, v_zero(), v_within(largest, LARGEST)));
        v_store(stats_of(&l, TOP) + at, top);
        vec vanishing = v_nearest_multiple(top, LOG2_E) - TOP_FIELD;
        v_store(stats_of(&l, FLOOR) + at, vanishing * LN2);
        v_store(stats_of(&l, ROUNDER) + at, ROUNDING_SHIFT - vanishing);
    }
}

// A term is exp(x) times the power of two that brings the maximum's near 2^64, so every term that matters is normal.
typedef struct {
    vec reduced, power;
} split_term;

// Adding `rounder` leaves the term's exponent field in the low bits. At `floor` that field is 0, and so is the term.
CT_INLINE split_term split(vec x, vec floor, vec rounder) {
    x = v_max(floor, x);
    vec field = v_fma(x, v_splat(LOG2_E), rounder);
    return (split_term){exp_remainder(x, field - rounder), v_from_bits((ivec)((uvec)v_bits(field) << FRACTION_BITS))};
}

CT_INLINE split_term split_x(const site *s) {
    return split(load_x(s) - s->stat[SHIFT], s->stat[FLOOR], s->stat[ROUNDER]);
}
CT_INLINE vec joined(split_term term) { return exp_reduced(term.reduced) * term.power; }

CT_INLINE void stash_terms(site *s, int count) {
    EACH(v, count) {
        split_term term = split_x(&s[v]);
        v_store(stashed(&s[v], 0), term.reduced);
        v_store(stashed(&s[v], 1), term.power);
    }
}

CT_INLINE vec stashed_term(const site *s) { return joined((split_term){v_load(stashed(s, 0)), v_load(stashed(s, 1))}); }

// softmax. A +inf makes its line NaN, and a line of -inf gives zeros.

CT_INLINE void sum_terms(const site *s, tally *t) {
    vec e = stashed_term(s);
    if (s->args->kept.data)
        keep(s, e);
    t->narrow[0] += e;
}
SWEEP_AFTER(stash_terms, sum_terms, NARROW_SUMS, 1)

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

CT_INLINE void put_probabilities(site *s, int count) {
    EACH(v, count)
        s[v].value = v_fma(s[v].value, s[v].stat[FACTOR], s[v].value * s[v].stat[FACTOR_LOW]);
    put(s, count);
}

CT_INLINE void scale_kept(site *s, int count) {
    EACH(v, count)
        s[v].value = reload(&s[v], s->kept);
    put_probabilities(s, count);
}
WRITING_SWEEP(scale_kept)

CT_INLINE void scale_recomputed(site *s, int count) {
    EACH(v, count)
        s[v].value = joined(split_x(&s[v]));
    put_probabilities(s, count);
}
WRITING_SWEEP(scale_recomputed)

// The logarithms. The terms below the maximum's are also summed apart, so that small ones are not lost beside it.

CT_INLINE void sum_others(const site *s, tally *t) {
    vec x = reload(s, s->x), e = stashed_term(s);
    t->narrow[0] += e;
    t->narrow[1] += v_or_zero(v_ne(x, s->stat[MAXIMUM]), e);
}
SWEEP_AFTER(stash_terms, sum_others, NARROW_SUMS, 2)

// Leaves log(sum(exp(x - max))) in LOG_SUM; 0 for a line of -inf. Two short loops overlap better than a long one.
CT_INLINE void find_log_sums(const ct_lines *l) {
    for (int64_t at = 0; at < l->count; at += LANES) {
        vec top = v_load(stats_of(l, TOP) + at), largest = joined(split(top, top, v_load(stats_of(l, ROUNDER) + at)));
        vec all = w_narrow(w_load(totals_of(l, 0) + at)), others = w_narrow(w_load(totals_of(l, 1) + at));
        mask is_tied = v_ge(all, largest * 1.875f); // false for the NaN that a +inf leaves in `all` alone
        v_store(stats_of(l, LOG_SUM) + at, v_select(is_tied, all - largest, others) / largest);
    }
    for (elem *sum = stats_of(l, LOG_SUM); sum < stats_of(l, LOG_SUM) + l->count; sum += LANES)
        v_store(sum, v_log1p(v_load(sum)));
}

static void settle_logsumexp(const ct_lines *shared) {
    const ct_lines l = *shared;
    find_log_sums(&l);
    FOR_EACH_LINE(i, &l)
    l.totals[i] = stats_of(&l, MAXIMUM)[i] + stats_of(&l, LOG_SUM)[i];
}

static void settle_log_sum(const ct_lines *shared) {
    const ct_lines l = *shared;
    find_log_sums(&l);
    for (int64_t at = 0; at < l.count; at += LANES) {
        vec largest = v_load(stats_of(&l, MAXIMUM) + at), log_sum = v_load(stats_of(&l, LOG_SUM) + at);
        v_store(stats_of(&l, LOG_SUM) + at,
                v_select(v_gt(largest, v_splat(LARGEST)), v_splat(__builtin_nanf("")), log_sum));
        v_store(stats_of(&l, MAXIMUM) + at, v_within(largest, LARGEST));
    }
}

CT_INLINE void log_softmax(site *s, int count) {
    EACH(v, count)
        s[v].value = (load_x(&s[v]) - s[v].stat[MAXIMUM]) - s[v].stat[LOG_SUM];
    put(s, count);
}
WRITING_SWEEP(log_softmax)

// Backward, where x is the forward result. See Note [Zero gradient].

CT_INLINE void sum_products(const site *s, tally *t) { t->narrow[0] += v_grad_mul(load_g(s), load_x(s)); }
CT_INLINE void sum_g(const site *s, tally *t) { t->narrow[0] += load_g(s); }
SWEEP(sum_products, NARROW_SUMS, 1)
SWEEP(sum_g, NARROW_SUMS, 1)

static void settle_g_sum(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l)
    stats_of(&l, G_SUM)[i] = (elem)l.totals[i];
}

CT_INLINE void softmax_backward(site *s, int count) {
    EACH(v, count)
        s[v].value = v_grad_mul(load_g(&s[v]) - s[v].stat[G_SUM], load_x(&s[v]));
    put(s, count);
}
WRITING_SWEEP(softmax_backward)

CT_INLINE void log_softmax_backward(site *s, int count) {
    EACH(v, count)
        s[v].value = load_g(&s[v]) - v_grad_mul(s[v].stat[G_SUM], v_exp_nonpositive(load_x(&s[v])));
    put(s, count);
}
WRITING_SWEEP(log_softmax_backward)

#define FIND_MAXIMUM STEP(maximum, 0, settle_maximum)
#define BACKWARD(gather, result) STEP(gather, CT_READS_G, settle_g_sum), STEP(result, CT_READS_G | CT_WRITES, NULL)

CT_EXPORT_KERNELS(softmax) = {{
    [CT_LOGSUMEXP] = {FIND_MAXIMUM, STEP(sum_others, 0, settle_logsumexp)},
    [CT_SOFTMAX] = {FIND_MAXIMUM, STEP(sum_terms, 0, settle_reciprocal), STEP(scale_kept, CT_WRITES, NULL)},
    [CT_SOFTMAX_TWICE] = {FIND_MAXIMUM, STEP(sum_terms, 0, settle_reciprocal), STEP(scale_recomputed, CT_WRITES, NULL)},
    [CT_LOG_SOFTMAX] = {FIND_MAXIMUM, STEP(sum_others, 0, settle_log_sum), STEP(log_softmax, CT_WRITES, NULL)},
    [CT_SOFTMAX_BACKWARD] = {BACKWARD(sum_products, softmax_backward)},
    [CT_LOG_SOFTMAX_BACKWARD] = {BACKWARD(sum_g, log_softmax_backward)},
}};
