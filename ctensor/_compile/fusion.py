"""Decides which values are computed together, tile by tile, and which reach memory.

An edge of the graph is *open* if its value can pass within a tile. A value's level is the number of closed edges on
the longest path to it. The steps of one level that open edges connect are one kernel, so kernels form no cycle.
"""

from __future__ import annotations

from collections import defaultdict
from math import inf, prod
from typing import NamedTuple

from ctensor._compile.computations import Along, AlongDims, Copy, Locate, Map, Reduce
from ctensor._compile.graph import Graph, Shape, Value
from ctensor._compile.views import Axes, Detach, Expand

SMALL = 4096  # elements; a domain of up to this is one tile
WORTH_KEEPING_OUT = 1 << 14  # a smaller value stays in cache anyway, and storing it frees the tiling
LONGEST_WHOLE = 4096  # the most elements that a tile must span for one edge's sake
MOST_REPEATS = 3  # kernels that may each compute a wide step; with more, an iteration would redo all its past
TOO_LARGE_TO_STORE = 1 << 28  # elements


class Kernel(NamedTuple):
    steps: list[Value]
    stored: list[Value]


def domain(value: Value) -> Shape:
    """Return the shape that a step loops over."""
    return value.inputs[0].shape if isinstance(value.op, AlongDims) else value.shape


def is_step(value: Value) -> bool:
    op = value.op
    can_fuse = isinstance(op, Map | Copy | Reduce | Locate) or (isinstance(op, Along) and op.line is not None)
    return can_fuse and 0 not in domain(value)


def source_of(value: Value) -> Value:
    """Look behind the views that a kernel follows by its strides alone."""
    while isinstance(value.op, Axes | Expand | Detach):
        value = value.inputs[0]
    return value


def source_dims(value: Value) -> list[int | None]:
    """For each dim, return the one of `source_of(value)` that it runs along, or None if it runs along none."""
    dims: list[int | None] = list(range(len(value.shape)))
    while isinstance(value.op, Axes | Expand | Detach):
        if isinstance(value.op, Axes):
            dims = [None if d is None else value.op.order[d] for d in dims]
        value = value.inputs[0]
    return [None if d is None or value.shape[d] == 1 else d for d in dims]


class Sets:
    """Disjoint sets of hashable things."""

    def __init__(self) -> None:
        self._parent: dict[object, object] = {}

    def find(self, item: object) -> object:
        while (parent := self._parent.get(item, item)) != item:
            self._parent[item] = self._parent.get(parent, parent)
            item = parent
        return item

    def join(self, a: object, b: object) -> None:
        self._parent[self.find(a)] = self.find(b)


class Partition:
    """Gives `order`: the kernels, and the values that run by themselves, in an order in which they can run."""

    def __init__(self, graph: Graph) -> None:
        self._steps = {value: prod(domain(value)) for value in graph.values if is_step(value)}
        self._level: dict[Value, int] = {}
        self._open: dict[Value, list[Value]] = {}  # of each step: the steps that it may take within a tile
        self._largest_read: dict[Value, int] = {}
        self._first_level: dict[Value, int] = {}  # of the steps that it would be computed again from
        self._last_reduced: dict[Value, int] = {}
        self._stored = {source_of(value) for value in graph.outputs}
        self._find_levels(graph)
        self.order = self._schedule(graph, self._place_steps(graph))

    def _is_wide(self, step: Value) -> bool:
        """Whether it is so much larger than what it is made from, that it is computed again rather than stored."""
        return step.numel >= 4 * max(WORTH_KEEPING_OUT, self._largest_read[step])

    def _most_repeats(self, step: Value) -> float:
        if not self._is_wide(step):
            return 1
        if step.numel >= TOO_LARGE_TO_STORE:
            return inf
        is_iterated = self._level[step] - self._first_level[step] >= MOST_REPEATS
        return 1 if is_iterated else MOST_REPEATS

    def _is_open(self, source: Value, step: Value) -> bool:
        if source not in self._steps:
            return False
        summed, repeats = self._steps[source] // source.numel, self._steps[step] // source.numel
        if summed == repeats == 1 or max(self._steps[source], self._steps[step]) <= SMALL:
            return True
        if source.numel < WORTH_KEEPING_OUT or max(summed, repeats) > LONGEST_WHOLE:
            return False
        return repeats in (1, self._last_reduced[source]) or self._is_wide(source)

    def _find_levels(self, graph: Graph) -> None:
        effects_level = 0
        for value in graph.values:
            if source_of(value) is not value:
                continue
            sources = [source_of(x) for x in value.inputs]
            passing = [x for x in sources if self._is_open(x, value)] if value in self._steps else []
            self._stored.update(x for x in sources if x not in passing)
            level = max([self._level[x] + (x in self._steps and x not in passing) for x in sources], default=0)
            if value.op.has_effect:
                level = effects_level = max(level, effects_level)
            self._level[value] = level
            if value in self._steps:
                self._open[value] = passing
                self._first_level[value] = min([level, *map(self._first_level.__getitem__, passing)])
                reads = [self._largest_read[x] if x in passing else x.numel for x in sources]
                self._largest_read[value] = max(reads, default=0)
                summed = self._steps[value] // value.numel
                self._last_reduced[value] = (
                    summed if summed > 1 else max([1, *map(self._last_reduced.__getitem__, passing)])
                )

    def _place_steps(self, graph: Graph) -> dict[Value, set[int]]:
        """Return the levels at which each step is computed: as late as its users allow, unless it is stored anyway."""
        wanted: dict[Value, set[int]] = defaultdict(set)
        for step in reversed([value for value in graph.values if value in self._steps]):
            if step in self._stored:
                wanted[step] = {self._level[step]}
            elif len(wanted[step]) > self._most_repeats(step):
                wanted[step] = {min(wanted[step])}
                self._stored.add(step)
            for source in self._open[step]:
                wanted[source] |= wanted[step]
        return wanted

    def _schedule(self, graph: Graph, placed: dict[Value, set[int]]) -> list[Value | Kernel]:
        groups = Sets()
        for step in self._steps:
            for level in placed[step]:
                for source in self._open[step]:
                    if level in placed[source]:
                        groups.join((source, level), (step, level))
        alone: dict[int, list[Value]] = defaultdict(list)
        members: dict[int, dict[object, list[Value]]] = defaultdict(lambda: defaultdict(list))
        for value, level in self._level.items():
            if value not in self._steps:
                alone[level].append(value)
            for level in placed.get(value, ()):
                members[level][groups.find((value, level))].append(value)
        order: list[Value | Kernel] = []
        for level in sorted({*alone, *members}):
            order += alone[level]
            order += [Kernel(steps, [x for x in steps if x in self._stored]) for steps in members[level].values()]
        return order
