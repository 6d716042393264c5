"""Memory: alignment, the cache of freed blocks, what backward allocates and frees, and very deep graphs."""

import gc
import platform
import sys
import weakref

import pytest
from helpers.compare import outcome
from helpers.running import SANITIZED, output_of, peak_bytes

import ctensor as ct

SHAPE = (1000, 1000)
BYTES = 4 * 1000 * 1000
SLACK = BYTES // 8


def stat(name):
    return ct._core.memory_stats()[name]


@pytest.fixture(autouse=True)
def _no_collector():
    """Reference counts alone must free tensors, and other tests' garbage must not vanish in mid-measurement."""
    gc.disable()
    yield
    gc.enable()


def test_storage_is_aligned_to_64_bytes():
    tensors = [ct.empty(size, dtype=ct.uint8) for size in (1, 3, 63, 65, 1000, 4097, 100_001, 5_000_001)]
    for x in [*tensors, ct.tensor([1.0]), ct.ones(7)[1:] * 2, ct.ones(3, 5).sum(0)]:
        assert x.numpy().ctypes.data % 64 == 0, x.shape


def test_storage_lives_as_long_as_its_last_view():
    before = stat("in_use")
    view = ct.ones(SHAPE)[3]
    assert stat("in_use") - before >= BYTES
    array = view.numpy()
    del view
    assert stat("in_use") - before >= BYTES
    del array
    assert stat("in_use") == before


@pytest.mark.skipif(SANITIZED, reason="the sanitizer must see each block freed")
def test_a_freed_block_is_reused_until_the_cache_is_emptied():
    ct.empty_cache()
    address = ct.ones(SHAPE).numpy().ctypes.data
    assert stat("cached") >= BYTES
    zeros = ct.zeros(SHAPE)
    assert zeros.numpy().ctypes.data == address
    assert not zeros.numpy().any()
    del zeros
    ct.empty_cache()
    assert stat("cached") == 0


@pytest.mark.skipif(SANITIZED or platform.libc_ver()[0] != "glibc", reason="it is about glibc's heap")
def test_emptying_the_cache_returns_small_blocks_to_the_system():
    code = """
        import mmap, ctensor as ct
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
        before = resident()
        tensors = [ct.ones(1000) for _ in range(30_000)]
        grown, survivor = resident() - before, tensors[-1]  # it pins the top of the heap
        del tensors
        ct.empty_cache()
        print((resident() - before) / grown)
    """
    assert float(output_of(code)) < 0.1


def test_the_cache_is_bounded():
    """The blocks are never written, so that they cost address space only."""
    blocks = [ct.empty(2**25 + i * 2**20, dtype=ct.uint8) for i in range(64)]
    total = sum(block.numel() for block in blocks)
    del blocks
    cached = stat("cached")
    ct.empty_cache()
    assert cached < total // 2


def test_views_allocate_nothing():
    x = ct.ones(SHAPE)
    assert peak_bytes(lambda: x.view(10, -1).T[::2, None].expand(-1, 50, -1).detach()) == 0


def test_maps_and_reductions_allocate_only_their_results(target):
    x, integers = ct.ones(SHAPE), ct.ones(SHAPE, dtype=ct.int32)
    for function in (lambda: x + x.T, lambda: x * x[0], lambda: x * integers):
        assert BYTES <= peak_bytes(function) < BYTES + SLACK
    for function in (x.sum, x.argmax, integers.sum, lambda: x.T.mean(1), lambda: x[0].expand(SHAPE).sum(0)):
        assert peak_bytes(function) < SLACK


@pytest.mark.parametrize("shape", [(), (1000,), (1000, 1)], ids=str)
def test_the_gradient_of_a_broadcast_factor_allocates_nothing_of_full_size(shape, target):
    x, upstream, w = ct.ones(SHAPE), ct.ones(SHAPE), ct.ones(shape, requires_grad=True)
    assert peak_bytes((x * w).backward, upstream) < SLACK
    assert peak_bytes((w * x.T).sum().backward) < SLACK
    assert peak_bytes((x + w).backward, upstream) < SLACK
    assert peak_bytes((w.expand(SHAPE).T * x).backward, upstream) < SLACK
    assert w.grad.sum().item() == 4 * x.numel()


def test_no_gradient_is_computed_that_is_not_asked_for():
    x, w, upstream = ct.ones(SHAPE, requires_grad=True), ct.ones(1000, requires_grad=True), ct.ones(SHAPE)
    assert peak_bytes(ct.autograd.grad, x * w, w, upstream) < SLACK


def test_a_graph_saves_only_what_its_rules_need():
    x, constant = ct.ones(SHAPE, requires_grad=True), ct.ones(SHAPE)
    before = stat("in_use")
    loss = (-((x + 1) * 2 * constant).T).sum()
    assert loss.requires_grad
    assert stat("in_use") - before < SLACK


def test_backward_frees_saved_tensors_as_it_goes():
    """Each step frees a saved tensor and stores a gradient of the same size, so the total stays level."""
    weights = [ct.ones(SHAPE, requires_grad=True) for _ in range(10)]
    before = stat("in_use")
    y = ct.ones(SHAPE)
    for weight in weights:
        y = y * weight
    loss = y.sum()
    del y
    assert peak_bytes(loss.backward) < 4 * BYTES
    for weight in weights:
        weight.grad = None
    assert stat("in_use") - before < SLACK


def test_a_graph_that_saves_its_own_output_is_not_a_cycle():
    x = ct.ones(SHAPE, requires_grad=True)
    before = stat("in_use")
    for function in (ct.sqrt, ct.relu, ct.amax, ct.prod, lambda x: 1 / x, lambda x: x.max(0).values):
        alive = weakref.ref(function(x))
        assert alive() is None
        assert stat("in_use") == before


def test_steps_and_errors_leak_neither_memory_nor_references():
    x, w, integers = ct.ones(50, 20), ct.ones(20, requires_grad=True), ct.arange(1000)

    def step():
        (x * w).relu().T[1:].amax(0).sum().backward()
        outcome(x.add, integers)
        outcome(integers.floor_divide, integers)
        outcome(ct.tensor, [[1.0] * 100, [2.0]])

    step()
    gc.collect(0)
    before = stat("in_use"), sys.getrefcount(x), sys.getrefcount(w)
    for _ in range(100):
        step()
    gc.collect(0)  # A caught exception is a cycle through its traceback.
    assert (stat("in_use"), sys.getrefcount(x), sys.getrefcount(w)) == before


DEEP_GRAPHS = """
    import gc
    import ctensor as ct

    gc.disable()  # Its passes over a million live nodes would take most of the time.

    def chain(x, length, step):
        for _ in range(length):
            x = step(x)
        return x

    x, one = ct.ones(1, requires_grad=True), ct.ones(1, requires_grad=True)
    chain(x, {length}, lambda y: y + 1).backward()
    chain(x, {length}, lambda y: y * one)
    chain(x, {length} // 10, lambda y: y[:]).backward()
    chain(x, {length} // 10, ct.sqrt)
    print(x.grad.item())
"""


@pytest.mark.skipif(SANITIZED, reason="takes minutes; the next test has shorter chains")
def test_a_chain_of_a_million_ops_is_freed_with_or_without_backward():
    assert output_of(DEEP_GRAPHS.format(length=1_000_000)) == "2.0"


def test_freeing_long_chains_leaves_the_heap_intact():
    assert output_of(DEEP_GRAPHS.format(length=20_000), PYTHONMALLOC="debug") == "2.0"


@pytest.mark.parametrize("link", ["y = ct.from_numpy(x.numpy())", "y = ct.ones(1); y.grad = x[:]"])
def test_a_long_chain_of_owners_is_freed_without_recursion(link):
    code = f"""
        import threading
        import ctensor as ct

        def build_and_drop():
            x = ct.ones(1)
            for _ in range(20_000):
                {link}
                x = y

        threading.stack_size(256 << 10)
        thread = threading.Thread(target=build_and_drop)
        thread.start()
        thread.join()
        print(ct._core.memory_stats()["in_use"])
    """
    assert output_of(code) == "0"
