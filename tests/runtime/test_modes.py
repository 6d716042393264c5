"""Scalar and vector mode, targets and thread counts: the calls and the environment variables that choose them."""

import math
import os

import pytest
from helpers.running import TARGETS, in_new_thread, output_of, run_python, threads

import ctensor as ct
from ctensor._runtime import targets, thread_count

BEST = TARGETS[-1]
REPORT = "import ctensor as ct; print(ct.current_target(), ct.is_devectorized(), ct.get_num_threads())"
needs_vectors = pytest.mark.skipif(len(TARGETS) == 1, reason="this CPU has no vector target")


def mode_under(**variables):
    target, devectorized, count = output_of(REPORT, **variables).split()
    assert devectorized == str(target == "scalar")
    return target, int(count)


@pytest.fixture
def vector_default():
    """Vector mode as the process default, whatever the environment of the test run says."""
    before = ct.is_devectorized()
    ct.set_devectorize(False)
    if ct.is_devectorized():
        pytest.skip("no vector target is in use")
    yield ct.current_target()
    ct.set_devectorize(before)


def test_scalar_is_always_the_first_target():
    assert isinstance(TARGETS, tuple)
    assert TARGETS[0] == "scalar"
    assert len(set(TARGETS)) == len(TARGETS)


def test_use_target_puts_the_target_in_force(target):
    assert ct.current_target() == target
    assert ct.is_devectorized() == (target == "scalar")


def test_use_target_nests_decorates_and_restores_after_an_exception(target):
    for inner in TARGETS:
        assert ct.use_target(inner)(ct.current_target)() == inner
        with pytest.raises(KeyError), ct.use_target(inner):
            raise KeyError
        assert ct.current_target() == target


def test_a_target_that_this_cpu_lacks_is_an_error(target):
    for name in {"avx2", "avx512", "neon", "mmx"} - set(TARGETS):
        with pytest.raises((ValueError, RuntimeError), match=name), ct.use_target(name):
            pass
    assert ct.current_target() == target


def test_devectorize_nests(vector_default):
    with ct.devectorize():
        assert (ct.current_target(), ct.is_devectorized()) == ("scalar", True)
        with ct.devectorize(False):
            assert (ct.current_target(), ct.is_devectorized()) == (vector_default, False)
            with ct.devectorize(on=True):
                assert ct.is_devectorized()
            assert not ct.is_devectorized()
        assert ct.is_devectorized()
    assert ct.current_target() == vector_default


def test_devectorize_decorates_and_restores_after_an_exception(vector_default):
    seen = []

    @ct.devectorize()
    def descend(depth):
        seen.append(ct.current_target())
        if depth == 0:
            raise KeyError
        descend(depth - 1)

    with pytest.raises(KeyError):
        descend(2)
    assert seen == ["scalar"] * 3
    assert descend.__name__ == "descend"
    assert ct.current_target() == vector_default


def test_devectorize_affects_only_the_calling_thread(vector_default):
    with ct.devectorize():
        assert in_new_thread(ct.current_target) == vector_default


def test_set_devectorize_sets_the_default_of_every_thread(vector_default):
    in_new_thread(lambda: ct.set_devectorize(True))
    assert ct.is_devectorized()
    assert in_new_thread(ct.is_devectorized)
    with ct.devectorize(False):
        assert ct.current_target() == vector_default
    ct.set_devectorize(False)
    assert ct.current_target() == vector_default


def test_set_num_threads():
    with threads(3):
        assert ct.get_num_threads() == 3
        for error, count in [(RuntimeError, 0), (RuntimeError, -1), ((RuntimeError, TypeError), 1.5)]:
            with pytest.raises(error):
                ct.set_num_threads(count)
        assert ct.get_num_threads() == 3


def test_the_defaults_are_the_best_target_and_at_most_a_thread_per_cpu():
    target, count = mode_under()
    assert target == BEST
    assert 1 <= count <= os.cpu_count()


@needs_vectors
def test_the_devectorize_variable():
    for value in ("1", "True", "yes", "ON"):
        assert mode_under(DEVECTORIZE=value)[0] == "scalar", value
    for value in ("0", "", "false", "No", "oFF"):
        assert mode_under(DEVECTORIZE=value)[0] == BEST, value


def test_the_target_variable():
    for name in TARGETS:
        assert mode_under(CTENSOR_TARGET=name, DEVECTORIZE="0")[0] == name
    assert mode_under(CTENSOR_TARGET=BEST, DEVECTORIZE="1")[0] == "scalar"


def test_avx512_is_the_default_where_the_cpu_has_it(monkeypatch):
    monkeypatch.setattr(targets, "_NAMES", ("scalar", "avx2", "avx512"))
    monkeypatch.delenv("DEVECTORIZE", raising=False)
    for name, chosen in ("", 2), ("avx2", 1), ("avx512", 2):
        monkeypatch.setenv("CTENSOR_TARGET", name)
        assert targets._starting_targets() == (chosen, chosen)


def test_the_thread_variables():
    assert mode_under(OMP_NUM_THREADS="7")[1] == 7
    assert mode_under(CTENSOR_NUM_THREADS="3", OMP_NUM_THREADS="7")[1] == 3


@pytest.mark.parametrize(
    ("name", "value"), [("DEVECTORIZE", "maybe"), ("CTENSOR_TARGET", "mmx"), ("CTENSOR_NUM_THREADS", "many")]
)
def test_a_bad_variable_is_an_error_that_names_it(name, value):
    process = run_python(REPORT, **{name: value})
    assert process.returncode == 1
    message = process.stderr.splitlines()[-1]
    assert name in message
    assert value in message


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_thread_count_respects_affinity():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert output_of(pin + REPORT).split()[-1] == "1"


V1_QUOTA = {"cpu/a/cpu.cfs_quota_us": "250000", "cpu/a/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        (b"0::/", {"cpu.max": "150000 100000"}, 1.5),
        (b"0::/", {"cpu.max": "max 100000"}, math.inf),
        (b"0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        (b"0::/not/mounted/here", {"cpu.max": "50000 100000"}, 0.5),
        (b"0::/\xff", {"cpu.max": "nonsense"}, math.inf),
        (b"4:cpu,cpuacct:/a\n3:memory:/b", V1_QUOTA, 2.5),
        (b"4:cpu,cpuacct:/b\n3:cpuset:/a", V1_QUOTA, math.inf),
        (b"4:cpu:/a", {**V1_QUOTA, "cpu/a/cpu.cfs_quota_us": "-1"}, math.inf),
        (b"", {}, math.inf),
    ],
)
def test_the_quota_is_the_least_of_the_cgroup_and_its_ancestors(tmp_path, membership, files, quota):
    (tmp_path / "membership").write_bytes(membership)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert thread_count._cgroup_quota(str(tmp_path), str(tmp_path / "membership")) == quota


@pytest.mark.parametrize(("quota", "count"), [(0.5, 1), (2.5, 3), (100, 8), (math.inf, 8)])
def test_the_default_thread_count_respects_the_quota(monkeypatch, quota, count):
    monkeypatch.delenv("CTENSOR_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setattr(thread_count, "_cgroup_quota", lambda: quota)
    assert thread_count._default_threads() == count


def test_the_switches_of_pytorch_are_kept_and_cost_no_exactness():
    x = ct.linspace(0, 1, 900).view(30, 30)
    exact = x @ x
    assert (ct.get_float32_matmul_precision(), ct.are_deterministic_algorithms_enabled()) == ("highest", False)
    try:
        ct.set_float32_matmul_precision("medium")
        ct.use_deterministic_algorithms(True, warn_only=True)
        with pytest.raises(RuntimeError, match="expected one of"):
            ct.set_float32_matmul_precision("low")
        with pytest.raises(TypeError, match="True or False"):
            ct.use_deterministic_algorithms(False, warn_only="no")
        assert ct.get_float32_matmul_precision() == "medium"
        assert ct.are_deterministic_algorithms_enabled() and ct.is_deterministic_algorithms_warn_only_enabled()
        assert ct.equal(x @ x, exact)
    finally:
        ct.set_float32_matmul_precision("highest")
        ct.use_deterministic_algorithms(False)
