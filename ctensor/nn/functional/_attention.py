"""Scaled dot-product attention."""

from __future__ import annotations

from math import inf, sqrt

from ctensor import _core
from ctensor._core import DType, Tensor, arange, cat, op, parse_tensor, where
from ctensor.nn.functional._dropout import check_probability, dropout
from ctensor.nn.functional._precision import widened

_OP = "scaled_dot_product_attention"
_CAUSAL_BLOCK = 64  # queries that attend together, to the keys that the last of them may see


def mask_as_bias(mask: Tensor, dtype: DType, op: str) -> Tensor:
    """Return the term to add to the scores. A bool mask is True where attention is allowed."""
    if parse_tensor(mask, op).dtype == _core.bool:
        return where(mask, _core.zeros((), dtype=dtype), -inf)
    if mask.dtype not in (dtype, _core.float32):
        raise RuntimeError(f"{op}: a mask must be bool, float32 or the query's {dtype}, not {mask.dtype}")
    return mask


def attention_weights(
    q: Tensor, k: Tensor, bias: Tensor | None, dropout_p: float, scale: float | None = None
) -> Tensor:
    scores = (q * (1 / sqrt(max(q.size(-1), 1)) if scale is None else scale)) @ k.mT
    if bias is not None:
        if _core.broadcast_shapes(scores.shape, bias.shape) != scores.shape:
            raise RuntimeError(f"{_OP}: a mask of shape {tuple(bias.shape)} exceeds the scores, {tuple(scores.shape)}")
        scores = scores + bias
    return dropout(scores.softmax(-1), dropout_p)


def _causal_attention(q: Tensor, k: Tensor, v: Tensor, dropout_p: float, scale: float | None) -> Tensor:
    """Block by block, which skips nearly all the scores above the diagonal."""
    blocks, start = [], 0
    for queries in q.split(_CAUSAL_BLOCK, -2):
        end = start + queries.size(-2)
        keys, values = k[..., :end, :], v[..., :end, :]
        bias = mask_as_bias(arange(keys.size(-2)) <= arange(start, end)[:, None], q.dtype, _OP)
        blocks.append(attention_weights(queries, keys, bias, dropout_p, scale) @ values)
        start = end
    return blocks[0] if len(blocks) == 1 else cat(blocks, -2)


def _shared_among(heads: int, x: Tensor) -> Tensor:
    if x.size(-3) == 0 or heads % x.size(-3):
        raise RuntimeError(f"{_OP}: the heads of shape {tuple(x.shape)} do not divide the query's {heads}")
    return x if x.size(-3) in (1, heads) else x.repeat_interleave(heads // x.size(-3), -3)


def _laid_out_like(out: Tensor, query: Tensor) -> Tensor:
    """Order the dims in memory as the query's are, so that the caller can undo its transpose and take a view."""
    strides = query.stride()
    if query.is_contiguous() or strides[-1] != 1 or min(strides) <= 0:
        return out
    order = [*sorted(range(3), key=lambda d: -strides[d]), 3]
    return out.permute(order).contiguous().permute([order.index(d) for d in range(4)])


@op(module="nn.functional")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `softmax(query @ key.mT * scale + mask) @ value`, for shapes (..., L, E), (..., S, E) and (..., S, V).

    `scale` defaults to `1 / sqrt(E)`. A bool mask is True where attention is allowed, and `is_causal` allows query i
    the keys up to i. A query that is allowed no key gives zeros. With `enable_gqa`, each head of the key and the
    value, along dim -3, serves a run of the query's.
    """
    q, k, v = widened(query, _OP), widened(key, _OP), widened(value, _OP)
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(f"{_OP}: the dtypes {query.dtype}, {key.dtype} and {value.dtype} must be the same")
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.size(-1) != k.size(-1) or k.size(-2) != v.size(-2):
        raise RuntimeError(
            f"{_OP}: expected the shapes (..., L, E), (..., S, E) and (..., S, V), not {tuple(q.shape)}, "
            f"{tuple(k.shape)} and {tuple(v.shape)}"
        )
    if is_causal and attn_mask is not None:
        raise RuntimeError(f"{_OP}: give either attn_mask or is_causal")
    check_probability(dropout_p, _OP)
    if enable_gqa:
        k, v = _shared_among(q.size(-3), k), _shared_among(q.size(-3), v)
    if is_causal:
        out = _causal_attention(q, k, v, dropout_p, scale).to(query.dtype)
    else:
        bias = None if attn_mask is None else mask_as_bias(attn_mask, query.dtype, _OP)
        out = (attention_weights(q, k, bias, dropout_p, scale) @ v).to(query.dtype)
    # In all other cases PyTorch's result is contiguous, and programs rely on that too.
    return _laid_out_like(out, query) if out.ndim == 4 and out.shape == query.shape and not dropout_p else out
