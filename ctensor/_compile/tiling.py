"""Lays a kernel out for csrc/ops/fused/fused.c: the order of its axes, the size of a tile, and the scratch memory."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._compile.computations import Along, AlongDims, Locate, Map, Reduce, as_bits
from ctensor._compile.fusion import Kernel, Sets, domain, source_dims, source_of
from ctensor._compile.graph import Shape, Value
from ctensor._core import _C, DType

TILE_BYTES = 16 << 10  # of one value; see `_tile_bytes`
SHORTEST_ROW = 64  # elements along the fastest axis, which whole axes may not crowd out
MOST_PARTIALS = 1 << 19  # elements, for each reduction whose tiles may be added in any order

Axis = object  # the dims of different values that run together; None for a dim of size 1
Buffer = tuple[Shape, Sequence[int], DType]


class Place(NamedTuple):
    home: int
    at: float
    dtype: DType
    strides: Sequence[int]


class Step(NamedTuple):
    kind: int
    op: int
    dtype: DType
    dims: int
    terms: int
    constant: float
    streams: bool
    shape: list[int]
    axes: list[int]
    operands: list[Place]
    ahead: tuple[int, int, int, Sequence[int]] = (0, 0, 0, ())  # a ct_lookahead


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def reduced_dims(step: Value) -> tuple[int, ...]:
    return step.op.dims if isinstance(step.op, AlongDims) else ()


class Scratch:
    """Hands out the regions of a thread's scratch memory, the most recently freed first."""

    def __init__(self) -> None:
        self.size = 0
        self._sizes: dict[float, int] = {}
        self._free: list[float] = []

    def take(self, size: int) -> float:
        at = next((at for at in reversed(self._free) if self._sizes[at] >= size), None)
        if at is None:
            # An odd number of cache lines keeps the regions from competing for the same sets.
            at, self.size = self.size, self.size + _C.CACHE_LINE * (ceil_div(size, _C.CACHE_LINE) | 1)
            self._sizes[at] = size
        else:
            self._free.remove(at)
        return at

    def give_back(self, at: float) -> None:
        self._free.append(at)


class Tiling:
    """The plan of one kernel, for inputs with the given strides. The extension reads its public attributes.

    If `keeps_bits`, a sum along one dim has the bits of eager mode. `wanted` holds the strides that results must have.
    """

    def __init__(
        self, kernel: Kernel, inputs: dict[Value, Shape], wanted: dict[Value, Shape], keeps_bits: bool
    ) -> None:
        self._kernel, self._keeps_bits = kernel, keeps_bits
        self._reads = {step: [(source_of(x), source_dims(x)) for x in step.inputs] for step in kernel.steps}
        self._last_user = {source: step for step, reads in self._reads.items() for source, _ in reads}
        self.elements = max(prod(domain(step)) for step in kernel.steps)
        self._streams = _core._outgrows_cache(sum(x.numel * x.dtype.itemsize for x in (*inputs, *kernel.stored)))
        self._name_axes(inputs)
        self._order_axes({**inputs, **{x: wanted[x] for x in kernel.stored if x in wanted}})
        self._choose_tiles()
        self._choose_spans()

        self.inputs: list[Buffer] = [(x.shape, strides, x.dtype) for x, strides in inputs.items()]
        self.restaged = [self._restaged(x, strides) for x, strides in inputs.items()]
        self.results = [(x.shape, wanted.get(x) or self._dense(x, x.shape), x.dtype) for x in kernel.stored]
        self.partials: list[Buffer] = []
        buffers = [*(copy or given for copy, given in zip(self.restaged, self.inputs, strict=True)), *self.results]
        self._places = {
            x: Place(_C.IN_MEMORY, i, x.dtype, buffer[1])
            for i, (x, buffer) in enumerate(zip([*inputs, *kernel.stored], buffers, strict=True))
        }
        self._scratch = Scratch()
        self._costs: list[int] = []
        self.steps = [self._encode(step) for step in kernel.steps]
        self.axes = [(self._size[a], self._tile[a], self._span[a]) for a in self._tiled]
        self.scratch_bytes = self._scratch.size
        self._look_ahead()
        self.cost = min(sum(self._costs) * prod(ceil_div(self._span[a], self._tile[a]) for a in self._tiled), 1 << 60)

    def _name_axes(self, inputs: dict[Value, Shape]) -> None:
        sets = Sets()
        for step, reads in self._reads.items():
            for source, dims in reads:
                for d, source_dim in enumerate(dims if source in self._reads else ()):
                    if source_dim is not None:
                        sets.join((step, d), (source, source_dim))
        self._axes: dict[Value, list[Axis]] = {
            step: [None if size == 1 else sets.find((step, d)) for d, size in enumerate(domain(step))]
            for step in self._reads
        }
        self._size = {a: size for step in self._reads for a, size in zip(self._axes[step], domain(step), strict=True)}
        self._size[None] = 1
        # An input has the axes of the largest step that reads it. They are only a hint for its layout.
        for step in sorted(self._reads, key=lambda step: prod(domain(step))):
            for source, dims in self._reads[step]:
                if source in inputs:
                    along = dict(zip(dims, self._axes[step], strict=True))
                    self._axes[source] = [along.get(d) for d in range(len(source.shape))]

    def _order_axes(self, given: dict[Value, Shape]) -> None:
        """Follow the memory of the largest operand. If all are small, long axes go innermost, reduced ones first."""
        reduced = {self._axes[step][d] for step in self._reads for d in reduced_dims(step)}
        order = sorted(
            (a for a in self._size if a is not None),
            key=lambda a: (a not in reduced or self._size[a] < 4 * SHORTEST_ROW, -self._size[a]),
        )
        leader = max(given, key=lambda x: prod(n for n, s in zip(x.shape, given[x], strict=True) if s), default=None)
        if leader is not None and 8 * leader.numel > self.elements:
            pairs = zip(self._axes[leader], given[leader], leader.shape, strict=True)
            steps = {a: abs(stride) for a, stride, size in pairs if stride and size > 1}
            order.sort(key=lambda a: steps.get(a, 1 << 63))
        self._rank = {a: rank for rank, a in enumerate([*order, None])}  # 0 is innermost

    def _can_split(self, step: Value) -> bool:
        op = step.op
        is_plain = isinstance(op, Reduce) and op.kind != _C.PROD and (op.kind >= _C.MIN or op.result != _core.bool)
        return is_plain and step not in self._last_user

    def _tile_bytes(self) -> int:
        """A reduction costs much for each tile. Maps that wait for memory overlap with it better in small tiles."""
        if any(isinstance(step.op, AlongDims) for step in self._reads):
            return 2 * TILE_BYTES
        return TILE_BYTES // 4 if self._streams else TILE_BYTES

    def _choose_tiles(self) -> None:
        """An axis can be tiled if every step runs along it once, and none needs all of it at a time."""
        tiled, self._chunked = set(self._size) - {None} if len(self._reads) > 1 else set(), set()
        for step in self._reads:
            axes = self._axes[step]
            along = {axes[d] for d in reduced_dims(step)} - {None}
            tiled = {a for a in tiled if axes.count(a) == 1} - (set() if self._can_split(step) else along)
            is_sum = isinstance(step.op, Reduce) and step.op.kind <= _C.MEAN and step.dtype.is_floating_point
            if self._keeps_bits and is_sum and len(along) == 1:
                self._chunked |= along
        # A sum along one dim keeps its bits if it is split into chunks.
        self._tile = {a: min(size, _C.CHUNK) if a in tiled else size for a, size in self._size.items()}
        free = sorted(tiled - self._chunked, key=self._rank.__getitem__)
        fixed = max(prod(self._tile[a] for a in self._axes[step] if a not in free) for step in self._reads)
        room = self._tile_bytes() // max(4, *(step.dtype.itemsize for step in self._reads)) // fixed
        for a in free:
            size, most = self._size[a], max(room, SHORTEST_ROW if self._rank[a] == 0 else 1)
            even = ceil_div(size, ceil_div(size, most))
            self._tile[a] = size if size <= most * 3 // 2 else ceil_div(even, 16) * 16 if even > 16 else even
            room //= self._tile[a]
        self._tiled = sorted((a for a in tiled if self._tile[a] < self._size[a]), key=self._rank.__getitem__)

    def _split_axes(self, step: Value) -> list[Axis]:
        return [self._axes[step][d] for d in reduced_dims(step) if self._axes[step][d] in self._tiled]

    def _choose_spans(self) -> None:
        """A task is one tile, unless that would leave too many partial results."""
        self._span = dict(self._tile)
        for step in self._reads:
            split = self._split_axes(step)
            while loose := [a for a in split if a not in self._chunked and self._spans(a) > 2]:
                if step.numel * prod(map(self._spans, split)) <= min(MOST_PARTIALS, self.elements // 64):
                    break
                self._span[max(loose, key=self._spans)] *= 2

    def _spans(self, axis: Axis) -> int:
        return ceil_div(self._size[axis], self._span[axis])

    def _dense(self, x: Value, sizes: Sequence[int]) -> list[int]:
        strides, step = [0] * len(sizes), 1
        for d in sorted(reversed(range(len(sizes))), key=lambda d: self._rank[self._axes[x][d]]):
            strides[d], step = step, step * sizes[d]
        return strides

    def _restaged(self, x: Value, strides: Shape) -> Buffer | None:
        """A small input is read many times over, so it is first copied if it does not run along the fastest axis."""
        lags = any(
            self._rank[a] == 0 and stride not in (0, 1) for a, stride in zip(self._axes[x], strides, strict=True)
        )
        return (x.shape, self._dense(x, x.shape), x.dtype) if lags and 8 * x.numel <= self.elements else None

    def _is_streamed(self, x: Value) -> bool:
        return self._streams and self._places[x].home == _C.IN_MEMORY and x not in self._last_user

    def _run_of(self, x: Value) -> tuple[int, list[int]] | None:
        """Return the bytes of a tile of `x` and its strides along the tiled axes, if each tile follows the last."""
        place, size = self._places[x], x.dtype.itemsize
        along = {a: stride * size for a, stride, n in zip(self._axes[x], place.strides, x.shape, strict=True) if n > 1}
        if place.home != _C.IN_MEMORY or self._is_streamed(x) or 8 * x.numel <= self.elements or not self._tiled:
            return None
        for a in sorted(along, key=along.__getitem__):
            if along[a] == size:
                size *= self._tile[a]
            if a == self._tiled[0]:
                return (size, [along.get(a, 0) for a in self._tiled]) if size == along[a] * self._tile[a] else None
        return None

    def _look_ahead(self) -> None:
        """Share the next tile of each large buffer out among some of the maps, by the time that they take."""
        runs = [(place, run) for x, place in self._places.items() if (run := self._run_of(x))]
        carriers: list[list[int]] = [[] for _ in runs]
        maps = [i for i, step in enumerate(self.steps) if step.kind == _C.MAP_STEP and runs]
        for i in sorted(maps, key=lambda i: -self._costs[i]):
            min(carriers, key=lambda steps: sum(self._costs[k] for k in steps)).append(i)
        for (place, (size, strides)), steps in zip(runs, carriers, strict=True):
            done = 0
            for i in sorted(steps):
                share = size * self._costs[i] // sum(self._costs[k] for k in steps)
                elements = prod(self._tile[a] for a in self._axes[self._kernel.steps[i]])
                ahead = int(place.at), _C.PACE_UNIT * share // elements, size + done, strides
                self.steps[i], done = self.steps[i]._replace(ahead=ahead), done + share

    def _in_scratch(self, step: Value, dtype: DType, reusable: Sequence[Place] = ()) -> Place:
        sizes = [1 if n == 1 else self._tile[a] for a, n in zip(self._axes[step], step.shape, strict=True)]
        strides = [0 if n == 1 else stride for n, stride in zip(step.shape, self._dense(step, sizes), strict=True)]
        same = next((place for place in reusable if place[2:] == (dtype, strides)), None)
        return same or Place(_C.IN_SCRATCH, self._scratch.take(prod(sizes) * dtype.itemsize), dtype, strides)

    def _encode(self, step: Value) -> Step:
        op, axes, shape = step.op, self._axes[step], domain(step)
        operands: list[Any] = []
        for source, dims in self._reads[step]:
            place = self._places[source]
            operands.append(place._replace(strides=[0 if d is None else place.strides[d] for d in dims]))
        ending = [
            place
            for (source, _), place in zip(self._reads[step], operands, strict=True)
            if self._last_user[source] is step and place.home == _C.IN_SCRATCH
        ]
        if step not in self._places:
            # A map may overwrite an operand that it reads in one way only.
            once = [place for place in ending if all(other == place or other.at != place.at for other in ending)]
            self._places[step] = self._in_scratch(step, step.dtype, once if isinstance(op, Map) else ())
        result = self._places[step]

        kind, code, dtype, constant, cost = _C.COPY_STEP, 0, step.dtype, 0.0, 1
        if isinstance(op, Map):
            kind, dtype = _C.MAP_STEP, op.computed
            code, cost, number_dtype = op.pointwise.describe(dtype)
            operands = [
                x if isinstance(x, Place) else Place(_C.IN_PLACE, x, number_dtype, [0] * len(shape))
                for x in op.operands(operands)
            ]
        elif isinstance(op, Along) and op.line is not None:
            kind, (code, constant), cost = _C.LINE_RESULT_STEP if op.collapses else _C.LINE_STEP, op.line, 6
        elif isinstance(op, Locate):
            kind, code = _C.LOCATE_STEP, op.kind
            if not op.gives_position:  # the first of -0 and +0 is found by its position
                operands.append(self._in_scratch(step, _core.int64))
                self._scratch.give_back(operands[-1].at)
        elif isinstance(op, Reduce):
            kind, code = _C.SPLIT_REDUCE_STEP if self._split_axes(step) else _C.REDUCE_STEP, op.kind
            operands[1:1] = self._partial_places(step, op) if kind == _C.SPLIT_REDUCE_STEP else []
        self._costs.append(cost * prod(self._tile[a] for a in axes))
        for at in {place.at for place in ending} - ({result.at} if result.home == _C.IN_SCRATCH else set()):
            self._scratch.give_back(at)

        order = sorted(range(len(shape)), key=lambda d: -self._rank[axes[d]])
        return Step(
            kind,
            code,
            dtype,
            as_bits([order.index(d) for d in reduced_dims(step)]),
            op.terms if isinstance(op, Reduce) else _C.PLAIN_TERMS,
            constant,
            self._is_streamed(step),
            [shape[d] for d in order],
            [self._tiled.index(axes[d]) if axes[d] in self._tiled else _C.WHOLE for d in order],
            [place._replace(strides=[place.strides[d] for d in order]) for place in (result, *operands)],
        )

    def _partial_places(self, step: Value, op: Reduce) -> list[Place]:
        if op.kind <= _C.MEAN:
            dtype = _core.float64 if step.dtype.is_floating_point else _core.int64
        else:
            dtype = _core.compute_dtype(step.dtype)
        split = self._split_axes(step)
        shape = tuple(self._spans(a) if a in split else n for a, n in zip(self._axes[step], step.shape, strict=True))
        self.partials.append((shape, self._dense(step, shape), dtype))
        number = len(self.inputs) + len(self.results) + len(self.partials) - 1
        for_tile = self._in_scratch(step, dtype)
        self._scratch.give_back(for_tile.at)
        return [Place(_C.IN_MEMORY, number, dtype, self.partials[-1][1]), for_tile]
