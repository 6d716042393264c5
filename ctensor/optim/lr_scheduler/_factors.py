"""Schedules that scale the initial rate by a function of the epoch.

Most multiply the rate in force by the change of that factor, so several can act on one optimizer.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ctensor.optim._elementwise import power
from ctensor.optim.lr_scheduler._base import LRScheduler, attributes_of, for_each_group
from ctensor.optim.optimizer import Optimizer


class _ByFunctions(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        functions = lr_lambda if callable(lr_lambda) else list(lr_lambda)
        self.lr_lambdas: list[Callable[[int], float]] = for_each_group(self, optimizer, "functions", functions)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """Of a callable object it holds the attributes, and of a function nothing."""
        return super().state_dict() | {"lr_lambdas": [*map(attributes_of, self.lr_lambdas)]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if (count := len(state_dict["lr_lambdas"])) != (own := len(self.lr_lambdas)):
            raise ValueError(f"{type(self).__name__}: the state is of {count} functions, but there are {own}")
        for factor, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(factor).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class LambdaLR(_ByFunctions):
    """Set the rate to the initial one times `lr_lambda(epoch)`. There is one function, or one for each group."""

    def get_lr(self) -> list[float]:
        return [base * factor(self.last_epoch) for base, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]


class MultiplicativeLR(_ByFunctions):
    """Multiply the rate by `lr_lambda(epoch)` at each epoch. There is one function, or one for each group."""

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._present_rates()
        return [rate * f(self.last_epoch) for rate, f in zip(self._present_rates(), self.lr_lambdas, strict=False)]

    def _take_over(self) -> None:
        self._step_count, self.last_epoch = self._step_count + 1, 0
        self._set_rates(self.base_lrs)


class _ByFactor(LRScheduler):
    def _factor(self, epoch: int) -> float:
        """The rate at `epoch` over the initial one."""
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        """The factor at `epoch` over the one before."""
        before = self._factor(epoch - 1)
        return self._factor(epoch) / before if before else 1

    def get_lr(self) -> list[float]:
        epoch, is_resuming = self.last_epoch, self._step_count == 1  # then the rates in force are that epoch's already
        change = self._factor(0) if epoch == 0 else 1 if is_resuming else self._change(epoch)
        return [rate * change for rate in self._present_rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_ByFactor):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        if step_size <= 0:
            raise ValueError(f"StepLR: step_size must be positive, not {step_size}")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return power(self.gamma, epoch // self.step_size)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [rate * self.gamma if is_due else rate for rate in self._present_rates()]


class MultiStepLR(_ByFactor):
    """Multiply the rate by `gamma` at each epoch in `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return power(self.gamma, sum(count for milestone, count in self.milestones.items() if milestone <= epoch))

    def get_lr(self) -> list[float]:
        change = power(self.gamma, self.milestones.get(self.last_epoch, 0))  # a loaded one may be a plain dict
        return [rate * change for rate in self._present_rates()]


class ExponentialLR(_ByFactor):
    """Multiply the rate by `gamma` at each epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return power(self.gamma, epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma


class ConstantLR(_ByFactor):
    """Scale the rate by `factor` for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"ConstantLR: factor must be in [0, 1], not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def get_lr(self) -> list[float]:
        is_leaving_zero = self.factor == 0 and self.last_epoch == self.total_iters  # which no ratio does
        return self._get_closed_form_lr() if is_leaving_zero else super().get_lr()


class LinearLR(_ByFactor):
    """Scale the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` equal steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(f"LinearLR: the factors must be in (0, 1] and [0, 1], not {start_factor} and {end_factor}")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        progress = min(epoch / self.total_iters, 1) if self.total_iters > 0 else 0
        return self.start_factor + (self.end_factor - self.start_factor) * progress


class PolynomialLR(_ByFactor):
    """Scale the rate by `(1 - epoch / total_iters) ** power`, which ends at 0."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return power(1 - min(epoch / self.total_iters, 1), self.power) if self.total_iters > 0 else 1
