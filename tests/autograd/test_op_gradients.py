"""Every row of the table of samples: first and second derivatives."""

import numpy as np
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within_eps, to_numpy
from helpers.data import FLOATS, dtype_name, edges
from helpers.gradients import STEP, finite_differences, uneven
from helpers.layouts import ALL_LAYOUTS, LAYOUTS, contiguous
from helpers.running import on_each_target
from samples import each_op
from samples.spec import float_positions

import ctensor as ct

TOLERANCE = {"float32": 1e-5, "float64": 1e-7}
each_differentiable_op = each_op(lambda op: op.differentiable)


def cast_floats(arrays, dtype):
    return [array.astype(dtype) if array.dtype.kind == "f" else array for array in arrays]


def numeric_gradients(op, call, arrays):
    """Finite differences of the NumPy reference, under the upstream gradient `uneven`."""
    weights = [uneven(y.shape) if y.dtype.kind == "f" else 0 for y in op.expected(call, arrays)]

    def loss(arrays):
        return sum((y * weight).sum() for y, weight in zip(op.expected(call, arrays), weights, strict=True))

    return [finite_differences(loss, arrays, i) for i in float_positions(arrays)]


@each_differentiable_op
def test_gradients_match_finite_differences_and_every_target_gives_the_same_bits(op):
    for call in op.all_calls:
        data = call.arrays("float32")
        expected = numeric_gradients(op, call, data)
        for dtype in FLOATS:
            results = on_each_target(op.gradients, call, cast_floats(data, dtype))
            for i, gradient in enumerate(results["scalar"]):
                assert dtype_name(gradient) == dtype, call
                assert not gradient.requires_grad, call
                assert_close(gradient, expected[i], TOLERANCE[dtype], (call, dtype, i))
                for target, gradients in results.items():
                    assert_same_bits(gradients[i], gradient, (call, dtype, target))


@each_op(lambda op: op.differentiable and any(len(call.tensors) > 1 for call in op.calls))
def test_a_gradient_does_not_depend_on_which_others_are_needed(op):
    for call in op.all_calls:
        arrays = call.arrays("float32")
        for i, expected in zip(float_positions(arrays), op.gradients(call, arrays), strict=True):
            assert_same_bits(op.gradients(call, arrays, wanted=[i])[0], expected, (call, i))


@each_differentiable_op
def test_gradients_on_every_layout(op):
    for call in op.all_calls:
        data = call.arrays("float32")
        # Undoing a broadcast is a sum over several dims, which may round differently on another layout.
        eps = 0 if op.kind == "pointwise" and len({array.shape for array in data}) == 1 else 32
        for layout, upstream_layout in zip(ALL_LAYOUTS, ALL_LAYOUTS[3:] + ALL_LAYOUTS[:3], strict=True):
            if op.needs_full_rank and layout not in LAYOUTS:
                continue
            arrays = [layout(array) for array in data]

            def upstream(shape, dtype, layout=upstream_layout):
                return layout(uneven(shape, dtype))

            dense = op.gradients(call, list(map(contiguous, arrays)), lambda *args: contiguous(upstream(*args)))
            for actual, expected in zip(op.gradients(call, arrays, upstream), dense, strict=True):
                assert_within_eps(actual, expected, eps, (call, layout, upstream_layout))


@each_op(lambda op: op.differentiable and op.keeps_zero)
def test_a_zero_upstream_gradient_gives_zero_whatever_the_inputs(op):
    for call in op.all_calls:
        for dtype in FLOATS:
            for target, gradients in on_each_target(
                op.gradients, call, call.arrays(dtype, values=edges), np.zeros
            ).items():
                for gradient in gradients:
                    assert_equal(gradient, np.zeros(gradient.shape), (call, dtype, target))


def gradient_along_a_vector(op, call, arrays, upstreams):
    """The scalar sum(v * gradient), with its graph, and the leaves that it depends on: inputs, then upstreams."""
    tensors = [ct.from_numpy(array).requires_grad_(array.dtype.kind == "f") for array in arrays]
    inputs = [x for x in tensors if x.requires_grad]
    outputs = [y for y in op.run(call, tensors) if y.dtype.is_floating_point]
    seeds = [ct.from_numpy(upstream).requires_grad_() for upstream in upstreams]
    gradients = ct.autograd.grad(outputs, inputs, seeds, create_graph=True)
    return sum((g * ct.from_numpy(uneven(g.shape, seed=2 + i))).sum() for i, g in enumerate(gradients)), inputs + seeds


@each_differentiable_op
def test_second_derivatives_match_finite_differences_of_the_first(op):
    for call in op.all_calls:
        arrays = call.arrays("float64")
        upstreams = [uneven(y.shape) for y in op.expected(call, arrays) if y.dtype.kind == "f"]
        for upstream in upstreams:
            upstream.flat[1::3] = 0  # The derivative in the upstream gradient must survive where that is 0.
        scalar, leaves = gradient_along_a_vector(op, call, arrays, upstreams)
        # A gradient that is constant need not have a graph; its derivatives are 0.
        second = ct.autograd.grad(scalar, leaves, allow_unused=True) if scalar.requires_grad else [None] * len(leaves)
        point = arrays + upstreams
        for i, derivative in zip(float_positions(point), second, strict=True):
            direction = uneven(point[i].shape, seed=9)
            ends = []
            for step in (STEP, -STEP):
                moved = [*point[:i], np.asarray(point[i] + step * direction), *point[i + 1 :]]
                ends.append(gradient_along_a_vector(op, call, moved[: len(arrays)], moved[len(arrays) :])[0].item())
            actual = 0.0 if derivative is None else (to_numpy(derivative) * direction).sum()
            assert_close(actual, (ends[0] - ends[1]) / (2 * STEP), 1e-6, (call, i))


@each_op(lambda op: op.differentiable and "float32" in op.dtypes)
def test_a_compiled_op_has_the_same_gradients(op, monkeypatch):
    """The product gives the op a neighbour to be fused with."""
    monkeypatch.setattr("ctensor._compile.cache.SMALL", 0)
    call = op.calls[0]

    def doubled(*tensors):
        return [y * 2 for y in op.run(call, tensors) if y.is_floating_point()]

    def gradients(function, dtype):
        tensors = list(map(ct.from_numpy, call.arrays("float32")))
        tensors = [x.to(dtype).requires_grad_() if x.is_floating_point() else x for x in tensors]
        outputs = function(*tensors)
        upstream = [ct.from_numpy(uneven(y.shape)).to(y.dtype) for y in outputs]
        return ct.autograd.grad(outputs, [x for x in tensors if x.requires_grad], upstream)

    for dtype in (ct.float32, ct.float16)[: 1 + op.takes_16_bits]:
        for actual, expected in zip(gradients(ct.compile(doubled), dtype), gradients(doubled, dtype), strict=True):
            assert_close(actual.float(), expected.float(), 8 * ct.finfo(dtype).eps, dtype)


@each_op(lambda op: "float32" in op.dtypes)
def test_only_float_results_record_a_graph_and_none_under_no_grad(op):
    call = op.calls[0]
    leaves = [ct.from_numpy(array).requires_grad_(array.dtype.kind == "f") for array in call.arrays("float32")]
    for y in op.run(call, leaves):
        if not y.dtype.is_floating_point:
            assert not y.requires_grad
        elif op.differentiable:
            assert y.requires_grad
    with ct.no_grad():
        assert all(y.grad_fn is None for y in op.run(call, leaves))
    assert not any(y.requires_grad for y in op.run_on(call, call.arrays("float32")))
