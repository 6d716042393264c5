"""Gradient clipping."""

from __future__ import annotations

from collections.abc import Iterable

from ctensor._core import Tensor, stack, zeros
from ctensor.autograd import no_grad
from ctensor.linalg import vector_norm

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [p.grad for p in ([parameters] if isinstance(parameters, Tensor) else parameters) if p.grad is not None]


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their norm, as one vector, is at most `max_norm`. Return the norm that they had.

    `foreach` chooses among implementations in PyTorch; there is one here.
    """
    gradients, order, limit = _gradients(parameters), float(norm_type), float(max_norm)
    if not gradients:
        return zeros(())
    total = vector_norm(stack([vector_norm(gradient, order) for gradient in gradients]), order)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"clip_grad_norm_: the gradients' norm of order {order} is non-finite: {total.item()}")
    factor = (limit / (total + 1e-6)).clamp_max(1)
    for gradient in gradients:
        gradient.mul_(factor)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None) -> None:
    """Limit each element of the gradients to within `clip_value` of zero."""
    for gradient in _gradients(parameters):
        gradient.clamp_(-clip_value, clip_value)
