"""The Gaussian error linear unit."""

from __future__ import annotations

from ctensor._core import Tensor, op
from ctensor._ops.activations import GELU, GELU_TANH, activate


@op(module="nn.functional", out=True)
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return `input * Phi(input)`, where Phi is the standard normal distribution function.

    With `approximate="tanh"`, Phi(x) is replaced by `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.
    """
    if not isinstance(approximate, str):
        raise TypeError(f"gelu: approximate must be a str, not {type(approximate).__name__}")
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    return activate(GELU if approximate == "none" else GELU_TANH, input)
