"""`ct.compile`: trace a function into a graph, rewrite that, fuse it, and cache the result."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from enum import Enum
from operator import is_not
from types import MethodType
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, overload

import numpy as np

from ctensor import _core, _types
from ctensor._compile.computations import ShapeChanged
from ctensor._compile.guards import Guards, is_module
from ctensor._compile.notes import SHARED_WRITE, Stage
from ctensor._compile.results import Compiled
from ctensor._compile.tracer import CannotCompile, Tracer, report
from ctensor._compile.trees import TENSOR, Structure, flatten, unflatten
from ctensor._core import Tensor

P = ParamSpec("P")
R = TypeVar("R")

MOST_TRACES = 64  # that one compiled function keeps
_PLAIN_RESULTS = (type(None), int, float, complex, str, bytes, range, type, Enum, np.number, _core.DType, _types.device)


class Trace(NamedTuple):
    guards: Guards
    compiled: Compiled | None  # None if the function runs eagerly
    captured: list[Tensor]
    structure: Structure
    # The arguments that the function may also have captured, by position. The graph cannot tell the two uses apart,
    # so it is right for these very tensors alone.
    pinned: Sequence[tuple[int, weakref.ref[Tensor]]] = ()

    def has_met(self, x: Tensor) -> bool:
        return any(x is y for y in self.captured) or any(x is pin() for _, pin in self.pinned)


class CompiledFunction(Generic[P, R]):
    """What `ct.compile` returns for a function."""

    def __init__(self, function: Callable[P, R], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._name = getattr(function, "__qualname__", type(function).__name__)
        self._traces: dict[object, list[Trace]] = {}
        self._reported: set[str] = set()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        is_decorated = getattr(self._function, "__globals__", {}).get(self._name) is self
        return self._name if is_decorated else (CompiledFunction, (self._function, self._fullgraph))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if _core.current_mode() is not None:
            if (tracer := _core._active_tracer()) is not None:
                tracer.on_call(self._function)
            return self._function(*args, **kwargs)
        tensors: Any = args
        key: Any = None if kwargs else _core._call_key(args)
        try:
            if key is None:
                tensors = []
                structure = flatten((args, kwargs), tensors)
                key = structure, _core._call_key(tuple(tensors))
            traces = self._traces.get(key, ())
        except TypeError as error:
            self._report(f"an argument is no tensor and cannot be compared with later ones ({error})")
            return self._function(*args, **kwargs)
        for trace in traces:
            if trace.guards.hold() and (not trace.pinned or all(tensors[i] is pin() for i, pin in trace.pinned)):
                break
        else:
            return self._first_call(key, args, kwargs)  # type: ignore[no-any-return]
        if trace.compiled is not None:
            inputs = [*tensors, *trace.captured]
            if trace.compiled.written and trace.compiled.writes_to_shared_memory(inputs):
                self._report(SHARED_WRITE)
                return self._function(*args, **kwargs)
            try:
                results = trace.compiled.run(inputs)
                return results[0] if trace.structure is TENSOR else unflatten(trace.structure, iter(results))  # type: ignore[return-value]
            except ShapeChanged as change:
                self._report(str(change))
                self._keep(key, trace._replace(compiled=None))
        return self._function(*args, **kwargs)

    def _report(self, reason: str) -> None:
        if self._fullgraph or reason not in self._reported:
            self._reported.add(reason)
            report(self._name, reason, self._fullgraph)

    def _keep(self, key: object, trace: Trace) -> None:
        traces = self._traces | {key: [trace, *self._traces.get(key, ())][: MOST_TRACES // 4]}  # others may be reading
        while sum(map(len, traces.values())) > MOST_TRACES:
            del traces[next(old for old in traces if old != key)]
        self._traces = traces

    def _trace(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], on_refusal: Callable[[str], None] | None
    ) -> tuple[Tracer, Guards, list[Any]]:
        """Run the function on the tracer. Its result comes in a list, so that the caller can let go of it."""
        guards, given, constants = Guards(), [], []  # type: ignore[var-annotated]
        structure = flatten((args, kwargs), given, constants)
        for watched in (self._function, *constants):
            guards.watch(watched)
        tracer, modes = Tracer(given, on_refusal, guards.watch), _core._call_key(())
        try:
            held = [tracer.at_stage(Stage.BETWEEN_OPS, self._function, *args, **kwargs)]
        except Exception as error:
            if on_refusal is not None and not isinstance(error, CannotCompile):
                with contextlib.suppress(MemoryError):
                    tracer.settle()
            raise
        if tracer.refusal is not None:
            raise tracer.refusal
        after: list[Tensor] = []
        if tracer.is_active and (flatten((args, kwargs), after) != structure or any(map(is_not, after, given))):
            tracer.give_up("it changes a list, a dict or a dataclass that is an argument")
        if tracer.is_active and _core._call_key(()) != modes:
            tracer.give_up("it leaves grad mode changed")
        return tracer, guards, held

    def _pins(self, key: object, arguments: list[Tensor], guards: Guards) -> list[tuple[int, weakref.ref[Tensor]]]:
        """List the arguments that the function may also have captured, since its guards can reach them.

        One is cleared of that suspicion if an earlier trace, whose guards still hold, has never met it.
        """
        earlier = [trace for trace in self._traces.get(key, ()) if trace.compiled and trace.guards.hold()]
        suspects = [(i, x) for i, x in enumerate(arguments) if id(x) in guards.reachable]
        return [(i, weakref.ref(x)) for i, x in suspects if all(trace.has_met(x) for trace in earlier)]

    def _first_call(self, key: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            tracer, guards, held = self._trace(args, kwargs, self._report)
            outputs, constants = [], []  # type: ignore[var-annotated]
            structure = flatten(held[0], outputs, constants)
            for constant in constants:
                if tracer.is_active and not isinstance(constant, _PLAIN_RESULTS):
                    tracer.give_up(f"it returns a {type(constant).__name__}, which the graph cannot make")
            results = tracer.results(outputs if tracer.is_active else [])
            captured = tracer.inputs[tracer.arguments :]
            guards.finish(captured)
            if not tracer.is_active:
                self._keep(key, Trace(guards, None, [], structure))
                return held[0]
            del held[:], outputs[:]  # what is still alive, the function has put away, and `settle` makes it real
            if not guards.hold():  # it has replaced its own state, which a replay would fail to do
                return unflatten(structure, iter(tracer.settle(results)))
            compiled = tracer.compiled(results)
            pinned = self._pins(key, tracer.inputs[: tracer.arguments], guards)
            self._keep(key, Trace(guards, compiled, captured, structure, pinned))
            tensors = tracer.settle(results) if tracer.live_memories() else compiled.run(tracer.inputs)
            return unflatten(structure, iter(tensors))
        except ShapeChanged as change:
            self._report(str(change))
            self._keep(key, Trace(Guards(), None, [], ()))
            return self._function(*args, **kwargs)

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Print the graph for these arguments before and after compiling, with the work and the memory of each.

        Nothing is computed.
        """
        from ctensor._compile.explain import describe_graph, describe_program

        try:
            compiled = self._plan(*args, **kwargs)
        except CannotCompile as refusal:
            print(f"{self._name} runs eagerly: {refusal}")
        else:
            print(describe_graph(compiled.traced), describe_program(compiled.program), sep="\n")

    def _plan(self, /, *args: Any, **kwargs: Any) -> Compiled:
        tracer, _, held = self._trace(args, kwargs, None)
        outputs: list[Tensor] = []
        flatten(held[0], outputs)
        return tracer.compiled(tracer.results(outputs))


@overload
def compile(model: Callable[P, R], *, fullgraph: bool = False, disable: bool = False) -> CompiledFunction[P, R]: ...
@overload
def compile(
    model: None = None, *, fullgraph: bool = False, disable: bool = False
) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(model: Any = None, *, fullgraph: bool = False, disable: bool = False) -> Any:
    """Return a function or module with the same results, which computes only what is asked for and fuses the rest.

    It traces `model` once for each kind of arguments, and needs no C compiler. What a trace cannot hold makes the
    call run eagerly with a warning, or raise if `fullgraph`. With `disable`, `model` is returned as it is.
    """
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, not {type(model).__name__}")
    if _core.parse_flag(disable, "compile"):
        return model
    compiled = CompiledFunction(model, _core.parse_flag(fullgraph, "compile"))
    return model._wrap_compiled(compiled) if is_module(model) else compiled
