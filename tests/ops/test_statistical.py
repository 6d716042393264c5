"""The special functions of statistics: their error bounds, their edges and their derivatives."""

import functools

import mpmath as mp
import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits, assert_within
from helpers.data import edge_values
from helpers.gradients import derivative
from helpers.running import on_each_target
from helpers.ulps import all_pairs, assert_within_ulps, by_mpmath, each_float, needs_long_double, neighbours

import ctensor as ct
from ctensor import special

INF, NAN = np.inf, np.nan


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x)


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def ndtri(p):
    if p > 1e-9:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)), tol=1e-60)


def bessel(order, scaled):
    return lambda x: mp.sign(x) ** order * mp.besseli(order, abs(x)) * mp.exp(-abs(x) * scaled)


def zeta(s, q):
    with mp.extraprec(max(0, int(s * mp.log(abs(q), 2)))):  # mpmath's error is absolute
        return mp.zeta(s, q).real


def lower_gamma(a, x):
    return x**a * mp.exp(-x) * mp.rgamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def upper_gamma(a, x):
    with mp.extraprec(40 + int(2 * max(0, x - a - a * mp.log(x / a)))):  # as many bits as cancel
        return 1 - lower_gamma(a, x)


BESSEL_POINTS = [(-8, 8), (0, 40), (0, 720)], [1e-30, 7, 91.9, 713.9, 1e30]
# The reference, the bound, ranges to draw from, and points that are taken with their neighbours, on both sides of 0.
UNARY = {
    "erfcx": (erfcx, 4, [(-1, 1), (-27, 30)], [1e-30, 9.38, 26.62, 1e9]),
    "erfinv": (mp.erfinv, 4, [(-0.9999, 0.9999), (0.998, 0.9999999)], [1e-30, 1 - 2**-10, 1 - 2**-22]),
    "ndtr": (mp.ncdf, 4, [(-2, 2), (-14, 6), (-39, 9)], [1e-30, 0.625, 14.5, 38.7]),
    "log_ndtr": (log_ndtr, 6, [(-2, 2), (-40, 40)], [1e-30, 1e9]),
    "entr": (lambda x: -x * mp.log(x), 2, [(0.5, 2), (0, 1e30)], []),
    "sinc": (mp.sincpi, 4, [(-1, 1), (-20, 20), (0, 1e6)], [1e-30, 0.5, 1.5, 1000.5]),
    "i0": (bessel(0, False), 5, *BESSEL_POINTS),
    "i0e": (bessel(0, True), 5, *BESSEL_POINTS),
    "i1": (bessel(1, False), 5, *BESSEL_POINTS),
    "i1e": (bessel(1, True), 5, *BESSEL_POINTS),
}
IN_OWN_PRECISION = ("erfinv", "ndtr", "entr", "sinc")
BINARY = {
    "xlog1py": special.xlog1py,
    "zeta": special.zeta,
    "igamma": ct.igamma,
    "igammac": ct.igammac,
    "density": lambda a, x: derivative(functools.partial(ct.igamma, a), 1)(x),
}


def rounded_from_float64(bound, dtype):
    return bound if dtype == "float64" else 0.501


@needs_long_double
@each_float
@pytest.mark.parametrize("name", UNARY)
def test_the_error_bounds_of_the_functions_of_one_operand(name, dtype, rng):
    exact, bound, ranges, seams = UNARY[name]
    x = np.concatenate([neighbours(seams, dtype), *(rng.uniform(*limits, 40) for limits in ranges)]).astype(dtype)
    bound = bound if name in IN_OWN_PRECISION else rounded_from_float64(bound, dtype)
    assert_within_ulps(getattr(special, name), by_mpmath(exact), [x], bound, np.finfo(dtype).tiny)


@needs_long_double
@each_float
def test_ndtri_is_accurate_down_to_the_least_subnormal(dtype, rng):
    info = np.finfo(dtype)
    tail = info.smallest_subnormal ** rng.uniform(0, 1, 15)
    seams = abs(neighbours([0.25, 0.5, 2**-11, 1 - 2**-11], dtype))
    p = np.concatenate([rng.uniform(0, 1, 40), tail, seams, [info.smallest_subnormal, 1 - info.epsneg]]).astype(dtype)
    assert_within_ulps(special.ndtri, by_mpmath(ndtri), [p], 4)


@needs_long_double
@each_float
def test_xlog1py_is_accurate_for_a_tiny_second_operand(dtype, rng):
    operands = rng.uniform(-9, 9, 200), rng.choice([-0.01, 1], 200) * 2 ** rng.uniform(-60, 6, 200)
    assert_within_ulps(special.xlog1py, lambda x, y: x * np.log1p(y), [x.astype(dtype) for x in operands], 3)


@needs_long_double
@each_float
@pytest.mark.parametrize("order", [2, 5, 22, 23, 200])
def test_polygamma_is_accurate_where_its_factorial_or_its_power_overflows(order, dtype, rng):
    x = np.concatenate([2 ** rng.uniform(-5, 12, 12), order * rng.uniform(0.3, 0.5, 4), [1e17]]).astype(dtype)
    exact = by_mpmath(functools.partial(mp.psi, order))
    bound = rounded_from_float64(6, dtype)
    assert_within_ulps(functools.partial(ct.polygamma, order), exact, [x], bound, np.finfo(dtype).tiny)


@needs_long_double
@each_float
def test_zeta_is_accurate_beside_its_pole_and_on_the_left(dtype, rng):
    s = [*(1 + 2 ** rng.uniform(-20, 5, 30)), 1.5, 2, 4, 3, 3, 30]
    q = [*2 ** rng.uniform(-8, 12, 30), 1e30, -0.3, -17.75, -2.1, -4.5, -1e-1]
    operands = np.array([s, q], dtype)
    assert_within_ulps(special.zeta, by_mpmath(zeta), operands, rounded_from_float64(6, dtype), np.finfo(dtype).tiny)


def test_zeta_takes_no_longer_far_on_the_left():
    result = special.zeta(2, ct.tensor([-1e15 - 0.5], dtype=ct.float64))
    assert_within(result, np.array([np.pi**2]), 1e-14)


@needs_long_double
@each_float
@pytest.mark.parametrize(("function", "exact"), [(ct.igamma, lower_gamma), (ct.igammac, upper_gamma)])
def test_both_tails_of_the_incomplete_gamma_function_are_accurate(function, exact, dtype, rng):
    shapes = 2 ** rng.uniform(0, 14, 40)
    pairs = [
        (shapes, shapes * np.exp(rng.normal(size=40) * np.tile([1, 6], 20) / np.sqrt(shapes + 9))),
        (2 ** rng.uniform(-30, 5, 40), 2 ** rng.uniform(-12, 8, 40)),
        all_pairs([0.5, 0.999, 1, 3.6, 3.7, 11.999, 12, 28.2, 28.4]),  # where one expansion gives way to another
    ]
    operands = np.concatenate(pairs, 1).astype(dtype)
    assert_within_ulps(function, by_mpmath(exact), operands, rounded_from_float64(10, dtype), np.finfo(dtype).tiny)


@pytest.mark.parametrize("a", [2.0**60, 2.0**100])
def test_the_gamma_distribution_of_a_huge_shape_is_normal(a):
    z = ct.arange(-6, 7, dtype=ct.float64)
    expected = special.ndtr(z).numpy()
    assert_within(ct.igamma(z.new_tensor(a), a + z * a**0.5), expected, expected * (100 * a**-0.5 + 1e-14))


@each_float
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("erfcx", [INF, None, 1, 1, None, 0, NAN]),
        ("erfinv", [NAN, -INF, -0.0, 0, INF, NAN, NAN]),
        ("ndtr", [0, None, 0.5, 0.5, None, 1, NAN]),
        ("log_ndtr", [-INF, None, None, None, None, -0.0, NAN]),
        ("ndtri", [NAN, NAN, -INF, -INF, INF, NAN, NAN]),
        ("entr", [-INF, -INF, 0, 0, 0, -INF, NAN]),
        ("sinc", [0, 0, 1, 1, 0, 0, NAN]),
        ("i0", [INF, None, 1, 1, None, INF, NAN]),
        ("i0e", [0, None, 1, 1, None, 0, NAN]),
        ("i1", [-INF, None, -0.0, 0, None, INF, NAN]),
        ("i1e", [-0.0, None, -0.0, 0, None, 0, NAN]),
    ],
)
def test_zeros_ones_infinities_and_nan(name, expected, dtype, target):
    points = [(x, y) for x, y in zip([-INF, -1, -0.0, 0, 1, INF, NAN], expected, strict=True) if y is not None]
    x, y = np.array(points, dtype).T
    assert_same_bits(getattr(special, name)(ct.tensor(x)), y)


@each_float
def test_the_edges_of_the_functions_of_two_operands(dtype, target):
    undefined = [(0, 0, NAN), (INF, INF, NAN), (-1, 2, NAN), (2, -1, NAN), (NAN, 0, NAN), (0, NAN, NAN)]
    limits = [(0, 2, 1), (2, 0, 0), (INF, 2, 0), (2, INF, 1), (3e38, 1, 0), (1, 3e38, 1), (3e38, 3e38, 0.5)]
    a, x, lower = ct.tensor(np.array(undefined + limits, dtype)).unbind(1)
    assert_equal(ct.igamma(a, x), lower.numpy())
    assert_equal(ct.igammac(a, x), 1 - lower.numpy())
    undefined = [(0.5, 2, NAN), (2.5, -0.5, NAN), (NAN, 0, NAN), (2, NAN, NAN)]
    limits = [(1, 2, INF), (2, 0, INF), (2.5, -3, INF), (2, INF, 0), (INF, 2, 0), (INF, 1, 1), (INF, 0.5, INF)]
    s, q, expected = np.array(undefined + limits, dtype).T
    assert_equal(special.zeta(ct.tensor(s), ct.tensor(q)), expected)
    assert_equal(special.xlog1py(0, ct.tensor(np.array([-2, -1, INF, NAN], dtype))), [0, 0, 0, NAN])


@each_float
@pytest.mark.parametrize("name", [*UNARY, "ndtri", *BINARY])
def test_neither_the_target_nor_the_neighbours_change_any_bit(name, dtype, rng):
    function = BINARY.get(name) or getattr(special, name)
    values = np.concatenate([edge_values(dtype), rng.uniform(-1, 1, 8), 2 ** rng.uniform(-3, 7, 12)]).astype(dtype)
    operands = all_pairs(values) if name in BINARY else [values]
    order = rng.permutation(len(operands[0]))
    with ct.use_target("scalar"):
        alone = function(*map(ct.tensor, operands)).numpy()
    for target, result in on_each_target(lambda: function(*(ct.tensor(x[order]) for x in operands))).items():
        assert_same_bits(result, alone[order], target)


@pytest.mark.parametrize("function", [special.zeta, ct.igamma, ct.igammac])
def test_no_positive_operands_give_nan(function):
    a, x = map(ct.tensor, all_pairs([5e-324, 1e-308, 1e-150, 0.5, 1 + 1e-15, 12, 1e17, 1e150, 1e305, 1.797e308]))
    shape = 1 + a if function is special.zeta else a
    assert (function(shape, x) >= 0).all()
    assert not derivative(functools.partial(function, shape), 1)(x).isnan().any()


DERIVATIVES = {
    "erfcx": (special.erfcx, erfcx, [-3, 0, 0.5, 30]),
    "erfinv": (ct.erfinv, mp.erfinv, [-0.99, 0, 0.3]),
    "ndtr": (special.ndtr, mp.ncdf, [-9, 0, 2]),
    "ndtri": (special.ndtri, ndtri, [1e-3, 0.5, 0.9]),
    "log_ndtr": (special.log_ndtr, log_ndtr, [-30, -1, 0, 5]),
    "sinc": (ct.sinc, mp.sincpi, [0, 1e-4, -0.24, 0.26, 1000.25]),
    "i0": (ct.i0, functools.partial(mp.besseli, 0), [0, 1e-4, -0.24, 0.26, 20]),
    "i1": (special.i1, functools.partial(mp.besseli, 1), [0, 1e-4, -0.24, 0.26, 20]),
    "i0e": (special.i0e, bessel(0, True), [1e-4, -0.3, 5, 30]),
    "i1e": (special.i1e, bessel(1, True), [1e-4, -0.3, 5, 30]),
    "zeta": (functools.partial(special.zeta, 2.5), functools.partial(mp.zeta, 2.5), [0.1, 7]),
    "igamma": (lambda x: ct.igamma(x.new_tensor(3), x), functools.partial(lower_gamma, 3), [0, 0.5, 9]),
}


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("name", DERIVATIVES)
def test_the_derivatives(name, order):
    function, exact, x = DERIVATIVES[name]
    with mp.workprec(100):
        expected = np.array([float(mp.diff(exact, point, order, h=2**-60)) for point in x])
    actual = derivative(function, order)(ct.tensor(x, dtype=ct.float64))
    assert_within(actual, expected, 1e-17 * 1000**order * abs(expected) + 1e-30)


@pytest.mark.parametrize(
    ("function", "order", "x", "expected"),
    [
        (special.erfcx, 1, 1e10, -(np.pi**-0.5) * 1e-20),
        (special.log_ndtr, 1, -1e10, 1e10),
        (special.log_ndtr, 2, -1e10, -1),
        (special.i0e, 1, 1e10, -((8 * np.pi) ** -0.5) * 1e-15),
        (special.i1e, 1, 1e10, -((8 * np.pi) ** -0.5) * 1e-15),
    ],
)
def test_derivatives_whose_usual_formulas_cancel(function, order, x, expected):
    assert derivative(function, order)(ct.tensor(x)).item() == pytest.approx(expected, rel=5e-7, abs=0)


@pytest.mark.parametrize("function", [special.zeta, ct.igamma, ct.igammac])
def test_a_gradient_in_the_first_operand_is_refused(function):
    with pytest.raises(NotImplementedError, match="first operand"):
        function(ct.tensor(2.0, requires_grad=True), ct.tensor(1.0)).backward()


def test_mvlgamma_keeps_names():
    assert ct.full((2, 3), 4.0, names=("a", None)).mvlgamma(2).names == ("a", None)
