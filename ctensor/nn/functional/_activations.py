"""Activations that work element by element."""

from __future__ import annotations

from math import inf

from ctensor import _core
from ctensor._core import Tensor, op
from ctensor._ops.activations import ELU, LEAKY_RELU, LOGSIGMOID, SILU, SOFTPLUS, activate


@op(module="nn.functional")
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative values by zero."""
    return _core.relu_(input) if inplace else _core.relu(input)


@op(module="nn.functional")
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Multiply negative values by `negative_slope`."""
    return activate(LEAKY_RELU, input, negative_slope, inplace=inplace)


@op(module="nn.functional")
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative value x by `alpha * (exp(x) - 1)`."""
    return activate(ELU, input, alpha, inplace=inplace)


@op(module="nn.functional")
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * sigmoid(input)`."""
    return activate(SILU, input, inplace=inplace)


@op(module="nn.functional", out=True)
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Return `log(1 + exp(beta * input)) / beta`, or `input` itself where `beta * input` is above `threshold`."""
    return activate(SOFTPLUS, input, beta, threshold)


@op(module="nn.functional", out=True)
def logsigmoid(input: Tensor) -> Tensor:
    """Return `log(sigmoid(input))`, accurate in both tails."""
    return activate(LOGSIGMOID, input, -1.0, inf).contiguous()  # a softplus with these for beta and threshold


@op(module="nn.functional")
def sigmoid(input: Tensor) -> Tensor:
    """Return `1 / (1 + exp(-input))`."""
    return _core.sigmoid(input)


@op(module="nn.functional")
def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent."""
    return _core.tanh(input)
