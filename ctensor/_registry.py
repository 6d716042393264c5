"""The decorator `@op`, and the registry that the stub and the reference are written from.

The extension imports this module as soon as it has defined `Op`, to declare its own ops.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from ctensor._core import Op, Tensor, attach, export

_F = TypeVar("_F", bound=Callable[..., Any])

all_ops: list[Op] = []
ops_by_name: dict[str, Op] = {}  # the functions and the methods, with their aliases


def op(
    *,
    function: bool = True,
    method: bool = False,
    inplace: bool = False,
    inplace_function: bool = False,
    out: bool = False,
    direct: bool = False,
    view: bool = False,
    factory: bool = False,
    axis: str | None = None,
    keepdims: bool = False,
    aliases: str = "",
    name: str | None = None,
    module: str | None = None,
    bypasses_overrides: bool = False,
    takes_complex: bool = False,
) -> Callable[[_F], _F]:
    """Make a typed function an op. An argument that is annotated as `Tensor` or `Tensor | None` is checked.

    function, method: whether it is `ct.name`, and whether it is `Tensor.name`. Each of `aliases` is too.
    inplace: it has the method `name_`, which writes to its first argument. With `inplace_function`, so has `ct`.
    out: it takes `out=`, and its result is then copied there.
    direct: the function takes `out` itself, to spare that copy. It passes it on, without looking, to a primitive.
    view: its result is a view, so its in-place form changes which elements the tensor stands for.
    factory: it takes `device`, `names`, `requires_grad`, `layout` and `pin_memory`, and has a keyword `dtype`.
    axis, keepdims: the parameter that NumPy's `axis=` stands for; and whether `keepdims=` stands for `keepdim`.
    name: its name, if the function cannot have that since it is a builtin's.
    module: the public module, such as "nn.functional", that imports it. It is then no member of `ct` itself.
    bypasses_overrides: no `__torch_function__` sees it, so one may call it on its own arguments.
    takes_complex: it is right for complex arguments, or refuses them itself. Otherwise ctensor/_complex decides.
    """

    def define(implementation: _F) -> _F:
        defined = _plain_op(implementation, name or implementation.__name__, aliases.split())
        defined.function, defined.method, defined.module = function and module is None, method, module
        defined.out, defined.direct, defined.view, defined.factory = out or direct, direct, view, factory
        defined.axis, defined.keepdims, defined.bypasses_overrides = axis, keepdims, bypasses_overrides
        defined.takes_complex = takes_complex
        defined.positional_parameters = implementation.__code__.co_varnames[: implementation.__code__.co_argcount]
        defined.copies_out = not direct and (out or _tolerates_out(defined))
        if isinstance(implementation, FunctionType):  # Cython checks those of its own functions
            _find_tensor_parameters(defined)
            implementation.__qualname__ = defined.name  # which Python's errors about arguments quote
        if inplace or inplace_function:
            writer = _plain_op(defined.run_in_place, f"{defined.name}_", [f"{other}_" for other in defined.aliases])
            writer.__doc__ = f"The in-place form of `{defined.name}`."
            writer.function, writer.method = inplace_function, True
            defined.in_place, writer.out_of_place = writer, defined
            _publish(writer)
        _publish(defined)
        return cast(_F, defined)

    return define


def _plain_op(implementation: Callable[..., Any], name: str, aliases: list[str]) -> Op:
    """Return an op without traits."""
    made = Op(implementation, name)
    made.aliases, made.tensor_parameters = tuple(aliases), {}
    made.module = made.axis = made.in_place = None
    made.out = made.keepdims = False
    return made


def _tolerates_out(op: Op) -> bool:
    """Views, casts and the like do not offer `out=`, but programs written for ctensor 0.1 may pass it to them."""
    takes_any_keyword = op.implementation.__code__.co_flags & 0x08
    parameters = op.implementation.__code__.co_varnames[: _arity(op)]
    may_write = op.name.endswith("_") or "inplace" in parameters  # it would have written when `out` is refused
    return not (takes_any_keyword or may_write or "out" in parameters)


def _arity(op: Op) -> int:
    code = op.implementation.__code__
    return int(code.co_argcount + code.co_kwonlyargcount)


def _find_tensor_parameters(op: Op) -> None:
    for name, annotation in op.implementation.__annotations__.items():
        if annotation in (Tensor, "Tensor", "Tensor | None") and name != "return":
            op.tensor_parameters[name] = annotation == "Tensor | None"
            if name in op.positional_parameters:
                op.tensor_positions |= 1 << op.positional_parameters.index(name)


def _publish(op: Op) -> None:
    for name in (op.name, *op.aliases):
        if op.function:
            ops_by_name[name] = export(name, op)
        if op.method:
            ops_by_name[name] = attach(name, op)
    if op.function or op.method or op.module is not None:
        op.__module__ = "ctensor" if op.module is None else f"ctensor.{op.module}"
        op.__qualname__ = f"Tensor.{op.name}" if op.method and not op.function else op.name
        all_ops.append(op)
    else:
        op.__module__ = op.implementation.__module__
