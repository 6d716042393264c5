"""Densities, statistics and samples, against SciPy and PyTorch."""

import copy
import inspect
import math
import pickle
import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from helpers.distributions import ALL, CHANCES, CONTINUOUS, COVARIANCE, DISCRETE, MULTIVARIATE, OTHERS, offered
from numpy.testing import assert_allclose
from scipy import special, stats

import ctensor as ct
from ctensor import distributions as D

LEVELS = np.array([1e-4, 0.03, 0.3, 0.5, 0.8, 0.999])
COUNT = 10_000
inf, t = math.inf, ct.tensor


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


@pytest.fixture(autouse=True)
def _seed():
    ct.manual_seed(0)


def assert_mean(values, expected):
    """Within 4.5 standard errors."""
    values = values.detach().double()
    assert ((values.mean(0) - expected).abs() <= 4.5 * values.std(0) / len(values) ** 0.5 + 1e-9).all()


@each(CONTINUOUS + DISCRETE)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-5)])
def test_numbers_against_scipy(case, dtype, tolerance):
    ours, theirs = case.make(dtype=dtype), case.reference
    levels, points = (t(x, dtype=getattr(ct, dtype)) for x in (LEVELS, theirs.ppf(LEVELS)))
    exact = points.double().numpy()
    found = {
        "log_prob": (ours.log_prob(points), (theirs.logpmf if case in DISCRETE else theirs.logpdf)(exact)),
        "cdf": (offered(ours, "cdf", points), theirs.cdf(exact)),
        "icdf": (offered(ours, "icdf", levels), theirs.ppf(levels.double().numpy())),
        "entropy": (offered(ours, "entropy"), theirs.entropy()),
        "mean": (ours.mean, theirs.mean()),
    }
    if case.name == "VonMises":
        found["variance"] = ours.variance, 1 - special.i1(2.5) / special.i0(2.5)
    elif case.name == "ContinuousBernoulli":  # SciPy's closed form cancels
        found["variance"] = ours.variance, theirs.expect(lambda x: (x - 0.5) ** 2) - (theirs.mean() - 0.5) ** 2
    elif case.name != "Cauchy":
        found |= {"variance": (ours.variance, theirs.var()), "stddev": (ours.stddev, theirs.std())}
    for name, (value, expected) in found.items():
        if value is not None:
            assert value.dtype is points.dtype, name
            assert_allclose(value, expected, rtol=tolerance, atol=tolerance / 10, err_msg=name)
    mode = offered(ours, "mode")
    if mode is not None and not mode.isnan():
        assert (ours.log_prob(mode) >= ours.log_prob(points) - tolerance).all()


@each(CONTINUOUS + DISCRETE)
def test_samples_of_numbers_fit(case):
    samples = case.make(dtype="float32").sample((COUNT,)).double().numpy()
    levels = case.reference.cdf(samples)
    if case in DISCRETE:
        levels -= case.reference.pmf(samples) * np.random.default_rng(0).random(COUNT)
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


@each(MULTIVARIATE)
def test_vectors_and_matrices_against_scipy(case):
    ours, theirs = case.make(), case.reference
    samples = ours.sample((COUNT,))
    density = getattr(theirs, "logpdf", None) or theirs.logpmf
    assert_allclose(ours.log_prob(samples[:5]), [density(x) for x in samples[:5].numpy()], rtol=1e-9)
    assert_allclose(ours.entropy(), theirs.entropy(), rtol=1e-9)
    assert_mean(samples, ours.mean)
    assert_mean((samples - ours.mean).square(), ours.variance)
    assert_mean(-ours.log_prob(samples), ours.entropy())
    if hasattr(ours, "scale_tril"):
        covariance = COVARIANCE if case.name == "Wishart" else theirs.cov
        assert_allclose(ours.covariance_matrix, covariance, atol=1e-12)
        assert_allclose(ours.precision_matrix, np.linalg.inv(covariance), atol=1e-12)
        assert_allclose(ours.scale_tril, np.linalg.cholesky(covariance), atol=1e-12)


def scores_and_leaves(case, count):
    """Each sample has parameters of its own, and so a gradient of its own."""
    parameters = case.tensors(batch=(count,))
    leaves = [x.requires_grad_() for name, x in parameters.items() if ct.is_tensor(x) and name != "temperature"]
    return getattr(D, case.name)(**parameters), leaves


# The mean of a score is not 0 where a parameter moves the support.
FIXED_SUPPORT = [case for case in ALL if case.name not in ("Uniform", "Pareto", "GeneralizedPareto")]


@each(FIXED_SUPPORT)
def test_the_score_has_a_mean_of_zero(case):
    """That holds only if the samples and the density agree, and if the density's normaliser is right."""
    distribution, leaves = scores_and_leaves(case, COUNT)
    for score in ct.autograd.grad(distribution.log_prob(distribution.sample()).sum(), leaves):
        assert_mean(score, 0)


@each([case for case in FIXED_SUPPORT if case.make().has_rsample and "Straight" not in case.name])
def test_the_gradient_of_rsample_agrees_with_the_score(case):
    distribution, leaves = scores_and_leaves(case, COUNT)
    x = distribution.rsample()
    outcome = (x.reshape(len(x), -1)[:, -1] - 0.5).tanh()
    by_path = ct.autograd.grad(outcome.sum(), leaves, retain_graph=True)
    by_score = ct.autograd.grad(((outcome - outcome.mean()).detach() * distribution.log_prob(x.detach())).sum(), leaves)
    for first, second in zip(by_path, by_score, strict=True):
        difference = first - second
        assert_mean(difference.tril() if "scale_tril" in case.parameters and first.ndim == 3 else difference, 0)
    assert not distribution.sample().requires_grad


@each([case for case in CONTINUOUS if case.name in ("Uniform", "Pareto", "GeneralizedPareto", "Gumbel", "Weibull")])
def test_the_gradient_of_rsample_is_that_of_the_quantile(case):
    distribution, leaves = scores_and_leaves(case, 5)
    x = distribution.rsample()
    for slope in ct.autograd.grad(distribution.cdf(x).sum(), leaves):
        assert_allclose(slope, 0, atol=1e-9)


@each(ALL)
def test_expanding_copying_and_meta(case):
    original = case.make(batch=(2, 1))
    x = original.sample((3,))
    for twin in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert ct.equal(twin.log_prob(x), original.log_prob(x))
    offered(original, "mean")  # which may keep what it derives
    larger = original.expand((3, 2, 4))
    assert type(larger) is type(original)
    assert larger.sample((5,)).shape == (5, 3, 2, 4, *original.event_shape)
    assert larger.sample((0,)).shape == (0, 3, 2, 4, *original.event_shape)
    assert_allclose(larger.log_prob(x).detach(), original.log_prob(x).expand(3, 2, 4), rtol=1e-12)
    for name in ("entropy", "mean", "mode", "variance"):
        value = offered(larger, name)
        assert value is None or value.shape[:3] == (3, 2, 4)
    assert repr(larger).startswith(case.name)
    shapeless = getattr(D, case.name)(**{k: v.to("meta") if ct.is_tensor(v) else v for k, v in case.tensors().items()})
    assert shapeless.log_prob(shapeless.sample((5,))).is_meta


@each(ALL)
def test_under_vmap_and_compile(case):
    parameters = case.tensors(batch=(2,))
    mapped = {name: x for name, x in parameters.items() if ct.is_tensor(x) and name != "temperature"}
    x = case.make(batch=(2,)).sample()

    def density(own, value):
        return getattr(D, case.name)(**parameters | own).log_prob(value)

    assert_allclose(ct.vmap(density)(mapped, x), density(mapped, x), rtol=1e-12)
    assert_allclose(ct.compile(density)(mapped, x), density(mapped, x), rtol=1e-12)
    drawn = ct.vmap(lambda own: getattr(D, case.name)(**parameters | own).sample(), randomness="different")(mapped)
    assert density(mapped, drawn).isfinite().all()


def test_beta_at_its_ends():
    assert D.Beta(1, 3).log_prob(t([0.0, 1.0])).tolist() == pytest.approx([math.log(3), -inf])
    samples = D.Beta(1e-3, 1e-3).sample((200_000,))
    assert_mean((samples > 0.1) & (samples < 0.9), 1 - 2 * stats.beta(1e-3, 1e-3).cdf(0.1))
    assert_mean(samples > 0.5, 0.5)


@pytest.mark.parametrize(
    "make",
    [
        lambda a: D.Beta(a, a),
        lambda a: D.Gamma(a, 1e3),
        lambda a: D.Dirichlet(a.expand(4)),
        lambda a: D.Kumaraswamy(a, a),
        lambda a: D.Wishart(a + 2, ct.eye(3)),
        lambda a: D.RelaxedOneHotCategorical(a, ct.ones(3)),
        lambda a: D.RelaxedBernoulli(a, 0.5),
    ],
)
def test_samples_that_would_round_to_an_edge_keep_a_density_and_a_gradient(make):
    a = t(1e-3, requires_grad=True)
    x = make(a).rsample((1000,))
    assert make(a).log_prob(x).isfinite().all()
    assert ct.autograd.grad(x.square().sum(), a)[0].isfinite()


@pytest.mark.parametrize(
    ("make", "value", "expected"),
    [
        (lambda: D.Poisson(1e7), 1e7, stats.poisson(1e7).logpmf(1e7)),
        (lambda: D.Poisson(0.0), 0.0, 0),
        (lambda: D.Binomial(1e7, 0.5), 5e6, stats.binom(1e7, 0.5).logpmf(5e6)),
        (lambda: D.Binomial(5, 1.0), 5.0, 0),
        (lambda: D.NegativeBinomial(0, 0.5), 0.0, 0),
        (lambda: D.Geometric(1.0), 0.0, 0),
        (lambda: D.Gamma(1e6, 1e6), 1.0, stats.gamma(1e6, scale=1e-6).logpdf(1)),
        (lambda: D.Gamma(1, 2), 0.0, math.log(2)),
        (lambda: D.StudentT(1e8), 1.0, stats.norm.logpdf(1)),
        (lambda: D.Cauchy(0, 1), 1e30, -math.log(math.pi * 1e60)),
        (lambda: D.Normal(0, 1e-30), 1e-30, stats.norm(0, 1e-30).logpdf(1e-30)),
        (lambda: D.VonMises(0, 1e6), 1e-3, stats.norm(0, 1e-3).logpdf(1e-3)),
        (lambda: D.Bernoulli(1e-20), 1.0, math.log(1e-20)),
        (lambda: D.Bernoulli(logits=-inf), 0.0, 0),
        (lambda: D.Categorical(t([1.0, 0.0])), 1, -inf),
        (lambda: D.ContinuousBernoulli(logits=1000.0), 1.0, math.log(1000)),
        (lambda: D.Uniform(0, 2), 2.0, -math.log(2)),
    ],
)
def test_float32_densities_at_extremes(make, value, expected):
    assert make().log_prob(t(value)).item() == pytest.approx(expected, rel=2e-6)


def test_impossible_outcomes_leave_gradients_finite():
    scores = t([0.5, -inf, 1.0], requires_grad=True)
    probs = t([0.0, 1.0, 0.0], requires_grad=True)
    masked = D.Categorical(logits=scores)
    total = masked.entropy() + masked.log_prob(t(2)) + D.kl_divergence(masked, D.Categorical(logits=2 * scores))
    total = total + D.Categorical(probs).entropy() + D.Bernoulli(probs).entropy().sum()
    assert total.isfinite()
    (total + D.Bernoulli(probs).log_prob(t([1.0, 0, 0])).sum() + D.Categorical(probs).log_prob(t(0))).backward()
    assert scores.grad.isfinite().all() and probs.grad.isfinite().all()
    assert (masked.sample((1000,)) != 1).all()


def test_correlations_of_lkj_are_beta():
    factors = D.LKJCholesky(4, 1.5).sample((COUNT,))
    for i, j in [(1, 0), (3, 0), (3, 2)]:
        assert stats.kstest((factors @ factors.mT)[:, i, j], stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 1e-3


def test_enumerated_probabilities_add_up():
    for case in DISCRETE + MULTIVARIATE + OTHERS:
        distribution = case.make(batch=(2,))
        if distribution.has_enumerate_support:
            values = distribution.enumerate_support()
            assert values.shape[1] == 2 and distribution.enumerate_support(False).shape[1] == 1
            assert_allclose(distribution.log_prob(values).exp().sum(0), 1)
    assert_allclose(D.Binomial(t([3.0, 9]), 0.25).entropy(), stats.binom([3, 9], 0.25).entropy(), rtol=1e-6)


def test_mixtures_and_independent():
    centres = t([[-3.0, 0], [0, 1], [4, 2]], dtype=ct.float64)
    mixture = D.MixtureSameFamily(D.Categorical(t(CHANCES)), D.Independent(D.Normal(centres, 0.5), 1)).expand((2,))
    x = mixture.sample((COUNT,))
    assert x.shape == (COUNT, 2, 2)
    assert_mean(x, mixture.mean)
    assert_mean((x - mixture.mean).square(), mixture.variance)
    densities = stats.norm(centres.numpy(), 0.5).pdf(x[:4, :, None].numpy()).prod(-1)
    assert_allclose(mixture.log_prob(x[:4]), np.log(densities @ CHANCES))
    numbers = D.MixtureSameFamily(D.Categorical(t(CHANCES)), D.Normal(centres.t(), 0.5))
    levels = numbers.cdf(numbers.sample((COUNT,)))
    assert stats.kstest(levels[:, 0], "uniform").pvalue > 1e-3
    assert_mean((levels - 0.5).prod(-1), 0)  # each member of the batch chooses for itself


def test_an_exponential_family_of_the_users():
    class Bell(D.ExponentialFamily):
        _mean_carrier_measure = -math.log(2 * math.pi) / 2
        _natural_params = property(lambda self: (self.loc / self.scale**2, -0.5 / self.scale**2))

        def __init__(self, loc, scale):
            self.loc, self.scale = loc, scale
            super().__init__(loc.shape, validate_args=False)

        def _log_normalizer(self, a, b):
            return -(a**2) / (4 * b) - (-2 * b).log() / 2

    loc, scale = t([1.0, -2.0]), t([0.5, 3.0], requires_grad=True)
    entropy = Bell(loc, scale).entropy()
    ct.testing.assert_close(entropy, D.Normal(loc, scale).entropy())
    ct.testing.assert_close(ct.autograd.grad(entropy.sum(), scale)[0], 1 / scale)
    with ct.no_grad():
        found = D.kl_divergence(Bell(loc, scale), Bell(-loc, 2 * scale))
    ct.testing.assert_close(found, D.kl_divergence(D.Normal(loc, scale), D.Normal(-loc, 2 * scale)))


def test_a_subclass_with_its_own_parameters_must_expand_them():
    class Squashed(D.TransformedDistribution):
        def __init__(self, loc):
            self.loc = loc
            super().__init__(D.Normal(loc, 1), D.TanhTransform(cache_size=1))

    class Expandable(Squashed):
        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Expandable, _instance)
            new.loc = self.loc.expand(batch_shape)
            return super().expand(batch_shape, _instance=new)

    with pytest.raises(NotImplementedError, match="must define expand"):
        Squashed(t(0.0)).expand((3,))
    larger = Expandable(t(30.0)).expand((3,))
    assert larger.loc.shape == larger.batch_shape == (3,)
    assert larger.log_prob(larger.rsample()).isfinite().all()


def test_validation_can_be_turned_off():
    assert D.Normal(0, -1, validate_args=False).scale == -1
    D.Distribution.set_default_validate_args(False)
    try:
        assert D.Uniform(0, 1).log_prob(2.0) == -inf
    finally:
        D.Distribution.set_default_validate_args(True)
    with pytest.warns(UserWarning, match="arg_constraints"):
        D.Distribution()


MISUSES = [
    (ValueError, lambda D, t: D.Normal(0.0, 0.0)),
    (ValueError, lambda D, t: D.Normal(math.nan, 1.0)),
    (ValueError, lambda D, t: D.Normal([0.0], 1.0)),
    (RuntimeError, lambda D, t: D.Normal(t([0.0, 1]), t([1.0, 1, 1]))),
    (ValueError, lambda D, t: D.Normal(0.0, 1.0).log_prob(0.5)),
    (ValueError, lambda D, t: D.Normal(t([0.0, 1]), 1.0).log_prob(t([1.0, 2, 3]))),
    (RuntimeError, lambda D, t: D.Normal(t([0.0, 1]), 1.0).expand((3,))),
    (ValueError, lambda D, t: D.Uniform(1.0, 1.0)),
    (ValueError, lambda D, t: D.HalfNormal(-1.0)),
    (ValueError, lambda D, t: D.Chi2(-1.0)),
    (ValueError, lambda D, t: D.Gamma(1.0, 1.0).log_prob(t(-1.0))),
    (ValueError, lambda D, t: D.Poisson(1.0).log_prob(t(0.5))),
    (ValueError, lambda D, t: D.Geometric(0.0)),
    (ValueError, lambda D, t: D.Bernoulli()),
    (ValueError, lambda D, t: D.Bernoulli(0.5, 0.5)),
    (ValueError, lambda D, t: D.Categorical(t(1.0))),
    (ValueError, lambda D, t: D.Categorical(t([-1.0, 2]))),
    (ValueError, lambda D, t: D.Categorical(t([1.0, 2])).log_prob(t(2))),
    (ValueError, lambda D, t: D.Dirichlet(t(1.0))),
    (ValueError, lambda D, t: D.Dirichlet(t([1.0, 2])).log_prob(t([0.2, 0.3, 0.5]))),
    (ValueError, lambda D, t: D.MultivariateNormal(t([0.0, 0]))),
    (ValueError, lambda D, t: D.MultivariateNormal(t([0.0, 0]), t([[1.0, 2], [2, 1]]))),
    (ValueError, lambda D, t: D.MultivariateNormal(t([0.0, 0]), scale_tril=t([[1.0, 2], [0, 1]]))),
    (ValueError, lambda D, t: D.LowRankMultivariateNormal(t([0.0, 0]), t([[1.0]]), t([1.0, 1]))),
    (ValueError, lambda D, t: D.Wishart(0.5, t([[1.0, 0], [0, 1]]))),
    (ValueError, lambda D, t: D.LKJCholesky(1)),
    (ValueError, lambda D, t: D.Independent(D.Normal(0.0, 1.0), 1)),
    (ValueError, lambda D, t: D.TransformedDistribution(D.Normal(0.0, 1.0), D.SoftmaxTransform())),
    (ValueError, lambda D, t: D.MixtureSameFamily(D.Categorical(t([1.0, 1, 1])), D.Normal(t([0.0, 1]), 1.0))),
    (NotImplementedError, lambda D, t: D.Poisson(1.0).rsample()),
    (NotImplementedError, lambda D, t: D.Binomial(t([1.0, 2]), 0.5).enumerate_support()),
    (NotImplementedError, lambda D, t: D.Multinomial(t([1, 2]), t([0.5, 0.5]))),
    (NotImplementedError, lambda D, t: D.kl_divergence(D.Normal(0.0, 1.0), D.Poisson(1.0))),
]


@pytest.mark.parametrize(("error", "misuse"), MISUSES)
def test_errors(error, misuse):
    with pytest.raises(error):
        misuse(D, t)


def test_the_limits_of_the_series_are_checked():
    with pytest.raises(ValueError, match="lims"):
        D.ContinuousBernoulli(0.3, lims=(0.5, 1))


def test_pytorch_raises_the_same(torch):
    for error, misuse in MISUSES:
        with pytest.raises(error):
            misuse(torch.distributions, torch.tensor)


def test_pytorch_has_the_same_modules_and_signatures(torch):
    assert set(D.__all__) == set(torch.distributions.__all__)
    for found in pkgutil.iter_modules(torch.distributions.__path__):
        ours, theirs = (import_module(f"{package}.distributions.{found.name}") for package in ("ctensor", "torch"))
        assert set(ours.__all__) == set(theirs.__all__)
        for name in set(theirs.__all__) - {"dependent_property"}:
            pair = getattr(ours, name), getattr(theirs, name)
            if inspect.isclass(pair[1]) or inspect.isfunction(pair[1]):
                listed = [[(p.name, p.default) for p in inspect.signature(x).parameters.values()] for x in pair]
                assert listed[0] == listed[1], name


@each(ALL)
def test_against_pytorch(case, torch):
    dtype = "float32" if case.name == "GeneralizedPareto" else "float64"  # where PyTorch's raises
    ours, theirs = (case.make(library, dtype=dtype, batch=(2,)) for library in (ct, torch))
    for name in ("batch_shape", "event_shape", "has_rsample", "has_enumerate_support"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert type(ours.support).__name__ == type(theirs.support).__name__
    assert {cls.__name__ for cls in type(theirs).__mro__} <= {cls.__name__ for cls in type(ours).__mro__}
    assert [name for name in dir(theirs) if name[0] != "_" and name not in dir(ours)] == []
    x, y = ours.sample((3,)), theirs.sample((3,))
    assert (x.shape, x.numpy().dtype) == (y.shape, y.numpy().dtype)
    calls = {
        "log_prob": [x.numpy()],
        "cdf": [x.numpy()],
        "icdf": [LEVELS[:, None].astype(dtype)],
        "enumerate_support": [],
    }
    calls |= {name: [] for name in ("entropy", "mean", "mode", "variance", *theirs.arg_constraints)}
    if case.name == "Kumaraswamy":
        del calls["mode"]  # PyTorch's is NaN
    if case.name == "ContinuousBernoulli" and case.parameters.get("logits") == -0.003:
        del calls["cdf"], calls["icdf"]  # PyTorch's are those at 0
    for name, arguments in calls.items():
        expected = offered(theirs, name, *map(torch.tensor, arguments))
        if expected is not None:
            found = offered(ours, name, *map(t, arguments))
            assert (found.shape, found.numpy().dtype) == (expected.shape, expected.numpy().dtype), name
            assert_allclose(found, expected, rtol=1e-5, atol=1e-6, err_msg=name)


def test_it_is_lazy_and_has_its_module_paths_under_the_alias():
    program = """
import sys, ctensor.as_torch
assert "ctensor.distributions" not in sys.modules
from torch.distributions.normal import Normal
from torch.distributions.kl import kl_divergence
import torch.distributions.studentT, ctensor.distributions.studentT
assert torch.distributions.studentT is ctensor.distributions.studentT
assert kl_divergence(Normal(0, 1), torch.distributions.Normal(1, 1)) == 0.5
assert torch._standard_gamma(torch.ones(2)).shape == torch._sample_dirichlet(torch.ones(2)).shape == (2,)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
