"""The worker processes of a `DataLoader`, as the calling process sees them."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import time
import weakref
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any

from ctensor.utils.data._fetching import WorkerInfo
from ctensor.utils.data._worker import Reply, Task, derived_seed, serve
from ctensor.utils.data.dataset import IterableDataset

if TYPE_CHECKING:
    from ctensor.utils.data.dataloader import DataLoader

_GRACE_SECONDS = 1


def _stop(owner: int, processes: list[Any], connections: list[Any]) -> None:
    if os.getpid() != owner:  # a forked child has a copy of the pool
        return
    for connection in connections:
        with contextlib.suppress(OSError):
            if os.name == "posix":  # elsewhere that number is no file descriptor
                os.set_blocking(connection.fileno(), False)  # a worker that hangs takes nothing
            connection.send_bytes(b"")
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()
    for connection in connections:
        connection.close()


class WorkerPool:
    """Processes that live until `close`, or until nothing refers to the pool."""

    def __init__(self, loader: DataLoader[Any], seed: int) -> None:
        given, is_stream = loader.multiprocessing_context, isinstance(loader.dataset, IterableDataset)
        context: Any = multiprocessing.get_context(given) if isinstance(given, str | None) else given
        self._processes: list[Any] = []
        self._connections: list[Any] = []
        self._unanswered, self.turn = [0] * loader.num_workers, 0
        self.close = weakref.finalize(self, _stop, os.getpid(), self._processes, self._connections)
        for number in range(loader.num_workers):
            info = WorkerInfo(number, loader.num_workers, seed + number, loader.dataset)
            ours, theirs = context.Pipe()
            with theirs:  # closed here, so that the worker's death ends a message that it was sending
                arguments = theirs, info, loader._fetcher(), is_stream, loader.worker_init_fn
                (process := context.Process(target=serve, args=arguments, daemon=True)).start()
            self._processes.append(process)
            self._connections.append(ours)

    def begin_turn(self, timeout: float) -> int:
        """Drop the replies to a pass that was left unfinished."""
        for worker in range(len(self._processes)):
            while self._unanswered[worker]:
                self.receive(worker, timeout)
        self.turn += 1
        return self.turn

    def send(self, worker: int, task: Task) -> None:
        message = pickle.dumps(task)
        with self._talking_to(worker):
            self._connections[worker].send_bytes(message)
            self._unanswered[worker] += 1

    def receive(self, worker: int, timeout: float) -> bytes:
        connection = self._connections[worker]
        with self._talking_to(worker):
            ready = wait([connection, *(process.sentinel for process in self._processes)], timeout or None)
            if not ready:
                raise RuntimeError(f"DataLoader timed out after {timeout} seconds")
            for number, process in enumerate(self._processes):
                if process.sentinel in ready:
                    raise self._death_of(number)
            self._unanswered[worker] -= 1
            return connection.recv_bytes()  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def _talking_to(self, worker: int) -> Iterator[None]:
        """After any failure, an interrupt too, a pipe may hold half a message. So the pool ends."""
        if not self.close.alive:
            raise RuntimeError("DataLoader: the workers of this pass have been stopped")
        try:
            yield
        except BaseException as error:
            cause = self._death_of(worker) if isinstance(error, EOFError | ConnectionError) else None
            self.close()
            if cause:
                raise cause from None
            raise

    def _death_of(self, worker: int) -> RuntimeError:
        (process := self._processes[worker]).join(_GRACE_SECONDS)
        code = process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited unexpectedly with code {code}"
        return RuntimeError(f"DataLoader worker {worker} (pid {process.pid}) {how}")


class WorkerPass:
    """One pass: it keeps the workers supplied with tasks, and gives their batches in order, each with its indices.

    `tasks` yields the indices of batches from number `first` on. It is None for a stream, of which each worker reads
    its own copy, and gives a batch in turn.
    """

    def __init__(self, loader: DataLoader[Any], tasks: Iterator[Any] | None, first: int, origin: object) -> None:
        self._seed, self._timeout, self._is_kept = derived_seed(origin), loader.timeout, loader.persistent_workers
        pool = loader._pool
        self._pool = pool if pool is not None and pool.close.alive else WorkerPool(loader, self._seed)
        loader._pool = self._pool if self._is_kept else None
        self._turn, self._tasks, self._numbers = self._pool.begin_turn(self._timeout), tasks, count(first)
        self._pending: deque[tuple[int, Any]] = deque()
        for number in islice(count(first), loader.num_workers * (loader.prefetch_factor or 1)):
            self._ask(number % loader.num_workers)

    def _ask(self, worker: int) -> None:
        for indices in [None] if self._tasks is None else islice(self._tasks, 1):
            self._pool.send(worker, Task(self._turn, self._seed, next(self._numbers), indices))
            self._pending.append((worker, indices))

    def __iter__(self) -> WorkerPass:
        return self

    def __next__(self) -> tuple[Any, Any]:
        while self._pending:
            if self._pool.turn != self._turn:
                raise RuntimeError("DataLoader: a later pass has taken over the persistent workers")
            worker, indices = self._pending[0]
            reply: Reply = pickle.loads(self._pool.receive(worker, self._timeout))
            self._pending.popleft()
            if reply.has_ended:
                continue
            self._ask(worker)
            if reply.error is not None:
                try:
                    raise reply.error from RuntimeError(f"in DataLoader worker {worker}:\n{reply.trace}")
                finally:
                    del reply  # a cycle through the traceback would keep the workers alive
            return indices, reply.batch
        if not self._is_kept:
            self._pool.close()
        raise StopIteration
