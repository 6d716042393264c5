"""`pickle` and `copy` for tensors. Stored pickles name the `rebuild_` functions, so those never change or move."""

from __future__ import annotations

from pickle import PickleBuffer
from types import MemberDescriptorType
from typing import Any, SupportsIndex

import numpy as np

from ctensor import _core
from ctensor._core import Tensor, op


def _slots(cls: type) -> dict[str, MemberDescriptorType]:
    bases = [vars(base) for base in reversed(cls.__mro__) if "__slots__" in vars(base)]
    return {name: slot for base in bases for name, slot in base.items() if isinstance(slot, MemberDescriptorType)}


@op(function=False, method=True)
def __getstate__(self: Tensor) -> Any:
    # Hooks are not copied, even those that wait among the attributes of a frozen leaf.
    attributes = {name: value for name, value in self.__dict__.items() if name != "_idle_hooks"}
    slots = {name: getattr(self, name) for name in _slots(type(self)) if hasattr(self, name)}
    return (attributes, slots) if slots else attributes


def _set_attributes(x: Tensor, state: Any) -> None:
    """Restore a state as `pickle` does for a class without `__setstate__`."""
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    x.__dict__.update(attributes or {})
    for name, value in (slots or {}).items():
        setattr(x, name, value)


def _state_of(x: Tensor) -> Any:
    """Return what `__setstate__` is to be given, or None if it is not to be called."""
    state = x.__getstate__()
    return (state or None) if type(x).__getstate__ is Tensor.__getstate__ else state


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


def _rebuilt(
    cls: type[Tensor], stored: Tensor, order: list[int], names: tuple[str | None, ...], requires_grad: bool
) -> Tensor:
    out = Tensor._make_subclass(cls, stored.permute([order.index(d) for d in range(len(order))]), requires_grad)
    out.names = names
    return out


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
    return _rebuilt(cls, from_bytes(data, dtype, shape), order, names, requires_grad)


def rebuild_meta_v1(
    cls: type[Tensor],
    dtype: _core.DType,
    shape: tuple[int, ...],
    order: list[int],
    names: tuple[str | None, ...],
    requires_grad: bool,
) -> Tensor:
    """Like `rebuild_v1`, for a meta tensor."""
    return _rebuilt(cls, _core.empty(shape, dtype=dtype, device="meta"), order, names, requires_grad)


@op(function=False, method=True)
def __reduce_ex__(self: Tensor, protocol: SupportsIndex) -> tuple[Any, ...]:
    # In the order of memory, so that a transpose is not copied, and stays one.
    order = sorted(range(self.ndim), key=lambda d: -abs(self.stride()[d]))
    stored = Tensor._make_subclass(Tensor, self).permute(order)
    layout = self.dtype, tuple(stored.shape), order, self.names, self.requires_grad
    if self.is_meta:
        return rebuild_meta_v1, (type(self), *layout), _state_of(self)
    data = PickleBuffer(as_bytes(stored).data) if int(protocol) >= 5 else as_bytes(stored).tobytes()
    return rebuild_v1, (type(self), data, *layout), _state_of(self)


def _twin_of(x: Tensor, values: Tensor) -> Tensor:
    out = Tensor._make_subclass(type(x), values, x.requires_grad)
    out.names = x.names
    return out


@op(function=False, method=True)
def __copy__(self: Tensor) -> Tensor:
    out = _twin_of(self, self)
    if (state := _state_of(self)) is not None:
        getattr(type(self), "__setstate__", _set_attributes)(out, state)
    return out


@op(function=False, method=True)
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    import copy  # which is the caller, but need not be imported with the package

    if not self.is_leaf:
        raise RuntimeError("deepcopy: only a leaf can be copied, not a tensor with history; use detach() or clone()")
    storage = _core.whole_storage(self)
    key = (
        "storage",
        storage.data_ptr(),
        len(storage),
        self.is_meta and _core.geometry_of(self)[0],
    )  # views of one storage stay views of one
    if key not in memo:
        memo[key] = storage.clone()
    values = memo[key][: len(storage) // self.itemsize * self.itemsize].view(self.dtype)
    out = memo[id(self)] = _twin_of(self, values.as_strided(self.shape, self.stride(), self.storage_offset()))
    if not getattr(self, "_deepcopy_drops_grad", False):
        out.grad = copy.deepcopy(self.grad, memo)
    _set_attributes(out, copy.deepcopy(Tensor.__getstate__(self), memo))  # as in PyTorch, whatever a subclass pickles
    return out
