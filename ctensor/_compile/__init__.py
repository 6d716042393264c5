"""`ct.compile`: run a function on a tape, and compute what it keeps by a fused plan. See Note [Tape]."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from ctensor import _core
from ctensor._compile.cache import PlanCache
from ctensor._compile.plan import Plan
from ctensor._core import Tape

P = ParamSpec("P")
R = TypeVar("R")

LONGEST_PAUSE = 64  # calls


class CannotCompile(RuntimeError):
    """Under `fullgraph=True`, the function does something that a graph cannot hold."""


class CompiledFunction(Generic[P, R]):
    """What `ct.compile` returns for a function."""

    def __init__(self, function: Callable[P, R], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._name = getattr(function, "__qualname__", type(function).__name__)
        self._plans = PlanCache(plans_small_tapes=fullgraph)
        # After a call that no plan has served, the next ones run without a tape, unless their arguments are larger.
        self._pause = self._calls_paused = self._paused_up_to = 0

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        is_decorated = getattr(self._function, "__globals__", {}).get(self._name) is self
        return self._name if is_decorated else (CompiledFunction, (self._function, self._fullgraph))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if _core.current_mode() is not None:
            return self._function(*args, **kwargs)
        if self._calls_paused > 0 and _core.count_elements(args, kwargs) <= self._paused_up_to:
            self._calls_paused -= 1
            return self._function(*args, **kwargs)
        served = self._plans.served
        result = self._run(Tape(self._plans.choose, self._refuse), args, kwargs, Tape.flush)
        if self._plans.served != served or self._fullgraph:
            self._pause = self._calls_paused = 0
        else:
            self._pause = self._calls_paused = min(2 * self._pause + 1, LONGEST_PAUSE)
            self._paused_up_to = 2 * _core.count_elements(args, kwargs)
        return result

    def _refuse(self, reason: str) -> None:
        if self._fullgraph:
            raise CannotCompile(f"compile: {self._name} cannot be held in one graph: {reason}")

    def _run(self, tape: Tape, args: Any, kwargs: Any, at_end: Callable[[Tape], object]) -> R:
        previous = _core.swap_mode(tape)
        try:
            result = self._function(*args, **kwargs)
            at_end(tape)
        except BaseException as error:
            with contextlib.suppress(Exception):  # what the function has put away by then still gets its values
                tape.flush() if isinstance(error, Exception) else tape.clear()
            raise
        finally:
            _core.swap_mode(previous)
        return result

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Print the graph for these arguments before and after compiling, with the work and the memory of each.

        The function runs, but its result is not computed. If it reads a value, there is a graph for each part.
        """
        from ctensor._compile.explain import describe_graph, describe_program

        for plan in self._plans_of(*args, **kwargs):
            print(describe_graph(plan.traced), describe_program(plan.program), sep="\n")

    def _plans_of(self, /, *args: Any, **kwargs: Any) -> list[Plan]:
        plans = []

        def add_plan(tape: Tape, live: tuple[int, ...]) -> Plan:
            plans.append(Plan(tape, live))
            return plans[-1]

        tape = Tape(add_plan, lambda reason: None)
        self._run(tape, args, kwargs, lambda tape: add_plan(tape, tape.live_slots()))
        shown = list(plans)
        tape.flush()  # the result is gone, so this computes only what the function has put away
        return shown


@overload
def compile(model: Callable[P, R], **options: Any) -> CompiledFunction[P, R]: ...
@overload
def compile(model: None = None, **options: Any) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(  # type: ignore[misc]
    model: Any = None,
    *,
    fullgraph: bool = False,
    disable: bool = False,
    dynamic: bool | None = None,
    backend: Any = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """Return a function or module with the same results, which computes only what is asked for and fuses the rest.

    `model` runs at every call, and no C compiler is needed. If it reads a tensor's value, what is pending is computed
    there; with `fullgraph` that is an error. With `disable`, `model` is returned as it is. `dynamic`, `backend`, `mode`
    and `options` are hints, which change no result and which this compiler does not need.
    """
    if not isinstance(backend, str | None):
        raise NotImplementedError("compile: backend must be a name, since there is no FX graph to hand to a function")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, not {type(model).__name__}")
    if _core.parse_flag(disable, "compile"):
        return model
    compiled = CompiledFunction(model, _core.parse_flag(fullgraph, "compile"))
    return model._wrap_compiled(compiled) if hasattr(type(model), "_wrap_compiled") else compiled
