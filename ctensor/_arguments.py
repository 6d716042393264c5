"""The uncommon forms of arguments and the wording of errors about them, for the extension and for ops in Python."""

from __future__ import annotations

import re
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np

from ctensor import _core, _families, _types

if TYPE_CHECKING:
    from ctensor._core import DType, Op, Tensor
    from ctensor._typing import Device


def rename_numpy_keywords(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """Move `axis` and `keepdims` to their PyTorch names, if the op has those. Return the positional arguments."""
    if op.axis is not None and "axis" in kwargs:
        args = _bind(op, args, kwargs, op.axis, kwargs.pop("axis"))
    if op.keepdims and "keepdims" in kwargs:
        args = _bind(op, args, kwargs, "keepdim", kwargs.pop("keepdims"))
    return args


def _bind(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], name: str, value: object) -> tuple[Any, ...]:
    if value is None:
        return args
    given = op.positional_parameters[: len(args)]
    if name in given or name in kwargs:
        other = args[given.index(name)] if name in given else kwargs[name]
        if other is not signature(op).parameters[name].default:
            raise TypeError(f"{op.name}: an argument was given under both its PyTorch name and its NumPy name")
    if name in given:
        return (*args[: given.index(name)], value, *args[given.index(name) + 1 :])
    kwargs[name] = value
    return args


def name_op_in_error(op: Op, error: TypeError) -> None:
    """Cython's errors about arguments name the function as it was defined, often a shared closure, or not at all."""
    message, defined = str(error), f"{(op.out_of_place or op).implementation.__code__.co_name}() "
    if message.startswith(defined):
        error.args = (f"{op.name}() {message.removeprefix(defined)}",)
    elif wrong := re.fullmatch(r"Argument '(\w+)' has incorrect type .*Tensor, got (.*)\)", message):
        error.args = (f"{op.name}: expected a tensor as {wrong[1]}, not {wrong[2]}",)
    elif message.startswith("Argument '"):
        error.args = (f"{op.name}: a{message[1:]}",)


def call_overriders(op: Op, overriders: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Offer a call to the `__torch_function__` of each of `overriders` in turn."""
    # An op that serves one of Python's slots, such as `__getitem__`, is known to users as that slot.
    func: Any = op if op.function or op.module is not None else getattr(_core.Tensor, op.name, op)
    types = tuple(map(type, overriders))
    for value in overriders:
        result = value.__torch_function__(func, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(f"{func.__name__}: no __torch_function__ of the types {types} implements it")


def bind_to_arguments(args: tuple[Any, ...], device: Any, dtype: Any, non_blocking: Any, copy: Any) -> tuple[Any, ...]:
    """Return the last four, with what the positional arguments of `Tensor.to` say of them."""
    rest = list(args)
    if isinstance(rest[0], _core.Tensor):
        device, rest[0] = device or rest[0].device, rest[0].dtype
    elif rest[0] is None or isinstance(rest[0], str | _types.device):
        if device is not None:
            raise TypeError("to: the device was given twice")
        device = rest.pop(0)
    if rest and not isinstance(rest[0], bool):
        if dtype is not None:
            raise TypeError("to: the dtype was given twice")
        dtype = rest.pop(0)
    if len(rest) > 2:
        raise TypeError("to: too many arguments")
    return device, dtype, *rest, *(non_blocking, copy)[len(rest) :]


def bind_flatten_dims(x: Tensor, start_dim: Any, end_dim: Any, out_dim: Any, dims: Any) -> tuple[int, int, Any]:
    """Turn `flatten(dims, out_dim)` into `flatten(start_dim, end_dim, out_dim)`."""
    if dims is None:
        dims, out_dim = start_dim, end_dim if out_dim is None else out_dim
    elif start_dim != 0 or end_dim != -1:
        raise TypeError("flatten: give either dims, or start_dim and end_dim")
    positions = [_core.parse_dim(x, dim, "flatten") for dim in _core.spread((dims,), None, "flatten")]
    if not positions or positions != list(range(positions[0], positions[0] + len(positions))):
        raise RuntimeError(f"flatten: the dims {dims} must be consecutive in {x.names}")
    return positions[0], positions[-1], out_dim


def legacy_tensor(args: tuple[Any, ...], dtype: DType, device: Device | None) -> Tensor:
    """Serve `Tensor(2, 3)`, which is uninitialised, `Tensor([1, 2])` and `Tensor(tensor)`."""
    if len(args) == 1 and isinstance(args[0], _core.Tensor):
        return args[0]
    if len(args) == 1 and not isinstance(args[0], _types.Size | int | float | np.generic):
        return _core.tensor(args[0], dtype=dtype, device=device or "cpu")
    return _core.empty(*args, dtype=dtype, device=device or "cpu")


def parse_size(size: object, op: str) -> tuple[Any, ...]:
    if not isinstance(size, tuple | list):
        raise TypeError(f"{op}: size must be a tuple of ints, not {type(size).__name__}")
    return tuple(size)


def size_from_data(size: Tensor, op: str) -> int:
    """Read the one element of a tensor, on which the shape of a result depends."""
    if size.is_meta:
        raise NotImplementedError(f"{op}: the shape of the result depends on the data, which a meta tensor lacks")
    return int(size)


def holds_everywhere(condition: Tensor) -> bool:
    """Check the values of an argument. Those of a meta tensor pass."""
    mode = _core.current_mode()
    return condition.is_meta or (bool(condition.all()) if mode is None else mode.holds_everywhere(condition))


def check_factory_options(layout: object, pin_memory: object, op: str) -> None:
    if layout is not None and layout is not _types.strided:
        raise RuntimeError(f"{op}: layout={layout!r} is not supported")
    if pin_memory is not None:
        _core.parse_flag(pin_memory, op)  # pinning only speeds up copies to a GPU


def as_list(data: Any, has_dtype: bool, op: str) -> list[Any]:
    """Return the items of a sequence that is no tuple, list or array. The types of the errors are PyTorch's."""
    if isinstance(data, str | bytes | dict) or not hasattr(data, "__len__") or not hasattr(data, "__getitem__"):
        error = TypeError if has_dtype or isinstance(data, str | bytes) else RuntimeError
        raise error(f"{op}: cannot make a tensor from {type(data).__name__}")
    return list(data)


class IndexRangeError(IndexError, RuntimeError):
    """An index is out of range. PyTorch raises now the one base and now the other, and code catches either."""


def index_range_error(index: Tensor, size: int, dims: int, shape: tuple[int, ...], op: str) -> IndexRangeError:
    """Describe the worst entry of `index`, which counts through the `size` elements along the mask `dims`."""
    largest, chosen = index.max().item(), _families.dims_in(dims)
    place = f"dim {chosen[0]}" if len(chosen) == 1 else "the elements"
    worst = largest if largest >= size else index.min().item()
    return IndexRangeError(f"{op}: index {worst} is out of range for {place} of a tensor of shape {shape}")
