"""Reverse-mode automatic differentiation."""

from typing import TYPE_CHECKING

from ctensor._lazy import import_lazily
from ctensor._ops.gradients import backward_from as backward, grad
from ctensor.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from ctensor.autograd.gradcheck import (
    GradcheckError,
    gradcheck,
    gradgradcheck,
)  # not lazy: the module has that name too

if TYPE_CHECKING:
    from ctensor.autograd import forward_ad, functional
    from ctensor.autograd.anomaly_mode import detect_anomaly, set_detect_anomaly
    from ctensor.autograd.function import Function
    from ctensor.autograd.variable import Variable

import_lazily(
    __name__,
    "anomaly_mode",
    "forward_ad",
    "function",
    "functional",
    "variable",
    detect_anomaly="anomaly_mode",
    set_detect_anomaly="anomaly_mode",
    Function="function",
    Variable="variable",
)
del TYPE_CHECKING, import_lazily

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
