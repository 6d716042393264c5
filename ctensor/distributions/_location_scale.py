"""Distributions of `loc + scale * z` for a standard z, their halves and exponentials, and the von Mises."""

from __future__ import annotations

from math import inf, log, nan, pi, sqrt
from typing import Any

import ctensor as ct
from ctensor import Tensor
from ctensor._ops.sampling import log_standard_gamma, von_mises
from ctensor.distributions import constraints
from ctensor.distributions._base import (
    Distribution,
    ExponentialFamily,
    Param,
    Shape,
    checked,
    exponential_noise,
    open_uniform_noise,
    statistic,
)
from ctensor.distributions._combined import TransformedDistribution, of_base
from ctensor.distributions.transforms import AbsTransform, ExpTransform, StickBreakingTransform
from ctensor.distributions.utils import _log_beta, _weighted

LOG_ROOT_TWO_PI = 0.91893853320467274178


def everywhere(value: float) -> Any:
    """A statistic that is the same for all parameters."""
    return property(lambda self: self.scale.new_full(self.batch_shape, value))


class LocationScale(Distribution):
    """A subclass describes z, by `_log_density`, `_cdf`, `_quantile`, `_draw` and `_entropy`."""

    loc: Tensor
    scale: Tensor
    _log_density: Any
    _cdf: Any
    _quantile: Any
    _entropy: Any
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support, has_rsample = constraints.real, True
    mean = mode = property(lambda self: self.loc)

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, loc=loc, scale=scale)

    def _draw(self, shape: Shape) -> Tensor:
        return self._quantile(self._noise(open_uniform_noise, shape))  # type: ignore[no-any-return]

    def _standardised(self, value: Tensor) -> Tensor:
        return (value - self.loc) / self.scale

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (self.loc + self.scale * self._draw(self._extended_shape(sample_shape))).to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density(self._standardised(value)) - self.scale.log()  # type: ignore[no-any-return]

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return self._cdf(self._standardised(value))  # type: ignore[no-any-return]

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._quantile(value)  # type: ignore[no-any-return]

    def entropy(self) -> Tensor:
        return self.scale.log() + self._entropy  # type: ignore[no-any-return]


class Normal(LocationScale, ExponentialFamily):
    """The normal distribution with the mean `loc` and the standard deviation `scale`."""

    _entropy = 0.5 + LOG_ROOT_TWO_PI
    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale.square())

    def _draw(self, shape: Shape) -> Tensor:
        return self._noise(ct.randn, shape)

    def _log_density(self, z: Tensor) -> Tensor:
        return z * -0.5 * z - LOG_ROOT_TWO_PI

    def _cdf(self, z: Tensor) -> Tensor:
        return ct.special.ndtr(z)

    def _quantile(self, p: Tensor) -> Tensor:
        return ct.special.ndtri(p)


class Cauchy(LocationScale):
    """The Cauchy distribution, half of which lies within `scale` of `loc`."""

    mean, variance, _entropy = everywhere(nan), everywhere(inf), log(4 * pi)

    def _log_density(self, z: Tensor) -> Tensor:
        return -2 * z.hypot(z.new_ones(())).log() - log(pi)

    def _cdf(self, z: Tensor) -> Tensor:
        return z.new_ones(()).atan2(-z) / pi

    def _quantile(self, p: Tensor) -> Tensor:
        tail = ct.where(p < 0.5, p, 1 - p)  # whose sine keeps its digits
        return ((p - 0.5) * pi).sin() / (tail * pi).sin()


class Laplace(LocationScale):
    """The density `exp(-|x - loc| / scale) / (2 scale)`."""

    _entropy = 1 + log(2)
    stddev = property(lambda self: sqrt(2) * self.scale)
    variance = property(lambda self: 2 * self.scale.square())

    def _log_density(self, z: Tensor) -> Tensor:
        return -z.abs() - log(2)

    def _cdf(self, z: Tensor) -> Tensor:
        return ct.where(z < 0, z.exp() / 2, 1 - (-z).exp() / 2)

    def _quantile(self, p: Tensor) -> Tensor:
        return ct.where(p < 0.5, (2 * p).log(), -(2 - 2 * p).log())


class StudentT(LocationScale):
    """Student's t distribution with `df` degrees of freedom."""

    df: Tensor
    arg_constraints = {"df": constraints.positive, **LocationScale.arg_constraints}
    cdf, icdf = Distribution.cdf, Distribution.icdf
    mean = property(lambda self: self.loc.masked_fill(self.df <= 1, nan))

    def __init__(self, df: Param, loc: Param = 0.0, scale: Param = 1.0, validate_args: bool | None = None) -> None:
        self._declare(validate_args, df=df, loc=loc, scale=scale)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df - 2)
        return finite.masked_fill(self.df <= 2, inf).masked_fill(self.df <= 1, nan)

    @statistic
    def _log_normaliser(self) -> Tensor:
        return self.df.log() / 2 + _log_beta(self.df / 2, self.df.new_full((), 0.5))

    @statistic
    def _entropy(self) -> Tensor:
        half, step = (self.df + 1) / 2, 1 / self.df
        rise = ct.where(self.df > 1e4, step * (1 + step / 2), half.digamma() - (self.df / 2).digamma())  # which cancels
        return half * rise + self._log_normaliser  # type: ignore[no-any-return]

    def _draw(self, shape: Shape) -> Tensor:
        half = self.df.double() / 2
        return self._noise(ct.randn, shape) * ((half.log() - log_standard_gamma(half.expand(shape))) / 2).exp()

    def _log_density(self, z: Tensor) -> Tensor:
        spread = (z.double().square() / self.df).log1p().to(z.dtype)  # the square would overflow float32
        return (self.df + 1) / -2 * spread - self._log_normaliser  # type: ignore[no-any-return]


class GeneralizedPareto(LocationScale):
    """Exceedances of `loc`, with the survival function `(1 + concentration z) ** (-1 / concentration)`."""

    concentration: Tensor
    arg_constraints = {**LocationScale.arg_constraints, "concentration": constraints.real}
    _entropy = property(lambda self: self.concentration + 1)
    mean = property(lambda s: (s.loc + s.scale / (1 - s.concentration)).masked_fill(s.concentration >= 1, nan))
    mode = property(lambda s: ct.where(s.concentration < -1, s.support.upper_bound, s.loc))

    def __init__(self, loc: Param, scale: Param, concentration: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, loc=loc, scale=scale, concentration=concentration)

    @constraints.dependent_property(is_discrete=False, event_dim=0)  # type: ignore[untyped-decorator]
    def support(self) -> Any:
        return constraints.interval(
            self.loc, (self.loc - self.scale / self.concentration).masked_fill(self.concentration >= 0, inf)
        )

    @property
    def variance(self) -> Tensor:
        c = self.concentration
        return ((self.scale / (1 - c)).square() / (1 - 2 * c)).masked_fill(c >= 0.5, nan)

    # Each of these two is a ratio that is 0 / 0 at a concentration of 0, near which its series takes over.
    def _hazard(self, z: Tensor) -> Tensor:
        t = (self.concentration * z).clamp(min=-1)
        return ct.where(t.abs() < 1e-4, z * (1 - t * (1 / 2 - t * (1 / 3 - t / 4))), t.log1p() / self.concentration)

    def _at_hazard(self, hazard: Tensor) -> Tensor:
        t = self.concentration * hazard
        near = hazard * (1 + t * (1 / 2 + t * (1 / 6 + t / 24)))
        return ct.where(t.abs() < 1e-4, near, t.expm1() / self.concentration)

    def _draw(self, shape: Shape) -> Tensor:
        return self._at_hazard(self._noise(exponential_noise, shape))

    def _log_density(self, z: Tensor) -> Tensor:
        return -_weighted(1 + self.concentration, self._hazard(z))

    def _cdf(self, z: Tensor) -> Tensor:
        return -(-self._hazard(z)).expm1()

    def _quantile(self, p: Tensor) -> Tensor:
        return self._at_hazard(-(-p).log1p())

    @checked
    def log_survival_function(self, value: Tensor) -> Tensor:
        """Return `log(1 - cdf(value))`."""
        return -self._hazard(self._standardised(value))

    def log_cdf(self, value: Tensor) -> Tensor:
        """Return `log(cdf(value))`."""
        x = self.log_survival_function(value)
        return ct.where(x > -1, (-x.expm1()).log(), (-x.exp()).log1p())


class Folded(TransformedDistribution):
    """The absolute value of a distribution that is symmetric about 0."""

    arg_constraints, support = {"scale": constraints.positive}, constraints.nonnegative
    scale, mode = of_base("scale"), everywhere(0)
    _whole: type[LocationScale]

    def __init__(self, scale: Param, validate_args: bool | None = None) -> None:
        super().__init__(self._whole(0, scale, validate_args=False), AbsTransform(), validate_args)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return (self.base_dist.log_prob(value) + log(2)).masked_fill(value < 0, -inf)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - log(2)


class HalfNormal(Folded):
    """The absolute value of a `Normal(0, scale)`."""

    _whole = Normal
    mean = property(lambda self: self.scale * sqrt(2 / pi))
    variance = property(lambda self: self.scale.square() * (1 - 2 / pi))

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return (value / self.scale * sqrt(0.5)).erf()  # type: ignore[no-any-return]

    def icdf(self, value: Tensor) -> Tensor:
        return self.scale * (value.erfinv() * sqrt(2))  # type: ignore[no-any-return]


class HalfCauchy(Folded):
    """The absolute value of a `Cauchy(0, scale)`."""

    _whole = Cauchy
    mean = variance = everywhere(inf)

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return value.atan2(self.scale) * (2 / pi)

    def icdf(self, value: Tensor) -> Tensor:
        return self.scale * ((value * (pi / 2)).sin() / ((1 - value) * (pi / 2)).sin())  # type: ignore[no-any-return]


class LogNormal(TransformedDistribution):
    """The exponential of a `Normal(loc, scale)`."""

    arg_constraints, support = Normal.arg_constraints, constraints.positive
    loc, scale = of_base("loc"), of_base("scale")
    mean = property(lambda self: (self.loc + self.scale.square() / 2).exp())
    mode = property(lambda self: (self.loc - self.scale.square()).exp())
    variance = statistic(lambda self: self.scale.square().expm1() * self.mean.square())

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc  # type: ignore[no-any-return]


class LogisticNormal(TransformedDistribution):
    """The `StickBreakingTransform` of a vector of normals: a point on the simplex."""

    arg_constraints, support = Normal.arg_constraints, constraints.simplex
    loc, scale = property(lambda s: s.base_dist.base_dist.loc), property(lambda s: s.base_dist.base_dist.scale)

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        base = Normal(loc, scale, validate_args)
        super().__init__(base if base.batch_shape else base.expand((1,)), StickBreakingTransform(), validate_args)


class VonMises(Distribution):
    """Angles with a density in proportion to `exp(concentration cos(x - loc))`. The variance is the circular one."""

    loc: Tensor
    concentration: Tensor
    arg_constraints, support = {"loc": constraints.real, "concentration": constraints.positive}, constraints.real
    mean = mode = property(lambda self: self.loc)
    variance = statistic(lambda self: 1 - ct.special.i1e(self.concentration) / ct.special.i0e(self.concentration))

    def __init__(self, loc: Param, concentration: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, loc=loc, concentration=concentration)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        angles = self.loc.detach() + von_mises(self.concentration.expand(self._extended_shape(sample_shape)))
        return (angles - 2 * pi * (angles / (2 * pi)).round()).to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        fall = 2 * self.concentration * ((value - self.loc) / 2).sin().square()
        return -fall - (2 * pi * ct.special.i0e(self.concentration)).log()
