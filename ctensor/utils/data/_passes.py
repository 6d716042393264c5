"""A pass over a `DataLoader`, and its place, from which another loader can go on.

A place holds no indices. It holds the states that the generators had when the pass began, and to resume the samplers
are run again from those.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from ctensor._core import Generator, Tensor, default_generator
from ctensor.utils.data.dataset import IterableDataset

if TYPE_CHECKING:
    from ctensor.utils.data.dataloader import DataLoader


@dataclass
class Place:
    origin: list[Tensor]  # the states of `generators_of` the loader, as the pass began
    batches: int = 0  # how many have been given out
    indices: Any = None  # those of the last one


def generators_of(loader: DataLoader[Any]) -> list[Generator]:
    """The default generator, and then those that the loader and its samplers hold."""
    owners = loader, loader.sampler, loader.batch_sampler, getattr(loader.batch_sampler, "sampler", None)
    found = [default_generator, *(getattr(owner, "generator", None) for owner in owners)]
    return list({id(g): g for g in found if isinstance(g, Generator)}.values())


def checksum(indices: Any) -> int | None:
    """Other kinds of index may print differently in each run."""
    items = indices if isinstance(indices, list | tuple) else [indices]
    return zlib.crc32(repr(items).encode()) if all(isinstance(item, int | str) for item in items) else None


class Pass:
    """The iterator of a loader. Its order is drawn when the first batch is asked for, with or without workers."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader = loader
        self._batches: Iterator[tuple[Any, Any]] | None = None

    def __iter__(self) -> Pass:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if self._batches is None:
            self._batches = self._begin()
        try:
            self._place.indices, batch = next(self._batches)
        except StopIteration:
            self._batches = iter(())
            if self._loader._place is self._place:
                self._loader._place = None
            raise
        except Exception:  # the caller may go on to the next batch
            self._place.batches, self._place.indices = self._place.batches + 1, None
            raise
        self._place.batches += 1
        return batch

    def _begin(self) -> Iterator[tuple[Any, Any]]:
        loader, generators = self._loader, generators_of(self._loader)
        present, saved = [generator.get_state() for generator in generators], loader._saved
        if saved is None:
            self._place = Place(present)
            batches = self._opened(loader._passes + 1, None)
            loader._passes += 1
        else:
            self._place = Place(saved["origin"], saved["batches"])
            try:
                for generator, state in zip(generators, saved["origin"], strict=True):
                    generator.set_state(state)
                batches = self._opened(loader._passes, saved["checksum"])
            finally:
                for generator, state in zip(generators, present, strict=True):
                    generator.set_state(state)
        loader._place, loader._saved = self._place, None
        return batches

    def _opened(self, number: int, expected: int | None) -> Iterator[tuple[Any, Any]]:
        """Return the indices and the batches of pass `number`, from its place on."""
        loader, place, fetcher = self._loader, self._place, self._loader._fetcher()
        tasks = None
        if not isinstance(loader.dataset, IterableDataset):
            tasks = iter(loader.sampler if loader.batch_sampler is None else loader.batch_sampler)
            place.indices = _skip(tasks, place.batches)
            if expected not in (None, checksum(place.indices)):
                raise RuntimeError(
                    "DataLoader: the sampler does not repeat the saved pass. It must draw from a ctensor generator as "
                    "the pass begins; a DistributedSampler needs the same set_epoch"
                )
        batches: Iterator[tuple[Any, Any]]
        if loader.num_workers:
            from ctensor.utils.data._worker_pool import WorkerPass  # multiprocessing is slow to import

            states = [state.tolist() for state in place.origin[1:] or place.origin]
            batches = WorkerPass(loader, tasks, 0 if tasks is None else place.batches, (states, number))
        elif tasks is None:
            batches = map(lambda batch: (None, batch), fetcher.stream())
        else:
            batches = map(lambda indices: (indices, fetcher.fetch(indices)), tasks)  # a generator would end at an error
        if tasks is None:
            _skip(batches, place.batches)
        return batches


def _skip(items: Iterator[Any], count: int) -> Any:
    """Drop `count` items, and return the last."""
    taken, last = 0, None
    for item in islice(items, count):
        taken, last = taken + 1, item
    if taken < count:
        raise RuntimeError(f"DataLoader: the saved place is after batch {count}, but there are only {taken}")
    return last
