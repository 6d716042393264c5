"""Scans: their edges, their accuracy on long lines, and that a line's bits depend on that line alone."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within, to_numpy
from helpers.data import FLOATS, anything, edges, few_values, near_one
from helpers.gradients import leaf, uneven
from helpers.layouts import ALL_LAYOUTS, contiguous, transposed
from helpers.running import TARGETS, threads
from samples.scans import REFERENCES
from samples.spec import as_tuple

import ctensor as ct

INF, NAN = np.inf, np.nan
each_scan = pytest.mark.parametrize("name", REFERENCES)
each_float = pytest.mark.parametrize("dtype", FLOATS)
each_direction = pytest.mark.parametrize("reverse", [False, True])


def with_gradient(name, array, upstream, dim=0, reverse=False):
    """The results and then the gradient, as arrays."""
    x = leaf(array)
    results = as_tuple(getattr(ct, name)(x, dim, reverse=reverse))
    return [*map(to_numpy, results), ct.autograd.grad(results[0], x, ct.from_numpy(upstream))[0].numpy()]


def assert_all_same_bits(actual, expected, case):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same_bits(ours, theirs, case)


def exact_logcumsumexp(line, upstream):
    """The values, the gradient, and the gradient for `abs(upstream)`. The line's range must be below 700."""
    weights = np.exp(line.astype(np.longdouble) - line.max())
    totals = np.cumsum(weights)
    gradients = [weights * np.cumsum((g / totals)[::-1])[::-1] for g in (upstream, abs(upstream))]
    return line.max() + np.log(totals), *gradients


@pytest.mark.parametrize(
    ("values", "expected", "upstream", "gradient"),
    [
        ([0, 100], [0, 100], [1, 1], [1, 1]),
        ([-200, 0, 200, 199], [-200, 0, 200, 200.313262], [1, 1, 1, 1], [1, 1, 1.7310586, 0.2689414]),
        ([-INF, -INF, 0, 0], [-INF, -INF, 0, 0.693147], [0, 0, 1, 1], [0, 0, 1.5, 0.5]),
        ([-INF, -INF, 0, -INF], [-INF, -INF, 0, 0], [1, 1, 1, 1], [0, 0, 2, 0]),
        ([0, INF, 1], [0, INF, INF], [1, 1, 1], [1, 2, 0]),
        ([INF, 0, INF], [INF, INF, INF], [0, 0, 1], [0.5, 0, 0.5]),
        ([0, NAN, 1], [0, NAN, NAN], [1, 0, 0], [1, 0, 0]),
        ([0, NAN, 1], [0, NAN, NAN], [1, 1, 0], [NAN, NAN, 0]),
        ([3e8] * 4, [3e8, 3e8 + 0.7, 3e8 + 1.1, 3e8 + 1.4], [0, 0, 0, 1], [0.25] * 4),
        ([-3e38, 3e38], [-3e38, 3e38], [1, 1], [1, 1]),
    ],
)
def test_logcumsumexp_at_the_edges(target, values, expected, upstream, gradient):
    for dtype in FLOATS:
        for lines in (1, 17):
            x, y, g, dx = (np.tile(np.array([v], dtype).T, lines) for v in (values, expected, upstream, gradient))
            for step in (1, -1):
                ours = with_gradient("logcumsumexp", x[::step].copy(), g[::step].copy(), reverse=step < 0)
                assert_close(ours[0][::step], y, 3e-7, (dtype, lines, step))
                assert_close(ours[1][::step], dx, 3e-7, (dtype, lines, step))


def test_logcumsumexp_keeps_a_small_term_and_the_lowest_float(target):
    assert_within(ct.tensor([0.0, -30.0]).logcumsumexp(0), [0, np.exp(-30)], 2e-7 * np.exp(-30))
    lowest = np.finfo("float32").min
    assert_equal(ct.tensor([-INF, lowest, lowest]).logcumsumexp(0), [-INF, lowest, lowest])


@pytest.mark.parametrize("dim", [0, -1])
def test_logcumsumexp_without_dims_is_the_identity(target, dim):
    y, gradient = with_gradient("logcumsumexp", np.array(1.7, "float32"), np.array(3, "float32"), dim)
    assert_same_bits(y, np.float32(1.7))
    assert_same_bits(gradient, np.float32(3))


@pytest.mark.parametrize("shape", [(45, 65), (6, 6, 6, 6)])
def test_logcumsumexp_along_each_dim_has_the_values_and_gradients_of_float64(target, rng, shape):
    x, g = rng.standard_normal(shape).astype("float32"), uneven(shape, "float32")
    for dim in range(len(shape)):
        weights = np.exp(x.astype("float64"))
        totals = np.cumsum(weights, dim)
        y, gradient = with_gradient("logcumsumexp", x, g, dim)
        assert_close(y, np.log(totals), 4e-7, dim)
        assert_close(gradient, weights * REFERENCES["cumsum"](g / totals, dim, reverse=True), 6e-7, dim)


def test_logcumsumexp_of_many_zeros(target):
    assert_within(ct.zeros(2**20).logcumsumexp(0)[-1], 13.862944, 1e-6)


@pytest.mark.parametrize("kind", ["normal", "climbing", "falling", "offset"])
def test_logcumsumexp_loses_nothing_on_a_long_line(rng, kind):
    """A line that climbs slowly rescales its sum at every element."""
    noise, ramp = rng.standard_normal(2**18), np.linspace(0, 1, 2**18)
    x = {"normal": noise, "climbing": ramp, "falling": -ramp, "offset": noise + 1e6}[kind].astype("float32")
    g, eps = uneven(x.shape, "float32"), np.finfo("float32").eps
    expected, expected_gradient, magnitude = exact_logcumsumexp(x, g)
    y, gradient = with_gradient("logcumsumexp", x, g)
    assert_close(y, expected, 2 * eps)
    assert_within(gradient, expected_gradient, 6 * eps * magnitude)


def test_float32_sums_and_products_round_once(target, rng):
    bound = 0.501 * np.finfo("float32").eps
    for x, name in [(rng.random(2**18, "float32"), "cumsum"), (near_one(rng, (2**18,), "float32"), "cumprod")]:
        expected = REFERENCES[name](x.astype("float64"), 0)
        assert_within(getattr(ct, name)(ct.from_numpy(x), 0), expected, bound * abs(expected), name)
    assert_equal(ct.tensor([3e38, 3e38, -3e38]).cumsum(0), [3e38, INF, 3e38])
    assert_equal(ct.tensor([2.0**100, 2.0**100, 2.0**-100]).cumprod(0), [2.0**100, INF, 2.0**100])


@each_float
def test_a_sum_of_weights_never_falls_and_stands_still_at_zeros(rng, dtype):
    x = (np.exp(10 * rng.standard_normal(9999)) * rng.integers(0, 2, 9999)).astype(dtype)
    steps = np.diff(ct.from_numpy(x).cumsum(0).numpy())
    assert (steps >= 0).all()
    assert (steps[x[1:] == 0] == 0).all()


@pytest.mark.parametrize(
    ("values", "gradient"),
    [
        ([2, 0, 3], [1, 8, 0]),
        ([2, 0, 3, 0, 5], [1, 8, 0, 0, 0]),
        ([0, 0], [1, 0]),
        ([2.0**-100, 2.0**-100, 2.0**100, 2.0**100], [2.0**100, 2.0**100, 2.0**-100, 2.0**-100]),
        ([2, 0, 0] + [3e38] * 20, [1, 2] + [0] * 21),
    ],
)
def test_the_gradient_of_cumprod_at_zeros_and_beyond_float32(target, values, gradient):
    x = np.array(values, "float32")
    assert_equal(with_gradient("cumprod", x, np.ones_like(x))[1], gradient)


@pytest.mark.parametrize("name", ["cummax", "cummin"])
@each_direction
def test_extremes_choose_the_last_tie_and_the_last_nan(target, rng, name, reverse):
    for dtype in ("bool", "uint8", "int32", "int64", *FLOATS):
        for x in (few_values(rng, (40, 37), dtype), edges(rng, (40, 37), dtype)):
            for dim in (0, 1):
                ours = getattr(ct, name)(ct.from_numpy(x), dim, reverse=reverse)
                values, indices = REFERENCES[name](x, dim, reverse)
                assert_equal(ours.values, values, (dtype, dim))
                assert_same_bits(ours.indices, indices, (dtype, dim))


@pytest.mark.parametrize("name", ["cummax", "cummin"])
def test_extremes_at_the_edges_are_those_of_torch(torch, rng, name):
    x = edges(rng, (12, 50), "float32")
    assert_all_same_bits(getattr(ct, name)(ct.from_numpy(x), 0), getattr(torch, name)(torch.from_numpy(x), 0), name)


def test_an_infinite_gradient_reaches_only_its_own_extreme(target):
    x, g = np.array([1, 0, 2, 2], "float32"), np.array([1, 2, INF, NAN], "float32")
    assert_equal(with_gradient("cummax", x, g)[2], [3, 0, INF, NAN])


@each_scan
@each_float
@each_direction
def test_a_line_has_the_same_bits_alone_and_in_any_batch(rng, name, dtype, reverse):
    """The lengths lie around a block, a vector and a staged piece. One of the two layouts is scanned as columns."""
    usual = near_one if name == "cumprod" else anything
    for length, count in [(2, 300), (3, 35), (7, 17), (9, 9), (16, 3), (33, 18), (131, 33), (2065, 2), (4, 1100)]:
        for values in (usual, edges):
            x, g = values(rng, (length, count), dtype), values(rng, (length, count), dtype)
            x[::2], g[::2] = usual(rng, x[::2].shape, dtype), 0
            with ct.use_target("scalar"):
                expected = with_gradient(name, x, g, 0, reverse)
            if values is usual:
                assert_close(expected[0], as_tuple(REFERENCES[name](x.astype("float64"), 0, reverse))[0], 2e-7)
            for target in TARGETS:
                with ct.use_target(target):
                    case = (length, count, values, target)
                    assert_all_same_bits(with_gradient(name, x, g, 0, reverse), expected, case)
                    rows = with_gradient(name, x.T.copy(), g.T.copy(), 1, reverse)
                    assert_all_same_bits(rows, [y.T for y in expected], case)
                    for line in (0, count - 1):
                        alone = with_gradient(name, x[:, line], g[:, line], 0, reverse)
                        assert_all_same_bits(alone, [y[:, line] for y in expected], case)


@each_scan
@each_direction
def test_layouts_and_threads_change_no_bit(rng, name, reverse):
    x, g = near_one(rng, (150, 3, 310), "float32"), uneven((150, 3, 310), "float32")
    for i, layout in enumerate(ALL_LAYOUTS):
        arrays = layout(x), (transposed if i % 2 else layout)(g)
        for dim in range(3):
            with threads(1):
                expected = with_gradient(name, *map(contiguous, arrays), dim, reverse)
            with threads(3):
                assert_all_same_bits(with_gradient(name, *arrays, dim, reverse), expected, (layout, dim))


@pytest.mark.parametrize("name", ["cumprod", "logcumsumexp"])
@each_direction
def test_third_derivatives(rng, name, reverse):
    point, direction = anything(rng, (6,), "float64"), uneven((6,))
    point[2] = 0

    def derivatives(point):
        x = leaf(point)
        y, results = getattr(ct, name)(x, 0, reverse=reverse), []
        for _ in range(3):
            (y,) = ct.autograd.grad((y * y).sum(), x, create_graph=True)
            results.append(to_numpy(y))
        return results

    above, below = (derivatives(point + step * direction)[1] for step in (1e-6, -1e-6))
    assert_close(derivatives(point)[2] @ direction, (above @ above - below @ below) / 2e-6, 1e-6)


@each_scan
def test_a_hessian_product_under_a_constant_upstream_gradient_is_that_of_torch(torch, rng, name):
    point, products = near_one(rng, (5, 7), "float64"), []
    for library in (ct, torch):
        x = library.from_numpy(point).requires_grad_()
        y = as_tuple(getattr(library, name)(x * x, 1))[0]
        (gradient,) = library.autograd.grad(y.sum(), x, create_graph=True)
        products += library.autograd.grad(gradient, x, library.from_numpy(uneven(point.shape)))
    assert_close(*products, 1e-13)


@each_scan
@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
def test_half_precision_rounds_once(rng, name, dtype):
    x = ct.from_numpy(near_one(rng, (300, 20), "float32")).to(dtype).requires_grad_()
    wide = x.detach().float().requires_grad_()
    for dim in (0, 1):
        y, expected = (as_tuple(getattr(ct, name)(v, dim))[0] for v in (x, wide))
        gradient, expected_gradient = ct.autograd.grad([y.sum(), expected.sum()], [x, wide])
        assert y.dtype == gradient.dtype == dtype
        assert_same_bits(y.float(), expected.to(dtype).float())
        assert_close(gradient.float(), expected_gradient.to(dtype).float(), 2**-7)


def test_dtype_casts_the_input_first():
    assert_same_bits(ct.tensor([1.9, 1.9]).cumsum(0, dtype=ct.int32), np.array([1, 2], "int32"))
    assert_same_bits(ct.tensor([100, 100], dtype=ct.int8).cumsum(0), np.array([100, 200]))
    assert_same_bits(ct.tensor([100, 100]).cumsum(0, dtype=ct.int8), np.array([100, -56], "int8"))
    assert_same_bits(ct.tensor([2**53, 1]).cumsum(0), np.array([2**53, 2**53 + 1]))
    assert_same_bits(ct.tensor([3, 5]).cumprod(0, dtype=ct.float64), np.array([3.0, 15.0]))
    x = leaf([3.0, 5.0])
    x.cumprod(0, dtype=ct.float64).sum().backward()
    assert_same_bits(x.grad, np.array([6, 3], "float32"))
    assert not x.cumsum(0, dtype=ct.int64).requires_grad
    with pytest.raises(NotImplementedError, match=r"cumsum.*bool"):
        x.cumsum(0, dtype=ct.bool)


@each_scan
def test_arguments(name):
    x, scan = ct.tensor([[1.0, 3.0], [2.0, 0.5]]), getattr(ct, name)
    assert_all_same_bits(as_tuple(scan(x, axis=1)), as_tuple(scan(x, 1)), name)
    assert as_tuple(scan(x.T, 0))[0].is_contiguous()
    for arguments in ({"dim": 0, "axis": 0}, {"dim": 0, "reverse": 1}, {}):
        with pytest.raises(TypeError, match=name):
            scan(x, **arguments)
