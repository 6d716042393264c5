"""Batches from a data set, in the calling process."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from ctensor._core import Generator, Tensor, int64, tensor
from ctensor.utils.data._collate import default_collate, default_convert
from ctensor.utils.data.dataset import Dataset, IterableDataset, Subset, TensorDataset
from ctensor.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, _batch_count, _batches

__all__ = ["DataLoader", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)


def get_worker_info() -> None:
    """Return None, which says that this is no worker process: there are none."""


def _indexes_like(dataset: object, kind: type[Dataset[Any]]) -> bool:
    return getattr(type(dataset), "__getitem__", None) is kind.__getitem__ and not hasattr(dataset, "__getitems__")


class DataLoader(Generic[_T_co]):
    """An iterable of batches. Each pass shuffles anew, by `generator` or else by the default generator."""

    def __init__(
        self,
        dataset: Dataset[_T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: None = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: None = None,
        persistent_workers: bool = False,
    ) -> None:
        if num_workers or pin_memory:
            raise NotImplementedError("DataLoader: it loads in this process, so pass num_workers=0, pin_memory=False")
        if timeout or multiprocessing_context is not None or prefetch_factor is not None or persistent_workers:
            raise ValueError(
                "DataLoader: timeout, multiprocessing_context, prefetch_factor and persistent_workers need workers"
            )
        self.worker_init_fn = worker_init_fn  # it is called once for each worker, so never
        is_stream = isinstance(dataset, IterableDataset)
        if is_stream and (shuffle or sampler is not None or batch_sampler is not None):
            raise ValueError("DataLoader: an IterableDataset takes no shuffle, sampler or batch_sampler")
        if sampler is not None and shuffle:
            raise ValueError("DataLoader: sampler is mutually exclusive with shuffle")
        if batch_sampler is not None and (batch_size != 1 or shuffle or sampler is not None or drop_last):
            raise ValueError("DataLoader: batch_sampler excludes batch_size, shuffle, sampler and drop_last")
        if batch_size is None and drop_last:
            raise ValueError("DataLoader: drop_last needs a batch_size")
        source: Any = dataset  # which may lack a length
        if sampler is None:
            sampler = RandomSampler(source, generator=generator) if shuffle else SequentialSampler(source)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset = source
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.batch_size, self.drop_last, self.generator, self.num_workers = batch_size, drop_last, generator, 0
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)

    def __iter__(self) -> Iterator[Any]:
        dataset = self.dataset
        if isinstance(dataset, IterableDataset):
            items = dataset if self.batch_size is None else _batches(dataset, self.batch_size, self.drop_last)
            return map(self.collate_fn, items)
        if self.batch_sampler is None:
            return (self.collate_fn(dataset[index]) for index in self.sampler)
        return map(self._fetch, self.batch_sampler)

    def _fetch(self, indices: list[Any]) -> Any:
        dataset = self.dataset
        while _indexes_like(dataset, Subset):
            indices, dataset = [dataset.indices[i] for i in indices], dataset.dataset
        if self.collate_fn is default_collate and _indexes_like(dataset, TensorDataset):
            rows: Tensor = tensor(indices, device="cpu")
            if rows.dtype == int64 and rows.ndim == 1:  # one gather for each tensor gives what stacking would
                return [x[rows].contiguous() for x in dataset.tensors]
        fetch_all = getattr(dataset, "__getitems__", None)
        return self.collate_fn(fetch_all(indices) if fetch_all else [dataset[index] for index in indices])

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return _batch_count(len(self.sampler), self.batch_size or 1, self.drop_last)
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)
