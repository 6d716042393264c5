"""Norms. There are no matrix factorisations."""

from ctensor._ops.norms import linalg_norm as norm, vector_norm

__all__ = ["norm", "vector_norm"]
