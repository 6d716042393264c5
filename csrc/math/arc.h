// The inverse circular functions. Each is a multiple of pi / 4 plus an odd series in an argument of at most 1/2.
#pragma once

#include "math/circular.h"

// eighths * pi / 4 + leading + leading * z * series. The sum of the two large terms carries its rounding error.
CT_INLINE vec angle_from_parts(vec eighths, vec leading, vec z, vec series) {
    const vec eighth = v_splat(HALF_PI / 2);
    vec high = v_fma(eighths, eighth, leading), low = v_fma(eighths, eighth, -high) + leading;
    return high + v_fma(leading * z, series, v_fma(eighths, v_splat(HALF_PI_LOW / 2), low));
}

// Above 1/2, asin(a) = pi / 2 - 2 asin(sqrt(z)) with z = (1 - a) / 2, which is exact.
CT_INLINE vec arcsine_square(vec a) { return v_min(a * a, v_fma(a, v_splat(-0.5), v_splat(0.5))); }

CT_INLINE vec v_asin(vec x) {
    vec a = v_abs(x), z = arcsine_square(a);
    mask steep = v_gt(a, v_splat(0.5));
    vec eighths = v_select(steep, v_splat(2), v_zero()), leading = v_select(steep, -2 * v_sqrt(z), a);
    return v_copysign(angle_from_parts(eighths, leading, z, POLYNOMIAL(z, ASIN_TAIL)), x);
}

CT_INLINE vec v_acos(vec x) {
    vec a = v_abs(x), z = arcsine_square(a), signed_two = v_copysign(v_splat(2), x);
    mask steep = v_gt(a, v_splat(0.5));
    vec eighths = v_select(steep, 2 - signed_two, v_splat(2)), leading = v_select(steep, signed_two * v_sqrt(z), -x);
    return angle_from_parts(eighths, leading, z, POLYNOMIAL(z, ASIN_TAIL));
}

// atan(small / large) - eighths * pi / 4 has this tangent, for 0 <= small <= large. 0 / 0 is 0, and inf / inf is 1.
CT_INLINE vec tangent_in_octant(vec small, vec large, vec *eighths) {
    mask flat = v_le(small, large - small);
    vec scale = v_select(v_gt(large, v_splat(1)), v_splat(0.5), v_splat(1)); // keeps the sum finite
    vec rise = v_select(flat, small, (small - large) * scale);
    vec run = v_select(flat, large, v_fma(small, scale, large * scale));
    *eighths = v_select(flat, v_zero(), v_splat(1));
    return v_select(v_eq(small, large), v_zero(), rise / run);
}

CT_INLINE vec v_atan2(vec y, vec x) {
    vec across = v_abs(x), up = v_abs(y), eighths;
    mask steep = v_lt(across, up), leftward = i_lt(v_bits(x), i_splat(0));
    vec q = tangent_in_octant(v_select(steep, across, up), v_select(steep, up, across), &eighths), z = q * q;
    // Mirror in the diagonal, and then in the vertical.
    eighths = v_select(steep, 2 - eighths, eighths);
    eighths = v_select(leftward, 4 - eighths, eighths);
    q = v_xor(v_select(steep, -q, q), v_bits(x) & SIGN_BIT);
    return v_copysign(angle_from_parts(eighths, q, z, POLYNOMIAL(z, ATAN_TAIL)), y);
}

CT_INLINE vec v_atan(vec x) {
    vec a = v_abs(x);
    mask flat = v_le(a, v_splat(0.5)), steep = v_gt(a, v_splat(2));
    vec rise = v_select(flat, a, v_select(steep, v_splat(-1), a - 1));
    vec run = v_select(flat, v_splat(1), v_select(steep, a, a + 1));
    vec eighths = v_select(flat, v_zero(), v_select(steep, v_splat(2), v_splat(1))), q = rise / run, z = q * q;
    return v_copysign(angle_from_parts(eighths, q, z, POLYNOMIAL(z, ATAN_TAIL)), x);
}
