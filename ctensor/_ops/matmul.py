"""The matrix products of fixed ranks, those with a scaled addend, and the outer and Kronecker products."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Tensor, matmul_add, op
from ctensor._ops.arithmetic import is_inexact
from ctensor._typing import Dim, Number


def _ranked_product(a: Tensor, b: Tensor, bias: Tensor | None, a_ndim: int, b_ndim: int, name: str) -> Tensor:
    """Multiply operands that must have these numbers of dims, and that do not broadcast."""
    if a.ndim != a_ndim or b.ndim != b_ndim:
        cause = f"expected {a_ndim} and {b_ndim} dims"
    elif a_ndim == 3 and len(a) != len(b):
        cause = "the batch sizes differ"
    else:
        return matmul_add(a, b, bias, name)
    raise RuntimeError(f"{name}: shapes {tuple(a.shape)} and {tuple(b.shape)} cannot be multiplied: {cause}")


@op(method=True, out=True)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the product of two matrices."""
    return _ranked_product(input, mat2, None, 2, 2, "mm")


@op(method=True, out=True)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of two equally long batches of matrices."""
    return _ranked_product(input, mat2, None, 3, 3, "bmm")


@op(method=True, out=True)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    return _ranked_product(input, vec, None, 2, 1, "mv")


@op(method=True, out=True)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """Return the inner product of two vectors."""
    return _ranked_product(input, tensor, None, 1, 1, "dot")


@op(method=True, out=True)
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return the inner product of the conjugate of one vector with another."""
    return _ranked_product(input.conj(), other, None, 1, 1, "vdot")


def _factor(value: object, x: Tensor, op: str) -> float:
    number = _core.parse_number(value, op)
    return number if is_inexact(x.dtype) else int(number)


def _add_product(
    op: str, ranks: tuple[int, int], addend: Tensor, a: Tensor, b: Tensor, beta: Number, alpha: Number
) -> Tensor:
    beta, alpha = _factor(beta, a, op), _factor(alpha, a, op)
    if beta == 1 and alpha == 1:
        return _ranked_product(a, b, addend, *ranks, op)
    if addend.dtype == a.dtype == b.dtype and a.dtype in (_core.float16, _core.bfloat16):
        return _add_product(op, ranks, addend.float(), a.float(), b.float(), beta, alpha).to(a.dtype)
    if addend.dtype == _core.bool:  # which is an error, and scaling would hide it
        return _ranked_product(a, b, addend, *ranks, op)
    scaled = addend * beta if beta != 0 else addend.masked_fill(_core.tensor(True), 0)
    if alpha == 1:
        return _ranked_product(a, b, scaled, *ranks, op)
    # A bias of zeros has the addend's shape, dtype and names checked.
    return scaled.add(_ranked_product(a, b, _core.zeros_like(addend), *ranks, op), alpha=alpha).contiguous()


@op(method=True, inplace=True, out=True)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat1 @ mat2)`. If `beta` is 0, not even a NaN in `input` counts."""
    return _add_product("addmm", (2, 2), input, mat1, mat2, beta, alpha)


@op(method=True, inplace=True, out=True)
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat @ vec)`. If `beta` is 0, not even a NaN in `input` counts."""
    return _add_product("addmv", (2, 1), input, mat, vec, beta, alpha)


@op(method=True, inplace=True, out=True)
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`. If `beta` is 0, not even a NaN in `input` counts."""
    return _add_product("baddbmm", (3, 3), input, batch1, batch2, beta, alpha)


@op(method=True, inplace=True, out=True)
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2).sum(0)`, computed as one long product."""
    a, b = tuple(batch1.shape), tuple(batch2.shape)
    if len(a) != 3 or len(b) != 3 or (a[0], a[2]) != b[:2]:
        raise RuntimeError(f"addbmm: expected the shapes (b, n, k) and (b, k, m), not {a} and {b}")
    left, right = batch1.rename(None).transpose(0, 1).flatten(1), batch2.rename(None).flatten(0, 1)
    return _add_product("addbmm", (2, 2), input, left, right, beta, alpha)


@op(method=True, inplace=True, out=True)
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * outer(vec1, vec2)`. If `beta` is 0, not even a NaN in `input` counts."""
    shape = (*vec1.shape, *vec2.shape)
    if (vec1.ndim, vec2.ndim) != (1, 1) or _core.broadcast_shapes(input.shape, shape) != shape:
        shapes = [tuple(x.shape) for x in (input, vec1, vec2)]
        raise RuntimeError(f"addr: expected two vectors, and an input that broadcasts to their product, not {shapes}")
    dtype = _core.promote_types(input.dtype, _core.promote_types(vec1.dtype, vec2.dtype))
    factors = [_core.parse_number(factor, "addr") for factor in (beta, alpha)]
    if not is_inexact(dtype) and any(isinstance(factor, float) for factor in factors):
        raise RuntimeError(f"addr: beta and alpha must be integers for {dtype}")
    addend, column, row = (_core.widened(x.to(dtype)) for x in (input, vec1[:, None], vec2))
    scaled = addend * factors[0] if factors[0] else addend.masked_fill(_core.tensor(True), 0)
    return (scaled + column * factors[1] * row).to(dtype).contiguous()


@op(method=True, out=True)
def cross(input: Tensor, other: Tensor, dim: Dim | None = None) -> Tensor:
    """Return the cross products of the vectors along `dim`, by default the first dim of size 3."""
    a, b = tuple(input.shape), tuple(other.shape)
    d = _core.parse_dim(input, (a.index(3) if 3 in a else 0) if dim is None else dim, "cross")
    if not a or len(a) != len(b) or (a[d], b[d]) != (3, 3):
        raise RuntimeError(f"cross: expected as many dims in each operand, and a size of 3 in dim {d}, not {a} and {b}")
    if input.dtype != other.dtype:
        raise RuntimeError(f"cross: the dtypes {input.dtype} and {other.dtype} differ")
    if input.dtype == _core.bool:
        raise NotImplementedError("cross: not defined for bool")
    # float64 holds the products of narrower floats exactly, so their difference loses nothing.
    x, y = (v.double() if v.is_floating_point() else v for v in (input, other))
    return (x.roll(-1, d) * y.roll(1, d) - x.roll(1, d) * y.roll(-1, d)).to(input.dtype).contiguous()


@op(method=True, out=True, aliases="ger")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the matrix of the products of each element of one vector with each of another."""
    if (input.ndim, vec2.ndim) != (1, 1):
        raise RuntimeError(f"outer: expected two vectors, not shapes {tuple(input.shape)} and {tuple(vec2.shape)}")
    return input[:, None] * vec2


@op(method=True, out=True)
def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a block `x * other` for each element `x` of `input`. It has no names."""
    ndim = max(input.ndim, other.ndim)
    counts, sizes = ((1,) * (ndim - x.ndim) + tuple(x.shape) for x in (input, other))
    shape = [count * size for count, size in zip(counts, sizes, strict=True)]
    # Each dim splits into the block and the place in it. Parts of size 1 are left out, since dims are limited.
    parts = [part for count, size in zip(counts, sizes, strict=True) for part in ((count, 1), (1, size))]
    left, right = zip(*[part for part in parts if part != (1, 1)] or [(1, 1)], strict=True)
    return (input.rename(None).reshape(left) * other.rename(None).reshape(right)).reshape(shape).contiguous()
