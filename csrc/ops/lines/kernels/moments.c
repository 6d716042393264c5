// Variances, norms, sums that skip NaN, and normalisation.
//
// Moments are float64 sums of x SCALE - SHIFT. For float32 one sweep is enough: nothing can overflow, and with the
// first element as the shift, cancellation costs at most log2(length) of the 29 spare bits. For float64, one sweep
// finds a power of two that keeps the squares in range, and a second finds the mean to shift by.
#include "ops/lines/kernels/sweep.h"

enum { SHIFT, SCALE, SHIFT_LOW, FACTOR, RSTD, G_MEAN, G_SLOPE };
enum { SUM, SQUARES, G_SUM, G_PRODUCTS };

// In float32 an addition would do, but the conversions keep the adders busy.
CT_INLINE wide_vec shifted(const site *s) {
    wide_vec x = load_wide_x(s);
    UNROLLED
    for (int p = 0; p < WIDE_PARTS; p++)
        x.part[p] = d_fma(x.part[p], BY_PRECISION(d_splat(1), s->stat[SCALE]), -s->wide_stat.part[p]);
    return x;
}

CT_INLINE void add_moments(tally *t, wide_vec d) {
    add_wide(&t->wide[SUM], d);
    add_product(&t->wide[SQUARES], d, d);
}

CT_INLINE void moments(const site *s, tally *t) { add_moments(t, shifted(s)); }
SWEEP(moments, WIDE_SUMS, 2)

CT_INLINE bool is_finite(double x) { return __builtin_fabs(x) < __builtin_inf(); }
CT_INLINE double at_least_zero(double x) { return x < 0 ? 0 : x; }
// For float32 results a multiplication is as good, and much quicker.
CT_INLINE double over(double x, double count) { return BY_PRECISION(x * (1 / count), x / count); }
CT_INLINE double unscaled(double x, elem scale) {
    return BY_PRECISION(x, x * (scale < 1 ? 0x1p600 : scale > 1 ? 0x1p-600 : 1));
}

// Finding the scale and the shift

#if ELEM_IS(f32)
static void first_in_rows(const ct_sweep_args *args) {
    for (int64_t i = 0; i < args->count; i++)
        args->totals[i] = *(const elem *)(args->x.data + i * args->x.step);
}

static void first_in_columns(const ct_sweep_args *args) {
    for (int64_t at = 0; at < args->count; at += LANES)
        w_store(args->totals + at, w_from(v_load_n((const elem *)args->x.data + at, args->count - at)));
}

static void shift_by_first(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l)
    stats_of(&l, SHIFT)[i] = (elem)(is_finite(l.totals[i]) ? l.totals[i] : 0);
}

static void shift_by_zero(const ct_lines *l) { memset(stats_of(l, SHIFT), 0, (size_t)l->pitch * sizeof(elem)); }

#define ABOUT_MEAN(scale) {first_in_rows, first_in_columns, 1, CT_FIRST_ONLY, shift_by_first}
#define ABOUT_ZERO(scale) {.settle = shift_by_zero}
#else
CT_INLINE void magnitude(const site *s, tally *t) { t->narrow[0] = v_max(v_abs(load_x(s)), t->narrow[0]); }
SWEEP(magnitude, PEAK, 1)

CT_INLINE void choose_scale(const ct_lines l, bool may_grow) {
    FOR_EACH_LINE(i, &l) {
        stats_of(&l, SCALE)[i] = l.totals[i] > 0x1p400 ? 0x1p-600 : ((l.totals[i] < 0x1p-400) & may_grow) ? 0x1p600 : 1;
        stats_of(&l, SHIFT)[i] = 0;
    }
}

static void any_scale(const ct_lines *l) { choose_scale(*l, true); }
// Tiny values do not matter beside an ordinary eps, which would overflow if it grew with them.
static void scale_with_eps(const ct_lines *l) { choose_scale(*l, __builtin_fabs(l->constant) < 0x1p-700); }

static void shift_by_mean(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l)
    stats_of(&l, SHIFT)[i] = is_finite(l.totals[i]) ? l.totals[i] / l.length : 0;
}

#define ABOUT_ZERO(scale) STEP(magnitude, 0, scale)
#define ABOUT_MEAN(scale) ABOUT_ZERO(scale), STEP(moments, 0, shift_by_mean)
#endif

// Statistics

// The sum of the squares of the deviations from the mean.
CT_INLINE double scatter(const ct_lines *l, int64_t i) {
    double sum = totals_of(l, SUM)[i];
    return at_least_zero(__builtin_fma(-sum, over(sum, l->length), totals_of(l, SQUARES)[i]));
}

CT_INLINE void settle_spread(const ct_lines l, bool root) {
    const double freedom = at_least_zero(l.length - l.constant);
    FOR_EACH_LINE(i, &l) {
        elem scale = stats_of(&l, SCALE)[i];
        double variance = over(scatter(&l, i), freedom);
        totals_of(&l, 1)[i] = unscaled(stats_of(&l, SHIFT)[i] + over(totals_of(&l, SUM)[i], l.length), scale);
        totals_of(&l, 0)[i] = unscaled(root ? __builtin_sqrt(variance) : unscaled(variance, scale), scale);
    }
}

static void settle_var(const ct_lines *l) { settle_spread(*l, false); }
static void settle_std(const ct_lines *l) { settle_spread(*l, true); }

static void settle_norm(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l)
    l.totals[i] = unscaled(__builtin_sqrt(totals_of(&l, SQUARES)[i]), stats_of(&l, SCALE)[i]);
}

CT_INLINE void magnitudes(const site *s, tally *t) { add_wide(&t->wide[SUM], w_from(v_abs(load_x(s)))); }
SWEEP(magnitudes, WIDE_SUMS, 1)

CT_INLINE void numbers(const site *s, tally *t) {
    vec x = BY_PRECISION(load_x(s), load_x(s) * s->stat[SCALE]);
    add_wide(&t->wide[0], w_from(v_select(v_isnan(x), v_zero(), x)));
    add_wide(&t->wide[1], w_from(v_select(v_isnan(x), v_zero(), v_splat(1))));
}
SWEEP(numbers, WIDE_SUMS, 2)

CT_INLINE void settle_numbers(const ct_lines l, bool average) {
    FOR_EACH_LINE(i, &l)
    l.totals[i] = unscaled(average ? l.totals[i] / totals_of(&l, 1)[i] : l.totals[i], stats_of(&l, SCALE)[i]);
}

static void settle_nansum(const ct_lines *l) { settle_numbers(*l, false); }
static void settle_nanmean(const ct_lines *l) { settle_numbers(*l, true); }

// Normalisation: (x SCALE - SHIFT - SHIFT_LOW) FACTOR. The mean is kept as two floats, so an offset costs no digits.

CT_INLINE vec normalised(const site *s) {
    return (v_fma(load_x(s), s->stat[SCALE], -s->stat[SHIFT]) - s->stat[SHIFT_LOW]) * s->stat[FACTOR];
}

// Stores the stats of a line whose mean is `offset` from its shift, and whose deviations are multiplied by `factor`.
CT_INLINE void set_normalisation(const ct_lines *l, int64_t i, double offset, double factor, double scale) {
    double shift = stats_of(l, SHIFT)[i];
#if ELEM_IS(f32)
    stats_of(l, SCALE)[i] = (elem)scale;
    elem mean = stats_of(l, SHIFT)[i] = (elem)((shift + offset) * scale);
    offset = (shift * scale - mean) + offset * scale;
    factor *= scale < 1 ? 0x1p64 : scale > 1 ? 0x1p-64 : 1;
#endif
    (void)shift;
    stats_of(l, SHIFT_LOW)[i] = (elem)offset;
    stats_of(l, FACTOR)[i] = (elem)factor;
}

static void settle_deviations(const ct_lines *shared) {
    const ct_lines l = *shared;
    FOR_EACH_LINE(i, &l)
    set_normalisation(&l, i, over(totals_of(&l, SUM)[i], l.length), unscaled(1, stats_of(&l, SCALE)[i]), 1);
}

// Replaces the squares by the factors. Tells whether float32 needs a scale to keep them and the deviations in range.
CT_INLINE bool find_factors(const ct_lines l, bool centres, double flat_rstd) {
    int64_t needs_scale = 0;
    FOR_EACH_LINE(i, &l) {
        double scale = BY_PRECISION(1, stats_of(&l, SCALE)[i]);
        double variance = over(centres ? scatter(&l, i) : totals_of(&l, SQUARES)[i], l.length);
        double factor = 1 / __builtin_sqrt(variance + l.constant * scale * scale);
        if (ELEM_IS(f64)) // eps may have been scaled to nothing
            factor = variance == 0 ? unscaled(flat_rstd, (elem)scale) : factor;
        totals_of(&l, SQUARES)[i] = factor;
        needs_scale |= ((factor < 0x1p-64) | (factor > 0x1p64)) ? -1 : 0;
    }
    return ELEM_IS(f32) && needs_scale;
}

CT_INLINE void set_normalisations(const ct_lines l, bool centres, bool needs_scale, double flat_rstd) {
    FOR_EACH_LINE(i, &l) {
        double factor = totals_of(&l, SQUARES)[i];
        bool is_tiny = (factor > 0x1p64) & (factor != flat_rstd);
        double scale = factor < 0x1p-64 ? 0x1p-64 : is_tiny ? 0x1p64 : 1;
        set_normalisation(&l, i, centres ? over(totals_of(&l, SUM)[i], l.length) : 0, factor, needs_scale ? scale : 1);
    }
}

CT_INLINE void settle_normalisation(const ct_lines l, bool centres) {
    const double flat_rstd = 1 / __builtin_sqrt(l.constant);
    if (find_factors(l, centres, flat_rstd))
        set_normalisations(l, centres, true, flat_rstd);
    else
        set_normalisations(l, centres, false, flat_rstd);
}

CT_INLINE void settle_gradients(const ct_lines l, bool centres) {
    FOR_EACH_LINE(i, &l) {
        double offset = centres ? over(totals_of(&l, SUM)[i], l.length) : 0;
        double factor = totals_of(&l, SQUARES)[i], g_sum = totals_of(&l, G_SUM)[i];
        double slope = over(__builtin_fma(-offset, g_sum, totals_of(&l, G_PRODUCTS)[i]) * factor, l.length);
        stats_of(&l, RSTD)[i] = (elem)(factor * BY_PRECISION(1, stats_of(&l, SCALE)[i]));
        stats_of(&l, G_MEAN)[i] = (elem)(centres ? over(g_sum, l.length) : 0);
        stats_of(&l, G_SLOPE)[i] = (elem)(((slope != slope) & (g_sum == 0)) ? 0 : slope); // Note [Zero gradient]
    }
}

static void settle_layer(const ct_lines *l) { settle_normalisation(*l, true); }
static void settle_rms(const ct_lines *l) { settle_normalisation(*l, false); }
static void settle_layer_backward(const ct_lines *l) { settle_layer(l), settle_gradients(*l, true); }
static void settle_rms_backward(const ct_lines *l) { settle_rms(l), settle_gradients(*l, false); }

CT_INLINE void normalise(site *s, int count) {
    const elem *weight = s->args->weight, *bias = s->args->bias;
    EACH(v, count)
        s[v].value = normalised(&s[v]);
    if (weight && bias)
        EACH(v, count)
            s[v].value = v_fma(s[v].value, load_parameter(&s[v], weight), load_parameter(&s[v], bias));
    else if (weight)
        EACH(v, count)
            s[v].value *= load_parameter(&s[v], weight);
    else if (bias)
        EACH(v, count)
            s[v].value += load_parameter(&s[v], bias);
    put(s, count);
}
WRITING_SWEEP(normalise)

CT_INLINE void stash_weighted_g(site *s, int count) {
    EACH(v, count)
        s[v].value = load_g(&s[v]);
    if (s->args->weight)
        EACH(v, count)
            s[v].value = v_grad_mul(s[v].value, load_parameter(&s[v], s->args->weight));
    EACH(v, count)
        v_store(stashed(&s[v], 0), s[v].value);
}

// Backward finds the moments again, in the sweep that it needs anyway, so forward saves nothing but its input.
CT_INLINE void moments_with_g(const site *s, tally *t) {
    wide_vec g = w_load_elements(stashed(s, 0)), d = shifted(s);
    add_moments(t, d);
    add_wide(&t->wide[G_SUM], g);
    add_product(&t->wide[G_PRODUCTS], g, d);
}
SWEEP_AFTER(stash_weighted_g, moments_with_g, WIDE_SUMS, 4)

// A derivative that obeys Note [Zero gradient] if it is `guarded`. A finite one is the same either way.
CT_INLINE vec derivative_for(vec gradient, vec derivative, bool guarded) {
    return guarded ? v_or_zero(m_or(v_ne(gradient, v_zero()), v_isfinite(derivative)), derivative) : derivative;
}

// Sets the values to the gradient of x, and `y` to the derivative for the weight.
CT_INLINE void find_gradients(site *s, int count, vec y[], bool guarded) {
    const elem *weight = s->args->weight;
    EACH(v, count)
        s[v].value = load_g(&s[v]);
    if (weight)
        EACH(v, count) {
            vec w = derivative_for(s[v].value, load_parameter(&s[v], weight), guarded);
            s[v].value = s[v].value * w;
        }
    EACH(v, count) {
        y[v] = normalised(&s[v]);
        vec slope = s[v].stat[G_SLOPE];
        vec rest = v_fma(-slope, derivative_for(slope, y[v], guarded), s[v].value - s[v].stat[G_MEAN]);
        s[v].value = rest * derivative_for(rest, s[v].stat[RSTD], guarded);
        y[v] = derivative_for(reload(&s[v], s->g), y[v], guarded);
    }
}

CT_INLINE bool has_finite_sum(const site *s, int count) {
    vec sum = s->value;
    EACH(v, count - 1)
        sum += s[v + 1].value;
    return !m_any(v_isnan(sum - sum));
}

// Keeps the terms of the weight's gradient for the driver to sum. Rows that share a row of `kept` add up there.
CT_INLINE void normalise_backward(site *s, int count) {
    vec y[BATCH];
    find_gradients(s, count, y, false);
    if (__builtin_expect(!has_finite_sum(s, count), false)) // any derivative that needs its guard shows here
        find_gradients(s, count, y, true);
    if (s->args->out.data)
        put(s, count);
    if (s->args->kept.data && s->by_rows && s->row & ((1 << s->args->kept_shift) - 1))
        EACH(v, count)
            keep(&s[v], v_fma(reload(&s[v], s->g), y[v], reload(&s[v], s->kept)));
    else if (s->args->kept.data)
        EACH(v, count)
            keep(&s[v], reload(&s[v], s->g) * y[v]);
}
WRITING_SWEEP(normalise_backward)

#define FORWARD(settle) STEP(moments, 0, settle), STEP(normalise, CT_WRITES, NULL)
#define BACKWARD(settle) \
    STEP(moments_with_g, CT_READS_G, settle), STEP(normalise_backward, CT_READS_G | CT_WRITES, NULL)

CT_EXPORT_KERNELS(moments) = {{
    [CT_VAR] = {ABOUT_MEAN(any_scale), STEP(moments, 0, settle_var)},
    [CT_STD] = {ABOUT_MEAN(any_scale), STEP(moments, 0, settle_std)},
    [CT_NORM_1] = {STEP(magnitudes, 0, NULL)},
    [CT_NORM_2] = {ABOUT_ZERO(any_scale), STEP(moments, 0, settle_norm)},
    [CT_NANSUM] = {ABOUT_ZERO(any_scale), STEP(numbers, 0, settle_nansum)},
    [CT_NANMEAN] = {ABOUT_ZERO(any_scale), STEP(numbers, 0, settle_nanmean)},
    [CT_DEVIATIONS] = {ABOUT_MEAN(any_scale), FORWARD(settle_deviations)},
    [CT_LAYER_NORM] = {ABOUT_MEAN(scale_with_eps), FORWARD(settle_layer)},
    [CT_RMS_NORM] = {ABOUT_ZERO(scale_with_eps), FORWARD(settle_rms)},
    [CT_LAYER_NORM_BACKWARD] = {ABOUT_MEAN(scale_with_eps), BACKWARD(settle_layer_backward)},
    [CT_RMS_NORM_BACKWARD] = {ABOUT_ZERO(scale_with_eps), BACKWARD(settle_rms_backward)},
    [CT_BIAS_BACKWARD] = {{.traits = CT_READS_G | CT_WRITES}},
}};
