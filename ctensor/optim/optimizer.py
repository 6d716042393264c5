"""What every optimizer shares: parameter groups and state."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeAlias, TypeVar, overload

from ctensor._core import (
    DType,
    Tensor,
    _check_step,
    _swap_grad_enabled,
    as_real,
    empty_like,
    float32,
    promote_types,
    zeros_like,
)
from ctensor.autograd import enable_grad
from ctensor.utils.hooks import RemovableHandle, _add_hook, _HookTable

__all__ = ["Optimizer", "ParamsT", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
_Loss = TypeVar("_Loss")
_Step = TypeVar("_Step", bound=Callable[..., Any])

_global_pre_hooks: dict[int, Callable[..., Any]] = {}
_global_post_hooks: dict[int, Callable[..., Any]] = {}


def register_optimizer_step_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Add a step pre-hook to every optimizer. It runs before an optimizer's own."""
    return _add_hook(_global_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Add a step post-hook to every optimizer. It runs after an optimizer's own."""
    return _add_hook(_global_post_hooks, hook)


def _with_hooks(step: _Step) -> _Step:
    """Wrap a `step` method. The hooks run once, however many `super().step()` calls lie within."""

    @functools.wraps(step)
    def hooked(self: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        own = self.__dict__
        if "_is_stepping" in own:
            return step(self, *args, **kwargs)
        args = (self, *args)
        before, after = self._optimizer_step_pre_hooks, self._optimizer_step_post_hooks
        # Making even an empty list of hooks shows in the time of a small step.
        for hook in (*_global_pre_hooks.values(), *before.values()) if before or _global_pre_hooks else ():
            if (replacement := hook(self, args, kwargs)) is not None:
                if not isinstance(replacement, tuple) or len(replacement) != 2:
                    raise RuntimeError(f"a step pre-hook must return None or (args, kwargs), not {replacement!r}")
                args, kwargs = replacement
        try:
            own["_is_stepping"] = True
            result = step(*args, **kwargs)
        finally:
            own.pop("_is_stepping", None)
        own["_opt_called"] = True  # a scheduler warns without it
        for hook in (*after.values(), *_global_post_hooks.values()) if after or _global_post_hooks else ():
            hook(self, args, kwargs)
        return result

    return hooked  # type: ignore[return-value]


class Optimizer:
    """The base of all optimizers. A subclass passes its default options here, and defines `step`."""

    _moments: ClassVar[tuple[str, ...]] = ()  # the state that is kept in float32 for a 16-bit parameter

    _optimizer_step_pre_hooks = _HookTable()
    _optimizer_step_post_hooks = _HookTable()
    _optimizer_state_dict_pre_hooks = _HookTable()
    _optimizer_state_dict_post_hooks = _HookTable()
    _optimizer_load_state_dict_pre_hooks = _HookTable()
    _optimizer_load_state_dict_post_hooks = _HookTable()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        definer = next(base for base in cls.__mro__ if "step" in vars(base))
        if definer is cls or not issubclass(definer, Optimizer):
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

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

    def __getstate__(self) -> dict[str, Any]:
        """Hooks are neither copied nor pickled."""
        hooks = [name for name, value in vars(Optimizer).items() if isinstance(value, _HookTable)]
        return {name: value for name, value in vars(self).items() if name not in (*hooks, "_is_stepping")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Both unpickling and `load_state_dict` end here, so a subclass can bring old state up to date."""
        vars(self).update(state)
        for param, entries in self.state.items() if self._moments else ():
            for name in self._moments if isinstance(param, Tensor) else ():
                if isinstance(entries.get(name), Tensor):
                    entries[name] = entries[name].to(_like_kind(_moment_dtype(param), entries[name]))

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
    @_with_hooks
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient. A `closure` runs first, and its result is returned."""
        loss = None if closure is None else enable_grad()(closure)()
        recording = _swap_grad_enabled(False)
        try:
            self._update()
        finally:
            _swap_grad_enabled(recording)
        return loss

    def _update(self) -> None:
        """Step every group. Options and operands are all checked before anything changes."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def state_dict(self) -> dict[str, Any]:
        """Return the state and the groups, with parameters replaced by their numbers. Tensors are not copied."""
        for hook in list(self._optimizer_state_dict_pre_hooks.values()):
            hook(self)
        numbers = {param: number for number, param in enumerate(self._parameters())}
        state_dict = {
            "state": {numbers[key] if isinstance(key, Tensor) else key: value for key, value in self.state.items()},
            "param_groups": [group | {"params": [numbers[p] for p in group["params"]]} for group in self.param_groups],
        }
        return self._passed_through(self._optimizer_state_dict_post_hooks, state_dict)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict` returned for an optimizer with the same groups."""
        state_dict = self._passed_through(self._optimizer_load_state_dict_pre_hooks, dict(state_dict))
        groups = copy.deepcopy(state_dict["param_groups"])
        theirs, ours = ([len(group["params"]) for group in side] for side in (groups, self.param_groups))
        if theirs != ours:
            raise ValueError(f"load_state_dict: the saved parameter groups have sizes {theirs}, but these have {ours}")
        params = dict(zip((number for group in groups for number in group["params"]), self._parameters(), strict=True))
        state: defaultdict[Tensor, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            copied = self._copy_for(params[key], value) if key in params else copy.deepcopy(value)
            state[params.get(key, key)] = copied
        pairs = list(zip(groups, self.param_groups, strict=True))
        for group, present in pairs:
            group["params"] = present["params"]
            self._check_options(present | group)
        before = self.state, self.param_groups
        try:
            self.__setstate__({"state": state, "param_groups": groups})
        except BaseException:
            self.state, self.param_groups = before
            raise
        for group, present in pairs:  # an option that is still missing stays as it was
            group.update(present | group)
        for hook in list(self._optimizer_load_state_dict_post_hooks.values()):
            hook(self)

    def _copy_for(self, param: Tensor, value: Any, key: object = None) -> Any:
        """Copy a piece of state. Its tensors take the dtype that suits `param`, and if they can its layout."""
        if isinstance(value, dict):
            return {name: self._copy_for(param, item, name) for name, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._copy_for(param, item) for item in value)
        if not isinstance(value, Tensor):
            return copy.deepcopy(value)
        if key == "step" or not (param.is_floating_point() or param.is_complex()):
            return value.detach().clone()
        dtype = _like_kind(_moment_dtype(param) if key in self._moments else param.dtype, value)
        if value.shape == param.shape:
            return empty_like(param.detach(), dtype=dtype).copy_(value.detach())
        return value.detach().to(dtype, copy=True)

    def _passed_through(self, hooks: dict[int, Any], state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in list(hooks.values()):
            if (replacement := hook(self, state_dict)) is not None:
                state_dict = replacement
        return state_dict

    def register_step_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before `step`. It may return a new `(args, kwargs)`."""
        return _add_hook(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after `step`."""
        return _add_hook(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return _add_hook(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on the result of `state_dict`. It may return a new one."""
        return _add_hook(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on a shallow copy of what is to be loaded. It may return a new one."""
        return _add_hook(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` after `load_state_dict`."""
        return _add_hook(self._optimizer_load_state_dict_post_hooks, hook, prepend)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * bool(number) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _moment_dtype(param: Tensor) -> DType:
    """In 16 bits a sum of gradients overflows, a square underflows, and a slow average never moves."""
    return promote_types(param.dtype, float32)


def _like_kind(dtype: DType, state: Tensor) -> DType:
    """Real state of a complex parameter stays real."""
    return dtype if state.is_complex() else dtype.to_real()


def _as_reals(value: Any) -> Any:
    """The two parts of a complex parameter, and of its gradient and state, are stepped as two real ones."""
    return as_real(value) if isinstance(value, Tensor) and value.dtype.is_complex else value


def _new_moment(param: Tensor) -> Tensor:
    return zeros_like(param.detach(), dtype=_moment_dtype(param))


def _step_groups(step: Callable[..., None], calls: list[tuple[Any, ...]], is_adam: bool) -> None:
    """Call a fused step with each group's rows and options, unless any group would be refused."""
    for rows, *options in calls[1:]:  # the first call checks its own
        _check_step(rows, is_adam)
        step([], *options)  # without rows it only checks the options
    for arguments in calls:
        step(*arguments)


def _check_common_options(op: str, group: dict[str, Any], *non_negative: str) -> None:
    """`foreach` and `fused` choose among PyTorch's implementations of one result, so any value will do."""
    for name in ("lr", "weight_decay", *non_negative):
        if not float(group[name]) >= 0:
            raise ValueError(f"{op}: invalid {name}: {group[name]}")
    for name in ("differentiable", "capturable"):
        if group.get(name):
            raise NotImplementedError(f"{op}: {name}=True is not supported")
