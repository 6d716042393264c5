"""`pickle` and `copy` for tensors. Stored pickles call `rebuild_v1` by its name, so it never changes or moves."""

from __future__ import annotations

import copy
from pickle import PickleBuffer
from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import Tensor, _method


def _attributes(x: Tensor) -> dict[str, Any]:
    """Hooks are not copied, even those that wait among the attributes of a frozen leaf."""
    return {name: value for name, value in x.__dict__.items() if name != "_idle_hooks"}


def as_bytes(x: Tensor) -> np.ndarray[Any, np.dtype[np.uint8]]:
    """Return the elements in row-major order, sharing the tensor's memory if it is contiguous."""
    return x.detach().contiguous().view(-1).view(_core.uint8).numpy()


def from_bytes(data: Any, dtype: _core.DType, shape: tuple[int, ...]) -> Tensor:
    """The inverse of `as_bytes`. It shares the memory of `data` if that is writable and aligned."""
    array = np.frombuffer(data, np.uint8)
    raw = _core.from_numpy(array)
    if not array.flags.writeable or raw.data_ptr() % dtype.itemsize or not array.size:
        raw = raw.clone()
    return raw.view(dtype).view(shape).detach()


def rebuild_v1(
    cls: type[Tensor],
    data: Any,
    dtype: _core.DType,
    shape: tuple[int, ...],
    order: list[int],
    names: tuple[str | None, ...],
    requires_grad: bool,
) -> Tensor:
    """Make a tensor from little-endian `data` of `shape`, whose dim i is the tensor's dim `order[i]`."""
    values = from_bytes(data, dtype, shape).permute([order.index(d) for d in range(len(order))])
    out = Tensor._make_subclass(cls, values, requires_grad)
    out.names = names
    return out


@_method
def __reduce_ex__(self: Tensor, protocol: int) -> tuple[Any, ...]:
    order = sorted(
        range(self.ndim), key=lambda d: -abs(self.stride()[d])
    )  # so a transpose is not copied, and stays one
    stored = Tensor._make_subclass(Tensor, self).permute(order)
    data = PickleBuffer(as_bytes(stored).data) if protocol >= 5 else as_bytes(stored).tobytes()
    arguments = type(self), data, self.dtype, tuple(stored.shape), order, self.names, self.requires_grad
    return rebuild_v1, arguments, _attributes(self) or None


def _twin_of(x: Tensor, values: Tensor) -> Tensor:
    out = Tensor._make_subclass(type(x), values, x.requires_grad)
    out.names = x.names
    return out


@_method
def __copy__(self: Tensor) -> Tensor:
    out = _twin_of(self, self)
    out.__dict__.update(_attributes(self))
    return out


@_method
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("deepcopy: only a leaf can be copied, not a tensor with history; use detach() or clone()")
    storage = _core._whole_storage(self)
    key = ("storage", storage.data_ptr(), len(storage))  # views of one storage stay views of one
    if key not in memo:
        memo[key] = storage.clone()
    values = memo[key][: len(storage) // self.itemsize * self.itemsize].view(self.dtype)
    out = memo[id(self)] = _twin_of(self, values.as_strided(self.shape, self.stride(), self.storage_offset()))
    out.grad = copy.deepcopy(self.grad, memo)
    out.__dict__.update(copy.deepcopy(_attributes(self), memo))
    return out
