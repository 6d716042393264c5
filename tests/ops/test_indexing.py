"""Gathers, scatters and assignment by a key: what the table of samples cannot say."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits
from helpers.data import DTYPES, anything, around
from helpers.layouts import ALL_LAYOUTS, LAYOUTS
from helpers.running import on_each_target, peak_bytes, threads
from samples.indexing import OPS, places
from samples.spec import Op

import ctensor as ct

WRITERS = [op for op in OPS if hasattr(ct.Tensor, f"{op.name}_")]
STORAGE_DTYPES = (ct.int8, ct.int16, ct.float16, ct.bfloat16)


def results_everywhere(function, *args):
    """The call's result on each target and thread count."""
    for count in (1, 2, 3):
        with threads(count):
            yield from on_each_target(function, *args).values()


def test_ints_select_before_index_tensors_are_placed():
    assert ct.zeros(4, 6, 5)[0, :, [1, 2]].shape == (6, 2)
    assert ct.zeros(4, 6, 5)[[0], :, [1, 2]].shape == (2, 6)


def test_slices_beside_an_index_may_run_backwards():
    data = np.arange(60).reshape(3, 4, 5)
    x = ct.tensor(data)
    assert_equal(x[::-1, [3, 0], ::-2], data[::-1, [3, 0], ::-2])
    x[::-1, [3, 0], ::-2] = ct.arange(3)
    data[::-1, [3, 0], ::-2] = np.arange(3)
    assert_equal(x, data)


def test_the_deprecated_keys_of_torch_warn():
    x = ct.arange(6).view(2, 3)
    with pytest.warns(UserWarning, match="tuple"):
        assert x[[[0, 1], [2, 0]]].tolist() == [2, 3]
    with pytest.warns(UserWarning, match="mask"):
        assert x[ct.tensor([0, 1], dtype=ct.uint8)].tolist() == [[3, 4, 5]]


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint16", "uint64", ">i4"])
def test_any_integer_array_is_an_index(dtype):
    assert ct.arange(5)[np.array([4, 0], dtype)].tolist() == [4, 0]


@pytest.mark.parametrize("bad", [5, -6, 2**32, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("length", [1, 37, 70_000])
def test_a_bad_index_is_named_and_nothing_is_written(bad, length):
    x, index, ones = ct.zeros(5), ct.zeros(length, dtype=ct.int64), ct.ones(length)
    index[-1] = bad
    for call in [
        lambda: x[index],
        lambda: x.gather(0, index),
        lambda: x.__setitem__(index, 1),
        lambda: x.scatter_(0, index, ones),
        lambda: x.index_add_(0, index, ones),
        lambda: x.index_put_((index,), ones, accumulate=True),
    ]:
        with pytest.raises(IndexError, match=rf"index {bad} is out of range for dim 0 of a tensor of shape \(5,\)"):
            call()
    assert not x.any()
    assert x._version == 0


def test_no_index_wraps_round_into_range():
    with pytest.raises(IndexError):
        ct.zeros(3)[np.array([2**64 - 1], np.uint64)]
    with pytest.raises(IndexError):
        ct.zeros(3, 4)[[0], [4]]
    with pytest.raises(IndexError):
        ct.zeros(0, 4)[[0]]


def test_limits():
    huge = ct.arange(3.0).expand(2**40, 3)
    assert huge[[2**40 - 1, 2**31], [2, 1]].tolist() == [2, 1]
    assert huge.take(ct.tensor([3 * 2**40 - 1])).tolist() == [2]
    with pytest.raises(RuntimeError, match="overflows"):
        huge[:, ct.zeros(1, dtype=ct.int64).expand(2**40)]
    with pytest.raises(RuntimeError, match="at most 32 dims"):
        ct.zeros(1, 1)[ct.zeros((1,) * 32, dtype=ct.int64)]
    with pytest.raises(TypeError):
        del huge[0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_of_every_width(dtype):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 7, 20)
    for width in [*range(1, 20), *around(32, 64, 128)]:
        table, source = anything(rng, (7, width), dtype), anything(rng, (20, width), dtype)
        x, index = ct.from_numpy(table), ct.from_numpy(rows)
        for result in on_each_target(x.index_select, 0, index).values():
            assert_same_bits(result, table[rows], width)
        for values in (source, np.broadcast_to(source[:, :1], source.shape)):
            expected = table.copy()
            np.add.at(expected, rows, values)
            for result in on_each_target(x.index_add, 0, index, ct.from_numpy(values)).values():
                assert_same_bits(result, expected, width)


def test_a_gather_too_large_for_the_cache():
    table, rows = np.arange(64 * 1024, dtype="float32").reshape(64, 1024), np.arange(3000) * 7 % 64
    assert np.array_equal(ct.from_numpy(table)[rows].numpy(), table[rows])


@pytest.mark.parametrize(
    ("shape", "key"),
    [
        ((50, 40), lambda draw: (draw(2500),)),  # threads share out the places
        ((9, 50, 3), lambda draw: (slice(None), draw(2500))),  # an outer dim
        ((50,), lambda draw: (draw(200, 300),)),  # nothing
        ((50, 20, 50), lambda draw: (draw(60, 1), slice(None), draw(70))),
    ],
)
def test_repeated_indices_take_effect_in_row_major_order(shape, key):
    rng = np.random.default_rng(0)
    key = key(lambda *sizes: rng.integers(0, 50, sizes))
    table = anything(rng, shape, "float32")
    source = anything(rng, table[key].shape, "float32")
    summed, assigned = table.copy(), table.copy()
    np.add.at(summed, key, source)
    assigned[key] = source

    def assign(layout, values):
        x = ct.from_numpy(layout(table))
        x[key] = values
        return x

    def gradient(layout, values):
        x = ct.from_numpy(layout(table)).requires_grad_()
        return ct.autograd.grad([x[key], x], x, [values, x.detach()])[0]

    for layout, other in itertools.pairwise(LAYOUTS):
        for function, expected in [(assign, assigned), (gradient, summed)]:
            for result in results_everywhere(function, layout, ct.from_numpy(other(source))):
                assert np.array_equal(result.numpy(), expected), (function, layout)


@pytest.mark.parametrize("dim", [0, 1])
def test_scatter_add_keeps_its_order_on_threads(dim):
    rng = np.random.default_rng(0)
    table, source = anything(rng, (200, 200), "float32"), anything(rng, (200, 200), "float32")
    for layout in ALL_LAYOUTS:
        index, expected = layout(rng.integers(0, 9, source.shape)), table.copy()
        np.add.at(expected, places(table, dim, index), source)
        operands = ct.from_numpy(table), dim, ct.from_numpy(index), ct.from_numpy(source)
        for result in results_everywhere(ct.scatter_add, *operands):
            assert np.array_equal(result.numpy(), expected), layout


def test_scatter_reduces():
    x, index = ct.full((3,), 2.0), ct.tensor([0, 2, 0])
    assert x.scatter(0, index, 3, reduce="add").tolist() == [8, 2, 5]
    assert x.scatter(0, index, 3, reduce="multiply").tolist() == [18, 2, 6]
    with pytest.raises(NotImplementedError, match="no gradient"):
        x.requires_grad_().scatter(0, index, 3, reduce="multiply").sum().backward()


@pytest.mark.parametrize("dtype", STORAGE_DTYPES, ids=str)
def test_storage_dtypes(dtype):
    x = ct.arange(80).view(2, 40).to(dtype)
    assert ct.equal(x[[1, 0]], x[::-1])
    x[x > 2] = 1
    assert x.index_add(0, ct.tensor([0, 0]), x).sum().item() == 160


def test_a_storage_dtype_is_rounded_once():
    ones = ct.ones(1024, dtype=ct.bfloat16)
    assert ones[:1].index_add(0, ct.zeros(1024, dtype=ct.int64), ones).item() == 1024  # step by step it stalls at 256


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
def test_masks_of_every_length(density):
    rng = np.random.default_rng(0)
    for length in [*range(20), *around(4096, 8192), 70_001]:
        raw = (rng.random(length) < density) * rng.integers(1, 256, length).astype("uint8")  # any byte but 0 is true
        for result in results_everywhere(ct.nonzero, ct.from_numpy(raw.view(bool))):
            assert np.array_equal(result.numpy(), np.argwhere(raw)), length


def test_nan_is_nonzero_and_negative_zero_is_not():
    x = ct.tensor([-0.0, ct.nan, 1e-45])
    assert x.nonzero().tolist() == [[1], [2]]
    assert x.count_nonzero().item() == 2


@pytest.mark.parametrize("op", WRITERS, ids=str)
def test_the_in_place_form_matches(op):
    for call in op.all_calls:
        arrays = call.arrays("float64")
        expected = op.values_and_gradients(call, arrays)
        if expected[0].shape != arrays[0].shape:  # a mask has broadcast the input
            continue
        writer = Op(op.name, None, [], via=lambda _, x, *a, **k: getattr(x.clone(), f"{op.name}_")(*a, **k))
        for actual, wanted in zip(writer.values_and_gradients(call, arrays), expected, strict=True):
            assert_same_bits(actual, wanted, call)


@pytest.mark.parametrize("op", WRITERS, ids=str)
def test_a_refused_write_changes_nothing(op):
    call = op.calls[0]
    first, *others = call.arrays("float32")
    frozen = first.copy()
    frozen.flags.writeable = False
    for x in (ct.from_numpy(frozen), ct.tensor(first).requires_grad_(), ct.tensor(first)[:1].expand(first.shape)):
        before = x.detach().clone()
        (_, *args), kwargs = call.bind([x, *map(ct.from_numpy, others)])
        with pytest.raises(RuntimeError, match=op.name):
            getattr(x, f"{op.name}_")(*args, **kwargs)
        assert ct.equal(x, before)


def test_operands_that_overlap_the_target_are_read_first():
    x = ct.tensor([1, 2, 3, 0])
    x[x] = x
    assert x.tolist() == [0, 1, 2, 3]
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2]
    flags = ct.tensor([True, False, True, True])
    assert flags.masked_fill_(flags[::-1], False).tolist() == [False, False, True, False]


def test_a_scatter_makes_a_saved_tensor_stale():
    x = ct.ones(3, requires_grad=True).exp()
    x[[0]] = 0
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        x.sum().backward()


def test_an_index_may_change_before_the_backward_pass():
    x, index = ct.zeros(3, requires_grad=True), ct.tensor([2, 2])
    y = x[index]
    index.fill_(99)
    y.sum().backward()
    assert x.grad.tolist() == [0, 0, 2]


def test_a_loop_of_gathers_builds_one_gradient():
    x = ct.zeros(1000, 256, requires_grad=True)
    loss = sum(x[[step, 0], 1:].sum() for step in range(50))
    assert peak_bytes(loss.backward) < 1.5 * x.nbytes
    assert x.grad[:2, :2].tolist() == [[0, 51], [0, 1]]
