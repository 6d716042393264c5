"""softmax and its kin, which as layers may leave their dim to a convention."""

from __future__ import annotations

from warnings import warn

from ctensor import _core
from ctensor._core import DType, Tensor, op
from ctensor._typing import Dims


def _chosen_dim(op: str, input: Tensor, dim: Dims | None) -> Dims:
    if dim is not None:
        return dim
    warn(f"{op}: leaving out dim is deprecated", stacklevel=3)
    return 0 if getattr(input, "ndim", 0) in (0, 1, 3) else 1


@op(module="nn.functional", axis="dim")
def softmax(input: Tensor, dim: Dims | None = None, *, dtype: DType | None = None) -> Tensor:
    """Return `exp(input)` over its sum along one dim or several."""
    return _core.softmax(input, _chosen_dim("softmax", input, dim), dtype)


@op(module="nn.functional", axis="dim")
def log_softmax(input: Tensor, dim: Dims | None = None, *, dtype: DType | None = None) -> Tensor:
    """Return the logarithm of `softmax`, without underflow."""
    return _core.log_softmax(input, _chosen_dim("log_softmax", input, dim), dtype)


@op(module="nn.functional", axis="dim")
def softmin(input: Tensor, dim: Dims | None = None, *, dtype: DType | None = None) -> Tensor:
    """Return the `softmax` of `-input`."""
    negated = -(input if dtype is None else input.to(dtype))  # an integer might wrap
    return _core.softmax(negated, _chosen_dim("softmin", input, dim))
