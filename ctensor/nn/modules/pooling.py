"""Pooling layers. Each passes its settings to the function of the same name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor._core import Tensor
from ctensor.nn import functional as F
from ctensor.nn.modules.module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]

_Ints = int | Sequence[int]


class _Pool(Module):
    _function: Callable[..., Any]
    _passed: tuple[str, ...]  # the attributes that are its arguments, in order
    _shown: tuple[str, ...]

    def forward(self, input: Tensor) -> Any:
        return self._function(input, *[getattr(self, name) for name in self._passed])

    def extra_repr(self) -> str:
        return self._settings(*self._shown)


class _MaxPoolNd(_Pool):
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")
    _passed = (*_shown, "return_indices")

    def __init__(
        self,
        kernel_size: _Ints,
        stride: _Ints | None = None,
        padding: _Ints = 0,
        dilation: _Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode


class _AvgPoolNd(_Pool):
    _shown = ("kernel_size", "stride", "padding")
    _passed = (*_shown, "ceil_mode", "count_include_pad", "divisor_override")

    def __init__(
        self,
        kernel_size: _Ints,
        stride: _Ints | None = None,
        padding: _Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override


class _LPPoolNd(_Pool):
    _passed = _shown = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self, norm_type: float, kernel_size: _Ints, stride: _Ints | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = norm_type, kernel_size, stride, ceil_mode


class _AdaptiveAvgPoolNd(_Pool):
    _passed = _shown = ("output_size",)

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size


class _AdaptiveMaxPoolNd(_Pool):
    _passed, _shown = ("output_size", "return_indices"), ("output_size",)

    def __init__(self, output_size: int | Sequence[int | None], return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices


class _MaxUnpoolNd(Module):
    _function: Callable[..., Tensor]

    def __init__(self, kernel_size: _Ints, stride: _Ints | None = None, padding: _Ints = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return self._function(input, indices, self.kernel_size, self.stride, self.padding, output_size)

    def extra_repr(self) -> str:
        return self._settings("kernel_size", "stride", "padding")


class MaxPool1d(_MaxPoolNd):
    """Takes the maximum of each window over the last dim."""

    _function = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPoolNd):
    """Takes the maximum of each window over the last two dims."""

    _function = staticmethod(F.max_pool2d)


class MaxPool3d(_MaxPoolNd):
    """Takes the maximum of each window over the last three dims."""

    _function = staticmethod(F.max_pool3d)


class AvgPool1d(_AvgPoolNd):
    """Takes the mean of each window over the last dim."""

    _function = staticmethod(F.avg_pool1d)


class AvgPool2d(_AvgPoolNd):
    """Takes the mean of each window over the last two dims."""

    _function = staticmethod(F.avg_pool2d)


class AvgPool3d(_AvgPoolNd):
    """Takes the mean of each window over the last three dims."""

    _function = staticmethod(F.avg_pool3d)


class LPPool1d(_LPPoolNd):
    """Takes the root of the sum of powers of each window over the last dim."""

    _function = staticmethod(F.lp_pool1d)


class LPPool2d(_LPPoolNd):
    """Takes the root of the sum of powers of each window over the last two dims."""

    _function = staticmethod(F.lp_pool2d)


class LPPool3d(_LPPoolNd):
    """Takes the root of the sum of powers of each window over the last three dims."""

    _function = staticmethod(F.lp_pool3d)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Shrinks the last dim to `output_size`, by means."""

    _function = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Shrinks the last two dims to `output_size`, by means."""

    _function = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Shrinks the last three dims to `output_size`, by means."""

    _function = staticmethod(F.adaptive_avg_pool3d)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Shrinks the last dim to `output_size`, by maxima."""

    _function = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Shrinks the last two dims to `output_size`, by maxima."""

    _function = staticmethod(F.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Shrinks the last three dims to `output_size`, by maxima."""

    _function = staticmethod(F.adaptive_max_pool3d)


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the results of `MaxPool1d` back at their indices, among zeros."""

    _function = staticmethod(F.max_unpool1d)


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the results of `MaxPool2d` back at their indices, among zeros."""

    _function = staticmethod(F.max_unpool2d)


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the results of `MaxPool3d` back at their indices, among zeros."""

    _function = staticmethod(F.max_unpool3d)
