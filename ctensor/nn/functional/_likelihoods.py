"""The negative log-likelihoods of normal and Poisson targets."""

from __future__ import annotations

from math import log, tau

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, op, parse_number, where
from ctensor.nn.functional._losses import rounded_loss, weighted_term
from ctensor.nn.functional._precision import widened


@op(module="nn.functional")
def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """Return `(log(var) + (input - target) ** 2 / var) / 2`, and if `full` the constant too.

    A variance below `eps` counts as `eps`, but keeps its gradient. `var` may lack the last dim, or have 1 for a size.
    """
    op = "gaussian_nll_loss"
    x = widened(input, op)
    v = widened(var, op) if isinstance(var, Tensor) else x.new_full((1,) * x.ndim, parse_number(var, op))
    v = v[..., None] if x.ndim and v.shape == x.shape[:-1] else v
    if v.ndim != x.ndim or any(size not in (1, whole) for size, whole in zip(v.shape, x.shape, strict=True)):
        raise ValueError(f"{op}: var of shape {tuple(v.shape)} does not suit an input of {tuple(x.shape)}")
    if not holds_everywhere(~(v < 0)):
        raise ValueError(f"{op}: var has negative elements")
    v = where(v < parse_number(eps, op), v - v.detach() + eps, v)
    errors = x - _core.widened(target)
    losses = (v.log() + errors / v * errors) * 0.5
    given = (input, target, var) if isinstance(var, Tensor) else (input, target)
    return rounded_loss(losses + log(tau) / 2 if full else losses, reduction, op, *given)


@op(module="nn.functional")
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Tensor:
    """Return `rate - target * log(rate)`. `input` is the rate's logarithm, or without `log_input` the rate itself.

    `eps` is added to such a rate before its logarithm. `full` adds Stirling's estimate of `log(target!)`.
    """
    op = "poisson_nll_loss"
    x, t = (_core.widened(v) if v.is_floating_point() else v * 1.0 for v in (input, target))
    rate, log_rate = (x.exp(), x) if log_input else (x, (x + parse_number(eps, op)).log())
    losses = rate - weighted_term(t, log_rate)
    if full:
        losses = losses + where(t <= 1, 0, t * t.log() - t + (t * tau).log() * 0.5)
    return rounded_loss(losses, reduction, op, input, target)
