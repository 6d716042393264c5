"""Each process's share of a data set."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ctensor._core import Generator, randperm
from ctensor.utils.data.sampler import Sampler, _batch_count

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all ranks share. Call `set_epoch` before each pass to change it.

    All ranks get equally many: the first indices come again, or with `drop_last` the last are left out.
    """

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        from ctensor import distributed

        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"DistributedSampler: rank is {self.rank}, but the ranks are 0 to {self.num_replicas - 1}")
        self.dataset, self.shuffle, self.seed, self.drop_last, self.epoch = dataset, shuffle, seed, drop_last, 0
        self.num_samples = _batch_count(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next passes."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.dataset), Generator("cpu").manual_seed(self.seed + self.epoch)
        order = randperm(size, generator=generator, device="cpu").tolist() if self.shuffle else range(size)
        return (order[i % size] for i in range(self.rank, self.total_size, self.num_replicas))

    def __len__(self) -> int:
        return self.num_samples
