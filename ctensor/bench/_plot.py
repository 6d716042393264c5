"""``--plot``: throughput against size, in a panel for each kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctensor.bench._errors import UsageError
from ctensor.bench._machine import Machine
from ctensor.bench._measure import Result
from ctensor.bench._workload import Workload

DEFAULT_KERNELS = ("sum", "add", "exp", "matmul")
_MAX_PANELS = 12
_ELEMENTS = [4**power for power in range(5, 14)]
_ENOUGH_BYTES = 128 << 20
_ENOUGH_SECONDS = 0.1


def new_figure(path: Path) -> Any:
    """An empty figure that can be saved as `path`, so that a mistake shows before the run. Raises UsageError."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise UsageError("--plot needs matplotlib (pip install matplotlib)") from None
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"--plot writes .png, .svg or .pdf, not {path.name}")
    return Figure(layout="constrained")


def _resized(row: Workload, elements: int) -> Workload:
    """A product becomes square. Anything else keeps its inner sizes, and so its kind of layout."""
    if row.kernel.fmas:
        return replace(row, layout=row.view, shape=(math.isqrt(elements),) * 2)
    return replace(row, layout=row.view, shape=(max(1, elements // math.prod(row.shape[1:])), *row.shape[1:]))


def at_each_size(workloads: Sequence[Workload]) -> list[Workload]:
    """The first row of each kernel, at growing sizes."""
    firsts: dict[str, Workload] = {}
    for row in workloads:
        firsts.setdefault(row.kernel.name, row)
    if len(firsts) > _MAX_PANELS:
        raise UsageError(f"--plot draws at most {_MAX_PANELS} kernels, and {len(firsts)} are selected")
    sized = (_resized(row, elements) for row in firsts.values() for elements in _ELEMENTS)
    return list({row.key: row for row in sized}.values())


def is_large_enough(result: Result) -> bool:
    """Whether the kernel's larger sizes would only cost time and memory."""
    return result.nbytes >= _ENOUGH_BYTES or max(t.median for t in result.timings.values()) >= _ENOUGH_SECONDS


def _draw_panel(axes: Any, results: Sequence[Result], machine: Machine, colours: dict[str, str]) -> None:
    row = results[-1].workload
    sizes = [math.prod(result.workload.shape) for result in results]
    for name in results[-1].timings:
        rates = [(result.flops or result.nbytes) / result.timings[name].median / 1e9 for result in results]
        label = {"vector": f"ctensor {machine.target}", "scalar": "ctensor scalar"}.get(name, name)
        axes.plot(sizes, rates, marker="o", markersize=3, color=colours[name], label=label)
    if results[-1].flops:
        peak, unit, label = machine.fma_gflops[row.dtype], "GFLOP/s", "FMA peak"
    else:
        peak, unit, label = results[-1].bandwidth(machine), "GB/s", "memory peak"
    axes.axhline(peak, color="grey", linestyle="--", label=label)
    title = ", ".join(filter(None, [row.kernel.name, row.dim_text and f"dim {row.dim_text}", row.dtype]))
    axes.set(xscale="log", ylim=(0, None), xlabel="elements", ylabel=unit, title=title)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


def draw(figure: Any, path: Path, results: Sequence[Result], machine: Machine, threads: int) -> None:
    """Draw a finished run, and save it. Raises UsageError."""
    panels: dict[str, list[Result]] = {}
    for result in results:
        panels.setdefault(result.workload.kernel.name, []).append(result)
    names = dict.fromkeys(["vector", *(name for result in results for name in result.timings)])
    colours = {name: f"C{i}" for i, name in enumerate(names)}
    columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure.set_size_inches(5 * columns, 3.5 * rows)
    figure.suptitle(f"{machine.cpu}, threads: {threads}")
    for place, panel in enumerate(panels.values(), 1):
        _draw_panel(figure.add_subplot(rows, columns, place), panel, machine, colours)
    try:
        figure.savefig(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
