"""The tensor as a Python object: sizes, conversions, iteration, subclasses and devices."""

import gc
import operator
import weakref

import pytest
from helpers.gradients import leaf

import ctensor as ct


def test_sizes():
    x = ct.zeros(2, 3, 4)
    assert x.shape == x.size() == (2, 3, 4)
    assert (x.size(0), x.size(-1), x.size(dim=1)) == (2, 4, 3)
    assert (x.ndim, x.dim(), x.numel(), len(x)) == (3, 3, 24, 2)
    assert (ct.tensor(1).shape, ct.tensor(1).numel(), len(ct.zeros(0, 3))) == ((), 1, 0)
    with pytest.raises(IndexError):
        x.size(3)


def test_size_is_a_tuple_that_stays_a_size():
    shape = ct.zeros(2, 3, 4).shape
    assert isinstance(shape, tuple)
    assert (shape.numel(), ct.Size([]).numel(), hash(shape)) == (24, 1, hash((2, 3, 4)))
    for derived, expected in [(shape, (2, 3, 4)), (shape[1:], (3, 4)), (operator.add(shape, (5,)), (2, 3, 4, 5))]:
        assert type(derived) is ct.Size
        assert derived == expected


def test_one_element_converts_to_a_python_number():
    for value in (True, -3, 2.5):
        for x in (ct.tensor(value), ct.tensor([[value]])):
            assert type(x.item()) is type(value)
            assert (x.item(), float(x), int(x), bool(x)) == (value, float(value), int(value), True)
    assert ct.tensor(2.5).tolist() == 2.5
    assert not ct.tensor([0.0])
    assert ct.tensor(float("nan"))


def test_an_integer_tensor_works_as_an_index():
    assert "abc"[ct.tensor(1)] == "b"
    with pytest.raises(TypeError):
        operator.index(ct.tensor(1.0))


def test_several_elements_or_none_are_not_a_number():
    for x in (ct.ones(2), ct.ones(0)):
        for convert, error in [
            (ct.Tensor.item, RuntimeError),
            (bool, RuntimeError),
            (float, ValueError),
            (int, ValueError),
        ]:
            with pytest.raises(error):
                convert(x)


def test_a_0d_tensor_has_no_length_and_no_rows():
    for function in (len, list):
        with pytest.raises(TypeError):
            function(ct.tensor(1.0))


def test_iteration_gives_rows_that_keep_their_gradient():
    x = leaf([[1, 2], [3, 4], [5, 6]])
    assert [row.tolist() for row in x] == [[1, 2], [3, 4], [5, 6]]
    sum(i * row for i, row in enumerate(x)).sum().backward()
    assert x.grad.tolist() == [[0, 0], [1, 1], [2, 2]]
    assert list(ct.zeros(0, 2)) == []


def test_format_strings():
    assert f"{leaf(2.0) / 3:.4f} {ct.tensor(42):>5d} {ct.tensor(0.5)}" == "0.6667    42 0.5"
    with pytest.raises(TypeError):
        format(ct.ones(2), ".2f")


def test_tensors_hash_by_identity_and_differ_from_other_objects():
    a, b = ct.ones(2), ct.ones(2)
    assert {a: "a", b: "b"}[b] == "b"
    assert operator.eq(a, None) is False
    assert operator.ne(a, "text") is True


def test_an_unknown_operand_gets_its_turn():
    class Other:
        def __radd__(self, left):
            return "reflected"

    assert ct.ones(2) + Other() == "reflected"
    for operand in (None, "text", {}):
        with pytest.raises(TypeError):
            ct.ones(2) + operand


def test_a_tensor_takes_attributes_and_a_cycle_through_them_is_collected():
    x = ct.ones(2)
    x.label, x.me = "bias", x
    assert vars(x)["label"] == "bias"
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_a_subclass_works_as_a_leaf():
    class Weight(ct.Tensor):
        def doubled(self):
            return self * 2

    w = ct.ones(2).as_subclass(Weight).requires_grad_()
    assert isinstance(w, Weight)
    w.doubled().sum().backward()
    assert w.grad.tolist() == [2, 2]


def test_the_cpu_is_the_only_device():
    x = ct.ones(2)
    device = ct.device("cuda" if ct.cuda.is_available() else "cpu")
    assert ct.cuda.is_available() is False
    assert ct.backends.mps.is_available() is ct.backends.cudnn.is_available() is False
    state = ct.get_rng_state()
    ct.cuda.manual_seed(1)
    ct.cuda.manual_seed_all(1)
    assert ct.equal(ct.get_rng_state(), state)
    assert (x.device, x.device.type, str(device)) == (device, "cpu", "cpu")
    assert all(y is x for y in (x.cpu(), x.to("cpu"), x.to(device)))
    for name in ("cuda", "cuda:0", "mps", "nonsense"):
        with pytest.raises((RuntimeError, AssertionError)):
            x.to(name)


def test_the_constructor_makes_a_view_that_keeps_the_gradient():
    x = ct.ones(2, requires_grad=True)
    y = ct.Tensor(x)
    (y * 3).sum().backward()
    assert (y._base is x, x.grad.tolist()) == (True, [3, 3])


def test_a_tensor_that_stands_for_a_number_cannot_lose_its_gradient():
    x, w = ct.ones(2), ct.tensor(2.0, requires_grad=True)
    for call in (lambda n: x.add(x, alpha=n), lambda n: ct.full((2,), n), ct.arange, lambda n: ct.linspace(0, n, 2)):
        with pytest.raises(TypeError, match="requires grad"):
            call(w)
        assert call(w.detach()).tolist() == call(2.0).tolist()


def test_the_keywords_of_a_subclass_are_its_own():
    class Labelled(ct.Tensor):
        def __new__(cls, data, label):
            made = ct.Tensor._make_subclass(cls, data)
            made.label = label
            return made

    assert Labelled(ct.ones(2), label="a").label == "a"
    with pytest.raises(TypeError, match="label"):
        ct.Tensor([1.0], label="a")
