"""Views: strides, sharing, when a copy is made, and gradients through chains of views and broadcasts."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, outcome
from helpers.gradients import gradient_of_sum, leaf, sum_to_shape, uneven
from helpers.layouts import ALL_LAYOUTS

import ctensor as ct


def block():
    return ct.arange(24.0).view(2, 3, 4).clone()


def shares_memory(a, b):
    return np.shares_memory(a.detach().numpy(), b.detach().numpy())


def test_strides_and_offsets():
    x = block()
    for y, shape, strides, offset in [
        (x, (2, 3, 4), (12, 4, 1), 0),
        (x.permute(2, 0, 1), (4, 2, 3), (1, 12, 4), 0),
        (x[1, 1:, ::2], (2, 2), (4, 2), 16),
        (x[:, ::-1], (2, 3, 4), (12, -4, 1), 8),
        (x.narrow(2, 1, 2).select(0, 1), (3, 2), (4, 1), 13),
        (x[:, :1].expand(5, 2, 6, 4), (5, 2, 6, 4), (0, 12, 0, 1), 0),
    ]:
        assert (y.shape, y.stride(), y.storage_offset()) == (shape, strides, offset)
        assert y.stride(-1) == strides[-1]


def test_sizes_can_be_given_loose_or_as_any_sequence():
    x = block()
    for name, sizes in [("view", (6, 4)), ("reshape", (6, 4)), ("expand", (5, 2, 3, 4))]:
        for args in (sizes, [sizes], [list(sizes)], [ct.Size(sizes)], map(np.int64, sizes)):
            assert getattr(x, name)(*args).shape == sizes, name
    assert x.permute(2, 0, 1).shape == x.permute([2, 0, 1]).shape == (4, 2, 3)


def test_a_write_through_numpy_shows_in_every_view():
    x = ct.zeros(2, 3)
    views = [x.T[2, 1], x.view(6)[5], x[::-1, ::-1][0, 0], x.expand(4, 2, 3)[3, 1, 2], x.detach()[1, 2]]
    x.numpy()[1, 2] = 7
    assert [view.item() for view in views] == [7] * 5


def test_the_base_of_a_view_is_the_tensor_that_owns_the_memory():
    x = block()
    assert x._base is None
    assert x[0]._base is x
    assert x.permute(2, 0, 1)[1:].unsqueeze(0)._base is x
    assert x.mT.reshape(-1)._base is not x
    assert (x[0] + 1)._base is None
    assert x._version == x[0]._version


def test_is_contiguous():
    x = block()
    assert all(y.is_contiguous() for y in (x, x[1], x[:1, :1], x[None], x[:0].mT, x[0, 0, 0], x[:1].transpose(0, 1)))
    assert not any(y.is_contiguous() for y in (x.mT, x[:, 1], x[..., ::2], x[::-1], x.expand(2, 2, 3, 4)))


def test_contiguous_and_to_copy_only_when_they_must():
    x = block()
    assert x.contiguous() is x
    assert x.to(ct.float32) is x
    assert x.float() is x
    assert x.mT.contiguous().stride() == (12, 3, 1)
    for copy in (x.mT.contiguous(), x.clone(), x.to(ct.float32, copy=True)):
        assert not shares_memory(copy, x)


def test_a_copy_of_a_broadcast_has_an_element_for_each_position():
    wide = ct.ones(3).expand(4, 3)
    for copy in (wide.clone(), wide.contiguous(), wide + 0, wide.double(), ct.zeros_like(wide)):
        assert 0 not in copy.stride()


def test_results_keep_a_permuted_layout():
    x = block().permute(2, 0, 1)
    for y in (x.clone(), x * 2, x + x, -x, x.double(), ct.zeros_like(x)):
        assert y.stride() == x.stride()


def test_view_works_exactly_where_no_copy_is_needed_and_reshape_always():
    data = np.arange(24.0).reshape(2, 3, 4)
    shapes = [(24,), (6, 4), (2, 12), (2, 3, 2, 2), (1, 2, 1, 3, 4, 1), (4, 6), (3, 2, 4), (2, 6, 2)]
    for layout, shape in itertools.product(ALL_LAYOUTS, shapes):
        array = layout(data)
        x, expected = ct.from_numpy(array), array.reshape(shape)
        assert_equal(x.reshape(shape), expected, (layout, shape))
        assert shares_memory(x.reshape(shape), x) == np.shares_memory(expected, array), (layout, shape)
        if np.shares_memory(expected, array):
            assert_equal(x.view(shape), expected, (layout, shape))
        else:
            assert isinstance(outcome(x.view, shape), RuntimeError), (layout, shape)


def test_every_slice_is_that_of_a_list():
    bounds = [None, -(2**70), -6, -5, -2, 0, 1, 4, 5, 6, 2**63 - 1]
    for size in (0, 1, 5):
        x, items = ct.arange(size), list(range(size))
        for index in itertools.starmap(slice, itertools.product(bounds, bounds, [None, 2, 7, -1, -3, 2**62, -(2**63)])):
            assert x[index].tolist() == items[index], (size, index)


def test_the_most_dims_work_forward_and_backward(target):
    x = leaf(np.arange(16, dtype="float32").reshape((2,) * 4 + (1,) * 28))
    y = x.permute(*reversed(range(32))) * ct.full((3,) + (1,) * 31, 2.0)
    assert_equal(y.sum(0).flatten(), 6 * np.arange(16).reshape(2, 2, 2, 2).T.ravel())
    y.sum().backward()
    assert_equal(x.grad, np.full(x.shape, 6))


def test_a_broadcast_may_have_more_than_2_to_the_32_elements():
    x = ct.arange(3.0).expand(2**40, 3)
    assert x.numel() == 3 * 2**40
    assert_equal(x[2**39 + 1 : 2**39 + 3], [[0, 1, 2]] * 2)


def test_the_gradient_of_a_permuted_view_times_a_leaf(target):
    a, b = leaf([2, 3]), leaf([[[5]], [[7]]])
    (a.view(1, 1, 2).permute(2, 1, 0) * b).sum().backward()
    assert_equal(a.grad, [5, 7])
    assert_equal(b.grad, [[[2]], [[3]]])


@pytest.mark.parametrize(
    ("shape", "viewed", "expanded", "order"),
    [
        ((2,), (1, 1, 2), (3, 4, 2), (2, 1, 0)),
        ((2, 3), (2, 1, 1, 1, 3), (2, 4, 5, 6, 3), (4, 1, 0, 3, 2)),
        ((2, 2, 2, 2), (2, 1, 2, 2, 1, 2), (2, 3, 2, 2, 5, 2), (5, 4, 2, 3, 1, 0)),
        ((1,), (1,), (3,), (0,)),
        ((3,), (1, 1, 3), (4, 5, 3), (2, 0, 1)),
        ((2, 2, 2), (2, 1, 2, 2), (2, 3, 2, 2), (-1, 0, 1, -2)),
    ],
    ids=str,
)
def test_the_gradient_of_a_permutation_is_its_inverse(shape, viewed, expanded, order, target):
    """Ones and axes of length 1 hide a wrong inverse, so each case runs again with neither."""
    assert_equal(gradient_of_sum(lambda x: x.view(viewed).permute(order), np.zeros(shape)), np.ones(shape))
    x = leaf(np.zeros(shape))
    y = x.view(viewed).expand(expanded).permute(order)
    upstream = np.round(50 * uneven(y.shape))
    y.backward(ct.tensor(upstream))
    inverse = np.argsort(np.mod(order, len(order)))
    assert_equal(x.grad, sum_to_shape(upstream.transpose(inverse), viewed).reshape(shape))


@pytest.mark.parametrize("watch", ["nothing", "retain_grad", "hook", "second use"])
def test_the_gradient_of_an_expanded_factor_whoever_else_needs_that_of_the_view(watch, rng):
    v, x, g = (rng.standard_normal(shape) for shape in [(5, 1, 3), (4, 5), (3, 4, 5)])
    source, seen = ct.tensor(v, requires_grad=True), []
    view = source.expand(5, 4, 3).permute(1, 0, 2).transpose(0, 2).transpose(1, 2)
    y = view * ct.tensor(x) + (view if watch == "second use" else 0)
    if watch == "retain_grad":
        view.retain_grad()
    if watch == "hook":
        view.register_hook(seen.append)
    y.backward(ct.tensor(g))
    of_view = g * (x + (watch == "second use"))
    assert_close(source.grad, of_view.sum(1, keepdims=True).T, 1e-14)
    if watch in ("retain_grad", "hook"):
        assert_equal(seen[0] if seen else view.grad, of_view)


def test_gradients_through_broadcasts(target):
    assert_equal(gradient_of_sum(lambda b: b * ct.tensor([1.0, 2.0, 3.0]), [2]), [6])
    assert_equal(gradient_of_sum(lambda b: ct.ones(3, 0) * b, [[1], [2], [3]]), np.zeros((3, 1)))
    weights = ct.arange(12).view(3, 2, 2)
    assert_equal(gradient_of_sum(lambda x: x.expand(2, 2, 3).permute(2, 0, 1) * weights, [0, 0, 0]), [6, 22, 38])


def test_the_gradient_of_a_permutation_by_negative_dims(target):
    weights = ct.arange(8).view(2, 2, 2)
    gradient = gradient_of_sum(lambda x: x.permute(-1, 0, -2) * weights, np.zeros((2, 2, 2), "float32"))
    assert_equal(gradient.flatten(), [0, 4, 1, 5, 2, 6, 3, 7])


def test_the_gradients_of_overlapping_views_add_up(target):
    assert_equal(gradient_of_sum(lambda x: x[1:] * x[:-1] + x[::-1][:3] + x[0], [1, 2, 3, 4]), [5, 5, 7, 4])


def test_axis_is_an_alias_wherever_a_view_or_a_property_takes_a_dim():
    x = ct.arange(8).view(2, 4)
    for name, rest in [
        ("select", {"index": 2}),
        ("narrow", {"start": 1, "length": 2}),
        ("unflatten", {"sizes": (2, 2)}),
        ("squeeze", {}),
        ("unsqueeze", {}),
        ("size", {}),
        ("stride", {}),
    ]:
        method = getattr(x, name)
        assert repr(method(axis=1, **rest)) == repr(method(1, **rest))
        with pytest.raises(TypeError, match=name):
            method(1, axis=1, **rest)


@pytest.mark.parametrize("name", ["cpu", "bool", "byte", "int", "long", "half", "float", "double"])
def test_a_cast_takes_a_memory_format(name):
    cast = getattr(ct.arange(6.0).view(2, 3).T, name)
    assert cast(memory_format=ct.preserve_format).stride() == cast().stride() == (1, 3)
    contiguous = cast(memory_format=ct.contiguous_format)
    assert (contiguous.stride(), contiguous.tolist()) == ((2, 1), cast().tolist())
