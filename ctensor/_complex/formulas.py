"""The elementary functions of x + iy. Each takes and returns the two parts, as float64 tensors.

Branch cuts follow the sign of a zero part, and infinities and NaN follow Annex G of the C standard. Nothing here is
differentiated: pointwise.py has the rules.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf, nan, pi

from ctensor._core import Pointwise, Tensor, grad_div, where

Parts = tuple[Tensor, Tensor]
Formula = Callable[[Tensor, Tensor], Parts]

LN_2, LN_10 = 0.6931471805599453, 2.302585092994046
_E_600 = 3.7730203009299397e260
_LARGE = 1e150  # squares overflow soon after it, and long before it the asymptotes are exact

ADD_PRODUCTS, _SUB_PRODUCTS = Pointwise("add_products", "floats"), Pointwise("sub_products", "floats")


def _one_like(sign: Tensor) -> Tensor:
    return sign.new_ones(()).copysign(sign)


def _choice(condition: Tensor, a: float, b: float) -> Tensor:
    """Return one of two numbers in float64. `where` would give the default dtype."""
    return where(condition, condition.new_full((), a, dtype=float), b)


def _size(x: Tensor, y: Tensor) -> Tensor:
    return x.abs().fmax(y.abs())


def _scale(size: Tensor) -> Tensor:
    """Return an even power of two that brings `size` clear of both overflow and the subnormals."""
    return where(size > 2.0**1020, 1 / 16, _choice(size < 2.0**-900, 2.0**200, 1))


def _times(a: Tensor, b: Tensor) -> Tensor:
    """Multiply, so that an exact zero stays one even beside inf or NaN. A NaN's sign, which varies, is unused."""
    return where((a == 0) | (b == 0), _one_like(a.nan_to_num()) * _one_like(b.nan_to_num()) * 0, a * b)


# Arithmetic


def mul(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Parts:
    """No product is fused with the sum, so the order of the factors does not matter, and z times conj(z) is real."""
    return _SUB_PRODUCTS(a, c, b, d), ADD_PRODUCTS(a, d, b, c)


def mul_conj(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Parts:
    return ADD_PRODUCTS(a, c, b, d), _SUB_PRODUCTS(b, c, a, d)


def div(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Parts:
    scale = _scale(_size(a, b).fmax(_size(c, d)))
    return unscaled_div(a * scale, b * scale, c * scale, d * scale)


def unscaled_div(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Parts:
    """Expand the fraction by the divisor's conjugate over its larger part, so that nothing is squared."""
    is_flat = c.abs() >= d.abs()
    u, v = where(is_flat, _one_like(c), c / d.abs()), where(is_flat, grad_div(d, c.abs()), _one_like(d))
    (real, imag), divisor = mul_conj(a, b, u, v), ADD_PRODUCTS(c, u, d, v)
    return real / divisor, imag / divisor


def reciprocal(x: Tensor, y: Tensor) -> Parts:
    return div(x.new_ones(()), x.new_zeros(()), x, y)


def sgn(x: Tensor, y: Tensor) -> Parts:
    scale = _scale(_size(x, y))
    length = (x * scale).hypot(y * scale)
    length = where(length == 0, 1, length)
    return x * scale / length, y * scale / length


def sqrt(x: Tensor, y: Tensor) -> Parts:
    """The larger part of the root has no cancellation, and the smaller one follows from their product, y / 2."""
    scale = _scale(_size(x, y))
    larger = (((x * scale).abs() + (x * scale).hypot(y * scale)) / 2).sqrt() / scale.sqrt()
    smaller = where(larger == 0, 0, y.abs() / (2 * larger))
    real, imag = where(x < 0, smaller, larger), where(x < 0, larger, smaller).copysign(y)
    return where(y.isinf(), inf, real), where(y.isinf(), y, imag)


def rsqrt(x: Tensor, y: Tensor) -> Parts:
    return reciprocal(*sqrt(x, y))


# Exponentials


def _shifted(x: Tensor) -> Parts:
    """Return x less 600 where e^|x| would overflow before a sine shrinks it, and the factor that makes up for that."""
    return where(x.abs() > 700, x - 600 * _one_like(x), x), _choice(x.abs() > 700, _E_600, 1)


def _turned(x: Tensor, y: Tensor, for_cos: Tensor, for_sin: Tensor, factor: Tensor | float) -> Parts:
    """Return `(for_cos * cos(y), for_sin * sin(y))`, times `factor`. An infinite x stays so at an unknown angle."""
    real = _times(for_cos, y.cos()) * factor
    return where(x.isinf() & real.isnan(), inf, real), _times(for_sin, y.sin()) * factor


def _has_no_angle(x: Tensor, y: Tensor) -> Tensor:
    return x.isfinite() & ~y.isfinite()


def exp(x: Tensor, y: Tensor) -> Parts:
    length = where(_has_no_angle(x, y), nan, where(x > 700, x - 600, x).exp())
    return _turned(x, y, length, length, _choice(x > 700, _E_600, 1))


def exp2(x: Tensor, y: Tensor) -> Parts:
    length = where(x > 1000, x - 900, x).exp2()
    return _turned(x, y * LN_2, length, length, _choice(x > 1000, 2.0**900, 1))


def expm1(x: Tensor, y: Tensor) -> Parts:
    real, imag = exp(x, y)
    return where(x.abs() < 1, x.expm1() * y.cos() - 2 * (y / 2).sin().square(), real - 1), imag


def sigmoid(x: Tensor, y: Tensor) -> Parts:
    u, v = exp(-x.abs(), where(x < 0, y, -y))
    return div(where(x < 0, u, 1), where(x < 0, v, 0), 1 + u, v)


def sinh(x: Tensor, y: Tensor) -> Parts:
    rest, factor = _shifted(x)
    return _turned(x, y, rest.sinh(), rest.cosh(), factor)


def cosh(x: Tensor, y: Tensor) -> Parts:
    rest, factor = _shifted(x)
    return _turned(x, y, rest.cosh(), rest.sinh(), factor)


def tanh(x: Tensor, y: Tensor) -> Parts:
    """The divisor is a sum of squares, so it does not cancel near a pole."""
    sine, cosine, rise = y.sin(), y.cos(), x.sinh()
    divisor = ADD_PRODUCTS(rise, rise, cosine, cosine)
    is_flat = (x.abs() > 22) & ~_has_no_angle(x, y)
    imag = where(is_flat, _times(4 * sine * cosine, (-2 * x.abs()).exp()), sine * cosine / divisor)
    real = where(is_flat, _one_like(x), rise * x.cosh() / divisor)
    return where(x == 0, x, real), where(y == 0, y, imag)


# Logarithms


def _log_abs(x: Tensor, y: Tensor) -> Tensor:
    larger, smaller = x.abs().maximum(y.abs()), x.abs().minimum(y.abs())
    scale = _scale(_size(x, y))
    near_one = ADD_PRODUCTS(larger - 1, larger + 1, smaller, smaller).log1p() / 2
    return where((larger > 0.5) & (larger < 2), near_one, (x * scale).hypot(y * scale).log() - scale.log())


def log(x: Tensor, y: Tensor) -> Parts:
    return _log_abs(x, y), y.atan2(x)


def log2(x: Tensor, y: Tensor) -> Parts:
    return _log_abs(x, y) / LN_2, y.atan2(x) / LN_2


def log10(x: Tensor, y: Tensor) -> Parts:
    return _log_abs(x, y) / LN_10, y.atan2(x) / LN_10


def log1p(x: Tensor, y: Tensor) -> Parts:
    near_zero = ADD_PRODUCTS(x, x + 2, y, y).log1p() / 2
    return where((x.abs() < 0.5) & (y.abs() < 0.5), near_zero, _log_abs(1 + x, y)), y.atan2(1 + x)


def power(x: Tensor, y: Tensor, u: Tensor, v: Tensor) -> Parts:
    """Anything to the power of 0 is 1, and 0 to a power whose real part is positive is 0."""
    length, angle = log(x, y)
    return exp(_times(u, length) - _times(v, angle), _times(u, angle) + _times(v, length))


def whole_power(x: Tensor, y: Tensor, n: int) -> Parts:
    """Square and multiply, which is exact for small whole parts. n is not 0."""
    if n < 0:
        return whole_power(*reciprocal(x, y), -n)
    if n == 1:
        return x, y
    root = whole_power(x, y, n // 2)
    return mul(*mul(*root, *root), x, y) if n % 2 else mul(*root, *root)


def _inverse_sine_terms(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the real parts of sqrt(1 - z) and sqrt(1 + z), that of their product, and the imaginary part of asin(z).

    The imaginary parts of the two roots have opposite signs, so neither sum of products cancels.
    """
    (a, b), (c, d) = sqrt(1 - x, -y), sqrt(1 + x, y)
    imag = where(_size(x, y) > _LARGE, (_log_abs(x, y) + LN_2).copysign(y), _SUB_PRODUCTS(a, d, b, c).asinh())
    return a, c, _SUB_PRODUCTS(a, c, b, d), imag


def asin(x: Tensor, y: Tensor) -> Parts:
    _, _, cosine, imag = _inverse_sine_terms(x, y)
    return where(x == 0, x, x.atan2(where(_size(x, y) > _LARGE, y.abs(), cosine))), imag


def acos(x: Tensor, y: Tensor) -> Parts:
    below, above, _, imag = _inverse_sine_terms(x, y)
    return where(x == 0, pi / 2, where(_size(x, y) > _LARGE, y.abs().atan2(x), 2 * below.atan2(above))), -imag


def acosh(x: Tensor, y: Tensor) -> Parts:
    real, imag = acos(x, y)
    return imag.abs(), where(imag.isnan(), where(x == 0, real, nan), real.copysign(y))


def atanh(x: Tensor, y: Tensor) -> Parts:
    size, is_large = x.abs(), _size(x, y) > _LARGE
    real = (4 * size / ADD_PRODUCTS(1 - size, 1 - size, y, y)).log1p() / 4
    real = where((size == 1) & (y.abs() < 1 / _LARGE), (LN_2 - y.abs().log()) / 2, real)
    half = (x / 2).hypot(y / 2)
    real = where(half.isinf() | (x == 0), 0, where(is_large, size / half / 4 / half, real))
    imag = (2 * y).atan2(_SUB_PRODUCTS(1 - size, 1 + size, y, y)) / 2
    return real.copysign(x), where((is_large & (x == x) & (y == y)) | y.isinf(), _one_like(y) * (pi / 2), imag)


def _mirrored(formula: Formula) -> Formula:
    """An odd function f that is real on the real axis gives f(iz) / i by swapping the parts, before and after."""

    def mirror(x: Tensor, y: Tensor) -> Parts:
        imag, real = formula(y, x)
        return real, imag

    return mirror


sin, tan, asinh, atan = _mirrored(sinh), _mirrored(tanh), _mirrored(asin), _mirrored(atanh)


def cos(x: Tensor, y: Tensor) -> Parts:
    return cosh(-y, x)
