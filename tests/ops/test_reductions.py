"""Reductions: the accuracy of long sums, and the edges."""

import itertools
import math

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within
from helpers.data import DTYPES, FLOATS, NUMBERS, anything, edge_values
from helpers.gradients import gradient_of_sum, leaf, sum_to_shape
from helpers.layouts import ALL_LAYOUTS, contiguous, reversed_, stepped, transposed
from helpers.running import on_each_target, threads

import ctensor as ct

INF, NAN = float("inf"), float("nan")
EPS = float(np.finfo("float32").eps)


def needles(length, dtype, hay, needle):
    """Matrices, in several layouts, whose row i has `needle` at position i."""
    rows = np.full((length, length), hay, dtype)
    np.fill_diagonal(rows, needle)
    return [ct.from_numpy(layout(rows)) for layout in (contiguous, transposed, stepped, reversed_)]


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((1_000_003,), 0), ((300_001, 2), 0), ((20_001, 33), 0), ((33, 20_001), 0), ((50_001, 7), 1), ((5, 70_001), 1),
     ((301, 5, 303), (0, 2)), ((70, 71, 72), None)],
    ids=str,
)  # fmt: skip
def test_a_float32_sum_is_within_3_eps_of_the_sum_of_magnitudes(shape, dim, rng):
    noise = rng.random(shape, "float32")
    for array in (noise, np.full(shape, 0.1, "float32"), (noise - 0.5) * np.exp(20 * noise)):
        exact, bound = array.sum(dim, "float64"), 3 * EPS * np.abs(array).sum(dim, "float64")
        for target, total in on_each_target(ct.from_numpy(array).sum, dim).items():
            assert_within(total, exact, bound, target)


def test_a_float64_sum_is_as_good_as_pairwise(rng):
    size = 2**20 + 1
    for line in (np.full(size, 0.1), rng.random(size)):
        exact = math.fsum(line.tolist())
        bound = math.log2(size) * 2.0**-53 * exact
        columns = ct.from_numpy(np.stack([line, line], 1))
        for target, total in on_each_target(columns.sum, 0).items():
            assert_within(total, [exact, exact], bound, target)
        assert_within(ct.from_numpy(line).sum(), exact, bound)


def test_long_sums_down_narrow_columns_do_not_drift(target):
    assert_within(ct.full((2**20, 2), 0.1).mean(0), [0.1, 0.1], 0.3 * EPS)
    assert_equal(ct.ones(2).expand(17_000_000, 2).sum(0), [17_000_000] * 2)


def test_long_gradient_sums_do_not_drift(target):
    x, bias, weight = ct.ones(2**20, 2), leaf([0, 0]), leaf([1, 1])
    (x * weight + bias).backward(ct.full((2**20, 2), 0.1))
    assert_close(bias.grad, [104857.6] * 2, 3 * EPS)
    assert_close(weight.grad, [104857.6] * 2, 3 * EPS)


def test_nothing_overflows_midway_when_the_answer_fits(target):
    assert_close(ct.full((1000,), 2e38).mean(), 2e38, 3 * EPS)
    assert_close(ct.full((1000, 3), 2e38).mean(0), [2e38] * 3, 3 * EPS)
    assert_close(ct.full((1000, 3), 2e38).mean(1), [2e38] * 1000, 3 * EPS)
    line = np.float32([2.0**127] * 500 + [-(2.0**127)] * 499)
    assert_equal(ct.tensor(line).sum(), 2.0**127)
    assert_equal(ct.tensor(np.stack([line] * 3, 1)).sum(0), [2.0**127] * 3)
    assert_equal(ct.full((1000,), 2e38).sum(), INF)


@pytest.mark.parametrize("dtype", FLOATS)
def test_infinity_and_nan_at_every_position(dtype, target):
    for length in (3, 16, 37, 131):
        for x in needles(length, dtype, 1, NAN):
            for name in ("sum", "mean", "prod", "amax", "amin"):
                assert_equal(getattr(x, name)(1), [NAN] * length, (name, length, x.stride()))
            assert_equal(x.argmax(1), range(length), (length, x.stride()))
            assert_equal(x.min(1).indices, range(length), (length, x.stride()))
        for x in needles(length, dtype, 1, -INF):
            assert_equal(x.sum(1), [-INF] * length, (length, x.stride()))
        for x in needles(length, dtype, INF, -INF):
            assert_equal(x.sum(1), [NAN] * length, (length, x.stride()))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_the_extreme_at_every_position(dtype, target):
    values = np.unique(edge_values(dtype)[edge_values(dtype) == edge_values(dtype)])
    for length, (low, high) in itertools.product((3, 16, 37, 131), (values[:2], values[-2:], values[[0, -1]])):
        for x in needles(length, dtype, low, high):
            assert_equal(x.amax(1), [high] * length, (length, x.stride()))
            assert_equal(x.argmax(1), range(length), (length, x.stride()))
        for x in needles(length, dtype, high, low):
            assert_equal(x.amin(1), [low] * length, (length, x.stride()))
            assert_equal(x.argmin(1), range(length), (length, x.stride()))


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_and_all_see_every_position(dtype, target):
    for length, true in itertools.product((3, 37, 131), edge_values(dtype)[[1, -1]]):
        for x in needles(length, dtype, 0, true):
            assert_equal(x.any(1), [True] * length, (length, x.stride()))
            assert_equal(x[1:, :1].any(0), [False], (length, x.stride()))
        for x in needles(length, dtype, true, 0):
            assert_equal(x.all(1), [False] * length, (length, x.stride()))
            assert_equal(x[0, 1:].all(), True, (length, x.stride()))


def test_the_first_nan_is_the_extreme(target):
    array = np.arange(40, dtype="float32")
    array[[13, 37]] = NAN
    x = ct.tensor(array)
    assert_equal(x.max(), NAN)
    assert_equal(x.min(0).values, NAN)
    assert [x.argmax().item(), x.argmin().item(), x.max(0).indices.item()] == [13, 13, 13]


def test_the_first_of_equal_extremes_wins_across_chunks_and_threads(target):
    for value in (1, NAN):
        array = np.zeros((300_000, 2), "float32")
        array[[70_001, 70_018, 299_999]] = value
        with threads(5):
            assert_equal(ct.from_numpy(array).argmax(0), [70_001] * 2)
            assert_equal(ct.from_numpy(array).argmax(), 140_002)
    assert_equal(ct.full((3, 99), -INF).argmax(1), [0, 0, 0])
    assert_equal(ct.tensor([-0.0, 0.0] * 40).argmax(), 0)


def test_a_flat_index_counts_in_logical_order_on_every_layout(target, rng):
    for layout in ALL_LAYOUTS:
        array = layout(rng.integers(0, 30, (5, 7, 9)).astype("float32"))
        assert ct.from_numpy(array).argmax().item() == array.argmax(), layout
        assert ct.from_numpy(array).argmin().item() == array.argmin(), layout


def test_the_extreme_of_signed_zeros_is_the_same_on_every_target_and_layout(rng):
    zeros = np.where(rng.random((9, 70)) < 0.1, 0.0, -0.0).astype("float32")
    for array, name in [(zeros, "amax"), (-zeros, "amin")]:
        expected = getattr(ct.from_numpy(array), name)(1)
        for layout in (contiguous, transposed, stepped, reversed_):
            for target, actual in on_each_target(getattr(ct.from_numpy(layout(array)), name), 1).items():
                assert_same_bits(actual, expected, (name, layout, target))


def test_every_subset_of_dims_on_every_layout(target, rng):
    """Small integers add up exactly in any order, so that one element too many or too few shows."""
    data = rng.integers(-99, 100, (3, 18, 2, 35)).astype("float32")
    for layout in ALL_LAYOUTS:
        array = layout(data)
        x = ct.from_numpy(array)
        for dims in itertools.chain.from_iterable(itertools.combinations(range(4), n) for n in range(1, 5)):
            assert_equal(x.sum(dims), array.sum(dims), (layout, dims))
            assert_equal(x.amax(list(dims), keepdim=True), array.max(dims, keepdims=True), (layout, dims))


@pytest.mark.parametrize("dtype", FLOATS)
def test_undoing_a_broadcast_with_and_without_a_factor(dtype, target, rng):
    for shape in [(3, 18, 35), (131, 2, 3), (2, 3, 4101)]:
        data, seed = rng.integers(-9, 10, (2, *shape)).astype(dtype)
        for layout, kept in itertools.product(ALL_LAYOUTS, itertools.product((False, True), repeat=3)):
            small = tuple(size if keep else 1 for size, keep in zip(shape, kept, strict=True))
            array, weight = layout(data), leaf(np.ones(small, dtype))
            (ct.from_numpy(array) * weight).backward(ct.from_numpy(seed))
            assert_equal(weight.grad, sum_to_shape(array * seed, small), (shape, small, layout))
            assert_equal(ct.from_numpy(array).sum_to_size(*small), sum_to_shape(array, small), (shape, small, layout))


def test_integer_sums_and_products_are_exact_in_64_bits(target):
    assert ct.full((70_000,), 255, dtype=ct.uint8).sum().item() == 255 * 70_000
    assert ct.ones(70_000, 3, dtype=ct.bool).sum(0).tolist() == [70_000] * 3
    assert ct.full((100,), 2**31 - 1, dtype=ct.int32).sum().item() == 100 * (2**31 - 1)
    assert ct.tensor([2**62, 1, -(2**62), 2**53] * 9).sum().item() == 9 * (2**53 + 1)
    assert ct.full((39,), 3, dtype=ct.uint8).prod().item() == 3**39


def test_the_dtype_argument_casts_before_reducing(target):
    assert_same_bits(ct.tensor([2.0**24, 1.0]).sum(dtype=ct.float64), np.float64(2**24 + 1))
    assert_same_bits(ct.tensor([1.9, 1.9]).sum(0, dtype=ct.int32), np.int32(2))
    assert_same_bits(ct.tensor([1, 2]).mean(dtype=ct.float32), np.float32(1.5))
    assert_same_bits(ct.tensor([2.0**100] * 2).prod(dtype=ct.float64), np.float64(2.0**200))
    assert_same_bits(gradient_of_sum(lambda x: x.mean(dtype=ct.float64), [1, 2]), np.float32([0.5, 0.5]))


def test_no_dims_reduces_nothing_and_none_reduces_everything(target):
    assert_equal(ct.ones(3).mean(()), [1, 1, 1])
    assert_equal(gradient_of_sum(lambda x: x.mean(()), [1, 1, 1]), [1, 1, 1])
    assert_equal(gradient_of_sum(lambda x: x.mean(), [1, 1, 1]), [1 / 3] * 3)
    assert_equal(ct.tensor([[1, 5], [3, 2]]).amax(dim=None), 5)


def test_empty_axes(target):
    x = ct.ones(2, 0)
    for name, identity in [("sum", 0), ("mean", NAN), ("prod", 1), ("any", False), ("all", True)]:
        assert_equal(getattr(x, name)(1), [identity] * 2, name)
    with pytest.raises(IndexError):
        x.amax(1)
    assert ct.ones(0, 3).amax(1).shape == (0,)


def test_ties_share_the_gradient_unless_an_index_is_returned(target):
    assert_equal(gradient_of_sum(ct.amax, [1, 5, 5]), [0, 0.5, 0.5])
    assert_equal(gradient_of_sum(ct.max, [1, 5, 5]), [0, 0.5, 0.5])
    assert_equal(gradient_of_sum(lambda x: x.max(0).values, [1, 5, 5]), [0, 1, 0])
    assert_equal(gradient_of_sum(lambda x: x.amin(0), [-INF, 5, -INF]), [0.5, 0, 0.5])


def test_the_gradient_of_a_product_at_zeros(target):
    rows = [[2, 3, 4], [2, 0, 4], [0, 3, 0]]
    assert_equal(gradient_of_sum(lambda x: x.prod(1), rows), [[12, 8, 6], [0, 8, 0], [0, 0, 0]])
    x = leaf([0, 3, 0])
    (first,) = ct.autograd.grad(x.prod(), x, create_graph=True)
    assert_equal(ct.autograd.grad(first[0], x)[0], [0, 0, 3])


def test_max_along_a_dim_is_a_named_tuple(rng):
    array = anything(rng, (3, 4), "float32")
    result = ct.tensor(array).max(1)
    values, indices = result
    assert isinstance(result, tuple)
    assert result.values is values
    assert result.indices is indices
    assert_equal(indices, array.argmax(1))
