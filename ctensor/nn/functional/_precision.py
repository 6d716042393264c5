"""Composite functions compute the storage dtypes in float32, and round once at the end."""

from ctensor._core import Tensor, _tensor


def widened(value: Tensor, op: str) -> Tensor:
    """Check that `value` is a floating tensor, and return it in a dtype that is computed in."""
    if not _tensor(value, op).is_floating_point():
        raise NotImplementedError(f"{op}: not defined for {value.dtype}; cast to a floating dtype")
    return value if value.itemsize >= 4 else value.float()
