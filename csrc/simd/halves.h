// Loads that widen float16 and bfloat16 in registers. Widening is exact, so every target gives the same values.
#pragma once

#include "core/convert.h"
#include "simd/simd.h"

#if ELEM_IS(f32)
typedef uint16_t halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

CT_INLINE vec v_load_bf16(const void *p) {
#if VEC_BYTES == 64 && defined(__AVX512F__) // GCC would convert each half of the vector apart
    return (vec)((uvec)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p)) << 16);
#elif VEC_BYTES == 32
    return (vec)((uvec)_mm256_cvtepu16_epi32(_mm_loadu_si128(p)) << 16);
#elif VEC_BYTES
    return (vec)(__builtin_convertvector(*(const halves *)p, uvec) << 16);
#else
    return ct_bits_float((uint32_t)*(const uint16_t *)p << 16);
#endif
}

CT_INLINE vec v_from_f16(halves narrow) {
#if VEC_BYTES == 32 || (VEC_BYTES == 64 && defined(__AVX512F__))
    vec wide; // every CPU with AVX2 has this instruction, although compilers want another flag for its intrinsic
    __asm__("vcvtph2ps %1, %0" : "=v"(wide) : "v"(narrow));
    return wide;
#elif VEC_BYTES == 16
    return vcvt_f32_f16(vreinterpret_f16_u16((uint16x4_t)narrow));
#else
    elem lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = ct_from_f16(narrow[i]);
    return v_load(lanes);
#endif
}

CT_INLINE vec v_load_f16(const void *p) { return v_from_f16(*(const halves *)p); }

#if VEC_BYTES
// Each lane of `pairs` holds two elements. These widen the first of each, or the second.
CT_INLINE vec v_bf16_of_pairs(vec pairs, bool second) {
    return (vec)(second ? (uvec)pairs & 0xffff0000 : (uvec)pairs << 16);
}

CT_INLINE vec v_f16_of_pairs(vec pairs, bool second) {
#if VEC_BYTES == 32
    const __m256i apart =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    const __m256i sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)pairs, apart), 0xd8);
    return v_from_f16((halves)(second ? _mm256_extracti128_si256(sorted, 1) : _mm256_castsi256_si128(sorted)));
#else
    return v_from_f16(__builtin_convertvector((uvec)pairs >> (second ? 16 : 0), halves));
#endif
}
#endif

// The first n <= LANES of some 16-bit elements, and then zeros.
CT_INLINE halves load_some_halves(const void *p, int64_t n) {
#if VEC_BYTES == 64 && defined(__AVX512F__)
    return (halves)_mm256_maskz_loadu_epi16(m_first(n), p);
#else
    halves some = {0};
    memcpy(&some, p, (size_t)(2 * n));
    return some;
#endif
}
#endif
