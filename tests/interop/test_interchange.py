"""Sharing memory with NumPy, and copying from it."""

import operator
import weakref

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits
from helpers.data import DTYPES, anything
from helpers.gradients import leaf
from helpers.layouts import ALL_LAYOUTS

import ctensor as ct


def big_endian():
    return np.arange(5, dtype=">f4")


def unaligned():
    array = np.zeros(21, "uint8")[1:].view("float32")
    array[:] = range(5)
    return array


def packed_field():
    records = np.zeros(5, [("value", "float32"), ("flag", "uint8")])
    records["value"] = range(5)
    return records["value"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_layout_is_shared_both_ways(dtype, rng):
    for layout in ALL_LAYOUTS:
        array = layout(anything(rng, (3, 4, 5), dtype))
        for x in (ct.from_numpy(array), ct.as_tensor(array)):
            assert x.stride() == tuple(stride // array.itemsize for stride in array.strides), layout
            assert x.tolist() == array.tolist(), layout
            for back in (x.numpy(), np.asarray(x)):
                assert (back.ctypes.data, back.strides, back.dtype) == (array.ctypes.data, array.strides, dtype), layout


def test_empty_and_0d_arrays():
    for shape in [(), (0,), (2, 0, 3)]:
        array = np.ones(shape, "float32")
        assert_same_bits(ct.from_numpy(array), array)
        assert_same_bits(ct.tensor(array), array)


def test_a_reversed_array_is_a_view():
    array = np.arange(4.0)
    x = ct.from_numpy(array[::-1])
    array[0] = 9
    assert x.tolist() == [3, 2, 1, 9]


def test_tensor_always_copies(rng):
    for layout in ALL_LAYOUTS:
        array = layout(anything(rng, (3, 4), "float64"))
        copy = ct.tensor(array)
        assert_same_bits(copy, array, layout)
        assert not np.shares_memory(copy.numpy(), array)
        assert copy.numpy().flags.writeable


def test_as_tensor_copies_only_to_convert():
    x, array = leaf([1, 2]), np.arange(3)
    assert ct.as_tensor(x) is x
    assert ct.as_tensor(x, dtype=ct.float64).grad_fn is not None
    assert np.shares_memory(ct.as_tensor(array, dtype=ct.int64).numpy(), array)
    assert_same_bits(ct.as_tensor(array, dtype=ct.float32), np.float32([0, 1, 2]))
    assert_same_bits(ct.as_tensor([1, 2]), np.int64([1, 2]))


@pytest.mark.parametrize(
    ("make", "cause"), [(big_endian, "order|endian"), (unaligned, "align"), (packed_field, "stride|align")]
)
def test_an_array_that_cannot_be_shared_is_copied_or_refused(make, cause):
    assert_same_bits(ct.tensor(make()), np.arange(5, dtype="float32"))
    assert_same_bits(ct.as_tensor(make()), np.arange(5, dtype="float32"))
    with pytest.raises(ValueError, match=cause):
        ct.from_numpy(make())


def test_other_dtypes_and_other_objects_are_refused():
    for value in (np.array(["a"]), np.array([None]), np.zeros(2, "V8"), np.zeros(2, "datetime64[s]"), [1.0]):
        with pytest.raises(TypeError):
            ct.from_numpy(value)


def test_read_only_memory_stays_read_only(tmp_path):
    np.arange(4, dtype="float32").tofile(tmp_path / "values")
    for array in (np.memmap(tmp_path / "values", "float32", "r"), np.frombuffer(np.float32(range(4)).tobytes(), "f4")):
        x = ct.from_numpy(array)
        assert x.sum().item() == 6
        assert not x[1:].numpy().flags.writeable
        assert x.clone().numpy().flags.writeable


def test_a_tensor_keeps_its_array_alive_and_no_longer():
    array = np.arange(1000.0)
    alive, x = weakref.ref(array), ct.from_numpy(array)[1:]
    del array
    assert alive() is not None
    assert x.sum().item() == 499_500
    del x
    assert alive() is None


def test_an_array_keeps_its_tensor_alive():
    array = ct.arange(100_000.0)[::2].numpy()
    others = [ct.zeros(100_000) for _ in range(4)]
    assert not any(np.shares_memory(other.numpy(), array) for other in others)
    assert_equal(array, np.arange(0, 100_000, 2))


def test_a_tensor_that_requires_a_gradient_must_be_detached_first():
    x = leaf([1, 2])
    for convert in (ct.Tensor.numpy, np.asarray):
        with pytest.raises(RuntimeError):
            convert(x)
    assert x.numpy(force=True).tolist() == x.detach().numpy().tolist() == x.tolist() == [1, 2]


def test_numpy_can_ask_for_a_dtype_or_a_copy():
    x = ct.arange(3)
    assert_same_bits(np.asarray(x, dtype="float64"), np.arange(3.0))
    assert not np.shares_memory(np.array(x), x.numpy())


def test_an_array_on_either_side_gives_a_tensor_that_keeps_its_gradient():
    array = np.float32([2, 4])
    for function, expected in [
        (lambda x: array * x, [2, 4]),
        (lambda x: x * array, [2, 4]),
        (lambda x: array + x, [1, 1]),
        (lambda x: array - x, [-1, -1]),
        (lambda x: array / x, [-2, -1]),
        (lambda x: np.float64(3) * x, [3, 3]),
    ]:
        x = leaf([1, 2])
        y = function(x)
        assert isinstance(y, ct.Tensor)
        assert y.dtype == ct.float32
        y.sum().backward()
        assert_equal(x.grad, expected)
    assert operator.lt(array, ct.tensor([3.0, 3.0])).tolist() == [True, False]
