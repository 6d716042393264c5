"""Builds the graph from what the primitives note while they are traced. See Note [Tracing]."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._compile.computations import Along, CheckIndex, Copy, Dress, Fill, Input, Locate, Map, Matmul, Reduce, Take
from ctensor._compile.graph import Op, Shape, Value
from ctensor._compile.views import Detach, expanded, reshaped, sliced, with_axes, with_rank
from ctensor._core import DType, Tensor, _NotTraceable

SHARED_WRITE = "it writes to a tensor that shares its memory with another"


class Geometry(NamedTuple):
    storage: int
    offset: int
    shape: Shape
    strides: Shape
    dtype: DType

    @staticmethod
    def of(x: Tensor) -> Geometry:
        return Geometry._make(_core._geometry(x))

    @property
    def is_dense(self) -> bool:
        expected = 1
        for stride, size in sorted(zip(self.strides, self.shape, strict=True)):
            if size != 1 and stride != expected:
                return 0 in self.shape
            expected *= size
        return True


class Memory:
    """A storage of the traced function, by the first tensor in it, and what that holds now."""

    def __init__(self, root: Geometry, value: Value, given: Value | None = None) -> None:
        self.root, self.value = root, value
        self.given = given  # the input, if the memory is real
        self.refusal: str | None = None  # why a write to it cannot be traced


class Entry(NamedTuple):
    tensor: weakref.ref[Tensor]
    geometry: Geometry
    value: Value
    memory: Memory
    contents: Value  # what the memory held when `value` was right


def listed(dims: int) -> tuple[int, ...]:
    return tuple(d for d in range(dims.bit_length()) if dims >> d & 1)


class Notes:
    """Knows the value that each tensor stands for. The extension calls the methods that take `out` and `operands`."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.inputs: list[Tensor] = []
        self.effects: list[Value] = []
        self.entries: dict[int, Entry] = {}
        self.given: dict[int, Value] = {}  # by a tensor's id
        self.real_memories: dict[int, Memory] = {}
        for x in inputs:
            self.add_input(x)

    def add_input(self, x: Tensor) -> None:
        geometry = Geometry.of(x)
        given = Input(len(self.inputs), geometry.shape, x.dtype, x.requires_grad)()
        self.inputs.append(x)
        if id(x) in self.given:
            return
        self.given[id(x)] = given
        spreads_class = type(x) is not Tensor and x._keeps_class  # a Parameter's results are plain anyway
        value = Dress(None, Tensor)(given) if x.has_names() or spreads_class else given
        memory = Memory(geometry, value, given)
        if (other := self.real_memories.setdefault(geometry.storage, memory)) is not memory:
            memory.refusal = other.refusal = SHARED_WRITE
        self.enter(x, value, memory)

    def enter(self, x: Tensor, value: Value, memory: Memory | None = None) -> None:
        geometry = Geometry.of(x)
        assert value.shape == geometry.shape
        memory = memory or Memory(geometry, value)
        self.entries[id(x)] = Entry(weakref.ref(x), geometry, value, memory, memory.value)

    def entry_of(self, x: Tensor) -> Entry | None:
        """A tensor whose view has been changed behind the notes' back is unknown."""
        entry = self.entries.get(id(x))
        return entry if entry and entry.tensor() is x and entry.geometry == _core._geometry(x) else None

    def value_of(self, x: Tensor) -> Value:
        if (entry := self.entry_of(x)) is None:
            raise _NotTraceable
        return entry.value

    def operand(self, x: Tensor) -> Value:
        """Return `x` as an op sees it now, when it may be cut off from its history."""
        value = self.value_of(x)
        return Detach()(value) if value.tracked and not _core._is_tracked(x) else value

    def _enter_view(self, out: Tensor, x: Tensor, value: Value) -> None:
        entry = self.entries[id(x)]
        self.enter(out, value, entry.memory if _core._geometry(out)[0] == entry.geometry.storage else None)

    # Views

    def alias(self, out: Tensor, operands: tuple[Tensor]) -> None:
        if self.entry_of(operands[0]):
            self._enter_view(out, operands[0], self.value_of(operands[0]))

    def permute(self, out: Tensor, operands: tuple[Tensor], order: Sequence[int]) -> None:
        self._enter_view(out, operands[0], with_axes(self.value_of(operands[0]), order))

    def transpose(self, out: Tensor, operands: tuple[Tensor], a: int, b: int) -> None:
        self.permute(out, operands, [{a: b, b: a}.get(d, d) for d in range(out.ndim)])

    def expand(self, out: Tensor, operands: tuple[Tensor]) -> None:
        self._enter_view(out, operands[0], expanded(self.value_of(operands[0]), tuple(out.shape)))

    def reshape(self, out: Tensor, operands: tuple[Tensor]) -> None:
        self._enter_view(out, operands[0], reshaped(self.value_of(operands[0]), tuple(out.shape)))

    def drop_dims(self, out: Tensor, operands: tuple[()], dims: int) -> None:
        """A new result has just lost `dims`, in place."""
        entry = self.entries.get(id(out))
        if entry and entry.tensor() is out:
            kept = [d for d in range(len(entry.value.shape)) if d not in listed(dims)]
            self.enter(out, with_axes(entry.value, kept))

    def slice(self, out: Tensor, operands: tuple[Tensor], ranges: Sequence[range]) -> None:
        self._enter_view(out, operands[0], reshaped(sliced(self.value_of(operands[0]), ranges), tuple(out.shape)))

    # Computations

    def capture(self, out: Tensor, operands: tuple[()]) -> None:
        self.add_input(out)
        self.entries[id(out)].memory.refusal = "it writes to a NumPy array"  # which may be a new one at each call

    def fill(self, out: Tensor, operands: tuple[()], number: float) -> None:
        self.enter(out, expanded(Fill(number, out.dtype)(), tuple(out.shape)))

    def copy(self, out: Tensor, operands: tuple[Tensor]) -> None:
        self.enter(out, Copy(out.dtype)(self.operand(operands[0])))

    def map(self, out: Tensor, operands: tuple[Any, ...], pointwise: Any, computed: DType) -> None:
        numbers = tuple([None if isinstance(x, Tensor) else x for x in operands])
        inputs = [with_rank(self.operand(x), out.ndim) for x in operands if isinstance(x, Tensor)]
        self.enter(out, Map(pointwise, computed, out.dtype, numbers)(*inputs))

    def reduce(self, out: Tensor, operands: tuple[Tensor], name: str, kind: int, dims: int) -> None:
        self.enter(out, Reduce(name, kind, listed(dims), out.dtype)(self.operand(operands[0])))

    def along(
        self,
        out: Tensor,
        operands: tuple[Tensor, ...],
        name: str,
        details: Any,
        dims: int,
        collapses: bool,
        line: int,
        constant: float,
    ) -> None:
        kernel = None if line < 0 else (line, constant)
        op: Op = Along(name, details, listed(dims), collapses, out.dtype, kernel)
        if name in ("min", "max", "argmin", "argmax"):
            op = Locate(name, details[1] != 0, listed(dims), out.dtype)
        self.enter(out, op(*[self.operand(x) for x in operands]))

    def matmul(self, out: Tensor, operands: tuple[Tensor, ...]) -> None:
        a, b, *bias = [self.operand(x) for x in operands]
        # A vector is a matrix of one row on the left, and of one column on the right.
        has_rows, has_columns = len(a.shape) > 1, len(b.shape) > 1
        b = b if has_columns else with_axes(b, [0, None])
        ndim = max(len(a.shape), len(b.shape))
        kept = [d for d in range(ndim) if (d != ndim - 2 or has_rows) and (d != ndim - 1 or has_columns)]
        inserted = [kept.index(d) if d in kept else None for d in range(ndim)]
        bias = [with_axes(with_rank(x, len(kept)), inserted) for x in bias]
        self.enter(out, with_axes(Matmul()(with_rank(a, ndim), with_rank(b, ndim), *bias), kept))

    def gather(
        self,
        out: Tensor,
        operands: tuple[Tensor, ...],
        name: str,
        window: Sequence[range],
        dims: Sequence[int],
        wraps: bool,
        follows: Sequence[int],
        picked: range,
    ) -> None:
        """The indices broadcast to the result's dims in `picked`. `follows` gives the table's dim for the others."""
        table, *indices = [self.operand(x) for x in operands]
        checked = [CheckIndex(table.shape, d, wraps, name)(index) for d, index in zip(dims, indices, strict=True)]
        self.effects += checked
        picks = out.shape[picked.start : picked.stop]
        flat = [reshaped(expanded(index, tuple(picks)), (picks.numel(),)) for index in checked]
        order = [d if d >= 0 else None for d in (*follows[: picked.start], dims[0], *follows[picked.stop :])]
        value = with_axes(Take(tuple(dims))(sliced(table, window), *flat), order)
        self.enter(out, reshaped(value, tuple(out.shape)))
