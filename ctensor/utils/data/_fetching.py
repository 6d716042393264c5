"""From indices, or from a stream of samples, to batches. It is the same in a worker and in the calling process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ctensor._core import Tensor, int64, tensor
from ctensor.utils.data._collate import default_collate
from ctensor.utils.data.dataset import Dataset, Subset, TensorDataset
from ctensor.utils.data.sampler import _batches


class WorkerInfo(NamedTuple):
    """Which worker this is, its seed, and its copy of the data set."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


this_worker: WorkerInfo | None = None


def _indexes_like(dataset: object, kind: type[Dataset[Any]]) -> bool:
    return getattr(type(dataset), "__getitem__", None) is kind.__getitem__ and not hasattr(dataset, "__getitems__")


class Fetcher(NamedTuple):
    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    batch_size: int | None
    drop_last: bool

    def stream(self) -> Iterator[Any]:
        size = self.batch_size
        return map(self.collate_fn, self.dataset if size is None else _batches(self.dataset, size, self.drop_last))

    def fetch(self, indices: Any) -> Any:
        try:
            return self._batch(indices) if self.is_batched else self.collate_fn(self.dataset[indices])
        except StopIteration as error:  # which would end the pass without a word
            raise RuntimeError("DataLoader: the data set or collate_fn raised StopIteration") from error

    def _batch(self, indices: list[Any]) -> Any:
        dataset = self.dataset
        while _indexes_like(dataset, Subset):
            indices, dataset = [dataset.indices[i] for i in indices], dataset.dataset
        if self.collate_fn is default_collate and _indexes_like(dataset, TensorDataset):
            rows: Tensor = tensor(indices, device="cpu")
            if rows.dtype == int64 and rows.ndim == 1:  # one gather for each tensor gives what stacking would
                return [x[rows].contiguous() for x in dataset.tensors]
        fetch_all = getattr(dataset, "__getitems__", None)
        return self.collate_fn(fetch_all(indices) if fetch_all else [dataset[index] for index in indices])
