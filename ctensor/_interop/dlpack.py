"""The DLPack protocol: what is shared, what is copied and what is refused."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import DLPACK_CPU, DLPACK_MAJOR, Tensor, op, parse_flag
from ctensor._typing import Device, Flag


@op(function=False, method=True)
def __dlpack_device__(self: Tensor) -> Any:
    return DLPACK_CPU, 0


@op(function=False, method=True)
def __dlpack__(
    self: Tensor, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Flag | None = None
) -> Any:
    """Return a DLPack capsule. Unless `copy` is False, what a consumer could not safely share is copied."""
    name = "__dlpack__"
    versioned = max_version is not None and max_version[0] >= DLPACK_MAJOR
    copies = copy is not None and parse_flag(copy, name)
    if stream is not None and stream != -1:
        raise BufferError(f"{name}: the CPU has no streams, so stream must be None")
    if dl_device is not None and tuple(dl_device) != (DLPACK_CPU, 0):
        raise BufferError(f"{name}: cannot export to device {dl_device}, only to the CPU")
    if self.requires_grad:
        raise BufferError(f"{name}: the tensor requires grad, which a capsule cannot carry; use tensor.detach()")
    if self.is_meta:
        raise BufferError(f"{name}: a meta tensor has a shape but no values")
    obstacle = _obstacle_to_sharing(self, versioned)
    if obstacle and copy is not None and not copies:
        raise BufferError(f"{name}: copy=False, but the tensor {obstacle}")
    return _core.make_capsule(self, versioned, copies or obstacle is not None)


def _obstacle_to_sharing(x: Tensor, versioned: bool) -> str | None:
    if x.numel() and any(stride < 0 and size > 1 for size, stride in zip(x.shape, x.stride(), strict=True)):
        return "has a negative stride, on which PyTorch would abort"
    return "is read-only, which a legacy capsule cannot say" if _core.is_read_only(x) and not versioned else None


def _request_capsule(producer: Any, copy: bool | None, options: dict[str, Any]) -> object:
    try:
        return producer.__dlpack__(max_version=(DLPACK_MAJOR, 0), copy=copy, **options)
    except TypeError:  # it predates DLPack 1.0
        return (producer.copy() if copy and isinstance(producer, np.ndarray) else producer).__dlpack__()


def _capsule_from(producer: Any, device: Device | None, must_share: bool) -> object:
    if not hasattr(producer, "__dlpack__"):
        raise TypeError(f"from_dlpack: expected a capsule or an object with __dlpack__, not {type(producer).__name__}")
    options = {} if device is None else {"dl_device": (DLPACK_CPU, 0)}
    try:
        return _request_capsule(producer, False if must_share else None, options)
    except BufferError:  # NumPy copies what DLPack cannot describe, such as odd strides, only when it is told to
        if must_share:
            raise
    return _request_capsule(producer, True, options)


@op()
def from_dlpack(ext_tensor: Any, *, device: Device | None = None, copy: Flag | None = None) -> Tensor:
    """Return a tensor that shares the memory of another library's array, or of a capsule; with `copy`, a copy.

    Unless `copy` is False, what cannot be shared is copied.
    """
    return _core.eagerly(_from_dlpack, (ext_tensor, device, copy))


def _from_dlpack(ext_tensor: Any, device: Device | None, copy: Flag | None) -> Tensor:
    if _core.names_meta(device) or _core.empty(0).is_meta:
        raise BufferError("from_dlpack: the meta device has no memory to share")
    copies = copy is not None and parse_flag(copy, "from_dlpack")
    must_share = copy is not None and not copies
    is_bare = type(ext_tensor).__name__ == "PyCapsule"  # Python exports the class only from 3.13 on
    capsule = ext_tensor if is_bare else _capsule_from(ext_tensor, device, must_share)
    # JAX hands out immutable memory in legacy capsules. NumPy refuses to, and a bare capsule is its caller's choice.
    return _core.from_capsule(capsule, not is_bare and not isinstance(ext_tensor, np.ndarray), must_share, copies)
