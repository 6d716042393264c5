// The trigonometric functions.
#include "math/arc.h"
#include "ops/map/kernels/map_loop.h"
#include "ops/map/kernels/trigonometric_ops.h"

CT_INLINE vec op_sin(vec x) { return v_sin(x); }
CT_INLINE vec op_cos(vec x) { return v_cos(x); }
CT_INLINE vec op_tan(vec x) { return v_tan(x); }
CT_INLINE vec op_asin(vec x) { return v_asin(x); }
CT_INLINE vec op_acos(vec x) { return v_acos(x); }
CT_INLINE vec op_atan(vec x) { return v_atan(x); }
CT_INLINE vec op_atan2(vec y, vec x) { return v_atan2(y, x); }

// x / (x^2 + y^2), scaled so that no square overflows or vanishes. It is 0 at the origin and at infinity.
CT_INLINE vec op_atan2_slope(vec y, vec x) {
    vec size = v_maximum(v_abs(x), v_abs(y)), across = x / size, up = y / size;
    mask level = m_or(v_eq(size, v_zero()), v_eq(size, v_splat(__builtin_inff())));
    return v_select(level, v_zero(), across / v_fma(across, across, up * up) / size);
}

CT_TRIGONOMETRIC_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(trigonometric) = {{CT_TRIGONOMETRIC_OPS(MAP_ENTRY)}};
