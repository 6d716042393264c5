"""A compiled function and the state around it: each scenario must go as it does in eager mode."""

import collections
import copy
import dataclasses
import gc
import pickle
import random
import threading
import types
import weakref

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor._compile import cache

whole = ct.compile(fullgraph=True)
GAIN = 2


def vector(*values):
    return ct.tensor(values, dtype=ct.float32)


def thrice(f):
    return [f(vector(1 + i, 2 - 2 * i, 3 * i)).tolist() for i in range(3)]


def a_written_buffer_is_returned(compile):
    total = ct.zeros(3)
    add, add_and_view = compile(lambda x: total.add_(x)), compile(lambda x: total.add_(x)[1:])
    seen = thrice(add), thrice(add_and_view), add(vector(1, 1, 1)) is total
    add_and_view(vector(1, 1, 1)).zero_()
    return seen, total.tolist()


def overlapping_results_share_memory(compile):
    seen = []
    for function in (lambda x: ((y := x + 1)[:2], y[1:3]), lambda x: (y := ct.zeros(4), y[1:3].rename("A"))):
        for a, b in map(compile(function), [ct.ones(9)] * 2):
            b += 3
            seen += [a.tolist(), b.names]
    return seen


def state_is_replaced(compile):
    class Running(nn.Module):
        def forward(self, x):
            self.total = x * 1 if self.total is None else self.total + x
            return self.total * 1

    module, plain, held = Running(), types.SimpleNamespace(total=ct.zeros(3)), [(ct.ones(3), 0)]
    module.total = None
    scaled = compile(lambda x: x * held[0][0])
    seen = thrice(compile(module)), thrice(compile(lambda x: Running.forward(plain, x))), thrice(scaled)
    held[0] = ct.zeros(3), 0
    module.total = 0
    return seen, thrice(scaled), thrice(compile(module))


def replaced_state_is_reset(compile):
    start, state = ct.zeros(3), types.SimpleNamespace()

    @compile
    def step(x):
        state.h = x * 1 if state.h is None else state.h + x
        return state.h * 2

    seen = []
    for state.h in (start, start, None, None):
        seen += [thrice(step), state.h.tolist()]
    return seen


def an_argument_is_also_captured(compile):
    anchor, library = vector(1, 2, 3), types.ModuleType("library")
    library.anchor = anchor
    holder, inner = type("Holder", (), {"anchor": anchor}), compile(lambda x: x - anchor)
    functions = [lambda x: x - library.anchor, lambda x: x - holder.anchor, lambda x: inner(x) * 1]
    return [(f(anchor).tolist(), thrice(f), f(anchor).tolist()) for f in map(compile, functions)]


def a_method_names_a_global(compile):
    class Scaled(nn.Module):
        def scale(self, x):
            return x * GAIN

        def forward(self, x):
            return self.scale(x)

    module, seen = compile(Scaled()), []
    for globals()["GAIN"] in (3, 2):
        seen += thrice(module)
    return seen


def equal_constants_differ(compile):
    by_key, by_number = compile(lambda d: ct.tensor(1) * min(d)), compile(lambda k: 1 / (ct.ones(()) * k))
    grouped = compile(lambda: collections.defaultdict(list, a=ct.ones(1)))
    zeros = np.float32(0), np.float32(-0.0)
    return [by_key({k: 0}).dtype for k in (1, 1.0)], [by_number(k).item() for k in zeros], grouped()["b"]


def a_module_is_stood_in_for(compile):
    ct.manual_seed(0)
    original = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    module = compile(original)
    seen = [len(module), module[0] is original[0], len(list(module)), bool(compile(nn.Tanh())), thrice(module)]
    copies = copy.deepcopy(module), pickle.loads(pickle.dumps(module))
    original.eval()
    nn.init.zeros_(original[0].weight)
    return seen, [(m.training, thrice(m)) for m in (module, *copies)]


def a_list_argument_is_changed(compile):
    def accumulate(x, cache):
        cache[0] = cache[0] + x
        return cache[0] * 2

    f, cache = compile(accumulate), [ct.zeros(3)]
    return thrice(lambda x: f(x, cache))


def a_written_buffer_comes_as_an_argument(compile):
    total = ct.ones(3)
    f = compile(lambda x: total.add_(1) * x)
    return thrice(f), f(total[:]).tolist()


def a_captured_argument_gets_its_gradient(compile):
    w = vector(1, 2, 3).requires_grad_()
    return compile(lambda x: ((x * w).sum().backward(), x.grad)[1])(w).tolist()


def numpy_reads_a_tensor(compile):
    return thrice(compile(lambda x: ct.as_tensor(np.sin(np.asarray(x * 2)))))


def a_new_array_is_written(compile):
    return thrice(compile(lambda x: ct.from_numpy(np.ones(3, np.float32)).add_(x) * 1))


def a_generator_is_made(compile):
    return thrice(compile(lambda x: x + ct.randn(3, generator=ct.Generator())))


def grad_mode_is_left_changed(compile):
    f, seen = compile(lambda: (ct.set_grad_enabled(False), None)[1]), []
    for _ in range(2):
        with ct.enable_grad():
            seen.append((f(), ct.is_grad_enabled()))
    return seen


def a_number_is_annealed(compile):
    state, drop, seen = types.SimpleNamespace(), nn.Dropout(), []
    f = compile(lambda x: (x.sum() * state.beta, drop(x).sum()))
    for state.beta, drop.p in [(0, 0), (0.5, 1), (1, 0)]:
        seen.append([y.item() for y in f(vector(1))])
    assert seen == [[0, 1], [0.5, 0], [1, 1]]


def a_loss_and_a_feature_are_stored(compile):
    class Auxiliary(nn.Module):
        def forward(self, x):
            self.aux = (x * x).sum()
            return x + 1

    module, features = Auxiliary(), []
    module.register_forward_hook(lambda module, args, y: features.append(y * 2))
    f = compile(module)
    assert [(f(vector(x)), module.aux.item())[1] for x in range(4)] == [0, 1, 4, 9]
    assert [y.item() for y in features] == [2, 4, 6, 8]


def a_network_is_swapped(compile):
    agent = types.SimpleNamespace(online=nn.Linear(1, 1, bias=False))
    f = compile(lambda x: agent.target(x))
    for weight in (1.0, 2.0, 3.0):
        nn.init.constant_(agent.online.weight, weight)
        agent.target = copy.deepcopy(agent.online)
        assert f(vector(1)).item() == weight


def a_list_grows(compile):
    keys = []
    f = compile(lambda k: (keys.append(k * 2), ct.cat(keys))[1])
    assert [f(vector(k)).tolist() for k in (1, 2, 3)] == [[2], [2, 4], [2, 4, 6]]


def a_dataclass_makes_a_mask(compile):
    @dataclasses.dataclass
    class Batch:
        tokens: ct.Tensor

        def __post_init__(self):
            self.mask = self.tokens != 0

    f = compile(lambda batch: batch.mask * 1)
    assert [f(Batch(vector(*tokens))).tolist() for tokens in [(1, 0), (0, 1)]] == [[1, 0], [0, 1]]


def an_instance_is_freed(compile):
    class Model:
        @compile
        def double(self, x):
            return x * 2

    model = Model()
    reference = weakref.ref(model)
    assert model.double(vector(1)).item() == 2
    del model
    gc.collect()
    assert reference() is None


def an_optimizer_steps_inside(compile):
    w = nn.Parameter(vector(1, 2, 3))
    optimizer = ct.optim.Adam([w], 0.1)

    def step(x):
        optimizer.zero_grad()
        (loss := (w * x).square().sum()).backward()
        optimizer.step()
        return loss + w.sum()

    return thrice(compile(step))


def cholesky_with_jitter(compile):
    @compile
    def factor(x):
        covariance = (-((x[:, None] - x) ** 2)).exp()
        for jitter in (0, 1e-12, 1e-3):
            try:
                return ct.linalg.cholesky(covariance + jitter * ct.eye(3)).log1p(), jitter
            except ct.linalg.LinAlgError:
                continue

    result, jitter = factor(x := vector(1, 1, 2).requires_grad_())
    assert jitter == 1e-3
    return result.tolist(), ct.autograd.grad(result[2, 0], x)[0].round(decimals=4).tolist()


def failures_of_matrices(compile):
    def message(function, a):
        try:
            function(a * 2)  # the result is dropped, and still the error is raised
        except ct.linalg.LinAlgError as error:
            return str(error)

    linalg, singular = ct.linalg, ct.ones(2, 2)
    solves = [lambda a, b=b: linalg.solve(a, b) for b in (ct.ones(2), ct.ones(3, 2, 2))]
    spectral = [linalg.eigh, linalg.eigvalsh, linalg.svd, linalg.svdvals, linalg.pinv, linalg.matrix_rank]
    messages = [compile(message)(f, singular) for f in (linalg.inv, linalg.lu_factor, *solves)]
    messages += [compile(message)(f, singular * ct.nan) for f in spectral]
    assert all(messages)
    return messages


def mutated_at_random(compile):
    """Each call follows a change to some kind of Python state."""

    def history(seed):
        draw, log = random.Random(seed), []
        state = types.SimpleNamespace(gain=1.0, table={"shift": 0}, chain=[ct.sin], flag=False, array=np.ones(3, "f"))
        state.buffer, state.last, state.layer = ct.zeros(3), ct.zeros(3), nn.Identity()

        @compile
        def f(x):
            y = state.layer(x * state.gain + state.table["shift"]) + state.last * ct.from_numpy(state.array)
            for function in state.chain:
                y = function(y)
            state.buffer += y
            state.last = -y if state.flag else y[[2, 0, 1]]
            log.append(y.amax() * len(log))
            return y + state.buffer * GAIN + ct.rand(3)

        changes = [
            lambda: setattr(state, "gain", draw.choice([0, -0.0, 2, draw.random()])),
            lambda: state.table.update(shift=draw.choice([1, 0.5, vector(1, 2, 3)])),
            lambda: state.chain.insert(0, draw.choice([ct.cos, ct.neg, ct.relu_, lambda y: y.flip(0)])),
            lambda: setattr(state, "flag", not state.flag),
            lambda: state.array.fill(draw.random()),
            lambda: state.buffer.mul_(0.5),
            lambda: setattr(state, "buffer", ct.ones(3)),
            lambda: setattr(state, "layer", draw.choice([nn.Tanh(), nn.Dropout(draw.random()), nn.Softmax(0)])),
            lambda: state.layer.eval(),
        ]
        ct.manual_seed(seed)
        results = [(draw.choice(changes)(), f(vector(1, -i, 0.5)).tolist(), state.last.tolist())[1:] for i in range(25)]
        return results, [y.item() for y in log]

    return [history(seed) for seed in range(6)]


SCENARIOS = [
    f for f in list(globals().values()) if getattr(f, "__code__", None) and f.__code__.co_varnames[:1] == ("compile",)
]


@pytest.mark.parametrize("planned", [True, False])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_goes_as_in_eager_mode(scenario, planned, monkeypatch):
    monkeypatch.setattr(cache, "SMALL", 0 if planned else 1 << 62)
    monkeypatch.setattr("ctensor._compile.LONGEST_PAUSE", 0)
    assert scenario(ct.compile) == scenario(lambda f: f)


def test_results_that_do_not_overlap_are_computed_apart():
    f = whole(lambda x: ((y := x[:, None] * x)[:, 0], y[:, 1]))
    assert [y[5].item() for y in f(ct.arange(1e6))] == [0, 5]


def test_a_view_of_a_parameter_is_a_plain_tensor():
    w = nn.Parameter(ct.ones(1, 2))
    f = whole(lambda: (w, w[:], w.T.T, w[[0]], w.detach(), w.expand(3, 2)[:1], w.sort()[0]))
    assert [type(y) for y in f()] == [nn.Parameter, *[ct.Tensor] * 6]


def test_a_tensor_that_another_thread_rebinds_keeps_the_elements_that_were_read():
    x = ct.ones(3, 1)

    def shrink():
        x.data = ct.ones(2)

    def f(y):
        doubled = (y * 2)[None]
        worker = threading.Thread(target=shrink)
        worker.start()
        worker.join()
        return doubled

    assert whole(f)(x).tolist() == [[[2], [2], [2]]]


def test_a_module_compiles_in_place():
    calls = []

    class Scaled(nn.Linear):
        def forward(self, x):
            calls.append(self)
            return super().forward(x).tanh() * (2 if self.training else 1)

    module, x = Scaled(3, 2), ct.ones(4, 3)
    expected = module(x)
    assert module.compile(fullgraph=True) is None
    assert [module(x).tolist() for _ in range(3)] == [expected.tolist()] * 3
    assert len(calls) == 4
    assert list(module.state_dict()) == ["weight", "bias"]
    assert ct.equal(*(ct.autograd.grad(y.sum(), module.weight)[0] for y in (module(x), expected)))

    twin = copy.deepcopy(module).eval()
    nn.init.zeros_(module.weight)
    assert ct.equal(twin(x) * 2, expected)

    del calls[:]
    module.compile(disable=True)
    module(x), module(x)
    assert calls == [module, module]


def test_a_module_that_was_compiled_in_place_can_be_pickled():
    module, x = nn.Linear(3, 2), ct.ones(3)
    module.compile()
    assert ct.equal(pickle.loads(pickle.dumps(module))(x), module(x))
    with pytest.raises(RuntimeError, match="compiled already"):
        ct.compile(module).compile()


def test_a_view_that_is_kept_with_its_base_gets_the_gradients_of_its_readers():
    def f(x):
        base = x * 2
        view = base[1:]
        return base, view, (view * 3).sum()

    _, view, total = whole(f)(vector(1, 2, 3).requires_grad_())
    assert ct.autograd.grad(total + view.sum(), view)[0].tolist() == [4, 4]


def test_what_was_put_away_before_an_error_in_the_data_has_its_values():
    kept = []

    def f(x):
        kept.append(x * 2)
        return (x + 1)[ct.tensor([9])]

    with pytest.raises(IndexError):
        whole(f)(vector(1, 2))
    assert kept[0].tolist() == [2, 4]
