"""Stochastic gradient descent."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor, _sgd_step
from ctensor.optim.optimizer import Optimizer, ParamsT, _as_reals, _check_common_options, _new_moment, _step_groups

__all__ = ["SGD"]


class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum. A step is one pass over each parameter."""

    _moments = ("momentum_buffer",)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay, nesterov=nesterov)
        modes = dict(maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused)
        super().__init__(params, {**defaults, **modes})

    def _check_options(self, group: dict[str, Any]) -> None:
        _check_common_options("SGD", group, "momentum")
        if group["nesterov"] and (group["momentum"] <= 0 or group["dampening"] != 0):
            raise ValueError("SGD: Nesterov momentum requires a momentum and zero dampening")

    def _update(self) -> None:
        new_buffers: dict[Tensor, Tensor] = {}
        _step_groups(_sgd_step, [self._arguments(group, new_buffers) for group in self.param_groups], is_adam=False)
        for param, buffer in new_buffers.items():
            self.state[param]["momentum_buffer"] = buffer

    def _arguments(self, group: dict[str, Any], new_buffers: dict[Tensor, Tensor]) -> tuple[Any, ...]:
        rows: list[tuple[Any, ...]] = []
        momentum = group["momentum"]
        for param in group["params"]:
            if (grad := param.grad) is None:
                continue
            if not momentum:
                rows.append((False, param, grad))
            elif (buffer := self.state.get(param, {}).get("momentum_buffer")) is not None:
                rows.append((True, param, grad, buffer))
            else:
                new_buffers[param] = _new_moment(param)
                rows.append((False, param, grad, new_buffers[param]))
            if param.dtype.is_complex:
                rows[-1] = tuple(map(_as_reals, rows[-1]))
        lr, weight_decay, maximize = group["lr"], group["weight_decay"], group["maximize"]
        return rows, lr, weight_decay, maximize, momentum, group["dampening"], group["nesterov"]
