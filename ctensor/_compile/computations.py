"""The graph's ops that compute. An op's operands have its result's number of dims, unless its docstring says not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctensor import _core
from ctensor._compile.graph import Op, Shape, Value
from ctensor._compile.views import with_axes
from ctensor._core import _C, DType, Primitive, Tensor, built_in_primitive
from ctensor._families import REDUCTION, dims_in


def broadcast(shapes: Sequence[Shape]) -> Shape:
    if shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    return tuple([max(sizes) if min(sizes) else 0 for sizes in zip(*shapes, strict=True)])


def collapsed(shape: Shape, dims: Sequence[int]) -> Shape:
    return tuple([1 if d in dims else size for d, size in enumerate(shape)])


def as_bits(dims: Sequence[int]) -> int:
    return sum(1 << d for d in dims)


class Typed(Op):
    """An op that is told its result's dtype."""

    result: DType

    def dtype(self, inputs: Sequence[Value]) -> DType:
        return self.result


class Map(Typed):
    """A pointwise op in `computed`. `numbers` has an entry for each operand: its value, or None for the next input."""

    def __init__(
        self, pointwise: _core.Pointwise, computed: DType, result: DType, numbers: tuple[float | None, ...]
    ) -> None:
        self.pointwise, self.computed, self.result, self.numbers = pointwise, computed, result, numbers

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return broadcast([x.shape for x in inputs]) if inputs else ()

    def key(self) -> object:
        return self.pointwise, self.computed, repr(self.numbers)  # repr tells 0 from 0.0 from -0.0

    def operands(self, inputs: Sequence[Any]) -> list[Any]:
        remaining = iter(inputs)
        return [next(remaining) if number is None else number for number in self.numbers]

    def run(self, *tensors: Tensor) -> Tensor:
        return self.pointwise.run(tuple(self.operands(tensors)), (self.computed,))

    def describe(self, names: Sequence[str]) -> str:
        return f"{self.pointwise.name}({', '.join(map(str, self.operands(names)))})"


class Copy(Typed):
    def __init__(self, result: DType) -> None:
        self.result = result

    def run(self, x: Tensor) -> Tensor:
        return x.to(self.result, copy=True)


class Fill(Typed):
    """A 0-d constant."""

    def __init__(self, number: float, result: DType) -> None:
        self.number, self.result = number, result

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return ()

    def key(self) -> object:
        return repr(self.number), self.result

    def run(self) -> Tensor:
        return _core.full((), self.number, dtype=self.result, device="cpu")


class AlongDims(Typed):
    """An op that works along `dims`. The other dims are a batch, whose members do not affect each other."""

    name: str
    dims: tuple[int, ...]
    collapses = True

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return collapsed(inputs[0].shape, self.dims) if self.collapses else inputs[0].shape

    def work(self, value: Value) -> int:
        return max(value.inputs[0].numel, value.numel)

    def describe(self, names: Sequence[str]) -> str:
        return f"{self.name}({', '.join(names)}, dims={self.dims})"


class Reduce(AlongDims):
    """`terms` is a ct_terms. Only a compound has any but plain ones."""

    def __init__(self, name: str, kind: int, dims: tuple[int, ...], result: DType, terms: int = _C.PLAIN_TERMS) -> None:
        self.name, self.kind, self.dims, self.result, self.terms = name, kind, dims, result, terms

    def run(self, x: Tensor) -> Tensor:
        return built_in_primitive(self.name).run((x,), (as_bits(self.dims), True, self.result))


class Along(AlongDims):
    """Result `part` of a statistic, a softmax, a scan or a normalisation, whose weight and bias have `dims` alone.

    `present` tells which of the primitive's operands are there. `line` is its ct_line_op and the constant for that, if
    it is one call of a line kernel.
    """

    def __init__(
        self,
        primitive: Primitive,
        params: tuple[Any, ...],
        present: tuple[bool, ...],
        part: int,
        result: DType,
        line: tuple[int, float] | None,
    ) -> None:
        self.primitive, self.params, self.present, self.part, self.result = primitive, params, present, part, result
        self.name, self.dims, self.collapses = primitive.name, dims_in(params[0]), primitive.family is REDUCTION
        self.line = line

    def run(self, *tensors: Tensor) -> Any:
        given = iter(tensors)
        operands = tuple([next(given) if is_there else None for is_there in self.present])
        return self.primitive.run_all(operands, self.params)[self.part]


class Locate(AlongDims):
    """The first extreme along one dim, which alone gets the gradient; or its position."""

    def __init__(self, name: str, gives_position: bool, dims: tuple[int, ...], result: DType) -> None:
        self.name, self.gives_position, self.dims, self.result = name, gives_position, dims, result
        self.kind = _C.MIN if name.endswith("min") else _C.MAX

    def found(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (x.min if self.kind == _C.MIN else x.max)(self.dims[0], keepdim=True)

    def run(self, x: Tensor) -> Tensor:
        return self.found(x)[self.gives_position]


class Matmul(Op):
    """`a @ b`, plus a bias if there is a third input."""

    def shape(self, inputs: Sequence[Value]) -> Shape:
        a, b = inputs[:2]
        return broadcast([(*a.shape[:-1], 1), (*b.shape[:-2], 1, b.shape[-1])])

    def work(self, value: Value) -> int:
        return value.numel * max(value.inputs[0].shape[-1], 1)

    def run(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        # A weight that the batch shares is a plain matrix to the kernel, and so is its bias a vector.
        if b.ndim > 2 and b.shape[:-2].numel() == 1:
            b = b.view(b.shape[-2:])
        if bias is not None and bias.numel() == (columns := bias.size(-1)) > 0:
            bias = bias.view(columns)
        return _core.matmul_add(a, b, bias, "matmul")


class Take(Op):
    """Picks by a vector of checked indices for each of `dims`. The picks lie along the first; the others become 1."""

    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims

    def shape(self, inputs: Sequence[Value]) -> Shape:
        sizes = list(collapsed(inputs[0].shape, self.dims))
        sizes[self.dims[0]] = inputs[1].shape[0]
        return tuple(sizes)

    def run(self, x: Tensor, *indices: Tensor) -> Tensor:
        if len(indices) == 1:
            return x.index_select(self.dims[0], indices[0])
        front = tuple(range(len(indices)))
        return x.movedim(self.dims, front)[indices][(slice(None), *[None] * (len(front) - 1))].movedim(front, self.dims)


def taken(x: Value, indices: dict[int, Value], at: int) -> Value:
    """Pick by `indices` into dim `at`. An index into a dim of size 1 is all zeros, and is dropped.

    So the result may have size 1 along `at`, and stand for its broadcast.
    """
    dims = tuple(sorted(d for d in indices if x.shape[d] != 1))
    if not dims:
        return x
    swap = {at: dims[0], dims[0]: at}
    return with_axes(Take(dims)(x, *[indices[d] for d in dims]), [swap.get(d, d) for d in range(len(x.shape))])


class CheckIndex(Op):
    """Raises as indexing `dim` of a tensor of `table` would. It stays when a rewrite drops the index."""

    has_effect = True

    def __init__(self, table: Shape, dim: int, wraps: bool, name: str) -> None:
        self.table, self.dim, self.wraps, self.name = table, dim, wraps, name

    def dtype(self, inputs: Sequence[Value]) -> DType:
        return _core.int64

    def run(self, index: Tensor) -> Tensor:
        params = (1 << self.dim,), self.table, self.wraps, self.name
        return built_in_primitive("locate").run((index,), params).expand(index.shape)

    def describe(self, names: Sequence[str]) -> str:
        return f"check_index({names[0]}, size={self.table[self.dim]})"


# Ops that the passes do not look into


class Declared(Typed):
    """An op that is told all about its result."""

    def __init__(self, position: int, sizes: Shape, result: DType, tracked: bool) -> None:
        self.position, self.sizes, self.result, self.tracked = position, sizes, result, tracked

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return self.sizes

    def is_tracked(self, inputs: Sequence[Value]) -> bool:
        return self.tracked


class Input(Declared):
    def work(self, value: Value) -> int:
        return 0

    def describe(self, names: Sequence[str]) -> str:
        return f"input {self.position}"


class Call(Op):
    """Any primitive, run whole. It gives a tuple of tensors, from which Pick takes one.

    Its first input is no tensor, but the numbers among the operands, and the params. The others may have any shapes.
    """

    has_effect = True

    def __init__(self, primitive: Primitive, is_tensor: tuple[bool, ...]) -> None:
        self.primitive, self.is_tensor = primitive, is_tensor

    def shape(self, inputs: Sequence[Value]) -> Shape:
        return (0,)

    def dtype(self, inputs: Sequence[Value]) -> DType:
        return _core.bool

    def run(self, arguments: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        (numbers, params), given = arguments, iter(tensors)
        operands = [next(given) if is_tensor else x for x, is_tensor in zip(numbers, self.is_tensor, strict=True)]
        return self.primitive.run_all(tuple(operands), params)

    def describe(self, names: Sequence[str]) -> str:
        return f"{self.primitive.name}({', '.join(names[1:])})"


class Pick(Declared):
    def run(self, results: tuple[Tensor, ...]) -> Tensor:
        return results[self.position]

    def describe(self, names: Sequence[str]) -> str:
        return f"result {self.position} of {names[0]}"


class Layout(Op):
    """Gives a value the dense `strides` that eager mode would, or with None, any that repeat no element.

    It copies only where the strides differ, or if the result must have memory of its own.
    """

    def __init__(self, strides: Shape | None, copies: bool = False) -> None:
        self.strides, self.copies = strides, copies

    def work(self, value: Value) -> int:
        return 0

    def key(self) -> object:
        return id(self) if self.copies else self.strides

    def run(self, x: Tensor) -> Tensor:
        return _core.laid_out(x, self.strides, self.copies)
