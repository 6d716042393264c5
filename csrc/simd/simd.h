// The vocabulary that kernels are written in. A kernel file is compiled once per target and element type, with
// -DCT_TARGET=<name> and -DCT_ELEM=<type>; in scalar mode a vector is simply one element.
//
//   elem, vec      an element and LANES of them; C's arithmetic operators work on both
//   ielem, ivec    signed integers of the same width (uelem, uvec: unsigned)
//   mask           one truth value per lane
//   dvec           DLANES doubles; a floating vec widens to WIDE_PARTS of them
//
// Each target's header defines these, with the same results:
//
//   v_load_part(p, n)  v_store_part(p, v, n)   the first n <= LANES lanes; others read as 0 and touch no memory
//   v_stream(p, v)                             a store past the cache; p is aligned to a vec. See ct_end_streams
//   v_eq v_ne v_lt v_le  i_lt                  comparisons; only v_ne is true of NaN
//   v_select(m, a, b)                          m ? a : b
//   m_and m_or m_not  m_bits(m)                lane i is bit i
//   m_first(n)                                 true in the first n <= LANES lanes
//   m_load_bools(p, n)  m_store_bools(p, m, n) one byte per lane
//   m_store_64_bools(p, masks)                 the same for 64 / LANES masks, which it spoils; not in scalar mode
//   v_min(a, b)  v_max(a, b)                   a < b ? a : b, and a > b ? a : b
//   v_fma v_sqrt v_floor v_ceil v_trunc v_rint exactly rounded; floats only
//   v_widen(v, parts)  v_narrow(parts)  d_fma  floats only
//   v_load_widened(p, parts)                   v_widen of v_load; converting from memory saves a shuffle
//   d_total(d)                                 the sum of the lanes, by halving
//   u_mul_halves(a, b)                         the whole product of the low 32 bits of each; int64 only
//   v_scale v_split and their variants         by powers of two; floats only, in exponent.h
//
// derived.h builds the rest from those, and from these, which scalar mode lacks. A "group" is 16 bytes, GROUP_LANES
// elements.
//
//   v_shuffle(a, index)  v_shuffle2(a, b, index)    lane i is element index[i] of a, or of a followed by b; only where
//                                                   HAS_SHUFFLES, which is for elements of 4 or 8 bytes
//   v_zip_low(a, b)  v_zip_high(a, b)               interleaves the low or high halves of each group
//   v_load_groups(p, step)  v_store_groups(p, step, v)   group g is at p + g * step bytes
//   v_transpose_groups(v)                           of GROUPS vectors: swaps group j of v[i] with group i of v[j]
#pragma once

#include <string.h>

#include "simd/element.h"

#define CT_VEC_BYTES_scalar 0
#define CT_VEC_BYTES_scalar_fma 0
#define CT_VEC_BYTES_neon 16
#define CT_VEC_BYTES_avx2 32
#define CT_VEC_BYTES_avx512 64
#define VEC_BYTES CT_JOIN(CT_VEC_BYTES, CT_TARGET)
#define HAS_SHUFFLES (VEC_BYTES && ELEM_BITS >= 32)

#if VEC_BYTES
#define LANES (VEC_BYTES * 8 / ELEM_BITS)
#define DLANES (VEC_BYTES / 8)
#define VECTOR __attribute__((vector_size(VEC_BYTES)))
#else
#define LANES 1
#define DLANES 1
#define VECTOR
#endif

enum { WIDE_PARTS = LANES / DLANES, GROUP_LANES = 128 / ELEM_BITS, GROUPS = VEC_BYTES / 16 };

// Unrolls a loop of constant length, so that the small arrays of vectors that it indexes stay in registers.
#define UNROLLED _Pragma("GCC unroll 16")
#define UNROLLED_4 _Pragma("GCC unroll 4")
#define NOT_UNROLLED _Pragma("GCC unroll 1")

// Tells GCC that a loop's iterations do not depend on each other. Clang's form would vectorise scalar mode too.
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

// Left alone, GCC emits one chain of dependent steps after the other. This has it interleave those of a function, but
// not across branches, where it would prefetch for streaming stores. Before version 12 the attribute would also reset
// the command line's floating-point options.
#if VEC_BYTES && __GNUC__ >= 12 && !defined(__clang__)
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure", "no-sched-interblock")))
#else
#define INTERLEAVED
#endif

// Makes the compiler compute the vector `v` here, before any later KEEP_ORDER.
#if VEC_BYTES && defined(__x86_64__)
#define KEEP_ORDER(v) __asm__ volatile("" : "+v"(v))
#else
#define KEEP_ORDER(v) (void)(v)
#endif

// For a pointer that steps through an unrolled loop, whose every value the compiler would otherwise keep on the stack.
#define KEEP_RUNNING(p) __asm__("" : "+r"(p))

typedef elem vec VECTOR;
typedef ielem ivec VECTOR;
typedef uelem uvec VECTOR;
typedef double dvec VECTOR;

// Subtracting zero broadcasts, and keeps the sign of -0.
CT_INLINE vec v_splat(elem x) { return x - (vec){0}; }
CT_INLINE ivec i_splat(ielem x) { return x - (ivec){0}; }
CT_INLINE dvec d_splat(double x) { return x - (dvec){0}; }

typedef vec unaligned_vec __attribute__((aligned(sizeof(elem)), may_alias));
typedef dvec unaligned_dvec __attribute__((aligned(sizeof(double)), may_alias));

CT_INLINE vec v_load(const void *p) { return *(const unaligned_vec *)p; }
CT_INLINE void v_store(void *p, vec v) { *(unaligned_vec *)p = v; }
CT_INLINE dvec d_load(const double *p) { return *(const unaligned_dvec *)p; }
CT_INLINE void d_store(double *p, dvec v) { *(unaligned_dvec *)p = v; }

typedef union {
    vec value;
    ivec bits;
    elem lane[LANES];
} vec_parts;

CT_INLINE ivec v_bits(vec v) { return (vec_parts){.value = v}.bits; }
CT_INLINE vec v_from_bits(ivec bits) { return (vec_parts){.bits = bits}.value; }
CT_INLINE elem v_lane(vec v, int lane) { return (vec_parts){.value = v}.lane[lane]; }

#if VEC_BYTES == 64
#include "simd/avx512.h"
#elif VEC_BYTES == 32
#include "simd/avx2.h"
#elif VEC_BYTES == 16
#include "simd/neon.h"
#else
#include "simd/scalar.h"
#endif

#include "simd/derived.h"
#if ELEM_IS_FLOAT
#include "simd/exponent.h"
#endif
