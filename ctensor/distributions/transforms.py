"""Differentiable maps, with their inverses and the determinants of their Jacobians."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import reduce
from math import log, prod
from typing import Any

import ctensor as ct
from ctensor import Size, Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import Distribution, Param, Shape
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.utils import (
    _diagonal,
    _padded,
    _softplus,
    _sum_rightmost,
    _triangle_size,
    broadcast_all,
    tril_matrix_to_vec,
    vec_to_tril_matrix,
)

__all__ = [
    "AbsTransform", "AffineTransform", "CatTransform", "ComposeTransform", "CorrCholeskyTransform",
    "CumulativeDistributionTransform", "ExpTransform", "IndependentTransform", "LowerCholeskyTransform",
    "PositiveDefiniteTransform", "PowerTransform", "ReshapeTransform", "SigmoidTransform", "SoftmaxTransform",
    "SoftplusTransform", "StackTransform", "StickBreakingTransform", "TanhTransform", "Transform", "identity_transform",
]  # fmt: skip


def _same(a: Any, b: Any) -> bool:
    return a is b or bool((a == b).all() if isinstance(a, Tensor) or isinstance(b, Tensor) else a == b)


def _with_event_dim(constraint: Constraint, event_dim: int) -> Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


class Transform:
    """A map from `domain` to `codomain`. A subclass defines `_call`, `_inverse` and `log_abs_det_jacobian`.

    With a `cache_size` of 1 it remembers its last argument and result, so that undoing that call is exact.
    """

    bijective: bool = False
    domain: Any
    codomain: Any
    _settings: tuple[str, ...] | None = None  # the attributes that equal transforms share; None compares identities

    def __init__(self, cache_size: int = 0) -> None:
        self._reset_cache(cache_size)
        super().__init__()

    def _reset_cache(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, not {cache_size!r}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = None, None

    @property
    def event_dim(self) -> int:
        """The number of dims of an event, if the map keeps that."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"{type(self).__name__} changes the event_dim: read that of its domain or codomain")
        return int(self.domain.event_dim)

    @property
    def inv(self) -> Transform:
        """The inverse, which shares the cache."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where a map of numbers rises, and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    def with_cache(self, cache_size: int = 1) -> Transform:
        """Return the same map with that size of cache."""
        if self._cache_size == cache_size:
            return self
        new = copy(self)
        new._reset_cache(cache_size)
        return new

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        pair = self._cached_x_y
        self._cached_x_y = pair = pair if pair[0] is x else (x, self._call(x))
        return pair[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        pair = self._cached_x_y
        self._cached_x_y = pair = pair if pair[1] is y else (self._inverse(y), y)
        return pair[0]

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define _call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define _inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """Return `log |det dy/dx|` for each event, given both ends."""
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian")

    def forward_shape(self, shape: Shape) -> Shape:
        """Return the shape of the result for an argument of this shape."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """Return the shape of the argument for a result of this shape."""
        return shape

    def __eq__(self, other: object) -> bool:
        if self._settings is None or type(other) is not type(self):
            return self is other
        return all(_same(getattr(self, name), getattr(other, name)) for name in self._settings)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _of_inverted(name: str) -> Any:
    return property(lambda self: getattr(self._inv, name))


class _InverseTransform(Transform):
    _settings = ("_inv",)
    domain, codomain = _of_inverted("codomain"), _of_inverted("domain")
    bijective, sign = _of_inverted("bijective"), _of_inverted("sign")
    forward_shape, inverse_shape = _of_inverted("inverse_shape"), _of_inverted("forward_shape")
    _call, _inverse = _of_inverted("_inv_call"), _of_inverted("__call__")
    inv = property(lambda self: self._inv)

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self._inv = transform

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv})"


# Maps of numbers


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


def _log_sech(x: Tensor) -> Tensor:
    return log(2) - x.logaddexp(-x)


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
        scale = self.scale if isinstance(self.scale, Tensor) else x.new_full((), self.scale, dtype=y.dtype)
        return _sum_rightmost(scale.abs().log().expand(self.forward_shape(x.shape)), self._event_dim)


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


# Maps of vectors and matrices


def _split(shape: Shape, event_dim: int) -> tuple[Size, Size]:
    if len(shape) < event_dim:
        raise ValueError(f"the shape {tuple(shape)} is too short for an event of {event_dim} dims")
    return Size(shape[: len(shape) - event_dim]), Size(shape[len(shape) - event_dim :])


def _sums_after(x: Tensor) -> Tensor:
    """For each element but the last, the sum of those that follow it."""
    return x[..., 1:].flip(-1).cumsum(-1).flip(-1)


class SoftmaxTransform(Transform):
    """`y = softmax(x)`, which is not one to one."""

    _settings, domain, codomain = (), constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Shape:
        _split(shape, 1)
        return shape

    inverse_shape = forward_shape


class StickBreakingTransform(Transform):
    """From n numbers to n + 1 probabilities: each takes a share of what is left. Zeros give equal ones."""

    _settings, domain, codomain, bijective = (), constraints.real_vector, constraints.simplex, True

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        return ct.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _logs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of the result, and of the share that each step leaves."""
        odds = x - self._offsets(x)
        left = -_softplus(odds)
        return _padded(-_softplus(-odds), 0, 1) + _padded(left.cumsum(-1), 1, 0), left

    def _call(self, x: Tensor) -> Tensor:
        return self._logs(x)[0].softmax(-1).clamp(min=ct.finfo(x.dtype).tiny)

    def _inverse(self, y: Tensor) -> Tensor:
        rest = _sums_after(y).clamp(min=ct.finfo(y.dtype).tiny)
        return y[..., :-1].log() - rest.log() + self._offsets(rest)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        logs, left = self._logs(x)
        return (logs[..., :-1] + left).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        return Size((*_split(shape, 1)[0], shape[-1] + 1))

    def inverse_shape(self, shape: Shape) -> Shape:
        return Size((*_split(shape, 1)[0], shape[-1] - 1))


class CorrCholeskyTransform(Transform):
    """From n (n - 1) / 2 numbers, whose tanh are partial correlations, to the Cholesky factor of a correlation."""

    _settings, domain, codomain, bijective = (), constraints.real_vector, constraints.corr_cholesky, True

    def _call(self, x: Tensor) -> Tensor:
        x = vec_to_tril_matrix(x, -1)
        length_left = _padded(_log_sech(x).tril(-1)[..., :-1].cumsum(-1), 1, 0).exp()
        return (x.tanh() + ct.eye(x.shape[-1], dtype=x.dtype, device=x.device)) * length_left

    def _inverse(self, y: Tensor) -> Tensor:
        rest = tril_matrix_to_vec(_padded(_sums_after(y.square()), 0, 1), -1)
        return (tril_matrix_to_vec(y, -1) * rest.rsqrt()).asinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        rows, columns = ct.tril_indices(y.shape[-1], y.shape[-1], -1, device=x.device)
        return (_log_sech(x) * (rows - columns + 1)).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        batch, (count,) = _split(shape, 1)
        return Size((*batch, *[_triangle_size(count, -1)] * 2))

    def inverse_shape(self, shape: Shape) -> Shape:
        batch, (rows, columns) = _split(shape, 2)
        if rows != columns:
            raise ValueError(f"CorrCholeskyTransform: the shape {tuple(shape)} is not that of square matrices")
        return Size((*batch, rows * (rows - 1) // 2))


class LowerCholeskyTransform(Transform):
    """Keeps the lower triangle of a matrix, with the exponential of its diagonal."""

    _settings, domain = (), constraints.independent(constraints.real, 2)
    codomain: Constraint = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + _diagonal(x).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + _diagonal(y).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """`y = L @ L.mT`, where L is the `LowerCholeskyTransform` of `x`."""

    _settings, domain, codomain = (), LowerCholeskyTransform.domain, constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(ct.linalg.cholesky(y))


class ReshapeTransform(Transform):
    """Gives events of `in_shape` the shape `out_shape`."""

    _settings, bijective = ("in_shape", "out_shape"), True
    domain = property(lambda self: constraints.independent(constraints.real, len(self.in_shape)))
    codomain = property(lambda self: constraints.independent(constraints.real, len(self.out_shape)))

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if prod(in_shape) != prod(out_shape):
            raise ValueError(f"ReshapeTransform: {tuple(in_shape)} and {tuple(out_shape)} differ in their sizes")

    @staticmethod
    def _replaced(shape: Shape, old: Shape, new: Shape) -> Shape:
        batch, event = _split(shape, len(old))
        if event != old:
            raise ValueError(f"ReshapeTransform: the shape {tuple(shape)} does not end in {tuple(old)}")
        return Size((*batch, *new))

    def forward_shape(self, shape: Shape) -> Shape:
        return self._replaced(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._replaced(shape, self.out_shape, self.in_shape)

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_split(x.shape, len(self.in_shape))[0])


# Maps that are made of others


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

    def _joined_constraint(self, parts: list[Constraint]) -> Constraint:
        return constraints.cat(parts, self.dim, self.lengths)

    def _pieces(self, x: Tensor) -> Sequence[Tensor]:
        return x.split(self.lengths, self.dim)
