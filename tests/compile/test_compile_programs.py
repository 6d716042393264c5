"""Compiled against eager: every op of the table, seeded random programs, and sizes at which kernels are tiled."""

import itertools
import operator
import random

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits, outcome, to_numpy
from helpers.gradients import uneven
from helpers.layouts import ALL_LAYOUTS
from samples import each_op
from samples.spec import as_tuple

import ctensor as ct
from ctensor import _core
from ctensor._compile import fusion, tiling

SHAPE_FROM_DATA = (
    "nonzero",
    "argwhere",
    "masked_select",
    "unique",
    "bincount",
    "repeat_interleave",
    "where",
    "x[advanced]",
)


def gradients(outputs, inputs, order=1):
    outputs, inputs = [y for y in outputs if y.requires_grad], [x for x in inputs if x.requires_grad]
    if not outputs:
        return [ct.zeros_like(x) for x in inputs] * order
    seeds = [ct.from_numpy(uneven(y.shape)).to(y.dtype) for y in outputs]
    found = ct.autograd.grad(outputs, inputs, seeds, create_graph=order > 1, materialize_grads=True)
    return list(found) if order == 1 else [*found, *gradients([g * g for g in found], inputs, order - 1)]


def assert_same_gradients(ours, theirs, inputs, tolerance, case, order=1):
    assert [y.requires_grad for y in ours] == [y.requires_grad for y in theirs], case
    for actual, expected in zip(gradients(ours, inputs, order), gradients(theirs, inputs, order), strict=True):
        expected = to_numpy(expected)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        assert_close(actual / float(scale), expected / scale, tolerance, case)


@each_op()
def test_every_op_works_inside(op):
    for call in op.all_calls[:4]:
        inputs = [ct.from_numpy(a).requires_grad_(a.dtype.kind == "f") for a in call.arrays(op.dtypes[-1])]
        if op.name in ("igamma", "igammac", "special.zeta"):  # as in PyTorch, the first operand has no gradient
            inputs[0] = inputs[0].detach()

        def function(*tensors, call=call):  # the copies give a fusible op something to be fused with
            return [y.clone() for y in op.run(call, [x.clone() for x in tensors])]

        ours = outcome(ct.compile(function, fullgraph=True), *inputs)
        if isinstance(ours, RuntimeError) and "depends on" in str(ours):
            assert any(word in op.name for word in SHAPE_FROM_DATA), ours
            continue
        assert not isinstance(ours, BaseException), (call, ours)
        theirs = function(*inputs)
        for actual, expected in zip(ours, theirs, strict=True):
            assert_same_bits(actual, expected, call)
        assert_same_gradients(ours, theirs, inputs, 1e-12, call, 2 if call is op.calls[0] else 1)


def random_key(draw, shape):
    picks, key = draw.randint(0, 4), []
    for size in shape[: draw.randint(1, len(shape))]:
        high = size if draw.random() < 0.97 else size + 1
        choices = [slice(None), slice(draw.randint(0, size), None), slice(None, None, draw.choice([-2, -1, 2, 3]))]
        if high:
            choices += [draw.randrange(-high, high), [draw.randrange(-high, high) for _ in range(picks)]]
        key += [None] * (draw.random() < 0.1) + [draw.choice(choices)]
    return tuple(key)


def random_step(draw, x, other):
    """Return an op on `x`. What it draws depends on shapes alone, so a traced run takes the same steps."""
    dim = draw.randrange(x.ndim) if x.ndim else 0
    pointwise = [
        lambda: x + other,
        lambda: x * other,
        lambda: ct.where(x > other, x, other * 0.5),
        lambda: x[..., None] - other.flatten()[:3],
        lambda: x.sin(),
        lambda: (x * x + 1).log(),
        lambda: x.double() if draw.random() < 0.3 else x.detach() + x,
        lambda: x.clone().mul_(2).add_(x),
        lambda: x + ct.ones_like(x),
    ]
    along = [
        lambda: x.sum(dim, draw.random() < 0.5),
        lambda: x - x.mean(dim, True).nan_to_num(),
        lambda: x.amax(dim),
        lambda: ((x - other) ** 2).sum(-1),
        lambda: x.softmax(dim),
        lambda: x.logsumexp(dim).clamp(min=-9),
        lambda: x.cumsum(dim),
        lambda: x.sort(dim).values,
    ]
    views = [
        lambda: x.permute(draw.sample(range(x.ndim), x.ndim)),
        lambda: x.unsqueeze(dim).expand(*x.shape[:dim], draw.randint(0, 3), *x.shape[dim:]),
        lambda: x.reshape(-1, x.shape[-1]) if x.numel() and x.ndim else x[None],
        lambda: x.unflatten(dim, (2, -1)) if x.ndim and x.shape[dim] and x.shape[dim] % 2 == 0 else x.squeeze(),
    ]
    index = [lambda: x[random_key(draw, x.shape)] if x.ndim else x[None]]
    return draw.choice(draw.choice([pointwise, pointwise, along, views, index]))()


def random_program(seed):
    def program(*inputs):
        draw, values = random.Random(seed), list(inputs)
        for _ in range(draw.randint(2, 10)):
            x = values[-1] if draw.random() < 0.75 else draw.choice(values)
            fitting = [
                y
                for y in values
                if all(1 in p or p[0] == p[1] for p in zip(x.shape[::-1], y.shape[::-1], strict=False))
            ]
            y = random_step(draw, x, draw.choice(fitting if draw.random() < 0.98 else values))
            values.append(y if y.ndim < 6 else x)
        return [values[-1], *draw.sample(values, draw.randint(0, 1))]

    return program


@pytest.fixture(params=["whole", "tiled"])
def tiles(request, monkeypatch):
    """With tiny tiles and thresholds, small tensors take the paths of large ones."""
    if request.param == "tiled":
        for name, value in [("TILE_BYTES", 16), ("SHORTEST_ROW", 2)]:
            monkeypatch.setattr(tiling, name, value)
        for name, value in [("SMALL", 2), ("WORTH_KEEPING_OUT", 3)]:
            monkeypatch.setattr(fusion, name, value)
    return request.param


def test_random_programs(tiles):
    for seed in range(500 * (tiles == "tiled"), 500 + 500 * (tiles == "tiled")):
        draw = random.Random(-seed)
        full = [draw.choice([0, 1, 1, 2, 3, 4, 4, 5, 6, 6, 35]) for _ in range(draw.randint(1, 3))]
        shapes = [[draw.choice([1, n, n]) for n in full[draw.randint(0, i) :]] for i in range(2)]
        arrays = [draw.choice(ALL_LAYOUTS)(uneven(shape, "float32", seed + i)) for i, shape in enumerate(shapes)]
        inputs = [ct.from_numpy(array).requires_grad_(draw.random() < 0.8) for array in arrays]
        program = random_program(seed)
        compiled = ct.compile(program, fullgraph=True)
        ours, theirs = outcome(compiled, *inputs), outcome(program, *inputs)
        if isinstance(theirs, Exception):
            assert type(ours) is type(theirs), (seed, ours, theirs)
            continue
        assert not isinstance(ours, Exception), (seed, ours)
        for actual, expected in zip(ours, theirs, strict=True):
            assert_same_bits(actual, expected, seed)
            assert actual.is_contiguous() or not expected.is_contiguous(), seed
        assert_same_gradients(ours, theirs, inputs, 2e-5, seed)
        plan = compiled._plans_of(*inputs)[-1]
        assert plan.program.graph.work <= plan.traced.work, seed


def kernel_sum(x, y):
    return ct.exp(-((x[:, None] - y[None]) ** 2).sum(-1)).sum(1)


LARGE = [
    (kernel_sum, [(70, 3), (4200, 3)]),
    (kernel_sum, [(4200, 2), (9, 2)]),
    (kernel_sum, [(130, 40), (150, 40)]),
    (lambda x, y: (-(x[:, None] - y).norm(dim=-1)).logsumexp(1), [(150, 3), (300, 3)]),
    (lambda x, y: ((x - y) ** 2).mean(), [(70_001,), (70_001,)]),
    (lambda x, y: (((x - y) ** 2).sum(0), ((y - x.sin()) ** 2).mean(0)), [(4100, 21), (21,)]),
    (lambda x, y: ((x * 1e19 - y) ** 2).mean(1), [(3, 5000), (3, 1)]),
    (lambda x, y: ((x * y).sum(0), (x * y).amin(1), x * y), [(4100, 70), (70,)]),
    (lambda x, y: ct.tanh(x + y) * x, [(300, 3000), (3000,)]),
    (lambda x, y: (z := (x.T * y).exp()) / z.sum(1, True), [(7, 20_000), (7,)]),
    (lambda x, y: (z := x * y) + z.T, [(150, 150), (150,)]),
    (lambda x, y: ((x > y).sum(1), (x > y).any(0), (x.half() * 3).sum(0).float()), [(2100, 33), (33,)]),
    (lambda x, y: (x.abs() * 1e38 + y).mean(0), [(5000, 2), (2,)]),
]


@pytest.mark.parametrize(("function", "shapes"), LARGE)
def test_tiled_kernels_have_the_bits_of_eager_mode_on_any_number_of_threads(function, shapes, target):
    inputs = [ct.from_numpy(uneven(shape, "float32", i) / 2).requires_grad_() for i, shape in enumerate(shapes)]
    compiled, theirs, previous = ct.compile(function, fullgraph=True), as_tuple(function(*inputs)), ct.get_num_threads()
    runs = []
    try:
        for threads in (1, 3):
            ct.set_num_threads(threads)
            runs.append(gradients(as_tuple(compiled(*inputs)), inputs))
    finally:
        ct.set_num_threads(previous)
    ours = as_tuple(compiled(*inputs))
    for actual, expected in [*zip(ours, theirs, strict=True), *zip(*runs, strict=True)]:
        assert_same_bits(actual, expected)
    assert_same_gradients(ours, theirs, inputs, 1e-5, shapes)


def test_a_kernel_sum_holds_no_pairs_in_memory():
    x, y = (ct.from_numpy(uneven((3000, 3), "float32", i)).requires_grad_() for i in range(2))
    before = _core.memory_stats()["in_use"]
    _core.reset_memory_peak()
    ct.compile(kernel_sum, fullgraph=True)(x, y).sum().backward()
    assert _core.memory_stats()["peak"] - before < 3000 * 3000  # a quarter of one value for each pair


def test_an_iteration_does_not_compute_its_past_again():
    def sinkhorn(x, y):
        plan = (-(x[:, None] - y).square()).exp()
        for _ in range(30):
            plan = plan / plan.sum(1, keepdim=True)
            plan = plan / plan.sum(0, keepdim=True)
        return plan

    inputs, compiled = [ct.from_numpy(uneven((300,), "float32", i)) for i in range(2)], ct.compile(sinkhorn)
    plan = compiled._plans_of(*inputs)[-1]
    kernels = [call.kernel for call, _, _ in plan.program.schedule if hasattr(call, "kernel")]
    assert sum(step.work for kernel in kernels for step in kernel.steps) < 1.5 * plan.traced.work
    assert_same_bits(compiled(*inputs), sinkhorn(*inputs))


def test_a_deep_graph():
    def deep(x):
        for i in range(1200):
            x = (x * 0.5 + i).T
        return x[1]

    x = ct.ones(3, 3, requires_grad=True)
    assert_same_bits(ct.compile(deep, fullgraph=True)(x), deep(x))


@pytest.mark.parametrize("name", ["min", "max"])
@pytest.mark.parametrize("dim", [0, 1])
def test_nearest_neighbours_hold_no_pairs_in_memory(name, dim, target):
    def nearest(x, y):
        distances = (x[:, None] - y[None]).square().sum(-1)
        values, indices = getattr(distances, name)(dim)
        return (values + 1).sqrt(), indices, getattr(distances.half(), f"arg{name}")(dim)

    inputs = [ct.from_numpy(uneven((n, 3), "float32", n)).mul(4).round().requires_grad_() for n in (500, 401)]
    compiled = ct.compile(nearest, fullgraph=True)
    ours, theirs = compiled(*inputs), nearest(*inputs)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_same_bits(actual, expected)
    assert_same_gradients(ours, theirs, inputs, 1e-5, name, 2)
    for _, _, stored in compiled._plans_of(*inputs)[-1].program.schedule:
        assert all(x.numel <= 1500 for x in (stored if isinstance(stored, list) else [stored]))


@pytest.mark.parametrize("name", ["min", "max"])
def test_a_fused_extreme_treats_zeros_and_nan_as_eager_mode_does(name, target):
    x = ct.tensor([[0.0, -0.0, 0.0], [-0.0, 0.0, -0.0], [1, np.nan, np.nan], [np.inf] * 3]).repeat(1, 11)
    for dim in (0, 1):
        ours = ct.compile(lambda x, dim: getattr(-x, name)(dim), fullgraph=True)(x, dim)
        for actual, expected in zip(ours, getattr(-x, name)(dim), strict=True):
            assert_same_bits(actual, expected)


@pytest.mark.parametrize("test", ["lt", "le", "gt", "ge", "eq"])
@pytest.mark.parametrize("dtypes", [*itertools.product(["float32", "float64", "int64"], repeat=2)], ids="-".join)
def test_a_comparison_that_is_fused_into_its_where_keeps_its_own_dtype(test, dtypes, target, rng):
    """0.1 differs between the float dtypes, and 2^24 + 1 is no float32."""

    def function(lib, a, b, x):
        compare = getattr(operator, test)
        return lib.where(compare(a, b), x, -x), lib.where(compare(a, 0.1), 2.0, x), compare(a, b) * x

    values = [-np.inf, -0.0, 0.1, 2**24, 2**24 + 1, np.nan] if dtypes[0] != "int64" else [0, 2**24, 2**24 + 1]
    a, b = rng.choice(values, (2, 1 << 18)).astype(dtypes[0])
    x = rng.uniform(1, 99, 1 << 18).astype(dtypes[1])
    results = ct.compile(function, fullgraph=True)(ct, *map(ct.from_numpy, (a, b, x)))
    for actual, expected in zip(results, function(np, a, b, x), strict=True):
        assert np.array_equal(actual.numpy(), expected)
