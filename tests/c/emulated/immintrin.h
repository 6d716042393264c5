// The intrinsics that simd/avx512.h uses, one lane at a time, so that the AVX-512 target can run on any x86 CPU.
// A masked-off lane touches no memory, and a misaligned streaming store traps, as on the hardware.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#undef KEEP_ORDER // it asks for a register that does not exist here
#define KEEP_ORDER(v) (void)(v)

#define EMULATED static __attribute__((noinline, unused)) // inlined, they would take minutes to compile
#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes)))

typedef VECTOR_OF(float, 16) __m128;
typedef VECTOR_OF(float, 32) __m256;
typedef VECTOR_OF(float, 64) __m512;
typedef VECTOR_OF(double, 16) __m128d;
typedef VECTOR_OF(double, 32) __m256d;
typedef VECTOR_OF(double, 64) __m512d;
typedef VECTOR_OF(long long, 16) __m128i;
typedef VECTOR_OF(long long, 64) __m512i;
typedef uint8_t __mmask8;
typedef uint16_t __mmask16;
typedef uint32_t __mmask32;
typedef uint64_t __mmask64;

enum { _CMP_EQ_OQ, _CMP_NEQ_UQ, _CMP_LT_OQ, _CMP_LE_OQ, _CMP_NLT_UQ };
enum { _MM_CMPINT_EQ, _MM_CMPINT_NE, _MM_CMPINT_LT, _MM_CMPINT_LE, _MM_CMPINT_NLT };
enum { _MM_FROUND_TO_NEG_INF = 1, _MM_FROUND_TO_POS_INF, _MM_FROUND_TO_ZERO, _MM_FROUND_CUR_DIRECTION };
enum { _MM_FROUND_NO_EXC = 8, _MM_MANT_NORM_p75_1p5 = 3, _MM_MANT_SIGN_zero = 1, _MM_MANT_SIGN_nan = 2 };

// LANE reads lane `at` of `v` as a T. The other three are function bodies, in which `i` is the lane.
#define LANE(T, v, at) (((const T *)&(v))[at])
#define LANES_IN(V, T) ((int)(sizeof(V) / sizeof(T)))
#define RETURN_LANES(V, T, value) \
    V result; \
    for (int i = 0; i < LANES_IN(V, T); i++) \
        ((T *)&result)[i] = (T)(value); \
    return result
#define RETURN_MASK(V, T, truth) \
    uint64_t result = 0; \
    for (int i = 0; i < LANES_IN(V, T); i++) \
        result |= (uint64_t)(truth) << i; \
    return result
#define STORE_LANES(T, v, is_stored) \
    for (int i = 0; i < LANES_IN(v, T); i++) \
        if (is_stored) \
    memcpy((T *)p + i, &LANE(T, v, i), sizeof(T))

#define A(T) LANE(T, a, i)
#define B(T) LANE(T, b, i)
#define IS_ON (m >> i & 1)
#define HOLDS(a, b) (how == 0 ? a == b : how == 1 ? a != b : how == 2 ? a < b : how == 3 ? a <= b : !(a < b))

// clang-format off
#define ORDERED(V, T, type) \
    EMULATED uint64_t _mm512_cmp_##type##_mask(V a, V b, int how) { RETURN_MASK(V, T, HOLDS(A(T), B(T))); } \
    EMULATED V _mm512_min_##type(V a, V b) { RETURN_LANES(V, T, A(T) < B(T) ? A(T) : B(T)); } \
    EMULATED V _mm512_max_##type(V a, V b) { RETURN_LANES(V, T, A(T) > B(T) ? A(T) : B(T)); } \
    EMULATED V _mm512_mask_blend_##type(uint64_t m, V a, V b) { RETURN_LANES(V, T, IS_ON ? B(T) : A(T)); }

#define MASKED(prefix, V, T, type) \
    EMULATED V prefix##_maskz_loadu_##type(uint64_t m, const void *p) { \
        RETURN_LANES(V, T, IS_ON ? ((const T *)p)[i] : 0); } \
    EMULATED void prefix##_mask_storeu_##type(void *p, uint64_t m, V a) { STORE_LANES(T, a, IS_ON); } \
    EMULATED V prefix##_maskz_mov_##type(uint64_t m, V a) { RETURN_LANES(V, T, IS_ON ? A(T) : 0); } \
    EMULATED V prefix##_set1_##type(T x) { RETURN_LANES(V, T, x); } \
    EMULATED V prefix##_maskz_set1_##type(uint64_t m, T x) { RETURN_LANES(V, T, IS_ON ? x : 0); } \
    EMULATED uint64_t prefix##_test_##type##_mask(V a, V b) { RETURN_MASK(V, T, (A(T) & B(T)) != 0); }

// Lane i of the interleaving of the low (0) or the high (1) half of each 16 bytes.
#define ZIPPED(T, half) LANE(T, *(i % 2 ? &b : &a), \
    i - i % LANES_IN(__m128, T) + half * LANES_IN(__m128, T) / 2 + i % LANES_IN(__m128, T) / 2)
#define PICKED(T, from) LANE(T, from, LANE(T, index, i) & (LANES_IN(__m512, T) - 1))

#define INTEGER(T, type) \
    ORDERED(__m512i, T, type) \
    MASKED(_mm512, __m512i, T, type) \
    EMULATED uint64_t _mm512_cmplt_##type##_mask(__m512i a, __m512i b) { RETURN_MASK(__m512i, T, A(T) < B(T)); } \
    EMULATED __m512i _mm512_unpacklo_##type(__m512i a, __m512i b) { RETURN_LANES(__m512i, T, ZIPPED(T, 0)); } \
    EMULATED __m512i _mm512_unpackhi_##type(__m512i a, __m512i b) { RETURN_LANES(__m512i, T, ZIPPED(T, 1)); } \
    EMULATED __m512i _mm512_permutexvar_##type(__m512i index, __m512i a) { RETURN_LANES(__m512i, T, PICKED(T, a)); } \
    EMULATED __m512i _mm512_permutex2var_##type(__m512i a, __m512i index, __m512i b) { \
        RETURN_LANES(__m512i, T, LANE(T, index, i) & LANES_IN(__m512, T) ? PICKED(T, b) : PICKED(T, a)); }

#define FLOATING(V, T, type, f) \
    ORDERED(V, T, type) \
    EMULATED V _mm512_fmadd_##type(V a, V b, V c) { RETURN_LANES(V, T, fma##f(a[i], b[i], c[i])); } \
    EMULATED V _mm512_sqrt_##type(V a) { RETURN_LANES(V, T, sqrt##f(a[i])); } \
    EMULATED V _mm512_roundscale_##type(V a, int how) { RETURN_LANES(V, T, emulated_round(a[i], how & 7)); } \
    EMULATED V _mm512_maskz_scalef_##type(uint64_t m, V a, V b) { \
        RETURN_LANES(V, T, IS_ON ? emulated_scale(a[i], b[i]) : 0); } \
    EMULATED V _mm512_scalef_##type(V a, V b) { return _mm512_maskz_scalef_##type(UINT64_MAX, a, b); } \
    EMULATED V _mm512_getexp_##type(V a) { RETURN_LANES(V, T, logb(a[i])); } \
    EMULATED V _mm512_getmant_##type(V a, int range, int sign) { RETURN_LANES(V, T, emulated_mantissa(a[i])); }
// clang-format on

EMULATED double emulated_round(double x, int how) {
    return how == 1 ? floor(x) : how == 2 ? ceil(x) : how == 3 ? trunc(x) : rint(x);
}

EMULATED double emulated_scale(double x, double n) {
    if (isfinite(n))
        return ldexp(x, (int)floor(fmax(-5000, fmin(n, 5000))));
    return isnan(x) ? exp2(n) : x * exp2(n); // an infinite power overrides a quiet NaN
}

// In [3/4, 3/2), and NaN below zero: the one form that is used.
EMULATED double emulated_mantissa(double x) {
    if (!(x > 0) || isinf(x))
        return x >= 0 ? 1 : NAN;
    double m = frexp(x, &(int){0});
    return m < 0.75 ? 2 * m : m;
}

// clang-format off
ORDERED(__m512i, uint8_t, epu8)
MASKED(_mm, __m128i, int8_t, epi8)
INTEGER(int8_t, epi8)
INTEGER(int16_t, epi16)
INTEGER(int32_t, epi32)
INTEGER(int64_t, epi64)
FLOATING(__m512, float, ps, f)
FLOATING(__m512d, double, pd, )

EMULATED uint64_t _bzhi_u64(uint64_t x, unsigned n) { return (uint8_t)n < 64 ? x & ((1ull << (uint8_t)n) - 1) : x; }
EMULATED __m512i _mm512_mul_epu32(__m512i a, __m512i b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }

EMULATED __m128i _mm_loadu_si128(const void *p) { return _mm_maskz_loadu_epi8(UINT16_MAX, p); }
EMULATED __m256 _mm256_loadu_ps(const float *p) { RETURN_LANES(__m256, float, p[i]); }
EMULATED __m256 _mm256_loadu2_m128(const float *high, const float *low) {
    RETURN_LANES(__m256, float, i < 4 ? low[i] : high[i - 4]); }
EMULATED void _mm_storeu_ps(float *p, __m128 a) { memcpy(p, &a, sizeof a); }
EMULATED void _mm512_storeu_si512(void *p, __m512i a) { memcpy(p, &a, sizeof a); }
EMULATED void _mm512_stream_si512(void *p, __m512i a) {
    (uintptr_t)p % sizeof a ? __builtin_trap() : _mm512_storeu_si512(p, a); }

EMULATED __m512d _mm512_cvtps_pd(__m256 a) { RETURN_LANES(__m512d, double, a[i]); }
EMULATED __m256 _mm512_cvtpd_ps(__m512d a) { RETURN_LANES(__m256, float, a[i]); }
EMULATED __m512 _mm512_castps256_ps512(__m256 a) { RETURN_LANES(__m512, float, i < 8 ? a[i] : NAN); }
EMULATED __m512 _mm512_insertf32x8(__m512 a, __m256 b, int half) {
    RETURN_LANES(__m512, float, i / 8 == half ? b[i % 8] : a[i]); }
EMULATED __m512 _mm512_shuffle_f32x4(__m512 a, __m512 b, int order) {
    RETURN_LANES(__m512, float, LANE(float, *(i < 8 ? &a : &b), (order >> i / 4 * 2 & 3) * 4 + i % 4)); }

#define PARTS(V, Part, T, extract, cast) \
    EMULATED Part extract(V a, int part) { RETURN_LANES(Part, T, a[part * LANES_IN(Part, T) + i]); } \
    EMULATED Part cast(V a) { return extract(a, 0); }
PARTS(__m512, __m128, float, _mm512_extractf32x4_ps, _mm512_castps512_ps128)
PARTS(__m512, __m256, float, _mm512_extractf32x8_ps, _mm512_castps512_ps256)
PARTS(__m512d, __m256d, double, _mm512_extractf64x4_pd, _mm512_castpd512_pd256)
PARTS(__m256d, __m128d, double, _mm256_extractf128_pd, _mm256_castpd256_pd128)

#undef A
#undef B
// clang-format on
