"""Multi-head attention."""

from __future__ import annotations

from ctensor._core import DType, Tensor, empty
from ctensor._typing import Device
from ctensor.nn import init
from ctensor.nn.functional._multihead import attended, in_heads, merged_masks, projected, wide_linear
from ctensor.nn.modules.linear import Linear
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

_OP = "MultiheadAttention"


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
        batch_dim, packed = 0 if self.batch_first else 1, self.in_proj_weight
        matrices = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight) if packed is None else packed
        projections = projected((query, key, value), matrices, self.in_proj_bias, batch_dim, _OP)
        heads = in_heads(projections, self.num_heads, () if self.bias_k is None else (self.bias_k, self.bias_v))
        bias = merged_masks(attn_mask, key_padding_mask, is_causal, query, heads[0], projections[1].size(1), _OP)
        dropout = self.dropout if self.training else 0.0
        mixed, weights = attended(
            heads, bias, query, batch_dim, self.add_zero_attn, dropout, need_weights, average_attn_weights
        )
        return self._output(mixed, query.dtype), weights

    def _output(self, x: Tensor, dtype: DType) -> Tensor:
        layer = self.out_proj
        if x.dtype == dtype or type(layer) is not Linear or layer._forward_hooks or layer._forward_pre_hooks:
            return layer(x.to(dtype))  # type: ignore[no-any-return]
        return wide_linear(x, layer.weight, layer.bias, dtype, _OP).to(dtype)
