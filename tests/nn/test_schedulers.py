"""Every schedule against PyTorch's, and resumed from a file."""

import inspect
import io

import numpy as np
import pytest

import ctensor as ct

pytestmark = pytest.mark.filterwarnings("ignore:The epoch parameter")

SCHEDULES = {
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, [lambda e: 0.9, lambda e: 1 / (e + 1)]),
    "step": lambda s, o: s.StepLR(o, 3, 0.5),
    "multistep": lambda s, o: s.MultiStepLR(o, [0, 3, 3, 9], 0.5),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.8),
    "constant": lambda s, o: s.ConstantLR(o, 0.25, 7),
    "linear": lambda s, o: s.LinearLR(o, 0.5, 0, 8),
    "polynomial": lambda s, o: s.PolynomialLR(o, 9, 2.5),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 20, 0.01),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3),
    "growing restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.01),
    "cyclic": lambda s, o: s.CyclicLR(o, 0.1, [0.5, 0.7], 2, 3, "triangular2"),
    "exp_range": lambda s, o: s.CyclicLR(o, 0.1, 0.5, 3, mode="exp_range", gamma=0.9, cycle_momentum=False),
    "scaled": lambda s, o: s.CyclicLR(o, 0.1, 0.5, 2, scale_fn=lambda cycle: 1 / cycle),
    "one cycle": lambda s, o: s.OneCycleLR(o, [1, 2], 14),
    "three phases": lambda s, o: s.OneCycleLR(o, 1, None, 3, 5, anneal_strategy="linear", three_phase=True),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=1, min_lr=[0.2, 0]),
    "plateau of a score": lambda s, o: s.ReduceLROnPlateau(o, "max", patience=0, threshold=1, threshold_mode="abs"),
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o, 0.5, 3), s.ExponentialLR(o, 0.9)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1, 1, 3), s.CosineAnnealingLR(o, 5), s.ExponentialLR(o, 0.5)], [3, 8]
    ),
    "warm restarts": lambda s, o: s.SequentialLR(o, [s.ConstantLR(o), s.StepLR(o, 2)], [7]),
}


def made(lib, schedule, kind="SGD"):
    groups = [{"params": [lib.zeros(1, requires_grad=True)], "lr": lr} for lr in (1.0, 0.3)]
    optimizer = getattr(lib.optim, kind)(groups)
    return optimizer, schedule(lib.optim.lr_scheduler, optimizer)


def course(optimizer, scheduler, epochs):
    rows = []
    for epoch in epochs:
        groups = optimizer.param_groups
        rows.append([[g["lr"], g.get("momentum", 0), g.get("betas", [0])[0]] for g in groups])
        assert scheduler.get_last_lr() == [g["lr"] for g in groups]
        optimizer.step()
        scheduler.step(*[abs(epoch - 3)] * hasattr(scheduler, "patience"))
    return rows


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_rates_and_momenta_match_pytorch(torch, name, kind):
    ours, theirs = (course(*made(lib, SCHEDULES[name], kind), range(14)) for lib in (ct, torch))
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("options", [(4, "cos"), (4, "linear"), (0, "cos")])
def test_swalr_matches_pytorch(torch, options):
    def rates(lib):
        return course(*made(lib, lambda _, o: lib.optim.swa_utils.SWALR(o, 0.05, *options)), range(7))

    np.testing.assert_allclose(rates(ct), rates(torch), rtol=1e-12)


@pytest.mark.parametrize("name", ["step", "multistep", "exponential", "linear", "cosine", "growing restarts"])
def test_a_jump_to_an_epoch_matches_pytorch(torch, name):
    def rates(lib):
        optimizer, scheduler = made(lib, SCHEDULES[name])
        optimizer.step()
        return [scheduler.step(epoch) or scheduler.get_last_lr() for epoch in (7, 2, None, 6.5)]

    np.testing.assert_allclose(rates(ct), rates(torch), rtol=1e-12)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1,)], ids=["optimizer first", "scheduler first", "scheduler only"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_resumes_from_a_file(name, order):
    first, second = made(ct, SCHEDULES[name]), made(ct, SCHEDULES[name])
    course(*first, range(6))
    ct.save([part.state_dict() for part in first], stream := io.BytesIO())
    saved = ct.load(io.BytesIO(stream.getvalue()))
    for index in order:
        second[index].load_state_dict(saved[index])
    assert course(*second, range(6, 13)) == course(*first, range(6, 13))


def test_combined_schedulers_nest():
    def nested(s, o):
        inner = s.SequentialLR(o, [s.ConstantLR(o, 0.5), s.ExponentialLR(o, 0.25)], [1])
        return s.SequentialLR(o, [inner, s.ChainedScheduler([s.ConstantLR(o, 0.5, 2), s.ExponentialLR(o, 0.5)])], [3])

    assert [row[0][0] for row in course(*made(ct, nested), range(6))] == [0.5, 1, 0.25, 0.5, 0.25, 0.25]


def test_all_of_pytorchs_schedulers_are_here_with_their_arguments(torch):
    for name in torch.optim.lr_scheduler.__all__:
        ours, theirs = (inspect.signature(getattr(lib.optim.lr_scheduler, name)).parameters for lib in (ct, torch))
        assert [(p.name, p.default) for p in ours.values()] == [(p.name, p.default) for p in theirs.values()]


def test_bad_options_are_refused():
    for schedule in [
        lambda s, o: s.OneCycleLR(o, 1),
        lambda s, o: s.OneCycleLR(o, [1, 2, 3], 5),
        lambda s, o: s.CyclicLR(o, 0.1, 1, mode="square"),
        lambda s, o: s.LinearLR(o, 0),
        lambda s, o: s.ReduceLROnPlateau(o, factor=1),
        lambda s, o: s.SequentialLR(o, [s.ConstantLR(o)], [1]),
        lambda s, o: s.ChainedScheduler([s.ReduceLROnPlateau(o)]),
    ]:
        with pytest.raises(ValueError):
            made(ct, schedule)
    with pytest.raises(ValueError, match="total_steps is 14"):
        course(*made(ct, SCHEDULES["one cycle"]), range(15))
