"""A primitive that is defined in Python, with several results."""

import pytest

import ctensor as ct
from ctensor import _families
from ctensor._core import Primitive


def polar_forward(radius, angle, scale):
    return scale * radius * angle.cos(), scale * radius * angle.sin(), angle > 0


POLAR = Primitive("polar", _families.POINTWISE, polar_forward, reads=((1,), (-1, -2)), outputs=2)


@POLAR.define_vjp
def polar_vjp(task, g):
    gx, gy = (0 if part is None else part for part in g)
    (scale,) = task.params
    return (
        scale * (gx * task.load(1).cos() + gy * task.load(1).sin()) if task.wants(0) else None,
        gy * task.load(-1) - gx * task.load(-2) if task.wants(1) else None,
    )


def operands(device="cpu"):
    values = [[0.5], [2.0]], [0.3, -1.1, 2.5]
    return [ct.tensor(v, dtype=ct.float64, device=device, requires_grad=True) for v in values]


@pytest.mark.parametrize("used", [slice(0, 1), slice(1, 2), slice(0, 2)], ids=str)
def test_first_and_second_derivatives_match_finite_differences(used):
    def function(radius, angle):
        return POLAR.run((radius, angle), (3,))[used]

    assert ct.autograd.gradcheck(function, operands())
    assert ct.autograd.gradgradcheck(function, operands())


def test_only_the_first_results_have_gradients():
    assert [y.requires_grad for y in POLAR.run(tuple(operands()), (3,))] == [True, True, False]


def test_it_runs_on_the_meta_device():
    inputs = operands("meta")
    x, y, _ = POLAR.run(tuple(inputs), (3,))
    gradients = ct.autograd.grad((x * y).sum(), inputs)
    assert [(g.is_meta, g.shape) for g in gradients] == [(True, (2, 1)), (True, (3,))]
