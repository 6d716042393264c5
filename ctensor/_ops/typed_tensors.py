"""PyTorch's old classes that stand for a dtype, such as `FloatTensor`, and `Tensor.type`."""

from __future__ import annotations

import builtins
from typing import Any

from ctensor import _core, _types
from ctensor._arguments import legacy_tensor
from ctensor._core import DType, Tensor, op

_BY_DTYPE: dict[DType, _TensorType] = {}


class _TensorType(builtins.type):
    """A class without instances of its own: calling it gives a plain tensor, and `isinstance` looks at the dtype."""

    dtype: DType
    is_cuda = False

    def __call__(cls, *args: Any, device: _types.device | str | None = None) -> Tensor:
        if len(args) == 1 and isinstance(args[0], Tensor):
            if args[0].dtype != cls.dtype:
                raise TypeError(f"{cls.__name__}: expected a tensor of {cls.dtype}, not of {args[0].dtype}; see to()")
            return Tensor(args[0])
        return legacy_tensor(args or (0,), cls.dtype, device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype == cls.dtype


def _define(name: str, dtype: DType) -> _TensorType:
    doc = f"Make a tensor of {dtype} from data, or an uninitialised one from sizes."
    _BY_DTYPE[dtype] = _TensorType(name, (), {"dtype": dtype, "__module__": "ctensor", "__doc__": doc})
    return _BY_DTYPE[dtype]


BoolTensor = _define("BoolTensor", _core.bool)
ByteTensor = _define("ByteTensor", _core.uint8)
CharTensor = _define("CharTensor", _core.int8)
ShortTensor = _define("ShortTensor", _core.int16)
IntTensor = _define("IntTensor", _core.int32)
LongTensor = _define("LongTensor", _core.int64)
HalfTensor = _define("HalfTensor", _core.float16)
BFloat16Tensor = _define("BFloat16Tensor", _core.bfloat16)
FloatTensor = _define("FloatTensor", _core.float32)
DoubleTensor = _define("DoubleTensor", _core.float64)
ComplexFloatTensor = _define("ComplexFloatTensor", _core.complex64)
ComplexDoubleTensor = _define("ComplexDoubleTensor", _core.complex128)

_BY_NAME = {f"{module}.{cls.__name__}": dtype for dtype, cls in _BY_DTYPE.items() for module in ("ctensor", "torch")}


@op(function=False, method=True)
def type(self: Tensor, dtype: DType | builtins.type | str | None = None, non_blocking: bool = False) -> Tensor | str:
    """Return the tensor in a dtype, which a class or its name may stand for. Without one, return that name."""
    if dtype is None:
        return f"{_types.shown_package}.{_BY_DTYPE[self.dtype].__name__}"
    if isinstance(dtype, str):
        if dtype not in _BY_NAME:
            raise ValueError(f"type: expected a name such as 'ctensor.FloatTensor', not {dtype!r}")
        dtype = _BY_NAME[dtype]
    elif isinstance(dtype, _TensorType):
        dtype = dtype.dtype
    elif dtype is Tensor:
        dtype = _core.get_default_dtype()
    return self.to(dtype=dtype, non_blocking=non_blocking)


@op(function=False, method=True)
def new(self: Tensor, *args: Any, device: _types.device | str | None = None) -> Tensor:
    """Make a tensor of this one's dtype from data, or an uninitialised one from sizes."""
    return _BY_DTYPE[self.dtype](*args, device=device or self.device)
