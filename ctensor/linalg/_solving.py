"""Cholesky and LU factorisations, linear systems, inverses and determinants."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ctensor import _core
from ctensor._core import Tensor, op, parse_flag, parse_int
from ctensor.linalg import _results
from ctensor.linalg._checks import holds_vectors, matrices, over, right_sides, run_checked, sizes_of, unnamed
from ctensor.linalg._elimination import (
    CHOLESKY,
    DET,
    FACTOR_AND_SOLVE,
    LU,
    SLOGDET,
    divided,
    identity,
    solved,
    swapped,
    triangles,
)


def checked_cholesky(a: Tensor, upper: bool, check_errors: bool, name: str) -> _results.CholeskyResult:
    params = parse_flag(upper, name), name if parse_flag(check_errors, name) else None
    return _results.CholeskyResult._make(run_checked(CHOLESKY, (matrices(a, name, square=True),), params))


@op(module="linalg", out=True)
def cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """Return the lower triangle L with `L @ L.mH == input`, or `L.mH`. Only that triangle of `input` is read."""
    return checked_cholesky(input, upper, True, "linalg.cholesky").L


@op(module="linalg", out=True)
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> _results.CholeskyResult:
    """Return `(L, info)`. `info` is 0, or the order of the first leading minor that is not positive."""
    return checked_cholesky(input, upper, check_errors, "linalg.cholesky_ex")


def checked_lu(a: Tensor, pivot: bool, check_errors: bool, name: str) -> _results.LUFactorsResult:
    pivot = parse_flag(pivot, name)  # without exchanges, a zero pivot leaves no factorisation at all
    checker = name if parse_flag(check_errors, name) or not pivot else None
    return _results.LUFactorsResult._make(run_checked(LU, (matrices(a, name),), (pivot, checker)))


@op(module="linalg", out=True)
def lu_factor(A: Tensor, *, pivot: bool = True) -> _results.LUFactors:
    """Return `(LU, pivots)`: L and U in one matrix, and the row, from 1, that each row was exchanged with."""
    return _results.LUFactors(*checked_lu(A, pivot, True, "linalg.lu_factor")[:2])


@op(module="linalg", out=True)
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> _results.LUFactorsResult:
    """Return `(LU, pivots, info)`. `info` is 0, or the place of the first zero pivot, from 1."""
    return checked_lu(A, pivot, check_errors, "linalg.lu_factor_ex")


@op(module="linalg", out=True)
def lu(A: Tensor, *, pivot: bool = True) -> _results.PLU:
    """Return `(P, L, U)` with `P @ L @ U == A`. Without `pivot`, P is empty."""
    packed, pivots, _ = checked_lu(A, pivot, False, "linalg.lu")
    return _results.PLU(permutation(packed, pivots) if pivot else packed.new_empty(0), *triangles(packed))


def permutation(packed: Tensor, pivots: Tensor) -> Tensor:
    one = _core.eye(packed.shape[-2], dtype=_core.float32, device=packed.device)
    return swapped(over(packed.shape[:-2], one), pivots, undo=True).to(packed.dtype)


def checked_pivots(packed: Tensor, pivots: Tensor, name: str) -> Tensor:
    shape = (*packed.shape[:-2], min(packed.shape[-2:]))
    if pivots.dtype is not _core.int32 or pivots.shape != shape:
        raise RuntimeError(f"{name}: expected int32 pivots of shape {shape}, not {pivots.dtype} {tuple(pivots.shape)}")
    return unnamed(pivots)


@op(module="linalg", out=True)
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    """Solve `A @ X == B`, or `X @ A == B`, given `lu_factor(A)`. With `adjoint`, `A.mH` takes the place of A."""
    name = "linalg.lu_solve"
    packed = matrices(LU, name, square=True)
    pivots, x = checked_pivots(packed, pivots, name), right_sides(packed, B, left, name)
    if parse_flag(adjoint, name) == left:
        x = divided(packed, divided(packed, x, upper=True, transposed=True), upper=False, unit=True, transposed=True)
        x = swapped(x, pivots, undo=True)
    else:
        x = divided(packed, divided(packed, swapped(x, pivots, undo=False), upper=False, unit=True), upper=True)
    return x if left else x.mH.contiguous()


@op(module="linalg", out=True)
def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Solve `input @ X == B`, or `X @ input == B`. Only one triangle is read; its diagonal not if `unitriangular`."""
    name = "linalg.solve_triangular"
    t = matrices(input, name, square=True)
    b = right_sides(t, B, left, name)
    x = divided(t, b, parse_flag(upper, name), parse_flag(unitriangular, name), transposed=not left)
    return x if left else x.mH


def _solution(a: Tensor, b: Tensor | None, transposed: bool, check_errors: bool, name: str) -> tuple[Tensor, Tensor]:
    """Return the solution, or without `b` the inverse, and `info`. A matrix that is broadcast is factorised once."""
    checker = name if parse_flag(check_errors, name) else None
    if b is None or sizes_of(a)[:-2] == sizes_of(b)[:-2]:
        x, _, _, info = run_checked(FACTOR_AND_SOLVE, (a, b), (transposed, checker))
        return x, info
    packed, pivots, info = run_checked(LU, (a.detach(),), (True, checker))
    return solved(a, packed, pivots, b, transposed), info


def _checked_solve(a: Tensor, b: Tensor, left: bool, check_errors: bool, name: str) -> tuple[Tensor, Tensor]:
    a = matrices(a, name, square=True)
    is_vector = holds_vectors(a, b)
    if is_vector and not left:
        raise RuntimeError(f"{name}: with left=False, B must hold matrices, but its shape is {tuple(b.shape)}")
    x, info = _solution(
        a, right_sides(a, b.unsqueeze(-1) if is_vector else b, left, name), not left, check_errors, name
    )
    return x.squeeze(-1) if is_vector else x if left else x.mH, info


@op(module="linalg", out=True)
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Solve `A @ X == B`, or `X @ A == B`. B holds vectors if it has one dim, or the shape `A.shape[:-1]`."""
    return _checked_solve(A, B, left, True, "linalg.solve")[0]


@op(module="linalg", out=True)
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> _results.SolveResult:
    """Return `(solve(A, B), info)`, with the `info` of `lu_factor_ex`."""
    return _results.SolveResult(*_checked_solve(A, B, left, check_errors, "linalg.solve_ex"))


def checked_inverse(a: Tensor, check_errors: bool, name: str) -> _results.InverseResult:
    a = matrices(a, name, square=True)
    return _results.InverseResult(*_solution(a, None, False, check_errors, name))


@op(module="linalg", out=True)
def inv(A: Tensor) -> Tensor:
    """Return the inverse. To apply it to something, `solve` is faster and more accurate."""
    return checked_inverse(A, True, "linalg.inv").inverse


@op(module="linalg", out=True)
def inv_ex(A: Tensor, *, check_errors: bool = False) -> _results.InverseResult:
    """Return `(inverse, info)`, with the `info` of `lu_factor_ex`."""
    return checked_inverse(A, check_errors, "linalg.inv_ex")


def _with_factors(a: Tensor, name: str) -> tuple[Tensor, ...]:
    a = matrices(a, name, square=True)
    return a, *LU.run((a.detach(),), (True, None))[:2]


@op(module="linalg", out=True)
def det(A: Tensor) -> Tensor:
    """Return the determinant. Its gradient is the matrix of cofactors, even where A is singular."""
    result: Tensor = DET.run(_with_factors(A, "linalg.det"))
    return result


@op(module="linalg", out=True)
def slogdet(A: Tensor) -> _results.SignAndLog:
    """Return `(sign, logabsdet)` of the determinant, which are 0 and -inf for a singular matrix."""
    return _results.SignAndLog._make(SLOGDET.run(_with_factors(A, "linalg.slogdet")))


def _as_square(x: Tensor, row_dims: int, name: str) -> Tensor:
    rows, columns = prod(x.shape[:row_dims]), prod(x.shape[row_dims:])
    if rows != columns:
        raise RuntimeError(f"{name}: shape {tuple(x.shape)}, split after {row_dims} dims, is no square matrix")
    return unnamed(x).reshape(rows, columns)


@op(module="linalg", out=True)
def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """Return the inverse under `tensordot(inverse, input, ind)`."""
    name = "linalg.tensorinv"
    if (ind := parse_int(ind, name)) <= 0:
        raise RuntimeError(f"{name}: ind must be positive, not {ind}")
    inverse = checked_inverse(_as_square(input, ind, name), True, name).inverse
    return inverse.reshape((*input.shape[ind:], *input.shape[:ind]))


@op(module="linalg", out=True)
def tensorsolve(input: Tensor, other: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """Solve `tensordot(input, X, X.ndim) == other`. Any `dims` of `input` are first moved to its end."""
    name = "linalg.tensorsolve"
    if dims is not None and not isinstance(dims, tuple | list):
        raise TypeError(f"{name}: dims must be a sequence of ints, not {type(dims).__name__}")
    a = input if dims is None else input.movedim(tuple(dims), tuple(range(-len(dims), 0)))
    x, _ = _checked_solve(_as_square(a, other.ndim, name), unnamed(other).reshape(other.numel()), True, True, name)
    return x.reshape(a.shape[other.ndim :])


def solved_by_cholesky(factor: Tensor, b: Tensor | None, upper: bool, name: str) -> Tensor:
    """Solve with the matrix whose Cholesky factor is given. Without `b`, return that matrix's inverse."""
    t, upper = matrices(factor, name, square=True), parse_flag(upper, name)
    if b is not None:
        return divided(
            t, divided(t, right_sides(t, b, True, name), upper, transposed=upper), upper, transposed=not upper
        )
    checked_lu(t.detach().diagonal(0, -2, -1).diag_embed(), True, True, name)  # raises if the factor is singular
    half = divided(t, identity(t, t.shape[-1]), upper, transposed=upper)
    return half.mH @ half


def unpacked(packed: Tensor, pivots: Tensor, with_triangles: bool, with_permutation: bool) -> _results.PLU:
    if packed.ndim < 2:
        raise RuntimeError(f"lu_unpack: expected matrices in the last two dims, not shape {tuple(packed.shape)}")
    packed = unnamed(packed)
    p = permutation(packed, checked_pivots(packed, pivots, "lu_unpack")) if with_permutation else packed.new_empty(0)
    return _results.PLU(p, *(triangles(packed) if with_triangles else (packed.new_empty(0), packed.new_empty(0))))
