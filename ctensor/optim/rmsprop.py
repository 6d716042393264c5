"""RMSprop."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor.optim._elementwise import ElementwiseOptimizer
from ctensor.optim.optimizer import ParamsT

__all__ = ["RMSprop"]


class RMSprop(ElementwiseOptimizer):
    """Divide the gradient by the root of its running mean square, or if `centered` of its running variance."""

    _moments = ("square_avg", "momentum_buffer", "grad_avg")
    _non_negative = ("eps", "alpha", "momentum")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum, centered=centered)
        modes = dict(capturable=capturable, foreach=foreach, maximize=maximize, differentiable=differentiable)
        super().__init__(params, {**defaults, **modes})

    def _averages(self, group: dict[str, Any]) -> tuple[str, ...]:
        return "square_avg", *["momentum_buffer"] * (group["momentum"] > 0), *["grad_avg"] * bool(group["centered"])

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        alpha = options["alpha"]
        spread = state["square_avg"].mul_(alpha).addcmul_(grad, grad, value=1 - alpha)
        if options["centered"]:
            mean = state["grad_avg"].lerp_(grad, 1 - alpha)
            spread = spread.addcmul(mean, mean, value=-1).clamp_min_(0)  # a steady gradient can round it below 0
        scale = spread.sqrt().add_(options["eps"])
        if options["momentum"] > 0:
            weight.sub_(state["momentum_buffer"].mul_(options["momentum"]).addcdiv_(grad, scale), alpha=options["lr"])
        else:
            weight.addcdiv_(grad, scale, value=-options["lr"])
