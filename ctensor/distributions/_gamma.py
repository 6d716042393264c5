"""The gamma distribution, and those that are made of gamma or exponential values."""

from __future__ import annotations

from math import inf, nan, pi, sqrt
from typing import Any

import ctensor as ct
from ctensor import Tensor
from ctensor._ops.sampling import dirichlet, log_standard_gamma
from ctensor.distributions import constraints
from ctensor.distributions._base import (
    Distribution,
    ExponentialFamily,
    Param,
    Shape,
    checked,
    exponential_noise,
    in_float64,
    inside_unit_interval,
    statistic,
)
from ctensor.distributions._combined import TransformedDistribution, of_base
from ctensor.distributions.transforms import AffineTransform, ExpTransform, PowerTransform, Transform
from ctensor.distributions.utils import _log_beta, _weighted, euler_constant


def _positive(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, constraints.positive)


def _above_zero(x: Tensor, dtype: ct.dtype) -> Tensor:
    """Round to `dtype`, but not to 0, where a density may be infinite."""
    return x.clamp(min=ct.finfo(dtype).tiny).to(dtype)


class Exponential(ExponentialFamily):
    """Waiting times with the mean `1 / rate`."""

    rate: Tensor
    arg_constraints, support, has_rsample = _positive("rate"), constraints.nonnegative, True
    mean = stddev = property(lambda self: self.rate.reciprocal())
    mode = property(lambda self: ct.zeros_like(self.rate))
    variance = property(lambda self: self.mean.square())

    def __init__(self, rate: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, rate=rate)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (self._noise(exponential_noise, self._extended_shape(sample_shape)) / self.rate).to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * value

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()


class Gamma(ExponentialFamily):
    """A density in proportion to `x ** (concentration - 1) * exp(-rate * x)`."""

    concentration: Tensor
    rate: Tensor
    arg_constraints, support, has_rsample = _positive("concentration", "rate"), constraints.nonnegative, True
    mean = property(lambda self: self.concentration / self.rate)
    mode = property(lambda self: (self.concentration - 1).clamp(min=0) / self.rate)
    variance = property(lambda self: self.mean / self.rate)

    def __init__(self, concentration: Param, rate: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, concentration=concentration, rate=rate)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        standard = log_standard_gamma(self.concentration.expand(self._extended_shape(sample_shape))).exp()
        return _above_zero(standard / self.rate, self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        a, rate = self.concentration, self.rate
        return _weighted(a - 1, value.log()) - rate * value + (a * rate.log() - a.lgamma())

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return ct.special.gammainc(self.concentration, self.rate * value)

    @in_float64
    def entropy(self) -> Tensor:
        a = self.concentration
        return a + a.lgamma() + (1 - a) * a.digamma() - self.rate.log()


class Chi2(Gamma):
    """The sum of `df` squared standard normals, where `df` need not be whole."""

    arg_constraints, df = _positive("df"), property(lambda self: self.concentration * 2)

    def __init__(self, df: Param, validate_args: bool | None = None) -> None:
        super().__init__(df * 0.5, 0.5, validate_args)


class InverseGamma(TransformedDistribution):
    """The reciprocal of a `Gamma(concentration, rate)`."""

    arg_constraints, support = Gamma.arg_constraints, constraints.positive
    concentration, rate = of_base("concentration"), of_base("rate")
    mean = property(lambda s: (s.rate / (s.concentration - 1)).masked_fill(s.concentration <= 1, inf))
    mode = property(lambda s: s.rate / (s.concentration + 1))
    variance = property(lambda s: (s.mean.square() / (s.concentration - 2)).masked_fill(s.concentration <= 2, inf))

    def __init__(self, concentration: Param, rate: Param, validate_args: bool | None = None) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return ct.special.gammaincc(self.concentration, self.rate / value)

    @in_float64
    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + 2 * (self.rate.log() - self.concentration.digamma())  # type: ignore[no-any-return]


class Dirichlet(ExponentialFamily):
    """Points on the simplex, with a density in proportion to `prod(x ** (concentration - 1))`."""

    concentration: Tensor
    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support, has_rsample = constraints.simplex, True
    _total = property(lambda self: self.concentration.sum(-1, keepdim=True))
    _mean_logs = property(lambda self: self.concentration.digamma() - self._total.digamma())
    _log_normaliser = property(lambda self: self.concentration.lgamma().sum(-1) - self._total.squeeze(-1).lgamma())
    mean = property(lambda self: self.concentration / self._total)
    variance = statistic(lambda self: self.mean * (1 - self.mean) / (self._total + 1))

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        self._declare(validate_args, 1, concentration=concentration)

    @property
    def mode(self) -> Tensor:
        a = self.concentration
        excess, corner = (a - 1).clamp(min=0), a.argmax(-1, keepdim=True) == ct.arange(a.shape[-1], device=a.device)
        has_peak = (a > 1).any(-1, keepdim=True) | (a == 1).all(-1, keepdim=True)
        return ct.where(has_peak, excess / excess.sum(-1, keepdim=True), corner)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        return _weighted(self.concentration - 1, value.log()).sum(-1) - self._log_normaliser  # type: ignore[no-any-return]

    @in_float64
    def entropy(self) -> Tensor:
        return self._log_normaliser - ((self.concentration - 1) * self._mean_logs).sum(-1)  # type: ignore[no-any-return]


class Beta(ExponentialFamily):
    """A density in proportion to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`."""

    concentration1: Tensor
    concentration0: Tensor
    arg_constraints = _positive("concentration1", "concentration0")
    support, has_rsample = constraints.unit_interval, True
    _dirichlet = property(lambda self: Dirichlet(ct.stack([self.concentration1, self.concentration0], -1), False))
    mean = property(lambda self: self.concentration1 / (self.concentration1 + self.concentration0))
    mode = property(lambda self: self._dirichlet.mode[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])

    def __init__(self, concentration1: Param, concentration0: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, concentration1=concentration1, concentration0=concentration0)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        first, second = (log_standard_gamma(a.expand(shape)) for a in (self.concentration1, self.concentration0))
        return inside_unit_interval((first - second).sigmoid(), self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return _weighted(a - 1, value.log()) + _weighted(b - 1, (-value).log1p()) - _log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()  # type: ignore[no-any-return]


class FisherSnedecor(Distribution):
    """The F distribution: the ratio of two chi-squared values, each over its degrees of freedom."""

    df1: Tensor
    df2: Tensor
    arg_constraints, support, has_rsample = _positive("df1", "df2"), constraints.positive, True
    mean = property(lambda s: (s.df2 / (s.df2 - 2)).masked_fill(s.df2 <= 2, nan))
    mode = property(lambda s: ((s.df1 - 2) / s.df1 * s.df2 / (s.df2 + 2)).masked_fill(s.df1 <= 2, nan))
    variance = property(
        lambda s: (2 * s.mean.square() * (s.df1 + s.df2 - 2) / s.df1 / (s.df2 - 4)).masked_fill(s.df2 <= 4, nan)
    )

    def __init__(self, df1: Param, df2: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, df1=df1, df2=df2)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        first, second = (log_standard_gamma(df.expand(shape) / 2) - df.double().log() for df in (self.df1, self.df2))
        return _above_zero((first - second).exp(), self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        a, b = self.df1 / 2, self.df2 / 2
        return _weighted(a - 1, value.log()) - (a + b) * (value * a / b).log1p() + (a * (a / b).log() - _log_beta(a, b))


class OfExponential(TransformedDistribution):
    """A transform of a standard exponential value. The base and the transforms follow the parameters."""

    has_rsample = True
    base_dist: Any = property(lambda self: Exponential(ct.ones_like(getattr(self, self._batched[0])), False))
    transforms: Any
    cdf = checked(TransformedDistribution.cdf)


class Gumbel(OfExponential):
    """The distribution of maxima, with the cdf `exp(-exp(-(x - loc) / scale))`."""

    loc: Tensor
    scale: Tensor
    arg_constraints, support = {"loc": constraints.real, "scale": constraints.positive}, constraints.real
    transforms = property(lambda self: [ExpTransform().inv, AffineTransform(self.loc, -self.scale)])
    mean = property(lambda self: self.loc + euler_constant * self.scale)
    mode = property(lambda self: self.loc)
    stddev = property(lambda self: pi / sqrt(6) * self.scale)
    variance = property(lambda self: self.stddev.square())

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, loc=loc, scale=scale)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        z = (self.loc - value) / self.scale
        return z - z.exp() - self.scale.log()

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return (-((self.loc - value) / self.scale).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(-value.log())

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)


class Pareto(OfExponential):
    """From `scale` up, with the survival function `(scale / x) ** alpha`."""

    scale: Tensor
    alpha: Tensor
    arg_constraints = _positive("alpha", "scale")
    support = constraints.dependent_property(
        lambda self: constraints.greater_than_eq(self.scale), is_discrete=False, event_dim=0
    )
    base_dist = property(lambda self: Exponential(self.alpha, False))
    transforms = property(lambda self: [ExpTransform(), AffineTransform(0, self.scale)])
    mean = property(lambda s: (s.scale * s.alpha / (s.alpha - 1)).masked_fill(s.alpha <= 1, inf))
    mode = property(lambda s: s.scale)
    variance = property(lambda s: (s.mean.square() / (s.alpha * (s.alpha - 2))).masked_fill(s.alpha <= 2, inf))

    def __init__(self, scale: Param, alpha: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, scale=scale, alpha=alpha)

    def entropy(self) -> Tensor:
        return self.scale.log() - self.alpha.log() + 1 + 1 / self.alpha


class Weibull(OfExponential):
    """Lifetimes with the survival function `exp(-(x / scale) ** concentration)`."""

    scale: Tensor
    concentration: Tensor
    arg_constraints, support = _positive("scale", "concentration"), constraints.positive
    concentration_reciprocal = property(lambda self: 1 / self.concentration)
    transforms = property(lambda self: [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)])
    mean = statistic(lambda s: s.scale * (1 + 1 / s.concentration).lgamma().exp())
    mode = property(lambda s: s.scale * (1 - 1 / s.concentration).clamp(min=0) ** (1 / s.concentration))
    variance = statistic(lambda s: s.scale.square() * (1 + 2 / s.concentration).lgamma().exp() - s.mean.square())

    def __init__(self, scale: Param, concentration: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, scale=scale, concentration=concentration)

    def _forward(self, x: Tensor) -> Tensor:
        return _above_zero(super()._forward(x), self._dtype).masked_fill(x == 0, 0)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        k, z = self.concentration, value / self.scale
        return _weighted(k - 1, z.log()) - z**k + (k / self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._require(constraints.nonnegative, value, "value")  # unlike the support, with 0
        return in_float64(TransformedDistribution.cdf)(self, value)

    def entropy(self) -> Tensor:
        return euler_constant * (1 - 1 / self.concentration) + (self.scale / self.concentration).log() + 1


class _ExponentialCdf(Transform):
    """`y = 1 - exp(-x)`."""

    _settings, domain, codomain, bijective, sign = (), constraints.positive, constraints.unit_interval, True, 1

    def _call(self, x: Tensor) -> Tensor:
        return -(-x).expm1()

    def _inverse(self, y: Tensor) -> Tensor:
        return -(-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -x


class Kumaraswamy(OfExponential):
    """Between 0 and 1, with the survival function `(1 - x ** concentration1) ** concentration0`."""

    concentration1: Tensor
    concentration0: Tensor
    arg_constraints, support = Beta.arg_constraints, constraints.unit_interval
    base_dist = property(lambda self: Exponential(self.concentration0, False))
    transforms = property(lambda self: [_ExponentialCdf(), PowerTransform(1 / self.concentration1)])
    mean = statistic(lambda self: self._moment(1))
    variance = statistic(lambda self: self._moment(2) - self._moment(1).square())

    def __init__(self, concentration1: Param, concentration0: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, concentration1=concentration1, concentration0=concentration0)

    def _moment(self, order: int) -> Tensor:
        return self.concentration0 * _log_beta(1 + order / self.concentration1, self.concentration0).exp()

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill((a < 1) | (b < 1), nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return inside_unit_interval(super().rsample(sample_shape), self._dtype)

    sample = Distribution.sample

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        a, b, logarithm = self.concentration1, self.concentration0, value.log()
        rest = _weighted(b - 1, (-(a * logarithm).expm1()).log())
        return _weighted(a - 1, logarithm) + rest + (a * b).log()

    @in_float64
    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + euler_constant) - (a * b).log()
