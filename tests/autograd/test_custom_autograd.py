"""Custom functions, hooks, retained gradients and anomaly detection."""

import copy
import gc
import weakref

import pytest
from helpers.gradients import leaf

import ctensor as ct
from ctensor.autograd import Function, grad, gradcheck, gradgradcheck
from ctensor.autograd.function import once_differentiable


def function(forward, backward, **more):
    members = {"forward": forward, "backward": backward, **more}
    return type("Custom", (Function,), {name: staticmethod(member) for name, member in members.items()}).apply


class ExpAndProduct(Function):
    """Saves inputs and an output, and takes and returns things that are no tensors."""

    @staticmethod
    def forward(ctx, a, b, scale):
        assert not ct.is_grad_enabled()
        exp, position = a.exp(), a.argmax()
        ctx.save_for_backward(a, b, exp, None)
        ctx.scale = scale
        return exp, "text", a * b * scale, position

    @staticmethod
    def backward(ctx, g_exp, g_text, g_product, g_position):
        a, b, exp, nothing = ctx.saved_tensors
        assert g_text is None and nothing is None and g_position == 0
        g_b = g_product * a * ctx.scale if ctx.needs_input_grad[1] else None
        return g_exp * exp + g_product * b * ctx.scale, g_b, None


class Power(Function):
    @staticmethod
    def forward(x, n=2):
        return x**n

    @staticmethod
    def setup_context(ctx, inputs, output):
        x, ctx.n = inputs
        ctx.save_for_backward(x)

    @staticmethod
    def backward(ctx, g):
        return g * ctx.n * ctx.saved_tensors[0] ** (ctx.n - 1), None


class ExpInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.exp_())
        return x

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


def doubles(*values):
    return leaf(list(values), ct.float64)


def exp_in_place_of_a_part(x):
    y = x * 2
    part = y[1:]
    assert ExpInPlace.apply(part) is part
    return y


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: ExpAndProduct.apply(a, b, 3),
        lambda a, b: ExpAndProduct.apply(a, b.detach()[:0].sum(), 3)[0] * 2,
        lambda a, b: Power.apply(a) * Power.apply(b, n=3),
        lambda a, b: ExpInPlace.apply(a * b),
        lambda a, b: exp_in_place_of_a_part(a) * b,
    ],
)
def test_first_and_second_derivatives(call):
    inputs = doubles(0.5, -1, 0.25), doubles(0.75)
    assert gradcheck(call, inputs) and gradgradcheck(call, inputs)


def test_a_call_is_recorded_only_when_an_op_would_be():
    x = leaf([1.0])
    assert Power.apply(x).grad_fn.name() == "PowerBackward"
    assert not Power.apply(x.detach()).requires_grad
    with ct.no_grad():
        assert not function(lambda ctx, x: x, None)(x).requires_grad


def test_outputs_without_a_gradient():
    seen = []

    def forward(ctx, x, materialize):
        outputs = x * 2, x * 3, x.sign()
        ctx.mark_non_differentiable(outputs[2])
        ctx.set_materialize_grads(materialize)
        return outputs

    def backward(ctx, g, *others):
        seen.append([other if other is None else other.tolist() for other in others])
        return 2 * g, None

    for materialize in (True, False):
        outputs = function(forward, backward)(leaf([1.0]), materialize)
        assert [y.requires_grad for y in outputs] == [True, True, False]
        outputs[0].backward()
    assert seen == [[[0], [0]], [None, None]]


def test_an_input_that_is_returned_keeps_its_own_history():
    x = leaf([1.0]) * 2
    reversed_ = function(lambda ctx, x: x, lambda ctx, g: -g)(x)
    assert reversed_ is not x and reversed_.data_ptr() == x.data_ptr()
    assert grad(reversed_ + 3 * x, x)[0].item() == 2
    with pytest.raises(RuntimeError, match="custom Function"):
        reversed_.mul_(2)


def test_saved_tensors_are_checked_and_freed():
    x = leaf([1.0]) * 1
    y = Power.apply(x)
    y.backward(retain_graph=True)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.backward()
    x = leaf([1.0]) * 1
    y, saved = Power.apply(x), weakref.ref(x)
    del x
    y.backward()
    assert saved() is None
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()


def test_a_saved_output_forms_no_cycle_and_a_long_chain_is_freed():
    gc.disable()
    try:
        before = ct._core.memory_stats()["in_use"]
        y = leaf([0.0] * 100) * 1
        for _ in range(5000):
            y = ExpInPlace.apply(y * 0)
        del y
        assert ct._core.memory_stats()["in_use"] == before
    finally:
        gc.enable()


def test_a_faulty_function_is_an_error():
    for error, backward in [
        (RuntimeError, lambda ctx, g: g),
        (RuntimeError, lambda ctx, g: (g, None, g)),
        (RuntimeError, lambda ctx, g: (g, g)),
        (RuntimeError, lambda ctx, g: (g[:2], None)),
        (TypeError, lambda ctx, g: (1.0, None)),
        (NotImplementedError, Function.backward),
    ]:
        with pytest.raises(error, match="Custom"):
            function(lambda ctx, x, n: x * n, backward)(leaf([1.0, 2.0, 3.0]), 2).sum().backward()
    with pytest.raises(RuntimeError, match="mark_dirty"):
        function(lambda ctx, x: ctx.mark_dirty(x) or x * 2, None)(leaf([1.0]) * 1)
    with pytest.raises(RuntimeError, match="leaf"):
        ExpInPlace.apply(leaf([1.0]))
    assert ct.is_grad_enabled()


def test_once_differentiable():
    x = leaf([1.0])
    y = function(lambda ctx, x: x * x, once_differentiable(lambda ctx, g: 2 * g * x))(x)
    (g,) = grad(y, x, create_graph=True)
    assert g.item() == 2
    with pytest.raises(RuntimeError, match="once_differentiable"):
        grad(g + x, x)


def test_a_backward_pass_inside_another():
    w = leaf([3.0])

    def recompute(ctx, g):
        with ct.enable_grad():
            x = ctx.saved_tensors[0].detach().requires_grad_()
            (x * w).backward(g)
        return x.grad

    x = leaf([2.0])
    (function(lambda ctx, x: ctx.save_for_backward(x) or x * w, recompute)(x) * w).backward()
    assert (x.grad.item(), w.grad.item()) == (9, 12)


def test_hooks_see_the_whole_gradient_in_order_and_may_replace_it():
    x, seen = leaf([1.0, 2.0]), []
    y = x * 2
    y.retain_grad()
    y.register_hook(seen.append)
    handle = y.register_hook(lambda g: g * 10)
    x.register_hook(lambda g: g + 1)
    loss = y.sum() + y[0]
    loss.backward(retain_graph=True)
    assert (seen[0].tolist(), y.grad.tolist(), x.grad.tolist()) == ([2, 1], [20, 10], [41, 21])
    handle.remove()
    handle.remove()
    assert grad(loss, x)[0].tolist() == [5, 3]


def test_a_leaf_keeps_its_hooks_while_it_is_frozen():
    x = leaf([1.0])
    with x.register_hook(lambda g: -g):
        assert vars(copy.deepcopy(x.requires_grad_(False))) == {}
        x.requires_grad_(True)
        assert grad(x * 2, x)[0].item() == -2
    assert grad(x * 2, x)[0].item() == 2


def test_faulty_hooks():
    for error, hook in [(RuntimeError, ct.sum), (RuntimeError, ct.Tensor.double), (TypeError, ct.Tensor.tolist)]:
        x = leaf([1.0, 2.0])
        x.register_hook(hook)
        with pytest.raises(error, match="hook"):
            x.sum().backward()
        assert x.grad is None
    for call in (lambda: ct.ones(1).register_hook(print), ct.ones(1).retain_grad):
        with pytest.raises(RuntimeError, match="does not require grad"):
            call()


def test_a_retained_gradient_is_that_of_the_newest_value():
    x = leaf([1.0])
    y = x * 2
    assert not y.retains_grad
    x.retain_grad()
    y.retain_grad()
    y *= 3
    (y * 5).backward()
    assert (x.retains_grad, y.retains_grad, y.grad.item(), x.grad.item()) == (False, True, 5, 30)


def test_anomaly_mode_names_the_op_and_its_line():
    x = leaf([-1.0])
    with ct.autograd.detect_anomaly():
        assert ct.is_anomaly_enabled()
        culprit = (x * 2).sqrt()
        with pytest.raises(RuntimeError, match=r"(?s)SqrtBackward0.*test_custom_autograd.py.*culprit = \(x \* 2\)"):
            (culprit + 1).backward()
        ct.where(x > 0, x.sqrt(), x).backward()
    with ct.autograd.set_detect_anomaly(True, check_nan=False):
        x.sqrt().backward()
        stale = x.exp()
        stale += 1
        with pytest.warns(UserWarning, match=r"stale = x.exp\(\)"), pytest.raises(RuntimeError, match="inplace"):
            stale.backward()
    assert not ct.is_anomaly_enabled()
