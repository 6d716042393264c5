"""A `DataLoader` with worker processes, and one that goes on from a saved place."""

import io
import multiprocessing
import os
import random
import signal
import time
from itertools import islice

import numpy as np
import pytest
from helpers.running import needs_posix, run_python

import ctensor as ct
from ctensor.utils import data

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Calling(data.Dataset):
    def __init__(self, function, length=10):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Shards(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        return iter(range(info.id, 11, info.num_workers) if info else range(11))


def loader_of(dataset, workers, **options):
    forking = {"multiprocessing_context": "fork"} if workers and os.name == "posix" else {}
    return data.DataLoader(dataset, num_workers=workers, **forking | options)


def values(batches):
    return [batch.tolist() for batch in batches]


def noise(index):
    return ct.tensor([index, ct.rand(()).item(), random.random(), np.random.rand()])


@pytest.fixture(autouse=True)
def _no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("options", [{}, dict(persistent_workers=True, prefetch_factor=1, pin_memory=True)])
def test_workers_change_neither_the_batches_nor_the_random_stream(options):
    def run(workers, **options):
        ct.manual_seed(1)
        loader = loader_of(Calling(float), workers, batch_size=3, shuffle=True, **options)
        return [[(x.tolist(), ct.rand(()).item()) for x in islice(loader, count)] for count in (9, 1, 9)]

    assert run(2, **options) == run(0)


def test_spawned_workers_and_large_messages():
    loader = loader_of(data.TensorDataset(ct.arange(300_000)), 1, batch_size=100_000, multiprocessing_context="spawn")
    assert ct.equal(ct.cat([x.add_(1) for [x] in loader]), ct.arange(300_000) + 1)


def test_random_samples_differ_between_batches_and_passes_but_not_with_the_number_of_workers():
    def run(workers):
        ct.manual_seed(0)
        loader = loader_of(Calling(noise, 4), workers, batch_size=None)
        return values(loader) + values(loader)

    assert run(1) == (drawn := run(3)) and len({x for row in drawn for x in row[1:]}) == 24


def identity(index):
    return data.get_worker_info().id, os.getpid(), random.random()


def seed_random(worker):
    random.seed(worker)


def test_a_worker_knows_itself_and_keeps_the_seed_that_it_is_given():
    rows = list(loader_of(Calling(identity, 4), 2, batch_size=None, worker_init_fn=seed_random))
    streams = [random.Random(0), random.Random(1)]
    assert [(i, x) for i, _, x in rows] == [(i, streams[i].random()) for i in (0, 1, 0, 1)]
    assert len({os.getpid(), *(pid for _, pid, _ in rows)}) == 3 and data.get_worker_info() is None


def test_the_workers_of_a_stream_take_turns():
    loader = loader_of(Shards(), 3, batch_size=3, persistent_workers=True)
    assert values(loader) == values(loader) == [[0, 3, 6], [1, 4, 7], [2, 5, 8], [9], [10]]


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=needs_posix)])
def test_an_error_arrives_in_its_place_and_the_pass_goes_on(workers):
    batches = iter(loader_of(Calling(lambda i: 6 // (i - 1), 3), workers))
    assert next(batches) == -6
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert values(batches) == [[6]]
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(loader_of(Calling(lambda i: next(iter(()))), workers))


def killed_at_three(index):
    return os.kill(os.getpid(), signal.SIGKILL) if index == 3 else index


def stuck_or_exiting(index):
    return os._exit(7) if index else time.sleep(60)


def stuck(index):
    time.sleep(60)


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        pytest.param(killed_at_three, {}, "worker 1 .* killed by signal 9", marks=needs_posix),
        (stuck_or_exiting, {}, "worker 1 .* with code 7"),
        (stuck, {"timeout": 0.05}, "timed out"),
    ],
)
def test_a_dead_or_stuck_worker_is_reported(sample, options, message):
    with pytest.raises(RuntimeError, match=message):
        list(loader_of(Calling(sample), 2, **options))


def test_workers_end_when_their_parent_is_killed():
    process = run_python("""
        import os, ctensor as ct
        context = "fork" if os.name == "posix" else "spawn"
        batches = iter(ct.utils.data.DataLoader(range(99), num_workers=2, multiprocessing_context=context))
        next(batches), next(batches)
        os.kill(os.getpid(), 9)
    """)  # it returns only when the workers, too, have closed its output
    assert process.returncode == (-9 if os.name == "posix" else 9)


@pytest.mark.parametrize("stop", [0, 2, 4, 6])
@pytest.mark.parametrize("kind", ["default generator", "own generator", "workers", "stream"])
def test_a_loader_goes_on_from_its_saved_place(kind, stop):
    def made(seed):
        ct.manual_seed(seed)
        if kind == "stream":
            return loader_of(Shards(), 0, batch_size=3)
        own = ct.Generator().manual_seed(seed) if kind == "own generator" else None
        dataset, workers = (Calling(noise), 2) if kind == "workers" else (range(10), 0)
        return loader_of(dataset, workers, batch_size=3, shuffle=True, generator=own)

    def endless(loader):
        while True:
            yield from ((x.tolist(), ct.rand(()).item()) for x in loader)

    batches = endless(first := made(1))
    list(islice(batches, stop))
    ct.save([first.state_dict(), ct.get_rng_state()], stream := io.BytesIO())
    expected, second = list(islice(batches, 7)), made(2)
    place, rng = ct.load(io.BytesIO(stream.getvalue()))
    second.load_state_dict(place)
    ct.set_rng_state(rng)
    assert second.state_dict()["batches"] == place["batches"]
    assert list(islice(endless(second), 7)) == expected


def test_a_place_that_cannot_be_found_again_is_an_error():
    sampler = data.DistributedSampler(range(100), 2, 0)
    next(iter(loader := data.DataLoader(range(100), 10, sampler=sampler)))
    loader.load_state_dict(loader.state_dict())
    sampler.set_epoch(1)
    with pytest.raises(RuntimeError, match="set_epoch"):
        list(loader)
    with pytest.raises(ValueError, match="batch_size"):
        data.DataLoader(range(100), 5).load_state_dict(loader.state_dict())


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("size", [1, 9, 10])
def test_a_distributed_sampler_deals_like_pytorchs(torch, size, drop_last):
    def shares(module, shuffle):
        return [list(module.DistributedSampler(range(size), 3, rank, shuffle, 4, drop_last)) for rank in range(3)]

    assert shares(data, False) == shares(torch.utils.data, False)
    dealt = [i for share in shares(data, True) for i in share]
    assert len(dealt) == sum(map(len, shares(data, False))) and len(set(dealt)) == min(size, len(dealt))
