"""Each registered KL divergence, against quadrature, a sum or Monte Carlo."""

import math
from itertools import product

import numpy as np
import pytest
from helpers.distributions import CONTINUOUS, DISCRETE, MULTIVARIATE, OTHERS, Case
from numpy.testing import assert_allclose

import ctensor as ct
from ctensor import distributions as D
from ctensor.distributions.kl import _KL_REGISTRY

NUMBERS = [*CONTINUOUS, *DISCRETE]
NUMBERS.remove(next(x for x in NUMBERS if x.name == "Binomial" and "logits" in x.parameters))
# The tanh-sinh rule over the probabilities 0 to 1.
STEPS = np.arange(-1080, 1081) / 400
LEVELS = 1 / (1 + np.exp(-np.pi * np.sinh(STEPS)))
WEIGHTS = np.pi * np.cosh(STEPS) * LEVELS * (1 - LEVELS) / 400


def shifted(row):
    """A q whose range holds that of the row itself."""
    factors = {"low": 0.5, "high": 1.25} | ({"scale": 0.4} if row.name == "Pareto" else {})
    moved = {name: x if isinstance(x, int) else x * factors.get(name, 0.9) for name, x in row.parameters.items()}
    if row.name in ("Categorical", "OneHotCategorical", "OneHotCategoricalStraightThrough"):
        moved = {name: x[::-1].copy() for name, x in moved.items()}
    return Case(row.name, moved)


def test_every_pair_of_numbers():
    checked = set()
    for first, second in product(NUMBERS, map(shifted, NUMBERS)):
        p, q = first.make(), second.make()
        try:
            found = D.kl_divergence(p, q).item()
        except NotImplementedError:
            continue
        checked.add((type(p), type(q)))
        if first in DISCRETE:
            points = np.arange(min(first.reference.support()[1], 150) + 1.0)
            weights = first.reference.pmf(points)
        else:
            points, weights = first.reference.ppf(LEVELS), WEIGHTS
        x = ct.tensor(points)
        if not q.support.check(x).all() or (
            first.reference.support()[1] == math.inf and second.name in ("Beta", "Uniform", "ContinuousBernoulli")
        ):
            assert found == math.inf, (first, second)
        else:
            ratios = (p.log_prob(x) - q.log_prob(x)).numpy()
            has_kink = "Laplace" in (first.name, second.name)
            assert found == pytest.approx(weights @ ratios, rel=1e-3 if has_kink else 1e-4, abs=1e-9), (first, second)
    classes = {type(row.make()) for row in NUMBERS}
    assert {pair for pair in _KL_REGISTRY if set(pair) <= classes} <= checked


NORMALS = [row for row in MULTIVARIATE if "Normal" in row.name]
SELVES = [row for row in MULTIVARIATE + OTHERS if row.name.startswith(("Dir", "OneHot", "Wish", "Cat", "Logistic"))]


@pytest.mark.parametrize(
    ("first", "second"), [*product(NORMALS[2:], repeat=2), *zip(SELVES, SELVES, strict=True)], ids=str
)
def test_by_monte_carlo(first, second):
    ct.manual_seed(0)
    p, q = first.make(), shifted(second).make()
    x = p.sample((20_000,))
    ratios = p.log_prob(x) - q.log_prob(x)
    found = D.kl_divergence(first.make(batch=(2, 1)), shifted(second).make(batch=(3,)))
    assert found.shape == (2, 3)
    assert ((found - ratios.mean()).abs() < 4 * ratios.std() / len(x) ** 0.5).all()
    assert_allclose(D.kl_divergence(p.expand((2, 3)), q), found)
    assert_allclose(D.kl_divergence(p, p), 0, atol=1e-13)


def test_close_distributions_in_float32():
    assert D.kl_divergence(D.Gamma(1000, 1000), D.Gamma(1001, 1000)).item() == pytest.approx(5.00083e-4, rel=1e-5)
    assert D.kl_divergence(D.Normal(0, 1 + 2**-10), D.Normal(0, 1)).item() == pytest.approx(9.5336e-7, rel=1e-3)
    assert D.kl_divergence(D.Beta(300, 2), D.Beta(300, 2)) == 0
    assert D.kl_divergence(D.Bernoulli(ct.tensor([0.0, 1, 0.5])), D.Bernoulli(1.0)).tolist() == [math.inf, 0, math.inf]


def test_the_most_specific_rule_wins(monkeypatch):
    monkeypatch.setattr(D.kl, "_KL_REGISTRY", dict(_KL_REGISTRY))

    class Own(D.Normal):
        pass

    plain, own = D.Normal(0, 1), Own(0, 1)
    assert D.kl_divergence(own, plain) == 0
    D.register_kl(Own, D.Normal)(lambda p, q: "first")
    D.register_kl(D.Normal, Own)(lambda p, q: "second")
    assert (D.kl_divergence(own, plain), D.kl_divergence(plain, own)) == ("first", "second")
    with pytest.warns(RuntimeWarning, match=r"register_kl\(Own, Own\)"):
        assert D.kl_divergence(own, own) == "first"
    with pytest.raises(TypeError):
        D.register_kl(int, Own)


def test_every_pair_of_pytorchs_is_here(torch):
    theirs = {(p.__name__, q.__name__) for p, q in torch.distributions.kl._KL_REGISTRY}
    assert theirs <= {(p.__name__, q.__name__) for p, q in _KL_REGISTRY}
