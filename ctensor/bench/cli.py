"""The entry point of ``ctensor-bench``."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from time import perf_counter

import ctensor as ct
from ctensor.bench import _arguments, _json, _machine, _plot, _text, _verify
from ctensor.bench._compare import Baseline
from ctensor.bench._errors import UsageError
from ctensor.bench._libraries import PEERS, CTensor, Library
from ctensor.bench._machine import Machine
from ctensor.bench._measure import Result, measure
from ctensor.bench._progress import is_terminal, progress
from ctensor.bench._select import select
from ctensor.bench._workload import Workload

__all__ = ["main"]

# The rows share the time, so adding some does not lengthen the run until each is down to its minimum of rounds.
_RUN_SECONDS = 18.0
_MAX_ROW_SECONDS = 0.6
_RETRIES = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command on `argv` (by default the process's arguments), and return its exit status."""
    threads = ct.get_num_threads()
    try:
        return _run(_arguments.parse(argv))
    except UsageError as error:
        return _fail(str(error), 2)
    except MemoryError:
        return _fail("out of memory; try a smaller --shape", 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        ct.set_num_threads(threads)


def _fail(message: str, status: int) -> int:
    print("ctensor-bench:", *message.split(), file=sys.stderr)
    return status


def _run(options: argparse.Namespace) -> int:
    if options.verify:
        _subject(options.threads or ct.get_num_threads())
        print(f"{_verify.digest()}  ctensor {ct.__version__}", flush=True)
        return 0
    patterns = options.patterns or (_plot.DEFAULT_KERNELS if options.plot else ())
    workloads = select(patterns, options.shape, options.dim, options.dtype)
    if options.list:
        print(_text.listing(workloads), flush=True)
        return 0
    return _benchmark(_plot.at_each_size(workloads) if options.plot else workloads, options)


def _benchmark(workloads: Sequence[Workload], options: argparse.Namespace) -> int:
    for path in filter(None, (options.json, options.plot)):
        _json.check_writable(path)
    figure = _plot.new_figure(options.plot) if options.plot else None
    baseline = Baseline.read(options.compare) if options.compare else None
    subject = _subject(options.threads)
    if baseline:
        baseline.check_comparable(workloads, subject.threads)

    names = ["numpy"] if options.peers is None else options.peers
    with progress(0, len(workloads), "measuring the peaks"):
        peers = [PEERS[name](subject.threads) for name in names]
        machine = _machine.examine(subject.threads)
    print(_text.heading(machine, [subject, *peers], workloads), end="\n\n")
    results = _measure_and_show(workloads, subject, machine, peers, stops_growing=bool(options.plot))
    if baseline:
        results = _confirm_regressions(results, baseline, subject, machine, peers)
    print(f"\n{_text.summary(results, names)}", flush=True)
    if baseline:
        print(baseline.summary(results, machine), flush=True)
    if options.json:
        _json.write_json(options.json, machine, [subject, *peers], results)
    if options.plot:
        _plot.draw(figure, options.plot, results, machine, subject.threads)
    if not all(result.same_bits for result in results):
        return 1
    return 3 if baseline and any(map(baseline.has_regressed, results)) else 0


def _subject(threads: int | None) -> CTensor:
    if threads is None:
        # One thread is the fair race against NumPy, unless the user has asked ctensor for more.
        threads = ct.get_num_threads() if os.environ.get("CTENSOR_NUM_THREADS") else 1
    try:
        return CTensor(threads)
    except (OverflowError, RuntimeError, ValueError) as error:
        raise UsageError(f"--threads {threads}: {error}") from None


def _measure_and_show(
    workloads: Sequence[Workload], subject: CTensor, machine: Machine, peers: Sequence[Library], stops_growing: bool
) -> list[Result]:
    colour = is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
    table = _text.Table(workloads, [peer.name for peer in peers], machine, colour)
    print(table.header(), flush=True)
    # Each peer after the first brings its own share of time.
    deadline = perf_counter() + _RUN_SECONDS * max(1, (2 + len(peers)) / 3)
    results: list[Result] = []
    for done, workload in enumerate(workloads):
        last = results[-1] if results else None
        if stops_growing and last and last.workload.kernel is workload.kernel and _plot.is_large_enough(last):
            continue
        seconds = min((deadline - perf_counter()) / (len(workloads) - done), _MAX_ROW_SECONDS)
        with progress(done, len(workloads), f"{workload.kernel.name}, {workload.layout}"):
            results.append(measure(workload, subject, machine.target, peers, seconds))
        if last and workload.kernel.family != last.workload.kernel.family:
            print()
        print(table.row(results[-1]), flush=True)
    return results


def _confirm_regressions(
    results: Sequence[Result], baseline: Baseline, subject: CTensor, machine: Machine, peers: Sequence[Library]
) -> list[Result]:
    """Measure the slower rows again, and keep the better run: a busy moment passes, and a regression does not."""
    confirmed = list(results)
    for _ in range(_RETRIES):
        suspects = [i for i, result in enumerate(confirmed) if result.same_bits and baseline.has_regressed(result)]
        for done, i in enumerate(suspects):
            seconds = min(_RUN_SECONDS / _RETRIES / len(suspects), _MAX_ROW_SECONDS)
            with progress(done, len(suspects), "measuring the slower rows again"):
                again = measure(confirmed[i].workload, subject, machine.target, peers, seconds)
            if not again.same_bits or again.timings["vector"].min < confirmed[i].timings["vector"].min:
                confirmed[i] = again
    return confirmed
