"""The base classes, and the one way in which a distribution declares and expands its parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any, TypeVar, cast

import ctensor as ct
from ctensor import Size, Tensor
from ctensor._arguments import holds_everywhere
from ctensor._core import drawn
from ctensor.distributions import constraints
from ctensor.distributions.utils import _sum_rightmost, broadcast_all, lazy_property

Param = Tensor | float
Shape = Sequence[int]
_Self = TypeVar("_Self", bound="Distribution")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _lacking(what: str) -> Any:
    def refuse(self: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no {what}")

    return property(refuse)


class Distribution:
    """A batch of probability distributions. A sample has the shape `sample_shape + batch_shape + event_shape`."""

    has_rsample: bool = False
    has_enumerate_support: bool = False
    arg_constraints: Any = _lacking("arg_constraints")
    support: Any = _lacking("support")
    mean: Any = _lacking("mean")
    mode: Any = _lacking("mode")
    variance: Any = _lacking("variance")

    _validate_args = __debug__
    _batched: tuple[str, ...] = ()  # the attributes, tensors or distributions, whose leading dims are the batch

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in (self._stated("arg_constraints") or {}).items() if self._validate_args else ():
            is_derived = name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property)
            if not is_derived and not constraints.is_dependent(constraint):
                self._require(constraint, getattr(self, name), f"parameter {name}")
        super().__init__()

    def _declare(self, validate_args: bool | None, event_dim: int = 0, /, **parameters: Param) -> None:
        """Broadcast the parameters, keep them under their names and check them. Their last `event_dim` are an event."""
        tensors = broadcast_all(*parameters.values())
        for name, x in zip(parameters, tensors, strict=True):
            if x.ndim < event_dim:
                raise ValueError(f"{type(self).__name__}: {name} must have at least {event_dim} dims")
            setattr(self, name, floating(x, *tensors))
        self._batched, split = tuple(parameters), x.ndim - event_dim
        Distribution.__init__(self, x.shape[:split], x.shape[split:], validate_args)

    def _stated(self, name: str) -> Any:
        try:
            return getattr(self, name)
        except NotImplementedError:
            advice = "define it, or pass validate_args=False"
            warnings.warn(f"{type(self).__name__} has no `{name}` to validate by: {advice}", stacklevel=3)
            return None

    def _require(self, constraint: constraints.Constraint, value: Param, what: str) -> None:
        value = ct.as_tensor(value)
        if not holds_everywhere(constraint.check(value.detach())):
            raise ValueError(
                f"{type(self).__name__}: the {what}, of shape {tuple(value.shape)}, has invalid values, which do not "
                f"satisfy the constraint {constraint}"
            )

    def _validate_sample(self, value: Tensor) -> None:
        name, shape = type(self).__name__, self._batch_shape + self._event_shape
        if not isinstance(value, Tensor):
            raise ValueError(f"{name}: the value must be a Tensor, not {type(value).__name__}")
        if clash(value.shape, shape) or value.shape[value.ndim - len(self._event_shape) :] != self._event_shape:
            raise ValueError(
                f"{name}: a value of shape {tuple(value.shape)} does not suit the batch_shape "
                f"{tuple(self._batch_shape)} and the event_shape {tuple(self._event_shape)}"
            )
        if (support := self._stated("support")) is not None:
            self._require(support, value, "value")

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Say whether parameters and values are checked where `validate_args` is None."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: expected True or False, not {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one of them."""
        return self._event_shape

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return cast(Tensor, self.variance.sqrt())

    @property
    def _dtype(self) -> ct.dtype:
        parts = [getattr(self, name) for name in self._batched]
        dtypes = [x.dtype if isinstance(x, Tensor) else x._dtype for x in parts]
        return reduce(ct.promote_types, dtypes) if dtypes else ct.get_default_dtype()

    @property
    def _has_16_bits(self) -> bool:
        """Whether its own parameters do. A distribution that is made of others leaves the widening to them."""
        first = getattr(self, self._batched[0]) if self._batched else None
        return isinstance(first, Tensor) and first.itemsize == 2

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        return Size((*Size(sample_shape), *self._batch_shape, *self._event_shape))

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        if _instance is None and type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(f"{type(self).__name__} has an __init__ of its own, so it must define expand")
        return object.__new__(type(self)) if _instance is None else _instance

    def _changed(self: _Self, new: _Self, change: Callable[[Any], Any]) -> _Self:
        """Fill in `new` as a copy whose parameters have gone through `change`. What was derived from them is left."""
        for name, value in vars(self).items():
            if name in self._batched:
                vars(new)[name] = change(value)
            elif not isinstance(getattr(type(self), name, None), lazy_property):
                vars(new).setdefault(name, value)
        return new

    def expand(self: _Self, batch_shape: Shape, _instance: _Self | None = None) -> _Self:
        """Return the distribution with a larger batch shape. Its parameters are views."""
        own = next(cls for cls in type(self).__mro__ if cls.__module__.startswith(f"{__package__}."))
        if not self._batched:
            raise NotImplementedError(f"{type(self).__name__} does not define expand")
        shape, kept = Size(batch_shape), len(self._batch_shape)
        if -1 in shape:
            shape = ct.empty(self._batch_shape, device="meta").expand(shape).shape

        def expanded(x: Any) -> Any:
            return x.expand(shape + (x.shape if isinstance(x, Tensor) else x.batch_shape)[kept:])

        new = self._changed(self._get_checked_instance(own, _instance), expanded)
        new._batch_shape = shape
        return new

    def _in_float64(self: _Self) -> _Self:
        if not self._batched or self._dtype is ct.float64:
            return self
        new = self._changed(
            object.__new__(type(self)), lambda x: x.double() if isinstance(x, Tensor) else x._in_float64()
        )
        new._validate_args = False  # rounding errors that the narrow dtype allows would not pass
        return new

    def _noise(self, draw: Callable[..., Tensor], shape: Shape) -> Tensor:
        """Call `ct.rand` or the like, in float32 at least."""
        device = getattr(self, self._batched[0]).device
        return draw(shape, dtype=ct.promote_types(self._dtype, ct.float32), device=device)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Draw `sample_shape` samples of the batch, which carry no gradient."""
        with ct.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """Draw samples that can be differentiated in the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample")

    def sample_n(self, n: int) -> Tensor:
        """An old spelling of `sample((n,))`."""
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density, or of the probability, of each event."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of `value` or less."""
        raise NotImplementedError(f"{type(self).__name__} has no cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """Return the quantiles at the probabilities `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return all values along a new first dim. Unless `expand`, the batch dims have size 1."""
        raise NotImplementedError(f"{type(self).__name__} has no enumerate_support")

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        values = values.view(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def entropy(self) -> Tensor:
        """Return the entropy of each distribution in the batch, in nats."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy")

    def perplexity(self) -> Tensor:
        """Return the exponential of the entropy."""
        return self.entropy().exp()

    def __repr__(self) -> str:
        def shown(x: Any) -> Any:
            return x.shape if isinstance(x, Tensor) and (x.numel() != 1 or x.is_meta) else x

        listed = [f"{name}: {shown(vars(self)[name])}" for name in self.arg_constraints if name in vars(self)]
        return f"{type(self).__name__}({', '.join(listed)})"


class ExponentialFamily(Distribution):
    """Densities `exp(<t(x), theta> - F(theta) + k(x))`. A subclass gets its entropy and KL divergence from F.

    It defines `_natural_params` (theta), `_log_normalizer` (F) and `_mean_carrier_measure` (the mean of k).
    """

    _natural_params: Any = _lacking("_natural_params")
    _mean_carrier_measure: Any = _lacking("closed form of its entropy")
    _log_normalizer: Callable[..., Tensor]

    def _tangent_at(self, others: Sequence[Param]) -> Tensor:
        """The tangent of F at this distribution's theta, evaluated at another."""
        own = self._natural_params
        height, pull_back = ct.func.vjp(self._log_normalizer, *own)
        for slope, start, end in zip(pull_back(ct.ones_like(height)), own, others, strict=True):
            height = height + _sum_rightmost(slope * (end - start), start.ndim - len(self._batch_shape))
        return cast(Tensor, height)

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return cast(Tensor, self._tangent_at([0] * len(self._natural_params)) - carrier)


def floating(x: Tensor, *others: Tensor) -> Tensor:
    """Integers take the default dtype, or a wider one that the other parameters have."""
    if x.is_floating_point():
        return x
    if x.is_complex():
        raise NotImplementedError(f"a distribution's parameters must be real, not {x.dtype}")
    return x.to(reduce(ct.promote_types, (y.dtype for y in others if y.is_floating_point()), ct.get_default_dtype()))


def clash(first: Shape, second: Shape) -> bool:
    """Tell whether two shapes do not broadcast."""
    return any(a != b and 1 not in (a, b) for a, b in zip(first[::-1], second[::-1], strict=False))


def checked(method: _Method) -> _Method:
    """Have a method validate its `value`. With 16-bit parameters, it computes in float64 and rounds once."""
    widened = in_float64(method)

    @wraps(method)
    def call(self: Distribution, value: Tensor) -> Any:
        if self._validate_args:
            self._validate_sample(value)
        value = value if isinstance(value, Tensor) else ct.as_tensor(value, dtype=self._dtype)
        return (widened if self._has_16_bits and value.is_floating_point() else method)(self, value)

    return cast(_Method, call)


def in_float64(method: _Method) -> _Method:
    """Have a method whose terms cancel compute in float64, and round once. It may take a `value`."""

    @wraps(method)
    def call(self: Distribution, value: Param | None = None) -> Tensor:
        dtype = self._dtype
        if isinstance(value, Tensor) and value.is_floating_point() and (value.ndim or not self._batch_shape):
            dtype = ct.promote_types(dtype, value.dtype)
        values = () if value is None else (ct.as_tensor(value, dtype=ct.float64),)
        return cast(Tensor, method(self._in_float64(), *values).to(dtype))

    return cast(_Method, call)


def statistic(formula: Callable[[Any], Tensor]) -> Any:
    """A property that is computed in float64."""
    return property(in_float64(formula))


def exponential_noise(shape: Shape, dtype: ct.dtype, device: ct.device) -> Tensor:
    """Standard exponential values, which are never 0."""
    if device.type == "meta":
        return ct.empty(shape, dtype=dtype, device=device)
    return drawn(tuple(shape), dtype, "exponential", 1, 0, None, "sample")


def open_uniform_noise(shape: Shape, dtype: ct.dtype, device: ct.device) -> Tensor:
    """Uniform values that are never 0."""
    return ct.rand(shape, dtype=dtype, device=device).clamp(min=ct.finfo(dtype).eps / 4)


def inside_unit_interval(x: Tensor, dtype: ct.dtype) -> Tensor:
    """Round to `dtype`, but not to 0 or 1, where a density may be infinite."""
    limits = ct.finfo(dtype)
    return x.clamp(limits.tiny, 1 - limits.eps / 2).to(dtype)
