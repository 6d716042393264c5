"""The uniform distribution, and the continuous relatives of `Bernoulli` and `OneHotCategorical`."""

from __future__ import annotations

from math import inf, lgamma, log, nan, sqrt

import ctensor as ct
from ctensor import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import (
    Distribution,
    ExponentialFamily,
    Param,
    Shape,
    checked,
    exponential_noise,
    in_float64,
    open_uniform_noise,
    statistic,
)
from ctensor.distributions._combined import TransformedDistribution, of_base
from ctensor.distributions._discrete import BinaryChances, CategoryChances
from ctensor.distributions.transforms import ExpTransform, SigmoidTransform
from ctensor.distributions.utils import _softplus


class Uniform(Distribution):
    """Equally likely values from `low` up to `high`."""

    low: Tensor
    high: Tensor
    has_rsample = True
    arg_constraints = property(
        lambda s: {"low": constraints.less_than(s.high), "high": constraints.greater_than(s.low)}
    )
    support = constraints.dependent_property(
        lambda self: constraints.interval(self.low, self.high), is_discrete=False, event_dim=0
    )
    mean = property(lambda self: self.low / 2 + self.high / 2)
    mode = property(lambda self: ct.full_like(self.low, nan))
    stddev = property(lambda self: (self.high - self.low) / sqrt(12))
    variance = property(lambda self: self.stddev.square())

    def __init__(self, low: Param, high: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, low=low, high=high)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self._noise(ct.rand, self._extended_shape(sample_shape))).to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        inside = (value >= self.low) & (value <= self.high)
        return ct.where(inside, -self.entropy(), -inf).to(ct.result_type(value, self.low))

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


def log_mean_exp(t: Tensor, near: float = 0.004) -> Tensor:
    """`log(expm1(t) / t)`: the logarithm of the mean of exp(t x), for a uniform x in [0, 1]."""
    size, square = t.abs(), t.square()
    series = t / 2 + square * (1 / 24 - square * (1 / 2880 - square / 181440))
    return ct.where(size <= near, series, t.relu() + (-(-size).expm1() / size).log())


class ContinuousBernoulli(BinaryChances, ExponentialFamily):
    """Between 0 and 1, a density in proportion to `exp(logits * x)`. For `probs` within `lims`, series are used."""

    support, has_rsample = constraints.unit_interval, True
    _log_normaliser = property(lambda self: log_mean_exp(self.logits, self._near))

    def __init__(
        self,
        probs: Param | None = None,
        logits: Param | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        if len(lims) != 2 or not 0 < lims[0] <= lims[1] < 1:
            raise ValueError(f"ContinuousBernoulli: lims must be two rising numbers between 0 and 1, not {lims!r}")
        self._near = max(abs(log(p / (1 - p))) for p in lims)  # the same range, in logits
        self._declare_chances(probs, logits, validate_args)

    def _by_range(self, series: Tensor, closed_form: Tensor) -> Tensor:
        return ct.where(self.logits.abs() <= self._near, series, closed_form)

    @statistic
    def mean(self) -> Tensor:
        t = self.logits
        return self._by_range(0.5 + t * (1 / 12 - t * t * (1 / 720 - t * t / 30240)), -1 / (-t).expm1() - 1 / t)

    @statistic
    def variance(self) -> Tensor:
        t = self.logits
        return self._by_range(1 / 12 - t * t * (1 / 240 - t * t / 6048), t**-2 - (2 * (t / 2).sinh()) ** -2)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self._noise(open_uniform_noise, self._extended_shape(sample_shape))).to(self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        return self.logits * value - self._log_normaliser  # type: ignore[no-any-return]

    @checked
    @in_float64
    def cdf(self, value: Tensor) -> Tensor:
        x = value.clamp(0, 1)
        return x * (log_mean_exp(self.logits * x, self._near) - self._log_normaliser).exp()  # type: ignore[no-any-return]

    @in_float64
    def icdf(self, value: Tensor) -> Tensor:
        t, spread = self.logits, value * (1 - value)
        series = value + spread * t * (1 / 2 + t * ((1 - 2 * value) / 6 + t * (1 - 6 * spread) / 24))
        return self._by_range(series, (-value).log1p().logaddexp(value.log() + t) / t).clamp(0, 1)

    @in_float64
    def entropy(self) -> Tensor:
        return self._log_normaliser - self.logits * self.mean  # type: ignore[no-any-return]


class LogitRelaxedBernoulli(BinaryChances):
    """The logit of a `RelaxedBernoulli`, which is a logistic distribution."""

    support, has_rsample = constraints.real, True

    def __init__(
        self,
        temperature: Param,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._declare_chances(probs, logits, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self._noise(open_uniform_noise, self._extended_shape(sample_shape)).logit()
        return ((self.logits + noise) / self.temperature).to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        noise = value * self.temperature - self.logits
        return ct.as_tensor(self.temperature, dtype=noise.dtype).log() - _softplus(noise) - _softplus(-noise)


class ExpRelaxedCategorical(CategoryChances):
    """The logarithm of a `RelaxedOneHotCategorical`, which does not underflow."""

    support, has_rsample = constraints.real_vector, True

    def __init__(
        self,
        temperature: Param,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._declare_chances(probs, logits, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        waits = self._noise(exponential_noise, self._extended_shape(sample_shape))
        return ((self.logits - waits.log()) / self.temperature).log_softmax(-1).to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        size, scores = self._num_events, (self.logits - value * self.temperature).log_softmax(-1)
        # A temperature broadcasts against the logits, so a batch of them ends in a dim of size 1.
        share = ct.as_tensor(self.temperature, dtype=scores.dtype).log() * ((size - 1) / size)
        return (scores + share).sum(-1) + lgamma(size)  # type: ignore[no-any-return]


class Relaxed(TransformedDistribution):
    """A distribution that nears a discrete one as the `temperature` falls to 0."""

    temperature, probs, logits = of_base("temperature"), of_base("probs"), of_base("logits")
    has_rsample = True

    def __repr__(self) -> str:
        return type(self).__name__ + repr(self.base_dist).removeprefix(type(self.base_dist).__name__)


class RelaxedBernoulli(Relaxed):
    """The binary Concrete distribution, between 0 and 1."""

    arg_constraints, support = BinaryChances.arg_constraints, constraints.unit_interval

    def __init__(
        self,
        temperature: Param,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)


class RelaxedOneHotCategorical(Relaxed):
    """The Concrete, or Gumbel-softmax, distribution on the simplex."""

    arg_constraints, support = CategoryChances.arg_constraints, constraints.simplex

    def __init__(
        self,
        temperature: Param,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp().clamp(min=ct.finfo(x.dtype).tiny)  # at 0 the density has no value
