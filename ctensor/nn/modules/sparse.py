"""The look-up table."""

from __future__ import annotations

from typing import Any

from ctensor._core import DType, Tensor, empty
from ctensor._typing import Device
from ctensor.nn import functional as F, init
from ctensor.nn.functional._embedding import padding_row
from ctensor.nn.modules.module import Module, _Registered
from ctensor.nn.parameter import Parameter

__all__ = ["Embedding"]


class Embedding(Module):
    """Maps indices to the rows of `weight`, which start standard normal. See `functional.embedding`."""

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

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any) -> Embedding:
        """Make a layer that shares the matrix `embeddings`. The other arguments are those from `padding_idx` on."""
        if embeddings.ndim != 2:
            raise AssertionError(f"Embedding: expected a matrix, not the shape {tuple(embeddings.shape)}")
        kwargs.update(_weight=embeddings, _freeze=freeze)
        return cls(embeddings.size(0), embeddings.size(1), *args, **kwargs)

    def reset_parameters(self) -> None:
        """Draw the weight anew, with zeros in the padding row."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )

    def extra_repr(self) -> str:
        defaults = {"padding_idx": None, "max_norm": None, "norm_type": 2, "scale_grad_by_freq": False, "sparse": False}
        changed = [self._settings(name) for name, default in defaults.items() if getattr(self, name) != default]
        return ", ".join([str(self.num_embeddings), str(self.embedding_dim), *changed])
