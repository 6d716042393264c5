"""The layers that normalise each channel of each sample."""

from __future__ import annotations

from ctensor._core import DType, Tensor
from ctensor._typing import Device
from ctensor.nn import functional as F
from ctensor.nn.modules.batchnorm import _NormBase

__all__ = ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        x = input.unsqueeze(0) if input.ndim == self._ranks[0] else input
        if self.affine and x.size(1) != self.num_features:
            name = type(self).__name__
            raise ValueError(f"{name}: expected {self.num_features} channels, not the shape {tuple(input.shape)}")
        uses_own, running = self.training or not self.track_running_stats, (self.running_mean, self.running_var)
        out = F.instance_norm(x, *running, self.weight, self.bias, uses_own, self.momentum or 0.0, self.eps)
        return out if x is input else out.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Gives each channel of each sample mean 0 and variance 1 over the last dim."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Gives each channel of each sample mean 0 and variance 1 over the last two dims."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Gives each channel of each sample mean 0 and variance 1 over the last three dims."""

    _ranks = (4, 5)
