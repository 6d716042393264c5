"""Connectionist temporal classification."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

from ctensor import _core
from ctensor._arguments import holds_everywhere, size_from_data
from ctensor._core import Primitive, Task, Tensor, arange, float64, int64, op, parse_int, where
from ctensor._families import OPAQUE
from ctensor.nn.functional._launch import batch_as_samples, dense, gradients_by_reference, launch
from ctensor.nn.functional._padding import pad
from ctensor.nn.functional._precision import widened

_Lengths = Tensor | Sequence[int] | int


def _parse_lengths(lengths: _Lengths, role: str, batch: int, most: int, x: Tensor) -> Tensor:
    if not isinstance(lengths, Tensor):
        items = lengths if isinstance(lengths, Sequence) else [lengths]
        lengths = _core.tensor([parse_int(n, "ctc_loss") for n in items], dtype=int64, device=x.device)
    is_valid = not lengths.dtype.is_floating_point and lengths.numel() == batch
    if not is_valid or not holds_everywhere((lengths >= 0) & (lengths.long() <= most)):
        raise RuntimeError(f"ctc_loss: {role} must be {batch} integers from 0 to {most}, not {lengths}")
    return lengths.long().reshape(batch, 1)


def _labels(targets: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """Return a row for each target, padded with blanks. One dim holds the targets end to end."""
    if targets.ndim == 2:
        return where(arange(targets.size(1), device=targets.device) < lengths, targets, blank)
    if len(lengths) > 1 and not holds_everywhere(lengths.sum() == len(targets)):
        raise RuntimeError(f"ctc_loss: target_lengths must add up to the {len(targets)} labels of the targets")
    places = arange(size_from_data(lengths.max(), "ctc_loss"), device=targets.device)
    is_label = places < lengths
    return where(is_label, targets[where(is_label, lengths.cumsum(0) - lengths + places, 0)], blank)


def _reference(emitted: Tensor, may_skip: Tensor, steps: Tensor, lengths: Tensor) -> tuple[Tensor]:
    """The forward algorithm as a composite, which gives the higher derivatives."""
    alpha = pad(emitted.new_zeros((len(emitted), 1)), (0, emitted.size(2) - 1), value=-inf)
    for t, own in enumerate(emitted.unbind(1)):
        earlier = pad(alpha, (2, 0), value=-inf)
        arriving = alpha.logaddexp(earlier[:, 1:-1]).logaddexp(where(may_skip, earlier[:, :-2], -inf))
        alpha = where(steps > t, arriving + own, alpha)
    ends = pad(alpha, (1, 0), value=-inf)
    totals = ends.gather(1, 2 * lengths).logaddexp(ends.gather(1, 2 * lengths + 1))
    return (where(totals == -inf, -inf, totals),)  # with no path, there is no slope


def _launch(result: Tensor, operands: Sequence[Tensor], alpha: Tensor, *for_backward: Tensor) -> None:
    sequences, _, states = alpha.shape
    shapes = (alpha.shape, (sequences, states), (sequences, 1), (sequences, 1))
    read = map(dense, operands, (float64, _core.bool, int64, int64), shapes)
    if alpha.numel():
        launch("sum_alignments", (result, *read, alpha, *for_backward), alpha.shape)


def _forward(*operands: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log of the sum over each sequence's paths, and that of the paths up to each step and state."""
    alpha = operands[0].new_empty(operands[0].shape, dtype=float64)
    totals = alpha.new_empty((len(alpha), 1))
    _launch(totals, operands, alpha)
    return totals, alpha


def _backward(g: Tensor, totals: Tensor, alpha: Tensor, *operands: Tensor) -> Tensor:
    gradient = g.new_empty(alpha.shape, dtype=float64)
    g, totals = (dense(own, float64, (len(gradient), 1)) for own in (g, totals))
    _launch(gradient, operands, dense(alpha, float64, gradient.shape), totals, g)
    return gradient


def _vjp(task: Task, g: Tensor) -> Any:
    if _core.is_grad_enabled():
        return gradients_by_reference(task, _reference, 4, (g,))
    return _BACKWARD.run((g, *(task.load(i) for i in _SAVED)), ()), None, None, None


_SAVED = (-1, -2, 0, 1, 2, 3)
_SUM_PATHS = Primitive("sum_alignments", OPAQUE, _forward, _vjp, (_SAVED, (), (), ()))
_BACKWARD = Primitive("sum_alignments_backward", OPAQUE, _backward, outputs=0)
_SUM_PATHS.batch = _BACKWARD.batch = batch_as_samples


def _log_likelihoods(x: Tensor, labels: Tensor, steps: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """A state is a label, or a blank before, between or after the labels. Paths may skip one between unlike labels."""
    states = pad(_core.stack([_core.full_like(labels, blank), labels], 2).flatten(1), (0, 1), value=blank)
    may_skip = states != pad(states, (2, 0), value=blank)[:, :-2]
    emitted = x.transpose(0, 1).gather(2, states.unsqueeze(1).expand(-1, len(x), -1)).double()
    totals: Tensor = _SUM_PATHS.run((emitted, may_skip, steps, lengths), (), "ctc_loss")[0]
    return totals


@op(module="nn.functional")
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: _Lengths,
    target_lengths: _Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Return minus the log of the probability, over all alignments, that (T, N, C) or (T, C) spells the targets.

    "mean" divides each loss by its target's length first. `zero_infinity` drops targets that cannot be aligned.
    """
    name, wide = "ctc_loss", widened(log_probs, "ctc_loss")
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{name}: reduction must be 'none', 'mean' or 'sum', not {reduction!r}")
    x, blank = wide.unsqueeze(1) if wide.ndim == 2 else wide, parse_int(blank, name)
    if x.ndim != 3 or not x.numel() or not 0 <= blank < x.size(2) or targets.shape[:-1] not in ((), (x.size(1),)):
        raise RuntimeError(
            f"{name}: log_probs of shape {tuple(wide.shape)} do not fit targets of shape {tuple(targets.shape)} and "
            f"the blank {blank}"
        )
    targets = _core.atleast_1d(targets.long())
    steps = _parse_lengths(input_lengths, "input_lengths", x.size(1), len(x), x)
    lengths = _parse_lengths(target_lengths, "target_lengths", x.size(1), targets.size(-1), x)
    losses = 0 - _log_likelihoods(x, _labels(targets, lengths, blank), steps, lengths, blank)
    if zero_infinity:
        losses = where(losses == inf, 0, losses)
    if reduction != "none":
        losses = losses.sum() if reduction == "sum" else (losses / lengths.clamp_min(1)).mean()
    return losses.view(wide.shape[1:-1] if reduction == "none" else ()).to(wide.dtype).to(log_probs.dtype)
