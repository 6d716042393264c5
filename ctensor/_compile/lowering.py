"""Turns the steps of a tape into a graph. A primitive that the graph has no op for is run whole."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count
from math import prod
from typing import Any, NamedTuple

from ctensor import _core, _families
from ctensor._compile.computations import (
    Along,
    Call,
    CheckIndex,
    Copy,
    Fill,
    Input,
    Layout,
    Locate,
    Map,
    Matmul,
    Pick,
    Reduce,
    Take,
)
from ctensor._compile.graph import Shape, Value
from ctensor._compile.views import Detach, expanded, reshaped, sliced, with_axes, with_rank
from ctensor._core import _C, DType, Pointwise, Slot, Step, Tape, Tensor

REDUCTIONS = {"sum": _C.SUM, "mean": _C.MEAN, "prod": _C.PROD, "amin": _C.MIN, "amax": _C.MAX}
SCANS = ("cumsum", "cumprod", "logcumsumexp", "cummax", "cummin")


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


def as_in_eager_mode(value: Value, x: Tensor) -> Value:
    """Give a value the strides of `x` if those are dense, and no repeats that `x` lacks."""
    geometry = Geometry.of(x)
    if isinstance(value.op, Input | Layout) or (0 in geometry.strides and not geometry.is_dense):
        return value
    return Layout(geometry.strides if geometry.is_dense else None)(value)


class Lowering:
    """Knows the value of each slot.

    The slots in `held` will be in the user's hands. If one has a gradient, later steps must read that very tensor, or
    its hooks and `grad` would miss them. With `builds_in_numbers`, numbers are constants and not inputs.
    """

    def __init__(self, tape: Tape, held: Collection[int] = (), builds_in_numbers: bool = False) -> None:
        self.effects: list[Value] = []
        self.tensors: dict[int, Value] = {}  # the inputs, by their positions on the tape
        self.numbers: dict[tuple[int, DType], Value] = {}
        self.arguments: dict[int, Value] = {}
        self._tape, self._builds_in_numbers, self._serial = tape, builds_in_numbers, count()
        self._values: dict[Slot, Value] = {}
        self._unchecked: dict[Slot, tuple[int, Step]] = {}  # positions that a lowered gather does without
        for position, step in enumerate(tape.steps):
            if step.primitive.family is _families.LOCATE:
                self._unchecked[step.results[0]] = position, step
                continue
            for slot, value in zip(step.results, self._lowered(step) or self._whole(position, step), strict=True):
                if slot.index in held and slot.real is not None:
                    continue  # a view of a real tensor, which is then an input
                is_barrier = slot.index in held and slot.tracked
                self._values[slot] = as_in_eager_mode(value, slot.tensor) if is_barrier else value

    def inputs(self) -> list[Value]:
        """List the inputs in the order in which a program takes them."""
        return [*self.tensors.values(), *self.numbers.values(), *self.arguments.values()]

    def value(self, slot: Slot) -> Value:
        if slot in self._unchecked:
            (self._values[slot],) = self._whole(*self._unchecked.pop(slot))
        if slot not in self._values:
            x = slot.tensor if slot.real is None else slot.real
            given = Input(next(self._serial), tuple(x.shape), x.dtype, slot.tracked)()
            self._values[slot] = self.tensors[slot.index] = given
        return self._values[slot]

    def result(self, slot: Slot) -> Value:
        return as_in_eager_mode(self.value(slot), slot.tensor)

    def _operand(self, step: Step, slot: Slot) -> Value:
        value = self.value(slot)
        return Detach()(value) if value.tracked and not (step.is_recorded and step.primitive.outputs) else value

    def _number(self, position: int, dtype: DType) -> Value:
        if self._builds_in_numbers:
            return Fill(self._tape.numbers[position], dtype)()
        if (position, dtype) not in self.numbers:
            self.numbers[position, dtype] = Input(next(self._serial), (), dtype, False)()
        return self.numbers[position, dtype]

    def _whole(self, position: int, step: Step) -> list[Value]:
        tensors = [as_in_eager_mode(self._operand(step, x), x.tensor) for x in step.operands if isinstance(x, Slot)]
        self.arguments[position] = Input(next(self._serial), (0,), _core.bool, False)()
        is_tensor = tuple([isinstance(x, Slot) for x in step.operands])
        call = Call(step.primitive, is_tensor)(self.arguments[position], *tensors)
        self.effects.append(call)
        return [Pick(i, tuple(y.tensor.shape), y.tensor.dtype, y.tracked)(call) for i, y in enumerate(step.results)]

    def _lowered(self, step: Step) -> list[Value] | None:
        primitive, params, out = step.primitive, step.params, step.results[0].tensor
        shape = tuple(out.shape)
        if isinstance(primitive, Pointwise):
            return self._map(step, primitive, out)
        if primitive.name == "fill":
            return [expanded(self._number(step.operands[0], out.dtype), shape)]
        if primitive.family is _families.GATHER:
            return self._gather(step, shape)
        inputs = [self._operand(step, x) for x in step.operands if isinstance(x, Slot) and x not in self._unchecked]
        x = inputs[0]
        if primitive.family is _families.REDUCTION:
            kept = _families.REDUCTION.source_dims(x.shape, shape, *params)
            return [with_axes(value, kept) for value in self._reduction(step, x)]
        if primitive.name in (*_core.LINE_KERNELS, *SCANS) or primitive.name in ("layer_norm", "rms_norm"):
            return self._along(step, params, inputs)
        match primitive.name:
            case "alias" | "detach":
                return [x]
            case "copy":
                return [Copy(out.dtype)(x)]
            case "axes":
                return [with_axes(x, params[0])]
            case "expand":
                return [expanded(x, shape)]
            case "reshape":
                return [reshaped(x, shape)]
            case "slice":
                return [reshaped(sliced(x, params[0].as_ranges()), shape)]
            case "matmul" if not (params[0] and params[1]):  # two vectors are summed in an order of their own
                return [_matmul(*inputs)]
        return None

    def _map(self, step: Step, pointwise: Pointwise, out: Tensor) -> list[Value] | None:
        (computed,) = step.params
        if (
            pointwise.domain_name == "division"
            and not computed.is_floating_point
            and isinstance(step.operands[1], Slot)
        ):
            return None  # it must see every divisor
        numbers, inputs = [], []
        for x in step.operands:
            is_constant = self._builds_in_numbers and not isinstance(x, Slot)
            numbers.append(self._tape.numbers[x] if is_constant else None)
            if not is_constant:
                value = (
                    self._operand(step, x) if isinstance(x, Slot) else self._number(x, pointwise.describe(computed)[2])
                )
                inputs.append(with_rank(value, out.ndim))
        return [Map(pointwise, computed, out.dtype, tuple(numbers))(*inputs)]

    def _reduction(self, step: Step, x: Value) -> list[Value]:
        """Return the results with the reduced dims kept, or none."""
        name, dims, results = step.primitive.name, _families.dims_in(step.params[0]), step.results
        if name in REDUCTIONS and not (name == "prod" and x.tracked):  # no kernel holds the scans of its rule
            return [Reduce(name, REDUCTIONS[name], dims, results[0].tensor.dtype)(x)]
        if name in ("min", "max", "argmin", "argmax") and dims:
            return [Locate(name, y is results[-1], dims, y.tensor.dtype)(x) for y in results]
        if name in _core.LINE_KERNELS and len(results) == 1:
            return self._along(step, (step.params[0], True, *step.params[2:]), [x])
        return []

    def _along(self, step: Step, params: tuple[Any, ...], inputs: list[Value]) -> list[Value]:
        kernel = _core.LINE_KERNELS.get(step.primitive.name)
        line = None if kernel is None else (kernel, params[3] if len(params) > 3 else 0.0)
        present = tuple([x is not None for x in step.operands])
        return [
            Along(step.primitive, params, present, part, y.tensor.dtype, line)(*inputs)
            for part, y in enumerate(step.results)
        ]

    def _gather(self, step: Step, shape: Shape) -> list[Value] | None:
        """The indices broadcast to the result's dims from `place` on. `follows` has the table's dim for the rest."""
        (selection,), (table_slot, positions) = step.params, step.operands
        if not selection.picks_slices or positions not in self._unchecked:
            return None
        _, locate = self._unchecked[positions]
        masks, _, wraps, name = locate.params
        table, dims = self._operand(step, table_slot), [mask.bit_length() - 1 for mask in masks]
        checked = [
            CheckIndex(table.shape, d, wraps, name)(self.value(index))
            for d, index in zip(dims, locate.operands, strict=True)
        ]
        self.effects += checked
        start, stop, follows = selection.place, selection.place + selection.spans, selection.follows
        flat = [reshaped(expanded(index, shape[start:stop]), (prod(shape[start:stop]),)) for index in checked]
        picks = Take(tuple(dims))(sliced(table, selection.as_ranges()), *flat)
        return [reshaped(with_axes(picks, [*follows[:start], dims[0], *follows[stop:]]), shape)]


def _matmul(a: Value, b: Value, *bias: Value) -> Value:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    has_rows, has_columns = len(a.shape) > 1, len(b.shape) > 1
    b = b if has_columns else with_axes(b, [0, None])
    ndim = max(len(a.shape), len(b.shape))
    kept = [d for d in range(ndim) if (d != ndim - 2 or has_rows) and (d != ndim - 1 or has_columns)]
    inserted = [kept.index(d) if d in kept else None for d in range(ndim)]
    addends = [with_axes(with_rank(x, len(kept)), inserted) for x in bias]
    return with_axes(Matmul()(with_rank(a, ndim), with_rank(b, ndim), *addends), kept)
