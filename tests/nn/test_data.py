"""Data sets, samplers and the loader."""

from collections import OrderedDict, namedtuple

import numpy as np
import pytest

import ctensor as ct
from ctensor.utils import data

Point = namedtuple("Point", "x y")


def table(lib=ct, rows=10):
    return lib.utils.data.TensorDataset(lib.arange(rows * 3.0).view(3, rows).T, lib.arange(rows))


def described(value):
    """The same for a batch of either library."""
    if hasattr(value, "requires_grad"):
        return str(value.dtype).split(".")[1], value.tolist(), value.is_contiguous()
    if isinstance(value, dict):
        return type(value), {key: described(item) for key, item in value.items()}
    return (type(value), [*map(described, value)]) if isinstance(value, list | tuple) else value


def records(lib):
    return [
        OrderedDict(a=(i, i / 2, i > 2, str(i)), b=Point(np.full(2, i, np.int32), np.float32(i)), c=lib.ones(2) * i)
        for i in range(7)
    ]


def stream(lib):
    class Stream(lib.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(7))

        def __len__(self):
            return 7

    return Stream()


def subsets(lib):
    return lib.utils.data.Subset(lib.utils.data.Subset(table(lib), range(9, 0, -1)), lib.tensor([4, -1, 0, 2, 2]))


@pytest.mark.parametrize("dataset", [table, records, stream, subsets, lambda lib: table(lib) + table(lib, 3)])
@pytest.mark.parametrize("options", [{}, {"batch_size": 3}, {"batch_size": 4, "drop_last": True}, {"batch_size": None}])
def test_batches_are_pytorchs(torch, dataset, options):
    ours, theirs = (lib.utils.data.DataLoader(dataset(lib), **options) for lib in (ct, torch))
    assert len(ours) == len(theirs)
    assert described(list(ours)) == described(list(theirs))


def test_shuffling_is_seeded_and_the_gather_agrees_with_stacking():
    def epochs(**options):
        loader = data.DataLoader(table(), 4, shuffle=True, **options)
        return [described(list(loader)) for _ in range(2)]

    ct.manual_seed(3)
    first, second = epochs()
    assert first != second
    by_sample = epochs(generator=ct.Generator().manual_seed(3), collate_fn=lambda batch: data.default_collate(batch))
    assert by_sample == [first, second]
    assert sorted(ct.cat([y for _, y in data.DataLoader(table(), 4, shuffle=True)]).tolist()) == list(range(10))


def test_a_subclass_is_asked_for_its_samples():
    class Doubled(data.TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index] * 2

    class Batched(data.Dataset):
        def __getitems__(self, indices):
            return [-i for i in indices]

    for dataset, expected in [(Doubled(ct.arange(5)), [6, 2]), (Batched(), [-3, -1])]:
        [batch] = data.DataLoader(data.Subset(dataset, [1, 3]), batch_sampler=[[1, 0]])
        assert batch.tolist() == expected


def test_samplers():
    ct.manual_seed(0)
    repeated = list(data.RandomSampler(range(4), num_samples=10))
    assert len(repeated) == 10 and sorted(repeated[:4]) == sorted(repeated[4:8]) == [0, 1, 2, 3]
    assert set(data.RandomSampler(range(3), True, 99)) == {0, 1, 2}
    assert sorted(data.SubsetRandomSampler([7, 5, 9])) == [5, 7, 9]
    assert set(data.WeightedRandomSampler([1, 0, 2], 99)) == {0, 2}


@pytest.mark.parametrize(("lengths", "expected"), [([7, 0, 4], [7, 0, 4]), ([0.3, 0.3, 0.4], [4, 3, 4]), ([1], [11])])
def test_random_split(lengths, expected):
    parts, again = (data.random_split(range(11), lengths, ct.Generator()) for _ in range(2))
    assert [len(part) for part in parts] == expected
    assert sorted(sample for part in parts for sample in part) == list(range(11))
    assert [part.indices for part in parts] == [part.indices for part in again]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (AssertionError, lambda: data.TensorDataset(ct.ones(2), ct.ones(3))),
        (ValueError, lambda: data.random_split(table(), [3, 3])),
        (ValueError, lambda: data.random_split(table(), [11, -1])),
        (ValueError, lambda: data.DataLoader(table(), 0)),
        (ValueError, lambda: data.DataLoader(table(), shuffle=True, sampler=[0])),
        (ValueError, lambda: data.DataLoader(stream(ct), shuffle=True)),
        (ValueError, lambda: data.DataLoader(table(), persistent_workers=True)),
        (ValueError, lambda: data.DataLoader(table(), num_workers=-1)),
        (IndexError, lambda: list(data.DataLoader(table(), sampler=[10]))),
        (RuntimeError, lambda: data.default_collate([[1], [1, 2]])),
        (TypeError, lambda: data.default_collate([None])),
    ],
)
def test_errors(error, call):
    with pytest.raises(error):
        call()


@pytest.mark.parametrize("count", [1 << 16, 140_001, 10**10])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_sampler_draws_as_it_goes(target, weighted, count):
    ours, whole = (ct.Generator().manual_seed(5) for _ in range(2))
    weights, seen = ct.arange(1.0, 8), min(count, 140_001)
    if weighted:
        indices = iter(data.WeightedRandomSampler(weights, count, generator=ours))
        expected = weights.multinomial(seen, True, generator=whole)
    else:
        indices = iter(data.RandomSampler(weights, True, count, ours))
        expected = ct.randint(7, (seen,), generator=whole)
    first, between = next(indices), ct.rand(3, generator=ours)
    assert [first, *(next(indices) for _ in range(seen - 1))] == expected.tolist()
    assert ct.equal(between, ct.rand(3, generator=whole)) == (seen == count)
