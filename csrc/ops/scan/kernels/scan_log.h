// logcumsumexp and its gradients.
//
// Note [Running softmax]: a line carries its maximum m, and in float64 the sum t of exp(x - m) over all terms but one
// that is the maximum. So y = m + log1p(t). An element's `rise` is x minus the maximum before it. Where that is
// positive, what was carried decays by exp(-rise); elsewhere the element's own weight is exp(rise). Either way it takes
// one exp, and only one addition or FMA waits for the element before.
//
// The gradient is the sum over i >= j of g[i] exp(x[j] - m[i]) / (1 + t[i]). It never uses the rounded y. One scan
// gives the rises and g / (1 + t); a second carries the latter back through the same decays.
//
// A line starts with the lowest finite m and t = -1, which is an empty sum. So -inf needs no case of its own.
#pragma once

#include "math/log.h"
#include "ops/scan/kernels/scan_walk.h"

#define LOWEST BY_PRECISION(-FLT_MAX, -DBL_MAX)

// Each lane is a line; or, `along` one line, every lane of `highest` is that line's.
// Returns the rises, and sets `peak` to the maximum up to and including each element.
CT_INLINE vec climb(vec x, vec *highest, vec *peak, bool along) {
    vec before = *highest;
    *peak = v_max(x, before); // which passes over NaN
    if (!along || !HAS_SHUFFLES)
        *highest = *peak;
#if HAS_SHUFFLES
    else if (m_any(v_gt(x, before))) {
        UNROLLED
        for (int shift = 1; shift < LANES; shift *= 2)
            *peak = v_max(*peak, v_shuffle(*peak, i_select(m_first(shift), i_iota(), i_iota() - shift)));
        before = v_select(m_first(1), before, v_shuffle(*peak, (i_iota() - 1) & (LANES - 1)));
        *highest = v_shuffle(*peak, i_splat(LANES - 1));
    }
#endif
    return v_select(v_eq(x, before), v_zero(), x - before); // inf ties with inf
}

// exp(-rise) where that is below 1, or else 1. On a line that climbs in many small steps, the same rounding error would
// enter at each of them, so float32 gets back what `fall` lost.
CT_INLINE wide_vec decay_factors(vec rise, vec fall) {
    mask rises = v_gt(rise, v_zero());
    wide_vec factors = w_from(v_select(rises, fall, v_splat(1)));
#if ELEM_IS(f32)
    vec lost = v_fma(v_fma(POLYNOMIAL(-rise, EXP_TAIL), -rise, v_splat(1)), -rise, 1 - fall);
    factors = w_add(factors, w_from(v_select(m_and(rises, v_lt(rise, v_splat(LN2 / 2))), lost, v_zero())));
#endif
    return factors;
}

// Returns the running sums of `terms`, which are one to a line.
CT_INLINE vec accumulate_across(double *carry, vec terms, vec rise, vec fall, bool backward) {
    wide_vec sums = w_load(carry), wide_terms = w_from(terms), kept;
    if (!m_any(v_gt(rise, v_zero()))) { // skipping factors that are all 1 changes no bit
        kept = sums = w_add(sums, wide_terms);
    } else {
        const wide_vec factors = decay_factors(rise, fall);
        EACH_PART(p) {
            sums.part[p] =
                backward ? sums.part[p] + wide_terms.part[p] : d_fma(factors.part[p], sums.part[p], wide_terms.part[p]);
            kept.part[p] = backward ? factors.part[p] * sums.part[p] : sums.part[p];
        }
    }
    w_store(carry, kept);
    return w_narrow(sums);
}

// The same for the terms of one line. Returns what it carries on.
CT_INLINE double accumulate_along(double sum, elem *sums, const elem *terms, vec rise, vec fall, bool backward) {
    if (!m_any(v_gt(rise, v_zero()))) {
        UNROLLED
        for (int i = 0; i < LANES; i++)
            sums[i] = (elem)(sum += terms[i]);
        return sum;
    }
    double factors[LANES];
    w_store(factors, decay_factors(rise, fall));
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        sums[i] = (elem)(sum = backward ? sum + terms[i] : __builtin_fma(factors[i], sum, terms[i]));
        sum *= backward ? factors[i] : 1;
    }
    return sum;
}

// From x to y is one long chain of dependent steps, which would fill the processor's window. So a patch of the tiles
// goes through several short loops, which stash its vectors. The longer formulas take a batch of those at a time.
enum { BATCH = LANES > 1 ? 4 : 1, PATCH = 256 };
enum { TOTAL, WEIGHTED, HIGHEST }; // the planes of the carry

typedef struct {
    _Alignas(CT_CACHE_LINE) elem peak[PATCH], rise[PATCH], fall[PATCH], sums[2][PATCH];
} stash;

// exp(-|rise|). Where that is zero, as at the start of every line, it is not computed: CPUs are slow to underflow.
INTERLEAVED static void find_falls(stash *r, int64_t size) {
    for (int64_t at = 0; at < size; at += BATCH * LANES) {
        vec falls[BATCH];
        UNROLLED
        for (int k = 0; k < BATCH; k++) {
            vec drop = v_abs(v_load(r->rise + at + k * LANES));
            mask matters = m_not(v_gt(drop, v_splat(EXP_LIMIT)));
            falls[k] = v_or_zero(matters, v_exp_nonpositive(-v_or_zero(matters, drop)));
        }
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            v_store(r->fall + at + k * LANES, falls[k]);
    }
}

INTERLEAVED static void take_logs(elem *sums, int64_t size) {
    for (elem *end = sums + size; sums < end; sums += BATCH * LANES) {
        vec v[BATCH];
        mask is_ordinary = m_first(LANES);
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            is_ordinary = m_and(is_ordinary, has_ordinary_log1p(v[k] = v_load(sums + k * LANES)));
        if (__builtin_expect(!m_all(is_ordinary), false)) {
            for (int k = 0; k < BATCH; k++)
                v_store(sums + k * LANES, v_log1p(v_load(sums + k * LANES)));
            continue;
        }
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            v_store(sums + k * LANES, v_log1p_ordinary(v[k]));
    }
}

// Some elements of a row, or some rows of lines. Along a line, `first` counts in the direction of the scan.
typedef struct {
    ct_scan_op op;
    const ct_scan_args *args;
    bool along;
    int64_t row, end, first, width;
    stash *stash;
    int64_t slot; // of the present vector
    vec highest;  // along a line, this and `sum` stand in for the carry
    double sum[2];
} patch;

CT_INLINE elem *carried_peak(const ct_scan_args *args, int64_t line) {
    return (elem *)args->carry->plane[HIGHEST] + line;
}

CT_INLINE vec patch_load(const patch *p, int operand, int64_t at, int64_t n) {
    return p->along ? load_next(p->args, operand, p->row, p->first + at, n)
                    : v_load_n(address_across(p->args, operand, p->row, p->first + at, PATCH, 1), n);
}

CT_INLINE void patch_store(const patch *p, int operand, int64_t at, int64_t n, vec v) {
    if (p->along)
        store_next(p->args, operand, p->row, p->first + at, n, v);
    else
        v_store_n(address_across(p->args, operand, p->row, p->first + at, PATCH, 1), v, n);
}

CT_INLINE void find_rises(patch *p, int64_t at, int64_t n) {
    vec rise = patch_load(p, CT_SCAN_A, at, n);
    if (p->op != CT_SOFTMAX_SPREAD) {
        vec peak, highest = p->along ? p->highest : v_load(carried_peak(p->args, p->first + at));
        rise = climb(rise, &highest, &peak, p->along);
        if (p->along)
            p->highest = highest;
        else
            v_store(carried_peak(p->args, p->first + at), highest);
        v_store(p->stash->peak + p->slot, peak);
    }
    v_store(p->stash->rise + p->slot, rise);
    p->slot += LANES;
}

CT_INLINE vec weights(const patch *p) {
    return v_select(v_gt(v_load(p->stash->rise + p->slot), v_zero()), v_splat(1), v_load(p->stash->fall + p->slot));
}

CT_INLINE void accumulate(patch *p, int plane, const elem *terms, int64_t at) {
    const vec rise = v_load(p->stash->rise + p->slot), fall = v_load(p->stash->fall + p->slot);
    const bool backward = p->op == CT_SOFTMAX_SPREAD;
    elem *sums = p->stash->sums[plane] + p->slot;
    if (p->along)
        p->sum[plane] = accumulate_along(p->sum[plane], sums, terms, rise, fall, backward);
    else
        v_store(sums, accumulate_across(carried(p->args, plane, p->first + at), v_load(terms), rise, fall, backward));
}

CT_INLINE void find_sums(patch *p, int64_t at, int64_t n) {
    if (p->op != CT_SOFTMAX_SPREAD)
        accumulate(p, TOTAL, p->stash->fall + p->slot, at);
    if (p->op == CT_SOFTMAX_SPREAD || p->op == CT_SOFTMAX_AVERAGE) {
        const vec b = patch_load(p, CT_SCAN_B, at, n);
        elem *terms = p->stash->sums[WEIGHTED] + p->slot;
        v_store(terms, p->op == CT_SOFTMAX_SPREAD ? b : v_grad_mul(b, weights(p)));
        accumulate(p, WEIGHTED, terms, at);
    }
    p->slot += LANES;
}

CT_INLINE vec result(const patch *p, int64_t at, int64_t n) {
    const elem *total = p->stash->sums[TOTAL] + p->slot, *weighted = p->stash->sums[WEIGHTED] + p->slot;
    if (p->op == CT_LOGCUMSUMEXP)
        return v_load(p->stash->peak + p->slot) + v_load(total);
    if (p->op == CT_SOFTMAX_SPREAD)
        return v_grad_mul(v_load(weighted), weights(p));
    vec numerator = p->op == CT_SOFTMAX_AVERAGE ? v_load(weighted) : patch_load(p, CT_SCAN_B, at, n);
    vec quotient = numerator / (1 + v_max(v_zero(), v_load(total))); // an empty sum has no weights to normalise
    return v_or_zero(v_ne(numerator, v_zero()), quotient);
}

CT_INLINE void write_results(patch *p, int64_t at, int64_t n) {
    patch_store(p, CT_SCAN_OUT, at, n, result(p, at, n));
    if (p->op == CT_SOFTMAX_PREPARE)
        patch_store(p, CT_SCAN_SECOND_OUT, at, n, v_load(p->stash->rise + p->slot));
    p->slot += LANES;
}

#define VISIT(p, step, first_row) \
    for (p->slot = 0, p->row = first_row; p->row < p->end; p->row++) \
    FOR_EACH_VECTOR(p->width, step, p)

CT_INLINE void scan_patch(patch *p, int64_t row, int64_t end) {
    p->end = end;
    VISIT(p, find_rises, row);
    for (int64_t at = p->slot; at % (BATCH * LANES); at += LANES) { // the last batch is filled up
        v_store(p->stash->rise + at, v_zero());
        v_store(p->stash->sums[TOTAL] + at, v_zero());
    }
    find_falls(p->stash, p->slot);
    VISIT(p, find_sums, row);
    if (p->op == CT_LOGCUMSUMEXP)
        take_logs(p->stash->sums[TOTAL], p->slot);
    VISIT(p, write_results, row);
}

CT_INLINE void start_lines(const ct_scan_args *args) {
    for (int64_t line = 0; args->fresh && line < args->count; line += LANES) {
        v_store(carried_peak(args, line), v_splat(LOWEST));
        w_store(carried(args, TOTAL, line), w_from(v_splat(-1)));
        w_store(carried(args, WEIGHTED, line), w_from(v_zero()));
    }
}

CT_INLINE void softmax_rows(ct_scan_op op, const ct_scan_args *args) {
    stash r;
    start_lines(args);
    for (int64_t row = 0; row < args->count; row++) {
        patch p = {op,
                   args,
                   true,
                   .stash = &r,
                   .highest = v_splat(*carried_peak(args, row)),
                   .sum = {*carried(args, TOTAL, row), *carried(args, WEIGHTED, row)}};
        for (; p.first < args->length; p.first += PATCH) {
            p.width = ct_min(PATCH, args->length - p.first);
            scan_patch(&p, row, row + 1);
        }
        *carried_peak(args, row) = v_lane(p.highest, 0);
        *carried(args, TOTAL, row) = p.sum[TOTAL];
        *carried(args, WEIGHTED, row) = p.sum[WEIGHTED];
    }
}

CT_INLINE void softmax_columns(ct_scan_op op, const ct_scan_args *args) {
    const int64_t rows = PATCH / ct_round_up(ct_min(args->count, PATCH), LANES);
    stash r;
    start_lines(args);
    for (int64_t row = 0; row < args->length; row += rows) {
        for (patch p = {op, args, false, .stash = &r}; p.first < args->count; p.first += PATCH) {
            p.width = ct_min(PATCH, args->count - p.first);
            scan_patch(&p, row, ct_min(row + rows, args->length));
        }
    }
}
