// Masks, weights and their gradients, for a block of attention. See Note [Attention order].
#include "math/exp.h"
#include "ops/attention/kernels/chains.h"

#define MINUS_INFINITY v_splat(-__builtin_inff())

// exp(x) for x <= 0 or NaN. At the floor the exponent field is 0, and so is the result. One term of ln 2 is enough:
// what it misses is less than the rounding of x.
CT_INLINE vec weight_of(vec x) {
    const elem rounder = ROUNDING_SHIFT + EXPONENT_BIAS;
    x = v_max(v_splat(-EXPONENT_BIAS * LN2), x);
    const vec field = v_fma(x, v_splat(LOG2_E), v_splat(rounder));
    const vec power = v_from_bits((ivec)((uvec)v_bits(field) << FRACTION_BITS));
    return exp_reduced(v_fma(field - rounder, v_splat(-LN2), x)) * power;
}

// What to subtract from the scores. If all are -inf, their weights are then 0 and not NaN.
CT_INLINE vec shift_for(vec largest) { return v_max(largest, v_splat(-BY_PRECISION(FLT_MAX, DBL_MAX))); }

CT_INLINE vec divisor_for(vec sum) { return v_select(v_eq(sum, v_zero()), v_splat(1), sum); }

CT_INLINE void scale_vector(elem *to, const elem *from, elem factor, bool pads, int64_t at, int64_t n) {
    v_store_n(to + at, v_load_n(from + at, n) * factor + 0, pads ? LANES : n);
}

static void scale(ct_tile to, ct_tile from, int64_t rows, int64_t width, double factor, bool pads) {
    for (int64_t row = 0; row < rows; row++)
        FOR_EACH_VECTOR(width, scale_vector, row_of(to, row), row_of(from, row), (elem)factor, pads);
}

// x - x is +0, or NaN.
CT_INLINE void note_nonfinite(ivec *seen, const elem *row, int64_t at, int64_t n) {
    const vec x = v_load_n(row + at, n);
    *seen |= v_bits(x - x);
}

static bool is_finite(ct_tile tile, int64_t rows, int64_t width) {
    ivec seen = i_splat(0);
    for (int64_t row = 0; row < rows; row++)
        FOR_EACH_VECTOR(width, note_nonfinite, &seen, row_of(tile, row));
    return !m_any(v_isnan(v_from_bits(seen)));
}

// Masks

CT_INLINE int64_t rows_in(const ct_score_block *b) { return b->by_keys ? b->queries : b->keys; }
CT_INLINE int64_t width_of(const ct_score_block *b) { return b->by_keys ? b->keys : b->queries; }

CT_INLINE elem *scores_of(const ct_score_block *b, int64_t row) {
    return (elem *)b->scores + row * (b->by_keys ? CT_KEY_BLOCK : CT_QUERY_TILE);
}

CT_INLINE vec hiding_value(const ct_score_block *b) { return b->is_mask_bool ? v_zero() : MINUS_INFINITY; }

static int64_t count_visible(const ct_score_block *b) {
    const int64_t width = width_of(b);
    int64_t count = 0;
    for (int64_t row = rows_in(b) - 1; row >= 0; row--) {
        for (int64_t at = 0; at < width; at += LANES) {
            const int64_t n = ct_min(LANES, width - at);
            const vec entries = v_load_n(row_of(b->mask, row) + at, n);
            const uint64_t shown = m_bits(m_and(m_first(n), v_ne(entries, hiding_value(b))));
            if (shown && !b->by_keys)
                return row + 1;
            if (shown)
                count = ct_max(count, at + 64 - __builtin_clzll(shown));
        }
    }
    return count;
}

CT_INLINE void mask_vector(const ct_score_block *b, int64_t row, int64_t at, int64_t n) {
    const vec entries = v_load_n(row_of(b->mask, row) + at, n), x = v_load(scores_of(b, row) + at);
    const vec shown = b->is_mask_bool ? x : x + entries;
    v_store(scores_of(b, row) + at, v_select(v_eq(entries, hiding_value(b)), MINUS_INFINITY, shown));
}

// Hides the scores [begin, end) of a row.
CT_INLINE void hide(elem *scores, int64_t begin, int64_t end) {
    for (int64_t at = begin & -LANES; at < end; at += LANES) {
        const mask hidden = m_and(m_not(m_first(ct_max(begin - at, 0))), m_first(ct_min(end - at, LANES)));
        v_store(scores + at, v_select(hidden, MINUS_INFINITY, v_load(scores + at)));
    }
}

// A hidden score is replaced, so it may have been NaN. So are those that pad a row of keys.
static void apply_masks(const ct_score_block *shared) {
    const ct_score_block b = *shared;
    for (int64_t row = 0; b.mask.data && row < rows_in(&b); row++)
        FOR_EACH_VECTOR(width_of(&b), mask_vector, &b, row);
    if (b.by_keys)
        for (int64_t i = 0; i < b.queries; i++)
            hide(scores_of(&b, i), ct_max(0, ct_min(b.keys, i + b.diagonal + 1)), ct_round_up(b.keys, LANES));
    else
        for (int64_t j = ct_max(0, b.diagonal + 1); j < b.keys; j++)
            hide(scores_of(&b, j), 0, ct_min(j - b.diagonal, b.queries));
}

CT_INLINE vec thinned(const ct_score_block *b, vec x, int64_t row, int64_t at, int64_t n) {
    x *= (elem)b->factor;
    return b->keep.data ? v_or_zero(v_ne(v_load_n(row_of(b->keep, row) + at, n), v_zero()), x) : x;
}

CT_INLINE void thin_vector(const ct_score_block *b, int64_t row, int64_t at, int64_t n) {
    v_store(scores_of(b, row) + at, thinned(b, v_load(scores_of(b, row) + at), row, at, n));
}

// Forward. A NaN is passed over by the maximum, and shows in the sum.

CT_INLINE void weigh_columns(elem *scores, int64_t keys, int vectors, elem *stats) {
    const elem *end = scores + keys * CT_QUERY_TILE;
    vec largest[MOST_VECTORS], sum[MOST_VECTORS];
    EACH(v, vectors)
        largest[v] = MINUS_INFINITY, sum[v] = v_zero();
    for (const elem *row = scores; row < end; row += CT_QUERY_TILE)
        EACH(v, vectors)
            largest[v] = v_max(v_load(row + v * LANES), largest[v]);
    EACH(v, vectors) {
        v_store(stats + v * LANES, largest[v]);
        largest[v] = shift_for(largest[v]);
    }
    for (elem *row = scores; row < end; row += CT_QUERY_TILE) {
        EACH(v, vectors) {
            const vec weight = weight_of(v_load(row + v * LANES) - largest[v]);
            v_store(row + v * LANES, weight);
            sum[v] += weight;
        }
    }
    EACH(v, vectors)
        v_store(stats + CT_QUERY_TILE + v * LANES, sum[v]);
}

CT_INLINE void weigh_row(elem *scores, int64_t keys, elem *stats) {
    vec largest = MINUS_INFINITY;
    for (int64_t at = 0; at < keys; at += LANES)
        largest = v_max(v_load(scores + at), largest);
    largest = v_fold(largest, v_max);
    for (int64_t at = 0; at < keys; at += LANES)
        v_store(scores + at, weight_of(v_load(scores + at) - shift_for(largest)));
    elem sum = 0;
    for (int64_t j = 0; j < keys; j++)
        sum += scores[j];
    stats[0] = v_lane(largest, 0), stats[CT_FEW_PITCH] = sum;
}

INTERLEAVED static void weigh(const ct_score_block *shared, void *stats) {
    const ct_score_block b = *shared;
    apply_masks(shared);
    if (b.by_keys) {
        memset(stats, 0, 2 * CT_FEW_PITCH * sizeof(elem));
        for (int64_t i = 0; i < b.queries; i++)
            weigh_row(scores_of(&b, i), b.keys, (elem *)stats + i);
    } else {
        int64_t at = 0;
        for (; b.queries - at > (MOST_VECTORS - 1) * LANES; at += MOST_VECTORS * LANES)
            weigh_columns((elem *)b.scores + at, b.keys, MOST_VECTORS, (elem *)stats + at);
        for (; at < b.queries; at += LANES)
            weigh_columns((elem *)b.scores + at, b.keys, 1, (elem *)stats + at);
    }
    for (int64_t row = 0; (b.keep.data || b.factor != 1) && row < rows_in(&b); row++)
        FOR_EACH_VECTOR(width_of(&b), thin_vector, &b, row);
}

static void start(const ct_weighted_sums *t) {
    for (int64_t at = 0; at < t->queries; at += LANES) {
        v_store((elem *)t->stats + at, MINUS_INFINITY);
        v_store((elem *)t->stats + CT_QUERY_TILE + at, v_zero());
    }
    memset(t->sums, 0, (size_t)(t->width * (t->by_keys ? t->queries : CT_QUERY_TILE)) * sizeof(elem));
}

static void merge_stats(const ct_weighted_sums *t, const void *stats, void *shares) {
    const int64_t pitch = t->by_keys ? CT_FEW_PITCH : CT_QUERY_TILE;
    for (int64_t at = 0; at < t->queries; at += LANES) {
        elem *total = (elem *)t->stats + at;
        const elem *own = (const elem *)stats + at;
        const vec largest = v_max(v_load(total), v_load(own)), shift = shift_for(largest);
        const vec its_share = weight_of(v_load(total) - shift), share = weight_of(v_load(own) - shift);
        v_store(total, largest);
        total += CT_QUERY_TILE;
        v_store(total, merged(v_load(total), its_share, v_load(own + pitch), share, false));
        v_store((elem *)shares + at, its_share);
        v_store((elem *)shares + CT_QUERY_TILE + at, share);
    }
}

CT_INLINE void merge_vector(elem *total, const elem *sums, const elem *shares, bool careful, int64_t at, int64_t n) {
    const vec its_share = v_splat(shares[0]), share = v_splat(shares[CT_QUERY_TILE]);
    v_store_n(total + at, merged(v_load_n(total + at, n), its_share, v_load_n(sums + at, n), share, careful), n);
}

static void merge_few(const ct_weighted_sums *t, const void *sums, const void *shares, bool careful) {
    for (int64_t i = 0; i < t->queries; i++)
        FOR_EACH_VECTOR(t->width, merge_vector, (elem *)t->sums + i * t->width, (const elem *)sums + i * t->width,
                        (const elem *)shares + i, careful);
}

// Adding 0 settles the sign of a zero, which a masked key's term could have changed.
CT_INLINE void divide_vector(elem *out, const elem *sums, vec sum, elem factor, bool repairs, int64_t at, int64_t n) {
    vec result = v_load_n(sums + at, n) / divisor_for(sum) * factor + 0;
    if (repairs)
        result = v_select(v_isfinite(v_load_n(out + at, n)), v_load_n(out + at, n), result);
    v_store_n(out + at, result, n);
}

static void divide(const ct_weighted_sums *shared, void *out, double factor, bool repairs) {
    const ct_weighted_sums t = *shared;
    const elem *sum = (const elem *)t.stats + CT_QUERY_TILE;
    if (t.by_keys)
        for (int64_t i = 0; i < t.queries; i++)
            FOR_EACH_VECTOR(t.width, divide_vector, (elem *)out + i * t.width, (const elem *)t.sums + i * t.width,
                            v_splat(sum[i]), (elem)factor, repairs);
    else
        for (int64_t at = 0; at < t.queries; at += LANES)
            for (int64_t d = 0; d < t.width; d++)
                divide_vector(out, t.sums, v_load(sum + at), (elem)factor, repairs, d * CT_QUERY_TILE + at, LANES);
}

// Backward. See Note [Zero gradient].

static void dot_columns(void *dots, const void *a, const void *b, int64_t width, int64_t queries) {
    for (int64_t at = 0; at < queries; at += LANES) {
        vec sum = v_zero();
        for (int64_t i = at; i < width * CT_QUERY_TILE; i += CT_QUERY_TILE)
            sum = careful_fma(v_load((const elem *)a + i), v_load((const elem *)b + i), sum);
        v_store((elem *)dots + at, sum);
    }
}

CT_INLINE void differentiate_column(const ct_score_block *b, elem *gradients, const elem *stats, const elem *dots,
                                    bool is_plain, int64_t at, int64_t n) {
    const vec shift = shift_for(v_load(stats + at)), dot = v_load(dots + at);
    const vec reciprocal = 1 / divisor_for(v_load(stats + CT_QUERY_TILE + at));
    UNROLLED_4
    for (int64_t j = 0; j < b->keys; j++) {
        elem *score = (elem *)b->scores + j * CT_QUERY_TILE + at, *gradient = gradients + j * CT_QUERY_TILE + at;
        const vec relative = weight_of(v_load(score) - shift);
        if (is_plain) {
            v_store(score, relative * reciprocal);
            v_store(gradient, relative * reciprocal * (v_load(gradient) - dot));
        } else {
            const vec weight = v_grad_mul(relative, reciprocal);
            const vec excess = thinned(b, v_load(gradient), j, at, n) - dot;
            v_store(score, thinned(b, weight, j, at, n));
            v_store(gradient, careful_fma(weight, excess, v_zero()));
        }
    }
}

INTERLEAVED static void differentiate(const ct_score_block *shared, void *gradients, const void *stats,
                                      const void *dots, bool careful) {
    const ct_score_block b = *shared;
    apply_masks(shared);
    for (int64_t at = 0; at < b.queries; at += LANES) {
        if (careful || b.keep.data)
            differentiate_column(&b, gradients, stats, dots, false, at, ct_min(LANES, b.queries - at));
        else
            differentiate_column(&b, gradients, stats, dots, true, at, LANES);
    }
}

CT_EXPORT_KERNELS(attention) = {LANES, multiply,    scale,     is_finite, count_visible, score_few,    weigh,
                                start, merge_stats, merge_few, divide,    dot_columns,   differentiate};
