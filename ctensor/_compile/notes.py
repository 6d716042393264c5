"""Builds the graph from the primitives that it observes.

Note [Tracing]. While a thread traces, each public op goes through its tracer's `call`, which first runs it INSIDE.
There a result gets address space but no memory, and its kernel is skipped. A primitive that the graph cannot hold
raises NotTraceable; the tracer then REHEARSES the op on zeros to learn its shapes, and keeps it whole.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from ctensor import _core, _families
from ctensor._compile.computations import Along, CheckIndex, Copy, Dress, Fill, Input, Locate, Map, Matmul, Reduce, Take
from ctensor._compile.graph import Shape, Value
from ctensor._compile.views import Detach, expanded, reshaped, sliced, with_axes, with_rank
from ctensor._core import _C, DType, Pointwise, Primitive, Tensor

SHARED_WRITE = "it writes to a tensor that shares its memory with another"
REDUCTIONS = {"sum": _C.SUM, "mean": _C.MEAN, "prod": _C.PROD, "amin": _C.MIN, "amax": _C.MAX}
LOWERED = [
    "alias",
    "detach",
    "axes",
    "expand",
    "reshape",
    "slice",
    "constant",
    "fill",
    "copy",
    "matmul",
    "locate",
    "gather",
    "write",
]
SCANS = ("cumsum", "cumprod", "logcumsumexp", "cummax", "cummin")


class NotTraceable(BaseException):
    """The op must be kept whole. With a reason, no graph can hold it at all."""


class Stage(Enum):
    BETWEEN_OPS = auto()
    INSIDE = auto()
    REHEARSING = auto()


def swap_stage(mode: _core.Mode | None, stage: Stage | None) -> tuple[_core.Mode | None, Stage | None]:
    """Set the calling thread's mode, and its stage if it has stages. Return the previous pair."""
    previous = _core.swap_mode(mode)
    previous_stage = previous.stage if isinstance(previous, Notes) else None
    if isinstance(mode, Notes):
        mode.stage, mode.takes_calls, mode.observes = stage, stage is Stage.BETWEEN_OPS, stage is not Stage.BETWEEN_OPS
        mode.skips_kernels = mode.reserves = stage is Stage.INSIDE
    return previous, previous_stage


class Geometry(NamedTuple):
    storage: int
    offset: int
    shape: Shape
    strides: Shape
    dtype: DType

    @staticmethod
    def of(x: Tensor) -> Geometry:
        return Geometry._make(_core.geometry_of(x))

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


class Notes(_core.Mode):
    """Knows the value that each tensor stands for."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.stage: Stage | None = None
        self.located: tuple[Any, ...] = (None,)  # the last positions, with their indices and params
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
        return entry if entry and entry.tensor() is x and entry.geometry == _core.geometry_of(x) else None

    def value_of(self, x: Tensor) -> Value:
        if (entry := self.entry_of(x)) is None:
            raise NotTraceable
        return entry.value

    def operand(self, x: Tensor) -> Value:
        """Return `x` as an op sees it now, when it may be cut off from its history."""
        value = self.value_of(x)
        return Detach()(value) if value.tracked and not _core.is_tracked(x) else value

    def _enter_view(self, out: Tensor, x: Tensor, value: Value) -> None:
        entry = self.entries[id(x)]
        self.enter(out, value, entry.memory if _core.geometry_of(out)[0] == entry.geometry.storage else None)

    def before_read(self, op: str) -> None:
        raise NotTraceable

    def interrupt(self, reason: str) -> None:
        raise NotTraceable(reason)

    def observe(
        self, primitive: Primitive, results: tuple[Tensor, ...], operands: tuple[Any, ...], params: tuple[Any, ...]
    ) -> None:
        """Lower a primitive to the graph's ops: by its family, or by the method that has its name."""
        if isinstance(primitive, Pointwise):
            self.map(results[0], operands, primitive, *params)
        elif primitive.family is _families.REDUCTION:
            for part, out in enumerate(results):
                value = self.reduction(primitive, out, operands[0], params, part if len(results) > 1 else None)
                self.enter(out, with_axes(value, _families.REDUCTION.source_dims(value.shape, out.shape, *params)))
        elif primitive.name in (*_core.LINE_KERNELS, *SCANS) or primitive.family is _families.NORMALISATION:
            for part, out in enumerate(results):
                self.enter(out, self.along(primitive, out, operands, params, part if len(results) > 1 else None))
        elif primitive.name in LOWERED:
            getattr(self, primitive.name)(results[0], operands, *params)
        else:
            raise NotTraceable

    # Views

    def alias(self, out: Tensor, operands: tuple[Tensor], *params: Any) -> None:
        if self.entry_of(operands[0]):
            self._enter_view(out, operands[0], self.value_of(operands[0]))

    detach = alias

    def axes(self, out: Tensor, operands: tuple[Tensor], order: Sequence[int | None]) -> None:
        self._enter_view(out, operands[0], with_axes(self.value_of(operands[0]), order))

    def expand(self, out: Tensor, operands: tuple[Tensor], shape: Shape) -> None:
        self._enter_view(out, operands[0], expanded(self.value_of(operands[0]), shape))

    def reshape(self, out: Tensor, operands: tuple[Tensor], shape: Shape) -> None:
        self._enter_view(out, operands[0], reshaped(self.value_of(operands[0]), shape))

    def slice(self, out: Tensor, operands: tuple[Tensor], window: Any) -> None:
        part = sliced(self.value_of(operands[0]), window.as_ranges())
        self._enter_view(out, operands[0], reshaped(part, tuple(out.shape)))

    # Computations

    def constant(self, out: Tensor, operands: tuple[()]) -> None:
        self.add_input(out)
        self.entries[id(out)].memory.refusal = "it writes to a NumPy array"  # which may be a new one at each call

    def fill(self, out: Tensor, operands: tuple[()], shape: Shape, dtype: DType, number: float | None) -> None:
        if number is None:
            raise NotTraceable
        self.enter(out, expanded(Fill(number, dtype)(), shape))

    def copy(self, out: Tensor, operands: tuple[Tensor], dtype: DType, preserves_layout: bool) -> None:
        self.enter(out, Copy(dtype)(self.operand(operands[0])))

    def map(self, out: Tensor, operands: tuple[Any, ...], pointwise: Pointwise, computed: DType) -> None:
        numbers = tuple([None if isinstance(x, Tensor) else x for x in operands])
        if pointwise.domain_name == "division" and not computed.is_floating_point and not numbers[1]:
            raise NotTraceable  # it must see every divisor
        inputs = [with_rank(self.operand(x), out.ndim) for x in operands if isinstance(x, Tensor)]
        self.enter(out, Map(pointwise, computed, out.dtype, numbers)(*inputs))

    def reduction(
        self, primitive: Primitive, out: Tensor, x: Tensor, params: tuple[Any, ...], part: int | None
    ) -> Value:
        """Return the result with the reduced dims kept."""
        name, dims = primitive.name, _families.dims_in(params[0])
        if name in REDUCTIONS and not (name == "prod" and _core.is_tracked(x)):  # no kernel holds the scans of its rule
            return Reduce(name, REDUCTIONS[name], dims, out.dtype)(self.operand(x))
        if name in ("min", "max", "argmin", "argmax") and dims:
            return Locate(name, part != 0, dims, out.dtype)(self.operand(x))
        if name in _core.LINE_KERNELS and part is None:
            return self.along(primitive, out, (x,), (params[0], True, *params[2:]), None)
        raise NotTraceable

    def along(
        self, primitive: Primitive, out: Tensor, operands: tuple[Any, ...], params: tuple[Any, ...], part: int | None
    ) -> Value:
        kernel = _core.LINE_KERNELS.get(primitive.name)
        line = None if kernel is None else (kernel, params[3] if len(params) > 3 else 0.0)
        op = Along(primitive, params, tuple([x is not None for x in operands]), part, out.dtype, line)
        return op(*[self.operand(x) for x in operands if x is not None])

    def matmul(self, out: Tensor, operands: tuple[Tensor, ...], *params: Any) -> None:
        a, b, *bias = [self.operand(x) for x in operands if x is not None]
        # A vector is a matrix of one row on the left, and of one column on the right.
        has_rows, has_columns = len(a.shape) > 1, len(b.shape) > 1
        b = b if has_columns else with_axes(b, [0, None])
        ndim = max(len(a.shape), len(b.shape))
        kept = [d for d in range(ndim) if (d != ndim - 2 or has_rows) and (d != ndim - 1 or has_columns)]
        inserted = [kept.index(d) if d in kept else None for d in range(ndim)]
        bias = [with_axes(with_rank(x, len(kept)), inserted) for x in bias]
        self.enter(out, with_axes(Matmul()(with_rank(a, ndim), with_rank(b, ndim), *bias), kept))

    def locate(self, out: Tensor, operands: tuple[Tensor, ...], *params: Any) -> None:
        self.located = weakref.ref(out), [self.operand(index) for index in operands], *params

    def gather(self, out: Tensor, operands: tuple[Tensor, Tensor], selection: Any) -> None:
        """The indices broadcast to the result's dims in `picked`. `follows` gives the table's dim for the others."""
        if not selection.picks_slices or self.located[0]() is not operands[1]:
            raise NotTraceable
        _, indices, masks, _, wraps, name = self.located
        table, dims = self.operand(operands[0]), [mask.bit_length() - 1 for mask in masks]
        picked, follows = range(selection.place, selection.place + selection.spans), selection.follows
        checked = [CheckIndex(table.shape, d, wraps, name)(index) for d, index in zip(dims, indices, strict=True)]
        self.effects += checked
        picks = out.shape[picked.start : picked.stop]
        flat = [reshaped(expanded(index, tuple(picks)), (picks.numel(),)) for index in checked]
        order = [*follows[: picked.start], dims[0], *follows[picked.stop :]]
        value = with_axes(Take(tuple(dims))(sliced(table, selection.as_ranges()), *flat), order)
        self.enter(out, reshaped(value, tuple(out.shape)))
