"""`pickle`, `copy` and `deepcopy`."""

import copy
import pickle

import pytest
from helpers.gradients import leaf

import ctensor as ct


class Tagged(ct.Tensor):
    pass


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("dtype", [ct.bool, ct.int16, ct.int64, ct.bfloat16, ct.float32, ct.float64])
def test_a_pickle_keeps_values_and_dtype(protocol, dtype):
    x = (ct.arange(24) % 5).to(dtype).view(2, 3, 4)
    for view in (x, x.permute(2, 0, 1), x[::-1, 1, ::2], x[0, 0, 1], x[:0], x[0, 0].expand(2, 4)):
        loaded = pickle.loads(pickle.dumps(view, protocol))
        assert (loaded.dtype, loaded.shape, loaded.tolist()) == (dtype, view.shape, view.tolist())
        loaded.zero_()
    assert pickle.loads(pickle.dumps(x.mT, protocol)).stride() == x.mT.stride()


def test_out_of_band_buffers_copy_nothing():
    x, buffers = ct.arange(1000.0).view(10, 100).T, []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(data) < 300
    assert pickle.loads(data, buffers=buffers).data_ptr() == x.data_ptr()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_class_attributes_and_flag_survive(duplicate):
    x = ct.ones(2).as_subclass(Tagged).requires_grad_()
    x.tag = [1]
    y = duplicate(x)
    assert (type(y), y.tag, y.requires_grad, y.is_leaf) == (Tagged, [1], True, True)
    assert (y.data_ptr() == x.data_ptr()) == (duplicate is copy.copy)


def test_deepcopy_keeps_gradients_and_sharing():
    x = leaf([1.0, 2.0, 3.0])
    (x * x).sum().backward()
    y, tail = copy.deepcopy([x, x.detach()[:0:-1]])
    tail.zero_()
    assert (x.tolist(), y.tolist(), y.grad.tolist()) == ([1, 2, 3], [1, 0, 0], [2, 4, 6])
    with pytest.raises(RuntimeError, match="leaf"):
        copy.deepcopy(x * 2)


def test_functions_and_methods_can_be_pickled():
    for function in (ct.exp, ct.Tensor.view, ct.Tensor.add_, ct.norm):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_dtype_is_stored_under_its_own_module():
    assert b"ctensor._core" in pickle.dumps(ct.float32)
    assert pickle.loads(pickle.dumps(ct.bool)) is ct.bool
