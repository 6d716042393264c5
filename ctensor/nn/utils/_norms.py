"""The arithmetic of weight and spectral normalisation, which each come as a parametrization and as a hook."""

from __future__ import annotations

from ctensor._core import Tensor, widened
from ctensor.autograd import no_grad
from ctensor.linalg import vector_norm
from ctensor.nn.functional import normalize
from ctensor.nn.modules.module import Module


def norm_except_dim(weight: Tensor, dim: int | None) -> Tensor:
    """The length of each slice along `dim`. As in PyTorch, -1 means the same as None: that of the whole."""
    if dim is None or dim == -1:
        return vector_norm(weight)
    weight.size(dim)  # which checks its range
    others = [d for d in range(weight.ndim) if d != dim % weight.ndim]
    return vector_norm(weight, dim=others, keepdim=True) if others else weight.abs()


def with_lengths(lengths: Tensor, direction: Tensor, dim: int | None) -> Tensor:
    wide = widened(direction)
    return (wide * (widened(lengths) / norm_except_dim(wide, dim))).to(direction.dtype)


def output_dim(module: Module, dim: int | None) -> int:
    """A transposed convolution has its outputs along dim 1 of its weight, and any other layer along dim 0."""
    return int(getattr(module, "transposed", False) is True) if dim is None else dim


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def random_vectors(matrix: Tensor, iterations: int, eps: float) -> list[Tensor]:
    if iterations <= 0:
        raise ValueError(f"spectral_norm: n_power_iterations must be positive, not {iterations}")
    return [normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


@no_grad()
def power_iteration(matrix: Tensor, first: Tensor, second: Tensor, iterations: int, eps: float) -> None:
    """Move two vectors towards the top singular ones. `first` is the left one, and is updated first."""
    for _ in range(iterations):
        first.copy_(normalize(matrix @ second, dim=0, eps=eps))
        second.copy_(normalize(matrix.T @ first, dim=0, eps=eps))


def over_spectral_norm(weight: Tensor, dim: int, u: Tensor, v: Tensor) -> Tensor:
    """The vectors are copied, so that another forward pass may update them before this one's backward."""
    wide = widened(weight)
    return (wide / widened(u).clone().dot(as_matrix(wide, dim) @ widened(v).clone())).to(weight.dtype)
