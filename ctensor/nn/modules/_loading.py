"""Loading a state dict, so that a failure changes nothing.

Where every module loads in the standard way, everything is checked before anything is written. An override or a hook
must see the writes before it, and must run only once, so with one of those the old state is copied and put back.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from warnings import warn

from ctensor._core import Tensor
from ctensor.autograd import no_grad
from ctensor.nn.parameter import Parameter

if TYPE_CHECKING:
    from ctensor.nn.modules.module import Module

EXTRA_STATE = "_extra_state"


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


def overrides(module: Module, method: str) -> bool:
    """Whether the module, or its class, has a version of its own of this method of `Module`."""
    from ctensor.nn.modules.module import Module

    return getattr(getattr(module, method), "__func__", None) is not getattr(Module, method)


def _obstacle(key: str, own: Tensor, value: object, assign: bool) -> str | None:
    if not isinstance(value, Tensor):
        return f'While copying the parameter named "{key}", expected a tensor but received {type(value).__name__}.'
    if value.shape != own.shape:
        return (
            f"size mismatch for {key}: copying a param with shape {value.shape} from checkpoint, "
            f"the shape in current model is {own.shape}."
        )
    if assign:
        fits = value.dtype.to_real().is_floating_point or not (isinstance(own, Parameter) and own.requires_grad)
        return None if fits else f'"{key}" requires a gradient, so it cannot be assigned a tensor of {value.dtype}.'
    if value.is_meta and not own.is_meta:
        return f'"{key}" is a meta tensor in the state dict, so it has no values to copy.'
    try:
        own.data.copy_(own.data)  # changes nothing, and fails where any write would
    except RuntimeError as error:
        return f'"{key}" cannot be written to: {error}.'
    return None


def check_own(
    module: Module, state: dict[str, Any], prefix: str, assign: bool, keys: IncompatibleKeys, errors: list[str]
) -> list[tuple[dict[str, Any], str]]:
    """Note what is wrong with the module's own part of `state`, and return where the rest of that part goes."""
    loads, known = [], set()
    for members, name in module._own_state():
        known.add(name)
        if (key := prefix + name) not in state:
            keys.missing_keys.append(key)
        elif obstacle := _obstacle(key, members[name], state[key], assign):
            errors.append(obstacle)
        else:
            loads.append((members, name))
    if overrides(module, "set_extra_state"):
        known.add(EXTRA_STATE)
        if prefix + EXTRA_STATE not in state:
            keys.missing_keys.append(prefix + EXTRA_STATE)
    for key, name, is_nested in _keys_below(state, prefix):
        if module._modules.get(name) is None if is_nested else name not in known:
            keys.unexpected_keys.append(key)
    return loads


@no_grad()
def write_own(
    module: Module, loads: list[tuple[dict[str, Any], str]], state: dict[str, Any], prefix: str, assign: bool
) -> None:
    for members, name in loads:
        own, value = members[name], state[prefix + name]
        if not assign:
            if own.is_meta and not value.is_meta:
                warn(
                    f'load_state_dict: "{prefix}{name}" is a meta tensor, which keeps no values; pass assign=True',
                    stacklevel=2,
                )
            own.copy_(value.rename(None) if value.has_names() else value)
        elif isinstance(own, Parameter):
            parameter = value if isinstance(value, Parameter) else Parameter(value, False)
            module.register_parameter(name, parameter.requires_grad_(own.requires_grad))
        else:
            members[name] = value


def _keys_below(state: dict[str, Any], prefix: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each key that has the prefix, with the name that follows, and whether more follows that."""
    for key in state:
        if isinstance(key, str) and key.startswith(prefix):
            name, dot, _ = key.removeprefix(prefix).partition(".")
            yield key, name, bool(dot)


def _child_states(module: Module, state: dict[str, Any], prefix: str) -> Iterator[tuple[Module, dict[str, Any], str]]:
    parts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for key, name, is_nested in _keys_below(state, prefix):
        if is_nested:
            parts[name][key] = state[key]
    for name, child in module._modules.items():
        if child is not None:
            yield child, parts[name], f"{prefix}{name}."


def _is_standard(module: Module) -> bool:
    has_hooks = module._load_state_dict_pre_hooks or module._load_state_dict_post_hooks
    return not (has_hooks or overrides(module, "_load_from_state_dict") or overrides(module, "set_extra_state"))


@contextmanager
def _undone_on_error(root: Module) -> Iterator[None]:
    """Put back every module's attributes and members, and the values of its tensors."""
    dicts: list[Any] = [d for m in root.modules() for d in (vars(m), m._parameters, m._buffers, m._modules)]
    tables = [(table, table.copy()) for table in dicts]
    tensors = [(x, x.data, x.detach().clone()) for x in (*root.parameters(), *root.buffers())]
    try:
        yield
    except BaseException:
        for table, content in tables:
            table.clear()
            table.update(content)
        for x, memory, values in tensors:
            if (x.data_ptr(), x.shape, x.dtype) != (memory.data_ptr(), memory.shape, memory.dtype):
                x.data = memory
            with suppress(RuntimeError):  # what cannot be written to has not been
                memory.copy_(values)
        raise


def load_state(root: Module, given: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    if not isinstance(given, Mapping):
        raise TypeError(f"load_state_dict: expected a dict, not {type(given).__name__}")
    whole, metadata = OrderedDict(given), getattr(given, "_metadata", None) or {}  # an override may edit the copy
    vars(whole)["_metadata"] = metadata
    keys = IncompatibleKeys([], [key for key in whole if not isinstance(key, str)])
    errors: list[str] = []

    def check(module: Module, state: dict[str, Any], prefix: str) -> Iterator[tuple[Any, ...]]:
        yield module, check_own(module, state, prefix, assign, keys, errors), state, prefix, assign
        for below in _child_states(module, state, prefix):
            yield from check(*below)

    def load(module: Module, state: dict[str, Any], prefix: str) -> None:
        local = {**metadata.get(prefix[:-1], {}), **({"assign_to_params_buffers": True} if assign else {})}
        module._load_from_state_dict(state, prefix, local, True, *keys, errors)
        for below in _child_states(module, state, prefix):
            load(*below)
        for hook in list(module._load_state_dict_post_hooks.values()):
            if hook(module, keys) is not None:
                raise AssertionError("a load_state_dict post-hook must return None, and change the keys in place")

    def raise_errors() -> None:
        mismatches = [
            f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in wrong) + "."
            for kind, wrong in zip(("Missing", "Unexpected"), keys, strict=True)
            if strict and wrong
        ]
        if lines := mismatches + errors:
            raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {type(root).__name__}:", *lines]))

    if all(map(_is_standard, root.modules())):
        writes = list(check(root, whole, ""))
        raise_errors()
        for write in writes:
            write_own(*write)
    else:
        with _undone_on_error(root):
            load(root, whole, "")
            raise_errors()
    return keys
