"""Look for cliffs: layouts that cost far more per element than their neighbour, and ops that a second thread slows.

    python bench/cliffs.py [widths] [strides] [ranks] [threads] [--only TEXT] [--all]

Each line is a series of nanoseconds per element. Without --all, only the series that have a cliff are shown.
"""

from __future__ import annotations

import argparse
import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import ctensor as ct

Call = Callable[[], object]
Op = Callable[[ct.Tensor], Call]  # prepares a call on an input

ELEMENTS = 1 << 18
CLIFF = 3.0
THREAD_CLIFF = 1.15  # just above the noise
FLOATS = (ct.float32, ct.float64)
DTYPES = (*FLOATS, ct.int32, ct.int64, ct.uint8)


class Point(NamedTuple):
    """One input of a series."""

    label: str
    make: Callable[[ct.dtype], ct.Tensor]
    threads: int = 1


def along(name: str, dim: int) -> Op:
    return lambda x: partial(getattr(x, name), dim)


def times_slice(dim: int) -> Op:
    return lambda x: partial(ct.mul, x, x.narrow(dim, 0, 1).contiguous())


def copy(x: ct.Tensor) -> Call:
    return partial(x.clone, memory_format=ct.contiguous_format)


def ops_for(dtype: ct.dtype) -> dict[str, Op]:
    """Give one op of each driver, along the first dim and along the last."""
    names = ["sum", "amax", "argmax", "cumsum", *(["var", "softmax", "logcumsumexp"] if dtype in FLOATS else [])]
    ops = {f"{name}({dim})": along(name, dim) for name in names for dim in (0, -1)}
    ops |= {"x * first row": times_slice(0), "x * first column": times_slice(-1)}
    ops["copy"] = copy
    ops["transposed copy"] = lambda x: copy(x.transpose(0, -1))
    ops["copy from transposed"] = lambda x: copy(x.transpose(0, -1).contiguous().transpose(0, -1))
    return ops


def filled(shape: tuple[int, ...], dtype: ct.dtype) -> ct.Tensor:
    return ct.randn(shape, dtype=dtype) if dtype in FLOATS else ct.randint(100, shape, dtype=dtype)


def window(rows: int, width: int, gap: int, dtype: ct.dtype) -> ct.Tensor:
    return filled((rows, width + gap), dtype)[:, :width]


def widths() -> Iterator[tuple[str, list[Point]]]:
    for title, gap in ("dense rows", 0), ("rows with gaps", 3):
        yield title, [Point(f"{w}", partial(window, ELEMENTS // w | 1, w, gap)) for w in range(1, 131)]


def strides() -> Iterator[tuple[str, list[Point]]]:
    for side in (1 << power for power in range(8, 12)):
        yield f"square near {side}", [Point(f"{n}", partial(filled, (n, n))) for n in (side - 24, side, side + 24)]
    for step in (1 << power for power in (10, 14)):
        gaps = (step - 64 - 24, step - 64, step - 64 + 24)
        yield f"64 columns of {step}", [Point(f"{64 + gap}", partial(window, 1024, 64, gap)) for gap in gaps]


def ranks() -> Iterator[tuple[str, list[Point]]]:
    def point(shape: tuple[int, ...], order: Callable[[int], list[int]]) -> Point:
        return Point("x".join(map(str, shape)), lambda dtype: filled(shape, dtype).permute(order(len(shape))))

    middles = [(2025,), (45, 45), (9, 25, 9), (9, 5, 5, 9)]  # the outer sizes stay, or this would be a sweep of widths
    shapes = [(11, *middle, 12) for middle in middles]
    orders: dict[str, Callable[[int], list[int]]] = {
        "in order": lambda rank: [*range(rank)],
        "reversed": lambda rank: [*range(rank)][::-1],
        "rotated": lambda rank: [*range(1, rank), 0],
        "shuffled": lambda rank: [*range(1, rank, 2), *range(0, rank, 2)],
    }
    for title, order in orders.items():
        yield f"dims {title}", [point(shape, order) for shape in shapes]


def threads() -> Iterator[tuple[str, list[Point]]]:
    for half_powers, width in itertools.product(range(26, 43), (10, 300)):
        shape = (math.isqrt(1 << half_powers) // width, width)
        yield f"{shape[0]}x{width}", [Point(f"{count} threads", partial(filled, shape), count) for count in (1, 2)]


SWEEPS = {sweep.__name__: sweep for sweep in (widths, strides, ranks, threads)}


def cost(op: Op, x: ct.Tensor, thread_count: int, calls: int) -> float:
    """Give the best nanoseconds per element of some calls."""
    ct.set_num_threads(thread_count)
    call, best = op(x), math.inf
    for _ in range(calls):
        start = time.perf_counter_ns()
        call()
        best = min(best, time.perf_counter_ns() - start)
    return best / x.numel()


def is_cliff(points: list[Point], costs: list[float], i: int) -> bool:
    before, after = costs[i : i + 2]
    if points[i + 1].threads > points[i].threads:
        return after > THREAD_CLIFF * before
    return max(before, after) > CLIFF * min(before, after)


def measure(op: Op, points: list[Point], inputs: list[ct.Tensor]) -> tuple[list[float], list[int]]:
    """Give a series' costs, and where its cliffs are. A cliff must survive a longer look."""
    costs = [cost(op, x, point.threads, 3 * point.threads) for point, x in zip(points, inputs, strict=True)]
    for i in [*range(len(points) - 1)] * 3:
        for k in (i, i + 1) if is_cliff(points, costs, i) else ():
            costs[k] = min(costs[k], cost(op, inputs[k], points[k].threads, 20))
    return costs, [i for i in range(len(points) - 1) if is_cliff(points, costs, i)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sweeps", nargs="*", default=list(SWEEPS), help=f"any of {', '.join(SWEEPS)}")
    parser.add_argument("--only", default="", help="the series whose name holds this text")
    parser.add_argument("--all", action="store_true", help="show every point of every series")
    options = parser.parse_args()
    for sweep in options.sweeps:
        pairs = found = 0
        for (title, points), dtype in itertools.product(SWEEPS[sweep](), DTYPES):
            prefix = f"{title}, {str(dtype).split('.')[-1]}"
            ops = {name: op for name, op in ops_for(dtype).items() if options.only in f"{prefix} {name}"}
            inputs = [point.make(dtype) for point in points] if ops else []
            for name, op in ops.items():
                costs, cliffs = measure(op, points, inputs)
                pairs, found = pairs + len(points) - 1, found + len(cliffs)
                shown = range(len(points)) if options.all else sorted({*cliffs, *(i + 1 for i in cliffs)})
                if shown:
                    print(f"{prefix} {name}:", *(f" {points[i].label}: {costs[i]:.2f}" for i in shown), flush=True)
        print(f"{sweep}: {found} cliffs between {pairs} pairs of neighbours")


if __name__ == "__main__":
    main()
