"""Sorting and selection on every path, against NumPy's stable sort."""

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits
from helpers.data import DTYPES, FLOATS, around, edges, few_values
from helpers.layouts import ALL_LAYOUTS
from helpers.running import on_each_target, threads
from samples import sorting as reference

import ctensor as ct


def any_bits(rng, shape, dtype):
    size = np.dtype(dtype).itemsize
    return rng.integers(0, 2 if dtype == "bool" else 256, (*shape, size), np.uint8).view(dtype)[..., 0]


def bell(rng, shape, dtype):
    return (rng.standard_normal(shape) * 1000).astype(dtype)


def in_order(rng, shape, dtype):
    return np.sort(bell(rng, shape, dtype))


def clusters(rng, shape, dtype):
    """Values that differ in their last bits alone, far from each other."""
    centres = rng.choice(any_bits(rng, (3,), dtype), shape)
    bits = f"u{centres.itemsize}"
    return centres if dtype == "bool" else (centres.view(bits) ^ rng.integers(0, 200, shape).astype(bits)).view(dtype)


KINDS = [any_bits, bell, in_order, clusters, few_values, edges]


def check(name, array, *args):
    expected = getattr(reference, name)(array, *args)
    for target, results in on_each_target(getattr(ct, name), ct.from_numpy(array), *args).items():
        for actual, wanted in zip(results, expected, strict=True):
            assert_same_bits(actual, wanted, (name, array.shape, array.dtype, args, target))


def check_each_op(rng, array, dim):
    length = array.shape[dim]
    check("sort", array, dim, bool(rng.integers(2)))
    if array.dtype != bool:
        check("topk", array, int(length ** rng.random()), dim, bool(rng.integers(2)))
        check("kthvalue", array, int(rng.integers(length)) + 1, dim)
        check(str(rng.choice(["median", "nanmedian"])), array, dim)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("values", KINDS)
def test_every_length_at_which_the_path_changes(rng, values, dtype):
    for length in [*range(1, 10), *around(16, 32, 64, 128, 512, 1024), 200, 5000]:
        check_each_op(rng, values(rng, (2, length), dtype), 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_many_short_lines(rng, dtype):
    for length in range(1, 34):
        check_each_op(rng, edges(rng, (int(rng.integers(8, 80)), length), dtype), 1)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("values", [bell, clusters, in_order])
def test_threads_share_one_long_line(rng, values, dtype):
    array = values(rng, (100_003,), dtype)
    expected = reference.sort(array, 0, True)
    for count in (1, 3):
        with threads(count):
            for k in (1, 40, 3000, 50_000, len(array)):
                for actual, wanted in zip(ct.from_numpy(array).topk(k), expected, strict=True):
                    assert_same_bits(actual, wanted[:k], (count, k))


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_each_dim_of_each_layout(rng, layout):
    for shape, dtype in [((3, 70, 19), "float32"), ((2100, 3), "uint8"), ((2, 700, 2), "float64")]:
        for dim in range(len(shape)):
            check_each_op(rng, layout(bell(rng, shape, dtype)), dim)


@pytest.mark.parametrize("dtype", [ct.int8, ct.int16, ct.float16, ct.bfloat16], ids=str)
def test_storage_dtypes(rng, dtype):
    x = ct.from_numpy(bell(rng, (3, 100), "float32") / 30).to(dtype)
    for op in (lambda x: x.sort(0), lambda x: x.topk(5), lambda x: x.median(1)):
        ours, wide = op(x), op(x.double())
        assert ours.values.dtype == dtype
        assert_equal(ours.values.double(), wide.values)
        assert_equal(ours.indices, wide.indices)


@pytest.mark.parametrize("dtype", FLOATS)
def test_zeros_tie_and_nan_is_the_largest(dtype):
    x = ct.from_numpy(np.array([0.0, -np.nan, -0.0, np.inf, np.nan, 0.0, -np.inf], dtype))
    assert x.argsort().tolist() == [6, 0, 2, 5, 3, 1, 4]
    assert x.argsort(descending=True).tolist() == [1, 4, 3, 0, 2, 5, 6]
    assert (x.median(0).indices.item(), x.nanmedian(0).indices.item()) == (1, 2)


def test_the_median_of_all_shares_its_gradient_among_ties():
    x = ct.tensor([2.0, ct.nan, 1.0, 2.0, 3.0], requires_grad=True)
    assert ct.autograd.grad(x.nanmedian(), x)[0].tolist() == [0.5, 0, 0, 0.5, 0]
    assert ct.autograd.grad(x.median(), x)[0].tolist() == [0, 1, 0, 0, 0]


def test_the_median_of_nothing():
    assert ct.zeros(0, 2).median().isnan()
    with pytest.raises(RuntimeError, match="no median"):
        ct.zeros(0, dtype=ct.int64).median()


def test_a_line_that_no_memory_holds():
    for length in (2**50, 2**62):
        with pytest.raises(MemoryError):
            ct.ones(1).expand(length).topk(1)


def test_axis_is_an_alias():
    x = ct.tensor([[3, 1], [2, 4]])
    assert x.sort(axis=0).indices.tolist() == x.argsort(axis=0).tolist() == [[1, 0], [0, 1]]
    assert x.topk(1, axis=0).values.tolist() == x.kthvalue(2, axis=0, keepdims=True).values.tolist() == [[3, 4]]
    assert x.median(axis=0, keepdims=True).values.tolist() == [[2, 1]]
