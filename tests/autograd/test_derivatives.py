"""`autograd.functional` and the gradient checkers."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_outcome, outcome
from helpers.gradients import leaf

import ctensor as ct
from ctensor.autograd import Function, GradcheckError, functional, grad, gradcheck, gradgradcheck

A, B = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]]), np.array([0.3, 0.6, -0.9])


def test_a_second_derivative_where_the_upstream_gradient_is_zero(target):
    x = leaf(0.0)
    (first,) = grad((x.exp() - 1) ** 2, x, create_graph=True)
    assert grad(first, x)[0].item() == 2


def test_hvp_passes_through_a_zero_upstream_gradient(target):
    assert_close(functional.hvp(lambda x: x.exp() ** 2, ct.tensor(1.0), ct.tensor(1.0))[1], 29.5562, 1e-6)


@pytest.mark.parametrize("name", functional.__all__)
def test_values_nesting_and_errors_match_torch(name, torch):
    functions = [
        lambda a, b=2: (a.sin() * b).sum() ** 2,
        lambda a, b=2: (a.exp() * b, (a * a).sum(0)),
        lambda a, b=2: (a**3).sum(),
        lambda a, b=2: (a * 2).sum(),
        lambda a, b=2: a.detach().sum(),
    ]

    def run(library, func, count, **options):
        inputs = tuple(library.tensor(x, requires_grad=True) for x in (A, B))
        inputs = inputs if count == 2 else inputs[0]
        if name not in ("jacobian", "hessian"):
            v = (func(*inputs) if count == 2 else func(inputs)) if name == "vjp" else inputs
            options["v"] = tuple(x.detach().cos() for x in v) if isinstance(v, tuple) else v.detach().cos()
        return outcome(getattr(library.autograd.functional, name), func, inputs, **options)

    for func, count, strict in itertools.product(functions, (1, 2), (False, True)):
        ours, theirs = (run(library, func, count, strict=strict) for library in (ct, torch))
        assert_same_outcome(ours, theirs, 64, (functions.index(func), count, strict))


def test_results_have_a_graph_only_on_request():
    x = leaf(B.copy())
    with ct.no_grad():
        assert not functional.jacobian(ct.sin, x).requires_grad
    assert gradcheck(lambda x: functional.hessian(lambda y: y.sin().prod(), x, create_graph=True), x)
    assert gradcheck(lambda x: functional.jvp(ct.sin, x, x * x, create_graph=True), x)
    assert x.grad is None


class Cube(Function):
    """Its gradient is off by `factor`, and hides its dependence on x if `detaches`."""

    @staticmethod
    def forward(ctx, x, factor, detaches):
        ctx.save_for_backward(x)
        ctx.factor, ctx.detaches = factor, detaches
        return x**3

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * 3 * ctx.factor * (x.detach() if ctx.detaches else x) ** 2, None, None


def test_the_checkers_find_faults_and_leave_the_inputs_alone():
    x = leaf(A.copy().T)
    assert gradcheck(Cube.apply, (x, 1, True)) and gradgradcheck(Cube.apply, (x, 1, False))
    assert not gradcheck(Cube.apply, (x, 1.01, False), raise_exception=False)
    assert not gradcheck(ct.detach, x, raise_exception=False)
    with pytest.raises(GradcheckError, match="output 0 with respect to input 0"):
        gradgradcheck(Cube.apply, (x, 1, True))
    assert (x.tolist(), x.grad, x._version) == (A.T.tolist(), None, 0)


def test_the_checkers_on_odd_inputs():
    x = leaf(B.copy())
    assert gradcheck(lambda _: x * x, x) and gradcheck(lambda x, y: x.max(0), (x, leaf(np.ones(0))))
    assert isinstance(outcome(gradcheck, ct.sin, x.detach()), ValueError)
    assert isinstance(outcome(gradcheck, ct.sin, x.expand(2, 3)), RuntimeError)
    with pytest.warns(UserWarning, match="float64"):
        gradcheck(ct.sin, leaf([1.0]), raise_exception=False)
