"""The storage dtypes in every row of the table of samples, and the helpers that describe and choose dtypes."""

import itertools
import pickle

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, outcome
from helpers.data import dtype_name
from helpers.gradients import uneven
from helpers.running import on_each_target
from samples import each_op

import ctensor as ct

COMPUTED_IN = {"int8": "int32", "int16": "int32", "float16": "float32", "bfloat16": "float32"}
FLOATING = ("float16", "bfloat16", "float32", "float64")
INTEGER = ("uint8", "int8", "int16", "int32", "int64")


def stored_as(call, dtype, library=ct):
    """The call's tensors, with those that take the dtype under test cast to `dtype`."""
    tensors = map(library.from_numpy, call.arrays(COMPUTED_IN[dtype]))
    return [x if t.dtype else x.to(getattr(library, dtype)) for t, x in zip(call.tensors, tensors, strict=True)]


def widened(x):
    return x.to(getattr(ct, COMPUTED_IN.get(dtype_name(x), dtype_name(x))))


def storage_dtypes(op):
    return [dtype for dtype, wide in COMPUTED_IN.items() if wide in op.dtypes]


@each_op(lambda op: op.rounds_once)
def test_a_storage_dtype_gives_the_wider_result_rounded_once(op):
    for call, dtype in itertools.product(op.all_calls, storage_dtypes(op)):
        tensors = stored_as(call, dtype)
        expected = op.run(call, list(map(widened, tensors)))
        for target, results in on_each_target(op.run, call, tensors).items():
            for actual, wide in zip(results, expected, strict=True):
                assert_same_bits(widened(actual), widened(wide.to(actual.dtype)), (call, dtype, target))


@each_op()
def test_a_storage_dtype_gives_the_result_dtype_of_torch(op, torch):
    call = op.calls[0]
    for dtype in storage_dtypes(op):
        if dtype == "float16" and op.name in ("complex", "imag"):  # PyTorch goes through `chalf`, which we lack
            continue
        theirs = outcome(op.run, call, stored_as(call, dtype, torch), torch)
        if not isinstance(theirs, Exception):  # PyTorch lacks some of these kernels
            assert list(map(dtype_name, op.run(call, stored_as(call, dtype)))) == list(map(dtype_name, theirs)), dtype


def gradients(op, call, tensors):
    leaves = [x.requires_grad_() for x in tensors if x.is_floating_point()]
    outputs = [y for y in op.run(call, tensors) if y.requires_grad]
    upstream = [ct.from_numpy(uneven(y.shape)).bfloat16().to(y.dtype) for y in outputs]
    return leaves, ct.autograd.grad(outputs, leaves, upstream)


@each_op(lambda op: op.differentiable and "float32" in op.dtypes and op.takes_16_bits)
def test_gradients_in_a_storage_dtype(op):
    call = op.calls[0]
    for dtype in ("float16", "bfloat16"):
        _, expected = gradients(op, call, list(map(widened, stored_as(call, dtype))))
        for x, actual, wide in zip(*gradients(op, call, stored_as(call, dtype)), expected, strict=True):
            assert actual.dtype == x.dtype
            assert_close(widened(actual), wide, 4 * ct.finfo(getattr(ct, dtype)).eps, dtype)


def test_limits_match_torch(torch):
    for info, names, fields in [
        ("finfo", FLOATING, "bits eps max min tiny smallest_normal resolution dtype"),
        ("iinfo", INTEGER, "bits max min dtype"),
    ]:
        for name, field in itertools.product(names, fields.split()):
            ours, theirs = (getattr(lib, info)(getattr(lib, name)) for lib in (ct, torch))
            assert getattr(ours, field) == getattr(theirs, field), (name, field)


def test_limits_of_the_wrong_kind():
    for info, dtype in [(ct.finfo, ct.int32), (ct.iinfo, ct.float32), (ct.iinfo, ct.bool), (ct.finfo, "float32")]:
        with pytest.raises(TypeError):
            info(dtype)


@pytest.mark.parametrize("name", FLOATING)
def test_the_default_dtype(name):
    dtype = getattr(ct, name)
    ct.set_default_dtype(dtype)
    try:
        whole = ct.arange(3)
        made = [ct.tensor(0.5), ct.ones(1), ct.Tensor([1]), whole / 2, whole * 0.5, whole.exp(), ct.linspace(0, 1, 2)]
        assert {x.dtype for x in made} == {ct.get_default_dtype()} == {dtype}
        assert (repr(ct.ones(1)), ct.finfo()) == ("tensor([1.])", ct.finfo(dtype))
        with pytest.raises(TypeError):
            ct.set_default_dtype(ct.int32)
    finally:
        ct.set_default_dtype(ct.float32)


def test_the_classes_that_stand_for_a_dtype():
    x = ct.LongTensor([[1.5, 2]])
    assert (type(x), x.dtype, x.tolist(), x.type()) == (ct.Tensor, ct.int64, [[1, 2]], "ctensor.LongTensor")
    assert isinstance(x, ct.LongTensor) and not isinstance(x, ct.FloatTensor) and not isinstance(1, ct.LongTensor)
    assert (ct.ByteTensor(2, 3).shape, ct.BoolTensor().shape, ct.IntTensor(x.shape).shape) == ((2, 3), (0,), (1, 2))
    assert ct.LongTensor(x).data_ptr() == x.data_ptr() and x.type(ct.int64) is x
    for spelling in (ct.DoubleTensor, ct.float64, "ctensor.DoubleTensor", "torch.DoubleTensor"):
        assert x.type(spelling).dtype == ct.float64
    assert pickle.loads(pickle.dumps(ct.HalfTensor)) is ct.HalfTensor
    assert isinstance(outcome(ct.FloatTensor, x), TypeError)
    assert isinstance(outcome(x.type, "torch.cuda.FloatTensor"), ValueError)


def test_a_view_as_another_dtype_matches_torch(torch):
    array = np.arange(48, dtype="int16").reshape(4, 12)
    keys = [np.s_[:], np.s_[:, 1:5], np.s_[:, :3], np.s_[1:, 4:], np.s_[:, ::2], np.s_[0, 0], np.s_[:0]]
    for key, name in itertools.product(keys, ("uint8", "float16", "int32", "int64")):
        ours, theirs = (outcome(lib.tensor(array)[key].view, getattr(lib, name)) for lib in (ct, torch))
        if isinstance(theirs, Exception):
            assert type(ours) is type(theirs), (key, name)
        else:
            assert_same_bits(ours, theirs, (key, name))


def test_a_view_as_another_dtype_shares_memory_but_no_history():
    x = ct.ones(2, requires_grad=True)
    bits = x.view(dtype=ct.int32)
    bits += 1 << 23
    assert_equal(x, [2, 2])
    assert not x.view(ct.float16).requires_grad


def test_empty_takes_a_memory_format():
    assert ct.empty(2, 3, memory_format=ct.contiguous_format).stride() == (3, 1)
    assert isinstance(outcome(ct.empty, 2, memory_format=ct.preserve_format), RuntimeError)
