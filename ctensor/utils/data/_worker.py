"""What runs in a worker process of a `DataLoader`.

It answers each task, in order, with a pickled `Reply`. One thread takes the tasks and another sends the replies, so
neither side ever waits on a full pipe while the other does.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import random
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from ctensor._core import default_generator, set_num_threads
from ctensor.utils.data import _fetching
from ctensor.utils.data._fetching import Fetcher, WorkerInfo

_PARENT_CHECK_SECONDS = 1
# How to seed each global generator, and how to read its state.
_GENERATORS: list[tuple[Callable[[int], Any], Callable[[], Any]]] = [
    (default_generator.manual_seed, default_generator.get_state),
    (random.seed, random.getstate),
    (lambda seed: np.random.seed(divmod(seed, 2**32)), np.random.get_state),
]


class Task(NamedTuple):
    turn: int  # counts the passes that these workers have been given
    seed: int
    number: int
    indices: Any


class Reply(NamedTuple):
    batch: Any = None
    has_ended: bool = False
    error: Exception | None = None
    trace: str = ""


def derived_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little") >> 2


def _failure(error: Exception) -> bytes:
    trace = traceback.format_exc()
    try:
        pickle.loads(message := pickle.dumps(Reply(error=error, trace=trace)))
    except Exception:
        message = pickle.dumps(Reply(error=RuntimeError(f"{type(error).__name__}: {error}"), trace=trace))
    return message


class _Worker:
    def __init__(self, info: WorkerInfo, fetcher: Fetcher, is_stream: bool, init: Callable[[int], None] | None) -> None:
        self._info, self._fetcher, self._is_stream, self._init = info, fetcher, is_stream, init
        self._seeders: list[Callable[[int], Any]] | None = None
        self._stream: Iterator[Any] = iter(())
        self._turn = -1

    def _start(self) -> list[Callable[[int], Any]]:
        """Return how to seed the generators for each batch. One that `worker_init_fn` touches is left to it."""
        _fetching.this_worker = self._info
        for seed, _ in _GENERATORS:
            seed(self._info.seed)
        states = [pickle.dumps(state()) for _, state in _GENERATORS]
        if self._init is not None:
            self._init(self._info.id)
        return [seed for (seed, state), old in zip(_GENERATORS, states, strict=True) if pickle.dumps(state()) == old]

    def answer(self, task: Task) -> Reply:
        if self._seeders is None:
            self._seeders = self._start()
        for seed in self._seeders:
            seed(derived_seed(task.seed, task.number))
        if not self._is_stream:
            return Reply(self._fetcher.fetch(task.indices))
        if self._turn != task.turn:
            self._stream, self._turn = self._fetcher.stream(), task.turn
        try:
            return Reply(next(self._stream))
        except StopIteration:
            return Reply(has_ended=True)


def _receive(connection: Any, tasks: SimpleQueue[bytes], is_stopping: threading.Event) -> None:
    """A forked worker holds the parent's end of the pipe too, so only a new parent tells that the old one is gone."""
    parent = os.getppid()
    with contextlib.suppress(EOFError, OSError):
        while os.getppid() == parent:
            if connection.poll(_PARENT_CHECK_SECONDS):
                if not (message := connection.recv_bytes()):
                    is_stopping.set()
                tasks.put(message)
    os._exit(1)


def _send(connection: Any, replies: SimpleQueue[bytes]) -> None:
    with contextlib.suppress(OSError):
        while True:
            connection.send_bytes(replies.get())


def serve(connection: Any, *arguments: Any) -> None:
    """Answer tasks until an empty message comes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and then stops its workers
    set_num_threads(1)
    worker, is_stopping = _Worker(*arguments), threading.Event()
    tasks: SimpleQueue[bytes] = SimpleQueue()
    replies: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=(connection, tasks, is_stopping), daemon=True).start()
    threading.Thread(target=_send, args=(connection, replies), daemon=True).start()
    while (message := tasks.get()) and not is_stopping.is_set():
        try:
            replies.put(pickle.dumps(worker.answer(pickle.loads(message)), protocol=5))
        except Exception as error:
            replies.put(_failure(error))
