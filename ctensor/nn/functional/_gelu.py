"""The Gaussian error linear unit."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.nn.functional._activations import activation_into


def gelu(input: Tensor, approximate: str = "none", *, out: Tensor | None = None) -> Tensor:
    """Return `input * Phi(input)`, where Phi is the standard normal distribution function.

    With `approximate="tanh"`, Phi(x) is replaced by `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.
    """
    if not isinstance(approximate, str):
        raise TypeError(f"gelu: approximate must be a str, not {type(approximate).__name__}")
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    return activation_into(out, "gelu" if approximate == "none" else "gelu_tanh", input)
