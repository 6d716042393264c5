"""A plan: the program for a tape, and how its results get the memory that they have in eager mode."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from ctensor._compile.computations import Input, Layout
from ctensor._compile.graph import Graph, Value
from ctensor._compile.lowering import Geometry, Lowering
from ctensor._compile.program import Program
from ctensor._compile.rewrites import optimised
from ctensor._compile.views import behind_views
from ctensor._core import Slot, Tape

MOST_OVERLAP_TRIALS = 1000  # after these, two views are taken to overlap
MOST_PARTS = 64  # of one memory that are compared in pairs


def addresses(part: Geometry) -> Any:
    """Return an array of a byte for each element, which can be compared with another but must not be read."""
    interface = {"typestr": "|u1", "data": (1 + part.offset, True), "shape": part.shape, "strides": part.strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def must_share(root: Slot, views: Sequence[Slot]) -> bool:
    """Views that have no element in common can be computed apart, and the rest of their memory not at all."""
    if len(views) < 2:
        return False
    parts = [Geometry.of(view.tensor) for view in views]
    if root in views or len(parts) > MOST_PARTS or sum(prod(part.shape) for part in parts) > prod(root.tensor.shape):
        return True
    pairs = combinations(map(addresses, parts), 2)
    return any(np.may_share_memory(a, b, MOST_OVERLAP_TRIALS) for a, b in pairs)  # type: ignore[arg-type]


def with_own_memory(outputs: Sequence[Value]) -> list[Value]:
    """Rewrites can make two results one, or a result a view of an input. Copy where eager mode would not share."""
    claimed: set[Value] = set()
    separate = []
    for output in outputs:
        source = behind_views(output)
        while isinstance(source.op, Layout) and not source.op.copies:
            source = behind_views(source.inputs[0])
        if isinstance(source.op, Input) or source in claimed:
            output = Layout(output.op.strides if isinstance(output.op, Layout) else None, copies=True)(output)
        claimed.add(source)
        separate.append(output)
    return separate


class Plan:
    """The extension reads the public attributes, which hold positions on the tape.

    The program takes the slots in `tensors`, the `numbers` in their dtypes, and the `arguments` of some steps.
    It gives the slots in `outputs`. Those in `views` then look into the memory of their roots.
    """

    def __init__(self, tape: Tape, live: Sequence[int]) -> None:
        by_root: dict[Slot, list[Slot]] = defaultdict(list)
        for slot in [tape.slots[i] for i in live]:
            if slot.real is None:
                by_root[slot.root or slot].append(slot)
        shared = {root for root, views in by_root.items() if must_share(root, views)}
        self.outputs = [slot.index for root, views in by_root.items() for slot in ([root] if root in shared else views)]
        self.views = [slot.index for slot in tape.slots if slot.root in shared]
        # Such a view gets its node afterwards, so the gradients of the steps that read it would pass it by.
        read = {x for step in tape.steps for x in step.operands if isinstance(x, Slot)}
        self.bypasses_a_view = any(view.tracked and view.root and view in read for r in shared for view in by_root[r])

        lowering = Lowering(tape, held={*self.outputs, *(i for i in live if tape.slots[i].real is not None)})
        self.traced = Graph([lowering.result(tape.slots[i]) for i in self.outputs], lowering.effects)
        graph = optimised(self.traced)
        self.program = Program(Graph(with_own_memory(graph.outputs), graph.effects), lowering.inputs())
        self.tensors, self.numbers = list(lowering.tensors), list(lowering.numbers)
        self.arguments = list(lowering.arguments)
