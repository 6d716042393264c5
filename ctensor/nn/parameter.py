"""The tensors that a module learns."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Tensor

__all__ = ["Buffer", "Parameter"]


class Parameter(Tensor):
    """A leaf that shares the memory of `data`. Assigned to an attribute of a module, it is one of its `parameters`."""

    _keeps_class = False
    _deepcopy_drops_grad = True  # or a copied model's first step would count an old gradient

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Parameter:
        values = _core.empty(0) if data is None else _core.parse_tensor(data, "Parameter")
        return Tensor._make_subclass(cls, values, requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{Tensor._make_subclass(Tensor, self, self.requires_grad)!r}"


class Buffer(Tensor):
    """A tensor that shares the memory of `data`. Assigned to an attribute of a module, it is one of its `buffers`."""

    _keeps_class = False
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Buffer:
        values = _core.empty(0) if data is None else _core.parse_tensor(data, "Buffer")
        buffer = Tensor._make_subclass(cls, values, values.requires_grad)
        buffer.persistent = persistent
        return buffer
