"""Gradient clipping."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from warnings import warn

from ctensor._core import Tensor, promote_types, stack, zeros
from ctensor.autograd import no_grad
from ctensor.linalg import vector_norm
from ctensor.nn.functional._precision import headroom, may_have_overflowed, widened_or_complex

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(parameters: Tensor | Iterable[Tensor], op: str) -> list[Tensor]:
    tensors = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not tensors and isinstance(parameters, Iterator):
        warn(f"{op}: `parameters` is an empty generator, perhaps used up, so nothing is clipped", stacklevel=4)
    return [p.grad for p in tensors if p.grad is not None]


def _joint_norm(tensors: Iterable[Tensor], order: float) -> Tensor:
    return vector_norm(stack([vector_norm(x, order) for x in tensors]), order)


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
    op = "clip_grad_norm_"
    gradients, order, limit = _gradients(parameters, op), float(norm_type), float(max_norm)
    if not gradients:
        return zeros(())
    total, scale = _joint_norm((widened_or_complex(gradient, op) for gradient in gradients), order), None
    if may_have_overflowed(total):  # from here on, `total` is that of the gradients times `scale`
        scale = headroom(total)
        total = _joint_norm((widened_or_complex(gradient, op) * scale for gradient in gradients), order)
    if error_if_nonfinite and not total.is_meta and not total.isfinite():
        raise RuntimeError(f"{op}: the gradients' norm of order {order} is non-finite: {total.item()}")
    factor = (limit / (total + 1e-6)).clamp_max(1 if scale is None else 1 / scale)
    for gradient in gradients:
        if scale is None and gradient.itemsize >= 4:
            gradient.mul_(factor)
        else:
            gradient.copy_(widened_or_complex(gradient, op) * (1 if scale is None else scale) * factor)
    dtype = reduce(promote_types, {gradient.dtype for gradient in gradients})
    return (total if scale is None else total / scale).to(dtype.to_real())


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None) -> None:
    """Limit each element of the gradients to within `clip_value` of zero."""
    for gradient in _gradients(parameters, "clip_grad_value_"):
        gradient.clamp_(-clip_value, clip_value)
