"""uint16, uint32 and uint64, against NumPy."""

import operator
import pickle

import numpy as np
import pytest

import ctensor as ct

each_dtype = pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
ORDERED = [ct.maximum, ct.floor_divide, ct.remainder, operator.lt]


def values(dtype):
    most = np.iinfo(dtype).max
    return np.array([most, 1, most // 2 + 1, 7, most // 2] * 15, dtype)


def assert_same(tensor, array):
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


@each_dtype
def test_values_come_and_go_unchanged(dtype, target, tmp_path):
    array = values(dtype)
    x = ct.from_numpy(array)
    ct.save(x, tmp_path / "x")
    from_list = ct.tensor(array.tolist(), dtype=getattr(ct, dtype))
    for y in (from_list, ct.from_dlpack(array), pickle.loads(pickle.dumps(x)), ct.load(tmp_path / "x")):
        assert_same(y, array)
    assert x.tolist() == array.tolist()
    assert x[0].item() == ct.iinfo(x.dtype).max
    assert str(array[0]) in repr(x)
    assert_same(ct.cat([x[ct.tensor([2, 0])], x.view(5, 15).T[0]]), np.concatenate([array[[2, 0]], array[::15]]))


@each_dtype
def test_casts(dtype, target):
    array = values(dtype)
    for other in ("bool", "int16", "int64", "uint16", "uint64", "float32", "float64"):
        assert_same(ct.from_numpy(array).to(getattr(ct, other)), array.astype(other))
    assert ct.tensor([-1, ct.nan, 2.5, 1e30]).to(getattr(ct, dtype)).tolist() == [0, 0, 2, array[0]]


@each_dtype
def test_arithmetic_wraps_and_equality_is_exact(dtype, target):
    array = values(dtype)
    x = ct.from_numpy(array)
    for function in (operator.add, operator.sub, operator.mul, operator.xor, operator.eq):
        assert_same(function(x, x.flip(0)), function(array, array[::-1]))
    assert_same(x == int(array[0]), array == array[0])
    assert not (x == -1).any()


@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
def test_the_narrower_two_are_ordered(dtype, target):
    array = values(dtype)
    x = ct.from_numpy(array)
    for ours, theirs in zip(ORDERED, (np.maximum, np.floor_divide, np.remainder, operator.lt), strict=True):
        assert_same(ours(x, x.flip(0)), theirs(array, array[::-1]))
    assert_same(x.sort().values, np.sort(array))
    assert (x.max().item(), x.argmin().item(), x.sum().item()) == (array[0], 1, sum(array.tolist()))
    assert (x + ct.tensor([-2], dtype=ct.int8)).tolist() == [n - 2 for n in array.tolist()]


def test_uint64_refuses_what_depends_on_order():
    x = ct.from_numpy(values("uint64"))
    for function in (*ORDERED, ct.isin):
        with pytest.raises(NotImplementedError, match="uint64"):
            function(x, x)
    for function in (ct.max, ct.argmin, ct.sort, ct.median, lambda x: x.cummax(0)):
        with pytest.raises(NotImplementedError, match="uint64"):
            function(x)
    with pytest.raises(RuntimeError, match="uint64"):
        x.eq(x.long())
