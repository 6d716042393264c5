"""Run code on each target, on several threads, or in a new process."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ctensor as ct

TARGETS = ct.available_targets()
SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")
CONTROLS = ("DEVECTORIZE", "CTENSOR_TARGET", "CTENSOR_NUM_THREADS", "OMP_NUM_THREADS")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's processes, signals or files")


@contextlib.contextmanager
def threads(count):
    before = ct.get_num_threads()
    ct.set_num_threads(count)
    try:
        yield
    finally:
        ct.set_num_threads(before)


@contextlib.contextmanager
def ctrl_c_after(seconds):
    """Expect the block to be interrupted. Windows has no alarms, so there the block must release the GIL."""
    number = getattr(signal, "SIGALRM", signal.SIGINT)
    previous, timer = signal.signal(number, signal.default_int_handler), None
    try:
        with pytest.raises(KeyboardInterrupt):
            if number == signal.SIGINT:
                (timer := threading.Timer(seconds, signal.raise_signal, [number])).start()
            else:
                signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
    finally:
        timer.cancel() if timer else signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(number, previous)


def on_each_target(function, *args, **kwargs):
    """The result of the call on each target, by the target's name."""
    results = {}
    for target in TARGETS:
        with ct.use_target(target):
            results[target] = function(*args, **kwargs)
    return results


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def run_python(code, *options, launcher=(), **variables):
    """Run `code` in a new interpreter that sees this ctensor, and of its control variables only those given."""
    environment = {name: value for name, value in os.environ.items() if name not in CONTROLS}
    environment |= {"PYTHONPATH": str(Path(ct.__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1", **variables}
    command = [*launcher, sys.executable, *options, "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, env=environment, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120, check=False
    )


def output_of(code, **variables):
    """What `code` prints in a new interpreter, which must exit cleanly."""
    process = run_python(code, **variables)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def peak_bytes(function, *args):
    """The most memory that the call holds at once, beyond what was in use before it."""
    ct._core.reset_memory_peak()
    before = ct._core.memory_stats()["in_use"]
    function(*args)
    return ct._core.memory_stats()["peak"] - before
