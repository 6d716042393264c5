"""Second derivatives that are too rarely needed to have kernels. As tensor ops, they can be differentiated again."""

from ctensor._core import Tensor

_NORMAL_DENSITY_AT_ZERO = 0.3989422804014327
_GELU_LINEAR = 1.5957691216057308  # 2 sqrt(2 / pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR
_GELU_FLAT_FROM = 40  # both curvatures have underflowed by here, and no power has overflowed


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
