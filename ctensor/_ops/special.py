"""The error function, the normal distribution's functions, entropies and `sinc`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import factorial, pi

from ctensor._core import Pointwise, Tensor, defer_mul, grad_div, grad_mul, op, parse_operand, unary
from ctensor._ops.arithmetic import WHERE, in_dtype_of
from ctensor._ops.exponentials import LOG, grad_mul_scaled
from ctensor._typing import Operand, Out


def special_unary(primitive: Pointwise, doc: str) -> Callable[..., Tensor]:
    """Return the op of a function of one tensor that only `ctensor.special` has."""

    def function(input: Tensor, *, out: Out = None) -> Tensor:
        return primitive(input, out=out)

    function.__doc__ = doc
    return op(name=primitive.name, module="special", direct=True)(function)


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Evaluate a polynomial of two coefficients or more, lowest power first."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


ERF_SLOPE = Pointwise("erf_slope", "floats", lambda g, x, y: defer_mul(g, grad_mul_scaled(y, x, -2)))
unary(Pointwise("erf", "floats", lambda g, x: defer_mul(g, ERF_SLOPE(x))), "Return the error function.")
unary(
    Pointwise("erfc", "floats", lambda g, x: grad_mul_scaled(g, ERF_SLOPE(x), -1)),
    "Return `1 - erf(input)`, accurate where that is tiny.",
)
unary(Pointwise("erfinv", "floats", lambda g, y: grad_div(g, ERF_SLOPE(y))), "Return the inverse of `erf`.")

ERFCX_SLOPE = Pointwise("erfcx_slope", "floats", lambda g, x: grad_mul_scaled(g, _erfcx_half_curvature(x), 2))
ERFCX = Pointwise("erfcx", "floats", lambda g, x: defer_mul(g, ERFCX_SLOPE(x)))
erfcx = special_unary(ERFCX, "Return `exp(input**2) * erfc(input)`, where neither factor need fit the dtype.")


def _erfcx_half_curvature(x: Tensor) -> Tensor:
    """The two terms cancel for a large `x`, so they are float64."""
    wide = x.double()
    return (ERFCX(wide) + grad_mul(ERFCX_SLOPE(wide), wide)).to(x.dtype)


# The standard normal distribution

DENSITY = Pointwise("normal_density", "floats", lambda g, x, y: defer_mul(g, grad_mul_scaled(y, x, -1)))
ndtr = special_unary(
    Pointwise("ndtr", "floats", lambda g, x: defer_mul(g, DENSITY(x))),
    "Return the standard normal distribution function, accurate where that is tiny.",
)
ndtri = special_unary(
    Pointwise("ndtri", "floats", lambda g, y: grad_div(g, DENSITY(y))),
    "Return the inverse of `ndtr`: the quantiles of the standard normal distribution.",
)

LOG_NDTR_CURVATURE = Pointwise("log_ndtr_curvature", "floats", lambda g, x: defer_mul(g, _log_ndtr_third(x)))
LOG_NDTR_SLOPE = Pointwise("log_ndtr_slope", "floats", lambda g, x: defer_mul(g, LOG_NDTR_CURVATURE(x)))
log_ndtr = special_unary(
    Pointwise("log_ndtr", "floats", lambda g, x: defer_mul(g, LOG_NDTR_SLOPE(x))),
    "Return `log(ndtr(input))`, accurate in both tails.",
)


def _log_ndtr_third(x: Tensor) -> Tensor:
    """The third derivative. Its terms cancel on the left, so they are float64."""
    wide = x.double()
    slope = LOG_NDTR_SLOPE(wide)
    return (-slope - grad_mul(LOG_NDTR_CURVATURE(wide), wide + 2 * slope)).to(x.dtype)


# Entropies

entr = special_unary(
    Pointwise("entr", "floats", lambda g, x: defer_mul(g, -1 - LOG(x))),
    "Return `-input * log(input)`, which is 0 at 0 and -inf below.",
)
XLOG1PY = Pointwise(
    "xlog1py",
    "floats",
    lambda g, a, b: defer_mul(WHERE((a == 0) & (b <= -1), 0, g), in_dtype_of(g, b).log1p()),
    lambda g, a, b: defer_mul(g, grad_div(a, in_dtype_of(g, b) + 1)),
)


@op(module="special", direct=True)
def xlog1py(input: Operand, other: Operand, *, out: Out = None) -> Tensor:
    """Return `input * log1p(other)`, which is 0 where `input` is 0 unless `other` is NaN."""
    return XLOG1PY(parse_operand(input, "xlog1py"), parse_operand(other, "xlog1py"), out=out)


# sinc

_SINC_SERIES_TO = 0.25
_SINC_SLOPE_SERIES = [(-1) ** k * 2 * k / factorial(2 * k + 1) for k in range(1, 10)]  # over t, in t^2, for sin(t) / t


def _sinc_slope(x: Tensor) -> Tensor:
    """The quotient `(cos(pi x) - sinc(x)) / x` cancels near 0, so there it is a series."""
    is_near = x.abs() < _SINC_SERIES_TO
    t, far = WHERE(is_near, x, 0) * pi, WHERE(is_near, 1, x)
    bounded = far.clamp(-(1 << 60), 1 << 60)
    cosine = ((bounded - 2 * (bounded * 0.5).round()) * pi).cos()
    return WHERE(is_near, polynomial(t * t, _SINC_SLOPE_SERIES) * t * pi, (cosine - far.sinc()) / far)


unary(
    Pointwise("sinc", "floats", lambda g, x: defer_mul(g, _sinc_slope(x))),
    "Return `sin(pi * input) / (pi * input)`, which is 1 at 0.",
)
