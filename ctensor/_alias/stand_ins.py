"""The kinds of entry in the table of placeholders."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from ctensor._alias.advice import lack_of


class Deferred(NamedTuple):
    """An entry that is made at its first use, from its dotted name."""

    make: Callable[[str], Any]


class Unusable(type):
    """A class or function that can be imported, subclassed and named in annotations or `isinstance`, but not called."""

    _path: str

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(lack_of(cls._path))

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(lack_of(f"{cls._path}.{name}"))

    def __getitem__(cls, parameters: Any) -> Unusable:
        return cls

    def __repr__(cls) -> str:
        return f"<{cls._path}, which ctensor lacks>"


class AbsentMethod:
    """Stands in Tensor, which is too hot to have a `__getattr__`, only to say what to use instead."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(lack_of(f"torch.Tensor.{self._name}"))


def _unusable(path: str, **members: Any) -> Unusable:
    module, _, name = path.rpartition(".")
    return Unusable(name, (), {"_path": path, "__module__": module, **members})


def unusable(names: str) -> dict[str, Deferred]:
    """Return entries that raise when they are called, or given to an op."""
    return dict.fromkeys(names.split(), Deferred(_unusable))


def float8(largest: float, tiny: float, eps: float, signed: bool = True) -> Deferred:
    """Return the entry of an 8-bit dtype, which `finfo` can describe, but no tensor can have."""

    def make(path: str) -> Unusable:
        limits = dict(resolution=1.0, min=-largest if signed else tiny, max=largest, eps=eps, smallest_normal=tiny)
        described = {**limits, "tiny": tiny, "bits": 8, "dtype": path.removeprefix("torch.")}
        return _unusable(path, _limits=described, itemsize=1, is_floating_point=True, is_complex=False)

    return Deferred(make)


def answers(value: object, names: str) -> dict[str, Callable[..., Any]]:
    """Return entries for questions whose true answer is always `value`."""
    return dict.fromkeys(names.split(), lambda *args, **kwargs: value)


def nothing_to_do(names: str) -> dict[str, Callable[..., Any]]:
    """Return entries for commands to a device or a tracer that is not there."""
    return answers(None, names)


def _hint(fn: Any = None, *args: Any, **kwargs: Any) -> Any:
    return fn if callable(fn) or isinstance(fn, property) else _hint


def hints(names: str) -> dict[str, Callable[..., Any]]:
    """Return entries for decorators, with or without arguments, that only advise a compiler."""
    return dict.fromkeys(names.split(), _hint)


@contextlib.contextmanager
def _hint_scope(*args: Any, **kwargs: Any) -> Any:
    yield


def hint_scopes(names: str) -> dict[str, Callable[..., Any]]:
    """Return entries for `with` blocks that change no result on the CPU."""
    return dict.fromkeys(names.split(), _hint_scope)


def found_in(module: str, names: str) -> dict[str, Deferred]:
    """Return entries that are the real things of those names in another module. "a=b" is its `b`, named `a`."""

    def entry(name: str) -> Deferred:
        return Deferred(lambda path: getattr(import_module(module), name))

    return {name.partition("=")[0]: entry(name.rpartition("=")[2]) for name in names.split()}
