"""Convolutional layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import prod, sqrt
from typing import Any, ClassVar

from ctensor._core import DType, Tensor, empty
from ctensor._typing import Device
from ctensor.nn import functional as F, init
from ctensor.nn.modules.module import Module, _Registered
from ctensor.nn.parameter import Parameter

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PerDim = int | Sequence[int]
_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The parameters and settings of a convolution. Both parameters start uniform within `1 / sqrt(fan_in)` of 0."""

    weight = _Registered[Parameter]()
    bias = _Registered[Parameter]()
    _dims: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _PerDim,
        stride: _PerDim,
        padding: _PerDim | str,
        dilation: _PerDim,
        transposed: bool,
        output_padding: _PerDim,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = map(self._per_dim, (kernel_size, stride, dilation))
        self.padding: Any = padding if isinstance(padding, str) else self._per_dim(padding)
        self.transposed, self.output_padding = transposed, self._per_dim(output_padding)
        self.padding_mode = padding_mode
        if fault := self._fault():
            raise ValueError(f"{self._get_name()}: {fault}")
        whole, split = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        self.weight = Parameter(empty(whole, split // groups, *self.kernel_size, device=device, dtype=dtype))
        self.register_parameter("bias", Parameter(self.weight.new_empty(out_channels)) if bias else None)
        self.reset_parameters()

    def _per_dim(self, value: _PerDim) -> tuple[int, ...]:
        return tuple(value) if isinstance(value, Iterable) else (value,) * self._dims

    def _fault(self) -> str | None:
        if self.groups <= 0:
            return f"groups must be positive, not {self.groups}"
        if self.in_channels % self.groups or self.out_channels % self.groups:
            return f"{self._settings('in_channels', 'out_channels')} must both be divisible by groups={self.groups}"
        names = () if self.transposed else ("same", "valid")
        if isinstance(self.padding, str) and self.padding not in names:
            return f"expected {' or '.join(['numbers', *map(repr, names)])} as padding, not {self.padding!r}"
        if self.padding == "same" and any(step != 1 for step in self.stride):
            return f"padding='same' needs a stride of 1, not {self.stride}"
        modes = _PADDING_MODES[:1] if self.transposed else _PADDING_MODES
        if self.padding_mode not in modes:
            return f"padding_mode must be {' or '.join(map(repr, modes))}, not {self.padding_mode!r}"
        return None

    def reset_parameters(self) -> None:
        """Draw the weight and the bias anew."""
        fan_in = prod(self.weight.shape[1:])
        bound = 1 / sqrt(fan_in) if fan_in else 0
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.kernel_size), (1,) * len(self.kernel_size)
        defaults = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        text = f"{self.in_channels}, {self.out_channels}, {self._settings('kernel_size', 'stride', *changed)}"
        text += ", bias=False" if self.bias is None else ""
        return text if self.padding_mode == "zeros" else f"{text}, padding_mode={self.padding_mode}"


class _Conv(_ConvNd):
    _function: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _PerDim,
        stride: _PerDim = 1,
        padding: _PerDim | str = 0,
        dilation: _PerDim = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = (in_channels, out_channels, kernel_size, stride, padding, dilation)
        super().__init__(*sizes, False, 0, groups, bias, padding_mode, device, dtype)

    def _borders(self) -> list[int]:
        """Return the padding as `F.pad` takes it."""
        if self.padding == "same":
            totals = [gap * (taps - 1) for taps, gap in zip(self.kernel_size, self.dilation, strict=True)]
        else:
            totals = [0] * self._dims if self.padding == "valid" else [2 * n for n in self.padding]
        return [n for total in reversed(totals) for n in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._borders(), self.padding_mode), 0
        return type(self)._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    _function: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _PerDim,
        stride: _PerDim = 1,
        padding: _PerDim = 0,
        output_padding: _PerDim = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _PerDim = 1,
        padding_mode: str = "zeros",
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = (in_channels, out_channels, kernel_size, stride, padding, dilation)
        super().__init__(*sizes, True, output_padding, groups, bias, padding_mode, device, dtype)

    def _padding_to_reach(self, input: Tensor, output_size: Sequence[int]) -> list[int]:
        dims, name = self._dims, self._get_name()
        if len(output_size) not in (dims, input.ndim):
            raise ValueError(f"{name}: expected an output_size of {dims} or {input.ndim} sizes, not {output_size}")
        extra = []
        for d in range(-dims, 0):
            span = self.dilation[d] * (self.kernel_size[d] - 1) + 1
            least = (input.size(d) - 1) * self.stride[d] + span - 2 * self.padding[d]
            if not least <= output_size[d] < least + self.stride[d]:
                raise ValueError(
                    f"{name}: an input of shape {tuple(input.shape)} gives {least} to {least + self.stride[d] - 1} "
                    f"elements along dim {d}, not {output_size[d]}"
                )
            extra.append(output_size[d] - least)
        return extra

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """`output_size` picks one of the sizes that a stride leaves open, in place of `output_padding`."""
        extra = self.output_padding if output_size is None else self._padding_to_reach(input, output_size)
        settings = (self.stride, self.padding, extra, self.groups, self.dilation)
        return type(self)._function(input, self.weight, self.bias, *settings)


class Conv1d(_Conv):
    """A convolution of `([batch,] channels, length)`. See `conv1d`; `padding_mode` may also be a mode of `F.pad`."""

    _dims, _function = 1, F.conv1d


class Conv2d(_Conv):
    """A convolution of `([batch,] channels, height, width)`. See `Conv1d`."""

    _dims, _function = 2, F.conv2d


class Conv3d(_Conv):
    """A convolution of `([batch,] channels, depth, height, width)`. See `Conv1d`."""

    _dims, _function = 3, F.conv3d


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of a `Conv1d`, whose stride upsamples. See `conv_transpose1d`."""

    _dims, _function = 1, F.conv_transpose1d


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of a `Conv2d`, whose stride upsamples. See `conv_transpose2d`."""

    _dims, _function = 2, F.conv_transpose2d


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of a `Conv3d`, whose stride upsamples. See `conv_transpose3d`."""

    _dims, _function = 3, F.conv_transpose3d
