"""Activations that work element by element."""

from __future__ import annotations

from math import inf

from ctensor import _core
from ctensor._core import Tensor, op, parse_floats, parse_number
from ctensor._ops import activations
from ctensor._ops.activations import ELU, LEAKY_RELU, LOGSIGMOID, SILU, SOFTPLUS, activate, applied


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


@op(module="nn.functional")
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Limit the values to [min_val, max_val]. Unlike that of `clamp`, the gradient at a bound is 0."""
    low, high = parse_number(min_val, "hardtanh"), parse_number(max_val, "hardtanh")
    if low > high:
        raise ValueError(f"hardtanh: min_val, {low}, is above max_val, {high}")
    if not input.is_floating_point():
        low, high = int(low), int(high)
        if input.dtype == _core.bool or not (
            _core.dtype_holds(input.dtype, low) and _core.dtype_holds(input.dtype, high)
        ):
            raise RuntimeError(f"hardtanh: {input.dtype} cannot hold the bounds {low} and {high}")
    return applied(activations.HARDTANH, input, low, high, inplace=inplace)


@op(module="nn.functional")
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Limit the values to [0, 6]."""
    return hardtanh(input, 0, 6, inplace)


@op(module="nn.functional")
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `relu6(input + 3) / 6`."""
    return activate(activations.HARDSIGMOID, input, inplace=inplace)


@op(module="nn.functional")
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * hardsigmoid(input)`."""
    return activate(activations.HARDSWISH, input, inplace=inplace)


@op(module="nn.functional")
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * tanh(softplus(input))`."""
    return activate(activations.MISH, input, inplace=inplace)


@op(module="nn.functional")
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return the scaled `elu` that keeps a mean of 0 and a variance of 1."""
    return activate(activations.SELU, input, inplace=inplace)


@op(module="nn.functional")
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative value x by `alpha * (exp(x / alpha) - 1)`."""
    return (_core.celu_ if inplace else _core.celu)(input, alpha)


@op(module="nn.functional")
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the values that are not above `threshold` by `value`."""
    return (_core.threshold_ if inplace else _core.threshold)(input, threshold, value)


@op(module="nn.functional", out=True)
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each value towards zero by `lambd`, but not past it."""
    if not 0 <= parse_number(lambd, "softshrink") < inf:
        raise RuntimeError(f"softshrink: lambd must be finite and not negative, as {lambd} is not")
    return activate(activations.SOFTSHRINK, input, lambd)


def _numbers(input: Tensor, op: str) -> Tensor:
    if input.dtype == _core.bool:
        raise NotImplementedError(f"{op}: not defined for bool")
    return input


@op(module="nn.functional")
def softsign(input: Tensor) -> Tensor:
    """Return `input / (1 + abs(input))`."""
    return applied(activations.SOFTSIGN, _numbers(input, "softsign"))


@op(module="nn.functional")
def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`, accurate near 0."""
    return applied(activations.TANHSHRINK, _numbers(input, "tanhshrink"))


@op(module="nn.functional")
def glu(input: Tensor, dim: int | str = -1) -> Tensor:
    """Return the first half of `dim` times the sigmoid of the second."""
    d = _core.parse_dim(parse_floats(input, "glu"), dim, "glu")
    if input.ndim == 0 or input.size(d) % 2:
        raise RuntimeError(f"glu: dim {d} of shape {tuple(input.shape)} cannot be halved")
    return applied(activations.GLU, *input.split_with_sizes([input.size(d) // 2] * 2, d))


@op(module="nn.functional")
def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """Multiply each negative value by a uniform draw between `lower` and `upper`; unless `training`, by their mean."""
    low, high = parse_number(lower, "rrelu"), parse_number(upper, "rrelu")
    if not -inf < low <= high < inf:
        raise RuntimeError(f"rrelu: the range from {low} to {high} is reversed or not finite")
    dtype = _core.compute_dtype(parse_floats(input, "rrelu").dtype)
    if not training:
        return activate(LEAKY_RELU, input, (low + high) / 2, inplace=inplace)
    out = applied(activations.PRELU, input, _core.rand(input.shape, dtype=dtype) * (high - low) + low)
    return input.copy_(out) if inplace else out.to(input.dtype)
