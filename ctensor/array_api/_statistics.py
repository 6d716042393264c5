"""Reductions and scans."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import ctensor as ct
from ctensor._core import DType, Tensor, parse_tensor
from ctensor.array_api._dtypes import isdtype
from ctensor.array_api._manipulation import Axes, only_axis
from ctensor.array_api._naming import named

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
]  # fmt: skip


class _Reduction(Protocol):
    def __call__(self, x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor: ...


class _Total(Protocol):
    def __call__(
        self, x: Tensor, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False
    ) -> Tensor: ...


class _Spread(Protocol):
    def __call__(
        self, x: Tensor, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
    ) -> Tensor: ...


class _Scan(Protocol):
    def __call__(
        self, x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
    ) -> Tensor: ...


def _dtype_of_total(x: Tensor, dtype: DType | None, op: str) -> DType | None:
    """ctensor would total unsigned integers as int64."""
    return ct.uint64 if dtype is None and isdtype(parse_tensor(x, op).dtype, "unsigned integer") else dtype


def _reduction(op: Callable[..., Tensor], name: str = "") -> _Reduction:
    def function(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
        return op(x, axis, keepdims)

    return named(function, op, name)


def _total(op: Callable[..., Tensor]) -> _Total:
    def function(
        x: Tensor, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False
    ) -> Tensor:
        return op(x, axis, keepdims, dtype=_dtype_of_total(x, dtype, op.__name__))

    return named(function, op)


def _spread(op: Callable[..., Tensor]) -> _Spread:
    def function(x: Tensor, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
        return op(x, axis, correction=correction, keepdim=keepdims)

    return named(function, op)


def _scan(op: Callable[..., Tensor], name: str, identity: int) -> _Scan:
    def function(
        x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
    ) -> Tensor:
        axis = only_axis(axis, x, name)
        totals = op(x, axis, dtype=_dtype_of_total(x, dtype, name))
        if not include_initial:
            return totals
        return ct.cat([totals.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), identity), totals], axis)

    return named(function, op, name)


max, min, mean = _reduction(ct.amax, "max"), _reduction(ct.amin, "min"), _reduction(ct.mean)
argmax, argmin = _reduction(ct.argmax), _reduction(ct.argmin)
sum, prod = _total(ct.sum), _total(ct.prod)
std, var = _spread(ct.std), _spread(ct.var)
cumulative_sum, cumulative_prod = _scan(ct.cumsum, "cumulative_sum", 0), _scan(ct.cumprod, "cumulative_prod", 1)


def all(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Tell whether no element is zero."""
    return ct.all(x, axis, keepdims).bool()


def any(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Tell whether some element is not zero."""
    return ct.any(x, axis, keepdims).bool()


def count_nonzero(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return how many elements are not zero."""
    return ct.sum(parse_tensor(x, "count_nonzero").bool(), axis, keepdims)


def diff(
    x: Tensor, /, *, axis: int = -1, n: int = 1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Return the `n`-th differences of neighbours along `axis`."""
    return ct.diff(x, n, axis, prepend, append)
