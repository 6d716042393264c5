"""Losses over classes, which lie along dim 1 of the input, or along its only dim."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Tensor, op, parse_int, parse_tensor, where
from ctensor.nn.functional._losses import reduced, weighted_probability, weighted_term
from ctensor.nn.functional._precision import widened


def _class_dim(x: Tensor, weight: Tensor | None, op: str) -> int:
    if x.ndim == 0:
        raise ValueError(f"{op}: the input needs a dim of classes")
    dim = min(x.ndim - 1, 1)
    if weight is not None and parse_tensor(weight, op).shape != (x.size(dim),):
        raise RuntimeError(f"{op}: expected a weight for each of {x.size(dim)} classes, not {tuple(weight.shape)}")
    return dim


def _by_class(weight: Tensor, values: Tensor, dim: int) -> Tensor:
    return weight.to(values.dtype).view(len(weight), *[1] * (values.ndim - dim - 1))


def _check_indices(x: Tensor, target: Tensor, dim: int, op: str) -> None:
    expected = (*x.shape[:dim], *x.shape[dim + 1 :])
    if parse_tensor(target, op).shape != expected and not (x.ndim == 1 and target.shape == (1,)):
        error = ValueError if target.shape[:1] != expected[:1] else RuntimeError
        raise error(f"{op}: an input of shape {tuple(x.shape)} needs a target of {expected}, not {tuple(target.shape)}")
    if target.dtype not in (_core.int64, _core.uint8):
        raise RuntimeError(f"{op}: class indices must be int64 or uint8, not {target.dtype}")


def _loss_at_indices(
    log_p: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str, smoothing: float, op: str
) -> Tensor:
    dim = _class_dim(log_p, weight, op)
    _check_indices(log_p, target, dim, op)
    target = (target if dim else target.view(())).long()
    counted = target != parse_int(ignore_index, op)
    classes = where(counted, target, 0)
    try:
        picked = log_p.gather(dim, classes.unsqueeze(dim)).squeeze(dim)
    except IndexError as error:
        raise IndexError(f"{op}: a target is out of bounds for {log_p.size(dim)} classes ({error})") from None
    weights = counted.to(log_p.dtype) if weight is None else where(counted, weight.to(log_p.dtype).take(classes), 0)
    losses = weighted_term(weights * (smoothing - 1) if smoothing < 1 else _core.zeros_like(weights), picked)
    if smoothing:
        spread = log_p if weight is None else weighted_term(_by_class(weight, log_p, dim), log_p)
        losses = losses - smoothing * spread.mean(dim)
    return reduced(where(counted, losses, 0), reduction, op, weights)


@op(module="nn.functional")
def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """Return minus the log-probability in `input` of each class in `target`, times that class's `weight`.

    Targets equal to `ignore_index` count for nothing. The mean is over the weights of the others: NaN, with a gradient
    of zero, if there are none.
    """
    log_p = widened(input, "nll_loss")
    return _loss_at_indices(log_p, target, weight, ignore_index, reduction, 0, "nll_loss").to(input.dtype)


@op(module="nn.functional")
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `nll_loss` of the `log_softmax` of logits. A target of the input's shape holds class probabilities.

    `label_smoothing` is the share of the target that is spread evenly over all classes.
    """
    op = "cross_entropy"
    x = widened(input, op)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"{op}: label_smoothing must be between 0 and 1, not {label_smoothing}")
    dim = _class_dim(x, weight, op)
    log_p = x.log_softmax(dim)
    if target.shape != x.shape:
        return _loss_at_indices(log_p, target, weight, ignore_index, reduction, label_smoothing, op).to(input.dtype)
    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError(f"{op}: a target of the input's shape must be floating probabilities, with no ignore_index")
    p = widened(target, op)
    if label_smoothing:
        p = p * (1 - label_smoothing) + label_smoothing / max(x.size(dim), 1)
    if weight is not None:
        p = weighted_probability(_by_class(weight, p, dim), p)
    losses = -weighted_term(p, log_p).sum(dim)
    return reduced(losses, reduction, op).to(_core.promote_types(input.dtype, target.dtype))
