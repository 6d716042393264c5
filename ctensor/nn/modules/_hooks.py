"""The hooks that run before and after a module's `forward`, and adapters for those on its state dict."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from ctensor._core import is_grad_enabled
from ctensor.nn.modules._backward_hooks import HookedCall

if TYPE_CHECKING:
    from ctensor.nn.modules.module import Module


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool = False


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def after(hook: Hook) -> Any:
        return hook.function(module, args, kwargs, output) if hook.with_kwargs else hook.function(module, args, output)

    output, pending = None, list(module._forward_hooks.values())
    call = HookedCall(module) if (module._backward_hooks or module._backward_pre_hooks) and is_grad_enabled() else None
    try:
        for hook in list(module._forward_pre_hooks.values()):
            args, kwargs = _arguments_from(hook, module, args, kwargs)
        args = args if call is None else call.entering(args)
        output = module.forward(*args, **kwargs)
        while pending:
            if (replacement := after(pending.pop(0))) is not None:
                output = replacement
    except Exception:
        for hook in pending:
            if hook.always_call:
                with suppress(Exception):  # the first error is the one to report
                    after(hook)
        raise
    return output if call is None else call.leaving(output)


def _arguments_from(hook: Hook, module: Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
    result = hook.function(module, args, kwargs) if hook.with_kwargs else hook.function(module, args)
    if result is None:
        return args, kwargs
    if not hook.with_kwargs:
        return result if isinstance(result, tuple) else (result,), kwargs
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(f"a forward pre-hook with kwargs must return None or (args, kwargs), not {result!r}")
    return result


# These are classes, not closures, so that a module with hooks can be pickled and copied.


class NoResultHook(NamedTuple):
    function: Callable[..., Any]

    def __call__(self, *args: Any) -> None:
        if self.function(*args) is not None:
            raise RuntimeError("a state_dict post-hook must return None, and change the dict in place")


class NoModuleHook(NamedTuple):
    function: Callable[..., Any]

    def __call__(self, module: Module, *args: Any) -> None:
        self.function(*args)
