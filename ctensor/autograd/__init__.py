"""Reverse-mode automatic differentiation."""

from ctensor._ops.gradients import backward_from as backward, grad
from ctensor.autograd import forward_ad, functional
from ctensor.autograd.anomaly_mode import detect_anomaly, set_detect_anomaly
from ctensor.autograd.function import Function
from ctensor.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from ctensor.autograd.gradcheck import GradcheckError, gradcheck, gradgradcheck
from ctensor.autograd.variable import Variable

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]
