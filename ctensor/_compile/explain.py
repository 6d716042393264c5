"""The text of `explain`."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor._compile.computations import Call, Input, Layout
from ctensor._compile.graph import Graph, Value, in_order
from ctensor._compile.program import Fused, Program
from ctensor._compile.views import Expand


def allocated(value: Value) -> int:
    """Return the bytes of a value that is computed by itself."""
    if isinstance(value.op, Layout):
        x = value.inputs[0]
        while x.op.is_view and not isinstance(x.op, Expand):
            x = x.inputs[0]
        copies = value.op.copies or isinstance(x.op, Expand)
    else:
        copies = not value.op.is_view and not isinstance(value.op, Input | Call)
    return value.numel * value.dtype.itemsize if copies else 0


class Listing:
    """Names values as they appear. A Layout that has nothing to do is left out."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[Value, str] = {}
        self._count = 0

    def add(self, values: Sequence[Value], indent: str = "  ") -> None:
        for value in values:
            if isinstance(value.op, Layout) and not allocated(value):
                self._names[value] = self._names[value.inputs[0]]
                continue
            if value not in self._names:
                self._names[value], self._count = f"v{self._count}", self._count + 1
            text = value.op.describe([self._names[x] for x in value.inputs])
            kind = "" if isinstance(value.op, Call) else f": {str(value.dtype).partition('.')[2]}{list(value.shape)}"
            self.lines.append(f"{indent}{self._names[value]}{kind} = {text}")

    def text(self, title: str, graph: Graph, work: int, size: int) -> str:
        returned = ", ".join(self._names[value] for value in graph.outputs)
        return "\n".join(
            [f"{title}: {work:,} elements computed, {size:,} bytes allocated", *self.lines, f"  return {returned}"]
        )


def describe_graph(graph: Graph) -> str:
    listing = Listing()
    listing.add(graph.values)
    return listing.text("before", graph, graph.work, sum(map(allocated, graph.values)))


def describe_program(program: Program) -> str:
    listing, work, size = Listing(), 0, 0
    listing.add([value for value in program.graph.values if isinstance(value.op, Input)])
    for function, reads, writes in program.schedule:
        stored = writes if isinstance(writes, list) else [writes]
        values = in_order(stored, lambda x, reads=reads: () if x in reads else x.inputs)  # type: ignore[misc]
        values = [x for x in values if x not in reads]
        if isinstance(function, Fused):
            listing.lines.append("  fused:")
        listing.add(values, "    " if isinstance(function, Fused) else "  ")
        work, size = work + sum(x.work for x in values), size + sum(map(allocated, stored))
    return listing.text("after", program.graph, work, size)
