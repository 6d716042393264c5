"""Initial values for parameters. Each function fills its tensor in place, unseen by autograd, and returns it."""

from __future__ import annotations

from math import isfinite, prod, sqrt
from typing import TypeVar

import ctensor as ct
from ctensor._core import Generator, Tensor

__all__ = [
    "calculate_gain",
    "constant_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_T = TypeVar("_T", bound=Tensor)
_GAINS = {"tanh": 5 / 3, "relu": sqrt(2), "selu": 3 / 4, "linear": 1, "sigmoid": 1}
_GAINS |= {f"conv{kind}{rank}d": 1 for kind in ("", "_transpose") for rank in (1, 2, 3)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on a weight's spread that makes up for an activation. `param` is the slope of "leaky_relu"."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"calculate_gain: the slope must be a number, not {param!r}")
        return sqrt(2 / (1 + slope * slope))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain: unsupported nonlinearity {nonlinearity!r}")
    return _GAINS[nonlinearity]


def constant_(tensor: _T, val: float) -> _T:
    """Fill with `val`."""
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: _T) -> _T:
    """Fill with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: _T) -> _T:
    """Fill with ones."""
    return constant_(tensor, 1)


def eye_(tensor: _T) -> _T:
    """Fill a matrix with the identity."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_: expected a matrix, not the shape {tuple(tensor.shape)}")
    tensor.detach().zero_().diagonal().fill_(1)
    return tensor


def uniform_(tensor: _T, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> _T:
    """Draw uniformly from [a, b)."""
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(tensor: _T, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> _T:
    """Draw from a normal distribution."""
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: _T, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: Generator | None = None
) -> _T:
    """Draw from the part of a normal distribution that lies in [a, b], however far out in a tail."""
    low, high = ((a - mean) / std, (b - mean) / std) if std > 0 else (1, 0)
    peak = min(max(0, low), high)
    if not (low <= high and isfinite(peak * peak)):
        raise ValueError(f"trunc_normal_: mean={mean} and std={std} leave nothing to draw between {a} and {b}")
    if tensor.is_meta:
        return tensor
    # Beyond this the density is below exp(-32) of its peak. Within it, at least 1 uniform proposal in 33 is accepted.
    reach = sqrt(peak * peak + 64)
    low, high = max(low, -reach), min(high, reach)
    values, count = tensor.new_empty(tensor.numel(), dtype=ct.float64), 0
    while count < len(values):
        place, test = ct.rand(2, min(8 * len(values), 1 << 16), dtype=ct.float64, device="cpu", generator=generator)
        z = low + place * (high - low)
        accepted = z[test < ((peak - z) * (peak + z) / 2).exp()][: len(values) - count]
        values[count : count + len(accepted)] = accepted
        count += len(accepted)
    tensor.detach().copy_((values * std + mean).clamp(a, b).view(tensor.shape))
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(f"fan in and fan out need a tensor of two dims or more, not of shape {tuple(tensor.shape)}")
    outputs, inputs, *field = tensor.shape
    return inputs * prod(field), outputs * prod(field)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}")
    fan = _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]
    return calculate_gain(nonlinearity, a) / sqrt(max(fan, 1))


def xavier_uniform_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """Draw uniformly, with a standard deviation of `gain * sqrt(2 / (fan_in + fan_out))`."""
    bound = sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """Draw normally, with a standard deviation of `gain * sqrt(2 / (fan_in + fan_out))`."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: _T, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Generator | None = None
) -> _T:
    """Draw uniformly, with a standard deviation of `calculate_gain(nonlinearity, a) / sqrt(fan)`."""
    bound = sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: _T, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Generator | None = None
) -> _T:
    """Draw normally, with a standard deviation of `calculate_gain(nonlinearity, a) / sqrt(fan)`."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: _T, gain: float = 1, generator: Generator | None = None) -> _T:
    """Draw a matrix with orthonormal rows, or columns if those are fewer, times `gain`. Later dims are flattened."""
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_: expected two dims or more, not the shape {tuple(tensor.shape)}")
    rows, columns = len(tensor), prod(tensor.shape[1:])
    basis = ct.randn(min(rows, columns), max(rows, columns), dtype=ct.float64, generator=generator)
    for i, vector in enumerate(basis):
        for _ in range(2):  # Gram-Schmidt, twice over to remove its own rounding errors
            vector -= (basis[:i] @ vector) @ basis[:i]
        vector /= vector.norm()
    tensor.detach().copy_(((basis if rows <= columns else basis.T) * gain).reshape(tensor.shape))
    return tensor
