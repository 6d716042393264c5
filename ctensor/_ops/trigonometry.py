"""The circular functions and their inverses, and the units of angles."""

from __future__ import annotations

from math import pi

from ctensor._core import Pointwise, Tensor, binary, defer_mul, grad_div, op, unary


def _other_leg(x: Tensor) -> Tensor:
    """Return sqrt(1 - x^2), without cancellation near 1."""
    return ((1 - x) * (1 + x)).sqrt()


unary(Pointwise("sin", "floats", lambda g, x: defer_mul(g, x.cos())), "Return the sine.")
unary(Pointwise("cos", "floats", lambda g, x: defer_mul(g, -x.sin())), "Return the cosine.")
unary(Pointwise("tan", "floats", lambda g, y: defer_mul(g, 1 + y * y)), "Return the tangent.")
unary(
    Pointwise("asin", "floats", lambda g, x: grad_div(g, _other_leg(x))),
    "Return the inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1].",
    "arcsin",
)
unary(
    Pointwise("acos", "floats", lambda g, x: grad_div(g, -_other_leg(x))),
    "Return the inverse cosine, in [0, pi]; NaN outside [-1, 1].",
    "arccos",
)
unary(
    Pointwise("atan", "floats", lambda g, x: grad_div(g, 1 + x * x)),
    "Return the inverse tangent, in [-pi/2, pi/2].",
    "arctan",
)

# b / (a^2 + b^2), the derivative of atan2(a, b) in a.
SLOPE: Pointwise = Pointwise(
    "atan2_slope",
    "floats",
    lambda g, a, b, y: defer_mul(g, -2 * y * SLOPE(b, a)),
    lambda g, a, b, y: defer_mul(g, (SLOPE(b, a) - y) * (SLOPE(b, a) + y)),
)
binary(
    Pointwise("atan2", "floats", lambda g, a, b: defer_mul(g, SLOPE(a, b)), lambda g, a, b: defer_mul(g, -SLOPE(b, a))),
    "Return the angle of the point (`other`, `input`), in [-pi, pi].",
    "arctan2",
)


@op(method=True, inplace=True, out=True)
def deg2rad(input: Tensor) -> Tensor:
    """Convert degrees to radians."""
    return input * (pi / 180)


@op(method=True, inplace=True, out=True)
def rad2deg(input: Tensor) -> Tensor:
    """Convert radians to degrees."""
    return input * (180 / pi)
