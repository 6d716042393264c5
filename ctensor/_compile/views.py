"""The graph's views. Every one but Axes and Reshape keeps the number of dims, so that a dim keeps its number."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor._compile.graph import Op, Shape, Value
from ctensor._core import Tensor, built_in_primitive


class View(Op):
    is_view = True


class Axes(View):
    """Dim d of the result is the input's dim `order[d]`, or is new if that is None. Dims left out have size 1."""

    def __init__(self, order: Sequence[int | None]) -> None:
        self.order = tuple(order)

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return tuple([1 if d is None else inputs[0].shape[d] for d in self.order])

    def run(self, x: Tensor) -> Tensor:
        return built_in_primitive("axes").run((x,), (self.order,))


class Resizing(View):
    def __init__(self, sizes: Shape) -> None:
        self.sizes = sizes

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return self.sizes


class Expand(Resizing):
    def run(self, x: Tensor) -> Tensor:
        return x.expand(self.sizes)


class Reshape(Resizing):
    def run(self, x: Tensor) -> Tensor:
        return x.reshape(self.sizes)


def as_slice(indices: range) -> slice:
    return slice(indices.start, indices.stop if indices.stop >= 0 else None, indices.step) if indices else slice(0, 0)


class Slice(View):
    def __init__(self, ranges: Sequence[range]) -> None:
        self.ranges = tuple(ranges)
        self.slices = tuple(map(as_slice, ranges))

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return tuple(map(len, self.ranges))

    def key(self) -> object:
        return self.ranges

    def run(self, x: Tensor) -> Tensor:
        return x[self.slices]

    def describe(self, names: Sequence[str]) -> str:
        parts = [
            f"{s.start}:{'' if s.stop is None else s.stop}{'' if s.step == 1 else f':{s.step}'}" for s in self.slices
        ]
        return f"{names[0]}[{', '.join(parts)}]"


class Detach(View):
    def is_tracked(self, inputs: Sequence[Value]) -> bool:
        return False

    def run(self, x: Tensor) -> Tensor:
        return x.detach()


# These make a view only where it changes something.


def with_axes(x: Value, order: Sequence[int | None]) -> Value:
    if isinstance(x.op, Axes):
        order, x = [None if d is None else x.op.order[d] for d in order], x.inputs[0]
    keeps = [d == i or (d is None and x.shape[i : i + 1] == (1,)) for i, d in enumerate(order)]
    return x if len(order) == len(x.shape) and all(keeps) else Axes(order)(x)


def with_rank(x: Value, ndim: int) -> Value:
    return x if len(x.shape) == ndim else with_axes(x, [*[None] * (ndim - len(x.shape)), *range(len(x.shape))])


def expanded(x: Value, shape: Shape) -> Value:
    x = with_rank(x, len(shape))
    return x if x.shape == shape else Expand(shape)(x.inputs[0] if isinstance(x.op, Expand) else x)


def reshaped(x: Value, shape: Shape) -> Value:
    if isinstance(x.op, Reshape):
        x = x.inputs[0]
    long_dims = [d for d, size in enumerate(x.shape) if size != 1]
    if [x.shape[d] for d in long_dims] != [size for size in shape if size != 1]:
        return Reshape(shape)(x)
    remaining = iter(long_dims)
    return with_axes(x, [None if size == 1 else next(remaining) for size in shape])


def sliced(x: Value, ranges: Sequence[range]) -> Value:
    if isinstance(x.op, Slice):
        ranges, x = [first[as_slice(then)] for first, then in zip(x.op.ranges, ranges, strict=True)], x.inputs[0]
    return x if all(indices == range(size) for indices, size in zip(ranges, x.shape, strict=True)) else Slice(ranges)(x)


def behind_views(value: Value) -> Value:
    while value.op.is_view:
        value = value.inputs[0]
    return value
