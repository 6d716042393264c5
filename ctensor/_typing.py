"""The words that the signatures of ops are written in. They are only for type checkers and the reference."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ctensor import _types
    from ctensor._core import DType, Tensor

Flag: TypeAlias = bool
Text: TypeAlias = str
Real: TypeAlias = float
Int: TypeAlias = SupportsIndex
Ints: TypeAlias = Sequence[SupportsIndex]
Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Dim: TypeAlias = SupportsIndex | str
Dims: TypeAlias = SupportsIndex | str | Sequence[SupportsIndex | str]
Number: TypeAlias = "complex | np.number[Any] | np.bool_ | Tensor"  # a tensor must be 0-d
Operand: TypeAlias = "Number | NDArray[Any]"
DTypeLike: TypeAlias = "DType | type[float] | type[int] | type[bool]"
Device: TypeAlias = "_types.device | str"
Layout: TypeAlias = "_types.layout"
MemoryFormat: TypeAlias = "_types.memory_format"
Tensors: TypeAlias = "Tensor | Iterable[Tensor]"
TensorList: TypeAlias = "Sequence[Tensor]"
Out: TypeAlias = "Tensor | None"
