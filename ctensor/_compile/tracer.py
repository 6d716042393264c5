"""Follows a function as it runs: the ops that stay whole, the writes, and the way back to eager mode."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ctensor import _core
from ctensor._compile.computations import Call, Copy, Dress, Layout, Pick
from ctensor._compile.graph import Graph, Value
from ctensor._compile.notes import Entry, Geometry, Memory, Notes, NotTraceable, Stage, swap_stage
from ctensor._compile.program import Program
from ctensor._compile.results import Compiled, Result, Window, must_share, window_of, with_own_memory
from ctensor._compile.rewrites import optimised
from ctensor._compile.trees import Structure, flatten, unflatten
from ctensor._compile.views import Detach, expanded
from ctensor._core import Primitive, Tensor

DATA_DEPENDENT = {"unique", "unique_consecutive", "bincount", "masked_select", "nonzero", "argwhere"}
STATEFUL = {"register_hook", "rename_", "__reduce_ex__", "__deepcopy__"}  # the others call `interrupt`
CHECKS_VALUES = {"binary_cross_entropy", "one_hot"}  # layers that are therefore kept whole
REPLACED = "a tensor's shape or memory was replaced while an argument was read"


class CannotCompile(RuntimeError):
    """Under `fullgraph=True`, the function does something that a graph cannot hold."""


def report(name: str, reason: str, fullgraph: bool) -> None:
    if fullgraph:
        raise CannotCompile(f"compile: {name} cannot be held in one graph: {reason}")
    warnings.warn(f"compile: {name} runs eagerly: {reason}", stacklevel=2)


def target_of(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return the argument that a call writes to, or None."""
    is_in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    return args[0] if args and is_in_place else kwargs.get("out")


class Tracer(Notes):
    """The first `len(arguments)` inputs are the arguments. The others are the tensors that the function captures."""

    def __init__(
        self, arguments: Sequence[Tensor], on_refusal: Callable[[str], None] | None, on_call: Callable[[Any], None]
    ) -> None:
        """Without `on_refusal` nothing is ever computed. `on_call` is told of each module that is called."""
        super().__init__(arguments)
        self.arguments, self._on_refusal, self.on_call = len(arguments), on_refusal, on_call
        self._pending_refusal: str | None = None
        self.is_active = True
        self.refusal: Exception | None = None  # kept since it may be swallowed, as NumPy does when it asks for a buffer
        self.written: dict[Memory, None] = {}  # those of captured tensors
        for x in arguments:
            self.entries[id(x)].memory.refusal = "it writes to an argument"

    def at_stage(self, stage: Stage, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        previous = swap_stage(self, stage)
        try:
            return function(*args, **kwargs)
        finally:
            swap_stage(*previous)

    def value_of(self, x: Tensor) -> Value:
        """A view whose memory has been written to since is read from there anew."""
        entry = self.entry_of(x)
        if entry is None or entry.contents is entry.memory.value:
            return super().value_of(x)
        memory, part, value = entry.memory, entry.geometry, entry.memory.value
        if part != memory.root:
            (value,) = self._add_call(
                "view",
                lambda root: [window_of(root, memory.root, part)],
                [Layout(memory.root.strides)(value)],
                [(part, value.tracked)],
            )
        self.enter(x, value, memory)
        return value

    def dressed(self, x: Tensor, value: Value) -> Value:
        """Give a value the layout, the names and the class of `x`."""
        _, geometry, _, memory, _ = self.entries[id(x)]
        if (memory.given is None or memory in self.written) and (geometry.is_dense or 0 not in geometry.strides):
            value = Layout(geometry.strides if geometry.is_dense else None)(value)
        source = self.inputs[memory.given.op.position] if memory.given else x  # type: ignore[attr-defined]
        is_plain = type(x) is type(source) is Tensor and not x.has_names()
        return value if is_plain else Dress(x.names, type(x))(value)

    # Calls

    def call(self, op: _core.Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The ops that a layer is made of are traced one by one."""
        if op.module == "nn.functional" and op.name not in (*CHECKS_VALUES, "linear") and "out" not in kwargs:
            return op.run(args, kwargs)
        return self.call_function(op, args, kwargs)

    def before_read(self, op: str) -> None:
        """An op may read a number from its argument. The traced function itself may not."""
        if self.stage is Stage.INSIDE:
            raise NotTraceable
        self.interrupt(f"`{op}` reads a tensor's value")

    def interrupt(self, reason: str) -> None:
        if self.stage is Stage.INSIDE:
            raise NotTraceable(reason)
        if self.stage is Stage.BETWEEN_OPS:
            self.give_up(reason)

    def observe(
        self, primitive: Primitive, results: tuple[Tensor, ...], operands: tuple[Any, ...], params: tuple[Any, ...]
    ) -> None:
        if self.stage is Stage.INSIDE:
            super().observe(primitive, results, operands, params)
        elif primitive.name == "write":
            self._check_rehearsed_write(results[0])

    def call_function(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], custom: str | None = None
    ) -> Any:
        """Run a public op for the traced function, or the `apply` of the Function that is named `custom`."""
        previous = swap_stage(None, None)
        try:
            tensors = self._meet((args, kwargs))
            if custom:
                return self._call_whole(custom, function, args, kwargs)
            return self._call_op(function, args, kwargs, tensors)
        finally:
            if self.is_active:
                swap_stage(*previous)

    def _call_op(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Tensor]
    ) -> Any:
        name = function.__name__
        try:
            self._check_traceable(name, tensors)
            result = self.at_stage(Stage.INSIDE, function, *args, **kwargs)
            results: list[Tensor] = []
            flatten(result, results)
            if all((entry := self.entry_of(y)) and self._fits(entry, y, tensors) for y in results):
                return result
        except NotTraceable as refusal:
            if refusal.args:
                self.give_up(refusal.args[0])
                return function(*args, **kwargs)
        return self._call_whole(name, function, args, kwargs)

    def _meet(self, tree: Any) -> list[Tensor]:
        tensors: list[Tensor] = []
        flatten(tree, tensors)
        for x in tensors:
            if self.entry_of(x) is None and id(x) in self.given:
                self._pending_refusal = REPLACED
            elif self.entry_of(x) is None:
                self.add_input(x)
                if self.real_memories[_core.geometry_of(x)[0]] in self.written:
                    self._pending_refusal = self.entries[id(x)].memory.refusal
        return tensors

    def _check_traceable(self, name: str, tensors: list[Tensor]) -> None:
        if self._pending_refusal:
            raise NotTraceable(self._pending_refusal)
        if any(x.is_meta or _core.overrides_ops(type(x)) for x in tensors):
            raise NotTraceable("it takes a meta tensor, or one that overrides ops")
        if name == "grad":
            raise NotTraceable("it calls `autograd.grad`")
        if name in STATEFUL:
            raise NotTraceable(f"it calls `{name}`")
        if name in DATA_DEPENDENT or (name in ("arange", "repeat_interleave") and len(tensors) > (name != "arange")):
            raise NotTraceable(f"the shape of the result of `{name}` depends on the data")
        if name == "as_strided" and tensors:
            entry = self.entries[id(tensors[0])]
            is_whole = entry.geometry == entry.memory.root and entry.geometry.is_dense
            if entry.memory in self.written or not (entry.memory.given or is_whole):
                raise NotTraceable("`as_strided` may read beyond the view that it is given")

    def _fits(self, entry: Entry, result: Tensor, arguments: list[Tensor]) -> bool:
        return entry.value.tracked or not result.requires_grad or any(result is x for x in arguments)

    def _add_call(
        self,
        name: str,
        function: Callable[..., list[Tensor]],
        inputs: Sequence[Value],
        results: Sequence[tuple[Geometry, bool]],
    ) -> list[Value]:
        call = Call(name, function, [geometry.shape for geometry, _ in results])(*inputs)
        self.effects.append(call)
        return [Pick(i, geometry.shape, geometry.dtype, tracked)(call) for i, (geometry, tracked) in enumerate(results)]

    def _call_whole(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        tensors: list[Tensor] = []
        structure = flatten((args, kwargs), tensors)
        written = target_of(name, args, kwargs)
        targets = [i for i, x in enumerate(tensors) if x is written][:: -1 if "out" in kwargs else 1][:1]
        records = _core.is_grad_enabled()
        returned: list[Structure] = []

        def run(*given: Tensor) -> list[Tensor]:
            """Return the results, or for a write, the new contents of its target."""
            operands = [x.clone() if i in targets else x for i, x in enumerate(given)]
            own_args, own_kwargs = unflatten(structure, iter(operands))
            previous = _core._swap_grad_enabled(records)
            try:
                result = function(*own_args, **own_kwargs)
            finally:
                _core._swap_grad_enabled(previous)
            results: list[Tensor] = []
            returned[:] = [flatten(result, results)]
            return [operands[targets[0]]] if targets else results

        try:
            if targets:
                self._check_write(written, tensors)
            results = self._rehearse(run, tensors)
            if not all(map(self.entry_of, tensors)):
                raise NotTraceable(REPLACED)
            if results == []:
                raise NotTraceable(f"`{name}` reads a tensor's value")
        except NotTraceable as refusal:
            self.give_up(refusal.args[0])
            return function(*args, **kwargs)
        if results is None:  # let the op raise its own error, on the real values
            if self._on_refusal is not None:
                self.settle()
            result = self._on_refusal and function(*args, **kwargs)
            self.give_up(f"`{name}` cannot be tried out without its data")
            return result

        picks_by_data = not targets and name in ("__getitem__", "select")  # a view whose place depends on the data
        if picks_by_data:
            results = [y.clone() for y in results]
        inputs = [self.dressed(x, self.operand(x)) for x in tensors]
        values = self._add_call(name, run, inputs, [(Geometry.of(y), y.requires_grad) for y in results])
        for y, value in zip(results, values, strict=True):
            self._enter_result(y, value, tensors, picks_by_data)
        if not targets:
            return unflatten(returned[0], iter(results))
        self.at_stage(Stage.INSIDE, Tensor.copy_, tensors[targets[0]], results[0])
        return unflatten(returned[0], iter(tensors[targets[0] :]))

    def _rehearse(self, run: Callable[..., list[Tensor]], tensors: list[Tensor]) -> list[Tensor] | None:
        """What the trace has made is all zeros. An op that refuses those, as a division does, is tried on ones."""

        def on_ones() -> list[Tensor]:
            return run(*[x if id(x) in self.given else x.clone().fill_(1) for x in tensors])

        for attempt in (lambda: run(*tensors), on_ones):
            try:
                return self.at_stage(Stage.REHEARSING, attempt)  # type: ignore[no-any-return]
            except Exception:
                continue
        return None

    def _enter_result(self, y: Tensor, value: Value, arguments: list[Tensor], picks_by_data: bool) -> None:
        if any(y is x for x in arguments):
            return
        if y.has_names() or type(y) is not Tensor:
            value = Dress(None, Tensor)(value)
        shared = [self.entries[id(x)].memory for x in arguments if _core.geometry_of(x)[0] == _core.geometry_of(y)[0]]
        self.enter(y, Copy(y.dtype)(value) if picks_by_data else value, shared[0] if shared else None)
        for x in (y, arguments[0]) if picks_by_data else ():
            self.entries[id(x)].memory.refusal = "it writes to a view that a tensor has selected, or to its base"
        if shared and y.dtype != shared[0].root.dtype:
            shared[0].refusal = "it writes to memory that it also views as another dtype"

    # Writes. Each gives the memory a new value, and changes nothing real.

    def _check_write(self, x: Tensor, sources: Sequence[Tensor]) -> None:
        memory = self.entries[id(x)].memory
        if memory.refusal or not memory.root.is_dense:
            raise NotTraceable(memory.refusal or "it writes to a tensor that has gaps")
        if memory.value.tracked and not _core.is_tracked(x):
            raise NotTraceable("it writes to a tensor that requires grad, unseen by autograd")
        if memory.given and (memory.value.tracked or any(map(_core.is_tracked, sources))):
            raise NotTraceable("it writes a value that requires grad to a captured tensor")

    def _check_rehearsed_write(self, out: Tensor) -> None:
        """A rehearsal may write to what it has made, and to nothing else."""
        storage = _core.geometry_of(out)[0]
        if any(entry.geometry.storage == storage and entry.tensor() is not None for entry in self.entries.values()):
            raise NotTraceable("an op that is run whole writes to one of its arguments")

    def write(self, out: Tensor, operands: tuple[Tensor, Tensor]) -> None:
        source = self.operand(operands[1])
        if (entry := self.entry_of(out)) is None:
            raise NotTraceable
        self._check_write(out, operands[1:])
        memory, part = entry.memory, entry.geometry
        if part == memory.root:
            is_new = source.dtype == out.dtype and not source.op.is_view and source.inputs
            memory.value = expanded(source if is_new else Copy(out.dtype)(source), part.shape)
        else:

            def place(root: Tensor, elements: Tensor) -> list[Tensor]:
                window_of(root, memory.root, part).copy_(elements)
                return [root]

            root = Layout(memory.root.strides, copies=True)(memory.value)
            tracked = root.tracked or source.tracked
            (memory.value,) = self._add_call("write", place, [root, source], [(memory.root, tracked)])
        if memory.given:
            self.written[memory] = None

    # Finishing

    def results(self, outputs: list[Tensor]) -> list[Result]:
        """Say how to make each tensor that the function returns."""
        parts: dict[Memory, list[Geometry]] = {}
        for x in {id(x): x for x in self._meet(outputs)}.values():
            parts.setdefault(self.entries[id(x)].memory, []).append(self.entries[id(x)].geometry)
        shared = {m for m in parts if m in self.written or (not m.given and must_share(m.root, parts[m]))}
        made = {id(x): self._result_of(x, shared) for x in outputs}
        return [made[id(x)] for x in outputs]

    def _result_of(self, x: Tensor, shared: set[Memory]) -> Result:
        _, part, _, memory, _ = self.entries[id(x)]
        owner = None if memory.given else memory
        if memory in shared and part.dtype == memory.root.dtype:
            names = x.names if x.has_names() else None
            window = Window(memory.root, part, x.requires_grad, Dress(names, type(x)))
            return Result(memory.given or Layout(memory.root.strides)(memory.value), owner, window)
        if id(x) in self.given:
            return Result(self.given[id(x)], None)
        value = self.value_of(x)
        return Result(self.dressed(x, Detach()(value) if value.tracked and not x.requires_grad else value), owner)

    def live_memories(self) -> dict[Memory, list[Tensor]]:
        """Return the tensors that the trace has made and that something still holds, by their memory."""
        live: dict[Memory, list[Tensor]] = {}
        for entry in self.entries.values():
            if (x := entry.tensor()) is not None and entry.memory.given is None and self.entry_of(x):
                live.setdefault(entry.memory, []).append(x)
        return live

    def compiled(self, results: Sequence[Result]) -> Compiled:
        if any((x.shape, x.dtype) != (self.given[id(x)].shape, self.given[id(x)].dtype) for x in self.inputs):
            raise RuntimeError("compile: a tensor has changed its shape or dtype while it was being traced")
        traced = Graph([*[y.value for y in results], *[memory.value for memory in self.written]], self.effects)
        graph = optimised(traced)
        outputs = with_own_memory(graph.outputs[: len(results)], [y.owner for y in results])
        graph = Graph([*outputs, *graph.outputs[len(results) :]], graph.effects)
        written = [memory.given.op.position for memory in self.written]  # type: ignore[union-attr]
        return Compiled(traced, Program(graph), written, [y.window for y in results])

    def settle(self, outputs: Sequence[Result] = ()) -> list[Tensor]:
        """Stop tracing, and run the graph so far: the tensors that are still held become real. Return the outputs."""
        if not self.is_active:
            return []
        self.is_active = False
        swap_stage(None, None)
        live = self.live_memories()
        roots = [Result(Layout(m.root.strides if m.root.is_dense else None)(m.value), m) for m in live]
        results = self.compiled([*outputs, *roots]).run(self.inputs)
        previous = _core._swap_grad_enabled(True)
        try:
            for (memory, tensors), root in zip(live.items(), results[len(outputs) :], strict=True):
                for x in sorted(tensors, key=lambda x: (x._base is not None, not x.requires_grad)):
                    part, is_base = self.entries[id(x)].geometry, x._base is None
                    source = root if x.requires_grad or not root.requires_grad else root.detach()
                    if part.dtype != memory.root.dtype:
                        source = _core.whole_storage(source).view(part.dtype)
                    _core._become(x, window_of(source, memory.root, part))
                    root = x if is_base and source is root and part == memory.root else root
        finally:
            _core._swap_grad_enabled(previous)
        return results[: len(outputs)]

    def give_up(self, reason: str) -> None:
        """From here on the function runs eagerly."""
        if self._on_refusal is None:
            raise CannotCompile(reason)
        self.settle()
        try:
            self._on_refusal(reason)
        except Exception as error:
            self.refusal = error
            raise
