"""Variances, norms and sums that skip NaN, where the textbook formulas cancel or overflow."""

from fractions import Fraction

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_within
from helpers.data import FLOATS, edge_values
from helpers.gradients import gradient_of_sum, leaf
from helpers.layouts import LAYOUTS

import ctensor as ct

pytestmark = pytest.mark.usefixtures("target")


def assert_relative(actual, expected, ulps, case=""):
    eps = np.finfo(actual.detach().numpy().dtype).eps
    assert_within(actual, expected, ulps * eps * np.abs(expected), case)


def exact_variance(values):
    values = [Fraction(float(value)) for value in values]
    mean = sum(values) / len(values)
    return float(sum((value - mean) ** 2 for value in values) / (len(values) - 1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_constant_has_no_spread_and_no_gradient(dtype):
    x = leaf(np.full((500_000, 2), 77.7, dtype))
    std = x.std(0)
    std.sum().backward()
    assert_equal(std, [0, 0])
    assert_equal(x.grad, np.zeros(x.shape))


@pytest.mark.parametrize(("dtype", "value"), [("float32", 2e38), ("float64", 1.5e308)])
def test_a_constant_near_the_largest_float(dtype, value):
    x = ct.from_numpy(np.full(1000, value, dtype))
    variance, mean = ct.var_mean(x)
    assert_equal(variance, 0)
    assert_equal(mean, value)
    assert_relative(x.nanmean(), x[0].item(), 2)


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 1e6), ("float64", 1e14)])
@pytest.mark.parametrize("length", [3, 100, 5000])
def test_an_offset_or_an_outlier_costs_no_digits(dtype, offset, length, rng):
    shifted, outlier = (rng.standard_normal((2, length)) + np.array([[offset], [0]])).astype(dtype)
    outlier[0] = offset
    for values in (shifted, outlier):
        assert_relative(ct.from_numpy(values).var(), exact_variance(values), 4)
    centred = shifted.astype("float64") - offset
    assert_close(gradient_of_sum(ct.var, shifted) * (length - 1) / 2, centred - centred.mean(), 1e-6)


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e19), ("float32", 7e37), ("float32", 1e-30),
                                              ("float64", 3e307), ("float64", 1e-300)])  # fmt: skip
def test_nothing_overflows_or_underflows_midway(dtype, scale):
    values = (np.array([3, 4]) * scale).astype(dtype)
    x = ct.from_numpy(values)
    assert_relative(x.norm(), 5 * scale if scale < 5e37 or dtype == "float64" else np.inf, 2)
    assert_relative((x * ct.tensor([1, -1])).std(correction=0), 3.5 * scale, 2)
    assert_relative(x.norm(3), 91 ** (1 / 3) * scale, 4)
    assert_relative(x.norm(-2), 2.4 * scale, 4)
    assert_close(gradient_of_sum(ct.norm, values / 2), [0.6, 0.8], 3e-7)
    assert_close(gradient_of_sum(ct.std, values), [-(0.5**0.5), 0.5**0.5], 1e-6)


def test_long_norms_keep_their_digits():
    assert_relative(ct.full((2**22,), 0.1).norm(), 204.8, 1)
    assert_relative(ct.full((2**22,), 0.1, dtype=ct.float64).norm(), 204.8, 4)
    assert_relative(ct.full((2**20, 2), 0.1).norm(1, 0), [104857.6] * 2, 1)


@pytest.mark.parametrize("number", [np.float32, np.int64, ct.tensor])
def test_an_order_may_be_any_kind_of_number(number):
    x = ct.tensor([3.0, 4.0])
    for order in (2, 3):
        assert_equal(x.norm(number(order)), x.norm(order))
        assert_equal(ct.linalg.vector_norm(x, number(order)), x.norm(order))


def test_norms_at_zeros_and_infinities():
    x = ct.tensor([[0, 0], [0, 2], [np.inf, 1], [np.nan, 1]])
    for order in (1, 2, 3, 0.5, np.inf):
        assert_close(x.norm(order, 1), [0, 2, np.inf, np.nan], 2e-7, order)
        assert_close(gradient_of_sum(lambda x, p=order: x.norm(p, 1), [[0, 0], [0, 2]]), [[0, 0], [0, 1]], 2e-7, order)
    assert_equal(x.norm(-1, 1), [0, 0, 1, np.nan])
    assert_equal(x.norm(0, 1), [0, 1, 2, 2])
    with pytest.raises(RuntimeError, match="empty dim"):
        ct.ones(2, 0).norm(np.inf, 1)
    with pytest.raises(RuntimeError, match="narrow"):
        ct.linalg.vector_norm(x.double(), dtype=ct.float32)


@pytest.mark.parametrize("dtype", FLOATS)
def test_non_finite_values_at_any_position(dtype):
    for length in (3, 40, 4200):
        for position in (0, 1, length - 1):
            rows = np.ones((3, length), dtype)
            rows[:, position] = [np.inf, -np.inf, np.nan]
            for layout in LAYOUTS:
                x = ct.from_numpy(layout(rows))
                variance, mean = ct.var_mean(x, 1)
                assert_equal(variance, [np.nan] * 3)
                assert_equal(mean, [np.inf, -np.inf, np.nan])
                assert_equal(x.nansum(1), [np.inf, -np.inf, length - 1])
                assert_equal(x.nanmean(1), [np.inf, -np.inf, 1])


def test_nan_gets_no_gradient_and_does_not_count():
    values = [[1, np.nan, 3], [np.nan] * 3]
    assert_equal(ct.tensor(values).nanmean(1), [2, np.nan])
    assert_equal(ct.tensor(values).nansum(dtype=ct.int64), 4)
    assert_equal(ct.tensor(values).nansum(1, dtype=ct.bool), [True, False])
    assert_equal(gradient_of_sum(lambda x: x.nansum(1), values), [[1, 0, 1], [0, 0, 0]])
    assert_equal(gradient_of_sum(lambda x: x.nanmean(1), values), [[0.5, 0, 0.5], [0, 0, 0]])


def test_too_few_values_warn_and_give_nan():
    for x in (ct.ones(2, 1), ct.ones(2, 0)):
        with pytest.warns(UserWarning, match="degrees of freedom"):
            assert_equal(x.var(1), [np.nan, np.nan])
    assert_equal(ct.ones(2, 0).nansum(1), [0, 0])
    assert_equal(ct.ones(2, 0).nanmean(1), [np.nan, np.nan])


def test_several_dims_that_cannot_be_merged(rng):
    data = rng.standard_normal((5, 301, 3, 41)).astype("float32")
    for layout in LAYOUTS:
        for dims in [(0, 2), (1, 3), (0, 1, 2), None]:
            assert_relative(ct.from_numpy(layout(data)).var(dims), data.astype("float64").var(dims, ddof=1), 1, dims)


def test_half_precision_is_rounded_once(rng):
    values = rng.standard_normal((3, 5000)).astype("float16")
    assert_equal(ct.from_numpy(values).std(1), values.astype("float64").std(1, ddof=1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_and_replacing_at_the_edges(dtype):
    values = np.concatenate([edge_values(dtype), np.arange(-4, 4, 0.5, dtype)])
    x = ct.from_numpy(values)
    for name in ("floor", "ceil", "trunc", "round", "nan_to_num"):
        assert_equal(getattr(x, name)(), getattr(np, name)(values), name)
    assert_equal(x.nan_to_num(1, 2, 3), np.nan_to_num(values, nan=1, posinf=2, neginf=3))
    assert_equal(x.round(decimals=400), values)


def test_allclose_and_equal():
    x = ct.tensor([1, np.inf, np.nan])
    assert ct.allclose(x, x + 1e-6, equal_nan=True) is True
    assert x.allclose(x) is False
    assert not ct.allclose(x[:1], x[:1] + 1e-3)
    assert ct.equal(x[:2], x[:2].double()) is True
    assert not x.equal(x)
    assert not ct.equal(x[:1], x[0])
    with pytest.raises(RuntimeError, match="dtypes"):
        ct.isclose(x, x.double())
