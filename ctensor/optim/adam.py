"""Adam and AdamW."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor, _adam_step, float32, tensor, zeros
from ctensor.optim.optimizer import Optimizer, ParamsT, _as_reals, _check_common_options, _new_moment, _step_groups

__all__ = ["Adam", "AdamW"]


class Adam(Optimizer):
    """Adam, with optional AMSGrad. A step is one pass over each parameter."""

    _moments = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad, maximize=maximize)
        modes = dict(foreach=foreach, capturable=capturable, differentiable=differentiable, fused=fused)
        super().__init__(params, {**defaults, **modes, "decoupled_weight_decay": decoupled_weight_decay})

    def _check_options(self, group: dict[str, Any]) -> None:
        _check_common_options(type(self).__name__, group, "eps")
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"{type(self).__name__}: betas must be two numbers in [0, 1), not {group['betas']}")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for entries in map(self.state.get, self._parameters()):
            if entries and not isinstance(entries.get("step"), Tensor | None):
                entries["step"] = tensor(float(entries["step"]), dtype=float32, device="cpu")

    def _update(self) -> None:
        new_state: dict[Tensor, Any] = {}
        _step_groups(_adam_step, [self._arguments(group, new_state) for group in self.param_groups], is_adam=True)
        if new_state:
            self.state.update(new_state)

    def _arguments(self, group: dict[str, Any], new_state: dict[Tensor, Any]) -> tuple[Any, ...]:
        rows: list[tuple[Any, ...]] = []
        amsgrad = group["amsgrad"]
        for param in group["params"]:
            if (grad := param.grad) is None:
                continue
            if not (state := self.state.get(param) or new_state.get(param)):
                moments = {name: _new_moment(param) for name in Adam._moments[: 3 if amsgrad else 2]}
                state = new_state[param] = {"step": zeros((), dtype=float32, device="cpu"), **moments}
            row = state["step"], param, grad, state["exp_avg"], state["exp_avg_sq"]
            rows.append((*row, state["max_exp_avg_sq"]) if amsgrad else row)
            if param.dtype.is_complex:
                rows[-1] = tuple(map(_as_reals, rows[-1]))
        lr, weight_decay, maximize = group["lr"], group["weight_decay"], group["maximize"]
        beta1, beta2 = group["betas"]
        return rows, lr, weight_decay, maximize, beta1, beta2, group["eps"], group["decoupled_weight_decay"]


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, and does not pass through the averages."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        modes: dict[str, Any] = dict(foreach=foreach, capturable=capturable, differentiable=differentiable, fused=fused)
        super().__init__(
            params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize, decoupled_weight_decay=True, **modes
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # they may have been saved by an Adam
            group["decoupled_weight_decay"] = True
