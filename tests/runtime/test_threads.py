"""The thread pool: callers on several threads, the GIL, and `fork`."""

import ctypes
import platform
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.compare import assert_equal
from helpers.gradients import leaf
from helpers.running import SANITIZED, TARGETS, ctrl_c_after, needs_posix, output_of, run_python, threads

import ctensor as ct


def test_several_callers_share_the_pool_each_on_its_own_target(rng):
    array = rng.integers(-9, 10, (600, 500)).astype("float32")
    x = ct.from_numpy(array)

    def work(i):
        with ct.use_target(TARGETS[i % len(TARGETS)]):
            weight = leaf(np.full(500, i, "float32"))
            totals = (x * weight).sum(1)
            totals.sum().backward()
            return totals, weight.grad

    with threads(3), ThreadPoolExecutor(4) as pool:
        for i, (totals, gradient) in enumerate(pool.map(work, range(24))):
            assert_equal(totals, i * array.sum(1), i)
            assert_equal(gradient, array.sum(0), i)


@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_on_several_threads_loses_no_gradient_of_a_shared_leaf(create_graph):
    x = leaf(np.zeros(400_000, "float32"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (x * 2).sum().backward(create_graph=create_graph), range(40)))
    assert_equal(x.grad, np.full(400_000, 80))


def test_the_pool_can_be_resized_while_another_thread_uses_it():
    x = ct.ones(500_000)
    with threads(2), ThreadPoolExecutor(1) as pool:
        for count in (5, 1, 3, 8, 2) * 4:
            total = pool.submit(lambda: (x + x).sum().item())
            ct.set_num_threads(count)
            assert (x.sum().item(), total.result()) == (500_000, 1_000_000)


def test_one_thread_may_reshape_a_tensor_that_others_compute_on():
    """Each op must see one whole state of it."""
    code = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import ctensor as ct

        sys.setswitchinterval(1e-5)
        large, small = ct.ones(200, 200), ct.ones(2, 2)
        x = large.detach()

        def totals_of(op):
            return {op().sum().item() for _ in range(3000)}

        ops = [lambda: x * 1, lambda: x.sum(0), lambda: ct.cat([x]), lambda: x.cummax(0).values, lambda: x.cumprod(0)]
        with ThreadPoolExecutor(len(ops)) as pool:
            jobs = [pool.submit(totals_of, op) for op in ops]
            while not all(job.done() for job in jobs):
                for state in (small, large, large[:, :170]):
                    x.data = state
                x.t_()
        print(all(job.result() <= {4, 40_000, 34_000} for job in jobs))
    """
    assert output_of(code) == "True"


def test_threads_that_never_pause_together_do_not_starve_one_that_reshapes():
    x, y, done = ct.ones(1_000_000), ct.ones(2), threading.Event()

    def compute():
        while not done.is_set():
            x.sum()

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(compute) for _ in range(4)]
        try:
            shapes = {y.unsqueeze_(0).squeeze_().shape for _ in range(50) if x.sum()}
        finally:
            done.set()
    assert (shapes, [job.result() for job in jobs]) == ({(2,)}, [None] * 4)


def test_replacing_data_while_other_threads_compute_keeps_memory_flat():
    p, x, done = ct.ones(1 << 18), ct.ones(600, 600), threading.Event()

    def compute():
        while not done.is_set():
            x @ x

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(compute) for _ in range(4)]
        ct._core.reset_memory_peak()
        before = ct._core.memory_stats()["in_use"]
        try:
            for _ in range(200):  # 200 MiB in all
                p.data = p.data * 0.99
        finally:
            done.set()
    assert [job.result() for job in jobs] == [None] * 4
    assert ct._core.memory_stats()["peak"] - before < 48 << 20
    assert p[-1].item() == pytest.approx(0.99**200, rel=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_block_every_signal_but_those_of_their_own_faults():
    code = """
        import os, re, ctensor as ct
        before = set(os.listdir("/proc/self/task"))
        ct.ones(1 << 22).exp()
        [worker] = set(os.listdir("/proc/self/task")) - before
        while (mask := re.search(r"SigBlk:\\s*(\\w+)", open(f"/proc/self/task/{worker}/status").read())[1])[-8] == "f":
            pass  # the C library blocks even its own signal 32 until the thread has started
        print(mask)
    """
    mask = int(output_of(code, CTENSOR_NUM_THREADS="2"), 16)
    names = ["SEGV", "BUS", "FPE", "ILL", "ABRT", "INT", "TERM", "ALRM", "CHLD"]
    assert [name for name in names if mask >> getattr(signal, f"SIG{name}") - 1 & 1] == names[-4:]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer takes the signal")
@needs_posix
def test_faulthandler_reports_a_truncated_memory_map(tmp_path):
    code = f"""
        import os, resource, numpy as np, ctensor as ct
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        x = ct.from_numpy(np.memmap({str(tmp_path / "data")!r}, "float32", "w+", shape=1 << 22))
        x.exp()
        os.truncate({str(tmp_path / "data")!r}, (4 << 22) - 4096)  # one page: a second fault would cut the report short
        x.exp()
    """
    process = run_python(code, "-X", "faulthandler", CTENSOR_NUM_THREADS="2")
    assert (process.returncode, "Bus error" in process.stderr) == (-signal.SIGBUS, True)


def test_an_error_in_a_worker_reaches_the_caller_and_the_pool_lives_on():
    divisor = np.ones(500_000, "int64")
    divisor[400_000] = 0
    with threads(5):
        with pytest.raises(RuntimeError):
            1 // ct.from_numpy(divisor)
        assert ct.from_numpy(divisor).sum().item() == 499_999


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="needs the GIL")
def test_only_large_ops_release_the_gil():
    small, large = ct.ones(8), ct.ones(4_000_000)
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), ran.set()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only when this one lets go.
    try:
        thread.start()
        go.set()
        for _ in range(5000):
            (small + small).sum()
        assert not ran.is_set()
        assert any(large.sum().item() and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@needs_posix
def test_children_compute_after_a_fork_even_in_the_middle_of_an_op():
    code = """
        import os, signal, threading
        import ctensor as ct

        ct.set_num_threads(3)
        x = ct.ones(1_000_000)

        def computes():
            return (x + x).sum().item() == 2_000_000

        def child_computes(generations):
            pid = os.fork()
            if pid == 0:
                signal.alarm(20)
                os._exit(not (computes() and (generations == 1 or child_computes(generations - 1))))
            return os.waitpid(pid, 0)[1] == 0

        def keep_busy():
            while not done.is_set():
                computes()

        print(computes(), child_computes(2))
        done = threading.Event()
        threading.Thread(target=keep_busy).start()
        print(all(child_computes(1) for _ in range(8)), computes())
        done.set()
    """
    assert output_of(code).split() == ["True"] * 4


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_stops_a_long_op_and_leaks_nothing(count):
    endless = ct.ones(2**20).expand(2**20, 2**20)  # minutes of work
    in_use = ct._core.memory_stats()["in_use"]
    with threads(count):
        for op in (endless.sum, endless.any, lambda: endless.amax(0)):
            start = time.monotonic()
            with ctrl_c_after(0.02):
                op()
            assert time.monotonic() - start < 5 or SANITIZED  # which takes seconds to map the scratch memory
        assert ct._core.memory_stats()["in_use"] <= in_use
        assert endless[:2].sum().item() == 2**21


@needs_posix
def test_ctrl_c_works_in_a_child_that_another_thread_forked():
    code = """
        import os, signal, threading
        import ctensor as ct

        def fork():
            if os.fork():
                return print(os.wait()[1])
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                ct.ones(1).expand(2**20, 2**20).sum()
            except KeyboardInterrupt:
                os._exit(0)

        threading.Thread(target=fork).start()
    """
    assert output_of(code) == "0"


def test_an_op_on_another_thread_needs_no_gil_until_it_ends():
    def in_use():
        return ct._core.memory_stats()["in_use"]

    def is_seen_to_start_and_end():
        thread, idle, deadline = threading.Thread(target=x.sum), in_use(), time.monotonic() + 15
        thread.start()
        for is_running in (False, True):
            while (in_use() > idle + 2**20) == is_running and time.monotonic() < deadline:
                pass
        is_seen = time.monotonic() < deadline
        thread.join()
        return is_seen

    x = ct.ones(4096).expand(2**19, 4096)  # long enough to be polled; its partial sums show that it is running
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        assert any(is_seen_to_start_and_end() for _ in range(4))  # a busy machine may not run us during the op
    finally:
        sys.setswitchinterval(interval)


FE_DOWNWARD = {"x86_64": 0x400, "aarch64": 0x800000, "AMD64": 0x100}  # the last is Windows


@pytest.mark.skipif(platform.machine() not in FE_DOWNWARD, reason="needs the value of FE_DOWNWARD")
def test_workers_follow_the_rounding_mode_of_the_caller(target):
    set_rounding = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fesetround
    downward = FE_DOWNWARD[platform.machine()]
    x, nearest = ct.ones(2_000_000), np.float32(1 / 3)
    with threads(3):
        for mode, expected in [(0, nearest), (downward, np.nextafter(nearest, np.float32(0)))] * 4:
            set_rounding(mode)
            try:
                thirds = x / 3
            finally:
                set_rounding(0)
            assert (thirds.numpy() == expected).all()


@needs_posix
def test_a_child_runs_backward_after_a_fork_in_the_middle_of_one():
    code = """
        import os, signal, threading
        import ctensor as ct

        x = ct.ones(2_000_000, requires_grad=True)
        x.sum().backward()

        def keep_busy():
            while not done.is_set():
                x.sum().backward()

        def child_status():
            if os.fork() == 0:
                signal.alarm(5)
                x.sum().backward()
                os._exit(bool(x.grad.amin() != x.grad.amax()))
            return os.wait()[1]

        done = threading.Event()
        threading.Thread(target=keep_busy).start()
        print(any(child_status() for _ in range(6)))
        done.set()
    """
    assert output_of(code) == "False"
