"""Normalisation by a norm, and over the batch."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from ctensor import _core
from ctensor._core import Tensor, _tensor, addcmul
from ctensor._norms import vector_norm
from ctensor.nn.functional._precision import widened

if TYPE_CHECKING:
    from ctensor._core import _Dims


def normalize(
    input: Tensor,
    p: float = 2.0,
    dim: _Dims | None = None,
    eps: float = 1e-12,
    out: Tensor | None = None,
    *,
    axis: _Dims | None = None,
) -> Tensor:
    """Divide by the norm of order `p` along `dim`, by default 1; or by `eps`, where that is larger."""
    x, (dim, _) = widened(input, "normalize"), _core._merge_aliases(dim, axis, False, None, "normalize")
    quotient = _core.div(x, vector_norm(x, p, 1 if dim is None else dim, True).clamp_min(eps), out=out)
    return quotient.to(input.dtype) if out is None else out


def _check_channels(input: Tensor, **vectors: Tensor | None) -> None:
    op = "batch_norm"
    if input.ndim < 2:
        raise RuntimeError(f"{op}: expected an input of (N, C, ...), not {tuple(input.shape)}")
    dtypes = (input.dtype, _core.promote_types(input.dtype, _core.float32))
    for role, vector in vectors.items():
        if vector is not None and (_tensor(vector, op).shape != (input.size(1),) or vector.dtype not in dtypes):
            raise RuntimeError(
                f"{op}: {role} is {vector.dtype} of shape {tuple(vector.shape)}, which does not fit the channels of "
                f"{input.dtype} of shape {tuple(input.shape)}"
            )


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Give each channel, along dim 1, mean 0 and variance 1; then apply its weight and bias.

    If `training`, the statistics are the batch's, and the running ones move towards them by `momentum`.
    """
    op = "batch_norm"
    x = widened(input, op)
    _check_channels(input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    if (running_mean is None) != (running_var is None):
        raise ValueError(f"{op}: give both running_mean and running_var, or neither")
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"{op}: eps must be positive, not {eps}")
    dims, per_channel = (0, *range(2, x.ndim)), (x.size(1), *[1] * (x.ndim - 2))

    if training:
        if prod(x.size(d) for d in dims) == 1:
            raise ValueError(f"{op}: training needs more than 1 value per channel, not the shape {tuple(x.shape)}")
        y = _core._standardised(x, dims, eps, op)
        if running_mean is not None and running_var is not None and x.numel():
            for running, current in zip((running_var, running_mean), _core.var_mean(x.detach(), dims), strict=True):
                running.detach().lerp_(current.to(running.dtype), momentum)
    elif running_mean is None or running_var is None:
        raise RuntimeError(f"{op}: running_mean and running_var are needed outside training")
    else:
        y, scale = x - running_mean.view(per_channel), (running_var.to(x.dtype) + eps).rsqrt()
        weight = scale if weight is None else scale * weight

    if weight is not None and bias is not None:
        y = addcmul(bias.view(per_channel), y, weight.view(per_channel))
    elif weight is not None:
        y = y * weight.view(per_channel)
    elif bias is not None:
        y = y + bias.view(per_channel)
    return y.to(input.dtype)
