"""What a loader's worker process knows about itself, and how it reports an exception."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn


class WorkerInfo(NamedTuple):
    """A worker's number, and its own copy of the dataset. All workers share ``seed``."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


class WorkerTraceback(Exception):
    """The cause of an exception that came from a worker: its traceback there."""


class Failure(NamedTuple):
    """A worker's reply for an exception. It is fatal if the worker could not begin the pass."""

    # Kept pickled: a frame that held the exception would form a cycle with its traceback, and the
    # workers would wait for the cycle collector.
    pickled: bytes
    traceback: str
    is_fatal: bool

    def throw(self) -> NoReturn:
        """Raises the exception in this process."""
        import pickle

        raise pickle.loads(self.pickled) from WorkerTraceback(self.traceback)


_this_worker: WorkerInfo | None = None


def set_worker_info(info: WorkerInfo) -> None:
    """Marks this process as a worker."""
    global _this_worker
    _this_worker = info


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its ``id``, ``num_workers``, ``dataset`` and ``seed``; else None."""
    return _this_worker
