"""Adadelta."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor.optim._elementwise import ElementwiseOptimizer
from ctensor.optim.optimizer import ParamsT

__all__ = ["Adadelta"]


class Adadelta(ElementwiseOptimizer):
    """Scale the gradient by the ratio of the running sizes of the updates and of the gradients."""

    _moments = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)
        modes = dict(foreach=foreach, capturable=capturable, maximize=maximize, differentiable=differentiable)
        super().__init__(params, {**defaults, **modes})

    def _check_options(self, group: dict[str, Any]) -> None:
        super()._check_options(group)
        if not 0 <= group["rho"] <= 1:
            raise ValueError(f"Adadelta: rho must be in [0, 1], not {group['rho']}")

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        rho, eps = options["rho"], options["eps"]
        scale = state["square_avg"].mul_(rho).addcmul_(grad, grad, value=1 - rho).add(eps).sqrt_()
        delta = state["acc_delta"].add(eps).sqrt_().div_(scale).mul_(grad)
        state["acc_delta"].mul_(rho).addcmul_(delta, delta, value=1 - rho)
        weight.sub_(delta, alpha=options["lr"])
