"""Norms. There are no matrix factorisations."""

from ctensor._norms import vector_norm

__all__ = ["vector_norm"]
