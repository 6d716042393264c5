// Operations on rows and blocks of one matrix. See Note [Factorisation order].
#pragma once

#include "core/memory.h"
#include "core/pool.h"
#include "ops/linalg/kernels.h"
#include "simd/simd.h"

#define EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)

enum { DOT_CHAINS = CT_CACHE_LINE / ELEM_SIZE, DOT_VECTORS = DOT_CHAINS / LANES, DOT_RUN = 64 * DOT_CHAINS };

CT_INLINE ct_block rows_at(elem *data, int64_t step) { return (ct_block){data, step, 1}; }
CT_INLINE ct_block transposed(ct_block a) { return (ct_block){a.data, a.stride, a.step, !a.is_transposed}; }
CT_INLINE elem *entry(ct_block a, int64_t i, int64_t j) { return (elem *)a.data + i * a.step + j * a.stride; }
CT_INLINE ct_block from(ct_block a, int64_t i, int64_t j) {
    return (ct_block){entry(a, i, j), a.step, a.stride, a.is_transposed};
}

CT_INLINE ct_status multiply(ct_block out, ct_block a, ct_block b, int64_t rows, int64_t columns, int64_t depth) {
    return ct_block_product(ELEM_DTYPE, false, out, a, b, rows, columns, depth);
}

CT_INLINE ct_status subtract_product(ct_block out, ct_block a, ct_block b, int64_t rows, int64_t columns,
                                     int64_t depth) {
    return ct_block_product(ELEM_DTYPE, true, out, a, b, rows, columns, depth);
}

CT_INLINE void add_scaled_at(elem *y, vec factor, const elem *x, int64_t at, int64_t n) {
    v_store_n(y + at, v_fma(factor, v_load_n(x + at, n), v_load_n(y + at, n)), n);
}

// y += factor x
CT_INLINE void add_scaled(elem *y, elem factor, const elem *x, int64_t count) {
    FOR_EACH_VECTOR(count, add_scaled_at, y, v_splat(factor), x);
}

CT_INLINE void subtract_two_at(elem *row, vec s, const elem *x, vec t, const elem *y, int64_t at, int64_t n) {
    v_store_n(row + at, v_fma(-s, v_load_n(x + at, n), v_fma(-t, v_load_n(y + at, n), v_load_n(row + at, n))), n);
}

// row -= s x + t y
CT_INLINE void subtract_two(elem *row, elem s, const elem *x, elem t, const elem *y, int64_t count) {
    FOR_EACH_VECTOR(count, subtract_two_at, row, v_splat(s), x, v_splat(t), y);
}

// out = (re + i im) x, for `count` pairs of a real and an imaginary part. `out` may be `x`.
static inline void multiply_complex(elem *out, const elem *x, elem re, elem im, int64_t count) {
    for (int64_t i = 0; i < 2 * count; i += 2) {
        const elem first = x[i], second = x[i + 1];
        out[i] = LIBM(fma)(re, first, -im * second);
        out[i + 1] = LIBM(fma)(re, second, im * first);
    }
}

CT_INLINE void scale_at(elem *x, vec factor, int64_t at, int64_t n) {
    v_store_n(x + at, v_load_n(x + at, n) * factor, n);
}

static inline void scale(elem *x, elem factor, int64_t count) { FOR_EACH_VECTOR(count, scale_at, x, v_splat(factor)); }

CT_INLINE void divide_at(elem *x, vec divisor, int64_t at, int64_t n) {
    v_store_n(x + at, v_load_n(x + at, n) / divisor, n);
}

static inline void divide(elem *x, elem divisor, int64_t count) {
    FOR_EACH_VECTOR(count, divide_at, x, v_splat(divisor));
}

CT_INLINE void exchange_at(elem *x, elem *y, int64_t at, int64_t n) {
    vec first = v_load_n(x + at, n), second = v_load_n(y + at, n);
    v_store_n(x + at, second, n);
    v_store_n(y + at, first, n);
}

static inline void exchange(elem *x, elem *y, int64_t count) {
    if (x != y)
        FOR_EACH_VECTOR(count, exchange_at, x, y);
}

CT_INLINE void largest_at(vec *largest, const elem *x, int64_t at, int64_t n) {
    *largest = v_max(v_abs(v_load_n(x + at, n)), *largest);
}

// NaNs are passed over.
static inline elem largest_magnitude(const elem *x, int64_t count) {
    vec largest = v_zero();
    FOR_EACH_VECTOR(count, largest_at, &largest, x);
    return v_lane(v_fold(largest, v_max), 0);
}

CT_INLINE void poison_at(vec *poison, const elem *x, int64_t at, int64_t n) { *poison += v_load_n(x + at, n) * 0; }

static inline bool is_finite(const elem *x, int64_t count) {
    vec poison = v_zero();
    FOR_EACH_VECTOR(count, poison_at, &poison, x);
    return !m_any(v_isnan(poison));
}

CT_INLINE vec v_sum_of(vec a, vec b) { return a + b; }

CT_INLINE elem total_of_chains(vec *chains) {
    UNROLLED
    for (int half = DOT_VECTORS / 2; half > 0; half /= 2) {
        UNROLLED
        for (int i = 0; i < half; i++)
            chains[i] += chains[i + half];
    }
    return v_lane(v_fold(chains[0], v_sum_of), 0);
}

CT_INLINE elem short_dot(const elem *x, const elem *y, int64_t count) {
    vec chains[DOT_VECTORS] = {0};
    int64_t at = 0;
    for (; at + DOT_CHAINS <= count; at += DOT_CHAINS) {
        UNROLLED
        for (int i = 0; i < DOT_VECTORS; i++)
            chains[i] = v_fma(v_load(x + at + i * LANES), v_load(y + at + i * LANES), chains[i]);
    }
    UNROLLED
    for (int i = 0; i < DOT_VECTORS; i++, at += LANES)
        if (at < count)
            chains[i] = v_fma(v_load_n(x + at, count - at), v_load_n(y + at, count - at), chains[i]);
    return total_of_chains(chains);
}

// Runs add up in float64, so the error does not grow with the length. Starting from +0 hides the sign of a zero.
static inline elem dot(const elem *x, const elem *y, int64_t count) {
    double total = 0;
    for (int64_t at = 0; at < count; at += DOT_RUN)
        total += short_dot(x + at, y + at, ct_min(DOT_RUN, count - at));
    return (elem)total;
}

// A normal power of two that brings x > 0 near 1.
CT_INLINE vec v_normaliser(vec x) {
    const elem limit = BY_PRECISION(0x1p126f, 0x1p1022);
    const ivec exponent = v_bits(v_splat(__builtin_inff()));
    return 1 / v_from_bits(v_bits(v_min(v_max(x, v_splat(1 / limit)), v_splat(limit))) & exponent);
}

CT_INLINE elem normaliser(elem x) { return v_lane(v_normaliser(v_splat(x)), 0); }
