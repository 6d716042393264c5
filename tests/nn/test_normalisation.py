"""layer_norm and rms_norm: every size and subset of the parameters against float64, the edges, and the same bits."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, to_numpy
from helpers.data import FLOATS
from helpers.gradients import gradient_of_sum, leaf, uneven
from helpers.layouts import LAYOUTS
from helpers.running import TARGETS, peak_bytes, threads

import ctensor as ct
from ctensor.nn.functional import layer_norm, rms_norm

SIZES = [(1, 3), (2, 7), (3, 3), (5, 5), (11, 11), (32, 32), (33, 33), (55, 55), (1024, 32), (1025, 33),
         (1024, 1024), (1025, 1025), (131072, 32), (32, 131072)]  # fmt: skip


def reference(x, weight, bias, g):
    """The output and the three gradients, in float64. A few rows at a time stay in cache."""
    out, dx = np.empty((2, *x.shape))
    dw, db = np.zeros((2, x.shape[1]))
    step = max(1, 2**15 // x.shape[1])
    for rows in (slice(first, first + step) for first in range(0, len(x), step)):
        y, upstream = x[rows].astype("float64"), g[rows].astype("float64")
        y -= row_means(y)
        rstd = 1 / np.sqrt(row_means(y * y) + 1e-5)
        y *= rstd
        u = upstream * weight
        out[rows], dx[rows] = y * weight + bias, rstd * (u - row_means(u) - y * row_means(u * y))
        dw += np.einsum("ij,ij->j", upstream, y)
        db += upstream.sum(0)
    return out, dx, dw, db


def row_means(values):
    return np.einsum("ij->i", values)[:, None] / values.shape[1]


def largest(values):
    return np.maximum(values.max(), -values.min())


def results(function, arrays, g, wanted, dims=1):
    """The output, and the gradients of the `wanted` ones among the input, the weight and the bias."""
    tensors = [None if a is None else ct.from_numpy(a).requires_grad_(i in wanted) for i, a in enumerate(arrays)]
    y = function(tensors[0], g.shape[-dims:], *tensors[1:])
    return [y, *ct.autograd.grad(y, [tensors[i] for i in wanted], ct.from_numpy(g))]


@pytest.mark.parametrize("shape", SIZES, ids=str)
def test_every_subset_of_parameters_and_gradients(shape, rng):
    x, g = rng.standard_normal((2, *shape), "float32")
    parameters = rng.standard_normal((2, shape[1]), "float32")
    references = {True: reference(x, parameters[0], 0, g), False: reference(x, 1, 0, g)}
    for has_weight, has_bias in itertools.product([True, False], repeat=2):
        arrays = [x, parameters[0] if has_weight else None, parameters[1] if has_bias else None]
        out, *expected = references[has_weight]
        present = [i for i, array in enumerate(arrays) if array is not None]
        y, *grads = results(layer_norm, arrays, g, present)
        exact = [out + parameters[1] if has_bias else out, *(expected[i] for i in present)]
        for i, (actual, wanted) in enumerate(zip([y, *grads], exact, strict=True)):
            assert actual.shape == wanted.shape
            assert largest(to_numpy(actual) - wanted) <= 5e-6 * largest(wanted), (present, i)
        for count, target in itertools.product(range(1, len(present) + 1), TARGETS):
            for wanted in itertools.combinations(present, count):
                with ct.use_target(target):
                    actual = results(layer_norm, arrays, g, wanted)
                assert all(map(ct.equal, actual, [y, *(grads[present.index(i)] for i in wanted)])), (wanted, target)


def first_output(x):
    return layer_norm(x, x.shape)[0]


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 1e6), ("float64", 1e15)])
def test_an_offset_costs_no_digits(dtype, offset, target):
    values = (np.array([0, 1, 3]) + offset).astype(dtype)
    assert_close(layer_norm(ct.from_numpy(values), (3,)), [-1.069042, -0.267260, 1.336302], 1e-6)
    assert_close(gradient_of_sum(first_output, values), [0.229082, -0.343620, 0.114538], 1e-6)


@pytest.mark.parametrize(("dtype", "value"), [("float32", 54321), ("float32", 0), ("float32", 3e38), ("float64", 1e308),
                                              ("float64", 1e-300), ("float64", 0.1)])  # fmt: skip
def test_a_constant_line(dtype, value, target):
    weight = leaf(np.ones(5, dtype))
    y = layer_norm(ct.from_numpy(np.full(5, value, dtype)), (5,), weight)
    y.sum().backward()
    assert_equal(y, np.zeros(5))
    assert_equal(weight.grad, np.zeros(5))
    assert_close(
        gradient_of_sum(first_output, np.full(4, value, dtype)), [237.1708, -79.0569, -79.0569, -79.0569], 1e-6
    )


@pytest.mark.parametrize(
    ("dtype", "size", "eps"),
    [
        ("float32", 1e25, 1e-5),
        ("float32", 3.4e38, 1e-5),
        ("float32", 1e-43, 0),
        ("float64", 1.7e308, 1e-5),
        ("float64", 1e-320, 0),
    ],
)
def test_nothing_overflows_or_underflows_midway(dtype, size, eps, target):
    x = ct.from_numpy(np.array([-size, size, size], dtype))
    assert_close(layer_norm(x[:2], (2,), eps=eps), [-1, 1], 2e-7)
    assert_close(layer_norm(x, (3,), eps=eps), np.array([-2, 1, 1]) / 2**0.5, 2e-7)
    assert_close(rms_norm(x, (3,), eps=eps), [-1, 1, 1], 2e-7)


def test_a_million_rows_keep_the_digits_of_the_bias_gradient(target):
    bias = leaf([0, 0])
    layer_norm(ct.ones(2**20, 2), (2,), None, bias).backward(ct.full((2**20, 2), 0.1))
    assert_close(bias.grad, [104857.6] * 2, 1e-7)


def test_a_non_finite_value_spoils_its_own_line_alone(target):
    x = leaf([[1, 2, np.inf], [np.nan, 1, 2], [1, 2, 3]])
    y = layer_norm(x, (3,))
    y[1:, 0].sum().backward()
    assert_equal(y.isnan(), [[True] * 3, [True] * 3, [False] * 3])
    assert_equal(x.grad[:2], [[0] * 3, [np.nan] * 3])


@pytest.mark.parametrize("function", [layer_norm, rms_norm])
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_same_bits_in_every_layout_batch_and_mode(function, dtype, rng):
    for shape in [(700, 1), (3001, 7), (2100, 32), (2100, 33), (300, 300), (70, 2049), (5, 40_001)]:
        x, g = rng.standard_normal((2, *shape)).astype(dtype)
        arrays = [x, *rng.standard_normal((2 if function is layer_norm else 1, shape[1])).astype(dtype)]
        with ct.use_target("scalar"), threads(1):
            expected = results(function, arrays, g, range(len(arrays)))
        for i, layout in enumerate(LAYOUTS):
            with ct.use_target(TARGETS[-1 - i % len(TARGETS)]), threads(1 + i % 4):
                actual = results(function, list(map(layout, arrays)), LAYOUTS[i - i % 2](g), range(len(arrays)))
            for got, wanted in zip(actual, expected, strict=True):
                assert_same_bits(got, wanted, (shape, layout))
        for got, wanted in zip(results(function, [x[3], *arrays[1:]], g[3], [0]), expected, strict=False):
            assert_same_bits(got, wanted[3], shape)


@pytest.mark.parametrize("length", [16, 20, 301, 70_001])
def test_rows_have_the_same_bits_in_a_batch_that_outgrows_the_cache(length, rng):
    x, g = rng.random((2, 3_000_000 // length, length), "float32")
    weight = rng.random(length, "float32")
    whole = results(layer_norm, [x, weight], g, [0])
    for rows in (slice(19), slice(-19, None)):
        for actual, wanted in zip(whole, results(layer_norm, [x[rows], weight], g[rows], [0]), strict=True):
            assert_same_bits(actual[rows], wanted)


@pytest.mark.parametrize("shape", [(4, 3, 5, 7), (2, 70, 3, 50), (3, 2, 2, 2100)])
def test_several_dims_in_any_layout(shape, target, rng):
    x, g = rng.standard_normal((2, *shape))
    arrays = [x, *rng.standard_normal((2, *shape[2:]))]
    flat = (shape[0] * shape[1], -1)
    expected = reference(x.reshape(flat), arrays[1].ravel(), arrays[2].ravel(), g.reshape(flat))
    for layout in LAYOUTS:
        for actual, wanted in zip(
            results(layer_norm, list(map(layout, arrays)), g, range(3), 2), expected, strict=True
        ):
            assert_close(to_numpy(actual).ravel(), wanted.ravel(), 1e-13, layout)


@pytest.mark.parametrize("shape", [(1024, 1024), (2**18, 4), (32, 2**15)])
def test_nothing_of_the_input_s_size_is_allocated_but_the_results(shape):
    x, weight, g = (
        ct.ones(shape, requires_grad=True),
        ct.ones(shape[1], requires_grad=True),
        ct.from_numpy(uneven(shape, "f4")),
    )
    with threads(1):
        assert peak_bytes(layer_norm, x, shape[1:], weight) < 1.25 * x.nbytes
        assert peak_bytes(ct.autograd.grad, layer_norm(x, shape[1:], weight), (x, weight), g) < 1.25 * x.nbytes
        assert peak_bytes(ct.autograd.grad, layer_norm(x, shape[1:], weight), weight, g) < 0.25 * x.nbytes


def test_half_precision_with_float32_parameters(rng):
    x, g = rng.standard_normal((2, 9, 50)).astype("float16")
    arrays = [x, *rng.standard_normal((2, 50), "float32")]
    actual = results(layer_norm, arrays, g, range(3))
    assert [y.dtype for y in actual] == [ct.float16, ct.float16, ct.float32, ct.float32]
    for got, wanted in zip(actual, reference(*arrays, g), strict=True):
        assert_close(got, wanted, 1e-3)


def test_errors_name_the_cause():
    x = ct.ones(2, 3)
    with pytest.raises(RuntimeError, match=r"layer_norm: normalized_shape \(2,\) must be .* \(2, 3\)"):
        layer_norm(x, (2,))
    with pytest.raises(RuntimeError, match=r"the bias has shape \(1, 3\)"):
        layer_norm(x, (3,), None, ct.ones(1, 3))
    with pytest.raises(RuntimeError, match="rms_norm: the weight is float64, but the input is float32"):
        rms_norm(x, (3,), ct.ones(3).double())
    with pytest.raises(RuntimeError, match="not defined for int64"):
        layer_norm(x.long(), (3,))
