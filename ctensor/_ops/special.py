"""The error function and the gamma function."""

from __future__ import annotations

from ctensor._core import Pointwise, defer_mul, unary
from ctensor._ops.exponentials import grad_mul_scaled
from ctensor._ops.second_derivatives import tetragamma

ERF_SLOPE = Pointwise("erf_slope", "floats", lambda g, x, y: defer_mul(g, grad_mul_scaled(y, x, -2)))
unary(Pointwise("erf", "floats", lambda g, x: defer_mul(g, ERF_SLOPE(x))), "Return the error function.")
unary(
    Pointwise("erfc", "floats", lambda g, x: grad_mul_scaled(g, ERF_SLOPE(x), -1)),
    "Return `1 - erf(input)`, accurate where that is tiny.",
)

TRIGAMMA = Pointwise("trigamma", "floats", lambda g, x: defer_mul(g, tetragamma(x)))
unary(Pointwise("digamma", "floats", lambda g, x: defer_mul(g, TRIGAMMA(x))), "Return the derivative of `lgamma`.")
unary(
    Pointwise("lgamma", "floats", lambda g, x: defer_mul(g, x.digamma())),
    "Return the logarithm of the absolute value of the gamma function.",
)
