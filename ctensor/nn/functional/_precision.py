"""Composite functions compute the storage dtypes in float32, round once at the end, and do not overflow midway."""

from __future__ import annotations

from math import isfinite

from ctensor._core import Tensor, current_mode, grad_mul, parse_floats, where


def widened(value: Tensor, op: str) -> Tensor:
    """Check that `value` is a floating tensor, and return it in a dtype that is computed in."""
    return value if parse_floats(value, op).itemsize >= 4 else value.float()


def widened_or_complex(value: Tensor, op: str) -> Tensor:
    return value if value.is_complex() else widened(value, op)


def may_have_overflowed(values: Tensor) -> bool:
    """False only if all values are finite. A mode cannot look, so the careful path must give the usual one's bits."""
    if current_mode() is not None or values.is_meta:
        return True
    return not isfinite((values.detach().sum() if values.ndim else values).item())


def headroom(totals: Tensor) -> Tensor:
    """Return the factor for the terms of each sum or norm: 1, or a small power of two where it overflowed."""
    return where(totals.isfinite(), 1, totals.new_full((), 2.0**-48))


def weighted(weight: Tensor, value: Tensor) -> Tensor:
    """Return `weight * value`, but 0 where the weight is 0, even if the value is inf or NaN."""
    return grad_mul(weight, value)
