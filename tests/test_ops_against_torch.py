"""Every row of the table of samples against PyTorch. These tests skip where it is not installed."""

from helpers.compare import assert_same_outcome, outcome
from helpers.data import DTYPES, few_values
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
        assert_same_outcome(ours, theirs, 64, call)
