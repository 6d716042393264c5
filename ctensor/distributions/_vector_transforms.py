"""Transforms of vectors and matrices."""

from __future__ import annotations

from math import prod

import ctensor as ct
from ctensor import Size, Tensor
from ctensor.distributions import constraints
from ctensor.distributions._base import Shape
from ctensor.distributions._transform import Transform, _split
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.utils import (
    _diagonal,
    _log_sech,
    _padded,
    _softplus,
    _triangle_size,
    tril_matrix_to_vec,
    vec_to_tril_matrix,
)


def _sums_after(x: Tensor) -> Tensor:
    """For each element but the last, the sum of those that follow it."""
    return x[..., 1:].flip(-1).cumsum(-1).flip(-1)


class SoftmaxTransform(Transform):
    """`y = softmax(x)`, which is not one to one."""

    _settings, domain, codomain = (), constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Shape:
        _split(shape, 1)
        return shape

    inverse_shape = forward_shape


class StickBreakingTransform(Transform):
    """From n numbers to n + 1 probabilities: each takes a share of what is left. Zeros give equal ones."""

    _settings, domain, codomain, bijective = (), constraints.real_vector, constraints.simplex, True

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        return ct.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _logs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of the result, and of the share that each step leaves."""
        odds = x - self._offsets(x)
        left = -_softplus(odds)
        return _padded(-_softplus(-odds), 0, 1) + _padded(left.cumsum(-1), 1, 0), left

    def _call(self, x: Tensor) -> Tensor:
        return self._logs(x)[0].softmax(-1).clamp(min=ct.finfo(x.dtype).tiny)

    def _inverse(self, y: Tensor) -> Tensor:
        rest = _sums_after(y).clamp(min=ct.finfo(y.dtype).tiny)
        return y[..., :-1].log() - rest.log() + self._offsets(rest)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        logs, left = self._logs(x)
        return (logs[..., :-1] + left).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        return Size((*_split(shape, 1)[0], shape[-1] + 1))

    def inverse_shape(self, shape: Shape) -> Shape:
        return Size((*_split(shape, 1)[0], shape[-1] - 1))


class CorrCholeskyTransform(Transform):
    """From n (n - 1) / 2 numbers, whose tanh are partial correlations, to the Cholesky factor of a correlation."""

    _settings, domain, codomain, bijective = (), constraints.real_vector, constraints.corr_cholesky, True

    def _call(self, x: Tensor) -> Tensor:
        x = vec_to_tril_matrix(x, -1)
        length_left = _padded(_log_sech(x).tril(-1)[..., :-1].cumsum(-1), 1, 0).exp()
        return (x.tanh() + ct.eye(x.shape[-1], dtype=x.dtype, device=x.device)) * length_left

    def _inverse(self, y: Tensor) -> Tensor:
        rest = tril_matrix_to_vec(_padded(_sums_after(y.square()), 0, 1), -1)
        return (tril_matrix_to_vec(y, -1) * rest.rsqrt()).asinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        rows, columns = ct.tril_indices(y.shape[-1], y.shape[-1], -1, device=x.device)
        return (_log_sech(x) * (rows - columns + 1)).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        batch, (count,) = _split(shape, 1)
        return Size((*batch, *[_triangle_size(count, -1)] * 2))

    def inverse_shape(self, shape: Shape) -> Shape:
        batch, (rows, columns) = _split(shape, 2)
        if rows != columns:
            raise ValueError(f"CorrCholeskyTransform: the shape {tuple(shape)} is not that of square matrices")
        return Size((*batch, rows * (rows - 1) // 2))


class LowerCholeskyTransform(Transform):
    """Keeps the lower triangle of a matrix, with the exponential of its diagonal."""

    _settings, domain = (), constraints.independent(constraints.real, 2)
    codomain: Constraint = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + _diagonal(x).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + _diagonal(y).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """`y = L @ L.mT`, where L is the `LowerCholeskyTransform` of `x`."""

    _settings, domain, codomain = (), LowerCholeskyTransform.domain, constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(ct.linalg.cholesky(y))


class ReshapeTransform(Transform):
    """Gives events of `in_shape` the shape `out_shape`."""

    _settings, bijective = ("in_shape", "out_shape"), True
    domain = property(lambda self: constraints.independent(constraints.real, len(self.in_shape)))
    codomain = property(lambda self: constraints.independent(constraints.real, len(self.out_shape)))

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if prod(in_shape) != prod(out_shape):
            raise ValueError(f"ReshapeTransform: {tuple(in_shape)} and {tuple(out_shape)} differ in their sizes")

    @staticmethod
    def _replaced(shape: Shape, old: Shape, new: Shape) -> Shape:
        batch, event = _split(shape, len(old))
        if event != old:
            raise ValueError(f"ReshapeTransform: the shape {tuple(shape)} does not end in {tuple(old)}")
        return Size((*batch, *new))

    def forward_shape(self, shape: Shape) -> Shape:
        return self._replaced(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._replaced(shape, self.out_shape, self.in_shape)

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_split(x.shape, len(self.in_shape))[0])
