"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ctensor import _core
from ctensor._core import Tensor
from ctensor.autograd import no_grad
from ctensor.nn.modules._hooks import Hook, NoModuleHook, NoResultHook, call_with_hooks
from ctensor.nn.modules._loading import (
    EXTRA_STATE,
    IncompatibleKeys,
    check_own,
    dotted,
    load_state,
    overrides,
    write_own,
)
from ctensor.nn.parameter import Buffer, Parameter
from ctensor.utils.hooks import RemovableHandle, _add_hook, _HookTable

if TYPE_CHECKING:
    from typing_extensions import Self

    from ctensor._typing import Device

__all__ = ["Module"]

_T = TypeVar("_T")
_REGISTRIES: dict[str, type] = {"_parameters": Parameter, "_buffers": Tensor}  # and "_modules", once Module exists


class _Registered(Generic[_T]):
    """Declares a parameter of a layer, so that reading it skips the failed look-up that precedes `__getattr__`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, module: Any, owner: type | None = None) -> _T:
        try:
            return module._parameters[self._name]  # type: ignore[no-any-return]
        except (KeyError, AttributeError):  # not registered, or read from the class
            raise AttributeError(self._name) from None


def _outline(title: str, own_lines: list[str], children: Iterable[tuple[str, str]]) -> str:
    """Lay out a repr from the module's own lines, and the names and reprs of its children."""
    lines = own_lines + [f"({name}): {text}" for name, text in children]
    if len(lines) == len(own_lines) <= 1:
        return f"{title}({''.join(lines)})"
    return "\n".join([f"{title}(", *lines]).replace("\n", "\n  ") + "\n)"


def _unimplemented(self: Module, *args: Any, **kwargs: Any) -> Any:
    """Compute the module's output. Every subclass defines this; call the module itself, which also runs the hooks."""
    raise NotImplementedError(f'Module [{type(self).__name__}] is missing the required "forward" function')


class Module:
    """A function with state. The parameters and modules assigned to its attributes are registered, in order."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _forward_pre_hooks: dict[int, Hook]
    _forward_hooks: dict[int, Hook]

    _backward_pre_hooks = _HookTable()
    _backward_hooks = _HookTable()
    _state_dict_pre_hooks = _HookTable()
    _state_dict_hooks = _HookTable()
    _load_state_dict_pre_hooks = _HookTable()
    _load_state_dict_post_hooks = _HookTable()

    _version = 1  # `_load_from_state_dict` is told the one that saved the state
    call_super_init = False  # whether `__init__` goes on to the next base class

    forward: Callable[..., Any] = _unimplemented

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() got arguments, but Module.__init__() takes none")
        self.__dict__.update(
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers_set=set(),
            _forward_pre_hooks={},
            _forward_hooks={},
            _backward_pre_hooks={},
            _backward_hooks={},
        )
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        self.__dict__.update(attributes)
        for name, value in slots.items():
            object.__setattr__(self, name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._forward_hooks or self._forward_pre_hooks or self._backward_hooks or self._backward_pre_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def compile(self, *, fullgraph: bool = False, disable: bool = False, **hints: Any) -> None:
        """Apply `ct.compile` to this module's `forward`, in place. The keys of its `state_dict` stay as they are."""
        from ctensor._compile import CompiledFunction, compile

        eager = self.forward._function if isinstance(self.forward, CompiledFunction) else self.forward
        self.forward = compile(eager, fullgraph=fullgraph, disable=disable, **hints)

    def _wrap_compiled(self, compiled: Any) -> Module:
        """What `ct.compile(self)` returns. The compiler asks for it here, since it must not import `nn`."""
        from ctensor.nn.modules._compiled import CompiledModule

        return CompiledModule(self, compiled)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. What it returns, unless None, replaces the arguments."""
        return _add_hook(self._forward_pre_hooks, Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. What it returns, unless None, replaces the output."""
        return _add_hook(self._forward_hooks, Hook(hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when the outputs have their gradients. It may return new ones."""
        return _add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when the positional inputs have their gradients.

        It may return a new `grad_input`.
        """
        return _add_hook(self._backward_hooks, hook, prepend)

    register_backward_hook = register_full_backward_hook

    # Members

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for registry in ("_modules", "_parameters", "_buffers"):
            if name in own.get(registry, ()):
                return own[registry][name]
        return object.__getattribute__(self, name)  # raises; for a property that failed, with its own message

    def __setattr__(self, name: str, value: Any) -> None:
        current = self._registry_of(name)
        if isinstance(value, Parameter):
            registry = "_parameters"
        elif isinstance(value, Module) and current != "_parameters":
            registry = "_modules"
        elif isinstance(value, Buffer) and current != "_parameters":
            if current == "_modules" or name in self.__dict__:
                delattr(self, name)
            return self.register_buffer(name, value, value.persistent)
        elif current is None:
            return object.__setattr__(self, name, value)
        else:
            registry = current
        if registry != current and (current is not None or name in self.__dict__):
            delattr(self, name)
        if registry == "_parameters":  # by the public methods, which a subclass may override
            self.register_parameter(name, value)
        elif registry == "_buffers":
            self.register_buffer(name, value, *[False] * (name in self._non_persistent_buffers_set))
        else:
            self._register(registry, name, value)

    def __delattr__(self, name: str) -> None:
        if (registry := self._registry_of(name)) is None:
            return object.__delattr__(self, name)
        del self.__dict__[registry][name]
        self._non_persistent_buffers_set.discard(name)

    def __dir__(self) -> list[str]:
        names = [*super().__dir__(), *self._parameters, *self._buffers, *self._modules]
        return [name for name in names if not name[0].isdigit()]

    def _registry_of(self, name: str) -> str | None:
        for registry in _REGISTRIES:
            if name in self.__dict__.get(registry, ()):
                return registry
        return None

    def _register(self, registry: str, name: str, value: object) -> None:
        kind, role = _REGISTRIES[registry], registry[1:-1]
        if registry not in self.__dict__:
            raise AttributeError(f"cannot assign {role} {name!r} before Module.__init__() is called")
        if not isinstance(name, str):
            raise TypeError(f"the name of a {role} must be a string, not {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"the name of a {role} can neither be empty nor contain '.', as {name!r} does")
        if name not in self.__dict__[registry] and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"cannot assign {type(value).__name__} as {role} {name!r}: expected {kind.__name__} or None"
            )
        self.__dict__[registry][name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, or with None reserve its name."""
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is state but is not learnt. It is in the `state_dict` if `persistent`."""
        self._register("_buffers", name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._register("_modules", name, module)

    register_module = add_module

    def get_submodule(self, target: str) -> Module:
        """Return the module at a dotted path."""
        module = self
        for name in target.split(".") if target else ():
            module = module._member("_modules", name)
        return module

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        parameter: Parameter = self.get_submodule(path)._member("_parameters", name)
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffer: Tensor = self.get_submodule(path)._member("_buffers", name)
        return buffer

    def _member(self, registry: str, name: str) -> Any:
        if (member := self.__dict__[registry].get(name)) is None:
            raise AttributeError(f"{type(self).__name__} has no {registry[1:-1]} {name!r}")
        return member

    # Walks

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield the name of each distinct child, with the child."""
        return self._named_members("_modules", "", False, True)

    def children(self) -> Iterator[Module]:
        """Yield each distinct child."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield this module and all below it, parents first, each with its dotted path. Those in `memo` are skipped."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, dotted(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """Yield this module and each distinct one below it, parents first."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the dotted path of each parameter, with the parameter."""
        return self._named_members("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each distinct parameter."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the dotted path of each buffer, with the buffer."""
        return self._named_members("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each distinct buffer."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _named_members(self, registry: str, prefix: str, recurse: bool, distinct: bool) -> Iterator[tuple[str, Any]]:
        seen = set()
        for path, module in self.named_modules(None, prefix, distinct) if recurse else [(prefix, self)]:
            for name, member in module.__dict__[registry].items():
                if member is not None and not (distinct and id(member) in seen):
                    seen.add(id(member))
                    yield dotted(path, name), member

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # State

    def _own_state(self) -> Iterator[tuple[dict[str, Any], str]]:
        for members in (self._parameters, self._buffers):
            for name, tensor in members.items():
                if tensor is not None and name not in self._non_persistent_buffers_set:
                    yield members, name

    def state_dict(
        self, *, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return the parameters and persistent buffers by dotted path: not copies, but detached unless `keep_vars`."""
        state = OrderedDict() if destination is None else destination
        if destination is None:
            vars(state)["_metadata"] = OrderedDict()
        local_metadata = {"version": self._version}
        getattr(state, "_metadata", {})[prefix[:-1]] = local_metadata
        for hook in list(self._state_dict_pre_hooks.values()):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in list(self._state_dict_hooks.values()):
            if (replacement := hook(self, state, prefix, local_metadata)) is not None:
                state = replacement
        return state

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        """Add this module's own state, without its children's. A subclass may override it."""
        for members, name in self._own_state():
            destination[prefix + name] = members[name] if keep_vars else members[name].detach()
        if overrides(self, "get_extra_state"):
            destination[prefix + EXTRA_STATE] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy in the tensors of a `state_dict`, or with `assign` adopt them. After an error nothing has changed.

        Missing and unexpected keys are an error if `strict`, and are returned otherwise.
        """
        return load_state(self, state_dict, strict, assign)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own state, and add what is wrong to the lists. A subclass may override it."""
        for hook in list(self._load_state_dict_pre_hooks.values()):
            hook(self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        assign = local_metadata.get("assign_to_params_buffers", False)
        keys = IncompatibleKeys(missing_keys, unexpected_keys) if strict else IncompatibleKeys([], [])
        write_own(self, check_own(self, state_dict, prefix, assign, keys, error_msgs), state_dict, prefix, assign)
        if overrides(self, "set_extra_state") and prefix + EXTRA_STATE in state_dict:
            self.set_extra_state(state_dict[prefix + EXTRA_STATE])

    def get_extra_state(self) -> Any:
        """Define this and `set_extra_state` to keep any object in the `state_dict`, under the key "_extra_state"."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Take back what `get_extra_state` returned."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before `state_dict`."""
        return _add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` after `state_dict`. It may change that in place."""
        return _add_hook(self._state_dict_hooks, NoResultHook(hook))

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook` before this module's state is loaded, with the module and `_load_from_state_dict`'s arguments."""
        return _add_hook(self._load_state_dict_pre_hooks, hook)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` once this module and its children are loaded. It may edit the keys."""
        return _add_hook(self._load_state_dict_post_hooks, hook)

    # Many models call these two older forms.

    def _register_state_dict_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return _add_hook(self._state_dict_hooks, hook)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> RemovableHandle:
        return _add_hook(self._load_state_dict_pre_hooks, hook if with_module else NoModuleHook(hook))

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and below. Dropout and batch normalisation depend on it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze or freeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad = parameter.grad.detach().zero_()

    # Casts

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move the parameters, gradients and buffers, and cast all but integers. Parameters keep their identity.

        A `memory_format` applies to those of 4 or 5 dims.
        """
        memory_format = kwargs.pop("memory_format", None)
        if not (dtype := _core.empty(0, device="cpu").to(*args, **kwargs).dtype).to_real().is_floating_point:
            raise TypeError(f"Module.to: expected a floating or complex dtype, not {dtype}")

        def convert(x: Tensor) -> Tensor:
            layout = memory_format if x.ndim in (4, 5) else None
            if x.is_floating_point() or x.is_complex():
                return x.to(*args, **kwargs, memory_format=layout)
            return x.to(x.new_empty(0).to(*args, **kwargs).device, memory_format=layout)

        for x in (*self.parameters(), *self.buffers()):  # this costs nothing, and raises before anything has changed
            if x.is_meta or memory_format is not None:
                convert(x if x.is_meta else x.new_empty((0,) * x.ndim))
        return self._apply(convert)

    def to_empty(self, *, device: Device | None, recurse: bool = True) -> Self:
        """Give the parameters, gradients and buffers uninitialised memory on `device`. None keeps their device."""
        return self._apply(lambda x: _core.empty_like(x, device=device), recurse)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Replace each parameter's values and gradient, and each buffer, by `fn` of it. Every cast comes here."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        with no_grad():
            for parameter in self._parameters.values():
                if parameter is not None:
                    values, grad = fn(parameter), None if parameter.grad is None else fn(parameter.grad)
                    if values is not parameter:
                        parameter.grad, parameter.data = None, values
                    parameter.grad = grad
            for name, buffer in self._buffers.items():
                if buffer is not None:
                    self._buffers[name] = fn(buffer)
        return self

    def cpu(self) -> Self:
        """Return the module. One on the meta device has nothing to move: see `to_empty`."""
        return self._apply(lambda x: x.cpu())

    def cuda(self, device: object = None) -> Self:
        """Raise an error: there is only the CPU."""
        return self.to("cuda")

    def _cast_floats(self, dtype: _core.DType) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def half(self) -> Self:
        """Cast to float16. Integer and complex tensors stay as they are."""
        return self._cast_floats(_core.float16)

    def bfloat16(self) -> Self:
        """Cast to bfloat16. Integer and complex tensors stay as they are."""
        return self._cast_floats(_core.bfloat16)

    def float(self) -> Self:
        """Cast to float32. Integer and complex tensors stay as they are."""
        return self._cast_floats(_core.float32)

    def double(self) -> Self:
        """Cast to float64. Integer and complex tensors stay as they are."""
        return self._cast_floats(_core.float64)

    # Printing

    def extra_repr(self) -> str:
        """Return what the repr shows beside the children. A subclass may override it."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _settings(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)

    def _child_reprs(self) -> Iterable[tuple[str, str]]:
        return [(name, repr(child)) for name, child in self._modules.items()]

    def __repr__(self) -> str:
        return _outline(self._get_name(), self.extra_repr().splitlines(), self._child_reprs())


_REGISTRIES["_modules"] = Module
