"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ctensor import _core
from ctensor._core import Tensor
from ctensor.autograd import no_grad
from ctensor.nn.modules._hooks import Hook, call_with_hooks
from ctensor.nn.modules._loading import IncompatibleKeys, dotted, load_state
from ctensor.nn.parameter import Parameter
from ctensor.utils.hooks import RemovableHandle, _add_hook

if TYPE_CHECKING:
    from typing_extensions import Self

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

    forward: Callable[..., Any] = _unimplemented

    def __init__(self) -> None:
        self.__dict__.update(
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers_set=set(),
            _forward_pre_hooks={},
            _forward_hooks={},
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (tracer := _core._active_tracer()) is not None:
            tracer.on_call(self)
        if self._forward_hooks or self._forward_pre_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def compile(self, *, fullgraph: bool = False, disable: bool = False) -> None:
        """Apply `ct.compile` to this module's `forward`, in place. The keys of its `state_dict` stay as they are."""
        from ctensor._compile import CompiledFunction, compile

        eager = self.forward._function if isinstance(self.forward, CompiledFunction) else self.forward
        self.forward = compile(eager, fullgraph=fullgraph, disable=disable)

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
        elif current is None:
            return object.__setattr__(self, name, value)
        else:
            registry = current
        if registry != current and (current is not None or name in self.__dict__):
            delattr(self, name)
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
        for members, name in self._own_state():
            state[prefix + name] = members[name] if keep_vars else members[name].detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy in the tensors of a `state_dict`, or with `assign` adopt them. After an error nothing has changed.

        Missing and unexpected keys are an error if `strict`, and are returned otherwise.
        """
        return load_state(self, state_dict, strict, assign)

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
        """Cast the floating parameters, gradients and buffers as `Tensor.to` does. Parameters keep their identity."""
        if not (dtype := _core.empty(0).to(*args, **kwargs).dtype).is_floating_point:
            raise TypeError(f"Module.to: expected a floating dtype, not {dtype}")
        with no_grad():
            for parameter in self.parameters():
                if parameter.is_floating_point():
                    grad, parameter.grad = parameter.grad, None
                    parameter.data = parameter.to(*args, **kwargs)
                    parameter.grad = None if grad is None else grad.to(*args, **kwargs)
            for module in self.modules():
                for name, buffer in module._buffers.items():
                    if buffer is not None and buffer.is_floating_point():
                        module._buffers[name] = buffer.to(*args, **kwargs)
        return self

    def cpu(self) -> Self:
        """Return the module, which is always on the CPU."""
        return self

    def cuda(self, device: object = None) -> Self:
        """Raise an error: there is only the CPU."""
        return self.to("cuda")

    def half(self) -> Self:
        """Cast to float16."""
        return self.to(_core.float16)

    def bfloat16(self) -> Self:
        """Cast to bfloat16."""
        return self.to(_core.bfloat16)

    def float(self) -> Self:
        """Cast to float32."""
        return self.to(_core.float32)

    def double(self) -> Self:
        """Cast to float64."""
        return self.to(_core.float64)

    # Printing

    def extra_repr(self) -> str:
        """Return what the repr shows beside the children. A subclass may override it."""
        return ""

    def _settings(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)

    def _child_reprs(self) -> Iterable[tuple[str, str]]:
        return [(name, repr(child)) for name, child in self._modules.items()]

    def __repr__(self) -> str:
        return _outline(type(self).__name__, self.extra_repr().splitlines(), self._child_reprs())


_REGISTRIES["_modules"] = Module
