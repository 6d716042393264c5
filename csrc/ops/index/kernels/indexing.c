// Gathers and scatters.
#include "ops/index/kernels.h"

#include "simd/simd.h"

// The hardware cannot guess the next row, so its start is fetched this many rows ahead.
enum { ROWS_AHEAD = 8, PREFETCHED_BYTES = 4 * CT_CACHE_LINE, LINE_ELEMENTS = CT_CACHE_LINE / sizeof(elem) };

#define COMBINED(how, old, value) \
    ((how) == CT_ACCUMULATE ? (old) + (value) : (how) == CT_MULTIPLY ? (old) * (value) : (value))

CT_INLINE int64_t position_at(const ct_transfer_args *args, int64_t row, int64_t column) {
    return *(const int64_t *)ct_element_at(args->positions, row, column);
}

CT_INLINE char *table_element(const ct_transfer_args *args, int64_t row, int64_t column) {
    return ct_element_at(args->table, row, column) + position_at(args, row, column) * args->scale;
}

CT_INLINE void transfer_element(ct_transfer how, char *picked, char *table) {
    elem *to = (elem *)(how == CT_GATHER ? picked : table);
    *to = (elem)COMBINED(how, *to, *(const elem *)(how == CT_GATHER ? table : picked));
}

// Returns how many elements of the row it has done: the whole vectors.
CT_INLINE int64_t transfer_vectors(ct_transfer how, const ct_transfer_args *args, elem *picked, elem *table) {
    int64_t c = 0, whole = args->width / LANES * LANES;
    if (args->table.stride != ELEM_SIZE)
        return 0;
    if (how == CT_GATHER && args->stream) {
        for (; c < whole; c += LANES)
            v_stream(picked + c, v_load(table + c));
    } else if (args->picked.stride == ELEM_SIZE) {
        elem *to = how == CT_GATHER ? picked : table, *from = how == CT_GATHER ? table : picked;
        UNROLLED_4
        for (; c < whole; c += LANES)
            v_store(to + c, COMBINED(how, v_load(to + c), v_load(from + c)));
    } else if (how != CT_GATHER && args->picked.stride == 0) {
        vec value = v_splat(*picked);
        for (; c < whole; c += LANES)
            v_store(table + c, COMBINED(how, v_load(table + c), value));
    }
    return c;
}

// For rows that have one position each: those in `chosen`, or the first `count` if that is NULL.
CT_INLINE void transfer_rows(ct_transfer how, const ct_transfer_args *args, const int16_t *chosen, int64_t count) {
    int64_t prefetched = args->table.stride == ELEM_SIZE ? ct_min(args->width * ELEM_SIZE, PREFETCHED_BYTES) : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t r = chosen ? chosen[i] : i, ahead = ct_min(i + ROWS_AHEAD, count - 1);
        const char *upcoming = table_element(args, chosen ? chosen[ahead] : ahead, 0);
        for (int64_t at = 0; at < prefetched; at += CT_CACHE_LINE)
            __builtin_prefetch(upcoming + at);
        char *picked = ct_element_at(args->picked, r, 0), *table = table_element(args, r, 0);
        int64_t c = args->width < LANES ? 0 : transfer_vectors(how, args, (elem *)picked, (elem *)table);
        for (; c < args->width; c++)
            transfer_element(how, picked + c * args->picked.stride, table + c * args->table.stride);
    }
}

// For a position per element, where all that moves along a row is adjacent elements: the commonest gather.
CT_INLINE void transfer_within_rows(ct_transfer how, const ct_transfer_args *args) {
    for (int64_t r = 0; r < args->rows; r++) {
        const int64_t *positions = (const int64_t *)ct_element_at(args->positions, r, 0);
        elem *picked = (elem *)ct_element_at(args->picked, r, 0), *table = (elem *)ct_element_at(args->table, r, 0);
        int64_t c = 0;
        for (; c + LINE_ELEMENTS <= args->width; c += LINE_ELEMENTS) {
            __builtin_prefetch((char *)(table + c) + args->table.step); // the next row is read in no useful order
            UNROLLED
            for (int64_t i = c; i < c + LINE_ELEMENTS; i++)
                transfer_element(how, (char *)(picked + i), (char *)(table + positions[i]));
        }
        for (; c < args->width; c++)
            transfer_element(how, (char *)(picked + c), (char *)(table + positions[c]));
    }
}

CT_INLINE void transfer(ct_transfer how, const ct_transfer_args *shared) {
    const ct_transfer_args args = *shared; // a copy, which no store can alias
    if (how != CT_GATHER && args.owned) {
        int16_t chosen[CT_MAX_TRANSFER_ROWS];
        int64_t count = 0;
        for (int64_t r = 0; r < args.rows; r++) { // without a branch, which could not be predicted
            chosen[count] = (int16_t)r;
            count += (uint64_t)(position_at(&args, r, 0) - args.first_owned) < (uint64_t)args.owned;
        }
        transfer_rows(how, &args, chosen, count);
    } else if (args.positions.stride == 0) {
        transfer_rows(how, &args, NULL, args.rows);
    } else if (args.picked.stride == ELEM_SIZE && args.table.stride == 0 && args.scale == ELEM_SIZE &&
               args.positions.stride == sizeof(int64_t)) {
        transfer_within_rows(how, &args);
    } else {
        for (int64_t r = 0; r < args.rows; r++) {
            UNROLLED_4
            for (int64_t c = 0; c < args.width; c++)
                transfer_element(how, ct_element_at(args.picked, r, c), table_element(&args, r, c));
        }
    }
}

static void gather(const ct_transfer_args *args) { transfer(CT_GATHER, args); }
static void assign(const ct_transfer_args *args) { transfer(CT_ASSIGN, args); }

#if ELEM_IS(i16) // only stored
CT_EXPORT_KERNELS(indexing) = {{gather, assign}};
#else
static void accumulate(const ct_transfer_args *args) { transfer(CT_ACCUMULATE, args); }
static void multiply(const ct_transfer_args *args) { transfer(CT_MULTIPLY, args); }

#if ELEM_IS(i32) || ELEM_IS(i64)
// Returns a negative number if an index is out of range.
CT_INLINE int64_t locate_row(const ct_locate_args *args, int64_t r, int64_t stride, bool is_first) {
    int64_t *restrict positions = (int64_t *)ct_element_at(args->positions, r, 0);
    const char *restrict index = ct_element_at(args->index, r, 0);
    int64_t size = args->size, wrap = args->wraps ? size : 0, signs = 0;
    for (int64_t c = 0, width = args->width; c < width; c++) {
        int64_t i = *(const elem *)(index + c * stride);
        i += i < 0 ? wrap : 0;
        signs |= i | (size - 1 - i);
        positions[c] = is_first ? i : positions[c] * size + i;
    }
    return signs;
}

static bool locate(const ct_locate_args *args) {
    bool is_plain = args->is_first && args->index.stride == ELEM_SIZE;
    int64_t signs = 0;
    for (int64_t r = 0; r < args->rows; r++)
        signs |=
            is_plain ? locate_row(args, r, ELEM_SIZE, true) : locate_row(args, r, args->index.stride, args->is_first);
    return signs >= 0;
}

CT_EXPORT_KERNELS(indexing) = {{gather, assign, accumulate, multiply}, locate};
#else
CT_EXPORT_KERNELS(indexing) = {{gather, assign, accumulate, multiply}};
#endif
#endif
