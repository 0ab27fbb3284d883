"""The inside of a loader's worker process.

The parent sends ``(epoch, task)`` pairs, and None to stop. Each pair gets one reply, in order.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import random
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from oarlock import _C
from oarlock.io.dataloader import _parcels
from oarlock.io.dataloader.worker import Failure, WorkerInfo, set_worker_info

# How often each side checks that the other one lives. A closed pipe is no proof, since any later
# fork holds a copy of it.
POLL_SECONDS = 0.2

# Turns tasks into batches, one for one. It may end early.
Fetch = Callable[[Iterable[Any]], Iterator[Any]]


class Exhausted:
    """The reply of a worker whose dataset has raised StopIteration."""


def _failure(error: BaseException, worker: int, is_fatal: bool) -> Failure:
    text = "".join(traceback.format_exception(error)).rstrip()
    text = f"in DataLoader worker {worker} (pid {os.getpid()})\n{text}"
    with contextlib.suppress(Exception):
        if isinstance(pickle.loads(pickled := pickle.dumps(error)), Exception):
            return Failure(pickled, text, is_fatal)
    # An error that cannot be pickled, or one such as SystemExit, becomes a RuntimeError.
    stand_in = RuntimeError(f"a DataLoader worker raised {type(error).__name__}: {error}")
    return Failure(pickle.dumps(stand_in), text, is_fatal)


class _Mailbox:
    """Threads at both ends of the pipe, so that a full pipe stalls neither process."""

    def __init__(self, pipe: Connection, parent: int) -> None:
        self._pipe, self._parent = pipe, parent
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[_parcels.Parcel] = queue.SimpleQueue()
        self._stopped = False
        for loop in (self._receive, self._send):
            threading.Thread(target=loop, daemon=True).start()

    def _receive(self) -> None:
        try:
            while os.getppid() == self._parent:
                if self._pipe.poll(POLL_SECONDS):
                    request = self._pipe.recv()
                    self._stopped = request is None
                    self._requests.put(request)
        except (EOFError, OSError):
            pass
        except Exception:
            traceback.print_exc()
        os._exit(1)  # Nobody waits for a reply now, and the main thread may be stuck in a sample.

    def _send(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                _parcels.send(self._pipe, self._replies.get())

    def requests(self) -> Iterator[tuple[int, Any]]:
        while (request := self._requests.get()) is not None and not self._stopped:
            yield request

    def reply(self, value: Any) -> None:
        self._replies.put(_parcels.pack(value))


def _seed_generators(info: WorkerInfo) -> None:
    random.seed(info.seed + info.id)
    _C.seed((info.seed + info.id) % 2**63)
    np.random.seed(np.random.SeedSequence([info.id, info.seed]).generate_state(4))


def serve(
    pipe: Connection,
    parents_end: Connection,
    parent: int,
    info: WorkerInfo,
    fetch: Fetch,
    init: Callable[[int], None] | None,
) -> None:
    """Answers the parent's requests until it says stop, or dies."""
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    mailbox = _Mailbox(pipe, parent)
    set_worker_info(info)
    _seed_generators(info)
    tasks: list[Any] = []
    current = None
    for epoch, task in mailbox.requests():
        try:
            if current is None and init is not None:
                init(info.id)
            if epoch != current:
                current, batches = epoch, fetch(iter(tasks.pop, object()))
            tasks[:] = [task]
            mailbox.reply(next(batches, Exhausted()))
        except BaseException as error:
            mailbox.reply(_failure(error, info.id, is_fatal=epoch != current))
            init = None
        if sys.stdout is not None:
            sys.stdout.flush()
