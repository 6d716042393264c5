"""DLPack by explicit capsules. `ct.from_dlpack(array)` and `other.from_dlpack(tensor)` need none."""

from typing import Any

from ctensor._core import Tensor, from_dlpack, parse_tensor

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Tensor) -> Any:
    """Return a legacy DLPack capsule, which can be consumed once."""
    return parse_tensor(tensor, "to_dlpack").__dlpack__()
