"""Activations that work element by element."""

from __future__ import annotations

from math import inf

from ctensor import _core
from ctensor._core import Tensor


def activation_into(out: Tensor | None, name: str, input: Tensor, *numbers: float) -> Tensor:
    if out is None:  # the keyword alone would take the call off its fast path
        return _core._activation(name, input, *numbers)
    return _core._activation(name, input, *numbers, out=out)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative values by zero."""
    return _core.relu_(input) if inplace else _core.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Multiply negative values by `negative_slope`."""
    return _core._activation("leaky_relu", input, negative_slope, inplace=inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative value x by `alpha * (exp(x) - 1)`."""
    return _core._activation("elu", input, alpha, inplace=inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * sigmoid(input)`."""
    return _core._activation("silu", input, inplace=inplace)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor | None = None) -> Tensor:
    """Return `log(1 + exp(beta * input)) / beta`, or `input` itself where `beta * input` is above `threshold`."""
    return activation_into(out, "softplus", input, beta, threshold)


def logsigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `log(sigmoid(input))`, accurate in both tails."""
    result = activation_into(out, "logsigmoid", input, -1.0, inf)  # a softplus with these for beta and threshold
    return result.contiguous() if out is None else result


def sigmoid(input: Tensor) -> Tensor:
    """Return `1 / (1 + exp(-input))`."""
    return _core.sigmoid(input)


def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent."""
    return _core.tanh(input)
