"""The modified Bessel functions of the first kind, of orders 0 and 1."""

from __future__ import annotations

from math import factorial

from ctensor._core import Pointwise, Tensor, defer_mul, unary
from ctensor._ops.arithmetic import WHERE
from ctensor._ops.special import polynomial, special_unary

_SERIES_TO = 0.25
_I1_SERIES = [1 / (2 * 4**k * factorial(k) * factorial(k + 1)) for k in range(8)]  # over x, in x^2

# i0e(|x|) - i1e(|x|)
GAP: Pointwise = Pointwise("bessel_gap", "floats", lambda g, x, y: defer_mul(g, x.sign() * (_i1e_over_x(x) - 2 * y)))
I0: Pointwise = Pointwise("i0", "floats", lambda g, x: defer_mul(g, I1(x)))
I1: Pointwise = Pointwise("i1", "floats", lambda g, x: defer_mul(g, _i1_slope(x)))
I0E = Pointwise("i0e", "floats", lambda g, x: defer_mul(g, -x.sign() * GAP(x)))
I1E: Pointwise = Pointwise("i1e", "floats", lambda g, x: defer_mul(g, GAP(x) - _i1e_over_x(x)))


def _split(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return where `x` is too small to divide by, `i1(x) / x` there by its series, and a safe divisor."""
    is_near = x.abs() < _SERIES_TO
    return is_near, polynomial(WHERE(is_near, x, 0).square(), _I1_SERIES), WHERE(is_near, 1, x)


def _i1e_over_x(x: Tensor) -> Tensor:
    is_near, series, far = _split(x)
    return WHERE(is_near, series * (-x.abs()).exp(), I1E(far) / far)


def _i1_slope(x: Tensor) -> Tensor:
    """Return `i0(x) - i1(x) / x`. Far out it is a product, since both terms may be infinite."""
    is_near, series, far = _split(x)
    far, whole = far.clamp(-1000, 1000), I0(x)
    return WHERE(is_near, whole - series, whole * (1 - I1E(far) / (far * I0E(far))))


unary(I0, "Return the modified Bessel function of the first kind, of order 0.")
i0e = special_unary(I0E, "Return `exp(-abs(input)) * i0(input)`, which does not overflow.")
i1 = special_unary(I1, "Return the modified Bessel function of the first kind, of order 1.")
i1e = special_unary(I1E, "Return `exp(-abs(input)) * i1(input)`, which does not overflow.")
