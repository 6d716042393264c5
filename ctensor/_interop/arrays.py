"""Tensors as arrays: NumPy's, which share their memory, and those of the array API standard."""

from __future__ import annotations

from typing import Any

from numpy import ndarray

from ctensor._core import Tensor, as_array, bfloat16, is_tracked, op, share_array
from ctensor._typing import Device, Flag

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


@op()
def from_numpy(array: Any, /) -> Tensor:
    """Return a tensor that shares the memory of a NumPy array, whatever its strides."""
    if not isinstance(array, ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(array).__name__}")
    return share_array(array, "from_numpy")


@op(function=False, method=True)
def numpy(self: Tensor, *, force: Flag | None = False) -> Any:
    """Return a NumPy array that shares the tensor's memory. One that requires a gradient needs `force` or `detach`."""
    if is_tracked(self) and not force:
        raise RuntimeError("numpy: the tensor requires grad, which an array cannot carry; use tensor.detach().numpy()")
    if self.dtype is bfloat16:
        raise TypeError("numpy: NumPy has no bfloat16; use tensor.float().numpy()")
    if self.is_meta:
        raise TypeError("numpy: a meta tensor has a shape but no values")
    return as_array(self)


@op(function=False, method=True, bypasses_overrides=True)
def __array_namespace__(self: Tensor, /, *, api_version: str | None = None) -> Any:
    """Return `ctensor.array_api`, which serves for each version of the standard."""
    if api_version is not None and api_version not in _API_VERSIONS:
        raise ValueError(f"__array_namespace__: the version {api_version!r} is none of {_API_VERSIONS}")
    from ctensor import array_api

    return array_api


@op(function=False, method=True)
def to_device(self: Tensor, device: Device, /, *, stream: Any = None) -> Tensor:
    """Return `to(device)`. This is the array API standard's spelling."""
    if stream is not None:
        raise ValueError("to_device: the CPU has no streams, so stream must be None")
    return self.to(device=device)
