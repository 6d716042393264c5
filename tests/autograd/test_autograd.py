"""The autograd engine: accumulation, `autograd.grad`, freeing the graph, and the switches that stop recording."""

import threading

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits
from helpers.gradients import leaf
from helpers.running import in_new_thread

import ctensor as ct


def test_leaves_and_results():
    x, constant = leaf([1, 2]), ct.ones(2)
    y = x * constant
    assert (x.is_leaf, x.requires_grad, x.grad_fn, x.grad) == (True, True, None, None)
    assert (y.is_leaf, y.requires_grad, y.grad_fn is None) == (False, True, False)
    assert ((constant + 1).is_leaf, y.detach().is_leaf, y.detach().requires_grad) == (True, True, False)
    y.sum().backward()
    assert constant.grad is None
    assert not x.grad.requires_grad


def test_requires_grad_can_be_switched_on_float_leaves_only():
    x = ct.ones(2)
    assert x.requires_grad_() is x
    with pytest.raises(RuntimeError):
        (x * 2).requires_grad = False
    x.requires_grad = False
    assert not (x * 2).requires_grad
    with pytest.raises(RuntimeError):
        ct.arange(2).requires_grad_()


def test_gradients_accumulate_until_they_are_reset(target):
    x = leaf([1, 2])
    (x * x).sum().backward()
    x.sum().backward()
    assert_equal(x.grad, [3, 5])
    x.grad = None
    x.backward(ct.tensor([7.0, 8.0]))
    assert_equal(x.grad, [7, 8])
    x.grad = ct.full((2,), 10.0)
    x.mean().backward()
    assert_equal(x.grad, [10.5, 10.5])


def test_an_assigned_gradient_must_fit():
    x = leaf([1, 2])
    for error, value in [(RuntimeError, ct.ones(3)), (RuntimeError, ct.ones(2).double()), (TypeError, [1.0, 1.0])]:
        with pytest.raises(error):
            x.grad = value
    assert x.grad is None


def test_a_stored_gradient_has_memory_of_its_own(target):
    """Addition hands one upstream gradient to both sides, and a sum hands on a broadcast."""
    a, b, c, upstream = leaf([0, 0]), leaf([0, 0]), leaf([0, 0]), ct.tensor([1.0, 2.0])
    for _ in range(2):
        (a + b.view(2)).backward(upstream)
        c.sum().backward()
    (a * 10).backward(upstream)
    assert [t.tolist() for t in (a.grad, b.grad, c.grad, upstream)] == [[12, 24], [2, 4], [2, 2], [1, 2]]
    assert c.grad.stride() == (1,)


def test_accumulation_inside_the_graph_leaves_shared_gradients_alone(target):
    x, upstream = leaf([1, 2]), np.float32([1, 10])
    a, b = x * 2, x * 3
    (((a + b) + a) + (b + b) + a.view(2)).backward(ct.from_numpy(upstream))
    assert_equal(x.grad, [15, 150])
    assert_equal(upstream, [1, 10])


def test_each_node_runs_once_however_many_paths_reach_it():
    y = x = leaf(1.0)
    for _ in range(100):
        y = y + y
    y.backward()
    assert x.grad.item() == 2.0**100


def test_a_node_waits_for_consumers_at_every_depth():
    x = leaf(2.0)
    shared = x * x
    (shared + shared * (shared * (shared + 1))).backward()
    assert x.grad.item() == (1 + 3 * 16 + 2 * 4) * 4


def test_detach_stops_the_gradient():
    x = leaf([3])
    (x * x.detach()).backward()
    assert_equal(x.grad, [3])


def test_backward_needs_a_graph_and_an_upstream_gradient_that_fits():
    x = leaf([1, 2])
    for call in (ct.ones(()).backward, (x * 2).backward, lambda: (x * 2).backward(ct.ones(3)),
                 lambda: (x * 2).backward(ct.ones(2, 2))):  # fmt: skip
        with pytest.raises(RuntimeError):
            call()
    assert x.grad is None
    (x * 2).backward(gradient=ct.ones(2, dtype=ct.float64))
    assert_same_bits(x.grad, np.float32([2, 2]))


def test_a_second_backward_needs_retain_graph():
    x = leaf([1, 2])
    loss = (x * x).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        loss.backward()
    assert_equal(x.grad, [4, 8])


def test_a_backward_that_meets_a_freed_graph_changes_no_gradient():
    x, other = leaf([1, 2]), leaf([5, 5])
    shared = x * x
    shared.sum().backward()
    with pytest.raises(RuntimeError):
        (shared + other).sum().backward()
    assert_equal(x.grad, [2, 4])
    assert other.grad is None


def test_a_graph_that_saved_nothing_can_be_run_again():
    x = leaf([1, 2])
    loss = (x.view(2, 1) + 1).sum()
    loss.backward()
    loss.backward()
    assert_equal(x.grad, [2, 2])


def test_grad_returns_gradients_and_stores_none():
    a, b = leaf([1, 2]), leaf([3, 4])
    product = a * b
    gradients = ct.autograd.grad((product * product).sum(), [b, product, a, b])
    assert isinstance(gradients, tuple)
    assert [g.tolist() for g in gradients] == [[6, 32], [6, 16], [18, 64], [6, 32]]
    assert (a.grad, b.grad) == (None, None)


def test_grad_adds_over_outputs_even_where_one_feeds_another():
    x = leaf([1, 2])
    y = x * x
    (gradient,) = ct.autograd.grad([y, y.sum(), x], x, grad_outputs=[ct.tensor([10.0, 100.0]), None, ct.ones(2)])
    assert_equal(gradient, [23, 405])


def test_grad_of_an_unused_input():
    x, unused = leaf(2.0), leaf(1.0)
    for bad in (unused, ct.ones(())):
        with pytest.raises(RuntimeError):
            ct.autograd.grad(x * x, [x, bad])
    used, missing = ct.autograd.grad(x * x, [x, unused], allow_unused=True)
    assert (used.item(), missing) == (4, None)


def test_grad_runs_and_frees_only_the_part_that_it_needs():
    x = leaf(3.0)
    square = x * x
    assert ct.autograd.grad(square * square, square)[0].item() == 18
    square.backward()
    assert x.grad.item() == 6


def test_backward_into_chosen_inputs():
    a, b = leaf(2.0), leaf(3.0)
    (a * b).backward(inputs=[a])
    assert (a.grad.item(), b.grad) == (3, None)


def test_derivatives_of_higher_order(target):
    x = leaf(2.0)
    y, derivatives = x * x * x * x, []
    for _ in range(4):
        (y,) = ct.autograd.grad(y, x, create_graph=True)
        derivatives.append(y.item())
    assert derivatives == [32, 48, 48, 24]


def test_a_leaf_may_be_dropped_before_backward():
    x = leaf([1, 2])
    (x * leaf([3, 4])).sum().backward()
    assert_equal(x.grad, [3, 4])


def test_gradient_descent_fits_a_line(target):
    x = ct.linspace(-1, 1, 50)
    y, parameters = 3 * x - 2, [leaf(0.0), leaf(0.0)]
    for _ in range(60):
        error = parameters[0] * x + parameters[1] - y
        (error * error).mean().backward()
        with ct.no_grad():
            parameters = [(p - 0.5 * p.grad).requires_grad_() for p in parameters]
    assert [p.item() for p in parameters] == pytest.approx([3, -2], abs=1e-5)


def records():
    recorded = (leaf(1.0) * 2).requires_grad
    assert recorded == ct.is_grad_enabled()
    return recorded


SWITCHES = [ct.no_grad, ct.inference_mode, lambda: ct.set_grad_enabled(False)]
each_switch = pytest.mark.parametrize("switch", SWITCHES, ids=["no_grad", "inference_mode", "set_grad_enabled"])


@each_switch
def test_a_switch_nests_and_restores_after_an_exception(switch):
    with switch():
        with switch():
            assert not records()
        assert not records()
    with pytest.raises(KeyError), switch():
        raise KeyError
    assert records()


@each_switch
def test_a_switch_decorates_functions(switch):
    @switch()
    def countdown(n):
        return [*(countdown(n - 1) if n else []), records()]

    assert records()
    assert countdown(2) == [False] * 3
    assert countdown.__name__ == "countdown"
    assert records()


def test_no_grad_decorates_without_parentheses_and_decorates_generators():
    @ct.no_grad()
    def generate():
        yield records()
        yield records()

    assert [(inside, records()) for inside in generate()] == [(False, True)] * 2
    assert not ct.no_grad(records)()


def test_recording_can_be_switched_back_on():
    with ct.no_grad():
        with ct.enable_grad():
            assert records()
        with ct.set_grad_enabled(True):
            assert records()
        assert not records()
    with ct.inference_mode(False):
        assert records()


def test_set_grad_enabled_as_a_call_affects_its_own_thread():
    def switch_off():
        ct.set_grad_enabled(False)
        return records()

    assert in_new_thread(switch_off) is False
    assert records()


@each_switch
def test_a_switch_does_not_reach_other_threads(switch):
    with switch():
        assert in_new_thread(records)


def test_one_decorated_function_restores_each_thread_to_its_own_mode():
    inside, leave = threading.Event(), threading.Event()
    after = []

    @ct.no_grad()
    def visit(action):
        action()

    def worker():
        with ct.no_grad():
            visit(lambda: (inside.set(), leave.wait(60)))
            after.append(ct.is_grad_enabled())

    thread = threading.Thread(target=worker)
    thread.start()
    inside.wait(60)
    visit(lambda: (leave.set(), thread.join()))
    assert (after, ct.is_grad_enabled()) == ([False], True)


def test_backward_works_under_no_grad_and_from_another_thread():
    x = leaf([1, 2])
    first, second = (x * x).sum(), (x * x).sum()
    with ct.no_grad():
        first.backward()
        assert not ct.is_grad_enabled()
    in_new_thread(second.backward)
    assert_equal(x.grad, [4, 8])


def test_grad_takes_only_inputs_in_the_place_that_pytorch_gives_it():
    x, unused = leaf([3.0]), leaf([1.0])
    slope, absent = ct.autograd.grad(x * x, [x, unused], None, None, False, True, True)
    assert (slope.tolist(), absent) == ([6], None)
    with pytest.raises(NotImplementedError, match="only_inputs must be True"):
        ct.autograd.grad(x * x, x, only_inputs=False)
