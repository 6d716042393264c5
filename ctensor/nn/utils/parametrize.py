"""Tensors of a module that are computed from others each time they are read."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from ctensor._core import Tensor
from ctensor.autograd import no_grad
from ctensor.nn.modules.container import ModuleDict, ModuleList
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

_M = TypeVar("_M", bound=Module)
_thread = threading.local()


@contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once within the block, in this thread."""
    outer = getattr(_thread, "cache", None)
    _thread.cache = {} if outer is None else outer
    try:
        yield
    finally:
        _thread.cache = outer


def _register_like(module: Module, name: str, value: Tensor, is_parameter: bool, requires_grad: bool) -> None:
    if is_parameter:
        module.register_parameter(name, value if isinstance(value, Parameter) else Parameter(value, requires_grad))
    else:
        module.register_buffer(name, value)


def _check_alike(result: object, model: Tensor, what: str) -> None:
    if not isinstance(result, Tensor):
        raise ValueError(f"{what} must return a tensor, not {type(result).__name__}")
    if (result.dtype, result.shape) != (model.dtype, model.shape):
        raise ValueError(
            f"{what} may not change the dtype or the shape, unless unsafe=True: {model.dtype} of shape "
            f"{tuple(model.shape)} became {result.dtype} of shape {tuple(result.shape)}"
        )


class ParametrizationList(ModuleList):
    """The functions that give one tensor, in order, and their input: `original`, or `original0`, `original1`, ..."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList: expected at least one module")
        super().__init__(modules)
        self.unsafe = unsafe
        source: Any = original.detach()
        with no_grad():
            for module in reversed(modules):
                with suppress(NotImplementedError):
                    source = module.right_inverse(source) if hasattr(module, "right_inverse") else source
        self.is_tensor = isinstance(source, Tensor)
        sources = [source] if self.is_tensor else source
        if not isinstance(sources, Sequence) or not all(isinstance(x, Tensor) for x in sources):
            raise ValueError(f"right_inverse must return a tensor or a sequence of them, not {type(source).__name__}")
        if self.is_tensor and source.dtype != original.dtype:
            raise ValueError(f"right_inverse may not change the dtype, from {original.dtype} to {source.dtype}")
        self.ntensors = len(sources)
        for name, value in zip(self._names(), sources, strict=True):
            _register_like(self, name, value, isinstance(original, Parameter), original.requires_grad)
        if not unsafe:
            _check_alike(self(), original, "a parametrization")
        if self.is_tensor:  # only now that nothing can fail. An optimizer may hold this very tensor
            original.data = source
            self.original = original

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    @no_grad()
    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the result is `value`, as nearly as the modules' `right_inverse` can."""
        source: Any = value
        for module in reversed(list(self)):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(f"the parametrization {type(module).__name__} does not define right_inverse")
            source = module.right_inverse(source)
        sources, originals = [source] if self.is_tensor else source, [getattr(self, name) for name in self._names()]
        if not isinstance(sources, Sequence) or [getattr(x, "dtype", None) for x in sources] != [
            x.dtype for x in originals
        ]:
            raise ValueError(f"right_inverse must return {self.ntensors} tensor(s), of the originals' dtypes")
        for original, new in zip(originals, sources, strict=True):
            original.data = new

    def forward(self) -> Any:
        first, *rest = self
        value = first(*[getattr(self, name) for name in self._names()])
        for module in rest:
            value = module(value)
        return value


def _read(name: str, module: Module) -> Any:
    chain = module.parametrizations[name]
    if (cache := getattr(_thread, "cache", None)) is None:
        return chain()
    if chain not in cache:
        cache[chain] = chain()
    return cache[chain]


def _write(name: str, module: Module, value: Tensor) -> None:
    module.parametrizations[name].right_inverse(value)
    (getattr(_thread, "cache", None) or {}).pop(module.parametrizations[name], None)


def _class_with(base: type[Module], names: Sequence[str]) -> type[Module]:
    """A subclass whose properties compute `names`. It never changes, so modules and their copies stay independent."""

    def reduce(module: Module, protocol: int) -> Any:
        return _new_parametrized, (base, tuple(names)), base.__reduce_ex__(module, 2)[2]

    properties = {name: property(partial(_read, name), partial(_write, name)) for name in names}
    members = {"__module__": __name__, "__reduce_ex__": reduce, **properties}
    return type(f"Parametrized{base.__name__}", (base,), members) if names else base


def _new_parametrized(base: type[Module], names: Sequence[str]) -> Module:
    """Stored pickles name this function."""
    return object.__new__(_class_with(base, names))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Tell whether the module has a parametrization: any, or one of `tensor_name`."""
    table = getattr(module, "parametrizations", None)
    return isinstance(table, ModuleDict) and (len(table) > 0 if tensor_name is None else tensor_name in table)


def type_before_parametrizations(module: Module) -> type[Module]:
    """Return the class that the module has without its parametrizations."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def register_parametrization(module: _M, tensor_name: str, parametrization: Module, *, unsafe: bool = False) -> _M:
    """Make a parameter or a buffer the result of `parametrization`, applied to what it was. Return the module.

    If that has a `right_inverse`, the tensor keeps its value and can be assigned to. `unsafe` skips the check that the
    shape and the dtype stay the same.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        chain = module.parametrizations[tensor_name]
        if not unsafe:
            _check_alike(parametrization(present := chain()), present, "a parametrization")
        chain.append(parametrization)
        chain.unsafe |= unsafe
        return module
    original = module._parameters.get(tensor_name, module._buffers.get(tensor_name))
    if original is None:
        raise ValueError(
            f"register_parametrization: {type(module).__name__} has no parameter or buffer {tensor_name!r}"
        )
    chain, base = ParametrizationList([parametrization], original, unsafe), type_before_parametrizations(module)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    delattr(module, tensor_name)
    module.__class__ = _class_with(base, list(module.parametrizations))  # type: ignore[assignment]
    return module


def remove_parametrizations(module: _M, tensor_name: str, leave_parametrized: bool = True) -> _M:
    """Make the tensor a plain one again: with its present value, or else with the original's. Return the module."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"remove_parametrizations: {type(module).__name__} has no parametrization of {tensor_name!r}")
    chain, base = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if not (chain.is_tensor or leave_parametrized):
        raise ValueError(f"remove_parametrizations: {tensor_name!r} is made of several tensors, so it has no original")
    original = getattr(chain, chain._names()[0])
    value = chain().detach() if leave_parametrized else original.detach()
    if chain.is_tensor:
        original.data, value = value, original
    del module.parametrizations[tensor_name]
    module.__class__ = _class_with(base, list(module.parametrizations))  # type: ignore[assignment]
    if not module.parametrizations:
        del module.parametrizations
    _register_like(module, tensor_name, value, isinstance(original, Parameter), original.requires_grad)
    return module
