"""Call everything public with hostile arguments. A crash, a hang or an unclear error is a finding, and fails the run.

Cases run in child processes, so that the search goes on after a crash. Each depends only on its number.
"""

import argparse
import gc
import json
import mmap
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter

from helpers.running import SANITIZED

from fuzz.cases import TARGETS, Case, Finding, Interrupted, interrupt

CASES_PER_CHILD = 500
MEMORY_LIMIT = 1 << 30
ASAN_LIMIT = "allocator_may_return_null=1:max_allocation_size_mb=256"


class Board:
    """What a child is doing, in memory that outlives it."""

    def __init__(self):
        self.memory = mmap.mmap(-1, 1 << 16)

    def write(self, **state):
        self.memory.seek(0)
        self.memory.write(json.dumps(state).encode() + b"\n")

    def read(self):
        self.memory.seek(0)
        return json.loads(self.memory.readline())


def report(line):
    print(ascii(line)[1:-1], file=sys.stderr, flush=True)


def limit_memory():
    """Huge results must fail, not fill the machine."""
    if not SANITIZED and sys.platform == "linux":
        with open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * mmap.PAGESIZE + MEMORY_LIMIT
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def run_cases(numbers, board, verbose):
    limit_memory()
    signal.signal(signal.SIGPROF, interrupt)
    warnings.simplefilter("ignore")
    sys.stdout = None  # some calls print
    counts, call = Counter(), ""

    def log(name, arguments):
        nonlocal call
        call = f"{name}({arguments[:2000]})"
        board.write(case=number, call=call, counts=counts)
        if verbose:
            report(call)

    for number in numbers:
        log("drawing", "")
        case = Case(number, log)
        try:
            case.run()
        except Interrupted:  # the signal came just as a call ended
            pass
        except Finding as finding:
            counts["findings"] += 1
            report(f"case {number}: {finding}: {call}")
            if verbose:
                traceback.print_exc()
        counts.update(calls=case.calls, results=case.results, interrupted=case.interrupts)
    if "mpi4py.MPI" in sys.modules:  # the child skips the exit handlers, and MPI would leave its shared memory behind
        sys.modules["mpi4py.MPI"].Finalize()
    log("done", "")


def run_child(numbers, board, verbose):
    """Return the next case to run, and the child's counts."""
    if (child := os.fork()) == 0:
        try:
            run_cases(numbers, board, verbose)
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    state = board.read()
    if code:
        fate = "cannot be interrupted" if code == -signal.SIGVTALRM else f"ended with status {code}"
        report(f"case {state['case']}: {fate}: {state['call']}")
    return state["case"] + 1, Counter(state["counts"]) + Counter(findings=bool(code))


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the number, and so the seed, of the first case")
    parser.add_argument("--cases", type=int, default=10**12, help="how many to run; with 1, each call is printed")
    parser.add_argument("--seconds", type=float, default=60, help="start no more cases after this time")
    options = parser.parse_args()
    if SANITIZED and ASAN_LIMIT not in os.environ.get("ASAN_OPTIONS", ""):  # it reads its options only at the start
        os.environ["ASAN_OPTIONS"] = f"{os.environ.get('ASAN_OPTIONS', '')}:{ASAN_LIMIT}"
        os.execv(sys.executable, sys.orig_argv)
    number, end, deadline = options.first, options.first + options.cases, time.monotonic() + options.seconds
    board, totals = Board(), Counter()
    gc.freeze()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # `save` takes any string for a path
        while number < end and time.monotonic() < deadline:
            number, counts = run_child(range(number, min(number + CASES_PER_CHILD, end)), board, options.cases == 1)
            totals += counts
    summary = ", ".join(f"{totals[name]} {name}" for name in ("calls", "results", "interrupted", "findings"))
    print(f"cases {options.first} to {number - 1}, on {len(TARGETS)} callables: {summary}")
    return bool(totals["findings"])


sys.exit(main())
