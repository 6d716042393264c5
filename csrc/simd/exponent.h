// Exact operations on a float's exponent. AVX-512 has instructions for them; other targets get the same from the bits.
#pragma once

enum { FRACTION_BITS = BY_PRECISION(FLT_MANT_DIG, DBL_MANT_DIG) - 1, EXPONENT_BIAS = BY_PRECISION(127, 1023) };

// Adding this to a small number rounds it to an integer, which the sum then holds in its low bits.
#define ROUNDING_SHIFT BY_PRECISION(0x1.8p23f, 0x1.8p52)

// Note [Slow underflow]: the instruction takes 15 times as long if a result underflows, even all the way to zero.
// Masks of -inf make that common, so callers keep such lanes from it, as with v_scale_or_zero, which exists only there.
#define HAS_SCALE_INSTRUCTION (VEC_BYTES == 64)

// x 2^n for `shifted` = n + ROUNDING_SHIFT, where x and the result are both normal.
CT_INLINE vec v_scale_normal(vec x, vec shifted) {
    return v_from_bits(v_bits(x) + (ivec)((uvec)v_bits(shifted) << FRACTION_BITS));
}

// v_scale(x, n)       x 2^n, rounded once, for an integer n. Both 2^(n/2) and x 2^(n/2) must be normal, or |n| <= 1.
// v_scale_down(x, n)  the same, for 1/2 <= |x| < 2^32 and -EXPONENT_BIAS - 92 <= n <= 0
// v_power_of_two(n)   2^n, for an integer n that makes it normal
// v_split(x, &e)      m in [3/4, 3/2) and an integer e with x = m 2^e. For zero and infinity, m is 1 and e is -inf and
//                     inf. For NaN and x < 0, e is NaN and m is unspecified.
// v_split_normal      the same without a branch, for a positive normal x
#if HAS_SCALE_INSTRUCTION

CT_INLINE vec v_scale(vec x, vec n) { return OP(scalef)(x, n); }
CT_INLINE vec v_scale_down(vec x, vec n) { return v_scale(x, n); }
CT_INLINE mask v_not_lt(vec a, vec b) { return COMPARE(a, b, _CMP_NLT_UQ, _MM_CMPINT_NLT); }
CT_INLINE vec v_scale_or_zero(mask kept, vec x, vec n) { return OP(maskz_scalef)(kept, x, n); }
CT_INLINE vec v_power_of_two(vec n) { return v_scale(v_splat(1), n); }

CT_INLINE vec v_split(vec x, vec *e) {
    vec m = OP(getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero | _MM_MANT_SIGN_nan);
    *e = OP(getexp)(x) - OP(getexp)(m);
    return m;
}

CT_INLINE vec v_split_normal(vec x, vec *e) { return v_split(x, e); }

#else

CT_INLINE uvec integer_bits(vec n, int offset) { return (uvec)v_bits(n + (ROUNDING_SHIFT + (elem)offset)); }
CT_INLINE vec with_exponent_field(uvec field) { return v_from_bits((ivec)(field << FRACTION_BITS)); }
CT_INLINE vec v_power_of_two(vec n) { return with_exponent_field(integer_bits(n, EXPONENT_BIAS)); }

CT_INLINE vec v_scale(vec x, vec n) {
    uvec both = integer_bits(n, 2 * EXPONENT_BIAS), half = both >> 1;
    return x * with_exponent_field(half) * with_exponent_field(both - half);
}

CT_INLINE vec v_scale_down(vec x, vec n) {
    return x * with_exponent_field(integer_bits(n, EXPONENT_BIAS + 94)) * (elem)0x1p-94;
}

CT_INLINE vec v_split_normal(vec x, vec *e) {
    const ivec least = v_bits(v_splat(0.75));
    ivec carried = v_bits(x) + (v_bits(v_splat(1)) - least); // a fraction from 1/2 up carries into the exponent
    uvec field = (uvec)carried >> FRACTION_BITS;
    *e = v_from_bits((ivec)field | v_bits(v_splat(ROUNDING_SHIFT))) - (ROUNDING_SHIFT + EXPONENT_BIAS);
    return v_from_bits((carried & (((ielem)1 << FRACTION_BITS) - 1)) + least);
}

CT_INLINE vec v_split(vec x, vec *e) {
    const vec infinity = v_splat(__builtin_inff());
    const ivec to_lowest = SIGN_BIT - v_bits(v_splat(BY_PRECISION(FLT_MIN, DBL_MIN))); // one comparison tests both ends
    mask normal = i_lt(v_bits(x) + to_lowest, v_bits(infinity) + to_lowest);
    if (__builtin_expect(m_all(normal), true))
        return v_split_normal(x, e);
    vec m = v_split_normal(v_select(normal, x, x * (elem)0x1p60), e);
    mask splits = m_and(v_gt(x, v_zero()), v_lt(x, infinity));
    vec special = v_select(v_eq(x, v_zero()), -infinity, v_select(v_lt(x, v_zero()), v_splat(__builtin_nanf("")), x));
    *e = v_select(splits, v_select(normal, *e, *e - 60), special);
    return v_select(splits, m, v_splat(1));
}

#endif
