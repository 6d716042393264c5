"""Tensors over raw bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import DType, Tensor


def frombuffer(buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False) -> Tensor:
    """Return a 1-d tensor that shares `count` elements, by default all, of a buffer from byte `offset` on."""
    if not isinstance(dtype, DType):
        raise TypeError(f"frombuffer: dtype must be a ctensor dtype, such as ct.float32, not {dtype!r}")
    count, offset = _core.parse_int(count, "frombuffer"), _core.parse_int(offset, "frombuffer")
    raw = np.frombuffer(memoryview(buffer), np.uint8)  # the view stops the buffer from being resized or closed
    size = len(raw) - offset if count < 0 else count * dtype.itemsize
    if not 0 <= offset < offset + size <= len(raw) or size % dtype.itemsize:
        wanted = count if count >= 0 else "a whole number of"
        raise ValueError(f"frombuffer: cannot take {wanted} elements of {dtype} at offset {offset} of {len(raw)} bytes")
    shared = _core.from_numpy(raw[offset : offset + size])
    if shared.data_ptr() % dtype.itemsize:
        raise ValueError(f"frombuffer: the data at offset {offset} is not aligned for {dtype}")
    return shared.view(dtype).detach().requires_grad_(requires_grad)
