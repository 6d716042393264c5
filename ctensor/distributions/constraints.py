"""The sets in which parameters and samples lie. `check` tells for each event whether it does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ctensor as ct
from ctensor import Tensor
from ctensor.distributions.utils import _diagonal

__all__ = [
    "Constraint", "MixtureSameFamilyConstraint", "boolean", "cat", "corr_cholesky", "dependent", "dependent_property",
    "greater_than", "greater_than_eq", "half_open_interval", "independent", "integer_interval", "interval",
    "is_dependent", "less_than", "lower_cholesky", "lower_triangular", "multinomial", "nonnegative",
    "nonnegative_integer", "one_hot", "positive", "positive_definite", "positive_integer", "positive_semidefinite",
    "real", "real_vector", "simplex", "square", "stack", "symmetric", "unit_interval",
]  # fmt: skip

_Bound = Tensor | float


class Constraint:
    """A set of events, each of which has `event_dim` dims."""

    is_discrete: bool = False
    event_dim: int = 0

    def check(self, value: Tensor) -> Tensor:
        """Return whether each event in `value` is in the set."""
        raise NotImplementedError(f"{type(self).__name__} does not define check")

    def __repr__(self) -> str:
        bounds = ", ".join(f"{name}={value}" for name, value in vars(self).items() if name.endswith("_bound"))
        return f"{type(self).__name__.lstrip('_')}({bounds})"


class _Dependent(Constraint):
    """Stands for a set that depends on other parameters. Call it to state what is known of that."""

    def __init__(self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented) -> None:
        given = {"is_discrete": is_discrete, "event_dim": event_dim}
        self._known = {name: value for name, value in given.items() if value is not NotImplemented}

    def _trait(self, name: str) -> Any:
        if name not in self._known:
            raise NotImplementedError(f"the {name} of a dependent constraint is not known")
        return self._known[name]

    is_discrete: Any = property(lambda self: self._trait("is_discrete"))
    event_dim: Any = property(lambda self: self._trait("event_dim"))

    def __call__(self, **traits: Any) -> _Dependent:
        return _Dependent(**self._known | traits)

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("a dependent constraint cannot be checked")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return "dependent" if self is dependent else super().__reduce_ex__(protocol)


class _DependentProperty(property, _Dependent):
    """A property that gives an instance's constraint, and on the class is a dependent one."""

    def __init__(self, fn: Callable[[Any], Any] | None = None, **traits: Any) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, **traits)

    def __call__(self, fn: Callable[[Any], Any]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, **self._known)

    def __set_name__(self, owner: type, name: str) -> None:
        self._home = owner, name

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Like a method, it is stored as its class and its name there."""
        return (getattr, self._home) if hasattr(self, "_home") else super().__reduce_ex__(protocol)


def is_dependent(constraint: Constraint) -> bool:
    """Tell whether a constraint is only a stand-in, which cannot be checked."""
    return isinstance(constraint, _Dependent)


def _all_rightmost(truths: Tensor, dims: int) -> Tensor:
    return truths.all(tuple(range(-dims, 0))) if dims else truths


class _IndependentConstraint(Constraint):
    """Takes the last `reinterpreted_batch_ndims` batch dims of a constraint as part of an event."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, reinterpreted_batch_ndims

    is_discrete: Any = property(lambda self: self.base_constraint.is_discrete)
    event_dim: Any = property(lambda self: self.base_constraint.event_dim + self.reinterpreted_batch_ndims)

    def check(self, value: Tensor) -> Tensor:
        if value.ndim < self.event_dim:
            raise ValueError(f"{self} needs at least {self.event_dim} dims, not the shape {tuple(value.shape)}")
        return _all_rightmost(self.base_constraint.check(value), self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """What every component of a mixture allows. The components are the last batch dim of `base_constraint`."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint
        self.is_discrete, self.event_dim = base_constraint.is_discrete, base_constraint.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint})"


class _Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return ~value.isnan()


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _Above(Constraint):
    def __init__(self, lower_bound: _Bound) -> None:
        self.lower_bound = lower_bound


class _Below(Constraint):
    def __init__(self, upper_bound: _Bound) -> None:
        self.upper_bound = upper_bound


class _Between(Constraint):
    def __init__(self, lower_bound: _Bound, upper_bound: _Bound) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound


class _GreaterThan(_Above):
    """The numbers above `lower_bound`."""

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(_Above):
    """The numbers from `lower_bound` up."""

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _LessThan(_Below):
    """The numbers below `upper_bound`."""

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Interval(_Between):
    """The numbers between two bounds, with both."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Between):
    """The numbers between two bounds, without the upper."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


def _is_whole(value: Tensor) -> Tensor:
    return value.frac() == 0 if value.is_floating_point() else ct.ones_like(value, dtype=ct.bool)


class _IntegerGreaterThan(_Above):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return _is_whole(value) & (value >= self.lower_bound)


class _IntegerInterval(_Between):
    """The integers between two bounds, with both."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return _is_whole(value) & (value >= self.lower_bound) & (value <= self.upper_bound)


class _Multinomial(_Below):
    """Vectors of counts whose sum is at most `upper_bound`."""

    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class _OneHot(Constraint):
    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


def _tolerance(value: Tensor) -> float:
    return max(1e-6, 2 * ct.finfo(value.dtype).eps) if value.is_floating_point() else 1e-6


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < _tolerance(value))


class _LowerTriangular(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return _all_rightmost(value.tril() == value, 2)


class _LowerCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (_diagonal(value) > 0).all(-1)


class _CorrCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        tolerance = 10 * value.shape[-1] * ct.finfo(value.dtype).eps
        return lower_cholesky.check(value) & ((value.norm(dim=-1) - 1).abs() <= tolerance).all(-1)


class _Square(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        if value.shape[-2] != value.shape[-1]:
            return value.new_zeros(value.shape[:-2], dtype=ct.bool)
        return self._check_square(value.detach())

    def _check_square(self, value: Tensor) -> Tensor:
        return value.new_ones(value.shape[:-2], dtype=ct.bool)


class _Symmetric(_Square):
    def _check_square(self, value: Tensor) -> Tensor:
        # Rounding errors are in proportion to the diagonal, however small the element itself.
        size = _diagonal(value).abs().sqrt()
        allowed = 1e-6 + 1e-5 * value.abs().maximum(size.unsqueeze(-1) * size.unsqueeze(-2))
        return _all_rightmost((value - value.mT).abs() <= allowed, 2)


class _PositiveSemidefinite(_Symmetric):
    def _check_square(self, value: Tensor) -> Tensor:
        spectrum = ct.linalg.eigvalsh(value.nan_to_num(0, 0, 0))
        noise = spectrum[..., -1:] * (value.shape[-1] * ct.finfo(value.dtype).eps)
        return super()._check_square(value) & (spectrum >= -noise).all(-1)


class _PositiveDefinite(_Symmetric):
    def _check_square(self, value: Tensor) -> Tensor:
        return super()._check_square(value) & (ct.linalg.cholesky_ex(value)[1] == 0)


class _Joined(Constraint):
    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim

    is_discrete: Any = property(lambda self: any(part.is_discrete for part in self.cseq))
    _inner_dims = property(lambda self: max(part.event_dim for part in self.cseq))

    def _joined_check(self, value: Tensor, pieces: Sequence[Tensor], join: Callable[..., Tensor]) -> Tensor:
        inner, dim = self._inner_dims, self.dim % value.ndim
        pairs = zip(self.cseq, pieces, strict=True)
        truths = [_all_rightmost(part.check(piece), inner - part.event_dim) for part, piece in pairs]
        return ct.stack(truths).all(0) if dim >= value.ndim - inner else join(truths, dim)


class _Cat(_Joined):
    """A constraint for each run of `lengths` elements along `dim`."""

    def __init__(self, cseq: Iterable[Constraint], dim: int = 0, lengths: Sequence[int] | None = None) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)

    event_dim: Any = property(lambda self: self._inner_dims)

    def check(self, value: Tensor) -> Tensor:
        return self._joined_check(value, value.split(self.lengths, self.dim), ct.cat)


class _Stack(_Joined):
    """A constraint for each index along `dim`."""

    event_dim: Any = property(lambda self: self._inner_dims + (-self._inner_dims <= self.dim < 0))

    def check(self, value: Tensor) -> Tensor:
        return self._joined_check(value, value.unbind(self.dim), ct.stack)


dependent, independent, cat, stack = _Dependent(), _IndependentConstraint, _Cat, _Stack
dependent_property: Any = _DependentProperty
greater_than, greater_than_eq, less_than = _GreaterThan, _GreaterThanEq, _LessThan
interval, half_open_interval, integer_interval = _Interval, _HalfOpenInterval, _IntegerInterval
real, positive, nonnegative, unit_interval = _Real(), _GreaterThan(0.0), _GreaterThanEq(0.0), _Interval(0.0, 1.0)
boolean, nonnegative_integer, positive_integer = _Boolean(), _IntegerGreaterThan(0), _IntegerGreaterThan(1)
real_vector, simplex, one_hot, multinomial = independent(real, 1), _Simplex(), _OneHot(), _Multinomial
lower_triangular, lower_cholesky, corr_cholesky = _LowerTriangular(), _LowerCholesky(), _CorrCholesky()
square, symmetric = _Square(), _Symmetric()
positive_semidefinite, positive_definite = _PositiveSemidefinite(), _PositiveDefinite()
