"""Time several calls against each other."""

from __future__ import annotations

import gc
import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import repeat
from time import perf_counter
from typing import Any

_BATCH_SECONDS = 1e-3  # far above the clock's resolution, and short enough that most batches escape preemption
_MIN_ROUNDS = 5


@dataclass(frozen=True)
class Contestant:
    """A call, and the mode that it runs in. Entering the mode is not timed."""

    call: Callable[[], Any]
    mode: Callable[[], AbstractContextManager[Any]] = nullcontext


@dataclass(frozen=True)
class Timing:
    """Seconds per call, over `samples` batches."""

    median: float
    q1: float
    q3: float
    min: float
    samples: int

    @classmethod
    def of(cls, seconds: list[float]) -> Timing:
        """Summarise two or more samples."""
        q1, median, q3 = statistics.quantiles(seconds, n=4, method="inclusive")
        return cls(median, q1, q3, min(seconds), len(seconds))

    @property
    def spread(self) -> float:
        """The interquartile range as a fraction of the median."""
        return (self.q3 - self.q1) / self.median


def _time_batch(contestant: Contestant, calls: int) -> float:
    call = contestant.call
    with contestant.mode():
        if calls > 1:
            call()  # takes the caches back from the previous contestant
        start = perf_counter()
        for _ in repeat(None, calls):
            call()
        return (perf_counter() - start) / calls


def _warm_up(contestant: Contestant) -> int:
    """Get compilation and first page faults out of the way, and return how many calls fill a batch."""
    _time_batch(contestant, 1)
    calls = 1
    while _time_batch(contestant, calls) * calls < _BATCH_SECONDS:
        calls *= 2
    return calls


def race(contestants: dict[str, Contestant], seconds: float) -> dict[str, Timing]:
    """Time the contestants in turns for about `seconds`, so that a noisy moment falls on all of them alike."""
    deadline = perf_counter() + seconds
    order = list(contestants)
    samples: dict[str, list[float]] = {name: [] for name in order}
    collecting = gc.isenabled()
    gc.disable()
    try:
        calls = {name: _warm_up(contestants[name]) for name in order}
        while len(samples[order[0]]) < _MIN_ROUNDS or perf_counter() < deadline:
            for name in order:
                samples[name].append(_time_batch(contestants[name], calls[name]))
            # Nobody should always inherit the caches of the same neighbour, nor ever its own.
            order[1:] = reversed(order[1:])
    finally:
        if collecting:
            gc.enable()
    return {name: Timing.of(values) for name, values in samples.items()}
