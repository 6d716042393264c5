"""Searching, membership, unique values and counts, against NumPy and PyTorch."""

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_outcome, outcome
from helpers.data import DTYPES, NUMBERS, anything, edges, few_values
from helpers.layouts import ALL_LAYOUTS
from helpers.running import threads

import ctensor as ct


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_at_every_short_length(rng, dtype, side):
    for length in [*range(20), 1000]:
        lines, values = np.sort(edges(rng, (3, length), dtype)), edges(rng, (3, 21), dtype)
        expected = [np.searchsorted(line, row, side) for line, row in zip(lines, values, strict=True)]
        assert_equal(ct.searchsorted(ct.from_numpy(lines), ct.from_numpy(values), side=side), expected, length)


def test_threads_split_lines_of_searches_anywhere(rng):
    lines, values = np.sort(rng.random((5, 300))), rng.random((5, 9001))
    with threads(3):
        found = ct.searchsorted(ct.from_numpy(lines), ct.from_numpy(values))
    assert_equal(found, [np.searchsorted(*pair) for pair in zip(lines, values, strict=True)])


def test_searchsorted_with_a_sorter(rng):
    line, values = anything(rng, (30,), "int32"), anything(rng, (4, 5), "float32")
    found = ct.searchsorted(ct.from_numpy(line), ct.from_numpy(values), sorter=ct.from_numpy(line).argsort())
    assert_equal(found, np.searchsorted(np.sort(line), values))
    with pytest.raises(RuntimeError, match="out of range"):
        ct.searchsorted(ct.ones(2), 1, sorter=ct.tensor([0, 2]))


def test_a_number_is_not_wrapped_into_the_dtype():
    x = ct.tensor([1, 44, 200], dtype=ct.uint8)
    assert [ct.bucketize(value, x).item() for value in (300, ct.tensor(300), -1, 1.5, np.int64(300))] == [3, 3, 0, 1, 3]
    assert not ct.isin(x, 300).any()
    assert ct.isin(0.1, ct.tensor([0.1]))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_isin(rng, dtype):
    for count in (0, 1, 2, 9):
        x, tests = edges(rng, (7, 9), dtype), edges(rng, (count,), dtype)
        assert_equal(ct.isin(ct.from_numpy(x), ct.from_numpy(tests)), (x[..., None] == tests).any(-1))


@pytest.mark.parametrize("dtype", DTYPES)
def test_unique_and_unique_consecutive_follow_torch(rng, torch, dtype):
    for shape in [(), (0,), (1,), (50,), (0, 3), (3, 0), (40, 3), (30, 1), (20, 5), (2, 9, 2)]:
        array = ALL_LAYOUTS[rng.integers(len(ALL_LAYOUTS))](few_values(rng, shape, dtype))
        for name in ("unique", "unique_consecutive"):
            for dim in (None, 0, -1, 1):
                options = {"return_inverse": True, "return_counts": True, "dim": dim}
                ours = outcome(getattr(ct, name), ct.from_numpy(array), **options)
                theirs = outcome(getattr(torch, name), torch.from_numpy(array.copy()), **options)
                if shape or dim is None:
                    assert_same_outcome(ours, theirs, case=(name, shape, dim))


def test_unique_keeps_each_nan_and_one_zero():
    values, counts = ct.tensor([ct.nan, 0.0, 1.0, -0.0, ct.nan]).unique(return_counts=True)
    assert_equal(values, [0, 1, np.nan, np.nan])
    assert counts.tolist() == [2, 1, 1, 1]


def test_bincount_does_not_stall_in_float32():
    weights = ct.tensor([2.0**24, 1, 1, 1, 1])
    assert ct.zeros(5, dtype=ct.int64).bincount(weights).item() == 2**24 + 4


def test_the_weights_of_bincount_have_a_gradient():
    weights = ct.ones(3, requires_grad=True)
    ct.tensor([2, 0, 2]).bincount(weights).backward(ct.tensor([5.0, 6.0, 7.0]))
    assert weights.grad.tolist() == [7, 5, 7]


def test_names_follow_the_axes_that_remain():
    x = ct.tensor([[2, 1], [0, 1], [2, 1]], names=("N", "C"))
    assert x.unique(dim="N").names == x.unique(return_inverse=True)[1].names == ("N", "C")
    assert ct.isin(x, x[0]).names == ct.bucketize(x, x[1]).names == x.topk(1, "N").indices.names == ("N", "C")
    assert x.median("N").values.names == x.kthvalue(1, "N").indices.names == ("C",)
