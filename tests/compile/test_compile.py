"""A compiled function: its plans, its results, and what it does where it needs a value."""

import threading
from dataclasses import dataclass

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits
from helpers.gradients import leaf, uneven

import ctensor as ct
from ctensor import nn
from ctensor._compile import cache

whole = ct.compile(fullgraph=True)
SCALE = 2


@pytest.fixture(params=["planned", "step by step"])
def compile(request, monkeypatch):
    """`ct.compile`, with either way of running a tape forced on it."""
    monkeypatch.setattr(cache, "SMALL", 0 if request.param == "planned" else 1 << 62)
    monkeypatch.setattr("ctensor._compile.LONGEST_PAUSE", 0)
    return ct.compile


def test_a_plan_is_reused_whatever_the_numbers_are():
    f, x = whole(lambda x, power=1: (x + 1) * power), ct.ones(2, 3)
    variants = [x, x[:1], x.double(), x.T.contiguous().T, x.clone().requires_grad_()]
    for y in [*variants, *variants, x.rename("A", "B")]:
        result = f(y, 3)
        assert (result.names, result.dtype, result.requires_grad) == (y.names, y.dtype, y.requires_grad)
    assert [f(x, power=p)[0, 0].item() for p in (2, 3, 2.5)] == [4, 6, 5]
    with ct.no_grad():
        assert not f(variants[-1], 3).requires_grad
    assert len(f._plans._plans) <= len(variants) + 1


def test_shapes_that_always_change_get_few_plans():
    f = ct.compile(lambda x: (x + 1).sum())
    sizes = range(cache.SMALL, cache.SMALL + 100)
    assert [f(ct.zeros(n)).item() for n in sizes] == list(sizes)
    assert len(f._plans._plans) == cache.FIRST_PLANS


def test_the_hints_of_pytorch_are_accepted():
    assert ct.compile(ct.neg, mode="max-autotune", dynamic=True, backend="inductor")(ct.ones(())) == -1
    with pytest.raises(NotImplementedError, match="backend"):
        ct.compile(ct.neg, backend=print)


def test_variables_that_the_function_names_are_followed(monkeypatch):
    offset = ct.zeros(2)
    f = whole(lambda x: x * SCALE + offset)
    x = ct.ones(2, dtype=ct.int64)
    assert f(x).tolist() == [2, 2]
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert f(x).tolist() == [3, 3]
    offset += 1
    assert f(x).tolist() == [4, 4]
    offset = ct.full((1,), 7.0)
    assert f(x).tolist() == [10, 10]
    halve = whole(lambda x: x / 2)
    try:
        assert halve(x).dtype == ct.float32
        ct.set_default_dtype(ct.float64)
        assert halve(x).dtype == ct.float64
    finally:
        ct.set_default_dtype(ct.float32)


def test_a_captured_tensor_gets_its_gradient_even_if_it_was_once_an_argument():
    held = {"w": leaf([1.0, 2.0])}
    f = whole(lambda x: (x * held["w"]).exp().log().sum())
    f(held["w"])
    f(leaf([3.0, 4.0])).backward()
    assert_close(held["w"].grad, [3, 4], 1e-6)
    g = whole(lambda a, b: a - b * 2)
    x, y = ct.ones(1), ct.zeros(1)
    assert [g(x, x).item(), g(x, y).item()] == [-1, 1]


@dataclass
class Pair:
    first: ct.Tensor
    second: object


def test_containers_go_in_and_come_out():
    f = whole(lambda pair, *, scale: {"a": [pair.first * scale, None], "b": Pair(pair.second[0].max(0), 1.5)})
    for value in (1.0, 2.0):
        result = f(Pair(ct.tensor([value]), [ct.tensor([0, value])]), scale=3)
        assert (result["a"][0].item(), result["b"].first.values.item(), result["b"].second) == (3 * value, value, 1.5)


def test_results_share_memory_as_in_eager_mode(compile):
    f = compile(lambda x: (x + 1, x + 1, x[[0]], x[0], (y := x * 2), y.T, ct.zeros(1, 2)))
    x = ct.zeros(1, 2)
    for _ in range(2):
        a, b, picked, view, y, y_transposed, zeros = f(x)
        assert len({t.data_ptr() for t in (a, b, picked, y, zeros, x)}) == 6
        assert (view.data_ptr(), y_transposed.data_ptr(), zeros.tolist()) == (x.data_ptr(), y.data_ptr(), [[0, 0]])
        zeros += 1


def writes(x, index):
    out = ct.zeros(3, 4)
    row = out[1]
    out[:, ::2] = x[:, :2].exp()
    out.T[1] += x[:, 3]
    out[index] = x[0]
    out.relu_()
    y = x * 1
    y[y > 1] = 0
    y.index_add_(0, index, row[None])
    return out * row + y, x[index[0]].sin()


def test_writes_to_what_the_function_has_made(compile):
    x, f = leaf(uneven((3, 4), "float32")), compile(writes)
    for index in (ct.tensor([2]), ct.tensor([1])):
        for ours, theirs in zip(f(x, index), writes(x, index), strict=True):
            assert_same_bits(ours, theirs)
            found = [ct.autograd.grad(y.sum(), x, retain_graph=True)[0] for y in (ours, theirs)]
            assert_close(found[0], found[1].numpy(), 1e-6)


def test_a_captured_buffer_is_written_at_every_call():
    total = ct.zeros(2)

    @whole
    def f(x):
        before = x * total
        with ct.no_grad():
            total.add_(x)
        return before + total

    x = leaf([1.0, 2.0])
    assert [f(x).tolist() for _ in range(2)] == [[1, 2], [3, 8]]
    f(x).sum().backward()
    assert (total.tolist(), x.grad.tolist()) == ([3, 6], [2, 4])


def test_random_ops_draw_what_eager_mode_would():
    def f(x):
        ct.rand(3)
        return x * ct.randn(4) + ct.empty(4).uniform_()[ct.randperm(4)], ct.multinomial(x.exp(), 2)

    runs = []
    for function in (f, whole(f)):
        ct.manual_seed(0)
        runs.append([[y.tolist() for y in function(ct.ones(4))] for _ in range(3)])
    assert runs[0] == runs[1]


def test_grad_mode_inside_and_custom_functions():
    class Triple(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * x.sum().item()

        @staticmethod
        def backward(ctx, g):
            return 3 * g

    @whole
    def f(x):
        with ct.no_grad():
            constant = x.exp()
        return Triple.apply(x + 0) + x * constant

    x = leaf([0.0, 1.0])
    f(x * 2)
    y = f(x)
    y.sum().backward()
    assert_close(y, [0, 1 + np.e], 1e-6)
    assert_close(x.grad, [4, 3 + np.e], 1e-6)


REFUSED = {
    "`bool` reads": lambda x: x * 2 if (x + 1).sum() > 0 else x,
    "`item` reads": lambda x: (y := x.exp()) * y[1:].sum().item() + y,
    "`tolist` reads": lambda x: ct.tensor((x * 2).tolist()),
    "depends on which elements": lambda x: (x * 2)[x > 0],
    "`nonzero` depends": lambda x: (x * 2).unique(),
    "size or a position": lambda x: x[: (x > 0).sum()],
    "prints a tensor": lambda x: x * len(repr(x * 1000)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_value_may_be_read_midway_unless_fullgraph(cause, compile):
    calls, function = [], REFUSED[cause]
    f = compile(lambda x: (calls.append(1), function(x))[1])
    for values in ([1.0, -2.0, 3.0], [-5.0, -2.0, 1.0], [1.0, 2.0]):
        assert_same_bits(f(ct.tensor(values)), function(ct.tensor(values)))
    assert len(calls) == 3
    with pytest.raises(RuntimeError, match=cause):
        whole(function)(ct.ones(3))


def test_fusion_resumes_after_a_read():
    f = ct.compile(lambda x: ((x + 1).exp() * (x * 2).sum().item()).sum())
    assert [len(plan.program.schedule) for plan in f._plans_of(ct.ones(9))][-1] <= 3


def test_history_and_views_survive_a_read(compile):
    def f(x):
        y = x.sin()
        tail = y[1:]
        tail *= tail.sum().item()
        (y * y).sum().backward()
        return x.grad.clone()

    assert_close(compile(f)(leaf([0.5, 1.0])), f(leaf([0.5, 1.0])).numpy(), 1e-6)


def test_a_tensor_that_is_put_away_is_real(compile):
    kept = []
    f = compile(lambda x: (kept.append((x + 1).exp()[1:]), x * 2)[1])
    x = leaf([0.0, -1.0])
    assert [f(x).tolist(), f(x + 0).tolist()] == [[0, -2]] * 2
    assert [y.tolist() for y in kept] == [[1]] * 2
    kept[0].sum().backward()
    assert x.grad.tolist() == [0, 1]


def test_errors_are_those_of_eager_mode():
    x = ct.ones(2, 3)
    for function, error in [
        (lambda x: x + x.T, "do not broadcast"),
        (lambda x: (x + 1).T.view(-1), "no view"),
        (lambda x: (x.long() // (x.long() - 1))[:0], "ZeroDivisionError"),
        (lambda x: x.gather(0, x.long() * 2), "out of range"),
        (lambda x: x.topk(9), "topk"),
    ]:
        with pytest.raises(RuntimeError, match=error):
            whole(function)(x)
    assert (x + 1).sum() == 12


def test_a_tensor_without_values_is_no_input(compile):
    kept = []

    def interrupted(x):
        kept.append(x + 1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compile(interrupted)(ct.ones(3))
    with pytest.raises(RuntimeError, match="no values"):
        compile(lambda x: x.clone())(kept[0])


def test_another_thread_is_not_traced():
    found = []

    def f(x):
        worker = threading.Thread(target=lambda: found.append((ct.ones(3) * 2).sum().item()))
        worker.start()
        worker.join()
        return whole(lambda y: y + 1)(x) * 2

    assert (whole(f)(ct.ones(())).item(), found) == (4, [6])


def test_a_compiled_module_follows_its_module():
    def build():
        ct.manual_seed(0)
        layers = [nn.Embedding(9, 6), nn.Linear(6, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(0.3), nn.LayerNorm(8)]
        return nn.Sequential(*layers, nn.ReLU(inplace=True), nn.Linear(8, 3)).double()

    def history(model, call):
        tokens, optimizer, seen = ct.arange(12) % 9, ct.optim.SGD(model.parameters(), 0.1), []
        for step in range(7):
            call.train(step not in (2, 3))
            if step == 5:
                model[1].weight = nn.Parameter(ct.ones_like(model[1].weight).tril())
            with ct.set_grad_enabled(step != 3):
                loss = nn.functional.cross_entropy(call(tokens), tokens % 3)
            if step != 3:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            seen.append(loss)
        return [*seen, *model.state_dict().values()]

    expected, model = history(*[build()] * 2), build()
    for ours, theirs in zip(history(model, whole(model)), expected, strict=True):
        assert_close(ours, theirs.detach().numpy(), 1e-12)


def test_modules_that_a_function_reaches_are_followed():
    class Holder:
        __slots__ = ("layer",)

    holder = Holder()
    holder.layer = nn.Dropout(1.0)
    f = whole(lambda x: holder.layer(x) + 1)
    assert f(ct.ones(())) == 1
    holder.layer.eval()
    assert f(ct.ones(())) == 2


def test_attention_and_the_losses_are_held_whole():
    attention, x, target = nn.MultiheadAttention(8, 2), leaf(uneven((5, 3, 8), "float32")), ct.tensor([0, 7, -100] * 5)

    def f(x):
        y = attention(x, x, x)[0] + nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
        return (
            nn.functional.cross_entropy(y.view(15, 8), target, label_smoothing=0.1)
            + nn.functional.binary_cross_entropy(y.sigmoid(), x.sigmoid())
            + nn.functional.huber_loss(nn.functional.normalize(y), x)
        )

    ours, theirs = whole(f)(x), f(x)
    assert_close(ours, theirs.item(), 1e-6)
    assert_close(ct.autograd.grad(ours, x)[0], ct.autograd.grad(theirs, x)[0].numpy(), 1e-6)


@pytest.mark.parametrize("name", ["tanh", "exp", "sin", "sigmoid"])
def test_a_costly_step_that_is_saved_gives_the_gradients_of_eager_mode(name, rng):
    def gated(x, b):
        return getattr(ct, name)(x + b) * x, (x * b).sum(0)

    def derivatives(function):
        y, other = function(x, b)
        yield from ct.autograd.grad(other.sum(), x, retain_graph=True)
        yield from ct.autograd.grad(y, b, g, retain_graph=True)
        yield from ct.autograd.grad(y.sum() + other.sum(), (x, b), retain_graph=True)
        (first,) = ct.autograd.grad(y, x, g, create_graph=True)
        yield from (y, first, *ct.autograd.grad(first, (x, b), g))

    x, b, g = (ct.tensor(rng.standard_normal(shape), requires_grad=True) for shape in [(300, 257), 257, (300, 257)])
    for ours, eager in zip(derivatives(ct.compile(gated, fullgraph=True)), derivatives(gated), strict=True):
        assert_close(ours, eager, 1e-11)


def test_a_costly_step_is_saved_only_if_backward_reads_it_and_a_result_is_as_large():
    def results_held(function):
        compiled = ct.compile(function, fullgraph=True)
        compiled(x)
        before, y = ct._core.memory_stats()["in_use"], compiled(x)
        assert y.requires_grad
        return round((ct._core.memory_stats()["in_use"] - before) / (4 * x.numel()))

    x = ct.ones(512, 512, requires_grad=True)
    assert results_held(lambda x: (x + 1).tanh() * x.exp() * x) == 2
    assert results_held(lambda x: (x + 1).sin() + x) == 1
    assert results_held(lambda x: ((x + 1).tanh() * x).sum()) == 0
