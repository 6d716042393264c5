"""Normal vectors, and random covariance and correlation matrices."""

from __future__ import annotations

from math import log, nan, pi, prod
from typing import Any

import ctensor as ct
from ctensor import Tensor
from ctensor._ops.sampling import log_standard_gamma
from ctensor.distributions import constraints
from ctensor.distributions._base import Distribution, ExponentialFamily, Param, Shape, checked, floating, in_float64
from ctensor.distributions._location_scale import LOG_ROOT_TWO_PI
from ctensor.distributions.utils import _diagonal, _weighted, broadcast_all, lazy_property

_FORMS = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


def _identity_like(matrix: Tensor) -> Tensor:
    return ct.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def _solve_lower(factor: Tensor, columns: Tensor) -> Tensor:
    dtype = ct.promote_types(factor.dtype, columns.dtype)
    return ct.linalg.solve_triangular(factor.to(dtype), columns.to(dtype), upper=False)


def _by_columns(apply: Any, matrices: Tensor, vectors: Tensor) -> Tensor:
    """`apply(matrices, columns)`, where the vectors that share the matrices go together as columns."""
    split = vectors.ndim - matrices.ndim + 1
    columns = vectors.reshape(prod(vectors.shape[:split]), *vectors.shape[split:]).movedim(0, -1)
    results: Tensor = apply(matrices, columns).movedim(-1, 0)
    return results.reshape(*vectors.shape[:split], *results.shape[1:])


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    dtype = ct.promote_types(matrices.dtype, vectors.dtype)
    return _by_columns(ct.matmul, matrices.to(dtype), vectors.to(dtype))


def _log_diagonal_sum(factor: Tensor) -> Tensor:
    return _diagonal(factor).log().sum(-1)


class WithMatrices(Distribution):
    """Keeps its matrices as they were given, so that one that the batch shares is factorised once."""

    _unbroadcasted_scale_tril: Any
    _unbroadcast: tuple[str, ...] = ("_unbroadcasted_scale_tril",)
    _half_log_det = property(lambda self: _log_diagonal_sum(self._unbroadcasted_scale_tril))

    def _declare_batch(self, validate_args: bool | None, event_shape: Shape, **parameters: tuple[Any, int]) -> None:
        """Check each parameter, which comes with the number of its own dims, and then broadcast the batch dims."""
        splits = {name: x.ndim - own_dims for name, (x, own_dims) in parameters.items()}
        vars(self).update({name: floating(x) for name, (x, _) in parameters.items()})
        batch = ct.broadcast_shapes(*(vars(self)[name].shape[:split] for name, split in splits.items()))
        self._batched = tuple(parameters)
        Distribution.__init__(self, batch, event_shape, validate_args)
        for name, split in splits.items():
            vars(self)[name] = vars(self)[name].expand(batch + vars(self)[name].shape[split:])

    def _one_form(self, *matrices: Tensor | None) -> tuple[str, Tensor]:
        given = [(name, x) for name, x in zip(_FORMS, matrices, strict=True) if x is not None]
        if len(given) != 1:
            raise ValueError(f"{type(self).__name__}: give exactly one of {', '.join(_FORMS)}")
        name, matrix = given[0]
        if not isinstance(matrix, Tensor) or matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
            raise ValueError(f"{type(self).__name__}: {name} must be a square matrix, or a batch of them")
        return name, floating(matrix)

    def _factorise(self, form: str, matrix: Tensor) -> None:
        if form == "covariance_matrix":
            matrix = ct.linalg.cholesky(matrix)
        elif form == "precision_matrix":  # factorised from its last row, it is the product of an upper and a lower one
            matrix = _solve_lower(ct.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT, _identity_like(matrix))
        self._unbroadcasted_scale_tril = matrix

    def _in_float64(self) -> Any:
        new = super()._in_float64()
        vars(new).update({name: vars(self)[name].double() for name in self._unbroadcast})
        return new

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._for_batch(ct.cholesky_inverse(self._unbroadcasted_scale_tril))


class NormalVector(WithMatrices):
    """A subclass gives the covariance as `_factor @ _factor.mT`, plus a diagonal if it has one."""

    loc: Tensor
    _factor: Any
    support, has_rsample = constraints.real_vector, True
    mean = mode = property(lambda self: self.loc)

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        """Mahalanobis's. The offsets have all the batch dims."""
        return _by_columns(_solve_lower, self._unbroadcasted_scale_tril, offsets).square().sum(-1)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        normaliser: Tensor = self._half_log_det + self.event_shape[0] * LOG_ROOT_TWO_PI
        return self._squared_distance(value - self.loc) * -0.5 - normaliser

    def entropy(self) -> Tensor:
        return (self._half_log_det + self.event_shape[0] * (0.5 + LOG_ROOT_TWO_PI)).expand(self.batch_shape)  # type: ignore[no-any-return]


class MultivariateNormal(NormalVector):
    """Normal vectors around `loc`. Give one of the covariance, its inverse, or its lower Cholesky factor."""

    arg_constraints = {"loc": constraints.real_vector, **_FORMS}
    _factor = property(lambda self: self._unbroadcasted_scale_tril)
    variance = property(lambda self: self._factor.square().sum(-1).expand(self._extended_shape()))

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        form, matrix = self._one_form(covariance_matrix, precision_matrix, scale_tril)
        size = matrix.shape[-1]
        if not isinstance(loc, Tensor) or loc.shape[-1:] not in ((size,), (1,)):
            raise ValueError(f"MultivariateNormal: loc must be a vector of {size} elements, or a batch of them")
        self._declare_batch(validate_args, (size,), loc=(loc.expand(*loc.shape[:-1], size), 1), **{form: (matrix, 2)})
        self._factorise(form, matrix)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self._noise(ct.randn, self._extended_shape(sample_shape))
        return (self.loc + _times(self._factor, noise)).to(self._dtype)


class LowRankMultivariateNormal(NormalVector):
    """Normal vectors with the covariance `cov_factor @ cov_factor.mT + diag(cov_diag)`, which is never formed."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    _unbroadcast = ("_factor", "_diag", "_capacitance_tril")
    _unbroadcasted_scale_tril = property(lambda self: ct.linalg.cholesky(self._covariance))
    _covariance = property(lambda self: self._factor @ self._factor.mT + self._diag.diag_embed())
    _half_log_det = property(lambda self: _log_diagonal_sum(self._capacitance_tril) + self._diag.log().sum(-1) / 2)
    # By Woodbury's identity, the precision is `diag(1 / cov_diag) - _correction.mT @ _correction`.
    _correction = property(
        lambda self: _solve_lower(self._capacitance_tril, self._factor.mT / self._diag.unsqueeze(-2))
    )
    variance = property(lambda self: (self._factor.square().sum(-1) + self._diag).expand(self._extended_shape()))

    def __init__(self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None) -> None:
        shapes = [tuple(ct.as_tensor(x).shape) for x in (loc, cov_factor, cov_diag)]
        if not (shapes[0] and shapes[0][-1:] == shapes[1][-2:-1] == shapes[2][-1:]):
            raise ValueError(f"LowRankMultivariateNormal: the shapes {shapes} are not (..., n), (..., n, k), (..., n)")
        self._declare_batch(
            validate_args, loc.shape[-1:], loc=(loc, 1), cov_factor=(cov_factor, 2), cov_diag=(cov_diag, 1)
        )
        self._factor, self._diag = floating(cov_factor), floating(cov_diag)
        whitened = self._factor * self._diag.rsqrt().unsqueeze(-1)
        self._capacitance_tril = ct.linalg.cholesky(whitened.mT @ whitened + _identity_like(whitened))

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._for_batch(self._covariance)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        correction = self._correction
        return self._for_batch((1 / self._diag).diag_embed() - correction.mT @ correction)

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        # It is the least of |u|^2 + |offset - factor u|^2 / diag. Unlike Woodbury's difference, that does not cancel.
        back = ct.linalg.solve_triangular(self._capacitance_tril.mT, self._correction, upper=True)
        u = _times(back, offsets)
        return u.square().sum(-1) + ((offsets - _times(self._factor, u)).square() / self._diag).sum(-1)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        shared = _times(self._factor, self._noise(ct.randn, (*shape[:-1], self._factor.shape[-1])))
        return (self.loc + shared + self._diag.sqrt() * self._noise(ct.randn, shape)).to(self._dtype)


def _halved_degrees(df: Tensor, size: int) -> Tensor:
    """Half the degrees of freedom of each diagonal element of Bartlett's factor."""
    return (df.double().unsqueeze(-1) - ct.arange(size, device=df.device)) / 2


def _bartlett_factor(halves: Tensor, smallest: float) -> Tensor:
    """The Cholesky factor of a standard Wishart matrix, in float64."""
    diagonal = ((log_standard_gamma(halves) + log(2)) / 2).exp().clamp(min=smallest)
    below = ct.randn((*halves.shape, halves.shape[-1]), dtype=ct.float64, device=halves.device).tril(-1)
    return below + diagonal.diag_embed()


class Wishart(WithMatrices, ExponentialFamily):
    """The sum of `df` outer products of normal vectors with the given covariance. `df` need not be whole."""

    df: Tensor
    support, has_rsample = constraints.positive_definite, True
    arg_constraints = property(lambda self: {**_FORMS, "df": constraints.greater_than(self.event_shape[0] - 1)})
    _halves = property(lambda self: _halved_degrees(self.df, self.event_shape[0]))
    mean = property(lambda self: self.df[..., None, None] * self.covariance_matrix)

    def __init__(
        self,
        df: Param,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        form, matrix = self._one_form(covariance_matrix, precision_matrix, scale_tril)
        df = broadcast_all(df, matrix.new_zeros(()))[0]
        self._declare_batch(validate_args, matrix.shape[-2:], df=(df, 0), **{form: (matrix, 2)})
        self._factorise(form, matrix)

    @property
    def mode(self) -> Tensor:
        excess = self.df - self.event_shape[0] - 1
        return excess.masked_fill(excess <= 0, nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        diagonal = _diagonal(self.covariance_matrix)
        return self.df[..., None, None] * (
            self.covariance_matrix.square() + diagonal[..., None] * diagonal[..., None, :]
        )

    @property
    def _log_normaliser(self) -> Tensor:
        size = self.event_shape[0]
        log_gamma: Tensor = self._halves.lgamma().sum(-1) + size * (size - 1) / 4 * log(pi)
        return log_gamma + self.df * (self._half_log_det + size / 2 * log(2))  # type: ignore[no-any-return]

    def _cross_entropy(self, half_log_det: Tensor, trace: Tensor) -> Tensor:
        """Minus the log density, from half the log determinant of X and the trace of `precision @ X`."""
        return self._log_normaliser + trace / 2 - (self.df - self.event_shape[0] - 1) * half_log_det

    @property
    def _mean_half_log_det(self) -> Tensor:
        return (self._halves.digamma() + log(2)).sum(-1) / 2 + self._half_log_det  # type: ignore[no-any-return]

    def _trace_against(self, factor: Tensor) -> Tensor:
        return _solve_lower(self._unbroadcasted_scale_tril, factor).square().sum((-2, -1))

    def rsample(self, sample_shape: Shape = (), max_try_correction: int | None = None) -> Tensor:
        """The diagonal grows by 2 n eps, so no sample is singular, and `max_try_correction` has nothing to redraw."""
        shape, limits = self._extended_shape(sample_shape), ct.finfo(self._dtype)
        factor = self._unbroadcasted_scale_tril.double() @ _bartlett_factor(
            self._halves.expand(shape[:-1]), limits.tiny**0.5
        )
        product: Tensor = factor @ factor.mT
        return (product * (1 + 2 * shape[-1] * limits.eps * _identity_like(product))).to(self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        factor = ct.linalg.cholesky(value)
        return -self._cross_entropy(_log_diagonal_sum(factor), self._trace_against(factor))

    @in_float64
    def entropy(self) -> Tensor:
        return self._cross_entropy(self._mean_half_log_det, self.df * self.event_shape[0])


class LKJCholesky(Distribution):
    """The Cholesky factor of a correlation matrix whose density is in proportion to `det ** (concentration - 1)`."""

    concentration: Tensor
    arg_constraints, support = {"concentration": constraints.positive}, constraints.corr_cholesky
    # It is a Wishart matrix of so many degrees of freedom, scaled to a unit diagonal.
    _halves = property(lambda self: _halved_degrees(2 * self.concentration.double() + (self.dim - 1), self.dim))

    def __init__(self, dim: int, concentration: Param = 1.0, validate_args: bool | None = None) -> None:
        if not isinstance(dim, int) or dim < 2:
            raise ValueError(f"LKJCholesky: dim must be an int of at least 2, not {dim!r}")
        self._declare(validate_args, concentration=concentration)
        self.dim, self._event_shape = dim, ct.Size((dim, dim))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        halves = self._halves.detach().expand(self._extended_shape(sample_shape)[:-1])
        factor = _bartlett_factor(halves, ct.finfo(self._dtype).tiny ** 0.5)
        return (factor / factor.norm(dim=-1, keepdim=True)).to(self._dtype)

    @checked
    @in_float64
    def log_prob(self, value: Tensor) -> Tensor:
        halves, size = self._halves, self.dim
        rows = _weighted(2 * halves - 2, _diagonal(value).log()) + halves[..., :1].lgamma() - halves.lgamma()
        return rows[..., 1:].sum(-1) - size * (size - 1) / 4 * log(pi)  # type: ignore[no-any-return]
