"""Multi-head attention: the steps that the function and the layer share, and the function."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor._core import DType, Tensor, bool as bool_, cat, linear, op, parse_tensor
from ctensor.nn.functional._attention import attention_weights, mask_as_bias, scaled_dot_product_attention
from ctensor.nn.functional._padding import pad
from ctensor.nn.functional._precision import widened


def wide_linear(x: Tensor, weight: Tensor, bias: Tensor | None, dtype: DType, op: str) -> Tensor:
    """`linear` for an input that was given in `dtype`. Its result is not rounded to 16 bits."""
    if parse_tensor(weight, op).dtype != dtype:
        raise RuntimeError(f"{op}: an input is {dtype}, but its weight is {weight.dtype}")
    return linear(widened(x, op), widened(weight, op), None if bias is None else widened(bias, op))


def projected(
    inputs: Sequence[Tensor], weights: Tensor | Sequence[Tensor], bias: Tensor | None, batch_dim: int, op: str
) -> list[Tensor]:
    """Return the queries, keys and values as (N, L, E). `weights` is a matrix for each, or those three in one."""
    matrices = weights.chunk(3) if isinstance(weights, Tensor) else weights
    q, k, v = (tuple(parse_tensor(x, op).shape) for x in inputs)
    widths = tuple(matrix.size(-1) for matrix in matrices)
    if not (
        len(q) == len(k) == len(v) in (2, 3)
        and (q[-1], k[-1], v[-1]) == widths
        and k[:-1] == v[:-1]
        and (len(q) == 2 or q[batch_dim] == k[batch_dim])
    ):
        raise AssertionError(
            f"{op}: expected a query, key and value of one batch and of widths {widths}, with as many keys as "
            f"values; the shapes are {q}, {k} and {v}"
        )
    if isinstance(weights, Tensor) and inputs[0] is inputs[1] is inputs[2]:
        results = list(wide_linear(inputs[0], weights, bias, inputs[0].dtype, op).chunk(3, -1))
    else:
        biases = [None] * 3 if bias is None else bias.chunk(3)
        results = [wide_linear(x, w, b, x.dtype, op) for x, w, b in zip(inputs, matrices, biases, strict=True)]
    return [x.movedim(batch_dim, 0) if len(q) == 3 else x[None] for x in results]


def in_heads(projections: Sequence[Tensor], heads: int, extra_rows: Sequence[Tensor]) -> list[Tensor]:
    """Return them as (N, heads, L, E / heads). `extra_rows` is empty, or a learned last key and value."""
    q, k, v = projections
    if extra_rows:
        k, v = (cat([x, row.expand(len(x), 1, -1)], 1) for x, row in zip((k, v), extra_rows, strict=True))
    return [x.unflatten(2, (heads, x.size(2) // heads)).transpose(1, 2) for x in (q, k, v)]


def merged_masks(
    pairs: Tensor | None, padding: Tensor | None, is_causal: bool, query: Tensor, q: Tensor, keys: int, op: str
) -> Tensor | None:
    """Return one term for the scores, which are (N, heads, L, keys). `q` is `query` in heads."""

    def as_bias(mask: Tensor, role: str, error: type[Exception], *shapes: tuple[int, ...]) -> Tensor:
        if parse_tensor(mask, op).shape not in shapes:
            raise error(f"{op}: {role} must have shape {' or '.join(map(str, shapes))}, not {tuple(mask.shape)}")
        return mask_as_bias(~mask if mask.dtype == bool_ else mask, query.dtype, op).to(q.dtype)

    batch, heads, queries = q.shape[:3]
    if is_causal and pairs is None:
        raise RuntimeError(f"{op}: is_causal is a hint about attn_mask, which must be given too")
    if pairs is not None:
        pairs = as_bias(pairs, "attn_mask", RuntimeError, (queries, keys), (batch * heads, queries, keys))
        pairs = pairs.unflatten(0, (batch, heads)) if pairs.ndim == 3 else pairs
    if padding is None:
        return pairs
    padding = as_bias(padding, "key_padding_mask", AssertionError, (batch, keys) if query.ndim == 3 else (keys,))
    padding = padding.reshape(batch, 1, 1, keys)
    return padding if pairs is None else pairs + padding


def attended(
    heads: Sequence[Tensor],
    bias: Tensor | None,
    query: Tensor,
    batch_dim: int,
    add_zero_attn: bool,
    dropout: float,
    need_weights: bool,
    average_weights: bool,
) -> tuple[Tensor, Tensor | None]:
    """Return the heads' results side by side, in the order of the dims of `query`; and the weights."""
    (q, k, v), batched, weights = heads, query.ndim == 3, None
    if add_zero_attn:
        k, v = (pad(x, (0, 0, 0, 1)) for x in (k, v))
    if bias is not None and k.size(2) > bias.size(-1):  # no mask hides the added keys
        bias = pad(bias, (0, k.size(2) - bias.size(-1)))
    if need_weights:
        weights = attention_weights(q, k, bias, dropout)
        results = weights @ v
        weights = weights.mean(1) if average_weights else weights
        weights = (weights if batched else weights[0]).to(query.dtype)
    else:
        results = scaled_dot_product_attention(q, k, v, bias, dropout)
    mixed = results.transpose(1, 2)
    return (mixed.movedim(0, batch_dim) if batched else mixed[0]).flatten(-2), weights


@op(module="nn.functional")
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Compute what `nn.MultiheadAttention` does, with the given parameters, for inputs (L, N, E) or (L, E).

    `static_k` and `static_v`, of shape (N * num_heads, S, E / num_heads), replace the projected keys and values.
    """
    op = "multi_head_attention_forward"
    if query.shape[-1:] != (embed_dim_to_check,) or num_heads <= 0 or embed_dim_to_check % num_heads:
        raise AssertionError(f"{op}: shape {tuple(query.shape)} is not {embed_dim_to_check} wide in {num_heads} heads")
    separate = [x for x in (q_proj_weight, k_proj_weight, v_proj_weight) if x is not None]
    weights = (separate if len(separate) == 3 else None) if use_separate_proj_weight else in_proj_weight
    extra_rows = [x for x in (bias_k, bias_v) if x is not None]
    if weights is None:
        raise AssertionError(f"{op}: a weight of the input projection is missing")
    if len(extra_rows) == 1 or (extra_rows and (static_k is not None or static_v is not None)):
        raise AssertionError(f"{op}: bias_k and bias_v go together, and not with static keys or values")
    heads = in_heads(projected((query, key, value), weights, in_proj_bias, 1, op), num_heads, extra_rows)
    batch, _, _, width = heads[0].shape
    for i, static in enumerate((static_k, static_v), 1):
        if static is not None:
            if static.ndim != 3 or static.shape[::2] != (batch * num_heads, width):
                raise AssertionError(f"{op}: expected ({batch * num_heads}, S, {width}), not {tuple(static.shape)}")
            heads[i] = widened(static, op).unflatten(0, (batch, num_heads))
    keys = len(key) if extra_rows else heads[1].size(2)
    bias = merged_masks(attn_mask, key_padding_mask, is_causal, query, heads[0], keys, op)
    dropout = dropout_p if training else 0.0
    mixed, shares = attended(heads, bias, query, 1, add_zero_attn, dropout, need_weights, average_attn_weights)
    return wide_linear(mixed, out_proj_weight, out_proj_bias, query.dtype, op).to(query.dtype), shares
