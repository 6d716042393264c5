"""What a benchmark row is made of: a kernel, and the shape and layout that it runs on."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Dim = int | tuple[int, ...] | None
Formula = Callable[..., Any]

FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "int32", "int64", "uint8")
DTYPES = (*NUMBERS, "bool")
MAX_DIMS = 32
ANY_NDIM = range(1, MAX_DIMS + 1)
_COPIES = 6  # operands, both modes' results and a peer's temporaries, in units of the largest array


def parameters(formula: Formula) -> list[str]:
    """The names of the arguments that a formula asks for."""
    return list(inspect.signature(formula).parameters)


@dataclass(frozen=True)
class Kernel:
    """One operation, as each library spells it.

    A formula asks for its arguments by name: any of ``_inputs.OPERANDS``, ``dim``, ``size`` (the shape with 1 along
    ``dim``) and ``lib`` (``ctensor``, ``torch``, ``numpy`` or ``jax.numpy``).
    """

    family: str
    name: str
    formula: Formula  # for ctensor and PyTorch
    numpy: Formula | None = None  # None if NumPy has no equivalent. With `grad`: the gradients, from the upstream `g`
    jax: Formula | None = None  # by default NumPy's. With `grad`: the forward pass, which JAX differentiates
    grad: tuple[str, ...] = ()  # the operands whose gradients are the result
    backward_only: bool = False  # with `grad`: leave the forward pass out of the time
    dtypes: tuple[str, ...] = NUMBERS  # the first is the default
    one_dim: bool = False  # `dim` must be a single integer
    compiled: bool = False  # ctensor runs the formula through `ct.compile`
    fmas: Callable[[Shape], int] | None = None  # for a product: how many multiply-adds a shape takes
    ndims: range = ANY_NDIM  # the numbers of dims that a shape may have
    largest: Callable[[Shape], int] = math.prod  # the elements of the largest array that any library holds
    stateful: bool = False  # the formula returns the call to time, which changes a state of its own

    @property
    def takes_dim(self) -> bool:
        """Whether `dim` changes the work. It also gives `size` and the shape of `w`."""
        return not {"dim", "size", "w"}.isdisjoint(parameters(self.formula))


@dataclass(frozen=True)
class Workload:
    """One row of the benchmark."""

    kernel: Kernel
    layout: str  # a few words for the reader
    shape: Shape
    dim: Dim = None
    view: str = "contiguous"  # how the first operand lies in memory: a key of `_inputs.VIEWS`
    dtype_override: str | None = None

    @property
    def dtype(self) -> str:
        """The dtype of the operands."""
        return self.dtype_override or self.kernel.dtypes[0]

    @property
    def dims(self) -> tuple[int, ...]:
        """`dim` as a tuple."""
        if self.dim is None:
            return tuple(range(len(self.shape)))
        return (self.dim,) if isinstance(self.dim, int) else self.dim

    @property
    def size(self) -> Shape:
        """The shape with 1 along `dim`."""
        return tuple(1 if axis in self.dims else n for axis, n in enumerate(self.shape))

    @property
    def peak_bytes(self) -> int:
        """About the most memory that measuring the row takes."""
        return _COPIES * self.kernel.largest(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def shape_text(self) -> str:
        """The shape as ``--shape`` takes it."""
        return "x".join(map(str, self.shape))

    @property
    def dim_text(self) -> str:
        """`dim` as ``--dim`` takes it, or nothing if the kernel has none."""
        if not self.kernel.takes_dim:
            return ""
        return "all" if self.dim is None else ",".join(map(str, self.dims))

    @property
    def key(self) -> str:
        """What identifies the row between runs and versions. The label is left out, so that it can be reworded."""
        return "/".join(filter(None, (self.kernel.name, self.view, self.shape_text, self.dim_text, self.dtype)))
