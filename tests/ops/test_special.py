"""The error function, the gamma function and GELU: their error bounds, their edges and their derivatives."""

import functools

import mpmath as mp
import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within
from helpers.data import edge_values
from helpers.gradients import derivative, gradient_of_sum, leaf
from helpers.ulps import any_bits, assert_within_ulps, by_mpmath, each_float, needs_long_double, neighbours

import ctensor as ct
from ctensor.nn.functional import gelu

INF, NAN = np.inf, np.nan
gelu_tanh = functools.partial(gelu, approximate="tanh")
each_gelu = pytest.mark.parametrize("function", [gelu, gelu_tanh], ids=["gelu", "gelu_tanh"])


def exact_gelu(x):
    return x * mp.ncdf(x)


def exact_gelu_tanh(x):
    return x / (1 + mp.exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


@needs_long_double
@each_float
@pytest.mark.parametrize(
    ("function", "exact", "bound"),
    [(ct.erf, mp.erf, 2), (ct.erfc, mp.erfc, 4), (gelu, exact_gelu, 4), (gelu_tanh, exact_gelu_tanh, 4)],
    ids=["erf", "erfc", "gelu", "gelu_tanh"],
)
def test_the_error_bounds_of_erf_and_gelu_hold_until_they_underflow(function, exact, bound, dtype, rng):
    seams = neighbours([np.finfo(dtype).tiny, 0.5, 1, 4, 6, 10.1, 11, 14.5, 22, 27.3, 38.7], dtype)
    small = rng.choice([-1, 1], 100) * 2 ** rng.uniform(-40, 0, 100)
    x = np.concatenate([seams, small, *(rng.uniform(-limit, limit, 200) for limit in (2, 15, 40))]).astype(dtype)
    assert_within_ulps(function, by_mpmath(exact), [x], bound, np.finfo(dtype).tiny)


GAMMAS = {"lgamma": lambda x: mp.loggamma(x).real, "digamma": mp.digamma}


@needs_long_double
@each_float
@pytest.mark.parametrize("name", GAMMAS)
def test_the_gamma_functions_keep_a_relative_bound_on_the_right_even_at_their_zeros(name, dtype, rng):
    seams = neighbours([0.5, 1, 1.4616321449683623, 1.5, 2, 2.5, 7.5], dtype)
    x = np.concatenate([seams, any_bits(rng, dtype, 100), rng.uniform(0, 3, 200), rng.uniform(0, 30, 200)])
    x = abs(x[np.isfinite(x)]).astype(dtype)
    assert_within_ulps(getattr(ct, name), by_mpmath(GAMMAS[name]), [x], 4)


@needs_long_double
@each_float
@pytest.mark.parametrize("name", GAMMAS)
def test_the_gamma_functions_keep_an_absolute_bound_on_the_left(name, dtype, rng):
    beside_poles = neighbours([0.5, *range(1, 20)], dtype)
    x = np.concatenate([beside_poles[:100], rng.uniform(0, 10, 200), 2 ** rng.uniform(-30, 22, 100)])
    x = -abs(x).astype(dtype)
    assert_within_ulps(getattr(ct, name), by_mpmath(GAMMAS[name]), [x[x != x.round()]], 4, floor=16)


@each_float
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (ct.erf, [-1, -1, -0.0, 0, 1, NAN]),
        (ct.erfc, [2, 2, 1, 1, 0, NAN]),
        (ct.lgamma, [INF, INF, INF, INF, INF, NAN]),
        (ct.digamma, [NAN, NAN, INF, -INF, INF, NAN]),
        (gelu, [-0.0, -0.0, -0.0, 0, INF, NAN]),
        (gelu_tanh, [-0.0, -0.0, -0.0, 0, INF, NAN]),
    ],
)
def test_zeros_infinities_and_nan(function, expected, dtype, target):
    x = np.array([-INF, np.finfo(dtype).min, -0.0, 0, INF, NAN], dtype)
    assert_same_bits(function(ct.tensor(x)), np.array(expected, dtype))


def test_the_poles_and_the_exact_zeros_of_the_gamma_functions(target):
    poles = -ct.tensor([1.0, 2, 7, 8, 100, 2**23, 1e30])
    assert_equal(poles.lgamma(), [INF] * 7)
    assert_equal(poles.digamma(), [NAN] * 7)
    assert_same_bits(ct.tensor([1.0, 2.0]).lgamma(), np.zeros(2, np.float32))


@each_float
@pytest.mark.parametrize("function", [ct.lgamma, ct.digamma, derivative(ct.digamma, 1)])
def test_the_branches_that_neighbours_take_change_no_bits(function, dtype, target, rng):
    x = np.concatenate([rng.uniform(-12, 12, 500), edge_values(dtype)]).astype(dtype)
    order = x.argsort()
    assert_same_bits(function(ct.tensor(x[order])), function(ct.tensor(x)).numpy()[order])


@each_float
@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_derivatives_of_digamma(order, dtype, rng):
    x = np.concatenate([rng.uniform(-6, 6, 30), [-1e-5, 1e-5, 0.5, 1, 2, 30, 1e4]]).astype(dtype)
    exact = by_mpmath(functools.partial(mp.psi, order))(x).astype(np.float64)
    scale = np.where(x < 0, np.maximum(abs(exact), 30), abs(exact))
    assert_within(derivative(ct.digamma, order)(ct.tensor(x)), exact, 16 * np.finfo(dtype).eps * scale)


@each_float
@pytest.mark.parametrize(("function", "exact"), [(gelu, exact_gelu), (gelu_tanh, exact_gelu_tanh)])
def test_the_slope_of_gelu_is_accurate_in_its_tail_too(function, exact, dtype, target):
    x = np.linspace(-9, 5, 57).astype(dtype)
    slope = by_mpmath(functools.partial(mp.diff, exact))(x).astype(np.float64)
    scale = np.where(x < -2, 4 * abs(slope), 1)
    assert_within(derivative(function, 1)(ct.tensor(x)), slope, 1.5 * np.finfo(dtype).eps * scale)


@each_gelu
def test_the_derivatives_of_gelu_reach_their_limits(function, target):
    far = [-INF, -1e30, 1e30, INF, NAN]
    assert_equal(gradient_of_sum(function, far), [0, 0, 1, 1, NAN])
    assert_equal(derivative(function, 2)(leaf(far)), [0, 0, 0, 0, NAN])


def test_the_derivatives_of_erf_reach_their_limits(target):
    for order in (1, 2):
        assert_equal(derivative(ct.erf, order)(leaf([-INF, -1e30, 1e30, INF])), [0] * 4)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
def test_storage_dtypes_compute_in_float32_and_round_once(dtype):
    x = ct.linspace(0.1, 0.9, 19).to(dtype)
    circular = [ct.sin, ct.cos, ct.tan, ct.asin, ct.acos, ct.atan, lambda x: ct.atan2(x, x.detach() * 0 - 1)]
    for function in [*circular, ct.erf, ct.erfc, ct.lgamma, ct.digamma, gelu, gelu_tanh]:
        assert function(x).dtype == dtype
        assert_same_bits(function(x).float(), function(x.float()).to(dtype).float())
        assert_close(derivative(function, 1)(x.clone()).float(), derivative(function, 1)(x.float()).numpy(), 0.02)
