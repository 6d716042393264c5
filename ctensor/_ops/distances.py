"""Distances and products between vectors."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import DType, Tensor, op, parse_floats, parse_number
from ctensor._ops.arithmetic import where
from ctensor._ops.norms import vector_norm


def _floating_pair(x1: Tensor, x2: Tensor) -> tuple[Tensor, Tensor, DType]:
    """Return the operands in the dtype to compute in, and that of the result."""
    dtype = _core.result_type(x1, x2)
    dtype = dtype if dtype.is_floating_point else _core.get_default_dtype()
    return x1.to(_core.compute_dtype(dtype)), x2.to(_core.compute_dtype(dtype)), dtype


def _directions(x: Tensor, shape: tuple[int, ...], dim: int, eps: float) -> Tensor:
    """Return unit vectors. Only `dim` is broadcast first, so all the pairs of two sets need only the norms of each."""
    x = x[(None,) * (len(shape) - x.ndim)] if x.ndim < len(shape) else x
    x = x.expand([size if d == dim else -1 for d, size in enumerate(shape)])
    x = x * where(vector_norm(x.detach(), 2, dim, True).isinf(), x.new_full((), 2.0**-48), 1)
    norms = vector_norm(x, 2, dim, True)
    return x / where(norms < eps, norms - norms.detach() + eps, norms)  # as in PyTorch, the floor keeps the slope


@op(out=True)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int | str = 1, eps: float = 1e-8) -> Tensor:
    """Return the cosines between the vectors along `dim`. A norm below `eps` counts as `eps`."""
    op = "cosine_similarity"
    floor = parse_number(eps, op)
    if not floor >= 0 or not _core.result_type(x1, x2).is_floating_point:
        raise RuntimeError(f"{op}: expected floats and eps >= 0, not {x1.dtype}, {x2.dtype} and {floor}")
    a, b, dtype = _floating_pair(x1, x2)
    whole = _core.broadcast_tensors(a.detach(), b.detach())[0]
    d = _core.parse_dim(whole, dim, op)
    return (_directions(a, whole.shape, d, floor) * _directions(b, whole.shape, d, floor)).sum(d).to(dtype)


@op(out=True)
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """Return the norms of order `p` of `x1 - x2 + eps`, along the last dim."""
    if _core.bool in (x1.dtype, x2.dtype):
        raise RuntimeError("pairwise_distance: not defined for bool")
    a, b, dtype = _floating_pair(x1, x2)
    order, offset = (parse_number(number, "pairwise_distance") for number in (p, eps))
    return vector_norm(a - b + offset, order, -1, _core.parse_flag(keepdim, "pairwise_distance")).to(dtype)


@op(out=True)
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """Return the distance between rows i and j of a matrix, for each i < j in row-major order."""
    order = parse_number(p, "pdist")
    if parse_floats(input, "pdist").ndim != 2 or not order >= 0:
        raise RuntimeError(f"pdist: expected a matrix and p >= 0, not the shape {tuple(input.shape)} and {order}")
    x = _core.widened(input.rename(None))
    if x.size(1) == 0 or len(x) < 2:
        return x.sum(1)[:1].expand(len(x) * (len(x) - 1) // 2 if len(x) else 0).to(input.dtype, copy=True)
    # Row by row, so that without a gradient no more differences exist at a time than the input has elements.
    return _core.cat([vector_norm(x[i] - x[i + 1 :], order, 1) for i in range(len(x) - 1)]).to(input.dtype)


@op(out=True)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input1 @ weight[k] @ input2 + bias[k]` for each k, for vectors along the last dims."""
    a, b, w = tuple(input1.shape), tuple(input2.shape), tuple(weight.shape)
    if not a or not b or a[:-1] != b[:-1] or w[1:] != (a[-1], b[-1]) or (bias is not None and bias.shape != w[:1]):
        shapes = [tuple(x.shape) for x in (input1, input2, weight, bias) if x is not None]
        raise RuntimeError(f"bilinear: expected the shapes (..., i), (..., j), (k, i, j) and (k,), not {shapes}")
    if any(x.dtype != weight.dtype for x in (input1, input2, bias) if x is not None):
        raise RuntimeError(f"bilinear: every operand must be {weight.dtype}, as the weight is")
    left, right, forms = (_core.widened(x.rename(None)) for x in (input1, input2, weight))
    halfway = _core.linear(right, forms.flatten(0, 1)).view(*a[:-1], *w[:2])
    out = (halfway * left[..., None, :]).sum(-1)
    return (out if bias is None else out + bias.to(out.dtype)).to(weight.dtype)
