"""Ready-made parametrizations of a weight."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeVar

from ctensor._core import Tensor
from ctensor.nn.functional import normalize
from ctensor.nn.modules.module import Module
from ctensor.nn.utils import _norms
from ctensor.nn.utils.parametrize import register_parametrization

__all__ = ["spectral_norm", "weight_norm"]

_M = TypeVar("_M", bound=Module)
_FIRST_ITERATIONS = 15


def _weight_of(module: Module, name: str, op: str) -> Tensor:
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"{op}: {type(module).__name__} has no parameter or buffer {name!r}")
    return weight


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _norms.with_lengths(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.norm_except_dim(weight, self.dim), weight


def _rename_older_keys(name: str, module: Module, state: dict[str, Any], prefix: str, *rest: Any) -> None:
    for number, suffix in enumerate("gv"):
        if (key := f"{prefix}{name}_{suffix}") in state:
            state[f"{prefix}parametrizations.{name}.original{number}"] = state.pop(key)


def weight_norm(module: _M, name: str = "weight", dim: int | None = 0) -> _M:
    """Learn the length and the direction of each slice along `dim` apart. With None, those of the whole weight.

    The module also loads the state of one under `nn.utils.weight_norm`.
    """
    _weight_of(module, name, "weight_norm")
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(partial(_rename_older_keys, name))
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        matrix = _norms.as_matrix(weight.detach(), dim)
        u, v = _norms.random_vectors(matrix, n_power_iterations, eps)
        if weight.ndim > 1:
            _norms.power_iteration(matrix, u, v, _FIRST_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return normalize(weight, dim=0, eps=self.eps)
        if self.training:
            matrix = _norms.as_matrix(weight.detach(), self.dim)
            _norms.power_iteration(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return _norms.over_spectral_norm(weight, self.dim, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: _M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> _M:
    """Divide the weight by its largest singular value. In training, each read improves the estimate of that."""
    weight, dim = _weight_of(module, name, "spectral_norm"), _norms.output_dim(module, dim)
    return register_parametrization(module, name, _SpectralNorm(weight, n_power_iterations, dim, eps))
