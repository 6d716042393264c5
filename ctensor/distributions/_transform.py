"""The base class of transforms, and the inverse of one."""

from __future__ import annotations

from copy import copy
from typing import Any

from ctensor import Size, Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import Shape, clash
from ctensor.distributions.constraints import Constraint


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor) and clash(a.shape, b.shape):
        return False
    return a is b or bool((a == b).all() if isinstance(a, Tensor) or isinstance(b, Tensor) else a == b)


def _with_event_dim(constraint: Constraint, event_dim: int) -> Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


def _split(shape: Shape, event_dim: int) -> tuple[Size, Size]:
    if len(shape) < event_dim:
        raise ValueError(f"the shape {tuple(shape)} is too short for an event of {event_dim} dims")
    return Size(shape[: len(shape) - event_dim]), Size(shape[len(shape) - event_dim :])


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
