"""Trading time for memory: a region keeps nothing for backward, and is run again there."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ctensor import _core
from ctensor._core import Task, Tensor, default_generator
from ctensor.autograd import enable_grad
from ctensor.func import _trees
from ctensor.func._vmap import drawing_from

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential"]

_Contexts = tuple[AbstractContextManager[Any], AbstractContextManager[Any]]


class CheckpointError(RuntimeError):
    """A region did something else when it was run again."""


def _no_contexts() -> _Contexts:
    return nullcontext(), nullcontext()


def _checkpointed(run: Callable[[], Any], arguments: list[Any], keeps_draws: bool, contexts: _Contexts) -> Any:
    state, mark = default_generator.get_state(), _core.graph_mark()
    with contexts[0]:
        result = run()
    outputs = _trees.leaves(result)
    made = {i: y.shape for i, y in enumerate(outputs) if isinstance(y, Tensor) and _core.is_after(y, mark)}
    sources = _core.nodes_before([outputs[i] for i in made], mark)
    if not sources:
        return result

    def backward(task: Task, arrived: dict[int, Tensor]) -> list[Tensor | None]:
        for i in range(len(arguments)):
            _core.load_saved(task.node, i)  # which raises if the argument has been written to since
        create_graph, mark = _core.is_grad_enabled(), _core.graph_mark()
        with drawing_from(state) if keeps_draws else nullcontext(), enable_grad(), contexts[1]:
            again = dict(enumerate(_trees.leaves(run())))
        if any(getattr(again.get(i), "shape", None) != shape for i, shape in made.items()):
            raise CheckpointError("checkpoint: the function gave results of other shapes when it was run again")
        found = _core.region_gradients(tuple([again[i] for i in arrived]), arrived.values(), mark, create_graph)
        if found.keys() - sources:
            raise CheckpointError("checkpoint: the function read other tensors when it was run again")
        return [found.get(source) for source in sources]

    call = _core.record_call("Checkpoint", tuple(sources), backward)
    _core.keep_saved(call, arguments)
    linked: dict[int, Tensor] = {}
    for i in made:  # one that shares memory with an earlier one is tied to it, so that a write cannot go unnoticed
        if id(outputs[i]) not in linked:
            linked[id(outputs[i])] = _core.as_output(outputs[i], call, i, tuple(linked.values()))
    return _trees.with_leaves(result, [linked.get(id(y), y) for y in outputs])


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], _Contexts] = _no_contexts,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, but keep only the arguments for backward, which calls the function again.

    It draws the same random numbers then, unless `preserve_rng_state` is False. `context_fn` returns a context manager
    for each of the two calls. There is one way of working, which serves for either value of `use_reentrant`.
    """

    def run() -> Any:
        return function(*args, **kwargs)

    def start() -> Any:
        if not _core.is_recording() or _core.current_mode() is not None:  # a batch keeps a graph of its own
            return run()
        tensors = [x for x in _trees.leaves((args, kwargs)) if isinstance(x, Tensor)]
        return _checkpointed(run, tensors, preserve_rng_state, context_fn())

    return _core.eagerly(start, ())


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions`, such as a `Sequential`, in turn, with a checkpoint around all `segments` but the last."""
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"checkpoint_sequential: cannot cut {len(steps)} functions into {segments} segments")

    def run(part: list[Callable[[Any], Any]], x: Any) -> Any:
        for step in part:
            x = step(x)
        return x

    length = len(steps) // segments
    for start in range(0, length * (segments - 1), length):
        part = tuple(steps[start : start + length])
        input = checkpoint(run, part, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return run(steps[length * (segments - 1) :], input)
