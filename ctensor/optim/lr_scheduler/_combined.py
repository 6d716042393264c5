"""Schedulers made of others."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from ctensor.optim.lr_scheduler._base import LRScheduler
from ctensor.optim.lr_scheduler._plateau import ReduceLROnPlateau
from ctensor.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        op = type(self).__name__
        if not schedulers:
            raise ValueError(f"{op}: expected at least one scheduler")
        for scheduler in schedulers:
            if not hasattr(scheduler, "optimizer"):
                raise TypeError(f"{op}: a {type(scheduler).__name__} is not a scheduler")
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{op}: ReduceLROnPlateau needs a metric at each step, so it cannot be a part")
            if scheduler.optimizer is not (optimizer := optimizer or scheduler.optimizer):
                raise ValueError(f"{op}: all the schedulers must belong to the same optimizer")
        self.optimizer, self._schedulers = schedulers[0].optimizer, list(schedulers)
        self._last_lr = self._present_rates()

    def _rewind(self) -> None:
        for scheduler in self._schedulers:
            scheduler._rewind()

    def _take_over(self) -> None:
        self._set_rates([group.get("initial_lr", group["lr"]) for group in self.optimizer.param_groups])
        self._initial_step()

    def state_dict(self) -> dict[str, Any]:
        """It holds the states of the parts."""
        return super().state_dict() | {"_schedulers": [scheduler.state_dict() for scheduler in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if (count := len(state_dict["_schedulers"])) != (own := len(self._schedulers)):
            raise ValueError(f"{type(self).__name__}: the state is of {count} schedulers, but there are {own}")
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})
        rates = self._present_rates()
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        self._set_rates(rates)


class ChainedScheduler(_Combined):
    """Step all of `schedulers` at each epoch, in order."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(schedulers, optimizer)

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()
        self._last_lr = self._present_rates()

    def step(self) -> None:  # type: ignore[override]
        """Go on to the next epoch."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._present_rates()


class SequentialLR(_Combined):
    """Use one of `schedulers` after another. The next begins at each epoch in `milestones`, from the initial rate."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(f"SequentialLR: {len(schedulers)} schedulers need one milestone fewer, not {milestones}")
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        super()._rewind()
        self._take_over()

    def _initial_step(self) -> None:
        self._schedulers[0]._initial_step()
        self._last_lr = self._present_rates()

    def _rewind(self) -> None:
        """Only the first part has stepped since the constructor rewound them all."""
        self._schedulers[0]._rewind()

    def step(self) -> None:  # type: ignore[override]
        """Go on to the next epoch."""
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._take_over()
        else:
            scheduler.step()
        self._last_lr = self._present_rates()
