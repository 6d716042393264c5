"""What depends on the order of uint64 values, spelled in int64. See Note [uint64].

This defines no op, and is imported when a launcher first meets such a call.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ctensor import _core
from ctensor._core import DType, Pointwise, Tensor, int64, uint64, where

_TOP_BIT = -(2**63)  # as an int64


def keys_of(x: Tensor) -> Tensor:
    """Return int64 values that are in the order of the uint64 values `x`."""
    return x.to(int64) ^ _TOP_BIT


def values_of(keys: Tensor) -> Tensor:
    """Undo `keys_of`."""
    return (keys ^ _TOP_BIT).to(uint64)


def restored(picked: Any) -> Any:
    """Take what a launcher has picked among keys: positions, or keys and then their positions."""
    return (values_of(picked[0]), picked[1]) if isinstance(picked, tuple) else picked


# The forms of pointwise kernels. Each takes the real primitive, and the bits of its operands as int64 tensors.


def _is_below(a: Tensor, b: Tensor) -> Tensor:
    return keys_of(a) < keys_of(b)


def _compared(op: Pointwise, a: Tensor, b: Tensor) -> Tensor:
    return op(keys_of(a), keys_of(b))


def _chosen(op: Pointwise, *operands: Tensor) -> Tensor:
    return op(*map(keys_of, operands)) ^ _TOP_BIT


def _shifted_right(a: Tensor, count: Tensor | int) -> Tensor:
    """Shift by one with a zero coming in, after which the value is not negative."""
    return ((a >> 1) & ~_TOP_BIT) >> (count - 1)


def _quotient(op: Pointwise, a: Tensor, b: Tensor) -> Tensor:
    """Twice the quotient of half of `a` is at most one short. A divisor from 2^63 on goes in at most once."""
    estimate = where(b < 0, 0, op(_shifted_right(a, 1), b) << 1)
    return estimate + ~_is_below(a - estimate * b, b)


def _remainder(op: Pointwise, a: Tensor, b: Tensor) -> Tensor:
    """The same steps as in `_quotient`."""
    rest = where(b < 0, a, op(_shifted_right(a, 1), b) * 2 + (a & 1))
    return where(_is_below(rest, b), rest, rest - b)


def _power(op: Pointwise, base: Tensor, exponent: Tensor) -> Tensor:
    """Modulo 2^64 the powers of an odd base repeat after 2^62, and those of an even one are 0 from the 64th on."""
    return op(base, where(exponent < 0, (exponent & (2**62 - 1)) | 2**62, exponent))


_FORMS: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(("lt", "le", "gt", "ge"), _compared),
    **dict.fromkeys(("maximum", "minimum", "fmax", "fmin", "clamp"), _chosen),
    **dict.fromkeys(("floor_divide", "trunc_divide"), _quotient),
    **dict.fromkeys(("remainder", "fmod"), _remainder),
    **dict.fromkeys(("abs", "relu"), lambda op, a: a.clone()),
    "sign": lambda op, a: a != 0,
    "signbit": lambda op, a: _core.zeros_like(a, dtype=_core.bool),
    "bitwise_right_shift": lambda op, a, count: where(count == 0, a, _shifted_right(a, count)),
    "integer_pow": _power,
}


def _bits_of(op: Pointwise, model: Tensor, operand: Tensor | float) -> Tensor:
    if isinstance(operand, Tensor):
        return operand.to(int64)
    if not 0 <= operand < 2**64:
        raise RuntimeError(f"{op.name}: the number {operand} lies outside uint64")
    return model.new_full((), int(operand), dtype=uint64).to(int64)


def pointwise(op: Pointwise, operands: tuple[Tensor | float, ...], dtype: DType) -> Tensor:
    """Stand in for a primitive whose kernel would take a uint64 operand for signed. `dtype` is the result's."""
    if op.kernel not in _FORMS:
        raise NotImplementedError(f"{op.name}: not defined for uint64; cast to int64 or float64")
    model = next(x for x in operands if isinstance(x, Tensor))
    return _FORMS[op.kernel](op, *map(partial(_bits_of, op, model), operands)).to(dtype)
