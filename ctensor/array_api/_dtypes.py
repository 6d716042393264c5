"""Dtypes, their promotion, and what the namespace says about itself."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import ctensor as ct
from ctensor._core import DType, Tensor, parse_tensor
from ctensor._types import is_meta_device
from ctensor._typing import Device

__all__ = ["__array_namespace_info__", "astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]

Scalar: TypeAlias = bool | int | float | complex
Kind: TypeAlias = DType | str | tuple[DType | str, ...]

_SIGNED, _UNSIGNED = (ct.int8, ct.int16, ct.int32, ct.int64), (ct.uint8, ct.uint16, ct.uint32, ct.uint64)
_REAL, _COMPLEX = (ct.float32, ct.float64), (ct.complex64, ct.complex128)
_SHORT = ct.float16, ct.bfloat16  # the standard lacks these, so they have a kind but are not listed
_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (ct.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED + _UNSIGNED,
    "real floating": _REAL + _SHORT,
    "complex floating": _COMPLEX,
    "numeric": _SIGNED + _UNSIGNED + _REAL + _SHORT + _COMPLEX,
}
_MAX_DIMS = 32


class FloatLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerLimits(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: object, op: str) -> DType:
    if not isinstance(value, Tensor | DType):
        raise TypeError(f"{op}: expected a tensor or a dtype of ctensor's, not {type(value).__name__}")
    return value.dtype if isinstance(value, Tensor) else value


def astype(x: Tensor, dtype: DType, /, *, copy: bool = True, device: Device | None = None) -> Tensor:
    """Return `x` as `dtype`. Without `copy` that may be `x` itself."""
    return parse_tensor(x, "astype").to(device=device, dtype=dtype, copy=copy)


def result_type(*arrays_and_dtypes: Tensor | DType | Scalar) -> DType:
    """Return the common dtype. A 0-d tensor counts like any other, and a Python number only by its kind."""
    numbers: list[Any] = [each for each in arrays_and_dtypes if isinstance(each, int | float | complex)]
    dtypes = [
        _dtype_of(each, "result_type") for each in arrays_and_dtypes if not isinstance(each, int | float | complex)
    ]
    if not dtypes:
        raise ValueError("result_type: expected at least one tensor or dtype")
    dtype = reduce(ct.promote_types, dtypes)
    for number in numbers:
        dtype = ct.result_type(ct.empty(0, dtype=dtype), number)
    return dtype


def promoted(op: str, *arrays: Tensor) -> list[Tensor]:
    """Return the tensors in their common dtype."""
    dtype = result_type(*[parse_tensor(x, op) for x in arrays])
    return [x.to(dtype) for x in arrays]


def can_cast(from_: DType | Tensor, to: DType, /) -> bool:
    """Tell whether `to` is the dtype that it and `from_` promote to."""
    source, target = _dtype_of(from_, "can_cast"), _dtype_of(to, "can_cast")
    if ct.uint64 in (source, target) and (source in _SIGNED or target in _SIGNED):
        return False  # they have no common dtype
    return ct.promote_types(source, target) == target


def finfo(type: DType | Tensor, /) -> FloatLimits:
    """Return the limits of a floating dtype, or of the parts of a complex one."""
    limits = ct.finfo(_dtype_of(type, "finfo"))
    return FloatLimits(limits.bits, limits.eps, limits.max, limits.min, limits.tiny, getattr(ct, limits.dtype))


def iinfo(type: DType | Tensor, /) -> IntegerLimits:
    """Return the limits of an integer dtype."""
    limits = ct.iinfo(dtype := _dtype_of(type, "iinfo"))
    return IntegerLimits(limits.bits, limits.max, limits.min, dtype)


def isdtype(dtype: DType, kind: Kind) -> bool:
    """Tell whether `dtype` is `kind`, or of the kind of that name, or of any in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return _dtype_of(dtype, "isdtype") == _dtype_of(kind, "isdtype")
    if kind not in _KINDS:
        raise ValueError(f"isdtype: the kind {kind!r} is none of {list(_KINDS)}")
    return _dtype_of(dtype, "isdtype") in _KINDS[kind]


class __array_namespace_info__:
    """What the namespace has. Both devices have the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """Return which of the standard's optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": _MAX_DIMS}

    def default_device(self) -> ct.device:
        """Return the device of new tensors."""
        return ct.get_default_device()

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """Return the default of each kind. Those of floats follow `set_default_dtype`."""
        is_meta_device(device or "cpu")  # which refuses any other
        real = ct.get_default_dtype()
        complex = ct.promote_types(real, ct.complex64)
        return {"real floating": real, "complex floating": complex, "integral": ct.int64, "indexing": ct.int64}

    def devices(self) -> tuple[ct.device, ...]:
        """Return the devices that hold values."""
        return (ct.device("cpu"),)

    def dtypes(self, *, device: Device | None = None, kind: Kind | None = None) -> dict[str, DType]:
        """Return the standard's dtypes by name, or only those of `kind`."""
        is_meta_device(device or "cpu")  # which refuses any other
        standard = ct.bool, *_SIGNED, *_UNSIGNED, *_REAL, *_COMPLEX
        return {str(dtype).partition(".")[2]: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}
