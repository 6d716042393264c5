"""Every row of the table of samples against PyTorch. These tests skip where it is not installed."""

import numpy as np
from helpers.compare import assert_same_outcome, outcome
from helpers.data import DTYPES, few_values
from helpers.layouts import transposed
from samples import each_op

# PyTorch rounds more often than we do: its `3 / x` is a reciprocal and a product, and its sums are in float32.
TORCH_EPS = 4


@each_op()
def test_values_dtypes_and_refusals(op, torch):
    for call in op.calls:
        for dtype in DTYPES:
            arrays = call.arrays(dtype)
            ours, theirs = outcome(op.run_on, call, arrays), outcome(op.run_on, call, arrays, torch)
            assert_same_outcome(ours, theirs, 2 * op.eps + TORCH_EPS, (call, dtype))


@each_op(lambda op: op.kind != "view")
def test_a_result_is_contiguous_where_that_of_torch_is(op, torch):
    """Programs call `view` on such results."""
    for call in op.calls:
        arrays = [transposed(array) for array in call.arrays(op.dtypes[-1])]
        expected = outcome(op.run_on, call, arrays, torch)
        if not isinstance(expected, Exception):  # PyTorch's `take_along_dim` refuses such strides
            for ours, theirs in zip(op.run_on(call, arrays), expected, strict=True):
                assert ours.is_contiguous() or not theirs.is_contiguous(), call


@each_op(lambda op: op.errors)
def test_the_table_has_the_exception_types_of_torch(op, torch):
    for call in op.errors:
        error = outcome(op.run_on, call, call.arrays(op.dtypes[-1]), torch)
        assert type(error) is call.error, (call, error)


@each_op(lambda op: op.differentiable)
def test_gradients_at_ties_and_kinks(op, torch):
    """Finite differences say nothing here, so PyTorch's conventions decide."""
    for call in op.calls:
        arrays = call.arrays("float64", values=few_values)
        ours, theirs = op.gradients(call, arrays), op.gradients(call, arrays, library=torch)
        if op.name == "xlogy":  # xlogy(0, y) is constant, but at y = 0 PyTorch's gradient is 0 / 0
            theirs = tuple(np.where(b.isnan(), a, b) for a, b in zip(ours, theirs, strict=True))
        assert_same_outcome(ours, theirs, 64, call)
