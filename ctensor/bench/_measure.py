"""Measure one row: its times, its traffic, and whether scalar and vector mode agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from ctensor._runtime.targets import use_target
from ctensor.bench._inputs import Array
from ctensor.bench._libraries import CTensor, Library
from ctensor.bench._machine import Machine
from ctensor.bench._timing import Contestant, Timing, race
from ctensor.bench._workload import Workload


@dataclass(frozen=True)
class Result:
    """The measurements of one row."""

    workload: Workload
    timings: dict[str, Timing]  # "scalar", "vector", and each peer that can do the workload
    nbytes: int  # of the operands and the results
    result_bytes: int
    same_bits: bool

    @property
    def gb_per_second(self) -> float:
        """Operand and result bytes over the vector time."""
        return self.nbytes / self.timings["vector"].median / 1e9

    @property
    def flops(self) -> int:
        """Twice the multiply-adds of a product, and 0 for anything else."""
        fmas = self.workload.kernel.fmas
        return 2 * fmas(self.workload.shape) if fmas else 0

    def bandwidth(self, machine: Machine) -> float:
        """The GB/s that memory allows: that of reading if the row writes little, or else that of copying."""
        return machine.read_gb_per_second if 5 * self.result_bytes < self.nbytes else machine.copy_gb_per_second

    def peak(self, machine: Machine) -> tuple[float, str]:
        """Vector mode's share of whichever peak it comes closer to, and which that is."""
        shares = [(self.gb_per_second / self.bandwidth(machine), "mem")]
        if self.flops:
            gflops = self.flops / self.timings["vector"].median / 1e9
            shares.append((gflops / machine.fma_gflops[self.workload.dtype], "fma"))
        return max(shares)

    def speedup(self, over: str) -> float:
        """How many times faster vector mode is than another contestant."""
        return self.timings[over].median / self.timings["vector"].median


def same_bits(a: Array, b: Array) -> bool:
    """Whether two arrays match bit for bit, so that 0.0 and -0.0 differ. All NaNs count as equal."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.dtype.kind == "c":
        return same_bits(a.real, b.real) and same_bits(a.imag, b.imag)
    bits = f"u{a.itemsize}"
    equal = a.view(bits) == b.view(bits)
    return bool(np.all(equal | (np.isnan(a) & np.isnan(b))))


def _outputs(contestant: Contestant) -> list[Array]:
    with contestant.mode():
        result: Any = contestant.call()
    return [tensor.detach().numpy() for tensor in (result if isinstance(result, tuple) else [result])]


def _compare(scalar: Contestant, vector: Contestant) -> tuple[bool, int]:
    """Whether the two give the same bits, and the size of what they give."""
    expected, actual = _outputs(scalar), _outputs(vector)
    return all(map(same_bits, expected, actual)), sum(array.nbytes for array in actual)


def measure(workload: Workload, subject: CTensor, target: str, peers: Sequence[Library], seconds: float) -> Result:
    """Measure a workload in about `seconds`, set-up included, with `target` as vector mode."""
    deadline = perf_counter() + seconds
    inputs = subject.make_inputs(workload)
    contestants = {
        "scalar": Contestant(subject.prepare(inputs), partial(use_target, "scalar")),
        "vector": Contestant(subject.prepare(inputs), partial(use_target, target)),
    }
    agree, output_bytes = _compare(contestants["scalar"], contestants["vector"])
    for peer in peers:
        if peer_call := peer.prepare(inputs):
            contestants[peer.name] = Contestant(peer_call)
    with np.errstate(all="ignore"):  # a warning from a peer would land in the middle of the table
        timings = race(contestants, deadline - perf_counter())
    return Result(workload, timings, inputs.nbytes + output_bytes, output_bytes, agree)
