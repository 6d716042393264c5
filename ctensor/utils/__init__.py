"""Utilities."""

from ctensor.utils import hooks as hooks
