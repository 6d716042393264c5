"""Losses that compare an input with a target element by element.

A term whose weight or probability is 0 counts as 0, even where its logarithm is infinite.
"""

from __future__ import annotations

from typing import Any
from warnings import warn

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, op, parse_tensor, where
from ctensor._ops.activations import HUBER, activate
from ctensor.autograd import Function
from ctensor.nn.functional._activations import softplus
from ctensor.nn.functional._precision import headroom, may_have_overflowed, weighted, widened


def weighted_term(weight: Tensor, value: Tensor) -> Tensor:
    """Return `weight * value`. A weight of 0 on an inf or NaN gives 0, and has the gradient 0.

    An infinite gradient would turn to NaN in the softmax or the sigmoid that made the weight.
    """
    if weight.requires_grad:
        value = where((weight != 0) | value.isfinite(), value, 0)
    return weighted(weight, value)


def weighted_probability(weight: Tensor, probability: Tensor) -> Tensor:
    """Return the product, which is 0 if either factor is."""
    return weighted(where(weight.isinf() & (probability == 0), 0, weight), probability)


def _ratio_of_sums(terms: Tensor, weights: Tensor | int) -> Tensor:
    total, count = terms.sum(), weights.sum() if isinstance(weights, Tensor) else weights
    if not may_have_overflowed(both := total.detach() + count):
        return total / count
    scale = headroom(both)
    return (terms * scale).sum() / (weights * scale).sum()


def check_reduction(reduction: str, op: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{op}: {reduction!r} is not a valid value for reduction")


def reduced(losses: Tensor, reduction: str, op: str, weights: Tensor | None = None) -> Tensor:
    """If there are `weights`, which `losses` already include, the mean is over their sum."""
    if reduction == "mean":
        return losses.mean() if weights is None else _ratio_of_sums(losses, weights.to(losses.dtype))
    check_reduction(reduction, op)
    return losses.sum() if reduction == "sum" else losses


def rounded_loss(losses: Tensor, reduction: str, op: str, *operands: Tensor) -> Tensor:
    """Reduce, and round to the operands' common dtype if that is a floating one."""
    dtype = operands[0].dtype
    for x in operands[1:]:
        dtype = _core.promote_types(dtype, x.dtype)
    total = reduced(losses, reduction, op)
    return total.to(dtype) if dtype.is_floating_point else total


def _rounded(loss: Tensor, input: Tensor, target: Tensor) -> Tensor:
    return loss.to(_core.promote_types(input.dtype, target.dtype).to_real())


def _fitted(weight: Tensor, losses: Tensor, op: str) -> Tensor:
    if _core.broadcast_shapes(parse_tensor(weight, op).shape, losses.shape) != losses.shape:
        raise RuntimeError(f"{op}: a weight of shape {tuple(weight.shape)} exceeds the input, {tuple(losses.shape)}")
    return weight.to(losses.dtype)


def _scaled(losses: Tensor, weight: Tensor | None, op: str) -> Tensor:
    return losses if weight is None else weighted_term(_fitted(weight, losses, op), losses)


def _errors(input: Tensor, target: Tensor, weight: Tensor | None, op: str) -> Tensor:
    if parse_tensor(input, op).shape != parse_tensor(target, op).shape:
        shapes = f"a target size {tuple(target.shape)} that is different to the input size {tuple(input.shape)}"
        warn(f"{op}: using {shapes} broadcasts them, which is likely a mistake", stacklevel=3)
    if weight is not None and parse_tensor(weight, op).shape != input.shape:
        raise ValueError(f"{op}: the weight has shape {tuple(weight.shape)}, but the input {tuple(input.shape)}")
    if input.is_complex() or target.is_complex():
        return input - target
    if not target.is_floating_point():
        return widened(input, op) - target
    return (widened(input, op) if input.is_floating_point() else input) - widened(target, op)


@op(module="nn.functional")
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None) -> Tensor:
    """Return the squared error. `reduction` is "mean", "sum" or "none", as for every loss."""
    losses = _scaled(_errors(input, target, weight, "mse_loss").square(), weight, "mse_loss")
    return _rounded(reduced(losses, reduction, "mse_loss", weight), input, target)


@op(module="nn.functional")
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None) -> Tensor:
    """Return the absolute error."""
    losses = _scaled(_errors(input, target, weight, "l1_loss").abs(), weight, "l1_loss")
    return _rounded(reduced(losses, reduction, "l1_loss", weight), input, target)


@op(module="nn.functional")
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Return half the squared error up to an error of `delta`, and its tangent beyond."""
    op = "huber_loss"
    if not delta > 0:
        raise RuntimeError(f"{op}: delta must be positive, not {delta}")
    losses = _scaled(activate(HUBER, _errors(input, target, weight, op), float(delta)), weight, op)
    return _rounded(reduced(losses, reduction, op), input, target)


@op(module="nn.functional")
def smooth_l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0) -> Tensor:
    """Return `huber_loss` with a delta of `beta`, divided by `beta`."""
    op = "smooth_l1_loss"
    if not beta >= 0:
        raise RuntimeError(f"{op}: beta must not be negative, as {beta} is")
    errors = _errors(input, target, None, op)
    if beta in (0, 1):
        losses = activate(HUBER, errors, 1.0) if beta else errors.abs()
    else:  # the Huber loss itself may overflow or underflow
        sizes = errors.abs()
        losses = where(sizes < beta, errors / beta * errors * 0.5, sizes - beta / 2)
    return _rounded(reduced(losses, reduction, op), input, target)


@op(module="nn.functional")
def kl_div(input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """Return `target * (log(target) - input)`, for log-probabilities in `input`, and in `target` if `log_target`.

    The divergence itself is `reduction="batchmean"`: the sum over the length of dim 0.
    """
    op = "kl_div"
    x, t = widened(input, op), widened(target, op)
    losses = weighted_term(t.exp(), t - x) if log_target else weighted_term(t, t.log() - x)
    if reduction == "batchmean":
        return _rounded(_ratio_of_sums(losses, len(x) if x.ndim else 1), input, target)
    return _rounded(reduced(losses, reduction, op), input, target)


def _binary_pair(input: Tensor, target: Tensor, op: str) -> tuple[Tensor, Tensor]:
    x, t = widened(input, op), widened(target, op)
    if x.shape != t.shape:
        raise ValueError(f"{op}: the target has shape {tuple(t.shape)}, but the input {tuple(x.shape)}")
    return x, t


def _floored_logs(p: Tensor) -> tuple[Tensor, Tensor]:
    return p.log().clamp_min(-100), (-p).log1p().clamp_min(-100)


class _BinaryCrossEntropy(Function):
    """Its own rule keeps a gradient where the logarithms are floored, so a saturated wrong answer can recover."""

    @staticmethod
    def forward(ctx: Any, p: Tensor, target: Tensor) -> Tensor:
        ctx.save_for_backward(p, target)
        log_yes, log_no = _floored_logs(p)
        return ((target - 1) * log_no).addcmul_(target, log_yes, value=-1)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, Tensor | None]:
        p, target = ctx.saved_tensors
        for_p, for_target = ctx.needs_input_grad
        return (
            g * (p - target) / (p * (1 - p)).clamp_min(1e-12) if for_p else None,
            -g * _core.sub(*_floored_logs(p)) if for_target else None,
        )


@op(module="nn.functional", out=True)
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """Return `-target * log(input) - (1 - target) * log(1 - input)`, with no logarithm below -100."""
    op = "binary_cross_entropy"
    p, t = _binary_pair(input, target, op)
    for role, values in (("input", p.detach()), ("target", t.detach())):
        if values.numel() and not holds_everywhere((values.amin() >= 0) & (values.amax() <= 1)):
            raise RuntimeError(f"{op}: all elements of {role} should be between 0 and 1")
    return _rounded(reduced(_scaled(_BinaryCrossEntropy.apply(p, t), weight, op), reduction, op), input, target)


@op(module="nn.functional")
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return the binary cross entropy of `sigmoid(input)`, accurate in both tails. `pos_weight` scales positives."""
    op = "binary_cross_entropy_with_logits"
    x, t = _binary_pair(input, target, op)
    yes = t if pos_weight is None else weighted_probability(_fitted(pos_weight, t, op), t)
    no, positive = 1 - t, x > 0
    # softplus(x) and softplus(-x) share the term softplus(-|x|). Unlike `abs`, this has a slope at 0.
    low = x * where(positive, x.new_full((), -1), 1)
    shared = softplus(low) if pos_weight is None else softplus(low) * (yes + no)
    losses = shared - weighted_term(where(positive, no, yes), low)
    return _rounded(reduced(_scaled(losses, weight, op), reduction, op), input, target)
