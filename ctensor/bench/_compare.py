"""``--compare``: which rows have become slower than in an earlier report."""

from __future__ import annotations

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctensor.bench._errors import UsageError
from ctensor.bench._json import FORMAT, FORMAT_VERSION
from ctensor.bench._machine import Machine
from ctensor.bench._measure import Result
from ctensor.bench._text import count, format_seconds
from ctensor.bench._timing import Timing
from ctensor.bench._workload import Workload

_MARGIN = 1.1  # runs differ by more than the samples of one run do


def _is_slower(new: Timing, old: Timing) -> bool:
    """Beyond the noise: the middle halves are a margin apart, and so are the best times, which load does not touch."""
    return new.q1 > _MARGIN * old.q3 and new.min > _MARGIN * old.min


@dataclass(frozen=True)
class Baseline:
    """What an earlier report says of vector mode."""

    path: Path
    cpu: str
    target: str
    threads: int
    timings: dict[str, Timing]  # by key

    @classmethod
    def read(cls, path: Path) -> Baseline:
        """Read what ``--json`` wrote. Raises UsageError."""
        try:
            report = json.loads(path.read_bytes())
            if (report["format"], report["version"]) != (FORMAT, FORMAT_VERSION):
                raise ValueError
            timings = {}
            for row in report["rows"]:
                vector = row["seconds"]["vector"]
                median, q1, q3, best = seconds = [float(vector[name]) for name in ("median", "q1", "q3", "min")]
                if not all(0 < value < math.inf for value in seconds):
                    raise ValueError
                timings[row["key"]] = Timing(median, q1, q3, best, vector["samples"])
            machine, threads = report["machine"], int(report["libraries"]["ctensor"]["threads"])
            return cls(path, machine["cpu"], machine["target"], threads, timings)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except (KeyError, OverflowError, RecursionError, TypeError, ValueError):
            raise UsageError(f"{path} is not a version {FORMAT_VERSION} report from --json") from None

    def check_comparable(self, workloads: Sequence[Workload], threads: int) -> None:
        """Fail before the run if its comparison would say nothing."""
        if threads != self.threads:
            raise UsageError(f"{self.path} was measured with --threads {self.threads}, not {threads}")
        if not any(workload.key in self.timings for workload in workloads):
            raise UsageError(f"{self.path} has none of the selected rows")

    def has_regressed(self, result: Result) -> bool:
        """Whether a row is slower than it was, beyond the noise."""
        old = self.timings.get(result.workload.key)
        return old is not None and _is_slower(result.timings["vector"], old)

    def summary(self, results: Sequence[Result], machine: Machine) -> str:
        """The overall change, and a line for each regression."""
        shared = [
            (r, self.timings[r.workload.key], r.timings["vector"]) for r in results if r.workload.key in self.timings
        ]
        if not shared:  # a plot has stopped short of the sizes in common
            return f"{self.path} has none of the rows that were measured."
        speed = statistics.geometric_mean(old.median / new.median for _, old, new in shared)
        slower = [(result, old, new) for result, old, new in shared if _is_slower(new, old)]
        faster = sum(_is_slower(old, new) for _, old, new in shared)
        lines = [
            f"Vector mode runs at {speed:.2f}x the speed in {self.path}"
            f" (geometric mean of {count(len(shared), 'row')});"
            f" beyond the noise, {faster} faster and {len(slower)} slower."
        ]
        if (self.cpu, self.target) != (machine.cpu, machine.target):
            lines.append(f"That report is of {self.target} on {self.cpu}.")
        lines += [
            f"REGRESSION {result.workload.key}: {format_seconds(old.median)} to {format_seconds(new.median)}"
            f" (+{new.median / old.median - 1:.0%})"
            for result, old, new in slower
        ]
        return "\n".join(lines)
