"""Signal processing."""

from ctensor.signal import windows

__all__ = ["windows"]
