// NEON, as every aarch64 CPU has it. A vector is one group. See simd.h for the vocabulary.
#pragma once

#include <arm_neon.h>

#include "simd/lane_masks.h"

// OP(sqrt) is the intrinsic for this floating type. UINT_OP(zip1) is the one for unsigned integers of its width.
#define OP(name) BY_PRECISION(v##name##q_f32, v##name##q_f64)
#define UINT_OP(name) CT_SIZED(v##name##q_u, ELEM_BITS, )
#define BYTE_IOTA ((uint8x16_t){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

// Each lane keeps its own bit, and the lanes are added up. A byte holds only eight, so bytes go by halves.
CT_INLINE uint64_t m_bits(mask m) {
    static const uelem bit[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uvec bits = (uvec)(m & v_bits(v_load(bit)));
#if ELEM_BITS == 8
    return vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8;
#else
    return UINT_OP(addv)(bits);
#endif
}

CT_INLINE vec v_load_part(const void *p, int64_t n) { return v_load_bytes(p, n * ELEM_SIZE); }

// The cores notice a run of whole lines themselves, and stop fetching them.
CT_INLINE void v_stream(void *p, vec v) { v_store(p, v); }

CT_INLINE mask m_load_bools(const void *p, int64_t n) {
    uint8x16_t bytes = (uint8x16_t)v_load_bytes(p, n);
    return (mask)vqtbl1q_u8(vtstq_u8(bytes, bytes), BYTE_IOTA / (uint8_t)ELEM_SIZE);
}

CT_INLINE void m_store_bools(void *p, mask m, int64_t n) {
    uint8x16_t bytes = vqtbl1q_u8((uint8x16_t)m, BYTE_IOTA * (uint8_t)ELEM_SIZE) & 1;
    v_store_bytes(p, (vec)bytes, n);
}

// Each round halves the width of the lanes.
CT_INLINE void m_store_64_bools(void *p, mask masks[64 / LANES]) {
    UNROLLED
    for (int round = 0; round < __builtin_ctz(ELEM_SIZE); round++) {
        UNROLLED
        for (int k = 0; k < 32 / LANES >> round; k++)
            masks[k] = (mask)vuzp1q_u8((uint8x16_t)masks[2 * k], (uint8x16_t)masks[2 * k + 1]);
    }
    UNROLLED
    for (int k = 0; k < 4; k++)
        vst1q_u8((uint8_t *)p + 16 * k, (uint8x16_t)masks[k] & 1);
}

CT_INLINE vec v_select(mask m, vec a, vec b) { return (vec)UINT_OP(bsl)((uvec)m, (uvec)a, (uvec)b); }

#if ELEM_IS(i32)
CT_INLINE vec v_min(vec a, vec b) { return vminq_s32(a, b); }
CT_INLINE vec v_max(vec a, vec b) { return vmaxq_s32(a, b); }
#elif ELEM_IS(u8)
CT_INLINE vec v_min(vec a, vec b) { return vminq_u8(a, b); }
CT_INLINE vec v_max(vec a, vec b) { return vmaxq_u8(a, b); }
#else
// The floating instructions have their own rules for NaN and for zeros, and there are none for int64.
CT_INLINE vec v_min(vec a, vec b) { return v_select(v_lt(a, b), a, b); }
CT_INLINE vec v_max(vec a, vec b) { return v_select(v_lt(b, a), a, b); }
#endif

#if ELEM_IS_FLOAT
CT_INLINE vec v_fma(vec a, vec b, vec c) { return OP(fma)(c, a, b); }
CT_INLINE vec v_sqrt(vec x) { return OP(sqrt)(x); }
CT_INLINE vec v_floor(vec x) { return OP(rndm)(x); }
CT_INLINE vec v_ceil(vec x) { return OP(rndp)(x); }
CT_INLINE vec v_trunc(vec x) { return OP(rnd)(x); }
CT_INLINE vec v_rint(vec x) { return OP(rndi)(x); }
CT_INLINE double d_total(dvec v) { return v[0] + v[1]; }
CT_INLINE dvec d_fma(dvec a, dvec b, dvec c) { return vfmaq_f64(c, a, b); }

#if ELEM_IS(f32)
CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) {
    parts[0] = vcvt_f64_f32(vget_low_f32(v));
    parts[1] = vcvt_high_f64_f32(v);
}
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) { return vcvt_high_f32_f64(vcvt_f32_f64(parts[0]), parts[1]); }
#else
CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) { parts[0] = v; }
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) { return parts[0]; }
#endif
CT_INLINE void v_load_widened(const elem *p, dvec parts[WIDE_PARTS]) { v_widen(v_load(p), parts); }
#endif

#if HAS_SHUFFLES
// The table lookups take an index for each byte. These are sums of shifts, which fold away if `index` is constant.
CT_INLINE uint8x16_t byte_indices(ivec index) {
    UNROLLED
    for (int bits = 8; bits < ELEM_BITS; bits *= 2)
        index |= index << bits;
    return (uint8x16_t)index * (uint8_t)ELEM_SIZE + BYTE_IOTA % (uint8_t)ELEM_SIZE;
}

CT_INLINE vec v_shuffle(vec a, ivec index) { return (vec)vqtbl1q_u8((uint8x16_t)a, byte_indices(index)); }
CT_INLINE vec v_shuffle2(vec a, vec b, ivec index) {
    return (vec)vqtbl2q_u8((uint8x16x2_t){{(uint8x16_t)a, (uint8x16_t)b}}, byte_indices(index));
}
#endif

CT_INLINE vec v_load_groups(const char *p, int64_t step) { return v_load(p); }
CT_INLINE void v_store_groups(char *p, int64_t step, vec v) { v_store(p, v); }
CT_INLINE vec v_zip_low(vec a, vec b) { return (vec)UINT_OP(zip1)((uvec)a, (uvec)b); }
CT_INLINE vec v_zip_high(vec a, vec b) { return (vec)UINT_OP(zip2)((uvec)a, (uvec)b); }
CT_INLINE void v_transpose_groups(vec v[GROUPS]) {}

#if ELEM_IS(i64)
CT_INLINE uvec u_mul_halves(uvec a, uvec b) { return vmull_u32(vmovn_u64(a), vmovn_u64(b)); }
#endif
