"""A short run of the fuzzer, and the faults that longer runs have found."""

import sys

import pytest
from helpers.running import needs_posix, output_of, run_python

import ctensor as ct


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the fuzzer cannot limit its memory")
def test_a_short_run_finds_nothing():
    process = run_python("""
        import os, runpy, sys
        sys.path.append(os.path.abspath(".."))
        sys.argv[1:] = ["--cases", "1000"]
        runpy.run_module("fuzz")
    """)
    assert process.returncode == 0, process.stderr
    assert "cases 0 to 999" in process.stdout


def test_no_in_place_op_takes_out():
    x, out = ct.ones(2, 2), ct.ones(5)
    for name in dir(ct.Tensor):
        if name.endswith("_") and not name.startswith("_") and name != "rename_":  # there a keyword is a dim's name
            with pytest.raises(TypeError, match="'out'"):
                getattr(x, name)(out=out)
    assert (x.tolist(), out.tolist()) == ([[1, 1], [1, 1]], [1] * 5)


@needs_posix
def test_a_signal_stops_a_loop_in_c_over_a_huge_tensor():
    code = """
        import collections, signal
        import ctensor as ct

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            collections.deque(ct.ones(1).expand(2**50), maxlen=0)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert output_of(code) == "stopped"
