"""Gamma, Poisson, binomial and von Mises draws, which are computed in float64. See Note [Keyed draws]."""

from __future__ import annotations

from functools import reduce
from math import inf

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Pointwise, Tensor, defer_mul, float64, op, parse_floats
from ctensor._limits import finfo
from ctensor._ops.generator import Generator
from ctensor._ops.random import with_zero_gradient


def _slope_in_shape(shape: Tensor, log_x: Tensor) -> Tensor:
    """It has no closed form. A central difference is within about 1e-7 of it."""
    step = (shape.minimum(shape.sqrt()) * 1e-4).detach()
    return (LOG_GAMMA_SLOPE(shape + step, log_x) - LOG_GAMMA_SLOPE(shape - step, log_x)) / (2 * step)


LOG_GAMMA_SLOPE: Pointwise = Pointwise(
    "log_gamma_slope",
    "floats",
    lambda g, a, b: defer_mul(g, _slope_in_shape(a, b)),
    lambda g, a, b, y: defer_mul(g, a.digamma() - b + y * (b.exp() - a)),
)
LOG_GAMMA_DRAW = Pointwise("log_gamma_draw", "floats", None, lambda g, b, y: defer_mul(g, LOG_GAMMA_SLOPE(b, y)))
POISSON_DRAW = Pointwise("poisson_draw", "floats")
BINOMIAL_DRAW = Pointwise("binomial_draw", "floats")
VON_MISES_DRAW = Pointwise("von_mises_draw", "floats")


def _draw(kernel: Pointwise, generator: Generator | None, name: str, *parameters: Tensor) -> Tensor:
    wide = [x.double() for x in parameters]
    if any(x.is_meta for x in wide):
        return reduce(_core.add, wide)  # which has the shape, and passes gradients on
    shape = tuple(_core.broadcast_shapes(*(x.shape for x in wide)))
    return kernel(_core.drawn(shape, float64, "uniform", 0, 1, generator, name), *wide)


def log_standard_gamma(concentration: Tensor, generator: Generator | None = None) -> Tensor:
    """Return the logarithms of gamma values of rate 1, in float64. The gradient is that at a fixed quantile."""
    return _draw(LOG_GAMMA_DRAW, generator, "gamma", concentration)


def standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return gamma values of rate 1, none of which is 0."""
    values = log_standard_gamma(parse_floats(input, "gamma"), generator).exp()
    return values.clamp(min=finfo(input.dtype).tiny).to(input.dtype)


def dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return Dirichlet vectors along the last dim, strictly between 0 and 1."""
    values = log_standard_gamma(parse_floats(input, "dirichlet"), generator).softmax(-1)
    limits = finfo(input.dtype)
    return values.clamp(limits.tiny, 1 - limits.eps / 2).to(input.dtype)


def von_mises(concentration: Tensor, generator: Generator | None = None) -> Tensor:
    """Return von Mises angles around 0, in float64."""
    return 2 * _draw(VON_MISES_DRAW, generator, "von_mises", concentration.detach()).atan()


@op(out=True)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return Poisson counts whose means are the elements of `input`, in its dtype."""
    rates = parse_floats(input, "poisson").detach()
    if not holds_everywhere(rates >= 0):
        raise RuntimeError("poisson: every rate must be at least 0")
    return with_zero_gradient(_draw(POISSON_DRAW, generator, "poisson", rates).to(rates.dtype), input)


@op(out=True)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """Return the numbers of successes in `count` trials, each of which has the probability `prob`. They broadcast."""
    trials, chances = parse_floats(count, "binomial").detach(), parse_floats(prob, "binomial").detach()
    if not holds_everywhere((trials >= 0) & (trials < inf) & (trials == trials.floor())):
        raise RuntimeError("binomial: every count must be a whole number, at least 0")
    if not holds_everywhere((chances >= 0) & (chances <= 1)):
        raise RuntimeError("binomial: every probability must be between 0 and 1")
    successes = _draw(BINOMIAL_DRAW, generator, "binomial", trials, chances)
    return with_zero_gradient(successes.to(_core.promote_types(trials.dtype, chances.dtype)), count, prob)
