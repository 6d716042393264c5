"""The small value types of the API: shapes, devices and layouts."""

from __future__ import annotations

import enum
import math
import operator
import threading
from collections.abc import Iterable
from typing import Any, SupportsIndex, overload

shown_package = "ctensor"  # what dtypes print as. Libraries parse that, so the alias makes it "torch"

_DEVICE_TYPES = ("cpu", "meta", "cuda", "mps", "xpu", "xla", "hpu", "mtia", "hip", "vulkan", "ipu", "privateuseone")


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
        return f"{shown_package}.Size({list(self)})"


class device:
    """Where a tensor lives: on the CPU, or on "meta", where it has a shape but no elements.

    Others, such as "cuda:1", can be named and compared, but putting anything there is an error.
    In a `with` block it is the default of the calling thread's factories.
    """

    __slots__ = ("_index", "_type")
    _type: str
    _index: int | None

    def __init__(self, type: str | device, index: int | None = None) -> None:
        if not isinstance(type, str | device | int):
            raise TypeError(f"device: expected a string or a device, not {type.__class__.__name__}")
        name = str(type) if index is None else f"{type}:{index}"
        kind, colon, number = name.partition(":")
        if kind not in _DEVICE_TYPES or (colon and not (number.isascii() and number.isdigit())):
            raise RuntimeError(f"device: ctensor computes on the CPU alone, and knows no device {name!r}")
        self._type, self._index = kind, int(number) if colon else None

    @property
    def type(self) -> str:
        """The kind of device, such as "cpu" or "meta"."""
        return self._type

    @property
    def index(self) -> int | None:
        """The number after the colon in the device's name, or None."""
        return self._index

    def __enter__(self) -> device:
        from ctensor._core import swap_default_device

        vars(_entered).setdefault("defaults", []).append(swap_default_device(is_meta_device(self)))
        return self

    def __exit__(self, *exception: object) -> None:
        from ctensor._core import swap_default_device

        swap_default_device(_entered.defaults.pop())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)

    def __str__(self) -> str:
        return self._type if self._index is None else f"{self._type}:{self._index}"

    def __repr__(self) -> str:
        return f"device(type={self._type!r}{'' if self._index is None else f', index={self._index}'})"


def is_meta_device(name: str | device) -> bool:
    """Tell "meta" from the CPU. Any other device is an error."""
    text = str(device(name))
    if text not in ("cpu", "cpu:0", "meta"):
        raise RuntimeError(f"device: ctensor computes on the CPU alone, so it cannot use {text!r}")
    return text == "meta"


_entered = threading.local()  # the default device before each `with` block that the thread is in


class _Constant(enum.Enum):
    def __repr__(self) -> str:
        return f"{shown_package}.{self.name}"

    __str__ = __repr__


class memory_format(_Constant):
    """How a new tensor's strides are chosen: row-major, with dim 1 innermost, or as in the tensor it is made from."""

    contiguous_format = enum.auto()
    preserve_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()


class layout(_Constant):
    """How a tensor's elements are stored. Strided is the only way."""

    strided = enum.auto()


contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d
strided = layout.strided
