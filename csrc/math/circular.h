// Sine, cosine and tangent: |x| = n pi / 2 + r with |r| <= pi / 4. docs/accuracy.md has measured errors.
#pragma once

#include "math/huge_angle.h"
#include "math/polynomial.h"
#include "math/trigonometric_coefficients.h"

// Each is what rounding took from those before it.
#define HALF_PI BY_PRECISION(0x1.921fb6p+0f, HALF_PI_DOUBLE)
#define HALF_PI_LOW BY_PRECISION(-0x1.777a5cp-25f, HALF_PI_DOUBLE_LOW)
#define HALF_PI_LOWEST BY_PRECISION(-0x1.ee59dap-50f, -0x1.f1976b7ed8fbcp-110)
#define TWO_OVER_PI BY_PRECISION(0x1.45f306p-1f, TWO_OVER_PI_DOUBLE)

// Up to here those three parts are enough.
#define HUGE_ANGLE BY_PRECISION(0x1p17f, 0x1p30)

typedef struct {
    uvec quarters; // n, in the two lowest bits
    vec r, r_low;
} angles;

#if ELEM_IS(f32)
// Up to here, two steps in double reduce a float32, a vector at a time.
#define WIDE_ANGLE 0x1p40f

CT_INLINE void redo_in_double(vec a, mask lanes, angles *all) {
    const double shift = 0x1.8p52;
    dvec rest[WIDE_PARTS], quarters[WIDE_PARTS], rounded[WIDE_PARTS];
    v_widen(a, rest);
    UNROLLED
    for (int i = 0; i < WIDE_PARTS; i++) {
        dvec n = d_fma(rest[i], d_splat(TWO_OVER_PI_DOUBLE), d_splat(shift)) - shift;
        rest[i] = d_fma(n, d_splat(-HALF_PI_DOUBLE_LOW), d_fma(n, d_splat(-HALF_PI_DOUBLE), rest[i]));
        quarters[i] = n - ((n + 4 * shift) - 4 * shift); // less the nearest multiple of 4
    }
    vec r = v_narrow(rest);
    v_widen(r, rounded);
    UNROLLED
    for (int i = 0; i < WIDE_PARTS; i++)
        rest[i] -= rounded[i];
    all->quarters = (uvec)i_select(lanes, v_bits(v_narrow(quarters) + ROUNDING_SHIFT), (ivec)all->quarters);
    all->r = v_select(lanes, r, all->r);
    all->r_low = v_select(lanes, v_narrow(rest), all->r_low);
}
#endif

// Only the huge lanes change, so an element's bits do not depend on its neighbours. Infinity keeps its NaN.
static __attribute__((noinline)) void redo_huge_angles(vec a, angles *all) {
    mask huge = v_gt(a, v_splat(HUGE_ANGLE));
#if ELEM_IS(f32)
    redo_in_double(a, huge, all);
    huge = v_gt(a, v_splat(WIDE_ANGLE));
#endif
    vec_parts quarters = {.bits = (ivec)all->quarters}, r = {all->r}, r_low = {all->r_low};
    for (uint64_t lanes = m_bits(m_and(huge, v_isfinite(a))); lanes; lanes &= lanes - 1) {
        int i = __builtin_ctzll(lanes);
        reduced_angle one = reduce_huge_angle(v_lane(a, i));
        quarters.lane[i] = ROUNDING_SHIFT + (elem)one.quarters;
        r.lane[i] = (elem)(one.high + one.low);
        r_low.lane[i] = (elem)((one.high - r.lane[i]) + one.low);
    }
    *all = (angles){(uvec)quarters.bits, r.value, r_low.value};
}

// For a >= 0. The first step is exact.
CT_INLINE angles reduce_angles(vec a, bool needs_low) {
    vec shifted = v_fma(a, v_splat(TWO_OVER_PI), v_splat(ROUNDING_SHIFT)), n = shifted - ROUNDING_SHIFT;
    vec rough = v_fma(n, v_splat(-HALF_PI), a);
    angles reduced = {.quarters = (uvec)v_bits(shifted)};
    if (needs_low) {
        vec step = n * HALF_PI_LOW, high = rough - step;
        vec low = ((rough - high) - step) - v_fma(n, v_splat(HALF_PI_LOWEST), v_fma(n, v_splat(HALF_PI_LOW), -step));
        reduced.r = high + low;
        reduced.r_low = (high - reduced.r) + low;
    } else {
        reduced.r = v_fma(n, v_splat(-HALF_PI_LOWEST), v_fma(n, v_splat(-HALF_PI_LOW), rough));
    }
    if (__builtin_expect(m_any(v_gt(a, v_splat(HUGE_ANGLE))), false)) {
        angles redone = reduced; // a copy, so that the common path stays in registers
        redo_huge_angles(a, &redone);
        return redone;
    }
    return reduced;
}

CT_INLINE mask is_odd(uvec n) { return i_lt((ivec)(n << (ELEM_BITS - 1)), i_splat(0)); }

// sin(quarters pi / 2 + r)
CT_INLINE vec sine_of_reduced(uvec quarters, vec r) {
    vec z = r * r;
    vec sine = v_fma(r * z, POLYNOMIAL(z, SIN_TAIL), r), cosine = v_fma(z, POLYNOMIAL(z, COS_TAIL), v_splat(1));
    return v_xor(v_select(is_odd(quarters), cosine, sine), (ivec)(quarters << (ELEM_BITS - 2)) & SIGN_BIT);
}

CT_INLINE vec v_sin(vec x) {
    angles reduced = reduce_angles(v_abs(x), false);
    return v_xor(sine_of_reduced(reduced.quarters, reduced.r), v_bits(x) & SIGN_BIT);
}

CT_INLINE vec v_cos(vec x) {
    angles reduced = reduce_angles(v_abs(x), false);
    return sine_of_reduced(reduced.quarters + 1, reduced.r);
}

// tan(r), or -1 / tan(r) for an odd n. The tangent magnifies the rounding of r and of itself, so both are carried.
CT_INLINE vec v_tan(vec x) {
    angles reduced = reduce_angles(v_abs(x), true);
    vec r = reduced.r, z = r * r;
    vec tail = v_fma(r * z, POLYNOMIAL(z, TAN_TAIL), v_fma(reduced.r_low, z, reduced.r_low));
    vec tangent = r + tail, tangent_low = (r - tangent) + tail;
    vec inverse = -1 / tangent, residual = v_fma(inverse, tangent_low, v_fma(inverse, tangent, v_splat(1)));
    return v_xor(v_select(is_odd(reduced.quarters), v_fma(inverse, residual, inverse), tangent), v_bits(x) & SIGN_BIT);
}
