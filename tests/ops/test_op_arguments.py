"""Arguments and attributes that PyTorch programs use, and those that must be refused."""

import warnings

import pytest
from helpers.compare import assert_same_bits
from helpers.gradients import leaf
from samples import each_op

import ctensor as ct


@each_op(lambda op: op.kind == "view" and not op.via)
def test_a_view_is_copied_to_out(op):
    args, kwargs = op.calls[0].bind(map(ct.from_numpy, op.calls[0].arrays("float32")))
    for spelling in op.spellings():
        if isinstance(view := spelling(*args, **kwargs, out=None), ct.Tensor):
            assert_same_bits(spelling(*args, **kwargs, out=ct.empty(0, dtype=view.dtype)), view)


@pytest.mark.parametrize(
    ("name", "args"), [("double", []), ("to", [ct.int64]), ("type", [ct.int64]), ("new_ones", [2, 3])]
)
def test_casts_and_new_methods_are_copied_to_out(name, args):
    out = ct.empty(0)
    assert getattr(ct.ones(2, 3), name)(*args, out=out) is out
    assert out.tolist() == [[1, 1, 1]] * 2


def test_other_ops_take_out():
    out = ct.empty(0)
    assert ct.arange(3.0).flip(0, out=out) is out
    assert out.tolist() == [2, 1, 0]


def test_the_private_spelling_of_grad():
    x, gradient = leaf([1, 2]), ct.ones(2)
    x._grad = gradient
    assert x.grad is x._grad is gradient
    with pytest.raises(RuntimeError, match="shape"):
        x._grad = ct.ones(3)
    del x._grad
    assert x.grad is None


def test_reading_a_grad_that_is_never_filled_warns():
    x = leaf([1, 2])
    y = x * 2
    with pytest.warns(UserWarning, match="not a leaf"):
        assert y.grad is None
    y.retain_grad()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert x.grad is y.grad is x.detach().grad is None


def test_copy_takes_its_source_under_either_name():
    x = ct.ones(2)
    assert ct.zeros(2).copy_(other=x).tolist() == ct.zeros(2).copy_(src=x).tolist() == [1, 1]
    for keywords in ({}, {"src": x, "other": x}):
        with pytest.raises(TypeError):
            ct.zeros(2).copy_(**keywords)


def test_addcmul_with_a_bool_operand(target):
    mask, x = ct.tensor([True, False]), leaf([2, 3])
    ct.ones(2).addcmul(mask, x, value=5).sum().backward()
    assert x.grad.tolist() == [5, 0]
    assert mask.addcmul(x, x).tolist() == [5, 9]


def test_the_start_of_narrow_is_one_integer():
    for start in (ct.tensor(True), ct.tensor(1.0), ct.tensor([0, 1])):
        with pytest.raises(RuntimeError, match="start"):
            ct.ones(3).narrow(0, start, 1)


def test_a_masked_fill_of_a_transpose_can_be_viewed(target):
    x = ct.arange(6).view(2, 3).t()
    assert x.masked_fill(x > 3, 0).view(-1).tolist() == [0, 3, 1, 0, 2, 0]


def test_gradcheck_in_fast_mode(rng):
    matrix, calls = ct.from_numpy(rng.random((9, 9))), []
    x = leaf(rng.random(9))
    before = x.tolist()

    def right(x):
        calls.append(None)
        return (matrix @ x).sin()

    def transposed(x):
        return matrix @ x.detach() + matrix.T @ (x - x.detach())

    assert ct.autograd.gradcheck(right, x, fast_mode=True)
    assert len(calls) == 3
    assert ct.autograd.gradgradcheck(right, x, fast_mode=True)
    assert not ct.autograd.gradcheck(transposed, x, fast_mode=True, raise_exception=False)
    assert x.tolist() == before
