"""From a constraint to a transform of unconstrained numbers onto it.

`biject_to` gives one that is one to one and has a Jacobian. `transform_to` may give a cheaper one, for optimisation.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ctensor.distributions import constraints, transforms
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.transforms import AffineTransform, ComposeTransform, Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

_Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Call it with a constraint to get the transform that is registered for that constraint's class."""

    def __init__(self) -> None:
        self._registry: dict[type, _Factory] = {}

    def register(self, constraint: Any, factory: _Factory | None = None) -> Any:
        """Have `factory(constraint)` serve a class of constraints. Without `factory`, it is a decorator."""
        if factory is None:
            return partial(self.register, constraint)
        cls = type(constraint) if isinstance(constraint, Constraint) else constraint
        if not (isinstance(cls, type) and issubclass(cls, Constraint)):
            raise TypeError(f"register: expected a Constraint or a class of them, not {constraint!r}")
        self._registry[cls] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"no transform is registered for {type(constraint).__name__} constraints")
        return self._registry[type(constraint)](constraint)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """The two public registries are stored by name, like functions."""
        if self is biject_to or self is transform_to:
            return "biject_to" if self is biject_to else "transform_to"
        return super().__reduce_ex__(protocol)


def _above(c: Any) -> Transform:
    return ComposeTransform([transforms.ExpTransform(), AffineTransform(c.lower_bound, 1)])


def _between(c: Any) -> Transform:
    low, high = c.lower_bound, c.upper_bound
    if isinstance(low, int | float) and isinstance(high, int | float) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])


def _registry(own: dict[Any, _Factory]) -> ConstraintRegistry:
    find = ConstraintRegistry()
    shared: dict[Any, _Factory] = {
        constraints.real: lambda c: transforms.identity_transform,
        constraints.greater_than: _above,
        constraints.greater_than_eq: _above,
        constraints.less_than: lambda c: ComposeTransform(
            [transforms.ExpTransform(), AffineTransform(c.upper_bound, -1)]
        ),
        constraints.interval: _between,
        constraints.half_open_interval: _between,
        constraints.corr_cholesky: lambda c: transforms.CorrCholeskyTransform(),
        constraints.independent: lambda c: transforms.IndependentTransform(
            find(c.base_constraint), c.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda c: transforms.CatTransform(map(find, c.cseq), c.dim, c.lengths),
        constraints.stack: lambda c: transforms.StackTransform(map(find, c.cseq), c.dim),
    }
    for constraint, factory in (shared | own).items():
        find.register(constraint, factory)
    return find


biject_to = _registry({constraints.simplex: lambda c: transforms.StickBreakingTransform()})
transform_to = _registry(
    {
        constraints.simplex: lambda c: transforms.SoftmaxTransform(),
        constraints.lower_cholesky: lambda c: transforms.LowerCholeskyTransform(),
        constraints.positive_definite: lambda c: transforms.PositiveDefiniteTransform(),
        constraints.positive_semidefinite: lambda c: transforms.PositiveDefiniteTransform(),
    }
)
