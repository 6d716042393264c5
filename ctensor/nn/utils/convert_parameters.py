"""Parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ctensor._core import Tensor, cat, parse_tensor

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Flatten the parameters, and join them."""
    return cat([parse_tensor(p, "parameters_to_vector").reshape(-1) for p in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make the parameters views of consecutive parts of `vec`."""
    vec, parameters = parse_tensor(vec, "vector_to_parameters").detach(), list(parameters)
    sizes = [p.numel() for p in parameters]
    if vec.ndim == 0 or len(vec) < sum(sizes):
        raise RuntimeError(f"vector_to_parameters: {sum(sizes)} values are needed, but the shape is {tuple(vec.shape)}")
    parts = [part.view(p.shape) for p, part in zip(parameters, vec[: sum(sizes)].split(sizes), strict=True)]
    for p, part in zip(parameters, parts, strict=True):
        p.data = part
