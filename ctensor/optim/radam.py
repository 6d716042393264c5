"""RAdam."""

from __future__ import annotations

from math import sqrt
from typing import Any

from ctensor._core import Tensor
from ctensor.optim._elementwise import ElementwiseOptimizer, power
from ctensor.optim.optimizer import ParamsT

__all__ = ["RAdam"]


class RAdam(ElementwiseOptimizer):
    """Rectified Adam: plain momentum until enough steps have estimated the gradient's mean square."""

    _moments = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, decoupled_weight_decay=decoupled_weight_decay
        )
        modes = dict(foreach=foreach, maximize=maximize, capturable=capturable, differentiable=differentiable)
        super().__init__(params, {**defaults, **modes})

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        beta1, beta2 = options["betas"]
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        square = state["exp_avg_sq"].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        rate, faded = options["lr"] / (1 - power(beta1, step)), power(beta2, step)
        longest = 2 / (1 - beta2) - 1
        length = longest - 2 * step * faded / (1 - faded)  # of the simple average that `square` is like
        if length > 5:
            rate *= sqrt((length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length))
            weight.addcdiv_(mean, square.sqrt().add_(options["eps"]), value=-rate * sqrt(1 - faded))
        else:
            weight.sub_(mean, alpha=rate)
