"""Multi-head attention."""

from __future__ import annotations

from ctensor._core import DType, Tensor, bool as bool_, cat, empty, parse_tensor
from ctensor._typing import Device
from ctensor.nn import functional as F, init
from ctensor.nn.functional._attention import attention_weights, mask_as_bias
from ctensor.nn.functional._precision import widened
from ctensor.nn.modules.linear import Linear
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

_OP = "MultiheadAttention"


def _wide_linear(x: Tensor, weight: Tensor, bias: Tensor | None, dtype: DType) -> Tensor:
    """`linear` for an input that was given in `dtype`. Its result is not rounded to 16 bits."""
    if weight.dtype != dtype:
        raise RuntimeError(f"{_OP}: an input is {dtype}, but its weight is {weight.dtype}")
    return F.linear(widened(x, _OP), widened(weight, _OP), None if bias is None else widened(bias, _OP))


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in `num_heads` heads, and projects the result.

    Inputs are (L, N, E), or (N, L, E) if `batch_first`, or (L, E). In a bool mask, True forbids attention.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(f"{_OP}: embed_dim and num_heads must be positive, not {embed_dim} and {num_heads}")
        if embed_dim % num_heads:
            raise AssertionError(f"{_OP}: embed_dim, {embed_dim}, must be divisible by num_heads, {num_heads}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = embed_dim if kdim is None else kdim, embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        packed = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
        for name, wanted, shape in [
            ("in_proj_weight", packed, (3 * embed_dim, embed_dim)),
            ("q_proj_weight", not packed, (embed_dim, embed_dim)),
            ("k_proj_weight", not packed, (embed_dim, self.kdim)),
            ("v_proj_weight", not packed, (embed_dim, self.vdim)),
            ("in_proj_bias", bias, (3 * embed_dim,)),
            ("bias_k", add_bias_kv, (1, 1, embed_dim)),
            ("bias_v", add_bias_kv, (1, 1, embed_dim)),
        ]:
            self.register_parameter(name, Parameter(empty(shape, device=device, dtype=dtype)) if wanted else None)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for weight in (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight):
            if weight is not None:
                init.xavier_uniform_(weight)
        if self.in_proj_bias is not None:
            init.zeros_(self.in_proj_bias)
            init.zeros_(self.out_proj.bias)
        if self.bias_k is not None:
            init.xavier_normal_(self.bias_k)
            init.xavier_normal_(self.bias_v)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output and, if `need_weights`, the attention weights. `is_causal` says that `attn_mask` is so."""
        self._check_inputs(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError(f"{_OP}: is_causal is a hint about attn_mask, which must be given too")
        batched, batch_dim = query.ndim == 3, 0 if self.batch_first else 1
        q, k, v = (x.movedim(batch_dim, 0) if batched else x[None] for x in self._projections(query, key, value))
        bias = self._bias(attn_mask, key_padding_mask, batched, q, k, query.dtype)

        given = k.size(1)
        if self.bias_k is not None:
            k, v = (cat([x, row.expand(len(x), 1, -1)], 1) for x, row in ((k, self.bias_k), (v, self.bias_v)))
        if self.add_zero_attn:
            k, v = (F.pad(x, (0, 0, 0, 1)) for x in (k, v))
        if bias is not None and k.size(1) > given:
            bias = F.pad(bias, (0, k.size(1) - given))

        q, k, v = (x.unflatten(2, (self.num_heads, self.head_dim)).transpose(1, 2) for x in (q, k, v))
        dropout, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            weights = attention_weights(q, k, bias, dropout)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
            weights = (weights if batched else weights[0]).to(query.dtype)
        else:
            heads = F.scaled_dot_product_attention(q, k, v, bias, dropout)
        mixed = heads.transpose(1, 2)
        return self._output((mixed.movedim(0, batch_dim) if batched else mixed[0]).flatten(-2), query.dtype), weights

    def _output(self, x: Tensor, dtype: DType) -> Tensor:
        layer = self.out_proj
        if x.dtype == dtype or type(layer) is not Linear or layer._forward_hooks or layer._forward_pre_hooks:
            return layer(x.to(dtype))  # type: ignore[no-any-return]
        return _wide_linear(x, layer.weight, layer.bias, dtype).to(dtype)

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        q, k, v = (tuple(parse_tensor(x, _OP).shape) for x in (query, key, value))
        widths, batch_dim = (self.embed_dim, self.kdim, self.vdim), 0 if self.batch_first else 1
        if not (
            len(q) == len(k) == len(v) in (2, 3)
            and (q[-1], k[-1], v[-1]) == widths
            and k[:-1] == v[:-1]
            and (len(q) == 2 or q[batch_dim] == k[batch_dim])
        ):
            raise AssertionError(
                f"{_OP}: expected a query, key and value of one batch and of widths {widths}, with as many keys as "
                f"values; the shapes are {q}, {k} and {v}"
            )

    def _projections(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:
            return _wide_linear(query, packed, bias, query.dtype).chunk(3, -1)
        weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight) if packed is None else packed.chunk(3)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        return tuple(map(_wide_linear, (query, key, value), weights, biases, (query.dtype, key.dtype, value.dtype)))

    def _bias(
        self, pairs: Tensor | None, padding: Tensor | None, batched: bool, q: Tensor, k: Tensor, dtype: DType
    ) -> Tensor | None:
        """Merge the two masks into one term for the scores, which are (N, heads, L, S)."""

        def as_bias(mask: Tensor, role: str, error: type[Exception], *shapes: tuple[int, ...]) -> Tensor:
            if parse_tensor(mask, _OP).shape not in shapes:
                raise error(f"{_OP}: {role} must have shape {' or '.join(map(str, shapes))}, not {tuple(mask.shape)}")
            return mask_as_bias(~mask if mask.dtype == bool_ else mask, dtype, _OP).to(q.dtype)

        batch, heads, queries, keys = len(q), self.num_heads, q.size(1), k.size(1)
        if pairs is not None:
            pairs = as_bias(pairs, "attn_mask", RuntimeError, (queries, keys), (batch * heads, queries, keys))
            pairs = pairs.unflatten(0, (batch, heads)) if pairs.ndim == 3 else pairs
        if padding is None:
            return pairs
        padding = as_bias(padding, "key_padding_mask", AssertionError, (batch, keys) if batched else (keys,))
        padding = padding.reshape(batch, 1, 1, keys)
        return padding if pairs is None else pairs + padding
