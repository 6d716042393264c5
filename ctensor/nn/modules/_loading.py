"""Loading a state dict: everything is checked before anything is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ctensor._core import Tensor
from ctensor.autograd import no_grad
from ctensor.nn.parameter import Parameter

if TYPE_CHECKING:
    from ctensor.nn.modules.module import Module


class IncompatibleKeys(NamedTuple):
    """The keys that a module has and a state dict lacks, and the other way round."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _slots(root: Module) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield each key of the state, with the dict that holds its tensor and its name there."""
    for path, module in root.named_modules(remove_duplicate=False):
        for members, name in module._own_state():
            yield dotted(path, name), members, name


def _obstacle(key: str, own: Tensor, value: object, assign: bool) -> str | None:
    if not isinstance(value, Tensor):
        return f'While copying the parameter named "{key}", expected a tensor but received {type(value).__name__}.'
    if value.shape != own.shape:
        return (
            f"size mismatch for {key}: copying a param with shape {value.shape} from checkpoint, "
            f"the shape in current model is {own.shape}."
        )
    if assign:
        fits = value.is_floating_point() or not (isinstance(own, Parameter) and own.requires_grad)
        return None if fits else f'"{key}" requires a gradient, so it cannot be assigned a tensor of {value.dtype}.'
    try:
        own.data.copy_(own.data)  # changes nothing, and fails where any write would
    except RuntimeError as error:
        return f'"{key}" cannot be written to: {error}.'
    return None


def load_state(root: Module, state: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    if not isinstance(state, Mapping):
        raise TypeError(f"load_state_dict: expected a dict, not {type(state).__name__}")
    slots = {key: (members, name) for key, members, name in _slots(root)}
    keys = IncompatibleKeys([key for key in slots if key not in state], [key for key in state if key not in slots])
    loads = [(key, members, name, state[key]) for key, (members, name) in slots.items() if key in state]

    errors = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in wrong) + "."
        for kind, wrong in zip(("Missing", "Unexpected"), keys, strict=True)
        if strict and wrong
    ]
    errors += filter(None, (_obstacle(key, members[name], value, assign) for key, members, name, value in loads))
    if errors:
        raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {type(root).__name__}:", *errors]))

    with no_grad():
        for _, members, name, value in loads:
            own = members[name]
            if not assign:
                own.copy_(value.rename(None) if value.has_names() else value)
            elif isinstance(own, Parameter):
                parameter = value if isinstance(value, Parameter) else Parameter(value, False)
                members[name] = parameter.requires_grad_(own.requires_grad)
            else:
                members[name] = value
    return keys
