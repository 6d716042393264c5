"""Modules that hold other modules, or parameters, by position or by key."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, Generic, SupportsIndex, TypeVar, overload

from ctensor._core import Tensor
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

_T = TypeVar("_T")


class _Container(Module, Generic[_T]):
    """Its entries are the members in one of the module's registries."""

    _registry: ClassVar[str] = "_modules"

    @property
    def _entries(self) -> dict[str, _T]:
        entries: dict[str, _T] = self.__dict__[self._registry]
        return entries

    def _put(self, key: str, value: object) -> None:
        if self._registry == "_parameters" and isinstance(value, Tensor) and not isinstance(value, Parameter):
            value = Parameter(value)
        self._register(self._registry, key, value)

    def _parameter_lines(self, label: str) -> str:
        """`label` is a format for the dtype and the type's name."""
        lines = []
        for key, p in self.named_parameters(recurse=False, remove_duplicate=False):
            size = "x".join(map(str, p.shape))
            lines.append(f"  ({key}): Parameter containing: [{label.format(p.dtype, p.type())} of size {size}]")
        return "\n".join(lines)

    def __len__(self) -> int:
        return len(self._entries)


class _List(_Container[_T]):
    def _key(self, index: SupportsIndex) -> str:
        try:
            return list(self._entries)[operator.index(index)]
        except IndexError:
            raise IndexError(f"{type(self).__name__}: index {index} is out of range for {len(self)} entries") from None

    def _renumber(self, values: Iterable[_T]) -> None:
        entries = {str(i): value for i, value in enumerate(values)}
        self._entries.clear()
        self._entries.update(entries)

    def _part(self, entries: list[tuple[str, _T]]) -> Self:
        return type(self)([value for _, value in entries])

    @overload
    def __getitem__(self, index: SupportsIndex) -> _T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> _T | Self:
        if isinstance(index, slice):
            return self._part(list(self._entries.items())[index])
        return self._entries[self._key(index)]

    def __setitem__(self, index: SupportsIndex, value: _T) -> None:
        self._put(self._key(index), value)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        values = list(self)
        del values[index]
        self._renumber(values)

    def __iter__(self) -> Iterator[_T]:
        return iter(self._entries.values())

    def __iadd__(self, values: Iterable[_T]) -> Self:
        return self.extend(values)

    def __add__(self, values: Iterable[_T]) -> Self:
        return self._part([]).extend(self).extend(values)

    def append(self, value: _T, /) -> Self:
        """Add an entry at the end."""
        number = len(self)
        while str(number) in self._entries:  # a slice of a Sequential keeps its keys
            number += 1
        self._put(str(number), value)
        return self

    def extend(self, values: Iterable[_T], /) -> Self:
        """Add entries at the end."""
        for value in list(values):
            self.append(value)
        return self

    def insert(self, index: int, module: _T) -> Self:
        """Add an entry before `index`, and number the entries anew."""
        if not -len(self) <= operator.index(index) <= len(self):
            raise IndexError(f"{type(self).__name__}: cannot insert at {index} among {len(self)} entries")
        *values, added = self.append(module)
        values.insert(index, added)
        self._renumber(values)
        return self

    def pop(self, key: SupportsIndex | slice) -> Any:
        """Remove and return an entry or a slice, and number the rest anew."""
        value = self[key]
        del self[key]
        return value


class _Dict(_Container[_T]):
    def __getitem__(self, key: str) -> _T:
        return self._entries[key]

    def __setitem__(self, key: str, value: _T) -> None:
        self._put(key, value)

    def __delitem__(self, key: str) -> None:
        del self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def keys(self) -> KeysView[str]:
        """Return the keys, in the order of insertion."""
        return self._entries.keys()

    def values(self) -> ValuesView[_T]:
        """Return the entries."""
        return self._entries.values()

    def items(self) -> ItemsView[str, _T]:
        """Return the pairs of key and entry."""
        return self._entries.items()

    def pop(self, key: str) -> _T:
        """Remove and return an entry."""
        return self._entries.pop(key)

    def clear(self) -> None:
        """Remove all entries."""
        self._entries.clear()

    def update(self, entries: Mapping[str, _T] | Iterable[tuple[str, _T]] | _Dict[_T], /) -> None:
        """Add or replace entries, from a mapping or from pairs."""
        for key, value in dict(entries).items():
            self[key] = value


class Sequential(_List[Module]):
    """Calls its modules in turn, each on the output of the one before. An `OrderedDict` gives them names."""

    def __init__(self, *args: Module | OrderedDict[str, Module]) -> None:
        super().__init__()
        named = args[0].items() if len(args) == 1 and isinstance(args[0], OrderedDict) else enumerate(args)
        for key, module in named:
            self._put(str(key), module)

    def _part(self, entries: list[tuple[str, Module]]) -> Self:
        return type(self)(OrderedDict(entries))

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)
        return input


class ModuleList(_List[Module]):
    """A list whose modules are registered."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _child_reprs(self) -> Iterator[tuple[str, str]]:
        for text, run in groupby(super()._child_reprs(), operator.itemgetter(1)):
            keys = [key for key, _ in run]
            yield (keys[0], text) if len(keys) == 1 else (f"{keys[0]}-{keys[-1]}", f"{len(keys)} x {text}")


class ModuleDict(_Dict[Module]):
    """A dict whose modules are registered."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)


class ParameterList(_List[Tensor]):
    """A list of registered parameters. A plain tensor becomes one."""

    _registry = "_parameters"

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def extra_repr(self) -> str:
        return self._parameter_lines("{0}")


class ParameterDict(_Dict[Tensor]):
    """A dict of registered parameters. A plain tensor becomes one."""

    _registry = "_parameters"

    def __init__(self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def update(self, entries: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | _Dict[Tensor], /) -> None:
        """Add or replace entries. As in PyTorch, those of a plain dict are taken in the order of their keys."""
        super().update(sorted(entries.items()) if type(entries) is dict else entries)

    def get(self, key: str, default: Tensor | None = None) -> Tensor | None:
        """Return an entry, or `default` if there is none."""
        return self._entries.get(key, default)

    def extra_repr(self) -> str:
        return self._parameter_lines("{1}")
