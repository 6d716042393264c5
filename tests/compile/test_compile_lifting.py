"""Index lifting and the other rewrites: the plans, by the elements that each op computes, and the values."""

import random
import sys

import pytest
from helpers.compare import assert_close, assert_same_bits
from helpers.gradients import uneven
from helpers.running import SANITIZED, output_of

import ctensor as ct
from ctensor._compile import rewrites
from ctensor._compile.computations import Input, Map, Matmul, Reduce, Take
from ctensor._compile.graph import Graph
from ctensor._compile.views import Axes, Detach, Expand, Reshape, Slice

ZEROS, ROWS, COLUMNS = [0] * 20, [3, 1], [0, 2, 2]


def tensors(*shapes):
    return [ct.from_numpy(uneven(shape, "float32", seed)) for seed, shape in enumerate(shapes)]


def computations(graph):
    """Each op that computes, with the shape of its result."""
    return [
        (value.op.describe(["x"] * 4).partition("(")[0], value.shape)
        for value in graph.values
        if value.work and not value.op.has_effect
    ]


PLANS = [
    ("(x + y)[0]", [(5, 3), (5, 3)], [("add", (1, 3))]),
    ("(x + y)[1:]", [(5, 3), (5, 3)], [("add", (4, 3))]),
    ("(x[None, :] + y[:, None])[2]", [(5, 3), (5, 3)], [("add", (1, 5, 3))]),
    ("(x * x)[ZEROS]", [(1, 3, 3)], [("mul", (1, 3, 3))]),
    ("(x * x)[2:3][ZEROS]", [(4, 3, 3)], [("mul", (1, 3, 3))]),
    ("(x.expand(4, 3, 3) * x)[ZEROS]", [(1, 3, 3)], [("mul", (1, 3, 3))]),
    ("(x * x)[0:5]", [(1, 3, 3)], [("mul", (1, 3, 3))]),
    ("(x + y)[ZEROS[:5]]", [(1, 3), (1, 3)], [("add", (1, 3))]),
    ("ct.exp(x)[0, [0, 0, 0]]", [(1_000_000, 1)], [("exp", (1, 1))]),
    ("(x[None] + y[None])[1:]", [(5, 3), (5, 3)], []),
    ("x.sum(1)[-2, 1:]", [(5, 3, 2)], [("sum", (1, 1, 1))]),
    ("x.softmax(0)[1:, 0]", [(5, 3)], [("softmax", (5, 1))]),
    ("x.logcumsumexp(1)[::-2, 1]", [(5, 3)], [("logcumsumexp", (3, 3))]),
    ("x.max(1).indices[2]", [(5, 3)], [("max", (1, 1))]),
    ("ct.nn.functional.layer_norm(x, (3,), y)[ROWS]", [(5, 3), (3,)], [("take", (2, 3)), ("layer_norm", (2, 3))]),
    ("(x @ y)[ROWS][:, COLUMNS]", [(9, 4), (4, 8)], [("take", (2, 4)), ("take", (4, 3)), ("matmul", (2, 3))]),
    ("ct.nn.functional.linear(x, y, y[:, 0])[1, :, :2]", [(3, 5, 4), (8, 4)], [("matmul", (1, 5, 2))]),
    ("x.exp().T[ROWS, ROWS]", [(5, 4)], [("take", (2, 1)), ("exp", (2, 1))]),
    ("x.exp().view(4, 6, 2)[1, :, 1]", [(24, 2)], [("exp", (6, 1))]),
    ("x.exp().flatten()[7]", [(5, 3)], [("exp", (1, 1))]),
    ("x.exp().flatten(1)[:, 13:4:-2]", [(2, 6, 4)], [("exp", (2, 3, 4))]),
    ("x.exp().view(5, 2, 3)[ROWS]", [(5, 6)], [("take", (2, 6)), ("exp", (2, 6))]),
    ("(z := x.exp())[0] + z[2]", [(5, 3)], [("exp", (1, 3)), ("exp", (1, 3)), ("add", (3,))]),
    ("(x.exp() + x.exp(), x.sin())[0]", [(2,)], [("exp", (2,)), ("add", (2,))]),
    # Not lifted, since that would be more work.
    ("(z := x.exp())[0] + z", [(5, 3)], [("exp", (5, 3)), ("add", (5, 3))]),
    ("(z := x.exp())[1:] - z[:-1]", [(5, 3)], [("exp", (5, 3)), ("sub", (4, 3))]),
    ("x.exp()[ZEROS]", [(5, 3)], [("exp", (5, 3)), ("take", (20, 3))]),
]


@pytest.mark.parametrize(("expression", "shapes", "plan"), PLANS, ids=[plan[0] for plan in PLANS])
def test_plan_and_values(expression, shapes, plan, target):
    function = eval(f"lambda x, y=None: {expression}")
    compiled, inputs = ct.compile(function, fullgraph=True), tensors(*shapes)
    assert computations(compiled._plans_of(*inputs)[-1].program.graph) == plan
    actual, expected = compiled(*inputs), function(*inputs)
    assert_same_bits(actual, expected)
    assert actual.clone().zero_().shape == actual.zero_().shape  # a broadcast has become real elements
    assert all(ct.equal(x, fresh) for x, fresh in zip(inputs, tensors(*shapes), strict=True))
    if expected.is_floating_point():
        inputs = [x.requires_grad_() for x in inputs]
        seed = ct.from_numpy(uneven(expected.shape, "float32"))
        ours, theirs = (
            ct.autograd.grad(f(*inputs), inputs, seed, materialize_grads=True) for f in (compiled, function)
        )
        for gradient, wanted in zip(ours, theirs, strict=True):
            assert_close(gradient, wanted.numpy(), 1e-5)


def test_a_dropped_index_is_still_checked():
    with pytest.raises(IndexError, match="index 1 is out of range"):
        ct.compile(lambda x, y: (x + y)[[0, 1]], fullgraph=True)(*tensors((1, 3), (1, 3)))
    compiled, (x,) = ct.compile(lambda x, i: (x.exp()[i], x)[1], fullgraph=True), tensors((1, 3))
    assert compiled(x, ct.tensor([0, -1])) is x
    with pytest.raises(IndexError):
        compiled(x, ct.tensor([0, -2]))


def test_indices_after_any_reshape():
    draw, shapes = random.Random(0), [(24,), (4, 6), (6, 4), (2, 12), (2, 3, 4), (4, 1, 3, 2), (2, 2, 6)]
    for _ in range(200):
        (x,), shape = tensors(draw.choice(shapes)), draw.choice(shapes)
        key = [slice(draw.randrange(n), draw.randint(-n, n) or None, draw.choice([1, 1, 2, -1, -3])) for n in shape]
        if draw.random() < 0.4:
            dim = draw.randrange(len(shape))
            key[dim] = [draw.randrange(shape[dim]) for _ in range(draw.randint(0, 3))]
        compiled = ct.compile(lambda x, shape, key: x.exp().view(shape)[key], fullgraph=True)
        assert_same_bits(compiled(x, shape, tuple(key)), x.exp().view(shape)[tuple(key)], (x.shape, shape, key))


def test_one_row_of_a_trillion_elements():
    a, b = tensors((1_000_000,), (1_000_000,))
    row = ct.compile(lambda a, b: (a[:, None] * b[None]).exp().softmax(1)[7], fullgraph=True)(a, b)
    assert_same_bits(row, (a[7] * b).exp().softmax(0))


def test_explain_shows_the_work_and_the_memory(capsys):
    ct.compile(lambda x, y: ct.exp(x + y)[::8]).explain(*tensors((80, 10), (80, 10)))
    text = capsys.readouterr().out
    assert "before: 1,600 elements computed, 6,400 bytes allocated" in text
    assert "after: 200 elements computed, 400 bytes allocated" in text
    ct.compile(lambda x: x * x.sum().item()).explain(ct.ones(3))
    assert capsys.readouterr().out.count("before: ") == 2


def test_the_plan_of_a_stencil_grows_in_step_with_it_and_computes_only_what_is_read():
    def smoothed(x, rounds):
        for _ in range(rounds):
            x = 0.5 * x[1:] + 0.5 * x[:-1]
        return x[0]

    compiled, (x,) = ct.compile(smoothed, fullgraph=True), tensors((100_000,))
    short, long = (compiled._plans_of(x, rounds)[-1].program.graph for rounds in (30, 90))
    assert len(long.values) < 3.5 * len(short.values)
    assert long.work < 100_000
    assert_same_bits(compiled(x, 30), smoothed(x, 30))


def given(*shape, dtype=ct.float32):
    return Input(0, shape, dtype, True)()


def chain(value):
    """The ops from a value down to its first input, with their shapes."""
    return [(type(value.op), value.shape), *chain(value.inputs[0])] if value.inputs else []


def negated(x):
    return Map(None, x.dtype, x.dtype, (None,))(x)


X, WIDE, INDEX = given(4, 6), Expand((4, 6))(given(1, 6)), given(3, dtype=ct.int64)
ROW = Slice([range(1, 2), range(6)])


@pytest.mark.parametrize(
    ("rewrite", "value", "expected"),
    [
        (rewrites.drop_index_of_unit_dim, Take((0,))(given(1, 6), INDEX), [(Expand, (3, 6))]),
        (rewrites.merge_views, Slice([range(1), range(0, 6, 2)])(ROW(X)), [(Slice, (1, 3))]),
        (rewrites.merge_views, Axes([1, 0])(Axes([1, 0])(X)), []),
        (rewrites.index_through_broadcast, Take((1,))(WIDE, INDEX), [(Expand, (4, 3)), (Take, (1, 3))]),
        (rewrites.index_through_detach, ROW(Detach()(X)), [(Detach, (1, 6)), (Slice, (1, 6))]),
        (rewrites.index_through_axes, ROW(Axes([1, 0])(given(6, 4))), [(Axes, (1, 6)), (Slice, (6, 1))]),
        (rewrites.slice_through_reshape, ROW(Reshape((4, 6))(given(24))), [(Axes, (1, 6)), (Slice, (6,))]),
        (
            rewrites.slice_through_merged_dims,
            Slice([range(7, 15)])(Reshape((24,))(X)),
            [(Slice, (8,)), (Reshape, (12,)), (Slice, (2, 6))],
        ),
        (
            rewrites.take_through_reshape,
            Take((0,))(Reshape((4, 2, 3))(X), INDEX),
            [(Reshape, (3, 2, 3)), (Take, (3, 6))],
        ),
        (rewrites.broadcast_after_axes, Axes([1, 0])(WIDE), [(Expand, (6, 4)), (Axes, (6, 1))]),
        (rewrites.broadcast_after_pointwise, negated(WIDE), [(Expand, (4, 6)), (Map, (1, 6))]),
        (rewrites.lift_through_pointwise, ROW(negated(X)), [(Map, (1, 6)), (Slice, (1, 6))]),
        (
            rewrites.lift_through_batch_dims,
            Slice([range(1, 2), range(1)])(Reduce("sum", ct._core._C.SUM, (1,), X.dtype)(X)),
            [(Reduce, (1, 1)), (Slice, (1, 6))],
        ),
        (rewrites.lift_through_matmul, ROW(Matmul()(X, given(6, 6))), [(Matmul, (1, 6)), (Slice, (1, 6))]),
        (rewrites.lift_through_take, ROW(Take((0,))(X, INDEX)), [(Take, (1, 6))]),
    ],
)
def test_each_rewrite(rewrite, value, expected):
    assert chain(rewrite(value)) == expected
    assert rewrite(X) is None if rewrite in rewrites.FREE_REWRITES else rewrite(ROW(X)) is None


def test_duplicates_are_merged_but_not_numbers_that_differ():
    values = [Map(None, X.dtype, X.dtype, (None, number))(X) for number in (0.0, 0.0, -0.0)]
    first, second, third = rewrites.merge_duplicates(Graph(values)).outputs
    assert first is second is not third


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="it limits the address space")
def test_a_row_of_a_huge_softmax_takes_little_address_space():
    code = """
        import resource
        import numpy as np
        import ctensor as ct

        limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        a, b = ct.linspace(1, 2, 10**7), ct.linspace(-1, 1, 10**7)
        row = ct.compile(lambda a, b: (a[:, None] * b[None]).exp().softmax(1)[7])(a, b)
        terms = np.exp(np.exp(a[7].item() * b.numpy().astype(np.float64)))
        print(np.allclose(row.numpy(), terms / terms.sum(), rtol=1e-5, atol=0))
    """
    assert output_of(code) == "True"
