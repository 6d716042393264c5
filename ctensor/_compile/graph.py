"""An immutable graph of values. Each value is an op applied to earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, ClassVar

from ctensor._core import DType

Shape = tuple[int, ...]


class Op:
    """What a value is computed by. Its public attributes are its constructor's arguments, and never change."""

    has_effect: ClassVar[bool] = False  # it may raise or draw numbers, so it is never dropped, merged or reordered
    is_view: ClassVar[bool] = False

    def shape(self, inputs: Sequence[Value]) -> Shape:
        """Derive the result's shape, from the present inputs alone."""
        return inputs[0].shape

    def dtype(self, inputs: Sequence[Value]) -> DType:
        return inputs[0].dtype

    def is_tracked(self, inputs: Sequence[Value]) -> bool:
        return any(x.tracked for x in inputs)

    def work(self, value: Value) -> int:
        """Return the number of elements that are computed."""
        return 0 if self.is_view else value.numel

    def key(self) -> object:
        """Return what two ops of this class share exactly if they are the same."""
        return id(self) if self.has_effect else tuple(vars(self).values())

    def run(self, *tensors: Any) -> Any:
        """Compute the result with the ordinary kernel."""
        raise NotImplementedError

    def describe(self, names: Sequence[str]) -> str:
        attributes = [f"{name}={value}" for name, value in vars(self).items() if not name.startswith("_")]
        return f"{type(self).__name__.lower()}({', '.join([*names, *attributes])})"

    def __call__(self, *inputs: Value) -> Value:
        return Value(self, inputs)


class Value:
    """A tensor that the graph computes. It is `tracked` if a gradient flows back from it."""

    __slots__ = ("dtype", "inputs", "numel", "op", "shape", "tracked")

    def __init__(self, op: Op, inputs: tuple[Value, ...]) -> None:
        self.op, self.inputs = op, inputs
        self.shape, self.dtype = op.shape(inputs), op.dtype(inputs)
        self.tracked: bool = self.dtype.is_floating_point and op.is_tracked(inputs)
        self.numel: int = prod(self.shape)

    @property
    def work(self) -> int:
        return self.op.work(self)

    def key(self) -> tuple[object, ...]:
        return type(self.op), self.op.key(), self.inputs

    def with_inputs(self, inputs: tuple[Value, ...]) -> Value:
        return self if inputs == self.inputs else Value(self.op, inputs)


def in_order(roots: Iterable[Value], inputs_of: Callable[[Value], Sequence[Value]] | None = None) -> list[Value]:
    """List what `roots` depend on, each after its inputs. It does not recurse, since graphs can be deep."""
    order: list[Value] = []
    seen: set[Value] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            stack.append((value, True))
            stack += [(x, False) for x in reversed(inputs_of(value) if inputs_of else value.inputs) if x not in seen]
    return order


class Graph:
    """The values that the `outputs` and the `effects` need. Whatever else was traced is dead, and is left out."""

    def __init__(self, outputs: Sequence[Value], effects: Sequence[Value] = ()) -> None:
        self.outputs, self.effects = tuple(outputs), tuple(effects)
        self.values = in_order([*effects, *outputs])

    @property
    def work(self) -> int:
        return sum(value.work for value in self.values)

    def mapped(self, new: dict[Value, Value]) -> Graph:
        return Graph([new[value] for value in self.outputs], [new[value] for value in self.effects])
