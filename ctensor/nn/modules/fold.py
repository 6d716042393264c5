"""The layers that turn an image's patches into columns and back."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor._typing import Sizes
from ctensor.nn import functional as F
from ctensor.nn.modules.module import Module

__all__ = ["Fold", "Unfold"]


class Unfold(Module):
    """Copies each patch of an image into a column. See `F.unfold`."""

    def __init__(self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return self._settings("kernel_size", "dilation", "padding", "stride")


class Fold(Module):
    """Adds each column into its patch of an image. See `F.fold`."""

    def __init__(
        self, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return self._settings("output_size", "kernel_size", "dilation", "padding", "stride")
