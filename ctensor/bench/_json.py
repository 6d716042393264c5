"""The report as JSON. docs/benchmark.md describes the format."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ctensor.bench._errors import UsageError
from ctensor.bench._libraries import Library
from ctensor.bench._machine import Machine
from ctensor.bench._measure import Result

FORMAT = "ctensor-bench"
FORMAT_VERSION = 1  # goes up when a field changes its meaning or goes away, and not when one is added


def check_writable(path: Path) -> None:
    """Fail before the run rather than after it, without touching an earlier report."""
    if os.path.isdir(path):
        raise UsageError(f"cannot write {path}: it is a directory")
    if not os.path.isdir(path.parent):
        raise UsageError(f"cannot write {path}: there is no directory {path.parent}")
    if not os.access(path if os.path.exists(path) else path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: permission denied")


def _row(result: Result, machine: Machine) -> dict[str, Any]:
    share, peak = result.peak(machine)
    workload = result.workload
    return {
        "key": workload.key,
        "family": workload.kernel.family,
        "kernel": workload.kernel.name,
        "layout": workload.layout,
        "view": workload.view,
        "shape": workload.shape,
        "dims": workload.dims if workload.kernel.takes_dim else None,
        "dtype": workload.dtype,
        "bytes": result.nbytes,
        "gb_per_second": result.gb_per_second,
        "flops": result.flops or None,
        "peak": peak,
        "share_of_peak": share,
        "same_bits": result.same_bits,
        "seconds": {name: asdict(timing) for name, timing in result.timings.items()},
    }


def write_json(path: Path, machine: Machine, libraries: Sequence[Library], results: Sequence[Result]) -> None:
    """Write a finished run to `path`."""
    report = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "machine": asdict(machine),
        "libraries": {library.name: {"version": library.version, "threads": library.threads} for library in libraries},
        "rows": [_row(result, machine) for result in results],
    }
    try:
        path.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
