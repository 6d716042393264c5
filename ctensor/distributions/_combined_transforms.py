"""Transforms that are made of others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import prod
from typing import Any

import ctensor as ct
from ctensor import Size, Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import Shape
from ctensor.distributions._transform import Transform, _split, _with_event_dim
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.utils import (
    _sum_rightmost,
)


class ComposeTransform(Transform):
    """Applies `parts` in order."""

    _settings = ("parts",)
    bijective: Any = property(lambda self: all(part.bijective for part in self.parts))
    sign = property(lambda self: prod(part.sign for part in self.parts))
    inv = property(lambda self: ComposeTransform([part.inv for part in reversed(self.parts)]))
    codomain = property(lambda self: self.inv.domain)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]

    @property
    def domain(self) -> Any:
        event_dim = 0
        for part in reversed(self.parts):
            event_dim = part.domain.event_dim + max(event_dim - part.codomain.event_dim, 0)
        return _with_event_dim(self.parts[0].domain, event_dim) if self.parts else constraints.real

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return reduce(lambda value, part: part(value), self.parts, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return reduce(lambda value, part: part.inv(value), reversed(self.parts), y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        event_dim, terms = self.domain.event_dim, []
        for count, part in enumerate(self.parts, 1):
            result, extra = y if count == len(self.parts) else part(x), event_dim - part.domain.event_dim
            terms.append(_sum_rightmost(part.log_abs_det_jacobian(x, result), extra))
            x, event_dim = result, part.codomain.event_dim + extra
        return reduce(ct.add, terms) if terms else ct.zeros_like(x)

    def forward_shape(self, shape: Shape) -> Shape:
        return reduce(lambda value, part: part.forward_shape(value), self.parts, shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return reduce(lambda value, part: part.inverse_shape(value), reversed(self.parts), shape)

    def __repr__(self) -> str:
        return f"ComposeTransform({', '.join(map(repr, self.parts))})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return "identity_transform" if self is identity_transform else super().__reduce_ex__(protocol)


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """Takes the last `reinterpreted_batch_ndims` batch dims of a transform as part of an event."""

    _settings = ("base_transform", "reinterpreted_batch_ndims")
    domain = property(lambda self: constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims))
    codomain = property(
        lambda self: constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)
    )
    bijective: Any = property(lambda self: self.base_transform.bijective)
    sign = property(lambda self: self.base_transform.sign)

    def __init__(self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        if reinterpreted_batch_ndims < 0:
            raise AssertionError(f"IndependentTransform: a negative number of dims, {reinterpreted_batch_ndims}")
        self.base_transform, self.reinterpreted_batch_ndims = base_transform, reinterpreted_batch_ndims

    def _call(self, x: Tensor) -> Tensor:
        _split(x.shape, self.domain.event_dim)
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        _split(y.shape, self.codomain.event_dim)
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Shape) -> Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"IndependentTransform({self.base_transform}, {self.reinterpreted_batch_ndims})"


class StackTransform(Transform):
    """Applies a transform to each index along `dim`."""

    _settings: tuple[str, ...] = ("transforms", "dim")
    _join: Any = staticmethod(ct.stack)
    bijective: Any = property(lambda self: all(part.bijective for part in self.transforms))
    domain = property(lambda self: self._joined_constraint([part.domain for part in self.transforms]))
    codomain = property(lambda self: self._joined_constraint([part.codomain for part in self.transforms]))

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim

    def _joined_constraint(self, parts: list[Constraint]) -> Constraint:
        return constraints.stack(parts, self.dim)

    def _pieces(self, x: Tensor) -> Sequence[Tensor]:
        return x.unbind(self.dim)

    def _each(self, *tensors: Tensor) -> Iterable[Any]:
        return zip(self.transforms, *map(self._pieces, tensors), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return self._join([part(piece) for part, piece in self._each(x)], self.dim)  # type: ignore[no-any-return]

    def _inverse(self, y: Tensor) -> Tensor:
        return self._join([part.inv(piece) for part, piece in self._each(y)], self.dim)  # type: ignore[no-any-return]

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        inner, dim = max(part.domain.event_dim for part in self.transforms), self.dim % x.ndim
        terms = [
            _sum_rightmost(part.log_abs_det_jacobian(a, b), inner - part.domain.event_dim)
            for part, a, b in self._each(x, y)
        ]
        is_one_event = dim >= x.ndim - inner
        return reduce(ct.add, terms) if is_one_event else self._join(terms, dim)

    def _joined_shape(self, shape: Shape, change: Callable[[Shape], Shape]) -> Shape:
        piece = list(shape)
        count = piece.pop(self.dim)
        piece = list(change(piece))
        piece.insert(self.dim % (len(piece) + 1), count)
        return Size(piece)

    def forward_shape(self, shape: Shape) -> Shape:
        return self._joined_shape(shape, self.transforms[0].forward_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._joined_shape(shape, self.transforms[0].inverse_shape)


class CatTransform(StackTransform):
    """Applies a transform to each run of `lengths` elements along `dim`."""

    _settings, _join = ("transforms", "dim", "lengths"), staticmethod(ct.cat)
    length = property(lambda self: sum(self.lengths))
    forward_shape, inverse_shape = Transform.forward_shape, Transform.inverse_shape

    def __init__(
        self, tseq: Iterable[Transform], dim: int = 0, lengths: Sequence[int] | None = None, cache_size: int = 0
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.transforms):
            raise AssertionError(f"CatTransform: {len(self.lengths)} lengths for {len(self.transforms)} transforms")

    def _joined_constraint(self, parts: list[Constraint]) -> Constraint:
        return constraints.cat(parts, self.dim, self.lengths)

    def _pieces(self, x: Tensor) -> Sequence[Tensor]:
        return x.split(self.lengths, self.dim)
