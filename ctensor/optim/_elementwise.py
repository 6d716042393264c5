"""The base of the optimizers whose step is a few ops on each parameter."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor, check_writable, float32, float64, tensor, zeros
from ctensor.optim.optimizer import Optimizer, _as_reals, _check_common_options, _moment_dtype, _new_moment


def power(base: float, exponent: float) -> float:
    """By our own kernel, since the C library's `pow` differs between machines."""
    return float(tensor(float(base), dtype=float64, device="cpu").pow(float(exponent)))


def _number(option: Any) -> Any:
    if isinstance(option, tuple):
        return tuple(map(_number, option))
    return float(option.detach()) if isinstance(option, Tensor) else option


class ElementwiseOptimizer(Optimizer):
    """It counts steps, and serves `maximize`, weight decay and 16-bit parameters. A subclass defines `_move`."""

    _non_negative: tuple[str, ...] = ("eps",)

    def _check_options(self, group: dict[str, Any]) -> None:
        _check_common_options(type(self).__name__, group, *self._non_negative)
        if len(betas := group.get("betas", (0, 0))) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{type(self).__name__}: betas must be two numbers in [0, 1), not {betas}")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for entries in filter(None, map(self.state.get, self._parameters())):
            for name in ("step", "mu_product"):
                if isinstance(entries.get(name), int | float):
                    entries[name] = tensor(float(entries[name]), dtype=float32, device="cpu")

    def _averages(self, group: dict[str, Any]) -> tuple[str, ...]:
        """The names of the state that has a parameter's shape."""
        return self._moments

    def _first_state(self, param: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        averages = {name: _new_moment(param) for name in self._averages(group)}
        return {"step": zeros((), dtype=float32, device="cpu"), **averages}

    def _move(self, weight: Tensor, grad: Tensor, state: dict[str, Any], step: float, options: dict[str, Any]) -> None:
        """Update `weight` and `state` in place, and leave `grad` alone. Steps count from 1."""
        raise NotImplementedError

    def _check_operands(self, param: Tensor, grad: Tensor, averages: list[Tensor]) -> None:
        op = type(self).__name__
        for x in (param, grad, *averages):
            if x.shape != param.shape or x.is_meta != param.is_meta or not _as_reals(x).is_floating_point():
                raise RuntimeError(
                    f"{op}: a parameter of shape {tuple(param.shape)} on {param.device} needs a floating gradient and "
                    f"state like it, not {x.dtype} of shape {tuple(x.shape)} on {x.device}"
                )
            if x is not grad:
                check_writable(x, op)

    def _update(self) -> None:
        work = []
        for group in self.param_groups:
            options = {name: _number(value) for name, value in group.items()}
            self._check_options(options)
            for param in group["params"]:
                if (grad := param.grad) is not None:
                    state = self.state.get(param) or self._first_state(param, options)
                    self._check_operands(param, grad, [state[name] for name in self._averages(options)])
                    work.append((param, grad, state, options))
        for param, grad, state, options in work:
            state = self.state[param] = self.state.get(param) or state
            if param.dtype.is_complex:
                param, grad, state = _as_reals(param), _as_reals(grad), {k: _as_reals(v) for k, v in state.items()}
            weight, grad = param.to(_moment_dtype(param)), grad.to(_moment_dtype(param))
            grad = -grad if options["maximize"] else grad
            if (decay := options["weight_decay"]) and options.get("decoupled_weight_decay"):
                weight.mul_(1 - options["lr"] * decay)
            elif decay:
                grad = grad.add(weight, alpha=decay)
            self._move(weight, grad, state, float(state["step"].add_(1)), options)
            if weight is not param:
                param.copy_(weight)
