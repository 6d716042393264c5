"""Optimizers and schedulers."""

import copy
import math
import pickle

import numpy as np
import pytest
from helpers.released import plain
from helpers.running import on_each_target, threads

import ctensor as ct
from ctensor.optim import SGD, Adam, AdamW, lr_scheduler

RULES = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "eps": 0.01, "amsgrad": True, "weight_decay": 0.1, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"betas": (0.0, 0.9), "weight_decay": 0.5, "amsgrad": True}),
]
SCHEDULES = [
    ("LambdaLR", {"lr_lambda": [lambda epoch: 1 / (1 + epoch), lambda epoch: epoch / 8]}),
    ("StepLR", {"step_size": 3, "gamma": 0.5}),
    ("CosineAnnealingLR", {"T_max": 5, "eta_min": 0.001}),
]
SHAPES = [(5, 7), (), (0, 3), (67,)]


def make(lib, name, options, dtype="float64", shapes=SHAPES):
    rng = np.random.default_rng(0)
    params = [lib.tensor(rng.normal(size=shape), dtype=getattr(lib, dtype), requires_grad=True) for shape in shapes]
    groups = [{"params": params[:2]}, {"params": params[2:], "lr": 0.01}]
    return params, getattr(lib.optim, name)(groups, lr=0.05, **options)


def train(lib, params, optimizer, steps, scheduler=None):
    for step in steps:
        optimizer.zero_grad()
        for number, param in enumerate(params):
            if (step + number) % 5:  # at times a parameter has no gradient
                noise = np.random.default_rng(step).normal(size=tuple(param.shape))
                param.grad = param.detach() + lib.tensor(noise, dtype=param.dtype)
        optimizer.step()
        if scheduler:
            scheduler.step()
    return [param.tolist() for param in params]


def test_first_steps_by_hand(target):
    for optimizer, options, expected in [(SGD, {"momentum": 0.5}, -0.25), (Adam, {"eps": 0}, 0.5)]:
        x = ct.ones(19, requires_grad=True)
        x.grad = ct.full((19,), 2.0)
        stepper = optimizer([x], lr=0.25, **options)
        stepper.step()
        stepper.step()
        assert x.tolist() == pytest.approx([expected] * 19, rel=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
@pytest.mark.parametrize(("name", "options"), RULES)
def test_trajectories_and_state_follow_pytorch(torch, name, options, dtype, tolerance):
    ours, theirs = make(ct, name, options, dtype), make(torch, name, options, dtype)
    for a, b in zip(train(ct, *ours, range(20)), train(torch, *theirs, range(20)), strict=True):
        np.testing.assert_allclose(a, b, tolerance, tolerance)
    assert repr(ours[1]) == repr(theirs[1])
    actual, expected = ours[1].state_dict(), theirs[1].state_dict()
    assert actual["param_groups"] == expected["param_groups"]
    assert {k: list(v) for k, v in actual["state"].items()} == {k: list(v) for k, v in expected["state"].items()}
    for number, state in expected["state"].items():
        for key, value in state.items():
            np.testing.assert_allclose(actual["state"][number][key].numpy(), value.numpy(), tolerance, tolerance)


@pytest.mark.parametrize(("name", "options"), [RULES[2], RULES[4]])
def test_steps_depend_on_neither_target_nor_threads(name, options):
    def run():
        return train(ct, *make(ct, name, options, "float32", [(3,), (70_001,), (9,)]), range(2))

    expected = run()
    with threads(5):
        assert all(actual == expected for actual in on_each_target(run).values())


@pytest.mark.parametrize("dtype", [ct.float32, ct.bfloat16])
def test_any_layout_and_storage_dtype(dtype):
    values, grad = (ct.randn(6, 5, generator=ct.Generator().manual_seed(seed)).to(dtype) for seed in (0, 1))
    layouts = [ct.clone, lambda x: x.T.contiguous().T, lambda x: x.repeat(1, 2)[:, 5:], lambda x: x.flip(0)[::-1]]

    def stepped(param, grad):
        param.grad = grad
        AdamW([param], lr=0.1).step()
        return param

    expected = stepped(values.float().clone(), grad.float()).to(dtype)
    assert all(ct.equal(stepped(a(values), b(grad)), expected) for a in layouts for b in layouts)


@pytest.mark.parametrize(("name", "options"), SCHEDULES)
def test_schedules_follow_pytorch(torch, name, options):
    def rates(lib):
        optimizer = make(lib, "SGD", {})[1]
        scheduler = getattr(lib.optim.lr_scheduler, name)(optimizer, **options)
        history = [scheduler.get_last_lr()]
        for epoch in range(17):
            optimizer.step()
            scheduler.step()
            history.append([group["lr"] for group in optimizer.param_groups])
            if epoch == 12:
                scheduler = getattr(lib.optim.lr_scheduler, name)(optimizer, **options, last_epoch=epoch)
        return history

    np.testing.assert_allclose(rates(ct), rates(torch), 1e-12)


def test_the_cosine_schedule_has_its_closed_form():
    scheduler = lr_scheduler.CosineAnnealingLR(SGD([ct.ones(1)], lr=2), 10)
    for epoch in range(25):
        assert scheduler.get_last_lr() == pytest.approx([1 + math.cos(math.pi * epoch / 10)])
        scheduler.optimizer.step()
        scheduler.step()


@pytest.mark.parametrize(("rule", "schedule"), [*zip([RULES[1], RULES[4], RULES[5]], SCHEDULES, strict=True)])
def test_a_resumed_run_has_the_same_bits(rule, schedule):
    def start():
        params, optimizer = make(ct, *rule, "float32")
        return params, optimizer, getattr(lr_scheduler, schedule[0])(optimizer, **schedule[1])

    (params, optimizer, scheduler), (new_params, new_optimizer, new_scheduler) = start(), start()
    train(ct, params, optimizer, range(4), scheduler)
    for new, old in zip(new_params, params, strict=True):
        new.detach().copy_(old.detach())
    new_optimizer.load_state_dict(optimizer.state_dict())
    new_scheduler.load_state_dict(scheduler.state_dict())
    twins = [copy.deepcopy((params, optimizer)), pickle.loads(pickle.dumps((params, optimizer)))]
    expected = train(ct, params, optimizer, range(4, 9), scheduler)
    assert train(ct, new_params, new_optimizer, range(4, 9), new_scheduler) == expected
    assert train(ct, *twins[0], range(3)) == train(ct, *twins[1], range(3))


def test_closures_groups_and_zero_grad():
    x, y = ct.ones(2, requires_grad=True), ct.ones(2, requires_grad=True)
    optimizer = SGD([("x", x)], lr=ct.tensor(0.25))
    optimizer.add_param_group({"params": [("y", y)], "lr": 1})
    stale = (x * y).sum()

    def closure():
        loss = (x * y).sum()
        loss.backward()
        return loss

    with ct.no_grad():
        assert optimizer.step(closure) == 2
    assert (x.tolist(), y.tolist(), optimizer.param_groups[1]["param_names"]) == ([0.75] * 2, [0, 0], ["y"])
    with pytest.raises(RuntimeError):
        stale.backward()
    optimizer.zero_grad(set_to_none=False)
    assert x.grad.tolist() == [0, 0]
    optimizer.zero_grad()
    assert x.grad is None


@pytest.mark.parametrize("earlier", [[], [1]])
@pytest.mark.parametrize("fault", ["state", "option", "read-only"])
@pytest.mark.parametrize(("rule", "moment"), [(RULES[1], "momentum_buffer"), (RULES[3], "exp_avg")])
@pytest.mark.parametrize("group", [0, 1])
def test_a_failed_step_changes_nothing(target, rule, moment, group, fault, earlier):
    params, optimizer = make(ct, *rule, shapes=[(3,)] * 4)
    train(ct, params, optimizer, earlier)
    last = optimizer.param_groups[group]["params"][-1]
    if fault == "state":
        optimizer.state[last] = {"step": ct.zeros(()), "exp_avg_sq": ct.zeros(3), moment: ct.zeros(9)}
    elif fault == "option":
        optimizer.param_groups[group]["weight_decay"] = None
    else:
        last.data = ct.ones(1, dtype=last.dtype).expand(3)
    for param in params:
        param.grad = ct.ones_like(param)
    before = plain([params, optimizer.state_dict()])
    with pytest.raises(TypeError if fault == "option" else RuntimeError, match=None if fault == "option" else rule[0]):
        optimizer.step()
    assert plain([params, optimizer.state_dict()]) == before and ct.is_grad_enabled()


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda x: SGD(x)),
        (TypeError, lambda x: SGD({x})),
        (TypeError, lambda x: SGD([1.0])),
        (ValueError, lambda x: SGD([])),
        (ValueError, lambda x: SGD([x * 2])),
        (ValueError, lambda x: SGD([x], lr=-1)),
        (ValueError, lambda x: SGD([x], nesterov=True)),
        (ValueError, lambda x: SGD([{"params": x}, {"params": x}])),
        (ValueError, lambda x: Adam([x], betas=(0.9, 1))),
        (ValueError, lambda x: Adam([x]).load_state_dict(Adam([x, ct.ones(1)]).state_dict())),
        (NotImplementedError, lambda x: Adam([x], differentiable=True)),
        (KeyError, lambda x: lr_scheduler.StepLR(SGD([x]), 1, last_epoch=3)),
    ],
)
def test_errors(error, call):
    with pytest.raises(error):
        call(ct.ones(2, requires_grad=True))
