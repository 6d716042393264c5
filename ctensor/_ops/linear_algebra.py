"""`cdist`, and the older spellings of `ctensor.linalg`, which is imported when one of them is first called."""

from __future__ import annotations

from math import nan
from typing import TYPE_CHECKING

import ctensor
from ctensor import _core
from ctensor._core import Tensor, op, parse_flag

if TYPE_CHECKING:
    from ctensor.linalg import _results

_COMPUTE_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")


@op(out=True)
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """Return the `p`-norm distance from each row of `x1` to each of `x2`. Every mode subtracts the points."""
    from ctensor.linalg._distances import distances_between

    if compute_mode not in _COMPUTE_MODES:
        raise ValueError(f"cdist: compute_mode must be one of {_COMPUTE_MODES}, not {compute_mode!r}")
    return distances_between(x1, x2, p)


@op(method=True, out=True)
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """Return `linalg.cholesky(input, upper=upper)`."""
    return ctensor.linalg.cholesky(input, upper=upper)


@op(method=True, out=True)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve `A @ X == input`, where `input2` is the Cholesky factor of A."""
    from ctensor.linalg._solving import solved_by_cholesky

    return solved_by_cholesky(input2, input, upper, "cholesky_solve")


@op(method=True, out=True)
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input`."""
    from ctensor.linalg._solving import solved_by_cholesky

    return solved_by_cholesky(input, None, upper, "cholesky_inverse")


@op(method=True, out=True)
def inverse(input: Tensor) -> Tensor:
    """Return `linalg.inv(input)`."""
    return ctensor.linalg.inv(input)


@op(method=True, out=True)
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """Return `linalg.pinv(input, rcond)`."""
    return ctensor.linalg.pinv(input, rcond)


@op(method=True, out=True)
def det(input: Tensor) -> Tensor:
    """Return `linalg.det(input)`."""
    return ctensor.linalg.det(input)


@op(method=True, out=True)
def slogdet(input: Tensor) -> _results.SignAndLog:
    """Return `linalg.slogdet(input)`."""
    return ctensor.linalg.slogdet(input)


@op(method=True, out=True)
def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of the determinant, which is NaN if that is real and negative."""
    sign, logarithm = ctensor.linalg.slogdet(input)
    if sign.is_complex():
        return _core.complex(logarithm, sign.angle())
    return logarithm + _core.where(sign < 0, nan, _core.zeros_like(sign))


@op(method=True, out=True)
def matrix_exp(input: Tensor) -> Tensor:
    """Return `linalg.matrix_exp(input)`."""
    return ctensor.linalg.matrix_exp(input)


@op(method=True, out=True)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return `linalg.matrix_power(input, n)`."""
    return ctensor.linalg.matrix_power(input, n)


@op(method=True, out=True)
def qr(input: Tensor, some: bool = True) -> _results.QR:
    """Return `linalg.qr(input)`, in mode "reduced" if `some` and else "complete"."""
    return ctensor.linalg.qr(input, "reduced" if parse_flag(some, "qr") else "complete")


@op(method=True, out=True)
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> _results.SVDWithV:
    """Return `(U, S, V)` of `linalg.svd`, with V in place of Vh. Without `compute_uv`, U and V are square zeros."""
    from ctensor.linalg._results import SVDWithV

    full = not parse_flag(some, "svd")
    if parse_flag(compute_uv, "svd"):
        u, s, vh = ctensor.linalg.svd(input, full)
        return SVDWithV(u, s, vh.mH.contiguous())
    s = ctensor.linalg.svdvals(input)
    u, v = (input.new_zeros((*s.shape[:-1], side, side)) for side in input.shape[-2:])
    return SVDWithV(u, s, v)


@op(method=True, out=True)
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """Return `linalg.lu_factor_ex(A)`, with `info` only if `get_infos`."""
    return ctensor.linalg.lu_factor_ex(A, pivot=pivot)[: 2 + parse_flag(get_infos, "lu")]


@op(method=True, out=True)
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Return `linalg.lu_solve(LU_data, LU_pivots, input)`."""
    return ctensor.linalg.lu_solve(LU_data, LU_pivots, input)


@op(out=True)
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> _results.PLU:
    """Turn the results of `linalg.lu_factor` into `(P, L, U)`. What is not asked for is empty."""
    from ctensor.linalg._solving import unpacked

    return unpacked(LU_data, LU_pivots, parse_flag(unpack_data, "lu_unpack"), parse_flag(unpack_pivots, "lu_unpack"))


@op(method=True, out=True)
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> _results.TriangularSolution:
    """Return the solution of `A @ X == input`, or of `A.mT @ X == input`, and a copy of A."""
    from ctensor.linalg._results import TriangularSolution

    flips = parse_flag(transpose, "triangular_solve")
    upper = parse_flag(upper, "triangular_solve") != flips
    x = ctensor.linalg.solve_triangular(A.mT if flips else A, input, upper=upper, unitriangular=unitriangular)
    return TriangularSolution(x, A.expand(*x.shape[:-2], *A.shape[-2:]).clone())
