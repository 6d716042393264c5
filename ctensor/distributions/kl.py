"""Kullback-Leibler divergences, by a registry of pairs of classes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cache
from itertools import product
from math import inf, pi, sqrt
from typing import Any, TypeVar

import ctensor as ct
from ctensor import Tensor
from ctensor.distributions._base import Distribution, ExponentialFamily
from ctensor.distributions._bounded import ContinuousBernoulli, Uniform, log_mean_exp
from ctensor.distributions._combined import Independent, TransformedDistribution
from ctensor.distributions._discrete import Bernoulli, Binomial, Categorical, Geometric, OneHotCategorical, Poisson
from ctensor.distributions._gamma import Beta, Dirichlet, Exponential, Gamma, Gumbel, Pareto
from ctensor.distributions._location_scale import LOG_ROOT_TWO_PI, Cauchy, HalfCauchy, HalfNormal, Laplace, Normal
from ctensor.distributions._multivariate import LowRankMultivariateNormal, MultivariateNormal, Wishart
from ctensor.distributions.utils import _diagonal, _log_beta, _sum_rightmost, _weighted, euler_constant

__all__ = ["kl_divergence", "register_kl"]

_Formula = Callable[[Any, Any], Any]
_Rule = TypeVar("_Rule", bound=_Formula)
_KL_REGISTRY: dict[tuple[type, type], _Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """A decorator for the function that gives `kl_divergence(p, q)` for these classes and their subclasses."""
    if not all(isinstance(cls, type) and issubclass(cls, Distribution) for cls in (type_p, type_q)):
        raise TypeError(f"register_kl: expected two subclasses of Distribution, not {type_p!r} and {type_q!r}")

    def register(rule: _Rule) -> _Rule:
        _KL_REGISTRY[type_p, type_q] = rule
        _find_rule.cache_clear()
        return rule

    return register


@cache
def _find_rule(type_p: type, type_q: type) -> _Formula:
    """The most specific rule. If two are so for one argument each, the first argument decides."""
    pairs = [pair for pair in product(type_p.__mro__, type_q.__mro__) if pair in _KL_REGISTRY]
    if not pairs:
        raise NotImplementedError(f"no KL divergence is registered for {type_p.__name__} and {type_q.__name__}")
    for_q = min(pairs, key=lambda pair: type_q.__mro__.index(pair[1]))
    if _KL_REGISTRY[for_q] is not _KL_REGISTRY[pairs[0]]:
        advice = f"register_kl({pairs[0][0].__name__}, {for_q[1].__name__})"
        warnings.warn(f"kl_divergence is ambiguous here: settle it with {advice}", RuntimeWarning, stacklevel=3)
    return _KL_REGISTRY[pairs[0]]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the mean of `p.log_prob(x) - q.log_prob(x)` under `p`, for each pair in the broadcast batch."""
    return _find_rule(type(p), type(q))(p, q)  # type: ignore[no-any-return,arg-type]


def _precise(type_p: type, type_q: type, only_for_16_bits: bool = False) -> Callable[[_Rule], _Rule]:
    """Register a formula whose terms cancel or overflow, to be computed in float64."""

    def register(formula: _Rule) -> _Rule:
        @register_kl(type_p, type_q)
        def rule(p: Any, q: Any) -> Any:
            if only_for_16_bits and not (p._has_16_bits or q._has_16_bits):
                return formula(p, q)
            return formula(p._in_float64(), q._in_float64()).to(ct.promote_types(p._dtype, q._dtype))

        return formula

    return register


def _batch_of(p: Distribution, q: Distribution) -> ct.Size:
    if p.event_shape != q.event_shape:
        raise ValueError(f"kl_divergence: the event shapes {tuple(p.event_shape)} and {tuple(q.event_shape)} differ")
    return ct.broadcast_shapes(p.batch_shape, q.batch_shape)


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    """For a `p` that reaches where `q` does not."""
    return getattr(p, p._batched[0]).new_full(_batch_of(p, q), inf, dtype=ct.promote_types(p._dtype, q._dtype))  # type: ignore[no-any-return]


# Distributions of other distributions


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: Any, q: Any) -> Any:
    if type(p) is not type(q):
        raise NotImplementedError(f"no KL divergence is registered for {type(p).__name__} and {type(q).__name__}")
    theirs = q._natural_params
    return q._log_normalizer(*theirs) - p._tangent_at(theirs)


@register_kl(Independent, Independent)
def _independent(p: Any, q: Any) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: the two reinterpret different numbers of batch dims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: Any, q: Any) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("kl_divergence: the two have different transforms or event shapes")
    if not all(part.bijective for part in p.transforms):
        raise NotImplementedError("kl_divergence: a transform that is not one to one changes the divergence")
    return kl_divergence(p.base_dist, q.base_dist)


# Counts and categories


def _relative(weight: Tensor, own: Tensor, other: Tensor) -> Tensor:
    return _weighted(weight, own) - _weighted(weight, other)


@_precise(Bernoulli, Bernoulli)
def _one_trial(p: Any, q: Any) -> Tensor:
    (own_success, own_failure), (success, failure) = p._logs, q._logs
    return _relative(p.probs, own_success, success) + _relative(p._failure, own_failure, failure)


@_precise(Binomial, Binomial)
def _binomial(p: Any, q: Any) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("kl_divergence: no closed form where q has the larger total_count")
    return _weighted(p.total_count, _one_trial(p, q)).masked_fill(p.total_count > q.total_count, inf)


@_precise(Categorical, Categorical, only_for_16_bits=True)
@_precise(OneHotCategorical, OneHotCategorical, only_for_16_bits=True)
def _categorical(p: Any, q: Any) -> Tensor:
    if p._num_events != q._num_events:
        raise RuntimeError(f"kl_divergence: the numbers of categories, {p._num_events} and {q._num_events}, differ")
    return _weighted(p.probs, (p._log_probs - q._log_probs).masked_fill(p.probs == 0, 0)).sum(-1)


_precise(Geometric, Geometric)(lambda p, q: _one_trial(p, q) / p.probs)
_precise(Poisson, Poisson)(lambda p, q: _relative(p.rate, p.rate.log(), q.rate.log()) + (q.rate - p.rate))
_precise(Bernoulli, Poisson)(lambda p, q: q.rate - _weighted(p.probs, q.rate.log()) - p.entropy())
register_kl(Poisson, Bernoulli)(_infinite)
register_kl(Poisson, Binomial)(_infinite)


# Vectors and matrices


@_precise(Dirichlet, Dirichlet)
def _dirichlet(p: Any, q: Any) -> Any:
    _batch_of(p, q)  # refuses events of different sizes
    return q._log_normaliser - p._log_normaliser + ((p.concentration - q.concentration) * p._mean_logs).sum(-1)


@_precise(Wishart, Wishart)
def _wishart(p: Any, q: Any) -> Any:
    return q._cross_entropy(p._mean_half_log_det, p.df * q._trace_against(p._unbroadcasted_scale_tril)) - p.entropy()


def _normal_vectors(p: Any, q: Any) -> Any:
    batch = _batch_of(p, q)
    # The trace of q's precision times p's covariance: over the columns of p's factor, and then over its diagonal.
    own_batch = ct.broadcast_shapes(p._factor.shape[:-2], q._half_log_det.shape)
    trace = q._squared_distance(p._factor.expand(*own_batch, -1, -1).movedim(-1, 0)).sum(0)
    if isinstance(p, LowRankMultivariateNormal):
        is_low_rank = isinstance(q, LowRankMultivariateNormal)
        precisions = 1 / q._diag - q._correction.square().sum(-2) if is_low_rank else _diagonal(q.precision_matrix)
        trace = trace + (p._diag * precisions).sum(-1)
    distance = q._squared_distance((p.loc - q.loc).expand(*batch, -1))
    return (trace + distance - p.event_shape[0]) / 2 + (q._half_log_det - p._half_log_det)


for _pair in product((MultivariateNormal, LowRankMultivariateNormal), repeat=2):
    register_kl(*_pair)(_normal_vectors)


# Numbers. The divergence is a cross-entropy less an entropy. Each q's log density is linear in a few functions of x, so
# its cross-entropy needs only their means under p.

_Table = dict[type, Callable[..., Any]]


def _uniform_mean_log(low: Tensor, high: Tensor) -> Tensor:
    return (_weighted(high, high.log()) - _weighted(low, low.log())) / (high - low) - 1


def _normal_mean_distance(p: Any, centre: Tensor) -> Any:
    z = (p.loc - centre) / p.scale
    return p.scale * (sqrt(2 / pi) * (z.square() / -2).exp() + z * (z * sqrt(0.5)).erf())


_MEAN_LOG: _Table = {
    Beta: lambda p: p._dirichlet._mean_logs[..., 0],
    Exponential: lambda p: -euler_constant - p.rate.log(),
    Gamma: lambda p: p.concentration.digamma() - p.rate.log(),
    Pareto: lambda p: p.scale.log() + 1 / p.alpha,
    Uniform: lambda p: _uniform_mean_log(p.low, p.high),
}
_MEAN_LOG_COMPLEMENT: _Table = {
    Beta: lambda p: p._dirichlet._mean_logs[..., 1],
    Uniform: lambda p: _uniform_mean_log(1 - p.high, 1 - p.low),
}
_LOG_MEAN_DECAY: _Table = {  # of exp(-t x), for t > 0
    Exponential: lambda p, t: -(t / p.rate).log1p(),
    Gamma: lambda p, t: -p.concentration * (t / p.rate).log1p(),
    Gumbel: lambda p, t: (1 + t * p.scale).lgamma() - t * p.loc,
    Normal: lambda p, t: (t * p.scale).square() / 2 - t * p.loc,
    Uniform: lambda p, t: log_mean_exp(t * (p.low - p.high)) - t * p.low,
}
_MEAN_DISTANCE: _Table = {
    Laplace: lambda p, centre: (p.loc - centre).abs() + p.scale * (-(p.loc - centre).abs() / p.scale).exp(),
    Normal: _normal_mean_distance,
}
_RANGES: _Table = {
    **dict.fromkeys((Normal, Gumbel, Laplace), lambda p: (-inf, inf)),
    **dict.fromkeys((Exponential, Gamma), lambda p: (0, inf)),
    **dict.fromkeys((Beta, ContinuousBernoulli), lambda p: (0, 1)),
    Pareto: lambda p: (p.scale, inf),
    Uniform: lambda p: (p.low, p.high),
}


def _of(table: _Table, p: Any, *arguments: Tensor) -> Any:
    return next(table[cls] for cls in type(p).__mro__ if cls in table)(p, *arguments)


def _against_normal(p: Any, q: Any) -> Any:
    return (p.variance + (p.mean - q.loc).square()) / (2 * q.variance) + q.scale.log() + LOG_ROOT_TWO_PI


def _against_gamma(p: Any, q: Any) -> Any:
    a = q.concentration
    return q.rate * p.mean - (a - 1) * _of(_MEAN_LOG, p) + a.lgamma() - a * q.rate.log()


def _against_beta(p: Any, q: Any) -> Any:
    a, b = q.concentration1, q.concentration0
    return _log_beta(a, b) - (a - 1) * _of(_MEAN_LOG, p) - (b - 1) * _of(_MEAN_LOG_COMPLEMENT, p)


def _against_gumbel(p: Any, q: Any) -> Any:
    return (p.mean - q.loc) / q.scale + (q.loc / q.scale + _of(_LOG_MEAN_DECAY, p, 1 / q.scale)).exp() + q.scale.log()


_UNBOUNDED_BELOW = (Normal, Gumbel, Laplace)
_UNBOUNDED = (*_UNBOUNDED_BELOW, Exponential, Gamma, Pareto)
# For each q: its cross-entropy, the classes of p that have the means for it, and those that never lie within its range.
_CROSS_ENTROPIES: dict[type, tuple[_Formula, Any, Any]] = {
    Normal: (_against_normal, _RANGES, ()),
    Gumbel: (_against_gumbel, _LOG_MEAN_DECAY, ()),
    Laplace: (lambda p, q: _of(_MEAN_DISTANCE, p, q.loc) / q.scale + (2 * q.scale).log(), _MEAN_DISTANCE, ()),
    Exponential: (lambda p, q: q.rate * p.mean - q.rate.log(), _RANGES, _UNBOUNDED_BELOW),
    Gamma: (_against_gamma, _MEAN_LOG, _UNBOUNDED_BELOW),
    Pareto: (
        lambda p, q: (q.alpha + 1) * _of(_MEAN_LOG, p) - q.alpha * q.scale.log() - q.alpha.log(),
        _MEAN_LOG,
        (*_UNBOUNDED_BELOW, ContinuousBernoulli),
    ),
    Beta: (_against_beta, _MEAN_LOG_COMPLEMENT, _UNBOUNDED),
    ContinuousBernoulli: (lambda p, q: q._log_normaliser - q.logits * p.mean, _RANGES, _UNBOUNDED),
    Uniform: (lambda p, q: q.entropy(), _RANGES, _UNBOUNDED),
}


def _by_cross_entropy(cross_entropy: _Formula, is_same_class: bool) -> _Formula:
    def formula(p: Any, q: Any) -> Any:
        (low, high), (lowest, highest) = _of(_RANGES, p), _of(_RANGES, q)
        entropy = cross_entropy(p, p) if is_same_class else p.entropy()  # so that equal ones give exactly 0
        divergence = cross_entropy(p, q) - entropy
        return divergence.masked_fill(ct.as_tensor((low < lowest) | (high > highest), device=divergence.device), inf)

    return formula


for _q, (_cross_entropy, _served, _outside) in _CROSS_ENTROPIES.items():
    for _p in _served:
        _precise(_p, _q)(_by_cross_entropy(_cross_entropy, _p is _q))
    for _p in _outside:
        register_kl(_p, _q)(_infinite)


@_precise(Normal, Normal, only_for_16_bits=True)
def _normal(p: Any, q: Any) -> Any:
    log_ratio = 2 * (p.scale / q.scale).log()
    return (log_ratio.expm1() - log_ratio + ((p.loc - q.loc) / q.scale).square()) / 2


@_precise(Cauchy, Cauchy)
def _cauchy(p: Any, q: Any) -> Any:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


for _half in (HalfNormal, HalfCauchy):
    register_kl(_half, _half)(lambda p, q: kl_divergence(p.base_dist, q.base_dist))
