"""Normalisation by a norm, and over the batch."""

from __future__ import annotations

from math import prod
from typing import Any

from ctensor import _core
from ctensor._core import Tensor, addcmul, grad_mul_sum, op, parse_tensor, where
from ctensor._ops.line_gradients import standardised
from ctensor._ops.norms import vector_norm
from ctensor._typing import Dims
from ctensor.autograd import Function
from ctensor.nn.functional._precision import headroom, may_have_overflowed, weighted, widened


@op(function=False)
def _standardised(x: Tensor, dims: Dims, eps: float) -> Tensor:
    return standardised(x, _core.parse_dims(x, dims, "batch_norm"), _core.parse_number(eps, "batch_norm"))


@op(module="nn.functional", axis="dim")
def normalize(
    input: Tensor, p: float = 2.0, dim: Dims | None = None, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Divide by the norm of order `p` along `dim`, by default 1; or by `eps`, where that is larger."""
    x, dim = widened(input, "normalize"), 1 if dim is None else dim
    if may_have_overflowed(norms := vector_norm(x, p, dim, True)):
        x = x * headroom(norms)
        norms = vector_norm(x, p, dim, True)
    quotient = _core.div(x, norms.clamp_min(eps), out=out)
    return quotient.to(input.dtype) if out is None else out


def _check_channels(input: Tensor, **vectors: Tensor | None) -> None:
    op = "batch_norm"
    if input.ndim < 2:
        raise RuntimeError(f"{op}: expected an input of (N, C, ...), not {tuple(input.shape)}")
    dtypes = (input.dtype, _core.promote_types(input.dtype, _core.float32))
    for role, vector in vectors.items():
        if vector is not None and (parse_tensor(vector, op).shape != (input.size(1),) or vector.dtype not in dtypes):
            raise RuntimeError(
                f"{op}: {role} is {vector.dtype} of shape {tuple(vector.shape)}, which does not fit the channels of "
                f"{input.dtype} of shape {tuple(input.shape)}"
            )


def _batch_dims(x: Tensor) -> tuple[int, ...]:
    return 0, *range(2, x.ndim)


def _by_channel(vector: Tensor, x: Tensor) -> Tensor:
    return vector if x.ndim == 2 else vector.view(len(vector), *[1] * (x.ndim - 2))


def _affine(y: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is None:
        return y if bias is None else y + _by_channel(bias, y)
    return y * _by_channel(weight, y) if bias is None else addcmul(_by_channel(bias, y), y, _by_channel(weight, y))


def _scale(var: Tensor, eps: float, weight: Tensor | None) -> Tensor:
    return (var + eps).rsqrt() if weight is None else weight / (var + eps).sqrt()


class _BatchNorm(Function):
    """The gradient of the input needs the same two sums as those of the parameters, so one rule serves all three."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor | None, bias: Tensor | None, var: Tensor, eps: float) -> Tensor:
        y, ctx.eps = _standardised(x, _batch_dims(x), eps), eps
        ctx.save_for_backward(x, y, weight, var)
        return y.clone() if weight is None and bias is None else _affine(y, weight, bias)  # the caller may write to it

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x, y, weight, var = ctx.saved_tensors
        dims, (for_x, for_weight, for_bias, *_) = _batch_dims(x), ctx.needs_input_grad
        if _core.is_grad_enabled():  # a second derivative needs their history
            y, var = _standardised(x, dims, ctx.eps), x.var(dims, correction=0)
        weight_grad = grad_mul_sum(g, y, tuple(_by_channel(var, x).shape)).view(var.shape)
        bias_grad, x_grad = g.sum(dims), None
        if for_x:
            scale = _scale(var, ctx.eps, weight)
            share = scale / -(x.numel() // x.size(1))
            x_grad = _affine(g, scale, bias_grad * share).addcmul_(y, _by_channel(weight_grad * share, y))
        return x_grad, weight_grad if for_weight else None, bias_grad if for_bias else None, None, None


def _track(running: tuple[Tensor, Tensor], x: Tensor, var: Tensor, mean: Tensor, momentum: float | Tensor) -> None:
    """Move the running variance and mean towards the batch's. One that is inf stays so, and does not become NaN."""
    count = x.numel() // x.size(1)
    batch = var * (count / (count - 1)), mean
    moved = [old.to(x.dtype).lerp(new, momentum) for old, new in zip(running, batch, strict=True)]
    if may_have_overflowed(moved[0] + moved[1]):
        share = _core.as_tensor(momentum, _core.float64)
        for i, new in enumerate(_core.var_mean(x.double(), _batch_dims(x))):
            precise = weighted(1 - share, running[i].double()) + weighted(share, new)
            moved[i] = where(moved[i].isfinite(), moved[i], precise)
    for old, new in zip(running, moved, strict=True):
        old.copy_(new)


@op(module="nn.functional")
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
    if x.shape == (0,):  # as in PyTorch, this is no samples of no channels
        return batch_norm(input.view(0, 0), running_mean, running_var, weight, bias, training, momentum, eps).view(0)
    _check_channels(input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    if (running_mean is None) != (running_var is None):
        raise ValueError(f"{op}: give both running_mean and running_var, or neither")
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"{op}: eps must be positive, not {eps}")
    if not training:
        if running_mean is None or running_var is None:
            raise RuntimeError(f"{op}: running_mean and running_var are needed outside training")
        y = x - _by_channel(running_mean, x)
        return _affine(y, _scale(running_var.to(x.dtype), eps, weight), bias).to(input.dtype)

    if x.size(0) * prod(x.shape[2:]) == 1:
        raise ValueError(f"{op}: training needs more than 1 value per channel, not the shape {tuple(x.shape)}")
    if x.numel() == 0:
        return _affine(x.clone(), weight, bias).to(input.dtype)
    var, mean = _core.var_mean(x.detach(), _batch_dims(x), correction=0)
    out: Tensor = _BatchNorm.apply(x, weight, bias, var, eps)
    if running_mean is not None and running_var is not None:
        _track((running_var.detach(), running_mean.detach()), x.detach(), var, mean, momentum)
    return out.to(input.dtype)
