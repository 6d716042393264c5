// AVX-512 (F, DQ, BW and VL). See simd.h for the vocabulary.
#pragma once

#include <immintrin.h>

// OP(add) is the intrinsic for this element type. INT_OP(loadu) is the one for integers of its width.
#define INT_OP(name) CT_SIZED(_mm512_##name##_epi, ELEM_BITS, )
#if ELEM_IS_FLOAT
typedef BY_PRECISION(__m512, __m512d) native;
#define OP(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define COMPARE(a, b, if_float, if_int) BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, if_float)
#elif ELEM_IS(u8)
typedef __m512i native;
#define OP(name) _mm512_##name##_epu8
#define COMPARE(a, b, if_float, if_int) _mm512_cmp_epu8_mask((native)(a), (native)(b), if_int)
#else
typedef __m512i native;
#define OP(name) INT_OP(name)
#define COMPARE(a, b, if_float, if_int) CT_SIZED(_mm512_cmp_epi, ELEM_BITS, _mask)((native)(a), (native)(b), if_int)
#endif

#if LANES == 64
typedef __mmask64 mask;
#elif LANES == 32
typedef __mmask32 mask;
#elif LANES == 16
typedef __mmask16 mask;
#else
typedef __mmask8 mask;
#endif

CT_INLINE mask m_and(mask a, mask b) { return a & b; }
CT_INLINE mask m_or(mask a, mask b) { return a | b; }
CT_INLINE mask m_not(mask m) { return (mask)~m; }
CT_INLINE uint64_t m_bits(mask m) { return m; }
CT_INLINE mask m_first(int64_t n) { return (mask)_bzhi_u64(UINT64_MAX, (unsigned)n); }

CT_INLINE mask m_load_bools(const void *p, int64_t n) {
#if LANES > 16
    __m512i bytes = _mm512_maskz_loadu_epi8(m_first(n), p);
    return (mask)_mm512_test_epi8_mask(bytes, bytes);
#else
    __m128i bytes = n == 16 ? _mm_loadu_si128(p) : _mm_maskz_loadu_epi8(m_first(n), p);
    return (mask)_mm_test_epi8_mask(bytes, bytes);
#endif
}

CT_INLINE void m_store_bools(void *p, mask m, int64_t n) {
#if LANES > 16
    _mm512_mask_storeu_epi8(p, m_first(n), _mm512_maskz_mov_epi8(m, _mm512_set1_epi8(1)));
#else
    _mm_mask_storeu_epi8(p, m_first(n), _mm_maskz_mov_epi8(m, _mm_set1_epi8(1)));
#endif
}

CT_INLINE void m_store_64_bools(void *p, mask masks[64 / LANES]) {
    uint64_t bits = 0;
    UNROLLED
    for (int k = 0; k < 64 / LANES; k++)
        bits |= m_bits(masks[k]) << k * LANES;
    _mm512_storeu_si512(p, _mm512_maskz_set1_epi8(bits, 1));
}

CT_INLINE vec v_load_part(const void *p, int64_t n) { return (vec)INT_OP(maskz_loadu)(m_first(n), p); }
CT_INLINE void v_store_part(void *p, vec v, int64_t n) { INT_OP(mask_storeu)(p, m_first(n), (__m512i)v); }
CT_INLINE void v_stream(void *p, vec v) { _mm512_stream_si512(p, (__m512i)v); }

CT_INLINE mask v_eq(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ, _MM_CMPINT_EQ); }
CT_INLINE mask v_ne(vec a, vec b) { return COMPARE(a, b, _CMP_NEQ_UQ, _MM_CMPINT_NE); }
CT_INLINE mask v_lt(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ, _MM_CMPINT_LT); }
CT_INLINE mask v_le(vec a, vec b) { return COMPARE(a, b, _CMP_LE_OQ, _MM_CMPINT_LE); }
CT_INLINE mask i_lt(ivec a, ivec b) { return CT_SIZED(_mm512_cmplt_epi, ELEM_BITS, _mask)((__m512i)a, (__m512i)b); }
CT_INLINE vec v_min(vec a, vec b) { return (vec)OP(min)((native)a, (native)b); }
CT_INLINE vec v_max(vec a, vec b) { return (vec)OP(max)((native)a, (native)b); }

#if ELEM_IS_FLOAT
CT_INLINE vec v_select(mask m, vec a, vec b) { return OP(mask_blend)(m, b, a); }
CT_INLINE vec v_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
CT_INLINE vec v_sqrt(vec x) { return OP(sqrt)(x); }
CT_INLINE vec v_floor(vec x) { return OP(roundscale)(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
CT_INLINE vec v_ceil(vec x) { return OP(roundscale)(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
CT_INLINE vec v_trunc(vec x) { return OP(roundscale)(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
CT_INLINE vec v_rint(vec x) { return OP(roundscale)(x, _MM_FROUND_CUR_DIRECTION | _MM_FROUND_NO_EXC); }
CT_INLINE double d_total(dvec v) {
    __m256d four = _mm512_castpd512_pd256(v) + _mm512_extractf64x4_pd(v, 1);
    __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
}
CT_INLINE dvec d_fma(dvec a, dvec b, dvec c) { return _mm512_fmadd_pd(a, b, c); }
#else
CT_INLINE vec v_select(mask m, vec a, vec b) { return (vec)INT_OP(mask_blend)(m, (native)b, (native)a); }
#endif

#if ELEM_IS(f32)
CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) {
    parts[0] = _mm512_cvtps_pd(_mm512_castps512_ps256(v));
    parts[1] = _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1));
}
CT_INLINE void v_load_widened(const elem *p, dvec parts[WIDE_PARTS]) {
    parts[0] = _mm512_cvtps_pd(_mm256_loadu_ps(p));
    parts[1] = _mm512_cvtps_pd(_mm256_loadu_ps(p + DLANES));
}
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(parts[0])), _mm512_cvtpd_ps(parts[1]), 1);
}
#elif ELEM_IS(f64)
CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) { parts[0] = v; }
CT_INLINE void v_load_widened(const elem *p, dvec parts[WIDE_PARTS]) { parts[0] = v_load(p); }
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) { return parts[0]; }
#endif

#if HAS_SHUFFLES
CT_INLINE vec v_shuffle(vec a, ivec index) { return (vec)INT_OP(permutexvar)((__m512i)index, (__m512i)a); }
CT_INLINE vec v_shuffle2(vec a, vec b, ivec index) {
    return (vec)INT_OP(permutex2var)((__m512i)a, (__m512i)index, (__m512i)b);
}
#endif

CT_INLINE vec v_load_groups(const char *p, int64_t step) {
    __m256 low = _mm256_loadu2_m128((const float *)(p + step), (const float *)p);
    __m256 high = _mm256_loadu2_m128((const float *)(p + 3 * step), (const float *)(p + 2 * step));
    return (vec)_mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
}

// The v_load_groups of p and of p + 16, in half the loads. Only this target has it.
CT_INLINE void v_load_group_pairs(const char *p, int64_t step, vec *first, vec *second) {
    __m512 two[2];
    for (int i = 0; i < 2; i++, p += 2 * step) {
        __m512 low = _mm512_castps256_ps512(_mm256_loadu_ps((const float *)p));
        two[i] = _mm512_insertf32x8(low, _mm256_loadu_ps((const float *)(p + step)), 1);
    }
    *first = (vec)_mm512_shuffle_f32x4(two[0], two[1], 0x88);
    *second = (vec)_mm512_shuffle_f32x4(two[0], two[1], 0xdd);
}

CT_INLINE void v_store_groups(char *p, int64_t step, vec v) {
    _mm_storeu_ps((float *)p, _mm512_castps512_ps128((__m512)v));
    _mm_storeu_ps((float *)(p + step), _mm512_extractf32x4_ps((__m512)v, 1));
    _mm_storeu_ps((float *)(p + 2 * step), _mm512_extractf32x4_ps((__m512)v, 2));
    _mm_storeu_ps((float *)(p + 3 * step), _mm512_extractf32x4_ps((__m512)v, 3));
}

CT_INLINE vec v_zip_low(vec a, vec b) { return (vec)INT_OP(unpacklo)((__m512i)a, (__m512i)b); }
CT_INLINE vec v_zip_high(vec a, vec b) { return (vec)INT_OP(unpackhi)((__m512i)a, (__m512i)b); }

CT_INLINE void v_transpose_groups(vec v[GROUPS]) {
    __m512 low01 = _mm512_shuffle_f32x4((__m512)v[0], (__m512)v[1], 0x44);
    __m512 high01 = _mm512_shuffle_f32x4((__m512)v[0], (__m512)v[1], 0xee);
    __m512 low23 = _mm512_shuffle_f32x4((__m512)v[2], (__m512)v[3], 0x44);
    __m512 high23 = _mm512_shuffle_f32x4((__m512)v[2], (__m512)v[3], 0xee);
    v[0] = (vec)_mm512_shuffle_f32x4(low01, low23, 0x88);
    v[1] = (vec)_mm512_shuffle_f32x4(low01, low23, 0xdd);
    v[2] = (vec)_mm512_shuffle_f32x4(high01, high23, 0x88);
    v[3] = (vec)_mm512_shuffle_f32x4(high01, high23, 0xdd);
}

#if ELEM_IS(i64)
CT_INLINE uvec u_mul_halves(uvec a, uvec b) { return (uvec)_mm512_mul_epu32((__m512i)a, (__m512i)b); }
#endif
