"""The products that are both in the namespace and in its `linalg`. Unlike ctensor's own, they promote."""

from __future__ import annotations

from collections.abc import Sequence

import ctensor as ct
from ctensor._core import Tensor, parse_tensor
from ctensor.array_api._dtypes import promoted

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]


def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the matrix product."""
    return ct.matmul(*promoted("matmul", x1, x2))


def matrix_transpose(x: Tensor, /) -> Tensor:
    """Return a view with the last two axes swapped."""
    if parse_tensor(x, "matrix_transpose").ndim < 2:
        raise ValueError(f"matrix_transpose: expected matrices, not the shape {tuple(x.shape)}")
    return x.mT


def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Tensor:
    """Sum the products over the last `axes` of `x1` and the first of `x2`, or over the two lists of axes."""
    x1, x2 = promoted("tensordot", x1, x2)
    return ct.tensordot(x1, x2, axes)


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the dot products of the conjugates of `x1` with `x2` along `axis`. The other axes broadcast."""
    x1, x2 = promoted("vecdot", x1, x2)
    if x1.size(axis) != x2.size(axis):
        raise ValueError(f"vecdot: the shapes {tuple(x1.shape)} and {tuple(x2.shape)} differ along axis {axis}")
    x1, x2 = x1.movedim(axis, -1), x2.movedim(axis, -1)
    return ct.linalg.vecdot(x1, x2) if x1.is_floating_point() else (x1.conj() * x2).sum(-1, dtype=x1.dtype)
