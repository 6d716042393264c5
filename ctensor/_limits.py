"""The ranges of the dtypes."""

from __future__ import annotations

import math

from ctensor import _core
from ctensor._core import DType

# The bits of the fraction, the largest exponent, and the power of ten that the fraction always resolves.
_FORMATS = {
    _core.float16: (10, 15, 1e-3),
    _core.bfloat16: (7, 127, 1e-2),
    _core.float32: (23, 127, 1e-6),
    _core.float64: (52, 1023, 1e-15),
}


def _name(dtype: DType) -> str:
    return str(dtype).partition(".")[2]


class _Limits:
    """Compares and prints by the annotated fields, as a dataclass would. That is slow to import."""

    def _fields(self) -> tuple[tuple[str, object], ...]:
        return tuple((name, getattr(self, name)) for name in self.__annotations__)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._fields())})"


class finfo(_Limits):
    """The limits of a floating dtype or of the parts of a complex one, by default of the default one."""

    resolution: float
    min: float
    max: float
    eps: float
    smallest_normal: float
    tiny: float
    bits: int
    dtype: str

    def __init__(self, type: DType | type[float] | None = None) -> None:
        if hasattr(type, "_limits"):  # a placeholder of the alias, such as float8_e4m3fn
            vars(self).update(vars(type)["_limits"])
            return
        dtype = _core.get_default_dtype() if type is None else _core.float64 if type is float else type
        dtype = dtype.to_real() if isinstance(dtype, DType) else dtype
        if not isinstance(dtype, DType) or dtype not in _FORMATS:
            raise TypeError(f"finfo: expected a floating dtype, not {type!r}; see iinfo")
        fraction, exponent, self.resolution = _FORMATS[dtype]
        self.eps = math.ldexp(1, -fraction)
        self.max = math.ldexp(2 - self.eps, exponent)
        self.min = -self.max
        self.tiny = self.smallest_normal = math.ldexp(1, 1 - exponent)
        self.bits, self.dtype = 8 * dtype.itemsize, _name(dtype)


class iinfo(_Limits):
    """The limits of an integer dtype."""

    min: int
    max: int
    bits: int
    dtype: str

    def __init__(self, type: DType | type[int]) -> None:
        dtype = _core.int64 if type is int else type
        if not isinstance(dtype, DType) or dtype.to_real().is_floating_point or dtype == _core.bool:
            raise TypeError(f"iinfo: expected an integer dtype, not {type!r}; see finfo")
        self.bits, self.dtype = 8 * dtype.itemsize, _name(dtype)
        self.min = -(1 << (self.bits - 1)) if dtype.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
