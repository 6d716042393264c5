"""Layers that pad the last dims. `padding` is one width for all sides, or the widths that `F.pad` takes."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor._core import Tensor, parse_tensor
from ctensor.nn import functional as F
from ctensor.nn.modules.module import Module

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _PadNd(Module):
    _mode: str
    _dims: int

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * 2 * self._dims

    def forward(self, input: Tensor) -> Tensor:
        name = type(self).__name__
        if self._mode == "circular" and parse_tensor(input, name).ndim - self._dims not in (1, 2):
            raise ValueError(
                f"{name}: expected one or two dims before those it pads, not the shape {tuple(input.shape)}"
            )
        return F.pad(input, self.padding, self._mode, getattr(self, "value", None))

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    _mode = "constant"

    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return self._settings("padding", "value")


class ConstantPad1d(_ConstantPadNd):
    """Pads the last dim with `value`."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads the last two dims with `value`."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads the last three dims with `value`."""

    _dims = 3


class ZeroPad1d(_PadNd):
    """Pads the last dim with zeros."""

    _mode, _dims = "constant", 1


class ZeroPad2d(_PadNd):
    """Pads the last two dims with zeros."""

    _mode, _dims = "constant", 2


class ZeroPad3d(_PadNd):
    """Pads the last three dims with zeros."""

    _mode, _dims = "constant", 3


class ReflectionPad1d(_PadNd):
    """Pads the last dim with a mirror image."""

    _mode, _dims = "reflect", 1


class ReflectionPad2d(_PadNd):
    """Pads the last two dims with a mirror image."""

    _mode, _dims = "reflect", 2


class ReflectionPad3d(_PadNd):
    """Pads the last three dims with a mirror image."""

    _mode, _dims = "reflect", 3


class ReplicationPad1d(_PadNd):
    """Pads the last dim with copies of the border."""

    _mode, _dims = "replicate", 1


class ReplicationPad2d(_PadNd):
    """Pads the last two dims with copies of the border."""

    _mode, _dims = "replicate", 2


class ReplicationPad3d(_PadNd):
    """Pads the last three dims with copies of the border."""

    _mode, _dims = "replicate", 3


class CircularPad1d(_PadNd):
    """Pads the last dim with what lies at the other end."""

    _mode, _dims = "circular", 1


class CircularPad2d(_PadNd):
    """Pads the last two dims with what lies at the other end."""

    _mode, _dims = "circular", 2


class CircularPad3d(_PadNd):
    """Pads the last three dims with what lies at the other end."""

    _mode, _dims = "circular", 3
