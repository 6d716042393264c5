"""NumPy's functions on tensors.

Many of them call the method of their own name if their argument has one. Where ours means something else, as it does
in PyTorch, a function of this module answers instead, with NumPy's parameters and conventions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import Tensor


def _extreme(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def extreme(a: Tensor, axis: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
        return op(a, axis, keepdims, out=out)

    return extreme


def _dtype_of_statistic(a: Tensor, dtype: Any) -> Any:
    return _core.float64 if dtype is None and not a.is_floating_point() else dtype


def _mean(a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    mean: Callable[..., Tensor] = _core.mean  # its stub lacks `out`
    return mean(a, axis, keepdims, dtype=_dtype_of_statistic(a, dtype), out=out)


def _spread(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def spread(
        a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False
    ) -> Tensor:
        return op(a.to(dtype=_dtype_of_statistic(a, dtype)), axis, correction=ddof, keepdim=keepdims, out=out)

    return spread


def _size(a: Tensor, axis: Any = None) -> int:
    return np.size(np.broadcast_to(0, a.shape), axis)


def _moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    return a.movedim(source, destination)


def _nonzero(a: Tensor) -> tuple[Tensor, ...]:
    return a.nonzero(as_tuple=True)


_SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    np.max: _extreme(_core.amax),
    np.amax: _extreme(_core.amax),
    np.min: _extreme(_core.amin),
    np.amin: _extreme(_core.amin),
    np.mean: _mean,
    np.std: _spread(_core.std),
    np.var: _spread(_core.var),
    np.size: _size,
    np.moveaxis: _moveaxis,
    np.nonzero: _nonzero,
    np.argwhere: lambda a: a.argwhere(),
}


def call(function: Any, types: tuple[type, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Serve `__array_function__`. It declines `like=`, and leaves the turn to any third library's array."""
    if not hasattr(function, "_implementation") or not all(issubclass(t, Tensor | np.ndarray) for t in types):
        return NotImplemented
    if function in _SUBSTITUTES and isinstance(args[0] if args else kwargs["a"], Tensor):
        return _SUBSTITUTES[function](*args, **kwargs)
    return function._implementation(*args, **kwargs)
