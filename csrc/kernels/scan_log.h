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

#include "kernels/scan_walk.h"
#include "math/log.h"

#define LOWEST BY_PRECISION(-FLT_MAX, -DBL_MAX)

// Each lane is a line; or, `along` one line, every lane of `peak` and the first lane of the sums are that line's.
typedef struct {
    vec peak;
    wvec total, weighted;
} softmax_state;

// Returns the rises, and sets `peak` to the maximum up to and including each element.
CT_INLINE vec climb(vec x, softmax_state *state, vec *peak, bool along) {
    vec before = state->peak;
    *peak = v_max(x, before); // which passes over NaN
    if (!along || !HAS_SHUFFLES)
        state->peak = *peak;
#if HAS_SHUFFLES
    else if (m_any(v_gt(x, before))) {
        UNROLLED
        for (int shift = 1; shift < LANES; shift *= 2)
            *peak = v_max(*peak, v_shuffle(*peak, i_select(m_first(shift), i_iota(), i_iota() - shift)));
        before = v_select(m_first(1), before, v_shuffle(*peak, (i_iota() - 1) & (LANES - 1)));
        state->peak = v_shuffle(*peak, i_splat(LANES - 1));
    }
#endif
    return v_select(v_eq(x, before), v_zero(), x - before); // inf ties with inf
}

// exp(-|rise|). Where that is zero, as at the start of every line, it is not computed: CPUs are slow to underflow.
CT_INLINE vec fall_of(vec rise) {
    mask vanishes = v_gt(v_abs(rise), v_splat(EXP_LIMIT));
    if (__builtin_expect(!m_any(vanishes), true))
        return v_exp_nonpositive(-v_abs(rise));
    return v_select(vanishes, v_zero(), v_exp_nonpositive(-v_abs(v_select(vanishes, v_zero(), rise))));
}

// exp(-rise) where that is below 1, or else 1. On a line that climbs in many small steps, the same rounding error would
// enter at each of them, so float32 gets back what `fall` lost.
CT_INLINE wvec decay_factors(vec rise, vec fall) {
    mask rises = v_gt(rise, v_zero());
    wvec factors = widened(v_select(rises, fall, v_splat(1)));
#if ELEM_IS(f32)
    vec lost = v_fma(v_fma(POLYNOMIAL(-rise, EXP_TAIL), -rise, v_splat(1)), -rise, 1 - fall);
    factors = w_add(factors, widened(v_select(m_and(rises, v_lt(rise, v_splat(LN2 / 2))), lost, v_zero())));
#endif
    return factors;
}

CT_INLINE wvec add_plainly(wvec *sum, wvec terms, bool along) {
    if (!along)
        return *sum = w_add(*sum, terms);
    double running = sum->lane[0];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        terms.lane[i] = running += terms.lane[i];
    sum->lane[0] = running;
    return terms;
}

CT_INLINE wvec decay_then_add(wvec *sum, wvec factors, wvec terms, bool along) {
    if (!along) {
        EACH_PART(p) sum->part[p] = d_fma(factors.part[p], sum->part[p], terms.part[p]);
        return *sum;
    }
    double running = sum->lane[0];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        terms.lane[i] = running = __builtin_fma(factors.lane[i], running, terms.lane[i]);
    sum->lane[0] = running;
    return terms;
}

CT_INLINE wvec add_then_decay(wvec *sum, wvec factors, wvec terms, bool along) {
    if (!along) {
        terms = w_add(*sum, terms);
        EACH_PART(p) sum->part[p] = factors.part[p] * terms.part[p];
        return terms;
    }
    double running = sum->lane[0];
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        terms.lane[i] += running;
        running = factors.lane[i] * terms.lane[i];
    }
    sum->lane[0] = running;
    return terms;
}

// The running sums of `terms`. Skipping factors that are all 1 changes no bit.
CT_INLINE vec accumulate(wvec *sum, vec terms, vec rise, vec fall, bool backward, bool along) {
    if (!m_any(v_gt(rise, v_zero())))
        return narrowed(add_plainly(sum, widened(terms), along));
    wvec factors = decay_factors(rise, fall);
    return narrowed(backward ? add_then_decay(sum, factors, widened(terms), along)
                             : decay_then_add(sum, factors, widened(terms), along));
}

// v[] holds a vector of each operand.
CT_INLINE void softmax_step(ct_scan_op op, softmax_state *state, vec v[CT_SCAN_OPERANDS], bool along) {
    vec peak, rise = op == CT_SOFTMAX_SPREAD ? v[CT_SCAN_A] : climb(v[CT_SCAN_A], state, &peak, along);
    vec fall = fall_of(rise), weight = v_select(v_gt(rise, v_zero()), v_splat(1), fall);
    if (op == CT_SOFTMAX_SPREAD) {
        v[CT_SCAN_OUT] = v_chain(accumulate(&state->weighted, v[CT_SCAN_B], rise, fall, true, along), weight);
        return;
    }
    vec others = accumulate(&state->total, fall, rise, fall, false, along);
    if (op == CT_LOGCUMSUMEXP) {
        v[CT_SCAN_OUT] = peak + v_log1p(others);
        return;
    }
    vec numerator = v[CT_SCAN_B];
    if (op == CT_SOFTMAX_AVERAGE)
        numerator = accumulate(&state->weighted, v_chain(numerator, weight), rise, fall, false, along);
    vec quotient = numerator / (1 + v_max(v_zero(), others)); // an empty sum has no weights to normalise
    v[CT_SCAN_OUT] = v_select(v_ne(numerator, v_zero()), quotient, v_zero());
    v[CT_SCAN_SECOND_OUT] = rise;
}

CT_INLINE bool softmax_uses(ct_scan_op op, int operand) {
    return operand == CT_SCAN_B ? op != CT_LOGCUMSUMEXP : operand != CT_SCAN_SECOND_OUT || op == CT_SOFTMAX_PREPARE;
}

CT_INLINE softmax_state empty_softmax(void) {
    return (softmax_state){v_splat(LOWEST), widened(v_splat(-1)), widened(v_zero())};
}

CT_INLINE elem *carried_peak(const ct_scan_args *args, int64_t line) { return (elem *)args->carry->plane[2] + line; }

CT_INLINE void softmax_along(ct_scan_op op, const ct_scan_args *args, int64_t row, softmax_state *state, int64_t done,
                             int64_t n) {
    vec v[CT_SCAN_OPERANDS];
    UNROLLED
    for (int i = CT_SCAN_A; i <= CT_SCAN_B; i++)
        v[i] = softmax_uses(op, i) ? load_next(args, i, row, done, n) : v_zero();
    softmax_step(op, state, v, true);
    UNROLLED
    for (int i = CT_SCAN_OUT; i <= CT_SCAN_SECOND_OUT; i++)
        if (softmax_uses(op, i))
            store_next(args, i, row, done, n, v[i]);
}

CT_INLINE void softmax_rows(ct_scan_op op, const ct_scan_args *args) {
    for (int64_t row = 0; row < args->count; row++) {
        softmax_state state = empty_softmax();
        if (!args->fresh) {
            state.peak = v_splat(*carried_peak(args, row));
            state.total.lane[0] = *carried(args, 0, row);
            state.weighted.lane[0] = *carried(args, 1, row);
        }
        FOR_EACH_VECTOR(args->length, softmax_along, op, args, row, &state);
        *carried_peak(args, row) = v_lane(state.peak, 0);
        *carried(args, 0, row) = state.total.lane[0];
        *carried(args, 1, row) = state.weighted.lane[0];
    }
}

// Takes one vector of lines through the rows from `begin` to `end`.
CT_INLINE void softmax_across(ct_scan_op op, const ct_scan_args *args, int64_t begin, int64_t end, int64_t at,
                              int64_t n) {
    softmax_state state = empty_softmax();
    if (!args->fresh || begin > 0)
        state =
            (softmax_state){v_load(carried_peak(args, at)), w_load(carried(args, 0, at)), w_load(carried(args, 1, at))};
    for (int64_t done = begin; done < end; done++) {
        vec v[CT_SCAN_OPERANDS];
        UNROLLED
        for (int i = CT_SCAN_A; i <= CT_SCAN_B; i++)
            v[i] = softmax_uses(op, i) ? v_load_n(tile_row(args, i, place(args, done)) + at, n) : v_zero();
        softmax_step(op, &state, v, false);
        UNROLLED
        for (int i = CT_SCAN_OUT; i <= CT_SCAN_SECOND_OUT; i++)
            if (softmax_uses(op, i))
                v_store_n(tile_row(args, i, place(args, done)) + at, v[i], n);
    }
    v_store(carried_peak(args, at), state.peak);
    w_store(carried(args, 0, at), state.total);
    w_store(carried(args, 1, at), state.weighted);
}

CT_INLINE void softmax_columns(ct_scan_op op, const ct_scan_args *args) {
    enum { BAND = 4 }; // rows between two visits to the carry
    for (int64_t begin = 0; begin < args->length; begin += BAND)
        FOR_EACH_VECTOR(args->count, softmax_across, op, args, begin, ct_min(begin + BAND, args->length));
}
