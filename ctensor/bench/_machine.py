"""What the benchmark runs on: the CPU, its cache and the speed of its memory and its FMAs."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ctensor as ct
from ctensor._core import _spin_fmas
from ctensor._runtime.targets import available_targets, current_target, devectorize, use_target
from ctensor.bench._timing import Contestant, race
from ctensor.bench._workload import FLOATS

_MIN_BUFFER_BYTES = 256 << 20
_MAX_BUFFER_BYTES = 1 << 30
_FMA_SECONDS = 0.2


@dataclass(frozen=True)
class Machine:
    """The facts that head a report."""

    cpu: str
    cache_bytes: int | None
    platform: str
    python: str
    target: str
    available_targets: tuple[str, ...]
    bandwidth_buffer_bytes: int
    read_gb_per_second: float
    copy_gb_per_second: float
    fma_gflops: dict[str, float]  # by dtype


def _sysctl(name: str) -> str:
    """A macOS system property, or nothing."""
    if sys.platform == "darwin":
        with suppress(OSError):
            return subprocess.run(["sysctl", "-n", name], capture_output=True, text=True, check=False).stdout.strip()
    return ""


def _cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return _sysctl("machdep.cpu.brand_string") or platform.processor() or platform.machine()


def _largest_cache_bytes() -> int | None:
    sizes = []
    for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        with suppress(OSError, ValueError):
            sizes.append(int(path.read_text().strip().removesuffix("K")) << 10)
    return max(sizes, default=None)


def memory_bytes() -> int | None:
    """The size of physical memory, if the system tells."""
    with suppress(AttributeError, OSError, ValueError):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return None


def _bandwidth(nbytes: int, threads: int, target: str) -> tuple[float, float]:
    """GB/s of reading a buffer, and of copying one half of it to the other (which reads and writes `nbytes`)."""
    # Filled, because untouched pages all map to one page of zeros, which sits in the cache.
    buffer = np.ones(nbytes // 4, np.float32)
    source, destination = map(ct.from_numpy, np.split(buffer, 2))
    parts = np.array_split(buffer, threads)

    def copy(part: Any) -> None:
        half = part.size // 2
        np.copyto(part[:half], part[half : 2 * half])

    with ThreadPoolExecutor(threads) as pool:

        def on_each_part(function: Callable[[Any], Any]) -> Contestant:
            return Contestant(lambda: list(pool.map(function, parts)))  # NumPy releases the GIL

        # Any one loop gives only a lower bound. NumPy's keeps a slow kernel of ours from passing as the limit.
        contestants = {
            "numpy": on_each_part(np.max),
            "ctensor": Contestant(ct.from_numpy(buffer).sum, partial(use_target, target)),
            "copy": on_each_part(copy),
            "ctensor copy": Contestant(partial(destination.copy_, source), partial(use_target, target)),
        }
        best = {name: nbytes / timing.min / 1e9 for name, timing in race(contestants, seconds=0).items()}
    return max(best["numpy"], best["ctensor"]), max(best["copy"], best["ctensor copy"])


def _fma_gflops(threads: int, target: str) -> dict[str, float]:
    """The rate of FMAs on registers, by dtype. Each counts as two operations."""

    def spin(dtype: str) -> int:
        with use_target(target):
            return _spin_fmas(dtype == "float64")

    with ThreadPoolExecutor(threads) as pool:

        def spin_all(dtype: str) -> int:
            return sum(pool.map(spin, [dtype] * threads))

        timings = race({dtype: Contestant(partial(spin_all, dtype)) for dtype in FLOATS}, _FMA_SECONDS)
        return {dtype: 2 * spin_all(dtype) / timing.min / 1e9 for dtype, timing in timings.items()}


def examine(threads: int) -> Machine:
    """Describe this machine, and measure its peaks on `threads` threads."""
    with devectorize(False):  # both modes are timed, whichever the process started in
        target = current_target()
    cache = _largest_cache_bytes()
    nbytes = min(max(4 * (cache or 0), _MIN_BUFFER_BYTES), _MAX_BUFFER_BYTES)
    read, copy = _bandwidth(nbytes, threads, target)
    return Machine(
        cpu=_cpu_name(),
        cache_bytes=cache,
        platform=f"{platform.system()} {platform.machine()}",
        python=platform.python_version(),
        target=target,
        available_targets=tuple(available_targets()),
        bandwidth_buffer_bytes=nbytes,
        read_gb_per_second=read,
        copy_gb_per_second=copy,
        fma_gflops=_fma_gflops(threads, target),
    )
