"""Factories: `tensor`, constants, ranges and `eye`."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_same_outcome, outcome
from helpers.data import DTYPES, FLOATS, dtype_name, edge_values

import ctensor as ct

FACTORIES = {
    "tensor": lambda **options: ct.tensor([1.0, 2.0], **options),
    "zeros": lambda **options: ct.zeros(2, **options),
    "ones": lambda **options: ct.ones(2, **options),
    "empty": lambda **options: ct.empty(2, **options),
    "full": lambda **options: ct.full((2,), 3.0, **options),
    "arange": lambda **options: ct.arange(2.0, **options),
    "linspace": lambda **options: ct.linspace(0, 1, 2, **options),
    "eye": lambda **options: ct.eye(2, **options),
    "zeros_like": lambda **options: ct.zeros_like(ct.ones(2), **options),
    "ones_like": lambda **options: ct.ones_like(ct.ones(2), **options),
    "empty_like": lambda **options: ct.empty_like(ct.ones(2), **options),
    "full_like": lambda **options: ct.full_like(ct.ones(2), 3, **options),
    "new_zeros": lambda **options: ct.ones(1).new_zeros(2, **options),
    "new_ones": lambda **options: ct.ones(1).new_ones(2, **options),
    "new_empty": lambda **options: ct.ones(1).new_empty(2, **options),
    "new_full": lambda **options: ct.ones(1).new_full((2,), 3, **options),
    "new_tensor": lambda **options: ct.ones(1).new_tensor([1, 2], **options),
}


@pytest.mark.parametrize("name", FACTORIES)
def test_every_factory_takes_dtype_device_and_requires_grad(name):
    make = FACTORIES[name]
    assert (make().dtype, make().requires_grad) == (ct.float32, False)
    assert make(dtype=ct.int32, device="cpu").dtype == ct.int32
    x = make(dtype=ct.float64, device=ct.device("cpu"), requires_grad=True)
    assert (x.dtype, x.requires_grad, x.is_leaf) == (ct.float64, True, True)
    for error, options in [
        (RuntimeError, {"dtype": ct.int64, "requires_grad": True}),
        ((RuntimeError, AssertionError), {"device": "cuda"}),
        (TypeError, {"dtype": "float32"}),
        (TypeError, {"no_such_argument": 1}),
    ]:
        with pytest.raises(error):
            make(**options)


def test_tensor_infers_shape_and_dtype():
    for data, dtype in [
        (True, "bool"),
        (3, "int64"),
        (2.5, "float32"),
        ([True, False], "bool"),
        ([True, 2], "int64"),
        ([[1, 2], [3, 4.5]], "float32"),
        (((1, 2), [3, 4]), "int64"),
        (range(3), "int64"),
        ([], "float32"),
        ([[], []], "float32"),
        ([2**63 - 1, -(2**63)], "int64"),
        (np.float64(0.1), "float64"),
        ([np.int32(1), np.int32(2)], "int32"),
        ([np.float64(0.1), 2.0], "float64"),
        ([np.ones(2, "float32"), np.zeros(2, "float32")], "float32"),
    ]:
        assert_same_bits(ct.tensor(data), np.array(data, dtype), data)
    assert_same_bits(ct.tensor([ct.tensor(1.0), ct.tensor(2.0)]), np.float32([1, 2]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_edge_values_survive_a_round_trip_through_lists(dtype):
    array = edge_values(dtype)
    x = ct.tensor(array.tolist(), dtype=getattr(ct, dtype))
    assert_same_bits(x, array)
    assert repr(x.tolist()) == repr(array.tolist())
    assert repr([element.item() for element in x]) == repr(array.tolist())


def test_tensor_converts_to_the_dtype_asked_for():
    assert_same_bits(ct.tensor([1.9, -1.9], dtype=ct.int32), np.int32([1, -1]))
    assert_same_bits(ct.tensor([0, 2, 0.5], dtype=ct.bool), np.array([False, True, True]))
    assert_same_bits(ct.tensor([0.1, 2**70], dtype=ct.float64), np.float64([0.1, 2.0**70]))
    assert_same_bits(ct.tensor(np.arange(3), dtype=ct.float32), np.float32([0, 1, 2]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_constants(dtype, target):
    options = {"dtype": getattr(ct, dtype)}
    for shape in [(), (0,), (1,), (3, 0, 2), (5, 13), (300_001,)]:
        like = ct.empty(shape, **options)
        assert (like.shape, dtype_name(like)) == (shape, dtype)
        for value, tensors in [
            (7, [ct.full(shape, 7, **options), ct.full_like(like, 7), like.new_full(shape, 7)]),
            (1, [ct.ones(shape, **options), ct.ones_like(like), like.new_ones(shape)]),
            (0, [ct.zeros(shape, **options), ct.zeros_like(like), like.new_zeros(shape)]),
        ]:
            for x in tensors:
                assert_same_bits(x, np.full(shape, value, dtype), (shape, value))


def test_full_takes_its_dtype_from_the_value():
    for value, dtype in [(True, "bool"), (2**53 + 1, "int64"), (1.5, "float32"), (-0.0, "float32")]:
        assert_same_bits(ct.full((37,), value), np.full(37, value, dtype))


def test_a_shape_can_be_given_loose_or_as_any_sequence():
    for args in [(2, 3), [(2, 3)], [[2, 3]], [ct.Size([2, 3])], (np.int64(2), ct.tensor(3))]:
        assert ct.zeros(*args).shape == (2, 3)
    assert ct.zeros(size=(2, 3)).shape == (2, 3)


def test_arange(target):
    for args in [(5,), (0,), (2, 7), (7, 2, -2), (3, 3), (-5, 300, 7), (2**60, 2**60 + 3)]:
        assert_same_bits(ct.arange(*args), np.arange(*args, dtype="int64"), args)
    for args in [(5.0,), (0, 1, 0.1), (1, 2.5, 0.5), (1, -1, -0.3), (0, 100_000, 0.7)]:
        x = ct.arange(*args)
        assert x.dtype == ct.float32
        assert_close(x, np.arange(*args), 2.0**-23, args)
    assert_same_bits(ct.arange(1, end=7, step=2, dtype=ct.uint8), np.uint8([1, 3, 5]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_linspace_hits_both_ends(dtype, target):
    for start, end, steps in [(0, 1, 5), (-0.3, 0.7, 1001), (2, -1, 2), (1, 1, 3), (0.1, 1e6, 77)]:
        x = ct.linspace(start, end, steps, dtype=getattr(ct, dtype))
        assert_close(x, np.linspace(start, end, steps), 4 * np.finfo(dtype).eps, (start, end, steps))
        assert_equal(x[:: steps - 1], [start, end])
    assert ct.linspace(3, 5, 1).tolist() == [3]
    assert ct.linspace(3, 5, 0).shape == (0,)


def test_eye():
    for sizes in [(0,), (1,), (4,), (2, 5), (5, 2), (3, 0)]:
        for dtype in DTYPES:
            assert_same_bits(ct.eye(*sizes, dtype=getattr(ct, dtype)), np.eye(*sizes, dtype=dtype), (sizes, dtype))


def test_factories_agree_with_torch(torch):
    for name, *args in [
        *(("tensor", data) for data in ([1, 2.0], [True, 1], [[]], [np.float32(1), 2], [np.uint8(1), 2], [1e39])),
        *(("arange", *args) for args in [(0, 1, 0.25), (0, 0.3, 0.1), (True,), (5, 0), (0, 5, 0), (np.int32(3),)]),
        *(("linspace", *args) for args in [(0, 10, 4), (0, 1, -1), (0, 1), (0, 1, 2.0)]),
        *(("full", *args) for args in [((2,), 1), ((2,), np.float64(1)), (2, 1.0), ((2,), "1")]),
        *(("eye", *args) for args in [(-1,), (2, -1), (2.0,)]),
        *(("zeros", *args) for args in [(), (2.0,), ((2,), 3), (None,)]),
    ]:
        ours, theirs = outcome(getattr(ct, name), *args), outcome(getattr(torch, name), *args)
        assert_same_outcome(ours, theirs, 2, (name, args))


def test_a_tensor_of_one_element_inside_a_list_is_a_number():
    one = ct.ones(1, dtype=ct.float64, requires_grad=True)
    for data in ([one, one], [one[None], 1], [1, one], (one[0], one)):
        made = ct.tensor(data)
        assert (made.tolist(), made.dtype, made.requires_grad) == ([1, 1], ct.float64, False)
    assert ct.tensor(one).shape == (1,)
    assert ct.tensor([np.ones(1), np.ones(1)]).shape == (2, 1)


@pytest.mark.parametrize("unsigned", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_data(unsigned):
    array = np.array([7, 65535], unsigned)
    for make in (ct.tensor, ct.as_tensor):
        for data in (array, list(array)):
            assert make(data, dtype=ct.int32).tolist() == make(data, dtype=ct.float32).tolist() == [7, 65535]
            assert make(data).dtype == getattr(ct, unsigned)
