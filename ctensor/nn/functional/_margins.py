"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from collections.abc import Callable

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, op, parse_number, where
from ctensor._ops.distances import pairwise_distance
from ctensor.nn.functional._activations import logsigmoid
from ctensor.nn.functional._losses import binary_cross_entropy_with_logits, check_reduction, reduced, rounded_loss
from ctensor.nn.functional._precision import widened


def _check_ranks(op: str, *tensors: Tensor) -> None:
    if len({x.ndim for x in tensors}) > 1:
        raise RuntimeError(f"{op}: expected as many dims in each operand, not {[tuple(x.shape) for x in tensors]}")


@op(module="nn.functional")
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """Return `max(0, margin - target * (input1 - input2))`, for targets of 1 and -1."""
    op = "margin_ranking_loss"
    _check_ranks(op, input1, input2, target)
    a, b, t = map(_core.widened, (input1, input2, target))
    return rounded_loss(
        (float(parse_number(margin, op)) - t * (a - b)).clamp_min(0), reduction, op, input1, input2, target
    )


@op(module="nn.functional")
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float = 1.0, *, reduction: str = "mean") -> Tensor:
    """Return the distance `input` where the target is 1, and `max(0, margin - input)` where it is -1."""
    op = "hinge_embedding_loss"
    x = widened(input, op)
    losses = where(target != 1, (parse_number(margin, op) - x).clamp_min(0), 0) + where(target != -1, x, 0)
    return rounded_loss(losses, reduction, op, input)


@op(module="nn.functional")
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """Return `1 - cosine` for each pair of rows whose target is 1, and `max(0, cosine - margin)` where it is -1."""
    op = "cosine_embedding_loss"
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        shapes = [tuple(x.shape) for x in (input1, input2, target)]
        raise RuntimeError(f"{op}: expected the shapes (N, D), (N, D) and (N,), or those without N, not {shapes}")
    a, b = input1.double(), input2.double()  # where the squares of narrower floats stay in range
    cosines = (a * b).sum(-1) / ((a.square().sum(-1) + 1e-12).sqrt() * (b.square().sum(-1) + 1e-12).sqrt())
    losses = where(target == 1, 1 - cosines, where(target == -1, (cosines - parse_number(margin, op)).clamp_min(0), 0))
    dtype = _core.result_type(input1, input2)
    return reduced(losses, reduction, op).to(dtype if dtype.is_floating_point else _core.get_default_dtype())


@op(module="nn.functional")
def soft_margin_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """Return `log(1 + exp(-target * input))`, for targets of 1 and -1."""
    op = "soft_margin_loss"
    x = widened(input, op)
    if _core.broadcast_shapes(x.shape, target.shape) != x.shape:
        raise RuntimeError(f"{op}: a target of shape {tuple(target.shape)} exceeds the input, {tuple(x.shape)}")
    return rounded_loss(-logsigmoid(x * target.to(x.dtype)), reduction, op, input)


@op(module="nn.functional")
def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """Return the mean of `binary_cross_entropy_with_logits` over the classes, which lie along the last dim."""
    op = "multilabel_soft_margin_loss"
    x = widened(input, op)
    x, t = _core.broadcast_tensors(x, _core.widened(target) if target.is_floating_point() else target.to(x.dtype))
    losses = binary_cross_entropy_with_logits(x, t, reduction="none")
    given = (input, target) if weight is None else (input, target, weight)
    return rounded_loss((losses if weight is None else losses * weight).mean(-1), reduction, op, *given)


def _score_rows(input: Tensor, target: Tensor, op: str) -> Tensor:
    if input.ndim > 2 or input.shape[-1:] == (0,) or target.dtype != _core.int64:
        raise RuntimeError(
            f"{op}: expected scores (N, C) or (C,) with C > 0, and int64 classes, not the shape {tuple(input.shape)} "
            f"and {target.dtype}"
        )
    return widened(input, op)[(None,) * (2 - input.ndim)]


@op(module="nn.functional")
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
) -> Tensor:
    """Return the sum of `max(0, margin - input[target] + input[i]) ** p` over the other classes i, divided by C."""
    op = "multi_margin_loss"
    check_reduction(reduction, op)
    if p not in (1, 2) or (weight is not None and weight.ndim != 1):
        raise ValueError(f"{op}: p must be 1 or 2, and a weight must be a vector")
    x = _score_rows(input, target, op)
    if target.ndim > 1 or target.numel() != len(x) or (weight is not None and len(weight) != x.size(1)):
        shapes = [tuple(t.shape) for t in (input, target, weight) if t is not None]
        raise RuntimeError(f"{op}: expected a target for each row and a weight for each class, not the shapes {shapes}")
    classes = target.reshape(-1, 1)
    shortfalls = (x - x.gather(1, classes) + parse_number(margin, op)).relu().scatter(1, classes, 0)
    losses = (shortfalls**p).mean(1)
    if weight is not None:
        losses = losses * weight.detach().to(x.dtype)[classes[:, 0]]
    return rounded_loss(losses.view(target.shape), reduction, op, input)


@op(module="nn.functional")
def multilabel_margin_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """Return the sum of `max(0, 1 - input[j] + input[i])` over the labels j and the other classes i, divided by C.

    Each row of `target` lists its labels, up to the first -1.
    """
    op = "multilabel_margin_loss"
    check_reduction(reduction, op)
    x = _score_rows(input, target, op)
    if (target.shape or (1,)) != (input.shape or (1,)):
        raise RuntimeError(f"{op}: the target has shape {tuple(target.shape)}, but the input {tuple(input.shape)}")
    if not holds_everywhere((target >= -1) & (target < x.size(1))):
        raise RuntimeError(f"{op}: a label is out of range for {x.size(1)} classes")
    labels = target.reshape(x.shape)
    listed, labels = (labels < 0).cumsum(1) == 0, labels.clamp_min(0)
    others = _core.zeros_like(labels).scatter_add(1, labels, listed.long()) == 0
    shortfalls = (x[:, None] - x.gather(1, labels)[..., None] + 1).relu()
    losses = where(listed[..., None] & others[:, None], shortfalls, 0).sum(2).mean(1)
    return rounded_loss(losses.view(input.shape[:-1]), reduction, op, input)


def _triplet_losses(
    triplet: tuple[Tensor, Tensor, Tensor],
    distance: Callable[[Tensor, Tensor], Tensor],
    margin: float,
    swap: bool,
    op: str,
) -> Tensor:
    if not parse_number(margin, op) > 0:
        raise ValueError(f"{op}: the margin must be positive, not {margin}")
    _check_ranks(op, *triplet)
    anchor, positive, negative = triplet
    far = distance(anchor, negative)
    far = far.minimum(distance(positive, negative)) if swap else far
    return (distance(anchor, positive) - far + margin).clamp_min(0)


@op(module="nn.functional")
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    """Return `max(0, margin + d(anchor, positive) - d(anchor, negative))`, where d is `pairwise_distance`.

    With `swap`, the negative's distance is that from the nearer of the other two.
    """
    op = "triplet_margin_loss"
    triplet = _core.widened(anchor), _core.widened(positive), _core.widened(negative)
    losses = _triplet_losses(triplet, lambda a, b: pairwise_distance(a, b, p, eps), margin, swap, op)
    return rounded_loss(losses, reduction, op, anchor, positive, negative)


@op(module="nn.functional")
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Return `triplet_margin_loss` with any function for the distance."""
    op = "triplet_margin_with_distance_loss"
    if distance_function is None:
        return triplet_margin_loss(anchor, positive, negative, margin, swap=swap, reduction=reduction)
    return reduced(_triplet_losses((anchor, positive, negative), distance_function, margin, swap, op), reduction, op)
