"""Transforms, constraints, and the registries that lead from one to the other."""

import copy
import pickle

import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ctensor as ct
from ctensor import distributions as D
from ctensor.distributions import constraints as C
from ctensor.distributions.utils import tril_matrix_to_vec, vec_to_tril_matrix

# Each takes samples of the shape (2, 3).
TRANSFORMS = [
    lambda D, t: D.AbsTransform(),
    lambda D, t: D.AffineTransform(1.0, -2.0),
    lambda D, t: D.AffineTransform(t([[2.0], [-3]]), t([1.0, -2, 3]), event_dim=1),
    lambda D, t: D.ExpTransform(),
    lambda D, t: D.ExpTransform().inv,
    lambda D, t: D.PowerTransform(t([-1.5, 2, 0.5])),
    lambda D, t: D.SigmoidTransform(),
    lambda D, t: D.SoftplusTransform(),
    lambda D, t: D.TanhTransform(),
    lambda D, t: D.SoftmaxTransform(),
    lambda D, t: D.StickBreakingTransform(),
    lambda D, t: D.CorrCholeskyTransform(),
    lambda D, t: D.ReshapeTransform((2, 3), (6,)),
    lambda D, t: D.CumulativeDistributionTransform(D.Normal(t(0.0), t(2.0))),
    lambda D, t: D.IndependentTransform(D.TanhTransform(), 2),
    lambda D, t: D.ComposeTransform([D.AffineTransform(1.0, 2.0), D.StickBreakingTransform(), D.ExpTransform()]),
    lambda D, t: D.ComposeTransform([D.ReshapeTransform((2, 3), (6,)), D.CorrCholeskyTransform()]),
    lambda D, t: D.CatTransform([D.ExpTransform(), D.TanhTransform()], -1, [2, 1]),
    lambda D, t: D.StackTransform([D.ExpTransform(), D.TanhTransform(), D.identity_transform], 1),
]
WRONG_IN_PYTORCH = [
    lambda D, t: D.AffineTransform(0.0, t([[2.0], [-3]]), event_dim=1),
    lambda D, t: D.StackTransform([D.ExpTransform(), D.TanhTransform(), D.identity_transform], -1),
    lambda D, t: D.StackTransform([D.StickBreakingTransform()] * 2, -2),
]
X = [[0.3, 1.7, 0.9], [2.1, 0.05, 1.2]]


def double(values, library=ct):
    return library.tensor(values, dtype=library.float64)


@pytest.mark.parametrize("make", TRANSFORMS + WRONG_IN_PYTORCH)
def test_inverse_and_jacobian(make):
    transform, x = make(D, double), double(X)
    y = transform(x)
    assert (transform.forward_shape(x.shape), transform.inverse_shape(y.shape)) == (y.shape, x.shape)
    assert transform.codomain.check(y).all()
    assert_allclose(transform(transform.inv(y)), y)
    assert transform.inv.inv == transform and transform != D.ReshapeTransform((1,), ())
    for twin in (copy.deepcopy(transform), pickle.loads(pickle.dumps(transform.inv)).inv):
        assert ct.equal(twin(x), y)
    cached = transform.with_cache()
    assert cached.inv(cached(x)) is x
    if not transform.bijective:
        return
    assert_allclose(transform.inv(y), x)

    def free(x):
        """The elements that the others follow from."""
        y = transform(x)
        is_square = y.shape[-2:] in ((3, 3), (4, 4))
        return (tril_matrix_to_vec(y, -1) if is_square else y[..., :3] if y.shape[-1] == 4 else y).flatten()

    found = transform.log_abs_det_jacobian(x, y)
    assert found.shape == x.shape[: 2 - transform.domain.event_dim]
    assert_allclose(transform.inv.log_abs_det_jacobian(y, x), -found)
    if not (isinstance(transform, D.ComposeTransform) and len(transform.parts) == 3):  # whose exp has a fourth factor
        assert_allclose(found.sum(), ct.func.jacrev(free)(x).reshape(6, 6).slogdet()[1], atol=1e-12)


@pytest.mark.parametrize("make", TRANSFORMS)
def test_transforms_against_pytorch(make, torch):
    results = []
    for library in (ct, torch):
        transform, x = (
            make(library.distributions, lambda values, library=library: double(values, library)),
            double(X, library),
        )
        y = transform(x)
        whole = library.distributions.TransformedDistribution(library.distributions.Gamma(x, 1.0), transform)
        traits = transform.bijective, transform.domain.event_dim, transform.codomain.event_dim
        numbers = [transform.log_abs_det_jacobian(x, y), whole.log_prob(y)] if transform.bijective else []
        results.append(((*traits, tuple(whole.batch_shape), tuple(whole.event_shape)), [y, *numbers]))
    assert results[0][0] == results[1][0]
    for ours, theirs in zip(results[0][1], results[1][1], strict=True):
        assert_allclose(ours, theirs, atol=1e-12)


def test_a_falling_transform_turns_the_quantiles_round():
    flipped = D.TransformedDistribution(D.Exponential(double(1.0)), D.AffineTransform(0, double([-2.0, 2.0])))
    assert_allclose(flipped.icdf(double(0.1)), [-stats.expon(0, 2).isf(0.1), stats.expon(0, 2).ppf(0.1)])
    assert_allclose(flipped.cdf(flipped.icdf(double(0.1))), 0.1)


BOUNDS = double([1.0, 2, 3])
BIJECTED = [
    C.real, C.real_vector, C.positive, C.nonnegative, C.greater_than(BOUNDS), C.less_than(-2), C.unit_interval,
    C.interval(-1, BOUNDS), C.half_open_interval(2, 3), C.simplex, C.corr_cholesky, C.independent(C.positive, 2),
    C.cat([C.positive, C.less_than(0)], -1, [1, 2]), C.stack([C.positive, C.unit_interval, C.less_than(0)], 1),
]  # fmt: skip


@pytest.mark.parametrize("constraint", [*BIJECTED, C.lower_cholesky, C.positive_definite, C.positive_semidefinite])
def test_the_registries_lead_into_the_constraint(constraint):
    ct.manual_seed(0)
    x = ct.randn(4, 3, 3, dtype=ct.float64)
    for registry in (D.transform_to, D.biject_to)[: 1 + (constraint in BIJECTED)]:
        transform = registry(constraint)
        y = transform(x)
        assert constraint.check(y).all() and constraint.check(y).shape == y.shape[: y.ndim - constraint.event_dim]
        assert not constraint.check(y * ct.nan).any()
        assert_allclose(transform(transform.inv(y)), y)
    assert transform.bijective or constraint not in BIJECTED


@pytest.mark.parametrize(
    ("constraint", "inside", "outside"),
    [
        (C.boolean, 1, 2),
        (C.positive_integer, 1.0, 0.0),
        (C.nonnegative_integer, 0.0, ct.inf),
        (C.integer_interval(1, 3), 3, 1.5),
        (C.half_open_interval(0, 1), 0, 1),
        (C.one_hot, [0, 1], [0.5, 0.5]),
        (C.multinomial(3), [1, 2], [2, 2]),
        (C.simplex, [0.0, 1], [-1.0, 2]),
        (C.square, [[1]], [[1, 2]]),
        (C.symmetric, [[1.0, 2], [2, 1]], [[1.0, 2], [3, 1]]),
        (C.lower_triangular, [[0, 0], [2, 1]], [[0, 1], [2, 1]]),
        (C.lower_cholesky, [[1, 0], [2, 1]], [[0, 0], [2, 1]]),
        (C.corr_cholesky, [[1, 0], [0.6, 0.8]], [[1, 0], [0.6, 0.9]]),
        (C.positive_semidefinite, [[1.0, 3], [3, 9]], [[1.0, 3], [3, 8]]),
        (C.positive_definite, [[1.0, 3], [3, 10]], [[1.0, 3], [3, 9]]),
    ],
)
def test_what_lies_inside(constraint, inside, outside):
    assert constraint.check(ct.tensor(inside)) and not constraint.check(ct.tensor(outside))


def test_dependent_and_registered_constraints():
    assert C.is_dependent(D.Uniform.support) and not C.is_dependent(D.Uniform(0, 1).support)
    assert D.Categorical.support.is_discrete and C.dependent(event_dim=1).event_dim == 1

    class Own(C.Constraint):
        pass

    registry = D.constraint_registry.ConstraintRegistry()
    with pytest.raises(NotImplementedError, match="Own"):
        registry(Own())
    registry.register(Own)(lambda constraint: D.ExpTransform())
    assert registry(Own()) == D.ExpTransform()


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 2])
@pytest.mark.parametrize("size", [3, 4, 7])
def test_triangles_and_vectors(size, diag):
    matrices = ct.arange(2.0 * size * size).view(2, size, size)
    assert ct.equal(vec_to_tril_matrix(tril_matrix_to_vec(matrices, diag), diag), matrices.tril(diag))
