"""The layers that normalise each channel over the batch."""

from __future__ import annotations

from ctensor._core import DType, Tensor, int64, ones, parse_tensor
from ctensor._typing import Device
from ctensor.nn import functional as F
from ctensor.nn.modules.normalization import _Affine

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d"]


class _NormBase(_Affine):
    """Has running statistics, unless it does not track them."""

    _ranks: tuple[int, ...]  # the counts of dims that an input may have
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        unit = ones(num_features, device=device, dtype=dtype)
        starts = {"running_mean": unit * 0, "running_var": unit, "num_batches_tracked": unit.new_zeros((), dtype=int64)}
        for name, start in starts.items():
            self.register_buffer(name, start if track_running_stats else None)
        self._add_parameters(unit, weight=affine, bias=affine and bias)

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Reset the running statistics, the weight and the bias."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        name = type(self).__name__
        if parse_tensor(input, name).ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{name}: expected an input of {ranks} dims, not the shape {tuple(input.shape)}")

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, {self._settings('eps', 'momentum', 'affine')}, bias={self.bias is not None}, "
            f"{self._settings('track_running_stats')}"
        )


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        frozen = self.training and not self.track_running_stats
        mean, var = (None, None) if frozen else (self.running_mean, self.running_var)
        updates = self.training and mean is not None
        momentum: float | Tensor = self.momentum or 0.0
        if updates and self.momentum is None:
            momentum = 1 / (self.num_batches_tracked.double() + 1)
        out = F.batch_norm(input, mean, var, self.weight, self.bias, self.training or mean is None, momentum, self.eps)
        if updates:
            self.num_batches_tracked.add_(1)
        return out


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of (N, C) or (N, C, L): by the batch's statistics in training, else by running ones.

    With `momentum=None` the running statistics are the plain average over all batches.
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`BatchNorm1d` for (N, C, H, W)."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """`BatchNorm1d` for (N, C, D, H, W)."""

    _ranks = (5,)
