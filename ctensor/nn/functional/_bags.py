"""Sums, means and maxima of embeddings."""

from __future__ import annotations

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, op, where
from ctensor.nn.functional._embedding import embedding, padding_row
from ctensor.nn.functional._precision import widened

_OP = "embedding_bag"


def _bags(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Tensor, int]:
    """Return the bag of each index, and the number of bags, which also stands for none."""
    places = _core.arange(input.numel())
    if input.ndim == 2 and offsets is None:
        return places // max(input.size(1), 1), len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError(f"{_OP}: expected a matrix of indices, or a vector of them and one of offsets")
    if offsets.dtype not in (_core.int64, _core.int32) or len(offsets) < include_last_offset:
        raise RuntimeError(f"{_OP}: expected integer offsets, not {offsets.dtype} of shape {tuple(offsets.shape)}")
    if not all(map(holds_everywhere, (offsets[:1] == 0, offsets[:-1] <= offsets[1:], offsets <= len(input)))):
        raise RuntimeError(f"{_OP}: the offsets must rise from 0 to at most {len(input)}")
    return _core.searchsorted(offsets[1:], places, right=True), len(offsets) - include_last_offset


def _maxima(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """The first of equals gets the gradient. An empty bag reads a row of zeros."""
    homes, values = bags[:, None].expand(rows.shape), rows.detach()
    best = values.new_zeros(count, rows.size(1)).scatter_reduce(0, homes, values, "amax", include_self=False)
    candidates = where((values == best[bags]) | values.isnan(), _core.arange(len(rows))[:, None], len(rows))
    firsts = bags.new_full(best.shape, len(rows)).scatter_reduce(0, homes, candidates, "amin")
    return _core.cat([rows, rows.new_zeros(1, rows.size(1))]).gather(0, firsts)


@op(module="nn.functional")
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Return the "sum", "mean" or "max" of the embeddings in each bag, leaving out `padding_idx`.

    A bag is a row of `input`, or the part of a vector that starts at one of `offsets`. An empty one gives zeros.
    """
    if mode not in ("sum", "mean", "max") or weight.ndim != 2:
        raise ValueError(f"{_OP}: expected 'sum', 'mean' or 'max' and a matrix, not {mode!r} and {tuple(weight.shape)}")
    if per_sample_weights is not None and per_sample_weights.shape != input.shape:
        raise ValueError(f"{_OP}: per_sample_weights must have the input's shape, {tuple(input.shape)}")
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError(f"{_OP}: only the mode 'sum' takes per_sample_weights")
    (bags, count), indices = _bags(input, offsets, include_last_offset), input.flatten()
    rows = widened(embedding(indices, weight, None, max_norm, norm_type, scale_grad_by_freq, sparse), _OP)
    if padding_idx is not None:
        bags = bags.masked_fill(indices == (padding_row(padding_idx, len(weight)) or 0), count)
    if per_sample_weights is not None:
        rows = rows * widened(per_sample_weights, _OP).reshape(-1, 1)
    if mode == "max":
        out = _maxima(rows, bags, count + 1)
    else:
        out = rows.new_zeros(count + 1, rows.size(1)).index_add(0, bags, rows)
    if mode == "mean":
        out = out / bags.new_zeros(count + 1).index_add(0, bags, _core.ones_like(bags)).clamp_min(1)[:, None]
    return out[:count].to(weight.dtype, copy=True)
