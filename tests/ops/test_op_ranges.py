"""Every row of the table of samples at the ends of its dtypes: huge and tiny floats, 16 bits, and wide integers."""

import itertools

import numpy as np
from helpers.compare import assert_equal, assert_same_bits, assert_within, to_numpy
from helpers.data import anything, beyond_doubles, extreme
from helpers.gradients import uneven
from helpers.running import on_each_target
from samples import each_op
from samples.spec import Fixed

import ctensor as ct

FLOAT32 = np.finfo("float32")


def resized(call, dtype, values):
    """The call's arrays, with `values` in those that could hold anything."""
    pairs = zip(call.tensors, call.arrays(dtype), call.arrays(dtype, values=values), strict=True)
    return [new if t.values is anything and not t.dtype and not isinstance(t, Fixed) else old for t, old, new in pairs]


@each_op(lambda op: "float32" in op.dtypes and op.stays_in_range)
def test_a_result_that_fits_does_not_overflow_or_underflow_on_the_way(op):
    """float64 has the range to be the reference. The bound is loose, since other tests check the last digits."""
    for call, magnitude in itertools.product(op.all_calls, (1e-30, 1e30, 3e38)):
        arrays = resized(call, "float32", extreme(magnitude))
        expected = op.run_on(call, [array.astype("float64") if array.dtype.kind == "f" else array for array in arrays])
        for target, results in on_each_target(op.run_on, call, arrays).items():
            for actual, wide in zip(map(to_numpy, results), map(to_numpy, expected), strict=True):
                fits = np.abs(wide.astype("float64")) < FLOAT32.max / 1.01
                if actual.dtype.kind == "f":
                    bound = 1e-4 * np.abs(wide[fits]).max(initial=0) + FLOAT32.tiny
                    assert_within(actual[fits], wide[fits], bound, (call, magnitude, target))


@each_op(lambda op: "int64" in op.dtypes)
def test_integers_beyond_doubles_stay_exact(op):
    for call in op.all_calls:
        arrays = resized(call, "int64", beyond_doubles)
        for target, results in on_each_target(op.run_on, call, arrays).items():
            for actual, expected in zip(results, op.expected(call, arrays), strict=True):
                if not actual.is_floating_point():
                    assert_equal(actual, expected, (call, target))


def gradients_in(dtype, op, call, stored):
    """The gradients in `dtype`, at inputs and upstream gradients that are exact in `stored`."""
    tensors = list(map(ct.from_numpy, call.arrays("float32")))
    tensors = [x.to(stored).to(dtype).requires_grad_() if x.is_floating_point() else x for x in tensors]
    outputs = [y for y in op.run(call, tensors) if y.requires_grad]
    upstream = [ct.from_numpy(uneven(y.shape)).to(stored).to(y.dtype) for y in outputs]
    return ct.autograd.grad(outputs, [x for x in tensors if x.requires_grad], upstream)


@each_op(lambda op: op.differentiable and "float32" in op.dtypes and op.rounds_once and not op.reads_result)
def test_a_16_bit_gradient_is_the_float32_one_rounded_once(op):
    for call, dtype in itertools.product(op.all_calls, (ct.float16, ct.bfloat16)):
        expected = gradients_in(ct.float32, op, call, dtype)
        for target, gradients in on_each_target(gradients_in, dtype, op, call, dtype).items():
            for actual, wide in zip(gradients, expected, strict=True):
                assert_same_bits(actual.float(), wide.to(dtype).float(), (call, dtype, target))
