// The loop around every pointwise formula. MAP_KERNEL turns a row of Note [Op table] into a kernel.
#pragma once

#include "ops/map/kernels/op_table.h"
#include "simd/simd.h"

enum {
    MAP_PREFETCH = 1024, // bytes; the hardware stops at each page, and fetches for a store only when it comes
    MAX_BATCH = 4,
    BOOL_LINE = LANES == 1 ? 1 : 64 / LANES, // vectors that give a cache line of bools
    MAX_COPIES = BOOL_LINE > MAX_BATCH ? BOOL_LINE : MAX_BATCH,
};

// Note [Batches]: the loop computes a batch of vectors before it stores any. Those of a short formula share their
// addressing, so more loads are in flight. A long one is a chain of dependent steps that fills the processor's window,
// and the chains of a batch overlap. The longest have enough to overlap in one vector.
#define MAP_BATCH(cost) (LANES == 1 || cost > 7 ? 1 : MAX_BATCH)

// Within the last cache, a Zen 5 feeds a short formula a seventh faster if it is left to its own prefetcher.
#define MAP_ALWAYS_PREFETCHES(kind, cost) (VEC_BYTES < 64 || cost >= 3 || kind == CT_SELECT)

// A splat input points at a batch of copies and does not advance, so one loop serves every mix of operands.
typedef struct {
    char *out;
    const char *in[CT_MAX_INPUTS];
    int64_t advance[CT_MAX_INPUTS]; // all ones, or zero
    bool stream, is_far;            // far operands are beyond the last cache
    uintptr_t ahead, pace;          // what the next batch prefetches, and how far that moves on with each
} map_row;

// What is constant in a kernel. It has one of the two formulas.
typedef struct {
    int inputs, batch;
    bool always_prefetches;
    ct_op_kind kind;
    vec (*value)(const char *const in[], int64_t at, int64_t n);
    mask (*truth)(const char *const in[], int64_t at, int64_t n);
} map_op;

CT_INLINE vec map_input(const char *in, int64_t at, int64_t n) { return v_load_n((const elem *)in + at, n); }
CT_INLINE bool is_condition(map_op op, int input) { return op.kind == CT_SELECT && input == 0; }

CT_INLINE void prefetch_lines(const void *p, int64_t bytes) {
    UNROLLED
    for (int line = 0; LANES > 1 && line < bytes; line += CT_CACHE_LINE)
        prefetch(p, MAP_PREFETCH + line);
}

// Points `in` at column `at`, and prefetches for `vectors` from there.
CT_INLINE void seek_inputs(const char *in[], const map_row *row, map_op op, int64_t at, int vectors) {
    UNROLLED
    for (int i = 0; i < op.inputs; i++) {
        const int64_t size = is_condition(op, i) ? 1 : ELEM_SIZE;
        in[i] = row->in[i] + (at * size & row->advance[i]);
        if (op.always_prefetches || row->is_far)
            prefetch_lines(in[i], vectors * LANES * size);
    }
}

CT_INLINE void store_batch(map_row *row, map_op op, int64_t at) {
    const char *in[CT_MAX_INPUTS];
    elem *out = (elem *)row->out + at;
    vec results[MAX_BATCH];
    seek_inputs(in, row, op, at, op.batch);
    UNROLLED
    for (int k = 0; k < op.batch; k++)
        results[k] = op.value(in, k * LANES, LANES);
    prefetch_lines((const void *)row->ahead, op.batch * VEC_BYTES);
    row->ahead += row->pace;
    if (LANES > 1 && __builtin_expect(row->stream, false)) {
        UNROLLED
        for (int k = 0; k < op.batch; k++)
            v_stream(out + k * LANES, results[k]);
        return;
    }
    UNROLLED
    for (int k = 0; k < op.batch; k++)
        v_store(out + k * LANES, results[k]);
}

#if VEC_BYTES
// Bools are written a cache line at a time: many small stores would fill the store queue while one of them misses.
CT_INLINE void store_bool_line(const map_row *row, map_op op, int64_t at) {
    const char *in[CT_MAX_INPUTS];
    mask results[BOOL_LINE];
    seek_inputs(in, row, op, at, BOOL_LINE);
    UNROLLED
    for (int k = 0; k < BOOL_LINE; k++)
        results[k] = op.truth(in, k * LANES, LANES);
    prefetch_lines(row->out + at, 64);
    m_store_64_bools(row->out + at, results);
}
#endif

CT_INLINE void store_vector(const map_row *row, map_op op, int64_t at, int64_t n) {
    const char *in[CT_MAX_INPUTS];
    seek_inputs(in, row, op, at, 0);
    if (op.kind == CT_PREDICATE)
        m_store_bools(row->out + at, op.truth(in, 0, n), n);
    else
        v_store_n((elem *)row->out + at, op.value(in, 0, n), n);
}

CT_INLINE void store_row(map_row *row, map_op op, int64_t width) {
    int64_t at = 0;
#if VEC_BYTES
    for (; op.kind == CT_PREDICATE && at + 64 <= width; at += 64)
        store_bool_line(row, op, at);
#endif
    for (; op.kind != CT_PREDICATE && at + op.batch * LANES <= width; at += op.batch * LANES)
        store_batch(row, op, at);
    for (; (op.kind == CT_PREDICATE || op.batch > 1) && at + LANES <= width; at += LANES)
        store_vector(row, op, at, LANES);
    if (LANES > 1 && at < width)
        store_vector(row, op, at, (width - at) & (LANES - 1));
}

CT_INLINE void map_tile(const ct_map_args *shared, map_op op) {
    const int64_t rows = shared->rows, width = shared->width;
    const int copied = op.kind == CT_PREDICATE ? BOOL_LINE : op.batch;
    vec copies[CT_MAX_INPUTS][MAX_COPIES];
    for (int64_t r = 0; r < rows; r++) {
        map_row row = {.out = shared->out.data + r * shared->out.step, .stream = shared->stream};
        row.is_far = shared->stream || shared->ahead;
        if (shared->ahead) {
            row.ahead = (uintptr_t)shared->ahead + r * width * shared->pace / CT_PACE_UNIT - MAP_PREFETCH;
            row.pace = op.batch * LANES * shared->pace / CT_PACE_UNIT;
        } else { // a line that is streamed must not be fetched
            const bool stands_still = row.stream || !op.always_prefetches;
            row.ahead = stands_still ? (uintptr_t)copies - MAP_PREFETCH : (uintptr_t)row.out;
            row.pace = stands_still ? 0 : op.batch * VEC_BYTES;
        }
        UNROLLED
        for (int i = 0; i < op.inputs; i++) {
            row.in[i] = shared->in[i].data + r * shared->in[i].step;
            row.advance[i] = -1;
            if (shared->in[i].splat) {
                vec copy =
                    is_condition(op, i) ? v_from_bits(i_splat(*row.in[i] ? -1 : 0)) : v_splat(*(const elem *)row.in[i]);
                UNROLLED
                for (int k = 0; k < copied; k++)
                    copies[i][k] = copy;
                row.in[i] = (const char *)copies[i];
                row.advance[i] = 0;
            }
        }
        store_row(&row, op, width);
    }
}

#define MAP_INPUTS_1(first) first
#define MAP_INPUTS_2(first) first, map_input(in[1], at, n)
#define MAP_INPUTS_3(first) MAP_INPUTS_2(first), map_input(in[2], at, n)
#define MAP_INPUTS_4(first) MAP_INPUTS_3(first), map_input(in[3], at, n)

// By kind: the formula's result, its first input, and its place in a map_op.
#define MAP_RESULT_VALUE vec
#define MAP_RESULT_SELECT vec
#define MAP_RESULT_PREDICATE mask
#define MAP_FIRST_VALUE map_input(in[0], at, n)
#define MAP_FIRST_SELECT m_load_bools(in[0] + at, n)
#define MAP_FIRST_PREDICATE MAP_FIRST_VALUE
#define MAP_PASS_VALUE(formula) formula, NULL
#define MAP_PASS_SELECT MAP_PASS_VALUE
#define MAP_PASS_PREDICATE(formula) NULL, formula

#define MAP_KERNEL(name, inputs, kind, cost) \
    CT_INLINE MAP_RESULT_##kind name##_at(const char *const in[], int64_t at, int64_t n) { \
        return op_##name(MAP_INPUTS_##inputs(MAP_FIRST_##kind)); \
    } \
    INTERLEAVED static void name##_kernel(const ct_map_args *args) { \
        map_tile(args, (map_op){inputs, MAP_BATCH(cost), MAP_ALWAYS_PREFETCHES(CT_##kind, cost), CT_##kind, \
                                MAP_PASS_##kind(name##_at)}); \
    }

#define MAP_ENTRY(name, inputs, kind, cost) [CT_ROW_##name] = name##_kernel,
