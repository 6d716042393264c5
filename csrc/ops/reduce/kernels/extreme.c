// Minima and maxima, and where they first occur. NaN beats every number.
// A maximum is the minimum of the flipped values: negated floats, complemented integers.
#include "ops/reduce/kernels.h"
#include "simd/simd.h"

enum {
    ROWS_AT_ONCE = 8, // more streams than this collide in the L1 cache
    NARROW_ROW = 128, // bytes; many such rows make few streams, so a band takes more of them
    NARROW_BAND = 32,
    LONG_ROW = 2048,   // bytes; shorter rows end before a stream pays, so the next band is prefetched
    SHORT_ROW = 80,    // elements; up to this, rows are faster side by side
    BLOCK = 4 * LANES, // elements that a long row is read in
};

CT_INLINE ivec flip_of(const ct_reduce_args *args) {
    return i_splat(!args->largest ? 0 : ELEM_IS_FLOAT ? SIGN_BIT : -1);
}

// Whether a flipped `best` keeps its place against an `x` that comes later.
CT_INLINE mask stays(vec best, vec x) { return m_or(v_le(best, x), v_isnan(best)); }

// Rows. They go in pairs, for Note [Two streams].

#define BOTH(i) \
    UNROLLED \
    for (int i = 0; i < 2; i++)

CT_INLINE vec block_minima(const elem *block, ivec flip) {
    vec v[BLOCK / LANES];
    UNROLLED
    for (int k = 0; k < BLOCK / LANES; k++) {
        v[k] = v_xor(v_load(block + k * LANES), flip);
        KEEP_ORDER(v[k]);
    }
    return v_minimum(v_minimum(v[0], v[1]), v_minimum(v[2], v[3]));
}

// The flipped extreme of each row, in every lane.
CT_INLINE void row_minima(vec best[2], const elem *const row[2], int64_t length, ivec flip) {
    BOTH(i)
        best[i] = v_xor(v_select(m_first(ct_min(length, LANES)), v_load_n(row[i], length), v_splat(row[i][0])), flip);
    int64_t at = 0;
    for (; at + BLOCK <= length; at += BLOCK)
        BOTH(i)
            best[i] = v_minimum(best[i], block_minima(row[i] + at, flip));
    for (; length > LANES && at < length; at += LANES) // the last vector overlaps
        BOTH(i)
            best[i] = v_minimum(best[i], v_xor(v_load(row[i] + ct_min(at, length - LANES)), flip));
    BOTH(i)
        best[i] = v_fold(best[i], v_minimum);
}

// If `extreme` is a number, there is no NaN.
CT_INLINE mask equals_extreme(vec x, vec extreme) { return m_or(v_isnan(x), v_eq(x, extreme)); }

CT_INLINE void mark_extremes(uint64_t *marks, const elem *row, vec extreme, int64_t at, int64_t n) {
    *marks |= m_bits(equals_extreme(v_load_n(row + at, n), extreme)) << at;
}

// The first `extreme` among `length` <= 64 elements that hold one. A branch on the data would mispredict.
CT_INLINE int64_t find(const elem *row, int64_t length, vec extreme) {
    uint64_t marks = (uint64_t)1 << (length - 1); // in bounds even if another thread is writing the row
    FOR_EACH_VECTOR(length, mark_extremes, &marks, row, extreme);
    return __builtin_ctzll(marks);
}

// Each lane notes the block in which it last improved, so only one block is read twice. The last block overlaps.
CT_INLINE void row_positions(int64_t found[2], const elem *const row[2], int64_t length, ivec flip) {
    vec best[2], start = v_zero(), best_start[2] = {start, start};
    if (length < BLOCK) {
        row_minima(best, row, length, flip);
        BOTH(i)
            found[i] = find(row[i], length, v_xor(best[i], flip));
        return;
    }
    BOTH(i)
        best[i] = block_minima(row[i], flip);
    for (int64_t at = BLOCK; at < length; at += BLOCK) {
        start += (elem)BLOCK;
        BOTH(i) {
            vec x = block_minima(row[i] + ct_min(at, length - BLOCK), flip);
            best_start[i] = v_select(stays(best[i], x), best_start[i], start);
            best[i] = v_minimum(best[i], x);
        }
    }
    BOTH(i) {
        const vec last = v_splat((elem)(length - BLOCK)), least = v_fold(best[i], v_minimum);
        const vec starts = v_select(equals_extreme(best[i], least), v_min(best_start[i], last), last);
        const int64_t first = (int64_t)v_lane(v_fold(starts, v_min), 0);
        found[i] = first + find(row[i] + first, BLOCK, v_xor(least, flip));
    }
}

// Does the rows from `begin` to `end`. An odd one is paired with itself.
static void row_pairs(const ct_reduce_args *shared, int64_t begin, int64_t end) {
    const ct_reduce_args args = *shared; // a copy that the stores cannot alias
    const ivec flip = flip_of(&args);
    for (int64_t first = begin, half = (end - begin + 1) / 2; first < begin + half; first++) {
        const int64_t r[2] = {first, first + half < end ? first + half : first};
        const elem *const row[2] = {(const elem *)(args.x.data + r[0] * args.x.step),
                                    (const elem *)(args.x.data + r[1] * args.x.step)};
        if (ELEM_BITS >= 32 && args.positions) { // drivers widen bytes
            int64_t found[2];
            row_positions(found, row, args.length, flip);
            BOTH(i)
                args.positions[r[i]] = found[i], ((elem *)args.out)[r[i]] = row[i][found[i]];
        } else {
            vec best[2];
            row_minima(best, row, args.length, flip);
            BOTH(i)
                ((elem *)args.out)[r[i]] = v_lane(v_xor(best[i], flip), 0);
        }
    }
}

#if HAS_SHUFFLES
// The extremes of LANES rows of at least GROUP_LANES. Each row shrinks to one group before they are transposed.
CT_INLINE vec short_rows(const char *x, int64_t step, int64_t length, ivec flip) {
    vec best[GROUP_LANES];
    UNROLLED
    for (int i = 0; i < GROUP_LANES; i++)
        best[i] = v_xor(v_load_groups(x + i * step + (length - GROUP_LANES) * ELEM_SIZE, GROUP_LANES * step), flip);
    for (int64_t at = 0; at + GROUP_LANES < length; at += GROUP_LANES) {
        UNROLLED
        for (int i = 0; i < GROUP_LANES; i++)
            best[i] = v_minimum(best[i], v_xor(v_load_groups(x + i * step + at * ELEM_SIZE, GROUP_LANES * step), flip));
    }
    v_transpose_in_groups(best);
    UNROLLED
    for (int i = 1; i < GROUP_LANES; i++)
        best[0] = v_minimum(best[0], best[i]);
    return v_xor(best[0], flip);
}

CT_INLINE void note_matches(vec first[], const vec extreme[], const char *x, int64_t step, int64_t at) {
    const vec positions = v_load_groups((const char *)((const elem[]){0, 1, 2, 3}), 0) + (elem)at;
    UNROLLED
    for (int i = 0; i < GROUP_LANES; i++) {
        mask matches = v_eq(v_load_groups(x + i * step + at * ELEM_SIZE, GROUP_LANES * step), extreme[i]);
        first[i] = v_select(matches, positions, first[i]);
    }
}

// Where those extremes, which are numbers, first occur. Earlier groups come last, and overrule the later ones.
CT_INLINE vec short_positions(const char *x, int64_t step, int64_t length, vec extremes) {
    vec extreme[GROUP_LANES], first[GROUP_LANES];
    UNROLLED
    for (int i = 0; i < GROUP_LANES; i++)
        extreme[i] = extremes, first[i] = v_splat((elem)(length - 1));
    v_transpose_in_groups(extreme);
    for (int64_t at = length - GROUP_LANES; at > 0; at -= GROUP_LANES)
        note_matches(first, extreme, x, step, at);
    note_matches(first, extreme, x, step, 0);
    v_transpose_in_groups(first);
    UNROLLED
    for (int i = 1; i < GROUP_LANES; i++)
        first[0] = v_min(first[0], first[i]);
    return first[0];
}

// Does LANES short rows from `r` on, unless their positions are wanted and one holds a NaN.
CT_INLINE bool try_short_rows(const ct_reduce_args *args, int64_t r, ivec flip) {
    const char *x = args->x.data + r * args->x.step;
    ct_prefetch_short_rows(args, r, LANES);
    const vec extremes = short_rows(x, args->x.step, args->length, flip);
    v_store((elem *)args->out + r, extremes);
    if (!args->positions)
        return true;
    if (m_any(v_isnan(extremes)))
        return false;
    typedef int32_t narrow_positions __attribute__((vector_size(LANES * 4)));
    const narrow_positions found =
        __builtin_convertvector(short_positions(x, args->x.step, args->length, extremes), narrow_positions);
    for (int i = 0; i < LANES; i++)
        args->positions[r + i] = found[i];
    if (ELEM_IS_FLOAT && m_any(v_eq(extremes, v_zero()))) // its sign is that of the first
        for (int i = 0; i < LANES; i++)
            ((elem *)args->out)[r + i] = ((const elem *)(x + i * args->x.step))[found[i]];
    return true;
}
#endif

static bool rows(const ct_reduce_args *shared) {
    const ct_reduce_args args = *shared;
    int64_t r = 0;
#if HAS_SHUFFLES
    for (; args.length >= GROUP_LANES && args.length <= SHORT_ROW && r + LANES <= args.count; r += LANES)
        if (!try_short_rows(&args, r, flip_of(&args)))
            row_pairs(shared, r, r + LANES);
#endif
    row_pairs(shared, r, args.count);
    return false;
}

// Columns

// Some rows, to be merged into the extremes so far.
typedef struct {
    const char *x;
    int64_t step, first, end;
    int64_t ahead; // bytes to prefetch
    ivec flip;
    elem *best;
    ielem *positions;
} band;

CT_INLINE vec band_load(const band *b, int64_t row, int64_t at, int64_t n) {
    const elem *p = (const elem *)(b->x + row * b->step) + at;
    if (LANES > 1)
        prefetch(p, b->ahead);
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

// The usual band, after the first: of a constant height, so it unrolls.
CT_INLINE void merge_full_band(const band *b, int64_t at, int64_t n) {
    vec best = v_xor(v_load_n(b->best + at, n), b->flip);
    UNROLLED
    for (int r = 0; r < ROWS_AT_ONCE; r++) {
        best = v_minimum(best, band_load(b, b->first + r, at, n));
        KEEP_ORDER(best);
    }
    v_store_n(b->best + at, v_xor(best, b->flip), n);
}

CT_INLINE void merge_positions(const band *b, int64_t at, int64_t n) {
    vec best = band_start(b, at, n);
    ivec position = b->first == 0 ? i_splat(0) : v_bits(v_load(b->positions + at));
    for (int64_t r = ct_max(b->first, 1); r < b->end; r++) {
        vec x = band_load(b, r, at, n);
        position = i_select(stays(best, x), position, i_splat((ielem)r));
        best = v_select(stays(best, x), best, x);
    }
    v_store_n(b->best + at, v_xor(best, b->flip), n);
    v_store(b->positions + at, v_from_bits(position));
}

// Merging a column twice changes nothing, so the last vector overlaps the one before it.
CT_INLINE void merge_band(const band *b, int64_t count, void (*merge)(const band *, int64_t, int64_t)) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
        merge(b, at, LANES);
    if (count < LANES)
        merge(b, 0, count & (LANES - 1));
    else if (at < count)
        merge(b, count - LANES, LANES);
}

static void merge_columns(const ct_reduce_args *args) {
    _Alignas(CT_CACHE_LINE) ielem positions[CT_MAX_RESULTS]; // drivers widen bytes, which could not count a chunk
    _Alignas(CT_CACHE_LINE) elem best[CT_MAX_RESULTS];       // not in the output, whose ends other threads share
    const int64_t count = args->count, length = args->length;
    const int64_t reach = ct_abs(args->x.step), height = reach <= NARROW_ROW ? NARROW_BAND : ROWS_AT_ONCE;
    band b = {args->x.data, args->x.step, .flip = flip_of(args), .positions = positions};
    b.ahead = reach < LONG_ROW ? height * args->x.step : 256;
    b.best = length < 2 * height ? args->out : best;
    for (; b.first < length; b.first = b.end) {
        b.end = length - b.first < 2 * height ? length : b.first + height;
        if (args->positions)
            merge_band(&b, count, merge_positions);
        else if (b.first > 0 && b.end - b.first == ROWS_AT_ONCE)
            merge_band(&b, count, merge_full_band);
        else
            merge_band(&b, count, merge_values);
    }
    if (b.best == best)
        memcpy(args->out, best, (size_t)(count * ELEM_SIZE));
    int64_t *restrict widened = args->positions;
    for (int64_t i = 0; widened && i < count; i++)
        widened[i] = positions[i];
}

// Narrow rows without gaps fill whole vectors if several are taken as one. Their extremes are then merged in turn.
static bool columns(const ct_reduce_args *args) {
    enum { FOLD = LANES > 16 ? LANES : 16, NARROW = FOLD > 32 ? 32 : 2 * FOLD };
    _Static_assert(FOLD * NARROW <= CT_MAX_RESULTS, "a flat row must fit the buffers of merge_columns");
    const int64_t row_bytes = args->count * ELEM_SIZE;
    if (LANES == 1 || args->positions || args->x.step != row_bytes || args->count >= NARROW ||
        args->length < 4 * FOLD) {
        merge_columns(args);
        return false;
    }
    elem partial[2 * FOLD * NARROW];
    const int64_t rest = args->length % FOLD;
    ct_reduce_args flat = {args->length / FOLD, FOLD * args->count, {args->x.data, FOLD * row_bytes}, partial};
    ct_reduce_args last = {FOLD + rest, args->count, {(char *)partial, row_bytes}, args->out};
    flat.largest = last.largest = args->largest;
    merge_columns(&flat);
    memcpy(partial + flat.count, args->x.data + (args->length - rest) * row_bytes, (size_t)(rest * row_bytes));
    merge_columns(&last);
    return false;
}

CT_EXPORT_KERNELS(extreme) = {rows, columns};
