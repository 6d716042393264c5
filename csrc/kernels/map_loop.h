// The loop around every pointwise formula. MAP_KERNEL turns a row of ops.h into a kernel.
#pragma once

#include "kernels/kernels.h"
#include "simd/simd.h"

enum { MAP_PREFETCH = 1024 }; // bytes; the hardware stops at each page, and fetches for a store only when it comes

// A splat input points at a vector of copies and does not advance, so one loop serves every mix of operands.
typedef struct {
    char *out;
    const char *in[CT_MAX_INPUTS];
    int64_t advance[CT_MAX_INPUTS]; // all ones, or zero
    bool stream;
} map_row;

CT_INLINE vec map_input(const map_row *row, int i, int64_t at, int64_t n) {
    const elem *p = (const elem *)row->in[i] + (at & row->advance[i]);
    if (LANES > 1)
        prefetch(p, MAP_PREFETCH);
    return v_load_n(p, n);
}

CT_INLINE mask map_condition(const map_row *row, int64_t at, int64_t n) {
    return m_load_bools(row->in[0] + (at & row->advance[0]), n);
}

typedef vec (*value_formula)(const map_row *, int64_t at, int64_t n);
typedef mask (*mask_formula)(const map_row *, int64_t at, int64_t n);

CT_INLINE void store_value(const map_row *row, value_formula formula, int64_t at, int64_t n) {
    vec result = formula(row, at, n);
    if (LANES > 1 && n == LANES && __builtin_expect(row->stream, false)) {
        v_stream((elem *)row->out + at, result);
        return;
    }
    if (LANES > 1)
        prefetch((elem *)row->out + at, MAP_PREFETCH);
    v_store_n((elem *)row->out + at, result, n);
}

CT_INLINE void store_bools(const map_row *row, mask_formula formula, int64_t first, int64_t at, int64_t n) {
    m_store_bools(row->out + first + at, formula(row, first + at, n), n);
}

// Bools are written a cache line at a time: many small stores would fill the store queue while one of them misses.
CT_INLINE void store_bool_row(const map_row *row, mask_formula formula, int64_t width) {
    int64_t at = 0;
#if VEC_BYTES
    for (; at + 64 <= width; at += 64) {
        uint64_t bits = 0;
        UNROLLED_4
        for (int lane = 0; lane < 64; lane += LANES)
            bits |= m_bits(formula(row, at + lane, LANES)) << lane;
        store_64_bools(row->out + at, bits);
    }
#endif
    FOR_EACH_VECTOR(width - at, store_bools, row, formula, at);
}

CT_INLINE void map_tile(const ct_map_args *shared, int inputs, ct_op_kind kind, value_formula value,
                        mask_formula truth) {
    const int64_t rows = shared->rows, width = shared->width;
    vec copies[CT_MAX_INPUTS];
    for (int64_t r = 0; r < rows; r++) {
        map_row row = {.out = shared->out.data + r * shared->out.step, .stream = shared->stream};
        UNROLLED
        for (int i = 0; i < inputs; i++) {
            row.in[i] = shared->in[i].data + r * shared->in[i].step;
            row.advance[i] = -1;
            if (shared->in[i].splat) {
                bool is_condition = kind == CT_SELECT && i == 0;
                copies[i] =
                    is_condition ? v_from_bits(i_splat(*row.in[i] ? -1 : 0)) : v_splat(*(const elem *)row.in[i]);
                row.in[i] = (const char *)&copies[i];
                row.advance[i] = 0;
            }
        }
        if (kind == CT_PREDICATE)
            store_bool_row(&row, truth, width);
        else
            FOR_EACH_VECTOR(width, store_value, &row, value);
    }
}

#define MAP_INPUTS_1(first) first
#define MAP_INPUTS_2(first) first, map_input(row, 1, at, n)
#define MAP_INPUTS_3(first) MAP_INPUTS_2(first), map_input(row, 2, at, n)
#define MAP_INPUTS_4(first) MAP_INPUTS_3(first), map_input(row, 3, at, n)

// By kind: the formula's result, its first input, and its place among map_tile's arguments.
#define MAP_RESULT_VALUE vec
#define MAP_RESULT_SELECT vec
#define MAP_RESULT_PREDICATE mask
#define MAP_FIRST_VALUE map_input(row, 0, at, n)
#define MAP_FIRST_SELECT map_condition(row, at, n)
#define MAP_FIRST_PREDICATE MAP_FIRST_VALUE
#define MAP_PASS_VALUE(formula) formula, NULL
#define MAP_PASS_SELECT MAP_PASS_VALUE
#define MAP_PASS_PREDICATE(formula) NULL, formula

#define MAP_KERNEL(name, inputs, kind, cost) \
    CT_INLINE MAP_RESULT_##kind name##_at(const map_row *row, int64_t at, int64_t n) { \
        return op_##name(MAP_INPUTS_##inputs(MAP_FIRST_##kind)); \
    } \
    static void name##_kernel(const ct_map_args *args) { \
        map_tile(args, inputs, CT_##kind, MAP_PASS_##kind(name##_at)); \
    }

#define MAP_ENTRY(name, inputs, kind, cost) [CT_OP_##name] = name##_kernel,
