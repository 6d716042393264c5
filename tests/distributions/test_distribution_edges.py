"""Narrow and mixed dtypes, huge parameters, and arguments that have no meaning."""

from math import e, inf, log, pi

import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ctensor as ct
from ctensor import distributions as D, tensor as t
from ctensor.distributions.utils import _log_beta


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
@pytest.mark.parametrize("family", [D.Normal, D.Laplace, D.Cauchy, D.Gumbel, D.Weibull])
def test_16_bit_results_are_rounded_once(family, dtype):
    a, b, x = (ct.rand(3, 50) + 0.5).to(dtype)
    for name in ("log_prob", "cdf"):
        found = getattr(family(a, b), name)(x)
        assert found.dtype == dtype
        assert found.equal(getattr(family(a.double(), b.double()), name)(x.double()).to(dtype))


def test_results_that_fit_do_not_overflow_on_the_way():
    zero, one, far = t([0.0, 1, 300]).half()
    assert D.Normal(zero, one).log_prob(far).item() == pytest.approx(-45000, rel=1e-3)
    assert D.Normal(0, 1).log_prob(t(2e19)).item() == pytest.approx(-2e38, rel=1e-6)
    assert D.kl_divergence(D.Normal(zero, far), D.Normal(zero, one)).item() == pytest.approx(45000, rel=1e-3)
    assert D.Categorical(ct.full((256,), 300.0).half()).probs.tolist() == [1 / 256] * 256
    assert D.AffineTransform(0, 1e-8).log_abs_det_jacobian(one, one).item() == pytest.approx(log(1e-8), rel=1e-3)


@pytest.mark.parametrize("size", [1e9, 1e12, 1e20])
def test_limits_at_huge_parameters(size):
    assert D.StudentT(size).log_prob(t(1.0)).item() == pytest.approx(stats.norm.logpdf(1), rel=1e-6)
    assert D.StudentT(size).entropy().item() == pytest.approx(log(2 * pi * e) / 2, rel=1e-6)
    counts = D.NegativeBinomial(size, 2 / size)
    assert counts.log_prob(t(3.0)).item() == pytest.approx(stats.poisson(2).logpmf(3), rel=1e-6)
    assert D.Beta(size, 1).log_prob(t(1.0)).item() == pytest.approx(log(size), rel=1e-6)


@pytest.mark.parametrize("pair", [(0.5, 9999.0), (0.5, 10001.0), (2e4, 3.0), (2e4, 2e4), (2.0, 2.0), (1e-30, 1e-30)])
def test_the_log_of_beta_and_its_slopes_on_both_sides_of_its_series(pair):
    x = t(pair, dtype=ct.float64)
    assert _log_beta(*x).item() == pytest.approx(special.betaln(*pair), rel=1e-11)
    slopes = ct.func.grad(lambda x: _log_beta(*x))(x)
    assert_allclose(slopes, special.psi(pair) - special.psi(sum(pair)), rtol=1e-9)


def test_integer_parameters_keep_the_precision_of_the_others():
    assert D.Binomial(t([2**24 + 1]), t(0.5, dtype=ct.float64)).total_count.item() == 2**24 + 1
    assert D.Binomial(t([2049]), t(0.5).half()).total_count.item() == 2049


def test_expand_keeps_a_size_of_minus_one():
    assert D.Gamma(ct.ones(3), 1).expand((2, -1)).sample().shape == (2, 3)


def test_transforms_of_other_shapes_are_unequal():
    assert D.AffineTransform(ct.zeros(2), 1) != D.AffineTransform(ct.zeros(3), 1)


def test_a_weibull_cdf_starts_at_zero():
    assert D.Weibull(1.0, 2.0).cdf(t(0.0)) == 0


@pytest.mark.parametrize(
    ("error", "words", "misuse"),
    [
        (ValueError, "all -inf", lambda: D.Categorical(logits=t([[0, -inf], [-inf, -inf]]))),
        (ValueError, "total_count", lambda: D.Multinomial(-1, t([0.5, 0.5]))),
        (ValueError, "Pareto: the value", lambda: D.Pareto(1.0, 2.0).cdf(t(0.5))),
        (ValueError, "Weibull: the value", lambda: D.Weibull(1.0, 2.0).cdf(t(-1.0))),
        (ValueError, "Kumaraswamy: the value", lambda: D.Kumaraswamy(1.0, 2.0).cdf(t(2.0))),
        (NotImplementedError, "must be real", lambda: D.Normal(t(1j), 1.0)),
        (ValueError, "event shapes", lambda: D.kl_divergence(D.Dirichlet(ct.ones(1)), D.Dirichlet(ct.ones(3)))),
        (RuntimeError, "categories", lambda: D.kl_divergence(D.Categorical(ct.ones(1)), D.Categorical(ct.ones(3)))),
        (AssertionError, "lengths", lambda: D.CatTransform([D.ExpTransform()], lengths=[1, 2])),
        (AssertionError, "negative", lambda: D.IndependentTransform(D.ExpTransform(), -1)),
    ],
)
def test_what_has_no_meaning_is_refused(error, words, misuse):
    with pytest.raises(error, match=words):
        misuse()
