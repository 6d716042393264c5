"""Tensors and NumPy arrays that share their memory."""

from __future__ import annotations

from typing import Any

from numpy import ndarray

from ctensor._core import Tensor, as_array, bfloat16, is_tracked, op, share_array
from ctensor._typing import Flag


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
