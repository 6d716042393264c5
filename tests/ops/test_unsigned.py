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


EDGES = [0, 1, 2, 3, 7, 63, 64, 2**32, 2**62 + 5, 2**63 - 1, 2**63, 2**63 + 1, 3 * 2**62 + 3, 2**64 - 2, 2**64 - 1]
EXACT = {
    **{function: function for function in (operator.lt, operator.le, operator.gt, operator.ge)},
    **dict.fromkeys((ct.maximum, ct.clamp_min), max),
    **dict.fromkeys((ct.minimum, ct.clamp_max), min),
    **dict.fromkeys((operator.mod, ct.fmod), operator.mod),
    operator.floordiv: operator.floordiv,
    operator.rshift: lambda a, b: a >> min(b, 64),
    operator.lshift: lambda a, b: (a << min(b, 64)) % 2**64,
    operator.pow: lambda a, b: pow(a, b, 2**64),
}


@pytest.mark.parametrize("function", EXACT, ids=lambda function: function.__name__)
def test_uint64_is_ordered_beyond_int64(function):
    rights = EDGES[1:] if EXACT[function] in (operator.mod, operator.floordiv) else EDGES
    x, y = ct.tensor(EDGES, dtype=ct.uint64), ct.tensor(rights, dtype=ct.uint64)
    expected = [[EXACT[function](a, b) for a in EDGES] for b in rights]
    assert function(x, y[:, None]).tolist() == [function(x, b).tolist() for b in rights] == expected
    assert ct.vmap(lambda b: function(x, b))(y).tolist() == expected
    assert function(x.to("meta"), y[0]).dtype == function(x, y[0]).dtype


def test_uint64_sorts_and_searches(rng):
    array = rng.permutation(np.array(EDGES * 2, np.uint64))
    x, ordered = ct.from_numpy(array), ct.tensor(EDGES, dtype=ct.uint64)
    for ours, theirs in [
        (x.sort().values, np.sort(array)),
        (x.argsort(), np.argsort(array, kind="stable")),
        (x.view(5, 6).amax(1), array.reshape(5, 6).max(1)),
        (x.view(5, 6).min(0).values, array.reshape(5, 6).min(0)),
        (x.cummax(0).values, np.maximum.accumulate(array)),
        (x.cumsum(0, dtype=ct.uint64), array.cumsum()),
        (x.unique(), np.unique(array)),
        (x.view(15, 2).unique(dim=0), np.unique(array.reshape(15, 2), axis=0)),
        (ct.searchsorted(ordered, x), np.searchsorted(ordered.numpy(), array)),
        (ct.isin(x, ordered[8:12]), np.isin(array, ordered[8:12].numpy())),
        (x.clone().clamp_(3, 2**63 + 1), np.clip(array, np.uint64(3), np.uint64(2**63 + 1))),
        (x.abs() * x.sign(), array),
        (x > 3.0, array > 3),
    ]:
        assert_same(ours, theirs)
    assert (x.max().item(), x.argmin().item(), x.median().item()) == (EDGES[-1], array.argmin(), EDGES[7])
    assert [ct.searchsorted(ordered, n).item() for n in (-1, 2**63, 2**64)] == [0, 10, 15]
    top = x.new_zeros(1).scatter_reduce(0, ct.zeros(30, dtype=ct.int64), x, "amax")
    assert top.item() == EDGES[-1]


def test_uint64_refuses_what_has_no_answer():
    x = ct.from_numpy(values("uint64"))
    for function in (lambda: x.eq(x.long()), lambda: x < x.long(), lambda: ct.isin(x, x.long()), lambda: x // -1):
        with pytest.raises(RuntimeError, match="uint64"):
            function()
    with pytest.raises(RuntimeError, match="division by zero"):
        x // 0
    with pytest.raises(NotImplementedError, match="uint64"):
        x.gcd(x)
