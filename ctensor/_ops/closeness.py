"""Comparing whole tensors."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Tensor, op
from ctensor._ops.arithmetic import is_inexact

_SIGN_BIT = -(2**63)


def _floats_are_close(a: Tensor, b: Tensor, rtol: float, atol: float) -> Tensor:
    distance = abs(a - b)
    return distance.isfinite() & (distance <= abs(b * rtol) + atol)


def _integers_are_close(a: Tensor, b: Tensor, rtol: float, atol: float) -> Tensor:
    """A distance can reach 2**64 - 1, so it is held less 2**63, which wrapping arithmetic gives exactly."""
    distance = a.maximum(b) - a.minimum(b) + _SIGN_BIT
    atol = min(_core.parse_number(atol, "isclose"), 2**64 - 1)
    whole = int(atol)
    slack = _core.grad_mul(abs(b.double()), _core.full((), rtol, dtype=_core.float64)) + (atol - whole)
    allowed = _core.where(slack < 2.0**63, slack.long() + _SIGN_BIT, (slack - 2.0**63).long())
    return (distance <= whole + _SIGN_BIT) | (distance - (whole + _SIGN_BIT) + _SIGN_BIT <= allowed)


@op(method=True, out=True)
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Tell where `|input - other| <= atol + rtol * |other|`. An infinity is close only to itself."""
    if input.dtype != other.dtype:
        raise RuntimeError(f"isclose: the dtypes {input.dtype} and {other.dtype} differ")
    if not (rtol >= 0 and atol >= 0):
        raise RuntimeError(f"isclose: rtol and atol must not be negative, but are {rtol} and {atol}")
    if not is_inexact(input.dtype):
        return _integers_are_close(input.long(), other.long(), rtol, atol)
    close = input == other
    if equal_nan:
        close = close | (input.isnan() & other.isnan())
    dtype = _core.promote_types(input.dtype, _core.float32)
    a, b = input.detach().to(dtype), other.detach().to(dtype)
    close = close | _floats_are_close(a, b, rtol, atol)
    if rtol + atol / 2.0**127 > 1:  # then even a distance that overflows may be allowed
        close = close | ((a - b).isinf() & _floats_are_close(a / 2, b / 2, rtol, atol / 2))
    return close


@op(method=True)
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Tell whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@op(method=True)
def equal(input: Tensor, other: Tensor) -> bool:
    """Tell whether two tensors have the same shape and equal elements. NaN is not equal to itself.

    Tensors that give one dim two different names are not equal.
    """
    if input.shape != other.shape or any(a and b and a != b for a, b in zip(input.names, other.names, strict=True)):
        return False
    return bool((input == (other.rename(None) if other.has_names() else other)).all())
