"""Gives a compiled function's results the memory that they have in eager mode: their own, or a part of another's."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ctensor import _core
from ctensor._compile.computations import Dress, Input, Layout
from ctensor._compile.graph import Graph, Value
from ctensor._compile.notes import Geometry, Memory
from ctensor._compile.program import Program
from ctensor._compile.views import behind_views
from ctensor._core import Tensor

MOST_OVERLAP_TRIALS = 1000  # after these, two views are taken to overlap


def window_of(root: Tensor, memory: Geometry, part: Geometry) -> Tensor:
    """Return the view of `root`, which is laid out like `memory`, that lies where `part` does."""
    if part == memory:
        return root
    return root.as_strided(part.shape, part.strides, root.storage_offset() + part.offset - memory.offset)


class Window(NamedTuple):
    """A result that must be a true view of a whole memory, because something else sees that too."""

    memory: Geometry
    part: Geometry
    tracked: bool
    dress: Dress

    def of(self, root: Tensor) -> Tensor:
        view = window_of(root.rename(None) if root.has_names() else root, self.memory, self.part)
        view = view.detach() if view.requires_grad and not self.tracked else view
        return self.dress.run(view) if self.dress.names or type(view) is not self.dress.cls else view


class Result(NamedTuple):
    value: Value
    owner: Memory | None  # None if the memory is real
    window: Window | None = None  # the part of `value` to return


def addresses(part: Geometry) -> Any:
    """Return an array of a byte for each element, which can be compared with another but must not be read."""
    interface = {"typestr": "|u1", "data": (1 + part.offset, True), "shape": part.shape, "strides": part.strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def must_share(root: Geometry, parts: Sequence[Geometry]) -> bool:
    """Parts that have no element in common can be computed apart, and the rest of the memory not at all."""
    if len(parts) < 2 or not root.is_dense:
        return False
    if sum(prod(part.shape) for part in parts) > prod(root.shape):
        return True
    pairs = combinations(map(addresses, parts), 2)
    return any(np.may_share_memory(a, b, MOST_OVERLAP_TRIALS) for a, b in pairs)  # type: ignore[arg-type]


def with_own_memory(outputs: Sequence[Value], owners: Sequence[Memory | None]) -> list[Value]:
    """Rewrites can make two results one, or a result a view of an input. Copy where eager mode would not share."""
    claimed: dict[Value, Memory | None] = {}
    copies: dict[tuple[Value, Memory], Value] = {}
    separate = []
    for output, owner in zip(outputs, owners, strict=True):
        source = behind_views(output)
        while isinstance(source.op, Layout | Dress):
            source = behind_views(source.inputs[0])
        is_input = isinstance(source.op, Input)
        if owner is not None and (is_input or claimed.setdefault(source, owner) is not owner):
            output = copies.setdefault((output, owner), Layout(None, copies=True)(output))
        separate.append(output)
    return separate


class Compiled:
    """A program, and the captured tensors that it writes to. Their new contents follow its outputs."""

    def __init__(self, traced: Graph, program: Program, written: list[int], windows: list[Window | None]) -> None:
        self.traced, self.program, self.written = traced, program, written
        self._windows = [(i, window) for i, window in enumerate(windows) if window is not None]
        self._records = any(value.tracked and value.inputs for value in program.graph.values)
        self._is_plain = not written and not self._windows

    def writes_to_shared_memory(self, inputs: Sequence[Tensor]) -> bool:
        storages = [_core.geometry_of(x)[0] for x in inputs]
        return any(storages.count(storages[i]) > 1 for i in self.written if inputs[i].numel())

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        if self._is_plain and (not self._records or _core.is_grad_enabled()):
            return self.program.run(inputs)
        # The program reads copies of what it writes to, so that the write makes nothing that it saves stale.
        previous = _core._swap_grad_enabled(True)
        try:
            results = self.program.run([x.clone() if i in self.written else x for i, x in enumerate(inputs)])
            count = len(results) - len(self.written)
            for i, contents in zip(self.written, results[count:], strict=True):
                inputs[i].copy_(contents)
            for i, window in self._windows:
                op = self.traced.outputs[i].op
                results[i] = window.of(inputs[op.position] if isinstance(op, Input) else results[i])
        finally:
            _core._swap_grad_enabled(previous)
        return results[:count]
