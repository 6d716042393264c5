"""A search for a step that meets the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite, sqrt
from typing import NamedTuple

from ctensor._core import Tensor

_DECREASE, _CURVATURE = 1e-4, 0.9


class Trial(NamedTuple):
    """The objective at `step` along the direction. `slope` is its derivative there."""

    step: float
    loss: float
    slope: float
    grad: Tensor

    @property
    def is_finite(self) -> bool:
        return isfinite(self.loss) and isfinite(self.slope)


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic through two trials is least, within bounds. Without such a cubic it is their middle."""
    a, b = (a, b) if a.step <= b.step else (b, a)
    if a.is_finite and b.is_finite and a.step < b.step:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / (b.step - a.step)
        if (discriminant := bend * bend - a.slope * b.slope) >= 0:
            root = sqrt(discriminant)
            if (divisor := b.slope - a.slope + 2 * root) and isfinite(share := (b.slope + root - bend) / divisor):
                return min(max(b.step - (b.step - a.step) * share, low), high)
    return (low + high) / 2


def strong_wolfe(attempt: Callable[[float], Trial], start: Trial, step: float, budget: int, least: float) -> Trial:
    """Return an acceptable trial, or else the best in `budget` more attempts, or in a bracket narrower than `least`.

    A trial that is not finite lies outside the objective's domain. It counts as too long, so it is never returned.
    """

    def descends(trial: Trial) -> bool:
        return trial.is_finite and trial.loss <= start.loss + _DECREASE * trial.step * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * start.slope

    best, trial, spent = start, attempt(step), 0
    while descends(trial) and (spent <= 1 or trial.loss < best.loss):  # lengthen the step until a minimum is bracketed
        if is_flat(trial) or spent >= budget:
            return trial
        if trial.slope >= 0:
            break
        step = _cubic_minimum(best, trial, trial.step + (trial.step - best.step) / 100, trial.step * 10)
        best, trial, spent = trial, attempt(step), spent + 1
    best, other = (trial, best) if trial.is_finite and trial.loss < best.loss else (best, trial)

    was_near_end = False
    while spent < budget and abs(other.step - best.step) >= least:
        low, high = sorted((best.step, other.step))
        step, margin = _cubic_minimum(best, other, low, high), (high - low) / 10
        is_near_end = min(high - step, step - low) < margin
        if is_near_end and (was_near_end or not low < step < high):  # the bracket would hardly shrink
            step, is_near_end = high - margin if high - step < step - low else low + margin, False
        if not other.is_finite and best is start:  # the domain's edge may be orders of magnitude nearer
            step = low + margin
        trial, spent, was_near_end = attempt(step), spent + 1, is_near_end
        if not descends(trial) or trial.loss >= best.loss:
            best, other = (trial, best) if trial.is_finite and trial.loss < best.loss else (best, trial)
        elif is_flat(trial):
            return trial
        else:
            best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
    return best
