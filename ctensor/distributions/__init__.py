"""Probability distributions, with constraints, transforms and KL divergences."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

from ctensor.distributions import (
    _bounded,
    constraint_registry as constraint_registry,
    constraints as constraints,
    kl as kl,
    transforms as transforms,
    utils as utils,
)
from ctensor.distributions._base import Distribution, ExponentialFamily
from ctensor.distributions._bounded import ContinuousBernoulli, RelaxedBernoulli, RelaxedOneHotCategorical, Uniform
from ctensor.distributions._combined import Independent, MixtureSameFamily, TransformedDistribution
from ctensor.distributions._discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    Geometric,
    Multinomial,
    NegativeBinomial,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
    Poisson,
)
from ctensor.distributions._gamma import (
    Beta,
    Chi2,
    Dirichlet,
    Exponential,
    FisherSnedecor,
    Gamma,
    Gumbel,
    InverseGamma,
    Kumaraswamy,
    Pareto,
    Weibull,
)
from ctensor.distributions._location_scale import (
    Cauchy,
    GeneralizedPareto,
    HalfCauchy,
    HalfNormal,
    Laplace,
    LogisticNormal,
    LogNormal,
    Normal,
    StudentT,
    VonMises,
)
from ctensor.distributions._multivariate import LKJCholesky, LowRankMultivariateNormal, MultivariateNormal, Wishart
from ctensor.distributions.constraint_registry import biject_to, transform_to
from ctensor.distributions.kl import kl_divergence, register_kl
from ctensor.distributions.transforms import *  # noqa: F403

__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Chi2", "ContinuousBernoulli", "Dirichlet",
    "Distribution", "Exponential", "ExponentialFamily", "FisherSnedecor", "Gamma", "GeneralizedPareto", "Geometric",
    "Gumbel", "HalfCauchy", "HalfNormal", "Independent", "InverseGamma", "Kumaraswamy", "LKJCholesky", "Laplace",
    "LogNormal", "LogisticNormal", "LowRankMultivariateNormal", "MixtureSameFamily", "Multinomial",
    "MultivariateNormal", "NegativeBinomial", "Normal", "OneHotCategorical", "OneHotCategoricalStraightThrough",
    "Pareto", "Poisson", "RelaxedBernoulli", "RelaxedOneHotCategorical", "StudentT", "TransformedDistribution",
    "Uniform", "VonMises", "Weibull", "Wishart", "biject_to", "kl_divergence", "register_kl", "transform_to",
]  # fmt: skip
__all__ += transforms.__all__

# PyTorch has a module for each class, and programs import from those. These are their names, and what each holds.
_NAMED_IN_LOWER_CASE = (
    "Bernoulli Beta Binomial Categorical Cauchy Chi2 Dirichlet Distribution Exponential FisherSnedecor Gamma Geometric "
    "Gumbel Independent Kumaraswamy Laplace Multinomial Normal Pareto Poisson Uniform Weibull Wishart"
)
_MODULES = {name.lower(): name for name in _NAMED_IN_LOWER_CASE.split()} | {
    "continuous_bernoulli": "ContinuousBernoulli",
    "exp_family": "ExponentialFamily",
    "generalized_pareto": "GeneralizedPareto",
    "half_cauchy": "HalfCauchy",
    "half_normal": "HalfNormal",
    "inverse_gamma": "InverseGamma",
    "lkj_cholesky": "LKJCholesky",
    "log_normal": "LogNormal",
    "logistic_normal": "LogisticNormal",
    "lowrank_multivariate_normal": "LowRankMultivariateNormal",
    "mixture_same_family": "MixtureSameFamily",
    "multivariate_normal": "MultivariateNormal",
    "negative_binomial": "NegativeBinomial",
    "one_hot_categorical": "OneHotCategorical OneHotCategoricalStraightThrough",
    "relaxed_bernoulli": "LogitRelaxedBernoulli RelaxedBernoulli",
    "relaxed_categorical": "ExpRelaxedCategorical RelaxedOneHotCategorical",
    "studentT": "StudentT",
    "transformed_distribution": "TransformedDistribution",
    "von_mises": "VonMises",
}
for _name, _classes in _MODULES.items():
    _module = module_from_spec(ModuleSpec(f"{__name__}.{_name}", None))
    _members = {name: globals().get(name) or getattr(_bounded, name) for name in _classes.split()}
    vars(_module).update(_members, __all__=list(_members))
    globals()[_name] = sys.modules[_module.__name__] = _module
del ModuleSpec, module_from_spec, sys
