"""The wrapper that tensors needed in early PyTorch."""

from __future__ import annotations

from typing import Any

from ctensor import _core
from ctensor._core import Tensor

__all__ = ["Variable"]


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_AnyTensor):
    """Return a leaf that shares the memory of `data`. Every tensor counts as an instance."""

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Any:
        return _core.parse_tensor(data, "Variable").detach().requires_grad_(requires_grad)
