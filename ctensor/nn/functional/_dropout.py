"""Dropout."""

from math import sqrt

import ctensor as ct
from ctensor._core import Tensor, op
from ctensor.nn.functional._precision import weighted, widened


def check_probability(p: float, op: str) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"{op}: the dropout probability must be between 0 and 1, not {p}")


@op(module="nn.functional")
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """If `training`, zero each element with probability `p` and divide the others by `1 - p`."""
    check_probability(p, "dropout")
    if not training or p == 0:
        return input
    x = widened(input, "dropout")
    factors = ct.where(ct.rand(x.shape, dtype=ct.float32) >= p, x.new_full((), 1 / (1 - p) if p < 1 else 0), 0)
    if not x.is_contiguous():  # the result is laid out as the factors are
        factors = ct.empty_like(x).copy_(factors)
    out = weighted(factors, x)  # a dropped inf is 0 too
    return input.copy_(out) if inplace else out.to(input.dtype)


def _kept(x: Tensor, leading: int, p: float) -> Tensor:
    """Draw whether to keep each position in the `leading` dims."""
    return ct.rand([size if d < leading else 1 for d, size in enumerate(x.shape)], dtype=ct.float32) >= p


def _drop_channels(input: Tensor, leading: int, p: float, training: bool, inplace: bool, op: str) -> Tensor:
    check_probability(p, op)
    if not training or p == 0:
        return input
    x = widened(input, op)
    out = weighted(ct.where(_kept(x, leading, p), x.new_full((), 1 / (1 - p) if p < 1 else 0), 0), x)
    return input.copy_(out) if inplace else out.to(input.dtype)


@op(module="nn.functional")
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Like `dropout`, for whole channels of an input (N, C, L) or (C, L)."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: expected 2 or 3 dims, not the shape {tuple(input.shape)}")
    return _drop_channels(input, input.ndim - 1, p, training, inplace, "dropout1d")


@op(module="nn.functional")
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Like `dropout`, for whole channels of an input (N, C, H, W). As in PyTorch, three dims are (N, C, L)."""
    if input.ndim < 2 and training and p:
        raise RuntimeError(f"dropout2d: expected a batch and channels, not the shape {tuple(input.shape)}")
    return _drop_channels(input, 2, p, training, inplace, "dropout2d")


@op(module="nn.functional")
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Like `dropout`, for whole channels of an input (N, C, D, H, W) or (C, D, H, W)."""
    return _drop_channels(input, 2 if input.ndim == 5 else 1, p, training, inplace, "dropout3d")


def _saturate(input: Tensor, leading: int, p: float, training: bool, inplace: bool, op: str) -> Tensor:
    check_probability(p, op)
    if not training or p == 0:
        return input
    if leading > input.ndim:
        raise RuntimeError(f"{op}: expected a batch and channels, not the shape {tuple(input.shape)}")
    x, floor = widened(input, op), -1.7580993408473766  # the limit of `selu`
    scale = 1 / sqrt((1 - p) * (1 + p * floor * floor)) if p < 1 else 0
    out = (ct.where(_kept(x, leading, p), x, floor) - p * floor) * scale
    return input.copy_(out) if inplace else out.to(input.dtype)


@op(module="nn.functional")
def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """The dropout for `selu`: it sets elements to that function's limit, and keeps a mean of 0 and a variance of 1."""
    return _saturate(input, input.ndim, p, training, inplace, "alpha_dropout")


@op(module="nn.functional")
def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Like `alpha_dropout`, for whole channels of an input (N, C, ...)."""
    return _saturate(input, 2, p, training, inplace, "feature_alpha_dropout")
