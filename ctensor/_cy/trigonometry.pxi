# The circular functions and their inverses. See `pointwise` for a rule's form.

cdef Pointwise SIN = unary(pointwise("sin", FLOATS, (lambda g, x: times(g, apply1(COS, x)),)), "Return the sine.")
cdef Pointwise COS = unary(pointwise("cos", FLOATS, (lambda g, x: times(g, -apply1(SIN, x)),)), "Return the cosine.")
unary(pointwise("tan", FLOATS, (lambda g, y: times(g, 1 + y * y),)), "Return the tangent.")


cdef Tensor other_leg(x):
    """Return sqrt(1 - x^2), without cancellation near 1."""
    return apply1(SQRT, (1 - x) * (1 + x))


unary(
    pointwise("asin", FLOATS, (lambda g, x: over(g, other_leg(x)),)),
    "Return the inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1].",
    "arcsin",
)
unary(
    pointwise("acos", FLOATS, (lambda g, x: over(g, -other_leg(x)),)),
    "Return the inverse cosine, in [0, pi]; NaN outside [-1, 1].",
    "arccos",
)
unary(
    pointwise("atan", FLOATS, (lambda g, x: over(g, 1 + x * x),)),
    "Return the inverse tangent, in [-pi/2, pi/2].",
    "arctan",
)


cdef Tensor atan2_slope(a, b):
    """Return b / (a^2 + b^2), the derivative of atan2(a, b) in a."""
    return apply2(ATAN2_SLOPE, a, b)


cdef Pointwise ATAN2_SLOPE = pointwise(
    "atan2_slope",
    FLOATS,
    (
        lambda g, a, b, y: times(g, -2 * y * atan2_slope(b, a)),
        lambda g, a, b, y: times(g, (atan2_slope(b, a) - y) * (atan2_slope(b, a) + y)),
    ),
)
binary(
    pointwise(
        "atan2", FLOATS, (lambda g, a, b: times(g, atan2_slope(a, b)), lambda g, a, b: times(g, -atan2_slope(b, a)))
    ),
    "Return the angle of the point (`other`, `input`), in [-pi, pi].",
    "arctan2",
)
