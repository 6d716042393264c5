"""The allow-list: each name that a file from `torch.save` may hold, and what is made for it here."""

from __future__ import annotations

import math
from argparse import Namespace
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import DType, Tensor
from ctensor._types import Size, device
from ctensor.nn.parameter import Parameter
from ctensor.serialization._files import BadFile, array_dtype
from ctensor.serialization._structure import with_attributes
from ctensor.serialization._unpickling import Maker, hashable

_STORAGE_DTYPES = {
    "torch.storage.UntypedStorage": "uint8",
    "torch.BoolStorage": "bool",
    "torch.ByteStorage": "uint8",
    "torch.CharStorage": "int8",
    "torch.ShortStorage": "int16",
    "torch.IntStorage": "int32",
    "torch.LongStorage": "int64",
    "torch.HalfStorage": "float16",
    "torch.BFloat16Storage": "bfloat16",
    "torch.FloatStorage": "float32",
    "torch.DoubleStorage": "float64",
    "torch.ComplexFloatStorage": "complex64",
    "torch.ComplexDoubleStorage": "complex128",
}


@dataclass
class Storage:
    """The bytes that tensors share, and the dtype that they were saved with."""

    raw: Tensor
    dtype: DType


@dataclass
class _ArrayType:
    """A NumPy dtype. Its byte order comes later, with its state."""

    dtype: np.dtype[Any]


def checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} is out of place")
    return value


def counts(values: Any) -> tuple[int, ...]:
    if not all(type(value) is int and 0 <= value < 2**63 for value in checked(values, tuple | list)):
        raise ValueError("a size, stride or offset is negative, too large or no integer")
    return tuple(values)


def _view(storage: Any, dtype: Any, offset: Any, shape: Any, strides: Any, requires_grad: Any, flags: Any) -> Tensor:
    raw, dtype = checked(storage, Storage).raw, checked(dtype or storage.dtype, DType)
    [offset], shape, strides = counts([offset]), counts(shape), counts(strides)
    length = len(raw) // dtype.itemsize
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if 0 in shape:
        x = raw.new_empty(shape, dtype=dtype)
    elif last >= length:
        raise BadFile(
            f"a tensor of shape {shape}, strides {strides} and offset {offset} reaches outside its storage of "
            f"{length} elements"
        )
    else:
        if dtype is _core.bool and not raw.is_meta and raw.max() > 1:  # the kernels count on 0 and 1
            raw.clamp_max_(1)
        x = raw[: length * dtype.itemsize].view(dtype).as_strided(shape, strides, offset)
    for flag, is_set in checked(flags or {}, dict).items():  # PyTorch negates and conjugates lazily
        if flag not in ("neg", "conj"):
            raise ValueError("a tensor has an unknown flag")
        x = getattr(x, flag)() if is_set else x
    return Tensor._make_subclass(Tensor, x, checked(requires_grad, bool))


def _tensor(
    storage: Any, offset: Any, shape: Any, strides: Any, grad: Any = False, hooks: Any = None, flags: Any = None
) -> Tensor:
    return _view(storage, None, offset, shape, strides, grad, flags)


def _tensor_v3(
    storage: Any, offset: Any, shape: Any, strides: Any, grad: Any, hooks: Any, dtype: Any, flags: Any = None
) -> Tensor:
    return _view(storage, dtype, offset, shape, strides, grad, flags)


def _meta_tensor(dtype: Any, shape: Any, strides: Any, requires_grad: Any) -> Tensor:
    reach = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(counts(shape), counts(strides), strict=True))
    raw = _core.empty(reach * checked(dtype, DType).itemsize, dtype=_core.uint8, device="meta")
    return _view(Storage(raw, dtype), dtype, 0, shape, strides, requires_grad, None)


def _parameter(data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Any:
    return with_attributes(Parameter(checked(data, Tensor), checked(requires_grad, bool)), state or {})


def _tensor_with_attributes(maker: Any, kind: Any, arguments: Any, state: Any) -> Any:
    if checked(kind, Maker).name != "torch.Tensor":
        raise TypeError(f"{kind.name} is no class of tensors")
    return with_attributes(checked(checked(maker, Maker).make(*checked(arguments, tuple)), Tensor), state or {})


def _bytes(text: Any = "", encoding: Any = "latin1") -> bytes:
    if encoding != "latin1":
        raise ValueError("bytes are not in Latin-1")
    return bytes(checked(text, str), "latin1")


def _array(data: Any, kind: Any, shape: Any, order: Any = "C") -> Any:
    return np.frombuffer(checked(data, bytes | bytearray), checked(kind, _ArrayType).dtype).reshape(
        counts(shape), order=order
    )


def _never_called(*arguments: Any) -> None:
    raise ValueError("it calls a class that may only be named")


_MAKERS: dict[str, Callable[..., Any]] = {
    "argparse.Namespace": lambda: Namespace(),
    "collections.OrderedDict": lambda: OrderedDict(),
    "collections.Counter": lambda items: Counter(checked(items, dict)),
    "builtins.set": lambda items=(): set(map(hashable, checked(items, list | tuple))),
    "builtins.frozenset": lambda items=(): frozenset(map(hashable, checked(items, list | tuple))),
    "builtins.complex": lambda real, imag: complex(checked(real, float), checked(imag, float)),
    "builtins.bytes": _bytes,
    "builtins.bytearray": lambda data=b"": bytearray(checked(data, bytes)),
    "_codecs.encode": _bytes,
    "torch.Size": lambda sizes: Size(counts(sizes)),
    "torch.device": lambda kind, *index: device(checked(kind, str), *counts(index)),
    "torch.torch_version.TorchVersion": lambda text: checked(text, str),
    "torch.Tensor": _never_called,
    "torch._tensor._rebuild_from_type_v2": _tensor_with_attributes,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _tensor_v3,
    "torch._utils._rebuild_meta_tensor_no_storage": _meta_tensor,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "numpy.dtype": lambda code, align, copy: _ArrayType(array_dtype(code)),
    "numpy.ndarray": _never_called,
    "numpy._core.multiarray._reconstruct": lambda kind, shape, code: np.empty(0),
    "numpy._core.multiarray.scalar": lambda kind, data: _array(data, kind, ())[()],
    "numpy._core.numeric._frombuffer": lambda *arguments: _array(*arguments).copy("K"),
}
_OLD_MODULES = {"__builtin__.": "builtins.", "numpy.core.": "numpy._core."}


def find(name: str) -> Any:
    """Return what a name in the pickle stands for. A class of storages stands for its dtype."""
    for old, new in _OLD_MODULES.items():
        name = new + name.removeprefix(old) if name.startswith(old) else name
    if name in _MAKERS:
        return Maker(name, _MAKERS[name])
    dtype = vars(_core).get(_STORAGE_DTYPES.get(name, name.removeprefix("torch.")))
    if name.startswith("torch.") and isinstance(dtype, DType):
        return dtype
    raise BadFile(
        f"it names {name[:200]!r}, which is not among the tensors, dtypes and plain data that may be loaded. "
        "In PyTorch, save a state_dict() and plain values instead"
    )


def build(target: Any, state: Any) -> None:
    """Give an object the state that the pickle has for it."""
    if isinstance(target, OrderedDict | Namespace):  # a state dict has `_metadata`
        with_attributes(target, state or {})
    elif isinstance(target, _ArrayType):
        target.dtype = target.dtype.newbyteorder(checked(checked(state, tuple)[1], str))
    elif isinstance(target, np.ndarray) and not target.size:
        _, shape, kind, is_fortran, data = checked(state, tuple)
        dtype = checked(kind, _ArrayType).dtype
        if len(shape := counts(shape)) > 32 or math.prod(shape) * dtype.itemsize != len(checked(data, bytes)):
            raise ValueError("an array's shape does not match its data")
        target.__setstate__((1, shape, dtype, checked(is_fortran, bool), data))
    else:
        raise ValueError(f"it gives state to a {type(target).__name__}")
