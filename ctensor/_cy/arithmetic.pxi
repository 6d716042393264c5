# The exact pointwise ops, each with its gradient rules and its public names. See `pointwise` for a rule's form.

# The steps that gradients are made of. See Note [Zero gradient].

cdef Pointwise CHAIN = pointwise("grad_mul", FLOATS, (lambda g, b: times(g, b), lambda g, a: times(g, a)))
cdef tuple DIVISION_RULES = (
    lambda g, b: over(g, b),
    lambda g, a, b, maybe_y: times(g, over(a, b) if maybe_y is None else maybe_y, -b),
)
cdef Pointwise CHAIN_DIV = pointwise("grad_div", FLOATS, DIVISION_RULES)
cdef Pointwise RELU_BACKWARD = pointwise("relu_backward", FLOATS, (lambda g, b: apply2(RELU_BACKWARD, g, b),))
cdef Pointwise MAXIMUM_BACKWARD = pointwise("maximum_backward", FLOATS, (lambda g, b, c: if_larger(g, b, c),))
cdef Pointwise WHERE = pointwise(
    "where", ANY, (None, lambda g, a: apply3(WHERE, a, g, 0), lambda g, a: apply3(WHERE, a, 0, g))
)


cdef Tensor over(g, divisor):
    return apply2(CHAIN_DIV, g, divisor)


cdef Tensor if_larger(g, own, other):
    """Return `g` where `own` is the larger, and half of it at a tie."""
    return apply3(MAXIMUM_BACKWARD, g, own, other)


# Arithmetic

cdef Pointwise ADD = pointwise("add", ANY, (lambda g: g, lambda g: g), None, "maximum")
cdef Pointwise SUB = pointwise("sub", NUMBERS, (lambda g: g, lambda g: times(g, -1)))
cdef Pointwise ADD_SCALED = pointwise("add", ANY, (lambda g: g, lambda g, c: times(g, c)), "add_scaled")
cdef Pointwise DIV = pointwise("div", FLOATS, DIVISION_RULES)
cdef Pointwise TRUNC_DIVIDE = pointwise("div", DIVISION, (), "trunc_divide")
cdef Pointwise MUL = binary(
    pointwise("mul", ANY, (lambda g, b: times(g, b), lambda g, a: times(g, a))), "Multiply.", "multiply"
)
cdef Pointwise FLOOR_DIVIDE = binary(pointwise("floor_divide", DIVISION), "Divide and round down, as `//` does.")
cdef Pointwise REMAINDER = binary(
    pointwise("remainder", DIVISION, (lambda g: g, lambda g, a, b: times(g, -apply2(FLOOR_DIVIDE, a, b)))),
    "Return the remainder that has the divisor's sign, as `%` does.",
)
cdef Pointwise FMOD = binary(  # its quotient is not trunc(a / b), which may have been rounded up to an integer
    pointwise("fmod", DIVISION, (lambda g: g, lambda g, a, b: times(g, ((apply2(FMOD, a, b) - a) / b).round()))),
    "Return the remainder that has the dividend's sign.",
)
cdef Pointwise NEG = unary(pointwise("neg", NUMBERS, (lambda g: -g,)), "Negate.", "negative")
cdef Pointwise SIGN = unary(pointwise("sign", ANY), "Return -1, 0 or 1 by the sign; 0 for NaN.", "sgn")
cdef Pointwise ABS = unary(
    pointwise("abs", NUMBERS, (lambda g, x: times(g, apply1(SIGN, x)),)), "Return the absolute value.", "absolute"
)
cdef Pointwise SQRT = unary(pointwise("sqrt", FLOATS, (lambda g, y: over(g, y + y),)), "Return the square root.")
cdef Pointwise RELU = unary(
    pointwise("relu", NUMBERS, (lambda g, y: apply2(RELU_BACKWARD, g, y),)), "Replace negative values by zero."
)


cdef Tensor add_multiple(Pointwise op, input, other, alpha, out):
    a, b, alpha = parse_operand(input, op.name), parse_operand(other, op.name), parse_number(alpha, op.name)
    if type(alpha) is int and alpha == 1:
        return apply_to(out, op, a, b)
    cdef PyObject *operands[2]
    operands[:] = [<PyObject *>a, <PyObject *>b]
    cdef ct_dtype dtype = operand_dtype(op, operands)
    if isinstance(alpha, float) and not is_float(dtype):
        raise RuntimeError(f"{op.name}: alpha must be an int for {dtype_name(dtype)} operands")
    if dtype == CT_BOOL:
        return apply_to(out, ADD, a, apply2(MUL, b, alpha != 0))
    return apply_to(out, ADD_SCALED, a, b, alpha if op is ADD else -alpha)


@_public
def add(input, other, *, alpha=1, out=None):
    """Return `input + alpha * other`, rounded once."""
    return add_multiple(ADD, input, other, alpha, out)


@_public
def sub(input, other, *, alpha=1, out=None):
    """Return `input - alpha * other`, rounded once."""
    return add_multiple(SUB, input, other, alpha, out)


@_public
def div(input, other, *, rounding_mode=None, out=None):
    """Divide: exactly, or rounding by "floor" or "trunc", in which case an integer division by zero raises."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise RuntimeError(f"div: rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}")
    cdef Pointwise op = DIV if rounding_mode is None else FLOOR_DIVIDE if rounding_mode == "floor" else TRUNC_DIVIDE
    return apply_to(out, op, parse_operand(input, "div"), parse_operand(other, "div"))


_in_place(add)
_in_place(synonyms(sub, "subtract"), "sub subtract")
_in_place(synonyms(div, "divide true_divide"), "div divide true_divide")

cdef Pointwise ADDCMUL = pointwise(
    "addcmul", ANY, (lambda g: g, lambda g, c, d: times(g * d, c), lambda g, b, d: times(g * d, b))
)
cdef Pointwise ADDCDIV = pointwise(
    "addcdiv", FLOATS, (lambda g: g, lambda g, c, d: over(g * d, c), lambda g, b, c, d: times(g * d, b / c, -c))
)
cdef Pointwise LERP = pointwise(
    "lerp", FLOATS, (lambda g, c: times(g, 1 - c), lambda g, c: times(g, c), lambda g, a, b: times(g, b - a))
)


@_in_place
@_public
def addcmul(Tensor input not None, Tensor tensor1 not None, Tensor tensor2 not None, *, value=1, out=None):
    """Return `input + value * tensor1 * tensor2`, in one pass."""
    value = parse_number(value, "addcmul")
    if input.v.dtype == tensor1.v.dtype == tensor2.v.dtype == CT_BOOL:
        raise NotImplementedError("addcmul: not defined for bool alone")
    if not (is_float(input.v.dtype) or is_float(tensor1.v.dtype) or is_float(tensor2.v.dtype)):
        value = int(value)
    return apply_to(out, ADDCMUL, input, tensor1, tensor2, value)


@_in_place
@_public
def addcdiv(Tensor input not None, Tensor tensor1 not None, Tensor tensor2 not None, *, value=1, out=None):
    """Return `input + value * tensor1 / tensor2`, in one pass."""
    require_floats(tensor1, tensor2, "addcdiv")
    return apply_to(out, ADDCDIV, input, tensor1, tensor2, parse_number(value, "addcdiv"))


@_in_place
@_public
def lerp(Tensor input not None, Tensor end not None, weight, *, out=None):
    """Return `input + weight * (end - input)`, which is exact at weights of 0 and 1."""
    require_floats(input, end, "lerp")
    return apply_to(out, LERP, input, end, parse_operand(weight, "lerp"))


@_public
def positive(Tensor input not None):
    """Return the tensor itself."""
    if input.v.dtype == CT_BOOL:
        raise RuntimeError("positive: not defined for bool")
    return input


# Selection

cdef Pointwise MAXIMUM = binary(
    pointwise("maximum", ANY, (lambda g, a, b: if_larger(g, a, b), lambda g, a, b: if_larger(g, b, a))),
    "Return the larger of each pair. NaN wins, and +0 is above -0.",
)
cdef Pointwise MINIMUM = binary(
    pointwise("minimum", ANY, (lambda g, a, b: if_larger(g, b, a), lambda g, a, b: if_larger(g, a, b))),
    "Return the smaller of each pair. NaN wins, and -0 is below +0.",
)
# Unlike `maximum`, a clamp gives the whole gradient at a tie to its input.
cdef Pointwise CLAMP_MIN = pointwise(
    "clamp", ANY, (lambda g, a, b: only_where(a >= b, g), lambda g, a, b: only_where(a < b, g)), "maximum"
)
cdef Pointwise CLAMP_MAX = pointwise(
    "clamp", ANY, (lambda g, a, b: only_where(a <= b, g), lambda g, a, b: only_where(a > b, g)), "minimum"
)
cdef Pointwise CLAMP = pointwise(
    "clamp",
    NOT_BOOL,
    (
        lambda g, a, b, c: only_where((a >= b) & (a <= c), g),
        lambda g, a, b, c: only_where((a < b) & (b < c), g),
        lambda g, a, b, c: only_where((a > c) | (c < b), g),
    ),
)


cdef Tensor only_where(condition, g):
    return apply3(WHERE, condition, g, 0)


cdef object parse_bound(Tensor x, bound):
    bound = parse_operand(bound, "clamp")
    if is_number(bound) and not holds(x.v.dtype, bound):
        raise RuntimeError(f"clamp: a bound overflows {dtype_name(x.v.dtype)}")
    return bound


@_public
def clamp(Tensor input not None, min=None, max=None, *, out=None):
    """Limit the values to [min, max]. Either bound may be a number, a tensor or absent. If they cross, `max` wins."""
    if min is None and max is None:
        raise RuntimeError("clamp: at least one of min and max is needed")
    if min is None or max is None:
        return clamp_max(input, max, out=out) if min is None else clamp_min(input, min, out=out)
    return apply_to(out, CLAMP, input, parse_bound(input, min), parse_bound(input, max))


@_in_place
@_public
def clamp_min(Tensor input not None, min, *, out=None):
    """Raise the values to at least `min`."""
    return apply_to(out, CLAMP_MIN, input, parse_bound(input, min))


@_in_place
@_public
def clamp_max(Tensor input not None, max, *, out=None):
    """Lower the values to at most `max`."""
    return apply_to(out, CLAMP_MAX, input, parse_bound(input, max))


_in_place(synonyms(clamp, "clip"), "clamp clip")


@_function
def where(Tensor condition not None, input=None, other=None):
    """Return `input` where the bool tensor `condition` holds, and `other` elsewhere; or without them, its indices."""
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    if condition.v.dtype == CT_U8:
        warn("where: a uint8 condition is deprecated; use a bool one")
        condition = converted(condition, CT_BOOL)
    if condition.v.dtype != CT_BOOL:
        raise RuntimeError(f"where: the condition must be bool, not {dtype_name(condition.v.dtype)}")
    return apply3(WHERE, condition, parse_operand(input, "where"), parse_operand(other, "where"))


def _where_method(Tensor self not None, condition, other):
    """Return this tensor where `condition` holds, and `other` elsewhere."""
    return where(condition, self, other)


attach("where", named(_where_method, "where"))


@_operation
def _weighted(Tensor weight not None, Tensor value not None):
    """Return `weight * value`, but 0 where the weight is 0, even if the value is inf or NaN."""
    return apply2(CHAIN, weight, value)


# Comparisons

cdef Pointwise EQ = binary(pointwise("eq", ANY), "Return `input == other`, element by element.")
cdef Pointwise NE = binary(pointwise("ne", ANY), "Return `input != other`.", "not_equal")
cdef dict COMPARISONS = {
    Py_EQ: EQ,
    Py_NE: NE,
    Py_LT: binary(pointwise("lt", ANY), "Return `input < other`.", "less"),
    Py_LE: binary(pointwise("le", ANY), "Return `input <= other`.", "less_equal"),
    Py_GT: binary(pointwise("gt", ANY), "Return `input > other`.", "greater"),
    Py_GE: binary(pointwise("ge", ANY), "Return `input >= other`.", "greater_equal"),
}

# Bits and logic

unary(pointwise("bitwise_not", INTEGERS, (), None, "logical_not"), "Flip every bit.")
cdef Pointwise BITWISE_AND = binary(pointwise("bitwise_and", INTEGERS), "Return the bits that are set in both.")
cdef Pointwise BITWISE_OR = binary(pointwise("bitwise_or", INTEGERS), "Return the bits that are set in either.")
cdef Pointwise BITWISE_XOR = binary(pointwise("bitwise_xor", INTEGERS), "Return the bits that differ.")
cdef Pointwise LEFT_SHIFT = binary(pointwise("bitwise_left_shift", BITS), "Shift left.")
cdef Pointwise RIGHT_SHIFT = binary(pointwise("bitwise_right_shift", BITS), "Shift right, keeping the sign.")
unary(pointwise("logical_not", TRUTH), "Tell which elements are zero.")
binary(pointwise("logical_and", TRUTH, (), "bitwise_and"), "Tell where both are non-zero.")
binary(pointwise("logical_or", TRUTH, (), "bitwise_or"), "Tell where either is non-zero.")
binary(pointwise("logical_xor", TRUTH, (), "bitwise_xor"), "Tell where exactly one is non-zero.")
