"""Activations that work element by element."""

from ctensor import _core
from ctensor._core import Tensor


def _refuse_inplace(inplace: bool, op: str) -> None:
    if inplace:
        raise NotImplementedError(f"{op}: inplace=True is not supported")


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative values by zero."""
    _refuse_inplace(inplace, "relu")
    return _core.relu(input)
