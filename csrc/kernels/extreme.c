// Minima and maxima, and where they first occur. NaN beats every number.
// A maximum is the minimum of the flipped values: negated floats, complemented integers.
#include "kernels/kernels.h"
#include "simd/simd.h"

enum {
    ROWS_AT_ONCE = 8, // more streams than this collide in the L1 cache
    ROW_PREFETCH = 512,
};

CT_INLINE ivec flip_of(const ct_reduce_args *args) {
    return i_splat(!args->largest ? 0 : ELEM_IS_FLOAT ? SIGN_BIT : -1);
}

// The flipped extreme of a row, in every lane.
CT_INLINE vec row_minimum(const elem *row, int64_t length, ivec flip) {
    if (length < LANES)
        return v_fold(v_xor(v_select(m_first(length), v_load_part(row, length), v_splat(row[0])), flip), v_minimum);
    vec best[4];
    UNROLLED
    for (int k = 0; k < 4; k++)
        best[k] = v_xor(v_load(row + length - LANES), flip); // which takes care of the tail
    int64_t at = 0;
    for (; at + 4 * LANES <= length; at += 4 * LANES) {
        UNROLLED
        for (int k = 0; k < 4; k++) {
            if (LANES > 1)
                prefetch(row + at + k * LANES, ROW_PREFETCH);
            best[k] = v_minimum(best[k], v_xor(v_load(row + at + k * LANES), flip));
        }
    }
    for (; at + LANES <= length; at += LANES)
        best[0] = v_minimum(best[0], v_xor(v_load(row + at), flip));
    return v_fold(v_minimum(v_minimum(best[0], best[1]), v_minimum(best[2], best[3])), v_minimum);
}

// `wanted` is in the row. If it is a number, there is no NaN.
CT_INLINE int64_t find(const elem *row, int64_t length, vec wanted) {
    const bool wants_nan = m_any(v_isnan(wanted));
    int64_t at = 0;
    for (; at + LANES < length; at += LANES) {
        vec x = v_load(row + at);
        if (m_any(wants_nan ? v_isnan(x) : v_eq(x, wanted)))
            break;
    }
    int64_t n = ct_min(LANES, length - at);
    vec x = v_load_n(row + at, n);
    return at + __builtin_ctzll(m_bits(m_or(v_isnan(x), v_eq(x, wanted))) | (uint64_t)1 << (n - 1));
}

static bool rows(const ct_reduce_args *args) {
    const ivec flip = flip_of(args);
    for (int64_t r = 0; r < args->count; r++) {
        const elem *row = (const elem *)(args->x.data + r * args->x.step);
        vec best = v_xor(row_minimum(row, args->length, flip), flip);
        if (args->positions)
            args->positions[r] = find(row, args->length, best);
        ((elem *)args->out)[r] = args->positions ? row[args->positions[r]] : v_lane(best, 0);
    }
    return false;
}

// Some rows, to be merged into the extremes so far.
typedef struct {
    const char *x;
    int64_t step, first, end;
    ivec flip;
    elem *best;
    ielem *positions;
} band;

CT_INLINE vec band_load(const band *b, int64_t row, int64_t at, int64_t n) {
    const elem *p = (const elem *)(b->x + row * b->step) + at;
    if (LANES > 1)
        prefetch(p, 256);
    return v_xor(v_load_n(p, n), b->flip);
}

CT_INLINE vec band_start(const band *b, int64_t at, int64_t n) {
    return b->first == 0 ? band_load(b, 0, at, n) : v_xor(v_load_n(b->best + at, n), b->flip);
}

CT_INLINE void merge_values(const band *b, int64_t at, int64_t n) {
    vec best = band_start(b, at, n);
    for (int64_t r = ct_max(b->first, 1); r < b->end; r++)
        best = v_minimum(best, band_load(b, r, at, n));
    v_store_n(b->best + at, v_xor(best, b->flip), n);
}

CT_INLINE void merge_positions(const band *b, int64_t at, int64_t n) {
    vec best = band_start(b, at, n);
    ivec position = b->first == 0 ? i_splat(0) : v_bits(v_load(b->positions + at));
    for (int64_t r = ct_max(b->first, 1); r < b->end; r++) {
        vec x = band_load(b, r, at, n);
        mask stays = m_or(v_le(best, x), v_isnan(best));
        best = v_select(stays, best, x);
        position = i_select(stays, position, i_splat((ielem)r));
    }
    v_store_n(b->best + at, v_xor(best, b->flip), n);
    v_store(b->positions + at, v_from_bits(position));
}

static bool columns(const ct_reduce_args *args) {
    _Alignas(CT_CACHE_LINE) ielem positions[CT_MAX_RESULTS]; // drivers widen bytes, which could not count a chunk
    const int64_t count = args->count, length = args->length;
    band b = {args->x.data, args->x.step, 0, 0, flip_of(args), args->out, positions};
    for (; b.first < length; b.first = b.end) {
        b.end = length - b.first < 2 * ROWS_AT_ONCE ? length : b.first + ROWS_AT_ONCE;
        if (args->positions)
            FOR_EACH_VECTOR(count, merge_positions, &b);
        else
            FOR_EACH_VECTOR(count, merge_values, &b);
    }
    int64_t *restrict widened = args->positions;
    for (int64_t i = 0; widened && i < count; i++)
        widened[i] = positions[i];
    return false;
}

CT_EXPORT_KERNELS(extreme) = {rows, columns};
