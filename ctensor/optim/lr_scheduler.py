"""Schedules for the learning rate. Call a scheduler's `step` after the optimizer's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import pi
from types import FunctionType
from typing import Any
from warnings import warn

from ctensor._core import Tensor, float64, tensor
from ctensor.optim.optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "LRScheduler", "LambdaLR", "StepLR"]


def parse_number(rate: float | Tensor) -> float:
    return float(rate.detach()) if isinstance(rate, Tensor) else rate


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
        self.base_lrs: list[float] = [parse_number(group["initial_lr"]) for group in optimizer.param_groups]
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
        if self._step_count == 1 and not getattr(self.optimizer, "_opt_called", False):
            warn(
                "`lr_scheduler.step()` before `optimizer.step()` skips the first rate of the schedule; call them in "
                "the opposite order",
                stacklevel=2,
            )
        self._step_count += 1
        self.last_epoch += 1
        self._set_rates(self.get_lr())

    def state_dict(self) -> dict[str, Any]:
        """Return every attribute but the optimizer. The last rates are those in force, whoever set them."""
        state = {name: value for name, value in vars(self).items() if name != "optimizer"}
        if "_last_lr" in state:
            state["_last_lr"] = self._present_rates()[: len(self._last_lr)]
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from what `state_dict` returned, at its rates.

        Rates that have been changed since this scheduler last set them, as by loading the optimizer, stay.
        """
        own = [*map(parse_number, getattr(self, "_last_lr", ()))]
        vars(self).update(state_dict)
        if "_last_lr" in state_dict and own and own == self._present_rates()[: len(own)]:
            self._set_rates(state_dict["_last_lr"])

    def _present_rates(self) -> list[float]:
        return [float(parse_number(group["lr"])) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[float | Tensor]) -> None:
        """A rate that is a tensor is filled. Groups that share one, but need different rates, get their own."""
        filled: dict[Tensor, float] = {}
        pairs = list(zip(self.optimizer.param_groups, map(parse_number, rates), strict=False))  # a later group has none
        for group, rate in pairs:
            held = group["lr"]
            if not (isinstance(held, Tensor) and held.is_floating_point()):
                group["lr"] = rate
            elif filled.setdefault(held, rate) == rate:
                held.detach().fill_(rate)
            else:
                group["lr"] = held.detach().clone().fill_(rate)
        self._last_lr: list[float] = [parse_number(group["lr"]) for group, _ in pairs]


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
        if (count := len(state_dict["lr_lambdas"])) != len(self.lr_lambdas):
            raise ValueError(f"LambdaLR: the state is of {count} functions, but there are {len(self.lr_lambdas)}")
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
        return (1 + tensor(pi * epoch / self.T_max, dtype=float64, device="cpu").cos().item()) / 2

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._present_rates()
        floor, now, before = self.eta_min, self._height(self.last_epoch), self._height(self.last_epoch - 1)
        if before == 0:  # no ratio leads up from the bottom
            return [
                rate + (base - floor) * now for rate, base in zip(self._present_rates(), self.base_lrs, strict=False)
            ]
        return [floor + (rate - floor) * (now / before) for rate in self._present_rates()]
