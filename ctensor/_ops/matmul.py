"""Matrix products with a scaled addend, the outer product, and the derivative of `prod`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctensor import _core
from ctensor._core import Tensor, _in_place, _method, _ranked_product, _tensor

if TYPE_CHECKING:
    from ctensor._core import _Number


def _factor(value: object, x: Tensor, op: str) -> float:
    number = _core._number(value, op)
    return number if x.dtype.is_floating_point else int(number)


def _add_product(
    op: str, ranks: tuple[int, int], addend: Tensor, a: Tensor, b: Tensor, beta: _Number, alpha: _Number
) -> Tensor:
    addend, a, b = _tensor(addend, op), _tensor(a, op), _tensor(b, op)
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


@_method
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: _Number = 1, alpha: _Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat1 @ mat2)`. If `beta` is 0, not even a NaN in `input` counts."""
    return _add_product("addmm", (2, 2), input, mat1, mat2, beta, alpha)


@_method
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: _Number = 1, alpha: _Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat @ vec)`. If `beta` is 0, not even a NaN in `input` counts."""
    return _add_product("addmv", (2, 1), input, mat, vec, beta, alpha)


@_method
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: _Number = 1, alpha: _Number = 1) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`. If `beta` is 0, not even a NaN in `input` counts."""
    return _add_product("baddbmm", (3, 3), input, batch1, batch2, beta, alpha)


for _function in (addmm, addmv, baddbmm):
    _in_place(_function)


@_method
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the matrix of the products of each element of one vector with each of another."""
    if (_tensor(input, "outer").ndim, _tensor(vec2, "outer").ndim) != (1, 1):
        raise RuntimeError(f"outer: expected two vectors, not shapes {tuple(input.shape)} and {tuple(vec2.shape)}")
    return input[:, None] * vec2


def products_of_others(x: Tensor, dims: list[int]) -> Tensor:
    """Return, in float64, for each element the product of the others along `dims`.

    Nothing is divided, so zeros, infinities and a whole product that is out of range are no special cases.
    """
    if not dims or x.numel() == 0:
        return x.double() ** 0
    last = list(range(-len(dims), 0))
    moved = x.double().movedim(dims, last)
    lines = moved.flatten(last[0])
    one = _core.ones_like(lines[..., :1])
    before = _core.cat([one, lines[..., :-1]], -1).cumprod(-1)
    after = _core.cat([lines[..., 1:], one], -1).cumprod(-1, reverse=True)
    return (before * after).view(moved.shape).movedim(last, dims)
