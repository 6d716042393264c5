"""The base of the switches that work both in `with` and as decorators."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

if TYPE_CHECKING:
    from typing_extensions import Self

F = TypeVar("F", bound=Callable[..., Any])

_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR; that module is slow to import


class Scoped:
    """Changes a setting of the calling thread for a while. One object may be nested, reused and shared by threads."""

    def __init__(self) -> None:
        self._previous: dict[int, list[Any]] = {}

    def _apply(self) -> Any:
        """Change the setting and return what it was."""
        raise NotImplementedError

    def _restore(self, previous: Any) -> None:
        raise NotImplementedError

    def __enter__(self) -> None:
        previous = self._apply()
        self._previous.setdefault(threading.get_ident(), []).append(previous)

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        self._restore(self._previous[thread].pop())
        if not self._previous[thread]:
            del self._previous[thread]

    def __call__(self, function: F) -> F:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @functools.wraps(function)
        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._drive(function(*args, **kwargs)))

        is_generator = hasattr(function, "__code__") and function.__code__.co_flags & _GENERATOR_FLAG
        return cast(F, generate if is_generator else call)

    def _drive(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Run a generator with the setting in force inside it, but not in its consumer."""
        resume: Callable[[Any], Any] = generator.send
        message: Any = None
        while True:
            try:
                with self:
                    item = resume(message)
            except StopIteration as stop:
                return stop.value
            try:
                resume, message = generator.send, (yield item)
            except BaseException as error:  # GeneratorExit too, which closes the generator
                resume, message = generator.throw, error


class BareDecorator(Scoped):
    """A switch that also decorates without parentheses, as in `@no_grad`."""

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: F, /) -> F: ...  # type: ignore[misc]
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and callable(args[0]):
            return cls()(args[0])
        return super().__new__(cls)
