"""The Python state that a trace depends on, beyond its arguments."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Mapping
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from ctensor import _core
from ctensor._core import Tensor

DEEPEST_CONTAINER = 3
PLAIN = frozenset([str, int, float, bool])  # long containers of these are common, and hold nothing to watch

Part = tuple[Any, dict[str, Any] | None, int]  # the arguments of `watch`


def is_module(value: Any) -> bool:
    home = sys.modules.get("ctensor.nn.modules.module")  # without it there are no modules, and it need not be loaded
    return home is not None and isinstance(value, home.Module)


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*[names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)])


def contents_of(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has been deleted
        return None


def is_library(name: object) -> bool:
    """Whether the Python module of this name is one that holds no state of the user's."""
    return str(name).partition(".")[0] in ("builtins", "numpy", "ctensor")


class ListItems:
    """Lets a list be guarded like a dict."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items

    def get(self, index: int) -> Any:
        return self._items[index] if index < len(self._items) else None


class Guards:
    """The variables that a function names, the structure of the modules that it reaches, and its captured tensors."""

    def __init__(self) -> None:
        self._items: list[tuple[Any, Any, Any]] = []
        self._cells: list[tuple[Any, Any]] = []
        self._lengths: list[tuple[Any, int]] = []
        self._signatures: list[tuple[Tensor, object]] = []
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()  # all that the watched code mentions
        self._unnamed: dict[str, list[Part]] = defaultdict(list)  # attributes to watch once their name is mentioned
        self._containers: list[tuple[Any, dict[Any, Any]]] = []  # with what they held at first
        self.reachable: set[int] = set()  # the ids of tensors that the function might capture

    def hold(self) -> bool:
        try:
            return _core._unchanged(self._items, self._cells, self._lengths, self._signatures)
        except ValueError:  # a variable has been deleted
            return False

    def watch(self, value: Any, home: dict[str, Any] | None = None, depth: int = 0) -> None:
        """Watch a callable. The functions that it names are followed if they are from its own module, `home`."""
        pending: list[Part] = [(value, home, depth)]
        while pending:
            value, home, depth = pending.pop()
            if isinstance(value, Tensor):
                self.reachable.add(id(value))
            elif id(value) not in self._seen and not isinstance(value, str | int | float | None):
                self._seen[id(value)] = value
                pending += self._parts_of(value, home, depth)

    def _parts_of(self, value: Any, home: dict[str, Any] | None, depth: int) -> list[Part]:
        if isinstance(value, FunctionType):
            return [(getattr(value, "__wrapped__", None), None, 0), *self._watch_variables(value, home)]
        if isinstance(value, MethodType):
            return [(value.__func__, home, 0), (value.__self__, home, 0)]
        if isinstance(value, staticmethod | classmethod | property):
            return [(value.fget if isinstance(value, property) else value.__func__, home, 0)]
        if isinstance(value, functools.partial):
            return [(part, home, 0) for part in (value.func, value.args, value.keywords)]
        if is_module(value):
            return [(part, None, 0) for part in self._watch_module(value)]
        if isinstance(value, ModuleType | type):
            spaces = (
                [(c.__module__, c) for c in value.__mro__] if isinstance(value, type) else [(value.__name__, value)]
            )
            return [p for name, space in spaces if not is_library(name) for p in self._if_named(vars(space), home)]
        if depth == DEEPEST_CONTAINER:
            return []
        if isinstance(value, tuple | list | dict):
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            items = {key: item for key, item in pairs if type(item) not in PLAIN}
            if not isinstance(value, tuple):
                self._containers.append((value if isinstance(value, dict) else ListItems(value), items))
            return [(item, home, depth + 1) for item in items.values()]
        if is_library(type(value).__module__):
            return []
        slots = [name for name, slot in vars(type(value)).items() if isinstance(slot, MemberDescriptorType)]
        held = [getattr(value, "__dict__", None), [getattr(value, name, None) for name in slots], type(value)]
        return [(part, home, depth) for part in held]

    def _if_named(self, attributes: Mapping[str, Any], home: dict[str, Any] | None) -> list[Part]:
        """Return the attributes that the watched code may use, and keep the others for code that is yet to come."""
        named: list[Part] = []
        for name, value in list(attributes.items()):
            is_named = name in self._names or name in ("forward", "__call__")
            (named if is_named else self._unnamed[name]).append((value, home, 1))
        return named

    def _watch_variables(self, function: FunctionType, home: dict[str, Any] | None) -> list[Part]:
        found = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            try:
                self._cells.append((cell, cell.cell_contents))
                found.append(cell.cell_contents)
            except ValueError:  # it is not assigned yet
                continue
        variables = function.__globals__
        names = set() if str(function.__module__).startswith("ctensor.") else names_in(function.__code__)
        is_at_home = home is None or variables is home
        for name in names & variables.keys():
            if is_at_home or isinstance(variables[name], Tensor) or is_module(variables[name]):
                self._items.append((variables, name, variables[name]))
                found.append(variables[name])
        parts: list[Part] = [(part, variables if is_at_home else home, 0) for part in found]
        if is_at_home:
            self._names |= names
            parts += [part for name in names for part in self._unnamed.pop(name, ())]
        return parts

    def _watch_module(self, module: Any) -> list[Any]:
        state = vars(module)
        self._items.append((state, "training", state["training"]))
        for name, table in state.items():
            if name.startswith("_") and isinstance(table, dict):  # parameters, buffers, children and hooks
                self._lengths.append((table, len(table)))
                self._items += [(table, key, value) for key, value in table.items()]
        return [type(module), type(module).forward, state, *state.values()]

    def finish(self, captured: list[Tensor]) -> None:
        """Stop watching what the function has itself assigned, such as a count of its calls: it is frozen.

        A tensor that it has replaced is different: the graph holds the old one, so it must not be used again.
        """

        def stays(before: Any, after: Any) -> bool:
            return before is after or isinstance(before, Tensor) or isinstance(after, Tensor)

        self._items = [(table, key, value) for table, key, value in self._items if stays(value, table.get(key))]
        self._cells = [(cell, value) for cell, value in self._cells if stays(value, contents_of(cell))]
        self._signatures = [(x, _core._signature(x)) for x in captured]
        self._watch_holders({id(x) for x in captured})
        self._seen, self._containers = {}, []
        self._unnamed.clear()

    def _watch_holders(self, captured: set[int]) -> None:
        """Watch the items and attributes that hold a captured tensor, or that the function has given their first."""

        def tensors_in(value: Any) -> list[Tensor]:
            return [x for x in (value if isinstance(value, tuple) else (value,)) if isinstance(x, Tensor)]

        watched = {(id(table), key) for table, key, _ in self._items}
        for container, before in self._containers:
            now = container.items() if isinstance(container, dict) else ()
            for key in before | {key: item for key, item in now if type(item) not in PLAIN}:
                old = before.get(key)
                matters = any(id(x) in captured for x in tensors_in(old))
                is_first = old is None and tensors_in(container.get(key))
                if (matters or is_first) and (id(container), key) not in watched:
                    self._items.append((container, key, old))
