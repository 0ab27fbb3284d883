"""A loader's worker processes, seen from the parent."""

from __future__ import annotations

import collections
import contextlib
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.io.dataloader import _parcels
from oarlock.io.dataloader._worker_loop import POLL_SECONDS, Exhausted, Fetch, serve
from oarlock.io.dataloader.dataset import IterableDataset
from oarlock.io.dataloader.worker import Failure, WorkerInfo

# How long a worker that is told to stop may go on with its batch.
_GRACE_SECONDS = 1.0


class _Worker:
    def __init__(self, info: WorkerInfo, fetch: Fetch, init: Callable[[int], None] | None) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, other_end = context.Pipe()
        arguments = (other_end, self.pipe, os.getpid(), info, fetch, init)
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        with other_end:
            self.process.start()
        self.name = f"DataLoader worker {info.id} (pid {self.process.pid})"
        self.unanswered = 0

    def send(self, request: Any) -> None:
        with contextlib.suppress(OSError):  # A death is reported when its batch is due.
            self.pipe.send(request)
        self.unanswered += 1

    def receive(self, timeout: float) -> tuple[bytes, list[Any]]:
        began = time.monotonic()
        while not self.pipe.poll(min(timeout or POLL_SECONDS, POLL_SECONDS)):
            if not self.process.is_alive():
                raise self._death()
            if timeout and time.monotonic() - began >= timeout:
                raise RuntimeError(f"{self.name} timed out: no batch in {timeout} seconds")
        try:
            reply = _parcels.receive(self.pipe)
        except (EOFError, OSError):
            raise self._death() from None
        self.unanswered -= 1
        return reply

    def _death(self) -> RuntimeError:
        self.process.join(_GRACE_SECONDS)
        code = self.process.exitcode
        cause = f"exit code {code}"
        if code is not None and code < 0:
            cause = f"signal {-code} ({signal.strsignal(-code)})"
        hint = "; the system may have run out of memory" if code == -signal.SIGKILL else ""
        return RuntimeError(f"{self.name} exited unexpectedly with {cause}{hint}")


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # A forked copy of the pool must leave the workers alone.
        return
    for worker in workers:
        worker.send(None)
    deadline = time.monotonic() + _GRACE_SECONDS
    for worker in workers:
        worker.process.join(max(0, deadline - time.monotonic()))
        worker.process.kill()
        worker.process.join()
        worker.pipe.close()


class WorkerPool:
    """Forked processes that run ``fetch``. They end on ``close``, or with this object."""

    def __init__(
        self, size: int, dataset: Any, fetch: Fetch, init: Callable[[int], None] | None
    ) -> None:
        self.owner = os.getpid()
        self._workers: list[_Worker] = []
        self._epoch = 0
        self._is_stream = isinstance(dataset, IterableDataset)
        self.close = weakref.finalize(self, _stop, self._workers, self.owner)
        seed = int(np.random.randint(0, sys.maxsize))
        for number in range(size):
            self._workers.append(_Worker(WorkerInfo(number, size, dataset, seed), fetch, init))

    def run(self, tasks: Iterator[Any], ahead: int, timeout: float) -> Iterator[Any]:
        """The batches of one epoch, with a ``Failure`` for each that could not be made.

        Workers take turns, each ``ahead`` tasks before the caller. None comes first, as soon as
        they have those tasks.
        """
        for worker in self._workers:
            while worker.unanswered:  # Left from an epoch that was cut short.
                worker.receive(timeout)
        self._epoch += 1
        due: collections.deque[_Worker] = collections.deque()

        def assign(worker: _Worker) -> None:
            for task in itertools.islice(tasks, 1):
                worker.send((self._epoch, task))
                due.append(worker)

        for worker in self._workers * ahead:
            assign(worker)
        yield None
        while due:
            worker = due.popleft()
            pickled, buffers = worker.receive(timeout)
            reply = pickle.loads(pickled, buffers=buffers)
            if isinstance(reply, Failure) and reply.is_fatal:
                reply.throw()
            if not isinstance(reply, Exhausted):
                assign(worker)
                yield reply
            elif not self._is_stream:  # Only a stream ends for each worker separately.
                return
