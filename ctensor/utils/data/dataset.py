"""Collections of samples."""

from __future__ import annotations

import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeVar

from ctensor._core import Generator, Tensor, parse_int, parse_tensor, randperm

__all__ = ["ConcatDataset", "Dataset", "IterableDataset", "Subset", "TensorDataset", "random_split"]

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)


class Dataset(Generic[_T_co]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`, and may fetch a list in `__getitems__`."""

    def __getitem__(self, index: Any) -> _T_co:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __add__(self, other: Dataset[_T_co]) -> ConcatDataset[_T_co]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_T_co], Iterable[_T_co]):
    """A stream of samples. A subclass defines `__iter__`."""


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is the tuple of row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        if len({parse_tensor(x, "TensorDataset").size(0) for x in tensors}) > 1:
            raise AssertionError(f"TensorDataset: size mismatch between the shapes {[tuple(x.shape) for x in tensors]}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class Subset(Dataset[_T_co]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[_T_co], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> _T_co:
        return self.dataset[[self.indices[i] for i in index] if isinstance(index, list) else self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[_T_co]):
    """The samples of several data sets, one set after another."""

    def __init__(self, datasets: Iterable[Dataset[_T_co]]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not self.datasets or any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise AssertionError("ConcatDataset: expected at least one data set, and no IterableDataset")
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __getitem__(self, index: int) -> _T_co:
        if index < -len(self):
            raise ValueError(f"ConcatDataset: index {index} is out of range for {len(self)} samples")
        index = index + len(self) if index < 0 else index
        part = bisect_right(self.cumulative_sizes, index)
        sample: _T_co = self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


def random_split(
    dataset: Dataset[_T], lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[_T]]:
    """Deal the samples into subsets. `lengths` are counts, or fractions that sum to 1."""
    total = len(dataset)  # type: ignore[arg-type]
    if any(length < 0 for length in lengths):
        raise ValueError(f"random_split: a length is negative in {lengths}")
    if math.isclose(math.fsum(lengths), 1):
        lengths = [math.floor(total * fraction) for fraction in lengths]
        left_over = total - sum(lengths)
        lengths = [length + (i < left_over) for i, length in enumerate(lengths)]
        if 0 in lengths:
            warnings.warn(f"random_split: a subset is empty; the lengths are {lengths}", stacklevel=2)
    if sum(lengths) != total:
        raise ValueError(f"random_split: the lengths {lengths} sum neither to 1 nor to the {total} samples")
    counts = [parse_int(length, "random_split") for length in lengths]
    return [Subset(dataset, part.tolist()) for part in randperm(total, generator=generator, device="cpu").split(counts)]
