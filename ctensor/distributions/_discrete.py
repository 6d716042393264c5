"""Distributions of counts and categories."""

from __future__ import annotations

from math import inf, lgamma, nan, prod
from typing import cast

import ctensor as ct
from ctensor import Tensor
from ctensor._arguments import holds_everywhere
from ctensor._ops.sampling import log_standard_gamma
from ctensor.distributions import constraints
from ctensor.distributions._base import (
    Distribution,
    ExponentialFamily,
    Param,
    Shape,
    checked,
    exponential_noise,
    floating,
    in_float64,
)
from ctensor.distributions.utils import _log_beta, _padded, _softplus, _weighted, lazy_property, probs_to_logits


class Chances(Distribution):
    """Has either `probs` or `logits` as a parameter, and derives the other when it is asked for."""

    _param = property(lambda self: getattr(self, self._given))
    param_shape = property(lambda self: self._param.shape)

    def _choose(self, probs: Param | None, logits: Param | None) -> Param:
        if (probs is None) == (logits is None):
            raise ValueError(f"{type(self).__name__}: give either `probs` or `logits`, and not both")
        self._given = "logits" if probs is None else "probs"
        return cast(Param, logits if probs is None else probs)


class BinaryChances(Chances):
    """The chance of a success."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}

    def _declare_chances(
        self, probs: Param | None, logits: Param | None, validate_args: bool | None, **others: Param
    ) -> None:
        given = self._choose(probs, logits)
        self._declare(validate_args, **{self._given: given}, **others)

    @lazy_property
    def probs(self) -> Tensor:
        return self.logits.sigmoid()

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, is_binary=True)

    @property
    def _failure(self) -> Tensor:
        return 1 - self.probs if self._given == "probs" else (-self.logits).sigmoid()

    @property
    def _logs(self) -> tuple[Tensor, Tensor]:
        """The logarithms of the chances of success and of failure. Unlike `logits`, they are not clamped."""
        if self._given == "logits":
            return -_softplus(-self.logits), -_softplus(self.logits)
        p = self.probs
        return p.log().masked_fill(p == 0, -inf), (-p).log1p().masked_fill(p == 1, -inf)  # a zero gradient there

    def _log_chance(self, successes: Tensor, failures: Tensor) -> Tensor:
        """The logarithm of the probability of one sequence of trials."""
        log_success, log_failure = self._logs
        return _weighted(successes, log_success) + _weighted(failures, log_failure)


class Bernoulli(BinaryChances, ExponentialFamily):
    """1 with the probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    support, has_enumerate_support = constraints.boolean, True
    mean = property(lambda self: self.probs)
    mode = property(lambda self: (self.probs > 0.5).to(self._dtype).masked_fill(self.probs == 0.5, nan))
    variance = property(lambda self: self.probs * self._failure)

    def __init__(
        self, probs: Param | None = None, logits: Param | None = None, validate_args: bool | None = None
    ) -> None:
        self._declare_chances(probs, logits, validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        value = value if value.is_floating_point() else value.to(self._dtype)
        return self._log_chance(value, 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, self._failure)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ct.arange(2, dtype=self._dtype, device=self.probs.device), expand)


class Geometric(BinaryChances):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer
    mean = property(lambda self: self._failure / self.probs)
    mode = property(lambda self: ct.zeros_like(self.probs))
    variance = property(lambda self: self.mean / self.probs)

    def __init__(
        self, probs: Param | None = None, logits: Param | None = None, validate_args: bool | None = None
    ) -> None:
        self._declare_chances(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            self._require(constraints.positive, self.probs, "parameter probs")

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        waits = self._noise(exponential_noise, self._extended_shape(sample_shape))
        return (waits / -self._logs[1].detach()).floor().to(self._dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        log_success, log_failure = self._logs
        return log_success + _weighted(value, log_failure)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, self._failure) / self.probs


class Binomial(BinaryChances):
    """The number of successes in `total_count` trials."""

    total_count: Tensor
    arg_constraints = {"total_count": constraints.nonnegative_integer, **BinaryChances.arg_constraints}
    has_enumerate_support = True
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self.total_count), is_discrete=True, event_dim=0
    )
    mean = property(lambda self: self.total_count * self.probs)
    mode = property(lambda self: ((self.total_count + 1) * self.probs).floor().minimum(self.total_count))
    variance = property(lambda self: self.mean * self._failure)

    def __init__(
        self,
        total_count: Param = 1,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._declare_chances(probs, logits, validate_args, total_count=total_count)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        trials = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return ct.binomial(trials, self._in_float64().probs.detach()).to(self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - value
        orders = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orders + self._log_chance(value, failures)

    def _counts(self) -> Tensor:
        most = int(self.total_count.max()) if self.total_count.numel() else 0
        return ct.arange(most + 1, dtype=self._dtype, device=self.total_count.device)

    @in_float64
    def entropy(self) -> Tensor:
        counts = self._enumerated(self._counts(), False)
        logs = self.log_prob(counts.minimum(self.total_count)).masked_fill(counts > self.total_count, -inf)
        return -_weighted(logs.exp(), logs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        counts = self._counts()
        if not (self.total_count == counts[-1]).all():
            raise NotImplementedError("Binomial: enumerate_support needs one total_count for the whole batch")
        return self._enumerated(counts, expand)


class NegativeBinomial(BinaryChances):
    """The number of successes before `total_count` failures, which need not be whole."""

    total_count: Tensor
    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    _odds = property(lambda self: self.probs / self._failure if self._given == "probs" else self.logits.exp())
    mean = property(lambda self: self.total_count * self._odds)
    mode = property(lambda self: ((self.total_count - 1) * self._odds).floor().clamp(min=0))
    variance = property(lambda self: self.mean / self._failure)

    def __init__(
        self,
        total_count: Param,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._declare_chances(probs, logits, validate_args, total_count=total_count)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with ct.no_grad():
            log_success, log_failure = self._in_float64()._logs
            count = self.total_count.expand(self._extended_shape(sample_shape))
            rate = (log_standard_gamma(count) + log_success - log_failure).exp()
            return ct.poisson(rate.masked_fill(count == 0, 0)).to(self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        count = self.total_count
        orders = -_log_beta(count, value + 1) - (count + value).log()
        return orders.masked_fill(value == 0, 0) + self._log_chance(value, count)


class Poisson(ExponentialFamily):
    """Counts with the mean `rate`."""

    rate: Tensor
    arg_constraints, support = {"rate": constraints.nonnegative}, constraints.nonnegative_integer
    mean = variance = property(lambda self: self.rate)
    mode = property(lambda self: self.rate.floor())

    def __init__(self, rate: Param, validate_args: bool | None = None) -> None:
        self._declare(validate_args, rate=rate)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return ct.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        return _weighted(value, self.rate.log()) - self.rate - (value + 1).lgamma()


class CategoryChances(Chances):
    """The chances of the categories along the last dim. Both `probs` and `logits` are normalised."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _num_events = property(lambda self: self.param_shape[-1])

    def _declare_chances(self, probs: Tensor | None, logits: Tensor | None, validate_args: bool | None) -> None:
        x = self._choose(probs, logits)
        if not isinstance(x, Tensor) or not x.ndim:
            raise ValueError(f"{type(self).__name__}: `{self._given}` must be a tensor of at least one dim")
        x = floating(x)
        wide = ct.promote_types(x.dtype, ct.float32)
        x = x.log_softmax(-1) if probs is None else (x / x.sum(-1, keepdim=True, dtype=wide)).to(x.dtype)
        self._declare(validate_args, 1, **{self._given: x})
        if self._validate_args and probs is None and not holds_everywhere((x > -inf).any(-1)):
            raise ValueError(f"{type(self).__name__}: a row of the logits, of shape {tuple(x.shape)}, is all -inf")

    @lazy_property
    def probs(self) -> Tensor:
        return self.logits.softmax(-1)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs)

    @property
    def _log_probs(self) -> Tensor:
        """Unlike `logits`, they are not clamped."""
        return self.logits if self._given == "logits" else self.probs.log().masked_fill(self.probs == 0, -inf)

    def _draw_indices(self, sample_shape: Shape) -> Tensor:
        count, rows = prod(sample_shape), self.probs.detach().reshape(prod(self.batch_shape), self._num_events)
        drawn = rows.multinomial(count, True).t() if count else rows.new_empty(0, dtype=ct.int64)
        return drawn.reshape((*sample_shape, *self.batch_shape))

    def _log_prob_at(self, indices: Tensor) -> Tensor:
        shape = ct.broadcast_shapes(indices.shape, self.batch_shape)
        return self._log_probs.expand(*shape, -1).gather(-1, indices.expand(shape).unsqueeze(-1)).squeeze(-1)

    def _choice_entropy(self) -> Tensor:
        return -_weighted(self.probs, self._log_probs).sum(-1)


class Categorical(CategoryChances):
    """An index into the last dim of `probs`, or of `logits`. Neither need be normalised."""

    has_enumerate_support = True
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self._num_events - 1), is_discrete=True, event_dim=0
    )
    mean = variance = property(lambda self: self.probs.new_full(self.batch_shape, nan))
    mode = property(lambda self: self._param.argmax(-1))

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._declare_chances(probs, logits, validate_args)
        self._event_shape = ct.Size()

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._draw_indices(sample_shape)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_prob_at(value.long())

    def entropy(self) -> Tensor:
        return self._choice_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ct.arange(self._num_events, device=self.probs.device), expand)


class OneHotCategorical(CategoryChances):
    """A `Categorical` whose samples are vectors with a single 1."""

    support, has_enumerate_support = constraints.one_hot, True
    mean = property(lambda self: self.probs)
    mode = property(lambda self: self._one_hot(self._param.argmax(-1)))
    variance = property(lambda self: self.probs * (1 - self.probs))

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._declare_chances(probs, logits, validate_args)

    def _one_hot(self, indices: Tensor) -> Tensor:
        return (indices.unsqueeze(-1) == ct.arange(self._num_events, device=indices.device)).to(self._dtype)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._one_hot(self._draw_indices(sample_shape))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_prob_at(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._choice_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ct.eye(self._num_events, dtype=self._dtype, device=self.probs.device), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose `rsample` has the gradient of `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(CategoryChances):
    """How often each category occurs in `total_count` draws. `log_prob` takes the total from its value."""

    support = constraints.dependent_property(
        lambda self: constraints.multinomial(self.total_count), is_discrete=True, event_dim=1
    )
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("Multinomial: total_count must be one int for the whole batch")
        self.total_count = total_count
        self._declare_chances(probs, logits, validate_args)
        if self._validate_args and total_count < 0:
            raise ValueError(f"Multinomial: total_count must be at least 0, not {total_count}")

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        # Binomial draws split the total down a binary tree, so the cost does not grow with it.
        size = self._num_events
        levels = [_padded(self.probs.detach().double(), 0, (1 << (size - 1).bit_length()) - size)]
        while levels[-1].shape[-1] > 1:
            levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
        whole = levels.pop()
        counts = whole.new_full((*sample_shape, *whole.shape), self.total_count)
        for halves in reversed(levels):
            left = ct.binomial(counts, (halves[..., ::2] / whole).masked_fill(whole == 0, 0))
            counts, whole = ct.stack([left, counts - left], -1).flatten(-2), halves
        return counts[..., :size].to(self._dtype).contiguous()

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        return (value.sum(-1) + 1).lgamma() + (_weighted(value, self._log_probs) - (value + 1).lgamma()).sum(-1)

    @in_float64
    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(False)
        repeats = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._choice_entropy() - lgamma(self.total_count + 1) + repeats
