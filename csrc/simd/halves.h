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

CT_INLINE vec v_load_f16(const void *p) {
#if VEC_BYTES == 32 || (VEC_BYTES == 64 && defined(__AVX512F__))
    vec wide; // every CPU with AVX2 has this instruction, although compilers want another flag for its intrinsic
    __asm__("vcvtph2ps %1, %0" : "=v"(wide) : "m"(*(const halves *)p));
    return wide;
#elif VEC_BYTES == 16
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
#else
    elem lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = ct_from_f16(((const uint16_t *)p)[i]);
    return v_load(lanes);
#endif
}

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
