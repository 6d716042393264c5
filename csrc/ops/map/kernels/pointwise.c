// The formulas of the exact pointwise ops. Integers wrap around.
#include "ops/map/kernels/map_loop.h"
#include "ops/map/kernels/pointwise_ops.h"

CT_INLINE vec op_neg(vec x) { return -x; }
CT_INLINE vec op_abs(vec x) { return v_abs(x); }
CT_INLINE vec op_relu(vec x) { return v_max(v_zero(), x); } // in this order, NaN passes
CT_INLINE vec op_add(vec a, vec b) { return a + b; }
CT_INLINE vec op_sub(vec a, vec b) { return a - b; }
CT_INLINE vec op_mul(vec a, vec b) { return a * b; }
CT_INLINE vec op_minimum(vec a, vec b) { return v_minimum(a, b); }
CT_INLINE vec op_maximum(vec a, vec b) { return v_maximum(a, b); }
CT_INLINE vec op_clamp(vec x, vec low, vec high) { return v_minimum(v_maximum(x, low), high); }
CT_INLINE vec op_where(mask condition, vec a, vec b) { return v_select(condition, a, b); }

CT_INLINE vec op_sign(vec x) {
    return v_select(v_gt(x, v_zero()), v_splat(1), v_select(v_lt(x, v_zero()), v_splat((elem)-1), v_zero()));
}

// NaN loses, and of equals the first wins.
CT_INLINE vec op_fmin(vec a, vec b) { return v_select(m_or(v_le(a, b), v_isnan(b)), a, b); }
CT_INLINE vec op_fmax(vec a, vec b) { return v_select(m_or(v_ge(a, b), v_isnan(b)), a, b); }

CT_INLINE vec op_heaviside(vec x, vec at_zero) {
    return v_select(v_eq(x, v_zero()), at_zero, v_or_zero(v_gt(x, v_zero()), v_splat(1)));
}

CT_INLINE mask op_isnan(vec x) { return v_isnan(x); }
CT_INLINE mask op_eq(vec a, vec b) { return v_eq(a, b); }
CT_INLINE mask op_ne(vec a, vec b) { return v_ne(a, b); }
CT_INLINE mask op_lt(vec a, vec b) { return v_lt(a, b); }
CT_INLINE mask op_le(vec a, vec b) { return v_le(a, b); }
CT_INLINE mask op_gt(vec a, vec b) { return v_gt(a, b); }
CT_INLINE mask op_ge(vec a, vec b) { return v_ge(a, b); }

CT_INLINE vec lane_by_lane(vec a, vec b, elem (*formula)(elem, elem)) {
    vec_parts left = {a}, right = {b};
    for (int i = 0; i < LANES; i++)
        left.lane[i] = formula(left.lane[i], right.lane[i]);
    return left.value;
}

// Whether a truncated division by `b` that left `rest` was rounded up, and so is one above the floor.
CT_INLINE mask rounded_up(vec rest, vec b) {
    return m_or(m_and(v_lt(rest, v_zero()), v_gt(b, v_zero())), m_and(v_gt(rest, v_zero()), v_lt(b, v_zero())));
}

#if ELEM_IS_FLOAT

CT_INLINE vec op_add_scaled(vec a, vec b, vec alpha) { return v_fma(b, alpha, a); }
CT_INLINE vec op_sqrt(vec x) { return v_sqrt(x); }
CT_INLINE vec op_div(vec a, vec b) { return a / b; }
CT_INLINE vec op_trunc_divide(vec a, vec b) { return v_trunc(a / b); }
CT_INLINE vec op_floor(vec x) { return v_floor(x); }
CT_INLINE vec op_ceil(vec x) { return v_ceil(x); }
CT_INLINE vec op_trunc(vec x) { return v_trunc(x); }
CT_INLINE vec op_round(vec x) { return v_rint(x); }
CT_INLINE mask op_isinf(vec x) { return v_eq(v_abs(x), v_splat(__builtin_inff())); }
CT_INLINE mask op_isfinite(vec x) { return v_isfinite(x); }
CT_INLINE mask op_isposinf(vec x) { return v_eq(x, v_splat(__builtin_inff())); }
CT_INLINE mask op_isneginf(vec x) { return v_eq(x, v_splat(-__builtin_inff())); }
CT_INLINE mask op_signbit(vec x) { return i_lt(v_bits(x), i_splat(0)); }
CT_INLINE vec op_copysign(vec x, vec sign) { return v_copysign(x, sign); }
CT_INLINE vec op_frac(vec x) { return x - v_trunc(x); }

// Large and small operands are scaled by a power of two, so that the larger square is normal. Infinity beats NaN.
CT_INLINE vec op_hypot(vec a, vec b) {
    const elem limit = BY_PRECISION(0x1p50f, 0x1p450), factor = BY_PRECISION(0x1p90f, 0x1p650);
    vec larger = v_maximum(v_abs(a), v_abs(b)), smaller = v_min(v_abs(a), v_abs(b));
    mask is_large = v_gt(larger, v_splat(limit)), is_small = v_lt(larger, v_splat(1 / limit));
    vec scale = v_select(is_large, v_splat(1 / factor), v_select(is_small, v_splat(factor), v_splat(1)));
    vec unscale = v_select(is_large, v_splat(factor), v_select(is_small, v_splat(1 / factor), v_splat(1)));
    larger *= scale, smaller *= scale;
    vec length = v_sqrt(v_fma(larger, larger, smaller * smaller)) * unscale;
    return v_select(m_or(op_isinf(a), op_isinf(b)), v_splat(__builtin_inff()), length);
}

// The neighbour of `x` in a format with the given epsilon, smallest subnormal and largest value. Each step is exact. A
// 16-bit format's largest value steps to a power of two, which is rounded to infinity when it is stored.
CT_INLINE vec neighbour(vec x, vec goal, elem epsilon, elem smallest, elem largest) {
    vec size = v_abs(x), sign = v_select(v_eq(x, v_zero()), goal, x);
    mask grows = m_or(m_and(v_lt(x, goal), v_ge(x, v_zero())), m_and(v_gt(x, goal), v_le(x, v_zero())));
    vec inner = v_select(grows, size, v_from_bits(v_bits(size) - 1)); // the gap below a power of two is the narrower
    vec gap = v_max(v_from_bits(v_bits(inner) & v_bits(v_splat(__builtin_inff()))) * epsilon, v_splat(smallest));
    vec moved = v_copysign(v_select(grows, size + gap, v_min(size - gap, v_splat(largest))), sign);
    return v_select(m_or(v_isnan(x), v_isnan(goal)), x + goal, v_select(v_eq(x, goal), goal, moved));
}

CT_INLINE vec op_nextafter(vec x, vec goal) {
    return neighbour(x, goal, BY_PRECISION(0x1p-23f, 0x1p-52), BY_PRECISION(0x1p-149f, 0x1p-1074),
                     BY_PRECISION(0x1.fffffep127f, 0x1.fffffffffffffp1023));
}
CT_INLINE vec op_nextafter_float16(vec x, vec goal) { return neighbour(x, goal, 0x1p-10f, 0x1p-24f, 0x1.ffcp15f); }
CT_INLINE vec op_nextafter_bfloat16(vec x, vec goal) { return neighbour(x, goal, 0x1p-7f, 0x1p-133f, 0x1.fep127f); }

// Where scaling `b` overflows, these two scale last.
CT_INLINE vec op_addcmul(vec a, vec b, vec c, vec scale) {
    vec scaled = scale * b, result = v_fma(scaled, c, a);
    return m_any(op_isinf(scaled)) ? v_select(op_isinf(scaled), v_fma(scale, b * c, a), result) : result;
}

CT_INLINE vec op_addcdiv(vec a, vec b, vec c, vec scale) {
    vec scaled = scale * b, result = a + scaled / c;
    return m_any(op_isinf(scaled)) ? v_select(op_isinf(scaled), v_fma(scale, b / c, a), result) : result;
}

// From the nearer end, so that both ends are exact. Where the gap is infinite, each end is weighted by itself.
CT_INLINE vec op_lerp(vec start, vec end, vec weight) {
    mask near_start = v_lt(v_abs(weight), v_splat(0.5f));
    vec gap = end - start;
    vec result = v_fma(v_select(near_start, weight, weight - 1), gap, v_select(near_start, start, end));
    if (m_all(v_isfinite(gap)))
        return result;
    mask apart = m_or(op_isinf(gap), m_and(op_isinf(start), op_isinf(end)));
    return v_select(apart, v_grad_mul(1 - weight, start) + v_grad_mul(weight, end), result);
}

// To a multiple of down / up. A value that is too large to scale has no digits to lose.
CT_INLINE vec op_round_scaled(vec x, vec up, vec down) {
    vec whole = v_rint(x * up / down);
    return v_select(v_isfinite(whole), v_select(v_eq(whole, v_zero()), whole, whole * down / up), x);
}

CT_INLINE vec op_nan_to_num(vec x, vec nan, vec high, vec low) {
    return v_select(v_isfinite(x), x, v_select(v_isnan(x), nan, v_select(v_gt(x, v_zero()), high, low)));
}

CT_INLINE vec op_finite_or(vec x, vec fallback) { return v_select(v_isfinite(x), x, fallback); }

static elem exact_fmod(elem a, elem b) { return LIBM(fmod)(a, b); }

// Exact. While the dtype holds every integer up to the quotient, rounding makes that at most one too large, and the
// FMA loses nothing.
CT_INLINE vec op_fmod(vec a, vec b) {
    const elem sparse_from = ELEM_BITS == 64 ? 0x1p53 : 0x1p24;
    vec quotient = v_trunc(v_abs(a) / v_abs(b));
    vec rest = v_fma(-quotient, v_abs(b), v_abs(a));
    if (m_any(m_and(v_ne(b, v_zero()), m_or(v_ge(quotient, v_splat(sparse_from)), m_not(v_isfinite(b))))))
        return lane_by_lane(a, b, exact_fmod);
    return v_copysign(v_select(v_lt(rest, v_zero()), rest + v_abs(b), rest), a);
}

CT_INLINE vec op_floor_divide(vec a, vec b) {
    vec rest = op_fmod(a, b);
    vec quotient = v_rint((a - rest) / b); // an integer but for rounding
    quotient = v_select(rounded_up(rest, b), quotient - 1, quotient);
    quotient = v_select(v_eq(quotient, v_zero()), v_copysign(v_zero(), a / b), quotient);
    return v_select(v_eq(b, v_zero()), a / b, quotient);
}

// Gradient steps. See Note [Zero gradient].
CT_INLINE vec op_grad_mul(vec g, vec derivative) { return v_grad_mul(g, derivative); }
CT_INLINE vec op_grad_div(vec g, vec divisor) { return v_select(v_ne(g, v_zero()), g / divisor, v_zero()); }
CT_INLINE vec op_relu_backward(vec g, vec x) { return v_select(v_le(x, v_zero()), v_zero(), g); }
CT_INLINE vec op_maximum_backward(vec g, vec own, vec other) {
    return v_select(v_lt(own, other), v_zero(), v_select(v_eq(own, other), g * (elem)0.5, g));
}

CT_INLINE vec op_huber(vec error, vec delta) {
    vec slope = v_min(delta, v_max(-delta, error)); // in this order, NaN passes
    return slope * v_fma(slope, v_splat(-0.5f), error);
}

#define OPS(X) CT_NUMBER_OPS(X) CT_FLOAT_OPS(X) CT_COMPOUND_OPS(X)
CT_INLINE vec op_mul_add(vec a, vec b, vec c) { return a * b + c; }
CT_INLINE vec op_mul_sub(vec a, vec b, vec c) { return a * b - c; }
CT_INLINE vec op_mul_sub_from(vec a, vec b, vec c) { return c - a * b; }
CT_INLINE vec op_add_mul(vec a, vec b, vec c) { return (a + b) * c; }
CT_INLINE vec op_sub_mul(vec a, vec b, vec c) { return (a - b) * c; }
CT_INLINE vec op_sub_square(vec a, vec b) { return (a - b) * (a - b); }
CT_INLINE vec op_grad_mul_add(vec g, vec factor, vec c) { return op_grad_mul(g, factor) + c; }
CT_INLINE vec op_add_products(vec a, vec b, vec c, vec d) { return a * b + c * d; }
CT_INLINE vec op_sub_products(vec a, vec b, vec c, vec d) { return a * b - c * d; }
CT_INLINE vec op_where_lt(vec a, vec b, vec c, vec d) { return v_select(v_lt(a, b), c, d); }
CT_INLINE vec op_where_le(vec a, vec b, vec c, vec d) { return v_select(v_le(a, b), c, d); }
CT_INLINE vec op_where_gt(vec a, vec b, vec c, vec d) { return v_select(v_gt(a, b), c, d); }
CT_INLINE vec op_where_ge(vec a, vec b, vec c, vec d) { return v_select(v_ge(a, b), c, d); }

#else

// Callers reject a zero divisor, but the idle lanes of a tail hold one. Dividing the minimum by -1 would trap too.
CT_INLINE elem safe_quotient(elem a, elem b) {
    bool negates = !ELEM_IS(u8) && b == (elem)-1;
    elem divisor = b == 0 || negates ? 1 : b;
    // Up to 32 bits a division in double truncates to the right integer, and vectorises.
    elem quotient = ELEM_BITS <= 32 ? (elem)((double)a / (double)divisor) : a / divisor;
    return negates ? -quotient : quotient;
}

CT_INLINE vec op_floor(vec x) { return x; }
CT_INLINE vec op_ceil(vec x) { return x; }
CT_INLINE vec op_trunc(vec x) { return x; }
CT_INLINE vec op_round(vec x) { return x; }
CT_INLINE mask op_isinf(vec x) { return m_first(0); }
CT_INLINE mask op_isfinite(vec x) { return m_first(LANES); }
CT_INLINE mask op_isposinf(vec x) { return m_first(0); }
CT_INLINE mask op_isneginf(vec x) { return m_first(0); }
CT_INLINE mask op_signbit(vec x) { return v_lt(x, v_zero()); }
CT_INLINE vec op_add_scaled(vec a, vec b, vec alpha) { return a + b * alpha; }
CT_INLINE vec op_addcmul(vec a, vec b, vec c, vec scale) { return a + scale * b * c; }
CT_INLINE vec op_trunc_divide(vec a, vec b) { return lane_by_lane(a, b, safe_quotient); }
CT_INLINE vec op_fmod(vec a, vec b) { return a - op_trunc_divide(a, b) * b; }

CT_INLINE vec op_floor_divide(vec a, vec b) {
    vec quotient = op_trunc_divide(a, b);
    return v_select(rounded_up(a - quotient * b, b), quotient - 1, quotient);
}

// A negative exponent truncates to 0, unless the base is 1 or -1.
CT_INLINE vec op_integer_pow(vec base, vec exponent) {
    mask vanishes = m_and(v_lt(exponent, v_zero()), v_ne(v_abs(base), v_splat(1)));
    vec result = v_splat(1), left = v_select(v_lt(exponent, v_zero()), exponent & 1, exponent);
    for (; m_any(v_ne(left, v_zero())); left >>= 1, base *= base)
        result = v_select(v_ne(left & 1, v_zero()), result * base, result);
    return v_select(vanishes, v_zero(), result);
}

// Unsigned, since the minimum's magnitude does not fit otherwise.
CT_INLINE uelem magnitude_of(elem x) { return x > 0 ? (uelem)x : (uelem)(0 - (uelem)x); }

static elem common_divisor(elem a, elem b) {
    uelem divisor = magnitude_of(a);
    for (uelem rest = magnitude_of(b), next; rest; divisor = rest, rest = next)
        next = divisor % rest;
    return (elem)divisor;
}

CT_INLINE vec op_gcd(vec a, vec b) { return lane_by_lane(a, b, common_divisor); }
CT_INLINE vec op_lcm(vec a, vec b) { return v_abs(op_trunc_divide(a, op_gcd(a, b)) * b); }

CT_INLINE vec op_logical_not(vec x) { return v_select(v_eq(x, v_zero()), v_splat(1), v_zero()); }
CT_INLINE vec op_bitwise_not(vec x) { return ~x; }
CT_INLINE vec op_bitwise_and(vec a, vec b) { return a & b; }
CT_INLINE vec op_bitwise_or(vec a, vec b) { return a | b; }
CT_INLINE vec op_bitwise_xor(vec a, vec b) { return a ^ b; }

// A count that is negative or too large shifts every bit out.
CT_INLINE mask is_shift_count(vec count) { return v_eq(count & (elem) ~(ELEM_BITS - 1), v_zero()); }

CT_INLINE vec op_bitwise_left_shift(vec x, vec count) {
    return v_select(is_shift_count(count), (vec)((uvec)x << (uvec)(count & (ELEM_BITS - 1))), v_zero());
}

CT_INLINE vec op_bitwise_right_shift(vec x, vec count) {
    vec emptied = ELEM_IS(u8) ? v_zero() : x >> (ELEM_BITS - 1);
    return v_select(is_shift_count(count), x >> (count & (ELEM_BITS - 1)), emptied);
}

#if ELEM_IS(i64)
typedef float parts __attribute__((vector_size(sizeof(vec))));

CT_INLINE parts swapped(parts z) { return (parts)((uvec)z << 32 | (uvec)z >> 32); }

// No product is fused with the sum, so the order of the factors does not matter, and z times conj(z) is real.
CT_INLINE vec op_mul_complex64(vec a, vec b) {
    const parts alike = (parts)a * (parts)b, unlike = (parts)a * swapped((parts)b);
    return ((vec)(alike - swapped(alike)) & 0xffffffff) | ((vec)(unlike + swapped(unlike)) & ~(elem)0xffffffff);
}

#define OPS(X) CT_NUMBER_OPS(X) CT_INTEGER_OPS(X) CT_PAIR_OPS(X)
#else
#define OPS(X) CT_NUMBER_OPS(X) CT_INTEGER_OPS(X)
#endif
#endif

CT_INLINE vec op_remainder(vec a, vec b) {
    vec rest = op_fmod(a, b);
#if ELEM_IS_FLOAT
    rest = v_select(v_eq(rest, v_zero()), v_copysign(rest, b), rest);
#endif
    return v_select(rounded_up(rest, b), rest + b, rest);
}

OPS(MAP_KERNEL)
CT_EXPORT_KERNELS(pointwise) = {{OPS(MAP_ENTRY)}};

// Note [True bytes]: foreign memory, or a view of uint8, may hold any non-zero byte for true. Most of uint8's formulas
// then still give the right truth. These replace the ones that do not.
#if ELEM_IS(u8)
CT_INLINE vec truth(vec x) { return v_minimum(x, v_splat(1)); }
CT_INLINE vec op_both(vec a, vec b) { return truth(v_minimum(a, b)); }
CT_INLINE vec op_one_of(vec a, vec b) { return truth(a) ^ truth(b); }
MAP_KERNEL(both, 2, VALUE, 1)
MAP_KERNEL(one_of, 2, VALUE, 1)

#define COMPARISONS(X) X(eq) X(ne) X(lt) X(le) X(gt) X(ge)
#define TRUTH_KERNEL(name) \
    CT_INLINE mask op_truth_##name(vec a, vec b) { return op_##name(truth(a), truth(b)); } \
    MAP_KERNEL(truth_##name, 2, PREDICATE, 1)
#define TRUTH_ENTRY(name) [CT_ROW_##name] = truth_##name##_kernel,
COMPARISONS(TRUTH_KERNEL)

const ct_pointwise_kernels CT_KERNELS_NAME(pointwise, CT_TARGET, truth) = {{
    COMPARISONS(TRUTH_ENTRY)[CT_ROW_mul] = both_kernel,
    [CT_ROW_bitwise_and] = both_kernel,
    [CT_ROW_bitwise_xor] = one_of_kernel,
}};
#endif
