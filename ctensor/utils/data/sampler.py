"""The orders in which samples are visited."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Generic, TypeVar

from ctensor._core import Generator, Tensor, as_tensor, float64, parse_flag, randint, randperm, reserve_draws

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)
_DRAWS_AT_ONCE = 1 << 16


def _positive(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value <= 0:
        raise ValueError(f"{name} must be a positive int, not {value!r}")
    return value


def _batches(items: Iterable[_T], size: int, drop_last: bool) -> Iterator[list[_T]]:
    remaining = iter(items)
    while len(batch := list(islice(remaining, size))) >= (size if drop_last else 1):
        yield batch


def _batch_count(items: int, size: int, drop_last: bool) -> int:
    return items // size if drop_last else -(-items // size)


def _drawn_lazily(
    draw: Callable[[int, Generator | None], Tensor], count: int, generator: Generator | None, op: str, least: int = 0
) -> Iterator[int]:
    """Yield `draw(count, generator)`, in pieces of at least `least`. Each index must take 64 random bits.

    The whole stretch of the stream is set aside at the start, so the pieces affect neither it nor other draws.
    """
    piece = _DRAWS_AT_ONCE * (1 + least // _DRAWS_AT_ONCE)  # whole groups of Note [Random stream]
    if count > piece:
        generator = reserve_draws(generator, count, op)
    for start in range(0, count, piece):
        yield from draw(min(piece, count - start), generator).tolist()


class Sampler(Generic[_T_co]):
    """The base of all samplers. A subclass defines `__iter__`, and `__len__` if it can."""

    def __iter__(self) -> Iterator[_T_co]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Indices in a new random order each time. Without replacement, none repeats until all have come."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = (
            data_source,
            parse_flag(replacement, "RandomSampler"),
            generator,
        )
        self._num_samples = num_samples
        _positive(self.num_samples, "RandomSampler: num_samples, by default the length of the data,")

    @property
    def num_samples(self) -> int:
        """How many indices one pass gives."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, count = len(self.data_source), self.num_samples
        if self.replacement:
            yield from _drawn_lazily(
                lambda n, g: randint(size, (n,), generator=g, device="cpu"), count, self.generator, "RandomSampler"
            )
        else:
            for start in range(0, count, size):
                yield from randperm(size, generator=self.generator, device="cpu")[: count - start].tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order each time."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        return (self.indices[i] for i in randperm(len(self), generator=self.generator, device="cpu").tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, drawn in proportion to `weights`."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = as_tensor(weights, float64)
        if self.weights.ndim != 1:
            raise ValueError(f"WeightedRandomSampler: weights must have one dim, not {tuple(self.weights.shape)}")
        self.num_samples = _positive(num_samples, "WeightedRandomSampler: num_samples")
        self.replacement, self.generator = parse_flag(replacement, "WeightedRandomSampler"), generator

    def __iter__(self) -> Iterator[int]:
        weights = self.weights.clone()  # a change takes effect in the next pass

        def draw(count: int, generator: Generator | None) -> Tensor:
            return weights.multinomial(count, self.replacement, generator=generator)

        # Each piece sums the weights anew, so it is no shorter than they. Without replacement there is only one.
        least = len(weights) if self.replacement else self.num_samples
        yield from _drawn_lazily(draw, self.num_samples, self.generator, "WeightedRandomSampler", least)

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """The indices of another sampler, in lists of `batch_size`. `drop_last` leaves out a final shorter one."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        if not isinstance(drop_last, bool):
            raise ValueError(f"drop_last must be True or False, not {drop_last!r}")
        self.sampler, self.batch_size, self.drop_last = sampler, _positive(batch_size, "batch_size"), drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return _batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _batch_count(len(self.sampler), self.batch_size, self.drop_last)  # type: ignore[arg-type]
