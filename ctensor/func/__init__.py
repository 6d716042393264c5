"""Transforms of functions: derivatives and batching. They take nested containers, and compose in any order."""

from ctensor.func._derivatives import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, vjp
from ctensor.func._modules import functional_call, stack_module_state
from ctensor.func._vmap import vmap

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "stack_module_state",
    "vjp",
    "vmap",
]
