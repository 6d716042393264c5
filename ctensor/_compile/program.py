"""Turns a graph into a list of calls, and runs it. A fused kernel is one node of autograd, with a compiled backward."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._compile.compounds import with_compounds
from ctensor._compile.computations import Input, Layout, Locate, Map
from ctensor._compile.fusion import Kernel, Partition, source_of
from ctensor._compile.graph import Graph, Shape, Value, in_order
from ctensor._compile.lowering import Lowering
from ctensor._compile.rewrites import optimised
from ctensor._compile.tiling import Tiling
from ctensor._compile.views import Axes
from ctensor._core import Tape, Task, Tensor
from ctensor._ops.gradients import grad

COSTLY = 3  # in additions; computing an element again takes longer than writing and reading it
WORTH_KEEPING = 1 << 16  # elements


def wanted_strides(graph: Graph) -> dict[Value, Shape]:
    """Find the results that can be given their final layout at once."""
    wanted = {}
    for value in graph.values:
        if isinstance(value.op, Layout) and value.op.strides is not None:
            x, strides = value.inputs[0], value.op.strides
            if isinstance(x.op, Axes):
                along = dict(zip(x.op.order, strides, strict=True))
                x, strides = x.inputs[0], tuple(along.get(d, 1) for d in range(len(x.inputs[0].shape)))
            wanted[x] = strides
    return wanted


def retraced(value: Value, operands: list[Tensor]) -> Tensor:
    """Run a step of a kernel in a way whose gradient a tape can follow."""
    if not isinstance(op := value.op, Locate) or not value.tracked:
        return value.op.run(*operands)  # type: ignore[no-any-return]
    (x,), (dim,) = operands, op.dims
    positions = _core.arange(x.shape[dim], device="cpu").view(-1, *[1] * (x.ndim - 1 - dim))
    return x.where(positions == op.found(x)[1], 0).sum(dim, keepdim=True)


def costliest(kernel: Kernel) -> Value | None:
    """Find the step that might be worth saving for backward. It is no larger than a result that is stored anyway."""
    shapes = {x.shape for x in kernel.stored if x.tracked and x.numel >= WORTH_KEEPING}
    costs = {
        x: x.op.pointwise.describe(x.op.computed)[1]
        for x in kernel.steps
        if isinstance(x.op, Map) and x.tracked and x.shape in shapes and x not in kernel.stored
    }
    return max((x for x in costs if costs[x] >= COSTLY), key=costs.__getitem__, default=None)


def replaced(graph: Graph, old: Value, by: Value) -> Graph:
    new = {old: by}
    for value in graph.values:
        new.setdefault(value, value.with_inputs(tuple(new[x] for x in value.inputs)))
    return graph.mapped(new)


class Backward(NamedTuple):
    """The gradients of the inputs in `reached`. The program takes what is saved, the seeds, and the `constants`."""

    program: Program
    reached: list[int]
    constants: list[Any]


class Fused(_core._FusedKernel):
    """Runs a kernel of several steps. It saves its inputs and at most one costly step; backward computes the rest."""

    def __init__(self, kernel: Kernel, wanted: dict[Value, Shape], keeps_bits: bool) -> None:
        differentiable = tuple(i for i, x in enumerate(kernel.stored) if x.tracked)
        super().__init__(differentiable)
        self.kernel, self._wanted, self._keeps_bits = kernel, wanted, keeps_bits
        sources = dict.fromkeys(source_of(x) for step in kernel.steps for x in step.inputs)
        members = set(kernel.steps)
        self.inputs = [x for x in sources if x not in members]
        self._backwards: dict[object, Backward] = {}
        self._kept = costliest(kernel) if keeps_bits else None  # a backward program is seldom differentiated
        if self._kept is not None:
            program = self._backward_program(differentiable, tuple(x.tracked for x in self.inputs), True).program
            self.keeps_last = len(self.inputs) in program.used_inputs

    def _plan(self, tensors: tuple[Tensor, ...]) -> Tiling:
        strides = {x: tensor.stride() for x, tensor in zip(self.inputs, tensors, strict=True)}
        stored = [*self.kernel.stored, *([self._kept] if self._kept and self.keeps_last else [])]
        kernel = with_compounds(Kernel(self.kernel.steps, stored))
        pairs = zip(stored, kernel.stored, strict=True)
        wanted = {new: self._wanted[old] for old, new in pairs if old in self._wanted}
        return Tiling(kernel, strides, wanted, self._keeps_bits)

    def _backward(self, task: Task, arrived: dict[int, Tensor]) -> list[Tensor | None]:
        wanted = tuple([task.wants(i) for i in range(len(self.inputs))])
        reads_kept = self.keeps_last and not _core.is_grad_enabled()  # it has no history
        program, reached, constants = self._backward_program(tuple(arrived), wanted, reads_kept)
        count = len(wanted) + reads_kept
        saved = [_core.load_saved(task.node, i) if i in program.used_inputs else None for i in range(count)]
        gradients = dict(zip(reached, program.run([*saved, *arrived.values(), *constants]), strict=True))
        return [gradients.get(i) for i in range(len(wanted))]

    def _backward_program(self, arrived: tuple[int, ...], wanted: tuple[bool, ...], reads_kept: bool) -> Backward:
        if (key := (arrived, wanted, reads_kept)) not in self._backwards:
            self._backwards[key] = self._differentiate(arrived, wanted, self._kept if reads_kept else None)
        return self._backwards[key]

    def _differentiate(self, arrived: tuple[int, ...], wanted: tuple[bool, ...], kept: Value | None) -> Backward:
        """Run the ordinary gradient rules on a tape."""
        results = [self.kernel.stored[i] for i in arrived]
        positions = [i for i, x in enumerate(self.inputs) if wanted[i] and x.tracked]
        modes = _core._swap_grad_enabled(True), _core._swap_inference(False), _core._swap_anomaly_mode(None, False)
        previous = _core.swap_mode(tape := Tape())
        try:
            tensors = {x: _core.stand_in(x.shape, x.dtype).requires_grad_(x.tracked) for x in self.inputs}
            seeds = [_core.stand_in(y.shape, y.dtype).requires_grad_() for y in results]
            saved = [] if kept is None else [_core.stand_in(kept.shape, kept.dtype)]
            given = [tape.slot_of(x) for x in (*tensors.values(), *saved, *seeds)]
            for value in in_order(results, lambda x: () if x in tensors else x.inputs):
                if value not in tensors:
                    tensors[value] = retraced(value, [tensors[x] for x in value.inputs])
            goals = [tensors[self.inputs[i]] for i in positions]
            found = grad([tensors[y] for y in results], goals, seeds, create_graph=True, allow_unused=True)
            slots = {i: tape.slot_of(g) for i, g in zip(positions, found, strict=True) if g is not None}
            lowering = Lowering(tape, builds_in_numbers=True)
            graph, inputs = Graph([lowering.value(slot) for slot in slots.values()]), list(map(lowering.value, given))
            if kept is not None and kept in tensors:
                graph = replaced(graph, lowering.value(tape.slot_of(tensors[kept])), inputs[len(self.inputs)])
            constants: dict[Value, object] = {
                x: tape.slots[i].real for i, x in lowering.tensors.items() if x not in inputs
            }
            constants |= {x: tape.arguments_of(tape.steps[i]) for i, x in lowering.arguments.items()}
        finally:
            tape.clear()
            _core.swap_mode(previous)
            _core._swap_grad_enabled(modes[0])
            _core._swap_inference(modes[1])
            _core._swap_anomaly_mode(*modes[2])
        program = Program(optimised(graph), [*inputs, *constants], keeps_bits=False)
        return Backward(program, list(slots), list(constants.values()))


class Program:
    """The calls that compute a graph's outputs. They read and write slots, each cleared after its last use."""

    def __init__(self, graph: Graph, inputs: Sequence[Value], keeps_bits: bool = True) -> None:
        self.graph, self._inputs = graph, inputs
        self.schedule: list[tuple[Callable[..., Any], Sequence[Value], Value | list[Value]]] = []
        self._made: set[Value] = set()
        wanted = wanted_strides(graph)
        for item in Partition(graph).order:
            if not isinstance(item, Kernel):
                self._add_alone(item)
            elif len(item.steps) == 1:
                self._add_alone(item.steps[0])
            else:
                fused = Fused(item, wanted, keeps_bits)
                self.schedule.append((fused, fused.inputs, item.stored))
                self._made.update(item.stored)
        for output in graph.outputs:
            self._add_alone(output)
        self._assign_slots()

    def _add_alone(self, value: Value) -> None:
        """Add an op that runs by itself, after the views that it reads through."""
        for x in in_order([value], lambda x: () if x in self._made else x.inputs):
            if x not in self._made and not isinstance(x.op, Input):
                self.schedule.append((x.op.run, x.inputs, x))
            self._made.add(x)

    def _assign_slots(self) -> None:
        inputs = {x: i for i, x in enumerate(self._inputs)}
        self.used_inputs = {inputs[x] for x in self.graph.values if x in inputs}
        written = [x for _, _, writes in self.schedule for x in (writes if isinstance(writes, list) else [writes])]
        slot = inputs | {x: -1 - i for i, x in enumerate(written)}  # from the end, so the inputs need no copying
        self._blanks = [None] * len(written)
        self._outputs = [slot[x] for x in self.graph.outputs]
        needed = set(self._outputs)
        self._calls: list[tuple[Callable[..., Any], list[int], Any, list[int]]] = []
        for function, reads, writes in reversed(self.schedule):
            read = [slot[x] for x in reads]
            write = slice(slot[writes[0]], slot[writes[-1]] - 1, -1) if isinstance(writes, list) else slot[writes]
            self._calls.append((function, read, write, [i for i in set(read) - needed if i < 0]))
            needed.update(read)
        self._calls.reverse()

    def run(self, inputs: Sequence[Any]) -> list[Tensor]:
        if _core.current_mode() is None:
            return _core.run_calls(self._calls, [*inputs, *self._blanks], self._outputs)
        tensors = dict(zip(self._inputs, inputs, strict=True))  # a mode must see each primitive
        for value in self.graph.values:
            if value not in tensors:
                tensors[value] = value.op.run(*[tensors[x] for x in value.inputs])
        return [tensors[x] for x in self.graph.outputs]
