"""NAdam."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor, ones
from ctensor.optim._elementwise import ElementwiseOptimizer, power
from ctensor.optim.optimizer import ParamsT

__all__ = ["NAdam"]


class NAdam(ElementwiseOptimizer):
    """Adam with Nesterov's momentum, which warms up at the rate `momentum_decay`."""

    _moments = ("exp_avg", "exp_avg_sq", "mu_product")
    _non_negative = ("eps", "momentum_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay,
        )
        modes = dict(foreach=foreach, maximize=maximize, capturable=capturable, differentiable=differentiable)
        super().__init__(params, {**defaults, **modes})

    def _averages(self, group: dict[str, Any]) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _first_state(self, param: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        """The product has the dtype that loading gives it, so that a resumed run has the same bits."""
        state = super()._first_state(param, group)
        return state | {"mu_product": ones((), dtype=state["exp_avg"].dtype.to_real(), device="cpu")}

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        (beta1, beta2), lr = options["betas"], options["lr"]
        now, ahead = (beta1 * (1 - power(0.96, t * options["momentum_decay"]) / 2) for t in (step, step + 1))
        product = float(state["mu_product"].mul_(now))
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        square = state["exp_avg_sq"].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        scale = square.div(1 - power(beta2, step)).sqrt_().add_(options["eps"])
        weight.addcdiv_(grad, scale, value=-lr * (1 - now) / (1 - product))
        weight.addcdiv_(mean, scale, value=-lr * ahead / (1 - product * ahead))
