"""Tensors that are made or overwritten with given values."""

from __future__ import annotations

from typing import Any

from ctensor import _core
from ctensor._arguments import parse_size
from ctensor._core import Tensor, assign, constant, op, parse_flag, parse_number
from ctensor._typing import DTypeLike, Flag, Ints, MemoryFormat, Number


@op(factory=True, out=True)
def full(size: Ints, fill_value: Number, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor full of `fill_value`, whose type decides the dtype unless `dtype` is given."""
    value = parse_number(fill_value, "full")
    return constant(parse_size(size, "full"), value, dtype, _core.result_type(value, value), "full")


@op(factory=True, out=True)
def full_like(
    input: Tensor, fill_value: Number, *, memory_format: MemoryFormat | None = None, dtype: DTypeLike | None = None
) -> Tensor:
    """Return a tensor full of `fill_value`, with the shape, dtype and layout of `input`."""
    return _core.constant_like(input, parse_number(fill_value, "full_like"), dtype, memory_format, "full_like")


@op(factory=True, function=False, method=True)
def new_full(self: Tensor, size: Ints, fill_value: Number, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor full of `fill_value`, with this tensor's dtype."""
    value = parse_number(fill_value, "new_full")
    return constant(parse_size(size, "new_full"), value, dtype, self.dtype, "new_full", self)


@op(factory=True, function=False, method=True)
def new_tensor(self: Tensor, data: Any | None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a copy of `data` with this tensor's dtype."""
    return _core.tensor(data, dtype=_core.parse_dtype(dtype, self.dtype, "new_tensor"))


@op(factory=True)
def scalar_tensor(s: Number, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a 0-d tensor, of the default floating dtype whatever the type of `s`."""
    return constant((), parse_number(s, "scalar_tensor"), dtype, _core.get_default_dtype(), "scalar_tensor")


def _uninitialised(size: Ints, stride: Ints, dtype: _core.DType, op: str) -> Tensor:
    sizes, steps = ([_core.parse_int(n, op) for n in parse_size(ns, op)] for ns in (size, stride))
    if len(sizes) != len(steps) or min(sizes + steps, default=0) < 0:
        raise RuntimeError(f"{op}: expected a stride for each size, and none negative, not {sizes} and {steps}")
    length = 1 + sum((n - 1) * step for n, step in zip(sizes, steps, strict=True)) if all(sizes) else 0
    return _core.empty(length, dtype=dtype).as_strided(sizes, steps).detach()


@op(factory=True)
def empty_strided(size: Ints, stride: Ints, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return an uninitialised tensor with the given strides."""
    op = "empty_strided"
    return _uninitialised(size, stride, _core.parse_dtype(dtype, _core.get_default_dtype(), op), op)


@op(factory=True, function=False, method=True)
def new_empty_strided(self: Tensor, size: Ints, stride: Ints, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return an uninitialised tensor with the given strides, and this tensor's dtype."""
    op = "new_empty_strided"
    return _uninitialised(size, stride, _core.parse_dtype(dtype, self.dtype, op), op)


@op(function=False, method=True)
def copy_(
    self: Tensor, src: Number | None = None, non_blocking: Flag = False, *, other: Number | None = None
) -> Tensor:
    """Write the elements of `src`, also called `other`, broadcast and cast as needed, and return the tensor."""
    if (src is None) == (other is None):
        raise TypeError("copy_: expected the source once, as src or as other")
    src = other if src is None else src
    parse_flag(non_blocking, "copy_")  # on the CPU every copy has finished when it returns
    return assign(self, src if isinstance(src, Tensor) else parse_number(src, "copy_"), "copy_")


@op(method=True)
def fill_(input: Tensor, value: Number) -> Tensor:
    """Set every element to a number or to a 0-d tensor's value, and return the tensor."""
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"fill_: expected a number or a 0-d tensor, not one of shape {tuple(value.shape)}")
    return assign(input, value if isinstance(value, Tensor) else parse_number(value, "fill_"), "fill_")


@op(method=True)
def zero_(input: Tensor) -> Tensor:
    """Set every element to zero, and return the tensor."""
    return assign(input, 0, "zero_")
