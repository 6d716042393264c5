"""The report as text: a heading, a table that grows row by row, and a summary."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from ctensor.bench._libraries import Library
from ctensor.bench._machine import Machine
from ctensor.bench._measure import Result
from ctensor.bench._workload import Workload

_GAP = "  "


def _figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def format_seconds(seconds: float) -> str:
    """A duration in the unit that suits it."""
    for unit, scale in (("ns", 1e9), ("us", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{_figure(seconds * scale)} {unit}"
    return f"{_figure(seconds)} s"


def _ratio(value: float) -> str:
    return f"{value:.{2 if value < 0.995 else 1 if value < 99.95 else 0}f}x"


def count(number: int, noun: str) -> str:
    """A number and its noun, in the plural if need be."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _describe(workload: Workload) -> list[str]:
    return [workload.kernel.name, workload.layout, workload.shape_text, workload.dim_text]


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def listing(workloads: Sequence[Workload]) -> str:
    """The rows that would run."""
    rows = [["family", "kernel", "layout", "shape", "dim", "dtype"]]
    rows += [[w.kernel.family, *_describe(w), w.dtype] for w in workloads]
    widths = _widths(rows)
    return "\n".join(_GAP.join(map(str.ljust, row, widths)).rstrip() for row in rows)


def heading(machine: Machine, libraries: Sequence[Library], workloads: Sequence[Workload]) -> str:
    """What is measured, and on what."""
    cache = f", {machine.cache_bytes / 2**20:g} MiB cache" if machine.cache_bytes else ""
    dtypes = [w.dtype for w in workloads]
    lines = {
        "CPU": f"{machine.cpu} ({machine.platform}{cache})",
        "Target": f"{machine.target} (available: {', '.join(machine.available_targets)})",
        "Memory": f"{_figure(machine.read_gb_per_second)} GB/s read, {_figure(machine.copy_gb_per_second)} GB/s copy,"
        f" measured over {machine.bandwidth_buffer_bytes >> 20} MiB; rows that fit in the cache can go faster",
        "FMA": ", ".join(f"{_figure(rate)} GFLOP/s in {dtype}" for dtype, rate in machine.fma_gflops.items()),
        "Running": ", ".join(f"{lib.name} {lib.version} on {count(lib.threads, 'thread')}" for lib in libraries),
        "Data": statistics.mode(dtypes) + (" unless the kernel or layout implies otherwise" * (len(set(dtypes)) > 1)),
        "Figures": "median time per call; a ratio above 1 means that vector mode is faster",
    }
    return "\n".join(f"{label:9}{text}" for label, text in lines.items())


class Table:
    """Lines of a table whose columns are sized in advance, so that each row can be shown when it is ready."""

    def __init__(self, workloads: Sequence[Workload], peers: Sequence[str], machine: Machine, colour: bool) -> None:
        self._machine = machine
        self._peers = peers
        self._colour = colour
        self._labels = ["kernel", "layout", "shape", "dim"]
        self._label_widths = _widths([self._labels, *map(_describe, workloads)])
        self._columns = [("scalar", 7), ("vector", 7), ("ratio", 5), ("GB/s", 5), ("of peak", 9)]
        for peer in peers:
            self._columns += [(peer, 7), ("ratio", 5)]
        self._columns += [("spread", 6), ("bits", 4)]

    def _line(self, labels: Sequence[str], figures: Sequence[str]) -> str:
        right = (figure.rjust(width) for figure, (_, width) in zip(figures, self._columns, strict=True))
        return _GAP.join([*map(str.ljust, labels, self._label_widths), *right])

    def _styled(self, text: str, code: int) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text

    def header(self) -> str:
        """The column titles."""
        return self._styled(self._line(self._labels, [title for title, _ in self._columns]), 1)

    def row(self, result: Result) -> str:
        """One measured row."""
        times = {name: format_seconds(timing.median) for name, timing in result.timings.items()}
        figures = [times["scalar"], times["vector"], _ratio(result.speedup("scalar")), _figure(result.gb_per_second)]
        figures.append("{:.0%} {}".format(*result.peak(self._machine)))
        for peer in self._peers:
            figures += [times[peer], _ratio(result.speedup(peer))] if peer in times else ["-", "-"]
        figures.append(f"{max(timing.spread for timing in result.timings.values()):.0%}")
        line = self._line(_describe(result.workload), [*figures, "same" if result.same_bits else "DIFF"])
        return line if result.same_bits else self._styled(line, 31)


def summary(results: Sequence[Result], peers: Sequence[str]) -> str:
    """The geometric mean of each ratio column, and the verdict on the bits."""
    lines = []
    for name in ("scalar", *peers):
        if ratios := [result.speedup(name) for result in results if name in result.timings]:
            lines.append(
                f"Vector mode runs at {_ratio(statistics.geometric_mean(ratios))} the speed of"
                f" {'scalar mode' if name == 'scalar' else name}"
                f" (geometric mean of {count(len(ratios), 'row')},"
                f" from {_ratio(min(ratios))} to {_ratio(max(ratios))})."
            )
    if differing := sum(not result.same_bits for result in results):
        lines.append(f"Scalar and vector mode gave DIFFERENT BITS in {count(differing, 'row')}: a bug in ctensor.")
    else:
        lines.append("Scalar and vector mode gave the same bits in every row.")
    return "\n".join(lines)
