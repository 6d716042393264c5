"""Adamax."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor, maximum
from ctensor.optim._elementwise import ElementwiseOptimizer, power
from ctensor.optim.optimizer import ParamsT

__all__ = ["Adamax"]


class Adamax(ElementwiseOptimizer):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    _moments = ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        modes = dict(foreach=foreach, maximize=maximize, differentiable=differentiable, capturable=capturable)
        super().__init__(params, {**defaults, **modes})

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        beta1, beta2 = options["betas"]
        mean, peak = state["exp_avg"].lerp_(grad, 1 - beta1), state["exp_inf"]
        maximum(peak.mul_(beta2), grad.abs().add_(options["eps"]), out=peak)
        weight.addcdiv_(mean, peak, value=-options["lr"] / (1 - power(beta1, step)))
