"""Tensors over raw bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import DType, Tensor
from ctensor._interop.storage import UntypedStorage
from ctensor._typing import Device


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


def is_buffer(obj: Any) -> bool:
    try:
        memoryview(obj).release()
    except TypeError:
        return False
    return True


def _shared_with(obj: Any, dtype: DType | None) -> Tensor | None:
    """Return a tensor over the memory of `obj`, or None if it has none to share."""
    if isinstance(obj, Tensor):
        return obj
    if isinstance(obj, np.ndarray):
        return _core.from_numpy(obj)
    if isinstance(obj, UntypedStorage):
        return obj._bytes.view(dtype or _core.get_default_dtype())
    if hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        return _core.from_dlpack(obj)
    if not isinstance(obj, np.generic) and is_buffer(obj):
        return frombuffer(obj, dtype=dtype or _core.get_default_dtype())
    return None


def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Return `obj` as a tensor, sharing its memory if possible. `copy` demands a copy, or forbids one.

    The bytes of a buffer or a storage are read as `dtype`. By default the result requires a gradient if `obj` does.
    """
    shared = _shared_with(obj, dtype)
    if shared is None:
        result = _core.tensor(obj, dtype=dtype, device=device)
    else:
        result = shared.to(device=device or shared.device, dtype=dtype, copy=bool(copy))
    if copy is False and result is not shared:
        raise ValueError(f"asarray: copy=False, but this {type(obj).__name__} cannot be shared as {result.dtype}")
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_() if requires_grad else result.detach()
