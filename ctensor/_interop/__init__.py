"""Tensors as other code sees them: buffers, DLPack, NumPy's functions and text."""

from ctensor._interop import arrays, dlpack  # noqa: F401
