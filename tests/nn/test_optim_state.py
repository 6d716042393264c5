"""What optimizers and schedulers keep: its precision, how it is loaded, and the hooks around it."""

import copy
import itertools
import pickle
import warnings

import pytest
from helpers.compare import assert_same_bits

import ctensor as ct
from ctensor.optim import SGD, Adam, AdamW, Optimizer
from ctensor.optim.lr_scheduler import CosineAnnealingLR, LambdaLR, StepLR
from ctensor.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

pytestmark = pytest.mark.usefixtures("target")

SCHEDULES = {
    "StepLR": (lambda optimizer: StepLR(optimizer, 2, 0.5), 0.25),
    "LambdaLR": (lambda optimizer: LambdaLR(optimizer, lambda epoch: 0.5**epoch), 0.5**5),
    "CosineAnnealingLR": (lambda optimizer: CosineAnnealingLR(optimizer, 10), 0.5),
}


def fresh(kind, value=1.0, dtype=ct.float32, **options):
    return kind([ct.tensor([value], dtype=dtype, requires_grad=True)], **options)


def stepped(optimizer, *gradients):
    (param,) = optimizer.param_groups[0]["params"]
    for gradient in gradients:
        param.grad = ct.full_like(param, gradient)
        optimizer.step()
    return param.item()


def epochs(optimizer, schedulers, count):
    for _ in range(count):
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
    return float(optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize(("kind", "options"), [(Adam, {}), (Adam, {"amsgrad": True}), (AdamW, {})])
def test_float16_adam_with_small_gradients(kind, options):
    assert stepped(fresh(kind, 0, ct.float16, **options), 1e-3, 0) == pytest.approx(-0.00167, abs=3e-6)


def test_float16_momentum_does_not_overflow():
    assert stepped(fresh(SGD, 0, ct.float16, lr=1e-4, momentum=0.9), 4e4, 4e4) == pytest.approx(-11.6, abs=0.01)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
@pytest.mark.parametrize(("kind", "options"), [(Adam, {"amsgrad": True}), (SGD, {"momentum": 0.9})])
def test_moments_keep_their_bits_when_loaded(kind, options, dtype):
    old, new = (fresh(kind, 0, dtype, **options) for _ in range(2))
    stepped(old, 1e-3, 3e-4)
    new.load_state_dict(old.state_dict())
    for twin in (new, pickle.loads(pickle.dumps(old))):
        for name, moment in old.state_dict()["state"][0].items():
            assert moment.dtype == ct.float32
            assert_same_bits(twin.state_dict()["state"][0][name], moment)


def test_16_bit_moments_are_widened_when_loaded():
    old, new = (fresh(Adam, 0, ct.float16) for _ in range(2))
    stepped(old, 1)
    (state,) = old.state.values()
    state["exp_avg"] = state["exp_avg"].half()
    new.load_state_dict(old.state_dict())
    for twin in (new, pickle.loads(pickle.dumps(old))):
        assert twin.state_dict()["state"][0]["exp_avg"].dtype == ct.float32


def test_adamw_stays_decoupled_after_loading_adam():
    optimizer = fresh(AdamW, lr=0.1, weight_decay=0.5)
    optimizer.load_state_dict(fresh(Adam, lr=0.1, weight_decay=0.5).state_dict())
    assert stepped(optimizer, 1) == pytest.approx(0.85)


def test_a_loaded_step_may_be_an_int():
    old = fresh(Adam, lr=0.1)
    new, saved = fresh(Adam, stepped(old, 1, 2)), copy.deepcopy(old.state_dict())
    saved["state"][0]["step"] = 2
    del saved["param_groups"][0]["maximize"]
    new.load_state_dict(saved)
    assert stepped(new, 3) == stepped(old, 3)


class Upgrading(SGD):
    def __setstate__(self, state):
        super().__setstate__(state)
        for group in self.param_groups:
            if group.setdefault("era", "old") == "future":
                raise ValueError("too new")


def test_setstate_of_a_subclass_is_called():
    optimizer, saved = fresh(Upgrading), fresh(SGD, lr=0.5).state_dict()
    assert pickle.loads(pickle.dumps(optimizer)).param_groups[0]["era"] == "old"
    optimizer.param_groups[0]["era"] = "new"
    with pytest.raises(ValueError, match="too new"):
        optimizer.load_state_dict(saved | {"param_groups": [saved["param_groups"][0] | {"era": "future"}]})
    assert optimizer.param_groups[0]["lr"] == 1e-3
    optimizer.load_state_dict(saved)
    assert (optimizer.param_groups[0]["era"], optimizer.param_groups[0]["lr"]) == ("old", 0.5)


class Extending(Adam):
    def step(self, closure=None):
        return super().step(closure)


class StepsByItself:
    def step(self, closure=None):
        return closure()


class Mixed(StepsByItself, Optimizer):
    def __init__(self, params):
        super().__init__(params, {})


@pytest.mark.parametrize("kind", [SGD, AdamW, Extending, Mixed])
def test_step_hooks_run_once_and_in_order(kind):
    optimizer, calls = fresh(kind), []
    with (
        optimizer.register_step_pre_hook(lambda o, args, kwargs: calls.append("pre") or (args, {"closure": lambda: 7})),
        optimizer.register_step_post_hook(lambda o, args, kwargs: calls.append((o, args))),
        register_optimizer_step_pre_hook(lambda *_: calls.append("first")),
        register_optimizer_step_post_hook(lambda *_: calls.append("last")),
    ):
        assert optimizer.step() == 7
        assert not pickle.loads(pickle.dumps(optimizer))._optimizer_step_pre_hooks
    assert optimizer.step(lambda: 8) == 8
    assert calls == ["first", "pre", (optimizer, (optimizer,)), "last"]
    optimizer.register_step_pre_hook(lambda *_: 1)
    with pytest.raises(RuntimeError, match="pre-hook"):
        optimizer.step()


def test_state_dict_hooks():
    optimizer, calls = fresh(SGD), []
    optimizer.register_state_dict_pre_hook(lambda o: calls.append("second"))
    optimizer.register_state_dict_pre_hook(lambda o: calls.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda o, state: {"wrapped": state})
    optimizer.register_load_state_dict_pre_hook(lambda o, state: state.pop("wrapped"))
    optimizer.register_load_state_dict_post_hook(calls.append)
    optimizer.load_state_dict(saved := optimizer.state_dict())
    assert calls == ["first", "second", optimizer] and list(saved) == ["wrapped"]


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_tensor_rate_is_filled(name):
    schedule, expected = SCHEDULES[name]
    optimizer = fresh(SGD, lr=(rate := ct.tensor(0.1)))
    scheduler = schedule(optimizer)
    first = scheduler.get_last_lr()
    epochs(optimizer, [scheduler], 5)
    assert optimizer.param_groups[0]["lr"] is rate and rate.item() == pytest.approx(0.1 * expected)
    assert first == pytest.approx([0.1])


def test_groups_that_share_a_tensor_rate_can_part():
    optimizer = SGD([{"params": ct.ones(1)}, {"params": ct.ones(1)}], lr=ct.tensor(1.0))
    epochs(optimizer, [LambdaLR(optimizer, [lambda epoch: 0.5**epoch, lambda epoch: 1 + epoch])], 2)
    assert [group["lr"].item() for group in optimizer.param_groups] == [0.25, 3]


@pytest.mark.parametrize("as_rate", [float, ct.tensor])
@pytest.mark.parametrize("order", ["make load", "make optimizer load", "make load optimizer", "optimizer make load"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_resumes_in_any_order(name, order, as_rate):
    schedule, expected = SCHEDULES[name]
    old, new = (fresh(SGD, lr=as_rate(1.0)) for _ in range(2))
    epochs(old, [original := schedule(old)], 5)
    for action in order.split():
        if action == "make":
            resumed = schedule(new)
        elif action == "load":
            resumed.load_state_dict(original.state_dict())
        else:
            new.load_state_dict(old.state_dict())
    assert [float(new.param_groups[0]["lr"])] == resumed.get_last_lr() == pytest.approx([expected])
    assert epochs(new, [resumed], 3) == epochs(old, [original], 3)


@pytest.mark.parametrize("order", [*itertools.permutations(range(3)), (1, 2), (2, 1)])
def test_chained_schedules_resume_in_any_order(order):
    old, new = ([o, StepLR(o, 2, 0.5), StepLR(o, 1, 0.75)] for o in (fresh(SGD, lr=1), fresh(SGD, lr=1)))
    epochs(old[0], old[1:], 4)
    for part in order:
        new[part].load_state_dict(old[part].state_dict())
    assert epochs(new[0], new[1:], 3) == 0.5**3 * 0.75**7


def test_a_rate_set_by_hand_survives_loading_the_schedule():
    old, new = fresh(SGD, lr=1), fresh(SGD, lr=1)
    epochs(old, [original := StepLR(old, 2, 0.5)], 5)
    resumed = StepLR(new, 2, 0.5)
    new.param_groups[0]["lr"] = 3
    resumed.load_state_dict(original.state_dict())
    assert epochs(new, [resumed], 1) == 1.5


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_scheduler_stepped_first_warns(name):
    with pytest.warns(UserWarning, match=r"`lr_scheduler.step\(\)` before `optimizer.step\(\)`"):
        SCHEDULES[name][0](fresh(SGD)).step()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        optimizer = fresh(Extending)
        epochs(optimizer, [SCHEDULES[name][0](optimizer)], 2)


@pytest.mark.parametrize("kind", [ct.optim.SGD, ct.optim.Adam])
@pytest.mark.parametrize("option", ["lr", "weight_decay", "maximize"])
def test_a_bad_option_in_a_later_group_changes_nothing(kind, option):
    first, second = (ct.ones(1, requires_grad=True) for _ in range(2))
    first.grad, second.grad = ct.ones(1), ct.ones(1)
    optimizer = kind([{"params": [first]}, {"params": [second]}])
    optimizer.param_groups[1][option] = ct.ones(3)
    with pytest.raises((RuntimeError, ValueError)):
        optimizer.step()
    assert first.item() == 1 and not optimizer.state
