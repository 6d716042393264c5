"""Composite functions compute the storage dtypes in float32, and round once at the end."""

from ctensor._core import Tensor, _floats


def widened(value: Tensor, op: str) -> Tensor:
    """Check that `value` is a floating tensor, and return it in a dtype that is computed in."""
    return value if _floats(value, op).itemsize >= 4 else value.float()
