"""Schedules for the learning rate. Call a scheduler's `step` after the optimizer's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import pi
from types import FunctionType
from typing import Any

from ctensor._core import float64, tensor
from ctensor.optim.optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "LRScheduler", "LambdaLR", "StepLR"]


class LRScheduler:
    """The base of all schedulers. A subclass defines `get_lr`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__}: {type(optimizer).__name__} is not an Optimizer")
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", float(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(f"{type(self).__name__}: to resume, param_groups[{number}] needs an 'initial_lr'")
        self.optimizer = optimizer
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[float]:
        """Return the rates that the latest step set."""
        return self._last_lr

    def step(self) -> None:
        """Go on to the next epoch, and set each group's rate."""
        self._step_count += 1
        self.last_epoch += 1
        self._last_lr: list[float] = list(self.get_lr())
        for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=False):  # a later group has none
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        """Return every attribute but the optimizer, whose own state holds the rates in force."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from what `state_dict` returned. Load the optimizer's state too, after making the scheduler."""
        vars(self).update(state_dict)

    def _present_rates(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]


class LambdaLR(LRScheduler):
    """Set the rate to the initial one times `lr_lambda(epoch)`. There is one function, or one for each group."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = [lr_lambda] * count if callable(lr_lambda) else list(lr_lambda)
        if len(self.lr_lambdas) != count:
            raise ValueError(f"LambdaLR: expected {count} functions, one for each group, not {len(self.lr_lambdas)}")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [base * factor(self.last_epoch) for base, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """Of a callable object it holds the attributes, and of a function nothing."""
        saved = [None if isinstance(f, FunctionType) else dict(getattr(f, "__dict__", {})) for f in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": saved}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for factor, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(factor).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class StepLR(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        if step_size <= 0:
            raise ValueError(f"StepLR: step_size must be positive, not {step_size}")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [rate * self.gamma if is_due else rate for rate in self._present_rates()]


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` along half a cosine, over `T_max` epochs.

    Each rate follows from the one in force, so this can be combined with other schedulers.
    """

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        if T_max <= 0:
            raise ValueError(f"CosineAnnealingLR: T_max must be positive, not {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        """From 1 down to 0. The cosine is our own, since the C library's differs between machines."""
        return (1 + tensor(pi * epoch / self.T_max, dtype=float64).cos().item()) / 2

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._present_rates()
        floor, now, before = self.eta_min, self._height(self.last_epoch), self._height(self.last_epoch - 1)
        if before == 0:  # no ratio leads up from the bottom
            return [
                rate + (base - floor) * now for rate, base in zip(self._present_rates(), self.base_lrs, strict=False)
            ]
        return [floor + (rate - floor) * (now / before) for rate in self._present_rates()]
