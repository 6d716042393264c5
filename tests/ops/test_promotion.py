"""Dtype promotion, and casts."""

import itertools
import math
import operator

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits, assert_same_outcome, outcome
from helpers.data import DTYPES, FLOATS, INTEGERS, LENGTHS, anything, dtype_name, edge_values, positive
from helpers.gradients import gradient_of_sum, leaf
from helpers.layouts import ALL_LAYOUTS, transposed

import ctensor as ct

PAIRS = list(itertools.product(DTYPES, repeat=2))


def category(dtype):
    return (dtype != "bool") + (dtype in FLOATS)


def wider(a, b):
    return max(a, b, key=DTYPES.index)


def ones(shape, dtype):
    return ct.ones(shape, dtype=getattr(ct, dtype))


def cast(array, dtype):
    """NumPy's cast, but that floats saturate on their way to integers, and NaN gives 0."""
    if array.dtype.kind != "f" or dtype not in INTEGERS:
        return array.astype(dtype)
    info = np.iinfo(dtype)
    return np.array([0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in array.tolist()], dtype)


def test_tensors_promote_to_the_wider_dtype():
    for a, b in PAIRS:
        assert dtype_name(ones(2, a) * ones(2, b)) == wider(a, b), (a, b)
        assert dtype_name(ones((), a) * ones((), b)) == wider(a, b), (a, b)


def test_a_0d_tensor_promotes_only_to_a_higher_category():
    for a, b in PAIRS:
        expected = b if category(b) > category(a) else a
        assert dtype_name(ones(2, a) * ones((), b)) == dtype_name(ones((), b) * ones(2, a)) == expected, (a, b)


def test_a_python_scalar_promotes_only_to_the_default_dtype_of_a_higher_category():
    for dtype, (scalar, default) in itertools.product(DTYPES, [(True, "bool"), (2, "int64"), (2.5, "float32")]):
        expected = default if category(default) > category(dtype) else dtype
        for x in (ones(2, dtype), ones((), dtype)):
            assert dtype_name(x * scalar) == dtype_name(scalar * x) == expected, (dtype, scalar)


def test_promotion_agrees_with_torch(torch, rng):
    functions = {
        **{name: getattr(operator, name) for name in ("add", "sub", "truediv", "floordiv", "and_", "lt", "eq")},
        "maximum": lambda x, y: x.maximum(y),
        "clamp": lambda x, y: x.clamp(min=y),
        "logical_or": lambda x, y: x.logical_or(y),
        "where": lambda x, y: x.where(x > 1, y),
    }
    for (a, b), shapes in itertools.product(PAIRS, [((3,), (3,)), ((3,), ()), ((), (3,)), ((), ())]):
        arrays = positive(rng, shapes[0], a), positive(rng, shapes[1], b)
        for name, function in functions.items():
            ours, theirs = (outcome(function, *map(library.from_numpy, arrays)) for library in (ct, torch))
            assert_same_outcome(ours, theirs, 2, (name, a, b, shapes))


def test_scalars_out_of_the_range_of_the_dtype_agree_with_torch(torch):
    for dtype, scalar in [("uint8", 300), ("uint8", -1), ("int32", 2**40 + 5), ("int64", 2**64), ("float32", 1e39)]:
        array = np.array([1, 44, 255], dtype)
        for function in (operator.add, operator.mul, operator.truediv):
            ours, theirs = (outcome(function, library.from_numpy(array), scalar) for library in (ct, torch))
            assert_same_outcome(ours, theirs, 2, (function, dtype, scalar))


def test_mixed_dtypes_are_cast_and_then_combined(target, rng):
    """Long enough for several of the blocks in which operands are cast."""
    for a, b in PAIRS:
        x, y, common = anything(rng, (3, 2999), a), anything(rng, (3, 2999), b), wider(a, b)
        for other in (y, y[0], y[:, :1], transposed(y)):
            left, right = ct.from_numpy(x), ct.from_numpy(other)
            assert_same_bits(left * right, x.astype(common) * other.astype(common), (a, b, other.strides))
            less = np.where(x.astype(common) < other.astype(common), True, False)  # NumPy 1.24.0's True may not be 1
            assert_same_bits(left < right, less, (a, b, other.strides))


def test_each_gradient_has_the_dtype_of_its_leaf(target):
    single, double = leaf([1, 2]), leaf([[3], [4]], ct.float64)
    (single * double * ct.tensor([1, 10])).sum().backward()
    assert_same_bits(single.grad, np.float32([7, 70]))
    assert_same_bits(double.grad, np.float64([[21], [21]]))


def test_casts_of_edge_values_at_every_length(target):
    limits = [0.5, 0.999, 254.9, 255.5, 256, 2**31 - 128, 2**31 - 0.5, 2**31, 2**31 + 1, 2**32, 2**63 - 1024, 2**63]
    for source, destination in PAIRS:
        values = edge_values(source)
        if source in FLOATS:
            values = np.concatenate([values, np.array(limits, source), -np.array(limits, source)])
        array, expected = np.resize(values, LENGTHS[-1]), np.resize(cast(values, destination), LENGTHS[-1])
        for length in LENGTHS:
            actual = ct.from_numpy(array[-length:]).to(getattr(ct, destination))
            assert_same_bits(actual, expected[-length:], (source, destination, length))


def test_an_int64_is_rounded_to_float32_once(target):
    """Through float64 it would land on a tie first, and then round down."""
    assert_equal(ct.full((33,), 2**60 + 2**36 + 1).float(), [2.0**60 + 2.0**37] * 33)


def test_casts_on_every_layout(target, rng):
    for (source, destination), layout in itertools.product(PAIRS, ALL_LAYOUTS):
        array = layout(positive(rng, (5, 19), source))
        actual = ct.from_numpy(array).to(getattr(ct, destination))
        assert_same_bits(actual, array.astype(destination), (source, destination, layout))


def test_ways_to_spell_a_cast():
    x = ct.tensor([1.5, 0.0])
    for method, dtype in zip(("bool", "byte", "int", "long", "float", "double"), DTYPES, strict=True):
        assert_same_bits(getattr(x, method)(), x.numpy().astype(dtype))
    other = ones(1, "int32")
    for y in (x.to(other), x.to("cpu", ct.int32), x.to(dtype=ct.int32), x.to(device="cpu", dtype=ct.int32)):
        assert_same_bits(y, np.int32([1, 0]))
    with pytest.raises(TypeError):
        x.to(np.float32)


def test_dtype_objects():
    assert (ct.float, ct.double, ct.int, ct.long) == (ct.float32, ct.float64, ct.int32, ct.int64)
    for name in DTYPES:
        dtype = getattr(ct, name)
        assert isinstance(dtype, ct.dtype)
        assert dtype.is_floating_point == ones(1, name).is_floating_point() == (name in FLOATS)
        assert dtype.itemsize == ones(1, name).element_size() == np.dtype(name).itemsize


def test_a_gradient_passes_through_casts_between_floats_only():
    assert_same_bits(gradient_of_sum(lambda x: x.double() * 0.1, [1, 2]), np.float32([0.1, 0.1]))
    assert not leaf([1.5]).long().requires_grad
    assert not leaf([1.5]).bool().float().requires_grad
