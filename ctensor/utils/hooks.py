"""Gradient hooks, and the handle that removes a hook."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any

from ctensor import _core
from ctensor._core import Tensor, op
from ctensor._runtime.after_backward import call_after_backward

__all__ = ["RemovableHandle"]

_ids = itertools.count()


class RemovableHandle:
    """Removes the entry `id` from a dict of hooks: on `remove()`, or at the end of a `with` block."""

    def __init__(self, hooks_dict: dict[int, Any]) -> None:
        self._hooks = hooks_dict
        self.id = next(_ids)

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        self._hooks.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class _HookTable:
    """Declares a dict of hooks that is made on first use, so an object from an older pickle has it too."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> dict[int, Any]:
        return {} if instance is None else vars(instance).setdefault(self._name, {})


def _add_hook(hooks: dict[int, Any], hook: object, prepend: bool = False) -> RemovableHandle:
    if not callable(getattr(hook, "function", hook)):
        raise TypeError(f"a hook must be a function, not {type(getattr(hook, 'function', hook)).__name__}")
    handle = RemovableHandle(hooks)
    while handle.id in hooks:  # an unpickled table has the ids of another process
        handle = RemovableHandle(hooks)
    later = list(hooks) if prepend else []
    hooks[handle.id] = hook
    for key in later:
        hooks[key] = hooks.pop(key)
    return handle


@op(function=False, method=True)
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook` with this tensor's gradient, once that is complete. A tensor that it returns replaces it."""
    if not callable(hook):
        raise TypeError(f"register_hook: expected a function, not {type(hook).__name__}")
    hooks = _core.hooks_of(self)
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle


@op(function=False, method=True)
def register_post_accumulate_grad_hook(self: Tensor, hook: Callable[[Tensor], object]) -> RemovableHandle:
    """Call `hook` with this leaf, once `backward` has added to its `.grad`."""
    if not self.is_leaf or not callable(hook):
        raise RuntimeError("register_post_accumulate_grad_hook: expected a leaf and a function")
    leaf = weakref.ref(self)

    def call() -> None:
        recording = _core._swap_grad_enabled(False)
        try:
            if (x := leaf()) is not None and hook(x) is not None:
                raise RuntimeError("a post-accumulate hook must return None, and change the tensor in place")
        finally:
            _core._swap_grad_enabled(recording)

    return register_hook(self, lambda gradient: call_after_backward(call))
