"""Adagrad."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor.optim._elementwise import ElementwiseOptimizer
from ctensor.optim.optimizer import ParamsT

__all__ = ["Adagrad"]


class Adagrad(ElementwiseOptimizer):
    """Divide the gradient by the root of the sum of all its squares so far."""

    _moments = ("sum",)
    _non_negative = ("eps", "lr_decay", "initial_accumulator_value")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = dict(
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
        )
        modes = dict(foreach=foreach, maximize=maximize, differentiable=differentiable, fused=fused)
        super().__init__(params, {**defaults, **modes})
        for group in self.param_groups:  # as in PyTorch, the state is there before the first step
            self.state.update({param: self._first_state(param, group) for param in group["params"]})

    def _first_state(self, param: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        state = super()._first_state(param, group)
        state["sum"].fill_(group["initial_accumulator_value"])
        return state

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        scale = state["sum"].addcmul_(grad, grad).sqrt().add_(options["eps"])
        weight.addcdiv_(grad, scale, value=-options["lr"] / (1 + (step - 1) * options["lr_decay"]))
