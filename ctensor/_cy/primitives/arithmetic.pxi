# The pointwise primitives that the operators and the engine are made of. All others are tables in ctensor/_ops.

# The steps that gradients are made of: a product and a quotient that are 0 where the gradient is, even if the other
# operand is inf or NaN. See Note [Zero gradient].
cdef Pointwise GRAD_MUL = Pointwise(
    "grad_mul", "floats", lambda g, b: defer_mul(g, b), lambda g, a: defer_mul(g, a), rounds_once=True
)
cdef tuple DIVISION_RULES = (
    lambda g, b: apply(GRAD_DIV, g, b),
    lambda g, a, b, maybe_y: defer_mul(g, apply(GRAD_DIV, a, b) if maybe_y is None else maybe_y, -b),
)
cdef Pointwise GRAD_DIV = Pointwise("grad_div", "floats", *DIVISION_RULES)
grad_mul, grad_div = GRAD_MUL, GRAD_DIV

cdef Pointwise ADD = Pointwise("add", "any", lambda g: g, lambda g: g, on_bool="maximum", rounds_once=True)
cdef Pointwise SUB = Pointwise("sub", "numbers", lambda g: g, lambda g: defer_mul(g, -1), rounds_once=True)
cdef Pointwise ADD_SCALED = Pointwise(
    "add", "any", lambda g: g, lambda g, c: defer_mul(g, c), kernel="add_scaled", rounds_once=True
)
cdef Pointwise MUL = binary(
    Pointwise("mul", "any", lambda g, b: defer_mul(g, b), lambda g, a: defer_mul(g, a), rounds_once=True),
    "Multiply.",
    "multiply",
)
cdef Pointwise NEG = unary(Pointwise("neg", "numbers", lambda g: -g, rounds_once=True), "Negate.", "negative")
cdef Pointwise DIV = Pointwise("div", "floats", *DIVISION_RULES)
cdef dict DIVISIONS = {
    None: DIV,
    "trunc": Pointwise("div", "division", kernel="trunc_divide"),
    "floor": binary(Pointwise("floor_divide", "division"), "Divide and round down, as `//` does."),
}


cdef inline object operate_quickly(Pointwise primitive, a, b):
    """Serve an operator whose op has nothing to add to its primitive. The door is seldom needed."""
    if not needs_door():
        left, right = try_operand(a), try_operand(b)
        if left is not None and right is not None:
            return apply(primitive, left, right)
    return operate(primitive.name, a, b)


cdef Tensor add_multiple(Pointwise primitive, input, other, alpha, out):
    a, b = parse_operand(input, primitive.name), parse_operand(other, primitive.name)
    if type(alpha) is not int:
        alpha = parse_number(alpha, primitive.name)
    if type(alpha) is int and alpha == 1:
        return apply_to(out, primitive, a, b)
    cdef PyObject *operands[2]
    operands[:] = [<PyObject *>a, <PyObject *>b]
    cdef ct_dtype dtype = operand_dtype(primitive, operands)
    if isinstance(alpha, complex) and not ct_is_complex(dtype):
        raise RuntimeError(f"{primitive.name}: alpha must be real for {dtype_name(dtype)} operands")
    if isinstance(alpha, float) and ct_kind_of(dtype) < CT_KIND_FLOAT:
        raise RuntimeError(f"{primitive.name}: alpha must be an int for {dtype_name(dtype)} operands")
    if dtype == CT_BOOL:
        return apply_to(out, ADD, a, apply(MUL, b, alpha != 0))
    return apply_to(out, ADD_SCALED, a, b, alpha if primitive is ADD else -alpha)


@op(method=True, inplace=True, direct=True)
def add(input: Operand, other: Operand, *, alpha: Number = 1, out: Out = None) -> Tensor:
    """Return `input + alpha * other`, rounded once."""
    return add_multiple(ADD, input, other, alpha, out)


@op(method=True, inplace=True, direct=True, aliases="subtract")
def sub(input: Operand, other: Operand, *, alpha: Number = 1, out: Out = None) -> Tensor:
    """Return `input - alpha * other`, rounded once."""
    return add_multiple(SUB, input, other, alpha, out)


@op(method=True, inplace=True, direct=True, aliases="divide true_divide")
def div(input: Operand, other: Operand, *, rounding_mode: Text | None = None, out: Out = None) -> Tensor:
    """Divide: exactly, or rounding by "floor" or "trunc", in which case an integer division by zero raises."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise RuntimeError(f"div: rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}")
    return apply_to(out, DIVISIONS[rounding_mode], parse_operand(input, "div"), parse_operand(other, "div"))
