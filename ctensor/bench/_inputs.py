"""The data that a workload runs on, as NumPy arrays that ctensor and its peers share."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctensor.bench._workload import Formula, Shape, Workload, parameters

Array = NDArray[Any]

# Drawing every value would take longer than the measurement. The period is prime, so that rows differ, and too long
# for a branch predictor to learn.
_PERIOD = 262_139
_ALIGNMENT = 64


@dataclass(frozen=True)
class View:
    """A way to lie in memory: the shape of the dense array underneath, and the view of it in NumPy or JAX."""

    base_shape: Callable[[Shape], Shape]
    apply: Callable[[Any, Any, Shape], Any]
    min_ndim: int = 1


VIEWS = {
    "contiguous": View(lambda s: s, lambda lib, a, s: a),
    "transposed": View(lambda s: (*s[:-2], s[-1], s[-2]), lambda lib, a, s: a.swapaxes(-1, -2), min_ndim=2),
    "permuted": View(lambda s: (*s[1:], s[0]), lambda lib, a, s: lib.moveaxis(a, -1, 0), min_ndim=2),
    "channels_last": View(lambda s: (s[0], *s[2:], s[1]), lambda lib, a, s: lib.moveaxis(a, -1, 1), min_ndim=2),
    "stepped": View(lambda s: (*s[:-1], 2 * s[-1]), lambda lib, a, s: a[..., ::2]),
    "reversed": View(lambda s: s, lambda lib, a, s: a[..., ::-1]),
    "broadcast": View(lambda s: (1, *s[1:]), lambda lib, a, s: lib.broadcast_to(a, s), min_ndim=2),
}


def _random(rng: np.random.Generator, count: int, dtype: str) -> Array:
    if dtype.startswith("float"):
        return rng.standard_normal(count)
    return rng.integers(0, 2 if dtype == "bool" else 100, count)


def _small(rng: np.random.Generator, count: int, dtype: str) -> Array:
    return _random(rng, count, dtype) / 8


def _near_one(rng: np.random.Generator, count: int, dtype: str) -> Array:
    return 1 + rng.uniform(-1e-3, 1e-3, count) if dtype.startswith("float") else np.ones(count)


def _complex(rng: np.random.Generator, count: int, dtype: str) -> Array:
    return rng.standard_normal(2 * count).view(complex)


def _bfloat16_bits(rng: np.random.Generator, count: int, dtype: str) -> Array:
    return rng.standard_normal(count, np.float32).view(np.int32) >> 16


def _positive_definite(a: Array) -> Array:
    side = a.shape[-1]
    definite: Array = a @ a.swapaxes(-1, -2) / side + np.eye(side)
    return definite


@dataclass(frozen=True)
class Operand:
    """How to make an argument that formulas ask for."""

    values: Callable[[np.random.Generator, int, str], Array] = _random
    shape: Callable[[Workload], Shape] = lambda workload: workload.shape
    dtype: str | None = None  # by default the workload's
    bound: Callable[[Workload], int] | None = None  # for an index: its values are uniform below this
    adjust: Callable[[Array], Array] | None = None  # gives the drawn array a structure


OPERANDS = {
    "x": Operand(),
    "y": Operand(),
    "w": Operand(shape=lambda workload: workload.size),  # broadcasts along `dim`
    "gain": Operand(shape=lambda workload: workload.shape[-1:]),
    "square": Operand(shape=lambda workload: workload.shape[-1:] * 2),
    # Narrow weights. NumPy has no bfloat16, so that one is given as its bits.
    "half": Operand(shape=lambda workload: workload.shape[-1:] * 2, dtype="float16"),
    "bfloat_bits": Operand(_bfloat16_bits, shape=lambda workload: workload.shape[-1:] * 2, dtype="int16"),
    "quantized": Operand(shape=lambda workload: workload.shape[-1:] * 2, dtype="int8"),
    "filters": Operand(_small, shape=lambda workload: (workload.shape[1], workload.shape[1], 3, 3)),
    "filter_each": Operand(_small, shape=lambda workload: (workload.shape[1], 1, 3, 3)),  # one for each channel
    "definite": Operand(
        shape=lambda workload: workload.shape[:-2] + workload.shape[-1:] * 2, adjust=_positive_definite
    ),
    "pairs": Operand(_complex, dtype="complex64"),
    "mask": Operand(dtype="bool"),
    "rows": Operand(shape=lambda workload: workload.shape[:1], dtype="int64", bound=lambda workload: workload.shape[0]),
    "columns": Operand(dtype="int64", bound=lambda workload: workload.shape[-1]),  # one for each element
    "ascending": Operand(lambda *draw: np.sort(_random(*draw)), shape=lambda workload: (1000,)),
    "near_one": Operand(_near_one),  # a long product of these stays clear of subnormals, which are slow
    # With these, any() and all() cannot stop early.
    "zeros": Operand(lambda rng, count, dtype: np.zeros(count)),
    "ones": Operand(lambda rng, count, dtype: np.ones(count)),
}


def _dense(name: str, operand: Operand, shape: Shape, dtype: str, bound: int | None = None) -> Array:
    """A seeded array on a cache-line boundary, where ctensor and PyTorch put their own."""
    count = math.prod(shape)
    nbytes = count * np.dtype(dtype).itemsize
    raw = np.empty(nbytes + _ALIGNMENT, np.uint8)
    flat = raw[-raw.ctypes.data % _ALIGNMENT :][:nbytes].view(dtype)
    rng, drawn = np.random.default_rng(zlib.crc32(name.encode())), min(count, _PERIOD)
    values = (rng.integers(0, bound, drawn) if bound else operand.values(rng, drawn, dtype)).astype(dtype)
    for start in range(0, count, _PERIOD):
        flat[start : start + _PERIOD] = values[: count - start]
    if operand.adjust:
        flat[:] = operand.adjust(flat.reshape(shape)).ravel()
    return flat.reshape(shape)


class Inputs:
    """The operands of one workload, by name."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        names = [name for name in parameters(workload.kernel.formula) if name in OPERANDS]
        self._views = dict(zip(names, [VIEWS[workload.view]], strict=False))  # only the first is strided
        self.bases: dict[str, Array] = {}
        for name in names:
            operand = OPERANDS[name]
            shape = self._views.get(name, VIEWS["contiguous"]).base_shape(operand.shape(workload))
            bound = operand.bound(workload) if operand.bound else None
            self.bases[name] = _dense(name, operand, shape, operand.dtype or workload.dtype, bound)

    def add_upstream_gradient(self, shape: Shape) -> None:
        """Add the operand `g`, whose shape is known only once the forward pass has run."""
        self.bases["g"] = _dense("g", Operand(), shape, self.workload.dtype)

    def view(self, lib: Any, bases: dict[str, Any]) -> dict[str, Any]:
        """The operands as views of `bases`, which are arrays of `lib`."""
        shape = self.workload.shape
        return {name: self._views[name].apply(lib, a, shape) if name in self._views else a for name, a in bases.items()}

    def arrays(self) -> dict[str, Array]:
        """The operands as NumPy arrays."""
        arrays = self.view(np, self.bases)
        for array in arrays.values():
            array.flags.writeable = True  # PyTorch warns about read-only memory, which broadcast_to gives
        return arrays

    def arguments(self, formula: Formula, lib: Any, operands: dict[str, Any]) -> list[Any]:
        """The arguments that `formula` asks for, in order."""
        known = {"lib": lib, "dim": self.workload.dim, "size": self.workload.size, **operands}
        return [known[name] for name in parameters(formula)]

    @property
    def nbytes(self) -> int:
        """The bytes of all distinct elements: a broadcast one counts once, and one stepped over does not count."""
        return sum(min(array.nbytes, self.bases[name].nbytes) for name, array in self.arrays().items())
