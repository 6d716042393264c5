// The special functions.
#include "math/erf.h"
#include "math/gamma.h"
#include "math/inverse_erf.h"
#include "ops/map/kernels/map_loop.h"
#include "ops/map/kernels/special_ops.h"

CT_INLINE vec op_erf(vec x) { return v_erf(x); }
CT_INLINE vec op_erfc(vec x) { return v_erfc(x); }
CT_INLINE vec op_lgamma(vec x) { return v_lgamma(x); }
CT_INLINE vec op_digamma(vec x) { return v_digamma(x); }
CT_INLINE vec op_trigamma(vec x) { return v_trigamma(x); }
CT_INLINE vec op_ndtr(vec x) { return v_ndtr(x); }
CT_INLINE vec op_erfinv(vec x) { return v_erfinv(x); }
CT_INLINE vec op_ndtri(vec x) { return v_ndtri(x); }
CT_INLINE vec op_xlog1py(vec x, vec y) { return v_select(v_isnan(y), y, v_grad_mul(x, v_log1p(y))); }
CT_INLINE vec op_sinc(vec x) { return v_sinc(x); }
CT_INLINE vec op_gelu(vec x) { return v_gelu(x); }
CT_INLINE vec op_gelu_tanh(vec x) { return v_gelu_tanh(x); }

CT_INLINE vec op_entr(vec x) {
    return v_select(v_lt(x, v_zero()), v_splat(-__builtin_inff()), v_grad_mul(x, -v_log(x)) + 0);
}

// Gradient steps. See Note [Zero gradient].
CT_INLINE vec op_erf_slope(vec x) { return v_erf_slope(x); }
CT_INLINE vec op_normal_density(vec x) { return v_normal_density(x); }
CT_INLINE vec op_gelu_backward(vec g, vec x) { return v_grad_mul(g, v_gelu_slope(x)); }
CT_INLINE vec op_gelu_tanh_backward(vec g, vec x) { return v_grad_mul(g, v_gelu_tanh_slope(x)); }

CT_SPECIAL_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(special) = {{CT_SPECIAL_OPS(MAP_ENTRY)}};
