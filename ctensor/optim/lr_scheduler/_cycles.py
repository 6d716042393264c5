"""Schedules that follow a cosine, or rise and fall."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import floor, pi
from typing import Any

from ctensor.optim._elementwise import power
from ctensor.optim.lr_scheduler._base import LRScheduler, attributes_of, for_each_group, half_cosine
from ctensor.optim.optimizer import Optimizer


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
        return half_cosine(pi * epoch / self.T_max)

    def _get_closed_form_lr(self) -> list[float]:
        return [self.eta_min + (base - self.eta_min) * self._height(self.last_epoch) for base in self.base_lrs]

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._present_rates()
        least, now, before = self.eta_min, self._height(self.last_epoch), self._height(self.last_epoch - 1)
        if before == 0:  # no ratio leads up from the bottom
            return [
                rate + (base - least) * now for rate, base in zip(self._present_rates(), self.base_lrs, strict=False)
            ]
        return [least + (rate - least) * (now / before) for rate in self._present_rates()]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lower the rate to `eta_min` along half a cosine, again and again. Each period is `T_mult` times the last."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if not (isinstance(T_0, int) and isinstance(T_mult, int) and T_0 > 0 and T_mult > 0):
            raise ValueError(f"CosineAnnealingWarmRestarts: T_0 and T_mult must be positive ints, not {T_0}, {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        height = half_cosine(pi * self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or to `epoch`, which may have a fraction."""
        if epoch is not None and not 0 <= epoch < float("inf"):
            raise ValueError(f"CosineAnnealingWarmRestarts: the epoch must be finite and not negative, not {epoch}")
        self._step_count += 1
        if epoch is None:
            self._place(self.last_epoch + 1, self.T_cur + 1, self.T_i)
        else:
            self._go_to(epoch)

    def _go_to(self, epoch: float) -> None:
        self._place(floor(epoch), epoch, self.T_0)

    def _place(self, epoch: int, position: float, period: int) -> None:
        while self.T_mult > 1 and position >= period:
            position, period = position - period, period * self.T_mult
        self.last_epoch, self.T_cur, self.T_i = epoch, position % period, period
        self._set_rates(self.get_lr())


def _has_betas(scheduler: LRScheduler, optimizer: Optimizer) -> bool:
    if "betas" not in optimizer.defaults and "momentum" not in optimizer.defaults:
        name = type(scheduler).__name__
        raise ValueError(f"{name}: {type(optimizer).__name__} has no momentum or betas; pass cycle_momentum=False")
    return "betas" in optimizer.defaults


def _set_momentum(group: dict[str, Any], momentum: float, in_betas: bool) -> None:
    if in_betas:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


class CyclicLR(LRScheduler):
    """Move the rate from `base_lr` to `max_lr` and back along straight lines, and the momentum the other way.

    `mode` scales the height: "triangular" keeps it, "triangular2" halves it each cycle, and "exp_range" multiplies it
    by `gamma` at each step. Or `scale_fn` does, given the number of the "cycle" or of the "iterations".
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        base_lrs = for_each_group(self, optimizer, "base_lr", base_lr)
        self.max_lrs = for_each_group(self, optimizer, "max_lr", max_lr)
        if scale_fn is None and mode not in ("triangular", "triangular2", "exp_range"):
            raise ValueError(f"CyclicLR: unknown mode {mode!r}, and no scale_fn")
        down = step_size_up if step_size_down is None else step_size_down
        if step_size_up <= 0 or down < 0:
            raise ValueError(f"CyclicLR: invalid step sizes: {step_size_up} up and {down} down")
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self._scale_fn_custom, self.cycle_momentum = mode, gamma, scale_fn, cycle_momentum
        self.scale_mode = scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        if cycle_momentum:
            self.use_beta1 = _has_betas(self, optimizer)
            self.base_momentums = for_each_group(self, optimizer, "base_momentum", base_momentum)
            self.max_momentums = for_each_group(self, optimizer, "max_momentum", max_momentum)
            for group, low, high in zip(optimizer.param_groups, self.base_momentums, self.max_momentums, strict=True):
                group.update(base_momentum=low, max_momentum=high)
        for group, base in zip(optimizer.param_groups, base_lrs, strict=True):
            group["initial_lr"] = base
        super().__init__(optimizer, last_epoch)

    def scale_fn(self, x: float) -> float:
        """Return the factor of the height in cycle `x`, or at step `x`."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        return {"triangular": 1.0, "triangular2": power(0.5, x - 1), "exp_range": power(self.gamma, x)}[self.mode]

    def get_lr(self) -> list[float]:
        cycles, position = divmod(self.last_epoch, self.total_size)
        phase = position / self.total_size
        height = phase / self.step_ratio if phase <= self.step_ratio else (1 - phase) / (1 - self.step_ratio)
        height *= self.scale_fn(int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, low, high in zip(groups, self.base_momentums, self.max_momentums, strict=False):
                _set_momentum(group, high - (high - low) * height, self.use_beta1)
        return [low + (high - low) * height for low, high in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """Of a callable object it holds the attributes, and of a function nothing."""
        return super().state_dict() | {"_scale_fn_custom": attributes_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._scale_fn_custom is not None and state_dict["_scale_fn_custom"]:
            vars(self._scale_fn_custom).update(state_dict["_scale_fn_custom"])
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})
        self.get_lr()  # which sets the momentum


class OneCycleLR(LRScheduler):
    """Raise the rate to `max_lr`, then lower it to far below its start; the momentum goes the other way.

    Step it after each batch: `total_steps` times, or `epochs` times `steps_per_epoch`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        peaks = for_each_group(self, optimizer, "max_lr", max_lr)
        counts: tuple[Any, Any] = (epochs, steps_per_epoch) if total_steps is None else (total_steps, 1)
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError("OneCycleLR: give total_steps, or both epochs and steps_per_epoch, as positive ints")
        if not 0 <= pct_start <= 1:
            raise ValueError(f"OneCycleLR: pct_start must be in [0, 1], not {pct_start}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f'OneCycleLR: anneal_strategy must be "cos" or "linear", not {anneal_strategy!r}')
        self.total_steps, self._anneal_func_type = counts[0] * counts[1], anneal_strategy
        rise, last = pct_start * self.total_steps, self.total_steps - 1
        start, peak = ("initial_lr", "max_momentum"), ("max_lr", "base_momentum")
        ends = [(rise - 1, peak), *[(2 * rise - 2, start)] * three_phase, (last, ("min_lr", "max_momentum"))]
        self._schedule_phases: list[dict[str, Any]] = []
        for step, end in ends:  # each names the options of a group that it goes between
            self._schedule_phases.append(
                dict(end_step=step, start_lr=start[0], end_lr=end[0], start_momentum=start[1], end_momentum=end[1])
            )
            start = end
        options = {"initial_lr": [rate / div_factor for rate in peaks], "max_lr": peaks}
        options["min_lr"] = [rate / final_div_factor for rate in options["initial_lr"]]
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.use_beta1 = _has_betas(self, optimizer)
            options["max_momentum"] = for_each_group(self, optimizer, "max_momentum", max_momentum)
            options["base_momentum"] = for_each_group(self, optimizer, "base_momentum", base_momentum)
        for number, group in enumerate(optimizer.param_groups if last_epoch == -1 else ()):
            group.update({name: values[number] for name, values in options.items()})
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if (step := self.last_epoch) > self.total_steps:
            raise ValueError(f"OneCycleLR: stepped {step} times, but total_steps is {self.total_steps}")
        begin = 0.0
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            begin = phase["end_step"]
        progress = (step - begin) / (phase["end_step"] - begin) if phase["end_step"] != begin else 1
        remaining = half_cosine(pi * progress) if self._anneal_func_type == "cos" else 1 - progress

        def annealed(group: dict[str, Any], option: str) -> float:
            start, end = group[phase[f"start_{option}"]], group[phase[f"end_{option}"]]
            return float(end + (start - end) * remaining)

        groups = self.optimizer.param_groups[: len(self.base_lrs)]
        for group in groups if self.cycle_momentum else ():
            _set_momentum(group, annealed(group, "momentum"), self.use_beta1)
        return [annealed(group, "lr") for group in groups]

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.get_lr()  # which sets the momentum
