"""From samples to tensors, through any nesting of sequences and mappings."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ctensor._core import Tensor, as_tensor, float64, stack, tensor


def _is_numeric_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OSU"


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Mapping[Any, Any]:
    if not isinstance(model, MutableMapping):
        return items
    result = copy.copy(model)  # which keeps its class and its attributes
    result.update(items)
    return result


def _sequence_like(model: Sequence[Any], items: list[Any]) -> Sequence[Any]:
    """A named tuple keeps its class. As in PyTorch, a plain one becomes a list."""
    return type(model)(*items) if hasattr(model, "_fields") else items


def default_collate(batch: Sequence[Any]) -> Any:
    """Join samples along a new first dim. The result has the structure of one sample; strings stay as they are."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if _is_numeric_array(first):
        return stack([as_tensor(sample) for sample in batch])
    if isinstance(first, int | float):
        return tensor(batch, dtype=float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return _mapping_like(first, {key: default_collate([sample[key] for sample in batch]) for key in first})
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError(f"default_collate: the samples have different lengths: {sorted({*map(len, batch)})}")
        return _sequence_like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise TypeError(f"default_collate: expected tensors, numeric arrays, numbers, dicts or lists, not {type(first)}")


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays in one sample into tensors."""
    if _is_numeric_array(data):
        return as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data
