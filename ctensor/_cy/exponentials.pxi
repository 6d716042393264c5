# Exponentials, logarithms, powers and the activations made of them. See `pointwise` for a rule's form.

cdef object LN_2 = 0.6931471805599453, LOG2_E = 1.4426950408889634, LOG10_E = 0.4342944819032518

cdef Pointwise CHAIN_SCALED = pointwise(
    "grad_mul_scaled", FLOATS, (lambda g, b, c: times_scaled(g, b, c), lambda g, a, c: times_scaled(g, a, c))
)


cdef Tensor times_scaled(g, derivative, scale):
    """Return `g` times `derivative` times the number `scale`, by Note [Zero gradient]."""
    return apply3(CHAIN_SCALED, g, derivative, scale)


cdef Tensor in_dtype_of(Tensor g, operand):
    """Return an operand as a tensor of the gradient's dtype, so that a function of it alone is as precise."""
    return converted(operand, g.v.dtype) if isinstance(operand, Tensor) else g.new_full((), operand)


# Exponentials and logarithms

cdef Pointwise EXP = unary(pointwise("exp", FLOATS, (lambda g, y: times(g, y),)), "Return e to the power of `input`.")
unary(pointwise("exp2", FLOATS, (lambda g, y: times_scaled(g, y, LN_2),)), "Return 2 to the power of `input`.")
unary(
    pointwise("expm1", FLOATS, (lambda g, x: times(g, apply1(EXP, x)),)), "Return `exp(input) - 1`, accurate near 0."
)
cdef Pointwise LOG = unary(pointwise("log", FLOATS, (lambda g, x: over(g, x),)), "Return the natural logarithm.")
unary(pointwise("log2", FLOATS, (lambda g, x: over(g * LOG2_E, x),)), "Return the logarithm to base 2.")
unary(pointwise("log10", FLOATS, (lambda g, x: over(g * LOG10_E, x),)), "Return the logarithm to base 10.")
unary(pointwise("log1p", FLOATS, (lambda g, x: over(g, x + 1),)), "Return `log(1 + input)`, accurate near 0.")

cdef Pointwise XLOGY = binary(
    pointwise(
        "xlogy",
        FLOATS,
        (
            lambda g, a, b: times(apply3(WHERE, (a == 0) & (b <= 0), 0, g), apply1(LOG, in_dtype_of(g, b))),
            lambda g, a, b: times(g, over(a, b)),
        ),
    ),
    "Return `input * log(other)`, which is 0 where `input` is 0 unless `other` is NaN.",
)

# exp(a) / (exp(a) + exp(b)), from the operands, since their logaddexp is rounded.
cdef Pointwise SHARE = pointwise(
    "logaddexp_slope",
    FLOATS,
    (lambda g, y: apply2(SIGMOID_BACKWARD, g, y), lambda g, y: apply2(SIGMOID_BACKWARD, -g, y)),
)
cdef Pointwise LOGADDEXP = pointwise(
    "logaddexp", FLOATS, (lambda g, a, b: times(g, apply2(SHARE, a, b)), lambda g, a, b: times(g, apply2(SHARE, b, a)))
)


@_public
def logaddexp(Tensor input not None, Tensor other not None):
    """Return `log(exp(input) + exp(other))`, without overflow."""
    require_floats(input, other, "logaddexp")
    return apply2(LOGADDEXP, input, other)


# Powers

cdef Pointwise INTEGER_POW = pointwise("pow", NOT_BOOL, (), "integer_pow")
cdef Pointwise POW = pointwise(
    "pow",
    FLOATS,
    (
        lambda g, a, b: base_gradient(g, a, b),
        lambda g, a, b, y: times(apply3(WHERE, (b == 0) & (a == 0), 0, g), apply2(XLOGY, y, a)),
    ),
)
cdef Pointwise FIRST_POWER = pointwise("pow", FLOATS, (lambda g, a: base_gradient(g, a, 1),), "mul")
cdef dict CHEAP_POWERS = {
    2: pointwise("pow", FLOATS, (lambda g, x: base_gradient(g, x, 2),), "square"),
    3: pointwise("pow", FLOATS, (lambda g, x: base_gradient(g, x, 3),), "cube"),
    4: pointwise("pow", FLOATS, (lambda g, x: base_gradient(g, x, 4),), "fourth_power"),
    -2: pointwise("pow", FLOATS, (lambda g, x: base_gradient(g, x, -2),), "reciprocal_square"),
    -1: unary(pointwise("reciprocal", FLOATS, (lambda g, y: times_scaled(g, power(y, 2), -1),)), "Return `1 / input`."),
    0.5: SQRT,
    -0.5: unary(
        pointwise("rsqrt", FLOATS, (lambda g, y: times_scaled(g, power(y, 3), -0.5),)), "Return `1 / sqrt(input)`."
    ),
}


cdef object base_gradient(Tensor g, Tensor base, exponent):
    """Return the contribution of `base ** exponent` to its base. It is 0 for an exponent of 0, even at a base of 0."""
    if isinstance(exponent, Tensor):
        exponent = in_dtype_of(g, exponent)
        return times(g, apply2(CHAIN, exponent, apply2(POW, base, exponent - 1)))
    if is_tracked(base):  # even a constant stays a function of the base, so that every higher derivative exists
        if exponent == 0:
            return apply2(CHAIN, power(base, 0) * 0, g)
        return times_scaled(g, power(base, exponent - 1), exponent)
    if exponent == 0:
        return zero_gradient(&base.v.shape, g.v.dtype)
    return g if exponent == 1 else times_scaled(g, base if exponent == 2 else power(base, exponent - 1), exponent)


cdef Tensor power(base, exponent):
    cdef ct_dtype dtype = pair_dtype(base, exponent)
    if not is_number(exponent) or is_number(base):
        return apply2(POW if is_float(dtype) else INTEGER_POW, base, exponent)
    if exponent == 1:
        return apply2(FIRST_POWER if is_tracked(base) else MUL, base, exponent)
    if is_float(dtype):
        cheap = CHEAP_POWERS.get(exponent)
        return apply2(POW, base, exponent) if cheap is None else apply1(cheap, base)
    if exponent < 0:
        raise RuntimeError("pow: integers cannot be raised to a negative integer power; cast to a floating dtype")
    if not holds(dtype, exponent):
        raise RuntimeError(f"pow: the exponent overflows {dtype_name(dtype)}")
    if dtype == CT_BOOL:
        return apply2(BITWISE_OR, base, True)
    if exponent == 2 and dtype == (<Tensor>base).v.dtype:
        return apply2(MUL, base, base)
    return apply2(INTEGER_POW, base, exponent)


@_in_place
@_public
def pow_op(input, exponent):
    """Raise `input` to the power of `exponent`. Either may be a number; -2, -1, -0.5, 0.5, 1, 2, 3 and 4 are cheap."""
    base = parse_operand(input, "pow")
    cdef Tensor out = power(base, parse_operand(exponent, "pow"))
    return as_contiguous(out) if is_number(base) else out  # as in PyTorch


@_in_place
@_public
def square(Tensor input not None):
    """Return `input ** 2`."""
    return power(input, 2)


# Hyperbolic and logistic functions

cdef Pointwise TANH_BACKWARD = pointwise(
    "tanh_backward",
    FLOATS,
    (lambda g, b: apply2(TANH_BACKWARD, g, b), lambda g, a, b: times(g, times_scaled(a, b, -2))),
)
cdef Pointwise SIGMOID_BACKWARD = pointwise(
    "sigmoid_backward",
    FLOATS,
    (lambda g, b: apply2(SIGMOID_BACKWARD, g, b), lambda g, a, b: times(g, times_scaled(a, 0.5 - b, 2))),
)
cdef Pointwise SINH = unary(
    pointwise("sinh", FLOATS, (lambda g, x: times(g, apply1(COSH, x)),)), "Return the hyperbolic sine."
)
cdef Pointwise COSH = unary(
    pointwise("cosh", FLOATS, (lambda g, x: times(g, apply1(SINH, x)),)), "Return the hyperbolic cosine."
)
unary(pointwise("tanh", FLOATS, (lambda g, y: apply2(TANH_BACKWARD, g, y),)), "Return the hyperbolic tangent.")
cdef Pointwise SIGMOID = unary(
    pointwise("sigmoid", FLOATS, (lambda g, y: apply2(SIGMOID_BACKWARD, g, y),)), "Return `1 / (1 + exp(-input))`."
)
cdef Pointwise LOGIT = pointwise(
    "logit", FLOATS, (lambda g, x, y: over(g, apply3(WHERE, y == y, x * (1 - x), float("nan"))),)
)


@_in_place
@_public
def logit(Tensor input not None, eps=None):
    """Return `log(input / (1 - input))`, the inverse of `sigmoid`. With `eps`, first clamp to [eps, 1 - eps]."""
    eps = -1 if eps is None else float(parse_number(eps, "logit"))
    if eps < 0:
        return apply1(LOGIT, input)
    if is_half(input.v.dtype):  # in which 1 - eps may round to 1
        return converted(logit(widened(input), eps), input.v.dtype)
    clamped = apply3(CLAMP, input, eps, 1 - eps)
    # As in PyTorch, if the bounds cross, the lower one is tried first.
    return apply1(LOGIT, apply3(WHERE, input < eps, eps, clamped) if eps > 0.5 else clamped)


# Activations. Each backward step takes the gradient a, the input b and then the activation's own numbers.

cdef Pointwise SOFTPLUS_BACKWARD = pointwise(
    "softplus_backward",
    FLOATS,
    (
        lambda g, b, c, d: apply4(SOFTPLUS_BACKWARD, g, b, c, d),
        lambda g, a, b, c, d: times(apply3(WHERE, b * c > d, 0, g), times_scaled(a, sigmoid_slope(b * c), c)),
    ),
)
cdef Pointwise SILU_BACKWARD = pointwise(
    "silu_backward",
    FLOATS,
    (lambda g, b: apply2(SILU_BACKWARD, g, b), lambda g, a, b: times(g, apply2(CHAIN, a, silu_curvature(b)))),
)
cdef Pointwise ELU_BACKWARD = pointwise(
    "elu_backward",
    FLOATS,
    (lambda g, b, c: apply3(ELU_BACKWARD, g, b, c), lambda g, b, y: times(apply3(WHERE, b > 0, 0, g), y)),
)
cdef Pointwise LEAKY_RELU_BACKWARD = pointwise(
    "leaky_relu_backward", FLOATS, (lambda g, b, c: apply3(LEAKY_RELU_BACKWARD, g, b, c),)
)


cdef Tensor sigmoid_slope(x):
    return apply1(SIGMOID, x) * apply1(SIGMOID, -x)


cdef Tensor silu_curvature(x):
    return apply2(CHAIN, sigmoid_slope(x), 2 - x * (x * 0.5).tanh())


cdef tuple SOFTPLUS_RULES = (lambda g, a, b, c: apply4(SOFTPLUS_BACKWARD, g, a, b, c),)
cdef dict ACTIVATIONS = {
    "softplus": pointwise("softplus", FLOATS, SOFTPLUS_RULES),
    "logsigmoid": pointwise("logsigmoid", FLOATS, SOFTPLUS_RULES, "softplus"),
    "silu": pointwise("silu", FLOATS, (lambda g, x: apply2(SILU_BACKWARD, g, x),)),
    "elu": pointwise("elu", FLOATS, (lambda g, a, b: apply3(ELU_BACKWARD, g, a, b),)),
    "leaky_relu": pointwise("leaky_relu", FLOATS, (lambda g, a, b: apply3(LEAKY_RELU_BACKWARD, g, a, b),)),
    "huber": pointwise("huber", FLOATS, (lambda g, a, b: times(g, a.clamp(-b, b)),)),
}


@_operation
def _activation(str name not None, input, first=0, second=0, *, inplace=False):
    """Run an activation of `nn.functional` on a floating tensor, with as many numbers as it takes."""
    parse_floats(input, name)
    out = IN_PLACE if inplace else None
    return apply_to(out, ACTIVATIONS[name], input, parse_number(first, name), parse_number(second, name))
