"""Forms of calls that the first release took, or results that it gave, which no signature shows."""

import numpy as np
import pytest

import ctensor as ct


def test_an_error_about_out_does_not_name_the_in_place_form():
    with pytest.raises(RuntimeError, match=r"^add: result type"):
        ct.add(ct.ones(2), 1, out=ct.zeros(2, dtype=ct.int64))


def test_each_result_of_a_primitive_has_its_grad_fn_name():
    x = ct.tensor([1.0, 2.0, 4.0], requires_grad=True)
    assert ct.std_mean(x)[0].grad_fn.name() == "StdBackward0"
    assert ct.var_mean(x)[0].grad_fn.name() == "VarBackward0"


def test_normal_takes_an_array_of_deviations():
    assert ct.normal(ct.ones(2), np.zeros(2, np.float32)).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="at least 0"):
        ct.normal(ct.ones(2), np.array([1.0, -1.0]))


def test_a_hook_cannot_reshape_its_gradient_in_place():
    def reshape(gradient):
        gradient.data = ct.ones(7)

    y = ct.ones(2, 3, requires_grad=True).t()
    y.register_hook(reshape)
    with pytest.raises(RuntimeError, match="a hook turned a gradient"):
        y.backward(ct.ones(3, 2))
