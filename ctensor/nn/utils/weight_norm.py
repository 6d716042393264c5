"""Weight normalisation as a hook. `parametrizations.weight_norm` is its newer form."""

from __future__ import annotations

from typing import TypeVar

from ctensor._core import Tensor
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter
from ctensor.nn.utils._norms import norm_except_dim, with_lengths
from ctensor.nn.utils._weight_hook import WeightHook

__all__ = ["remove_weight_norm", "weight_norm"]

_M = TypeVar("_M", bound=Module)


class WeightNorm(WeightHook):
    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        lengths, direction = self.members(module)
        return with_lengths(lengths, direction, self.dim)


def weight_norm(module: _M, name: str = "weight", dim: int | None = 0) -> _M:
    """Replace a parameter by the lengths `<name>_g` and the directions `<name>_v` of its slices along `dim`."""
    hook = WeightNorm(name, dim)
    weight = hook.weight_of(module, "weight_norm")
    hook.attach(module, [Parameter(x, weight.requires_grad) for x in (norm_except_dim(weight, dim), weight)])
    hook(module, ())
    return module


def remove_weight_norm(module: _M, name: str = "weight") -> _M:
    """Undo `weight_norm`, and keep the present weight."""
    WeightNorm.remove_from(module, name, "remove_weight_norm")
    return module
