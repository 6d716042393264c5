"""Spectral normalisation as a hook. `parametrizations.spectral_norm` is its newer form."""

from __future__ import annotations

from typing import Any, TypeVar

from ctensor._core import Tensor
from ctensor.nn.modules.module import Module
from ctensor.nn.utils import _norms
from ctensor.nn.utils._weight_hook import WeightHook

__all__ = ["remove_spectral_norm", "spectral_norm"]

_M = TypeVar("_M", bound=Module)


class SpectralNorm(WeightHook):
    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module) -> Tensor:
        weight, u, v = self.members(module)
        return _norms.over_spectral_norm(weight, self.dim, u, v)

    def __call__(self, module: Module, inputs: Any) -> None:
        if module.training:
            weight, u, v = self.members(module)
            _norms.power_iteration(
                _norms.as_matrix(weight.detach(), self.dim).T, v, u, self.n_power_iterations, self.eps
            )
        super().__call__(module, inputs)


def spectral_norm(
    module: _M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> _M:
    """Divide a parameter, kept as `<name>_orig`, by its largest singular value, whose estimate training improves."""
    hook = SpectralNorm(name, n_power_iterations, _norms.output_dim(module, dim), eps)
    weight = hook.weight_of(module, "spectral_norm")
    hook.attach(module, [weight, *_norms.random_vectors(_norms.as_matrix(weight, hook.dim), n_power_iterations, eps)])
    setattr(module, name, weight.detach())  # so that initialising it reaches the parameter
    return module


def remove_spectral_norm(module: _M, name: str = "weight") -> _M:
    """Undo `spectral_norm`, and keep the present weight."""
    SpectralNorm.remove_from(module, name, "remove_spectral_norm")
    return module
