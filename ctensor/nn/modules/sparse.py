"""The look-up table."""

from __future__ import annotations

from typing import Any

from ctensor._core import DType, Tensor, empty
from ctensor._typing import Device
from ctensor.nn import functional as F, init
from ctensor.nn.functional._embedding import padding_row
from ctensor.nn.modules.module import Module, _Registered
from ctensor.nn.parameter import Parameter

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    weight = _Registered[Parameter]()

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        shape = self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.weight = Parameter(empty(shape, device=device, dtype=dtype) if _weight is None else _weight, not _freeze)
        if self.weight.shape != shape:
            raise AssertionError(f"Embedding: expected a weight of shape {shape}, not {tuple(self.weight.shape)}")
        if _weight is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight anew, with zeros in the padding row."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0


class Embedding(_Table):
    """Maps indices to the rows of `weight`, which start standard normal. See `functional.embedding`."""

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any) -> Embedding:
        """Make a layer that shares the matrix `embeddings`. The other arguments are those from `padding_idx` on."""
        if embeddings.ndim != 2:
            raise AssertionError(f"Embedding: expected a matrix, not the shape {tuple(embeddings.shape)}")
        kwargs.update(_weight=embeddings, _freeze=freeze)
        return cls(embeddings.size(0), embeddings.size(1), *args, **kwargs)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )

    def extra_repr(self) -> str:
        defaults = {"padding_idx": None, "max_norm": None, "norm_type": 2, "scale_grad_by_freq": False, "sparse": False}
        changed = [self._settings(name) for name, default in defaults.items() if getattr(self, name) != default]
        return ", ".join([str(self.num_embeddings), str(self.embedding_dim), *changed])


class EmbeddingBag(_Table):
    """Maps bags of indices to the sum, mean or maximum of their rows. See `functional.embedding_bag`."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        super().__init__(num_embeddings, embedding_dim, *settings, _weight, False, device, dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, **kwargs: Any) -> EmbeddingBag:
        """Make a layer that shares the matrix `embeddings`. The keywords are those of the class."""
        if embeddings.ndim != 2:
            raise AssertionError(f"EmbeddingBag: expected a matrix, not the shape {tuple(embeddings.shape)}")
        layer = cls(embeddings.size(0), embeddings.size(1), _weight=embeddings, **kwargs)
        layer.weight.requires_grad_(not freeze)
        return layer

    def forward(self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None) -> Tensor:
        settings = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        return F.embedding_bag(
            input, self.weight, offsets, *settings, per_sample_weights, self.include_last_offset, self.padding_idx
        )

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}, mode={self.mode!r}"
