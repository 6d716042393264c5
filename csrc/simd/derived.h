// The part of the vocabulary that is the same on every target. See simd.h.
#pragma once

// For loop bodies that serve whole vectors and tails alike: with a constant n of LANES the test folds away.
CT_INLINE vec v_load_n(const void *p, int64_t n) { return n >= LANES ? v_load(p) : v_load_part(p, n); }

CT_INLINE void v_store_n(void *p, vec v, int64_t n) {
    if (n >= LANES)
        v_store(p, v);
    else
        v_store_part(p, v, n);
}

// Runs `body(..., at, n)` over [0, count): on whole vectors, with n the constant LANES, and then on the tail.
#define FOR_EACH_VECTOR(count, body, ...) \
    do { \
        int64_t at_ = 0, count_ = (count); \
        for (; at_ + LANES <= count_; at_ += LANES) \
            body(__VA_ARGS__, at_, LANES); \
        if (LANES > 1 && at_ < count_) \
            body(__VA_ARGS__, at_, (count_ - at_) & (LANES - 1)); \
    } while (0)

CT_INLINE void prefetch(const void *p, int64_t ahead) { __builtin_prefetch((const void *)((intptr_t)p + ahead)); }

// 0, 1, 2, ...
CT_INLINE ivec i_iota(void) {
    ielem lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = (ielem)i;
    return v_bits(v_load(lanes));
}

CT_INLINE bool m_any(mask m) { return m_bits(m) != 0; }
CT_INLINE bool m_all(mask m) { return m_bits(m) == UINT64_MAX >> (64 - LANES); }
CT_INLINE mask v_gt(vec a, vec b) { return v_lt(b, a); }
CT_INLINE mask v_ge(vec a, vec b) { return v_le(b, a); }
CT_INLINE mask v_isnan(vec x) { return v_ne(x, x); }
CT_INLINE vec v_zero(void) { return v_splat(0); }
CT_INLINE vec v_xor(vec a, ivec bits) { return v_from_bits(v_bits(a) ^ bits); }
CT_INLINE ivec i_select(mask m, ivec a, ivec b) { return v_bits(v_select(m, v_from_bits(a), v_from_bits(b))); }

// m ? x : 0. Where a mask is a vector, this is cheaper than a blend.
CT_INLINE vec v_or_zero(mask m, vec x) {
#ifdef HAS_LANE_MASKS
    return v_from_bits(v_bits(x) & m);
#else
    return v_select(m, x, v_zero());
#endif
}

#if ELEM_IS_FLOAT
// Reverses the first n lanes, and the others among themselves.
CT_INLINE vec v_flip_first(vec v, int64_t n) {
#if HAS_SHUFFLES
    return v_shuffle(v, ((ielem)n - 1 - i_iota()) & (LANES - 1));
#else
    return v;
#endif
}

CT_INLINE vec v_abs(vec x) { return v_from_bits(v_bits(x) & ~SIGN_BIT); }
CT_INLINE vec v_copysign(vec x, vec sign) { return v_xor(v_abs(x), v_bits(sign) & SIGN_BIT); }
CT_INLINE mask v_isfinite(vec x) { return v_lt(v_abs(x), v_splat(__builtin_inff())); }

// IEEE 754's minimum and maximum: NaN wins, and -0 is below +0, so the order of the operands never matters.
// The two v_min differ only for NaN and for zeros, and there the union of their bits is the answer.
CT_INLINE vec v_minimum(vec a, vec b) { return v_from_bits(v_bits(v_min(a, b)) | v_bits(v_min(b, a))); }
CT_INLINE vec v_maximum(vec a, vec b) { return -v_minimum(-a, -b); }

// Note [Zero gradient]: an upstream gradient times a local derivative is 0 wherever the gradient is 0, even if the
// derivative is infinite or NaN.
CT_INLINE vec v_grad_mul(vec gradient, vec derivative) {
#if LANES == 1
    return gradient != 0 ? gradient * derivative : 0;
#else
    return v_or_zero(v_ne(gradient, v_zero()), gradient * derivative);
#endif
}
#else
CT_INLINE vec v_abs(vec x) { return ELEM_IS(u8) ? x : v_max(x, -x); }
CT_INLINE vec v_minimum(vec a, vec b) { return v_min(a, b); }
CT_INLINE vec v_maximum(vec a, vec b) { return v_max(a, b); }
#endif

// Lane i is lane index(i, ...) of the dvec `a` followed by `b`. `index` is a macro that gives a constant, from which
// the compiler picks the cheapest instructions.
#ifdef __clang__
#define D_SHUFFLE2(a, b, ...) __builtin_shufflevector(a, b, EACH_DLANE(__VA_ARGS__))
#else
#define D_SHUFFLE2(a, b, ...) __builtin_shuffle(a, b, (int64_t VECTOR){EACH_DLANE(__VA_ARGS__)})
#endif
#define TWO_LANES(i, index, ...) index((i), __VA_ARGS__), index((i + 1), __VA_ARGS__)
#define FOUR_LANES(i, ...) TWO_LANES(i, __VA_ARGS__), TWO_LANES(i + 2, __VA_ARGS__)
#if DLANES == 8
#define EACH_DLANE(...) FOUR_LANES(0, __VA_ARGS__), FOUR_LANES(4, __VA_ARGS__)
#elif DLANES == 4
#define EACH_DLANE(...) FOUR_LANES(0, __VA_ARGS__)
#else
#define EACH_DLANE(...) TWO_LANES(0, __VA_ARGS__)
#endif

#if VEC_BYTES
#define PARTNER(i, half) (i ^ half) % DLANES
#define SWAPPED_WORDS(v, half) (vec) D_SHUFFLE2((dvec)v, (dvec)v, PARTNER, half)

// Exchanges neighbouring runs of `bytes`. Below 8 it rotates each word, which is as good for a fold.
CT_INLINE vec v_swap(vec v, int bytes) {
    typedef uint64_t words VECTOR;
    if (bytes < 8)
        return (vec)((words)v << 8 * bytes | (words)v >> (64 - 8 * bytes));
    return bytes == 8 ? SWAPPED_WORDS(v, 1) : bytes == 16 ? SWAPPED_WORDS(v, 2) : SWAPPED_WORDS(v, 4);
}
#endif

// Folds the lanes with `combine`, lane i with lane i + LANES / 2 and so on, leaving the result in every lane.
CT_INLINE vec v_fold(vec v, vec (*combine)(vec, vec)) {
#if VEC_BYTES
    UNROLLED
    for (int bytes = VEC_BYTES / 2; bytes >= ELEM_SIZE; bytes /= 2)
        v = combine(v, v_swap(v, bytes));
#endif
    return v;
}

#if VEC_BYTES
// Transposes each square that the groups in one position of GROUP_LANES vectors form.
CT_INLINE void v_transpose_in_groups(vec v[GROUP_LANES]) {
    UNROLLED
    for (int round = 1; round < GROUP_LANES; round *= 2) {
        vec zipped[GROUP_LANES];
        UNROLLED
        for (int i = 0; i < GROUP_LANES / 2; i++) {
            zipped[2 * i] = v_zip_low(v[i], v[i + GROUP_LANES / 2]);
            zipped[2 * i + 1] = v_zip_high(v[i], v[i + GROUP_LANES / 2]);
        }
        UNROLLED
        for (int i = 0; i < GROUP_LANES; i++)
            v[i] = zipped[i];
    }
}

// It needs a register for each lane, so it is for elements of 4 or 8 bytes.
CT_INLINE void v_transpose(vec v[LANES]) {
    UNROLLED
    for (int i = 0; i < GROUP_LANES; i++) {
        vec spaced[GROUPS];
        UNROLLED
        for (int g = 0; g < GROUPS; g++)
            spaced[g] = v[g * GROUP_LANES + i];
        v_transpose_groups(spaced);
        UNROLLED
        for (int g = 0; g < GROUPS; g++)
            v[g * GROUP_LANES + i] = spaced[g];
    }
    UNROLLED
    for (int g = 0; g < GROUPS; g++)
        v_transpose_in_groups(v + g * GROUP_LANES);
}

// Reads GROUP_LANES adjacent columns of LANES rows that are `step` bytes apart.
CT_INLINE void v_load_columns(const char *p, int64_t step, vec columns[GROUP_LANES]) {
    UNROLLED
    for (int i = 0; i < GROUP_LANES; i++)
        columns[i] = v_load_groups(p + i * step, GROUP_LANES * step);
    v_transpose_in_groups(columns);
}

// The inverse of v_load_columns. It spoils `columns`.
CT_INLINE void v_store_columns(char *p, int64_t step, vec columns[GROUP_LANES]) {
    v_transpose_in_groups(columns);
    UNROLLED
    for (int i = 0; i < GROUP_LANES; i++)
        v_store_groups(p + i * step, GROUP_LANES * step, columns[i]);
}
#endif
