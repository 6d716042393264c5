"""Normalisation by a norm, and of channels: over the batch, in groups, alone, and by their neighbours."""

from __future__ import annotations

from math import prod

from ctensor import _core
from ctensor._core import Tensor, op, parse_int, parse_number, parse_tensor, where
from ctensor._ops.norms import vector_norm
from ctensor._typing import Dims
from ctensor.nn.functional._precision import headroom, may_have_overflowed, weighted, widened, widened_or_complex
from ctensor.nn.functional._standardising import affine, rescaled, standardise
from ctensor.nn.functional._windows import Axis, Filter, weighted_sums


@op(module="nn.functional", axis="dim")
def normalize(
    input: Tensor, p: float = 2.0, dim: Dims | None = None, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Divide by the norm of order `p` along `dim`, by default 1; or by `eps`, where that is larger."""
    x, dim = widened_or_complex(input, "normalize"), 1 if dim is None else dim
    if may_have_overflowed(norms := vector_norm(x, p, dim, True)):
        x = x * headroom(norms)
        norms = vector_norm(x, p, dim, True)
    quotient = _core.div(x, norms.clamp_min(eps), out=out)
    return quotient.to(input.dtype) if out is None else out


def _check_channels(input: Tensor, op: str, **vectors: Tensor | None) -> None:
    if input.ndim < 2:
        raise RuntimeError(f"{op}: expected an input of (N, C, ...), not {tuple(input.shape)}")
    dtypes = (input.dtype, _core.promote_types(input.dtype, _core.float32))
    for role, vector in vectors.items():
        if vector is not None and (parse_tensor(vector, op).shape != (input.size(1),) or vector.dtype not in dtypes):
            raise RuntimeError(
                f"{op}: {role} is {vector.dtype} of shape {tuple(vector.shape)}, which does not fit the channels of "
                f"{input.dtype} of shape {tuple(input.shape)}"
            )


def _check_statistics(
    input: Tensor, mean: Tensor | None, var: Tensor | None, own: bool, eps: float, op: str, **vectors: Tensor | None
) -> None:
    _check_channels(input, op, running_mean=mean, running_var=var, **vectors)
    if (mean is None) != (var is None):
        raise ValueError(f"{op}: give both running_mean and running_var, or neither")
    if eps < 0 or (own and eps == 0):
        raise ValueError(f"{op}: eps must be positive, not {eps}")
    if not own and mean is None:
        raise RuntimeError(f"{op}: running_mean and running_var are needed outside training")


def _by_running(x: Tensor, mean: Tensor, var: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    spread = var.to(x.dtype) + eps
    return rescaled(x, mean, spread.rsqrt() if weight is None else weight / spread.sqrt(), bias)


def _track(running: Tensor, batch: Tensor, momentum: float | Tensor) -> None:
    """Move a running statistic towards the batch's. One that is inf stays so, and does not become NaN."""
    old, new = running.detach().double(), batch.detach().double()
    moved = old.lerp(new, momentum)
    if may_have_overflowed(moved):
        share = _core.as_tensor(momentum, _core.float64)
        moved = where(moved.isfinite(), moved, weighted(1 - share, old) + weighted(share, new))
    running.detach().copy_(moved)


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
    _check_statistics(input, running_mean, running_var, training, eps, op, weight=weight, bias=bias)
    if not training and running_mean is not None and running_var is not None:
        return _by_running(x, running_mean, running_var, weight, bias, eps).to(input.dtype)
    if (count := x.size(0) * prod(x.shape[2:])) == 1:
        raise ValueError(f"{op}: training needs more than 1 value per channel, not the shape {tuple(x.shape)}")
    if x.numel() == 0:
        return affine(x.clone(), weight, bias).to(input.dtype)
    out, mean, var = standardise(x, weight, bias, 0, parse_number(eps, op), running_mean is not None, op)
    if running_mean is not None and running_var is not None:
        _track(running_var, var.view(-1) * (count / (count - 1)), momentum)
        _track(running_mean, mean.view(-1), momentum)
    return out.to(input.dtype)


@op(module="nn.functional")
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Give each channel of each sample mean 0 and variance 1; then apply its weight and bias.

    If `use_input_stats`, the running statistics move towards the mean of the samples'. Otherwise they are used.
    """
    op = "instance_norm"
    x = widened(input, op)
    _check_statistics(input, running_mean, running_var, use_input_stats, eps, op, weight=weight, bias=bias)
    if not use_input_stats and running_mean is not None and running_var is not None:
        return _by_running(x, running_mean, running_var, weight, bias, eps).to(input.dtype)
    if (count := prod(x.shape[2:])) == 1:
        raise ValueError(f"{op}: expected more than 1 value per channel of a sample, not the shape {tuple(x.shape)}")
    if x.numel() == 0:
        return affine(x.clone(), weight, bias).to(input.dtype)
    out, mean, var = standardise(x, weight, bias, x.size(1), parse_number(eps, op), running_mean is not None, op)
    if running_mean is not None and running_var is not None:
        _track(running_var, var.mean(0).view(-1) * (count / (count - 1)), momentum)
        _track(running_mean, mean.mean(0).view(-1), momentum)
    return out.to(input.dtype)


@op(module="nn.functional")
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Give each group of channels of each sample mean 0 and variance 1; then apply each channel's weight and bias."""
    op = "group_norm"
    x, groups = widened(input, op), parse_int(num_groups, op)
    _check_channels(input, op, weight=weight, bias=bias)
    if groups < 1 or x.size(1) % groups:
        raise RuntimeError(f"{op}: {groups} groups do not divide the channels of shape {tuple(x.shape)}")
    if x.numel() == groups:
        raise ValueError(f"{op}: expected more than 1 value per group, not {groups} groups of shape {tuple(x.shape)}")
    if x.numel() == 0:
        return affine(x.clone(), weight, bias).to(input.dtype)
    return standardise(x, weight, bias, groups, parse_number(eps, op), False, op)[0].to(input.dtype)


@op(module="nn.functional")
def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where m is the mean square over `size` neighbouring channels."""
    op = "local_response_norm"
    input = input if input.dtype.is_floating_point else input * 1.0
    x, count = widened(input, op).double(), parse_int(size, op)  # float32's squares would overflow
    if x.ndim < 3:
        raise ValueError(f"{op}: expected an input of (N, C, L, ...), not {tuple(x.shape)}")
    if not 0 < count < 2**31:
        raise RuntimeError(f"{op}: size must be positive and below 2**31, not {count}")
    channels, positions = x.size(1), prod(x.shape[2:])
    across = Axis(Filter.SLIDING, channels, channels, size=count, padding=count // 2, scale=count)
    means = weighted_sums((x * x).flatten(2), (across, Axis(Filter.SLIDING, positions, positions)), op).view(x.shape)
    return (x * (k + alpha * means) ** -beta).to(widened(input, op).dtype).to(input.dtype)
