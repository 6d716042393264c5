// What AVX2 and NEON share: they have no mask registers, so a mask is a vector. See simd.h for the vocabulary.
#pragma once

#define HAS_LANE_MASKS

typedef ivec mask; // all ones or all zeros in each lane

CT_INLINE mask m_and(mask a, mask b) { return a & b; }
CT_INLINE mask m_or(mask a, mask b) { return a | b; }
CT_INLINE mask m_not(mask m) { return ~m; }

CT_INLINE mask m_first(int64_t n) {
    static const int64_t ones_then_zeros[8] = {-1, -1, -1, -1};
    return v_bits(v_load((const elem *)(ones_then_zeros + 4) - n));
}

// NEON has no masked moves; AVX2 has none for bytes, and AMD's masked stores are microcoded. So a part of a vector
// moves in pieces, one for each bit of its size. They meet in registers: a load of several fresh stores would wait for
// them all.

typedef uint64_t word_pair __attribute__((vector_size(16)));
typedef union {
    vec whole;
    word_pair group[GROUPS];
} vec_groups;

// The first size % 16 bytes.
CT_INLINE word_pair load_few_bytes(const char *p, int64_t size) {
    uint64_t last = 0, first;
    UNROLLED
    for (int piece = 1; piece < 8; piece *= 2) {
        uint64_t bytes = 0;
        if (size & piece) {
            memcpy(&bytes, p + (size & 15 & -2 * piece), (size_t)piece);
            last = last << 8 * piece | bytes;
        }
    }
    if (!(size & 8))
        return (word_pair){last, 0};
    memcpy(&first, p, 8);
    return (word_pair){first, last};
}

CT_INLINE void store_few_bytes(char *p, word_pair bytes, int64_t size) {
    uint64_t word = bytes[0];
    UNROLLED
    for (int piece = 8; piece > 0; piece /= 2) {
        if (size & piece) {
            memcpy(p, &word, (size_t)piece);
            p += piece;
            word = piece == 8 ? bytes[1] : word >> 8 * (piece & 7);
        }
    }
}

CT_INLINE vec v_load_bytes(const char *p, int64_t size) {
    if (size >= VEC_BYTES)
        return v_load(p);
    const word_pair last = load_few_bytes(p + (size & 16), size);
#if VEC_BYTES == 32
    return (vec)(size & 16 ? _mm256_set_m128i((__m128i)last, _mm_loadu_si128((const __m128i *)p))
                           : _mm256_zextsi128_si256((__m128i)last));
#else
    return (vec)last;
#endif
}

CT_INLINE void v_store_bytes(char *p, vec v, int64_t size) {
    const vec_groups parts = {v};
    if (size >= VEC_BYTES) {
        v_store(p, v);
    } else if (GROUPS > 1 && size & 16) {
        memcpy(p, &parts.group[0], 16);
        store_few_bytes(p + 16, parts.group[GROUPS - 1], size);
    } else {
        store_few_bytes(p, parts.group[0], size);
    }
}

CT_INLINE void v_store_part(void *p, vec v, int64_t n) { v_store_bytes(p, v, n * ELEM_SIZE); }

CT_INLINE mask v_eq(vec a, vec b) { return (mask)(a == b); }
CT_INLINE mask v_ne(vec a, vec b) { return (mask)(a != b); }
CT_INLINE mask v_lt(vec a, vec b) { return (mask)(a < b); }
CT_INLINE mask v_le(vec a, vec b) { return (mask)(a <= b); }
CT_INLINE mask i_lt(ivec a, ivec b) { return (mask)(a < b); }
