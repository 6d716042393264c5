"""Helpers for those who write a distribution."""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt, log
from numbers import Real
from typing import Any, Generic, TypeVar

import ctensor as ct
from ctensor import Tensor

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

euler_constant = 0.57721566490153286061
_Value = TypeVar("_Value")


class lazy_property(Generic[_Value]):
    """A property that is computed once. Gradients are on for that, since a later reader may need them."""

    def __init__(self, wrapped: Callable[[Any], _Value]) -> None:
        self.wrapped, self.__doc__ = wrapped, wrapped.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        with ct.enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Return tensors and numbers as tensors of one shape. A number takes the dtype of the first floating tensor."""
    if not all(isinstance(value, Tensor | Real) for value in values):
        kinds = ", ".join(type(value).__name__ for value in values)
        raise ValueError(f"broadcast_all: expected tensors and real numbers, not {kinds}")
    given = [value for value in values if isinstance(value, Tensor)]
    dtype = next((x.dtype for x in given if x.is_floating_point()), ct.get_default_dtype())
    device = given[0].device if given else None
    tensors = [x if isinstance(x, Tensor) else ct.tensor(x, dtype=dtype, device=device) for x in values]
    shape = ct.broadcast_shapes(*(x.shape for x in given))
    return tuple(x if x.shape == shape else x.expand(shape) for x in tensors)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities the dtype's epsilon away from 0 and 1."""
    margin = ct.finfo(probs.dtype).eps
    return probs.clamp(margin, 1 - margin)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Return the sigmoid if `is_binary`, and otherwise the softmax along the last dim."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Return the log-odds if `is_binary`, and otherwise the logarithms, after `clamp_probs`."""
    return clamp_probs(probs).logit() if is_binary else clamp_probs(probs).log()


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """Return the elements on and below the diagonal `diag` of square matrices, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"tril_matrix_to_vec: a matrix of size {size} has no diagonal {diag}")
    rows, columns = ct.tril_indices(size, size, diag, device=mat.device)
    return mat[..., rows, columns]


def _triangle_size(count: int, diag: int) -> int:
    """The size of a matrix that has `count` elements on and below the diagonal `diag`."""
    corner = max(diag, 0) * (diag + 1)  # the elements of the whole triangle that lie outside the matrix
    side = (isqrt(8 * (count + corner) + 1) - 1) // 2
    if side * (side + 1) // 2 == count + corner and side - diag > diag:
        return side - diag
    raise ValueError(f"{count} elements do not fill a square matrix up to its diagonal {diag}")


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """Undo `tril_matrix_to_vec`, with zeros above the diagonal `diag`."""
    size = _triangle_size(vec.shape[-1], diag)
    filled = ct.ones(size, size, dtype=ct.int64, device=vec.device).tril(diag)
    places = filled.flatten().cumsum(0).view(size, size) * filled
    return _padded(vec, 1, 0)[..., places]


def _padded(x: Tensor, before: int, after: int, value: float = 0) -> Tensor:
    leading = x.shape[:-1]
    return ct.cat([x.new_full((*leading, before), value), x, x.new_full((*leading, after), value)], -1)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _standard_normal(shape: Any, dtype: ct.dtype, device: Any) -> Tensor:
    return ct.randn(shape, dtype=dtype, device=device)


def _softplus(x: Tensor) -> Tensor:
    return x.logaddexp(x.new_zeros(()))


def _log_sech(x: Tensor) -> Tensor:
    return log(2) - x.logaddexp(-x)


def _weighted(weight: Tensor, logarithm: Tensor) -> Tensor:
    """The product, in which 0 times an infinite logarithm is 0."""
    return weight * logarithm.masked_fill((weight == 0) & logarithm.isinf(), 0)


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    """For float64. Where the larger operand's lgamma would cancel that of the sum, Stirling's series gives the two."""
    is_rising = a < b
    small, large, total = ct.where(is_rising, a, b), ct.where(is_rising, b, a), a + b
    series = small * (1 - large.log() + 1 / (12 * large * total)) - (total - 0.5) * (small / large).log1p()
    return small.lgamma() + ct.where(large > 1e4, series, large.lgamma() - total.lgamma())


def _diagonal(x: Tensor) -> Tensor:
    return x.diagonal(0, -2, -1)
