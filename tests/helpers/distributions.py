"""A table of distributions, each with SciPy's counterpart if it has one."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import ctensor as ct

COVARIANCE = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]])
FACTOR, CENTRE = np.array([[1.0, 0.5], [-0.4, 0.2], [0.3, -2.0]]), np.array([0.5, -1.0, 2.0])
CHANCES, SHAPES = np.array([0.2, 0.5, 0.3]), np.array([0.7, 2.0, 4.5])


@dataclass
class Case:
    name: str
    parameters: dict
    reference: object = None

    def __str__(self):
        return "-".join([self.name, *self.parameters])

    def tensors(self, library=ct, dtype="float64", batch=()):
        """Floats and arrays become tensors, and ints stay."""
        return {
            name: x
            if isinstance(x, int)
            else library.tensor(
                np.tile(x, (*(() if name == "temperature" else batch), *[1] * np.ndim(x))),
                dtype=getattr(library, dtype),
            )
            for name, x in self.parameters.items()
        }

    def make(self, library=ct, **options):
        return getattr(library.distributions, self.name)(**self.tensors(library, **options))


def case(name, reference=None, **parameters):
    return Case(name, parameters, reference)


CONTINUOUS = [
    case("Beta", stats.beta(2.5, 0.8), concentration1=2.5, concentration0=0.8),
    case("Cauchy", stats.cauchy(1, 2), loc=1.0, scale=2.0),
    case("Chi2", stats.chi2(3.5), df=3.5),
    case("ContinuousBernoulli", stats.truncexpon(2, scale=0.5), logits=-2.0),
    case("ContinuousBernoulli", stats.uniform(), probs=0.5),
    case("ContinuousBernoulli", stats.truncexpon(0.003, scale=1 / 0.003), logits=-0.003),
    case("Exponential", stats.expon(scale=0.4), rate=2.5),
    case("FisherSnedecor", stats.f(5, 19), df1=5.0, df2=19.0),
    case("Gamma", stats.gamma(2.2, scale=0.25), concentration=2.2, rate=4.0),
    case("GeneralizedPareto", stats.genpareto(0.1, 1, 2), loc=1.0, scale=2.0, concentration=0.1),
    case("GeneralizedPareto", stats.genpareto(0, 1, 2), loc=1.0, scale=2.0, concentration=0.0),
    case("GeneralizedPareto", stats.genpareto(-0.4, 1, 2), loc=1.0, scale=2.0, concentration=-0.4),
    case("Gumbel", stats.gumbel_r(1, 2), loc=1.0, scale=2.0),
    case("HalfCauchy", stats.halfcauchy(0, 2), scale=2.0),
    case("HalfNormal", stats.halfnorm(0, 2), scale=2.0),
    case("InverseGamma", stats.invgamma(9, scale=2), concentration=9.0, rate=2.0),
    case("Kumaraswamy", stats.beta(1, 3), concentration1=1.0, concentration0=3.0),
    case("Kumaraswamy", stats.beta(2.5, 1), concentration1=2.5, concentration0=1.0),
    case("Laplace", stats.laplace(1, 2), loc=1.0, scale=2.0),
    case("LogNormal", stats.lognorm(0.4, scale=np.e), loc=1.0, scale=0.4),
    case("Normal", stats.norm(1, 2), loc=1.0, scale=2.0),
    case("Pareto", stats.pareto(9, scale=0.5), scale=0.5, alpha=9.0),
    case("StudentT", stats.t(9, 1, 2), df=9.0, loc=1.0, scale=2.0),
    case("Uniform", stats.uniform(0.25, 0.5), low=0.25, high=0.75),
    case("VonMises", stats.vonmises(2.5), loc=0.0, concentration=2.5),
    case("Weibull", stats.weibull_min(1.7, scale=2), scale=2.0, concentration=1.7),
]
DISCRETE = [
    case("Bernoulli", stats.bernoulli(0.3), probs=0.3),
    case("Bernoulli", stats.bernoulli(0.75), logits=np.log(3)),
    case("Binomial", stats.binom(40, 0.3), total_count=40, probs=0.3),
    case("Binomial", stats.binom(6, 0.75), total_count=6, logits=np.log(3)),
    case("Geometric", stats.geom(0.3, -1), probs=0.3),
    case("Geometric", stats.geom(0.75, -1), logits=np.log(3)),
    case("NegativeBinomial", stats.nbinom(4.5, 0.3), total_count=4.5, probs=0.7),
    case("NegativeBinomial", stats.nbinom(2.4, 0.25), total_count=2.4, logits=np.log(3)),
    case("Poisson", stats.poisson(12.5), rate=12.5),
]
NORMAL_VECTOR = stats.multivariate_normal(CENTRE, COVARIANCE)
MULTIVARIATE = [
    case("Dirichlet", stats.dirichlet(SHAPES), concentration=SHAPES),
    case("Multinomial", stats.multinomial(30, CHANCES), total_count=30, probs=2 * CHANCES),
    case("OneHotCategorical", stats.multinomial(1, CHANCES), logits=np.log(CHANCES) + 1),
    case("OneHotCategoricalStraightThrough", stats.multinomial(1, CHANCES), probs=CHANCES),
    case("MultivariateNormal", NORMAL_VECTOR, loc=CENTRE, covariance_matrix=COVARIANCE),
    case("MultivariateNormal", NORMAL_VECTOR, loc=CENTRE, precision_matrix=np.linalg.inv(COVARIANCE)),
    case("MultivariateNormal", NORMAL_VECTOR, loc=CENTRE, scale_tril=np.linalg.cholesky(COVARIANCE)),
    case(
        "LowRankMultivariateNormal",
        stats.multivariate_normal(CENTRE, FACTOR @ FACTOR.T + np.diag(SHAPES)),
        loc=CENTRE,
        cov_factor=FACTOR,
        cov_diag=SHAPES,
    ),
    case("Wishart", stats.wishart(6.5, COVARIANCE), df=6.5, covariance_matrix=COVARIANCE),
]
OTHERS = [
    case("Categorical", probs=CHANCES),
    case("Categorical", logits=CENTRE),
    case("ContinuousBernoulli", probs=0.8),
    case("Kumaraswamy", concentration1=2.5, concentration0=1.5),
    case("LKJCholesky", dim=4, concentration=1.7),
    case("LogisticNormal", loc=CENTRE, scale=CHANCES),
    case("RelaxedBernoulli", temperature=0.8, probs=0.3),
    case("RelaxedOneHotCategorical", temperature=0.8, logits=CENTRE),
]
ALL = CONTINUOUS + DISCRETE + MULTIVARIATE + OTHERS


def offered(distribution, name, *arguments):
    """A property, or the result of a method; None if the distribution has none."""
    try:
        member = getattr(distribution, name)
        return member(*arguments) if callable(member) else member
    except NotImplementedError:
        return None
