"""Narrow rows, narrow elements and narrow strips, which the kernels flatten, transpose or take in parts."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.data import FLOATS, NUMBERS, anything
from helpers.layouts import contiguous, padded, transposed
from helpers.running import threads

import ctensor as ct

WIDTHS = [*range(1, 36), 47, 63, 64, 65, 127, 128, 129]


def spread_out(rng, shape, dtype):
    """Integers over the dtype's whole range, or floats."""
    if dtype in FLOATS:
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", ["int8", "int16", *NUMBERS])
def test_reductions_down_narrow_columns(dtype, target, rng):
    for width, rows, layout in itertools.product(WIDTHS, (70, 301), (contiguous, padded)):
        array, case = layout(spread_out(rng, (rows, width), dtype)), (width, rows, layout.__name__)
        x = ct.from_numpy(array)
        assert_equal(x.amax(0), array.max(0), case)
        assert_equal(x.amin(0), array.min(0), case)
        assert_equal(x.argmax(0), array.argmax(0), case)
        if dtype in FLOATS:
            assert_close(x.sum(0), array.sum(0, "float64"), 1e-5, case)
        else:
            assert_equal(x.sum(0), array.sum(0, "int64"), case)
            assert_equal(x.prod(1), array.prod(1, "int64"), case)


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_along_short_rows_have_the_bits_of_those_down_columns(dtype, target, rng):
    for width, rows, layout in itertools.product(range(30, 131), (3, 8, 21), (contiguous, padded)):
        array, case = layout(spread_out(rng, (rows, width), dtype)), (width, rows, layout.__name__)
        sums = ct.from_numpy(array).sum(1)
        assert_close(sums, array.sum(1, "float64"), 1e-5, case)
        assert_same_bits(sums, ct.from_numpy(array.T.copy()).sum(0), case)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_a_scale_for_each_short_row(dtype, target, rng):
    for width, rows in itertools.product(range(2, 35), (3, 16, 53)):
        x, g = spread_out(rng, (2, rows, width), dtype)
        expected = (g * x)[:, 1:].sum(1, "float64")
        x[:, 0], g[:, 0] = np.inf, 0  # a zero gradient stays zero
        scale = ct.ones(rows, 1, dtype=getattr(ct, dtype), requires_grad=True)
        (found,) = ct.autograd.grad(ct.from_numpy(x) * scale, scale, ct.from_numpy(g))
        (by_columns,) = ct.autograd.grad(ct.from_numpy(transposed(x)) * scale, scale, ct.from_numpy(transposed(g)))
        assert_close(found[:, 0], expected, 1e-5, (width, rows))
        assert_same_bits(found, by_columns, (width, rows))


def test_extremes_down_long_columns_of_bytes(target, rng):
    for width in WIDTHS:
        array = rng.integers(100, 150, (2100, width), "uint8")
        array[rng.integers(2100, size=(9, width)), np.arange(width)] = spread_out(rng, (9, width), "uint8")
        assert_equal(ct.from_numpy(array).amax(0), array.max(0), width)
        assert_equal(ct.from_numpy(array).amin(0), array.min(0), width)


@pytest.mark.parametrize("dtype", FLOATS)
def test_short_rows_give_the_first_of_their_ties_zeros_and_nans(dtype, target, rng):
    for width, layout in itertools.product(range(1, 35), (contiguous, padded)):
        array = rng.choice(np.array([-1, -0.0, 0.0], dtype), (83, width))
        array[40:] += rng.integers(0, 3, (43, width)).astype(dtype)
        array[[5, 5, 70], rng.integers(width, size=3)] = np.nan
        for name in ("max", "min"):
            values, positions = getattr(ct.from_numpy(layout(array)), name)(1)
            expected = getattr(array, f"arg{name}")(1)
            assert_equal(positions, expected, (name, width))
            assert_same_bits(values, array[np.arange(83), expected], (name, width))


@pytest.mark.parametrize("dtype", FLOATS)
def test_products_along_rows_have_the_bits_of_those_down_columns(dtype, target, rng):
    for length in (33, 34, 35, 63, 64, 65, 1100, 4099):
        array = (1 + anything(rng, (37, length), dtype) / 64).astype(dtype)
        along = ct.from_numpy(array).prod(1)
        assert_close(along, array.prod(1, "float64"), 1e-6, length)
        assert_same_bits(along, ct.from_numpy(transposed(array)).prod(1), length)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_transposes_of_every_small_size_and_of_colliding_rows(dtype, target, rng):
    sides = (2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 67)
    colliding = [(70, side) for side in (256, 257, 1023, 1024, 1025)]
    for shape in (*itertools.product(sides, sides), *colliding):
        array = spread_out(rng, shape, dtype)
        assert_equal(ct.from_numpy(transposed(array)).contiguous(), array, shape)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_a_few_planes_are_woven_and_parted_without_touching_their_neighbours(dtype, target, rng):
    for count, length in itertools.product(range(2, 18), (3, 8, 15, 16, 17, 32, 333)):
        for shape in (count, length), (length, count):
            array, room = spread_out(rng, shape, dtype), spread_out(rng, (3, *shape), dtype)
            expected = np.stack([room[0], array, room[2]])
            ct.from_numpy(room)[1].copy_(ct.from_numpy(transposed(array)))
            assert_equal(ct.from_numpy(room), expected, shape)


@pytest.mark.parametrize("dtype", ["int16", *NUMBERS])
def test_maps_with_a_repeated_row_or_column(dtype, target, rng):
    for width, layout in itertools.product(WIDTHS, (contiguous, padded)):
        array = layout(anything(rng, (70_000 // width, width), dtype))
        for other in (array[0].copy(), array[:, :1].copy()):
            x, y = ct.from_numpy(array), ct.from_numpy(other)
            assert_equal(x * y, array * other, (width, other.shape))
            assert_equal(x < y, array < other, (width, other.shape))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_joins_of_many_narrow_pieces(dtype, target, rng):
    for rows, widths in (9, [1] * 600), (131, [1, 2, 3] * 101):
        arrays = [spread_out(rng, (rows, width), dtype) for width in widths]
        assert_equal(ct.cat([ct.from_numpy(array) for array in arrays], 1), np.concatenate(arrays, 1), rows)


@pytest.mark.parametrize("dtype", FLOATS)
def test_threads_that_share_a_matrix_by_rows_give_the_bits_of_one(dtype, target, rng):
    def results(x, g):
        for y in (x.softmax(0), x.log_softmax(0), ct.nn.functional.layer_norm(x.T, x.shape[:1], g[:, 0]).T):
            yield from (y, *ct.autograd.grad(y, x, g))
        yield from (x.var(0), x.sum(0), x.cumsum(0), x.logcumsumexp(0), *x.max(0), (x * 99).int().sum(0))

    for shape in (35, 3801), (259, 1157), (1301, 601):
        array, upstream = (anything(rng, shape, dtype) for _ in range(2))
        x, g = ct.tensor(array, requires_grad=True), ct.tensor(upstream)
        with threads(1):
            alone = list(results(x, g))
        terms = np.exp(array.astype("float64"))
        assert_close(alone[0], terms / terms.sum(0), 1e-6, shape)
        for count in (2, 3):
            with threads(count):
                for i, (shared, expected) in enumerate(zip(results(x, g), alone, strict=True)):
                    assert_same_bits(shared, expected, (shape, count, i))


def test_reductions_of_broadcast_and_permuted_inputs(target, rng):
    array = rng.integers(-99, 99, (11, 1, 45, 12)).astype("float32")
    repeated = np.broadcast_to(array, (11, 5, 45, 12))
    for whole, order, dim in itertools.product((repeated, repeated.copy()), itertools.permutations(range(4)), range(4)):
        view = whole.transpose(order)
        assert_equal(ct.from_numpy(view).sum(dim), view.sum(dim), (order, dim))
        assert_equal(ct.from_numpy(view).amax(dim), view.max(dim), (order, dim))
