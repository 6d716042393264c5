"""Transforms that map each number alone."""

from __future__ import annotations

from typing import Any

import ctensor as ct
from ctensor import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import Distribution, Param, Shape
from ctensor.distributions._transform import Transform, _with_event_dim
from ctensor.distributions.utils import (
    _log_sech,
    _softplus,
    _sum_rightmost,
    broadcast_all,
)


class _Rising(Transform):
    _settings, domain, bijective, sign = (), constraints.real, True, 1


class ExpTransform(_Rising):
    """`y = exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


def _off_the_ends(y: Tensor) -> Tensor:
    return y.clamp(ct.finfo(y.dtype).tiny, 1 - ct.finfo(y.dtype).eps)


class SigmoidTransform(_Rising):
    """`y = sigmoid(x)`, kept away from 0 and 1 so that the inverse is finite."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _off_the_ends(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return _off_the_ends(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -_softplus(x) - _softplus(-x)


class SoftplusTransform(_Rising):
    """`y = log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return _softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -_softplus(-x)


class TanhTransform(_Rising):
    """`y = tanh(x)`. Results round to 1 from `x` = 9 in float32, so give it a cache if you undo it."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * _log_sech(x)


class AbsTransform(Transform):
    """`y = |x|`."""

    _settings, domain, codomain = (), constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class _Broadcasting(Transform):
    bijective = True

    def forward_shape(self, shape: Shape) -> Shape:
        settings = [getattr(self, name) for name in self._settings or ()]
        return ct.broadcast_shapes(tuple(shape), *(x.shape for x in settings if isinstance(x, Tensor)))

    inverse_shape = forward_shape


class PowerTransform(_Broadcasting):
    """`y = x ** exponent`."""

    _settings, domain, codomain = ("exponent",), constraints.positive, constraints.positive
    sign = property(lambda self: self.exponent.sign())

    def __init__(self, exponent: Param, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent.to(ct.result_type(y, self.exponent)))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        exponent = self.exponent.to(ct.result_type(x, self.exponent))
        return exponent.abs().log() + ct.xlogy(exponent - 1, x)


class AffineTransform(_Broadcasting):
    """`y = loc + scale * x`, on events of `event_dim` dims."""

    _settings = ("loc", "scale", "_event_dim")
    domain = codomain = property(lambda self: _with_event_dim(constraints.real, self._event_dim))

    def __init__(self, loc: Param, scale: Param, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    @property
    def sign(self) -> Any:
        return self.scale.sign() if isinstance(self.scale, Tensor) else int(self.scale > 0) - int(self.scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if isinstance(self.scale, Tensor):
            stretch = self.scale.abs().log()
        else:  # a number may not fit the dtype, where its logarithm does
            stretch = x.new_full((), self.scale, dtype=ct.float64).abs().log().to(y.dtype)
        return _sum_rightmost(stretch.expand(self.forward_shape(x.shape)), self._event_dim)


class CumulativeDistributionTransform(Transform):
    """`y = distribution.cdf(x)`, as copulas use it."""

    bijective, codomain, sign = True, constraints.unit_interval, 1
    domain = property(lambda self: self.distribution.support)

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)

    def forward_shape(self, shape: Shape) -> Shape:
        return ct.broadcast_shapes(tuple(shape), self.distribution.batch_shape)

    inverse_shape = forward_shape
