"""The small value types of the API: shapes, devices and layouts."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, overload


class Size(tuple[int, ...]):
    """The shape of a tensor: a tuple of ints."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = ()) -> Size:
        return super().__new__(cls, map(operator.index, sizes))

    def numel(self) -> int:
        """Return the number of elements in a tensor of this shape."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: SupportsIndex | slice) -> int | Size:
        return Size(super().__getitem__(key)) if isinstance(key, slice) else super().__getitem__(key)

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: SupportsIndex) -> Size:
        return Size(super().__mul__(count))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"ctensor.Size({list(self)})"


class device:
    """Where a tensor lives. The CPU is the only device; naming another is an error."""

    __slots__ = ("_index",)
    _index: int | None

    def __init__(self, type: str | device, index: int | None = None) -> None:
        if not isinstance(type, str | device | int):
            raise TypeError(f"device: expected a string or a device, not {type.__class__.__name__}")
        name = str(type) if index is None else f"{type}:{index}"
        if name not in ("cpu", "cpu:0"):
            raise RuntimeError(f"device: ctensor computes on the CPU alone, so it cannot use {name!r}")
        self._index = None if name == "cpu" else 0

    @property
    def type(self) -> str:
        """Always "cpu"."""
        return "cpu"

    @property
    def index(self) -> int | None:
        """0 if the device was named "cpu:0", or else None."""
        return self._index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and self._index == other._index

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)

    def __str__(self) -> str:
        return "cpu" if self._index is None else "cpu:0"

    def __repr__(self) -> str:
        return "device(type='cpu')" if self._index is None else "device(type='cpu', index=0)"


class _Constant(enum.Enum):
    def __repr__(self) -> str:
        return f"ctensor.{self.name}"

    __str__ = __repr__


class memory_format(_Constant):
    """How a new tensor's strides are chosen: row-major, or in the order of the tensor that it is made from."""

    contiguous_format = enum.auto()
    preserve_format = enum.auto()


class layout(_Constant):
    """How a tensor's elements are stored. Strided is the only way."""

    strided = enum.auto()


contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
strided = layout.strided
