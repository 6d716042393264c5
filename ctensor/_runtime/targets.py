"""Scalar or vector mode, and the target: their switches, and their defaults from the environment."""

from __future__ import annotations

import os

from ctensor import _core
from ctensor._runtime.scoped import BareDecorator, Scoped

_NAMES: tuple[str, ...] = _core._target_names()
_SCALAR = 0
_TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


def _find_target(name: str, asked_by: str) -> int:
    if name not in _NAMES:
        raise ValueError(f"{asked_by}: this CPU has no target {name!r}; it has {', '.join(_NAMES)}")
    return _NAMES.index(name)


def _check_bool(on: object, asked_by: str) -> None:
    if not isinstance(on, int):
        raise TypeError(f"{asked_by}: expected True or False, not {on!r}")


def available_targets() -> tuple[str, ...]:
    """Return the names of the targets that this CPU can run, from "scalar" up to the widest."""
    return _NAMES


def current_target() -> str:
    """Return the name of the target that the calling thread's ops run on."""
    return _NAMES[_core._current_target()]


def is_devectorized() -> bool:
    """Tell whether the calling thread is in scalar mode."""
    return _core._current_target() == _SCALAR


def set_devectorize(on: bool) -> None:
    """Make scalar mode, or else vector mode, the default of every thread that is not inside `devectorize`."""
    _check_bool(on, "set_devectorize")
    _core._set_default_target(_SCALAR if on else _VECTOR)


class _TargetScope(Scoped):
    _target: int

    def _apply(self) -> int:
        return _core._swap_thread_target(self._target)

    def _restore(self, previous: int) -> None:
        _core._swap_thread_target(previous)


class use_target(_TargetScope):
    """Run the calling thread's ops on the named target. A context manager and a decorator."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._target = _find_target(name, "use_target")


class devectorize(_TargetScope, BareDecorator):
    """Run the calling thread's ops in scalar mode, or if not `on` in vector mode. A context manager and a decorator."""

    def __init__(self, on: bool = True) -> None:
        super().__init__()
        _check_bool(on, "devectorize")
        self._target = _SCALAR if on else _VECTOR


def _starting_targets() -> tuple[int, int]:
    """Return the target to start on, and the one that vector mode means."""
    text = os.environ.get("DEVECTORIZE", "").strip()
    if text and text.lower() not in _TRUTH:
        raise ValueError(f"DEVECTORIZE must be 1 or 0 (or true/false, yes/no, on/off), not {text!r}")
    scalar, best = _TRUTH.get(text.lower(), False), len(_NAMES) - 1
    name = os.environ.get("CTENSOR_TARGET", "").strip().lower()
    named = best if not name or (scalar and name not in _NAMES) else _find_target(name, "CTENSOR_TARGET")
    return _SCALAR if scalar else named, best if named == _SCALAR else named


_START, _VECTOR = _starting_targets()
_core._set_default_target(_START)
