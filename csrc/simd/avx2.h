// AVX2 with FMA. See simd.h for the vocabulary.
#pragma once

#include <immintrin.h>

#include "simd/lane_masks.h"

// OP(add) is the intrinsic for this floating type. INT_OP(unpacklo) is the one for integers of the element's width.
#define OP(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#define INT_OP(name) CT_SIZED(_mm256_##name##_epi, ELEM_BITS, )

CT_INLINE uint64_t m_bits(mask m) {
#if ELEM_BITS == 64
    return (uint32_t)_mm256_movemask_pd((__m256d)m);
#elif ELEM_BITS == 32
    return (uint32_t)_mm256_movemask_ps((__m256)m);
#elif ELEM_BITS == 16
    return (uint32_t)_mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128((__m256i)m), _mm256_extracti128_si256((__m256i)m, 1)));
#else
    return (uint32_t)_mm256_movemask_epi8((__m256i)m);
#endif
}

CT_INLINE vec v_load_part(const void *p, int64_t n) {
#if ELEM_BITS >= 32
    return (vec)_mm256_maskload_ps(p, (__m256i)m_first(n));
#else
    return v_load_bytes(p, n * ELEM_SIZE);
#endif
}

CT_INLINE void v_stream(void *p, vec v) { _mm256_stream_si256(p, (__m256i)v); }

CT_INLINE mask m_load_bools(const void *p, int64_t n) {
#if ELEM_BITS == 8
    return (mask)(v_load_bytes(p, n) != 0);
#else
    return (mask)((ivec)INT_OP(cvtepu8)(_mm256_castsi256_si128((__m256i)v_load_bytes(p, n))) > 0);
#endif
}

CT_INLINE void m_store_bools(void *p, mask m, int64_t n) {
    __m256i bytes = (__m256i)(m & 1);
#if ELEM_BITS > 8
    __m128i packed = _mm_packs_epi16(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
    for (int width = ELEM_BITS / 2; width > 8; width /= 2)
        packed = _mm_packs_epi16(packed, packed);
    bytes = _mm256_castsi128_si256(packed);
#endif
    v_store_bytes(p, (vec)bytes, n);
}

// Each round halves the width of the lanes. Packing works within groups, so the two groups end up with alternate runs
// of GROUP_LANES bytes, which are then interleaved.
CT_INLINE void m_store_64_bools(void *p, mask masks[64 / LANES]) {
    UNROLLED
    for (int count = 32 / LANES; count >= 2; count /= 2) {
        UNROLLED
        for (int k = 0; k < count; k++)
            masks[k] = (mask)_mm256_packs_epi16((__m256i)masks[2 * k], (__m256i)masks[2 * k + 1]);
    }
    UNROLLED
    for (int half = 0; half < 2; half++) {
        __m256i bytes = _mm256_abs_epi8((__m256i)masks[half]);
        if (ELEM_BITS == 32)
            bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        else if (ELEM_BITS > 8)
            bytes = _mm256_permute4x64_epi64(bytes, 0xd8);
        if (ELEM_BITS == 64)
            bytes = _mm256_unpacklo_epi16(bytes, _mm256_unpackhi_epi64(bytes, bytes));
        _mm256_storeu_si256((__m256i *)p + half, bytes);
    }
}

#if ELEM_IS_FLOAT
CT_INLINE vec v_select(mask m, vec a, vec b) { return OP(blendv)(b, a, (vec)m); }
CT_INLINE vec v_min(vec a, vec b) { return OP(min)(a, b); }
CT_INLINE vec v_max(vec a, vec b) { return OP(max)(a, b); }
CT_INLINE vec v_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
CT_INLINE vec v_sqrt(vec x) { return OP(sqrt)(x); }
CT_INLINE vec v_floor(vec x) { return OP(round)(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
CT_INLINE vec v_ceil(vec x) { return OP(round)(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
CT_INLINE vec v_trunc(vec x) { return OP(round)(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
CT_INLINE vec v_rint(vec x) { return OP(round)(x, _MM_FROUND_CUR_DIRECTION | _MM_FROUND_NO_EXC); }
CT_INLINE double d_total(dvec v) {
    __m128d two = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return two[0] + two[1];
}
CT_INLINE dvec d_fma(dvec a, dvec b, dvec c) { return _mm256_fmadd_pd(a, b, c); }
#else
CT_INLINE vec v_select(mask m, vec a, vec b) { return (vec)_mm256_blendv_epi8((__m256i)b, (__m256i)a, (__m256i)m); }
#if ELEM_IS(i64)
CT_INLINE vec v_min(vec a, vec b) { return v_select(v_lt(a, b), a, b); }
CT_INLINE vec v_max(vec a, vec b) { return v_select(v_lt(b, a), a, b); }
#elif ELEM_IS(u8)
CT_INLINE vec v_min(vec a, vec b) { return (vec)_mm256_min_epu8((__m256i)a, (__m256i)b); }
CT_INLINE vec v_max(vec a, vec b) { return (vec)_mm256_max_epu8((__m256i)a, (__m256i)b); }
#else
CT_INLINE vec v_min(vec a, vec b) { return (vec)INT_OP(min)((__m256i)a, (__m256i)b); }
CT_INLINE vec v_max(vec a, vec b) { return (vec)INT_OP(max)((__m256i)a, (__m256i)b); }
#endif
#endif

#if ELEM_IS(f32)
CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) {
    parts[0] = _mm256_cvtps_pd(_mm256_castps256_ps128(v));
    parts[1] = _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1));
}
CT_INLINE void v_load_widened(const elem *p, dvec parts[WIDE_PARTS]) {
    parts[0] = _mm256_cvtps_pd(_mm_loadu_ps(p));
    parts[1] = _mm256_cvtps_pd(_mm_loadu_ps(p + DLANES));
}
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) {
    return _mm256_set_m128(_mm256_cvtpd_ps(parts[1]), _mm256_cvtpd_ps(parts[0]));
}
#elif ELEM_IS(f64)
CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) { parts[0] = v; }
CT_INLINE void v_load_widened(const elem *p, dvec parts[WIDE_PARTS]) { parts[0] = v_load(p); }
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) { return parts[0]; }
#endif

#if HAS_SHUFFLES
CT_INLINE vec v_shuffle(vec a, ivec index) {
#if ELEM_BITS == 64
    index = index << 1 | index << 33 | (int64_t)1 << 32; // the indices of each element's two halves
#endif
    return (vec)_mm256_permutevar8x32_ps((__m256)a, (__m256i)index);
}

CT_INLINE vec v_shuffle2(vec a, vec b, ivec index) {
    return v_select((mask)(index >= LANES), v_shuffle(b, index), v_shuffle(a, index));
}
#endif

CT_INLINE vec v_load_groups(const char *p, int64_t step) {
    return (vec)_mm256_loadu2_m128((const float *)(p + step), (const float *)p);
}

CT_INLINE void v_store_groups(char *p, int64_t step, vec v) {
    _mm_storeu_ps((float *)p, _mm256_castps256_ps128((__m256)v));
    _mm_storeu_ps((float *)(p + step), _mm256_extractf128_ps((__m256)v, 1));
}

CT_INLINE vec v_zip_low(vec a, vec b) { return (vec)INT_OP(unpacklo)((__m256i)a, (__m256i)b); }
CT_INLINE vec v_zip_high(vec a, vec b) { return (vec)INT_OP(unpackhi)((__m256i)a, (__m256i)b); }

CT_INLINE void v_transpose_groups(vec v[GROUPS]) {
    __m256 a = (__m256)v[0], b = (__m256)v[1];
    v[0] = (vec)_mm256_permute2f128_ps(a, b, 0x20);
    v[1] = (vec)_mm256_permute2f128_ps(a, b, 0x31);
}

#if ELEM_IS(i64)
CT_INLINE uvec u_mul_halves(uvec a, uvec b) { return (uvec)_mm256_mul_epu32((__m256i)a, (__m256i)b); }
#endif
