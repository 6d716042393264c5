"""What else goes on in the process: Ctrl-C, worker processes, and a floating-point mode set by another library."""

import contextlib
import ctypes
import multiprocessing
import platform
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.compare import assert_same_bits
from helpers.running import SANITIZED, TARGETS, ctrl_c_after, output_of, threads

import ctensor as ct

fused = ct.compile(lambda a, b: (a * b + a).sum(1), fullgraph=True)


def each_kernel(x):
    """One result from each family of kernels, for a square matrix."""
    order = x.argsort(1)
    noise = ct.randn(x.shape, generator=ct.Generator().manual_seed(1))
    moved = [x.gather(1, order), ct.zeros_like(x).scatter_add(1, order // 2, x), x.flatten().sort().values]
    return [x * noise, x @ noise, x.sum(0), x.cumsum(1), (x * 1e38 * 100).softmax(1), fused(x, noise), order, *moved]


@pytest.fixture
def subnormals(rng):
    return ct.from_numpy((rng.standard_normal((400, 400)) * 1e-38).astype("float32"))


def assert_all_same(results, expected):
    for position, (ours, theirs) in enumerate(zip(results, expected, strict=True)):
        assert_same_bits(ours, theirs.numpy(), position)


def test_concurrent_callers_of_every_kernel_keep_their_modes_and_their_bits(subnormals):
    x = (subnormals * 1e38).requires_grad_()
    expected = each_kernel(x.detach())

    def work(i):
        with ct.use_target(TARGETS[i % len(TARGETS)]), ct.set_grad_enabled(i % 2 == 0):
            results = each_kernel(x)
            assert (ct.current_target(), results[1].requires_grad) == (TARGETS[i % len(TARGETS)], i % 2 == 0)
        return [result.detach() for result in results]

    with threads(3), ThreadPoolExecutor(4) as pool:
        for results in pool.map(work, range(6)):
            assert_all_same(results, expected)


@contextlib.contextmanager
def flush_to_zero():
    """Set the FTZ and DAZ bits of MXCSR, which ends `fenv_t`, as a library built with -ffast-math does."""
    libc, before = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
    libc.fegetenv(before)
    libc.fesetenv((ctypes.c_uint32 * 8)(*before[:7], before[7] | 0x8040))
    try:
        yield
    finally:
        libc.fesetenv(before)


@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs its fenv_t")
def test_flush_to_zero_holds_on_all_threads_or_on_none(subnormals):
    products = []
    for mode in (flush_to_zero, contextlib.nullcontext):
        with mode(), threads(1):
            alone = each_kernel(subnormals)
        with mode(), threads(3):
            shared = each_kernel(subnormals)
        assert_all_same(shared, alone)
        products.append(alone[0])
    assert not ct.equal(*products)


def long_ops():
    """Ops that would take from seconds to hours, on inputs that take no memory."""
    one, first = ct.ones(1), ct.zeros(1, dtype=ct.int64)
    tall, wide = one.expand(2**32, 256), one.expand(256, 2**32)
    return {
        "matmul": lambda: wide @ tall,
        "matrix times vector": lambda: wide @ tall[:, 0],
        "integer matmul": lambda: first.expand(64, 2**32) @ first.expand(2**32, 64),
        "large integer matmul": lambda: first.expand(4096, 4096) @ first.expand(4096, 4096),
        "variance": lambda: one.expand(2**36).var(),
        "topk": lambda: one.expand(2**20, 2**20).topk(1),
        "sort": lambda: one.expand(2**28).sort(),
        "scan of one line": lambda: one.expand(2**28).logcumsumexp(0),
        "gather": lambda: ct.ones(2, 2**14).gather(0, first.expand(2**14, 2**14)),
        "scatter": lambda: ct.zeros(2, 256).scatter_add(0, first.expand(2**32, 256), tall),
        "scatter to one place": lambda: ct.zeros(1).scatter_add(0, first.expand(2**40), one.expand(2**40)),
        "random": lambda: ct.randn(2**28),
        "fused": lambda: fused(wide, wide),
    }


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("name", long_ops())
def test_ctrl_c_stops_every_kind_of_kernel_before_it_has_done_much(name, count):
    op = long_ops()[name]
    start = time.thread_time()  # not the wall clock, which depends on the machine's load
    with threads(count), ctrl_c_after(0.05):
        op()
    assert time.thread_time() - start < 1 or SANITIZED  # which takes seconds to map the results
    with threads(count):
        assert ct.ones(500_000).cumsum(0).sum().item() == np.float32(500_000 * 500_001 // 2)


@pytest.mark.parametrize(
    ("write", "total"),
    [
        (lambda x, index: x.__setitem__(index, 1), 1),
        (lambda x, index: x.scatter_add_(0, index, x.new_ones(1).expand(index.shape)), 2**25),
        (lambda x, index: x.index_add_(0, index, x.new_ones(1).expand(index.shape)), 2**25),
    ],
)
def test_ctrl_c_stops_a_write_of_far_more_elements_than_it_has_places_and_nothing_is_written(write, total):
    x, last = ct.zeros(4, dtype=ct.int64), ct.tensor([1])
    with ctrl_c_after(0.05):
        write(x[::2], last.expand(2**40))
    assert x.tolist() == [0] * 4
    write(x[::2], last.expand(2**25))
    assert x.tolist() == [0, 0, total, 0]


def test_lines_that_are_long_enough_to_be_taken_in_pieces_come_out_whole(rng):
    array = rng.integers(-99, 99, (2**22 + 5, 2), "int8")
    values, order = ct.from_numpy(array).sort(0)
    assert np.array_equal(order.numpy(), array.argsort(0, kind="stable"))
    assert np.array_equal(values.numpy(), np.sort(array, 0, kind="stable"))
    line = array.ravel().astype("int64")
    with threads(1):
        assert np.array_equal(ct.from_numpy(line).sort().values.numpy(), np.sort(array.ravel(), kind="stable"))
    assert np.array_equal(ct.from_numpy(line).cumsum(0).numpy(), line.cumsum())
    floats = ct.from_numpy(line / 7).float()
    assert ct.equal(floats.cumsum(0), floats.flip(0)[::-1].cumsum(0))  # the second is staged, in other pieces


def test_an_idle_pool_uses_no_cpu():
    code = """
        import time, ctensor as ct
        ct.set_num_threads(4)
        ct.ones(4_000_000).sum()
        time.sleep(0.05)
        start = time.process_time()
        time.sleep(0.2)
        print(time.process_time() - start)
    """
    assert float(output_of(code)) < 0.02


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_worker_processes_get_tensors_and_give_the_same_bits(method):
    code = f"""
        import multiprocessing, ctensor as ct
        x = ct.randn(300, 300)
        calls = [(ct.matmul, (x, x.T)), (ct.argsort, (x.flatten(),)), (ct.Tensor.softmax, (x, 0))]
        expected = [f(*arguments) for f, arguments in calls]  # so the pool has run
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            print(all(ct.equal(pool.apply(*call), result) for call, result in zip(calls, expected)))
    """
    assert output_of(code, CTENSOR_NUM_THREADS="3") == "True"
