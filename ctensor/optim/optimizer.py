"""What every optimizer shares: parameter groups and state."""

from __future__ import annotations

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar, overload

from ctensor._core import Tensor, _swap_grad_enabled
from ctensor.autograd import enable_grad

__all__ = ["Optimizer", "ParamsT"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
_Loss = TypeVar("_Loss")


class Optimizer:
    """The base of all optimizers. A subclass passes its default options here, and defines `step`."""

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(f"{type(self).__name__}: params must be an iterable of tensors or dicts, not a tensor")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        items: list[Any] = list(params)
        if not items:
            raise ValueError(f"{type(self).__name__}: got an empty parameter list")
        groups = items if isinstance(items[0], dict) else [{"params": params if isinstance(params, set) else items}]
        for group in groups:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add parameters with options of their own. The options that the group lacks take their defaults."""
        op = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{op}: a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{op}: parameters must have an order, and that of a set changes between runs")
        items = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in items if isinstance(item, tuple)]
        params = [item[1] if isinstance(item, tuple) else item for item in items]
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"{op}: can only optimize tensors, not {type(param).__name__}")
            if not (param.is_leaf or param.retains_grad):
                raise ValueError(f"{op}: can't optimize a non-leaf tensor")
        others_named = {"param_names" in group for group in self.param_groups if group["params"]}
        if params and (len(names) not in (0, len(params)) or others_named - {bool(names)}):
            raise ValueError(f"{op}: either all parameters have names, or none has")
        if not set(params).isdisjoint(self._parameters()):
            raise ValueError(f"{op}: some parameters appear in more than one parameter group")
        if len(set(params)) < len(params):
            warnings.warn(f"{op}: a group has duplicate parameters, which will be stepped twice", stacklevel=3)
        self._check_options(self.defaults | param_group)
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def _check_options(self, group: dict[str, Any]) -> None:
        """Raise an error if a group's options are invalid."""

    def _parameters(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of all parameters, or else fill them with zeros."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param.grad = None
                elif param.grad is not None:
                    if param.grad.requires_grad:
                        param.grad = param.grad.detach()
                    param.grad.zero_()

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], _Loss]) -> _Loss: ...
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient. A `closure` runs first, and its result is returned."""
        loss = None if closure is None else enable_grad()(closure)()
        recording = _swap_grad_enabled(False)
        try:
            for group in self.param_groups:
                self._step_group(group)
        finally:
            _swap_grad_enabled(recording)
        return loss

    def _step_group(self, group: dict[str, Any]) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def state_dict(self) -> dict[str, Any]:
        """Return the state and the groups, with parameters replaced by their numbers. Tensors are not copied."""
        numbers = {param: number for number, param in enumerate(self._parameters())}
        return {
            "state": {numbers[key] if isinstance(key, Tensor) else key: value for key, value in self.state.items()},
            "param_groups": [group | {"params": [numbers[p] for p in group["params"]]} for group in self.param_groups],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict` returned for an optimizer with the same groups."""
        groups = copy.deepcopy(state_dict["param_groups"])
        theirs, ours = ([len(group["params"]) for group in side] for side in (groups, self.param_groups))
        if theirs != ours:
            raise ValueError(f"load_state_dict: the saved parameter groups have sizes {theirs}, but these have {ours}")
        params = dict(zip((number for group in groups for number in group["params"]), self._parameters(), strict=True))
        state: defaultdict[Tensor, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _copy_for(params[key], value) if key in params else copy.deepcopy(value)
        for group, present in zip(groups, self.param_groups, strict=True):
            group.update(present | group, params=present["params"])
            self._check_options(group)
        self.state, self.param_groups = state, groups

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * bool(number) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _copy_for(param: Tensor, value: Any, key: object = None) -> Any:
    """Copy a piece of state. Its tensors take the dtype of `param`, and if they can its layout."""
    if isinstance(value, dict):
        return {name: _copy_for(param, item, name) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copy_for(param, item) for item in value)
    if not isinstance(value, Tensor):
        return copy.deepcopy(value)
    if key == "step" or not param.is_floating_point():
        return value.detach().clone()
    if value.shape == param.shape:
        return param.detach().clone().copy_(value.detach())
    return value.detach().to(param.dtype, copy=True)


def _check_common_options(op: str, group: dict[str, Any], *non_negative: str) -> None:
    """`foreach` and `fused` choose among PyTorch's implementations of one result, so any value will do."""
    for name in ("lr", "weight_decay", *non_negative):
        if not float(group[name]) >= 0:
            raise ValueError(f"{op}: invalid {name}: {group[name]}")
    for name in ("differentiable", "capturable"):
        if group.get(name):
            raise NotImplementedError(f"{op}: {name}=True is not supported")
