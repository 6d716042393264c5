"""The optimizers that are made of ops, LBFGS, and averaged models."""

import copy
import inspect
import io

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits

import ctensor as ct

NAMES = ["RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam"]
CASES = [(name, options) for name in NAMES for options in ({}, dict(weight_decay=0.1, maximize=True, lr=0.01))] + [
    ("RMSprop", dict(momentum=0.5, centered=True, alpha=0.9)),
    ("Adagrad", dict(lr_decay=0.1, initial_accumulator_value=0.5)),
    ("NAdam", dict(weight_decay=0.1, decoupled_weight_decay=True, momentum_decay=0.1)),
    ("RAdam", dict(weight_decay=0.1, decoupled_weight_decay=True, betas=(0.5, 0.9))),
]


def parameter(lib, dtype="float64"):
    return lib.linspace(-1, 2, 6, dtype=getattr(lib, dtype)).view(2, 3).t().requires_grad_()


def descend(optimizer, p, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (p.sin() * p).sum().backward()
        optimizer.step()
    return p


def through_a_file(state):
    ct.save(state, stream := io.BytesIO())
    return ct.load(io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_steps_and_state_match_pytorch(torch, name, options):
    p, q = parameter(ct), parameter(torch)
    ours, theirs = getattr(ct.optim, name)([p], **options), getattr(torch.optim, name)([q], **options)
    assert_close(descend(ours, p, 12), descend(theirs, q, 12).detach().numpy(), 1e-8 if name == "NAdam" else 1e-12)
    assert ours.state_dict()["param_groups"] == theirs.state_dict()["param_groups"]
    assert ours.state[p].keys() == theirs.state[q].keys()
    assert [*inspect.signature(type(ours)).parameters] == [*inspect.signature(type(theirs)).parameters]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_a_run_resumes_with_the_same_bits(name, dtype):
    first = getattr(ct.optim, name)([p := parameter(ct, dtype)])
    q = descend(first, p, 4).detach().clone().requires_grad_()
    second = getattr(ct.optim, name)([q], lr=9)
    second.load_state_dict(through_a_file(first.state_dict()))
    assert_same_bits(descend(second, q, 4), descend(first, p, 4))
    assert p.isfinite().all() and all(x.itemsize >= 4 for x in second.state[q].values())


@pytest.mark.parametrize("name", NAMES)
def test_a_refused_step_changes_nothing(name):
    p, q = parameter(ct), ct.ones(1).expand(3).requires_grad_()
    p.grad, q.grad = ct.ones_like(p), ct.ones(3)
    with pytest.raises(RuntimeError):
        getattr(ct.optim, name)([{"params": [p]}, {"params": [q]}]).step()
    assert_same_bits(p, parameter(ct))
    with pytest.raises(ValueError, match="eps"):
        getattr(ct.optim, name)([p], eps=-1)


def test_centered_rmsprop_survives_a_steady_gradient():
    p = ct.zeros(200, requires_grad=True)
    p.grad = ct.linspace(0.1, 3, 200)
    optimizer = ct.optim.RMSprop([p], alpha=0.3, centered=True)
    for _ in range(40):
        optimizer.step()
    assert p.isfinite().all()


def minimise(optimizer, objective, steps=1):
    def closure():
        optimizer.zero_grad()
        (loss := objective(*optimizer.param_groups[0]["params"])).backward()
        return loss

    return [optimizer.step(closure).item() for _ in range(steps)]


def rosenbrock(x, y):
    return (100 * (y - x * x) ** 2 + (1 - x) ** 2).sum()


@pytest.mark.parametrize(
    "options", [dict(lr=0.1, max_iter=4), dict(max_iter=6, max_eval=99, history_size=3, line_search_fn="strong_wolfe")]
)
def test_lbfgs_follows_pytorch(torch, options):
    def run(lib):
        params = [lib.tensor(v, dtype=lib.float64, requires_grad=True) for v in ([-1.2, 0.5], [1.0, 2.0])]
        losses = minimise(optimizer := lib.optim.LBFGS(params, **options), rosenbrock, 3)
        return np.array([*losses, *params[0].tolist(), optimizer.state[params[0]]["func_evals"]])

    assert_close(run(ct), run(torch), 1e-6)


def test_lbfgs_converges_and_resumes():
    params = [ct.tensor(v, dtype=ct.float64, requires_grad=True) for v in (-1.2, 1.0)]
    minimise(first := ct.optim.LBFGS(params, line_search_fn="strong_wolfe"), rosenbrock)
    second = ct.optim.LBFGS(twins := copy.deepcopy(params))
    second.load_state_dict(through_a_file(first.state_dict()))
    assert minimise(first, rosenbrock, 3) == minimise(second, rosenbrock, 3)
    assert_close(ct.stack(twins), np.ones(2), 1e-4)
    with pytest.raises(ValueError, match="one parameter group"):
        ct.optim.LBFGS([{"params": [p]} for p in params])


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
@pytest.mark.parametrize("start", [30.0, 300.0, 3000.0])
def test_a_trial_outside_the_domain_only_shortens_the_step(dtype, start):
    x = ct.tensor(start, dtype=dtype, requires_grad=True)
    minimise(ct.optim.LBFGS([x], line_search_fn="strong_wolfe"), lambda x: x - x.log(), 1 if start == 30 else 3)
    assert x.item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("how", [None, "swa_avg_fn", "ema_avg_fn", "ema_multi_avg_fn"])
def test_an_averaged_model_matches_pytorch(torch, how, use_buffers):
    def run(lib):
        swa, model = lib.optim.swa_utils, lib.nn.BatchNorm1d(2)
        options = {how[4:]: getattr(swa, f"get_{how}")(*[0.5] * ("ema" in how))} if how else {}
        averaged, x = swa.AveragedModel(model, use_buffers=use_buffers, **options), lib.arange(6.0).view(3, 2)
        for step in range(4):
            model(x * step)
            model.weight.data += step
            averaged.update_parameters(model)
        before = [x.tolist() for x in averaged.state_dict().values()]
        swa.update_bn([(x, 0), (x * x, 0)], averaged.eval())
        return np.hstack([*before, averaged(x)[0].tolist(), averaged.module.momentum])

    assert_close(run(ct), run(torch), 1e-5)


def test_update_bn_reaches_every_rank_of_batch_norm():
    layer = ct.nn.BatchNorm2d(1)
    ct.optim.swa_utils.update_bn([ct.full((2, 1, 2, 2), value) for value in (1.0, 5.0)], layer)
    assert (layer.running_mean.item(), layer.momentum) == (3, 0.1)
