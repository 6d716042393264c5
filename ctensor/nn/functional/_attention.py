"""Scaled dot-product attention."""

from __future__ import annotations

from math import inf, sqrt

from ctensor import _core
from ctensor._core import DType, Tensor, current_mode, op, parse_floats, parse_number, parse_tensor, where
from ctensor.nn.functional._dropout import check_probability, dropout
from ctensor.nn.functional._fused_attention import OP, Settings, draw_kept, fused_attention, reserve_dropout


def _check_mask(mask: Tensor, dtype: DType, op: str) -> None:
    if parse_tensor(mask, op).dtype not in (_core.bool, dtype, _core.float32):
        raise RuntimeError(f"{op}: a mask must be bool, float32 or the query's {dtype}, not {mask.dtype}")


def mask_as_bias(mask: Tensor, dtype: DType, op: str) -> Tensor:
    """Return the term to add to the scores. A bool mask is True where attention is allowed."""
    _check_mask(mask, dtype, op)
    return where(mask, _core.zeros((), dtype=dtype), -inf) if mask.dtype == _core.bool else mask


def attention_weights(q: Tensor, k: Tensor, bias: Tensor | None, dropout_p: float) -> Tensor:
    """Return all the weights, for a caller that wants to see them."""
    scores = (q * (1 / sqrt(q.size(-1)))) @ k.mT
    return dropout((scores if bias is None else scores + bias).softmax(-1), dropout_p)


def _batch_of(q: tuple[int, ...], other: tuple[int, ...], shares_heads: bool) -> tuple[int, ...]:
    """Return the batch dims of a key or a value, as if its heads were repeated for the queries that share them."""
    if not shares_heads:
        return other[:-2]
    if min(len(q), len(other)) < 3:
        raise IndexError(f"{OP}: enable_gqa needs heads along dim -3, which the shapes {q} and {other} lack")
    if other[-3] == 0 or q[-3] % other[-3]:
        raise RuntimeError(f"{OP}: the heads of shape {other} do not divide the query's {q[-3]}")
    return (*other[:-3], q[-3])


def _broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...] | None:
    try:
        return a if a == b else tuple(_core.broadcast_shapes(a, b))
    except RuntimeError:
        return None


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
    value, along dim -3, serves a run of the query's. Memory is linear in L and S, and a NaN in a masked key or value
    does not reach the result.
    """
    q, k, v = tuple(parse_floats(query, OP).shape), tuple(key.shape), tuple(value.shape)
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(f"{OP}: the dtypes {query.dtype}, {key.dtype} and {value.dtype} must be the same")
    batch = None
    if min(len(q), len(k), len(v)) >= 2 and q[-1] == k[-1] and k[-2] == v[-2]:
        scored = _broadcast(q[:-2], _batch_of(q, k, enable_gqa))
        batch = None if scored is None else _broadcast(scored, _batch_of(q, v, enable_gqa))
    if batch is None or scored is None:
        raise RuntimeError(f"{OP}: expected the shapes (..., L, E), (..., S, E) and (..., S, V), not {q}, {k} and {v}")
    scores = (*scored, q[-2], k[-2])
    if attn_mask is not None:
        if is_causal:
            raise RuntimeError(f"{OP}: give either attn_mask or is_causal")
        _check_mask(attn_mask, query.dtype, OP)
        if _broadcast(scores, tuple(attn_mask.shape)) != scores:
            raise RuntimeError(f"{OP}: a mask of shape {tuple(attn_mask.shape)} does not fit the scores, {scores}")
    check_probability(dropout_p, OP)
    if isinstance(scale, Tensor):
        wide = _core.promote_types(query.dtype, _core.float32)
        query, scale = query.to(wide) * scale, 1.0
    factor = 1 / sqrt(max(q[-1], 1)) if scale is None else parse_number(scale, OP)
    settings = Settings(factor, bool(is_causal), float(dropout_p))
    kept = None
    if dropout_p and (current_mode() is not None or query.is_meta or scored != batch):  # a mode must see each draw
        kept = draw_kept(scores, settings, query.device)
    elif dropout_p:
        settings = settings._replace(stream=reserve_dropout(scores, settings.is_causal))
    out = fused_attention(query, key, value, attn_mask, kept, batch, settings)
    if out.dtype != value.dtype:
        return out.to(value.dtype)
    return out.clone() if out.requires_grad else out  # backward reads the original, so the caller may write to this
