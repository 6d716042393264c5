"""Every row of the table of samples: values, dtypes, layouts, aliasing and errors."""

import numpy as np
import pytest
from helpers.compare import assert_same_bits, assert_within_eps, outcome, to_numpy
from helpers.data import DTYPES, dtype_name
from helpers.layouts import ALL_LAYOUTS, LAYOUTS, contiguous
from helpers.running import on_each_target
from samples import each_op
from samples.spec import as_tuple

import ctensor as ct


@each_op()
def test_values_match_numpy_and_every_target_gives_the_same_bits(op):
    for call in op.all_calls:
        for dtype in op.dtypes:
            arrays = call.arrays(dtype)
            results = on_each_target(op.run_on, call, arrays)
            for i, expected in enumerate(op.expected(call, arrays)):
                assert_within_eps(results["scalar"][i], expected, op.eps, (call, dtype))
                for target, outputs in results.items():
                    assert_same_bits(outputs[i], results["scalar"][i], (call, dtype, target))


@each_op(lambda op: not op.via and "." not in op.name)
def test_the_method_is_the_function(op):
    for call in op.all_calls:
        args, kwargs = call.bind(map(ct.from_numpy, call.arrays(op.dtypes[-1])))
        by_function, by_method = (as_tuple(spelling(*args, **kwargs)) for spelling in op.spellings())
        for actual, expected in zip(by_method, by_function, strict=True):
            assert_same_bits(actual, expected, call)


@each_op()
def test_result_dtype(op):
    call = op.calls[0]
    for dtype in op.dtypes:
        outputs = op.run_on(call, call.arrays(dtype))
        assert [dtype_name(y) for y in outputs] == [rule(dtype) for rule in as_tuple(op.result)], dtype


@each_op(lambda op: op.kind != "view")
def test_a_result_has_its_own_memory_and_the_inputs_are_unchanged(op):
    call = op.calls[0]
    arrays = call.arrays(op.dtypes[-1])
    outputs = op.run_on(call, arrays)
    for array, original in zip(arrays, call.arrays(op.dtypes[-1]), strict=True):
        assert_same_bits(array, original)
        assert not any(np.shares_memory(to_numpy(y), array) for y in outputs)


@each_op(lambda op: op.kind == "view")
def test_a_view_shares_memory(op):
    for call in op.all_calls:
        arrays = call.arrays("float32")
        for y in op.run_on(call, arrays):
            assert y.numel() == 0 or np.shares_memory(y.numpy(), arrays[0]), call


@each_op()
def test_values_on_every_layout(op):
    choices = LAYOUTS if op.needs_full_rank else ALL_LAYOUTS
    for call in op.all_calls:
        # Only a reduction over several dims may round differently when its input is laid out differently.
        rounds_alike = not op.eps or op.kind == "pointwise" or any(isinstance(dim, int) for dim in call.dims)
        for dtype in (op.dtypes[0], *op.dtypes[-2:]):
            data = call.arrays(dtype)
            for first in range(len(choices)):
                # Each further operand takes the next layout, so that the operands disagree.
                layouts = [choices[(first + i) % len(choices)] for i in range(len(data))]
                arrays = [layout(array) for layout, array in zip(layouts, data, strict=True)]
                dense = op.run_on(call, map(contiguous, arrays))
                for actual, expected in zip(op.run_on(call, arrays), dense, strict=True):
                    if rounds_alike:
                        assert_same_bits(actual, expected, (call, dtype, layouts))
                    else:
                        assert_within_eps(actual, expected, 2 * op.eps, (call, dtype, layouts))


@each_op(lambda op: op.errors)
def test_bad_arguments_raise(op):
    for call in op.errors:
        error = outcome(op.run_on, call, call.arrays(op.dtypes[-1]))
        assert isinstance(error, call.error), (call, error)


@each_op(lambda op: not op.via)
def test_an_unknown_argument_is_not_ignored(op):
    call = op.calls[0]
    args, kwargs = call.bind(map(ct.from_numpy, call.arrays(op.dtypes[-1])))
    for spelling in op.spellings():
        with pytest.raises(TypeError, match=rf"^{spelling.__name__}\b"):
            spelling(*args, **kwargs, no_such_argument=1)


@each_op(lambda op: set(op.dtypes) != set(DTYPES))
def test_other_dtypes_are_refused(op):
    call = op.calls[0]
    for dtype in set(DTYPES) - set(op.dtypes):
        with pytest.raises(op.refusal):
            op.run_on(call, call.arrays(dtype))


@each_op(lambda op: op.kind == "reduction")
def test_axis_and_keepdims_are_aliases(op):
    (array,) = op.calls[0].arrays(op.dtypes[-1], (3, 4, 5))
    x = ct.from_numpy(array)
    for spelling in op.spellings():
        expected = as_tuple(spelling(x, dim=1, keepdim=True))
        for actual, wanted in zip(as_tuple(spelling(x, axis=1, keepdims=True)), expected, strict=True):
            assert_same_bits(actual, wanted)
        with pytest.raises(TypeError):
            spelling(x, dim=1, axis=0)
