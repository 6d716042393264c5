"""Checking gradients against finite differences."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ctensor import _core
from ctensor._core import Tensor
from ctensor._ops.arithmetic import is_inexact
from ctensor._ops.gradients import grad as autograd_grad
from ctensor.autograd.grad_mode import enable_grad

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]


class GradcheckError(RuntimeError):
    """A gradient is wrong."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _variables(inputs: tuple[Any, ...]) -> dict[int, Tensor]:
    return {i: x for i, x in enumerate(inputs) if isinstance(x, Tensor) and x.requires_grad}


def _as_reals(x: Tensor) -> Tensor:
    """A complex element is checked as its two parts, so the function need not be analytic."""
    return _core.as_real(x) if x.is_complex() else x


def _inexact(result: Any) -> dict[int, Tensor]:
    return {i: y for i, y in enumerate(_as_tuple(result)) if isinstance(y, Tensor) and is_inexact(y.dtype)}


def _floating(result: Any) -> dict[int, Tensor]:
    return {i: _as_reals(y) for i, y in _inexact(result).items()}


def _flat_copy(x: Tensor) -> Tensor:
    return _as_reals(x.detach()).to(_core.float64, copy=True).reshape(-1)


def _by_differences(evaluate: Callable[[], dict[int, Tensor]], x: Tensor, eps: float) -> dict[int, Tensor]:
    """Return the Jacobian of each output in `x`, with a row for each of the output's elements."""
    elements = _as_reals(x.data)  # `x` itself is moved, since the function may reach it by more than its arguments
    columns = []
    for index in itertools.product(*map(range, elements.shape)):
        element, ends = elements[index], []
        centre = element.item()
        try:
            for step in (eps, -eps):
                element.fill_(centre + step)
                ends.append({i: _flat_copy(y) for i, y in evaluate().items()})
        finally:
            element.fill_(centre)
        columns.append({i: (above - ends[1][i]) / (2 * eps) for i, above in ends[0].items()})
    return {i: _core.stack([column[i] for column in columns], 1) for i in columns[0]}


def _by_backward(y: Tensor, variables: Sequence[Tensor]) -> list[Tensor]:
    """Return the Jacobian of `y` in each variable, in the same form."""
    if not y.requires_grad:
        return [_core.zeros(y.numel(), _as_reals(x).numel(), dtype=_core.float64) for x in variables]
    rows = [autograd_grad(element, variables, retain_graph=True, materialize_grads=True) for element in y.reshape(-1)]
    return [_core.stack([_flat_copy(g) for g in block]) for block in zip(*rows, strict=True)]


def _uneven(y: Tensor) -> Tensor:
    """Return fixed weights in (-1, 1) without a pattern that could hide a fault: multiples of the golden ratio."""
    if y.is_complex():
        return _core.as_complex(_uneven(_as_reals(y))).detach()
    fractions = (_core.arange(1, y.numel() + 1, dtype=_core.float64) * 0.6180339887498949).frac()
    return (2 * fractions - 1).to(y.dtype).view(y.shape).detach()


def _direction(x: Tensor) -> Tensor:
    """Return what `fast_mode` moves `x` along. It differs from the weights, or a transposed Jacobian would pass."""
    steps = (_uneven(_as_reals(x)) * 7 + 8).frac() + 0.25
    return _core.as_complex(steps) if x.is_complex() else steps


def _along_a_direction(evaluate: Callable[[], dict[int, Tensor]], x: Tensor, eps: float) -> dict[int, Tensor]:
    """Like `_by_differences`, but each Jacobian is multiplied by a vector on either side."""
    centre, ends = x.detach().clone(), []
    try:
        for step in (eps, -eps):
            x.data.copy_(centre + step * _direction(x))
            ends.append({i: _flat_copy(y) for i, y in evaluate().items()})
    finally:
        x.data.copy_(centre)
    return {i: ((above - ends[1][i]) / (2 * eps)).dot(_uneven(above)).view(1, 1) for i, above in ends[0].items()}


def _by_one_backward(y: Tensor, variables: Sequence[Tensor]) -> list[Tensor]:
    """Like `_by_backward`, with the same two vectors."""
    rows = _by_backward((y * _uneven(y)).sum(), variables)
    return [row @ _flat_copy(_direction(x))[:, None] for row, x in zip(rows, variables, strict=True)]


def _find_fault(
    func: Callable[..., Any],
    inputs: tuple[Any, ...],
    eps: float,
    atol: float,
    rtol: float,
    nondet_tol: float,
    fast_mode: bool,
) -> str | None:
    by_differences = _along_a_direction if fast_mode else _by_differences
    by_backward = _by_one_backward if fast_mode else _by_backward
    variables = {j: x for j, x in _variables(inputs).items() if x.numel()}
    at_centre = _floating(func(*inputs))

    def evaluate() -> dict[int, Tensor]:
        if (moved := _floating(func(*inputs))).keys() != at_centre.keys():
            raise RuntimeError("gradcheck: which results are floating tensors changes from call to call")
        return moved

    outputs = {i: y for i, y in at_centre.items() if y.numel()}
    if any(y.requires_grad for y in outputs.values()):  # then the others are non-differentiable on purpose
        outputs = {i: y for i, y in outputs.items() if y.requires_grad}
    numeric = {j: by_differences(evaluate, x, eps) for j, x in variables.items()}
    for i, y in outputs.items() if variables else ():
        first, second = (by_backward(y, list(variables.values())) for _ in range(2))
        for j, analytic, again in zip(variables, first, second, strict=True):
            if not analytic.allclose(numeric[j][i], rtol, atol):
                return (
                    f"Jacobian mismatch for output {i} with respect to input {j},\n"
                    f"numerical:{numeric[j][i].T}\nanalytical:{analytic.T}"
                )
            if not analytic.allclose(again, 0, nondet_tol):
                return f"backward is not reentrant: two passes from output {i} to input {j} gave different gradients"
    return None


@enable_grad
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
) -> bool:
    """Compare the gradients of `func(*inputs)` with central differences of step `eps`, which need float64.

    Every input that requires a gradient is checked. A fault is a `GradcheckError`, or False without `raise_exception`.
    Two backward passes must also agree to `nondet_tol`. `fast_mode` compares one projection of each Jacobian, and so
    calls `func` twice for each input, not for each element.
    """
    arguments = _as_tuple(inputs)
    if not _variables(arguments):
        raise ValueError("gradcheck: no input requires a gradient")
    for i, x in _variables(arguments).items():
        if any(stride == 0 and size > 1 for stride, size in zip(x.stride(), x.shape, strict=True)):
            raise RuntimeError(f"gradcheck: input {i} is expanded, so its elements cannot be moved one by one")
        if x.dtype.to_real() != _core.float64:
            warnings.warn(f"gradcheck: input {i} is not float64, so the check will likely fail", stacklevel=3)
    fault = _find_fault(func, arguments, eps, atol, rtol, nondet_tol, fast_mode)
    if fault and raise_exception:
        raise GradcheckError(fault)
    return fault is None


@enable_grad
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
) -> bool:
    """Apply `gradcheck` to the gradients of `func`, as a function of `inputs` and of the upstream `grad_outputs`."""
    arguments = _as_tuple(inputs)
    count = len(arguments)

    def outputs_at(point: tuple[Any, ...]) -> list[Tensor]:
        return [y for y in _inexact(func(*point)).values() if y.requires_grad]

    def gradients(*point: Any) -> tuple[Tensor | None, ...]:
        variables = _variables(point[:count]).values()
        return autograd_grad(
            outputs_at(point[:count]), variables, point[count:], create_graph=True, materialize_grads=True
        )

    if grad_outputs is None:
        grad_outputs = [_uneven(y).requires_grad_() for y in outputs_at(arguments)]
    return gradcheck(
        gradients,
        arguments + _as_tuple(grad_outputs),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        fast_mode=fast_mode,
    )
