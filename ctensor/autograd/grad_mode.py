"""The switches that decide whether the calling thread records ops for autograd."""

from __future__ import annotations

from ctensor import _core
from ctensor._runtime.scoped import BareDecorator, F, Scoped

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]


class _GradScope(Scoped):
    _enabled: bool

    def _apply(self) -> bool:
        return _core._swap_grad_enabled(self._enabled)

    def _restore(self, previous: bool) -> None:
        _core._swap_grad_enabled(previous)


class no_grad(_GradScope, BareDecorator):
    """Do not record ops for autograd. A context manager and a decorator."""

    _enabled = False


class enable_grad(_GradScope, BareDecorator):
    """Record ops for autograd, even inside `no_grad`. A context manager and a decorator."""

    _enabled = True


class set_grad_enabled(_GradScope):
    """Turn recording on or off. A plain call takes effect for good; it is also a context manager and a decorator."""

    def __init__(self, mode: bool) -> None:
        super().__init__()
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled: expected True or False, not {mode!r}")
        self._enabled = mode
        self._before_call: bool | None = self._apply()

    def _undo_call(self) -> None:
        if self._before_call is not None:
            self._restore(self._before_call)
            self._before_call = None

    def __enter__(self) -> None:
        self._undo_call()
        super().__enter__()

    def __call__(self, function: F) -> F:
        self._undo_call()
        return super().__call__(function)


class inference_mode(BareDecorator):
    """Like `no_grad`, but `enable_grad` does not undo it. A context manager and a decorator."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__()
        self._mode = bool(mode)

    def _apply(self) -> tuple[bool, bool]:
        return _core._swap_inference(self._mode), _core._swap_grad_enabled(not self._mode)

    def _restore(self, previous: tuple[bool, bool]) -> None:
        _core._swap_inference(previous[0])
        _core._swap_grad_enabled(previous[1])
