"""Products, powers and the exponential of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, launch_linalg, op, parse_dim, parse_int, widened
from ctensor._families import MATRIX_BATCH
from ctensor._typing import Dim, Int
from ctensor.linalg._checks import check_same_dtype, matrices, unnamed
from ctensor.linalg._elimination import identity, workspace
from ctensor.linalg._solving import checked_inverse


@op(module="linalg", out=True)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Return `input @ other`."""
    return _core.matmul(input, other)


@op(module="linalg")
def diagonal(A: Tensor, *, offset: Int = 0, dim1: Dim = -2, dim2: Dim = -1) -> Tensor:
    """Return a view of the diagonals, by default those of the last two dims."""
    return A.diagonal(offset, dim1, dim2)


@op(module="linalg", out=True, axis="dim")
def vecdot(x: Tensor, y: Tensor, *, dim: Dim = -1) -> Tensor:
    """Return the dot products of the vectors along `dim`, after broadcasting. Those of `x` are conjugated."""
    check_same_dtype(x if x.is_complex() else _core.parse_floats(x, "linalg.vecdot"), y, "linalg.vecdot")
    return (widened(x.conj()) * widened(y)).sum(dim).to(x.dtype)


@op(module="linalg", out=True, axis="dim")
def cross(input: Tensor, other: Tensor, *, dim: Dim = -1) -> Tensor:
    """Return the cross products of the vectors of length 3 along `dim`. The other dims broadcast."""
    name = "linalg.cross"
    check_same_dtype(input, other, name)
    d = parse_dim(input, dim, name)
    if input.ndim != other.ndim or input.shape[d : d + 1] != (3,) or other.shape[d] != 3:
        shapes = f"{tuple(input.shape)} and {tuple(other.shape)}"
        raise RuntimeError(f"{name}: expected as many dims in both, and length 3 along dim {dim}, not {shapes}")
    return _core.cross(input, other, d)


@op(module="linalg")
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """Return the powers from 0 to `N - 1` of each element, along a new last dim. By default the result is square."""
    name, x = "linalg.vander", _core.atleast_1d(unnamed(x))
    count = x.shape[-1] if N is None else parse_int(N, name)
    if count < 1 or x.dtype is _core.bool:
        raise RuntimeError(f"{name}: expected numbers and a positive N, not {x.dtype} and {count}")
    column = x.unsqueeze(-1)
    return _core.cat([_core.ones_like(column), column.expand(*x.shape, count - 1)], -1).cumprod(-1)


@op(module="linalg", out=True)
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Return the product of matrices, in the order that costs least. The first and the last may be vectors."""
    name = "linalg.multi_dot"
    chain = [unnamed(_core.parse_tensor(x, name)) for x in tensors]
    shapes = [tuple(x.shape) for x in chain]
    if len(chain) < 2:
        raise RuntimeError(f"{name}: expected at least 2 tensors, not {len(chain)}")
    chain[0] = chain[0].unsqueeze(0) if chain[0].ndim == 1 else chain[0]
    chain[-1] = chain[-1].unsqueeze(1) if chain[-1].ndim == 1 else chain[-1]
    if any(x.ndim != 2 for x in chain) or any(a.shape[1] != b.shape[0] for a, b in pairwise(chain)):
        raise RuntimeError(f"{name}: shapes {shapes} cannot be multiplied")
    for x in chain:
        check_same_dtype(chain[0], x, name)
    sides = [chain[0].shape[0], *(x.shape[1] for x in chain)]
    best = {(i, i + 1): (0, 0) for i in range(len(chain))}  # for chain[i:j], the least cost and where to split
    for length in range(2, len(sides)):
        for i, j in enumerate(range(length, len(sides))):
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + sides[i] * sides[k] * sides[j], k) for k in range(i + 1, j)
            )

    def product(i: int, j: int) -> Tensor:
        return widened(chain[i]) if j == i + 1 else product(i, best[i, j][1]) @ product(best[i, j][1], j)

    return product(0, len(chain)).reshape(shapes[0][:-1] + shapes[-1][1:]).to(chain[0].dtype)


@op(module="linalg", out=True)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return the `n`th power of square matrices, by squaring. A negative `n` takes that of the inverse."""
    name = "linalg.matrix_power"
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"{name}: expected square matrices in the last two dims, not shape {tuple(input.shape)}")
    a, n = widened(unnamed(input)), parse_int(n, name)
    if n == 0:  # its gradient is zero
        return _core.where(a.new_ones((), dtype=_core.bool), identity(a, a.shape[-1]), a).contiguous().to(input.dtype)
    result = a = checked_inverse(a, True, name).inverse if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ a if bit == "1" else result @ result
    return (workspace(result) if n == 1 else result).to(input.dtype)


def _exponential(a: Tensor) -> Tensor:
    if a.is_complex():  # x + iy multiplies as the real matrix [[x, -y], [y, x]] does
        halves = _core.cat([a.real, -a.imag], -1), _core.cat([a.imag, a.real], -1)
        whole, n = _exponential(_core.cat(halves, -2)), a.shape[-1]
        return _core.complex(whole[..., :n, :n], whole[..., n:, :n])
    result = workspace(a)
    if result.numel():
        launch_linalg(b"exponential", 0, (result,), "matrix_exp")
    return result


def _exponential_vjp(task: Task, g: Tensor) -> Tensor:
    """It is a corner of the exponential of [[A.mH, g], [0, A.mH]]. `g` is scaled so as to add no squarings."""
    a, n = task.load(0).mH, g.shape[-1]
    if not g.numel():
        return g
    size = g.detach().abs().amax((-2, -1), True)
    size = _core.where(size > 0, size, 1)
    blocks = _core.cat([_core.cat([a, g / size / n], -1), _core.cat([_core.zeros_like(a), a], -1)], -2)
    corner: Tensor = EXPONENTIAL.run((blocks,))[..., :n, n:]
    return corner * n * size


EXPONENTIAL = Primitive("matrix_exp", MATRIX_BATCH, _exponential, _exponential_vjp, ((0,),))


@op(module="linalg", out=True)
def matrix_exp(input: Tensor) -> Tensor:
    """Return the exponential of square matrices, by scaling, a Taylor polynomial and squaring."""
    result: Tensor = EXPONENTIAL.run((matrices(widened(input), "linalg.matrix_exp", square=True),))
    return result.to(input.dtype)
