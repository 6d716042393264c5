"""The checks of operands and of `info` that the ops of this package share."""

from __future__ import annotations

from typing import Any

from ctensor import _core
from ctensor._core import Primitive, Tensor
from ctensor._limits import finfo

_SHRINKING = 2.0**-24
_DTYPES = frozenset((_core.float32, _core.float64, _core.complex64, _core.complex128))
_CHECK_INFO, _COMPLEX = 256, 512  # as in ops/linalg/kernels.h


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive definite, or has no decomposition since it is not finite."""

    __module__ = "ctensor.linalg"


def sizes_of(x: Tensor) -> tuple[int, ...]:
    """Return the shape as a plain tuple. Slicing a `Size` takes as long as factorising a small matrix."""
    return (*x.shape,)


def unnamed(x: Tensor) -> Tensor:
    return x.rename(None) if x.has_names() else x


def matrices(x: Tensor, op: str, square: bool = False) -> Tensor:
    """Check a batch of matrices, and return it without names."""
    shape, dtype = sizes_of(x), x.dtype
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise RuntimeError(f"{op}: expected {kind} in the last two dims, not shape {shape}")
    if dtype not in _DTYPES:
        raise NotImplementedError(f"{op}: not defined for {dtype}; cast to float32 or float64")
    return unnamed(x)


def check_same_dtype(a: Tensor, b: Tensor, op: str) -> None:
    if a.dtype is not b.dtype:
        raise RuntimeError(f"{op}: expected operands of one dtype, not {a.dtype} and {b.dtype}")


def common_batch(a: Tensor, b: Tensor, op: str) -> tuple[int, ...]:
    first, second = sizes_of(a)[:-2], sizes_of(b)[:-2]
    try:
        return tuple(first if first == second else _core.broadcast_shapes(first, second))
    except RuntimeError:
        raise RuntimeError(f"{op}: the batches of shapes {tuple(a.shape)} and {tuple(b.shape)} do not match") from None


def over(batch: tuple[int, ...], x: Tensor, rank: int = 2) -> Tensor:
    """Repeat `x`, which has `rank` dims after those of its batch, over `batch`."""
    sizes = sizes_of(x)
    return x if sizes[:-rank] == batch else x.expand(*batch, *sizes[-rank:])


def right_sides(a: Tensor, b: Tensor, left: bool, op: str) -> Tensor:
    """Check the `b` of `a @ x = b`, or of `x @ a = b`. Return its vectors as columns, over the common batch."""
    b = matrices(b, op)
    check_same_dtype(a, b, op)
    if _core.parse_flag(left, op) and sizes_of(a)[:-1] == sizes_of(b)[:-1]:
        return b
    if (a.shape[-2] != b.shape[-2]) if left else (a.shape[-1] != b.shape[-1]):
        equation = "AX = B" if left else "XA = B"
        raise RuntimeError(f"{op}: shapes {tuple(a.shape)} and {tuple(b.shape)} do not fit the equation {equation}")
    return over(common_batch(a, b, op), b if left else b.mH)


def shrinking(a: Tensor) -> Tensor:
    """Return a constant factor for each matrix, which keeps its singular values finite. Far from overflow it is 1."""
    limit = finfo(a.dtype).max * _SHRINKING
    is_large = (a.detach().abs() > limit).any((-2, -1), True)
    return _core.where(is_large, _SHRINKING, a.new_ones((), dtype=a.dtype.to_real()))


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """Tell whether right-hand sides are vectors, by NumPy 1's rule."""
    return b.ndim == 1 or (b.ndim < a.ndim and b.shape == a.shape[:-1])


def failure(info: Tensor, op: str, cause: str) -> LinAlgError:
    """Describe the first matrix that has failed. `{}` in `cause` stands for its `info`."""
    position = int(info.reshape(-1).nonzero()[0])
    place = f"batch element {position}: " if info.ndim else ""
    return LinAlgError(f"{op}: {place}{cause.format(int(info.reshape(-1)[position]))}")


def run_checked(primitive: Primitive, operands: tuple[Tensor | None, ...], params: tuple[Any, ...]) -> Any:
    """Run a primitive whose last param names the op that raises if a matrix fails, or is None.

    `compile` may not put off one that can raise, or a `try` around the op would miss the error.
    """
    return primitive.run(operands, params) if params[-1] is None else _core.eagerly(primitive.run, (operands, params))


def launch(kernel: bytes, options: int, operands: tuple[Tensor, ...], op: str) -> None:
    """Run a kernel, which sees a complex operand as pairs of real numbers."""
    if operands[0].dtype.is_complex:
        options, operands = options | _COMPLEX, tuple([_core.as_real(x) if x.is_complex() else x for x in operands])
    _core.launch_linalg(kernel, options, operands, op)


def launch_checked(kernel: bytes, options: int, operands: tuple[Tensor, ...], op: str | None, cause: str) -> None:
    """Run a kernel whose last operand is `info`. If an `op` is named, it raises for a matrix that fails.

    The driver looks at `info`, so a mode that skips the kernel skips the check too, and no value is read.
    """
    try:
        launch(kernel, options | _CHECK_INFO * (op is not None), operands, op or kernel.decode())
    except IndexError:
        raise failure(operands[-1], str(op), cause) from None
