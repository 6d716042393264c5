"""The number of threads. At import it comes from the environment, the CPU affinity and the cgroup's quota."""

from __future__ import annotations

import math
import os
from typing import SupportsIndex

from ctensor import _core


@_core.public
def get_num_threads() -> int:
    """Return the number of threads that a large op may use."""
    return _core.thread_count()


@_core.public
def set_num_threads(count: SupportsIndex, /) -> None:
    """Set the number of threads that a large op may use. Results do not depend on it."""
    if not 1 <= (wanted := _core.parse_int(count, "set_num_threads")) <= _core.MAX_THREADS:
        raise RuntimeError(f"set_num_threads: expected 1 to {_core.MAX_THREADS} threads, not {wanted}")
    _core.set_thread_count(wanted)


def _read_fields(path: str) -> list[str]:
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read().split()
    except OSError:
        return []


def _cgroup_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """Return how many CPUs' worth of time the process's cgroup and its ancestors allow, in cgroup v1 or v2."""
    quota = math.inf
    entries = [entry.split(":", 2) for entry in _read_fields(membership)]  # id, controllers (none in v2), path
    groups = {"/", *(entry[2] for entry in entries if len(entry) == 3 and {"", "cpu"} & set(entry[1].split(",")))}
    for group in groups:
        parts = group.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            path = "/".join(parts[:depth])
            limit = _read_fields(f"{root}{path}/cpu.max") or [
                field for name in ("quota", "period") for field in _read_fields(f"{root}/cpu{path}/cpu.cfs_{name}_us")
            ]
            if len(limit) == 2 and all(field.isdigit() and int(field) for field in limit):
                quota = min(quota, int(limit[0]) / int(limit[1]))
    return quota


def _default_threads() -> int:
    if text := os.environ.get("CTENSOR_NUM_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"CTENSOR_NUM_THREADS must be a positive integer, not {text!r}")
        return int(text)
    # This variable belongs to OpenMP, where it may be a list. A value that we cannot use is not ours to reject.
    text = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if text.isdecimal() and int(text) > 0:
        return int(text)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cpus, _cgroup_quota()))


set_num_threads(min(_default_threads(), _core.MAX_THREADS))
