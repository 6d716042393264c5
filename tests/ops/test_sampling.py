"""Gamma, Poisson, binomial and von Mises draws."""

import math

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import ctensor as ct
from ctensor._ops.sampling import LOG_GAMMA_SLOPE, log_standard_gamma, von_mises

COUNT = 100_000


def full(value, count=COUNT):
    ct.manual_seed(0)
    return ct.full((count,), value, dtype=ct.float64)


def assert_uniform(levels):
    counts = np.histogram(levels, [0, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 1])
    assert counts[0].sum() == len(levels)
    assert stats.chisquare(counts[0], np.diff(counts[1]) * len(levels)).pvalue > 1e-3


def assert_counts_fit(counts, reference):
    """A uniform point within each count's step of the cdf is uniform."""
    values, where = np.unique(counts.numpy(), return_inverse=True)
    below, upto = reference.cdf(values - 1)[where], reference.cdf(values)[where]
    assert_uniform(below + (upto - below) * np.random.default_rng(0).random(len(where)))


@pytest.mark.parametrize("shape", [0.02, 0.5, 1, 1.5, 7, 300, 1e5])
def test_gamma(shape):
    assert_uniform(special.gammainc(shape, log_standard_gamma(full(shape)).exp().numpy()))


def test_extreme_shapes_and_means():
    assert_uniform((log_standard_gamma(full(1e-30)) * 1e-30).exp().numpy())
    assert_uniform(special.ndtr(((log_standard_gamma(full(1e18)) - math.log(1e18)) * 1e9).numpy()))
    assert_uniform(special.ndtr(((ct.poisson(full(1e20)) - 1e20) / 1e10).numpy()))
    assert_uniform(special.ndtr(((ct.binomial(full(4e18), full(0.5)) - 2e18) / 1e9).numpy()))


@pytest.mark.parametrize("rate", [0.01, 1, 9.99, 10, 14.5, 200, 1e5])
def test_poisson(rate):
    assert_counts_fit(ct.poisson(full(rate)), stats.poisson(rate))


@pytest.mark.parametrize(
    ("count", "chance"), [(1, 0.3), (19, 0.5), (20, 0.5), (50, 0.9), (101, 0.1), (1000, 0.7), (1e6, 2e-6), (1e6, 0.4)]
)
def test_binomial(count, chance):
    assert_counts_fit(ct.binomial(full(count), full(chance)), stats.binom(count, chance))


@pytest.mark.parametrize("kappa", [1e-9, 0.7, 20])
def test_von_mises(kappa):
    assert_uniform(stats.vonmises(kappa).cdf(von_mises(full(kappa, 30_000)).numpy()))


def test_the_ends_of_the_ranges():
    assert ct.poisson(ct.tensor([0, math.inf, 1e300], dtype=ct.float64)).tolist() == [0, math.inf, 1e300]
    assert ct.binomial(ct.tensor([0.0, 7, 7]), ct.tensor([0.5, 0, 1])).tolist() == [0, 0, 7]
    assert log_standard_gamma(ct.tensor([0, -1, math.nan])).isnan().all()
    assert log_standard_gamma(ct.tensor(math.inf)) == math.inf
    assert ct.poisson(ct.ones(0, 3, dtype=ct.float16)).dtype is ct.float16


@pytest.mark.parametrize("bad", [-1.0, math.nan])
def test_invalid_parameters_draw_nothing(bad):
    state, good, wrong = ct.get_rng_state(), ct.ones(2), ct.tensor([1, bad])
    for draw, arguments in [(ct.poisson, [wrong]), (ct.binomial, [wrong, good]), (ct.binomial, [good, wrong])]:
        with pytest.raises(RuntimeError, match=draw.__name__):
            draw(*arguments)
    with pytest.raises(RuntimeError, match="whole number"):
        ct.binomial(good / 2, good)
    assert ct.equal(ct.get_rng_state(), state)


DRAWS = [ct.poisson, log_standard_gamma, von_mises, lambda x: ct.binomial(x.ceil(), x.sin().abs())]


@pytest.mark.parametrize("draw", DRAWS)
def test_an_element_depends_on_the_seed_and_its_place_alone(draw, target):
    x = ct.from_numpy(np.random.default_rng(0).lognormal(2, 3, (67, 53)))

    def seeded(parameters):
        ct.manual_seed(3)
        return draw(parameters)

    with ct.devectorize():
        expected = seeded(x)
    assert ct.equal(seeded(x), expected)
    assert ct.equal(seeded(x.t().contiguous().t()), expected)
    assert ct.equal(seeded(x.where(x > 9, 1e4))[x > 9], expected[x > 9])


@pytest.mark.parametrize("draw", DRAWS)
def test_modes(draw):
    x = ct.linspace(1, 400, 60).view(3, 20)
    results = []
    for function in (draw, ct.compile(draw), ct.vmap(draw, randomness="different")):
        ct.manual_seed(1)
        results.append(function(x))
    assert all(ct.equal(result, results[0]) for result in results)
    same = ct.vmap(draw, randomness="same")(x[:1].expand(2, -1))
    assert ct.equal(same[0], same[1])
    state = ct.get_rng_state()
    assert draw(x.to("meta")).shape == x.shape
    assert ct.equal(ct.get_rng_state(), state)


def test_a_generator_of_its_own():
    first, second = (ct.poisson(ct.full((50,), 30.0), ct.Generator().manual_seed(5)) for _ in range(2))
    assert ct.equal(first, second)


@pytest.mark.parametrize("shape", [0.05, 0.9, 3, 49.9, 50, 1000])
def test_the_slope_of_a_gamma_quantile(shape):
    for level in (1e-6, 0.05, 0.5, 0.95, 1 - 1e-6):
        x = special.gammaincinv(shape, level)
        with mpmath.workdps(30):
            rise = mpmath.diff(lambda a, x=x: mpmath.gammainc(a, 0, x, regularized=True), shape)
            expected = -rise / mpmath.exp(shape * mpmath.log(x) - x - mpmath.loggamma(shape))
        found = LOG_GAMMA_SLOPE(full(shape, 1), full(math.log(x), 1)).item()
        assert found == pytest.approx(float(expected), rel=1e-8)


def test_two_derivatives_of_a_gamma_draw():
    shape = ct.tensor([0.3, 2, 40, 50, 500], dtype=ct.float64, requires_grad=True)
    ct.manual_seed(0)
    x = log_standard_gamma(shape).exp()
    (first,) = ct.autograd.grad(x.sum(), shape, create_graph=True)
    (second,) = ct.autograd.grad(first.sum(), shape)
    a = shape.detach().numpy()
    level, step = special.gammainc(a, x.detach().numpy()), a * 1e-3
    low, middle, high = (special.gammaincinv(a + k * step, level) for k in (-1, 0, 1))
    np.testing.assert_allclose(first.detach(), (high - low) / (2 * step), rtol=1e-4)
    np.testing.assert_allclose(second, (high - 2 * middle + low) / step**2, rtol=1e-3, atol=1e-8)
