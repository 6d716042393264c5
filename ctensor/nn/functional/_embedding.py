"""From indices to vectors."""

from __future__ import annotations

from ctensor import _core
from ctensor._arguments import size_from_data
from ctensor._core import Tensor, int32, int64, op, parse_int, where
from ctensor._ops.norms import vector_norm
from ctensor.nn.functional._precision import headroom, widened


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is None:
        return None
    if not -rows <= parse_int(padding_idx, "embedding") < rows:
        raise AssertionError(f"embedding: padding_idx {padding_idx} is out of range for {rows} rows")
    return padding_idx % rows


@op(module="nn.functional")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Return the row of `weight` at each index. The row `padding_idx` gets no gradient.

    With `max_norm`, the rows that are read are first scaled down to that norm, in `weight` itself. With
    `scale_grad_by_freq`, a row's gradient is divided by the number of times that it is read.
    """
    op = "embedding"
    if input.dtype not in (int64, int32) or weight.ndim != 2:
        raise RuntimeError(
            f"{op}: expected int64 or int32 indices and a matrix, not {input.dtype} and the shape {tuple(weight.shape)}"
        )
    if sparse and _core.is_tracked(weight):
        raise NotImplementedError(f"{op}: there are no sparse gradients; leave out sparse=True")
    padding, indices = padding_row(padding_idx, len(weight)), input.flatten()
    try:
        if max_norm is not None:
            read = widened(weight.detach().index_select(0, indices), op)
            norms = vector_norm(read, norm_type, 1, True)
            scaled = read * headroom(norms)
            shortened = scaled * (max_norm / (vector_norm(scaled, norm_type, 1, True) + 1e-7))
            weight.detach()[indices] = where(norms > max_norm, shortened, read).to(weight.dtype)
        rows = weight.index_select(0, indices)
    except IndexError as error:
        raise type(error)(f"{op}: an index is out of range for {len(weight)} rows ({error})") from None
    if scale_grad_by_freq and rows.requires_grad:
        counts = indices.new_zeros(len(weight)).index_add(0, indices, _core.ones_like(indices))[indices]
        rows = where(rows.isfinite(), rows.detach() - (rows.detach() - rows) / counts[:, None], rows)
    if padding is not None and rows.requires_grad:
        rows = where((indices == padding)[:, None], rows.detach(), rows)
    out = rows.view(*input.shape, weight.size(1))
    return out.rename(*input.names, weight.names[1]) if input.has_names() or weight.has_names() else out


@op(module="nn.functional", out=True)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last dim that is 1 at each index and 0 elsewhere. By default it is just long enough for the largest."""
    op = "one_hot"
    if tensor.dtype != int64:
        raise RuntimeError(f"{op}: expected int64 indices, not {tensor.dtype}")
    if parse_int(num_classes, op) == -1:
        if tensor.numel() == 0:
            raise RuntimeError(f"{op}: num_classes cannot be inferred from an empty tensor")
        num_classes = max(size_from_data(tensor.max(), op) + 1, 1)
    if num_classes < 1:
        raise RuntimeError(f"{op}: num_classes must be positive, not {num_classes}")
    try:
        return _core.zeros(*tensor.shape, num_classes, dtype=int64).scatter_(-1, tensor.unsqueeze(-1), 1)
    except IndexError as error:
        raise RuntimeError(f"{op}: an index is out of range for {num_classes} classes ({error})") from None
