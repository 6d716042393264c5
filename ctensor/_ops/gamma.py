"""The gamma function's logarithm and its derivatives, the incomplete gamma functions, and the zeta function."""

from __future__ import annotations

from typing import NoReturn

from ctensor import _core
from ctensor._core import Pointwise, Tensor, defer_mul, grad_div, grad_mul, op, parse_int, parse_operand, unary
from ctensor._ops.arithmetic import in_dtype_of, require_floats
from ctensor._ops.exponentials import grad_mul_scaled
from ctensor._typing import Operand, Out

_LOG_PI = 1.1447298858494002
_HIGHEST_ORDER = 1 << 23  # the kernel takes the order as a float32, and each derivative adds 1 to it

POLYGAMMA: Pointwise = Pointwise("polygamma", "floats", lambda g, a, b: defer_mul(g, POLYGAMMA(a, b + 1)))
TRIGAMMA = Pointwise("trigamma", "floats", lambda g, x: defer_mul(g, POLYGAMMA(x, 2)))
DIGAMMA = unary(
    Pointwise("digamma", "floats", lambda g, x: defer_mul(g, TRIGAMMA(x))), "Return the derivative of `lgamma`."
)
LGAMMA = unary(
    Pointwise("lgamma", "floats", lambda g, x: defer_mul(g, DIGAMMA(x))),
    "Return the logarithm of the absolute value of the gamma function.",
)


@op(out=True)
def polygamma(n: int, input: Tensor) -> Tensor:
    """Return the `n`th derivative of `digamma`."""
    order = parse_int(n, "polygamma")
    if not 0 <= order <= _HIGHEST_ORDER:
        raise RuntimeError(f"polygamma: n must be from 0 to {_HIGHEST_ORDER}, not {order}")
    return POLYGAMMA(input, order) if order > 1 else TRIGAMMA(input) if order else DIGAMMA(input)


@op(name="polygamma", function=False, method=True, inplace=True)
def _polygamma_method(self: Tensor, n: int) -> Tensor:
    """Return the `n`th derivative of `digamma`."""
    return polygamma(n, self)


@op(method=True, inplace=True, out=True)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension `p`, for `input` above `(p - 1) / 2`."""
    count = parse_int(p, "mvlgamma")
    if not 1 <= count <= 1 << 24:  # each element takes as many terms
        raise RuntimeError(f"mvlgamma: p must be from 1 to 2**24, not {count}")
    if input.dtype == _core.bool:
        raise RuntimeError("mvlgamma: not defined for bool; cast to a floating dtype")
    halves = _core.arange(count, dtype=_core.float64, device=input.device) * 0.5
    x = (input.rename(None) if input.has_names() else input).double()
    total = LGAMMA(x.unsqueeze(-1) - halves).sum(-1) + count * (count - 1) / 4 * _LOG_PI
    result = total.to(_core.result_type(input, 1.0))
    return result.rename(*input.names) if input.has_names() else result


def _no_gradient(name: str) -> NoReturn:
    raise NotImplementedError(f"{name}: the derivative in the first operand is not implemented; detach that operand")


# x^(a - 1) exp(-x) / gamma(a)
GAMMA_DENSITY: Pointwise = Pointwise(
    "gamma_density",
    "floats",
    lambda g, a, b, y: defer_mul(g, grad_mul(y, in_dtype_of(g, b).log() - DIGAMMA(in_dtype_of(g, a)))),
    lambda g, a, b, y: defer_mul(g, _density_slope(in_dtype_of(g, a), b, y)),
)
IGAMMA = Pointwise(
    "igamma", "floats", lambda g: _no_gradient("igamma"), lambda g, a, b: defer_mul(g, GAMMA_DENSITY(a, b))
)
IGAMMAC = Pointwise(
    "igammac", "floats", lambda g: _no_gradient("igammac"), lambda g, a, b: grad_mul_scaled(g, GAMMA_DENSITY(a, b), -1)
)


def _density_slope(a: Tensor, x: Tensor, density: Tensor) -> Tensor:
    """Above a = 1 this is a difference of two densities, which unlike the quotient has a value at x = 0."""
    at_origin = (x == 0) & (a > 1)
    quotient = grad_mul(density, grad_div(a - 1, x + at_origin) - 1)
    return _core.where(at_origin, GAMMA_DENSITY(a - 1, x) - density, quotient)


@op(method=True, inplace=True, out=True)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """Return the regularised lower incomplete gamma function of shape `input`. Only `other` has a gradient."""
    require_floats(input, other, "igamma")
    return IGAMMA(input, other)


@op(method=True, inplace=True, out=True)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """Return `1 - igamma(input, other)`, accurate where that is tiny."""
    require_floats(input, other, "igammac")
    return IGAMMAC(input, other)


ZETA: Pointwise = Pointwise(
    "zeta", "floats", lambda g: _no_gradient("zeta"), lambda g, a, b: defer_mul(g, _zeta_slope(in_dtype_of(g, a), b))
)


def _zeta_slope(s: Tensor, q: Tensor) -> Tensor:
    return -s * ZETA(s + 1, q)


@op(module="special", direct=True)
def zeta(input: Operand, other: Operand, *, out: Out = None) -> Tensor:
    """Return the Hurwitz zeta function, the sum of `(other + k) ** -input` over k >= 0. Only `other` has a gradient."""
    return ZETA(parse_operand(input, "zeta"), parse_operand(other, "zeta"), out=out)
