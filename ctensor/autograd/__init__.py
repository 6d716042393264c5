"""Reverse-mode automatic differentiation."""

from ctensor._core import _backward as backward, _grad as grad
from ctensor.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = ["backward", "enable_grad", "grad", "inference_mode", "no_grad", "set_grad_enabled"]
