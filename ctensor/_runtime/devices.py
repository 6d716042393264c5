"""The device that factories use when they are given none. Each thread has its own."""

from __future__ import annotations

from ctensor import _core, _types
from ctensor._typing import Device


def set_default_device(device: Device | None) -> None:
    """Choose "cpu" or "meta" for the factories of the calling thread. None is the CPU."""
    _core.swap_default_device(_core.names_meta(device))


def get_default_device() -> _types.device:
    """Return the device that the factories of the calling thread use."""
    is_meta = _core.swap_default_device(False)
    _core.swap_default_device(is_meta)
    return _types.device("meta" if is_meta else "cpu")
