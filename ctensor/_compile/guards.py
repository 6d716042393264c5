"""The Python state that a trace depends on, beyond its arguments."""

from __future__ import annotations

import functools
import sys
from types import CodeType, FunctionType, MethodType
from typing import Any

from ctensor import _core
from ctensor._core import Tensor

DEEPEST_CONTAINER = 3


def is_module(value: Any) -> bool:
    home = sys.modules.get("ctensor.nn.modules.module")  # without it there are no modules, and it need not be loaded
    return home is not None and isinstance(value, home.Module)


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*[names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)])


class Guards:
    """The variables that a function names, the structure of the modules that it reaches, and its captured tensors."""

    def __init__(self) -> None:
        self._items: list[tuple[Any, Any, Any]] = []
        self._cells: list[tuple[Any, Any]] = []
        self._lengths: list[tuple[Any, int]] = []
        self._signatures: list[tuple[Tensor, object]] = []
        self._seen: dict[int, Any] = {}
        self.reachable: set[int] = set()  # the ids of tensors that the function might capture

    def hold(self) -> bool:
        try:
            return _core._unchanged(self._items, self._cells, self._lengths, self._signatures)
        except ValueError:  # a variable has been deleted
            return False

    def watch(self, value: Any, home: dict[str, Any] | None = None, depth: int = 0) -> None:
        """Watch a callable. The functions that it names are followed if they are from its own module, `home`."""
        if isinstance(value, Tensor):
            self.reachable.add(id(value))
        elif id(value) not in self._seen and not isinstance(value, type | str | int | float | None):
            self._seen[id(value)] = value
            for part in self._parts_of(value, home, depth):
                self.watch(*part)

    def _parts_of(self, value: Any, home: dict[str, Any] | None, depth: int) -> list[tuple[Any, Any, int]]:
        if isinstance(value, FunctionType):
            parts = [(part, value.__globals__, 0) for part in self._watch_variables(value, home)]
            return [(getattr(value, "__wrapped__", None), None, 0), *parts]
        if isinstance(value, MethodType):
            return [(value.__func__, home, 0), (value.__self__, home, 0)]
        if isinstance(value, functools.partial):
            return [(part, home, 0) for part in (value.func, value.args, value.keywords)]
        if is_module(value):
            return [(part, None, 0) for part in self._watch_module(value)]
        if depth == DEEPEST_CONTAINER or type(value).__module__.partition(".")[0] in ("numpy", "ctensor"):
            return []
        if isinstance(value, tuple | list | dict):
            items = value.values() if isinstance(value, dict) else value
            return [(item, home, depth + 1) for item in items]
        if type(value).__module__ == "builtins":
            return []
        return [(getattr(value, "__dict__", None), home, depth), (vars(type(value)).get("__call__"), home, 0)]

    def _watch_variables(self, function: FunctionType, home: dict[str, Any] | None) -> list[Any]:
        found = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            try:
                self._cells.append((cell, cell.cell_contents))
                found.append(cell.cell_contents)
            except ValueError:  # it is not assigned yet
                continue
        variables = function.__globals__
        if (home is None or variables is home) and not str(function.__module__).startswith("ctensor."):
            for name in names_in(function.__code__) & variables.keys():
                self._items.append((variables, name, variables[name]))
                found.append(variables[name])
        return found

    def _watch_module(self, module: Any) -> list[Any]:
        state = vars(module)
        self._items.append((state, "training", state["training"]))
        for name, table in state.items():
            if name.startswith("_") and isinstance(table, dict):  # parameters, buffers, children and hooks
                self._lengths.append((table, len(table)))
                self._items += [(table, key, value) for key, value in table.items()]
            elif isinstance(table, Tensor):
                self._items.append((state, name, table))
        return [type(module).forward, *state.values()]

    def finish(self, captured: list[Tensor]) -> None:
        """Stop watching what the function has itself assigned, such as a count of its calls: it is frozen.

        A tensor that it has replaced is different: the graph holds the old one, so it must not be used again.
        """

        def stays(before: Any, after: Any) -> bool:
            return before is after or isinstance(before, Tensor) or isinstance(after, Tensor)

        self._items = [(table, key, value) for table, key, value in self._items if stays(value, table.get(key))]
        self._cells = [(cell, value) for cell, value in self._cells if stays(value, cell.cell_contents)]
        self._signatures = [(x, _core._signature(x)) for x in captured]
        self._seen.clear()
