// One lane, in plain C. See simd.h for the vocabulary.
#pragma once

typedef bool mask;

CT_INLINE vec v_load_part(const void *p, int64_t n) { return n > 0 ? v_load(p) : 0; }
CT_INLINE void v_store_part(void *p, vec v, int64_t n) {
    if (n > 0)
        v_store(p, v);
}
CT_INLINE void v_stream(void *p, vec v) { v_store(p, v); }

CT_INLINE mask v_eq(vec a, vec b) { return a == b; }
CT_INLINE mask v_ne(vec a, vec b) { return a != b; }
CT_INLINE mask v_lt(vec a, vec b) { return a < b; }
CT_INLINE mask v_le(vec a, vec b) { return a <= b; }
CT_INLINE mask i_lt(ivec a, ivec b) { return a < b; }
CT_INLINE vec v_min(vec a, vec b) { return a < b ? a : b; }
CT_INLINE vec v_max(vec a, vec b) { return a > b ? a : b; }

// By bits, since a branch on data mispredicts.
CT_INLINE vec v_select(mask m, vec a, vec b) { return v_from_bits(v_bits(b) ^ ((v_bits(a) ^ v_bits(b)) & -(ielem)m)); }

CT_INLINE mask m_and(mask a, mask b) { return a & b; }
CT_INLINE mask m_or(mask a, mask b) { return a | b; }
CT_INLINE mask m_not(mask m) { return !m; }
CT_INLINE uint64_t m_bits(mask m) { return m; }
CT_INLINE mask m_first(int64_t n) { return n > 0; }
CT_INLINE mask m_load_bools(const void *p, int64_t n) { return n > 0 && *(const uint8_t *)p; }
CT_INLINE void m_store_bools(void *p, mask m, int64_t n) {
    if (n > 0)
        *(uint8_t *)p = m;
}

#if ELEM_IS_FLOAT
CT_INLINE vec v_fma(vec a, vec b, vec c) { return LIBM(fma)(a, b, c); }
CT_INLINE vec v_sqrt(vec x) { return LIBM(sqrt)(x); }
CT_INLINE vec v_floor(vec x) { return LIBM(floor)(x); }
CT_INLINE vec v_ceil(vec x) { return LIBM(ceil)(x); }
CT_INLINE vec v_trunc(vec x) { return LIBM(trunc)(x); }
CT_INLINE vec v_rint(vec x) { return LIBM(rint)(x); }

CT_INLINE void v_widen(vec v, dvec parts[WIDE_PARTS]) { parts[0] = v; }
CT_INLINE void v_load_widened(const elem *p, dvec parts[WIDE_PARTS]) { parts[0] = v_load(p); }
CT_INLINE vec v_narrow(const dvec parts[WIDE_PARTS]) { return (vec)parts[0]; }
CT_INLINE double d_total(dvec v) { return v; }
CT_INLINE dvec d_fma(dvec a, dvec b, dvec c) { return __builtin_fma(a, b, c); }
#endif

#if ELEM_IS(i64)
CT_INLINE uvec u_mul_halves(uvec a, uvec b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }
#endif
