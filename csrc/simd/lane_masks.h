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

// Copies n <= 32 bytes with two overlapping moves. NEON has no masked stores, and AMD's are microcoded.
CT_INLINE void copy_few_bytes(void *to, const void *from, int64_t n) {
    UNROLLED
    for (int64_t piece = 16; piece > 0; piece /= 2) {
        if (n >= piece) {
            memcpy(to, from, (size_t)piece);
            memcpy((char *)to + n - piece, (const char *)from + n - piece, (size_t)piece);
            return;
        }
    }
}

CT_INLINE void v_store_part(void *p, vec v, int64_t n) { copy_few_bytes(p, &v, n * ELEM_SIZE); }

CT_INLINE mask v_eq(vec a, vec b) { return (mask)(a == b); }
CT_INLINE mask v_ne(vec a, vec b) { return (mask)(a != b); }
CT_INLINE mask v_lt(vec a, vec b) { return (mask)(a < b); }
CT_INLINE mask v_le(vec a, vec b) { return (mask)(a <= b); }
CT_INLINE mask i_lt(ivec a, ivec b) { return (mask)(a < b); }
