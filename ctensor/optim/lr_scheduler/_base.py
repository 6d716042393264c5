"""What every scheduler shares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from types import FunctionType
from typing import Any
from warnings import warn

from ctensor._core import Tensor, float64, tensor
from ctensor.optim.optimizer import Optimizer


def parse_number(rate: float | Tensor) -> float:
    return float(rate.detach()) if isinstance(rate, Tensor) else rate


def half_cosine(angle: float) -> float:
    """From 1 at 0 down to 0 at pi. The cosine is our own, since the C library's differs between machines."""
    return (1 + tensor(angle, dtype=float64, device="cpu").cos().item()) / 2


def checked_optimizer(scheduler: object, optimizer: Any) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(scheduler).__name__}: {type(optimizer).__name__} is not an Optimizer")
    return optimizer


def for_each_group(scheduler: object, optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    """Return an option that is given once, or for each parameter group, as a list."""
    count = len(checked_optimizer(scheduler, optimizer).param_groups)
    values = list(value) if isinstance(value, Sequence) else [value] * count
    if len(values) != count:
        raise ValueError(f"{type(scheduler).__name__}: expected {count} {name}, one for each group, not {len(values)}")
    return [*map(parse_number, values)]


def attributes_of(function: object) -> dict[str, Any] | None:
    """What a state dict holds of a callable: an object's attributes, and nothing of a function."""
    return None if isinstance(function, FunctionType | None) else dict(getattr(function, "__dict__", {}))


class LRScheduler:
    """The base of all schedulers. A subclass defines `get_lr`."""

    _get_lr_called_within_step = True  # subclasses written for PyTorch warn without it

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        for number, group in enumerate(checked_optimizer(self, optimizer).param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", float(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(f"{type(self).__name__}: to resume, param_groups[{number}] needs an 'initial_lr'")
        self.optimizer = optimizer
        self.base_lrs: list[float] = [parse_number(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count = 0
        self.step()

    def _rewind(self) -> None:
        """Undo the count of the step that the constructor took."""
        self.last_epoch -= 1

    def _take_over(self) -> None:
        """Begin at epoch 0 and the initial rates, where another scheduler has ended."""
        self._step_count += 1
        self._go_to(0)

    def _go_to(self, epoch: int) -> None:
        self.last_epoch = epoch
        self._set_rates(getattr(self, "_get_closed_form_lr", self.get_lr)())

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[float]:
        """Return the rates that the latest step set."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or jump to `epoch`, and set each group's rate."""
        if self._step_count == 1 and not getattr(self.optimizer, "_opt_called", False):
            warn(
                "`lr_scheduler.step()` before `optimizer.step()` skips the first rate of the schedule; call them in "
                "the opposite order",
                stacklevel=2,
            )
        self._step_count += 1
        if epoch is None:
            self.last_epoch += 1
            self._set_rates(self.get_lr())
        else:
            self._go_to(epoch)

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
