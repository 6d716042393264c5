"""`pickle`, `copy` and `deepcopy`."""

import copy
import pickle
import threading

import pytest
from helpers.gradients import leaf
from helpers.public import is_ours, public_objects
from helpers.running import output_of

import ctensor as ct


class Tagged(ct.Tensor):
    pass


class Slotted(ct.Tensor):
    __slots__ = ("__hidden", "unit", "unset")


class SlottedParameter(ct.nn.Parameter):
    __slots__ = ("unit",)


class Guarded(ct.Tensor):
    """It holds a lock, which cannot be pickled, and its state may be false."""

    def __getstate__(self):
        return self.uses

    def __setstate__(self, uses):
        self.uses, self.lock = uses, threading.Lock()


class Forgetful(ct.Tensor):
    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "cache"}


def pickled(value):
    return pickle.loads(pickle.dumps(value))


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


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_slots_survive(duplicate):
    x, p = ct.ones(2).as_subclass(Slotted), SlottedParameter(ct.ones(2))
    x.unit, x._Slotted__hidden, x.tag, p.unit = "m", [1], 2, "s"
    y, q = duplicate([x, p]) if duplicate is not copy.copy else map(duplicate, [x, p])
    assert (y.unit, y._Slotted__hidden, y.tag, hasattr(y, "unset")) == ("m", [1], 2, False)
    assert (type(q), q.unit, q.requires_grad) == (SlottedParameter, "s", True)


@pytest.mark.parametrize("duplicate", [copy.copy, pickled])
def test_a_subclass_chooses_its_state(duplicate):
    for uses in (0, 3):
        x = ct.ones(2).as_subclass(Guarded)
        x.__setstate__(uses)
        y = duplicate(x)
        assert (y.tolist(), y.uses, y.lock is x.lock) == ([1, 1], uses, False)
    x = ct.ones(2).as_subclass(Forgetful)
    x.cache, x.tag = threading.Lock(), 1
    assert vars(duplicate(x)) == {"tag": 1}


def public_functions():
    """Class methods are left out: each look-up binds a new one."""
    found = public_objects().items()
    return {path: f for path, f in found if callable(f) and is_ours(f) and not hasattr(f, "__self__")}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_every_public_function_and_class_comes_back_as_itself(duplicate):
    functions, broken = public_functions(), {}
    assert {"hstack", "nn.functional.linear", "linalg.norm", "Tensor.add_"} <= set(functions)
    for path, function in functions.items():
        try:
            if (result := duplicate(function)) is not function:
                broken[path] = result
        except (pickle.PicklingError, AttributeError) as error:
            broken[path] = error
    assert broken == {}


def test_pickled_functions_load_in_a_process_that_has_imported_nothing(tmp_path):
    functions = list(public_functions().values())
    (tmp_path / "functions").write_bytes(pickle.dumps(functions))
    code = f"import pickle; print(len(pickle.load(open({str(tmp_path / 'functions')!r}, 'rb'))))"
    assert int(output_of(code)) == len(functions)


def test_a_bound_method_takes_its_tensor_along():
    assert pickled(ct.arange(3).add)(1).tolist() == copy.deepcopy(ct.arange(3).add)(1).tolist() == [1, 2, 3]


def test_a_dtype_is_stored_under_its_own_module():
    assert b"ctensor._core" in pickle.dumps(ct.float32)
    assert pickle.loads(pickle.dumps(ct.bool)) is ct.bool
