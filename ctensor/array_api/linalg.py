"""The standard's extension for linear algebra, but for `eig` and `eigvals`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeVar

import ctensor as ct
from ctensor import linalg as _linalg
from ctensor._core import DType, Tensor
from ctensor.array_api import _statistics
from ctensor.array_api._dtypes import promoted
from ctensor.array_api._manipulation import Axes
from ctensor.array_api._naming import named
from ctensor.array_api._products import matmul, matrix_transpose, tensordot, vecdot
from ctensor.linalg import LinAlgError
from ctensor.linalg._results import QR, SVD

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv", "matmul", "matrix_norm",
    "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals",
    "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_Result = TypeVar("_Result")


def _of_matrices(op: Callable[[Tensor], _Result]) -> Callable[[Tensor], _Result]:
    def function(x: Tensor, /) -> _Result:
        return op(x)

    return named(function, op, module=__name__)


det = _of_matrices(_linalg.det)
eigh = _of_matrices(_linalg.eigh)
eigvalsh = _of_matrices(_linalg.eigvalsh)
inv = _of_matrices(_linalg.inv)
slogdet = _of_matrices(_linalg.slogdet)
svdvals = _of_matrices(_linalg.svdvals)


def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """Return the lower Cholesky factor, or the upper."""
    return _linalg.cholesky(x, upper=upper)


def qr(x: Tensor, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Return `(Q, R)`."""
    return _linalg.qr(x, mode)


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVD:
    """Return `(U, S, Vh)`."""
    return _linalg.svd(x, full_matrices)


def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Solve `x1 @ result == x2`. `x2` is a vector only if it has one dim."""
    x1, x2 = promoted("solve", x1, x2)
    return _linalg.solve(x1, x2[None] if 1 < x2.ndim < x1.ndim else x2)  # or it might pass for a batch of vectors


def pinv(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Return the pseudo-inverse, without the singular values that are at most `rtol` times the largest."""
    return _linalg.pinv(x, rtol=rtol)


def matrix_rank(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Return how many singular values are above `rtol` times the largest."""
    return _linalg.matrix_rank(x, rtol=rtol)


def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """Return the `n`-th power of square matrices."""
    return _linalg.matrix_power(x, n)


def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Tensor:
    """Return the norm of each matrix."""
    return _linalg.matrix_norm(x, ord, keepdim=keepdims)


def vector_norm(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2) -> Tensor:
    """Return the norm of the elements along `axis`, or of all."""
    return _linalg.vector_norm(x, ord, axis, keepdims)


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the cross products along `axis`. The other axes broadcast."""
    x1, x2 = promoted("cross", x1, x2)
    if x1.size(axis) != 3 or x2.size(axis) != 3:
        raise ValueError(f"cross: the shapes {tuple(x1.shape)} and {tuple(x2.shape)} must have 3 along axis {axis}")
    return _linalg.cross(*ct.broadcast_tensors(x1, x2), dim=axis)


def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the outer product of two vectors."""
    return ct.outer(x1, x2)


def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """Return a view of a diagonal of each matrix."""
    return _linalg.diagonal(x, offset=offset)


def trace(x: Tensor, /, *, offset: int = 0, dtype: DType | None = None) -> Tensor:
    """Return the sum of a diagonal of each matrix."""
    return _statistics.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)
