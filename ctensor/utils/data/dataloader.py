"""Batches from a data set, made in the calling process or by workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ctensor._core import Generator
from ctensor.utils.data import _fetching
from ctensor.utils.data._collate import default_collate, default_convert
from ctensor.utils.data._fetching import Fetcher, WorkerInfo
from ctensor.utils.data._passes import Pass, Place, checksum, generators_of
from ctensor.utils.data.dataset import Dataset, IterableDataset
from ctensor.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, _batch_count, _positive

if TYPE_CHECKING:
    from ctensor.utils.data._worker_pool import WorkerPool

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)


def get_worker_info() -> WorkerInfo | None:
    """In a worker process, return its `id`, `num_workers`, `seed` and `dataset`. Elsewhere return None."""
    return _fetching.this_worker


class DataLoader(Generic[_T_co]):
    """An iterable of batches. Each pass shuffles anew, by `generator` or else by the default generator.

    With `num_workers`, that many processes make the same batches ahead of time. `pin_memory` has no bearing on the CPU,
    and batches come in order whatever `in_order` says.
    """

    # These are here so that a loader from an older pickle has them too.
    _passes = 0  # how many have begun
    _place: Place | None = None  # that of the latest pass, until it ends
    _saved: dict[str, Any] | None = None  # the place where the next pass is to begin
    _pool: WorkerPool | None = None  # the persistent workers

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
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if not (num_workers >= 0 and timeout >= 0):
            raise ValueError(f"DataLoader: num_workers and timeout must not be negative: {num_workers}, {timeout}")
        if num_workers:
            prefetch_factor = _positive(2 if prefetch_factor is None else prefetch_factor, "prefetch_factor")
        elif timeout or multiprocessing_context is not None or prefetch_factor is not None or persistent_workers:
            raise ValueError(
                "DataLoader: timeout, multiprocessing_context, prefetch_factor and persistent_workers need workers"
            )
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch_factor, timeout
        self.worker_init_fn, self.multiprocessing_context = worker_init_fn, multiprocessing_context
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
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
        self.batch_size, self.drop_last, self.generator = batch_size, drop_last, generator
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)

    def __iter__(self) -> Iterator[Any]:
        return Pass(self)

    def _fetcher(self) -> Fetcher:
        return Fetcher(self.dataset, self.collate_fn, self.batch_sampler is not None, self.batch_size, self.drop_last)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_pool"}

    def _arrangement(self) -> dict[str, Any]:
        """What a place depends on. The batches of a stream depend on how many workers share it."""
        workers = self.num_workers if isinstance(self.dataset, IterableDataset) else None
        return {"batch_size": self.batch_size, "generators": len(generators_of(self)), "stream_workers": workers}

    def state_dict(self) -> dict[str, Any]:
        """Return the place in the latest pass, and the states of the loader's own generators."""
        state = self._arrangement() | {"passes": self._passes, "origin": None, "batches": 0, "checksum": None}
        if self._saved is not None:
            state |= self._saved
        elif (place := self._place) is not None:
            state |= {"origin": place.origin, "batches": place.batches, "checksum": checksum(place.indices)}
        return state | {"states": [generator.get_state() for generator in generators_of(self)[1:]]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Have the next pass give the rest of the one that `state_dict` was saved in."""
        for name, own in self._arrangement().items():
            if state_dict[name] != own:
                raise ValueError(f"DataLoader: the state has {name}={state_dict[name]}, but this loader has {own}")
        saved = {name: state_dict[name] for name in ("origin", "batches", "checksum")}
        for generator, state in zip(generators_of(self)[1:], state_dict["states"], strict=True):
            generator.set_state(state)
        self._passes, self._place, self._saved = state_dict["passes"], None, saved if saved["origin"] else None

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return _batch_count(len(self.sampler), self.batch_size or 1, self.drop_last)
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)
