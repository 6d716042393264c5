"""Turns a graph into a list of calls, and runs it. A fused kernel is one node of autograd, with a compiled backward."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor import _core
from ctensor._compile.compounds import with_compounds
from ctensor._compile.computations import Input, Layout, Locate, Positions
from ctensor._compile.fusion import Kernel, Partition, source_of
from ctensor._compile.graph import Graph, Shape, Value, in_order
from ctensor._compile.notes import Notes
from ctensor._compile.rewrites import optimised
from ctensor._compile.tiling import Tiling
from ctensor._compile.views import Axes, with_axes
from ctensor._core import Node, Tensor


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


def retraced(value: Value, operands: list[Tensor], notes: Notes) -> Tensor:
    """Run a step of a kernel in a way whose gradient `notes` can follow."""
    if not isinstance(op := value.op, Locate) or not value.tracked:
        return value.op.run(*operands)  # type: ignore[no-any-return]
    (x,), (dim,) = operands, op.dims
    along = with_axes(Positions(x.shape[dim])(), [0 if d == dim else None for d in range(x.ndim)])
    positions = _core._stand_in(along.shape, along.dtype)
    notes.enter(positions, along)
    return x.where(positions == op.found(x)[1], 0).sum(dim, keepdim=True)


class Fused(_core._FusedKernel):
    """Runs a kernel of several steps. It saves its inputs alone, and its backward computes the rest again."""

    def __init__(self, kernel: Kernel, wanted: dict[Value, Shape], keeps_bits: bool) -> None:
        super().__init__(tuple(i for i, x in enumerate(kernel.stored) if x.tracked))
        self.kernel, self._wanted, self._keeps_bits = kernel, wanted, keeps_bits
        sources = dict.fromkeys(source_of(x) for step in kernel.steps for x in step.inputs)
        members = set(kernel.steps)
        self.inputs = [x for x in sources if x not in members]
        self._backwards: dict[object, tuple[Program, list[int]]] = {}

    def _plan(self, tensors: tuple[Tensor, ...]) -> Tiling:
        strides = {x: tensor.stride() for x, tensor in zip(self.inputs, tensors, strict=True)}
        kernel = with_compounds(self.kernel)
        pairs = zip(self.kernel.stored, kernel.stored, strict=True)
        wanted = {new: self._wanted[old] for old, new in pairs if old in self._wanted}
        return Tiling(kernel, strides, wanted, self._keeps_bits)

    def _backward(self, node: Node, arrived: dict[int, Tensor], wanted: tuple[bool, ...]) -> list[Tensor | None]:
        key = tuple(arrived), wanted
        if key not in self._backwards:
            self._backwards[key] = self._differentiate(*key)
        program, reached = self._backwards[key]
        saved = [_core._load_saved(node, i) if i in program.used_inputs else None for i in range(len(wanted))]
        gradients = dict(zip(reached, program.run([*saved, *arrived.values()]), strict=True))
        return [gradients.get(i) for i in range(len(wanted))]

    def _differentiate(self, arrived: tuple[int, ...], wanted: tuple[bool, ...]) -> tuple[Program, list[int]]:
        """Trace the ordinary gradient rules. Return their program, and the inputs that it gives a gradient for."""
        results = [self.kernel.stored[i] for i in arrived]
        tensors = {x: _core._stand_in(x.shape, x.dtype).requires_grad_(x.tracked) for x in self.inputs}
        seeds = [_core._stand_in(y.shape, y.dtype).requires_grad_() for y in results]
        positions = [i for i, x in enumerate(self.inputs) if wanted[i] and x.tracked]
        notes = Notes([*tensors.values(), *seeds])
        modes = _core._swap_grad_enabled(True), _core._swap_inference(False), _core._swap_anomaly_mode(None, False)
        previous = _core._swap_tracer(notes, _core._Stage._INSIDE)
        try:
            for value in in_order(results, lambda x: () if x in tensors else x.inputs):
                if value not in tensors:
                    tensors[value] = retraced(value, [tensors[x] for x in value.inputs], notes)
            goals = [tensors[self.inputs[i]] for i in positions]
            found = _core._grad([tensors[y] for y in results], goals, seeds, create_graph=True, allow_unused=True)
            outputs = {i: notes.operand(g) for i, g in zip(positions, found, strict=True) if g is not None}
        finally:
            _core._swap_tracer(*previous)
            _core._swap_grad_enabled(modes[0])
            _core._swap_inference(modes[1])
            _core._swap_anomaly_mode(*modes[2])
        return Program(optimised(Graph(list(outputs.values()))), keeps_bits=False), list(outputs)


class Program:
    """The calls that compute a graph's outputs. They read and write slots, each cleared after its last use."""

    def __init__(self, graph: Graph, keeps_bits: bool = True) -> None:
        self.graph = graph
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
        inputs = {x: x.op.position for x in self.graph.values if isinstance(x.op, Input)}
        self.used_inputs = set(inputs.values())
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

    def run(self, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        return _core._run_calls(self._calls, [*inputs, *self._blanks], self._outputs)
