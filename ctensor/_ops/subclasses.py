"""What a subclass of Tensor inherits: the default `__torch_function__`, and the way to become one."""

from __future__ import annotations

from typing import Any

from ctensor import _core
from ctensor._core import Tensor, attach, op, without_overrides


@op(function=False, method=True, bypasses_overrides=True)
def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
    """Return a view that is an instance of the subclass `cls`."""
    return _core.aliased(self, cls, self.names)


def _as_class(result: Any, cls: type[Tensor]) -> Any:
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else result.as_subclass(cls)
    if not isinstance(result, tuple | list):
        return result
    items = [_as_class(item, cls) for item in result]
    return tuple.__new__(type(result), items) if isinstance(result, tuple) else items


def __torch_function__(cls: type[Tensor], func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """Run `func`, and return its tensors as instances of `cls`. A subclass overrides this to see each op on it."""
    if _core.is_pytorchs(func) or not all(issubclass(cls, other) for other in types):
        return NotImplemented
    result = without_overrides(func, tuple(args), dict(kwargs or {}))
    return _as_class(result, cls) if cls._keeps_class else result


attach("__torch_function__", classmethod(__torch_function__))
