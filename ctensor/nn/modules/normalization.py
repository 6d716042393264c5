"""Layers that normalise each sample over its last dims."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral

from ctensor._core import DType, Tensor, ones
from ctensor._typing import Device
from ctensor.nn import functional as F, init
from ctensor.nn.modules.module import Module, _Registered
from ctensor.nn.parameter import Parameter

__all__ = ["LayerNorm", "RMSNorm"]


class _Affine(Module):
    """Has a weight that starts at one and a bias that starts at zero. Either may be None."""

    weight = _Registered[Parameter]()
    bias = _Registered[Parameter]()

    def _add_parameters(self, unit: Tensor, **wanted: bool) -> None:
        for name, is_wanted in wanted.items():
            self.register_parameter(name, Parameter(unit.clone()) if is_wanted else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to one and the bias to zero."""
        for name, value in (("weight", 1), ("bias", 0)):
            if (parameter := getattr(self, name, None)) is not None:
                init.constant_(parameter, value)


def _as_shape(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return (int(sizes),) if isinstance(sizes, int | Integral) else tuple(sizes)


class LayerNorm(_Affine):
    """Gives the last dims, of `normalized_shape`, mean 0 and variance 1; then applies a weight and a bias."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = _as_shape(normalized_shape), eps, elementwise_affine
        unit = ones(self.normalized_shape, device=device, dtype=dtype)
        self._add_parameters(unit, weight=elementwise_affine, bias=elementwise_affine and bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._settings('eps', 'elementwise_affine')}, bias={self.bias is not None}"


class RMSNorm(_Affine):
    """Divides the last dims, of `normalized_shape`, by their root mean square; then applies a weight."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = _as_shape(normalized_shape), eps, elementwise_affine
        self._add_parameters(ones(self.normalized_shape, device=device, dtype=dtype), weight=elementwise_affine)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._settings('eps', 'elementwise_affine')}"
