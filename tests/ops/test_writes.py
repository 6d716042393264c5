"""In-place ops, `out=`, `.data` and `as_strided`: values, overlap, refusals and history."""

import operator

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.gradients import leaf, uneven
from samples import each_op
from samples.spec import as_tuple, float_positions

import ctensor as ct
from ctensor import _core
from ctensor.nn import functional


def has_in_place_form(op):
    return op.kind != "view" and not op.via and hasattr(ct.Tensor, f"{op.name.removeprefix('Tensor.')}_")


@each_op(has_in_place_form)
def test_the_in_place_form_has_the_same_values_and_gradients(op):
    call, method = op.calls[0], getattr(ct.Tensor, f"{op.name.removeprefix('Tensor.')}_")
    arrays = call.arrays(op.dtypes[-1])
    (expected,) = op.run_on(call, arrays)
    for tracked in {False, op.differentiable and 0 in float_positions(arrays)}:
        leaves = [ct.from_numpy(a).requires_grad_(tracked and a.dtype.kind == "f") for a in arrays]
        x = leaves[0].expand(1, *leaves[0].shape).clone()[0]
        args, kwargs = call.bind([x, *leaves[1:]])
        assert method(*args, **kwargs) is x
        assert_same_bits(x, expected.to(x.dtype))
        assert x._version == 1
        if tracked:
            x.backward(ct.from_numpy(uneven(x.shape, arrays[0].dtype)))
            for i, gradient in zip(float_positions(arrays), op.gradients(call, arrays), strict=True):
                assert_equal(leaves[i].grad, gradient)


@each_op(lambda op: op.kind != "view" and not op.via and "." not in op.name)
def test_out_receives_the_result(op):
    call = op.calls[0]
    args, kwargs = call.bind(map(ct.from_numpy, call.arrays(op.dtypes[-1])))
    function = op.spellings()[0]
    expected = function(*args, **kwargs)
    for make in (ct.empty_like, lambda y: y.new_empty(0)):
        outs = tuple(map(make, as_tuple(expected)))
        results = function(*args, **kwargs, out=outs[0] if ct.is_tensor(expected) else outs)
        for out, result, wanted in zip(outs, as_tuple(results), as_tuple(expected), strict=True):
            assert result is out
            assert_same_bits(out, wanted)


def test_out_is_checked():
    assert ct.zeros(2, out=ct.ones(2, dtype=ct.int64)).tolist() == [0, 0]
    assert ct.sum(ct.ones(2), out=None) == 2
    with pytest.raises(RuntimeError, match="can't be cast"):
        ct.add(ct.ones(2), 1, out=ct.ones(2, dtype=ct.int64))
    for function in (ct.exp, ct.sum):
        with pytest.raises(RuntimeError, match="automatic differentiation"):
            function(leaf(1.0), out=ct.zeros(()))
    with pytest.warns(UserWarning, match="resized"):
        assert ct.exp(ct.zeros(3), out=ct.zeros(2)).tolist() == [1, 1, 1]
    with pytest.raises(TypeError):
        ct.numel(ct.ones(2), out=ct.ones(2))


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
)
def test_augmented_assignment(name):
    array, function = np.arange(1, 7), getattr(operator, f"i{name}")
    x = ct.tensor(array)
    assert function(x, 2) is x
    assert_equal(x, function(array, 2))


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "elu", "silu"])
def test_activations_in_place(name):
    function, x = getattr(functional, name), leaf([-1.0, 2.0])
    y = x.clone()
    assert function(y, inplace=True) is y
    assert_same_bits(y, function(x))
    assert_equal(ct.autograd.grad(y.sum(), x)[0], ct.autograd.grad(function(x).sum(), x)[0])


def test_inputs_that_overlap_the_output_are_read_first(target):
    x = ct.tensor([[2.0, 4.0], [6.0, 8.0]])
    x /= x[:, :1]
    assert_equal(x, [[1, 2], [1, 8 / 6]])
    x = ct.arange(9.0).view(3, 3)
    x[:, 1:] += x[:, :-1]
    assert x[:, -1].tolist() == [3, 9, 15]
    for n in (3, 70, 300):
        array = np.arange(n * n, dtype="float32").reshape(n, n)
        shared = array.copy()
        assert_equal(ct.from_numpy(shared).add_(ct.from_numpy(shared.T)), array + array.T)
        x = ct.tensor(array)
        assert_equal(x.copy_(x[::-1]), array[::-1])
        assert_equal(ct.neg(x.T, out=x), -array[::-1].T)


WRITES = [
    lambda x: x.add_(1),
    lambda x: x.zero_(),
    lambda x: x.copy_(ct.ones(())),
    lambda x: x.cumsum_(0),
    lambda x: ct.exp(x, out=x),
    lambda x: ct.cumsum(x, 0, out=x),
]


@pytest.mark.parametrize("write", WRITES)
def test_memory_that_cannot_be_written_is_left_alone(write, tmp_path):
    np.full(4, 2, "float32").tofile(tmp_path / "data")
    base, frozen = ct.full((9,), 2.0), np.full(4, 2, "float32")
    frozen.flags.writeable = False
    for x, reason in [
        (base.expand(2, 9), "single memory location"),
        (base[:4].unfold(0, 2, 1), "single memory location"),
        (base.as_strided((2, 3), (4, 2)), "single memory location"),
        (ct.from_numpy(frozen), "read-only"),
        (ct.from_numpy(frozen).data, "read-only"),
        (ct.from_numpy(np.memmap(tmp_path / "data", "float32", "r")), "read-only"),
    ]:
        with pytest.raises(RuntimeError, match=reason):
            write(x)
        assert (x == 2).all()
        assert x._version == 0


def test_strides_that_interleave_without_meeting_can_be_written():
    base = ct.zeros(8)
    base.as_strided((2, 3), (3, 2)).add_(1)
    assert base.tolist() == [1, 0, 1, 1, 1, 1, 0, 1]


def test_a_failed_write_changes_nothing():
    x = ct.tensor([4, 6])
    for write in (lambda: x.floor_divide_(ct.tensor([2, 0])), lambda: x.add_(0.5), lambda: x.add_(x[:, None])):
        with pytest.raises(RuntimeError):
            write()
    assert (x.tolist(), x._version) == ([4, 6], 0)


def test_autograd_refuses_what_it_cannot_follow():
    w = leaf([1.0, 2.0])
    for x in (w, w[:1], w.view(2, 1).T):
        with pytest.raises(RuntimeError, match="leaf"):
            x.mul_(2)
    y = w * 1
    with ct.no_grad():
        view = y[:1]
        w.mul_(2)
    with pytest.raises(RuntimeError, match="no_grad"):
        view.mul_(2)
    assert w.is_leaf


def test_a_stale_saved_tensor_is_an_error():
    x = leaf([1.0, 2.0]) * 1
    square, y = x * x, x.exp()
    x[0].zero_()
    y.detach().add_(1)
    for result in (square, y):
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            result.sum().backward()


def test_a_view_follows_a_later_write_to_its_base():
    w, base = leaf([1.0, 2.0]), ct.zeros(2, 2)
    column = base.T[1]
    base[0].copy_(w * w)
    column.sum().backward()
    assert w.grad.tolist() == [0, 4]


def test_backward_through_a_loop_of_writes_copies_the_base_once():
    rows, base = leaf(np.ones((50, 1000), "float32")), ct.zeros(50, 1000)
    for t in range(1, 50):
        base[t].copy_(base[t - 1] + rows[t])
    total, before = base.sum(), _core.memory_stats()["in_use"]
    _core.reset_memory_peak()
    total.backward()
    assert _core.memory_stats()["peak"] - before < 2.5 * base.nbytes
    assert rows.grad[:, 0].tolist() == [0, *range(49, 0, -1)]


def test_data_is_unseen_by_autograd():
    w = leaf([1.0, 2.0])
    y = (w * w).sum()
    for _ in range(3):
        w.data += 1
    w.data = w.data * 2
    y.backward()
    assert (w._version, w.grad.tolist(), w.data.requires_grad) == (0, [16, 20], False)


def test_data_may_change_a_leafs_shape_and_dtype():
    w = leaf([1.0, 2.0])
    before = (w * w).sum()
    w.data = ct.ones(3, dtype=ct.float64)
    (w * w).sum().backward()
    assert (w.grad.dtype, w.grad.tolist()) == (ct.float64, [2, 2, 2])
    with pytest.raises(RuntimeError):
        before.backward()
    w.grad.data = ct.ones(2, dtype=ct.float64)
    with pytest.raises(RuntimeError, match="does not fit"):
        w.sum().backward()
    with pytest.raises(RuntimeError, match="floating"):
        w.data = ct.arange(3)


def test_an_argument_cannot_change_the_shape_under_an_op():
    x = ct.zeros(5, 5, 5)

    class Shrinks:
        def __index__(self):
            x.data = ct.zeros(1)
            return 2

    for call in (lambda: x.transpose(0, Shrinks()), lambda: x[4, Shrinks()], lambda: x[4, : Shrinks()]):
        x.data = ct.zeros(5, 5, 5)
        with pytest.raises(RuntimeError, match="__index__"):
            call()


def test_views_in_place():
    w = leaf([[1.0, 2.0, 3.0]])
    y = w * 2
    assert y.t_().unsqueeze_(0).squeeze_(2) is y
    y.backward(ct.tensor([[1.0, 2.0, 3.0]]))
    assert w.grad.tolist() == [[2, 4, 6]]
    assert not y.detach_().requires_grad


@pytest.mark.parametrize(
    ("size", "stride", "offset"), [((3, 4), (1, 1), 2), ((2, 3), (0, 2), 0), ((3,), (-2,), 7), ((0,), (5,), 99)]
)
def test_as_strided_and_its_gradient(size, stride, offset):
    x = leaf(np.arange(9.0))
    y = x.as_strided(size, stride, offset)
    positions = offset + np.tensordot(stride, np.indices(size), 1)
    assert_equal(y, positions)
    y.backward(ct.from_numpy(uneven(size)))
    assert_close(x.grad, np.bincount(positions.ravel(), uneven(size).ravel(), 9), 1e-12)


@pytest.mark.parametrize(
    "arguments", [((4,), (3,)), ((2,), (-1,)), ((1,), (1,), 9), ((1,), (1,), -1), ((3,), (2**62,)), ((2, 2), (1,))]
)
def test_as_strided_stays_in_bounds(arguments):
    with pytest.raises(RuntimeError, match="as_strided"):
        ct.zeros(9).as_strided(*arguments)


@pytest.mark.parametrize("view", [np.s_[1], np.s_[:, ::2], np.s_[1:, 1:3]], ids=str)
def test_as_strided_has_a_gradient_outside_the_view_that_it_was_taken_from(view):
    def function(x):
        y = x * 1
        y[view].as_strided((2, 2), (1, 5), 1).mul_(3)
        return y * y[view].as_strided((3, 4), (2, 1), 2)

    assert ct.autograd.gradcheck(function, leaf(uneven((3, 4))))
    assert ct.autograd.gradgradcheck(function, leaf(uneven((3, 4))))


def test_a_view_from_a_custom_function_does_not_outlive_a_write_to_its_base():
    class Reverse(ct.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.view_as(x))
        backward = staticmethod(lambda ctx, g: -g)

    x = leaf([1.0, 2.0])
    y = x.clone().mul_(3)
    whole = Reverse.apply(y)
    part = whole[1:]
    assert ct.autograd.grad(part.sum(), x)[0].tolist() == [0, -3]
    y.mul_(2)
    for view in (whole, part):
        with pytest.raises(RuntimeError, match="custom Function"):
            view.sum()
