"""A result's bits do not depend on the target, the thread count, the layout, the position or the other rows."""

import numpy as np
import pytest
from helpers.compare import assert_same_bits, assert_within_eps, to_numpy
from helpers.data import FLOATS, LENGTHS, WIDTHS, anything, edges
from helpers.gradients import leaf, uneven
from helpers.layouts import ALL_LAYOUTS, LAYOUTS, contiguous, misaligned, padded, reversed_, stepped, transposed
from helpers.running import TARGETS, on_each_target, threads
from samples import each_op
from samples.spec import Call, T

import ctensor as ct

each_pointwise_op = each_op(lambda op: op.kind == "pointwise")
each_reduction = each_op(lambda op: op.kind == "reduction")
# To compare with one thread of the best target: that target on two threads, and every target on five.
MODES = [(TARGETS[-1], 2), *((target, 5) for target in TARGETS)]


def assert_all_same_bits(actual, expected, case):
    for i, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert_same_bits(got, wanted, (case, i))


def assert_same_bits_in_every_mode(case, function, *args):
    """Returns the results, on which the modes agree."""
    with ct.use_target(TARGETS[-1]), threads(1):
        expected = function(*args)
    for target, count in MODES:
        with ct.use_target(target), threads(count):
            assert_all_same_bits(function(*args), expected, (case, target, count))
    return expected


def along(dim):
    return Call(T(), dim=dim)


def reduce_in_scalar_mode(op, rows):
    """The reduction of each of the dense `rows`, checked against NumPy: what every other path must reproduce."""
    with ct.use_target("scalar"):
        results = [to_numpy(y) for y in op.run_on(along(-1), [rows])]
    for actual, expected in zip(results, op.expected(along(-1), [rows]), strict=True):
        assert_within_eps(actual, expected, op.eps * max(1, rows.shape[-1] ** 0.5), rows.shape)
    return results


@each_pointwise_op
def test_pointwise_results_at_every_length_and_position(op):
    size = LENGTHS[-1] + 16
    for call in [call for call in op.calls if all(t.shape == op.calls[0].tensors[0].shape for t in call.tensors)]:
        for dtype in op.dtypes if call is op.calls[0] else op.dtypes[-2:-1]:
            arrays = call.arrays(dtype, (size,))
            if dtype in FLOATS:
                for array, special in zip(arrays, call.arrays(dtype, (size,), edges), strict=True):
                    array[::3] = special[::3]
            with ct.use_target("scalar"):
                whole = [to_numpy(y) for y in op.run_on(call, arrays)]
            for target in TARGETS:
                with ct.use_target(target):
                    for length in LENGTHS:
                        part = slice(length % 16, length % 16 + length)
                        actual = op.run_on(call, [array[part] for array in arrays])
                        assert_all_same_bits(actual, [y[part] for y in whole], (call, dtype, target, length))


@each_op(lambda op: op.kind == "pointwise" and op.differentiable)
def test_pointwise_gradients_at_every_length_and_position(op):
    call, size = op.calls[0], 150
    for dtype in FLOATS:
        arrays, upstream = call.arrays(dtype, (size,)), uneven((size,), dtype)
        for array, special in zip(arrays, call.arrays(dtype, (size,), edges), strict=True):
            array[::3] = special[::3]
        upstream[::5] = 0
        with ct.use_target("scalar"):
            whole = [to_numpy(g) for g in op.gradients(call, arrays, lambda *_, g=upstream: g)]
        for target in TARGETS:
            with ct.use_target(target):
                for length in [length for length in LENGTHS if length <= size]:
                    part = slice(size - length, size)
                    actual = op.gradients(call, [array[part] for array in arrays], lambda *_, g=upstream[part]: g)
                    assert_all_same_bits(actual, [g[part] for g in whole], (dtype, target, length))


@each_pointwise_op
def test_large_pointwise_results_and_gradients_in_every_mode(op):
    call = op.calls[0]
    arrays = call.arrays(op.dtypes[-2], (601, 499))
    arrays[-1] = transposed(arrays[-1]) if len(arrays) > 1 else arrays[-1]
    upstream = uneven((601, 499), "float32")
    actual = assert_same_bits_in_every_mode(call, op.values_and_gradients, call, arrays, lambda *_: upstream)
    assert_within_eps(actual[0], op.expected(call, arrays)[0], op.eps)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_broadcasts_and_copies_at_every_width(dtype, target, rng):
    for width in WIDTHS:
        a, b = anything(rng, (2, 37, width), dtype)
        x = ct.from_numpy(a)
        for other in (b[0], b[:, :1], transposed(b), padded(b), reversed_(b), stepped(b)):
            assert_same_bits(x * ct.from_numpy(other), a * other, (width, other.strides))
        assert_same_bits(x.T.contiguous(), a.T, width)
        assert_same_bits(ct.from_numpy(transposed(a)).contiguous(), a, width)


@each_reduction
def test_reductions_at_every_length(op):
    for dtype in op.dtypes:
        for length in LENGTHS:
            (rows,) = op.calls[0].arrays(dtype, (5, length))
            expected = reduce_in_scalar_mode(op, rows)
            layouts = LAYOUTS if dtype in FLOATS else (contiguous, transposed)
            tensors = {layout: ct.from_numpy(layout(rows)) for layout in layouts}
            for target in TARGETS:
                with ct.use_target(target):
                    for layout, x in tensors.items():
                        assert_all_same_bits(op.run(along(1), [x]), expected, (dtype, length, target, layout))
                    alone = op.run_on(along(0), [rows[4]])
                    assert_all_same_bits(alone, [y[4] for y in expected], (dtype, length, target, "one row"))


@each_reduction
def test_reductions_at_every_width(op):
    """The columns of a dense matrix, and then its rows, against the same lines one after another in scalar mode."""
    for dtype in {op.dtypes[0], *FLOATS}:
        for width in WIDTHS:
            height = (147, 19, 273)[width % 3] if width < 100 else 147
            (matrix,) = op.calls[0].arrays(dtype, (height, width))
            x = ct.from_numpy(matrix)
            by_column, by_row = reduce_in_scalar_mode(op, contiguous(matrix.T)), reduce_in_scalar_mode(op, matrix)
            for target in TARGETS:
                with ct.use_target(target):
                    assert_all_same_bits(op.run(along(0), [x]), by_column, (dtype, width, target, "columns"))
                    assert_all_same_bits(op.run(along(1), [x]), by_row, (dtype, width, target, "rows"))
                    some = op.run(along(0), [x[:, 1:]])
                    assert_all_same_bits(some, [y[1:] for y in by_column], (dtype, width, target, "fewer columns"))


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_of_columns_longer_than_a_chunk_at_every_width(dtype, rng):
    rows = anything(rng, (70, 4096 + 128 + 17), dtype)
    expected = ct.from_numpy(rows).sum(1)
    for width in range(1, 71):
        for target, actual in on_each_target(ct.from_numpy(contiguous(rows[:width].T)).sum, 0).items():
            assert_same_bits(actual, expected[:width], (width, target))


@each_reduction
def test_reductions_along_a_middle_or_broadcast_dim(op, target):
    for shape in [(3, 131, 5), (2, 4099, 3), (5, 7, 67)]:
        (data,) = op.calls[0].arrays("float32", shape)
        for array in [layout(data) for layout in ALL_LAYOUTS] + [np.broadcast_to(data[:, :1], shape)]:
            expected = reduce_in_scalar_mode(op, contiguous(array.swapaxes(1, 2)))
            assert_all_same_bits(op.run_on(along(1), [array]), expected, (shape, array.strides))


@each_reduction
def test_large_reductions_in_every_mode(op):
    for shape, dim in [((300_007,), 0), ((100_003, 3), 0), ((100_003, 3), 1), ((4201, 71), 0), ((71, 4201), 1),
                       ((19, 16_411), 0), ((2, 150_001), 1), ((7, 4101, 11), 1)]:  # fmt: skip
        (array,) = op.calls[0].arrays("float32", shape)
        actual = assert_same_bits_in_every_mode((shape, dim), op.run_on, along(dim), [array])
        assert_all_same_bits(actual, reduce_in_scalar_mode(op, contiguous(np.moveaxis(array, dim, -1))), (shape, dim))


@each_op(lambda op: op.kind == "reduction" and op.differentiable)
def test_gradients_of_reductions_in_every_mode_and_layout(op):
    for shape in [(5, 131), (61, 4201)]:
        (rows,) = op.calls[0].arrays("float32", shape)
        expected = assert_same_bits_in_every_mode(shape, op.gradients, along(1), [rows])
        for layout in LAYOUTS:
            assert_all_same_bits(op.gradients(along(1), [layout(rows)]), expected, (shape, layout))


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_over_several_dims_in_every_mode_and_alignment(dtype, rng):
    def sums(array):
        x = ct.from_numpy(array)
        return [x.sum(), x.mean((0, 2)), x.sum((1, 3)), x.sum((0, 1)), x.sum((2, 3)), x.permute(3, 1, 0, 2).sum((0, 2))]

    data = anything(rng, (13, 37, 29, 21), dtype)
    assert_all_same_bits(sums(misaligned(data)), assert_same_bits_in_every_mode("dense", sums, data), "misaligned")
    assert_same_bits_in_every_mode("padded", sums, padded(data))


@pytest.mark.parametrize("dtype", FLOATS)
def test_gradients_of_broadcast_factors_in_every_mode(dtype, rng):
    def gradients(data, weights, upstream):
        leaves = [leaf(weight) for weight in weights]
        return [ct.autograd.grad(ct.from_numpy(data) * w, w, ct.from_numpy(upstream))[0] for w in leaves]

    data, upstream = anything(rng, (2, 67, 131, 35), dtype)
    weights = [anything(rng, shape, dtype) for shape in [(), (35,), (131, 1), (67, 1, 35), (67, 131, 1)]]
    assert_same_bits_in_every_mode(dtype, gradients, data, weights, upstream)


def test_the_sum_of_a_sine_wave_in_every_mode():
    wave = np.sin(np.arange(100_000, dtype=np.float32))
    assert_same_bits_in_every_mode("sine", lambda: [ct.from_numpy(wave).sum()])
