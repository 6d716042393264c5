// The formulas of the exponentials, logarithms and powers, and of the activations made of them.
#include "math/hyperbolic.h"
#include "math/inverse_hyperbolic.h"
#include "math/logistic.h"
#include "math/pow.h"
#include "ops/map/kernels/exponential_ops.h"
#include "ops/map/kernels/map_loop.h"

CT_INLINE vec op_exp(vec x) { return v_exp(x); }
CT_INLINE vec op_exp2(vec x) { return v_exp2(x); }
CT_INLINE vec op_expm1(vec x) { return v_expm1(x); }
CT_INLINE vec op_log(vec x) { return v_log(x); }
CT_INLINE vec op_log2(vec x) { return v_log2(x); }
CT_INLINE vec op_log10(vec x) { return v_log10(x); }
CT_INLINE vec op_log1p(vec x) { return v_log1p(x); }
CT_INLINE vec op_sinh(vec x) { return v_sinh(x); }
CT_INLINE vec op_cosh(vec x) { return v_cosh(x); }
CT_INLINE vec op_tanh(vec x) { return v_tanh(x); }
CT_INLINE vec op_asinh(vec x) { return v_asinh(x); }
CT_INLINE vec op_acosh(vec x) { return v_acosh(x); }
CT_INLINE vec op_atanh(vec x) { return v_atanh(x); }
CT_INLINE vec op_sigmoid(vec x) { return v_sigmoid(x); }
CT_INLINE vec op_logit(vec x) { return v_logit(x); }

CT_INLINE vec op_xlogy(vec x, vec y) { return v_select(v_isnan(y), y, v_grad_mul(x, v_log(y))); }

// Equal infinities are 0 apart.
CT_INLINE vec gap(vec a, vec b) { return v_select(v_eq(a, b), v_zero(), a - b); }
CT_INLINE vec op_logaddexp(vec a, vec b) { return v_max(a, b) + v_softplus_excess(gap(a, b)); }
CT_INLINE vec op_logaddexp_slope(vec own, vec other) { return v_sigmoid(gap(own, other)); }
CT_INLINE vec op_logaddexp2(vec a, vec b) { return v_max(a, b) + v_log1p(v_exp2(-v_abs(gap(a, b)))) * LOG2_E; }

// In three steps whose factors are normal. The last is the longest, so only it can round a result that is not zero.
CT_INLINE vec op_ldexp(vec x, vec power) {
    const elem step = BY_PRECISION(125, 1021);
    vec total = v_within(power, 3 * step), early = v_trunc(total) - v_within(v_trunc(total), step);
    vec middle = v_within(early, step);
    return x * v_exp2(early - middle) * v_exp2(middle) * v_exp2(total - early);
}

// The e for which |x| / 2^e lies in [1/2, 1), or 0 if there is none.
CT_INLINE vec op_binary_exponent(vec x) {
    vec e, mantissa = v_split(v_abs(x), &e);
    return v_or_zero(m_and(v_isfinite(x), v_ne(x, v_zero())), v_select(v_ge(mantissa, v_splat(1)), e + 1, e));
}

// Powers

CT_INLINE vec op_pow(vec x, vec y) { return v_pow(x, y); }
CT_INLINE vec op_square(vec x) { return x * x; }
CT_INLINE vec op_cube(vec x) { return x * x * x; }
CT_INLINE vec op_reciprocal(vec x) { return 1 / x; }
CT_INLINE vec op_reciprocal_square(vec x) { return 1 / x / x; } // x * x would leave the range before the result does
CT_INLINE vec op_rsqrt(vec x) { return 1 / v_sqrt(x); }

// Squaring again would double the first square's error.
CT_INLINE vec op_fourth_power(vec x) {
    v_pair square = v_exact_product(x, x);
    vec correction = 2 * square.high * square.low;
    return v_fma(square.high, square.high, v_select(v_isfinite(correction), correction, v_zero()));
}

// Activations

CT_INLINE vec op_silu(vec x) { return v_silu(x); }
CT_INLINE vec op_elu(vec x, vec alpha) { return v_select(v_gt(x, v_zero()), x, alpha * v_expm1(v_min(v_zero(), x))); }
CT_INLINE vec op_leaky_relu(vec x, vec slope) { return v_select(v_gt(x, v_zero()), x, x * slope); }

CT_INLINE vec op_softplus(vec x, vec beta, vec threshold) {
    vec z = x * beta;
    return v_select(v_gt(z, threshold), x, (v_max(v_zero(), z) + v_softplus_excess(z)) / beta);
}

// Gradient steps. See Note [Zero gradient].

CT_INLINE vec op_grad_mul_scaled(vec g, vec derivative, vec scale) { return v_grad_mul(g, derivative * scale); }
CT_INLINE vec op_tanh_backward(vec g, vec y) { return v_grad_mul(g, v_fma(-y, y, v_splat(1))); }
CT_INLINE vec op_sigmoid_backward(vec g, vec y) { return v_grad_mul(g, v_fma(-y, y, y)); }

CT_INLINE vec op_softplus_backward(vec g, vec x, vec beta, vec threshold) {
    return v_select(v_gt(x * beta, threshold), g, v_grad_mul(g, v_sigmoid(x * beta)));
}

// sigmoid(x) (1 + x sigmoid(-x))
CT_INLINE vec op_silu_backward(vec g, vec x) {
    vec e = exp_of_minus_abs(x), larger = 1 / (1 + e), smaller = e * larger;
    vec sigmoid = v_select(v_gt(x, v_zero()), larger, smaller);
    return v_grad_mul(g, v_fma(v_within(x, EXP_LIMIT), larger * smaller, sigmoid));
}

CT_INLINE vec op_elu_backward(vec g, vec x, vec alpha) {
    return v_select(v_gt(x, v_zero()), g, v_grad_mul(g, alpha * exp_of_minus_abs(x)));
}

CT_INLINE vec op_leaky_relu_backward(vec g, vec x, vec slope) {
    return v_select(v_gt(x, v_zero()), g, v_grad_mul(g, slope));
}

CT_EXPONENTIAL_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(exponential) = {{CT_EXPONENTIAL_OPS(MAP_ENTRY)}};
