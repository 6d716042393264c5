"""Connectionist temporal classification."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from ctensor import _core
from ctensor._arguments import holds_everywhere, size_from_data
from ctensor._core import Tensor, arange, int64, op, parse_int, where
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


def _log_likelihoods(x: Tensor, labels: Tensor, steps: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """The forward algorithm. A state is a label, or a blank before, between or after the labels."""
    states = pad(_core.stack([_core.full_like(labels, blank), labels], 2).flatten(1), (0, 1), value=blank)
    may_skip = states != pad(states, (2, 0), value=blank)[:, :-2]
    alpha = pad(x.new_zeros((len(states), 1)), (0, states.size(1) - 1), value=-inf)
    for t, emitted in enumerate(x.gather(2, states.expand(len(x), -1, -1)).unbind()):
        earlier = pad(alpha, (2, 0), value=-inf)
        arriving = alpha.logaddexp(earlier[:, 1:-1]).logaddexp(where(may_skip, earlier[:, :-2], -inf))
        alpha = where(steps > t, arriving + emitted, alpha)
    ends = pad(alpha, (1, 0), value=-inf)
    return ends.gather(1, 2 * lengths).logaddexp(ends.gather(1, 2 * lengths + 1))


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
    losses = 0 - _log_likelihoods(x.double(), _labels(targets, lengths, blank), steps, lengths, blank)
    if zero_infinity:
        losses = where(losses == inf, 0, losses)
    if reduction != "none":
        losses = losses.sum() if reduction == "sum" else (losses / lengths.clamp_min(1)).mean()
    return losses.view(wide.shape[1:-1] if reduction == "none" else ()).to(wide.dtype).to(log_probs.dtype)
