// The formulas of the piecewise activations, and of the rarer smooth ones. NaN passes through each.
#include "math/hyperbolic.h"
#include "math/logistic.h"
#include "ops/map/kernels/activation_ops.h"
#include "ops/map/kernels/map_loop.h"

#define SELU_SCALE ((elem)1.0507009873554804934)
#define SELU_DEPTH ((elem)1.7580993408473768599) // minus its limit on the left

CT_INLINE mask is_positive(vec x) { return v_gt(x, v_zero()); }

CT_INLINE vec op_threshold(vec x, vec threshold, vec value) { return v_select(v_le(x, threshold), value, x); }
CT_INLINE vec op_hardsigmoid(vec x) { return (v_within(x, 3) + 3) / 6; }
CT_INLINE vec op_hardswish(vec x) { return v_max(v_splat(-3), x) * op_hardsigmoid(x); }
CT_INLINE vec op_hardshrink(vec x, vec width) { return v_select(v_le(v_abs(x), width), v_zero(), x); }
CT_INLINE vec op_softshrink(vec x, vec width) { return x - v_min(width, v_max(-width, x)); }
CT_INLINE vec op_glu(vec x, vec gate) { return x * v_sigmoid(gate); }

CT_INLINE vec op_softsign(vec x) {
    vec limited = v_within(x, (elem)0x1p60); // from where the result is 1 or -1
    return limited / (1 + v_abs(limited));
}

// Near 0 the difference cancels. There it is (x cosh x - sinh x) / cosh x, whose series have no negative term.
CT_INLINE vec op_tanhshrink(vec x) {
    vec square = v_within(x, 2) * v_within(x, 2), above = v_splat(1), below = v_splat(1);
    UNROLLED
    for (int k = BY_PRECISION(7, 12); k > 0; k--) {
        above = v_fma(above, square * (elem)(1.0 / (2 * k * (2 * k + 3))), v_splat(1));
        below = v_fma(below, square * (elem)(1.0 / (2 * k * (2 * k - 1))), v_splat(1));
    }
    return v_select(v_lt(v_abs(x), v_splat(2)), x * (square * above / (3 * below)), x - v_tanh(x));
}

CT_INLINE vec op_celu(vec x, vec alpha) {
    return v_select(is_positive(x), x, alpha * v_expm1(v_min(v_zero(), x) / alpha));
}

CT_INLINE vec op_selu(vec x) {
    return v_select(is_positive(x), x * SELU_SCALE, SELU_DEPTH * v_expm1(v_min(v_zero(), x)));
}

// tanh(softplus(x)) is a ratio of polynomials in e = exp(-|x|). `rest` is 1 minus that ratio.
CT_INLINE vec mish_gate(vec x, vec e, vec *rest) {
    vec share = v_select(is_positive(x), v_fma(e, v_splat(2), v_splat(1)), e * (e + 2));
    vec other = v_select(is_positive(x), 2 * e * e, v_splat(2));
    *rest = other / (share + other);
    return share / (share + other);
}

CT_INLINE vec op_mish(vec x) {
    vec rest;
    return v_max(v_splat(-EXP_LIMIT), x) * mish_gate(x, exp_of_minus_abs(x), &rest);
}

// Gradient steps. See Note [Zero gradient].

CT_INLINE vec op_hardtanh_backward(vec g, vec x, vec low, vec high) {
    return v_select(m_or(v_le(x, low), v_ge(x, high)), v_zero(), g);
}

CT_INLINE vec op_hardswish_backward(vec g, vec x) {
    vec outside = v_select(v_le(x, v_splat(-3)), v_zero(), g);
    return v_select(v_ge(v_abs(x), v_splat(3)), outside, v_grad_mul(g, (x + (elem)1.5) / 3));
}

CT_INLINE vec op_shrink_backward(vec g, vec x, vec width) { return v_select(v_le(v_abs(x), width), v_zero(), g); }

CT_INLINE vec op_celu_backward(vec g, vec x, vec alpha) {
    return v_select(is_positive(x), g, v_grad_mul(g, v_exp(v_min(v_zero(), x) / alpha)));
}

CT_INLINE vec op_selu_backward(vec g, vec x) {
    return v_grad_mul(g, v_select(is_positive(x), v_splat(SELU_SCALE), SELU_DEPTH * exp_of_minus_abs(x)));
}

// gate + x sigmoid(x) (1 - gate^2)
CT_INLINE vec op_mish_backward(vec g, vec x) {
    vec e = exp_of_minus_abs(x), rest, gate = mish_gate(x, e, &rest);
    vec sigmoid = v_select(is_positive(x), v_splat(1), e) / (1 + e);
    return v_grad_mul(g, v_fma(v_within(x, EXP_LIMIT) * sigmoid, rest * (1 + gate), gate));
}

CT_ACTIVATION_OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(activation) = {{CT_ACTIVATION_OPS(MAP_ENTRY)}};
