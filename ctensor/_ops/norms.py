"""Vector norms of every order, and matrix norms. Orders 1 and 2 are single kernels."""

from __future__ import annotations

from math import inf
from numbers import Real

from ctensor import _core
from ctensor._core import DType, Tensor, op
from ctensor._ops.arithmetic import is_inexact, where
from ctensor._ops.statistics import plain_norm
from ctensor._typing import Dim, Dims


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (_core.float16, _core.bfloat16) else x


def _in_dtype(x: Tensor, dtype: DType | None, op: str) -> Tensor:
    if not is_inexact(x.dtype):
        raise RuntimeError(f"{op}: expected a floating tensor, not one of {x.dtype}")
    dtype = _core.parse_dtype(dtype, x.dtype, op)
    if dtype.is_complex != x.dtype.is_complex:
        raise RuntimeError(f"{op}: dtype={dtype} and an input of {x.dtype} must both be real or both be complex")
    if _core.promote_types(x.dtype, dtype) != dtype:
        raise RuntimeError(f"{op}: dtype={dtype} would narrow an input of {x.dtype}")
    return x.to(dtype)


def _norm_of_order(x: Tensor, order: float, dim: Dims | None, keepdim: bool, dtype: DType | None, op: str) -> Tensor:
    is_number = isinstance(order, Real) or (isinstance(order, Tensor) and order.ndim == 0)
    if not isinstance(x, Tensor) or not is_number:
        raise TypeError(f"{op}: expected a tensor and a number, not {type(x).__name__} and {type(order).__name__}")
    x, order = _in_dtype(x, dtype, op), float(order)
    if x.dtype.is_complex:
        x = x.abs()
    if order in (1, 2):
        return plain_norm(x, int(order), dim, keepdim, op)
    if order == 0:
        return _core.sum(where(x.isnan(), 1, abs(x).sign()), dim, keepdim)
    if x.numel() == 0:
        zeros = x.sum(dim, keepdim)
        if zeros.numel() and (order < 0 or order == inf):
            raise RuntimeError(f"{op}: there is no norm of order {order} along an empty dim of shape {tuple(x.shape)}")
        return zeros
    extreme = _core.amax if order > 0 else _core.amin
    if abs(order) == inf:
        return extreme(abs(x), dim, keepdim)

    # Dividing by the value whose term is the largest keeps the powers in range.
    sizes = abs(x).double()
    scale = extreme(sizes.detach(), dim, True)
    scale = where(scale.isfinite() & (scale > 0), scale, 1)
    total = where(sizes == 0, 0 if order > 0 else inf, (sizes / scale) ** order).sum(dim, keepdim)
    return (total ** (1 / order) * scale.sum(dim, keepdim)).to(x.dtype)


@op(module="linalg", out=True, axis="dim", keepdims=True)
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` over `dim`, by default all. Nothing overflows unless the norm does.

    Order inf gives the largest magnitude, -inf the smallest, and 0 the number of non-zero values.
    """
    return _norm_of_order(x, ord, dim, keepdim, dtype, "vector_norm")


@op(method=True, out=True, axis="dim", keepdims=True)
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    """Return the vector norm of order `p` over `dim`, by default all. "fro" is order 2, and "nuc" the nuclear norm."""
    if p == "nuc":
        return linalg_norm(input, p, dim, keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', not {p!r}")
    return _norm_of_order(input, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype, "norm")


def _norm_of_singular_values(x: Tensor, order: object, rows: int, columns: int, keepdim: bool, op: str) -> Tensor:
    from ctensor.linalg._spectral import singular_values

    values = singular_values(_widened(x).movedim((rows, columns), (-2, -1)), op)
    if order == -2 and not values.shape[-1]:
        raise RuntimeError(f"{op}: an empty matrix has no smallest singular value; the shape is {tuple(x.shape)}")
    norms = (values.sum if order == "nuc" or not values.shape[-1] else values.amax if order == 2 else values.amin)(-1)
    if keepdim:
        norms = norms.unsqueeze(min(rows, columns)).unsqueeze(max(rows, columns))
    names = [name for d, name in enumerate(x.names) if keepdim or d not in (rows, columns)]
    return (norms.rename(*names) if any(names) else norms).to(x.dtype.to_real())


@op(module="linalg", name="norm", out=True, axis="dim", keepdims=True)
def linalg_norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """Return a vector norm over one dim, or a matrix norm over two, as `matrix_norm` does.

    Without `ord` it is the 2-norm of all the elements along `dim`.
    """
    op = "linalg.norm"
    count = _core.parse_dims(input, dim, op).bit_count()
    if ord is None or (ord == "fro" and count == 2):
        return _norm_of_order(input, 2, dim, keepdim, dtype, op)
    if (isinstance(ord, str) and (ord, count) != ("nuc", 2)) or count not in (1, 2):
        raise RuntimeError(f"{op}: there is no norm of order {ord!r} over {count} dims of shape {tuple(input.shape)}")
    if count == 1 and not isinstance(ord, str):
        return _norm_of_order(input, ord, dim, keepdim, dtype, op)
    rows, columns = (_core.parse_dim(input, d, op) for d in (dim if isinstance(dim, tuple | list) and dim else (0, 1)))
    x = _in_dtype(input, dtype, op)
    if isinstance(ord, str) or abs(ord) == 2:
        return _norm_of_singular_values(x, ord, rows, columns, keepdim, op)
    if abs(ord) not in (1, inf):
        raise NotImplementedError(f"{op}: the matrix norms are 'fro', 'nuc', 1, 2, inf and their negatives, not {ord}")
    sums = _norm_of_order(_widened(x), 1, rows if abs(ord) == 1 else columns, True, None, op)
    is_empty = ord > 0 and not sums.shape[rows] * sums.shape[columns]
    combine = sums.sum if is_empty else sums.amax if ord > 0 else sums.amin
    return combine((rows, columns), keepdim).to(x.dtype.to_real())


@op(method=True, out=True)
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the norm of order `p` of `input - other`."""
    dtype = _core.result_type(input, other)
    difference = _widened(input.to(dtype)) - _widened(other.to(dtype))
    return _norm_of_order(difference, p, None, False, None, "dist").to(dtype.to_real())


@op(method=True, inplace=True, out=True)
def renorm(input: Tensor, p: float, dim: Dim, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose norm of order `p` is above `maxnorm`, to that norm."""
    order, limit = _core.parse_number(p, "renorm"), _core.parse_number(maxnorm, "renorm")
    if input.ndim < 2 or not order > 0 or not limit >= 0:
        raise RuntimeError(
            f"renorm: expected at least 2 dims, p > 0 and maxnorm >= 0, not {tuple(input.shape)}, {order} and {limit}"
        )
    kept, x = _core.parse_dim(input, dim, "renorm"), _in_dtype(input, None, "renorm").double()
    norms = _norm_of_order(x, order, [d for d in range(x.ndim) if d != kept], True, None, "renorm")
    scaled = x * where(norms > limit, limit / (norms + 1e-7), 1)
    return scaled.to(_core.compute_dtype(input.dtype)).to(input.dtype).contiguous()
