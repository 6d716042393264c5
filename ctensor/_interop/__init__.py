"""Tensors as other code sees them: buffers, NumPy's functions and text."""
