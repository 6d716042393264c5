"""Averages of a model's weights over the course of training."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import pi
from typing import Any

from ctensor._core import Tensor, int64, zeros
from ctensor._typing import Device
from ctensor.autograd import no_grad
from ctensor.nn.modules.batchnorm import _BatchNorm
from ctensor.nn.modules.module import Module
from ctensor.optim.lr_scheduler._base import LRScheduler, for_each_group, half_cosine
from ctensor.optim.optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

_Average = Callable[[Tensor, Tensor, Any], Tensor]
_MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _equal_average(average: Tensor, current: Tensor, count: Any) -> Tensor:
    if average.is_floating_point() or average.is_complex():
        return average.lerp(current, 1 / (int(count) + 1))
    return average + (current - average).div(int(count) + 1, rounding_mode="trunc")


def _moving_average(decay: float, average: Tensor, current: Tensor, count: Any) -> Tensor:
    if average.is_floating_point() or average.is_complex():
        return average.lerp(current, 1 - decay)
    return average * decay + current * (1 - decay)


@no_grad()
def _average_each(function: _Average, averages: Sequence[Tensor], currents: Sequence[Tensor], count: Any) -> None:
    for average, current in zip(averages, currents, strict=True):
        average.copy_(function(average, current, count))


def get_swa_avg_fn() -> _Average:
    """Return an `avg_fn` that gives every update the same weight."""
    return _equal_average


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """Return an `avg_fn` for an exponential moving average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"the decay of a moving average must be in [0, 1], not {decay}")
    return partial(_moving_average, decay)


def get_swa_multi_avg_fn() -> _MultiAverage:
    """Return a `multi_avg_fn` that gives every update the same weight."""
    return partial(_average_each, _equal_average)


def get_ema_multi_avg_fn(decay: float = 0.999) -> _MultiAverage:
    """Return a `multi_avg_fn` for an exponential moving average."""
    return partial(_average_each, get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model`, in `module`, whose parameters average those given to `update_parameters`.

    `avg_fn(average, current, count)` returns a new average, and `multi_avg_fn` updates lists of them in place. Buffers
    are averaged too if `use_buffers`, and are otherwise copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Device | None = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel: give only one of avg_fn and multi_avg_fn")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", zeros((), dtype=int64, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take `model` into the average."""
        ours, theirs = ([x.detach() for x in (*m.parameters(), *m.buffers())] for m in (self.module, model))
        if [x.shape for x in ours] != [x.shape for x in theirs]:
            raise RuntimeError("update_parameters: the model's parameters and buffers differ from the averaged ones")
        averaged = 0 if self.n_averaged == 0 else len(ours if self.use_buffers else list(model.parameters()))
        if averaged:
            update = self.multi_avg_fn or partial(_average_each, self.avg_fn or _equal_average)
            update(ours[:averaged], theirs[:averaged], self.n_averaged)
        for own, current in zip(ours[averaged:], theirs[averaged:], strict=True):
            own.copy_(current)
        self.n_averaged.add_(1)


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Device | None = None) -> None:
    """Measure the statistics of every batch normalisation anew. Of a batch that is a list, the first item is used."""
    if not isinstance(model, Module):
        raise TypeError(f"update_bn: expected a module, not {type(model).__name__}")
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)}
    if not momenta:
        return
    modes = {module: module.training for module in model.modules()}
    try:
        for layer in momenta:
            layer.reset_running_stats()
            layer.momentum = None
        model.train()
        for batch in loader:
            inputs = batch[0] if isinstance(batch, list | tuple) else batch
            model(inputs if device is None else inputs.to(device))
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        for module, mode in modes.items():
            module.training = mode


class SWALR(LRScheduler):
    """Move the rate in force to `swa_lr` over `anneal_epochs`, by "cos" or "linear", and keep it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f'SWALR: anneal_strategy must be "cos" or "linear", not {anneal_strategy!r}')
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"SWALR: anneal_epochs must be an int that is not negative, not {anneal_epochs}")
        for rate, group in zip(for_each_group(self, optimizer, "swa_lr", swa_lr), optimizer.param_groups, strict=True):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def _remaining(self, step: int) -> float:
        progress = min(max(step, 0) / self.anneal_epochs, 1) if self.anneal_epochs else 1
        return half_cosine(pi * progress) if self._anneal_strategy == "cos" else 1 - progress

    def get_lr(self) -> list[float]:
        now, before = self._remaining(self._step_count - 1), self._remaining(self._step_count - 2)
        goals = [group["swa_lr"] for group in self.optimizer.param_groups[: len(self.base_lrs)]]
        shrink = now / before if before else 0
        return [goal + (rate - goal) * shrink for rate, goal in zip(self._present_rates(), goals, strict=False)]
