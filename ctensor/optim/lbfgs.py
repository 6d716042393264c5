"""Limited-memory BFGS."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

from ctensor._core import Tensor, cat, zeros_like
from ctensor.autograd import enable_grad, no_grad
from ctensor.optim._line_search import Trial, strong_wolfe
from ctensor.optim.optimizer import Optimizer, ParamsT, _as_reals, _moment_dtype

__all__ = ["LBFGS"]

_LEAST_CURVATURE = 1e-10  # a pair with less would make the estimate of the Hessian nearly singular


def _direction(grad: Tensor, state: dict[str, Any]) -> Tensor:
    """Multiply minus the gradient by the estimate of the inverse Hessian, by the two-loop recursion."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
    direction, weights = -grad, []
    for change, move, inverse_curvature in reversed(history):
        weights.append(float(move.dot(direction)) * float(inverse_curvature))
        direction.sub_(change, alpha=weights[-1])
    direction.mul_(state["H_diag"])
    for change, move, inverse_curvature in history:
        direction.add_(move, alpha=weights.pop() - float(change.dot(direction)) * float(inverse_curvature))
    return direction


def _remember(grad: Tensor, state: dict[str, Any], history_size: int) -> None:
    """Add the last move, and the change of the gradient along it, to the history."""
    change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
    if _LEAST_CURVATURE < (curvature := float(change.dot(move))) < inf:
        for name, item in (("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature)):
            state[name] = [*state[name], item][-history_size:]
        state["H_diag"] = float(curvature / change.dot(change))


class LBFGS(Optimizer):
    """A quasi-Newton method for smooth objectives. All parameters are one vector, so there is only one group.

    `line_search_fn` is None, for steps of `lr`, or "strong_wolfe".
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        limits = dict(max_iter=max_iter, max_eval=max_iter * 5 // 4 if max_eval is None else max_eval)
        tolerances = dict(tolerance_grad=tolerance_grad, tolerance_change=tolerance_change)
        super().__init__(
            params, dict(lr=lr, **limits, **tolerances, history_size=history_size, line_search_fn=line_search_fn)
        )

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("LBFGS: there can be only one parameter group")
        super().add_param_group(param_group)

    def _check_options(self, group: dict[str, Any]) -> None:
        if not float(group["lr"]) >= 0 or group["history_size"] < 1:
            raise ValueError(f"LBFGS: invalid lr or history_size: {group['lr']}, {group['history_size']}")
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(f'LBFGS: line_search_fn must be None or "strong_wolfe", not {group["line_search_fn"]!r}')

    def _copy_for(self, param: Tensor, value: Any, key: object = None) -> Any:
        """The state is of the whole vector, so it does not take the dtype of the first parameter."""
        return value.detach().clone() if isinstance(value, Tensor) else super()._copy_for(param, value, key)

    def _flat(self, tensor_of: Callable[[Tensor], Tensor]) -> Tensor:
        return cat([_as_reals(tensor_of(p).rename(None).to(_moment_dtype(p))).reshape(-1) for p in self._parameters()])

    def _go_to(self, point: Tensor) -> None:
        params = [_as_reals(param) for param in self._parameters()]
        for param, part in zip(params, point.split([param.numel() for param in params]), strict=True):
            param.copy_(part.view(param.shape))

    def _evaluate(self, closure: Callable[[], Any], state: dict[str, Any]) -> tuple[Any, float, Tensor]:
        with enable_grad():
            result = closure()
        state["func_evals"] += 1
        return result, float(result), self._flat(lambda p: zeros_like(p) if p.grad is None else p.grad)

    def _search(self, closure: Callable[[], Any], state: dict[str, Any], start: Trial, budget: int) -> Trial:
        """Move to the best point along the direction. If the closure raises, the parameters go back."""
        origin, direction = self._flat(lambda p: p), state["d"]

        def attempt(step: float) -> Trial:
            self._go_to(origin.add(direction, alpha=step))
            _, loss, grad = self._evaluate(closure, state)
            return Trial(step, loss, float(grad.dot(direction)), grad)

        best, least = start, self.param_groups[0]["tolerance_change"] / float(direction.abs().max())
        try:
            best = strong_wolfe(attempt, start, state["t"], budget, least)
        finally:
            self._go_to(origin.add(direction, alpha=best.step) if best.step else origin)
            state["t"] = best.step
        return best

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Do up to `max_iter` iterations, and return the first loss. `closure` computes the loss and the gradients."""
        [group] = self.param_groups
        self._check_options(group)
        state, lr, tolerance = self.state[group["params"][0]], float(group["lr"]), group["tolerance_change"]
        if not state:
            state.update(func_evals=0, n_iter=0)
        last_evaluation = state["func_evals"] + group["max_eval"]
        first_result, loss, grad = self._evaluate(closure, state)
        for iteration in range(1, group["max_iter"] + 1):
            if not grad.numel() or grad.abs().max() <= group["tolerance_grad"]:
                break
            if state["n_iter"]:
                _remember(grad, state, group["history_size"])
                step = lr
            else:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
                step = lr * min(1, 1 / float(grad.abs().sum()))
            direction = _direction(grad, state)
            state.update(n_iter=state["n_iter"] + 1, d=direction, t=step, prev_flat_grad=grad, prev_loss=loss)
            if (slope := float(grad.dot(direction))) > -tolerance:
                break
            if group["line_search_fn"]:
                budget = last_evaluation - state["func_evals"]
                step, loss, _, grad = self._search(closure, state, Trial(0, loss, slope, grad), budget)
            else:
                self._go_to(self._flat(lambda p: p).add_(direction, alpha=step))
                if iteration < group["max_iter"]:  # the next call evaluates the last point
                    _, loss, grad = self._evaluate(closure, state)
            is_stuck = float(direction.abs().max()) * step <= tolerance or abs(loss - state["prev_loss"]) < tolerance
            if is_stuck or state["func_evals"] >= last_evaluation:
                break
        return first_result
