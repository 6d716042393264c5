"""Ops that a program defines under a name, with a gradient rule and a form for meta tensors."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from ctensor import _core
from ctensor._core import Tensor
from ctensor.autograd import Function

__all__ = ["CustomOpDef", "custom_op", "register_autograd", "register_fake"]

_Function = Callable[..., Any]


class _Ops(SimpleNamespace):
    def load_library(self, path: str) -> None:
        # Libraries take an OSError to mean that they must do without their compiled ops.
        raise OSError(f"ctensor cannot load {path}, which was compiled against PyTorch")


ops = _Ops()  # `ops.namespace.name` is the op "namespace::name"


def _names_cpu(device_types: str | Iterable[str] | None) -> bool:
    return device_types is None or "cpu" in ([device_types] if isinstance(device_types, str) else device_types)


class CustomOpDef:
    """What `custom_op` returns. Autograd does not look inside it, so it has a gradient only by `register_autograd`."""

    def __init__(self, name: str, function: _Function, mutates: bool, runs_on_cpu: bool) -> None:
        functools.update_wrapper(self, function)
        self._name, self._signature, self._mutates = name, inspect.signature(function), mutates
        self._kernel = function if runs_on_cpu else None
        self._fake: _Function | None = None
        self._backward: _Function | None = None
        self._setup_context: _Function | None = None
        self._recorded: Any = type(name, (_Call,), {})

    @property
    def default(self) -> CustomOpDef:
        """The op's only overload, which is the op."""
        return self

    def register_kernel(self, device_types: str | Iterable[str] | None, fn: _Function | None = None, /) -> Any:
        """Give the function that computes the op on some kinds of device. Without `fn`, return a decorator."""
        if fn is None:
            return functools.partial(self.register_kernel, device_types)
        if _names_cpu(device_types):
            self._kernel = fn
        return fn

    def register_fake(self, fn: _Function, /) -> _Function:
        """Give the function that stands for the op when a tensor argument is on the meta device."""
        self._fake = fn
        return fn

    def register_autograd(self, backward: _Function, /, *, setup_context: _Function | None = None) -> None:
        """Give the op the `backward` and `setup_context` of an `autograd.Function`."""
        if self._mutates:
            raise RuntimeError(f"register_autograd: {self._name} writes to its arguments, so it cannot have a gradient")
        self._backward, self._setup_context = backward, setup_context

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        nested = [x for arg in bound.args if isinstance(arg, list | tuple) for x in arg] + list(bound.kwargs.values())
        if _core.is_grad_enabled() and any(isinstance(x, Tensor) and x.requires_grad for x in nested):
            raise NotImplementedError(f"{self._name}: only a tensor that is a positional argument can get a gradient")
        is_meta = any(isinstance(x, Tensor) and x.is_meta for x in (*bound.args, *nested))
        kernel = self._fake if is_meta else self._kernel
        if kernel is None:
            raise NotImplementedError(f"{self._name} has no function for the {'meta device' if is_meta else 'CPU'}")
        return self._recorded.apply(*bound.args, (self, kernel, bound.kwargs))


class _Call(Function):
    """A call of a custom op. Its last input is the op, the function to run, and the keyword-only arguments."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        args, (op, kernel, keywords) = inputs[:-1], inputs[-1]
        ctx._op, ctx.needs_input_grad = op, ctx.needs_input_grad[:-1]
        output = kernel(*args, **keywords)
        if any(ctx.needs_input_grad):
            if isinstance(output, list):
                raise NotImplementedError(f"{op._name}: a list of results cannot have gradients; return a tuple")
            if op._setup_context is not None:
                extra = {"keyword_only_inputs": keywords} if keywords else {}
                op._setup_context(ctx=ctx, inputs=args, output=output, **extra)
        return output

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        if ctx._op._backward is None:
            raise RuntimeError(f"backward: {ctx._op._name} has no gradient rule; give it one with register_autograd")
        gradients = ctx._op._backward(ctx, *upstream)
        return (*gradients, None) if isinstance(gradients, tuple) else (gradients, None)


def custom_op(
    name: str,
    fn: _Function | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: str | Iterable[str] | None = None,
    schema: str | None = None,
) -> Any:
    """Make a function the op "namespace::name". Without `fn`, return a decorator.

    `mutates_args` names the arguments that it writes to. `schema` declares types, which a call in Python does not need.
    """
    namespace, own_name = _split(name)
    if not (namespace.isidentifier() and own_name.isidentifier()):
        raise ValueError(f"custom_op: expected a name such as 'mylib::my_op', not {name!r}")

    def define(function: _Function) -> CustomOpDef:
        defined = CustomOpDef(name, function, bool(mutates_args), _names_cpu(device_types))
        setattr(vars(ops).setdefault(namespace, SimpleNamespace()), own_name, defined)
        return defined

    return define if fn is None else define(fn)


def _split(name: str) -> tuple[str, str]:
    if not isinstance(name, str):
        raise TypeError(f"library: expected a name such as 'mylib::my_op', not a {type(name).__name__}")
    return name.partition("::")[::2]


def _find(op: str | CustomOpDef) -> CustomOpDef | None:
    if isinstance(op, CustomOpDef):
        return op
    namespace, name = _split(op)
    return getattr(getattr(ops, namespace, None), name, None)


def register_fake(op: str | CustomOpDef, func: _Function | None = None, /) -> Any:
    """Call `register_fake` of an op, which may be given by name. Without `func`, return a decorator.

    A name that no `custom_op` has defined is taken for a compiled op. That can never be called, so nothing is kept.
    """
    if func is None:
        return functools.partial(register_fake, op)
    return func if (found := _find(op)) is None else found.register_fake(func)


def register_autograd(op: str | CustomOpDef, backward: _Function, /, *, setup_context: _Function | None = None) -> None:
    """Call `register_autograd` of an op, which may be given by name."""
    if (found := _find(op)) is None:
        raise RuntimeError(f"register_autograd: no custom op is named {op!r}")
    found.register_autograd(backward, setup_context=setup_context)
