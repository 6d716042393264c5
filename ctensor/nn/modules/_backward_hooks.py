"""A module's backward hooks. The tensors that enter and leave it pass through steps that see their gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from warnings import warn

from ctensor._core import Tensor, zeros
from ctensor.autograd import Function

if TYPE_CHECKING:
    from ctensor.nn.modules.module import Module

_Gradients = tuple[Tensor | None, ...]


class ModuleHook(Function):
    """Passes tensors on, and their gradients through a function. Errors about writes to them show this name."""

    @staticmethod
    def forward(ctx: Any, function: Callable[[_Gradients], _Gradients], *tensors: Tensor) -> Any:
        ctx.function = function
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        return None, *ctx.function(gradients)


def _is_tracked(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _tapped(values: tuple[Any, ...], function: Callable[[_Gradients], _Gradients]) -> tuple[Any, ...]:
    """`function` sees a gradient, or None, for each of `values`."""
    places, count = [i for i, value in enumerate(values) if _is_tracked(value)], len(values)

    def on_tracked(gradients: _Gradients) -> _Gradients:
        results = function(tuple(map(dict(zip(places, gradients, strict=True)).get, range(count))))
        return tuple(results[i] for i in places)

    tapped = dict(zip(places, ModuleHook.apply(on_tracked, *[values[i] for i in places]), strict=True))
    return tuple(tapped.get(i, value) for i, value in enumerate(values))


def _replaced(gradients: _Gradients, result: Any) -> _Gradients:
    if result is not None and (not isinstance(result, tuple | list) or len(result) != len(gradients)):
        raise RuntimeError(f"a backward hook must return None, or a tuple of {len(gradients)} gradients")
    return gradients if result is None else tuple(result)


class HookedCall:
    """One call of a module that has backward hooks."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._grad_output: _Gradients | None = None
        self._before, self._after = [*module._backward_pre_hooks.values()], [*module._backward_hooks.values()]

    def entering(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._inputs = [(x.shape, x.dtype, x.device) if isinstance(x, Tensor) else None for x in args]
        self._has_tracked_input = any(map(_is_tracked, args))
        return _tapped(args, self._at_inputs) if self._has_tracked_input and self._after else args

    def leaving(self, output: Any) -> Any:
        if isinstance(output, Tensor):
            return _tapped((output,), self._at_outputs)[0]
        if not isinstance(output, tuple):
            warn(f"backward hooks need a tensor or a tuple as output, not a {type(output).__name__}", stacklevel=4)
            return output
        items = _tapped(output, self._at_outputs)
        return type(output)(*items) if hasattr(output, "_fields") else items

    def _at_outputs(self, gradients: _Gradients) -> _Gradients:
        for hook in self._before:
            gradients = _replaced(gradients, hook(self._module, gradients))
        self._grad_output = gradients if self._after else None
        if not self._has_tracked_input and any(g is not None for g in self._at_inputs((None,) * len(self._inputs))):
            raise RuntimeError("a backward hook returned a gradient, but no input of the module requires one")
        return gradients

    def _at_inputs(self, gradients: _Gradients) -> _Gradients:
        grad_output, self._grad_output = self._grad_output, None
        if self._has_tracked_input:  # then, as in PyTorch, every tensor has a gradient
            gradients = tuple(
                zeros(like[0], dtype=like[1], device=like[2]) if g is None and like else g
                for g, like in zip(gradients, self._inputs, strict=True)
            )
        for hook in self._after if grad_output is not None else ():  # a second derivative may bypass the outputs
            gradients = _replaced(gradients, hook(self._module, gradients, grad_output))
        return gradients
