// The steps of sorting and selection, on entries of 32 or 64 bits. See Note [Sort keys].
#include "ops/sort/kernels.h"
#include "simd/simd.h"

extern const ct_network_kernels CT_KERNELS_NAME(network, CT_TARGET, i32);

#define NAN_KEY ((elem)~SIGN_BIT)
#define INFINITY_BITS ((elem)(ELEM_BITS == 32 ? 0x7f800000 : 0x7ff0000000000000))

enum {
    RANKED = LANES > 1 ? 16 : 8, // up to this many entries are sorted by counting, for each, those that precede it
    GROUP_ROWS = 16,             // keys that meet in a register before their group's least is stored
    MASK_BITS = 64,
    MOVE_BATCH = 256,
};

// C's comparisons give -1 in a vector, and 1 in a scalar.
CT_INLINE vec ones_where_less(vec a, vec b) { return LANES > 1 ? -(vec)(a < b) : (vec)(a < b); }

// Elements and keys

CT_INLINE mask holds_nan(vec bits) { return v_gt(bits & NAN_KEY, v_splat(INFINITY_BITS)); }

// Turns sign and magnitude into two's complement, and back.
CT_INLINE vec swap_sign_form(vec bits) {
    vec sign = bits >> (ELEM_BITS - 1);
    return (bits ^ (sign & NAN_KEY)) - sign;
}

CT_INLINE vec load_keys(ct_sort_line line, int64_t at, int64_t n) {
    vec bits = v_load_n(line.data + at * ELEM_SIZE, n);
    if (line.is_float)
        bits = v_select(holds_nan(bits), v_splat(NAN_KEY), swap_sign_form(bits));
    return bits ^ -(elem)line.descending;
}

CT_INLINE void tally_nans(vec *tally, const elem *x, int64_t at, int64_t n) {
    *tally += v_select(holds_nan(v_load_n(x + at, n)), v_splat(1), v_zero());
}

CT_INLINE vec add(vec a, vec b) { return a + b; }

static int64_t count_nans(const ct_sort_line *line, int64_t length) {
    vec tally = v_zero();
    FOR_EACH_VECTOR(length, tally_nans, &tally, (const elem *)line->data);
    return v_lane(v_fold(tally, add), 0);
}

CT_INLINE void encode_vector(ct_entries to, ct_sort_line line, int64_t begin, int64_t at, int64_t n) {
    v_store_n((elem *)to.keys + at, load_keys(line, begin + at, n), n);
    v_store_n((elem *)to.positions + at, i_iota() + (elem)(begin + at), n);
}

static void encode(ct_entries to, const ct_sort_line *shared, int64_t begin, int64_t end) {
    const ct_sort_line line = *shared;
    FOR_EACH_VECTOR(end - begin, encode_vector, to, line, begin);
}

// A group takes every `groups`th element, so that sorted input spreads its least keys over all groups.
static void least_of_groups(ct_entries to, const ct_sort_line *shared, int64_t begin, int64_t end, int64_t groups) {
    const ct_sort_line line = *shared;
    encode(to, shared, begin, begin + groups);
    for (int64_t row = begin + groups, last = end - groups; row <= last; row += GROUP_ROWS * groups) {
        int64_t stop = ct_min(last, row + (GROUP_ROWS - 1) * groups);
        for (int64_t g = 0; g < groups; g += LANES) {
            vec least = v_load((elem *)to.keys + g);
            for (int64_t at = row; at <= stop; at += groups)
                least = v_min(least, load_keys(line, at + g, LANES));
            v_store((elem *)to.keys + g, least);
        }
    }
}

CT_INLINE void mark_above(uint64_t *above, elem *keys, ct_sort_line line, int64_t block, elem limit, int64_t at,
                          int64_t n) {
    vec key = load_keys(line, block + at, n);
    v_store(keys + at, key);
    *above |= m_bits(v_gt(key, v_splat(limit))) << at;
}

static int64_t encode_up_to(ct_entries to, const ct_sort_line *shared, int64_t begin, int64_t end, int64_t limit) {
    const ct_sort_line line = *shared;
    int64_t kept = 0;
    for (int64_t block = begin; block < end; block += MASK_BITS) {
        int64_t length = ct_min(MASK_BITS, end - block);
        elem keys[MASK_BITS];
        uint64_t above = 0;
        FOR_EACH_VECTOR(length, mark_above, &above, keys, line, block, (elem)limit);
        for (uint64_t rest = ~above & UINT64_MAX >> (MASK_BITS - length); rest; rest &= rest - 1, kept++) {
            ((elem *)to.keys)[kept] = keys[__builtin_ctzll(rest)];
            ((elem *)to.positions)[kept] = (elem)(block + __builtin_ctzll(rest));
        }
    }
    return kept;
}

CT_INLINE void decode_vector(elem *values, ct_entries from, ct_sort_line line, int64_t at, int64_t n) {
    vec key = v_load_n((elem *)from.keys + at, n) ^ -(elem)line.descending;
    v_store_n(values + at, line.is_float ? swap_sign_form(key) : key, n);
    // A key does not tell which zero or which NaN it stands for.
    if (line.is_float && m_any(m_and(m_first(n), m_or(v_eq(key, v_zero()), v_eq(key, v_splat(NAN_KEY))))))
        for (int64_t i = at; i < at + n; i++)
            values[i] = ((const elem *)line.data)[((elem *)from.positions)[i]];
}

static void decode(char *values, int64_t *restrict positions, ct_entries from, int64_t count,
                   const ct_sort_line *shared) {
    const ct_sort_line line = *shared;
    for (int64_t i = 0; i < count; i++)
        positions[i] = ((elem *)from.positions)[i];
    if (values)
        FOR_EACH_VECTOR(count, decode_vector, (elem *)values, from, line);
}

// Distribution

CT_INLINE void widen_span(vec *least, vec *most, const elem *keys, int64_t at, int64_t n) {
    vec key = n >= LANES ? v_load(keys + at) : v_select(m_first(n), v_load_part(keys + at, n), *least);
    *least = v_min(*least, key);
    *most = v_max(*most, key);
}

static uint64_t span(ct_entries entries, int64_t count, int64_t *low) {
    const elem *keys = (const elem *)entries.keys;
    vec least = v_splat(keys[0]), most = least;
    FOR_EACH_VECTOR(count, widen_span, &least, &most, keys);
    *low = v_lane(v_fold(least, v_min), 0);
    return (uelem)(v_lane(v_fold(most, v_max), 0) - *low);
}

CT_INLINE uelem bin_of(elem key, ct_bins bins) { return (uelem)(key - (elem)bins.low) >> bins.shift; }

static void add_to_bins(int64_t counts[], ct_entries entries, int64_t count, ct_bins bins) {
    UNROLLED_4
    for (int64_t i = 0; i < count; i++)
        counts[bin_of(((elem *)entries.keys)[i], bins)]++;
}

// One step at a time for a whole batch, so that no load waits for a store whose address is still being looked up.
static void distribute(ct_entries to, ct_entries from, int64_t count, ct_bins bins, const uint16_t bucket_of[],
                       int64_t next[]) {
    for (int64_t done = 0; done < count; done += MOVE_BATCH) {
        const elem *keys = (elem *)from.keys + done, *positions = (elem *)from.positions + done;
        int64_t length = ct_min(MOVE_BATCH, count - done), places[MOVE_BATCH];
        UNROLLED_4
        for (int64_t i = 0; i < length; i++)
            places[i] = bucket_of[bin_of(keys[i], bins)];
        UNROLLED_4
        for (int64_t i = 0; i < length; i++)
            places[i] = next[places[i]]++;
        UNROLLED_4
        for (int64_t i = 0; i < length; i++) {
            elem *key = (elem *)to.keys + places[i], *position = (elem *)to.positions + places[i];
            prefetch(key, CT_CACHE_LINE);
            prefetch(position, CT_CACHE_LINE);
            *key = keys[i];
            *position = positions[i];
        }
    }
}

// Few entries

CT_INLINE void rank_vector(elem *ranks, elem *keys, elem *positions, ct_entries from, int64_t count, int64_t at,
                           int64_t n) {
    vec key = v_load_n((elem *)from.keys + at, n), place = i_iota() + (elem)at, rank = v_zero();
    for (int64_t j = 0; j < count; j++) {
        vec other = v_splat(((elem *)from.keys)[j]);
        mask precedes = m_or(v_lt(other, key), m_and(v_eq(other, key), v_lt(v_splat((elem)j), place)));
        rank += v_select(precedes, v_splat(1), v_zero());
    }
    v_store(ranks + at, rank);
    v_store(keys + at, key);
    v_store(positions + at, v_load_n((elem *)from.positions + at, n));
}

static void sort_by_ranks(ct_entries to, ct_entries from, int64_t count) {
    elem ranks[RANKED], keys[RANKED], positions[RANKED];
    FOR_EACH_VECTOR(count, rank_vector, ranks, keys, positions, from, count);
    for (int64_t i = 0; i < count; i++) {
        ((elem *)to.keys)[ranks[i]] = keys[i];
        ((elem *)to.positions)[ranks[i]] = positions[i];
    }
}

static void sort_few(ct_entries to, ct_entries from, int64_t count);

// Moves the entries to the order of `words`, whose low bits are their places.
__attribute__((noinline)) static void permute(ct_entries to, ct_entries from, const int32_t *words, int64_t count,
                                              int32_t place_mask) {
    elem keys[CT_FEW_ENTRIES], positions[CT_FEW_ENTRIES];
    if (to.keys == from.keys)
        from = (ct_entries){memcpy(keys, from.keys, (size_t)(count * ELEM_SIZE)),
                            memcpy(positions, from.positions, (size_t)(count * ELEM_SIZE))};
    UNROLLED_4
    for (int64_t i = 0; i < count; i++) {
        int32_t place = words[i] & place_mask;
        ((elem *)to.keys)[i] = ((elem *)from.keys)[place];
        ((elem *)to.positions)[i] = ((elem *)from.positions)[place];
    }
}

// The network sorts words made of a key's leading bits and its place. Entries whose leading bits tie are sorted again,
// over a span that is at least 22 bits narrower.
static void sort_by_network(ct_entries to, ct_entries from, int64_t count) {
    _Alignas(CT_CACHE_LINE) int32_t words[CT_FEW_ENTRIES];
    ct_bins bins;
    uint64_t key_span = span(from, count, &bins.low);
    if (key_span == 0 && to.keys == from.keys)
        return;
    int place_bits = ct_bit_length((uint64_t)count - 1);
    bins.shift = (int)ct_max(0, ct_bit_length(key_span) + place_bits - 32);
    for (int32_t i = 0; i < (int32_t)count; i++)
        words[i] = ((int32_t)((uint32_t)bin_of(((elem *)from.keys)[i], bins) << place_bits) | i) ^ INT32_MIN;
    CT_KERNELS_NAME(network, CT_TARGET, i32).sort(words, count);
    uint32_t place_mask = (1u << place_bits) - 1;
    permute(to, from, words, count, (int32_t)place_mask);
    if (bins.shift == 0)
        return;
    for (int64_t i = 1; i < count; i++) {
        int64_t first = i - 1;
        while (i < count && __builtin_expect((uint32_t)(words[i] ^ words[first]) <= place_mask, 0))
            i++;
        if (i - first > 1) {
            ct_entries tied = {to.keys + first * ELEM_SIZE, to.positions + first * ELEM_SIZE};
            sort_few(tied, tied, i - first);
        }
    }
}

static void sort_few(ct_entries to, ct_entries from, int64_t count) {
    (count <= RANKED ? sort_by_ranks : sort_by_network)(to, from, count);
}

// Short lines

// The rank of element `i` in the lines of one vector: how many precede it.
CT_INLINE vec rank_across(const elem *keys, int64_t length, int64_t i) {
    vec key = v_load(keys + i * CT_SHORT_LINES), rank = v_splat((elem)i);
    for (int64_t j = 0; j < i; j++)
        rank -= ones_where_less(key, v_load(keys + j * CT_SHORT_LINES));
    for (int64_t j = i + 1; j < length; j++)
        rank += ones_where_less(v_load(keys + j * CT_SHORT_LINES), key);
    return rank;
}

static void sort_short_lines(const ct_short_lines *args) {
    const int64_t rows = args->rows, length = args->length, count = args->count;
    elem keys[CT_SHORT_LINE * CT_SHORT_LINES], ranks[CT_SHORT_LINES];
    ct_sort_line columns = args->line;
    columns.data = (const char *)keys;
    if (rows < CT_SHORT_LINES)
        memset(keys, 0, (size_t)(length * CT_SHORT_LINES * ELEM_SIZE));
    for (int64_t i = 0; i < length; i++) {
        UNROLLED_4
        for (int64_t r = 0; r < rows; r++)
            keys[i * CT_SHORT_LINES + r] = ((const elem *)(args->line.data + r * args->step))[i];
    }
    for (int64_t at = 0; at < length * CT_SHORT_LINES; at += LANES)
        v_store(keys + at, load_keys(columns, at, LANES));
    uint8_t order[CT_SHORT_LINES][CT_SHORT_LINE];
    for (int64_t i = 0; i < length; i++) {
        for (int64_t r = 0; r < rows; r += LANES)
            v_store(ranks + r, rank_across(keys + r, length, i));
        UNROLLED_4
        for (int64_t r = 0; r < rows; r++)
            order[r][ranks[r]] = (uint8_t)i;
    }
    for (int64_t r = 0; r < rows; r++) {
        const elem *x = (const elem *)(args->line.data + r * args->step);
        const uint8_t *wanted = order[r] + args->first[r];
        elem *values = args->values.data ? (elem *)(args->values.data + r * args->values.step) : keys;
        int64_t *positions = (int64_t *)(args->positions.data + r * args->positions.step);
        for (int64_t i = 0; i < count; i++)
            values[i] = x[positions[i] = wanted[i]];
    }
}

CT_EXPORT_KERNELS(order) = {sort_short_lines, count_nans, encode,      least_of_groups, encode_up_to,
                            decode,           span,       add_to_bins, distribute,      sort_few};
