"""Second derivatives that are too rarely needed to have kernels. As tensor ops, they can be differentiated again."""

from math import pi

from ctensor._core import Tensor
from ctensor._ops.arithmetic import where

_NORMAL_DENSITY_AT_ZERO = 0.3989422804014327
_GELU_LINEAR = 1.5957691216057308  # 2 sqrt(2 / pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR
_GELU_FLAT_FROM = 40  # both curvatures have underflowed by here, and no power has overflowed

_RECURRENCE_STEPS = 12
# (2k + 1) times the Bernoulli number B(2k), for k = 1, 2, ...
_TETRAGAMMA_SERIES = (1 / 2, -1 / 6, 1 / 6, -3 / 10, 5 / 6, -691 / 210, 35 / 2, -3617 / 30)


def gelu(x: Tensor) -> Tensor:
    """Return the second derivative of GELU."""
    square = x.clamp(-_GELU_FLAT_FROM, _GELU_FLAT_FROM).square()
    return (square * -0.5).exp() * _NORMAL_DENSITY_AT_ZERO * (2 - square)


def gelu_tanh(x: Tensor) -> Tensor:
    """Return the second derivative of GELU's tanh form, which is `x * sigmoid(w)` for a cubic w."""
    x = x.clamp(-_GELU_FLAT_FROM, _GELU_FLAT_FROM)
    cubic_part = x.square() * _GELU_CUBIC
    w, slope = x * (_GELU_LINEAR + cubic_part), _GELU_LINEAR + 3 * cubic_part
    return w.sigmoid() * (-w).sigmoid() * (2 * slope + 6 * cubic_part - x * slope.square() * (w * 0.5).tanh())


def tetragamma(input: Tensor) -> Tensor:
    """Return the second derivative of digamma: by reflection, then the recurrence, then the asymptotic series."""
    x = input.double()
    reflected = x < 0.5
    y = where(reflected, 1 - x, x)
    inverse = (y + _RECURRENCE_STEPS).reciprocal()
    square = inverse.square()
    series = x.new_zeros(())
    for coefficient in reversed(_TETRAGAMMA_SERIES):
        series = (series + coefficient) * square
    total = square * (1 + inverse + series)
    for step in reversed(range(_RECURRENCE_STEPS)):
        total = total + 2 * (y + step).reciprocal().pow(3)
    angle = pi * (x - (x + 0.5) // 1)
    poles = 2 * angle.cos() * (pi / angle.sin()).pow(3)
    return (-total - where(reflected, poles, 0.0)).to(input.dtype)
