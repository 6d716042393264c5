"""The few entries of the table of placeholders that need code: private assertions, `jit.script` and the like."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

from ctensor._alias.advice import lack_of
from ctensor._core import Tensor

_Message = Callable[[], object] | None

# torchvision builds a set of these at import, for compiled ops that it then does without.
DispatchKey = enum.Flag("DispatchKey", "AutocastCPU AutocastCUDA AutocastXPU AutocastMPS")
DispatchKeySet = DispatchKey

# A choice among these is only a hint, since there is one kernel of attention.
SDPBackend = enum.Enum("SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION")


# How a DTensor would be spread over ranks. transformers lists these at import; whatever would act on one is unusable.
@dataclass(frozen=True)
class Replicate:
    pass


@dataclass(frozen=True)
class Shard:
    dim: int


@dataclass(frozen=True)
class Partial:
    reduce_op: str = "sum"


def _check_with(error_type: type[Exception], cond: object, message: _Message = None) -> None:
    if not cond:
        raise error_type(message() if message else "a condition that was checked is false")


def _check(cond: object, message: _Message = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_tensor_all_with(error_type: type[Exception], cond: Tensor, message: _Message = None) -> None:
    _check_with(error_type, cond.all(), message)


def _check_tensor_all(cond: Tensor, message: _Message = None) -> None:
    _check(cond.all(), message)


def _assert(condition: object, message: str) -> None:
    _check_with(AssertionError, condition, lambda: message)


def script(obj: Any) -> Any:
    """On a function this is a hint. A scripted module is wanted for its file, which cannot be written."""
    if not isinstance(obj, FunctionType):
        raise NotImplementedError(lack_of("torch.jit.script for modules and classes"))
    return obj


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def _get_torch_home() -> str:
    default = os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    return os.path.expanduser(os.environ.get("TORCH_HOME", default))


def get_dir() -> str:
    return os.path.join(_get_torch_home(), "hub")


def _repeated(count: int, x: Any) -> tuple[Any, ...]:
    return tuple(x) if isinstance(x, Iterable) else (x,) * count


def _ntuple(n: int) -> Callable[[Any], tuple[Any, ...]]:
    return partial(_repeated, n)


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
