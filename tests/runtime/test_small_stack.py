"""Everything runs in a thread with a 128 KiB stack, as musl's have. An overflow kills, so each case gets a process."""

from pathlib import Path

import pytest
from helpers.running import SANITIZED, TARGETS, run_python
from samples import OPS

import ctensor as ct

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizer makes frames larger")

# The imports need a larger stack. With one thread in the pool, every kernel runs on the small one.
PROGRAM = """
import concurrent.futures, sys, threading
sys.path += {folders!r}
import ctensor as ct, test_small_stack as cases
ct.set_num_threads(1)
ct.compile, ct.nn.functional, ct.autograd.functional
threading.stack_size(128 << 10)
concurrent.futures.ThreadPoolExecutor(1).submit(cases.{case}).result()
"""


def every_sample():
    for op in OPS:
        print(op, flush=True)
        for call in op.all_calls:
            for dtype in {op.dtypes[0], op.dtypes[-1], *{"float32", "int64"}.intersection(op.dtypes)}:
                if call is op.calls[0] or dtype == op.dtypes[-1]:
                    op.values_and_gradients(call, call.arrays(dtype))


def large_operands():
    """The samples are too small to reach the kernels for long lines, wide strips and packed panels."""
    along_a_dim = "sum mean prod amax argmax var logsumexp softmax cumsum cummax logcumsumexp sort median"
    for dtype in (ct.float16, ct.float32, ct.float64):
        for shape in [(64, 64), (300, 1100), (5000, 9)]:
            x = ct.rand(shape, dtype=dtype, requires_grad=True)
            results = [x.T @ x[:, :70], x @ x[0], x[:, 0] @ x, x.T @ x[:, 0], x.T.contiguous(), ct.cat([x, x], 1)]
            for name in along_a_dim.split():
                results += [getattr(x, name)(dim) for dim in (0, 1)]
            for y in (result[0] if isinstance(result, tuple) else result for result in results):
                if y.requires_grad:
                    y.sum().backward()
    assert ct.ones(300, 1100).sum(0).eq(300).all()
    assert ct.ones(300, 1100, dtype=ct.int32).sum(0).eq(300).all()
    fused = ct.compile(lambda x: ((x * 2).exp().sum(0), (x - x.mean(0)).amax(0)), fullgraph=True)
    sum(fused(ct.rand(300, 1100, requires_grad=True))).sum().backward()


def many_dims():
    """Overlapping strides keep the dims from merging."""
    x = ct.ones(24, dtype=ct.float64).as_strided((2,) * 23, (1,) * 23)
    assert (x.sum().item(), x.amax().item()) == (2**23, 1)
    deep = ct.ones((1,) * 31 + (3,))
    assert ct.tensor(deep.tolist()).shape == ct.tensor([[[deep[0, 0, 0]]]]).shape == deep.shape
    assert "1., 1., 1." in " ".join(repr(deep).split())


def long_chains():
    class Identity(ct.autograd.Function):
        forward = staticmethod(lambda ctx, x: (ctx.save_for_backward(x), x.clone())[1])
        backward = staticmethod(lambda ctx, g: g)

    for step in (ct.sin, Identity.apply, lambda x: x[:], lambda x: x.clone().mul_(x)):
        y = leaf = ct.ones(2, requires_grad=True)
        for _ in range(3000):
            y = step(y)
        y.sum().backward(retain_graph=True)
        assert leaf.grad.shape == (2,)
    for step in (ct.from_dlpack, lambda x: ct.from_numpy(x.numpy()), lambda x: ct.frombuffer(x, dtype=x.dtype)):
        y = ct.ones(2)
        for _ in range(3000):
            y = step(y)

    def iterate(x):
        for _ in range(300):
            x = x.sin() + 1
        return x

    ct.compile(iterate, fullgraph=True)(ct.ones(8, requires_grad=True)).sum().backward()


def assert_runs(case, **variables):
    program = PROGRAM.format(folders=[str(folder) for folder in Path(__file__).parents[:2]], case=case.__name__)
    process = run_python(program, "-X", "faulthandler", **variables)
    assert process.returncode == 0, process.stdout[-100:] + process.stderr


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("case", [every_sample, large_operands])
def test_kernels_fit(case, name):
    assert_runs(case, CTENSOR_TARGET=name)


@pytest.mark.parametrize("case", [many_dims, long_chains])
def test_depth_takes_no_stack(case):
    assert_runs(case)
