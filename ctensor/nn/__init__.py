"""The building blocks of neural networks."""

from ctensor.nn import functional as functional
