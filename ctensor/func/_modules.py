"""Modules as functions of their parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ctensor import _core
from ctensor._core import Tensor
from ctensor.nn import Module

_ABSENT = object()


def _merged(given: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    parts = [given] if isinstance(given, Mapping) else given
    if not isinstance(parts, tuple | list) or not all(isinstance(part, Mapping) for part in parts):
        raise ValueError("functional_call: expected a dict of tensors, or a sequence of such dicts")
    names = [name for part in parts for name in part]
    if len(set(names)) < len(names):
        raise ValueError(
            f"functional_call: {sorted({n for n in names if names.count(n) > 1})} are given more than once"
        )
    return {name: value for part in parts for name, value in part.items()}


def _with_ties(tensors: dict[str, Tensor], own: dict[str, Tensor]) -> dict[str, Tensor]:
    """Names under which the module has one tensor all get the value that is given for any of them."""
    by_tensor: dict[int, str] = {}
    for name in tensors.keys() & own.keys():
        if tensors[other := by_tensor.setdefault(id(own[name]), name)] is not tensors[name]:
            raise ValueError(f"functional_call: {other!r} and {name!r} are tied, but differ; pass tie_weights=False")
    return tensors | {name: tensors[by_tensor[id(x)]] for name, x in own.items() if id(x) in by_tensor}


def _place_of(module: Module, path: str) -> tuple[dict[str, Any], str]:
    prefix, _, name = path.rpartition(".")
    owner = module.get_submodule(prefix)
    return next((table for table in (owner._parameters, owner._buffers) if name in table), vars(owner)), name


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with the given tensors in place of its parameters and buffers of those names.

    `args` is a tuple, or the one argument. With `strict`, the names must be exactly the module's.
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call: expected a module, not {type(module).__name__}")
    tensors = _merged(parameter_and_buffer_dicts)
    own = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    tensors = _with_ties(tensors, own) if tie_weights else tensors
    if strict and tensors.keys() != own.keys():
        missing, unexpected = sorted(own.keys() - tensors.keys()), sorted(tensors.keys() - own.keys())
        raise RuntimeError(f"functional_call: the names {missing} are missing, and {unexpected} are unexpected")
    swapped = []
    try:
        for path, value in tensors.items():
            table, name = _place_of(module, path)
            swapped.append((table, name, table.get(name, _ABSENT)))
            table[name] = value if value is None else _core.parse_tensor(value, "functional_call")
        return module(*(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        for table, name, value in reversed(swapped):
            table[name] = value
            if value is _ABSENT:
                del table[name]


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the parameters and the buffers of like modules, each stacked into a new leaf, ready for `vmap`."""
    if not all(isinstance(model, Module) for model in models):
        raise TypeError("stack_module_state: expected a sequence of modules")
    if not models or len({(type(model), model.training) for model in models}) > 1:
        raise RuntimeError("stack_module_state: expected one or more modules of one class, all training or none")

    def stacked(states: list[dict[str, Any]]) -> dict[str, Tensor]:
        return {
            name: _core.stack([state[name].detach() for state in states]).requires_grad_(first.requires_grad)
            for name, first in states[0].items()
        }

    return stacked([dict(m.named_parameters()) for m in models]), stacked([dict(m.named_buffers()) for m in models])
