"""Distributions that are made of others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import ctensor as ct
from ctensor import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import Distribution, Shape, checked, clash
from ctensor.distributions._discrete import Categorical
from ctensor.distributions._transform import _with_event_dim
from ctensor.distributions.transforms import ComposeTransform, Transform
from ctensor.distributions.utils import _sum_rightmost


def of_base(name: str) -> Any:
    """A property that is that of `base_dist`."""
    return property(lambda self: getattr(self.base_dist, name))


class Independent(Distribution):
    """Takes the last `reinterpreted_batch_ndims` batch dims of a distribution as part of an event."""

    arg_constraints, _batched = {}, ("base_dist",)
    has_rsample, mean, mode, variance = of_base("has_rsample"), of_base("mean"), of_base("mode"), of_base("variance")
    has_enumerate_support: Any = property(
        lambda s: not s.reinterpreted_batch_ndims and s.base_dist.has_enumerate_support
    )
    support = constraints.dependent_property(
        lambda s: _with_event_dim(s.base_dist.support, s.base_dist.support.event_dim + s.reinterpreted_batch_ndims)
    )

    def __init__(
        self, base_distribution: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        batch, shape = base_distribution.batch_shape, base_distribution._extended_shape()
        if not 0 <= reinterpreted_batch_ndims <= len(batch):
            raise ValueError(f"Independent: the batch shape {tuple(batch)} lacks {reinterpreted_batch_ndims} dims")
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        split = len(batch) - reinterpreted_batch_ndims
        super().__init__(shape[:split], shape[split:], validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            return super().enumerate_support(expand)
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


def _complement_where_falling(probability: Tensor, transforms: Sequence[Transform]) -> Tensor:
    sign = ComposeTransform(transforms).sign
    if isinstance(sign, Tensor):
        return ct.where(sign < 0, 1 - probability, probability)
    return 1 - probability if sign < 0 else probability


class TransformedDistribution(Distribution):
    """The distribution of samples that have gone through a transform, or a list of them."""

    arg_constraints: Any = {}
    _batched: tuple[str, ...] = ("base_dist",)
    has_rsample = of_base("has_rsample")

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = list(transforms) if isinstance(transforms, list | tuple) else [cast(Transform, transforms)]
        if not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError(f"transforms must be a Transform or a list of them, not {transforms!r}")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        own_dims, needed = len(base.event_shape), whole.domain.event_dim
        if len(base._extended_shape()) < needed:
            raise ValueError(f"the transforms need {needed} dims, but a sample has {tuple(base._extended_shape())}")
        shape = whole.forward_shape(base._extended_shape())
        if (source := tuple(whole.inverse_shape(shape))) != base._extended_shape():
            base = base.expand(source[: len(source) - own_dims])
        self.base_dist = Independent(base, needed - own_dims) if needed > own_dims else base
        split = len(shape) - whole.codomain.event_dim - max(own_dims - needed, 0)
        super().__init__(shape[:split], shape[split:], validate_args)

    @constraints.dependent_property(is_discrete=False)  # type: ignore[untyped-decorator]
    def support(self) -> Any:
        last = self.transforms[-1].codomain if self.transforms else self.base_dist.support
        return _with_event_dim(last, max(len(self.event_shape), last.event_dim))

    def _forward(self, x: Tensor) -> Tensor:
        for part in self.transforms:
            x = part(x)
        return x

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with ct.no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        event_dim, stretch = len(self.event_shape), cast(Tensor, 0.0)
        for part in reversed(self.transforms):
            x, extra = part.inv(value), event_dim - part.codomain.event_dim
            stretch = stretch + _sum_rightmost(part.log_abs_det_jacobian(x, value), extra)
            value, event_dim = x, part.domain.event_dim + extra
        return _sum_rightmost(self.base_dist.log_prob(value), event_dim - len(self.base_dist.event_shape)) - stretch

    def cdf(self, value: Tensor) -> Tensor:
        below = self.base_dist.cdf(ComposeTransform(self.transforms).inv(value))
        return _complement_where_falling(below, self.transforms)

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(_complement_where_falling(value, self.transforms)))


class MixtureSameFamily(Distribution):
    """A mixture of the components along the last batch dim of a distribution, weighted by a `Categorical`."""

    arg_constraints, _batched = {}, ("_mixture_distribution", "_component_distribution")
    mixture_distribution = property(lambda self: self._mixture_distribution)
    component_distribution = property(lambda self: self._component_distribution)
    support = constraints.dependent_property(
        lambda s: constraints.MixtureSameFamilyConstraint(s.component_distribution.support)
    )

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        weights, parts = mixture_distribution, component_distribution
        if not (isinstance(weights, Categorical) and isinstance(parts, Distribution)):
            raise ValueError("MixtureSameFamily: expected a Categorical, and a Distribution of the components")
        own, theirs = tuple(weights.param_shape), tuple(parts.batch_shape)
        if clash(own, theirs) or own[-1:] != theirs[-1:]:
            raise ValueError(f"MixtureSameFamily: weights of shape {own} do not suit components of shape {theirs}")
        shape = ct.broadcast_shapes(own, theirs)
        self._mixture_distribution = weights
        self._component_distribution = parts if shape == theirs else parts.expand(shape)
        super().__init__(shape[:-1], parts.event_shape, validate_args)

    @property
    def _dim(self) -> int:
        """Where the components lie."""
        return -1 - len(self.event_shape)

    def _average(self, x: Tensor) -> Tensor:
        weights = self._mixture_distribution.probs
        return (weights.reshape(*weights.shape, *[1] * len(self.event_shape)) * x).sum(self._dim)

    @property
    def mean(self) -> Tensor:
        return self._average(self._component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self._component_distribution
        return self._average(parts.variance + (parts.mean - self.mean.unsqueeze(self._dim)).square())

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        weights = self._mixture_distribution
        chosen = (weights if weights.batch_shape == self.batch_shape else weights.expand(self.batch_shape)).sample(
            sample_shape
        )
        index = chosen.reshape(*chosen.shape, *[1] * -self._dim)
        return self._component_distribution.sample(sample_shape).take_along_dim(index, self._dim).squeeze(self._dim)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        each = self._component_distribution.log_prob(value.unsqueeze(self._dim))
        return (each + self._mixture_distribution._log_probs).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return (self._component_distribution.cdf(value.unsqueeze(self._dim)) * self._mixture_distribution.probs).sum(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamily({self._mixture_distribution}, {self._component_distribution})"
