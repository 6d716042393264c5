"""The functions that make tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

import ctensor as ct
from ctensor._core import DType, Tensor
from ctensor._interop.buffers import is_buffer
from ctensor._typing import Device
from ctensor.array_api._dtypes import Scalar
from ctensor.array_api._naming import named

__all__ = [
    "arange", "asarray", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like", "linspace", "meshgrid",
    "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

Shape: TypeAlias = int | tuple[int, ...]
_Model = TypeVar("_Model", contravariant=True)


class _Factory(Protocol[_Model]):
    def __call__(self, model: _Model, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor: ...


def _of_shape(op: Callable[..., Tensor]) -> _Factory[Shape]:
    def factory(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
        return op(shape, dtype=dtype, device=device)

    return named(factory, op)


def _like(op: Callable[..., Tensor]) -> _Factory[Tensor]:
    def factory(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
        return op(x, dtype=dtype, device=device)

    return named(factory, op)


empty, ones, zeros = _of_shape(ct.empty), _of_shape(ct.ones), _of_shape(ct.zeros)
empty_like, ones_like, zeros_like = _like(ct.empty_like), _like(ct.ones_like), _like(ct.zeros_like)


def full(shape: Shape, fill_value: Scalar, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Return a tensor of one value."""
    size: Any = shape if isinstance(shape, tuple | list) else (shape,)
    return ct.full(size, fill_value, dtype=dtype, device=device)


def full_like(x: Tensor, /, fill_value: Scalar, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Return a tensor of one value, like `x`."""
    return ct.full_like(x, fill_value, dtype=dtype, device=device)


def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: Device | None = None, copy: bool | None = None
) -> Tensor:
    """Return `obj` as a tensor, sharing its memory if possible. A buffer's elements are those of its own format."""
    if not isinstance(obj, Tensor | np.ndarray | np.generic) and not hasattr(obj, "__dlpack__") and is_buffer(obj):
        obj = np.asarray(memoryview(obj))
    return ct.asarray(obj, dtype=dtype, device=device, copy=copy)


def from_dlpack(x: object, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """Return a tensor over the memory of another library's array."""
    return ct.from_dlpack(x, device=device, copy=copy)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Return the values from `start` up to `stop`. There are none if `step` leads away from it."""
    start, stop = (0, start) if stop is None else (start, stop)
    if (stop < start and step > 0) or (stop > start and step < 0):
        start = stop = start * 0 + stop * 0  # a zero that is an integer only if both are
    return ct.arange(start, stop, step, dtype=dtype, device=device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:
    """Return `num` evenly spaced values. Without `endpoint`, `stop` would be the next."""
    steps = num if endpoint or num < 0 else num + 1
    return ct.linspace(start, stop, steps, dtype=dtype, device=device)[:num]


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Return a matrix with ones on the diagonal that is `k` above the main one."""
    matrix = ct.zeros(n_rows, n_rows if n_cols is None else n_cols, dtype=dtype, device=device)
    if abs(k) < max(matrix.shape):
        matrix.diagonal(k).fill_(1)
    return matrix


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Return the coordinates of a grid, as views of the vectors."""
    return ct.meshgrid(*arrays, indexing=indexing) if arrays else ()


def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Return `x` with zeros above diagonal `k`."""
    return ct.tril(x, k)


def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Return `x` with zeros below diagonal `k`."""
    return ct.triu(x, k)
