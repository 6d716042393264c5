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
    return _core.float64 if dtype is None and not (a.is_floating_point() or a.is_complex()) else dtype


def _mean(a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    return a.mean(axis, keepdims, dtype=_dtype_of_statistic(a, dtype), out=out)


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


def __array_function__(
    self: Tensor, function: Any, types: tuple[type, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """It declines `like=`, and leaves the turn to any third library's array."""
    if not hasattr(function, "_implementation") or not all(issubclass(t, Tensor | np.ndarray) for t in types):
        return NotImplemented
    if function in _SUBSTITUTES and isinstance(args[0] if args else kwargs["a"], Tensor):
        return _SUBSTITUTES[function](*args, **kwargs)
    return function._implementation(*args, **kwargs)


def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    array = self.numpy()
    if copy is False and dtype is not None and array.dtype != dtype:
        raise ValueError(f"a tensor of {array.dtype} cannot become an array of {np.dtype(dtype)} without a copy")
    return array.astype(array.dtype if dtype is None else dtype, copy=copy is True)


def __array_wrap__(self: Tensor, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
    """Make the result of a NumPy ufunc a tensor, as PyTorch does, if we have its dtype."""
    wrapped = _core.wrap_array(array)
    return wrapped if wrapped is not None else array[()] if return_scalar else array


for _protocol in (__array_function__, __array__, __array_wrap__):
    _core.attach(_protocol.__name__, _protocol)
