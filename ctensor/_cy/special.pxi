# The error function, the gamma function and GELU. See `pointwise` for a rule's form.

cdef Pointwise ERF_SLOPE = pointwise("erf_slope", FLOATS, (lambda g, x, y: times(g, times_scaled(y, x, -2)),))
unary(pointwise("erf", FLOATS, (lambda g, x: times(g, apply1(ERF_SLOPE, x)),)), "Return the error function.")
unary(
    pointwise("erfc", FLOATS, (lambda g, x: times_scaled(g, apply1(ERF_SLOPE, x), -1),)),
    "Return `1 - erf(input)`, accurate where that is tiny.",
)


cdef Tensor tetragamma(Tensor x):
    from ctensor._ops import second_derivatives
    return second_derivatives.tetragamma(x)


cdef Pointwise TRIGAMMA = pointwise("trigamma", FLOATS, (lambda g, x: times(g, tetragamma(x)),))
cdef Pointwise DIGAMMA = unary(
    pointwise("digamma", FLOATS, (lambda g, x: times(g, apply1(TRIGAMMA, x)),)), "Return the derivative of `lgamma`."
)
unary(
    pointwise("lgamma", FLOATS, (lambda g, x: times(g, apply1(DIGAMMA, x)),)),
    "Return the logarithm of the absolute value of the gamma function.",
)


cdef Pointwise gelu_form(str kernel):
    """Define a form of GELU from its kernel, `<kernel>_backward`, and its second derivative in `second_derivatives`."""
    def in_gradient(g, b):
        return apply2(backward, g, b)

    def in_input(g, a, b):
        from ctensor._ops import second_derivatives
        return times(g, apply2(CHAIN, a, getattr(second_derivatives, kernel)(b)))

    cdef Pointwise backward = pointwise("gelu_backward", FLOATS, (in_gradient, in_input), f"{kernel}_backward")
    return pointwise("gelu", FLOATS, (lambda g, x: apply2(backward, g, x),), kernel)


ACTIVATIONS["gelu"] = gelu_form("gelu")
ACTIVATIONS["gelu_tanh"] = gelu_form("gelu_tanh")
