"""Turn a workload into a call of ctensor, or of one of its peers."""

from __future__ import annotations

import ctypes
import importlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

import ctensor as ct
from ctensor.bench._errors import UsageError
from ctensor.bench._inputs import Inputs
from ctensor.bench._workload import Workload

Call = Callable[[], Any]


class Library:
    """Something that can run workloads."""

    name: str
    version: str
    threads: int

    def prepare(self, inputs: Inputs) -> Call | None:
        """Return the call to time, or None if the library cannot do this workload."""
        raise NotImplementedError


def _import_peer(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            raise UsageError(f"the peer {name} is not installed (pip install {name})") from None
        raise UsageError(f"the peer {name} cannot be imported: {error}") from None


class _TorchLike(Library):
    def __init__(self, module: Any, threads: int) -> None:
        self._module = module
        self.version = str(module.__version__)
        module.set_num_threads(threads)
        self.threads = module.get_num_threads()

    def _forward(self, inputs: Inputs) -> tuple[Call, dict[str, Any]]:
        kernel = inputs.workload.kernel
        tensors = {name: self._module.from_numpy(array) for name, array in inputs.arrays().items()}
        for name in kernel.grad:
            tensors[name].requires_grad_()
        formula = (
            ct.compile(kernel.formula, fullgraph=True) if kernel.compiled and self._module is ct else kernel.formula
        )
        return partial(formula, *inputs.arguments(kernel.formula, self._module, tensors)), tensors

    def _call(self, inputs: Inputs) -> Call:
        kernel = inputs.workload.kernel
        forward, tensors = self._forward(inputs)
        if kernel.stateful:
            return cast(Call, forward())
        if not kernel.grad:
            return forward
        grad, leaves, upstream = self._module.autograd.grad, [tensors[name] for name in kernel.grad], tensors["g"]
        if kernel.backward_only:
            return partial(grad, forward(), leaves, upstream, retain_graph=True)
        return lambda: grad(forward(), leaves, upstream)


class CTensor(_TorchLike):
    """The subject. Its calls run on whichever target is in force."""

    name = "ctensor"

    def __init__(self, threads: int) -> None:
        super().__init__(ct, threads)

    def make_inputs(self, workload: Workload) -> Inputs:
        """The operands of a workload, with an upstream gradient if it needs one."""
        inputs = Inputs(workload)
        if workload.kernel.grad:
            forward, _ = self._forward(inputs)
            inputs.add_upstream_gradient(tuple(forward().shape))
        return inputs

    def prepare(self, inputs: Inputs) -> Call:
        return self._call(inputs)


class _Torch(_TorchLike):
    name = "torch"

    def __init__(self, threads: int) -> None:
        super().__init__(_import_peer("torch"), threads)

    def prepare(self, inputs: Inputs) -> Call | None:
        if any(stride < 0 for array in inputs.arrays().values() for stride in array.strides):
            return None
        return self._call(inputs)


def _set_blas_threads(threads: int) -> None:
    """Hold the OpenBLAS of NumPy's wheels to `threads`. It would take every core, and NumPy has no call for it."""
    with suppress(ImportError, OSError):
        # Windows does not look for a symbol in a library's dependencies.
        dlls = map(str, Path(np.__file__).parents[1].glob("numpy.libs/*openblas*.dll"))
        library = ctypes.CDLL(next(dlls, importlib.import_module("numpy.linalg._umath_linalg").__file__))
        for prefix, suffix in (("scipy_", "64_"), ("", "64_"), ("", "")):
            if setter := getattr(library, f"{prefix}openblas_set_num_threads{suffix}", None):
                setter(threads)


class _NumPy(Library):
    name = "numpy"

    def __init__(self, threads: int) -> None:
        self.version = np.__version__
        self.threads = 1  # its loops have no others; the report says so
        _set_blas_threads(self.threads)

    def prepare(self, inputs: Inputs) -> Call | None:
        formula = inputs.workload.kernel.numpy
        return formula and partial(formula, *inputs.arguments(formula, np, inputs.arrays()))


class _Jax(Library):
    name = "jax"

    def __init__(self, threads: int) -> None:
        os.environ["PJRT_NPROC"] = str(threads)  # XLA sizes its pool from this, once, and has no call for it
        self._jax = _import_peer("jax")
        self._jax.config.update("jax_platforms", "cpu")
        self._jax.config.update("jax_cpu_enable_async_dispatch", False)  # a hand-over to a thread slows small calls
        self._jax.config.update("jax_enable_x64", True)  # or float64 rows would run in float32
        self.version = self._jax.__version__
        self.threads = threads

    def prepare(self, inputs: Inputs) -> Call | None:
        jax, kernel = self._jax, inputs.workload.kernel
        formula = kernel.jax or kernel.numpy
        if formula is None:
            return None

        def evaluate(operands: dict[str, Any]) -> Any:
            return formula(*inputs.arguments(formula, jax.numpy, operands))

        def program(bases: dict[str, Any]) -> Any:
            # JAX arrays have no strides, so the view is part of the compiled program.
            operands = inputs.view(jax.numpy, bases)
            if not (kernel.grad and kernel.jax):
                return evaluate(operands)
            leaves = [operands[name] for name in kernel.grad]
            output, pull_back = jax.vjp(
                lambda *values: evaluate(operands | dict(zip(kernel.grad, values, strict=True))), *leaves
            )
            # Returning the output keeps the compiler from deleting the forward pass.
            return pull_back(operands["g"]) + (() if kernel.backward_only else (output,))

        compiled, bases = jax.jit(program), jax.device_put(inputs.bases)
        return lambda: jax.block_until_ready(compiled(bases))


PEERS: dict[str, Callable[[int], Library]] = {"numpy": _NumPy, "torch": _Torch, "jax": _Jax}
