"""The repr of a tensor, and set_printoptions."""

import math
import random

import numpy as np
import pytest

import ctensor as ct


@pytest.fixture(autouse=True)
def _default_options():
    yield
    ct.set_printoptions(profile="default")


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (1.5, None, "tensor(1.5000)"),
        ([1, -20], None, "tensor([  1, -20])"),
        ([True, False], None, "tensor([ True, False])"),
        ([1.0, math.nan, -math.inf], None, "tensor([1., nan, -inf])"),
        ([0.0, math.nan, 1.5], None, "tensor([0.0000,    nan, 1.5000])"),
        ([-0.0, 1.0], None, "tensor([-0., 1.])"),
        ([1.0, 1000.0], None, "tensor([   1., 1000.])"),
        ([1.0, 1001.0], None, "tensor([1.0000e+00, 1.0010e+03])"),
        ([0.0, 1e-9], None, "tensor([0.0000e+00, 1.0000e-09])"),
        ([0.25], "float64", "tensor([0.2500], dtype=ctensor.float64)"),
        ([7], "uint8", "tensor([7], dtype=ctensor.uint8)"),
        ([], None, "tensor([])"),
        ([[], []], "int64", "tensor([], size=(2, 0), dtype=ctensor.int64)"),
        ([[1, 2], [3, 4]], None, "tensor([[1, 2],\n        [3, 4]])"),
        ([[[1]], [[2]]], None, "tensor([[[1]],\n\n        [[2]]])"),
    ],
)
def test_text(values, dtype, expected):
    tensor = ct.tensor(values, dtype=dtype and getattr(ct, dtype))
    assert repr(tensor) == str(tensor) == expected


def test_autograd_state_is_shown():
    x = ct.ones(2, requires_grad=True)
    y = x * 2
    assert repr(x) == "tensor([1., 1.], requires_grad=True)"
    assert repr(y) == f"tensor([2., 2.], grad_fn=<{y.grad_fn.name()}>)"


def test_a_subclass_gives_its_name_and_indent():
    class Image(ct.Tensor):
        pass

    assert repr(ct.ones(2, 1).as_subclass(Image)) == "Image([[1.],\n       [1.]])"


def test_a_huge_expanded_tensor_is_not_materialised():
    lines = repr(ct.ones(1).expand(2**30, 2**30)).splitlines()
    assert lines[0] == "tensor([[1., 1., 1.,  ..., 1., 1., 1.],"
    assert len(lines) == 7


def test_a_summary_is_bounded_when_no_axis_is_long():
    assert repr(ct.ones(1).expand((4,) * 24)).count("1.") <= 100_000


def test_options():
    x = ct.tensor([1.23456] * 7)
    ct.set_printoptions(precision=2, threshold=5, edgeitems=1)
    assert repr(x) == "tensor([1.23,  ..., 1.23])"
    ct.set_printoptions(sci_mode=True)
    assert repr(x) == "tensor([1.23e+00,  ..., 1.23e+00])"
    ct.set_printoptions(profile="full")
    assert "..." not in repr(ct.zeros(2000))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"profile": "long"}, ValueError),
        ({"edgeitems": -1}, ValueError),
        ({"threshold": math.nan}, ValueError),
        ({"linewidth": 1.5}, TypeError),
        ({"sci_mode": "yes"}, TypeError),
    ],
)
def test_a_bad_option_changes_nothing(options, error):
    with pytest.raises(error, match=next(iter(options))):
        ct.set_printoptions(precision=1, **options)
    assert repr(ct.tensor(0.5)) == "tensor(0.5000)"


def test_same_text_as_pytorch():
    torch = pytest.importorskip("torch")
    choose, rng = random.Random(0).choice, np.random.default_rng(0)
    try:
        for _ in range(400):
            options = {
                "profile": choose(["default", "short"]),
                "precision": choose([None, 0, 7]),
                "threshold": choose([None, 5, 50]),
                "edgeitems": choose([None, 0, 1, 4]),
                "linewidth": choose(range(5, 120)),
                "sci_mode": choose([None, None, True, False]),
            }
            torch.set_printoptions(**options)
            ct.set_printoptions(**options)
            shape = [choose([0, 1, 2, 3, 5, 9, 13]) for _ in range(choose(range(4)))]
            values = np.array(rng.standard_normal(shape) * 10.0 ** choose([-5, -3, 0, 0, 2, 8]))
            values = np.array(choose([values, values.round(), values > 0]))
            # The suffix of any other dtype is longer here than in PyTorch, and so wraps elsewhere.
            if values.dtype != bool:
                values = values.astype(choose(["float32", "float32", "int64"]))
            if values.dtype == "float32":
                values[rng.random(shape) < choose([0, 0.3])] = choose([0, math.nan, -math.inf])
            elif values.size == 0:
                continue
            grad = values.dtype == "float32" and choose([False, True])
            assert repr(ct.tensor(values, requires_grad=grad)) == repr(torch.tensor(values, requires_grad=grad))
    finally:
        torch.set_printoptions(profile="default")
