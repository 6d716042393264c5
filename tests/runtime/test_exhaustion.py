"""At the limits: allocations that fail, a million ops, and more than 2^31 elements."""

import contextlib
import gc
import itertools
import mmap
import sys

import numpy as np
import pytest
from helpers.compare import assert_same_bits
from helpers.running import output_of, threads
from samples import OPS, each_op
from samples.spec import as_tuple

import ctensor as ct
from ctensor.nn import functional as F


def in_use():
    return ct._core.memory_stats()["in_use"]


@pytest.fixture(autouse=True)
def _no_collector():
    """Other tests' garbage must not vanish in mid-measurement."""
    gc.disable()
    yield
    gc.enable()


def fail_each_allocation(function):
    """Fail the first allocation of the call, then only the second, and so on. Nothing may leak, or come out wrong."""
    expected = function()
    gc.collect(0)
    before = in_use()
    for nth in itertools.count(1):
        results = None
        ct._core._fail_allocation(nth)
        try:
            with contextlib.suppress(MemoryError):
                results = function()
        finally:
            was_reached = ct._core._fail_allocation(0) == 0
        assert was_reached == (results is None), nth
        if not was_reached:
            for actual, wanted in zip(results, expected, strict=True):
                assert_same_bits(actual, wanted)
            return
        gc.collect(0)
        assert in_use() == before, nth


@each_op()
def test_each_failed_allocation_is_a_memory_error_and_leaks_nothing(op):
    for call in op.all_calls:
        arrays = call.arrays(op.dtypes[-1])
        fail_each_allocation(lambda: op.values_and_gradients(call, arrays))  # noqa: B023


# Ops that take scratch memory, some of it on workers, only when they are large.
LARGE_OPS = {
    "column sums": lambda x: x.sum(0) + x.view(-1, 2).mean(0)[0],
    "whole": lambda x: x.sum() + x.amax() + x.var() + x.logsumexp((0, 1)),
    "product": lambda x: (x.T @ x).sum() + (x[:3] @ x.T).sum() + (x.half() @ x[0].half()).sum(),
    "attention": lambda x: F.scaled_dot_product_attention(x[:70, :9], x[:, 9:27:2], x[:, :3], x.T[:70] > 0.1),
    "decoding": lambda x: F.scaled_dot_product_attention(x[:1, :8], *[x.view(-1, 8)[:1100]] * 2),
    "winograd": lambda x: F.conv2d(x[:64, :256].reshape(1, 16, 32, 32), x[:16, :144].reshape(16, 16, 3, 3)),
    "fft": lambda x: ct.fft.irfft2(ct.fft.rfft2(x, (263, 400))) + ct.fft.hfft(x.flatten(), 1 << 16).sum(),
    "convolved fft": lambda x: ct.empty_cache() or ct.fft.rfft(x.flatten(), 20011).real,  # with a new plan each time
    "sort": lambda x: x.flatten().sort().values[0] + x.topk(5, 0).values.sum() + x.median(),
    "scan": lambda x: x.logcumsumexp(0).cumsum(1).cummax(0).values,
    "lines": lambda x: F.layer_norm(x, x.shape[1:], x[0], x[1]).softmax(0),
    "indexing": lambda x: x[x > 0.5].sum() + x.gather(0, x.argsort(0)),
    "unique": lambda x: (x * 99).round().unique(),
    "compiled": ct.compile(lambda x: (x.exp() * x.T[0, :, None] + 1)[1:].sum(0)),
    "planned": ct.compile(lambda x: (x.exp() * x.T[0, :, None] + 1)[1:].sum(0), fullgraph=True),
}


@pytest.mark.parametrize("name", LARGE_OPS)
def test_failed_allocations_in_large_ops(name, rng):
    array = rng.random((200, 400), np.float32)

    def forward_and_backward():
        x = ct.from_numpy(array).requires_grad_()
        y = LARGE_OPS[name](x)
        return y.detach(), *ct.autograd.grad(y.sum(), x), LARGE_OPS[name](x.detach())

    with threads(2):
        fail_each_allocation(forward_and_backward)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(x.T),
        lambda x: x.cumsum_(0),
        lambda x: x.index_put_((ct.tensor([0, 0]),), x[1:3], accumulate=True),
        lambda x: x.scatter_add_(0, ct.zeros(2, 40, dtype=ct.int64), x),
        lambda x: x.masked_fill_(x > 9, 0),
        lambda x: x[1:].mul_(ct.ones(40, requires_grad=True)),
        lambda x: ct.matmul(x, x, out=x),
        lambda x: x.as_strided((3, 2), (2, 3)).add_(1),  # only marking its elements shows that they are distinct
    ],
)
def test_a_write_that_runs_out_of_memory_writes_nothing(write):
    original = np.arange(1600.0).reshape(40, 40)

    def attempt():
        array = original.copy()
        try:
            return as_tuple(write(ct.from_numpy(array)).detach())
        except MemoryError:
            assert_same_bits(array, original)
            raise

    fail_each_allocation(attempt)


def test_failed_allocations_in_sharing_memory():
    x = ct.arange(6.0)
    fail_each_allocation(lambda: (ct.from_dlpack(x), ct.from_dlpack(x[::-1]), ct.as_tensor([x.numpy()] * 2)))


def test_each_failed_allocation_of_pythons_is_a_memory_error():
    """They serve the graph, the operands of `cat` and a fused kernel's buffers. Python itself leaks on some of them."""
    pytest.importorskip("_testcapi")
    code = """
        import _testcapi, ctensor as ct

        x = ct.ones(3, 4, requires_grad=True)
        fused = ct.compile(lambda x: (x * 2 + 1).sum(0), fullgraph=True)
        ops = [ct.sin, fused, lambda x: ct.cat([x] * 100), lambda x: x @ x.T, lambda x: x.split(1)[1].softmax(1)]

        def run():
            return [ct.autograd.grad(op(x).sum(), x)[0].tolist() for op in ops]

        expected, failures = run(), []
        for nth in range(1000):
            _testcapi.set_nomemory(nth, nth + 1)
            try:
                result = run()
            except MemoryError:
                result = None
            _testcapi.remove_mem_hooks()
            assert result in (None, expected)
            failures += [nth] * (result is None)
        print(len(failures), failures[-1])
    """
    count, last = map(int, output_of(code).split())
    assert count > 100
    assert last < 900  # so every allocation had its turn


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_million_mixed_ops_leave_memory_flat():
    """Each round runs every row of the table and its bad calls; every fourth round, with gradients."""
    rows = [(op, call, call.arrays(op.dtypes[-1])) for op in OPS for call in (op.calls[0], *op.errors)]

    def run(count):
        for i, (op, call, arrays) in zip(range(count), itertools.cycle(rows)):
            if hasattr(call, "error"):
                with contextlib.suppress(call.error):
                    op.run_on(call, arrays)
            elif i // len(rows) % 4:
                op.run_on(call, arrays)
            else:
                op.values_and_gradients(call, arrays)
        gc.collect()
        with open("/proc/self/statm") as sizes:
            return in_use(), sys.getallocatedblocks(), int(sizes.read().split()[1]) * mmap.PAGESIZE

    gc.enable()
    tensor_bytes, objects, resident = np.diff([run(50_000), run(1_000_000)], axis=0)[0]
    assert tensor_bytes == 0
    assert objects < 500  # one leak in one row would be more
    assert resident < 2 << 20


COUNT = 2**31 + 2**20
PLACES = [5, 2**31 - 1, 2**31, COUNT - 3]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_reductions_and_indexing_beyond_2_to_the_31(dtype):
    """The zeros are never written, so they take no memory."""
    x = ct.from_numpy(np.zeros(COUNT, dtype))
    x[PLACES] = ct.tensor([1, 2, 3, 4], dtype=x.dtype)
    assert [x[place].item() for place in PLACES] == x[PLACES].tolist() == [1, 2, 3, 4]
    assert x.gather(0, ct.tensor(PLACES)).tolist() == x.view(2, -1).take(ct.tensor(PLACES)).tolist() == [1, 2, 3, 4]
    assert x[::-1][[2]].tolist() == x[2**31 :].amax(0, keepdim=True).tolist() == [4]
    assert (x.sum().item(), x.amax().item(), x.argmax().item(), x.count_nonzero().item()) == (10, 4, PLACES[-1], 4)
    assert x.nonzero().flatten().tolist() == PLACES
    assert x[x > 1].tolist() == [2, 3, 4]

    rows = x.view(-1, 1024)
    assert rows.sum(1).nonzero().flatten().tolist() == [place // 1024 for place in PLACES]
    assert rows.sum(0)[[place % 1024 for place in PLACES]].tolist() == [1, 2, 3, 4]
    assert rows.T.argmax(1)[-3].item() == len(rows) - 1
    x.index_add_(0, ct.tensor(PLACES[2:]), ct.ones(2, dtype=x.dtype))
    assert rows.index_select(0, ct.tensor([2**21, len(rows) - 1])).sum(1).tolist() == [4, 5]
    if x.is_floating_point():
        assert x.mean().item() == np.float32(12 / COUNT)
    assert x.new_ones(1).expand(COUNT).sum().item() == COUNT


def test_wide_column_sums_do_without_their_scratch_memory(target):
    x = ct.randn(300, 600, generator=ct.Generator().manual_seed(0))
    with threads(1):
        expected, served = x.sum(0), 0
        for nth in itertools.count(1):
            ct._core._fail_allocation(nth)
            try:
                result = x.sum(0)
            except MemoryError:
                continue
            finally:
                was_reached = ct._core._fail_allocation(0) == 0
            if not was_reached:
                break
            assert_same_bits(result, expected)
            served += 1
    assert served
